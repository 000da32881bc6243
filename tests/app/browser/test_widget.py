"""The widget and the iframe, on another site."""

import re

import pytest
from browsing import (
    HOSTILE_CSS,
    MARKUP,
    QUESTIONS,
    answered,
    colliding_labels,
    guide,
    is_dark,
    query,
    serious_violations,
    sideways_scroll_px,
    tab_to,
)
from playwright.sync_api import expect
from servers import serving

pytestmark = pytest.mark.slow

SMALL = {"model": "qwen3-8b", "device": "RTX 4090"}


def test_hostile_css_does_not_change_one_pixel(article):
    box = (
        '<div style="position:absolute;top:0;left:0;width:760px;padding-bottom:9px;background:white">{}</div>'
    )
    pictures = []
    for head in ("", HOSTILE_CSS):
        widget = article(box.format(guide(**QUESTIONS["compare"])), head)
        answered(widget)
        assert widget.bounding_box()["x"] == 0
        pictures.append(widget.screenshot())
    assert pictures[0] == pictures[1]


def test_a_strict_policy_on_the_host_page_is_kept(article, server):
    policy = (
        f"default-src 'none'; img-src 'self'; script-src {server.url}; connect-src {server.url}; "
        "require-trusted-types-for 'script'"
    )
    widget = article(guide(**SMALL), policy=policy)
    answered(widget)
    expect(widget.locator(".tokcast")).to_have_css("border-radius", "12px")
    assert widget.locator(".memory .weights").bounding_box()["width"] > 50


def test_charts_are_fetched_only_to_be_drawn_and_an_answer_stands_without_them(page, article, server):
    scripts = []
    page.on("request", lambda call: call.resource_type == "script" and scripts.append(call.url))
    for widget in article(guide(**SMALL) + guide(**QUESTIONS["buy"]) + guide(**QUESTIONS["runnable"])).all():
        answered(widget)
    assert scripts == [f"{server.url}/widget.js"]

    policy = f"default-src 'none'; script-src {server.url}; connect-src {server.url}; "
    policy += "img-src 'self'; require-trusted-types-for 'script'"
    charted = guide(**QUESTIONS["compare"]) + guide(view="users", **QUESTIONS["users"])
    expect(article(charted, policy=policy).locator(".chart svg")).to_have_count(2)

    page.route("**/charts.js", lambda route: route.abort())
    for widget in article(charted).all():
        answered(widget)
    expect(page.locator(".chart, .state")).to_have_count(0)


def test_two_widgets_are_independent_and_the_script_may_load_twice(article, server):
    again = f'<script src="{server.url}/widget.js?again"></script>'
    widgets = article(again + guide(**SMALL, theme="dark") + guide(**QUESTIONS["buy"]) + again)
    first, second = widgets.first, widgets.last
    expect(answered(first)).to_contain_text("qwen3-8b on RTX 4090")
    bought = answered(second).inner_text()
    assert [is_dark(widget.locator(".tokcast")) for widget in (first, second)] == [True, False]
    first.get_by_label("Model").fill("qwen3-4b")
    first.get_by_role("button", name="Update").click()
    expect(answered(first)).to_contain_text("qwen3-4b")
    assert answered(second).inner_text() == bought
    expect(second.get_by_label("Model")).to_have_value(QUESTIONS["buy"]["model"])


@pytest.mark.parametrize(("scheme", "width"), [("light", 360), ("dark", 900)])
def test_every_view_is_accessible_and_fits(page, article, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    widgets = article("".join(guide(view=view, **fields) for view, fields in QUESTIONS.items()))
    for widget in widgets.all():
        answered(widget)
        assert is_dark(widget.locator(".tokcast")) == (scheme == "dark")
    assert sideways_scroll_px(page) == 0
    assert colliding_labels(page) == []
    assert serious_violations(page) == []


def test_the_attributes_imply_the_question(article):
    views = ["predict", "buy", "tiers", "compare", "runnable"]
    widgets = article("".join(guide(**QUESTIONS[view]) for view in views))
    for widget, view in zip(widgets.all(), views, strict=True):
        link = widget.get_by_role("link", name="Open in tokcast")
        expect(link).to_have_attribute("href", re.compile(rf"/\?view={view}&"))


def test_attribute_changes_ask_once_and_a_stale_reply_is_ignored(page, article):
    # Without abort, the first reply really arrives after the second.
    page.add_init_script(
        """const send = fetch;
        window.calls = [];
        window.fetch = async (url, options) => {
            calls.push(`${url}`);
            const body = await (await send(url, { ...options, signal: null })).json();
            if (`${url}`.includes("qwen3-14b")) await new Promise(resolve => window.release = resolve);
            return { ok: true, json: async () => body };
        };"""
    )
    widget = article(guide(**SMALL))
    answered(widget)
    widget.evaluate("node => node.setAttribute('model', 'qwen3-14b')")
    expect(widget.locator(".answer")).to_have_attribute("aria-busy", "true")
    widget.evaluate(
        "node => { node.setAttribute('model', 'qwen3-4b'); node.setAttribute('device', '3090'); }"
    )
    expect(answered(widget)).to_contain_text("qwen3-4b on RTX 3090")
    page.wait_for_function("window.release !== undefined")
    page.evaluate("async () => { release(); await new Promise(resolve => setTimeout(resolve, 50)); }")
    assert "qwen3-4b on RTX 3090" in answered(widget).inner_text()
    widget.evaluate("node => node.setAttribute('theme', 'dark')")
    assert is_dark(widget.locator(".tokcast"))
    assert page.evaluate("calls.length") == 3


def test_a_widget_made_by_script_can_be_moved_hidden_and_themed(page, article):
    article("<main></main>")
    page.evaluate(
        """async () => {
            await customElements.whenDefined("tokcast-guide");
            const node = document.createElement("tokcast-guide");
            for (const pair of [["model", "qwen3-8b"], ["gpu", "4090"], ["controls", "false"]]) {
                node.setAttribute(...pair);
            }
            node.style.setProperty("--tokcast-accent", "rgb(120, 0, 90)");
            document.body.append(node);
            document.querySelector("main").append(node);
        }"""
    )
    widget = page.locator("tokcast-guide")
    expect(answered(widget).locator("em")).to_have_css("color", "rgb(120, 0, 90)")
    expect(widget.locator("form")).to_be_hidden()
    widget.evaluate("node => node.hidden = true")
    expect(widget).to_be_hidden()


def test_the_pages_own_prices_and_shop_links(article):
    prices = "RTX 3090=700 used 2026-12 https://shop.example/3090?ref=a; RTX 4090=1500 new 2026-11"
    widget = article(guide(model="qwen3-32b", budget="2000", currency="EUR", prices=prices))
    expect(answered(widget)).to_contain_text("€")
    widget.locator("[data-fold=options] > summary").click()
    row = widget.locator("[data-fold=options] .option").first
    expect(row.locator(".price")).to_contain_text(re.compile(r"€700.*used card, street price, Dec.2026"))
    expect(row.get_by_role("link", name="Shop")).to_have_attribute("href", "https://shop.example/3090?ref=a")

    widget.evaluate("node => node.setAttribute('prices', 'RTX 3090=700 used 2026-12 javascript:alert(1)')")
    expect(widget.locator(".state.problem")).to_contain_text("http")
    expect(widget.locator("a[href^=javascript]")).to_have_count(0)


def test_a_pick_past_the_listed_rows_keeps_its_shop_link(article):
    prices = "RTX 3060 12GB=€200 used 2026-12 https://shop.example/3060; RTX 4090=€1500 new 2026-11"
    widget = article(guide(model="qwen3-8b", min_decode_tps="30", prices=prices, limit="1", sort="speed"))
    expect(answered(widget)).to_contain_text("RTX 3060")
    expect(widget.locator(".option h4:visible")).to_have_text(["RTX 4090"])
    expect(widget.get_by_role("link", name="Shop for")).to_be_visible()


def test_keyboard_only(page, article):
    widget = article(guide(**QUESTIONS["buy"]))
    answered(widget)
    tab_to(page, widget.get_by_label("Budget"), most=2)
    page.keyboard.type("1200")
    page.keyboard.press("Enter")
    expect(widget.locator(".kicker")).to_contain_text("up to $1,200")
    expect(widget.get_by_label("Budget")).to_be_focused()
    tab_to(page, widget.get_by_role("button", name="Copy the command").first)
    tab_to(page, widget.locator("[data-fold=options] > summary"))
    page.keyboard.press("Space")
    tab_to(page, widget.locator("[data-fold=options] .option summary").first, most=1)
    tab_to(page, widget.get_by_role("link", name="Open in tokcast"))


def test_empty_loading_and_unknown_states(page, article):
    page.route("**/runnable?*", lambda route: None)
    body = guide() + guide(device="RTX 4090") + guide(model=MARKUP) + guide(view=MARKUP)
    empty, loading, unknown, no_view = article(body).all()
    expect(empty.locator(".state.empty")).to_contain_text("Name the model")
    expect(loading.locator(".answer[aria-busy] .loading")).to_be_visible()
    expect(unknown.locator(".state.problem")).to_contain_text("<b id=injected>")
    expect(no_view.locator(".state")).to_contain_text("The views are predict, buy")
    expect(page.locator("#injected, img")).to_have_count(0)
    assert serious_violations(page) == []


def test_the_widget_calls_the_server_that_it_came_from_and_says_when_that_is_down(page, site, origins):
    with serving() as second:
        origins[0] = second.url
        page.goto(site.publish(f'<script src="{second.url}/widget.js" async></script>{guide(**SMALL)}'))
        answered(page)
    page.get_by_label("Model").fill("qwen3-4b")
    page.get_by_label("Model").press("Enter")
    expect(page.locator(".state.problem")).to_contain_text("could not be reached")
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
    assert serious_violations(page) == []


def test_the_page_and_the_widget_work_under_a_path_prefix(page, site, server):
    def proxy(route):
        route.fulfill(response=route.fetch(url=route.request.url.replace(f"{site.url}/tools", server.url)))

    page.route(f"{site.url}/tools/**", proxy)
    page.goto(f"{site.url}/tools/")
    answered(page)
    page.goto(site.publish(f'<script src="/tools/widget.js" async></script>{guide(**SMALL)}'))
    expect(answered(page)).to_contain_text("qwen3-8b")


def test_the_iframe_works_in_a_sandbox_that_allows_only_scripts(page, site, server):
    source = f"{server.url}/embed?model=qwen3-8b&budget=900&min-decode-tps=30&theme=dark"
    page.goto(
        site.publish(f'<iframe sandbox="allow-scripts" title="Guide" width="360" src="{source}"></iframe>')
    )
    frame = page.frame_locator("iframe")
    answered(frame)
    expect(frame.locator(".kicker")).to_contain_text("up to $900 · at least 30 tok/s")
    assert is_dark(frame.locator("html"))
    frame.get_by_label("Budget").fill("800")
    frame.get_by_label("Budget").press("Enter")
    expect(frame.locator(".kicker")).to_contain_text("up to $800")


@pytest.mark.parametrize("view", ["compare", "check"])
def test_the_iframes_page_is_accessible(page, view):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto("/embed" + query(view))
    expect(page.locator(".answer:not([aria-busy]) h2")).to_be_visible()
    assert sideways_scroll_px(page) == 0
    assert serious_violations(page) == []

"""Getting about the page: its URL, the keyboard, small screens, themes, and the states between answers."""

import re
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from browsing import (
    MARKUP,
    QUESTIONS,
    RUNS_CSV,
    answered,
    colliding_labels,
    is_dark,
    query,
    serious_violations,
    sideways_scroll_px,
    tab_to,
    url_fields,
)
from playwright.sync_api import expect

from tokcast.models.guide.shapes import (
    CapacityRequest,
    RecommendRequest,
    RunnableRequest,
    SweepRequest,
    TiersRequest,
)
from tokcast.models.request import Request

pytestmark = pytest.mark.slow

PHONE = {"width": 360, "height": 740}
VIEWS = {view: query(view) for view in [*QUESTIONS, "accuracy"]}
VIEWS["check"] = f"?view=check#{urlencode({'output': RUNS_CSV})}"


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_is_accessible_and_fits_in_both_themes_and_widths(page, view):
    page.goto(VIEWS[view])
    answered(page)
    assert not is_dark(page.locator("html"))
    assert colliding_labels(page) == []
    assert sideways_scroll_px(page) == 0
    page.locator(".option details").evaluate_all("all => all.slice(0, 1).forEach(one => one.open = true)")
    assert serious_violations(page) == []

    page.emulate_media(color_scheme="dark")
    page.set_viewport_size(PHONE)
    page.locator("details").evaluate_all("all => all.slice(0, 2).forEach(one => one.open = true)")
    for chart in page.locator(".chart > svg:visible").all():
        expect(chart).to_have_attribute("width", "328")
    assert is_dark(page.locator("html"))
    assert colliding_labels(page) == []
    assert sideways_scroll_px(page) == 0
    assert serious_violations(page) == []


def test_a_long_name_does_not_widen_a_phone(page):
    page.set_viewport_size(PHONE)
    page.goto(query("predict", engine="x" * 280))
    answered(page)
    assert sideways_scroll_px(page) == 0


def test_back_and_forward_restore_the_form_and_the_answer(page):
    page.goto("/")
    expect(answered(page)).to_contain_text("on RTX 3090")
    page.get_by_label("Device").fill("RTX 4090")
    page.keyboard.press("Enter")
    expect(answered(page)).to_contain_text("on RTX 4090")
    assert url_fields(page) == {
        "view": "predict",
        "model": "Qwen3.6-35B-A3B",
        "device": "RTX 4090",
        "context": "32k",
    }
    page.get_by_role("button", name="Update").click()  # the same question is no new step
    page.get_by_role("link", name="Accuracy").click()
    expect(page.get_by_role("heading", name="Who measured the data")).to_be_visible()

    page.go_back()
    expect(answered(page)).to_contain_text("on RTX 4090")
    page.go_back()
    expect(answered(page)).to_contain_text("on RTX 3090")
    expect(page.get_by_label("Device")).to_have_value("RTX 3090")
    page.go_forward()
    page.reload()
    expect(answered(page)).to_contain_text("on RTX 4090")


def test_the_model_follows_the_reader_to_the_buying_view(page):
    page.goto(query("predict", model="qwen3-8b"))
    page.get_by_role("link", name="Compare and buy").click()
    expect(page.locator(".kicker")).to_contain_text("qwen3-8b")
    expect(page.get_by_role("link", name="What to buy")).to_have_attribute("aria-current", "page")


def test_a_link_may_set_any_field_and_foreign_tags_are_ignored(page):
    with page.expect_request("**/predict?*") as call:
        page.goto("/?model=qwen3-8b&gpu=RTX+4090&context=8k&power-limit-w=200&utm_source=news")
    answered(page)
    sent = dict(parse_qsl(urlsplit(call.value.url).query))
    assert sent == {"model": "qwen3-8b", "device": "RTX 4090", "context": "8192", "power_limit_w": "200"}
    expect(page.get_by_role("button", name="Remove Power limit, W: 200")).to_be_visible()


def test_each_view_takes_the_fields_of_its_route(page):
    page.goto("/?view=check")
    takes = page.evaluate(
        """async () => {
            const { QUESTIONS } = await import("/static/any/shared/questions.js");
            return Object.fromEntries(Object.entries(QUESTIONS).map(([view, { takes }]) => [view, takes]));
        }"""
    )
    routes = {
        "predict": Request,
        "buy": RecommendRequest,
        "tiers": TiersRequest,
        "runnable": RunnableRequest,
        "users": CapacityRequest,
    }
    for view, schema in routes.items():
        assert set(takes[view]) == set(schema.model_fields), view
    assert set(takes["compare"]) - set(SweepRequest.model_fields) == {"devices", "min_decode_tps"}


def test_keyboard_only(page):
    page.goto("/?view=predict")
    keys, suggestions = page.keyboard, page.get_by_role("listbox")
    model, device = page.get_by_role("combobox", name="Model"), page.get_by_role("combobox", name="Device")
    tab_to(page, model)
    keys.type("gpt-oss-2")
    expect(suggestions.get_by_role("option").first).to_contain_text("gpt-oss-20b")
    keys.press("ArrowDown")
    expect(suggestions.get_by_role("option", selected=True)).to_contain_text("gpt-oss-20b")
    assert serious_violations(page) == []
    keys.press("Enter")
    expect(model).to_have_value("gpt-oss-20b")
    expect(model).to_be_focused()

    tab_to(page, device, most=1)
    keys.type("2x 4090")
    expect(suggestions.get_by_role("option").first).to_contain_text("RTX 4090")
    keys.press("Escape")
    expect(suggestions.get_by_role("option")).to_have_count(0)
    keys.press("ArrowDown")
    expect(suggestions.get_by_role("option").first).to_be_visible()
    keys.press("ArrowDown")
    keys.press("Enter")
    expect(device).to_have_value("2x RTX 4090")
    expect(answered(page)).to_contain_text(re.compile(r"gpt-oss-20b on 2. RTX 4090"))
    expect(page.locator("main > [role=status]")).to_contain_text("tokens a second")

    tab_to(page, page.get_by_role("link", name="A 27B at 64k"))
    keys.press("Enter")
    expect(answered(page)).to_contain_text("leads")
    tab_to(page, page.locator(".option summary").first, most=1)
    keys.press("Enter")
    expect(page.locator(".option .code").first).to_be_visible()

    embed = page.get_by_role("button", name="Copy embed code")
    tab_to(page, embed)
    keys.press("Enter")
    expect(page.get_by_role("dialog")).to_be_visible()
    keys.press("Escape")
    expect(embed).to_be_focused()


def test_the_theme_button_overrides_the_system_and_lives_in_the_url(page):
    page.goto(query("predict"))
    page.get_by_role("button", name="Theme").click()
    page.reload()
    assert is_dark(page.locator("html"))
    page.emulate_media(color_scheme="dark")
    page.get_by_role("button", name="Theme: dark").click()
    assert not is_dark(page.locator("html"))
    assert url_fields(page)["theme"] == "light"


@pytest.mark.parametrize("view", ["predict", "buy", "accuracy"])
def test_the_copied_embed_code_shows_the_same_answer_on_another_site(page, site, view):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(query(view, engine_version=MARKUP))
    headline = answered(page).inner_text()
    page.get_by_role("button", name="Copy embed code").click()
    expect(page.get_by_role("dialog")).to_contain_text("on your clipboard")
    snippets = page.get_by_role("dialog").locator("code").all_inner_texts()
    assert page.evaluate("navigator.clipboard.readText()") == snippets[0]
    assert serious_violations(page) == []

    page.goto(site.publish("".join(snippet for snippet in snippets if snippet.startswith("<"))))
    if view != "accuracy":
        assert answered(page).inner_text() == headline
    page.locator("iframe").scroll_into_view_if_needed()
    assert answered(page.frame_locator("iframe")).inner_text() == headline
    expect(page.locator("#injected")).to_have_count(0)


def test_the_badge_snippet_is_an_image_of_this_prediction(page):
    page.goto(query("predict", device="Apple M4 Max (40-core GPU)", model="qwen3-8b", context="8k", ram=""))
    page.get_by_role("button", name="Copy embed code").click()
    markdown = page.get_by_role("dialog").locator("code").last.inner_text()
    image = re.fullmatch(r"\[!\[[^\]]+ tokens a second [^\]]+\]\(([^()\s]+)\)\]\([^()\s]+\)", markdown)[1]
    page.goto(image)
    expect(page.get_by_role("img")).to_have_accessible_name(
        re.compile(r"qwen3-8b .* M4 Max .* 8k: ~\d+ tok/s")
    )


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_empty_loading_unknown_and_server_down(page, scheme):
    page.emulate_media(color_scheme=scheme)
    page.goto("/?view=predict&device=RTX+4090")
    expect(page.locator(".state.empty")).to_contain_text("Name a model")
    assert serious_violations(page) == []

    held = []
    page.route("**/predict?*", lambda route: held.append(route))
    model = page.get_by_role("combobox", name="Model")
    model.fill("lama 7000")
    with page.expect_request("**/predict?*"):
        model.press("Enter")
    expect(page.locator(".answer[aria-busy] .loading")).to_be_visible()
    assert serious_violations(page) == []

    held.pop().abort()
    expect(page.locator(".state.problem")).to_contain_text("could not be reached")
    assert serious_violations(page) == []
    expect(model).to_have_value("lama 7000")

    page.unroute("**/predict?*")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".state.problem")).to_contain_text('"lama 7000"')
    expect(model).to_have_attribute("aria-invalid", "true")
    assert serious_violations(page) == []

    suggestion = page.locator(".state.problem button").first
    name = suggestion.inner_text()
    suggestion.click()
    expect(answered(page)).to_contain_text(name)
    expect(model).to_have_attribute("aria-invalid", "false")


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ({"status": 502, "body": "<h1>Bad Gateway</h1>"}, "could not be reached"),
        ({"status": 429, "json": {"detail": "Too many requests."}}, "Too many requests."),
    ],
)
def test_a_refusal_that_is_not_about_the_input_offers_a_retry(page, reply, said):
    page.route("**/predict?*", lambda route: route.fulfill(**reply))
    page.goto("/")
    expect(page.locator(".state.problem")).to_contain_text(said)
    expect(page.get_by_role("button", name="Try again")).to_be_visible()

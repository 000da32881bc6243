"""What the reader has typed, and where they are, outlast whatever else they do."""

import re

import pytest
from browsing import QUESTIONS, answered, guide, query, sideways_scroll_px, snippets_of, url_fields
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

PHONE = {"width": 390, "height": 700}
OUT_OF_REACH = {"model": "llama-3.3-70b", "budget": "100", "min_decode_tps": "50", "context": ""}
BROKEN_WORDS = """root => [...root.querySelectorAll("nav a, button, label, summary")].flatMap(control =>
    [...control.childNodes].filter(node => node.data).flatMap(text =>
        [...text.data.matchAll(/\\w+/g)].filter(word => {
            const range = new Range();
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            return range.getClientRects().length > 1;
        }).map(word => word[0])))"""


@pytest.fixture(params=["page", "widget"])
def open_view(request, page, article):
    def opened(view, **changes):
        if request.param == "page":
            page.goto(query(view, **changes))
        else:
            article(guide(view=view, **QUESTIONS[view] | changes) + '<div style="height:3000px"></div>')
        answered(page)

    return opened


def top_px(locator):
    return locator.bounding_box()["y"]


def test_the_embed_code_is_for_what_was_typed(page):
    page.goto(query("buy"))
    answered(page)
    page.get_by_label("Budget").fill("1200")
    widget, frame = snippets_of(page)
    assert 'budget="1200"' in widget and "up to $1,200" in widget and "budget=1200" in frame
    page.keyboard.press("Escape")
    expect(page.get_by_label("Budget")).to_have_value("1200")
    expect(page.locator(".kicker")).to_contain_text("up to $1,200")


@pytest.mark.parametrize("view", ["buy", "runnable"])
def test_show_more_keeps_the_typed_text_the_place_and_the_history(page, open_view, view):
    page.set_viewport_size(PHONE)
    open_view(view, **{"buy": {"model": "qwen3-8b", "budget": ""}, "runnable": {"q": ""}}[view])
    page.get_by_label("Context").fill("16k")
    page.keyboard.press("Escape")
    more = page.get_by_role("button", name="Show more", include_hidden=True)
    more.evaluate("node => { for (let up = node; (up = up.parentElement); ) up.open = true; }")
    more.evaluate("node => node.scrollIntoView({ block: 'center' })")
    rows, steps, button_px = page.locator(".option").count(), page.evaluate("history.length"), top_px(more)
    more.click()
    first_new = page.locator(".option:focus")
    expect(first_new).to_be_in_viewport()
    assert page.locator(".option").count() > rows
    assert top_px(first_new) == pytest.approx(button_px, abs=2)
    assert page.evaluate("history.length") == steps
    expect(page.get_by_label("Context")).to_have_value("16k")
    page.get_by_role("button", name="Update").click()
    expect(page.locator(".kicker")).to_contain_text("16k context")


def test_make_this_change_shows_the_new_headline_and_keeps_other_typing(page, open_view):
    page.set_viewport_size(PHONE)
    open_view("buy", **OUT_OF_REACH)
    page.get_by_label("Budget").fill("150")
    page.get_by_label("Model", exact=True).fill("qwen3-32b")
    page.keyboard.press("Escape")
    before = answered(page).inner_text()
    page.get_by_role("button", name="Make this change").last.click()
    expect(answered(page)).not_to_have_text(before)
    expect(answered(page)).to_be_in_viewport(ratio=1)
    expect(page.locator(".answer")).to_be_focused()
    expect(page.get_by_label("Model", exact=True)).to_have_value("qwen3-32b")
    expect(page.get_by_label("Budget")).not_to_have_value(re.compile("^1[05]0$"))


def test_on_a_phone_the_button_brings_up_the_answer(page, open_view):
    page.set_viewport_size({"width": 390, "height": 420})
    open_view("users")
    page.get_by_label("Model", exact=True).fill("qwen3-8b")
    page.keyboard.press("Enter")
    expect(page.locator(".kicker")).to_contain_text("qwen3-8b")
    expect(answered(page)).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("size", [PHONE, {"width": 1280, "height": 700}], ids=["phone", "desktop"])
def test_back_from_a_full_prediction_returns_to_the_same_row(page, size):
    page.set_viewport_size(size)
    page.goto(query("buy", model="qwen3-8b", budget=""))
    answered(page)
    page.get_by_label("Budget").fill("700")
    page.locator("[data-fold=options] > summary").click()
    row = page.locator("[data-fold=options] .option").nth(7)
    row.locator("summary").first.click()
    link = row.get_by_role("link", name="See the full prediction")
    link.evaluate("node => node.scrollIntoView({ block: 'center' })")
    link_px = top_px(link)
    link.click()
    expect(answered(page)).to_contain_text("qwen3-8b on")
    expect(answered(page)).to_be_in_viewport()
    page.go_back()
    expect(link).to_be_focused()
    page.wait_for_function(
        "top => Math.abs(document.activeElement.getBoundingClientRect().top - top) < 2", arg=link_px
    )
    expect(page.get_by_label("Budget")).to_have_value("700")


def test_back_after_a_sent_change_shows_the_earlier_question(page):
    page.goto(query("predict"))
    page.get_by_label("Context").fill("8k")
    page.keyboard.press("Enter")
    expect(page.locator(".kicker")).to_contain_text("8k")
    page.go_back()
    expect(page.get_by_label("Context")).to_have_value("")


def test_the_tabs_carry_what_was_typed(page):
    page.goto(query("buy"))
    page.get_by_label("Budget").fill("1200")
    page.get_by_label("Model", exact=True).fill("qwen3-4b")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Predict", exact=True).click()
    expect(answered(page)).to_contain_text("qwen3-4b on")
    page.get_by_role("link", name="Compare and buy").click()
    expect(page.locator(".kicker")).to_contain_text("up to $1,200")


def test_a_widget_keeps_typed_text_when_its_site_changes_another_attribute(page, article):
    widget = article(guide(**QUESTIONS["predict"]))
    answered(widget)
    widget.get_by_label("Context").fill("8k")
    expect(widget.get_by_role("link", name="Open in tokcast")).to_have_attribute("href", re.compile("=8k"))
    widget.evaluate("node => node.setAttribute('model', 'qwen3-4b')")
    expect(answered(widget)).to_contain_text("qwen3-4b")
    expect(widget.get_by_label("Context")).to_have_value("8k")


def test_the_theme_makes_no_history_step_and_outlasts_back(page):
    page.goto(query("predict"))
    page.get_by_role("link", name="Accuracy").click()
    steps = page.evaluate("history.length")
    for _ in range(4):
        page.get_by_role("button", name="Theme").click()
    assert page.evaluate("history.length") == steps
    page.go_back()
    expect(answered(page)).to_contain_text("gpt-oss-120b")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    assert url_fields(page)["theme"] == "dark"


@pytest.mark.parametrize("width", [320, 800])
def test_large_text_breaks_no_word_of_a_tab_or_a_control(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    for view in ("buy", "users"):
        page.goto(f"/?view={view}")
        expect(page.locator(".state.empty")).to_be_visible()
        # As "zoom text only" does: the text is twice as large, and the boxes are not.
        page.locator(".masthead *, .ask *").evaluate_all(
            """all => all.map(node => [node, parseFloat(getComputedStyle(node).fontSize)])
                .forEach(([node, px]) => (node.style.fontSize = `${2 * px}px`))"""
        )
        assert [page.locator(part).evaluate(BROKEN_WORDS) for part in (".masthead", ".ask")] == [[], []]
        assert sideways_scroll_px(page) == 0

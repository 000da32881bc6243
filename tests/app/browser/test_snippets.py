"""The copied embed code, in an article whose server is up, failing or gone."""

import re
from datetime import UTC, datetime
from html import unescape

import pytest
from browsing import MARKUP, QUESTIONS, answered, guide, query, serious_violations, snippets_of
from playwright.sync_api import expect
from servers import serving

pytestmark = pytest.mark.slow

LINK = "See the current answer"


def test_with_the_server_stopped_the_snippet_shows_a_dated_sentence_and_a_link(page, site, origins):
    page.clock.set_fixed_time(datetime(2027, 3, 9, 12, tzinfo=UTC))
    with serving() as second:
        origins[0] = second.url
        page.goto(f"{second.url}/{query('buy')}")
        title = answered(page).text_content().replace(": ", ", ")
        widget, frame = snippets_of(page)
    # Inside a paragraph, as Markdown puts it.
    page.goto(site.publish(f"<p>{widget}</p>"))
    assert page.evaluate("customElements.get('tokcast-guide')") is None
    shown = page.locator("tokcast-guide")
    expect(shown).to_be_visible()
    for said in (title, "Qwen3.6-35B-A3B", "up to $2,500", "tokcast on 9 March 2027."):
        expect(shown).to_contain_text(said)
    expect(shown).to_contain_text(re.compile(r"likely \d+.\d+ tok/s"))
    expect(shown.get_by_role("link", name=LINK)).to_have_attribute(
        "href", re.compile(rf"^{second.url}/\?view=buy&model=Qwen3.6-35B-A3B&")
    )
    page.goto(site.publish(frame))
    expect(page.locator("iframe + p")).to_contain_text(title)


def test_where_the_script_loads_and_the_api_fails_the_sentence_stands_in(page, site):
    page.goto(query("predict"))
    title = answered(page).text_content()
    article = site.publish(snippets_of(page)[0], "<style>* { color: #111 }</style>")
    page.emulate_media(color_scheme="dark")
    page.route("**/predict?*", lambda route: route.fulfill(status=502, body="Bad Gateway"))
    page.goto(article)
    expect(page.locator(".state.problem")).to_contain_text("could not be reached")
    link = page.get_by_role("link", name=LINK)
    expect(link).to_be_visible()
    assert title in page.locator("tokcast-guide").inner_text()
    assert serious_violations(page) == []

    # It is no answer to another question.
    page.get_by_label("Model").fill("qwen3-4b")
    with page.expect_response("**/predict?*"):
        page.keyboard.press("Enter")
    expect(page.locator(".state.problem")).to_be_visible()
    expect(link).to_be_hidden()

    page.unroute("**/predict?*")
    page.reload()
    answered(page)
    expect(link).to_be_hidden()


def test_an_older_snippet_has_no_sentence_and_still_works(page, article):
    page.route("**/predict?*", lambda route: route.abort())
    widget = article(guide(**QUESTIONS["predict"]))
    expect(widget.locator(".state.problem")).to_contain_text("could not be reached")
    page.unroute("**/predict?*")
    widget.get_by_role("button", name="Try again").click()
    expect(answered(widget)).to_contain_text("gpt-oss-120b on RTX 3090")


@pytest.mark.parametrize("view", ["tiers", "compare", "runnable", "users"])
def test_every_views_sentence_is_its_own_answer(page, site, view):
    page.goto(query(view))
    answered(page)
    said = page.locator(
        ".headline .summary" if view in ("tiers", "runnable") else ".headline h2"
    ).text_content()
    widget = snippets_of(page)[0]
    page.route("**/widget.js", lambda route: route.abort())
    page.goto(site.publish(widget))
    expect(page.locator("tokcast-guide")).to_contain_text(said.removesuffix(".").rpartition(": ")[2])


@pytest.mark.parametrize(
    "address",
    [query("buy", budget="50"), "?view=check&model=qwen3-8b&device=RTX+4090&decode_tps=60"],
)
def test_a_title_that_says_little_travels_with_its_reason(page, address):
    page.goto(address)
    answered(page)
    reason = page.locator(".headline .summary").text_content()
    assert reason.removesuffix(".") in unescape(snippets_of(page)[0])


def test_a_question_with_no_answer_quotes_none_and_its_text_stays_text(page, site):
    page.goto(query("predict", model=MARKUP))
    widget, _, badge = snippets_of(page)
    expect(page.get_by_role("dialog")).to_contain_text("no answer yet")
    assert r"\<img" in badge
    page.route("**/widget.js", lambda route: route.abort())
    page.goto(site.publish(widget))
    expect(page.locator("tokcast-guide")).to_have_text(f"Predict: {MARKUP} on RTX 3090. {LINK}")


@pytest.mark.parametrize(
    "fields",
    [
        "model=gpt-oss-120b&device=Strix+Halo+128GB&context=32768",
        "model=gpt-oss-120b&device=RTX+4090+%2B+RTX+3090&batch=4",
        "model=qwen3-8b&device=4090&context=many",
    ],
)
def test_a_badge_keeps_its_size_of_text_on_a_phone(page, site, server, fields):
    page.set_viewport_size({"width": 390, "height": 800})
    image = f'<img alt="Speed" style="max-width:100%" src="{server.url}/badge.svg?{fields}">'
    page.goto(site.publish(f'<div style="padding:0 24px">{image}</div>'))
    shown_px, own_px = page.get_by_role("img").evaluate("node => [node.width, node.naturalWidth]")
    assert shown_px == own_px > 100

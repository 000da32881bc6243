"""The Predict view says what one change would do, and applies it."""

from urllib.parse import parse_qsl, urlsplit

import pytest
from browsing import answered, query, serious_violations, shown_rate, sideways_scroll_px, tab_to
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

LONG_CONTEXT = query("predict", model="Qwen3.6-27B", ram="", context="128k")


def opened(page, address):
    with page.expect_response("**/tune?*") as call:
        page.goto(address)
    answered(page)
    return call.value.json()


def linked(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def test_a_hint_is_applied_from_the_keyboard_and_the_link_carries_it(page):
    reply = opened(page, LONG_CONTEXT)
    (hint,) = reply["hints"]
    offer = page.locator(".offer").first
    expect(offer).to_contain_text(hint["summary"] + hint["cost"])
    expect(page.locator(".at-start")).to_contain_text(
        shown_rate(reply["baseline"]["start_decode_tps"]["value"])
    )
    assert serious_violations(page) == []

    page.locator("#answer").focus()
    tab_to(page, offer.get_by_role("button"))
    page.keyboard.press("Enter")
    expect(page.locator(".kicker")).to_contain_text("q8_0 cache")
    expect(page.locator("#answer")).to_be_focused()
    assert linked(page)["kv_type"] == "q8_0" and linked(page)["context"] == "128k"
    page.reload()
    expect(page.locator(".code")).to_contain_text("-ctk q8_0")
    page.go_back()
    expect(page.locator(".offer").first).to_contain_text(hint["summary"])


def test_all_the_changes_give_the_tuned_answer(page):
    best = opened(page, LONG_CONTEXT)["best"]["prediction"]
    page.get_by_role("button", name="Apply all").click()
    expect(page.locator(".code code")).to_have_text(best["command"])
    expect(answered(page)).to_contain_text(f"about {shown_rate(best['decode_tps']['value'])} tokens")
    expect(page.locator(".tuning.notable")).to_have_count(0)


def test_a_hint_for_long_prompts_brings_its_prompt(page):
    (hint,) = opened(page, query("predict"))["hints"]
    page.get_by_role("button", name="Apply, with that prompt").click()
    expect(page.locator(".code")).to_contain_text("-ub 4096")
    assert linked(page)["prompt_tokens"] == str(hint["workload"]["prompt_tokens"])


def test_a_model_that_does_not_fit_is_offered_what_would_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    opened(page, query("predict", model="qwen3-32b", engine="vllm"))
    expect(page.get_by_role("heading", name="It can fit")).to_be_visible()
    expect(page.locator(".offer")).to_contain_text("The answers get a little worse.")
    assert sideways_scroll_px(page) == 0
    page.get_by_role("button", name="Apply").click()
    expect(answered(page)).to_contain_text("tokens a second")


def test_a_step_that_costs_quality_is_folded_away(page):
    opened(page, query("predict", model="qwen3-14b", quant="Q8_0"))
    expect(page.locator(".offer").first).to_be_hidden()
    page.get_by_text("Ways to make it faster").click()
    page.get_by_role("button", name="Q4_K_M quant").click()
    expect(page.locator(".kicker")).to_contain_text("Q4_K_M")


def test_the_answer_stands_alone_where_there_is_nothing_to_add(page):
    opened(page, query("predict", model="llama-3.1-8b"))
    expect(page.locator(".tuning, .at-start")).to_have_count(0)
    page.route("**/tune?*", lambda route: route.abort())
    page.goto(LONG_CONTEXT)
    expect(answered(page)).to_contain_text("tokens a second")
    expect(page.locator(".tuning, .at-start")).to_have_count(0)

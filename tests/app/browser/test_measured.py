"""The Predict view's "I measured". The typed speeds are made up."""

import json
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from browsing import MARKUP, answered, serious_violations, shown_rate, sideways_scroll_px, tab_to
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

QUESTION = {"model": "qwen3-8b", "device": "RTX 3060 12GB"}


def visit(page, **more):
    page.goto(f"/?{urlencode(QUESTION | more)}")
    return answered(page)


def linked(page):
    return {name: value for name, (value,) in parse_qs(urlsplit(page.url).query).items() if name != "view"}


def runs(page):
    return json.loads(linked(page).get("own_runs", "[]"))


def type_in(page, **values):
    if not page.locator(".own-runs form").is_visible():
        page.get_by_text("I measured").click()
    for name, text in values.items():
        page.fill(f"#field-measured-{name}", text)
    page.keyboard.press("Enter")


def add(page, **values):
    count = len(runs(page)) + 1
    type_in(page, **values)
    expect(page.locator(".own-runs > ul > li")).to_have_count(count)
    answered(page)


def test_a_typed_speed_moves_the_answer_travels_in_the_link_and_can_be_removed(page):
    headline = visit(page)
    typical, before = headline.inner_text(), page.request.get("/predict", params=QUESTION).json()
    expect(page.locator(".own-runs input")).to_have_count(0)
    add(page, decode_tps="45 tok/s")
    after = page.request.get("/predict", params=linked(page)).json()
    old, new = (shown_rate(each["decode_tps"]["value"]) for each in (before, after))
    assert old != new and after["own_runs"]["used"] == 1
    fall = 1 - after["own_runs"]["decode_ratio"]
    moved = f"Your run moves decode from {old} to {new} tok/s (\N{MINUS SIGN}{fall:.0%})."
    for _ in ("as added", "from the link"):
        expect(headline).to_contain_text(f"about {new} tokens")
        expect(page.locator(".moved")).to_have_text(moved)
        expect(page.locator(".in-force")).to_contain_text("Own runs: 1")
        page.reload()
    page.get_by_role("button", name="Remove run 1. qwen3-8b").click()
    expect(headline).to_have_text(typical, use_inner_text=True)
    assert linked(page) == QUESTION
    page.go_back()
    expect(page.locator(".moved")).to_have_text(moved)


def test_a_run_keeps_its_own_set_up_when_the_question_changes(page):
    visit(page, context="16k", kv_type="q8_0", quant="Q6_K", threads="4")
    add(page, decode_tps="40")
    add(page, prefill_tps="3,000", prompt_tokens="32k", model="gemma-3-4b", engine="ollama")
    pinned = {"threads": "4", "backend": "cuda"}
    assert runs(page) == [
        pinned
        | {"model": "qwen3-8b", "quant": "Q6_K", "engine": "llama.cpp", "kv_type": "q8_0"}
        | {"context": "16384", "depth": "0", "measured": {"decode_tps": 40}},
        pinned
        | {"model": "gemma-3-4b", "quant": "Q4_K_M", "engine": "ollama", "prompt_tokens": "32768"}
        | {"measured": {"prefill_tps": 3000}},
    ]
    page.fill("#field-model", "llama-3.1-8b")
    page.keyboard.press("Enter")
    expect(answered(page)).to_contain_text("llama-3.1-8b")
    expect(page.locator(".moved")).to_contain_text("Your 2 runs move decode")
    page.fill("#field-device", "RTX 4090")
    page.keyboard.press("Enter")
    expect(page.locator(".moved")).to_have_count(0)


def test_a_run_of_a_described_model(page):
    config = {"model_type": "llama", "hidden_size": 4096, "num_hidden_layers": 32, "vocab_size": 32000}
    config |= {"intermediate_size": 11008, "num_attention_heads": 32}
    visit(page, model="mine", hf_config=json.dumps(config))
    add(page, decode_tps="50")
    assert runs(page)[0]["hf_config"] == config
    expect(page.locator(".moved")).to_contain_text("Your run moves")


@pytest.mark.parametrize(
    ("values", "field", "message"),
    [
        ({"decode_tps": ""}, "decode_tps", "Give the speed that you measured."),
        ({"decode_tps": "fast"}, "decode_tps", "Write a number above 0"),
        ({"decode_tps": "40", "prompt_tokens": "long"}, "prompt_tokens", "Write a number"),
        ({"decode_tps": "40", "model": MARKUP}, "model", MARKUP),
        ({"decode_tps": "40", "quant": "Q9_Z"}, "quant", "is not a known quant"),
    ],
)
def test_a_slip_is_shown_in_the_form_and_costs_no_answer(page, values, field, message):
    visit(page)
    type_in(page, **values)
    expect(page.locator(".own-runs form")).to_contain_text(message)
    expect(page.locator(f"#field-measured-{field}")).to_be_focused()
    expect(page.locator("#injected")).to_have_count(0)
    assert answered(page) and runs(page) == []


def test_a_run_that_is_set_aside_says_why_once(page):
    visit(page)
    add(page, decode_tps="900")
    expect(page.locator(".moved")).to_contain_text("No run could be used")
    expect(page.get_by_text("past the ceiling")).to_have_count(1)
    expect(page.locator(".answer")).not_to_contain_text("own_runs")


def test_many_runs_are_folded_and_one_too_many_is_refused(page):
    given = [{"model": "qwen3-8b", "measured": {"decode_tps": 45 + index / 10}} for index in range(20)]
    visit(page, own_runs=json.dumps(given))
    expect(page.get_by_text("Show the 20 runs")).to_be_visible()
    type_in(page, decode_tps="45")
    expect(page.locator(".own-runs form")).to_contain_text("Give at most 20 runs")
    assert runs(page) == given


@pytest.mark.parametrize(("width", "theme"), [(320, "dark"), (1280, "light")])
def test_it_works_by_keyboard_and_fits(page, width, theme):
    page.set_viewport_size({"width": width, "height": 800})
    visit(page, theme=theme, own_runs=json.dumps({"model": "gemma-3-4b", "measured": {"decode_tps": 900}}))
    tab_to(page, page.get_by_text("I measured another speed"))
    page.keyboard.press("Enter")
    assert (serious_violations(page), sideways_scroll_px(page)) == ([], 0)
    page.keyboard.press("Tab")
    page.keyboard.type("45\n")
    expect(page.locator(".moved")).to_contain_text("1 of your 2 runs moves decode")

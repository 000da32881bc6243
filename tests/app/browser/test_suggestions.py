"""A suggestion replaces only the name."""

import re

import pytest
from browsing import answered, guide, query, serious_violations
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def choose(page, label, typed):
    """Types, takes the first suggestion, and returns what the prediction was for."""
    control = page.get_by_role("combobox", name=label)
    with page.expect_response(re.compile(r"/(devices|models)\?")):
        control.fill(typed)
    with page.expect_response("**/predict?*") as call:
        page.get_by_role("listbox").get_by_role("option").first.click()
    assert call.value.ok, call.value.text()
    return call.value.json()["resolved"]


@pytest.mark.parametrize(
    ("label", "typed", "wanted"),
    [
        ("Device", "MacBook Air M4 16GB", {"device_memory_gb": 16}),
        ("Device", "dual 3090", {"device": "rtx-3090", "device_count": 2}),
        ("Device", "4090 x3", {"device": "rtx-4090", "device_count": 3}),
        ("Device", "RTX 4090, Ryzen 9 7950X, 96GB DDR5", {"device": "rtx-4090", "ram_gb": 96}),
        ("Device", "RTX 4090 + 3090", {"device": "rtx-4090 + rtx-3090"}),
        ("Device", "DGX Spark", {"device_count": 1, "device_memory_gb": 128}),
        ("Device", "Strix Halo", {"device_count": 1}),
        ("Model", "qwen3:8b-q8_0", {"model": "qwen3-8b", "quant": "Q8_0"}),
        ("Model", "Qwen3-14B-Q5_K_M.gguf", {"model": "qwen3-14b", "quant": "Q5_K_M"}),
    ],
)
def test_choosing_from_the_list_keeps_the_size_count_and_quant(page, label, typed, wanted):
    page.goto("/?model=qwen3-4b&device=RTX+5090")
    answered(page)
    resolved = choose(page, label, typed)
    assert {name: resolved[name] for name in wanted} == wanted


@pytest.mark.parametrize(("typed", "kept"), [("MacBook Air M4 16GB", "MacBook Air"), ("2x 4060 ti", "2x")])
def test_no_suggestion_drops_the_rest_of_the_text(page, typed, kept):
    page.goto("/?view=predict")
    page.get_by_label("Device").fill(typed)
    options = page.get_by_role("listbox").get_by_role("option")
    expect(options.first).to_be_visible()
    assert [text for text in options.all_inner_texts() if not text.startswith(kept)] == []


def test_what_is_typed_while_the_list_is_open_is_kept(page):
    page.goto("/?model=qwen3-4b&device=RTX+5090")
    page.get_by_label("Device").fill("3090")
    expect(page.get_by_role("listbox")).to_be_visible()
    page.get_by_label("Device").evaluate(
        """input => {
            input.value = "2x 3090";
            input.dispatchEvent(new Event("input"));
            document.querySelector("[role=listbox]:not([hidden]) li").click();
        }"""
    )
    expect(answered(page)).to_contain_text(re.compile("on 2. RTX 3090"))


def test_in_a_list_of_devices_only_the_last_is_completed(page):
    page.goto(query("compare"))
    page.get_by_label("Devices").fill("M4 Max 64GB, dual 3090")
    page.get_by_role("listbox").get_by_role("option").first.click()
    expect(page.locator(".option h4")).to_have_text([re.compile("M4 Max.*64 GB"), re.compile("2. RTX 3090")])


@pytest.mark.parametrize("typed", ["Strix Halo", "DGX Spark", "EPYC Zen 4"])
def test_a_suggestion_is_one_row_of_a_comparison(page, typed):
    page.goto("/?view=compare&model=qwen3-4b")
    page.get_by_label("Devices").fill(f"RTX 5090, {typed}")
    page.get_by_role("listbox").get_by_role("option").first.click()
    answered(page)
    expect(page.locator(".option")).to_have_count(2)
    expect(page.locator(".option .decode")).to_have_count(2)


def test_a_list_that_scrolls_on_a_phone_follows_the_keyboard(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto("/?view=predict")
    page.get_by_label("Device").click()
    options = page.get_by_role("listbox").get_by_role("option")
    expect(options).to_have_count(7)
    page.keyboard.press("ArrowUp")
    expect(options.last).to_be_in_viewport(ratio=0.9)
    assert serious_violations(page) == []


@pytest.mark.parametrize("place", ["/", "/embed"])
@pytest.mark.parametrize("rig", [{"device": "2x RTX 3900"}, {"device": "RTX 3900", "device_count": "2"}])
def test_did_you_mean_keeps_the_count(page, place, rig):
    page.goto(place + query("predict", model="qwen3-8b", **rig))
    page.locator(".state.problem").get_by_role("button", name="3090").first.click()
    expect(answered(page)).to_contain_text(re.compile("on 2. RTX 3090"))


@pytest.mark.parametrize("view", ["compare", "buy"])
@pytest.mark.parametrize("rest", ["", ", 64GB DDR5"])
def test_did_you_mean_replaces_one_entry_of_a_list(article, view, rest):
    widget = article(guide(view=view, model="qwen3-8b", devices=f"M4 Max, 2x RTX 3900{rest}"))
    widget.locator(".answer .buttons").get_by_role("button", name="3090").first.click()
    wanted = re.compile(f"^M4 Max, 2x [^,]*3090{rest}$")
    expect(widget.get_by_label("Devices")).to_have_value(wanted)


def test_did_you_mean_keeps_the_machines_beyond_a_semicolon(article):
    widget = article(guide(view="compare", model="qwen3-8b", devices="M4 Max; 2x RTX 3900; 5090, 4090"))
    widget.locator(".answer .buttons").get_by_role("button", name="3090").first.click()
    expect(widget.get_by_label("Devices")).to_have_value(re.compile("^M4 Max; 2x [^,]*3090; 5090, 4090$"))


def test_a_suggestion_for_another_field_sets_that_field(page):
    page.goto(query("predict", model="qwen3-32b", device="RTX 4080", engine="vllm", gpu_layers="20"))
    page.locator(".answer .buttons").get_by_text("Engine: llama.cpp").click()
    expect(answered(page)).to_contain_text("tokens a second")
    assert "gpu_layers=20" in page.url.replace("-", "_") and "engine=llama.cpp" in page.url


def test_every_example_and_fixed_suggestion_is_answered(page, server):
    page.goto("/?view=check")
    examples = page.locator("#examples a")
    expect(examples).to_have_count(7)
    for example in examples.all():
        example.click()
        answered(page)
        expect(page.get_by_role("button", name="Did you mean")).to_have_count(0)
    offered = page.evaluate(
        """async names => {
            const { SEARCHES } = await import("/static/any/page/searches.js");
            const { FIELDS, forServer } = await import("/static/any/shared/fields.js");
            const lists = await Promise.all(names.map(name => SEARCHES[name]("")));
            const hinted = FIELDS.device.hint.split(", ").map(device => ({ device }));
            return lists.flatMap((list, at) => list.map(({ value }) => forServer({ [names[at]]: value })))
                .concat(hinted, { ram: FIELDS.ram.hint });
        }""",
        ["context", "engine", "kv_type", "vendor", "segment"],
    )
    with server.client() as client:
        for fields in offered:
            route, base = (
                ("/recommend", {})
                if {"vendor", "segment"} & set(fields)
                else ("/predict", {"device": "4090"})
            )
            reply = client.get(route, params={"model": "qwen3-8b", **base, **fields})
            assert reply.is_success, reply.text

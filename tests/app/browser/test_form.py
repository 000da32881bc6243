"""The form sends what was typed, and nothing that an earlier question left behind."""

import json
import random
from urllib.parse import parse_qsl, urlsplit

import pytest
from browsing import RUNS_CSV, answered, guide, query, sent, serious_violations, sideways_scroll_px, update
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

SIZES = {"desktop": (1280, 900), "tablet": (800, 600), "phone": (360, 740)}
RIG = {"model": "qwen3-8b", "device": "rtx-3090", "device_count": "2", "device_memory_gb": "24"}
RIG |= {"usable_memory_gb": "20", "ram_bandwidth_gbs": "83.2"}


def read(page, requests):
    """Each request as the server would get it, or else the fields that cannot be read."""
    page.goto("/?view=check")
    return page.evaluate(
        """async requests => {
            const { forServer } = await import("/static/any/shared/fields.js");
            return requests.map(fields => {
                try { return forServer(fields); } catch (error) { return error.problems.map(p => p.field); }
            });
        }""",
        requests,
    )


def test_a_full_predictions_figures_go_with_the_device_and_the_ram(page):
    page.goto(query("buy", model="gpt-oss-120b", devices="2x 3090", budget="", min_decode_tps=""))
    answered(page)
    page.locator(".option summary").first.click()
    opened = sent(page, "predict", page.get_by_role("link", name="See the full prediction").first.click)
    assert {"device_count", "ram_bandwidth_gbs"} <= set(opened)
    expect(page.get_by_role("button", name="Remove Number of cards: 2")).to_be_visible()

    asked = update(page, "predict", ram="128GB DDR4-3200")
    assert (asked["device_count"], "ram_bandwidth_gbs" in asked) == ("2", False)
    assert "device_count" not in update(page, "predict", device="RTX 4090")
    expect(answered(page)).to_contain_text("on RTX 4090")
    page.go_back()
    expect(page.get_by_role("button", name="Remove Number of cards: 2")).to_be_visible()


@pytest.mark.parametrize("place", ["/", "/embed"])
@pytest.mark.parametrize(
    ("device", "size_gb", "wanted_gb"),
    [("m4-max-40c", "48", 128), ("Ryzen 9 7950X", "48", 128), ("RTX 4090", "48", 48)],
)
def test_new_ram_replaces_a_memory_size_only_where_they_are_one(page, place, device, size_gb, wanted_gb):
    page.goto(place + query("predict", model="qwen3-8b", device=device, device_memory_gb=size_gb, ram=""))
    answered(page)
    with page.expect_response("**/predict?*") as call:
        update(page, "predict", ram="128GB")
    assert call.value.json()["resolved"]["device_memory_gb"] == wanted_gb


@pytest.mark.parametrize(
    ("device", "kept"),
    [("RTX 4090 24GB VRAM", True), ("RTX 4090, 96GB DDR5", False), ("4090 96GB RAM", False)],
)
def test_the_ram_stays_for_another_card_unless_its_text_states_the_ram(page, device, kept):
    page.goto(query("predict"))
    assert ("ram" in update(page, "predict", device=device)) == kept


def test_a_widgets_reader_can_set_the_system_and_vision(page, article):
    widget = article(guide(model="gemma-3-12b", device="RTX 4090"))
    answered(widget)
    with page.expect_response("**/predict?*") as call:
        update(page, "predict", os="Windows", vision="yes")
    resolved = call.value.json()["resolved"]
    assert (resolved["os"], resolved["vision"]) == ("windows", True)


@pytest.mark.parametrize(
    ("place", "view", "route"),
    [
        ("/", "predict", "predict"),
        ("/", "runnable", "runnable"),
        ("/", "users", "capacity"),
        ("/", "check", "check/file"),
        ("/embed", "predict", "predict"),
        ("/embed", "runnable", "runnable"),
        ("/embed", "check", "check/file"),
    ],
)
def test_a_changed_device_drops_what_hung_on_it(page, place, view, route):
    page.goto(place + query(view, **RIG, kv_type="q8_0"))
    if view == "check":
        page.get_by_label("Paste or drop").fill(RUNS_CSV)
    assert update(page, route)["device_count"] == "2"
    asked = update(page, route, device="RTX 4060")
    assert set(asked) & set(RIG) <= {"model", "device"}
    assert asked["kv_type"] == "q8_0"


def test_speculation_is_set_in_the_form_and_travels_in_the_link(page):
    page.goto(query("predict", model="qwen3-8b", ram=""))
    typed = {"draft_tokens": "5", "acceptance_rate": "0.7", "draft_model": "qwen3-0.6b"}
    assert update(page, "predict", **typed).items() >= typed.items()
    expect(page.locator(".code").first).to_contain_text("--spec-draft-n-max 5")
    assert dict(parse_qsl(urlsplit(page.url).query)).items() >= typed.items()
    asked = sent(page, "predict", lambda: page.locator("[name=speculative_method]").select_option("eagle"))
    assert asked["speculative_method"] == "eagle" and not asked.keys() & typed.keys()


@pytest.mark.parametrize(
    ("given", "typed", "left"),
    [
        ({"params_b": "9", "bpw": "5", "model_path": "a.gguf", "vision": "true"}, {"model": "qwen3-4b"}, {}),
        ({"model_bytes": "5000000000", "params_b": "8"}, {"quant": "Q8_0"}, {"params_b": "8"}),
        ({"ram_gb": "16", "ram_bandwidth_gbs": "50"}, {"ram": "32GB DDR5"}, {}),
        ({"engine_version": "b4753", "backend": "vulkan"}, {"engine": "vllm"}, {}),
        ({"draft_model": "qwen3-0.6b", "acceptance_rate": "0.7"}, {"model": "qwen3-4b"}, {}),
        ({"depth": "9000"}, {"context": "2048"}, {}),
        ({"device_count": "2"}, {"device": "RTX 4090", "device_count": "3"}, {}),
        ({"device_count": "2"}, {"device": "rtx 3090 "}, {"device_count": "2"}),
    ],
)
def test_each_field_drops_only_its_own_and_never_what_was_just_typed(page, given, typed, left):
    page.goto(query("predict", model="qwen3-8b", ram="", **given))
    wanted = {"model": "qwen3-8b", "device": "RTX 3090"} | {
        name: text.strip() for name, text in typed.items()
    }
    assert update(page, "predict", **typed) == wanted | left


def test_other_views_get_neither_an_old_models_size_nor_this_devices_count(page):
    page.goto(query("buy", model="mine", params_b="3"))
    page.get_by_role("link", name="Predict", exact=True).click()
    expect(page.get_by_role("button", name="Remove Billion parameters: 3")).to_be_visible()
    update(page, "predict", model="llama-3.1-405b", device_count="2", ram="16GB")
    elsewhere = page.get_by_role("link", name="See what would run it").get_attribute("href")
    assert "device_count" not in elsewhere
    assert "params_b" not in page.get_by_role("link", name="Compare and buy").get_attribute("href")


@pytest.mark.parametrize("place", ["/", "/embed"])
def test_all_that_a_link_carries_is_in_sight_and_can_be_removed(page, place):
    carried = {
        "threads": "8",
        "os": "windows",
        "flash_attention": "0",
        "model_path": "m" * 200,
        "ubatch": "256",
    }
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(place + query("predict", ram="", **carried))
    answered(page)
    assert (sideways_scroll_px(page), serious_violations(page)) == (0, [])
    removers = page.get_by_role("button", name="Remove")
    for left in reversed(range(len(carried))):
        assert len(set(sent(page, "predict", removers.first.click)) & set(carried)) == left
        expect(removers).to_have_count(left)


def test_a_widget_keeps_its_sites_prices_and_returns_to_its_attributes(page, article):
    widget = article(guide(**RIG) + guide(model="qwen3-8b", prices="RTX 3090=700 used 2026-12"))
    answered(widget.last)
    expect(widget.last.get_by_role("button", name="Remove")).to_have_count(0)
    assert "prices" in sent(page, "recommend", widget.last.locator(".primary").click)
    widget.first.get_by_label("Device").fill("RTX 4090")
    assert "device_count" not in sent(page, "predict", widget.first.locator(".primary").click)
    widget.first.evaluate("node => node.setAttribute('device', 'RTX 5090')")
    expect(answered(widget.first)).to_contain_text("2\N{MULTIPLICATION SIGN} RTX 5090")


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("view", ["predict", "buy", "check"])
def test_no_list_covers_the_button(page, view, size):
    page.set_viewport_size(dict(zip(("width", "height"), SIZES[size], strict=True)))
    page.goto(f"/?view={view}")
    for unfolded in (False, True):
        page.locator("form > .fields > details").evaluate("(node, open) => node.open = open", unfolded)
        for control in page.locator("[role=combobox]:visible").all():
            control.click()
            choices = page.get_by_role("listbox")
            expect(choices).to_be_visible()
            box, button = choices.bounding_box(), page.locator(".primary").bounding_box()
            assert box["y"] + box["height"] <= button["y"] or box["x"] >= button["x"] + button["width"]
            assert box["height"] >= 90
            assert sideways_scroll_px(page) == 0
            control.press("Escape")


@pytest.mark.parametrize(("typed", "tokens"), [("64k", "65536"), ("1", "1")])
def test_a_click_where_the_button_is_sends_what_was_typed(page, typed, tokens):
    page.goto("/")
    answered(page)
    control, button = page.get_by_label("Context"), page.locator(".primary").bounding_box()
    control.click()
    expect(page.get_by_role("listbox")).to_be_visible()
    control.fill(typed)
    spot = button["x"] + 0.75 * button["width"], button["y"] + button["height"] / 2
    assert sent(page, "predict", lambda: page.mouse.click(*spot))["context"] == tokens


AMOUNTS = {
    "context": {
        **{"32k": 32768, "32k tokens": 32768, "128K": 131072, "1M": 2**20, "0.5K": 512, "32 K ctx": 32768},
        **{
            "32,768": 32768,
            "32.768": 32768,
            "32 768 tokens": 32768,
            "1,5k": 1536,
            "~8k": 8192,
            "8000t": 8000,
        },
        **{"128k context window": 131072, "ctx 32k": 32768, "32k-token": 32768, "1 million tokens": 2**20},
    },
    "budget": {
        **{"900$": 900, "$1,500": 1500, "1.5k": 1500, "899.99": 899.99, "12,5": 12.5, "1,500": 1500},
        **{"under $2k": 2000, "1 500": 1500, "1'500": 1500, "1,299.00": 1299, "0.500": 0.5, "1e3": 1000},
        **{"900 dollars": 900, "2 grand": 2000, "$900 or less": 900, "1,50,000": 150000, "900 bucks": 900},
    },
    "min_decode_tps": {
        **{"40 tok/s": 40, "40t/s": 40, "40 tps": 40, "40 tokens per second": 40, ">= 12.5": 12.5},
        **{"at least 20 tokens a second": 20, "30+": 30, "7,5": 7.5, "1.125": 1.125},
        **{"40 tok/sec.": 40, "20 t/s each": 20, "more than 30": 30, "40/s": 40, "40 tok/s minimum": 40},
    },
    "min_prefill_tps": {"1.5k tok/s": 1500},
    "ram_gb": {
        "64 GB": 64,
        "64gb": 64,
        "64G": 64,
        "1 TB": 1024,
        "512 MiB": 0.5,
        "32 gigs": 32,
        "24 gigabytes": 24,
        "64 GB RAM": 64,
    },
    "bandwidth_gbs": {"936 GB/s": 936, "1.8 TB/s": 1800, "1,008": 1008},
    "max_power_w": {"450 W": 450, "1.2 kW": 1200, "300 watts": 300},
    "params_b": {"27B": 27, "600M": 0.6, "1T": 1000, "7 billion": 7},
    "model_bytes": {"4.7 GB": 4_700_000_000, "2 GiB": 2**31, "4,920,734,016 bytes": 4_920_734_016},
    "device_count": {"2x": 2, "x4": 4, "2 cards": 2},
    "gpu_layers": {"-1": -1, "0": 0},
    "ram_price_per_gb": {"3.50/GB": 3.5, "3.125 per GB": 3.125},
    "electricity_price": {"0.30": 0.3, "0,325": 0.325, "30 ct": 0.3, "24.5p/kWh": 0.245, "18¢ a kWh": 0.18},
    "price_per_hour": {"$2.490/hr": 2.49, "1,250 € an hour": 1.25, "¥1,250": 1250, "$1,250": 1250},
    "hours_per_day": {"8 h": 8, "2,5 hours a day": 2.5, "24h/day": 24},
    "request_rate": {"5 rps": 5, "5 req/s": 5, "300/min": 5, "120 requests per minute": 2, "7.2k an hour": 2},
    "max_ttft_ms": {"500 ms": 500, "under 2 s": 2000, "1,5s": 1500, "2,000": 2000, "1 min": 60000},
}


def test_amounts_are_read_as_typed(page):
    cases = [(name, text, value) for name, each in AMOUNTS.items() for text, value in each.items()]
    found = read(page, [{name: text, "model": "7k"} for name, text, _ in cases])
    assert found == [{name: f"{value}", "model": "7k"} for name, _, value in cases]


def test_a_sign_sets_the_currency_and_nothing_is_converted(page):
    euros = {"budget": "1500", "currency": "EUR"}
    cases = [
        ({"budget": text}, euros) for text in ("€1500", "1.500 €", "1.500,00€", "1500 euros", "EUR 1,500")
    ]
    cases += [
        ({"budget": "1.500", "currency": "EUR"}, euros),
        ({"budget": "1500,-", "currency": "€"}, euros),
        ({"budget": "£1.5k"}, {"budget": "1500", "currency": "GBP"}),
        ({"budget": "A$1,500"}, {"budget": "1500", "currency": "AUD"}),
        ({"budget": "2k usd"}, {"budget": "2000", "currency": "USD"}),
        ({"budget": "R$ 7.500"}, {"budget": "7500", "currency": "BRL"}),
        ({"budget": "Rs. 1.5 lakh"}, {"budget": "150000", "currency": "INR"}),
        ({"budget": "15万円"}, {"budget": "150000", "currency": "JPY"}),
        ({"budget": "¥9,000", "currency": "CNY"}, {"budget": "9000", "currency": "CNY"}),
        ({"budget": "15.000 kr.", "currency": "DKK"}, {"budget": "15000", "currency": "DKK"}),
        ({"budget": "25 000 Kč"}, {"budget": "25000", "currency": "CZK"}),
        ({"budget": "Fr. 1'500.\N{EN DASH}"}, {"budget": "1500", "currency": "CHF"}),
        ({"budget": "1.500,- €"}, euros),
        ({"budget": "1k5 €"}, euros),
        ({"budgets": "1.000 €; 2.500 €"}, {"budgets": "1.000 €; 2.500 €", "currency": "EUR"}),
        (
            {"budget": "$900", "prices": "3090=700 €"},
            {"budget": "900", "prices": "3090=700 €", "currency": "USD"},
        ),
        (
            {"budget": "$9", "prices": "3090=7 CAD"},
            {"budget": "9", "prices": "3090=7 CAD", "currency": "CAD"},
        ),
        ({"budget": "$900 CAD"}, {"budget": "900", "currency": "CAD"}),
        ({"budget": "$900", "currency": "aud"}, {"budget": "900", "currency": "AUD"}),
        ({"budget": "$900", "currency": "EUR"}, ["budget"]),
        ({"budget": "€900", "pc_price": "$500"}, ["pc_price"]),
        ({"budget": "900", "currency": "pesetas"}, ["currency"]),
    ]
    assert read(page, [typed for typed, _ in cases]) == [wanted for _, wanted in cases]


def test_an_amount_of_another_kind_is_never_taken_for_its_number(page):
    cases = {
        "context": ["long", "64 GB", "32.5", "8k-16k", "1.2.3", "k", "8 16"],
        "min_decode_tps": ["2 s", "40 ms", "40 tok/min", "$40", "fast", "20 30"],
        "budget": ["900 tok/s", "500 to 900", "1,50,0", "$", "1e999", "$500 $750"],
        "ram_gb": ["DDR5-6000", "2x32GB", "6000 MHz"],
        "device_count": ["2.5", "two"],
    }
    typed = [{name: text} for name, texts in cases.items() for text in texts]
    assert dict(zip(map(str, typed), read(page, typed), strict=True)) == {
        str(one): list(one) for one in typed
    }


def test_any_price_is_read_in_any_countrys_writing(page):
    rng, cases = random.Random(0), []
    for _ in range(300):
        whole, cents = rng.randrange(1, 10 ** rng.randint(1, 7)), rng.choice([0, rng.randrange(100)])
        group, point = rng.choice([",.", ".,", " ,", "\u202f,", "'.", ("", "."), ("", ",")])
        digits = f"{whole:,}".replace(",", group) + f"{point}{cents:02}" * bool(cents)
        cases.append(
            (rng.choice(["€{}", "{} €", "{}EUR", "EUR {}"]).format(digits), float(f"{whole}.{cents:02}"))
        )
    found = read(page, [{"budget": text} for text, _ in cases])
    assert [(text, float(one["budget"])) for (text, _), one in zip(cases, found, strict=True)] == cases


@pytest.mark.parametrize("place", ["/", "/embed"])
def test_typed_amounts_are_answered_and_an_unreadable_one_is_explained_by_its_field(page, place):
    page.goto(place + query("buy"))
    update(page, "recommend", budget="900$", context="32k tokens", min_decode_tps="40 tok/s")
    expect(page.locator(".kicker")).to_contain_text("32k context · up to $900 · at least 40 tok/s")
    assert update(page, "recommend", budget="€1500")["currency"] == "EUR"
    expect(page.locator(".kicker")).to_contain_text("up to €1,500")
    expect(page.locator(".summary")).to_contain_text("No price is in EUR")
    expect(page.locator(".summary")).to_contain_text("“Your own prices”")

    speed = page.get_by_label("At least, tok/s")
    speed.fill("2 s")
    speed.press("Enter")
    expect(speed).to_have_accessible_description("Write a number, such as 40.")
    expect(page.locator(".state.problem")).to_contain_text('At least, tok/s: "2 s" cannot be read.')
    assert serious_violations(page) == []
    update(page, "recommend", min_decode_tps="20")
    expect(speed).to_have_accessible_description("")


def test_raising_a_budget_keeps_its_currency(page):
    page.goto(query("buy", model="qwen3-8b", budget="€100", prices="RTX 3090=700 used 2026-12"))
    page.get_by_role("button", name="Make this change").first.click()
    expect(answered(page)).to_contain_text("for €700")


def test_a_model_and_a_device_that_the_catalogue_lacks_can_be_described(page):
    config = {"model_type": "llama", "hidden_size": 1024, "intermediate_size": 4096, "vocab_size": 32000}
    config |= {"num_hidden_layers": 12, "num_attention_heads": 16}
    page.goto("/?model=frobnicator&device=Voodoo+9")
    for _ in range(2):  # one of them is refused at a time
        expect(page.locator(".answer:not([aria-busy]) .problem")).to_be_visible()
        if (link := page.get_by_role("link", name="Text of config.json")).count():
            link.click()
            page.keyboard.insert_text(json.dumps(config, indent=2))
        else:
            page.get_by_role("link", name="“Bandwidth, GB/s”").click()
            page.keyboard.type("1 TB/s")
            page.get_by_role("link", name="“Memory, GB”").click()
            page.keyboard.type("16 GB")
        with page.expect_response("**/predict?*"):
            page.locator(".primary").click()
    expect(answered(page)).to_contain_text("frobnicator on Voodoo 9")
    with page.expect_request("**/predict?*os=windows*"):
        page.get_by_role("combobox", name="Operating system").select_option("Windows")
    with page.expect_request("**/predict?*vision=true*"):
        page.get_by_role("combobox", name="Vision").select_option("Yes")

"""A buyer's and an operator's questions, typed as they would type them, on the page and in the widget."""

import re
import subprocess

import pytest
from browsing import answered, query, sent, update, url_fields
from playwright.sync_api import expect
from servers import TOKCAST, serving

pytestmark = pytest.mark.slow

ROWS = ".answer .option"
EURO_PRICES = "RTX 3090=700 €; RTX 4090=1.299,00 €"
ANY = {"budget": "", "min_decode_tps": "", "context": ""}
on_both = pytest.mark.parametrize("ask", ["/", "/embed"], ids=["page", "widget"], indirect=True)


@pytest.fixture
def ask(request, page):
    """Asks in the widget, whose code the page shares, and with `on_both` on the page too."""

    def asked(view, **fields):
        page.goto(getattr(request, "param", "/embed") + query(view, **fields))
        return answered(page)

    return asked


@on_both
def test_euros_are_read_as_their_users_write_them(page, ask):
    ask("buy", **ANY, model="qwen3-8b", currency="EUR", prices=EURO_PRICES)
    assert update(page, "recommend", budget="1.500")["budget"] == "1500"
    expect(page.locator(".kicker")).to_contain_text("up to €1,500")
    expect(page.locator("[data-fold=options] .amount")).to_contain_text(["€700", "€1,299"])


@pytest.mark.parametrize("view", ["buy", "compare"])
def test_own_prices_in_euros_need_no_currency(page, ask, view):
    ask(view, **ANY, model="qwen3-8b", prices=EURO_PRICES, devices="3090 vs 4090" * (view == "compare"))
    amounts = page.locator(f"{ROWS} .amount b").all_text_contents()
    assert set(amounts) == {"€700", "€1,299"}


def test_an_untidy_price_sheet_is_imported_and_its_prices_are_shown(page, origins, tmp_path):
    sheet = tmp_path / "prices.md"
    rows = ["Device | Price | Date", "---|---|---", " | EUR | ", "RTX 3090 | 700 | 46357"]
    rows += ["RTX 4090 | 1.299,00 | 46357", "Total | 1.999,00 | "]
    sheet.write_text("\n".join(["```markdown", *(f"| {row} |" for row in rows), "```"]))
    subprocess.run([*TOKCAST, "prices", "import", sheet], check=True)
    with serving() as second:
        origins[0] = second.url
        page.goto(
            f"{second.url}/" + query("compare", model="qwen3-8b", devices="3090 vs 4090", currency="EUR")
        )
        expect(page.locator(f"{ROWS} .price")).to_contain_text(
            [re.compile("€700.*Dec.2026"), re.compile("€1,299.*Dec.2026")]
        )


def test_own_prices_may_take_a_line_each(page):
    page.goto(query("compare", model="qwen3-8b", devices="3090 vs 4090"))
    update(page, "sweep", prices=EURO_PRICES.replace("; ", "\n"))
    expect(page.locator(f"{ROWS} .amount b")).to_have_text(["€700", "€1,299"])


@pytest.mark.parametrize(
    ("budgets", "prices", "wanted"),
    [
        ("$1,000, $2,500", "", ["$1,000", "$2,500"]),
        ("under 1 grand and up to 2.5k", "", ["$1,000", "$2,500"]),
        ("800 €; 1.500 €", EURO_PRICES, ["€800", "€1,500"]),
        ("800, 1.500", EURO_PRICES, ["€800", "€1,500"]),
    ],
)
def test_a_list_of_budgets_gets_a_row_for_each(page, ask, budgets, prices, wanted):
    ask("tiers", budgets=budgets, prices=prices, whole_system="no", q="qwen3")
    expect(page.locator(f"{ROWS} h4")).to_have_text(wanted)


@pytest.mark.parametrize(
    ("devices", "wanted"),
    [
        ("3090 vs 5090", ["3090", "5090"]),
        ("5090, M4 Max and Strix Halo", ["5090", "M4 Max", "395"]),
        ("3090 + 3060 vs 5090", ["3090 + RTX 3060", "5090"]),
    ],
)
def test_a_comparison_has_a_row_for_each_machine(page, ask, devices, wanted):
    ask("compare", devices=devices, context="")
    expect(page.locator(f"{ROWS} h4")).to_contain_text(wanted)
    expect(page.locator(ROWS)).to_have_count(len(wanted))


@pytest.mark.parametrize("between", [", ", " vs ", " and "])
def test_unknown_devices_get_suggestions_that_mend_the_list(page, ask, between):
    title = ask("compare", devices=f"RTX 5091{between}4090 ti", context="")
    expect(title).not_to_contain_text("None of these")
    for row, name in enumerate(["5090", "4090"]):
        offered = page.locator(ROWS).nth(row).get_by_role("button", name=re.compile(f"{name}$"))
        offered.click()
        expect(offered).to_have_count(0)
    expect(answered(page)).to_contain_text("RTX 5090 leads")
    expect(page.get_by_label("Devices")).to_have_value(re.compile(rf"^\S*5090{between}\S*4090$"))


@pytest.mark.parametrize(
    ("view", "fields", "cause"),
    [
        ("runnable", {"q": "zzzz"}, "zzzz"),
        ("tiers", {"q": "zzzz"}, "zzzz"),
        ("buy", {"currency": "NOK"}, "NOK"),
        ("tiers", {"currency": "NOK"}, "NOK"),
    ],
)
def test_an_empty_answer_names_its_real_cause(page, view, fields, cause):
    page.goto(query(view, **fields))
    said = page.locator(".answer:not([aria-busy]) :is(.headline .summary, .state.problem)")
    expect(said).to_contain_text(cause)
    expect(said).not_to_contain_text("shorter")


@pytest.mark.parametrize(("view", "route"), [("buy", "recommend"), ("tiers", "tiers")])
@on_both
def test_whether_the_reader_has_a_pc_is_asked_in_plain_sight(page, ask, view, route):
    ask(view, budgets="1000")
    menu = page.get_by_label("Do you have a PC to put it in?")
    usual, other = ("Yes", "No, count a whole PC") if view == "buy" else ("No", "Yes, I have one")
    expect(menu.locator(":checked")).to_contain_text(usual)
    asked = sent(page, route, lambda: menu.select_option(label=other))
    assert asked["whole_system"] == {"buy": "true", "tiers": "false"}[view]
    answered(page)


@pytest.mark.parametrize(("spelt", "answer"), [("false", "Yes"), ("0", "Yes"), ("True", "No"), ("yes", "No")])
def test_a_links_spelling_of_a_menus_value_is_shown_in_the_menus_words(page, spelt, answer):
    page.goto(query("buy", whole_system=spelt))
    expect(page.locator("[name=whole_system] :checked")).to_contain_text(answer)


def test_what_the_reader_says_of_themselves_follows_them(page):
    page.goto(query("tiers", use="code"))
    page.get_by_label("Do you have a PC").select_option("false")
    page.get_by_role("link", name="What will it run").click()
    assert url_fields(page)["use"] == "code"
    expect(page.get_by_label("What for")).to_have_value("code")


@on_both
def test_an_owner_asks_for_upgrades_with_their_electricity(page, ask):
    ask("buy", model="qwen3-8b")
    asked = update(page, "recommend", own="RTX 3060 12GB", electricity_price="30 ct/kWh", hours_per_day="8 h")
    assert (asked["electricity_price"], asked["hours_per_day"]) == ("0.3", "8")
    expect(page.locator(ROWS).first).to_contain_text("RTX 3060")
    expect(page.get_by_role("button", name="Remove The machine I have")).to_be_visible()


@pytest.mark.parametrize(
    ("view", "route", "name", "values"),
    [
        ("buy", "recommend", "sort", ["turn", "prefill"]),
        ("runnable", "runnable", "sort", ["size"]),
        ("runnable", "runnable", "use", ["code", "vision"]),
    ],
)
def test_each_new_choice_is_answered(page, ask, view, route, name, values):
    ask(view, q="")
    page.get_by_text("More options").click()
    for value in values:
        assert (
            sent(page, route, lambda v=value: page.locator(f"[name={name}]").select_option(v))[name] == value
        )
        answered(page)


@on_both
def test_a_server_is_sized_for_its_traffic_on_one_device_several_or_any(page, ask):
    ask("users")
    typed = {"request_rate": "300 a minute", "max_ttft_ms": "2 s", "price_per_hour": "2,490 €/h"}
    asked = update(page, "capacity", **typed, max_sequences="64")
    assert [asked[name] for name in (*typed, "max_sequences")] == ["5", "2000", "2.49", "64"]
    expect(answered(page)).to_contain_text(re.compile(r"5 requests a second.*H100"))
    expect(page.locator(".stats").first).to_contain_text(f"{2.49 / (5 * 128 * 3600) * 1e6:.2f}")

    asked = update(page, "capacity", devices="A100 vs L40S")
    assert not {"device", "price_per_hour"} & asked.keys()
    expect(page.locator(ROWS).filter(has_text="L40S").first).to_be_visible()
    assert not {"device", "devices"} & update(page, "capacity", devices="").keys()
    expect(page.locator(ROWS).nth(4)).to_be_visible()

    page.get_by_role("textbox", name="Requests a second").fill("")
    page.keyboard.press("Enter")
    expect(page.locator(".state.empty")).to_contain_text("or give the requests a second")

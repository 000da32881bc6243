"""The buying guide shows one answer first, and the rest on request, in the page and in the widget."""

import re

import pytest
from browsing import (
    MARKUP,
    answered,
    colliding_labels,
    guide,
    query,
    serious_violations,
    shown_range,
    shown_rate,
    sideways_scroll_px,
)
from playwright.sync_api import expect
from servers import serving

from tokcast.app.publish.costs import whole

pytestmark = pytest.mark.slow

PAGE_AND_WIDGET = pytest.mark.parametrize("surface", ["/", "/embed"])
AGED = re.compile(r"(street|launch) price, \w{3}\s20\d\d(\s\(\d+\s(month|year)s?\sold\))?")


def asked(page, address, route):
    """Opens `address`, and returns the reply that it drew."""
    with page.expect_response(f"**/{route}?*") as call:
        page.goto(address)
    answered(page)
    return call.value.json()


def unfolded(page, name):
    fold = page.locator(f"[data-fold={name}]")
    expect(fold).not_to_have_attribute("open", "")
    fold.locator("> summary").click()
    return fold


def dollars(amount):
    return f"${int(amount + 0.5):,}"


def words(sentence):
    """A sentence up to the first field that it names, which is shown by its label."""
    return sentence.split("`")[0]


@PAGE_AND_WIDGET
def test_one_pick_comes_first_with_its_defence_and_its_command(page, surface):
    reply = asked(page, surface + query("buy"), "recommend")
    pick, option = reply["picks"][0], reply["picks"][0]["option"]
    expect(answered(page)).to_contain_text(
        f"about {shown_rate(option['prediction']['decode_tps']['value'])} tokens a second "
        f"for {dollars(option['price']['amount'])}"
    )
    expect(page.locator(".summary")).to_contain_text(words(pick.get("defence") or pick["why"]))
    expect(page.locator(".stats")).to_contain_text(AGED)
    expect(page.locator(".stats")).to_contain_text("an estimate, with a PC")
    expect(page.locator(".setup")).to_contain_text(f"{option['engine']} on {option['backend']}")
    expect(page.locator(".code code:visible")).to_have_text(option["prediction"]["command"])
    expect(page.locator(".option:visible, .chart:visible, .costs:visible")).to_have_count(0)

    costs = unfolded(page, "costs")
    for part in option["system"]["parts"]:
        line = costs.locator(".ledger div").filter(has_text=part["name"]).first
        expect(line.locator("dd")).to_have_text(dollars(part["amount"]))
        expect(line.locator(".tag")).to_have_count(int(part["estimate"]))
    expect(costs).to_contain_text(words(option["running"]["roughness"]))
    expect(costs).to_contain_text(words(option["running"]["rental"]["summary"]))
    expect(unfolded(page, "picks").locator(".tag.good")).to_have_text(
        [other["title"] for other in reply["picks"][1:]]
    )
    expect(unfolded(page, "assumptions").locator(".credit")).to_have_text(reply["credits"])
    assert serious_violations(page) == []


def test_the_list_marks_what_wins_nothing_and_dates_every_price(page):
    reply = asked(page, query("buy", min_decode_tps="20"), "recommend")
    rows = unfolded(page, "options").locator(".option:visible")
    expect(rows).to_have_count(len(reply["options"]))
    assert any(option["reservations"] for option in reply["options"])
    for row, option in zip(rows.all(), reply["options"], strict=True):
        text = row.inner_text()
        assert shown_range(option["prediction"]["decode_tps"]) in text
        assert AGED.search(text)
        assert all(words(line) in row.text_content() for line in option["reservations"])
        assert row.locator(".tags .warn").all_inner_texts() == option["tags"]
        assert (f"Needs {option['host_ram_gb']} GB of system RAM" in text) == bool(option["host_ram_gb"])
        assert ("May be too slow" in text) == bool(option["marginal"])
    expect(page.get_by_role("img", name="Price against decode speed")).to_be_visible()
    expect(page.locator(".chart > svg")).to_have_attribute(
        "width", str(page.locator(".chart").evaluate("chart => chart.clientWidth"))
    )
    assert colliding_labels(page) == []


def test_stale_prices_show_their_age_and_the_warning_is_in_sight(page, server):
    with serving(env={"TOKCAST_TODAY": "2030-06-01"}) as later:
        page.route(
            "**/recommend?*",
            lambda call: call.fulfill(
                response=call.fetch(url=call.request.url.replace(server.url, later.url))
            ),
        )
        asked(page, query("buy"), "recommend")
    expect(page.locator(".stats .caution")).to_contain_text(re.compile(r"\(\d\syears\sold\)"))
    expect(page.locator(".headline .warnings")).to_contain_text("The shipped prices are stale")


def test_a_long_prompt_is_judged_by_the_whole_reply_with_tuned_flags(page):
    address = query("buy", model="gpt-oss-120b", prompt_tokens="16384", min_decode_tps="", devices="RTX 3090")
    option = asked(page, address, "recommend")["picks"][0]["option"]
    expect(answered(page)).to_contain_text(
        f"a whole reply in about {shown_rate(option['turn_s']['value'])} s"
    )
    assert option["tuned"]
    for change in option["tuned"]:
        expect(page.locator(".setup")).to_contain_text(change)
    expect(page.locator(".option .turn").first).to_be_visible()


@PAGE_AND_WIDGET
def test_a_context_beyond_the_models_training_is_in_the_headline(page, surface):
    page.goto(surface + query("buy", model="gemma-2-27b", context="64k", min_decode_tps="", budget=""))
    expect(answered(page)).to_contain_text(re.compile(r"trained.*(8,192|8k)"))


@PAGE_AND_WIDGET
def test_upgrades_are_set_against_the_readers_machine(page, surface):
    address = query(
        "buy", model="qwen3.6-27b", own="RTX 3060 12GB, 32GB DDR5", budget="5000", min_decode_tps=""
    )
    reply = asked(page, surface + address, "recommend")
    assert {"ram", "second_card"} <= {upgrade["kind"] for upgrade in reply["upgrades"]}
    expect(page.locator(".summary")).to_contain_text(words(reply["headline"]))
    yours, *rows = page.locator(".option:visible").all()
    expect(yours).to_contain_text("Yours")
    for row, upgrade in zip(rows, reply["upgrades"], strict=True):
        expect(row.locator(".decode")).to_contain_text(shown_range(upgrade["prediction"]["decode_tps"]))
        expect(row.locator(".why").first).to_contain_text(upgrade["buys"][0].split(":")[0])
        gain = upgrade["gain"]["decode"]
        times = f"{gain:.1f}\N{MULTIPLICATION SIGN}" if gain < 10 else shown_rate(gain)
        expect(row.locator(".gain b")).to_contain_text(times if gain >= 1.05 else "None")
        expect(row.get_by_text("The one to buy", exact=True)).to_have_count(int(upgrade["best"]))


@pytest.mark.parametrize(
    ("address", "route"),
    [
        (query("buy", model="llama-3.3-70b", budget="100", min_decode_tps="50", context=""), "recommend"),
        (query("buy", currency="JPY"), "recommend"),
        (query("runnable", q="zzzz"), "runnable"),
    ],
)
def test_an_empty_answer_gives_the_servers_reason(page, address, route):
    reply = asked(page, address, route)
    assert reply["options"] == []
    expect(page.locator(".summary")).to_contain_text(words(reply["reason"]))
    expect(page.locator(".answer")).not_to_contain_text("Try a shorter")
    expect(page.get_by_role("button", name="Make this change")).to_have_count(len(reply.get("misses", [])))


def test_unknown_devices_get_suggestions_and_no_verdict(page):
    page.goto(query("compare", devices="RTX 5091, 4090 ti"))
    expect(answered(page)).to_have_text("These devices could not be read")
    page.locator(".option").first.get_by_role("button", name="5090").first.click()
    expect(answered(page)).to_contain_text("tokens a second")


@PAGE_AND_WIDGET
def test_a_machines_best_models_come_first_with_why(page, surface):
    reply = asked(page, f"{surface}?view=runnable&device=RTX+3090", "runnable")
    leads = [option for option in reply["options"] if option["lead"]]
    expect(answered(page)).to_contain_text(leads[0]["name"])
    shown = page.locator(".option:visible")
    assert len(leads) <= shown.count() <= len(leads) + sum(option["new"] for option in reply["options"])
    for row, option in zip(shown.all(), reply["options"], strict=False):
        expect(row.locator("h4")).to_have_text(option["name"])
    expect(page.locator(".summary")).to_contain_text(words(reply["summary"]))
    for row, option in zip(shown.all()[1:], reply["options"][1:], strict=False):
        expect(row.locator(".why")).to_contain_text(words(option["why"]))
    expect(unfolded(page, "assumptions").locator(".credit")).to_have_text(reply["credits"])


def test_every_score_says_what_it_rests_on(page):
    reply = asked(page, "/?view=runnable&device=RTX+3090&sort=size&limit=150", "runnable")
    bases = {"independent": "independent", "vendor": "vendor's own", "estimate": "estimate"}
    expected = [
        f"Score {int(quality['score'] + 0.5)} {bases[quality['basis']]}" if quality else "Score Unscored"
        for quality in (option["quality"] for option in reply["options"])
    ]
    assert {text.split()[-1] for text in expected} == {"independent", "own", "estimate", "Unscored"}
    expect(page.locator(".option .score")).to_have_text(expected)


@PAGE_AND_WIDGET
def test_tiers_are_a_row_for_each_budget(page, surface):
    page.set_viewport_size({"width": 390, "height": 800})
    reply = asked(page, f"{surface}?view=tiers&budgets=50;2500;2501;10000", "tiers")
    rows = page.locator(".option")
    expect(rows.locator("h4")).to_have_text(["$50", "$2,500", "$2,501", "$10,000"])
    for row, tier in zip(rows.all(), reply["tiers"], strict=True):
        if tier["prediction"] and not tier["same_as"]:
            expect(row.locator(".named").first).to_contain_text(tier["model_name"])
            shown = float(re.sub(r"\D", "", row.locator(".price b").inner_text()))
            assert shown == pytest.approx(tier["price"]["amount"], abs=5)
            assert ("about" in row.locator(".price").inner_text()) == tier["price"]["estimated"]
            expect(row.locator(".price")).to_contain_text(re.compile(r"\w{3}\s20\d\d"))
            expect(row.locator(".decode")).to_contain_text(shown_range(tier["prediction"]["decode_tps"]))
        else:
            expect(row.locator(".brief")).to_contain_text(words(tier["why"]))
    expect(rows.locator(".brief")).to_have_count(2)
    assert sideways_scroll_px(page) == 0
    assert serious_violations(page) == []


@pytest.mark.parametrize(
    "fields",
    [
        {"view": "tiers"},
        {"model": "qwen3.6-27b", "own": "RTX 3060 12GB", "budget": "2500"},
        {"model": "llama-3.1-8b", "devices": "H100, RTX PRO 6000", "request_rate": "20"},
    ],
)
def test_a_list_is_a_table_in_the_column_of_an_article(article, page, fields):
    widget = article(f'<div style="width: 640px">{guide(**fields)}</div>')
    answered(widget)
    expect(widget.locator(".columns").first).to_be_visible()
    cells = widget.locator(".option:visible > div, .columns:visible > span")
    spilt = (
        "cells => cells.filter(cell => cell.scrollWidth > cell.clientWidth + 8).map(cell => cell.innerText)"
    )
    assert cells.evaluate_all(spilt) == []


def test_an_estimate_is_rounded_as_in_the_servers_sentences(page):
    page.goto("/?view=check")
    script = page.locator("link[href$='/costs.js']").get_attribute("href")
    amounts = [99, 1084.99, 1085, 1095, 1205, 1206]
    shown = page.evaluate(
        """async ([script, sums]) => {
            const { amount } = await import(`/${script}`);
            return sums.map((sum) => amount({ amount: sum, currency: "USD", estimated: true }));
        }""",
        [script, amounts],
    )
    assert shown == [whole(amount, "USD", is_estimate=True).removeprefix("~") for amount in amounts]


@pytest.mark.parametrize("view", ["predict", "compare", "buy", "runnable"])
def test_a_wait_above_a_batch_of_one_says_that_it_leaves_out_queueing(page, view):
    for batch, times in (("1", 0), ("4", 1)):
        page.goto(query(view, batch=batch, min_decode_tps="", limit="3"))
        answered(page)
        assert min(page.locator(".answer").inner_text().count("out queueing"), 1) == times


def marked(value, key=None):
    """A reply whose every sentence and name is markup."""
    texts = "name model_name why title summary headline caveat reason engine backend roughness source label"
    lists = "tuned tags reservations notes credits warnings assumptions buys not_included"
    if isinstance(value, dict):
        return {name: marked(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [MARKUP] if key in lists.split() else [marked(item) for item in value]
    return MARKUP if key in texts.split() and isinstance(value, str) else value


@pytest.mark.parametrize(
    ("address", "route"),
    [
        (query("buy"), "recommend"),
        (query("buy", own="RTX 3060 12GB"), "recommend"),
        (query("runnable"), "runnable"),
        ("?view=tiers&budgets=50;2500", "tiers"),
        (query("users", request_rate="5"), "capacity"),
    ],
)
def test_text_in_a_reply_stays_text(page, address, route):
    """An operator names devices and a reader names products, so any text of a reply may be theirs."""
    page.route(f"**/{route}?*", lambda call: call.fulfill(json=marked(call.fetch().json())))
    page.goto(address)
    answered(page)
    expect(page.locator(".answer")).to_contain_text("<b id=injected>")
    expect(page.locator("#injected, img")).to_have_count(0)

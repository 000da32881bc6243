"""The page shows what the API says, with everything that a buyer must be told."""

import re

import pytest
from browsing import MARKUP, QUESTIONS, answered, query, shown_range, shown_rate
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def part(page, title):
    return page.locator("section.part").filter(has=page.get_by_role("heading", name=title))


def shown_figure(page, name):
    return float(
        page.locator(".stats > div").filter(has_text=name).locator("b").inner_text().replace(",", "")
    )


def follow(page, example, route):
    """Clicks an example, and returns the reply that the page drew."""
    page.goto("/?view=check")
    with page.expect_response(f"**/{route}?*") as call:
        page.get_by_role("link", name=example).click()
    answered(page)
    return call.value.json()


def test_which_flags_and_how_fast(page):
    reply = follow(page, "gpt-oss-120b on a 3090", "predict")
    expect(answered(page)).to_contain_text(
        f"about {shown_rate(reply['decode_tps']['value'])} tokens a second"
    )
    for speed in ("decode_tps", "prefill_tps"):
        expect(page.locator(".stats")).to_contain_text(shown_range(reply[speed]))
    assert "--n-cpu-moe" in reply["command"]
    expect(part(page, "Run it").locator("code")).to_have_text(reply["command"])
    expect(part(page, "Memory")).to_contain_text(f"{round(reply['fit']['host_gib'], 1):g} GiB of system RAM")
    lines = [line for line in reply["assumptions"] if line not in reply["warnings"]]
    expect(part(page, "What this assumes").locator("li")).to_contain_text(
        [line.split("`")[0] for line in lines]
    )
    expect(part(page, "Speed against context").get_by_role("img")).to_have_accessible_name(
        re.compile("32k: ")
    )
    expect(part(page, "Nearest measured runs").locator("li")).to_contain_text(
        [run["credit"] for run in reply["evidence"]["runs"]]
    )


def test_a_long_context_is_offered_the_cache_that_makes_it_fit(page):
    page.goto(query("predict", model="qwen3.6-27b", ram="", context="131072"))
    answered(page)
    before_tps = shown_figure(page, "Decode")
    expect(part(page, "Memory")).to_contain_text("Part in system RAM")
    offer = page.locator(".offer").first
    expect(offer).to_contain_text(re.compile("q8_0|8-bit"))
    offer.get_by_role("button").click()
    expect(page.locator(".code")).to_contain_text("-ctk q8_0")
    expect(part(page, "Memory")).not_to_contain_text("system RAM")
    assert (before_tps, shown_figure(page, "Decode")) == pytest.approx((11, 26), rel=0.25)


def test_a_long_prompt_is_offered_the_step_that_reads_it_sooner(page):
    page.goto(query("predict", ram="64GB", prompt_tokens="16384"))
    answered(page)
    before_tps = shown_figure(page, "Prefill")
    page.locator(".offer").first.get_by_role("button").click()
    expect(page.locator(".code")).to_contain_text("-ub 4096")
    assert (before_tps, shown_figure(page, "Prefill")) == pytest.approx((193, 1131), rel=0.25)


def test_what_to_buy(page):
    reply = follow(page, "what do I buy", "recommend")
    expect(page.locator(".kicker")).to_have_text(
        "Qwen3.6-35B-A3B · 32k context · up to $900 · at least 40 tok/s"
    )
    lead = reply["picks"][0]["option"]
    expect(answered(page)).to_contain_text(f"for ${int(lead['price']['amount'] + 0.5):,}")


def test_launch_priced_and_unpriced_options_stand_apart(page):
    page.goto(query("buy", budget=""))
    answered(page)
    page.locator("[data-fold=options] > summary").click()
    for name, wording in (("launch", "launch price"), ("unpriced", "No price known")):
        page.locator(f"[data-fold={name}] > summary").click()
        prices = page.locator(f"[data-fold={name}] .price").all_inner_texts()
        assert prices
        assert all(wording in price for price in prices)


def test_devices_side_by_side(page):
    reply = follow(page, "A 27B at 64k", "sweep")
    rows = page.locator(".option")
    expect(rows.locator("h4")).to_contain_text(["RTX 3090", "RTX 5090", "M4 Max", "Ryzen AI Max"])
    expect(rows.locator(".decode")).to_contain_text(
        [shown_range(point["prediction"]["decode_tps"]) for point in reply["points"]]
    )
    expect(rows.locator(".wait")).to_contain_text([re.compile(r"[\d.]+ (s|min)")] * 4)
    expect(page.locator(".summary")).to_contain_text("from a cold cache")
    expect(page.locator(".answer")).to_contain_text('"M4 Max" was taken to be')
    expect(part(page, "Price against speed").get_by_role("img")).to_have_accessible_name(re.compile("5090"))


def test_one_unknown_device_leaves_the_others_compared(page):
    page.goto(query("compare", devices="RTX 5090, Frobnicator 9"))
    expect(answered(page)).to_contain_text("RTX 5090")
    expect(page.locator(".option").last.locator(".caution")).to_contain_text("Frobnicator 9")


def test_how_many_users(page):
    with page.expect_response("**/capacity?*") as call:
        page.goto(query("users"))
    reply = call.value.json()
    expect(answered(page)).to_contain_text(f"about {reply['users']} users at 20 tok/s each")
    expect(page.locator(".summary")).to_contain_text(f"{reply['limited_by'].title()} sets the limit")


def test_what_a_machine_runs(page):
    reply = follow(page, "best models for a 16 GB", "runnable")
    expect(page.locator(".kicker")).to_contain_text(f"{reply['total']} of {reply['considered']} models")
    names = page.locator(".option h4")
    expect(names).to_have_text([option["name"] for option in reply["options"]])
    page.get_by_text("Other models").click()
    page.get_by_role("button", name="Show more").click()
    expect(names).to_have_count(min(reply["total"], len(reply["options"]) + 30))


def test_a_model_that_does_not_fit_shows_no_speed(page):
    page.goto(query("predict", model="llama-3.3-70b", device="RTX 3060 12GB", ram="16GB"))
    expect(answered(page)).to_contain_text("does not fit")
    expect(page.locator(".stats")).to_have_count(0)
    page.get_by_role("link", name="See what would run it").click()
    expect(page).to_have_url(re.compile(r"view=buy&model=llama-3\.3-70b"))


def test_the_nearest_miss_says_what_to_relax_and_does_it(page):
    page.goto(query("buy", budget="50"))
    expect(answered(page)).to_contain_text("Nothing qualifies")
    page.get_by_role("button", name="Make this change").first.click()
    expect(answered(page)).to_contain_text("tokens a second for $")


@pytest.mark.parametrize("route", ["/", "/embed"])
def test_users_text_stays_text(page, route):
    for view, field in [
        ("predict", "model"),
        ("predict", "engine"),
        ("compare", "devices"),
        ("buy", "quant"),
    ]:
        page.goto(route + query(view, **{field: MARKUP}, onclick="alert(1)", style="display:none"))
        expect(page.locator(".answer")).to_contain_text("<b id=injected>")
        expect(page.locator("#injected, img, [onclick]")).to_have_count(0)
    page.goto(f"{route}?view=check")
    page.get_by_label("Paste or drop").fill("model,device,decode_tps\n<b id=injected>,RTX 4090,50\n")
    page.get_by_role("button", name="Check", exact=True).click()
    expect(page.locator(".verdicts h4")).to_contain_text("<b id=injected>")
    expect(page.locator("#injected")).to_have_count(0)


@pytest.mark.parametrize(
    ("address", "linked"),
    [
        ("https://shop.example/card?a=1&b=2", True),
        ("javascript:alert(1)//https://shop.example", False),
        ("data:text/html,hello", False),
        ("//shop.example/card", False),
    ],
)
def test_a_shop_link_is_http_or_https_whatever_the_server_says(page, server, address, linked):
    with server.client() as client:
        asked = {"model": QUESTIONS["compare"]["model"], "over": "device", "values": "RTX 5090"}
        reply = client.get("/sweep", params=asked).json()
    reply["points"][0]["price"]["url"] = address
    page.route("**/sweep?*", lambda route: route.fulfill(json=reply))
    page.goto(query("compare"))
    answered(page)
    links = page.locator(".price a").evaluate_all("links => links.map(link => link.href)")
    assert links == ([address] if linked else [])

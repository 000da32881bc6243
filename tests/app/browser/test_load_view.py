"""With a rate of requests, "How many users" sizes a deployment."""

import pytest
from browsing import (
    answered,
    colliding_labels,
    query,
    serious_violations,
    shown_range,
    shown_rate,
    sideways_scroll_px,
)
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def sized(page, surface="/", **fields):
    with page.expect_response("**/capacity?*") as call:
        page.goto(surface + query("users", **fields))
    answered(page)
    return call.value.json()["load"]


def stat(page, name):
    return page.locator(".stats > div").filter(has_text=name)


@pytest.mark.parametrize(("surface", "width"), [("/", 1280), ("/embed", 390)])
def test_the_decision_comes_first_and_the_chart_has_the_target_and_the_rate(page, surface, width):
    page.set_viewport_size({"width": width, "height": 900})
    load = sized(page, surface, request_rate="12.5", max_ttft_ms="500", price_per_hour="3")
    expect(answered(page)).to_contain_text(f"12.5 requests a second: {load['replicas']} replica")
    # The title and the figures say the rest of the server's summary.
    expect(page.locator(".summary")).to_have_text(load["summary"][load["summary"].index("That costs") :])
    expect(page.locator(".legend:visible")).to_contain_text(
        f"(likely {shown_range(load['max_request_rate'])})"
    )
    cost = float(stat(page, "A million tokens").locator("b").inner_text())  # the reader's money has no sign
    assert cost == pytest.approx(load["cost_per_million_tokens"], rel=0.05)

    chart = page.get_by_role("img", name="The wait for a first token against load")
    asked, limit = (float(chart.locator(f"line.{kind}").get_attribute("x1")) for kind in ("asked", "limit"))
    start = float(chart.locator("line.axis").first.get_attribute("x1"))
    assert (asked - start) / (limit - start) == pytest.approx(load["utilization"], abs=0.01)
    # What is chosen meets the target, so its mark lies under the target's line.
    target = float(chart.locator("line.floor").get_attribute("y1"))
    assert float(chart.locator(".marked").get_attribute("cy")) > target
    assert colliding_labels(page.locator(".answer > section")) == []
    assert sideways_scroll_px(page) == 0
    assert serious_violations(page) == []


def test_past_one_replicas_saturation_the_waits_are_those_of_each_replica(page):
    load = sized(page, request_rate="2000")
    assert load["saturated"] and load["replicas"] > 1
    expect(answered(page)).to_contain_text(f"{load['replicas']} replicas")
    each = load["deployment"]["each"]
    expect(stat(page, "Each user")).to_contain_text(shown_rate(each["decode_tps"]["value"]))
    expect(page.locator(".legend:visible")).to_contain_text("Your 2,000 a second, off the chart")


def test_a_target_that_nothing_meets_gives_no_replicas_and_no_cost(page):
    load = sized(page, request_rate="5", max_ttft_ms="1")
    assert load["replicas"] is None
    expect(answered(page)).to_contain_text("cannot serve 5 requests a second")
    expect(stat(page, "A million tokens")).to_have_count(0)


def test_where_only_another_size_will_do_that_is_the_advice(page):
    load = sized(page, model="llama-3.3-70b", device="RTX 4090", request_rate="2")
    assert load["replicas"] is None and load["options"][0]["replicas"]
    expect(page.locator(".summary")).to_have_text(load["summary"])
    expect(page.locator(".code code:visible")).to_have_text(load["options"][0]["command"])


def test_devices_are_compared_by_the_cost_of_a_token(page):
    load = sized(page, device="", devices="H100, A100 80GB, L40S", request_rate="20")
    rows = page.locator(".option:visible")
    expect(rows).to_have_count(3)
    expect(rows.first).to_contain_text("Cheapest")
    for row, option in zip(rows.all(), load["options"], strict=True):
        expect(row.locator(".replicas b")).to_have_text(str(option["replicas"]))
        expect(row).to_contain_text(option["price"]["label"])
        cost = float(row.locator(".tokens b").inner_text().removeprefix("$"))
        assert cost == pytest.approx(option["cost_per_million_tokens"], rel=0.05)


def test_without_a_rate_the_first_token_leaves_out_queueing(page):
    assert sized(page) is None
    expect(stat(page, "First token")).to_contain_text("leaves out queueing")

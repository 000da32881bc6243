"""The Accuracy view leads with figures by machine, for today's reports and the first release's."""

import re

import pytest
from browsing import answered
from playwright.sync_api import expect
from servers import require

from tokcast.training.evaluation.scoring import Score, summarise, summarise_own_runs

pytestmark = pytest.mark.slow

_ADDED_KEYS = ("machines", "plain_label", "ci95", "own_runs", "weighted_width", "priors")


def rows_of(page, title):
    parts = page.locator("section.part, .fold")
    return parts.filter(has=page.locator("h3, summary", has_text=title)).locator("tbody tr")


def made_up_report():
    """One busy machine that is missed by 2%, and nine others that are missed by 26 to 34%."""

    def scores(misses):
        speeds = [100 * (1 + miss) for miss in misses]
        return [
            Score(
                "local_decode",
                f"row {n}",
                f"user {min(n, 9)}",
                "card",
                0,
                1,
                100,
                tps,
                tps / 1.1,
                tps * 1.1,
                tps,
                200,
                150,
            )
            for n, tps in enumerate(speeds)
        ]

    plain = scores([0.26 + n / 100 for n in range(9)] + [0.02] * 90)
    slices = summarise([plain], {})
    return {
        "slices": slices,
        "own_runs": summarise_own_runs([plain], [scores([0.05] * 6)]),
        "holdouts": [{"id": "families", "label": "New families", "slices": slices}],
        "points": [[each.slice, each.measured_tps, each.predicted_tps] for each in plain],
        "credits": [],
    }


def as_released(value):
    if isinstance(value, dict):
        return {key: as_released(each) for key, each in value.items() if key not in _ADDED_KEYS}
    return list(map(as_released, value)) if isinstance(value, list) else value


def show(page, report):
    page.route(re.compile(r"/accuracy\??$"), lambda route: route.fulfill(json=report))
    page.goto("/?view=accuracy")
    answered(page)
    assert not re.search("undefined|NaN|null", page.locator("main").inner_text())


def test_the_shipped_evaluation_and_the_credits_are_shown(page):
    with page.expect_response(re.compile(r"/accuracy\??$")) as call:
        page.goto("/")
        page.get_by_role("link", name="Accuracy").click()
    reply = call.value.json()
    require(reply["slices"], "models/data/accuracy.json is missing: run `tokcast evaluate`")
    answered(page)
    expect(rows_of(page, "Error by kind of run").locator("td b")).to_have_text(
        [f"{int(item['weighted_error'] * 100 + 0.5)}%" for item in reply["slices"]]
    )
    expect(page.locator(".headline")).to_contain_text(f"describe predictor {reply['predictor_version']}")
    expect(page.locator("table:visible")).to_have_count(1)
    credits = page.locator(".credits").inner_text()
    assert all(source["credit"] in credits for source in reply["credits"])
    (label,) = page.get_by_label("Runs shown").select_option(index=1)
    page.reload()
    expect(page.get_by_role("img")).to_have_accessible_name(re.compile(re.escape(label)))


def test_figures_are_by_machine_with_their_counts_and_intervals(page):
    show(page, made_up_report())
    expect(page.get_by_role("heading", name="Half of predictions")).to_contain_text("29%")
    expect(page.locator(".stats > div")).to_contain_text(
        [re.compile(r"29%10 machines.*\d+\sto\s\d+%"), "10%"]
    )
    expect(rows_of(page, "Error by kind of run")).to_contain_text("on a GPU or a Mac10 machines, 99 runs")
    expect(rows_of(page, "With your own runs")).to_contain_text(re.compile("6 machines28%.*5%"))
    expect(rows_of(page, "Harder tests")).to_contain_text(re.compile("29%.*10% inside10 machines"))


def test_figures_of_a_predictor_that_is_not_in_force_say_so_in_bold(page):
    show(page, made_up_report() | {"describes_serving": False, "note": "These describe <i>another</i>."})
    expect(page.locator(".headline .note b")).to_have_text("These describe <i>another</i>.")


def test_a_report_of_the_first_release_is_shown_by_machine_too(page):
    show(page, as_released(made_up_report()))
    expect(page.get_by_role("heading", name="Half of predictions")).to_contain_text("29%")
    expect(rows_of(page, "Error by kind of run")).to_contain_text("10 contributors, 99 runs")
    expect(rows_of(page, "With your own runs")).to_have_count(0)

"""Every table and chart can be saved from the page, with its date and credits."""

import csv
import io
import re
from xml.etree import ElementTree

import pytest
from browsing import MARKUP, RUNS_CSV, answered, query, serious_violations
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

DATE = re.compile(r"20\d\d-\d\d-\d\d")


def opened(page):
    answered(page)
    control = page.locator("[data-fold=export]")
    expect(control.get_by_role("button")).to_have_count(0)
    control.locator("summary").click()
    return control


def saved(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.suggested_filename, download.value.path().read_text("utf-8-sig")


def text_of(page, name):
    return saved(page, page.get_by_role("button", name=name, exact=True))[1]


def records(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize(
    ("address", "names"),
    [
        (query("predict"), {"Speeds", "Memory", "Nearest measured runs", "Speed against context"}),
        (query("buy", own="RTX 3060 12GB", devices="RTX 3090, RTX 5090"), {"Upgrades", "Options"}),
        (query("buy", vendor="NVIDIA"), {"What more money buys", "Options"}),
        (query("buy", budget="50"), {"Nearest options"}),
        (query("compare"), {"Side by side", "Price against speed"}),
        (query("runnable"), {"Models"}),
        ("?view=tiers&budgets=1000;2500", {"Tiers", "Speed by budget"}),
        (
            query("users", request_rate="200"),
            {"Wait against load", "Parallel sizes", "Speed against users", "Memory"},
        ),
        (query("users", request_rate="5", device="", devices="H100, L40S"), {"Devices"}),
    ],
)
def test_every_button_saves_a_dated_file_of_its_kind(page, address, names):
    page.goto(address)
    control = opened(page)
    assert names <= set(control.locator("li > span").all_inner_texts())
    for index, button in enumerate(control.get_by_role("button").all()):
        if index and not index % 10:
            page.wait_for_timeout(1100)  # Chromium drops an eleventh download within a second
        name, text = saved(page, button)
        assert DATE.search(name) and DATE.search(text) and "tokcast" in text, name
        if name.endswith(".svg"):
            assert ElementTree.fromstring(text).tag == "{http://www.w3.org/2000/svg}svg"
        elif name.endswith(".md"):
            assert re.search(r"^\|[-: |]+\|$", text, re.MULTILINE), name
        else:
            assert name.endswith(".csv") and records(text)


def test_a_file_is_the_servers_for_the_question_on_show(page, server):
    with page.expect_response("**/recommend?*") as call:
        page.goto(query("buy", budget="$2.5k", context="32k"))
    opened(page)
    with server.client() as client:
        expected = client.get(f"{call.value.url}&format=markdown").text
        market = client.get(re.sub(r"\blimit=\d+", "format=svg", call.value.url)).text
    assert text_of(page, "Options as SVG") == market  # and not of the page's first few
    assert text_of(page, "Options as Markdown") == expected
    assert serious_violations(page) == []


def test_a_failure_is_said_and_the_answer_stays(page):
    page.goto(query("runnable"))
    control = opened(page)
    page.route("**/runnable?*", lambda call: call.abort())
    page.get_by_role("button", name="Models as CSV").click()
    expect(control.get_by_role("status")).to_contain_text("The server could not be reached.")
    answered(page)


def test_the_accuracy_views_tables_and_its_chosen_plot(page):
    with page.expect_response("**/accuracy") as call:
        page.goto("/?view=accuracy&theme=dark")
    reply = call.value.json()
    control = opened(page)
    assert control.get_by_role("button", name="as CSV").count() == page.locator("table").count()
    rows = records(text_of(page, "Error by kind of run as CSV"))
    assert [(row["Runs"], row["Typical miss"]) for row in rows] == [
        (kind["plain_label"], f"{int(100 * kind['weighted_error'] + 0.5)}%") for kind in reply["slices"]
    ]
    assert all(source["credit"] in rows[0]["Credits"] for source in reply["credits"])

    menu = page.get_by_label("Runs shown")
    menu.select_option(index=1)
    plot = ElementTree.fromstring(text_of(page, "Predicted against measured as SVG"))
    drawn = " ".join(node.text for node in plot.findall(".//{*}text"))
    assert menu.input_value() in drawn and DATE.search(drawn)
    assert all(source["credit"] in plot.findtext("{*}desc") for source in reply["credits"])
    (cloud,) = plot.findall(".//{*}path")
    assert cloud.get("d").count("M") == page.locator(".cloud").get_attribute("d").count("M")
    assert cloud.get("stroke").startswith("#")


def test_a_checks_verdicts_are_saved_and_their_text_stays_text(page):
    names = ["=SUM(A1)", "a|b [c](d)", MARKUP]
    quoted = "".join('"{}",Q4_K_M,RTX 4090,50\n'.format(name.replace('"', '""')) for name in names)
    page.goto("/?view=check")
    page.get_by_label("Paste or drop").fill(RUNS_CSV + quoted + "Qwen3 8B,Q4_K_M,RTX 4090,130\n" * 20)
    page.get_by_role("button", name="Check", exact=True).click()
    opened(page)
    rows = records(text_of(page, "Verdicts as CSV"))
    assert len(rows) == 26  # more than are on show
    assert (rows[1]["Verdict"], rows[1]["Decode, tok/s"]) == ("Impossible", "900")
    assert [row["Model"] for row in rows[3:6]] == ["'=SUM(A1)", *names[1:]]
    table = [line for line in text_of(page, "Verdicts as Markdown").splitlines() if line.startswith("|")]
    unescaped = [re.sub(r"\\.", "", line) for line in table]
    assert len({line.count("|") for line in unescaped}) == 1
    assert not re.search(r"[<\[]", "".join(unescaped))

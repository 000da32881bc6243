"""Tables as Markdown and CSV, and charts as SVG: the answer's own figures, dated, credited and inert."""

import csv
import io
import itertools
import random
import re
import xml.etree.ElementTree as ElementTree

import pytest
from markdown_it import MarkdownIt

from tokcast.app.publish.charts import Axis, Bars, Line, Mark, Plot, Rule, Span
from tokcast.app.publish.markdown import escaped
from tokcast.app.publish.page import Page
from tokcast.app.publish.report import Table
from tokcast.app.publish.svg import svg
from tokcast.app.publish.words import for_readers, one_line, plain
from tokcast.models.guide.price_ages import today

SVG = "{http://www.w3.org/2000/svg}"
SERVER = {"model": "Llama 3.1 8B", "device": "H100", "engine": "vllm"}
BUYER = {"model": "Qwen3.6-27B", "budget": 2500, "devices": "3090, 2x 3060, Arc A770 16GB, M4 Max 64GB"}
# Each question's route, fields, tables and charts.
QUESTIONS = {
    "options": ("recommend", BUYER, "options steps misses launch unpriced", "price speed"),
    "upgrades": ("recommend", BUYER | {"own": "RTX 3060, 32GB DDR4"}, "upgrades options", "upgrades price"),
    "nothing": ("recommend", BUYER | {"budget": 50}, "misses options", "price speed"),
    "runnable": ("runnable", {"device": "RTX 3090", "q": "gemma", "limit": 8}, "models", "speed quality"),
    "no models": ("runnable", {"device": "RTX 3090", "q": "zzzz"}, "models", "speed quality"),
    "tiers": ("tiers", {"budgets": "50,2500,2501", "q": "gemma"}, "tiers", "quality speed"),
    "curve": ("sweep", {"model": "qwen3-32b", "device": "3090"}, "points", "speed prefill wait"),
    "batches": ("sweep", SERVER | {"over": "batch"}, "points", "speed wait total"),
    "quants": ("sweep", {"model": "qwen3-32b", "device": "3090", "over": "quant"}, "points", "speed"),
    "devices": (
        "sweep",
        {"model": "qwen3-32b", "over": "device", "values": "2x 3090,5090,M2 8GB,RTX 9999"},
        "devices",
        "price speed wait",
    ),
    "users": ("capacity", SERVER, "users", "users"),
    "no users": ("capacity", SERVER | {"model": "llama-3.1-405b"}, "users", "users"),
    "load": (
        "capacity",
        SERVER | {"request_rate": 5, "max_ttft_ms": 900},
        "load devices users",
        "load decode devices",
    ),
    "rentals": (
        "capacity",
        {"model": "Llama 3.1 8B", "devices": "H100,L4,RTX 4090", "request_rate": 5},
        "devices load",
        "devices load",
    ),
}
HOSTILE = [
    "a | b \\| c",
    "<script>alert(1)</script> &amp; ]]>",
    "[x](javascript:alert(1)) ![y](https://shop.example/y) www.shop.example a@shop.example",
    "**a** _b_ ~~c~~ `d` $e$ {{f}}",
    '=HYPERLINK("x") ;=1+1',
    "@SUM(1) \x1b[31m \x07 \u202e 日本語",
]


def get(reader, route, fields, **export):
    reply = reader.get(f"/{route}", params=fields | export)
    assert reply.status_code == 200, reply.text
    return reply


def records(reply):
    header, *rows = csv.reader(io.StringIO(reply.content.decode("utf-8-sig"), newline=""), strict=True)
    assert len(set(header)) == len(header) and {len(row) for row in rows} == {len(header)}
    return [dict(zip(header, row, strict=True)) for row in rows]


def tokens(text):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)


def table_of(text):
    """The text of each cell, the header's first."""
    rows, found = [], tokens(text)
    for before, token in itertools.pairwise(found):
        if token.type == "tr_open":
            rows.append([])
        elif before.type in ("th_open", "td_open"):
            rows[-1].append("".join(child.content for child in token.children))
    return rows


def words_of(image):
    return " ".join(node.text for node in ElementTree.fromstring(image).iter(f"{SVG}text"))


def assert_stands_alone(image):
    root = ElementTree.fromstring(image)
    assert [node.tag for node in root[:2]] == [f"{SVG}title", f"{SVG}desc"] and root[0].text and root[1].text
    drawn = {"svg", "title", "desc", "style", "rect", "text", "line", "path", "circle", "polygon", "polyline"}
    assert {node.tag.removeprefix(SVG) for node in root.iter()} <= drawn
    limits = {"x": float(root.get("width")), "y": float(root.get("height"))}
    for node in root.iter():
        for name, value in node.items():
            assert not re.search(r"\b(nan|inf)\b|url\(", value) and "href" not in name
            if found := re.fullmatch(r"c?([xy])[12]?", name):
                assert 0 <= float(value) <= limits[found[1]], (name, value, node.text)


@pytest.mark.parametrize("name", QUESTIONS)
def test_every_table_and_chart_is_dated_and_credited(reader, predictor, name):
    route, fields, tables, charts = QUESTIONS[name]
    stamps = (today().isoformat(), predictor.version)
    for table in tables.split():
        sheet = records(get(reader, route, fields, format="csv", table=table))
        assert {(row["date"], row["predictor_version"]) for row in sheet} == {stamps}
        assert "public measurements" in sheet[0]["credits"] and sheet[0]["about"]
        text = get(reader, route, fields, format="markdown", table=table).text
        assert all(stamp in text.splitlines()[-1] for stamp in stamps)
        assert len(table_of(text)[1:]) == (len(sheet) if "cautions" in sheet[0] else 0)
        assert len({line.count(" | ") for line in text.splitlines() if line.startswith("|")}) <= 1
    for chart in charts.split():
        image = get(reader, route, fields, format="svg", chart=chart).text
        assert_stands_alone(image)
        assert all(stamp in words_of(image) for stamp in stamps)
    default = get(reader, route, fields, format="csv").headers["content-disposition"]
    assert default.endswith(f'{tables.split()[0]}-{stamps[0]}.csv"')


@pytest.mark.parametrize(
    ("name", "key"),
    [("options", "options"), ("runnable", "options"), ("tiers", "tiers"), ("devices", "points")],
)
def test_the_figures_are_those_of_the_json(reader, name, key):
    route, fields, *_ = QUESTIONS[name]
    items = get(reader, route, fields).json()[key]
    for row, item in zip(records(get(reader, route, fields, format="csv")), items, strict=True):
        speed = item["prediction"] and item["prediction"]["decode_tps"]
        for column, end in (("decode_tps", "value"), ("decode_low_tps", "low"), ("decode_high_tps", "high")):
            assert float(row[column]) == pytest.approx(speed[end], rel=1e-3) if speed else row[column] == ""
        if price := item.get("price"):
            assert (float(row["price_usd"]), row["price_date"]) == (round(price["amount"], 2), price["date"])
        if quality := item.get("quality"):
            assert float(row["quality_score"]) == pytest.approx(quality["score"], abs=0.06)
            assert row["quality_basis"] == quality["basis"]


@pytest.mark.parametrize("format", ["markdown", "csv", "svg"])
def test_get_post_and_the_command_write_the_same(reader, cli, format):
    got = get(reader, "recommend", BUYER, format=format)
    posted = reader.post("/recommend", params={"format": format}, json=BUYER)
    flags = [word for name, value in BUYER.items() for word in (f"--{name}", value)]
    assert got.text == posted.text == cli("recommend", *flags, "--format", format).out
    assert format in got.headers["content-type"] and "etag" not in posted.headers


def test_an_article_gets_the_answer_its_cautions_and_its_credits(reader):
    answer, text = get(reader, "recommend", BUYER).json(), get(reader, "recommend", BUYER, format="md").text
    assert text.split("\n\n")[1] == escaped(answer["headline"])
    assert f"| **{answer['picks'][0]['option']['name']}** |" in text
    reservations = [line for option in answer["options"] for line in option["reservations"]]
    assert reservations and all(escaped(line) in text for line in reservations)
    assert answer["credits"] and all(escaped(line) in text.splitlines()[-1] for line in answer["credits"])
    assert "`" not in text and "segment" not in text


def test_scores_come_with_their_licences(reader):
    route, fields, *_ = QUESTIONS["runnable"]
    assert "CC-BY-SA-4.0" in records(get(reader, route, fields, format="csv"))[0]["credits"]
    assert "CC-BY-SA-4.0" in words_of(get(reader, route, fields, format="svg").text)


def test_a_pick_past_the_limit_is_still_in_the_table(reader):
    fields = BUYER | {"limit": 1}
    pick = get(reader, "recommend", fields).json()["picks"][0]["option"]["name"]
    first, last = records(get(reader, "recommend", fields, format="csv"))
    assert (last["name"], bool(last["pick"])) == (pick, True) and first["name"] != pick


def test_an_article_gets_sound_steps_up_in_price_unless_it_asks_for_the_list(reader, cli):
    fields = {"model": "Qwen3.6-35B-A3B", "budget": 2500}
    answer = get(reader, "recommend", fields | {"limit": 1000}).json()
    article = get(reader, "recommend", fields, format="markdown").text
    assert article == cli("recommend", fields["model"], "--budget", "2500", "--format", "markdown").out
    sheet = records(
        get(reader, "recommend", fields | {"limit": 1, "sort": "speed"}, format="csv", table="steps")
    )
    names, prices = [row["name"] for row in sheet], [float(row["price_usd"]) for row in sheet]
    assert [row[0] for row in table_of(article)[1:]] == names and 3 <= len(names) <= 8
    assert prices == sorted(prices) and not any(row["catch"] for row in sheet)
    assert answer["picks"][0]["option"]["name"] in names
    for more in ({"table": "options"}, {"limit": 10}):
        listed = table_of(get(reader, "recommend", fields | more, format="markdown").text)[1:11]
        assert [row[0] for row in listed] == [option["name"] for option in answer["options"][:10]]


def test_the_options_in_a_machines_place_hold_no_upgrade(reader, cli):
    fields = {"model": "qwen3.6-27b", "own": "RTX 3060 12GB", "budget": 2500, "limit": 2}
    sheet = records(get(reader, "recommend", fields, format="csv", table="options"))
    assert [row["name"] for row in sheet] == [
        o["name"] for o in get(reader, "recommend", fields).json()["options"]
    ]
    flags = [word for name, value in fields.items() for word in (f"--{name}", value)]
    assert "--all adds 2 options in its place" in " ".join(cli("recommend", *flags).out.split())


def test_a_chart_of_prices_is_of_every_option_unless_limited(reader):
    fields = {"model": "qwen3-8b", "budget": 3000, "vendor": "NVIDIA"}
    total = get(reader, "recommend", fields).json()["total"]
    whole, few = (get(reader, "recommend", fields | more, format="svg").text for more in ({}, {"limit": 3}))
    assert whole.count("<circle") > total > 10 > few.count("<circle")


def test_a_wait_with_no_bound_is_given_no_upper_end(reader):
    route, fields, *_ = QUESTIONS["load"]
    curve = get(reader, route, fields).json()["load"]["curve"]
    article = table_of(get(reader, route, fields, format="markdown").text)
    cautious = [row[article[0].index("Cautious")] for row in article[1:]]
    assert [text == "no bound" for text in cautious] == [point["may_saturate"] for point in curve]
    unbounded = [row["ttft_p99_high_ms"] == "" for row in records(get(reader, route, fields, format="csv"))]
    assert unbounded == [point["may_saturate"] for point in curve] and any(unbounded)
    assert "or more)" in ElementTree.fromstring(get(reader, route, fields, format="svg").text)[1].text


def test_the_load_chart_draws_the_target_and_the_limit(reader):
    route, fields, *_ = QUESTIONS["load"]
    words = words_of(get(reader, route, fields, format="svg").text)
    assert all(each in words for each in ("Target for p99: 900 ms", "Saturates at", "99th percentile"))


def test_a_first_token_above_a_batch_of_one_is_said_to_leave_out_queueing(reader, cli):
    route, fields, *_ = QUESTIONS["batches"]
    for export in ({"format": "markdown"}, {"format": "csv"}, {"format": "svg", "chart": "wait"}):
        assert "queueing" in get(reader, route, fields, **export).text
        assert "queueing" not in get(reader, route, fields | {"values": 1}, **export).text
    assert "queueing" in cli("sweep", "qwen3-8b", "--device", "3090", "--over", "batch").out


def test_a_chart_can_be_given_a_line(reader):
    route, fields, *_ = QUESTIONS["devices"]
    assert "33.5 tok/s" in words_of(get(reader, route, fields, format="svg", line_tps=33.5).text)


def test_an_export_is_cached_for_its_day(reader, monkeypatch):
    monkeypatch.setenv("TOKCAST_TODAY", "2026-12-15")
    tags = [get(reader, "capacity", SERVER, **export).headers["etag"] for export in ({}, {"format": "csv"})]

    def statuses():
        asked = zip((SERVER, SERVER | {"format": "csv"}), tags, strict=True)
        return [reader.get("/capacity", params=p, headers={"if-none-match": t}).status_code for p, t in asked]

    assert statuses() == [304, 304]
    monkeypatch.setenv("TOKCAST_TODAY", "2026-12-16")
    assert statuses() == [304, 200]


@pytest.mark.parametrize(
    ("query", "field", "words"),
    [
        ("format=pdf", "format", "'markdown', 'csv' or 'svg'"),
        ("format=csv&format=svg", "format", "more than once"),
        ("table=users", "table", "format=markdown"),
        ("format=csv&chart=users", "chart", "format=svg"),
        ("format=csv&table=load", "table", "It has users."),
        ("format=svg&context=-1", "context", ""),
    ],
)
def test_a_bad_export_is_a_problem_document(reader, query, field, words):
    reply = reader.get(f"/capacity?model=qwen3-8b&device=3090&{query}")
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (422, field)
    assert words in reply.json()["detail"]


def test_a_post_keeps_the_question_and_the_export_apart(reader):
    assert "query string" in reader.post("/capacity", json=SERVER | {"format": "csv"}).json()["detail"]
    assert "JSON body" in reader.post("/capacity?format=csv&context=4096", json=SERVER).json()["detail"]


def test_the_command_takes_one_format(cli):
    asked = ("capacity", "qwen3-8b", "--device", "3090")
    assert cli(*asked, "--format", "json").out == cli(*asked, "--json").out
    assert cli(*asked, "--format", "text").out == cli(*asked).out
    assert "either --json or --format" in cli(*asked, "--json", "--format", "csv").err
    assert "--format svg" in cli(*asked, "--chart", "users").err


def test_openapi_describes_the_exports(reader):
    paths = reader.get("/openapi.json").json()["paths"]
    for route in {route for route, *_ in QUESTIONS.values()}:
        for operation in (paths[f"/{route}"]["get"], paths[f"/{route}"]["post"]):
            assert {"format", "table", "chart"} <= {each["name"] for each in operation["parameters"]}
            types = {"application/json", "text/markdown", "text/csv", "image/svg+xml"}
            assert set(operation["responses"]["200"]["content"]) == types


@pytest.mark.parametrize("text", HOSTILE)
def test_a_users_text_stays_text(reader, text):
    fields = {"model": "qwen3-8b", "device": "3090", "over": "quant", "values": ["Q8_0", text]}
    shown = one_line(text)
    article = get(reader, "sweep", fields, format="markdown").text
    assert table_of(article)[2][0] == shown
    kinds = {child.type for token in tokens(article) for child in [token, *(token.children or ())]}
    assert not kinds & {"html_inline", "html_block", "link_open", "image", "code_inline", "s_open"}

    sheet = get(reader, "sweep", fields, format="csv")
    assert sheet.content.startswith(b"\xef\xbb\xbf") == (not shown.isascii())
    cells = [cell for row in records(sheet) for cell in row.values()]
    assert not [cell for cell in cells if re.search(r"(^|; *)[=+@-]", cell) or not cell.isprintable()]
    assert shown[-3:] in records(sheet)[1]["quant"]

    image = get(reader, "sweep", fields, format="svg").text
    assert_stands_alone(image)
    assert shown in ElementTree.fromstring(image)[1].text


def test_a_shop_link_is_a_link_and_no_more(reader):
    url = "https://shop.example/a_(b)c?d=1&copy=[e]"
    fields = {"model": "qwen3-8b", "over": "device", "values": "3090", "prices": f"3090=750 {url}"}
    article = get(reader, "sweep", fields, format="markdown").text
    (link,) = (c for token in tokens(article) for c in token.children or () if c.type == "link_open")
    assert link.attrs["href"] == "https://shop.example/a_%28b%29c?d=1&copy=%5Be%5D"
    assert table_of(article)[1][1] == "$750"


def test_any_text_reads_back_from_markdown():
    rng, pieces = random.Random(1), [*"\\`*_[]()<>|&#!~-+=:.$ a1é\n", "1. ", "&lt;", "http://", "---", "__"]
    for _ in range(1500):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 8)))
        if not (shown := one_line(text)):
            continue
        for form in ("{}", "### {}", "- {}", "| x |\n| --- |\n| {} |"):
            *_, inline = (token for token in tokens(form.format(escaped(text))) if token.type == "inline")
            assert [(child.type, child.content) for child in inline.children] == [("text", shown)], (
                form,
                text,
            )


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Laptops are left out. `segment=all` brings them in.", "Laptops are left out."),
        ("RAM is taken to be fast: describe yours with `ram`.", "RAM is taken to be fast."),
        ("RTX 3090: `ram` is ignored.", "RTX 3090: ram is ignored."),
        ("It is unknown. See `ollama show`.", "It is unknown. See `ollama show`."),
    ],
)
def test_advice_on_fields_is_left_out_of_an_article(text, wanted):
    assert for_readers(text, {"segment", "ram"}) == wanted


def test_any_chart_stays_in_its_frame_and_small():
    rng = random.Random(2)
    page = Page(
        "T " * 500, "H" * 5000, Table("", []), "", ["W " * 500] * 50, [], [], ["C " * 5000], today(), "v"
    )

    def estimate():
        value = rng.choice([0, 1, 10 ** rng.uniform(-6, 9)])
        return Span(value, value * rng.choice([1, 0.5]), value * rng.choice([1, 30]))

    for _ in range(60):
        count, kinds = rng.choice([0, 1, 2, 9, 1000]), ["pick", "plain", "muted", "hollow"]
        marks = [
            Mark(
                "W" * rng.choice([3, 300]),
                estimate(),
                estimate().value,
                rng.choice(kinds),
                "n" * rng.choice([0, 300]),
            )
            for _ in range(count)
        ]
        across, up = (
            Axis("Axis", plain, plain, rng.random() < 0.5, has_zero=rng.random() < 0.5) for _ in "xy"
        )
        rule = Rule(estimate().value, "Rule")
        lines = [Line("Line", sorted(((m.x, m.estimate) for m in marks[:100]), key=lambda pair: pair[0]))]
        bars = Bars("t", Axis("Axis", plain, plain), marks, rule)
        for chart in (bars, Plot("t", across, up, lines * rng.randint(0, 1), marks, rule, [rule])):
            image = svg(page, chart)
            assert_stands_alone(image)
            assert len(image) < 100_000

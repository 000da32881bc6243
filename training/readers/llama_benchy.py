"""llama-benchy's Markdown table. A `pp` row and the `tg` row under it time the same requests."""

import re

from tokcast.models.errors import InputError
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.labels import quant_in
from tokcast.training.readers.reading import Collector, Run
from tokcast.training.readers.tables import Row, find_tables
from tokcast.training.readers.text import Document, quoted
from tokcast.training.readers.timing import compare, printed, printed_rate

NAME = "llama-benchy"

_TEST = re.compile(
    r"(?P<load>ctx_)?(?P<phase>pp|tg)(?P<tokens>\d{0,8})"
    r"(?P<rest>(?: @ d(?P<depth>\d{1,8}))?(?: \(c(?P<batch>[1-9]\d{0,4})\))?)"
)
_ABOUT = re.compile(
    r"^\W{0,4}(Model|Hardware|Generated)\W{0,3}:\W{0,3} (.{1,200})$|--(runs) (\d{1,4})", re.MULTILINE
)
_SHORT_DEPTH = 128
_TEMPLATE_SHARE = 0.2  # the rate counts the tokens that the server reports, with its chat template


def read_text(document: Document, out: Collector) -> None:
    previous = 0
    about: dict[str, str] = {}
    if not document.has_any("ttfr"):
        return
    for table in find_tables(document, re.compile("ttfr", re.IGNORECASE), {"test", "ttfr (ms)"}.issubset):
        out.expect(len(table.records) // 2)
        for label, text, option, value in _ABOUT.findall("\n".join(document.lines[previous : table.line])):
            about[label or option] = text or value
        previous = table.line
        rows = list(table.rows())
        uses_cache = any("ctx_" in row.values.get("test", "") for row in rows)
        for group in _pairs(rows):
            payload = "\n".join([group[0].payload, *(row.payload.partition("\n")[2] for row in group[1:])])
            with out.run(group[0], payload) as run:
                _read_about(Fields(about, table.line), group[0], run)
                for row in group:
                    _read_row(row, run, uses_cache)


def _test(row: Row) -> re.Match[str] | None:
    return _TEST.fullmatch(" ".join(row.values.get("test", "").lower().split()))


def _pairs(rows: list[Row]) -> list[list[Row]]:
    groups: list[list[Row]] = []
    for row in rows:
        pp, tg = _test(groups[-1][-1]) if groups else None, _test(row)
        if pp and tg and (pp["phase"], tg["phase"]) == ("pp", "tg") and pp["rest"] == tg["rest"]:
            groups[-1].append(row)
        else:
            groups.append([row])
    return groups


def _read_about(about: Fields, row: Row, run: Run) -> None:
    """The table has the name under which the model was served, which is often a nickname."""
    run.set(model=about.text("Model") or row.text("model"), quant=quant_in(row.text("model")))
    run.set(device=about.text("Hardware"), date=about.date("Generated"), repeats=about.count("runs") or None)


def _read_row(row: Row, run: Run, uses_cache: bool) -> None:
    row.check()
    row.check_full()
    test = _test(row)
    if not test:
        message = f"{quoted(row.text('test'))} is not a test such as pp2048 or tg32 @ d4096 (c4)."
        raise InputError("test", message)
    batch, depth, tokens = int(test["batch"] or 1), int(test["depth"] or 0), int(test["tokens"] or 0)
    total, each = ("t/s", "t/s") if "t/s" in row else ("t/s (total)", "t/s (req)")
    run.set(batch=batch)
    if test["phase"] == "tg":
        run.default(depth=depth)
        run.set(output_tokens=tokens or None, decode_tps=row.number(each))
        run.set(decode_total_tps=row.number(total) if batch > 1 else None)
        run.spread(row.number(each), row.deviation(each))
        return
    # The rate times the time shows whether the depth was read with the prompt, or came from the cache.
    timed_tokens = (row.number(each) or 0) * (row.number("est_ppt (ms)") or 0) / 1000
    if test["load"] or (not uses_cache and depth >= _SHORT_DEPTH and timed_tokens > tokens + depth / 2):
        depth, tokens = 0, depth + tokens
    run.set(depth=depth, prompt_tokens=tokens, prefill_tps=row.number(total))
    run.set(ttft_ms=row.number("e2e_ttft (ms)") or row.number("ttfr (ms)"))
    rate, time_s = printed_rate(row, each), printed(row, "est_ppt (ms)", 1e-3)
    if rate and time_s and batch == 1:
        time_s = time_s.widened((row.deviation("est_ppt (ms)") or 0) / 1000 + _TEMPLATE_SHARE * time_s.value)
        compare(run, "prefill_tps", rate.widened(row.deviation(each)), tokens, time_s)
    run.keep(prefill_stddev_tps=row.deviation(total))

"""The Hanzo engine board. Each experiment times either prefill or decode, as llama-bench does."""

import re

from tokcast.training.readers.fields import RATE_UNITS, Fields
from tokcast.training.readers.labels import backend_name, engine_name, quant_in
from tokcast.training.readers.reading import Collector, LeftOutError, Run
from tokcast.training.readers.text import quoted

NAME = "hanzo-engine-board"

_TASK = re.compile(r"(prefill|decode)-(\d{1,8})")
_DRIVER_VERSION = re.compile(r", \d[\d.]*+$")


def matches(item: Fields) -> bool:
    return "experiments" in item or all(name in item for name in ("subject", "task", "value"))


def read_json(item: Fields, out: Collector) -> None:
    out.read_rows(item.children("experiments") if "experiments" in item else [item], _read_experiment)
    if attempts := item.array("attempts"):
        out.notice(item.line, "skipped", f"The {len(attempts)} attempts are not finished experiments.")


def _read_experiment(row: Fields, run: Run) -> None:
    task = _TASK.fullmatch((row.text("task") or "").lower())
    if not task or (row.text("metric") or "").lower() not in RATE_UNITS:
        raise LeftOutError("skipped", f"The task {quoted(row.text('task'))} is not a prefill or decode rate.")
    meta = row.child("meta")
    engine = engine_name((row.text("subject") or "").partition("/")[0] or None)
    gpu = _DRIVER_VERSION.sub("", meta.text("gpu") or "").removeprefix("Marketing Name:").strip()
    run.set(
        model=meta.text("model"),
        quant=quant_in(meta.text("model")),
        model_bytes=meta.count("model_bytes") or None,
        device=gpu or None,
        engine=engine,
        engine_version=row.child("lib_versions").text(engine or "")
        or (row.text("git_sha") or "")[:9]
        or None,
        backend=backend_name(meta.text("backend")),
        machine=meta.text("host"),
        date=row.date("ts"),
        origin=row.text("id"),
        external_id=row.text("id"),
        repeats=row.count("n") or None,
        depth=0,
    )
    rate, batch, tokens = row.number("value"), meta.count("concurrency") or 1, int(task[2])
    if task[1] == "prefill":
        run.set(batch=batch, prompt_tokens=tokens, output_tokens=0, prefill_tps=rate)
    else:
        run.set(prompt_tokens=0, output_tokens=tokens)
        run.batch_rate(rate, batch)
    run.spread(rate, meta.number("std"))
    run.flag("noisy", meta.flag("noisy"))
    run.keep(samples_ts=meta.numbers("samples"), **meta.pick("ci95", "cv_pct", "args"))

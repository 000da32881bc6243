"""Which measured runs a predictor keeps, to show as evidence."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tokcast.models.artifact import Artifact
from tokcast.models.catalogue import Catalogue
from tokcast.models.predictor import Predictor
from tokcast.models.speed.cases import Case
from tokcast.models.speed.evidence import STORED_KEY_FIELDS, SUBMISSION_CREDIT, RunIndex
from tokcast.training.data.corpus_files import sources
from tokcast.training.data.dataset import DECODE, PREFILL, Row
from tokcast.training.fit.stock import is_stock, overrides_nothing


def _is_citable(row: Row, case: Case) -> bool:
    draft = case.setup.draft
    is_whole_machine = "vm_slice" not in row.measurement.flags
    is_as_sold = is_whole_machine and overrides_nothing(row.measurement.setup, case.setup)
    return DECODE in row.seconds and is_as_sold and (draft is None or draft.method_is_stated)


def _figures(row: Row, case: Case) -> list[Any]:
    work, date = case.setup.work, row.measurement.date
    prefill_tps = round(work.prompt_tokens / row.seconds[PREFILL], 1) if PREFILL in row.seconds else None
    day = date.isoformat() if date and date <= datetime.date.today() else None
    return [work.decode_depth, work.batch, round(1 / row.seconds[DECODE], 2), prefill_tps, day]


def citing(artifact: Artifact, rows: Sequence[Row], catalogue: Catalogue) -> Artifact:
    """`artifact` with one more run for each kind of set-up and each source, which bounds the size.

    A run from outside the shipped sources is kept only if it is what an answer would show it as.
    """
    stored = dict(artifact.runs.stored)
    credits = {(name, url): index for index, (name, url) in enumerate(stored["credits"])}
    has_submissions = any(row.measurement.source not in sources() for row in rows)
    judge = Predictor(artifact, catalogue) if has_submissions else None
    runs: dict[object, list[Any]] = {}
    for row in rows:
        if (case := row.case) is None or not _is_citable(row, case):
            continue
        key, source = case.run_key(), sources().get(row.measurement.source or "")
        url = source.url if source and source.url.startswith("http") else None
        credit = (source.credit if source else SUBMISSION_CREDIT, url)
        kind = (key[:7], key.drafter, round(key.log_depth), round(key.log_batch / 1.5), credit)
        if kind not in runs and (source or (judge and is_stock(row.measurement, case, judge))):
            cited = credits.setdefault(credit, len(credits))
            entry = [*key[:STORED_KEY_FIELDS], case.setup.shape.id, *_figures(row, case), cited]
            runs[kind] = [*entry, key.drafter] if key.drafter else entry
    stored |= {"credits": list(credits), "runs": [*stored["runs"], *runs.values()]}
    vetted = {"vetted": True} if has_submissions else {}
    return replace(artifact, runs=RunIndex(stored | vetted), stored_version=None)

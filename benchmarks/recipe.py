"""Fits and predicts folds with whichever tokcast is on the path: `python -m benchmarks.recipe JOB OUT`.

It runs against old commits, so it imports only by the paths of the first release, which all later ones keep.
"""

import json
import math
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_args

from tokcast.models.errors import InputError
from tokcast.models.predictor import Predictor, shipped_predictor

_RECORD, _TRAIN = (import_module(f"tokcast.training.{name}") for name in ("record", "train"))


def read(row: dict[str, str]) -> Any:
    """Without the fields and flags that this version lacks. None if it still refuses the row."""
    known = {name: cell for name, cell in row.items() if name in _RECORD.COLUMNS}
    known["flags"] = "|".join(
        flag for flag in row.get("flags", "").split("|") if flag in get_args(_RECORD.Flag)
    )
    try:
        return _RECORD.Measurement.from_row(known)
    except InputError:
        return None


def _asked(run: Any) -> Any:
    """As this version's own evaluation would ask."""
    if find_spec("tokcast.models.resolve") and find_spec("tokcast.models.resolve.observed"):
        return import_module("tokcast.models.resolve.observed").observed(run.setup)
    return run.setup


def predict_fold(seen: list[Any], unseen: list[Any]) -> dict[str, list[float]]:
    """Decode and prefill speeds by row id: NaN for "does not fit", and no entry for a name that it lacks."""
    # Borrowing the shipped intervals saves the inner fits. They are not scored here.
    predictor = Predictor(_TRAIN.train(seen, calibration_from=shipped_predictor().artifact))
    return {
        run.row_id: [speed.value if speed else math.nan for speed in (answer.decode_tps, answer.prefill_tps)]
        for run, answer in zip(unseen, predictor.predict_many(list(map(_asked, unseen))), strict=True)
        if not isinstance(answer, InputError)
    }


def main(job_path: str, out_path: str) -> None:
    job = json.loads(Path(job_path).read_text("utf-8"))
    runs, found = list(map(read, job["rows"])), []
    for done, sides in enumerate(job["folds"]):
        print(f"  fold {done + 1} of {len(job['folds'])}", file=sys.stderr)
        found.append(predict_fold(*([runs[at] for at in side if runs[at]] for side in sides)))
    Path(out_path).write_text(json.dumps(found), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])

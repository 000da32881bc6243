"""The measurements that ship with the package: one CSV file a source, credited in `sources.csv`."""

import csv
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tokcast.training.data.record import Measurement

CORPUS_DIR = Path(__file__).parents[1] / "corpus"


@dataclass(frozen=True)
class Source:
    source: str
    credit: str
    url: str
    commit: str
    licence: str
    caveats: str


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@cache
def sources() -> dict[str, Source]:
    return {row["source"]: Source(**row) for row in _rows(CORPUS_DIR / "sources.csv")}


def shipped_corpus() -> list[Measurement]:
    return [
        Measurement.from_row({**row, "source": name})
        for name in sorted(sources())
        for row in _rows(CORPUS_DIR / f"{name}.csv")
    ]


def peer_estimates_tps() -> dict[str, dict[str, float]]:
    """Decode estimates of llmfit 1.1.17 and whichllm 0.5.21, by tool and then by row id."""
    rows = _rows(CORPUS_DIR / "peers" / "estimates.csv")
    return {
        tool: {row["row_id"]: float(row[f"{tool}_tps"]) for row in rows if row[f"{tool}_tps"]}
        for tool in ("llmfit", "whichllm")
    }


def data_hash(measurements: Iterable[Measurement]) -> str:
    digest = hashlib.sha256()
    for measurement in measurements:
        digest.update(measurement.model_dump_json(exclude_defaults=True).encode())
    return digest.hexdigest()

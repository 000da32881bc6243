"""A trained predictor as text files: JSON and LightGBM's own format, with checksums and a format version."""

import datetime
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson

from tokcast._released import FACTOR_ORDER
from tokcast.models.catalogue import DATA_DIR
from tokcast.models.errors import ArtifactError
from tokcast.models.speed.correction import PHASES, Correction
from tokcast.models.speed.efficiency import Efficiencies
from tokcast.models.speed.evidence import RunIndex
from tokcast.models.speed.intervals import Intervals

FORMAT_VERSION = 2
SHIPPED_DIR = DATA_DIR / "predictor"
_MANIFEST = "manifest.json"
_FIRST_PARTS = ("efficiencies.json", "decode.txt", "prefill.txt", "trust.json", "intervals.json", "runs.json")
_PARTS = {1: _FIRST_PARTS, 2: (*_FIRST_PARTS, "rigs.json")}  # by format


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _json(value: object) -> str:
    # One line per record keeps the diff of a retrained predictor readable.
    return orjson.dumps(value).decode().replace("},", "},\n").replace("],[", "],\n[") + "\n"


@dataclass(frozen=True)
class Artifact:
    efficiencies: Efficiencies
    correction: Correction
    intervals: Intervals
    runs: RunIndex
    newest_software: datetime.date
    data_hash: str
    rows: int
    stored_version: str | None = None
    rigs: Mapping[str, Any] = field(default_factory=dict)  # how machines differ, for a user's own runs
    format_version: int = FORMAT_VERSION

    @cached_property
    def version(self) -> str:
        """A hash of everything fitted."""
        return self.stored_version or str(orjson.loads(self.to_files()[_MANIFEST])["version"])

    def to_files(self) -> dict[str, str]:
        texts = [self.correction.texts[phase] for phase in PHASES]
        stored = (self.correction.trust, self.intervals.stored, self.runs.stored, self.rigs)
        parts = [_json(self.efficiencies.groups), *texts, *map(_json, stored)]
        files = dict(zip(_PARTS[self.format_version], parts, strict=False))
        checksums = {name: _sha256(text) for name, text in files.items()}
        manifest = {
            "format_version": self.format_version,
            "version": _sha256("".join(checksums.values()))[:12],
            "data_hash": self.data_hash,
            "rows": self.rows,
            "newest_software": self.newest_software,
            "sha256": checksums,
        }
        if self.format_version > 1:
            manifest["factors"] = " ".join(self.efficiencies.fitted)
        return {_MANIFEST: orjson.dumps(manifest, option=orjson.OPT_INDENT_2).decode() + "\n", **files}

    @classmethod
    def from_files(cls, files: Mapping[str, str]) -> "Artifact":
        try:
            manifest: dict[str, Any] = orjson.loads(files[_MANIFEST])
            if manifest["format_version"] > FORMAT_VERSION:
                raise ArtifactError(
                    f"The predictor is in format {manifest['format_version']}, and this release reads up to "
                    f"{FORMAT_VERSION}: upgrade tokcast."
                )
            for name in _PARTS[manifest["format_version"]]:
                if _sha256(files[name]) != manifest["sha256"][name]:
                    raise ArtifactError(f"The predictor is corrupt: {name} does not match its checksum.")
            return cls(
                Efficiencies(
                    orjson.loads(files["efficiencies.json"]), manifest.get("factors", FACTOR_ORDER).split()
                ),
                Correction({p: files[f"{p}.txt"] for p in PHASES}, orjson.loads(files["trust.json"])),
                Intervals(orjson.loads(files["intervals.json"])),
                RunIndex(orjson.loads(files["runs.json"])),
                datetime.date.fromisoformat(manifest["newest_software"]),
                manifest["data_hash"],
                manifest["rows"],
                manifest["version"],
                orjson.loads(files["rigs.json"]) if manifest["format_version"] > 1 else {},
                manifest["format_version"],
            )
        except ArtifactError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise ArtifactError(f"The predictor is corrupt or incomplete ({error!r}).") from error

    @classmethod
    def load(cls, folder: Path = SHIPPED_DIR) -> "Artifact":
        try:
            later = [name for name in _PARTS[FORMAT_VERSION][len(_FIRST_PARTS) :] if (folder / name).exists()]
            names = (_MANIFEST, *_FIRST_PARTS, *later)
            files = {name: (folder / name).read_text(encoding="utf-8") for name in names}
        except (OSError, UnicodeError) as error:
            raise ArtifactError(f"The predictor in {folder} cannot be read: {error}") from error
        return cls.from_files(files)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in self.to_files().items():
            (folder / name).write_text(text, encoding="utf-8", newline="\n")

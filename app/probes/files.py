"""Linux's files about itself. Any may be missing or closed to this user."""

import os
from pathlib import Path

ROOT = Path("/")
_MOST_CHARS = 4 * 2**20


def path(name: str) -> Path:
    return ROOT / name.lstrip("/")


def text(file: Path | str) -> str:
    try:
        with (path(file) if isinstance(file, str) else file).open(errors="replace") as opened:
            return opened.read(_MOST_CHARS).strip("\0 \n")
    except OSError:
        return ""


def number(file: Path | str) -> int | None:
    return int(digits) if (digits := text(file)).isdecimal() else None


def in_container() -> bool:
    marks = ("/.dockerenv", "/run/.containerenv", "/run/systemd/container", "/run/secrets/kubernetes.io")
    return any(os.path.exists(path(mark)) for mark in marks)  # noqa: PTH110  (Path's raises without access)

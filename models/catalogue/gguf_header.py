"""Reads a GGUF file's header. The gguf library's reader takes seconds, as it parses the whole vocabulary."""

import mmap
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MAGIC = b"GGUF"

_STRING, _ARRAY = 8, 9
_SCALARS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_LENGTH = struct.Struct("<Q")
_MAX_KEPT_ITEMS = 2048  # per-layer lists are shorter, and of a vocabulary only the length matters
_MAX_ENTRIES = 2**22
_MAX_TEXT_BYTES = 4096
_MAX_DIMENSIONS = 4
_DEFAULT_ALIGNMENT = 32


@dataclass(frozen=True)
class Header:
    metadata: dict[str, Any]  # a list of strings, or a long list, is kept as a range of its length
    tensor_shapes: dict[str, tuple[int, ...]]
    weight_bytes: int


def read_header(path: Path) -> Header:
    """Raises `ValueError` for a file that is damaged or cut short."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            return _Reader(data).header()
        except (struct.error, KeyError, OverflowError):
            raise ValueError("its header is damaged or cut short") from None


class _Reader:
    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        self._at = 0

    def header(self) -> Header:
        magic, version = self._unpack("4sI")
        if magic != MAGIC or version not in (2, 3):
            raise ValueError("it is not little-endian GGUF of version 2 or 3")
        tensor_count, entry_count = self._count(), self._count()
        metadata = {self._text(): self._value(*self._unpack("I")) for _ in range(entry_count)}
        shapes, last_offset = {}, -1
        for _ in range(tensor_count):
            name, (dimensions,) = self._text(), self._unpack("I")
            if dimensions > _MAX_DIMENSIONS:
                raise OverflowError
            *shape, _, offset = self._unpack(f"{dimensions}QIQ")
            shapes[name], last_offset = tuple(shape), max(last_offset, offset)
        alignment = metadata.get("general.alignment")
        padding = -self._at % (
            alignment if isinstance(alignment, int) and alignment > 0 else _DEFAULT_ALIGNMENT
        )
        weight_bytes = max(0, len(self._data) - self._at - padding)
        if last_offset >= weight_bytes:
            raise ValueError("its weights are cut short")
        return Header(metadata, shapes, weight_bytes)

    def _unpack(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{layout}", self._data, self._at)
        self._at += struct.calcsize(f"<{layout}")
        return values

    def _count(self) -> int:
        count: int = self._unpack("Q")[0]
        if count > _MAX_ENTRIES:
            raise OverflowError
        return count

    def _text(self) -> str:
        (length,) = self._unpack("Q")
        start, self._at = self._at, self._at + length
        return self._data[start : start + min(length, _MAX_TEXT_BYTES)].decode(errors="replace")

    def _value(self, kind: int) -> Any:
        if kind == _STRING:
            return self._text()
        if kind != _ARRAY:
            return self._unpack(_SCALARS[kind])[0]
        (item_kind,), count = self._unpack("I"), self._count()
        if item_kind == _STRING:
            data, at, length_at = self._data, self._at, _LENGTH.unpack_from
            for _ in range(count):
                at += 8 + length_at(data, at)[0]
            self._at = at
        elif count <= _MAX_KEPT_ITEMS:
            return list(self._unpack(f"{count}{_SCALARS[item_kind]}"))
        else:
            self._at += count * struct.calcsize(f"<{_SCALARS[item_kind]}")
        return range(count)

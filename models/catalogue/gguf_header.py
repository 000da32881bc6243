"""Reads a GGUF file's header. The gguf library's reader takes seconds, as it parses the whole vocabulary."""

import math
import mmap
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

MAGIC = b"GGUF"

_STRING, _ARRAY = 8, 9
_SCALARS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_LENGTH = struct.Struct("<Q")
_MAX_KEPT_ITEMS = 2048  # per-layer lists are shorter, and of a vocabulary only the length matters
_MAX_ENTRIES = 2**22
_MAX_TEXT_BYTES = 4096
_MAX_DIMENSIONS = 4
_DEFAULT_ALIGNMENT = 32


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    kind: object  # ggml's number or name for its type


@dataclass(frozen=True)
class Header:
    metadata: dict[str, Any]  # a list of strings, or a long list, is kept as a range of its length
    tensor_shapes: dict[str, tuple[int, ...]]
    weight_bytes: int  # as many as the file holds
    tensor_kinds: dict[str, int] = field(default_factory=dict)
    is_whole: bool = True  # False for a download that stopped after the header


def tensor_bytes(tensors: Iterable[Tensor]) -> float | None:
    """None if there are no tensors, or one is of a type that only a fork of llama.cpp has."""
    if not (listed := list(tensors)):
        return None
    from gguf import GGML_QUANT_SIZES

    sizes: dict[object, float] = {}
    for kind, (block_weights, block_bytes) in GGML_QUANT_SIZES.items():
        sizes[kind.value] = sizes[kind.name] = block_bytes / block_weights
    if not all(isinstance(tensor.kind, int | str) and tensor.kind in sizes for tensor in listed):
        return None
    return sum(math.prod(tensor.shape) * sizes[tensor.kind] for tensor in listed)


def file_type_name(file_type: object) -> str | None:
    """The quant that `general.file_type` gives, as a number or a name."""
    if isinstance(file_type, str):
        return file_type.upper().removeprefix("MOSTLY_").removeprefix("ALL_")[:32] or None
    if type(file_type) is not int:
        return None
    from gguf import LlamaFileType

    return next((kind.name.partition("_")[2] for kind in LlamaFileType if kind == file_type), None) or None


def read_header(path: Path) -> Header:
    """Raises `ValueError` for a file whose header is damaged or cut short."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            return _Reader(data).header()
        except (struct.error, KeyError, OverflowError):
            raise ValueError("its header is damaged or cut short (a whole one can take 15 MB)") from None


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
        shapes, kinds, last_offset = {}, {}, -1
        for _ in range(tensor_count):
            name, (dimensions,) = self._text(), self._unpack("I")
            if dimensions > _MAX_DIMENSIONS:
                raise OverflowError
            *shape, kinds[name], offset = self._unpack(f"{dimensions}QIQ")
            shapes[name], last_offset = tuple(shape), max(last_offset, offset)
        alignment = metadata.get("general.alignment")
        padding = -self._at % (
            alignment if isinstance(alignment, int) and alignment > 0 else _DEFAULT_ALIGNMENT
        )
        weight_bytes = max(0, len(self._data) - self._at - padding)
        return Header(metadata, shapes, weight_bytes, kinds, last_offset < weight_bytes)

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

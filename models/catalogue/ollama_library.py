"""The tags of Ollama's library: the shape, quant and size of each. docs/catalogue.md explains the columns."""

import csv
import re
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from tokcast.models.catalogue import DATA_DIR, ModelShape
from tokcast.models.catalogue.checkpoints import references
from tokcast.models.catalogue.estimated_shape import shape_from_params
from tokcast.models.catalogue.hf_config import shape_from_hf_config

# How the library's tags end, where they give a quant. From memory: it has no I-quants or publishers' mixes.
_ENDING = re.compile(r"[:-](?:q[2-6]_k(?:_[sml])?|q[458]_[01]|fp16|bf16|mxfp[48]|nvfp4|fp8|int[48])\Z", re.I)
_QUANT_LIKE = re.compile(r"[:-](?:[it]?q\d|b?fp?(?:16|32)|\d+-?bit)", re.I)


class Listing(NamedTuple):
    tag: str  # name:variant
    size_bytes: float  # with any vision tower, to two digits
    max_context: int | None
    shape_id: str  # in the catalogue, or else in ollama_shapes.csv
    quant: str
    projector_bytes: float
    model: str  # the row of model_refs.csv whose very weights it holds, if any


def _rows(name: str) -> list[dict[str, str]]:
    with (DATA_DIR / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@cache
def library() -> dict[str, dict[str, Listing]]:
    """By name and then by variant, the most pulled name first."""
    found: dict[str, dict[str, Listing]] = {}
    for row in _rows("ollama_tags.csv"):
        name, _, variant = row["tag"].partition(":")
        found.setdefault(name, {})[variant] = Listing(
            row["tag"],
            1e9 * float(row["size_gb"]),
            int(row["context"]) if row["context"] else None,
            row["shape"],
            row["quant"],
            1e9 * float(row["projector_gb"] or 0),
            row["model"],
        )
    return found


@cache
def _known_tags() -> frozenset[str]:
    listed = (listing.tag for variants in library().values() for listing in variants.values())
    return frozenset((*listed, *(row.checkpoint.ollama_tag.lower() for row in references().values())))


def is_unlisted(tag: str) -> bool:
    """Whether it is of a model in the library, but in none of the tables."""
    return tag.lower().partition(":")[0] in library() and tag.lower() not in _known_tags()


def is_misspelt(tag: str) -> bool:
    """Whether it gives a quant as the library never does: `qwen3:8b-q8`, `qwen3:8b-iq4_xs`."""
    return is_unlisted(tag) and bool(_QUANT_LIKE.search(tag)) and not _ENDING.search(tag)


@cache
def own_shape(listing: Listing) -> ModelShape:
    """For a model that the catalogue lacks. Its id is the tag, which is the one name that resolves to it."""
    row = next(row for row in _rows("ollama_shapes.csv") if row["id"] == listing.shape_id)
    if row["params_b"]:
        active_b = float(row["active_params_b"] or row["params_b"])
        shape = shape_from_params(float(row["params_b"]), active_b, listing.tag)
    else:
        config = {key: int(cell) for key, cell in row.items() if cell and key != "id"}
        shape = replace(shape_from_hf_config(config, listing.tag), source="", basis="unverified")
    return replace(shape, max_context=listing.max_context)

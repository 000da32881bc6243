"""Which weights were asked for, and where they are published. Many checkpoints share one shape."""

import csv
from dataclasses import dataclass, replace
from functools import cache

from tokcast.models.catalogue import DATA_DIR, ModelShape, shipped_catalogue

USUAL_TOWER_BYTES = 1e9  # most vision towers in model_refs.csv have 0.4 to 0.7 billion weights


@dataclass(frozen=True)
class Checkpoint:
    """Every reference is to this very model, never to another of its shape. An unknown one is empty."""

    name: str = ""  # what to call it in an answer
    path: str = ""  # a file or folder, as it was given
    given_repository: str = ""  # owner/name, where the caller named one
    given_file: str = ""  # a GGUF file in that repository
    hf_repo: str = ""  # the maker's own weights, in the shape's `native_quant`
    gguf_repo: str = ""
    mlx_repo: str = ""  # one quant, which its name gives
    ollama_tag: str = ""
    ollama_quant: str = ""  # what that tag holds
    has_mtp: bool = False
    projector_bytes: float = 0.0  # its vision tower at 16 bits; 0 if it has none, or `model_bytes` holds it
    projector_is_estimate: bool = False  # not worked out from this model's own config
    has_vision: bool = False
    given_branch: str = ""  # of the given repository, if not its main one
    mtp_is_seen: bool = False  # in the header of the very file that was given

    def with_tower(self, tower_bytes: float, is_estimate: bool = True) -> "Checkpoint":
        has_vision = tower_bytes > 0
        is_estimate &= has_vision
        return replace(
            self, projector_bytes=tower_bytes, projector_is_estimate=is_estimate, has_vision=has_vision
        )


@dataclass(frozen=True)
class Reference:
    """A row of model_refs.csv: a catalogue entry, or another release that has an entry's shape."""

    shape_id: str
    checkpoint: Checkpoint
    also: str = ""  # another name for it
    is_base: bool = False  # not tuned for chat
    max_context: int | None = None  # where it is not that of the shape


@cache
def references() -> dict[str, Reference]:
    with (DATA_DIR / "model_refs.csv").open(encoding="utf-8", newline="") as file:
        return {row["name"]: _reference(row) for row in csv.DictReader(file)}


def _reference(row: dict[str, str]) -> Reference:
    tower_bytes = 2e9 * float(row["vision_params_b"] or 0)
    checkpoint = Checkpoint(
        name=row["name"],
        hf_repo=row["hf_repo"],
        gguf_repo=row["gguf_repo"],
        mlx_repo=row["mlx_repo"],
        ollama_tag=row["ollama_tag"],
        ollama_quant=row["ollama_quant"],
        has_mtp=bool(row["mtp"]),
    ).with_tower(tower_bytes)
    context = int(row["max_context"]) if row["max_context"] else None
    return Reference(row["shape"], checkpoint, row["also"], bool(row["is_base"]), context)


def reference_of(shape: ModelShape) -> Reference:
    """An entry's own. One that a user added or replaced has only the repository that they gave it."""
    shipped = shipped_catalogue().models.get(shape.id)
    if shipped and shipped.hf_id == shape.hf_id and shape.id in references():
        return references()[shape.id]
    return Reference(shape.id, Checkpoint(name=shape.id, hf_repo=shape.hf_id))

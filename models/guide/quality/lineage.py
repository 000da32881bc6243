"""What a model is, besides its shape: its name, family, kind and age, and whether it is still current."""

import csv
import re
from dataclasses import dataclass
from functools import cache

from tokcast.models.catalogue import DATA_DIR, ModelShape, shipped_catalogue
from tokcast.models.catalogue.checkpoints import reference_of
from tokcast.models.guide.quality.ratings import ratings
from tokcast.models.guide.quality.scores import rows_of, scores_month
from tokcast.models.guide.shapes.runnable import Use

NEW_MONTHS = 12
CURRENT_MONTHS = 15
_NO_LARGER = 1.15  # a machine that runs a model runs one this much larger, at the next quant down
_LIKE_SIZE = 0.6  # an unscored model gives way only to one with at least this share of its weights

_KIND_WORDS = (
    ("pruned", re.compile(r"(?<![a-z])(reap|pruned)(?![a-z])")),
    ("embedding", re.compile(r"embed|rerank|(?<![a-z])(bge|gte)(?![a-z])")),
    ("base", re.compile(r"(?<![a-z])base(?![a-z])")),
    ("code", re.compile(r"code|devstral")),
)
_NO_ASSISTANT = {
    "pruned": "It is a pruned copy, and its parent's scores do not hold for it",
    "embedding": "It makes embeddings, not replies",
    "base": "It is a base model, not tuned to follow instructions",
}


@dataclass(frozen=True)
class Lineage:
    name: str  # as people write it
    family: str  # its maker's line, such as Qwen, over all generations
    kind: str  # chat, reasoning, code, base, pruned or embedding
    age_months: int | None  # at the date of the scores, and at most; None if it is not known
    sees: bool
    is_added: bool = False  # not one of the shipped entries

    @property
    def is_new(self) -> bool:
        return self.is_added or (self.age_months is not None and self.age_months <= NEW_MONTHS)

    @property
    def is_assistant(self) -> bool:
        return self.kind not in _NO_ASSISTANT


def _months(month: str) -> int:
    return 12 * int(month[:4]) + int(month[5:7])


@cache
def _shipped() -> dict[str, Lineage]:
    found, models = {}, shipped_catalogue().models
    with (DATA_DIR / "model_releases.csv").open(encoding="utf-8", newline="") as file:
        released = {row["model"]: row["released"] for row in csv.DictReader(file)}
    for row in rows_of("lineage.csv"):
        if shape := models.get(row["model"]):
            month = released.get(shape.id) or row["not_before"]
            age = _months(scores_month()) - _months(month) if month else None
            sees = reference_of(shape).checkpoint.has_vision
            found[shape.id] = Lineage(row["name"], row["family"], row["kind"], age, sees)
    return found


def lineage_of(shape: ModelShape) -> Lineage:
    """An entry that an operator added, or replaced with another model, is read from its names."""
    known = _shipped().get(shape.id)
    if known and shipped_catalogue().models[shape.id].hf_id == shape.hf_id:
        return known
    name = shape.hf_id.rpartition("/")[2] or shape.id
    words = f"{shape.id} {name}".lower()
    kind = next((kind for kind, pattern in _KIND_WORDS if pattern.search(words)), "chat")
    stem = re.split(r"[-_ ]?\d|[_ ]", shape.id.lower())[0]
    families = {lineage.family.lower(): lineage.family for lineage in _shipped().values()}
    family = families.get(stem) or families.get(stem.split("-")[0]) or stem or shape.id
    sees = reference_of(shape).checkpoint.has_vision or bool(
        re.search(r"(?<![a-z])(vl|vision)(?![a-z])", words)
    )
    return Lineage(name, family, kind, None, sees, is_added=True)


def why_not_current(shape: ModelShape, use: Use) -> str | None:
    """A clause that says why a guide would not lead with this model, or None if it might."""
    lineage = lineage_of(shape)
    if not lineage.is_assistant:
        return _NO_ASSISTANT[lineage.kind]
    if lineage.kind == "code" and use != "code":
        return "It is made for code"
    if lineage.is_added:
        return None
    if successor := _successors(use).get(shape.id):
        return f"{_shipped()[successor].name} supersedes it"
    if lineage.age_months is None or lineage.age_months > CURRENT_MONTHS:
        return "It is of an older generation"
    return None


@cache
def _successors(use: Use) -> dict[str, str]:
    """For each superseded model, the best later one of its family that is no heavier to run.

    Only a scored model supersedes: an unscored one is shown beside the model that it may replace.
    """
    models, rated, lineages = shipped_catalogue().models, ratings(use), _shipped()
    heirs: dict[str, list[str]] = {}
    for model in sorted(rated.keys() & lineages.keys(), key=lambda model: (-rated[model].points, model)):
        lineage = lineages[model]
        suits = (lineage.kind != "code" or use == "code") and (lineage.sees or use != "vision")
        if lineage.is_assistant and suits:
            heirs.setdefault(lineage.family, []).append(model)

    def supersedes(new: ModelShape, old: ModelShape) -> bool:
        new_age, old_age = lineages[new.id].age_months, lineages[old.id].age_months
        if new_age is None or (old_age is not None and new_age >= old_age):
            return False
        if new.params_b > _NO_LARGER * old.params_b or new.active_params_b > _NO_LARGER * old.active_params_b:
            return False
        if old.id in rated:
            return rated[new.id].points > rated[old.id].points
        is_rival = lineages[old.id].kind != "code" or not lineages[old.id].is_new
        return is_rival and new.params_b >= _LIKE_SIZE * old.params_b

    return {
        model: heir
        for model, lineage in lineages.items()
        if (
            heir := next(
                (h for h in heirs.get(lineage.family, ()) if supersedes(models[h], models[model])), None
            )
        )
    }

"""How good a model is for a use, at a quant. docs/runnable.md gives the method."""

from collections.abc import Iterable
from dataclasses import dataclass

from tokcast.models.catalogue import ModelShape, Quant, shipped_catalogue
from tokcast.models.guide.quality.lineage import lineage_of, why_not_current
from tokcast.models.guide.quality.quant_ladder import divergence, ladder_credit
from tokcast.models.guide.quality.ratings import Rating, ratings
from tokcast.models.guide.quality.scores import score_credits, scores_month
from tokcast.models.guide.quality.unscored import usual_points
from tokcast.models.guide.shapes.runnable import Quality, Use

# Decode speeds that one can work at: a judgement. Thinking spends many tokens before a reply begins.
USABLE_TPS: dict[Use, float] = {"chat": 8, "code": 8, "reasoning": 15, "vision": 8}
# Points lost for each nat of KL divergence. A judgement, since no shipped figure ties the two.
_POINTS_A_NAT = 30


@dataclass(frozen=True)
class Candidate:
    shape: ModelShape
    name: str  # as people write it
    family: str
    score: float | None  # as released; None if it is unscored
    drawback: str | None  # a clause: why it is not current for the use
    is_new: bool

    @property
    def is_current(self) -> bool:
        return self.drawback is None


def candidate(shape: ModelShape, use: Use = "chat") -> Candidate:
    lineage, rating = lineage_of(shape), _rating(shape, use)
    score = _shown(rating.points) if rating else None
    return Candidate(shape, lineage.name, lineage.family, score, why_not_current(shape, use), lineage.is_new)


def candidates(shapes: Iterable[ModelShape], use: Use = "chat") -> list[Candidate]:
    """Those that can serve the use: the scored ones best first, and then the unscored."""
    found = [candidate(shape, use) for shape in shapes if use != "vision" or lineage_of(shape).sees]
    return sorted(found, key=lambda one: (one.score is None, -standing(one.shape, use), one.shape.id))


def quality_of(
    model: ModelShape | str, quant: Quant | str | None = None, use: Use = "chat"
) -> Quality | None:
    """None for an unscored model. Names are the catalogue's own, and no quant means the model as released."""
    shape = shipped_catalogue().models.get(model) if isinstance(model, str) else model
    if shape is None or (rating := _rating(shape, use)) is None:
        return None
    loss = quant_loss(shape, quant) if quant else 0.0
    notes = []
    if rating.sibling:
        notes.append(f"This is the score of {rating.sibling}, another checkpoint of the same shape.")
    if use == "vision":
        notes.append("These benchmarks are of text: none of them tests sight.")
    elif rating.basis == "estimate" and not rating.sibling:
        notes.append(f"It has no score on a benchmark for {use}, so others stand in.")
    if rating.thinks:
        notes.append("The score is with thinking on.")
    score, full = _shown(rating.points - loss), _shown(rating.points)
    source, note = ", ".join(rating.sources), " ".join(notes) or None
    return Quality(score, rating.basis, source, full, round(full - score, 1), rating.month, note)


def quant_loss(shape: ModelShape, quant: Quant | str) -> float:
    """An estimate, in points. A model was scored as released, so only the bits below that cost anything."""
    quants = shipped_catalogue().quants
    used, native = quants.get(quant) if isinstance(quant, str) else quant, quants.get(shape.native_quant)
    if used is None or used.name == shape.native_quant:
        return 0.0
    return _POINTS_A_NAT * max(divergence(used) - (divergence(native) if native else 0), 0)


def standing(shape: ModelShape, use: Use) -> float:
    """Points to order by. An unscored model has what is usual for its size and age, which is never shown."""
    if rating := _rating(shape, use):
        return rating.points
    return usual_points(shape, use)


def credits() -> list[str]:
    """To print wherever a score is."""
    return [*score_credits(), f"The loss of a quant is an estimate, from {ladder_credit()}."]


def scale_note(use: Use) -> str:
    """What a score means, in a sentence."""
    return (
        f"Quality is from public benchmarks for {'chat' if use == 'vision' else use} up to {scores_month()}, "
        "less an estimate of the quant's loss. The best open model scores 100, "
        "and a gap of under 3 points means little."
    )


def _rating(shape: ModelShape, use: Use) -> Rating | None:
    return None if lineage_of(shape).is_added else ratings(use).get(shape.id)


def _shown(points: float) -> float:
    return round(max(points, 0.0), 1)

"""What /tiers asks of /recommend: the buyer's terms, the models worth trying, and their quants."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tokcast.models.catalogue import ModelShape
from tokcast.models.errors import InputError
from tokcast.models.guide import quality
from tokcast.models.guide.quality import USABLE_TPS, Candidate
from tokcast.models.guide.quality.choice import WANTED_CONTEXT
from tokcast.models.guide.quality.lineage import lineage_of
from tokcast.models.guide.shapes import Quality, RecommendRequest, TiersRequest, Use
from tokcast.models.guide.terms import REFERENCE_MODEL
from tokcast.models.guide.tuning import other_engine
from tokcast.models.names.text import quoted
from tokcast.models.predictor import Predictor
from tokcast.models.resolve.setup import Setup

_A_CARD, _A_MAC = "rtx-4090", "m4-max-40c"  # to learn which engines such machines would get
_DDR4_GBS = 51.2  # two channels of DDR4-3200
_MOST_BITS = 4  # more gain under a point, so no money is spent on them


class Variant(NamedTuple):
    """One model at one quant. `fields` ask /recommend for it."""

    model: Candidate
    quality: Quality
    fields: dict[str, Any]


def buyer_terms(predictor: Predictor, ask: TiersRequest, notes: list[str]) -> RecommendRequest:
    """With /runnable's defaults for the use, and no model yet. Raises `InputError`."""
    given = {name: value for name, value in ask if name in RecommendRequest.model_fields}
    terms = RecommendRequest.model_construct(**given)
    if ask.use == "vision" and ask.vision is None:
        terms = terms.replace(vision=True)
    if ask.min_decode_tps is None:
        terms = terms.replace(min_decode_tps=USABLE_TPS[ask.use])
        notes.append(
            f"Each tier decodes at {USABLE_TPS[ask.use]:g} tok/s or more, even at the low end of its "
            "interval. `min_decode_tps` sets another floor."
        )
    wanted = WANTED_CONTEXT[ask.use]
    if ask.context is None and (ask.batch or 1) <= 1:
        plain = terms.request(model=REFERENCE_MODEL, device=_A_CARD, backend=None, os=None)
        if predictor.resolver.resolve(plain).work.context < wanted:
            terms = terms.replace(context=wanted, depth=ask.depth or 0)
            notes.append(
                f"Each tier has room for a context of {wanted:,} tokens, and slows as that fills. "
                "`context` asks for another, and for the speed when it is full."
            )
    return terms


def ranked_models(predictor: Predictor, ask: TiersRequest, context: int) -> tuple[list[Candidate], str]:
    """The scored models that suit the question, best first, and what to say if there is none."""
    found = predictor.names.search_models(ask.q) if ask.q else list(predictor.catalogue.models.values())
    suited = quality.candidates(found, ask.use)
    scored = [one for one in suited if one.score is not None and lineage_of(one.shape).is_assistant]
    long_enough = [one for one in scored if (one.shape.max_context or context) >= context]
    models = f"model that matches {quoted(ask.q)}" if ask.q else "model"
    if not found:
        reason = f"The catalogue has no {models}."
    elif not suited:
        reason = f"No {models} is known to take images."
    elif not scored:
        reason = f"No {models} is an assistant with a public score. A recommendation takes any one model."
    else:
        reason = f"No scored {models} was trained for a context of {context:,} tokens."
    # Whoever asks for an old family by name means to have it.
    return [one for one in long_enough if one.is_current] or long_enough, reason


def outclasses(better: ModelShape, other: ModelShape) -> bool:
    """Whether a model with a higher score asks no more of a machine, so that the other can win nothing."""
    return (
        bool(better.experts) == bool(other.experts)
        and better.params_b <= other.params_b
        and better.active_params_b <= other.active_params_b
        and better.kv_elems_per_token <= other.kv_elems_per_token
    )


def _quants(predictor: Predictor, setup: Setup) -> Sequence[str]:
    usual, quants = setup.weights.quant.name, predictor.catalogue.quants
    if setup.request.quant:
        return [usual]
    if setup.shape.native_quant == "MXFP4":
        return ["MXFP4"]
    names = setup.engine.rules.usual_quants
    return [name for name in names if (quants[name].nominal_bits or 16) <= _MOST_BITS] or [usual]


def _engines(predictor: Predictor, terms: RecommendRequest, shape: ModelShape) -> Iterator[Setup]:
    """A set-up on each engine that /recommend may choose."""
    for device in (_A_CARD, _A_MAC):
        request = terms.request(model=shape.id, device=device, device_count=None, backend=None, os=None)
        try:
            yield (setup := predictor.resolver.resolve(request))
            if fields := other_engine(setup) if terms.backend is None else {}:
                yield predictor.resolver.resolve(request.replace(**fields))
        except InputError:  # such as speculation by a method that this model lacks
            continue


def variants(
    predictor: Predictor, terms: RecommendRequest, model: Candidate, use: Use
) -> list[list[Variant]]:
    """For each engine, its usual quant and then the smaller ones."""
    by_engine: dict[str | None, list[Variant]] = {}
    for setup in _engines(predictor, terms, model.shape):
        if (engine := setup.request.engine) not in by_engine:
            by_engine[engine] = [
                Variant(model, scored, {"model": model.shape.id, "engine": engine, "quant": quant})
                for quant in _quants(predictor, setup)
                if (scored := quality.quality_of(model.shape, quant, use))
            ]
    return list(by_engine.values())


def chooses_ram(terms: RecommendRequest) -> bool:
    """Whether the RAM is bought at its estimated price, so that a slower kind would cost less."""
    is_given = terms.cpu or terms.ram or terms.ram_bandwidth_gbs or terms.ram_price_per_gb is not None
    return terms.whole_system and terms.currency == "USD" and not is_given


def on_cheap_ram(variant: Variant) -> Variant:
    return variant._replace(fields=variant.fields | {"ram_bandwidth_gbs": _DDR4_GBS})

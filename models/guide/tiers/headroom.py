"""What else a tier's machine can do, as /runnable finds it, so that the two never disagree in silence."""

from collections.abc import Sequence

from tokcast.models.guide.judgement import evidence_level
from tokcast.models.guide.quality import Candidate
from tokcast.models.guide.quality.ranking import Entry
from tokcast.models.guide.quality.wording import quicker_kin
from tokcast.models.guide.runnable import ranked
from tokcast.models.guide.shapes import RunnableRequest, TiersRequest
from tokcast.models.guide.tiers.steps import Step
from tokcast.models.predictor import Predictor

_MACHINE_FIELDS = ("device", "device_count", "device_memory_gb", "cpu", "ram", "ram_gb", "ram_bandwidth_gbs")
_ROOMY = 2  # times the context that was asked for


def _on_machine(rung: Step, ask: TiersRequest) -> RunnableRequest:
    item = rung.item
    fields = {name: value for name, value in ask if name in RunnableRequest.model_fields}
    fields |= {name: getattr(item.request, name) for name in _MACHINE_FIELDS}
    fields |= {"engine": item.request.engine, "ram_gb": item.request.ram_gb or item.host_ram_gb}
    return RunnableRequest.model_construct(**fields)


def _runs(entry: Entry) -> str:
    score = f" ({entry.quality.score:.0f})" if entry.quality else ""
    return f"{entry.model.name}{score}"


def _speed(entry: Entry) -> str:
    return f"about {entry.choice.tps:,.0f} tok/s"


def _drawback(entry: Entry, rung: Step) -> str:
    """Why a better model that runs on the machine is not the one to buy it for."""
    forecast, terms = entry.choice.forecast, rung.entry.ask
    if forecast.decode_tps and forecast.decode_tps.low < (terms.min_decode_tps or 0):
        return ", which may prove too slow"
    if evidence_level(forecast) == "extrapolated":
        return ", but that rests on no close measurement"
    if forecast.fit.max_context < (terms.context or 0):
        return f", but with room for only {forecast.fit.max_context:,} tokens"
    return ", with part of it in the PC's RAM" * (forecast.fit.verdict == "offload")


def headroom(predictor: Predictor, ask: TiersRequest, rung: Step, models: Sequence[Candidate]) -> list[str]:
    """Sentences on a longer context, more bits, a better model and a quicker one."""
    model, forecast = rung.entry.model, rung.item.forecast
    rivals = [one for one in models if (one.score or 0) > rung.score or one.family == model.family]
    ranking, wants = ranked(predictor, _on_machine(rung, ask), [one.shape for one in rivals])
    own = next((entry for entry in ranking.entries if entry.model.shape is model.shape), None)

    rooms, context = [], min(forecast.fit.max_context, model.shape.max_context or forecast.fit.max_context)
    if context >= _ROOMY * forecast.resolved.context and forecast.fit.verdict != "offload":
        rooms.append(f"a context of up to {context:,} tokens")
    if own and own.choice.may_lead and own.quality and own.quality.score > rung.score:
        rooms.append(own.choice.forecast.resolved.quant + f" at {_speed(own)}" * (not rung.item.tuned))
    said = [f"It has room for {', or else for '.join(rooms)}."] if rooms else []

    best = ranking.leads[0] if ranking.leads else None
    if best and best is not own and best.quality and best.quality.score > rung.score:
        said.append(f"It also runs {_runs(best)} at {_speed(best)}{_drawback(best, rung)}.")
    elif own and (quick := quicker_kin(own, ranking, wants)):
        said.append(f"When speed matters more, it runs {_runs(quick)} at {_speed(quick)}.")
    return said

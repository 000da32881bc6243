"""The engine and the quant that serve traffic, where the question leaves them open."""

import re
from collections.abc import Iterator
from contextlib import suppress

from tokcast.models.answer import Caveat
from tokcast.models.errors import InputError
from tokcast.models.guide.crowd import Crowd
from tokcast.models.guide.terms import holds_whole
from tokcast.models.predictor import Predictor
from tokcast.models.request import Request
from tokcast.models.resolve.setup import Setup
from tokcast.models.units import GIB

_SERVING_ENGINE = "vllm"
_GGUF = re.compile(r"gguf|\bI?Q\d_", re.IGNORECASE)
_FOUR_BITS = "AWQ-4bit"
_MOST_OF_CARD = 0.75  # past this, the weights leave a card little room for a cache


def _is_ollama_tag(request: Request, setup: Setup) -> bool:
    tag = setup.checkpoint.ollama_tag.lower()
    return ":" in tag and tag == (request.model or "").lower()


def _engine_for(request: Request) -> str | None:
    """Own runs measured one engine. None where the question calls for the usual local one."""
    if named := [run.engine for run in request.own_runs or () if run.engine]:
        return named[-1]
    if (
        request.gguf_metadata
        or request.engine_version
        or request.gpu_layers is not None
        or request.cpu_moe_layers
    ):
        return None
    files = (f"{each.model} {each.quant}" for each in (request, *(request.own_runs or ())))
    return None if any(map(_GGUF.search, files)) else _SERVING_ENGINE


def on_serving_engine(
    predictor: Predictor, request: Request, even_if_refused: bool = False
) -> Request | None:
    """The request under vLLM, or its own runs' engine, if it names none and that one can run it."""
    if request.engine or not (engine := _engine_for(request)):
        return None
    served = request.replace(engine=engine)
    try:
        setup = predictor.resolver.resolve(served)
    except InputError:
        return None
    is_native = setup.engine.rules.loads(setup.weights.quant) and not _is_ollama_tag(request, setup)
    return served if is_native and setup.backend != "cpu" and (even_if_refused or not setup.refusal) else None


def _open_bits(crowd: Crowd) -> float:
    """The bits of a weight, or 0 where the question fixes them or the engine has other formats."""
    request, setup = crowd.request, crowd.alone.case.setup
    fixes = (request.quant, request.bpw, request.model_bytes, request.model_path, setup.quant_in_name)
    is_open = not (any(fixes) or request.own_runs) and _FOUR_BITS in setup.engine.rules.usual_quants
    return (setup.weights.quant.nominal_bits or 0) if is_open else 0


def crowds_a_card(setup: Setup) -> bool:
    return setup.weights.file_bytes > _MOST_OF_CARD * setup.rig.memory_gb[0] * GIB


def at_lighter_quants(predictor: Predictor, crowd: Crowd, must: bool) -> Iterator[Crowd]:
    """The same machine, most precise first, if no quant was given.

    Weights that are published at 8 bits are cut further only if they `must` be.
    """
    lead, bits = crowd.alone.case.setup.rig.lead, _open_bits(crowd)
    if bits < (8 if must else 16):
        return
    suits_fp8 = bits >= 16 and lead.segment == "datacenter" and lead.fp8
    for quant in ("FP8", _FOUR_BITS) if suits_fp8 else (_FOUR_BITS,):
        with suppress(InputError):
            yield Crowd(predictor, crowd.request.replace(quant=quant))


def served_on(predictor: Predictor, request: Request, notes: list[str]) -> Crowd:
    """With no engine given, a card outside a data centre runs what fits: 4 bits, or else a local engine.

    The rate has no say, so that a machine saturates at the same rate in every answer.
    """
    served = on_serving_engine(predictor, request)
    crowd = Crowd(predictor, served or request)
    is_server_class = crowd.alone.case.setup.rig.lead.segment == "datacenter"
    if not served or request.own_runs or is_server_class or holds_whole(crowd.alone):
        return crowd
    for lighter in at_lighter_quants(predictor, crowd, must=True):
        if holds_whole(lighter.alone):
            own, used = crowd.alone.resolved.quant, lighter.alone.resolved.quant
            notes.append(Caveat(f"No quant was given, and {own} does not fit: this is for {used}."))
            return lighter
    local = Crowd(predictor, request)
    fit, engine = local.alone.fit, local.alone.case.setup.engine
    # Experts in host memory leave a usable speed, and a dense model's layers there do not.
    if holds_whole(local.alone) or (local.alone.case.runs and fit.cpu_moe_layers):
        why = f"vLLM has no room for the model, so this is for {engine.title}, which is made for a few users."
        notes.append(Caveat(why))
        return local
    return crowd

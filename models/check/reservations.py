"""Why a plausible verdict proves little: what was taken on trust, or could not be tested."""

from collections.abc import Iterator

from tokcast.models.check.allowances import kv_offload
from tokcast.models.check.figures import LABELS, MEMORY, OUTPUT_RATES, TTFT, amount, sentence
from tokcast.models.check.run import Run
from tokcast.models.check.verdict import Metric
from tokcast.models.resolve.setup import Setup
from tokcast.models.resolve.weights import weigh

_LEAST_POWER_SHARE = 0.4  # of the rated power; the corpus has almost no run below it
_MOST_SIZE_RATIO = 1.5  # between a stated size and the usual one of its quant
_MOST_SPEEDUP = 3.0  # if a rate this many times the prediction would pass, passing says little


def _on_trust(setup: Setup) -> Iterator[str]:
    """Fields by which a sender sets the yardstick for their own run."""
    request, lead = setup.request, setup.rig.lead
    if rates := [f"`{name}`" for name in ("bandwidth_gbs", "fp16_tflops") if getattr(request, name)]:
        yield f"the run is judged by its own {' and '.join(rates)}, not by the catalogue's"
    if setup.shape.basis == "estimated":
        yield "the model is known only by its stated size"
    elif (request.bpw or request.model_bytes) and setup.weights.quant.nominal_bits:
        is_gguf = setup.engine.rules.quant_family == "gguf"
        usual_bytes = weigh(setup.shape, setup.weights.quant, is_gguf, None).file_bytes
        if not 1 / _MOST_SIZE_RATIO < setup.weights.file_bytes / usual_bytes < _MOST_SIZE_RATIO:
            yield f"the stated size of the weights is far from the usual one for {setup.weights.quant.name}"
    if not setup.engine.known:
        yield "the engine is not one that tokcast knows"
    if request.power_limit_w and lead.tdp_w and request.power_limit_w < _LEAST_POWER_SHARE * lead.tdp_w:
        yield f"a cap of {request.power_limit_w:g} W on a {lead.tdp_w:g} W device is too low to predict"
    if kv_offload(setup) is False:
        yield "the cache was in host RAM, which tokcast does not predict"
    if request.own_runs:
        yield "the run is judged against `own_runs`, which are taken on trust"


def _untested(run: Run, metrics: dict[str, Metric]) -> Iterator[str]:
    timed = {name: metric for name, metric in metrics.items() if name != MEMORY}
    if not any(metric.percentile is not None for metric in timed.values()):
        wait = ", since a wait says little without `prompt_tokens` or under load" * (TTFT in timed)
        yield f"no speed was judged{wait}"
    if allowance := run.readings[0].allowance:
        yield f"the model fits in memory only allowing for {allowance.reason}"
    elif run.estimate.forecast.fit.verdict == "overflow":
        yield "the declared placement overflows the memory"
    for name, metric in timed.items():
        if metric.verdict == "unverifiable":
            yield f"{LABELS[name]} could not be judged"
        elif metric.percentile is not None:
            yield from _leniency(run, name)


def _leniency(run: Run, name: str) -> Iterator[str]:
    first, figure = run.first(name), run.figures[name]
    band = first.expected.bands[name]
    if not first.expected.admits(name, figure):
        allowance = (run.accepting(name) or first).allowance
        reason = allowance.reason if allowance else "what is not stated"
        yield f"{LABELS[name]} passes only allowing for {reason}"
    elif name in OUTPUT_RATES and figure > band.high and band.fastest > _MOST_SPEEDUP * band.value:
        most = amount(name, band.fastest)
        yield f"{LABELS[name]} is high, and so little is known of this set-up that even {most} would pass"


def reservations(run: Run, metrics: dict[str, Metric]) -> list[str]:
    return [sentence(text) for text in (*_on_trust(run.estimate.case.setup), *_untested(run, metrics))]

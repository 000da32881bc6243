"""Where honest measurements of one predicted set-up fall."""

import math
from typing import NamedTuple

from tokcast.models.check.figures import DECODE, END_TO_END, MEMORY, PREFILL, TOTAL, TTFT, Figures, as_speed
from tokcast.models.predictor import Estimate, Predictor

# Levels of the calibrated error past which a figure is flagged. A leaderboard is harmed by fast claims and
# ranks by decode, so that tail is the shortest. Honest prefill strays further, with build flags and drivers.
_DECODE_TAILS = (0.02, 0.98)
_PREFILL_TAILS = (0.005, 0.995)
# However well a set-up is known, a new build or an overclock can move it this far.
_LEAST_SLOWDOWN, _LEAST_SPEEDUP = 2.0, 1.5
# The calibration's far tails are themselves runs that went wrong unnoticed, so a local engine's decode
# tails end here, unless the 80% interval comes within `_INTERVAL_MARGIN` of that.
_MOST_SLOWDOWN, _MOST_SPEEDUP, _INTERVAL_MARGIN = 3.0, 2.0, 1.25

SHORT_PROMPT_TOKENS = 128
_SHORT_PROMPT_OVERHEAD_S = 0.25  # graph set-up and a device leaving its idle clocks
_CLIENT_OVERHEAD_S = 0.5  # network, queue and tokeniser, which a client's clock includes
_LONGEST_QUEUE_S = 3600.0
_LOAD_START_S, _LOAD_GIB_S = 5.0, 0.2  # from a slow disk

_GB_PER_GIB = 1.074  # people report either
_LEAST_OF_WEIGHTS = 0.5

# Errors follow Student's t with three degrees of freedom, roughly; this is its 90th percentile.
_T_90 = 1.638
_LEAST_SCALE = 0.08
_OPEN_SCALE = 1.0  # of the log error, on a side that the request leaves open
IMPOSSIBLE_COST, ODD_COST = 12.0, 5.0  # in the units of `Band.cost`


class Band(NamedTuple):
    """One figure as a speed: the 80% interval, the tails that honest runs stay within, and the ceiling."""

    value: float
    low: float
    high: float
    slowest: float
    fastest: float
    ceiling: float
    slow_scale: float
    fast_scale: float

    def cost(self, speed: float) -> float:
        """The negative log likelihood of a measurement, up to a constant."""
        error = math.log(speed / self.value)
        score = error / (self.fast_scale if error > 0 else self.slow_scale)
        cost = 2 * math.log1p(score * score / 3) + math.log(self.slow_scale + self.fast_scale)
        return cost + IMPOSSIBLE_COST * (speed > self.ceiling)


class Room(NamedTuple):
    """Device memory in GiB. `least` is None where the engine's use says nothing about the model."""

    required: float
    least: float | None
    installed: float

    def cost(self, peak_gib: float) -> float:
        if peak_gib > self.installed:
            return IMPOSSIBLE_COST
        if self.least is None:
            return 0.0
        # A larger context or another program can explain any excess, but not often.
        return ODD_COST if peak_gib < self.least else 1.5 * (peak_gib > 2 * self.required + 2)


class Expected(NamedTuple):
    """What a set-up that runs should measure. `bands` has the timed figures that apply to it."""

    estimate: Estimate
    bands: dict[str, Band]
    room: Room

    def cost(self, name: str, figure: float) -> float:
        if name == MEMORY:
            return self.room.cost(figure)
        band = self.bands.get(name)
        return band.cost(as_speed(name, figure)) if band else 0.0

    def total_cost(self, figures: Figures) -> float:
        """A run's output rates say the same thing, as do prefill and TTFT, so each group counts once."""
        output = [self.cost(name, figures[name]) for name in (DECODE, TOTAL, END_TO_END) if name in figures]
        prompt = [self.cost(name, figures[name]) for name in (PREFILL, TTFT) if name in figures]
        memory = self.room.cost(figures[MEMORY]) if MEMORY in figures else 0.0
        return sum(sum(costs) / len(costs) for costs in (output, prompt) if costs) + memory

    def admits(self, name: str, figure: float, slack: float = 1.0) -> bool:
        """Whether an honest run could report this, with the tails stretched by `slack`."""
        if name == MEMORY:
            return (self.room.least or 0) <= figure <= self.room.installed
        band = self.bands.get(name)
        if band is None:
            return True
        return band.slowest / slack <= as_speed(name, figure) <= min(band.fastest * slack, band.ceiling)

    def expects(self, name: str, figure: float) -> bool:
        """Whether this is inside the 80% interval."""
        band = self.bands.get(name)
        return band.low <= as_speed(name, figure) <= band.high if band else self.admits(name, figure)


class _Ratios(NamedTuple):
    """Measured over predicted speed."""

    slowest: float
    low: float
    high: float
    fastest: float


def _ratios(predictor: Predictor, estimate: Estimate, phase: str, tails: tuple[float, float]) -> _Ratios:
    slowest, low, high, fastest = [
        predictor.quantile_ratio(estimate, phase, level) for level in (tails[0], 0.1, 0.9, tails[1])
    ]
    return _Ratios(min(slowest, 1 / _LEAST_SLOWDOWN), low, high, max(fastest, _LEAST_SPEEDUP))


def _decode_ratios(predictor: Predictor, estimate: Estimate) -> _Ratios:
    ratios = _ratios(predictor, estimate, "decode", _DECODE_TAILS)
    if estimate.case.regime not in ("local", "offload") or estimate.forecast.resolved.speculative:
        return ratios
    slowest = max(ratios.slowest, min(1 / _MOST_SLOWDOWN, ratios.low / _INTERVAL_MARGIN))
    fastest = min(ratios.fastest, max(_MOST_SPEEDUP, ratios.high * _INTERVAL_MARGIN))
    return _Ratios(slowest, ratios.low, ratios.high, fastest)


def _band(value: float, ratios: _Ratios, ceiling: float, open_scale: float = 0.0) -> Band:
    return Band(
        value,
        value * ratios.low,
        min(value * ratios.high, ceiling),
        value * ratios.slowest,
        min(value * ratios.fastest, ceiling),
        ceiling,
        max(-math.log(ratios.low) / _T_90, _LEAST_SCALE, open_scale),
        max(math.log(ratios.high) / _T_90, _LEAST_SCALE),
    )


def expect(predictor: Predictor, estimate: Estimate, figures: Figures) -> Expected | None:
    """The bands for these figures, or None if the set-up does not fit in memory."""
    answer, setup = estimate.forecast, estimate.case.setup
    each, total, end_to_end = answer.decode_tps, answer.decode_total_tps, estimate.e2e_total_tps
    if each is None or total is None or end_to_end is None or not estimate.case.holds_weights:
        return None
    decode = _decode_ratios(predictor, estimate)
    prefill = _ratios(predictor, estimate, "prefill", _PREFILL_TAILS)
    bands = {DECODE: _band(each.value, decode, each.ceiling)}

    # The engine may hold more sequences than we count, so the ceiling allows the whole batch.
    total_ceiling = max(total.ceiling, each.ceiling * setup.work.batch)
    if TOTAL in figures or END_TO_END in figures:
        reading = min(max(1 - end_to_end / total.value, 0.0), 1.0)  # the share of the time spent on prompts
        blended = [1 / ((1 - reading) / d + reading / p) for d, p in zip(decode, prefill, strict=True)]
        whole_run = bands[END_TO_END] = _band(end_to_end, _Ratios(*blended), total_ceiling)
        bands[TOTAL] = _band(total.value, decode, total_ceiling)
        if setup.engine.rules.interleaves:  # its benchmarks count prefill in their totals
            bands[TOTAL] = bands[TOTAL]._replace(slowest=min(bands[TOTAL].slowest, whole_run.slowest))
    if answer.prefill_tps and (PREFILL in figures or TTFT in figures):
        bands |= _prompt_bands(estimate, answer.prefill_tps.value, answer.prefill_tps.ceiling, prefill)
    return Expected(estimate, bands, _room(estimate))


def _prompt_bands(estimate: Estimate, tps: float, ceiling_tps: float, ratios: _Ratios) -> dict[str, Band]:
    answer, setup = estimate.forecast, estimate.case.setup
    tokens, batch = setup.work.prompt_tokens, setup.work.batch
    is_open = setup.request.prompt_tokens is None or tokens < SHORT_PROMPT_TOKENS or batch > 1
    rate = _band(tps, ratios, ceiling_tps, _OPEN_SCALE * is_open)
    slowest_s = tokens / rate.slowest + _SHORT_PROMPT_OVERHEAD_S * (tokens < SHORT_PROMPT_TOKENS)
    # Concurrent prompts share the device, and a tool may report either each one's rate or their sum.
    rate = rate._replace(slowest=tokens / slowest_s / batch)

    first = _band(tps / tokens / 1e3, ratios, ceiling_tps / tokens / 1e3, _OPEN_SCALE * (0.5 + is_open / 2))
    if answer.cold_ttft_ms and setup.work.depth:  # the tokens before the prompt may not have been cached
        slowest_s = max(slowest_s, answer.cold_ttft_ms.value / 1e3 / ratios.slowest)
    slowest_s += _CLIENT_OVERHEAD_S
    if setup.engine.program.loads_on_demand:
        slowest_s += _LOAD_START_S + answer.resolved.model_bytes / 2**30 / _LOAD_GIB_S
    if batch > 1:  # the wait holds queueing, so a long one is not even unusual
        slowest = 1 / (slowest_s * batch + _LONGEST_QUEUE_S) / 1e3
        return {PREFILL: rate, TTFT: first._replace(low=slowest, slowest=slowest)}
    return {PREFILL: rate, TTFT: first._replace(slowest=1 / slowest_s / 1e3)}


def _room(estimate: Estimate) -> Room:
    setup, fit = estimate.case.setup, estimate.forecast.fit
    rig = setup.rig
    if setup.backend == "cpu":  # tools report the process's memory, an idle GPU's, or nothing
        return Room(fit.required_gib, None, math.inf)
    each_gb = max(setup.larger_rigs, default=0.0)
    installed = max(sum(rig.memory_gb), each_gb * rig.count) * _GB_PER_GIB
    # A serving engine takes a set share of the memory, whatever the model. On a shared pool, drivers count
    # only their carve-out and mapped weights may not be counted at all. An offload that we chose
    # is one of many that the run may have had.
    we_offloaded = fit.verdict == "offload" and not (setup.request.gpu_layers or setup.request.cpu_moe_layers)
    if setup.engine.rules.paged or rig.lead.kind == "unified" or we_offloaded:
        return Room(fit.required_gib, None if setup.engine.rules.paged else 0.0, installed)
    # With several devices, people often report just one.
    return Room(fit.required_gib, _LEAST_OF_WEIGHTS * fit.weights_gib / rig.count, installed)

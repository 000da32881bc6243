"""Where honest measurements of one predicted set-up fall."""

import math
from typing import NamedTuple

from tokcast.models.check.figures import DECODE, END_TO_END, MEMORY, PREFILL, TOTAL, TTFT, Figures, as_speed
from tokcast.models.check.tails import Ratios, blended, ratios_of, share_below
from tokcast.models.predictor import Estimate, Predictor

SHORT_PROMPT_TOKENS = 128
_SHORT_PROMPT_OVERHEAD_S = 0.25  # graph set-up and a device leaving its idle clocks
_CLIENT_OVERHEAD_S = 0.5  # network, queue and tokeniser, which a client's clock includes
_WARM_UP_S = 20.0  # a serving engine compiles kernels during its first request
_LONGEST_QUEUE_S = 3600.0
_LOAD_START_S, _LOAD_GIB_S = 5.0, 0.2  # from a slow disk

_GB_PER_GIB = 1.074  # people report either
_LEAST_OF_WEIGHTS = 0.5

# Errors follow Student's t with three degrees of freedom, roughly; this is its 90th percentile.
_T_90 = 1.638
_LEAST_SCALE = 0.08
_OPEN_SCALE = 1.0  # of the log error, on a side that the request leaves open
IMPOSSIBLE_COST, ODD_COST = 12.0, 5.0  # in the units of `Band.cost`

UNCHANGED = (1.0, 1.0)


class Slowdown(NamedTuple):
    """The least and the most of its usual speed that each phase keeps."""

    decode: tuple[float, float]
    prefill: tuple[float, float] = UNCHANGED


HOST_CACHE = Slowdown(decode=(0.1, 0.6), prefill=(0.2, 0.9))  # a judgement, from public reports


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
    quantiles: tuple[float, ...] = ()  # as in `Ratios`

    def percentile(self, speed: float) -> float:
        """The share of like machines that are slower, from 0 to 100."""
        if speed > self.ceiling:
            return 100.0
        return round(100 * share_below(self.quantiles, speed / self.value), 1)

    def scaled(self, least: float, most: float) -> "Band":
        """For a speed that is some unknown multiple, between these two, of what was predicted."""
        spread = math.log(most / least) / 2 / _T_90
        return self._replace(
            value=min(self.value * math.sqrt(least * most), self.ceiling),
            low=min(self.low * least, self.ceiling),
            high=min(self.high * most, self.ceiling),
            slowest=self.slowest * least,
            fastest=min(self.fastest * most, self.ceiling),
            slow_scale=math.hypot(self.slow_scale, spread),
            fast_scale=math.hypot(self.fast_scale, spread),
        )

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

    def scaled(self, slowdown: Slowdown) -> "Expected":
        bands = {
            name: band.scaled(*(slowdown.prefill if name in (PREFILL, TTFT) else slowdown.decode))
            for name, band in self.bands.items()
        }
        return self._replace(bands=bands)


def _band(value: float, ratios: Ratios, ceiling: float, open_scale: float = 0.0) -> Band:
    return Band(
        value,
        value * ratios.low,
        min(value * ratios.high, ceiling),
        value * ratios.slowest,
        min(value * ratios.fastest, ceiling),
        ceiling,
        max(-math.log(ratios.low) / _T_90, _LEAST_SCALE, open_scale),
        max(math.log(ratios.high) / _T_90, _LEAST_SCALE),
        ratios.quantiles,
    )


def expect(predictor: Predictor, estimate: Estimate, figures: Figures) -> Expected | None:
    """The bands for these figures, or None if the set-up does not fit in memory."""
    answer, setup = estimate.forecast, estimate.case.setup
    each, total, end_to_end = answer.decode_tps, answer.decode_total_tps, estimate.e2e_total_tps
    if each is None or total is None or end_to_end is None or not estimate.case.holds_weights:
        return None
    decode, prefill = ratios_of(predictor, estimate, "decode"), ratios_of(predictor, estimate, "prefill")
    bands = {DECODE: _band(each.value, decode, each.ceiling)}

    # The engine may hold more sequences than we count, so the ceiling allows the whole batch.
    total_ceiling = max(total.ceiling, each.ceiling * setup.work.batch)
    if TOTAL in figures or END_TO_END in figures:
        prompt_share = min(max(1 - end_to_end / total.value, 0.0), 1.0)
        whole_run = bands[END_TO_END] = _band(
            end_to_end, blended(decode, prefill, prompt_share), total_ceiling
        )
        bands[TOTAL] = _band(total.value, decode, total_ceiling)
        if setup.engine.rules.interleaves:  # its benchmarks count prefill in their totals
            bands[TOTAL] = bands[TOTAL]._replace(slowest=min(bands[TOTAL].slowest, whole_run.slowest))
    if answer.prefill_tps and (PREFILL in figures or TTFT in figures):
        bands |= _prompt_bands(estimate, answer.prefill_tps.value, answer.prefill_tps.ceiling, prefill)
    return Expected(estimate, bands, _room(estimate))


def _prompt_bands(estimate: Estimate, tps: float, ceiling_tps: float, ratios: Ratios) -> dict[str, Band]:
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
    slowest_s += _CLIENT_OVERHEAD_S + _WARM_UP_S * setup.engine.uses_graphs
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

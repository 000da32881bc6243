"""One machine as a server: how many requests it runs at once, and its latency at any rate."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

from tokcast.models.command import command
from tokcast.models.engines.family import sampler_bytes
from tokcast.models.explain import Forecast
from tokcast.models.guide.crowd import Crowd
from tokcast.models.guide.shapes import Limit, LoadPoint, Range
from tokcast.models.guide.terms import rig_name
from tokcast.models.load.profiles import MOST_UTILIZATION, Profile, profiles
from tokcast.models.load.schedulers import scheduler
from tokcast.models.load.steps import servers
from tokcast.models.memory.allocation import MemoryModel
from tokcast.models.memory.layout import Layout
from tokcast.models.memory.search import count_within
from tokcast.models.request import MAX_BATCH
from tokcast.models.speed.bounds import five_digits

End = Literal["expected", "slow", "fast"]
ENDS: tuple[End, ...] = ("expected", "slow", "fast")
_LEAST_GAIN = 1.1  # from doubling the sequences, for their number to count as the limit
_ROUNDING = 1 - 1e-4  # so that a figure at the safe rate, to five digits, is still within its target

# With no target for the first token, a plan goes past this share of saturation only while the wait is short.
USUAL_UTILIZATION, USUAL_WAIT_S = 0.8, 10


class Pace(NamedTuple):
    ttft_ms: float  # the 99th percentile
    decode_tps: float


def _held_with_prefix(alone: Forecast, shared_tokens: int) -> int:
    """The sequences that one copy's pages hold, where the prefix's whole blocks are stored once."""
    setup, fit = alone.case.setup, alone.fit
    memory = MemoryModel(setup)
    layout = Layout(setup, memory, fit.gpu_layers, fit.cpu_moe_layers)
    prefix_bytes = shared_tokens // memory.block_tokens * memory.block_tokens * memory.full_cell_bytes
    each_bytes = memory.decoding_kv_bytes(memory.cells(setup.work.used_tokens)) - prefix_bytes
    each_bytes += memory.state_bytes + memory.cards * sampler_bytes(setup)
    room_bytes = layout.cache_room_bytes(memory.cells(setup.work.context)) - prefix_bytes
    return count_within(room_bytes, each_bytes, MAX_BATCH // setup.replicas)


def _range(value: float, *ends: float) -> Range:
    return Range(five_digits(value), five_digits(min(value, *ends)), five_digits(max(value, *ends)))


class Replica:
    """Under `split=data` it is several copies, each with its own queue and an equal share of the rate."""

    def __init__(self, crowd: Crowd, max_sequences: int | None, shared_tokens: int) -> None:
        self.crowd, self.alone = crowd, crowd.at(1)
        self.setup = setup = self.alone.case.setup
        self.copies, paged = setup.replicas, setup.engine.rules.paged
        self.cap = min(max_sequences or scheduler(setup).sequences, setup.engine.most_sequences)
        self.shared_tokens = shared_tokens if paged else 0  # slots each keep a copy
        unshared = (
            self.alone.fit.max_batch if paged else crowd.held_of(self.cap * self.copies)
        ) // self.copies
        self.held = unshared  # slots are counted only up to the cap
        if unshared and self.shared_tokens:
            self.held = max(_held_with_prefix(self.alone, self.shared_tokens), unshared)
        self.slots = min(self.cap, self.held)
        self.full = crowd.at(max(min(self.slots, unshared) * self.copies, 1))
        self.servers = servers(self.alone, self.full, self.slots, self.shared_tokens) if self.slots else None
        self._profiles: dict[End, Profile] = {}

    @property
    def runs(self) -> bool:
        return self.servers is not None

    @property
    def devices(self) -> int:
        return self.setup.rig.count

    @property
    def is_server_class(self) -> bool:
        return self.setup.rig.lead.segment == "datacenter"

    @property
    def name(self) -> str:
        rig = self.setup.rig
        return " + ".join(
            rig_name(*card, count)
            for card, count in Counter(zip(rig.devices, rig.memory_gb, strict=True)).items()
        )

    @property
    def limited_by(self) -> Limit | None:
        if self.servers is None:
            return None
        if self.servers.expected.is_prefill_bound:
            return "prefill"
        if self.servers.expected.gain_from_last_half < _LEAST_GAIN:
            return "compute"
        return "cache" if self.held < self.cap else "max_sequences"

    @cached_property
    def max_rate(self) -> Range | None:
        if self.servers is None:
            return None
        return _range(*(self.copies * getattr(self.servers, end).max_rate for end in ENDS))

    @property
    def cautious_rate(self) -> float:
        """Where the slow end saturates."""
        return self.copies * self.servers.slow.max_rate if self.servers else 0.0

    def command(self) -> str | None:
        """That of `full`, but with the sequences that a shared prefix makes room for."""
        setup, batch = self.full.case.setup, self.slots * self.copies
        fit = replace(self.full.fit, max_batch=max(self.full.fit.max_batch, batch))
        return command(replace(setup, work=setup.work._replace(batch=batch)), fit)[0] if self.runs else None

    def at_share(self, utilization: float, end: End = "slow") -> Pace:
        """At a share of that end's saturation. At none, it is a lone request's."""
        assert self.servers
        profile = self._profiles[end]
        (waits,) = profile.at([utilization * profile.max_rate])
        return Pace(1e3 * waits.ttft_p99_s, self.servers.decoded_tokens / waits.decode_s)

    def safe_rate(self, max_ttft_ms: float | None, min_decode_tps: float | None, end: End = "slow") -> float:
        """The most that it takes within the targets. It needs `tabulate` of that end."""
        if self.servers is None:
            return 0.0
        profile = self._profiles[end]
        rates = [MOST_UTILIZATION * profile.max_rate]
        if max_ttft_ms:
            rates.append(profile.most_rate("ttft_p99_s", _ROUNDING * max_ttft_ms / 1e3))
        else:
            rates.append(
                max(USUAL_UTILIZATION * profile.max_rate, profile.most_rate("ttft_p99_s", USUAL_WAIT_S))
            )
        if min_decode_tps:
            rates.append(
                profile.most_rate("decode_s", _ROUNDING * self.servers.decoded_tokens / min_decode_tps)
            )
        return self.copies * min(rates)

    def points(self, rates: Sequence[float]) -> list[LoadPoint]:
        """It needs `tabulate` of every end."""
        assert self.servers
        tokens, each_rates = self.servers.decoded_tokens, [rate / self.copies for rate in rates]
        expected, slow = self._profiles["expected"], self._profiles["slow"]
        points = []
        for rate, *ends in zip(rates, *(self._profiles[end].at(each_rates) for end in ENDS), strict=True):
            utilization = rate / self.copies / expected.max_rate
            may_saturate = rate / self.copies > MOST_UTILIZATION * slow.max_rate
            state = (rate, five_digits(utilization), utilization >= 1, may_saturate or utilization >= 1)
            if utilization >= 1:
                points.append(LoadPoint(*state, None, None, None, None, None))
                continue
            p50_ms = _range(*(1e3 * waits.ttft_p50_s for waits in ends))
            p99_ms = _range(*(1e3 * waits.ttft_p99_s for waits in ends))
            decode_tps = _range(*(tokens / waits.decode_s for waits in ends))
            mean_s = ends[0].ttft_mean_s
            in_flight = five_digits(rate * (mean_s + ends[0].decode_s))  # Little's law
            points.append(LoadPoint(*state, p50_ms, p99_ms, decode_tps, five_digits(1e3 * mean_s), in_flight))
        return points


def tabulate(replicas: Iterable[Replica], ends: Sequence[End] = ENDS) -> None:
    """Works out the latencies that they still lack, all at once."""
    lacking = [(each, end) for each in replicas if each.runs for end in ends if end not in each._profiles]
    if not lacking:
        return
    found = profiles([getattr(replica.servers, end) for replica, end in lacking])
    for (replica, end), profile in zip(lacking, found, strict=True):
        replica._profiles[end] = profile

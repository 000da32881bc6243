"""Arithmetic that rules a set-up out before it is predicted. It may keep too much, never too little."""

import math
from typing import NamedTuple

from tokcast.models.catalogue import Device
from tokcast.models.catalogue.usable_memory import usable_bytes
from tokcast.models.engines.support import refusal
from tokcast.models.resolve.setup import Setup
from tokcast.models.resolve.weights import Weights
from tokcast.models.units import GIB

_USUAL_CACHE_MB = 32
_HOST_ALLOWANCE = 2  # times the RAM's rated bandwidth, as in a prediction's ceiling
_LEAST_EXPERT_SPREAD = 0.5  # of each further sequence's experts, the share that routing draws afresh


class Needs(NamedTuple):
    """The least that a model and its workload ask of any device."""

    resident_bytes: float  # all but the routed experts, which may stay in host RAM
    whole_bytes: float
    streamed_bytes: float  # for each token
    offloads: bool
    touched_share: float = 0.0  # of the routed experts, in one step

    @classmethod
    def of(cls, setup: Setup, weights: Weights | None = None) -> "Needs":
        """`weights` stands in for the set-up's own, to ask about another quant."""
        shape, work, rules = setup.shape, setup.work, setup.engine.rules
        weights = weights or setup.weights
        sequences = 1 if rules.paged else math.ceil(work.batch)
        tokens = sequences * (work.context if rules.preallocates else work.used_tokens)
        dense_bytes = weights.head_bytes + weights.layer_bytes
        resident_bytes = dense_bytes + tokens * shape.kv_elems_per_token * setup.kv_bytes
        active_share = shape.experts_active / shape.experts if shape.experts else 0
        moves_experts = bool(shape.experts) and rules.offloads and setup.engine.moves_experts
        return cls(
            resident_bytes,
            resident_bytes + weights.expert_bytes,
            (dense_bytes + weights.expert_bytes * active_share) * weights.min_bytes_share,
            moves_experts and setup.rig.lead.kind == "discrete",
            1 - (1 - active_share) ** (1 + (work.batch - 1) * _LEAST_EXPERT_SPREAD),
        )

    @classmethod
    def of_batch(cls, setup: Setup) -> "Needs":
        """To run every sequence at once. An engine that pages its cache starts with less, and queues them."""
        needs, rules = cls.of(setup), setup.engine.rules
        shape, weights, work = setup.shape, setup.weights, setup.work
        if work.batch > setup.engine.most_sequences and setup.overrides.split != "data":
            return needs._replace(resident_bytes=math.inf, whole_bytes=math.inf)
        tokens = work.context if rules.preallocates and not rules.paged else work.used_tokens
        elements = tokens * shape.kv_elems_per_token
        elements += min(tokens, shape.window_tokens) * shape.swa_kv_elems_per_token
        cache_bytes = math.ceil(work.batch) * (elements * setup.kv_bytes + shape.state_bytes)
        dense_bytes = weights.head_bytes + weights.layer_bytes
        resident_bytes = max(needs.resident_bytes, dense_bytes + cache_bytes)
        whole_bytes = resident_bytes + weights.expert_bytes
        step_bytes = (dense_bytes + weights.expert_bytes * needs.touched_share) * weights.min_bytes_share
        step_bytes += (work.batch - 1) * shape.state_bytes
        return needs._replace(
            resident_bytes=resident_bytes, whole_bytes=whole_bytes, streamed_bytes=step_bytes
        )

    def may_fit(self, room_bytes: float, host_ram_gb: float = 0) -> bool:
        spilled_bytes = host_ram_gb * GIB if self.offloads else 0
        return self.resident_bytes <= room_bytes and self.whole_bytes <= room_bytes + spilled_bytes

    def most_decode_tps(self, device: Device, shards: int, host_gbs: float) -> float:
        """Every byte read at the rated bandwidth, less what the on-chip cache could hold."""
        cache_bytes = (device.l2_or_infinity_cache_mb or _USUAL_CACHE_MB) * 1e6
        each_bytes = self.streamed_bytes / shards
        gbs = max(device.bandwidth_gbs or 0, host_gbs if self.offloads else 0)
        return gbs * 1e9 / max(each_bytes - cache_bytes, 0.1 * each_bytes)

    def most_offloaded_tps(self, room_bytes: float, host_gbs: float) -> float:
        """By the experts alone that a step reads from host RAM."""
        read_bytes = (self.whole_bytes - room_bytes) * self.touched_share
        return _HOST_ALLOWANCE * host_gbs * 1e9 / read_bytes if read_bytes > 0 else math.inf


def room_bytes(device: Device, memory_gb: float, count: int) -> float:
    return usable_bytes(device, memory_gb) * count


def runs_on(setup: Setup, device: Device) -> bool:
    """Whether to offer a device for this set-up: its engine runs there, in a format that is published."""
    engine, quant = setup.engine, setup.weights.quant
    if (setup.backend == "cpu") != (device.kind == "cpu"):
        return False
    is_published = setup.overrides.engine is not None or engine.rules.is_published(quant)
    return is_published and not refusal(engine, (device,), setup.backend, setup.os, quant, setup.shape.family)

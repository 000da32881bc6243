"""The reader's machine, and the question as it is asked from there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from tokcast.models.answer import Caveat
from tokcast.models.errors import InputError
from tokcast.models.guide.shapes import RecommendRequest
from tokcast.models.guide.terms import NO_HOST, has_soldered_ram, machine_name, on_one_host, small_ram_gb
from tokcast.models.memory.fit_notes import sizes_sold
from tokcast.models.names.matches import Unit
from tokcast.models.names.ram import ram_text
from tokcast.models.predictor import Predictor
from tokcast.models.request import Request
from tokcast.models.resolve.host import host_fields
from tokcast.models.resolve.setup import Setup

_USUAL_RAM_GB = 32  # what a PC that was built for models most often has: a judgement


def device_text(units: Sequence[Unit]) -> str:
    def one(unit: Unit) -> str:
        has_one_size = unit.device.memory_gb == (unit.memory_gb,)
        return unit.device.id if has_one_size else f"{unit.device.id} {unit.memory_gb:g}GB"

    first, count = units[0], len(units)
    return f"{count}x {one(first)}" if count > 1 and len(set(units)) == 1 else " + ".join(map(one, units))


@dataclass(frozen=True)
class Machine:
    request: Request
    setup: Setup
    asked: RecommendRequest  # as the reader put it, which prices what is bought
    ram_is_assumed: bool
    product: str  # such as MacBook Air
    notes: tuple[str, ...]

    @property
    def cards(self) -> tuple[Unit, ...]:
        rig = self.setup.rig
        return tuple(map(Unit, rig.devices, rig.memory_gb)) if rig.lead.kind == "discrete" else ()

    @property
    def takes_ram(self) -> bool:
        return not has_soldered_ram(self.setup.rig.lead)

    @property
    def takes_cards(self) -> bool:
        return self.takes_ram and self.setup.rig.lead.segment not in ("laptop", "embedded")

    @property
    def ram_gb(self) -> float:
        return self.setup.host.ram_gb or self.setup.rig.memory_gb[0]

    @property
    def name(self) -> str:
        name = machine_name(self.setup.rig, not self.ram_is_assumed)
        return f"{self.product} ({name})" if self.product and not self.setup.rig.mixed else name

    def host(self, ram_gb: float | None = None) -> dict[str, Any]:
        """The fields that put other cards, or more RAM, in this PC."""
        host, lead = self.setup.host, self.setup.rig.lead
        fields = host_fields(self.setup)
        if lead.kind == "cpu":
            fields["cpu"] = f"{host.sockets}x {lead.id}" if host.sockets > 1 else lead.id
        modules = host.ram.modules if ram_gb in (None, self.ram_gb) else None
        ram = replace(host.ram, size_gb=ram_gb or self.ram_gb, modules=modules)
        gbs = self.request.ram_bandwidth_gbs or (host.ram.bandwidth_gbs and host.bandwidth_gbs)
        return fields | {"ram": ram_text(ram), "ram_gb": None, "ram_bandwidth_gbs": gbs}

    def question(self) -> RecommendRequest:
        """A card goes into the reader's PC, which is paid for. Anyone else has to buy one around it."""
        ask = self.asked
        if self.takes_cards:
            return ask.replace(**self.host(), pc_price=0.0, ram_price_per_gb=None, whole_system=False)
        ask = ask.replace(**NO_HOST)
        return ask if "whole_system" in ask.model_fields_set else ask.replace(whole_system=True)


def own_machine(predictor: Predictor, ask: RecommendRequest) -> Machine | None:
    """None where the request names none. Raises `InputError`."""
    if not ask.own:
        return None
    try:
        match = predictor.names.devices(ask.own)
    except InputError as error:
        problem = error.problems[0]
        message = problem.message.partition(" To describe")[0]  # with fields that this question lacks
        raise InputError("own", message, problem.suggestions) from None
    request, notes = ask.request(device=ask.own, device_count=None), list(match.assumptions)
    setup = predictor.resolver.resolve(request)
    rig = setup.rig
    # The predictor would choose a size that suits the model, and the reader has only one.
    if setup.larger_rigs:
        request = request.replace(device_memory_gb=rig.memory_gb[0])
        sold = sizes_sold(rig.lead, (rig.memory_gb[0], *setup.larger_rigs))
        notes.append(Caveat(f"{sold}: yours is taken to have {rig.memory_gb[0]:g}. Add its size to `own`."))
    ram_is_assumed = (
        rig.lead.kind != "unified"
        and not setup.host.ram_gb
        and not (rig.lead.kind == "cpu" and rig.memory_gb[0] < float("inf"))
    )
    if ram_is_assumed:
        request = request.replace(ram_gb=small_ram_gb(rig.lead) or _USUAL_RAM_GB)
    if rig.lead.kind == "discrete":
        request = on_one_host(request, match)
    return Machine(
        request, predictor.resolver.resolve(request), ask, ram_is_assumed, match.product, tuple(notes)
    )

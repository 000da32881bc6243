"""Several tools' reports as one machine, in which no GPU counts twice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import TypeVar

from tokcast.models.answer import Caveat
from tokcast.models.detect.cards import Card, identify
from tokcast.models.detect.facts import Cpu, Gpu, Module, Rank, Report
from tokcast.models.detect.words import CPU_NAME, cpu_name
from tokcast.models.errors import InputError
from tokcast.models.names import Names
from tokcast.models.names.device_words import size_sold
from tokcast.models.names.text import quoted
from tokcast.models.request import MAX_DEVICES
from tokcast.models.work import checkpoint

Facts = TypeVar("Facts", Gpu, Cpu)

_MOST_KINDS = 32  # of GPU in one text. Each costs a search of the catalogue.
_MEMORY_TRUST = ("own", "usable", "doubtful", "capped")


@dataclass(frozen=True)
class Machine:
    cards: tuple[Card, ...]
    cpu: Cpu | None
    modules: tuple[Module, ...]
    ram_gib: float | None
    board: str
    os: str
    is_laptop: bool
    is_virtual: bool
    is_wsl: bool
    has_every_gpu: bool  # so that having none means something
    ram_limit_gib: float | None
    cpu_limit: int | None
    notes: tuple[str, ...]


def _filled(known: Facts, other: Facts) -> Facts:
    gaps = (field.name for field in fields(known) if getattr(known, field.name) in (None, ""))
    return replace(known, **{name: getattr(other, name) for name in gaps})


def _joined(known: Card, other: Card) -> Gpu:
    """The name that says most, and the memory that is most to be trusted."""
    named = min(known, other, key=lambda card: card.doubt).gpu
    sized = min(
        known.gpu, other.gpu, key=lambda gpu: (not gpu.memory_mib, _MEMORY_TRUST.index(gpu.memory_kind))
    )
    is_capped = not sized.memory_mib and "capped" in (known.gpu.memory_kind, other.gpu.memory_kind)
    return replace(
        _filled(known.gpu, other.gpu),
        name=named.name,
        memory_mib=sized.memory_mib,
        memory_kind="capped" if is_capped else sized.memory_kind,
    )


def _has_same_slot(one: Card, other: Card) -> bool:
    return one.gpu.bus == other.gpu.bus != ""


def _has_same_name(one: Card, other: Card) -> bool:
    return one.gpu.name == other.gpu.name != "" or not set(one.devices).isdisjoint(other.devices)


def _has_same_size(one: Card, other: Card) -> bool:
    size_mib = other.gpu.memory_mib
    cards = (device for device in one.devices if device.kind == "discrete")
    return bool(
        size_mib and (size_mib == one.gpu.memory_mib or any(size_sold(d, size_mib / 1024) for d in cards))
    )


def _is_same_kind(one: Card, other: Card) -> bool:
    return one.is_integrated == other.is_integrated


def _could_be_same(one: Card, other: Card) -> bool:
    return None in (one.is_integrated, other.is_integrated)


def _pairs(known: Sequence[Card], listed: Sequence[Card]) -> dict[int, int]:
    """For each listed GPU that is known already, its place among those. The surest pairs are made first."""
    pairs: dict[int, int] = {}
    for is_same in (_has_same_slot, _has_same_name, _has_same_size, _is_same_kind, _could_be_same):
        for at, card in enumerate(listed):
            checkpoint()
            taken = set(pairs.values())
            free = (
                place
                for place, other in enumerate(known)
                if place not in taken
                and other.gpu.vendor == card.gpu.vendor
                and not (card.gpu.bus and other.gpu.bus and card.gpu.bus != other.gpu.bus)
            )
            if (
                at not in pairs
                and (place := next((p for p in free if is_same(known[p], card)), None)) is not None
            ):
                pairs[at] = place
    return pairs


def _cards(reports: Sequence[Report], card_of: Callable[[Gpu], Card], notes: list[str]) -> list[Card]:
    cards: list[Card] = []
    has_list = any(report.gpus and not report.only_adds_detail for report in reports)
    # Named GPUs come first, so that a nameless one has something to be paired with.
    for report in sorted(
        reports, key=lambda each: (each.only_adds_detail, not any(g.name for g in each.gpus))
    ):
        listed = [card_of(gpu) for gpu in report.gpus]
        pairs = _pairs(cards, listed)
        for at, card in enumerate(listed):
            if at not in pairs:
                cards += [] if report.only_adds_detail and has_list else [card]
                continue
            known = cards[pairs[at]]
            are_named = all(each.devices and not each.is_by_chip for each in (known, card))
            if not are_named or _has_same_name(known, card) or _has_same_slot(known, card):
                is_stale = report.only_adds_detail and not _has_same_name(known, card)
                cards[pairs[at]] = known if is_stale else card_of(_joined(known, card))
            elif report.rank < Rank.BUS and not report.only_adds_detail:
                one, other = quoted(known.gpu.name), quoted(card.gpu.name)
                notes.append(Caveat(f"One output has {one} where another has {other}. The first is used."))
        if len(cards) > MAX_DEVICES:
            raise InputError("file", f"This lists more than {MAX_DEVICES} GPUs. Give one machine's output.")
    return cards


def _identifier(names: Names) -> Callable[[Gpu], Card]:
    @cache
    def of_kind(gpu: Gpu) -> Card:
        if of_kind.cache_info().currsize >= _MOST_KINDS:
            raise InputError("file", "This names too many kinds of GPU. Give one machine's output.")
        return identify(gpu, names)

    return lambda gpu: replace(of_kind(replace(gpu, bus="", uuid="", used_mib=None)), gpu=gpu)


def _processor(reports: Sequence[Report], cards: Sequence[Card]) -> Cpu | None:
    cpus = [report.cpu for report in reports if report.cpu]
    # ROCm gives an integrated GPU its processor's name.
    cpus += [Cpu(cpu_name(c.gpu.name)) for c in cards if c.gpu.vendor == "AMD" and CPU_NAME.match(c.gpu.name)]
    merged = cpus[0] if cpus else None
    for cpu in cpus[1:]:
        merged = merged and _filled(merged, cpu)
    return merged


def _detail(modules: tuple[Module, ...]) -> tuple[int, int]:
    return len(modules), sum(bool(value) for module in modules for value in vars(module).values())


def merge(reports: Sequence[Report], names: Names) -> Machine:
    reports = sorted(reports, key=lambda report: report.rank)
    notes = [note for report in reports for note in report.notes]
    cards = _cards([report for report in reports if report.gpus], _identifier(names), notes)
    is_wsl = any(report.is_wsl for report in reports)
    systems = {"linux"} if is_wsl else {report.os for report in reports if report.os}
    if len(systems) > 1:
        notes.append("The outputs are from different operating systems, so `os` is left open.")
    return Machine(
        cards=tuple(cards),
        cpu=_processor(reports, cards),
        modules=max((report.modules for report in reports), key=_detail, default=()),
        ram_gib=next((report.ram_gib for report in reports if report.ram_gib), None),
        board=next((report.board for report in reports if report.board), ""),
        os=systems.pop() if len(systems) == 1 else "",
        is_laptop=any(report.is_laptop for report in reports),
        is_virtual=any(report.is_virtual for report in reports),
        is_wsl=is_wsl,
        has_every_gpu=any(report.lists_every_gpu for report in reports),
        ram_limit_gib=min((each.ram_limit_gib for each in reports if each.ram_limit_gib), default=None),
        cpu_limit=min((each.cpu_limit for each in reports if each.cpu_limit), default=None),
        notes=tuple(notes),
    )

"""What one tool says of a machine. What it does not say stays None or empty."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

# own: the GPU's memory, or the RAM set aside for an integrated one. usable: what an engine may take.
# doubtful: believed only if the card is sold with that much. capped: there is more than the tool can count.
MemoryKind = Literal["own", "usable", "doubtful", "capped"]


class Rank(IntEnum):
    """Where two tools differ, the lower is believed."""

    DRIVER = 0  # or the system's own account of its processor and RAM
    SYSTEM = 1
    SUMMARY = 2
    BUS = 3  # names a chip, which several products may share
    MENTION = 4


@dataclass(frozen=True)
class Gpu:
    name: str = ""
    vendor: str = ""
    memory_mib: float | None = None
    memory_kind: MemoryKind = "own"
    shared_mib: float | None = None  # the RAM that it may borrow (AMD's GTT)
    used_mib: float | None = None
    is_integrated: bool | None = None
    is_share: bool = False  # a MIG instance
    cores: int | None = None  # of an Apple GPU
    target: str = ""  # an AMD chip's gfx number or code name
    power_limit_w: float | None = None
    default_power_w: float | None = None
    bandwidth_gbs: float | None = None
    bus: str = ""  # 01:00.0
    uuid: str = ""  # only to follow CUDA_VISIBLE_DEVICES, and never shown

    @property
    def is_name_cut(self) -> bool:
        return self.name.endswith("...")


@dataclass(frozen=True)
class Cpu:
    name: str = ""
    sockets: int | None = None
    cores: int | None = None  # of all sockets
    threads: int | None = None
    cpuid: tuple[int, int] | None = None  # family and model


@dataclass(frozen=True)
class Module:
    size_gib: float
    generation: str = ""
    speed_mts: float | None = None  # what it runs at
    rated_mts: float | None = None
    width_bits: int | None = None
    slot: str = ""  # the bank and the locator


@dataclass(frozen=True)
class Report:
    """Each of `gpus` is another GPU. Two reports may list the same ones."""

    tool: str
    rank: Rank = Rank.SYSTEM
    gpus: tuple[Gpu, ...] = ()
    cpu: Cpu | None = None
    modules: tuple[Module, ...] = ()
    ram_gib: float | None = None  # what the system sees, which is a little less than is fitted
    board: str = ""  # of a single-board computer
    os: str = ""
    is_laptop: bool = False
    is_virtual: bool = False
    is_wsl: bool = False
    lists_every_gpu: bool = False
    only_adds_detail: bool = False  # its GPUs count only where another report has them
    ram_limit_gib: float | None = None  # a container's
    cpu_limit: int | None = None
    notes: tuple[str, ...] = ()

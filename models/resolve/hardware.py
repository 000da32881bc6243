"""The devices and the host of a set-up, with the gaps in their specifications filled."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from tokcast.models.catalogue import Device
from tokcast.models.errors import InputError
from tokcast.models.names.matches import Ram

TYPICAL_RAM_GBS = 83.2  # two channels of DDR5-5200
_OLDER_RAM_GBS = 51.2  # two of DDR4-3200, which cards from before 2022 usually sit beside
MOST_DESKTOP_GB = 256  # four modules of 64 GB
_MOST_DESKTOP_CHANNELS = 4
_SLOWEST_DDR5_MTS = 4000
_TYPICAL_CORES = 8
_TFLOPS_PER_CORE = 0.08  # AVX2 at about 2.5 GHz
_DESKTOP_TFLOPS_PER_CORE = {False: 0.15, True: 0.11}  # by whether the desktop is of the DDR4 years
_PCIE_GBS_PER_LANE = {1: 0.25, 2: 0.5, 3: 0.985, 4: 1.97, 5: 3.94, 6: 7.56}
# Their rated FP32 counts lanes that the integer work of unpacking weights cannot use.
_DOUBLED_FP32 = ("Ampere", "Ada", "Hopper", "Blackwell", "RDNA 3", "RDNA 4", "CDNA 3", "CDNA 4")
_USUAL_MTS = {"DDR3": 1600, "DDR4": 3200, "DDR5": 5600, "LPDDR4": 4267, "LPDDR5": 6400}
_MEASURED_SHARE_OF_RATED = 0.8  # what copy benchmarks reach


@dataclass(frozen=True, eq=False)
class Host:
    """The processor and memory that hold whatever the devices do not."""

    cpu: Device | None
    ram_gb: float | None
    bandwidth_gbs: float
    bandwidth_basis: str  # stated | described | cpu | typical
    threads: int
    tflops: float
    sockets: int
    ram: Ram = field(default_factory=Ram)  # as it was described


@dataclass(frozen=True, eq=False)
class Rig:
    """The devices that run the model. Rates are for one device; a mixed rig's are weighted by memory."""

    devices: tuple[Device, ...]
    memory_gb: tuple[float, ...]  # infinite for a CPU whose RAM is unstated
    bandwidth_gbs: float
    peak_bandwidth_gbs: float
    matrix_tflops: float
    vector_tflops: float
    pcie_gbs: float
    link_gbs: float  # between devices, one way
    nvlink: bool
    mixed: bool
    lead: Device  # the one with most of the work, whose fitted efficiencies apply
    count: int
    id: str
    name: str

    @property
    def has_unequal_memory(self) -> bool:
        return min(self.memory_gb) < max(self.memory_gb)


def server_channels(ram: Ram, size_gb: float) -> int | None:
    """The channels of a server that holds this RAM. None where a desktop could, or the text says."""
    if ram.channels or ram.bandwidth_gbs or (size_gb <= MOST_DESKTOP_GB and (ram.modules or 0) <= 4):
        return None
    generation = ram.generation or usual_generation(ram)
    # Owners fill every channel alike, so a size with a factor of three has six or twelve.
    in_threes = size_gb % 96 == 0
    channels = {"DDR3": 4, "DDR4": 6 if in_threes else 8}.get(generation, 12 if in_threes else 8)
    return min(channels, ram.modules or channels)


def usual_generation(ram: Ram) -> str:
    """Of a server's RAM. Where even its speed is unstated, the slower kind is the cautious guess."""
    return "DDR5" if (ram.speed_mts or 0) >= _SLOWEST_DDR5_MTS else "DDR4"


def _ram_bandwidth_gbs(ram: Ram, cpu: Device | None, sockets: int) -> tuple[float | None, str]:
    if ram.bandwidth_gbs:
        return ram.bandwidth_gbs / (_MEASURED_SHARE_OF_RATED if ram.bandwidth_is_measured else 1), "stated"
    slots = (cpu.mem_channels if cpu and cpu.mem_channels else 2) * sockets
    # A server with little RAM has empty channels, or is a slice of one.
    fillable = max(2, round(ram.size_gb / 16)) if ram.size_gb and slots > 4 else slots
    channels = ram.channels or min(ram.modules or fillable, slots)
    rated_mts = cpu.mem_speed_mts if cpu else None
    if ram.speed_mts:
        return channels * ram.speed_mts * 8e-3, "described"
    if cpu and cpu.bandwidth_gbs and (not ram.generation or ram.generation in cpu.memory_type):
        return cpu.bandwidth_gbs * sockets * channels / slots, "cpu"
    if speed_mts := _USUAL_MTS.get(ram.generation or "") or rated_mts:
        return channels * speed_mts * 8e-3, "cpu"
    return (TYPICAL_RAM_GBS * channels / 2 if ram.channels or ram.modules else None), "typical"


@lru_cache(maxsize=1024)
def build_host(
    cpu: Device | None,
    sockets: int,
    ram: Ram,
    ram_gb: float | None,
    ram_gbs: float | None,
    threads: int | None,
    gpu_year: int | None = None,
) -> Host:
    old_card = gpu_year is not None and gpu_year < 2022 and not ram_gbs
    older = ram.generation in ("DDR3", "DDR4", "LPDDR4") if ram.generation else old_card
    shares_chip = cpu is not None and cpu.kind != "cpu"  # the catalogue then describes its GPU
    if ram_gbs:
        bandwidth_gbs, basis = ram_gbs, "stated"
    elif cpu and shares_chip and not (ram.speed_mts and cpu.segment == "laptop"):
        # The cores of a wide-memory chip reach only part of its bandwidth.
        chip_gbs = cpu.bandwidth_gbs or TYPICAL_RAM_GBS
        bandwidth_gbs, basis = min(chip_gbs, 100 + chip_gbs / 5), "cpu"
    else:
        found_gbs, basis = _ram_bandwidth_gbs(ram, cpu, sockets)
        typical_gbs = _OLDER_RAM_GBS if older else TYPICAL_RAM_GBS
        bandwidth_gbs = min(max(found_gbs or typical_gbs, 1.0), 10_000.0)

    if cpu and not shares_chip and cpu.compute_units:
        cores = cpu.compute_units * sockets
        core_tflops = cpu.fp32_tflops / cpu.compute_units if cpu.fp32_tflops else _TFLOPS_PER_CORE
    else:
        server = cpu.segment == "datacenter" if cpu else (ram.channels or 0) > _MOST_DESKTOP_CHANNELS
        cores = threads or (32 * sockets if server else _TYPICAL_CORES)
        core_tflops = _TFLOPS_PER_CORE if server else _DESKTOP_TFLOPS_PER_CORE[older and cpu is None]
    used = min(threads or cores, cores)
    return Host(cpu, ram_gb or ram.size_gb, bandwidth_gbs, basis, used, used * core_tflops, sockets, ram)


def _tflops(device: Device, bandwidth_gbs: float, stated: float | None) -> tuple[float, float]:
    """Matrix and vector rates. Unknown ones follow bandwidth, at a recent consumer card's ratio."""
    matrix_to_vector = 4 if device.has_matrix_units else 1
    from_matrix = (stated or device.fp16_tflops or 0) / matrix_to_vector
    vector = device.fp32_tflops or from_matrix or bandwidth_gbs / 25
    matrix = stated or device.fp16_tflops or vector * matrix_to_vector
    ga100 = device.architecture == "Ampere" and device.memory_type.startswith("HBM")
    return matrix, vector / 2 if device.architecture.startswith(_DOUBLED_FP32) and not ga100 else vector


@lru_cache(maxsize=4096)
def build_rig(
    devices: tuple[Device, ...],
    memory_gb: tuple[float, ...],
    bandwidth_gbs: float | None,
    tflops: float | None,
) -> Rig:
    bandwidths = [bandwidth_gbs or device.bandwidth_gbs or 0 for device in devices]
    if not all(bandwidths):
        message = f"The bandwidth of the {devices[0].name} is not known: please give it."
        raise InputError("bandwidth_gbs", message)
    matrix, vector = zip(*map(_tflops, devices, bandwidths, [tflops] * len(devices)), strict=True)
    mixed = len(set(devices)) > 1
    shares = [size / sum(memory_gb) if mixed else 1 / len(devices) for size in memory_gb]

    def harmonic(rates: Sequence[float]) -> float:
        return 1 / sum(share / rate for share, rate in zip(shares, rates, strict=True)) if mixed else rates[0]

    lead = devices[max(range(len(devices)), key=lambda i: shares[i] / bandwidths[i])]
    pcie_gbs = min(_PCIE_GBS_PER_LANE.get(min(d.pcie_gen or 4, 6), 1) * (d.pcie_lanes or 16) for d in devices)
    # Bridges on consumer and PCIe cards are optional and rarely fitted.
    nvlink = not mixed and lead.segment == "datacenter" and bool(lead.nvlink_gbs) and "pcie" not in lead.id
    fabric = not mixed and lead.architecture.startswith("CDNA")
    link_gbs = (lead.nvlink_gbs or 0) / 2 if nvlink else 150.0 if fabric else pcie_gbs
    rates = (harmonic(bandwidths), max(bandwidths), harmonic(matrix), harmonic(vector), pcie_gbs, link_gbs)
    named = devices if mixed else (lead,)
    ids, names = " + ".join(device.id for device in named), " + ".join(device.name for device in named)
    return Rig(devices, memory_gb, *rates, nvlink or fabric, mixed, lead, len(devices), ids, names)


def with_memory(rig: Rig, size_gb: float, stated_tflops: float | None) -> Rig:
    """The same devices, all of one kind, with another memory size."""
    tflops = rig.matrix_tflops if stated_tflops else None
    return build_rig(rig.devices, (size_gb,) * rig.count, rig.bandwidth_gbs, tflops)

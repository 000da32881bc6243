"""What a name was taken to mean. `assumptions` reports every guess, quoting the name as given."""

from dataclasses import dataclass, field

from tokcast.models.catalogue import Device, ModelShape, Quant
from tokcast.models.catalogue.checkpoints import Checkpoint


@dataclass(frozen=True)
class ModelMatch:
    shape: ModelShape
    quant: str | None = None  # the quant that the name spells out, as a text that `Names.quant` accepts
    max_context: int | None = None  # where the named release has a longer context than its shape's row
    assumptions: tuple[str, ...] = ()
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    is_gguf: bool = False  # a GGUF file, repository or header, or an Ollama tag
    is_tag: bool = False  # of Ollama
    corrected: str = ""  # the name without its slip, if it had one
    file_quant: str | None = None  # what the tag or header holds, where the name spells out no quant
    file_bytes: float | None = None  # its weights in that quant, without a vision tower
    named_bytes: float | None = None  # a size written beside the name, which may be rounded, or a card's


@dataclass(frozen=True)
class Unit:
    """One physical device. `memory_gb` is set where the name gives a size."""

    device: Device
    memory_gb: float | None = None


@dataclass(frozen=True)
class QuantMatch:
    quant: Quant
    assumptions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ram:
    """As much as a description of host memory says."""

    size_gb: float | None = None
    generation: str | None = None  # DDR3, DDR4, DDR5, LPDDR4, LPDDR5
    speed_mts: float | None = None
    channels: int | None = None  # 64 bits each, and only where stated
    modules: int | None = None
    bandwidth_gbs: float | None = None  # only where the text states a rate
    bandwidth_is_measured: bool = False


@dataclass(frozen=True)
class DeviceMatch:
    """A machine: what runs the model, and as much of its host as the text names."""

    units: tuple[Unit, ...]  # `2x 3090` gives two
    assumptions: tuple[str, ...] = ()
    cpus: tuple[Device, ...] = ()  # one for each socket of the host
    ram: Ram | None = None
    os: str | None = None
    variants: tuple[Device, ...] = ()  # what else the first device's name could mean
    sizes_gb: tuple[float, ...] = ()  # those that the product is sold in, if fewer than its chip's
    product: str = ""  # such as MacBook Air

    @property
    def shared_gb(self) -> float | None:
        """The RAM that the text names, where that is the device's own memory."""
        return self.ram.size_gb if self.ram and self.units[0].device.kind != "discrete" else None


UNNAMED = DeviceMatch(())


@dataclass(frozen=True)
class Candidates:
    """The devices that one name could mean, likeliest first."""

    devices: list[Device]
    is_guess: bool = False  # worth reporting even when there is only one
    why: str = ""

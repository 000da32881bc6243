"""What the guide's questions share."""

import re
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, StringConstraints

from tokcast.models.request import MAX_NAME_CHARS, Request, bounded

MAX_LISTED = 100  # values of a sweep, or names in a filter
MAX_PRICES_CHARS = 50_000
ASSUMED_RAM_GB = 64  # the most host RAM that an offload may need where the request states none


def _as_list(value: object) -> object:
    """One text stands for a list. Whoever reads the list splits it at commas."""
    values = [value] if isinstance(value, str | int | float) else value
    if not isinstance(values, list):
        return values
    return [str(v) if isinstance(v, int | float) else v for v in values]


def _upper(value: object) -> object:
    return value.strip().upper() if isinstance(value, str) else value


_Item = Annotated[str, StringConstraints(max_length=MAX_LISTED * MAX_NAME_CHARS)]
Listed = Annotated[Annotated[list[_Item], Field(max_length=MAX_LISTED)] | None, BeforeValidator(_as_list)]
Currency = Annotated[str, StringConstraints(pattern="^[A-Za-z]{3}$"), BeforeValidator(_upper)]

# A buyer's filters on the market.
Devices = Annotated[Listed, Field(description="Consider only these: `RTX 5070, 2x 3090, M4 Max 64GB`.")]
Vendors = Annotated[Listed, Field(description="NVIDIA, AMD, Intel, Apple.")]
Segments = Annotated[
    Listed,
    Field(
        description="consumer, workstation, datacenter, laptop, embedded, or `all`. "
        "Default: desktop cards and machines that a person can sensibly buy."
    ),
]


def listed(items: list[str] | None) -> list[str]:
    """The items of a list that was given comma-separated, repeated or both."""
    return [part.strip() for item in items or () for part in re.split("[,\n]", item) if part.strip()]


_REQUEST_FIELDS = frozenset(Request.model_fields)


class Question(Request):
    """A request with more fields. A subclass drops a field by declaring it as a class variable."""

    def request(self, **changes: Any) -> Request:
        """The part that /predict takes. The changes are not validated."""
        fields = {name: value for name, value in self.__dict__.items() if name in _REQUEST_FIELDS}
        return Request.model_construct(**fields | changes)


class Floors(Question):
    min_decode_tps: float | None = bounded(0, 1e6, "The least decode speed of each sequence.")
    min_prefill_tps: float | None = bounded(0, 1e8, "The least prefill speed.")
    offload: bool | None = Field(
        None,
        description=f"Allow experts in host RAM, up to `ram_gb` or else {ASSUMED_RAM_GB} GB. Default: yes.",
    )


class ChoosesModel(Question):
    """The model is part of the answer."""

    model: ClassVar[None] = None  # type: ignore[misc]
    hf_config: ClassVar[None] = None  # type: ignore[misc]
    gguf_metadata: ClassVar[None] = None  # type: ignore[misc]
    model_path: ClassVar[None] = None  # type: ignore[misc]
    params_b: ClassVar[None] = None  # type: ignore[misc]
    active_params_b: ClassVar[None] = None  # type: ignore[misc]
    bpw: ClassVar[None] = None  # type: ignore[misc]
    model_bytes: ClassVar[None] = None  # type: ignore[misc]
    draft_model: ClassVar[None] = None  # type: ignore[misc]


class ChoosesDevice(Question):
    """The machine is part of the answer."""

    device: ClassVar[None] = None  # type: ignore[misc]
    device_memory_gb: ClassVar[None] = None  # type: ignore[misc]
    usable_memory_gb: ClassVar[None] = None  # type: ignore[misc]
    bandwidth_gbs: ClassVar[None] = None  # type: ignore[misc]
    fp16_tflops: ClassVar[None] = None  # type: ignore[misc]
    gpu_layers: ClassVar[None] = None  # type: ignore[misc]
    cpu_moe_layers: ClassVar[None] = None  # type: ignore[misc]
    own_runs: ClassVar[None] = None  # type: ignore[misc]
    why_no_own_runs = "Own runs describe one machine, and this compares many. Give them to a prediction."

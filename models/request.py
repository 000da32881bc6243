"""The one flat request that JSON bodies, query strings, flags and Python share."""

import datetime
import difflib
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from tokcast.models.errors import InputError, Problem, within
from tokcast.models.field_values import MAX_NAME_CHARS as MAX_NAME_CHARS
from tokcast.models.field_values import OWN_RUNS, GgufMetadata, HfConfig, json_size, json_values
from tokcast.models.systems import system_in

MAX_TOKENS = 2**24
MAX_BATCH = 65_536
MAX_DEVICES = 128
MAX_OWN_RUNS = 20
MAX_OWN_RUNS_BYTES = 65_536  # as JSON; a reply may repeat its request many times
_MOST_MISCOUNT = 1.05
_MOST_PROBLEMS = 200  # each costs a search for similar names

Split = Literal["none", "layer", "tensor", "pipeline", "row", "data", "rpc"]
OperatingSystem = Literal["linux", "windows", "macos"]
SpeculativeMethod = Literal["mtp", "draft", "eagle", "dflash", "ngram"]
Backend = Literal["cuda", "rocm", "vulkan", "metal", "sycl", "cpu"]

_BACKEND_SPELLINGS = {"hip": "rocm", "mps": "metal", "mtl": "metal", "xpu": "sycl", "oneapi": "sycl"}
_METHOD_SPELLINGS = (  # the engines' own
    ("eagle", r"(draft-)?eagle-?3?"),
    ("mtp", r"nextn|draft-mtp"),
    ("draft", r"draft-model|draft-simple|standalone"),
    ("ngram", r"n-gram|ngram-simple"),
    ("dflash", r"draft-dflash"),
)


def lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _backend(value: object) -> object:
    value = lowered(value)
    return _BACKEND_SPELLINGS.get(value, value) if isinstance(value, str) else value


def _speculative_method(value: object) -> object:
    if not isinstance(value, str):
        return value
    name = value.strip().lower().replace("_", "-")
    return next((method for method, spelling in _METHOD_SPELLINGS if re.fullmatch(spelling, name)), name)


def _share(value: object) -> object:
    """Reads `72%`. A bare 72 may be a count of tokens, so it is refused."""
    found = re.fullmatch(r"(\d{1,3}(?:\.\d{1,20})?) ?(%?)", str(value).strip(), re.ASCII)
    if found and found[2]:
        return float(found[1]) / 100
    if found and 1 < (percent := float(found[1])) <= 100:
        raise ValueError(f"this is a share from 0 to 1: for {percent:g}%, give {percent / 100:g}")
    return value


def _operating_system(value: object) -> object:
    return (system_in(value) or value) if isinstance(value, str) else value


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_CHARS)]


def bounded(low: float, high: float, description: str) -> Any:
    """An optional number with limits set well past any real value."""
    return Field(default=None, ge=low, le=high, description=description)


_Fields = TypeVar("_Fields", bound="Strict")


class Strict(BaseModel):
    """Refuses unknown fields, NaN and infinity."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True, protected_namespaces=())

    @classmethod
    def parse(cls, fields: object) -> Self:
        """Validate, raising an `InputError` that names each bad field."""
        try:
            return cls.model_validate(fields, context=cls)
        except ValidationError as error:
            if (count := error.error_count()) > _MOST_PROBLEMS:
                raise InputError("body", f"{count:,} fields or values are unknown or wrong.") from None
            first, *more = (each for item in error.errors(include_url=False) for each in _problems(item, cls))
            raise InputError(first.field, first.message, first.suggestions, more) from None

    def stated(self) -> dict[str, Any]:
        """The fields that have a value, ready for JSON."""
        return self.model_dump(mode="json", exclude_none=True)

    def replace(self: _Fields, **changes: Any) -> _Fields:
        """A copy with some fields changed. The changes are not validated."""
        return self.model_copy(update=changes)


def _problems(error: Mapping[str, Any], schema: type[BaseModel]) -> Sequence[Problem]:
    if isinstance(cause := error.get("ctx", {}).get("error"), InputError) and not error["loc"]:
        return cause.problems
    field = ".".join(str(part) for part in error["loc"])[:MAX_NAME_CHARS]
    if error["type"] == "extra_forbidden":
        near = difflib.get_close_matches(field.replace("-", "_").lower(), schema.model_fields, n=3)
        return [Problem(field, "Unknown field.", tuple(near))]
    if error["type"].startswith("date_"):  # pydantic reads a bare year as seconds, and complains of that
        return [Problem(field, "Input should be a valid date, as year-month-day: 2026-08-15.")]
    message = error["msg"].removeprefix("Value error, ")
    return [Problem(field or "body", f"{message[:1].upper()}{message[1:]}.")]


class Measured(Strict):
    """What a run reported. Any of these may be missing."""

    decode_tps: float | None = bounded(1e-9, 1e15, "Tokens per second for each sequence.")
    decode_total_tps: float | None = bounded(1e-9, 1e15, "The same for the whole batch.")
    e2e_total_tps: float | None = bounded(
        1e-9, 1e15, "Output tokens of the whole batch over wall time, prefill included."
    )
    prefill_tps: float | None = bounded(1e-9, 1e15, "Prompt tokens per second.")
    ttft_ms: float | None = bounded(1e-9, 1e15, "Time to the first token.")
    peak_vram_gib: float | None = bounded(1e-9, 1e15, "Peak use, summed over devices.")

    def at_odds_with(self, recomputed: "Measured | None") -> list[str]:
        """The figures that differ from their recomputed ones by more than rounding and timing can."""
        pairs = ((name, getattr(self, name), other) for name, other in recomputed or ())
        return [name for name, a, b in pairs if a and b and max(a / b, b / a) > _MOST_MISCOUNT]


class Request(Strict):
    """A set-up and a workload. `model` and `device` are required, unless other fields describe them."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    why_no_own_runs: ClassVar[str] = ""  # for a subclass that drops the field

    model: Name | None = Field(
        None, description="Catalogue id, Hugging Face id, GGUF file name, Ollama tag or everyday name."
    )
    hf_config: HfConfig = Field(None, description="The config.json of a model that the catalogue lacks.")
    gguf_metadata: GgufMetadata = Field(
        None, description="The keys and values of a GGUF header, for a model that the catalogue lacks."
    )
    model_path: Name | None = Field(
        None, description="The file or folder that the command should load. It is never opened."
    )
    params_b: float | None = bounded(
        0.001, 20_000, "Billions of parameters, for a model that the catalogue lacks."
    )
    active_params_b: float | None = bounded(
        0.001, 20_000, "Billions of parameters active for each token (mixture of experts)."
    )
    quant: Name | None = Field(
        None, description="Quant name. Default: the one in the model's name, else the engine's usual one."
    )
    bpw: float | None = bounded(0.5, 33, "Exact bits per weight, over the whole file.")
    model_bytes: int | None = bounded(10**5, 10**14, "Exact size of the weights, in bytes.")
    vision: bool | None = Field(
        None, description="The vision projector is loaded. Default: only where the engine always loads it."
    )

    device: Name | None = Field(
        None,
        description="Catalogue id or name: `RTX 4090`, `2x 3090`, `M4 Max 64GB`, a CPU. Also spelled `gpu`.",
    )
    device_count: int | None = bounded(1, MAX_DEVICES, "How many of the device.")
    device_memory_gb: float | None = bounded(0.25, 32_768, "Installed memory of each device, as sold.")
    usable_memory_gb: float | None = bounded(
        0.1, 32_768, "What the engine may take on each device, where the platform's default was changed."
    )
    power_limit_w: float | None = bounded(1, 5_000, "Power cap of each device, in watts.")
    bandwidth_gbs: float | None = bounded(
        1, 100_000, "Memory bandwidth of each device; overrides the catalogue."
    )
    fp16_tflops: float | None = bounded(
        0.005, 100_000, "Dense FP16 rate of each device; overrides the catalogue."
    )

    cpu: Name | None = Field(None, description="The host's processor.")
    threads: int | None = bounded(1, 4_096, "CPU threads that the engine uses.")
    ram: Name | None = Field(None, description="The host's memory, such as `64GB DDR5-6000 2ch`.")
    ram_gb: float | None = bounded(0.25, 65_536, "The host's memory size.")
    ram_bandwidth_gbs: float | None = bounded(1, 10_000, "The host's rated bandwidth.")
    os: Annotated[OperatingSystem | None, BeforeValidator(_operating_system)] = Field(
        None, description="Sets usable memory and the command's syntax. Default: macos on a Mac, else linux."
    )

    engine: Name | None = Field(
        None, description="llama.cpp, ollama, mlx, vllm, sglang, ... Default: suits the quant and the device."
    )
    backend: Annotated[Backend | None, BeforeValidator(_backend)] = Field(
        None, description="Default: the device's usual one."
    )
    engine_version: Name | None = Field(
        None, description="A build or release, such as `b4753` or `0.6.3`. Ignored if it cannot be dated."
    )
    as_of: datetime.date | None = Field(None, description="Predict for the software of this date.")

    context: int | None = bounded(
        1, MAX_TOKENS, "Tokens allocated for each sequence. Default 4,096, or what the workload needs."
    )
    depth: int | None = bounded(
        0, MAX_TOKENS, "Tokens in the context before the prompt. With only `context` given, it is full."
    )
    prompt_tokens: int | None = bounded(0, MAX_TOKENS, "Default 512. 0 has no prefill.")
    output_tokens: int | None = bounded(0, MAX_TOKENS, "Default 128.")
    decode_depth: int | None = bounded(
        0,
        MAX_TOKENS,
        "Tokens in the context when generation starts. Default `depth + prompt_tokens`; "
        "llama-bench times the two apart, and starts at `depth`.",
    )
    batch: float | None = bounded(
        1, MAX_BATCH, "Sequences decoded at once (not llama.cpp's -b); a mean may be fractional. Default 1."
    )

    kv_type: Name | None = Field(None, description="Cache type in any engine's spelling: f16, q8_0, fp8, ...")
    flash_attention: bool | None = Field(None, description="Default: on.")
    ubatch: int | None = bounded(1, 262_144, "Prompt tokens processed in one pass.")
    split: Annotated[Split | None, BeforeValidator(lowered)] = Field(
        None, description="How several devices share the model. Default: the engine's own."
    )
    gpu_layers: int | None = bounded(
        -1, 100_000, "Force llama.cpp's -ngl. 0 runs on the CPU, and -1 means all."
    )
    cpu_moe_layers: int | None = bounded(
        0, 100_000, "Force the experts of this many layers into host memory."
    )
    speculative: bool | None = Field(None, description="A draft model, MTP or n-gram lookup is in use.")
    accepted_length: float | None = bounded(1, 256, "Mean tokens accepted in a speculative step.")
    speculative_method: Annotated[SpeculativeMethod | None, BeforeValidator(_speculative_method)] = Field(
        None, description="What drafts the tokens. Default: the best that the model and the engine have."
    )
    draft_tokens: int | None = bounded(
        1, 255, "Tokens drafted in a step. Default: the method's usual number."
    )
    acceptance_rate: Annotated[float | None, BeforeValidator(_share)] = bounded(
        0, 1, "The share of drafted tokens that are accepted."
    )
    draft_model: Name | None = Field(
        None, description="The small model that drafts. It implies the method `draft`."
    )
    eager: bool | None = Field(None, description="CUDA graphs are off, as under vLLM's `--enforce-eager`.")

    own_runs: "tuple[OwnRun, ...] | None" = Field(
        None,
        max_length=MAX_OWN_RUNS,
        description=f"Up to {MAX_OWN_RUNS} `/check` bodies measured on this machine, to predict for it.",
    )

    @model_validator(mode="before")
    @classmethod
    def _as_given(cls, given: Any, info: ValidationInfo) -> Any:
        if type(given) is not dict and not isinstance(given, Mapping):
            return given
        if info.context in (None, cls):
            fields = json_values(cls, given)
        else:  # inside a record, where release 0.1.0 stored NUL. The database's own text gets the same mark.
            fields = {name: v.replace("\0", "\ufffd") if type(v) is str else v for name, v in given.items()}
        if "gpu" in fields:
            gpu = fields.pop("gpu")
            if fields.get("device") is None:
                fields["device"] = gpu
            elif gpu is not None and gpu != fields["device"]:
                raise ValueError("`gpu` is another name for `device`: give only one")
        if OWN_RUNS in fields and (runs := fields.pop(OWN_RUNS)) is not None:
            if cls.why_no_own_runs:
                raise InputError(OWN_RUNS, cls.why_no_own_runs)
            fields[OWN_RUNS] = _own_runs(runs)
        return fields


class ReportedRun(Request):
    """A request plus what the run measured."""

    measured: Measured = Field(description="What the run reported.")
    recomputed: Measured | None = Field(
        None, description="The same figures, worked out from the run's own token counts and times."
    )
    kv_offload: bool | None = Field(
        None, description="False if the cache was kept in host RAM, as by llama.cpp's `--no-kv-offload`."
    )
    external_id: Name | None = Field(None, description="Your own id for the run. It is only passed back.")


class OwnRun(ReportedRun):
    """A run on the machine in question. Hardware and engine fields that it leaves out are the request's."""

    own_runs: ClassVar[None] = None  # type: ignore[misc]
    why_no_own_runs = "An own run cannot have own runs: list them all in the request."


def _own_runs(given: object) -> list[OwnRun] | None:
    """One run stands for a list of one. `given` is decoded JSON, or a model."""
    items = [given] if isinstance(given, dict | Strict) else given
    if not isinstance(items, list):
        raise InputError(OWN_RUNS, "Expected a list of runs, each a `/check` body.")
    if len(items) > MAX_OWN_RUNS:
        raise InputError(OWN_RUNS, f"Give at most {MAX_OWN_RUNS} runs, not {len(items):,}.")
    runs = []
    for index, item in enumerate(items):
        try:
            if not isinstance(item, dict | Strict):
                raise InputError("", "Expected a JSON object: a `/check` body.")
            if isinstance(item, dict) and (loose := [name for name in Measured.model_fields if name in item]):
                raise InputError(
                    loose[0], f'A figure goes inside `measured`: {{"measured": {{"{loose[0]}": ...}}}}.'
                )
            runs.append(OwnRun.parse(item.stated() if isinstance(item, Strict) else item))
        except InputError as error:
            raise within(f"{OWN_RUNS}.{index}", error) from None
    if (size := json_size(runs)) > MAX_OWN_RUNS_BYTES:
        message = f"The runs may take {MAX_OWN_RUNS_BYTES:,} bytes, not {size:,}: name their models instead."
        raise InputError(OWN_RUNS, message)
    return runs or None


Request.model_rebuild()
ReportedRun.model_rebuild()

"""From a request's names and defaults to one concrete set-up."""

import datetime
import math
from dataclasses import dataclass, replace
from functools import lru_cache

from tokcast.models.catalogue import Catalogue, Device, ModelShape, Quant
from tokcast.models.engines import (
    ENGINES,
    Engine,
    choose_backend,
    find_engine,
    kv_cache_type,
    running_as,
    usual_engine,
)
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.estimated_shape import shape_from_params
from tokcast.models.hardware import Host, Rig, build_host, build_rig
from tokcast.models.hf_config import shape_from_hf_config
from tokcast.models.names import Names, parse_ram
from tokcast.models.names.matches import ModelMatch, Ram, Unit
from tokcast.models.releases import release_date
from tokcast.models.request import Request
from tokcast.models.weights import Weights, weigh
from tokcast.models.workload import Workload, resolve_workload

_FLASH_BY_DEFAULT_SINCE = datetime.date(2025, 8, 30)  # llama.cpp's switch to `auto`
_NO_RAM = Ram()


@dataclass(slots=True)
class Setup:
    shape: ModelShape
    trained_context: int | None
    weights: Weights
    rig: Rig
    larger_rigs: tuple[float, ...]  # other memory sizes sold, to try when none was stated
    host: Host
    engine: Engine
    backend: str
    split: str
    software_date: datetime.date | None  # None: current
    work: Workload
    kv_type: str
    kv_bytes: float
    flash_attention: bool
    ubatch: int
    request: Request
    assumptions: list[str]


@lru_cache(maxsize=256)
def _described_device(name: str, memory_gb: float, on_cpu: bool) -> Device:
    """Its bandwidth and rates stay in the request, so fitted effects cannot depend on them."""
    kind = "cpu" if on_cpu else "discrete"
    return Device(name, name, kind=kind, memory_gb=(memory_gb,), has_matrix_units=not on_cpu)


_estimated_shape = lru_cache(maxsize=256)(shape_from_params)


class Resolver:
    def __init__(self, catalogue: Catalogue) -> None:
        self.names = Names(catalogue)

    def resolve(self, request: Request) -> Setup:
        notes: list[str] = []
        model = self._model(request, notes)
        units = self._units(request, notes)
        lead = units[0].device
        engine, quant = self._engine_and_quant(request, model, lead, notes)
        weights = self._weights(request, model.shape, quant, engine, notes)

        mixed_vendors = len(units) > 1 and any(unit.device.vendor != lead.vendor for unit in units)
        backend = choose_backend(request.backend, engine, lead, mixed_vendors)
        if request.gpu_layers == 0:
            backend = "cpu"
        host = self._host(request, units, backend, notes)
        split = _split(request, model.shape, engine, len(units) if backend != "cpu" else 1, notes)
        if split == "none" and len(units) > 1 and backend != "cpu":
            notes.append(f"With split=none, only one of the {len(units)} devices is used.")
            units = units[:1]
        rig, larger_rigs = _rig(request, units, host, backend, notes)

        work = resolve_workload(request, paged=engine.family == "serving")
        trained_context = model.max_context or model.shape.max_context
        if work.fills_context and work.depth:
            notes.append(f"The context is taken as full: speeds are at a depth of {work.depth:,} tokens.")
        if trained_context and max(request.context or 0, work.used_tokens) > trained_context:
            notes.append(
                f"The context is past the {trained_context:,} tokens that this model was trained for."
            )

        date = _software_date(request, engine, notes)
        kv_type, kv_bytes, kv_guess = kv_cache_type(request.kv_type or "f16")
        if kv_guess:
            notes.append(kv_guess)
        flash = request.flash_attention
        if flash is None:
            old_default = engine.kernels == "llamafile" or (date and date < _FLASH_BY_DEFAULT_SINCE)
            flash = engine.family != "ggml" or kv_bytes < 2 or not old_default
        return Setup(
            model.shape,
            trained_context,
            weights,
            rig,
            larger_rigs,
            host,
            engine,
            backend,
            split,
            date,
            work,
            kv_type,
            kv_bytes,
            flash,
            request.ubatch or _usual_ubatch(engine, rig),
            request,
            notes,
        )

    def _model(self, request: Request, notes: list[str]) -> ModelMatch:
        if request.hf_config is not None:
            return ModelMatch(shape_from_hf_config(request.hf_config, request.model))
        params_b, active_b = request.params_b, request.active_params_b
        if params_b and active_b and active_b > params_b:
            raise InputError("active_params_b", f"This cannot exceed `params_b`, which is {params_b:g}.")
        if request.model is not None:
            try:
                match = self.names.model(request.model)
            except UnknownNameError:
                if params_b is None:
                    raise
            else:
                # Stated counts differ with vision towers and tied tables, but not by this much.
                if params_b is None or 0.6 < params_b / match.shape.params_b < 1.7:
                    notes += match.assumptions
                    if match.shape.basis == "unverified":
                        notes.append(
                            f"The dimensions of {match.shape.id} are not verified against its config."
                        )
                    return match
        if params_b is None:
            raise UnknownNameError("model", "Required: name a model, or give `hf_config` or `params_b`.")
        label = f'"{request.model}"' if request.model else "The model"
        notes.append(
            f"{label} is taken as a typical model of {params_b:g}B parameters, so its cache size is a guess and "
            "the interval is wider. `hf_config` gives the exact shape."
        )
        return ModelMatch(_estimated_shape(params_b, active_b, request.model))

    def _units(self, request: Request, notes: list[str]) -> tuple[Unit, ...]:
        name, memory_gb = request.device, request.device_memory_gb
        on_cpu = request.backend == "cpu" or request.gpu_layers == 0
        try:
            if name is not None:
                match = self.names.devices(name, memory_gb)
            elif request.cpu is not None and on_cpu:
                match = self.names.cpu(request.cpu)
            else:
                raise UnknownNameError(
                    "device", "Required: name a device, or give `bandwidth_gbs` and `device_memory_gb`."
                )
            units = match.units
            notes += match.assumptions
        except UnknownNameError:
            if request.bandwidth_gbs is None or memory_gb is None:
                raise
            units = (Unit(_described_device(name or "described device", memory_gb, on_cpu)),)
            rate = (
                "" if request.fp16_tflops else " Its compute rate is a guess: give `fp16_tflops` for prefill."
            )
            label = f'"{name}" is not in the catalogue, and' if name else "The device"
            notes.append(f"{label} is predicted from its bandwidth and memory alone.{rate}")

        count = request.device_count
        if count is None or count == len(units):
            return units
        if len(units) > 1 and count > 1:
            raise InputError("device_count", f'"{name}" names {len(units)} devices, but this says {count}.')
        if len(units) > 1:
            notes.append(f'"{name}" names {len(units)} devices, so device_count=1 was taken as one such set.')
        return units * count

    def _engine_and_quant(
        self, request: Request, model: ModelMatch, device: Device, notes: list[str]
    ) -> tuple[Engine, Quant]:
        engine = find_engine(request.engine) if request.engine else None
        hint = engine.family if engine else "mlx" if device.vendor == "Apple" else None
        hint = {"ggml": "gguf", "eager": "serving"}.get(hint or "", hint)
        quant = None
        if name := request.quant or model.quant:
            match = self.names.quant(name, hint)
            quant = match.quant
            notes += match.assumptions

        if engine is None:
            engine = usual_engine(quant, device)
            if request.engine:
                notes.append(
                    f'Engine "{request.engine}" is not known: it is predicted generically, as {engine.name}.'
                )
                engine = running_as(engine, request.engine, False)
        elif engine.name in ("lmstudio", "ollama") and quant and quant.family == "mlx":
            engine = running_as(ENGINES["mlx"], engine.name, True)
        if quant is None:
            native = model.shape.native_quant
            usual = native if native == "MXFP4" or not engine.default_quant else engine.default_quant
            quant = self.names.quant("BF16" if usual == "F32" else usual, hint).quant
            notes.append(
                f"No quant was given: {quant.name} is the usual one for this model on {engine.name}."
            )
        elif quant.family != "fp" and (quant.family == "gguf") != (engine.family == "ggml") and engine.known:
            if quant.family != "other":
                notes.append(f"{quant.name} is not a native format of {engine.name}, which may not load it.")
        return engine, quant

    def _weights(
        self, request: Request, shape: ModelShape, quant: Quant, engine: Engine, notes: list[str]
    ) -> Weights:
        params = shape.params_b * 1e9
        file_bytes = request.model_bytes or (request.bpw * params / 8 if request.bpw else None)
        if file_bytes is None and quant.typical_bpw is None:
            notes.append(
                f"Files of {quant.name} vary in size: give `model_bytes` or `bpw` for the exact one."
            )
        elif file_bytes and not 0.5 <= file_bytes * 8 / params <= 66:
            raise InputError(
                "model_bytes",
                f"{file_bytes:,.0f} bytes is {file_bytes * 8 / params:.3g} bits for each of {shape.id}'s "
                f"{shape.params_b:g}B weights. Is it in bytes, and for the whole model?",
            )
        return weigh(shape, quant, engine.family == "ggml", file_bytes)

    def _host(self, request: Request, units: tuple[Unit, ...], backend: str, notes: list[str]) -> Host:
        lead, cpu, sockets = units[0].device, None, 1
        if lead.kind != "discrete":
            cpu, sockets = lead, len(units) if lead.kind == "cpu" else 1
        elif request.cpu:
            try:
                match = self.names.cpu(request.cpu)
                cpu, sockets = match.units[0].device, len(match.units)
                notes += match.assumptions
            except UnknownNameError:
                notes.append(
                    f'Host CPU "{request.cpu}" is not in the catalogue: a typical desktop is assumed.'
                )
        ram = parse_ram(request.ram) if request.ram else _NO_RAM
        if request.ram and ram == _NO_RAM:
            notes.append(
                f'RAM "{request.ram}" was not understood and is ignored: write it as "64GB DDR5-6000 2ch".'
            )
        host = build_host(cpu, sockets, ram, request.ram_gb, request.ram_bandwidth_gbs, request.threads)
        if request.bandwidth_gbs and backend == "cpu" and lead.kind != "discrete":
            return replace(host, bandwidth_gbs=request.bandwidth_gbs * sockets)
        return host


def _split(request: Request, shape: ModelShape, engine: Engine, count: int, notes: list[str]) -> str:
    if count == 1:
        return "none"
    split = request.split or engine.default_split
    if split == "tensor" and engine.family == "serving" and shape.heads:
        kv_heads = max(shape.kv_heads, 1)
        if shape.heads % count or (not shape.mla_kv_rank and kv_heads % count and count % kv_heads):
            reason = (
                f"{shape.heads} attention heads and {kv_heads} KV heads do not divide among {count} devices"
            )
            if request.split:
                raise InputError("split", f"Tensor parallelism cannot work here: {reason}.", ["pipeline"])
            notes.append(f"Pipeline parallelism is used instead of tensor parallelism, because {reason}.")
            return "pipeline"
    return split


def _sold_size(stated_gb: float | None, device: Device) -> float:
    if stated_gb is None:
        if not device.memory_gb:
            raise InputError(
                "device_memory_gb", f"The memory of the {device.name} is not known: please give it."
            )
        return device.memory_gb[0]
    # Drivers report a few percent less than the size sold.
    return next((size for size in device.memory_gb if 0.92 * size <= stated_gb <= size), stated_gb)


def _rig(
    request: Request, units: tuple[Unit, ...], host: Host, backend: str, notes: list[str]
) -> tuple[Rig, tuple[float, ...]]:
    lead = units[0].device
    stated_gb = request.device_memory_gb
    if lead.kind != "discrete":
        stated_gb = stated_gb or units[0].memory_gb or host.ram_gb
    if backend == "cpu":
        ram_gb = stated_gb if lead.kind != "discrete" else host.ram_gb
        if ram_gb is None and lead.kind == "unified":
            ram_gb = lead.memory_gb[-1] if lead.memory_gb else None
        tflops = request.fp16_tflops if lead.kind == "cpu" else None
        return build_rig((lead,), (ram_gb or math.inf,), host.bandwidth_gbs, tflops), ()

    devices = tuple([unit.device for unit in units])
    if any(device.kind == "cpu" for device in devices):
        raise InputError("device", "A CPU cannot be one of several devices: name it in `cpu`.")
    sizes = tuple([_sold_size(stated_gb or unit.memory_gb, unit.device) for unit in units])
    bandwidth_gbs = request.bandwidth_gbs
    if (
        lead.kind == "unified"
        and lead.segment == "laptop"
        and host.bandwidth_basis in ("stated", "described")
    ):
        bandwidth_gbs = (
            bandwidth_gbs or host.bandwidth_gbs
        )  # an integrated GPU runs on whatever RAM is fitted
    if bandwidth_gbs is None and lead.bandwidth_basis == "unverified":
        notes.append(f"The catalogue's bandwidth for the {lead.name} is not verified.")
    rig = build_rig(devices, sizes, bandwidth_gbs, request.fp16_tflops)
    unsized = not (stated_gb or units[0].memory_gb or rig.mixed or request.usable_memory_gb)
    return rig, lead.memory_gb[1:] if unsized else ()


def _software_date(request: Request, engine: Engine, notes: list[str]) -> datetime.date | None:
    if request.engine_version:
        if date := release_date(engine.name, request.engine_version):
            return date
        notes.append(f'Engine version "{request.engine_version}" cannot be dated, and is ignored.')
    return request.as_of


def _usual_ubatch(engine: Engine, rig: Rig) -> int:
    # vLLM's server takes 8,192 tokens a step on devices of 70 GB or more, and 2,048 on the others.
    return 2048 if engine.family == "serving" and rig.memory_gb[0] < 70 else engine.ubatch

"""From a request's names and defaults to one concrete set-up."""

import datetime

from tokcast.models import engines
from tokcast.models.catalogue import Catalogue, Device, Quant
from tokcast.models.engines import Engine
from tokcast.models.engines.cache_types import cache_type
from tokcast.models.names import Names
from tokcast.models.names.matches import ModelMatch
from tokcast.models.request import Request
from tokcast.models.resolve.machine import resolve_host, resolve_machine, resolve_rig, resolve_split
from tokcast.models.resolve.model import resolve_model, resolve_weights, stated_quant
from tokcast.models.resolve.setup import Setup
from tokcast.models.resolve.workload import resolve_workload, workload_assumptions


class Resolver:
    def __init__(self, catalogue: Catalogue) -> None:
        self.names = Names(catalogue)

    def resolve(self, request: Request) -> Setup:
        notes: list[str] = []
        model = resolve_model(request, self.names, notes)
        machine = resolve_machine(request, self.names, notes)
        shape, units = model.shape, machine.units
        lead = units[0].device
        engine, quant = self._engine_and_quant(request, model, lead, notes)
        weights, rules = resolve_weights(request, shape, quant, engine, notes), engine.rules

        mixed_vendors = len(units) > 1 and any(unit.device.vendor != lead.vendor for unit in units)
        backend = engines.choose_backend(request.backend, engine, lead, mixed_vendors)
        if request.gpu_layers == 0:
            backend = "cpu"
        if request.backend not in (None, backend):
            notes.append(f"Everything runs on the CPU, so backend={request.backend} is ignored.")
        host = resolve_host(request, self.names, units, backend, notes, machine)
        count = 1 if backend == "cpu" else len(units)
        split = resolve_split(request, shape, engine, count, notes)
        if split == "none" and count > 1:
            notes.append(f"With split=none, only the first of the {count} devices is used.")
            units = units[:1]
        rig, larger_rigs = resolve_rig(request, units, host, backend, notes, machine)
        if (rules.paged or split == "data") and min(rig.memory_gb) < max(rig.memory_gb):
            notes.append("Every device gets an equal part, so each counts as the smallest one.")

        trained_context = model.max_context or shape.max_context
        work = resolve_workload(request, rules.paged, trained_context)
        notes += workload_assumptions(request, work, trained_context)
        notes += rules.own_defaults(request, rig, work.context, trained_context)
        notes += _speculation_notes(request)
        date = _software_date(request, engine, notes)
        kv_type = request.kv_type or "f16"
        small_cache = cache_type(kv_type, engine, shape, True).element_bytes < 2
        flash = rules.flash_attention(request.flash_attention, split, date, small_cache, notes)
        cache = cache_type(kv_type, engine, shape, flash)
        notes += cache.assumptions
        return Setup(
            shape=shape,
            trained_context=trained_context,
            weights=weights,
            rig=rig,
            larger_rigs=larger_rigs,
            host=host,
            engine=engine,
            backend=backend,
            split=split,
            software_date=date,
            work=work,
            kv_type=cache.name,
            kv_bytes=cache.element_bytes,
            flash_attention=flash,
            ubatch=request.ubatch or rules.usual_ubatch(engine, rig),
            request=request,
            assumptions=tuple(notes),
            quant_in_name=model.quant,
            checkpoint=model.checkpoint,
            os=request.os or machine.os or ("macos" if lead.vendor == "Apple" else "linux"),
            variants=machine.variants,
        )

    def _engine_and_quant(
        self, request: Request, model: ModelMatch, device: Device, notes: list[str]
    ) -> tuple[Engine, Quant]:
        engine = engines.find_engine(request.engine) if request.engine else None
        hint = engine.rules.quant_family if engine else "mlx" if device.vendor == "Apple" else None
        quant = stated_quant(request, self.names, model, hint, engine, notes)
        if engine is None:
            engine = engines.usual_engine(quant, device)
            if name := request.engine:
                notes.append(f'Engine "{name}" is not known: it is predicted generically, as {engine.name}.')
                engine = engines.running_as(engine, name, False)
        elif engine.program.runs_mlx and quant and quant.family == "mlx":
            engine = engines.running_as(engines.ENGINES["mlx"], engine.name, True)

        if quant is None:
            native = model.shape.native_quant
            usual = native if native == "MXFP4" or not engine.default_quant else engine.default_quant
            quant = self.names.quant("BF16" if usual == "F32" else usual, hint).quant
            default = f"{quant.name} is the usual one for this model on {engine.name}"
            notes.append(f"No quant was given: {default}.")
        elif engine.known and not engine.rules.loads(quant):
            notes.append(f"{quant.name} is not a native format of {engine.name}, which may not load it.")
        return engine, quant


def _software_date(request: Request, engine: Engine, notes: list[str]) -> datetime.date | None:
    if not (version := request.engine_version):
        return request.as_of
    date = engines.release_date(engine.name, version)
    if date is None:
        notes.append(f'Engine version "{version}" cannot be dated, and is ignored.')
    elif request.as_of:
        notes.append(f'Engine version "{version}" dates from about {date}, so `as_of` is ignored.')
    return date or request.as_of


def _speculation_notes(request: Request) -> list[str]:
    if request.speculative is False:
        return ["`speculative` is false, so `accepted_length` is ignored."] if request.accepted_length else []
    if request.speculative or request.accepted_length:
        return ["The memory of a draft model or draft layer is not counted."]
    return []

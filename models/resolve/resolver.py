"""From a request's names and defaults to one concrete set-up."""

import datetime
import re

from tokcast.models import engines
from tokcast.models.catalogue import Catalogue, Device, ModelShape
from tokcast.models.catalogue.checkpoints import Checkpoint
from tokcast.models.engines import Engine
from tokcast.models.engines.cache_types import cache_type
from tokcast.models.errors import InputError
from tokcast.models.names import Names
from tokcast.models.request import Request
from tokcast.models.resolve.computers import Computers
from tokcast.models.resolve.draft import Target, resolve_draft
from tokcast.models.resolve.engine import catalogue_name, choose_engine, find_refusal, format_notes
from tokcast.models.resolve.machine import resolve_split
from tokcast.models.resolve.model import resolve_model
from tokcast.models.resolve.parallel import count_nodes, node_notes, tensor_size
from tokcast.models.resolve.quant import resolve_weights
from tokcast.models.resolve.setup import Setup
from tokcast.models.resolve.system import os_notes
from tokcast.models.resolve.workload import engine_workload, workload_assumptions
from tokcast.models.units import GIB
from tokcast.models.work import checkpoint

_VERSION_IN_NAME = re.compile(r"[ =@:(-]v?(b\d{4,5}|\d+\.\d[\w.]*)")  # vLLM 0.11, llama.cpp b4753


class Resolver:
    def __init__(self, catalogue: Catalogue) -> None:
        self.names = Names(catalogue)
        self._computers = Computers(self.names)

    def resolve(self, request: Request) -> Setup:
        checkpoint()
        notes: list[str] = []
        model = resolve_model(request, self.names, notes)
        computer = self._computers.of(request)
        notes += computer.assumptions
        shape, platform, os = model.shape, computer.platform, computer.platform.os
        engine, quant = choose_engine(request, self.names, model, platform, notes)
        weights, rules = resolve_weights(request, shape, quant, engine, notes, model), engine.rules

        backend = platform.backend(engine)
        host, rig, larger_rigs, part_notes = computer.parts(request, backend)
        notes += part_notes
        count = 1 if backend == "cpu" else len(platform.devices)
        split, shards = _split(request, shape, engine, count, notes)
        nodes = count_nodes(rig, engine)
        notes += node_notes(rig, nodes, split, shards)
        working = (host.cpu,) if backend == "cpu" and host.cpu else rig.devices
        in_use = platform if working == platform.devices else platform._replace(devices=working)
        refusal = find_refusal(in_use, engine, quant, shape.family, self.names)
        date = _software_date(request, engine, notes)
        if refusal is None:
            notes += os_notes(os, engine, rig.lead, backend) + format_notes(engine, quant, date)

        trained_context = model.max_context or shape.max_context
        work = engine_workload(request, engine, trained_context)
        notes += workload_assumptions(request, work, trained_context, engine)
        notes += rules.own_defaults(request, rig, work.context, trained_context)
        projector_bytes = _projector_bytes(request, model.checkpoint, engine, notes)
        draft_quant = self.names.catalogue.quants[rules.draft_quant]
        target = Target(shape, weights, model.checkpoint, engine, self.names, draft_quant)
        draft = resolve_draft(request, target, split, notes)
        eager = _is_eager(request, engine, notes)
        kv_type = request.kv_type or "f16"
        small_cache = cache_type(kv_type, engine, shape, True, backend).element_bytes < 2
        flash = rules.flash_attention(request.flash_attention, split, date, small_cache, notes)
        cache = cache_type(kv_type, engine, shape, flash, backend)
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
            ubatch=request.ubatch or rules.usual_ubatch(engine, rig, date),
            request=request,
            assumptions=tuple(notes),
            quant_in_name=model.quant,
            checkpoint=model.checkpoint,
            os=os,
            os_is_stated=bool(request.os or computer.named.os),
            projector_bytes=projector_bytes,
            draft=draft,
            variants=computer.named.variants,
            refusal=refusal,
            tensor_size=shards if 1 < shards < rig.count else None,
            nodes=nodes,
            named_quant=catalogue_name(self.names, model.quant, engine),
            eager=eager,
            prompt_setup=self._prompt_setup(request, engine, platform.devices[0]),
        )

    def _prompt_setup(self, request: Request, engine: Engine, device: Device) -> Setup | None:
        """A card that holds no layer is still sent the weights, to multiply a long prompt."""
        is_idle_card = request.gpu_layers == 0 and request.backend != "cpu" and device.kind == "discrete"
        if not (is_idle_card and engine.rules.uploads_for_prompt):
            return None
        try:
            on_gpu = self.resolve(request.replace(gpu_layers=1))
        except InputError:
            return None
        return on_gpu if on_gpu.refusal is None and on_gpu.engine is engine else None


def _split(
    request: Request, shape: ModelShape, engine: Engine, count: int, notes: list[str]
) -> tuple[str, int]:
    """How the devices divide the model, and how many of them share each layer."""
    group = tensor_size(shape, engine, count, request.split)
    if group == 1:  # no group divides the heads, so the engine's rule is given all of them
        group = count
    split = resolve_split(request, shape, engine, group, notes)
    return split, group if split in ("tensor", "row") else 1


def _software_date(request: Request, engine: Engine, notes: list[str]) -> datetime.date | None:
    in_name = _VERSION_IN_NAME.search(request.engine) if request.engine and engine.known else None
    if not (version := request.engine_version or (in_name and in_name[1])):
        return request.as_of
    date = engines.release_date(engine.name, version)
    if date is None and engines.is_current(engine.name, version):
        taken = "`as_of` dates it" if request.as_of else "it is taken as current"
        notes.append(f'Engine version "{version}" is newer than any on record, so {taken}.')
    elif date is None:
        notes.append(f'Engine version "{version}" cannot be dated, and is ignored.')
    elif request.as_of:
        notes.append(f'Engine version "{version}" dates from about {date}, so `as_of` is ignored.')
    return date or request.as_of


def _projector_bytes(request: Request, checkpoint: Checkpoint, engine: Engine, notes: list[str]) -> float:
    size_bytes, always = checkpoint.projector_bytes, engine.rules.always_loads_projector and engine.known
    if request.vision and not (size_bytes or checkpoint.has_vision):
        notes.append("No vision projector is known for this model, so `vision` adds no memory.")
    if not (size_bytes and (request.vision or always)):
        return 0.0
    size = f"{'an estimated ' * checkpoint.projector_is_estimate}{size_bytes / GIB:,.1f} GiB"
    why = "" if request.vision else f", because {engine.title} always loads it"
    notes.append(f"The vision projector of this model is counted, at {size}{why}.")
    return size_bytes


def _is_eager(request: Request, engine: Engine, notes: list[str]) -> bool:
    if request.eager and not engine.uses_graphs:
        notes.append(
            f"`eager` is a setting of vLLM, SGLang and TensorRT-LLM, so it is ignored on {engine.title}."
        )
    return bool(request.eager and engine.uses_graphs)

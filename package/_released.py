"""Where the Python names of release 0.1.0 are now. Importing this module makes their old paths import."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from operator import attrgetter
from types import ModuleType
from typing import Any, TypeVar, cast

_Class = TypeVar("_Class", bound=type)

# Modules that moved into a folder, and kept their names. Paths are under `tokcast`.
_FOLDERS = {
    "models.catalogue": "estimated_shape gguf_config gguf_header hf_config hf_fields hf_layers hf_mixers "
    "model_files",
    "models.engines": "cache_types",
    "models.resolve": "hardware machine setup weights workload",
    "models.memory": "fit_notes layout placement search",
    "models.speed": "cases ceiling correction efficiency evidence intervals quantities roofline timing trees",
    "training.data": "corpus_files dataset export record submitted",
    "training.fit": "calibrate effects fit_roofline fit_trees promotion train",
    "training.evaluation": "check_evaluation evaluate holdouts plots report scoring slices",
}
_LIMITS = [f"MOST_RUNS_A_{each}" for each in ("SENDER", "SETUP", "NEW_DEVICE", "KNOWN_DEVICE")]
# Names that left their module: by old module, where each is now.
_NAMES = {
    "app.inputs": {"models.field_values": "FieldKinds"},
    "models.budget": {
        "models.catalogue.usable_memory": "os_reserve_gb usable_bytes visible_bytes",
        "models.engines.family": "Budget",
        "models.memory.allocation": "budget",
    },
    "models.cases": {"training.data.dataset": "CaseTable tabulate"},
    "models.check.allowances": {"_adapters": "QUANT_LADDERS"},
    "models.commands": {"_adapters": "command_line"},
    "models.correction": {"_adapters": "feature_table"},
    "models.efficiency": {"models.speed.traits": "Scales Traits describe"},
    "models.guide.price_cells": {"models.sniffing": "day_comes_first read_date"},
    "models.guide.price_sheet": {"models.guide.price_sheet": "read_sheet"},
    "models.guide.prices": {"models.guide.price_sheet": "read_prices"},
    "models.intervals": {"models.speed.doubts": "NOVELTIES novelty spread_features support_keys widening"},
    "models.machine": {"_adapters": "resized_rig resolve_units", "models.resolve.host": "resolve_host"},
    "models.memory": {
        "models.engines.family": "Buffer sampler_bytes",
        "models.memory.allocation": "MemoryModel",
        "_adapters": "cache_copies pipelining_bytes",
    },
    "models.names.device_words": {"_adapters": "without_noise"},
    "models.names.lineage": {"_adapters": "OLLAMA_LATEST"},
    "models.releases": {"models.engines": "release_date"},
    "models.setup": {"models.resolve.resolver": "Resolver"},
    "training.calibrate": {"_adapters": "calibrate_speculation fold_of_each"},
    "training.train": {"training.data.dataset": "Array"},
    "training.submitted": {"training.data.submitted": " ".join(_LIMITS)},
}
# Renamed names and fields, old to new. A rate now ends in `_per_s`, since `_s` is seconds.
_RENAMED = {
    "lean_share": "min_bytes_share",
    "starvation": "power_deficit",
    "prediction": "forecast",
    "read_sheet": "read_prices",
    "peak_ops_s": "peak_ops_per_s",
    **{f"{of}bytes_s": f"{of}bytes_per_s" for of in ("", "peak_", "link_", "pcie_", "host_")},
    **{f"{of}_flops_s": f"{of}_flops_per_s" for of in ("matrix", "half", "vector", "host")},
    **{name: name.replace("_A_", "_PER_") for name in _LIMITS},
}
# `Factors` takes these by position. Factors declared since come after them.
FACTOR_ORDER = (
    "decode stream expert_stream unpack batched small_batch expert_batched expert_spread kv_read attend "
    "attend_latency_s state layer_s routing_s recurrent_s step_s sequence_s reduce_s link hop_s "
    "core_s_per_gb fabric_s_per_gb host host_stream host_core_s_per_gb host_unpack host_sync_s stall prefill "
    "matmul rescale expert_matmul tile_tokens expert_tile prefill_stream activations prefill_attend scores "
    "mask_s scan pass_layer_s request_s prefill_link pipeline upload"
)

_MOVED = {
    f"{folder.partition('.')[0]}.{name}": f"{folder}.{name}"
    for folder, names in _FOLDERS.items()
    for name in names.split()
}


def takes_released_fields(cls: _Class) -> _Class:
    """Lets a class be read and built by its renamed fields' old names too."""
    renamed = {old: new for old, new in _RENAMED.items() if new in cls.__annotations__}

    def renaming(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*values: Any, **named: Any) -> Any:
            by_old_name = {new: named.pop(old) for old, new in renamed.items() if old in named}
            return method(*values, **named | by_old_name)

        return call

    for name in ("__new__", "_replace") if issubclass(cls, tuple) else ("__init__",):
        setattr(cls, name, renaming(getattr(cls, name)))
    for old, new in renamed.items():
        setattr(cls, old, getattr(cls, old, property(attrgetter(new))))
    return cls


def serve_old_names(path: str) -> None:
    """Give a module the names that left it. Each is imported when it is asked for."""
    module, moved = sys.modules[path], _NAMES.get(path.removeprefix("tokcast."), {})
    homes = {name: home for home, names in moved.items() for name in names.split()}

    def old_name(name: str) -> Any:
        if name == "__all__":  # for `import *`
            return [name for name in (*vars(module), *homes) if not name.startswith("_")]
        if name not in homes:
            raise AttributeError(f"module {path!r} has no attribute {name!r}")
        return getattr(import_module(f"tokcast.{homes[name]}"), _RENAMED.get(name, name))

    vars(module)["__getattr__"] = old_name


class _OldPaths:
    """The finder and loader of last resort. A moved module's old path gives the module itself."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_old = name.startswith("tokcast.") and name.removeprefix("tokcast.") in _MOVED | _NAMES
        return ModuleSpec(name, cast(Any, self)) if is_old else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if new_path := _MOVED.get(module.__name__.removeprefix("tokcast.")):
            sys.modules[module.__name__] = import_module(f"tokcast.{new_path}")
        serve_old_names(module.__name__)


sys.meta_path.append(_OldPaths())

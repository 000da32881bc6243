"""The changes worth trying: what the request left open, among the settings that its engine has."""

import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from tokcast.models.catalogue.usable_memory import os_reserve_gb
from tokcast.models.engines.family import Settings
from tokcast.models.engines.sources import draft_gguf_source, draft_safetensors_source, holds_mtp
from tokcast.models.engines.support import refusal
from tokcast.models.errors import InputError
from tokcast.models.guide.bounds import Needs
from tokcast.models.memory.placement import place
from tokcast.models.predictor import Predictor
from tokcast.models.request import SpeculativeMethod
from tokcast.models.resolve.draft import is_speculative
from tokcast.models.resolve.setup import Setup
from tokcast.models.tune.precision import Limits, lowest_cache_bytes, smaller_caches, smaller_quants
from tokcast.models.tune.support import Support
from tokcast.models.tune.trials import Axis, Option, Purpose, Trial
from tokcast.models.units import GIB

_LEAST_UBATCH = 128
_DRAFT_TOKENS = (2, 3, 4)  # what nearly all measured runs use
_OTHER_BACKENDS = {"AMD": ("rocm", "vulkan"), "Intel": ("sycl", "vulkan")}  # on NVIDIA, CUDA has no rival
_LEFT_TO_MACOS_GB, _LEFT_TO_MACOS_SHARE = (4, 8), 1 / 8  # the least and the most
_MOST_PLACEMENTS = 6
_ROW = "llama.cpp has deprecated it"
_UNSTATED_BACKEND = "an own run does not give its `backend`, and so would count as a run of this one"


def settings_of(setup: Setup) -> Settings:
    """Another program's settings do not reach the MLX that it hands a model to."""
    engine = setup.engine
    return Settings() if engine.program.runs_mlx and engine.family == "mlx" else engine.program.settings


def raised_limit_gb(size_gb: float) -> int:
    """The most of a Mac's memory that it is wise to let the GPU take."""
    least_gb, most_gb = _LEFT_TO_MACOS_GB
    left_gb = max(min(max(_LEFT_TO_MACOS_SHARE * size_gb, least_gb), most_gb), os_reserve_gb(size_gb))
    return math.floor(size_gb - left_gb)


class OpenSettings:
    """Raises `InputError` for limits that cannot be read, or that a stated field contradicts."""

    def __init__(self, predictor: Predictor, base: Trial, support: Support, limits: Limits) -> None:
        self._predictor, self._base, self._support, self._limits = predictor, base, support, limits
        self._request, self._setup, self._has = base.request, base.setup, settings_of(base.setup)
        self._rules = base.setup.engine.rules

    def all(self) -> list[Option]:
        quants = list(smaller_quants(self._base, self._limits, self._predictor.names))
        lowest_cache_bytes(self._base, self._limits)  # a faulty limit is an error even where it is not needed
        if self._base.forecast.fit.reason:
            return []
        usual = chain(self._caches(), self._flash(), self._ubatches(), self._splits(), self._backends())
        for_room = chain(self._eager(), self._memory_limit(), self._experts_to_host())
        return [*quants, *usual, *self._drafters(), *for_room]

    def on(self, axes: Collection[Axis]) -> list[Option]:
        """Those of a few settings alone, for a caller that knows which can matter."""
        makers = {
            "cache": self._caches,
            "flash": self._flash,
            "ubatch": self._ubatches,
            "split": self._splits,
            "eager": self._eager,
            "limit": self._memory_limit,
        }
        return [option for axis, make in makers.items() if axis in axes for option in make()]

    def _is_open(self, field: str) -> bool:
        return getattr(self._request, field) is None and bool(getattr(self._has, field))

    def _caches(self) -> Iterator[Option]:
        if not self._is_open("kv_type") or self._request.flash_attention is False or self._serves_singly:
            return
        # Where flash attention is off, a small cache switches it on, and would be credited with its gain.
        only_to: Purpose = "" if self._setup.flash_attention else "hold"
        yield from smaller_caches(
            self._base, self._limits, only_to if self._support.has_small_cache else "run"
        )

    @property
    def _serves_singly(self) -> bool:
        """With a quantised cache or a draft model, mlx_lm.server takes one request at a time."""
        return self._setup.engine.family == "mlx" and self._setup.work.batch > 1

    def _flash(self) -> Iterator[Option]:
        if self._is_open("flash_attention") and not self._setup.flash_attention:
            yield Option("flash", {"flash_attention": True})

    @property
    def _may_fit_whole(self) -> bool:
        """With no buffers and an 8-bit cache. This only saves forecasts, so it may say yes too often."""
        if any(self._limits):
            return True
        eight_bits = replace(self._setup, kv_bytes=min(self._setup.kv_bytes, 1.0))
        return Needs.of(eight_bits).whole_bytes <= self._base.forecast.fit.available_gib * GIB

    def _ubatches(self) -> Iterator[Option]:
        """A larger step helps only a prompt that is longer than the usual one. A smaller one frees memory."""
        setup, base = self._setup, self._base
        if not self._is_open("ubatch"):
            return
        usual, sizes = setup.ubatch, [2**power for power in range(7, 15)]
        # Ollama raises its own where memory allows, so there the gain would be on paper.
        raises_own = setup.engine.program.raises_ubatch and base.is_whole
        most = 0 if raises_own else min(self._rules.most_ubatch, 2 * setup.work.prompt_tokens - 1)
        for rung, size in enumerate(size for size in sizes if usual < size <= most):
            yield Option("ubatch", {"ubatch": size}, boldness=2 * rung)
        if not base.is_whole and (self._may_fit_whole or not base.runs):
            least = max(_LEAST_UBATCH, usual // 16, setup.work.batch)
            for rung, size in enumerate(size for size in reversed(sizes) if least <= size < usual):
                yield Option("ubatch", {"ubatch": size}, only_to="hold", boldness=rung)

    def _splits(self) -> Iterator[Option]:
        setup = self._setup
        if not self._is_open("split") or setup.rig.count == 1 or setup.backend == "cpu":
            return
        for split in self._rules.other_splits(setup):
            objection = self._support.split(split)
            if split == setup.split or (split == "none" and self._request.device_count):
                continue
            # Whether a model fits is arithmetic, and needs no measured speed.
            if objection and not self._base.runs:
                yield Option("split", {"split": split}, only_to="run")
            else:
                yield Option("split", {"split": split}, objection=objection)
        if self._rules.offloads and setup.rig.lead.kind == "discrete":
            yield Option("split", {"split": "row"}, objection=_ROW)

    def _backends(self) -> Iterator[Option]:
        """Only for a model that fits: the memory that a backend's driver takes is too rough a figure."""
        setup, devices, quant = self._setup, self._setup.rig.devices, self._setup.weights.quant
        has_choice = setup.backend != "cpu" and setup.os != "macos" and len({d.vendor for d in devices}) == 1
        if not (self._is_open("backend") and has_choice and self._base.is_whole):
            return
        if any(map(self._rules.needs_vulkan, devices)):
            return
        is_unstated = any(run.backend is None for run in self._request.own_runs or ())
        for backend in _OTHER_BACKENDS.get(setup.rig.lead.vendor, ()):
            refused = refusal(setup.engine, devices, backend, setup.os, quant, setup.shape.family)
            if backend != setup.backend and not refused:
                objection = _UNSTATED_BACKEND if is_unstated else self._support.backend(backend)
                yield Option("backend", {"backend": backend}, objection=objection)

    def _drafters(self) -> Iterator[Option]:
        """The model's own MTP layers, or a small relative. Lookup's gain is only assumed, and the other
        drafters are files that the catalogue does not know of."""
        request, setup = self._request, self._setup
        is_stated = request.speculative is not None or is_speculative(request)
        if is_stated or not self._has.speculative_method or self._serves_singly:
            return
        method: SpeculativeMethod = "mtp" if setup.checkpoint.has_mtp else "draft"
        if method not in self._rules.draft_methods(setup.split):
            return
        drafting = self._predictor.resolver.resolve(request.replace(speculative_method=method))
        if (draft := drafting.draft) is None or not draft.can_start or draft.size_is_estimate:
            return
        source = draft_gguf_source if self._rules.quant_family == "gguf" else draft_safetensors_source
        is_at_hand = holds_mtp(drafting) if method == "mtp" else bool(source(draft).repository)
        objection = self._support.drafter(method)
        for rung, tokens in enumerate(_DRAFT_TOKENS[: 1 if objection else None]):
            fields = {"speculative_method": method, "draft_tokens": tokens}
            yield Option("draft", fields, boldness=rung, objection=objection, is_offer=not is_at_hand)

    def _eager(self) -> Iterator[Option]:
        if self._is_open("eager") and not self._base.runs:
            yield Option("eager", {"eager": True}, only_to="run", boldness=3)

    def _memory_limit(self) -> Iterator[Option]:
        """A Mac's limit takes sudo to raise, so it is applied only to a model that would not run."""
        setup, base = self._setup, self._base
        is_mac = setup.backend == "metal" and setup.rig.lead.kind == "unified" and setup.rig.count == 1
        if base.is_whole or not (is_mac and setup.engine.program.command) or self._request.usable_memory_gb:
            return
        if (limit_gb := raised_limit_gb(setup.rig.memory_gb[0])) > base.forecast.fit.available_gib + 0.5:
            only_to: Purpose = "hold" if base.runs else "run"
            yield Option("limit", {"usable_memory_gb": float(limit_gb)}, only_to, 2, is_offer=base.runs)

    def _experts_to_host(self) -> Iterator[Option]:
        """A stated `gpu_layers` switches off the usual placement, which would have moved experts."""
        request = self._request
        is_forced = request.gpu_layers and not self._base.runs and self._setup.shape.experts
        if is_forced and self._is_open("cpu_moe_layers"):
            with suppress(InputError):
                usual = place(self._predictor.resolver.resolve(request.replace(gpu_layers=None))).fit
                if usual.cpu_moe_layers:
                    yield Option("placement", {"cpu_moe_layers": usual.cpu_moe_layers}, only_to="run")

    def placements(self, trial: Trial) -> list[Option]:
        """More on the card than the engine would put there itself, out of the margin that it leaves."""
        fit, setup = trial.forecast.fit, trial.setup
        is_forced = trial.request.gpu_layers is not None or trial.request.cpu_moe_layers is not None
        if fit.verdict != "offload" or is_forced or setup.rig.lead.kind != "discrete" or trial.is_cramped:
            return []
        layers = setup.shape.layers
        moves_experts = fit.gpu_layers > layers
        if not fit.gpu_layers or (fit.cpu_moe_layers and not moves_experts):
            return []
        if not self._is_open("cpu_moe_layers" if moves_experts else "gpu_layers"):
            return []
        on_host = fit.cpu_moe_layers if moves_experts else layers + 1 - fit.gpu_layers
        weights = setup.weights
        layer_gib = (weights.expert_bytes if moves_experts else weights.layer_bytes) / layers / GIB
        most = min(int(trial.spare_gib * setup.rig.count / layer_gib), on_host)
        steps = range(1, _MOST_PLACEMENTS + 1) if most > 0 else ()
        counts = dict.fromkeys(math.ceil(most * step / _MOST_PLACEMENTS) for step in steps)
        if moves_experts:
            return [Option("placement", {"cpu_moe_layers": on_host - count}) for count in counts]
        return [Option("placement", {"gpu_layers": fit.gpu_layers + count}) for count in counts]

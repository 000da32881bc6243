"""llama.cpp and the engines built on it. They allocate when they load, and can offload to the host."""

from __future__ import annotations

import datetime
from typing import TYPE_CHECKING, Any

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import Device, ModelShape, Quant
from tokcast.models.engines import ggml_commands, ollama_commands
from tokcast.models.engines.cache_types import element_bytes
from tokcast.models.engines.family import Budget, Buffer, DraftMemory, Engine, Family, Program, Settings
from tokcast.models.engines.releases import Releases
from tokcast.models.engines.support import Support, format_of, skips_igpu
from tokcast.models.request import Request
from tokcast.models.units import GIB

if TYPE_CHECKING:
    from tokcast.models.resolve.drafters import Draft
    from tokcast.models.resolve.hardware import Rig
    from tokcast.models.resolve.setup import Setup

_MOST_SLOTS = 256  # LLAMA_MAX_SEQ
_QUANT_BLOCK_ELEMENTS = 32
_FLASH_BY_DEFAULT_SINCE = datetime.date(2025, 8, 30)  # llama.cpp's switch to `auto`
_WINDOW_CACHE_SINCE = datetime.date(2025, 5, 20)  # before it, llama.cpp sized every layer alike
_MOST_MATRIX_TO_VECTOR = 8  # the ratio on GeForce cards
_OLLAMA_FREE_BYTES = GIB  # llm/llama_server.go
# The common families whose architectures `llm_arch_supports_sm_tensor` accepts in b9222.
_SPLITS_TENSORS = (
    *("llama", "qwen2", "qwen3", "qwen3.5", "qwen3-next", "mistral", "gemma2", "gemma3", "gemma4"),
    *("gpt-oss", "glm", "seed", "yi"),
)


class Ggml(Family):
    name = "ggml"
    regime = "local"
    quant_family = "gguf"
    # Under three bits a smaller model is usually the better choice.
    usual_quants = ("Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "IQ4_XS", "Q3_K_M")
    quant_ladder = ("IQ2_XXS", "Q2_K", "Q3_K_M", "Q4_K_M", "Q6_K", "Q8_0", "F16")
    cache_types = ("f32", "f16", "bf16", "q8_0", "fp8", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl")
    preallocates = offloads = uploads_for_prompt = embeds_on_host = True
    always_loads_projector = False
    draft_quant, draft_vocab_slack = "Q8_0", 128
    past_training = "caps each slot there, and answers a longer prompt with HTTP 400"
    has_sycl = loads_assistant = True

    def loads(self, quant: Quant) -> bool:
        return quant.family in ("gguf", "fp", "other") and format_of(quant) not in ("fp8", "int")

    def needs_vulkan(self, device: Device) -> bool:
        """llama.cpp's ROCm and SYCL builds leave out most integrated and old parts."""
        is_laptop_chip = device.kind == "unified" and device.segment == "laptop"
        small_igpu = is_laptop_chip and device.vendor not in ("Apple", "NVIDIA")
        no_build = device.vendor == "Intel" and not self.has_sycl
        return small_igpu or no_build or device.architecture in ("GCN 3", "GCN 4", "RDNA 1")

    def draft_methods(self, split: str) -> tuple[str, ...]:
        return ("mtp", "draft", "eagle", "dflash", "ngram")

    def other_splits(self, setup: Setup) -> tuple[str, ...]:
        """The row split is deprecated. `none` leaves all to the first card, which may be the faster one."""
        if setup.rig.lead.kind != "discrete":
            return ()
        if setup.rig.mixed:
            return ("none",)
        shares_layers = setup.shape.family in _SPLITS_TENSORS and not setup.shape.mla_kv_rank
        return ("tensor",) if shares_layers and ggml_commands.has_tensor_split(setup) else ()

    def flash_attention(
        self, stated: bool | None, split: str, date: datetime.date | None, small_cache: bool, notes: list[str]
    ) -> bool:
        if split == "tensor":
            if stated is False:
                notes.append("A tensor split needs flash attention, so it is on.")
            return True
        # Where it is off by default, whoever quantises the cache has switched it on.
        return (self._flash_by_default(date) or small_cache) if stated is None else stated

    def _flash_by_default(self, date: datetime.date | None) -> bool:
        return date is None or date >= _FLASH_BY_DEFAULT_SINCE

    def cache_pair(self, k: str, v: str, shape: ModelShape, flash: bool, notes: list[str]) -> tuple[str, str]:
        if min(element_bytes(k), element_bytes(v)) >= 2:
            return k, v
        if shape.head_dim % _QUANT_BLOCK_ELEMENTS and not shape.mla_kv_rank:
            notes.append(f"Heads of {shape.head_dim} elements cannot be quantised, so the cache stays f16.")
            return "f16", "f16"
        return (k, v) if flash else self._without_flash(k, v, shape, notes)

    def _without_flash(self, k: str, v: str, shape: ModelShape, notes: list[str]) -> tuple[str, str]:
        if element_bytes(v) >= 2:
            return k, v
        if not shape.mla_kv_rank:
            notes.append("A quantised V cache needs flash attention, so V stays f16.")
        return k, "f16"

    def trims_window(self, date: datetime.date | None) -> bool:
        return date is None or date >= _WINDOW_CACHE_SINCE

    def buffers(self, setup: Setup, cards: int) -> list[Buffer]:
        """Tensors are f32. The first card converts the mask to f16, and the last one holds the logits."""
        shape, ubatch = setup.shape, setup.ubatch
        layer_bytes = ubatch * 4.0 * (3 * shape.widest_ffn + 4 * shape.hidden)
        head_bytes = max(ubatch * 4.0 * (shape.vocab + shape.hidden), layer_bytes)
        base_bytes = ubatch * 16.0 * shape.hidden
        first, later = (6, 2) if setup.flash_attention else (4 * (shape.heads + 1),) * 2
        rows = ubatch * shape.attends
        if cards == 1 or setup.split == "tensor":
            return [Buffer(head_bytes, base_bytes, rows * first)] * cards
        return [
            Buffer(layer_bytes, base_bytes, rows * first),
            *[Buffer(layer_bytes, base_bytes, rows * later)] * (cards - 2),
            Buffer(head_bytes, base_bytes, rows * later),
        ]

    def draft_memory(self, setup: Setup, draft: Draft) -> DraftMemory:
        """The model's own buffer has room for the logits. Behind a draft model or a lookup, the server saves
        the recurrent state on the host: see `need_n_rs_seq` in common/common.h."""
        if draft.method == "ngram":
            return DraftMemory()
        copies = 0 if draft.method == "draft" else draft.tokens
        kv_bytes = setup.kv_bytes if ggml_commands.shares_cache_type(draft) else 2.0
        mask_bytes = setup.ubatch * (2.0 if setup.flash_attention else 4.0 * (setup.shape.heads + 1))
        return DraftMemory(
            draft.kv_elems_per_token * kv_bytes,
            draft.state_bytes + copies * setup.shape.state_bytes,
            4.0 * setup.ubatch * draft.activation_elems,
            mask_bytes + self._expanded_bytes(setup, kv_bytes, draft.kv_elems_per_token / draft.layers),
        )

    def pipelining_bytes(self, setup: Setup, cells: int) -> float:
        """Four ubatches are kept in flight, with their masks and inputs."""
        cards = setup.rig.count
        cell_bytes = 8 * cards + 4 if setup.flash_attention else 12 * cards
        return setup.ubatch * (cell_bytes * cells * setup.shape.attends + 16.0 * setup.shape.hidden * cards)

    def scratch_cell_bytes(self, setup: Setup) -> float:
        layer_elems = setup.shape.kv_elems_per_token / max(setup.shape.full_attn_layers, 1)
        return self._expanded_bytes(setup, setup.kv_bytes, layer_elems)

    def _expanded_bytes(self, setup: Setup, kv_bytes: float, layer_elems: float) -> float:
        """The CUDA and ROCm kernels expand one layer's quantised cache to f16."""
        expands = kv_bytes < 2 and setup.flash_attention and setup.backend in ("cuda", "rocm")
        return 2.0 * layer_elems if expands else 0.0

    def matrix_rates(self, setup: Setup, rated: float, vector: float) -> tuple[float, float]:
        """The kernels feed the matrix units from the vector units, so the rated figure is out of reach on
        data-centre parts, and NVIDIA's halved ratings for 32-bit sums do not apply."""
        if not setup.rig.lead.has_matrix_units or setup.overrides.fp16_tflops:
            return rated, rated
        fed = _MOST_MATRIX_TO_VECTOR * vector
        rate = fed if setup.rig.lead.vendor == "NVIDIA" else min(fed, rated)
        return rate, rate


class _IkLlama(Ggml):
    loads_assistant = False

    def draft_methods(self, split: str) -> tuple[str, ...]:
        """Its source names EAGLE-3, but never switches it on."""
        return ("mtp", "draft", "ngram")


class _Llamafile(Ggml):
    """An old fork, with kernels of its own."""

    improves_with_time = False

    def needs_vulkan(self, device: Device) -> bool:
        return device.vendor == "Intel"

    def draft_methods(self, split: str) -> tuple[str, ...]:
        return ("draft", "ngram")

    def _flash_by_default(self, date: datetime.date | None) -> bool:
        return False


class _Packaged(Ggml):
    """A ready-made build of llama.cpp behind another front."""

    has_sycl = False
    past_training = Family.past_training

    def draft_methods(self, split: str) -> tuple[str, ...]:
        return ("draft",)


class _LmStudio(_Packaged):
    always_loads_projector = falls_back_to_cpu = True
    past_training = "does not offer a longer one"


class _Ollama(_Packaged):
    always_loads_projector = falls_back_to_cpu = cuts_context = True
    offload_margin = uploads_for_prompt = False
    past_training = "cuts the context to that, and drops the start of a longer prompt"

    def split(
        self, engine: Engine, stated: str | None, shape: ModelShape, count: int, notes: list[str]
    ) -> str:
        if stated in ("tensor", "row", "rpc"):
            notes.append(f"Ollama has no {stated} split: it deals whole layers out to one machine's cards.")
            return "layer"
        return super().split(engine, stated, shape, count, notes)

    def draft_methods(self, split: str) -> tuple[str, ...]:
        return ()

    def own_limit(self, setup: Setup, budget: Budget, buffer_bytes: float) -> Budget:
        """It offloads sooner than leave less free, unless the layers are forced."""
        if setup.overrides.gpu_layers is not None or setup.overrides.cpu_moe_layers is not None:
            return budget
        left_bytes = [max(each - _OLLAMA_FREE_BYTES, each / 2) for each in budget.card_bytes]
        return budget._replace(card_bytes=tuple(left_bytes))

    def limit_note(self, setup: Setup) -> str:
        return "Ollama leaves 1 GiB of each device free, unless `gpu_layers` forces the layers."

    def _without_flash(self, k: str, v: str, shape: ModelShape, notes: list[str]) -> tuple[str, str]:
        notes.append("Ollama quantises the cache only with flash attention, so it stays f16.")
        return "f16", "f16"

    def own_defaults(self, request: Request, rig: Rig, context: int, longest: int | None) -> list[str]:
        """Ollama sizes the context by total VRAM, and the ubatch by context and free memory."""
        own, notes = ollama_commands.own_context(rig, longest), []
        if request.context is None and own and own > context:
            notes.append(f"The context is {context:,}, as the command sets. Ollama's own is {own:,} here.")
        if request.ubatch is None and context > 4096:
            raised = 2048 if context > 32_768 else 1024
            notes.append(f"The ubatch is taken as 512. Ollama raises it to {raised:,} if memory allows.")
        skipped = next(filter(skips_igpu, rig.devices), None)
        if skipped and request.gpu_layers != 0 and request.backend != "cpu":
            notes.append(
                Caveat(
                    f"Ollama uses the {skipped.name} only with OLLAMA_IGPU_ENABLE=1, which these speeds "
                    "assume. Without it, the CPU runs the model."
                )
            )
        return notes


# The dates of builds are approximate: most are those of a build's first run in the corpus.
_BUILDS = Releases(
    "800=2023-07-07 1671=2023-12-21 2824=2024-05-09 4384=2024-12-24 4753=2025-02-21 5921=2025-07-17 "
    "6865=2025-10-28 7423=2025-12-16 8178=2026-02-27 8931=2026-04-26 9601=2026-06-11 10246=2026-08-04 "
    "11146=2026-09-28 11829=2026-10-25 13000=2026-12-20",
    number=r"(?:(?<![\w.])b|^|build:? |\()(\d{4,5})(?![\w.])",
    commits=(("8e672ef", "2023-11-21"),),  # llama.cpp's Apple table pins this build
)
_FLAGS = Settings("-ctk and -ctv", "-fa", "-ub", "-ngl", "--n-cpu-moe")
_LLAMA_CPP = Program(
    "llamacpp|llamaserver|llamabench|llamacli|llamabatched|ggml|gguf",
    ggml_commands.llama_server,
    _BUILDS._replace(later_scheme=r"v?0\.\d"),
    settings=_FLAGS._replace(split="-sm", backend="the build", speculative_method="--spec-type"),
)
_IK_LLAMA = Program(
    "ikllama",
    ggml_commands.ik_llama,
    cache_types=(*Ggml.cache_types, "q6_0"),
    settings=_FLAGS._replace(speculative_method="-mtp or -md"),
)
_LM_STUDIO = Program(
    releases=_BUILDS,
    runs_mlx=True,
    loads_on_demand=True,
    title="LM Studio",
    # From memory. Its Evaluation Batch Size is llama.cpp's -b, and not the ubatch.
    settings=Settings(
        "K and V Cache Quantization Type",
        "Flash Attention",
        gpu_layers="GPU Offload",
        backend="Runtime",
        speculative_method="Speculative Decoding",
    ),
)
_OLLAMA = Program(
    command=ollama_commands.ollama,
    releases=Releases(
        "0.1=2024-02-01 0.3=2024-08-15 0.5=2025-01-20 0.12=2025-10-15 0.14=2026-01-13 0.20=2026-04-02 "
        "0.24=2026-05-14 0.30=2026-06-01 0.32=2026-07-22"
    ),
    cache_types=("f16", "q8_0", "q4_0"),
    one_cache_type=True,
    runs_mlx=True,
    loads_on_demand=True,
    title="Ollama",
    moves_cache=False,
    settings=Settings("OLLAMA_KV_CACHE_TYPE", "OLLAMA_FLASH_ATTENTION", "num_batch", "num_gpu"),
    raises_ubatch=True,
)
_KOBOLDCPP = Program(
    "kobold",
    ggml_commands.koboldcpp,
    title="KoboldCpp",
    settings=Settings("--quantkv", "--flashattention", "--blasbatchsize", "--gpulayers", "--moecpu"),
)
_LLAMAFILE = Program(  # dated from memory
    command=ggml_commands.llamafile,
    releases=Releases("0.6=2024-01-09 0.9=2025-01-27 0.10=2026-03-19"),
    settings=_FLAGS._replace(cpu_moe_layers=""),
)

# From memory, and not verified. No run in the corpus is outside these limits.
_SUPPORT = Support(lacks=("Gaudi",), unread=("mlx", "awq", "gptq", "bnb", "exl", "exl3", "mq"))
_NO_SYCL = _SUPPORT._replace(backends=("cuda", "rocm", "vulkan", "metal", "cpu"))
_PREBUILT = _NO_SYCL._replace(least_capability=5.0, metal_needs_apple=True)


def _engine(name: str, program: Program, support: Support, kernels: str = "ggml", **own: Any) -> Engine:
    own |= {"most_sequences": _MOST_SLOTS, "program": program, "support": support}
    return Engine(name, "ggml", kernels, "Q4_K_M", 512, **own)


ENGINES = (
    _engine("llama.cpp", _LLAMA_CPP, _SUPPORT),
    _engine("ollama", _OLLAMA, _PREBUILT, own_rules=_Ollama()),
    # Whole-context window layers are the C API's default, as in LM Studio's one public log.
    _engine("lmstudio", _LM_STUDIO, _PREBUILT, trims_window=False, own_rules=_LmStudio()),
    _engine("koboldcpp", _KOBOLDCPP, _NO_SYCL, own_rules=_Packaged()),
    _engine("ik_llama.cpp", _IK_LLAMA, _SUPPORT, trims_window=False, own_rules=_IkLlama()),
    _engine(
        "llamafile",
        _LLAMAFILE,
        _NO_SYCL,
        kernels="llamafile",
        trims_window=False,
        moves_experts=False,
        own_rules=_Llamafile(),
    ),
)

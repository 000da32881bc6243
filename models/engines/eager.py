"""Engines that keep the whole model on the GPU and run one batch at a time."""

from typing import Any

from tokcast.models.catalogue import Quant
from tokcast.models.engines.family import Engine, Family, Program
from tokcast.models.engines.releases import Releases
from tokcast.models.engines.support import Support


class Eager(Family):
    name = "eager"
    quant_ladder = ("EXL2-2.5bpw", "AWQ-4bit", "FP8", "BF16")


class _ExLlama(Eager):
    usual_quants = ("EXL3-8.0bpw", "EXL3-6.0bpw", "EXL3-5.0bpw", "EXL3-4.0bpw", "EXL3-3.0bpw")
    embeds_on_host = True
    always_loads_projector = False
    draft_quant = "EXL2-6.0bpw"

    def loads(self, quant: Quant) -> bool:
        return quant.family == "exl" or super().loads(quant)


class _Transformers(Eager):
    usual_quants = ("BF16", "BNB-INT8", "BNB-NF4")


class _Hipfire(Eager):
    usual_quants = ("MQ4",)
    always_loads_projector = False
    draft_quant = "MQ4"

    def draft_methods(self, split: str) -> tuple[str, ...]:
        return ("dflash",)  # from memory


def _engine(
    name: str, quant: str | None, ubatch: int, program: Program, rules: Eager, support: Support, **own: Any
) -> Engine:
    return Engine(
        name, "eager", name, quant, ubatch, program=program, own_rules=rules, support=support, **own
    )


_EXLLAMA = Program("exllama|exl[23]|tabby", title="ExLlama")
_TRANSFORMERS = Program(
    "transformers|hftransformers|huggingface",
    releases=Releases(
        "4.46=2024-10-24 4.51=2025-04-14 4.57=2025-10-03", number=r"(?<![\d.])([4-9]\.\d\d?)\b"
    ),
)

# These limits are from memory, and not verified. No run in the corpus is outside them.
_EXLLAMA_SUPPORT = Support(
    vendors=("NVIDIA", "AMD"),
    backends=("cuda", "rocm"),
    least_capability=6.0,
    lacks=("GCN 3", "GCN 4", "RDNA 1"),
    systems=("linux", "windows"),
    unread=("gguf", "mlx", "awq", "bnb", "fp8", "int", "mxfp4", "nvfp4", "mq"),
    format_capability=(("exl3", 7.5),),
)
_TRANSFORMERS_SUPPORT = Support(
    backends=("cuda", "rocm", "metal", "sycl", "cpu"),
    least_capability=5.0,
    lacks=("GCN 3", "GCN 4", "RDNA 1", "Generation"),
    unread=("mlx", "exl", "exl3", "mq"),
    format_capability=(("awq", 7.5), ("int", 7.5), ("mxfp4", 7.5), ("fp8", 8.0), ("nvfp4", 8.0)),
)
_HIPFIRE_SUPPORT = Support(
    vendors=("AMD",), backends=("rocm",), systems=("linux", "windows"), unread=("mlx", "exl", "exl3", "bnb")
)

ENGINES = (
    _engine("exllama", "EXL2-4.0bpw", 2048, _EXLLAMA, _ExLlama(), _EXLLAMA_SUPPORT, trims_window=False),
    _engine("transformers", None, 8192, _TRANSFORMERS, _Transformers(), _TRANSFORMERS_SUPPORT),
    _engine("hipfire", "MQ4", 512, Program(), _Hipfire(), _HIPFIRE_SUPPORT),
)

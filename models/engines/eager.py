"""Engines that keep the whole model on the GPU and run one batch at a time."""

from tokcast.models.catalogue import Quant
from tokcast.models.engines.family import Engine, Family, Program
from tokcast.models.engines.releases import Releases


class Eager(Family):
    name = "eager"
    quant_ladder = ("EXL2-2.5bpw", "AWQ-4bit", "FP8", "BF16")


class _ExLlama(Eager):
    usual_quants = ("EXL3-8.0bpw", "EXL3-6.0bpw", "EXL3-5.0bpw", "EXL3-4.0bpw", "EXL3-3.0bpw")
    embeds_on_host = True

    def loads(self, quant: Quant) -> bool:
        return quant.family == "exl" or super().loads(quant)


class _Transformers(Eager):
    usual_quants = ("BF16", "BNB-INT8", "BNB-NF4")


class _Hipfire(Eager):
    usual_quants = ("MQ4",)


def _engine(
    name: str, quant: str | None, ubatch: int, program: Program, rules: Eager, trims: bool = True
) -> Engine:
    return Engine(name, "eager", name, quant, ubatch, trims_window=trims, program=program, own_rules=rules)


_EXLLAMA = Program("exllama|exl[23]|tabby", vendors=("NVIDIA", "AMD"))
_TRANSFORMERS = Program(
    "transformers|hftransformers|huggingface",
    releases=Releases("46=2024-10-24 51=2025-04-14 57=2025-10-03", number=r"(?<![\d.])4\.(\d\d)\."),
)

ENGINES = (
    _engine("exllama", "EXL2-4.0bpw", 2048, _EXLLAMA, _ExLlama(), trims=False),
    _engine("transformers", None, 8192, _TRANSFORMERS, _Transformers()),
    _engine("hipfire", "MQ4", 512, Program(vendors=("AMD",)), _Hipfire()),
)

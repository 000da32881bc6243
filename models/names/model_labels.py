"""llama.cpp's labels, such as `qwen3moe ?B Q4_K - Medium`: an architecture, and a size that it only guessed.

The size comes from the number of layers, so it may be missing or wrong. The parameter count is exact.
"""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from tokcast.models.catalogue import ModelShape
from tokcast.models.names.lineage import USUAL
from tokcast.models.names.text import fold, word_set

_LABEL = re.compile(
    r"(?P<architecture>[a-z][\w-]{1,30}) "
    r"(?:\?b|a\d{1,3}(?:\.\d)?b|(?P<copies>\d{1,3}x)?e?(?P<total>\d{1,4}(?:\.\d{1,2})?)[bm]"
    r"(?:[._]a(?P<active>\d{1,3}(?:\.\d)?)b)?)(?![\w.])"
)
_SPECIALISED = re.compile("code|devstral|-vl-")  # these share their shapes with a general model
_SAME_PARAMS = 0.04  # a file may hold a layer for drafting, which the catalogue leaves out
_SAME_TOTAL = 0.15
# The catalogue's families that run under each architecture. Any other has the family of its own name.
_FAMILIES = {
    "llama": "llama mistral",
    "mistral3": "mistral",
    "mistral4": "mistral",
    "qwen2moe": "qwen2",
    "qwen2vl": "qwen2",
    "qwen3moe": "qwen3",
    "qwen3vl": "qwen3",
    "qwen3vlmoe": "qwen3",
    "qwen3next": "qwen3-next",
    "qwen35": "qwen3.5",
    "qwen35moe": "qwen3.5",
    "qwen4exp": "qwen4-exp",
    "phi2": "phi",
    "phi3": "phi",
    "phimoe": "phi",
    "deepseek2": "deepseek kimi glm mistral",
    "deepseek32": "deepseek",
    "deepseek4": "deepseek-v4",
    "chatglm": "glm",
    "glm4": "glm",
    "glm4moe": "glm",
    "glm-dsa": "glm",
    "kimi-linear": "kimi",
    "minimax-m2": "minimax",
    "minimax-m3": "minimax",
    "step35": "step",
    "mimo2": "mimo",
    "hunyuan-moe": "hunyuan",
    "hunyuan-dense": "hunyuan",
    "bailingmoe": "ling",
    "bailingmoe2": "ling",
    "nemotron_h": "nemotron-h",
    "nemotron_h_moe": "nemotron-h",
    "deci": "nemotron-nas deci",
    "granitemoe": "granite",
    "granitehybrid": "granite-h",
    "lfm2moe": "lfm2",
    "smollm3": "smollm",
    "olmo2": "olmo",
    "olmoe": "olmo",
    "command-r": "cohere",
    "cohere2": "cohere",
    "ernie4_5": "ernie",
    "ernie4_5-moe": "ernie",
    "seed_oss": "seed",
    "exaone4": "exaone",
    "internlm2": "internlm",
    "starcoder2": "starcoder",
    "dots1": "dots",
}
# These always have experts, as do those with `moe` in their names.
_SPARSE = word_set(
    "gpt-oss llama4 qwen3next qwen4exp deepseek2 deepseek32 deepseek4 glm-dsa kimi-linear minimax-m2 "
    "minimax-m3 step35 mimo2 mistral4 dots1 dbrx arctic grok smallthinker"
)
_EITHER = word_set("llama gemma4 granitehybrid jamba mistral3 laguna")


class Label(NamedTuple):
    architecture: str
    total_b: float | None
    active_b: float | None
    has_experts: bool

    def shape_among(self, shapes: Iterable[ModelShape], params_b: float) -> ModelShape | None:
        """The model of this architecture that has this many parameters."""
        ranked = [
            (
                round(_gap(shape, params_b), 3),
                bool(_SPECIALISED.search(shape.id)),
                shape.id not in USUAL,
                order,
                shape,
            )
            for order, shape in enumerate(self._relatives(shapes))
        ]
        nearest = min(ranked, default=None)
        return nearest[-1] if nearest and nearest[0] <= _SAME_PARAMS else None

    def active_params_b(self, shapes: Iterable[ModelShape], params_b: float) -> float:
        """For a mixture of experts that the catalogue lacks: the label's, or the share of the nearest one."""
        if self.total_b and self.active_b and abs(self.total_b / params_b - 1) < _SAME_TOTAL:
            return min(self.active_b, params_b)
        mixtures = [shape for shape in shapes if shape.experts]
        nearest = min(self._relatives(mixtures) or mixtures, key=lambda shape: _gap(shape, params_b))
        return max(0.001, round(params_b * nearest.active_params_b / nearest.params_b, 3))

    def _relatives(self, shapes: Iterable[ModelShape]) -> list[ModelShape]:
        families = _FAMILIES.get(self.architecture, self.architecture).split()
        is_open = self.architecture in _EITHER and not self.has_experts
        return [
            shape
            for shape in shapes
            if shape.family in families and (is_open or bool(shape.experts) == self.has_experts)
        ]


def read_label(text: str | None) -> Label | None:
    found = _LABEL.match(fold(text or ""))
    if not found:
        return None
    architecture = found["architecture"]
    total_b, active_b = (float(found[part]) if found[part] else None for part in ("total", "active"))
    has_experts = "moe" in architecture or architecture in _SPARSE or bool(active_b or found["copies"])
    return Label(architecture, total_b, active_b, has_experts)


def is_as_near(named: ModelShape, counted: ModelShape, params_b: float) -> bool:
    """Whether the count gives no reason to doubt the model that the name gave."""
    return _gap(named, params_b) <= _gap(counted, params_b) + _SAME_PARAMS / 4


def _gap(shape: ModelShape, params_b: float) -> float:
    """Some files store a tied output head a second time."""
    head_b = shape.vocab * shape.hidden / 1e9 if shape.tied_embeddings else 0
    return min(abs(math.log(params_b / count_b)) for count_b in (shape.params_b, shape.params_b + head_b))

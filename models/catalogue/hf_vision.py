"""The size of the vision tower that a config.json describes."""

from collections.abc import Mapping
from typing import Any

from tokcast.models.catalogue.hf_fields import MAX_LAYERS, Config
from tokcast.models.errors import InputError

_GATED = ("gemma4", "pixtral", "qwen2_5_vl", "glm4", "glm_ocr")  # towers with three feed-forward matrices
_MAX_WIDTH = 2**16


def vision_config(config: Mapping[str, Any]) -> Mapping[str, Any] | None:
    for holder in (config, config.get("thinker_config")):
        if isinstance(holder, Mapping) and isinstance(section := holder.get("vision_config"), Mapping):
            return section
    return None


def tower_bytes(config: Mapping[str, Any], text_hidden: int) -> float | None:
    """At 16 bits, with the projector into the decoder. None where the config leaves its dimensions out."""
    tower = Config(vision_config(config) or {})

    def first(*keys: str, high: int = _MAX_WIDTH) -> int:
        return next(filter(None, (tower.count(key, high) for key in keys)), 0)

    try:
        layers = first("num_hidden_layers", "depth", "vt_num_hidden_layers", high=MAX_LAYERS)
        width = first("embed_dim", "vt_hidden_size", "hidden_size", "width")
        ffn = first("intermediate_size", "vt_intermediate_size") or tower.factor("mlp_ratio", 4) * width
        matrices = 3 if (tower.text("model_type") or str(config.get("model_type"))).startswith(_GATED) else 2
        merges = tower.has("spatial_merge_size") or tower.has("merge_kernel_size")
        projectors = 1 + len(tower.items("deepstack_visual_indexes"))
    except InputError:
        return None
    merged = 4 * width  # two by two patches
    projector = merged * (merged + text_hidden) if merges else width * text_hidden
    weights = layers * width * (4 * width + matrices * ffn) + projectors * projector
    return 2.0 * weights if layers and width else None

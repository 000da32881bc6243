"""Which weights were asked for, and where they are published. Many checkpoints share one shape."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Checkpoint:
    """Every reference is to this very model, never to another of its shape. An unknown one is empty."""

    name: str = ""  # what to call it in an answer
    path: str = ""  # a file or folder, as it was given
    given_repository: str = ""  # owner/name, where the caller named one
    given_file: str = ""  # a GGUF file in that repository
    hf_repo: str = ""  # the maker's own weights, in the shape's `native_quant`
    gguf_repo: str = ""
    mlx_repo: str = ""  # one quant, which its name gives
    ollama_tag: str = ""
    ollama_quant: str = ""  # what that tag holds
    has_mtp: bool = False
    projector_bytes: float = 0.0  # its vision tower at 16 bits; 0 if it has none, or `model_bytes` holds it
    projector_is_estimate: bool = False  # not worked out from this model's own config
    has_vision: bool = False

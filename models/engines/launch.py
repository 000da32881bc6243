"""What a command line is made from. Each family's module has its own commands."""

from __future__ import annotations

import re
import shlex
from typing import TYPE_CHECKING, NamedTuple

from tokcast.models.answer import Fit

if TYPE_CHECKING:
    from tokcast.models.resolve.setup import Setup

_UNSAFE_IN_FILE_NAME = re.compile(r"[^\w.+-]", re.ASCII)
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def file_safe(text: str) -> str:
    return _UNSAFE_IN_FILE_NAME.sub("_", text)


class Launch(NamedTuple):
    """A placed set-up. A command appends to `notes` whatever it leaves to the user."""

    setup: Setup
    fit: Fit
    slots: int  # sequences on one copy of the model
    card_layers: list[int] | None  # where the engine's own split would overfill a card
    notes: list[str]

    @property
    def own_name(self) -> str:
        """The caller's name for the model, unless it would read as a flag or names another quant."""
        setup = self.setup
        name, named, stated = setup.overrides.model or "", setup.quant_in_name, setup.overrides.quant
        differs = named and stated and named.lower() not in (stated.lower(), setup.weights.quant.name.lower())
        return name if name.isprintable() and not name.startswith("-") and not differs else ""

    @property
    def placeholder(self) -> str:
        """A name for weights that the user has yet to download."""
        return file_safe(f"{self.setup.shape.id}-{self.setup.weights.quant.name}").lstrip("-")

    @property
    def gguf_file(self) -> str:
        name = self.own_name
        return shlex.quote(name) if name.lower().endswith(".gguf") else f"{self.placeholder}.gguf"

    @property
    def repository(self) -> str:
        """A repository holds one quant, so it is named only where that is the one predicted."""
        shape, name = self.setup.shape, self.own_name
        native = self.setup.weights.quant.name == shape.native_quant
        if _REPOSITORY.fullmatch(name) and (self.setup.quant_in_name or native):
            return name
        return shape.hf_id if native and _REPOSITORY.fullmatch(shape.hf_id) else self.placeholder

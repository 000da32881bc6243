"""What the terminal's reports and the badge call a model."""

import re

from tokcast.models.answer import Resolved


def _letters(name: str) -> str:
    return re.sub(r".*/|\W|_", "", name.lower())


def model_name(resolved: Resolved) -> str:
    return resolved.model_name or resolved.model


def model_and_quant(resolved: Resolved) -> str:
    """A file's name or a tag may hold the quant already."""
    name = model_name(resolved)
    is_named = re.search(rf"(?<![a-z\d]){re.escape(resolved.quant)}(?!\w)", name, re.IGNORECASE)
    return name if is_named else f"{name} {resolved.quant}"


def shared_shape(resolved: Resolved) -> str:
    """A sentence where the name that was asked for does not show whose shape is used, or else nothing."""
    if _letters(resolved.model) in _letters(model_name(resolved)):
        return ""
    return f"{resolved.model_name} has the shape of {resolved.model}."

"""Speculative decoding in each engine's own words, as request fields.

These only describe a run, so a value that cannot be read counts as absent and never costs the row.
"""

import re
from typing import Any

from tokcast.models.errors import InputError
from tokcast.models.request import MAX_NAME_CHARS, Request
from tokcast.training.readers.fields import parse_number
from tokcast.training.readers.labels import file_name

# The first match wins: llama.cpp's `draft-mtp` and `draft-eagle3` are not draft models.
_METHODS = {
    "mtp": re.compile(r"(?<![a-z])mtp|nextn|multi.?token"),
    "eagle": re.compile(r"eagle"),
    "dflash": re.compile(r"dflash|dspark"),
    "ngram": re.compile(r"n.?gram|lookup|suffix"),
    "draft": re.compile(r"^draft(?:.?(?:model|simple|target))?$|standalone"),
}
_OFF = {"none", "off", "no", "false", "disabled", "baseline", "0"}
_SHARE = re.compile(r"~? ?(\d{0,3}[.,]?\d{1,17}) ?(%?)")
_REPOSITORY = re.compile(r"\w[\w.-]*/[\w.:-]+")


def is_off(text: str | None) -> bool:
    return text is not None and text.lower() in _OFF


def method_named(text: str | None) -> str | None:
    """None for a method that tokcast lacks, and for a list of several, which draft in turns."""
    parts = (part.strip() for part in re.split("[,+]", (text or "")[:MAX_NAME_CHARS].lower()))
    found = {
        next((method for method, pattern in _METHODS.items() if pattern.search(part)), None)
        for part in parts
        if part not in _OFF
    }
    return found.pop() if len(found) == 1 else None


def valid(field: str, value: object) -> Any:
    """The value, if a request takes it in this field."""
    try:
        return getattr(Request.parse({field: value}), field)
    except InputError:
        return None


def number(value: object) -> float | None:
    try:
        return parse_number("", value)
    except InputError:
        return None


def share(value: object, is_percent: bool = False) -> float | None:
    """0.72, from `0.72`, `72%` or `72`."""
    match = _SHARE.fullmatch(str(value).strip("* "))
    if not match:
        return None
    figure = float(match[1].replace(",", "."))
    figure /= 100 if is_percent or match[2] or figure > 1 else 1
    return round(figure, 4) if figure <= 1 else None


def drafting(method: str | None, model: str | None = None, tokens: object = None) -> dict[str, Any]:
    """The fields for an engine's name of the method, its draft weights and its limit of drafted tokens."""
    count = number(tokens)
    if not (method or model) or is_off(method) or count == 0:
        return {}
    if model and (model.lower().endswith(".gguf") or not _REPOSITORY.fullmatch(model)):
        model = file_name(model.rstrip("/\\"))
    # Heads for the other methods are loaded through the same options as a draft model.
    known = method_named(method) if method else method_named(model) or "draft"
    fields = {
        "speculative": True,
        "speculative_method": known,
        "draft_tokens": valid("draft_tokens", count),
        "draft_model": valid("draft_model", model) if known == "draft" and "$" not in (model or "") else None,
    }
    return {name: value for name, value in fields.items() if value is not None}


def sglang_drafting(
    algorithm: str | None, model: str | None, target: str | None, verified: object, steps: object
) -> dict[str, Any]:
    """SGLang calls a model's own MTP layer EAGLE too, and counts the model's own token among its drafts."""
    if not algorithm:
        return {}
    if algorithm.lower() == "eagle" and (model in (None, target) or method_named(model) == "mtp"):
        algorithm = "mtp"
    count = number(verified)
    return drafting(algorithm, model, count - 1 if count and count > 1 else steps)

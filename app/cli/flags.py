"""A message names fields, and at a terminal they are flags."""

import re
import shlex

from pydantic import BaseModel

from tokcast.models.field_values import OWN_RUNS
from tokcast.models.request import Request

# A field is named in backticks, with its value, or both. What is in quotes is the user's own text.
_MENTION = re.compile(r'"[^"]*"|`([a-z]\w*)(?:=([^`]+))?`|(?<![\w.=-])([a-z]\w*)=([\w.-]*\w)')


def with_flags(text: str, schema: type[BaseModel] = Request) -> str:
    """`schema` holds the command's fields. One that only a prediction takes is given with its command."""
    if text.startswith(f"{OWN_RUNS}."):  # these are the run's fields, and a flag would change the request's
        return text

    def flag(found: re.Match[str]) -> str:
        name, value = found[1] or found[3], found[2] or found[4]
        is_own = name in schema.model_fields or (name == "format" and schema is not Request)
        if not is_own and name not in Request.model_fields:
            return found[0]
        words = ("no-" if value == "false" else "") + name.replace("_", "-")
        if value not in (None, "true", "false"):
            words += f" {shlex.quote(value)}"
        return f"--{words}" if is_own else f"tokcast predict --{words}"

    return _MENTION.sub(flag, text)


def in_words_of(command: str | None, text: str) -> str:
    """`text` with the flags of that command. Other commands' messages are about a file's columns."""
    if command in ("predict", "check", "bench"):
        return with_flags(text)
    from tokcast.models.guide import shapes
    from tokcast.models.tune.question import TuneRequest

    schemas: dict[str | None, type[BaseModel]] = {
        "recommend": shapes.RecommendRequest,
        "runnable": shapes.RunnableRequest,
        "tiers": shapes.TiersRequest,
        "sweep": shapes.SweepRequest,
        "capacity": shapes.CapacityRequest,
        "tune": TuneRequest,
    }
    return with_flags(text, schemas[command]) if command in schemas else text

"""What each kind of server has to be able to do, and the steps that they share."""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from tokcast.app.bench.connection import Connection, Json
from tokcast.app.bench.job import BenchError
from tokcast.app.bench.local_stores import best_named
from tokcast.models.errors import InputError
from tokcast.models.names import Names
from tokcast.models.names.text import quoted
from tokcast.training.readers import read_measurements

_MOST_LISTED = 8
_OF_ONE_REPLY = (
    *("prompt_tokens", "output_tokens", "depth"),
    *("speculative", "acceptance_rate", "accepted_length", "engine_version"),
)


class Sample(NamedTuple):
    """One reply. `setup` has request fields: `depth` is the tokens that were cached."""

    setup: dict[str, Any]
    figures: dict[str, float]
    notes: tuple[str, ...] = ()


class Description(NamedTuple):
    """What the server says of its model and engine. `doubt` is why that is too little to learn from."""

    fields: dict[str, Any]
    notes: list[str]
    doubt: str | None = None


class Served(Protocol):
    model: str
    source: str

    def warm_up(self, prompt: str, tokens: int) -> int:
        """Returns the prompt's length in tokens."""

    def sample(self, new_prompt: Callable[[], str], tokens: int) -> Sample: ...

    def describe(self) -> Description: ...


def own_timings(reply: Json) -> Sample | None:
    """What `tokcast check` would read in this reply, if anything."""
    try:
        run = read_measurements(json.dumps(reply).encode()).measurements[0]
    except InputError:
        return None
    setup = run.setup.stated()
    return Sample({name: setup[name] for name in _OF_ONE_REPLY if name in setup}, run.measured.stated())


def chosen_model(connection: Connection, wanted: str | None, listed: Sequence[str], names: Names) -> str:
    """The one that is named, or the only one. A server is never asked for a model that it would fetch."""
    if wanted is None:
        found = [name for name in listed if "embed" not in name.lower()]
    else:
        found = [listed[index] for index in best_named(wanted, listed, names)]
    if len(found) == 1:
        return found[0]
    if found:
        like = f" like {quoted(wanted)}" if wanted else ""
        raise BenchError(f"{connection.name} has {len(found)} models{like}. Name one.", found[:_MOST_LISTED])
    lacks = f"no model {quoted(wanted)}" if wanted else "no model that writes text"
    raise BenchError(
        f"{connection.name} lists {lacks}, and tokcast downloads none.", [*listed[:_MOST_LISTED]]
    )

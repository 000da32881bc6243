"""What a reply may repeat of its request: a config or own runs would otherwise fill every result."""

from typing import Any, TypeVar

from tokcast.models.catalogue.essentials import essential_config, essential_header
from tokcast.models.errors import InputError
from tokcast.models.field_values import DESCRIPTIONS, OWN_RUNS, Description, as_description, json_size
from tokcast.models.request import Request
from tokcast.models.work import checkpoint

WHOLE_BYTES = 2 * 1024  # a description up to this size is repeated as it was given
FREE_BYTES = 4 * 1024  # about a prediction's own size, so any number of results may repeat this much
MAX_DESCRIPTION_BYTES = 64 * 1024
MOST_REPEATED_BYTES = 2**20

_Asked = TypeVar("_Asked", bound=Request)
_ESSENTIALS = {"hf_config": essential_config, "gguf_metadata": essential_header}


def _shortened(given: Description, field: str) -> Description | None:
    if given.once(json_size) <= WHOLE_BYTES:
        return None
    checkpoint()
    try:
        short = _ESSENTIALS[field](given)
    except InputError:  # resolving the model reports it
        return None
    return None if short is given else Description(short)


def shortened(request: _Asked) -> _Asked:
    """A request with the same answer, whose long description has only the keys that are read."""
    changes: dict[str, Any] = {}
    for field in DESCRIPTIONS:
        if (given := getattr(request, field)) is not None:
            described = as_description(given)
            changes[field] = described.once(_shortened, field) or described
    if any(run.hf_config or run.gguf_metadata for run in request.own_runs or ()):
        changes[OWN_RUNS] = tuple(map(shortened, request.own_runs or ()))
    return request.replace(**changes) if changes else request


def repeatable(request: _Asked) -> _Asked:
    """`shortened`, for a reply that cannot do without repeating it. Raises `InputError`."""
    request = shortened(request)
    for field in DESCRIPTIONS:
        given = getattr(request, field)
        if given is not None and (size := given.once(json_size)) > MAX_DESCRIPTION_BYTES:
            _ESSENTIALS[field](given)  # a fault in it is the likelier cause
            most = f"{MAX_DESCRIPTION_BYTES:,} bytes, not {size:,}"
            raise InputError(field, f"Each result repeats the model's dimensions, so they may take {most}.")
    return request


def _sizes(request: Request) -> dict[str, int]:
    given = {field: value for field in DESCRIPTIONS if (value := getattr(request, field)) is not None}
    sizes = {field: as_description(value).once(json_size) for field, value in given.items()}
    return sizes | ({OWN_RUNS: json_size(request.own_runs)} if request.own_runs else {})


def bulkiest(request: Request) -> str:
    """The field to blame where `repeats_allowed` gives fewer than were wanted."""
    sizes = _sizes(request)
    return max(sizes, key=sizes.__getitem__)


def repeats_allowed(request: Request, wanted: int) -> int:
    """How many of the `wanted` results may each hold this request. One always may."""
    size = sum(_sizes(request).values())
    return wanted if size <= FREE_BYTES else min(wanted, max(MOST_REPEATED_BYTES // size, 1))


def check_repeats(request: Request, count: int) -> None:
    """For copies that cannot be left out, such as stored ones. Raises `InputError`."""
    if (most := repeats_allowed(request, count)) < count:
        message = f"This is too long to repeat for {count:,} runs. Send at most {most:,} at a time."
        raise InputError(bulkiest(request), message)

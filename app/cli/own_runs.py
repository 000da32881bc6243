"""`--own-runs FILE`: a list of `/check` bodies, or any benchmark file that `tokcast check` reads."""

from contextlib import suppress

from tokcast.app.cli.output import note
from tokcast.app.inputs import load_json
from tokcast.models.errors import InputError
from tokcast.models.field_values import OWN_RUNS
from tokcast.models.request import MAX_OWN_RUNS
from tokcast.training.readers import read_measurements


def runs_in(data: bytes, label: str) -> object:
    """`/check` bodies pass as they are, so that a faulty one is an error and not a skipped row."""
    with suppress(InputError):
        document = load_json(data)
        items = document if isinstance(document, list) else [document]
        if all(isinstance(item, dict) and "measured" in item and "setup" not in item for item in items):
            return items
    try:
        reading = read_measurements(data)
    except InputError as error:
        raise InputError(OWN_RUNS, f"{label}: {error.problems[0].message}") from None
    for notice in reading.notices:
        note(f"{label}: {notice.kind.replace('_', '-')}: {notice}")
    if (count := len(reading.measurements)) > MAX_OWN_RUNS:
        advice = f"Keep the {MAX_OWN_RUNS} rows that are most like your question."
        raise InputError(OWN_RUNS, f"{label} holds {count:,} runs, which is too many. {advice}")
    return [record.as_own_run() for record in reading.measurements]

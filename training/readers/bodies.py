"""Other sites' JSON bodies, as `/check` bodies."""

from typing import Any

from tokcast.training.readers import localmaxxing
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.reading import Run


def as_check_body(body: Any) -> Any:
    """A LocalMaxxing run in tokcast's fields. Anything else comes back as it is."""
    if not (isinstance(body, dict) and "tokSOut" in body):
        return body
    run = Run()
    localmaxxing.read_row(Fields(body, 1), run)
    return run.finish(localmaxxing.NAME, {}).check_request().stated()

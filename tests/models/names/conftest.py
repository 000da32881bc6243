from pathlib import Path

import pytest

from tokcast.models.catalogue import shipped_catalogue
from tokcast.models.names import Names


@pytest.fixture(scope="session")
def names():
    return Names(shipped_catalogue())


@pytest.fixture(scope="session")
def labelled():
    """Reads a list of names beside this file, as (name, expected words) pairs."""

    def read(file_name):
        lines = (Path(__file__).parent / file_name).read_text(encoding="utf-8").splitlines()
        rows = (line.split(" = ") for line in lines if not line.startswith("#"))
        return [(name, expected.split()) for expected, listed in rows for name in listed.split(" ; ")]

    return read

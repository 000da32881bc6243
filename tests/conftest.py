import os
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

# Fixtures of wider scope start before `own_settings`, and must not see the user's settings or database.
for name in [name for name in os.environ if name.startswith("TOKCAST_") and "_TEST_" not in name]:
    del os.environ[name]
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["TOKCAST_TODAY"] = "2026-12-15"  # answers show the age of their prices
# The workers already fill the cores, and a pool of threads in each would only spin.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
    os.environ.setdefault(name, "1")
# A busy machine is not a failure.
settings.register_profile("untimed", deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("untimed")


def _isolate(patch, folder):
    patch.setenv("TOKCAST_DATABASE_URL", f"sqlite:///{folder / 'tokcast.db'}")
    patch.setenv("TOKCAST_RUNS_DIR", str(folder / "runs"))
    patch.setenv("TOKCAST_RATE_LIMIT", "0")


@pytest.fixture(scope="session", autouse=True)
def session_settings(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        _isolate(patch, tmp_path_factory.mktemp("session"))
        yield


@pytest.fixture(autouse=True)
def own_settings(session_settings, tmp_path_factory, monkeypatch):
    _isolate(monkeypatch, tmp_path_factory.mktemp("database"))


@pytest.fixture(scope="session")
def predictor():
    from tokcast.models.predictor import shipped_predictor

    return shipped_predictor()


def _started_client():
    from fastapi.testclient import TestClient

    from tokcast.app.main import create_app

    return TestClient(create_app())


@pytest.fixture
def client(own_settings):
    """The service, on this test's own database."""
    with _started_client() as client:
        yield client


@pytest.fixture(scope="session")
def reader(session_settings):
    """One service for all tests that store nothing: quicker than `client`."""
    with _started_client() as client:
        yield client


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch):
    """`cli("predict", ...)` runs a command line in this process, at 80 columns."""
    from tokcast.app.cli import run

    monkeypatch.setenv("COLUMNS", "80")

    def call(*arguments):
        capsys.readouterr()
        return Outcome(run([str(argument) for argument in arguments]), *capsys.readouterr())

    return call


@pytest.fixture
def this_machine(monkeypatch):
    """`this_machine(text)` makes commands find the machine that hardware tools describe so."""
    from tokcast.app import probes
    from tokcast.models.detect.readers import read_reports

    return lambda text: monkeypatch.setattr(probes, "probe", lambda: read_reports(text))

from contextlib import closing

import pytest
from fastapi.testclient import TestClient
from stores import bearer, empty_database, small_corpus, write_corpus

from tokcast.app.main import create_app
from tokcast.app.settings import Settings
from tokcast.app.store.keys import KeyRequest
from tokcast.app.store.store import Store


def pytest_generate_tests(metafunc):
    """A test that takes `either_database` runs on both. The others run on SQLite."""
    if "either_database" in metafunc.fixturenames:
        metafunc.parametrize("kind", ["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])


@pytest.fixture
def either_database(database_url):
    return database_url


@pytest.fixture
def kind():
    return "sqlite"


@pytest.fixture
def database_url(kind, own_settings, tmp_path, monkeypatch):
    with empty_database(kind, tmp_path) as url:
        monkeypatch.setenv("TOKCAST_DATABASE_URL", url)
        yield url


@pytest.fixture
def store(database_url):
    with closing(Store(database_url)) as store:
        yield store


@pytest.fixture
def client(database_url):
    with TestClient(create_app(Settings(refresh_interval_s=0.05))) as client:
        yield client


@pytest.fixture
def submitter(store):
    return bearer(store.keys.create(KeyRequest(name="board")).key)


@pytest.fixture
def admin(store):
    return bearer(store.keys.create(KeyRequest(name="operator", scope="admin")).key)


@pytest.fixture(scope="session")
def corpus_file(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus") / "corpus.jsonl", small_corpus())


@pytest.fixture(scope="session")
def artifacts(predictor):
    """Two small predictors that differ."""
    from tokcast.training.fit.train import train

    return [train(small_corpus()[start::6], calibration_from=predictor.artifact) for start in (0, 1)]

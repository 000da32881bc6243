import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import text
from stores import SETUP, run

from tokcast.app.store import tables
from tokcast.app.store.database import open_engine
from tokcast.app.store.errors import StoreUnavailable
from tokcast.app.store.keys import KeyRequest
from tokcast.app.store.store import Store

ALEMBIC_INI = Path(__file__).parents[3] / "alembic.ini"


def test_the_known_revision_is_the_newest_migration():
    assert ScriptDirectory.from_config(Config(ALEMBIC_INI)).get_heads() == [tables.REVISION]


def test_migrations_give_the_schema_and_can_be_undone(either_database, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store.keys.create(KeyRequest(name="a"))
    command.check(Config(ALEMBIC_INI))
    command.downgrade(Config(ALEMBIC_INI), "base")
    command.upgrade(Config(ALEMBIC_INI), "head")
    command.check(Config(ALEMBIC_INI))
    assert store.keys.all() == []


def test_first_uses_at_once_migrate_once(either_database, caplog):
    caplog.set_level("INFO", "tokcast.store")
    stores = [Store(either_database) for _ in range(8)]
    with ThreadPoolExecutor(len(stores)) as pool:
        list(pool.map(lambda store: store.keys.create(KeyRequest(name="a")), stores))
    assert len(stores[0].keys.all()) == 8
    assert caplog.text.count("Migrated") == 1
    for store in stores:
        store.close()


def test_a_newer_database_is_refused_and_left_alone(either_database, store, client, submitter, cli):
    def set_revision(revision):
        with store.database.writing() as connection:
            connection.execute(text("UPDATE alembic_version SET version_num = :new"), {"new": revision})

    set_revision("9999")
    outcome = cli("keys", "list")
    assert outcome.status == 2
    assert "newer release" in outcome.err
    client.app.state.context.live.refresh()
    assert client.post("/submissions", json=run(), headers=submitter).status_code == 503
    assert client.post("/predict", json=SETUP).status_code == 200
    set_revision(tables.REVISION)
    assert client.post("/submissions", json=run(), headers=submitter).status_code == 201


def test_a_failed_transaction_stores_nothing(either_database, store):
    with pytest.raises(ZeroDivisionError), store.database.writing() as connection:
        connection.execute(tables.prices.insert().values(fields={}))
        raise ZeroDivisionError
    assert store.prices.all() == []


@pytest.mark.parametrize(
    "url",
    ["mysql://user:hunter2@127.0.0.1/db", "user:hunter2", "postgresql://user:hunter2@127.0.0.1:port/db"],
)
def test_a_bad_url_is_explained_without_its_password(url):
    with pytest.raises(StoreUnavailable, match="TOKCAST_DATABASE_URL") as refusal:
        Store(url).keys.all()
    assert "hunter2" not in str(refusal.value)


@pytest.mark.slow
def test_a_server_that_never_answers_is_given_up_on():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://user:hunter2@127.0.0.1:{silent.getsockname()[1]}/db"
        with pytest.raises(StoreUnavailable, match="timeout") as refusal:
            Store(url).keys.all()
    assert int(open_engine(url).url.query["connect_timeout"]) < 60  # the driver's own limit is 130 seconds
    assert "hunter2" not in str(refusal.value)


def test_a_file_that_is_no_database_is_refused_and_kept(tmp_path):
    path = tmp_path / "notes.db"
    path.write_text("my notes\n" * 100)
    with pytest.raises(StoreUnavailable, match="not a database"):
        Store(f"sqlite:///{path}").keys.all()
    assert path.read_text() == "my notes\n" * 100


@pytest.mark.parametrize("place", ["/{}/new folder/ünï/tokcast.db", "/:memory:", ""])
def test_sqlite_is_made_on_first_use(place, tmp_path):
    store = Store(f"sqlite://{place.format(tmp_path)}")
    made = store.keys.create(KeyRequest(name="a"))
    assert store.keys.find(made.key).id == made.id
    store.close()


def test_reading_commands_need_no_database(tmp_path):
    code = (
        "import sys; from tokcast.app.snapshot import *; current_snapshot(Settings()); "
        "sys.exit('sqlalchemy' in sys.modules)"
    )
    env = {**os.environ, "TOKCAST_DATABASE_URL": f"sqlite:///{tmp_path}/data/tokcast.db"}
    assert subprocess.run([sys.executable, "-c", code], env=env, check=False).returncode == 0
    assert not list(tmp_path.iterdir())

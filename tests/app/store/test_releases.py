"""What each release wrote still opens whole. tests/fixtures/write_release.py writes a release's folder."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from fastapi.testclient import TestClient
from sqlalchemy import inspect, text
from stores import bearer, postgres

from tokcast.app.main import create_app
from tokcast.app.settings import Settings
from tokcast.app.store import tables
from tokcast.app.store.database import open_engine

FIXTURES = Path(__file__).parents[2] / "fixtures"
ALEMBIC_INI = Path(__file__).parents[3] / "alembic.ini"

pytestmark = pytest.mark.parametrize(
    "release", sorted({FIXTURES / "release-1", *FIXTURES.glob("release-*")}), ids=lambda folder: folder.name
)


def as_far_as(now, then):
    """`now` without the fields that replies have gained since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: as_far_as(now[name], then[name]) for name in then if name in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_far_as, now, then))
    return now


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_text())


def copy_to_postgres(path, url):
    """The same rows, under the schema that the release made there."""
    with closing(sqlite3.connect(path)) as source, postgres(url) as target:
        command.upgrade(Config(ALEMBIC_INI), source.execute("SELECT * FROM alembic_version").fetchone()[0])
        target.execute("SET TIME ZONE 'UTC'; DELETE FROM change_mark")
        for table in tables.metadata.sorted_tables:
            rows = source.execute(f"SELECT * FROM {table.name}")
            with target.cursor().copy(
                f"COPY {table.name} ({', '.join(each[0] for each in rows.description)}) FROM STDIN"
            ) as copy:
                for row in rows:
                    copy.write_row(row)
            if "position" in table.c:
                sequence = f"pg_get_serial_sequence('{table.name}', 'position')"
                target.execute(f"SELECT setval({sequence}, max(position)) FROM {table.name}")


@pytest.fixture
def old_database(release, kind, database_url, tmp_path):
    path = Path(database_url.removeprefix("sqlite:///")) if kind == "sqlite" else tmp_path / "old.db"
    path.write_bytes(gzip.decompress((release / "tokcast.db.gz").read_bytes()))
    if kind == "postgresql":
        copy_to_postgres(path, database_url)
    return database_url


def stored_rows(url):
    """Each table's rows, with every value as the text that the database gives for it."""
    engine, rows = open_engine(url), {}
    with engine.connect() as connection:
        for table in inspect(connection).get_table_names():
            names = [column["name"] for column in inspect(connection).get_columns(table)]
            cells = ", ".join(f'CAST("{name}" AS TEXT)' for name in names)
            found = connection.execute(text(f"SELECT {cells} FROM {table} ORDER BY 1, {min(2, len(names))}"))
            rows[table] = [dict(zip(names, row, strict=True)) for row in found]
    engine.dispose()
    return rows


def test_its_database_migrates_with_every_row_unchanged(either_database, old_database, store):
    before = stored_rows(old_database)
    store.database.change_mark()
    after = stored_rows(old_database)
    assert all(before.values())
    assert as_far_as(after, before) == before | {"alembic_version": [{"version_num": tables.REVISION}]}
    command.check(Config(ALEMBIC_INI))


def test_its_database_migrates_with_a_damaged_row(old_database, store):
    with closing(sqlite3.connect(old_database.removeprefix("sqlite:///"))) as connection, connection:
        connection.execute("UPDATE submissions SET measurement = '{cut short' WHERE position = 1")
    first, *rest = store.submissions.each()
    assert (first.damage[0].stored, any(each.damage for each in rest)) == ("{cut short", False)


def test_its_pending_runs_can_be_shown_and_corrected(either_database, old_database, expected, cli):
    for each in expected["replies"]["/submissions"]["items"]:
        assert each["message"] in cli("submissions", "show", each["id"]).out
        outcome = cli("submissions", "correct", each["id"], "--decode-tps", 123)
        assert (outcome.status == 0) == (each["status"] == "pending")


def test_its_database_opens_whole(either_database, old_database, expected):
    admin, submit, revoked = (bearer(expected["keys"][name]) for name in ("admin", "submit", "revoked"))
    with TestClient(create_app(Settings())) as client:
        for route, reply in expected["replies"].items():
            assert as_far_as(client.get(route, headers=admin).json(), reply) == reply
        assert client.get("/submissions", headers=revoked).status_code == 401

        answer = client.post("/predict", json=expected["question"]).json()
        assert answer["predictor_version"] == expected["predictor_version"]
        # Later physics may move an old fit's answer a little. Misreading the fit would move it a lot.
        assert answer["decode_tps"]["value"] == pytest.approx(expected["decode_tps"], rel=0.2)

        stored = expected["replies"]["/submissions"]["items"]
        assert {each["status"] for each in stored} >= {"accepted", "pending", "rejected"}
        again = client.post("/submissions", content=stored[0]["payload"], headers=submit).json()
        assert (again["id"], again["duplicate"]) == (stored[0]["id"], True)
        assert client.post("/admin/predictors/rollback", headers=admin).json()["shipped"]


@pytest.mark.parametrize("format", ["jsonl", "json", "csv"])
def test_its_export_imports_whole(either_database, release, expected, format, cli):
    assert cli("import", release / f"export.{format}").status == 0
    listed = expected["replies"]["/submissions"]
    assert as_far_as(json.loads(cli("submissions", "list", "--json").out), listed) == listed

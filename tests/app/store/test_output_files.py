"""No command writes over a database, and a failed export leaves what was there."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from stores import distinct_runs

from tokcast.app.store import transfer


@pytest.fixture
def database(client, submitter, database_url, monkeypatch):
    client.post("/submissions", json={"requests": distinct_runs(2)}, headers=submitter)
    path = Path(database_url.removeprefix("sqlite:///"))
    monkeypatch.chdir(path.parent)
    return path


def another_database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE mine (x)")
    return path


def test_an_export_refuses_its_database_by_any_name(database, cli, store, tmp_path):
    Path("folder").symlink_to(tmp_path)
    names = [database, f"./folder/../{tmp_path.name}/{database.name}", f"{database}-journal"]
    for suffix in ("", "-wal", "-shm"):
        Path(f"soft{suffix}.jsonl").symlink_to(database.name + suffix)
        Path(f"hard{suffix}.jsonl").hardlink_to(database.name + suffix)
        names += [f"folder/{database.name}{suffix}", f"soft{suffix}.jsonl", f"hard{suffix}.jsonl"]
    files = {path: path.lstat().st_ino for path in tmp_path.iterdir()}
    for name in names:
        outcome = cli("export", name)
        assert (outcome.status, "own database" in outcome.err) == (2, True), name
    assert {path: path.lstat().st_ino for path in tmp_path.iterdir()} == files
    assert len(list(store.submissions.each())) == 2


@pytest.mark.parametrize("url", ["sqlite:///new one.db", "sqlite:///file:new%20one.db?uri=true"])
def test_an_export_refuses_a_database_that_it_would_create(cli, tmp_path, monkeypatch, url):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOKCAST_DATABASE_URL", url)
    assert "own database" in cli("export", "new one.db").err


@pytest.mark.parametrize("suffix", ["", "-wal"])
def test_an_export_refuses_any_other_sqlite_file(either_database, cli, tmp_path, suffix):
    before = another_database(path := tmp_path / "other.csv").read_bytes()
    assert "SQLite database" in cli("export", f"{path}{suffix}").err
    assert (path.read_bytes(), Path(f"{path}-wal").exists()) == (before, False)


def test_an_export_is_not_appended_to_its_database(database, cli, monkeypatch):
    with database.open("a") as appended, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", appended)
        assert "Standard output" in cli("export").err


@pytest.mark.parametrize(("command", "name"), [("evaluate", "scores.csv"), ("train", "manifest.json")])
def test_a_folder_of_results_does_not_replace_a_database(cli, tmp_path, command, name):
    (tmp_path / name).symlink_to(another_database(tmp_path / "other.db"))
    assert "SQLite database" in cli(command, "--output", tmp_path).err


def test_an_export_that_fails_halfway_keeps_the_earlier_file(database, cli, tmp_path, monkeypatch):
    def fill_the_disk(records, format, out):
        out.write("half")
        raise OSError(28, "No space left on device")

    (folder := tmp_path / "backups").mkdir()
    (path := folder / "export.jsonl").write_text("earlier")
    monkeypatch.setattr(transfer, "write_measurements", fill_the_disk)
    assert "No space" in cli("export", path).err
    assert [(file, file.read_text()) for file in folder.iterdir()] == [(path, "earlier")]


def test_a_private_export_stays_private(database, cli, tmp_path):
    (path := tmp_path / "export.jsonl").touch(0o600)
    cli("export", path)
    assert (path.stat().st_mode & 0o777, len(path.read_text().splitlines())) == (0o600, 2)

"""Real processes: killed, started at once, and cut off from their database."""

import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from fastapi.testclient import TestClient
from servers import serving
from sqlalchemy import make_url
from stores import SETUP, bearer, distinct_runs, eventually, postgres, run

from tokcast.app.main import create_app
from tokcast.app.settings import Settings
from tokcast.app.store.predictors import SHIPPED, Recipe

RECIPE = Recipe("", "", "", [], [])
# The real command line, which stops for good after the nth statement that starts so.
PAUSING = """
import sys, time
from sqlalchemy import Engine, event
from tokcast.app.cli import main

start, left = sys.argv[1], int(sys.argv[2])

@event.listens_for(Engine, "after_cursor_execute")
def pause(connection, cursor, statement, *_):
    global left
    left -= statement.startswith(start)
    if not left:
        print("paused", flush=True)
        time.sleep(600)

main(sys.argv[3:])
"""


def has_uncommitted_writes(database_url):
    url = make_url(database_url)
    if url.drivername == "sqlite":
        with closing(sqlite3.connect(url.database, timeout=0)) as connection:
            try:
                connection.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                return "locked" in str(error)
        return False
    with postgres() as server:
        query = "SELECT count(*) FROM pg_stat_activity WHERE datname = %s AND backend_xid IS NOT NULL"
        return server.execute(query + " AND application_name = 'tokcast'", [url.database]).fetchone()[0] > 0


@contextmanager
def killed_after(statement, times, database_url, *arguments):
    """The block runs while the command's transaction is open. Then the command gets SIGKILL."""
    command = [sys.executable, "-c", PAUSING, statement, str(times), *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "paused\n"
            assert has_uncommitted_writes(database_url)
            yield
        finally:
            process.kill()
    eventually(lambda: not has_uncommitted_writes(database_url))


@pytest.mark.slow
def test_kill_during_an_import(either_database, store, client, submitter, cli, tmp_path):
    acknowledged = client.post("/submissions", json=run(), headers=submitter).json()["id"]
    (path := tmp_path / "runs.json").write_text(json.dumps({"requests": distinct_runs(1100)}))
    with killed_after("INSERT INTO submissions", 2, either_database, "import", path):
        assert client.get("/submissions", headers=submitter).json()["total"] == 1
    assert [each.id for each in store.submissions.each()] == [acknowledged]
    assert "stored 1,100 runs" in cli("import", path).out


@pytest.mark.slow
def test_kill_during_a_promotion(either_database, store, client, artifacts, cli):
    before, after = (artifact.version for artifact in artifacts)
    live = client.app.state.context.live
    store.predictors.add(artifacts[0], RECIPE, "", [], promote_over=SHIPPED)
    store.predictors.add(artifacts[1], RECIPE, "", [])
    with killed_after("INSERT INTO promotions", 1, either_database, "predictors", "promote", after):
        live.refresh()
        assert live.snapshot.predictor.version == before
    assert store.predictors.history() == [before, SHIPPED]
    assert cli("predictors", "promote", after).status == 0
    eventually(lambda: live.snapshot.predictor.version == after)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["postgresql"])
def test_two_replicas_start_at_once_on_an_empty_database(database_url, store, artifacts, cli):
    env = {"TOKCAST_REFRESH_INTERVAL_S": 0.1}
    with postgres(database_url) as watcher:
        # Holding the writers' lock makes both find the database empty before either can migrate it.
        watcher.execute("SELECT pg_advisory_lock(%s)", [int.from_bytes(b"tokcast")])
        waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
        waiting += " AND wait_event = 'advisory'"
        with serving(env=env, wait=False) as one, serving(env=env, wait=False) as two:
            eventually(lambda: watcher.execute(waiting).fetchone()[0] == 2, timeout_s=120)
            watcher.execute("SELECT pg_advisory_unlock_all()")
            with one.wait().client() as first, two.wait().client() as second, ThreadPoolExecutor(2) as pool:
                replicas = [first, second]
                assert [http.get("/readyz").json()["database"] for http in replicas] == ["ok", "ok"]
                assert (one.log() + two.log()).count("Migrated the database") == 1

                headers = bearer(cli("keys", "create").out.strip())
                for body in distinct_runs(10):
                    sent = [
                        pool.submit(http.post, "/submissions", json=body, headers=headers)
                        for http in replicas
                    ]
                    assert sorted(each.result().status_code for each in sent) == [200, 201]
                assert len(list(store.submissions.each())) == 10

                store.predictors.add(artifacts[0], RECIPE, "", [], promote_over=SHIPPED)

                def served():
                    return {
                        http.post("/predict", json=SETUP).json()["predictor_version"] for http in replicas
                    }

                eventually(lambda: served() == {artifacts[0].version})
                assert len({http.get("/predict", params=SETUP).headers["etag"] for http in replicas}) == 1


@pytest.mark.slow
def test_workers_share_sqlite_and_what_they_acknowledged_outlives_them(database_url, store, cli):
    bodies = distinct_runs(80)
    with serving("--workers", 3) as server, ThreadPoolExecutor(16) as pool:
        eventually(lambda: server.log().count("startup complete") == 3, timeout_s=120)
        headers = bearer(cli("keys", "create").out.strip()) | {"connection": "close"}
        with server.client(headers=headers) as http:
            replies = list(pool.map(lambda body: http.post("/submissions", json=body), bodies + bodies))
        assert sorted(reply.status_code for reply in replies) == [200] * 80 + [201] * 80
        assert "locked" not in server.log()
        server.process.kill()
    assert {each.id for each in store.submissions.each()} == {reply.json()["id"] for reply in replies}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["postgresql"])
def test_the_database_goes_down_and_comes_back(database_url, store, client, submitter, artifacts, cli):
    name, version = make_url(database_url).database, artifacts[0].version
    store.predictors.add(artifacts[0], RECIPE, "", [], promote_over=SHIPPED)
    eventually(lambda: client.get("/readyz").json()["predictor_version"] == version)
    with postgres() as server:
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        server.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name]
        )
        eventually(lambda: client.get("/readyz").json()["database"] == "unavailable")
        refused = client.post("/submissions", json=run(), headers=submitter)
        assert (refused.status_code, "retry-after" in refused.headers, name in refused.text) == (
            503,
            True,
            False,
        )
        assert client.post("/predict", json=SETUP).json()["predictor_version"] == version
        assert client.post("/check", json=run(30)).json()["verdict"] == "impossible"
        assert cli("keys", "list").status == 2
        assert cli("predict", "llama-2-7b", "--device", "rtx-4090").status == 0
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert client.post("/submissions", json=run(), headers=submitter).status_code == 201
    eventually(lambda: client.get("/readyz").json()["database"] == "ok")


def test_a_server_starts_without_its_database_and_migrates_it_later(tmp_path):
    (obstacle := tmp_path / "data").write_text("a file where the folder should be")
    settings = Settings(database_url=f"sqlite:///{obstacle}/tokcast.db", refresh_interval_s=0.05)
    with TestClient(create_app(settings)) as client:
        assert client.post("/predict", json=SETUP).status_code == 200
        assert client.post("/submissions", json=run(), headers=bearer("any")).status_code == 503
        obstacle.unlink()
        eventually(lambda: client.get("/readyz").json()["database"] == "ok")
        assert client.post("/submissions", json=run(), headers=bearer("any")).status_code == 401

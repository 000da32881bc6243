"""One row that cannot be read is reported, left as it is, and stops nothing."""

import json

import pytest
from sqlalchemy import text
from stores import NEW_DEVICE, SETUP, distinct_runs, run

from tokcast.app.store.predictors import Recipe

PRICES = "device,price,date\nrtx-4090,1500 USD,2026-11\nrtx-3090,700 USD,2026-11\n"
NOT_A_RUN = '{"model": "llama-2-7b", "measured": {"decode_tps": -1}}'
# PostgreSQL holds only JSON in a JSON column, and only a time in a time's.
ANYWHERE = [
    *(("measurement", value) for value in (NOT_A_RUN, "null", "[]", "7", '{"measured": 3}')),
    ("measurement", json.dumps(run() | {"details": {"text": "\ud800"}})),
    *(("causes", value) for value in ("{}", "[3]", '[{"code": "gremlins", "message": ""}]')),
    ("verdict", "splendid"),
]
IN_SQLITE = [
    *(("measurement", value) for value in ('{"model": "llama', "", b"\xff\xfe", "[" * 5_000)),
    ("causes", "[{"),
    ("received_at", "yesterday"),
]
DAMAGE = [
    *(("sqlite", *each) for each in ANYWHERE + IN_SQLITE),
    *(pytest.param("postgresql", *each, marks=pytest.mark.slow) for each in ANYWHERE),
]


def damage(store, table, column, value, where="position = 1"):
    with store.database.writing() as connection:
        connection.execute(text(f"UPDATE {table} SET {column} = :value WHERE {where}"), {"value": value})


@pytest.fixture
def ids(client, submitter):
    reply = client.post("/submissions", json={"requests": distinct_runs(3, factor=30)}, headers=submitter)
    return [result["id"] for result in reply.json()["results"]]


@pytest.mark.parametrize(("kind", "column", "value"), DAMAGE, ids=lambda value: repr(value)[:20])
def test_a_damaged_submission_stops_nothing(client, admin, store, cli, ids, kind, column, value):
    damage(store, "submissions", column, value)
    query = text(f"SELECT CAST({column} AS TEXT) FROM submissions WHERE position = 1")
    with store.database.reading() as connection:
        stored = connection.scalar(query)

    items = client.get("/submissions", headers=admin).json()["items"]
    assert [[each["column"] for each in item["damage"]] for item in items] == [[column], [], []]
    assert client.get(f"/submissions/{ids[0]}", headers=admin).json() == items[0]
    assert client.get(f"/submissions/{ids[0]}/history", headers=admin).status_code == 200
    rechecked = client.post("/admin/recheck", headers=admin).json()
    assert (rechecked["checked"], ids[0] in rechecked["damaged"][0]) == (2, True)
    exported = client.get("/admin/export", headers=admin)
    reviews = [json.loads(line)["details"]["submission"] for line in exported.text.splitlines()]
    assert (exported.headers["tokcast-damaged"], len(reviews)) == ("1", 3)
    assert (reviews[0]["damage"], reviews[0]["payload"]) == (items[0]["damage"], items[0]["payload"])

    assert "damaged" in cli("submissions", "show", ids[0]).out
    for command in ("export --format csv", "submissions list", "submissions reject --status pending"):
        outcome = cli(*command.split())
        assert (outcome.status, f"`{column}` column of submission {ids[0]}" in outcome.err) == (0, True)
    assert {each.status for each in store.submissions.each()} == {"rejected"}
    with store.database.reading() as connection:
        assert connection.scalar(query) == stored


def test_text_that_is_not_utf8_is_still_listed(store, ids, client, admin):
    with store.database.writing() as connection:
        connection.execute(text("UPDATE submissions SET payload = CAST(x'61ff' AS TEXT), message = x'62ff'"))
    item = client.get("/submissions", headers=admin).json()["items"][0]
    assert (item["payload"], item["message"]) == ("a\\xff", "b\\xff")


@pytest.mark.parametrize("format", ["jsonl", "json", "csv"])
def test_an_export_keeps_the_damaged_text_and_imports_the_rest(
    store, ids, cli, tmp_path, monkeypatch, format
):
    damage(store, "submissions", "measurement", "{cut short")
    damage(store, "submissions", "causes", "[{", "position = 2")
    cli("export", path := tmp_path / f"export.{format}")
    assert "{cut short" in path.read_text()
    monkeypatch.setenv("TOKCAST_DATABASE_URL", f"sqlite:///{tmp_path}/other.db")
    outcome = cli("import", path)
    assert "stored 2 runs (2 pending); 1 unreadable row" in outcome.out
    assert "damaged in the database" in outcome.err


def test_a_backup_or_its_own_sender_repairs_a_run(store, ids, cli, tmp_path, client, submitter, admin):
    sound = list(store.submissions.each())
    cli("export", backup := tmp_path / "backup.jsonl")
    damage(store, "submissions", "measurement", "{", "position < 3")
    client.post("/submissions", content=sound[0].payload, headers=admin)
    assert store.submissions.get(ids[0]).damage
    client.post("/submissions", content=sound[0].payload, headers=submitter)
    assert store.submissions.get(ids[0]) == sound[0]
    cli("import", backup)
    assert list(store.submissions.each()) == sound


def test_a_damaged_run_can_be_corrected_by_giving_it_whole(store, ids, client, submitter):
    damage(store, "submissions", "measurement", NOT_A_RUN)
    path = f"/submissions/{ids[0]}/correct"
    assert client.post(path, json={"quant": "Q8_0"}, headers=submitter).status_code == 422
    assert client.post(path, json=run(), headers=submitter).json()["status"] == "accepted"


@pytest.mark.slow
def test_training_reports_a_damaged_run_and_fits_the_rest(client, submitter, store, cli, corpus_file):
    reply = client.post("/submissions", json={"requests": distinct_runs(2)}, headers=submitter).json()
    damage(store, "submissions", "measurement", "{")
    outcome = cli("train", "--corpus", corpus_file, "--force", "--json")
    report = json.loads(outcome.out)
    assert (report["promoted"], report["fitted_submissions"]) == (True, 1)
    assert reply["results"][0]["id"] in outcome.out + outcome.err


@pytest.mark.parametrize("value", ["{", "[]", '{"id": "broken"}', "wrong type"])
def test_a_damaged_entry_is_left_out_and_can_be_removed(client, admin, store, cli, value):
    for entry_id in ("broken", NEW_DEVICE["id"]):
        reply = client.post(
            "/admin/devices", json=NEW_DEVICE | {"id": entry_id, "name": entry_id}, headers=admin
        )
    if value == "wrong type":
        value = json.dumps(reply.json()["devices"][0] | {"bandwidth_gbs": "900"})
    damage(store, "catalogue_entries", "fields", value, "id = 'broken'")
    listed = client.get("/admin/catalogue", headers=admin).json()
    assert ([each["id"] for each in listed["devices"]], len(listed["damaged"])) == ([NEW_DEVICE["id"]], 1)
    assert "device broken is damaged" in cli("catalogue", "list").err
    assert cli("predict", SETUP["model"], "--device", NEW_DEVICE["id"]).status == 0
    assert cli("catalogue", "remove", "broken").status == 0
    assert not store.entries.all().damaged


@pytest.mark.parametrize("value", ["{", '{"device": "rtx-4090"}'])
def test_a_damaged_price_outlasts_an_import(client, admin, store, cli, value):
    store.prices.add_file(PRICES.encode())
    damage(store, "prices", "fields", value)
    client.post("/admin/prices", content="device,price,date\n3090,650 USD,2026-12\n", headers=admin)
    listed = client.get("/admin/prices", headers=admin).json()
    assert ([each["amount"] for each in listed["prices"]], len(listed["notes"])) == ([650], 1)
    assert "row 1 is damaged" in cli("prices", "list").err
    assert cli("prices", "clear").status == 0
    assert not store.prices.listing().notes


@pytest.mark.parametrize("column", ["recipe", "metrics", "devices"])
@pytest.mark.parametrize("value", ["{", "null"])
def test_a_predictor_with_a_damaged_description_stays_in_force(
    client, admin, store, artifacts, column, value
):
    store.predictors.add(artifacts[0], Recipe("", "", "", [], []), "Kept.", [], "shipped")
    damage(store, "predictors", column, value)
    newest = client.get("/admin/predictors", headers=admin).json()[0]
    assert (newest["active"], f"`{column}`" in newest["damaged"][0]) == (True, True)
    assert store.predictors.recipe(artifacts[0].version).submissions == []


def test_a_key_with_a_damaged_time_still_works(client, admin, store, caplog):
    damage(store, "api_keys", "created_at", "soon", "1 = 1")
    assert client.get("/admin/keys", headers=admin).json()[0]["created_at"].startswith("1970")
    assert "'soon'" in caplog.text

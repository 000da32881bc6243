import gzip
import json

import pytest
from fastapi.testclient import TestClient
from stores import SETUP, eventually

from tokcast.app.main import create_app
from tokcast.app.store import tables
from tokcast.app.store.predictors import SHIPPED, Recipe

RECIPE = Recipe("an older release", "", "", [], [])


def served(client):
    return client.post("/predict", json=SETUP).json()["predictor_version"]


def promote(store, artifact):
    assert store.predictors.add(artifact, RECIPE, "Promoted.", [], store.predictors.history()[0])[0]


def test_rollbacks_undo_promotions_in_order(either_database, store, artifacts, client, cli, admin, predictor):
    first, second = (artifact.version for artifact in artifacts)
    for artifact in artifacts:
        promote(store, artifact)
    eventually(lambda: served(client) == second)
    listed = json.loads(cli("predictors", "list", "--json").out)
    assert [(each["version"], each["active"]) for each in listed] == [
        (second, True),
        (first, False),
        (predictor.version, False),
    ]
    assert f"{second} *" in cli("predictors", "list").out
    assert [each["from_this_release"] for each in listed] == [False, False, True]

    assert client.post("/admin/predictors/shipped/promote", headers=admin).json()["shipped"]
    assert served(client) == predictor.version
    assert client.post("/admin/predictors/rollback", headers=admin).json()["version"] == second
    assert cli("predictors", "promote", second).status == 0  # in force already, so nothing more to undo
    assert cli("predictors", "rollback").out == f"Predictor {first} is in force.\n"
    eventually(lambda: served(client) == first)
    assert "the shipped one" in cli("predictors", "rollback").out
    assert "nothing to roll back" in cli("predictors", "rollback").err
    assert client.post("/admin/predictors/unknown/promote", headers=admin).status_code == 404


def test_a_candidate_is_not_promoted_over_one_that_it_was_not_compared_with(
    either_database, store, artifacts
):
    promote(store, artifacts[0])
    promoted, decision = store.predictors.add(artifacts[1], RECIPE, "Promoted.", [], promote_over=SHIPPED)
    assert (promoted, "changed while" in decision) == (False, True)
    assert store.predictors.history() == [artifacts[0].version, SHIPPED]
    assert store.predictors.promote(artifacts[1].version).active


def test_a_candidate_and_its_promotion_are_one_transaction(either_database, store, artifacts, monkeypatch):
    monkeypatch.setattr("tokcast.app.store.predictors.mark_changed", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        promote(store, artifacts[0])
    assert (store.predictors.history(), len(store.predictors.all())) == ([SHIPPED], 1)


def edited(name, old, new):
    def damage(packed):
        files = json.loads(gzip.decompress(packed))
        assert old in files[name]
        return gzip.compress(json.dumps(files | {name: files[name].replace(old, new, 1)}).encode())

    return damage


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda packed: packed[:-100], "corrupt"),
        (lambda packed: gzip.compress(b"[]"), "corrupt"),
        (edited("efficiencies.json", "0.", "1."), "checksum"),
        (edited("manifest.json", '"format_version": ', '"format_version": 99'), "upgrade tokcast"),
    ],
)
def test_a_bad_predictor_is_refused_and_the_last_good_one_stays(
    store, artifacts, client, cli, admin, damage, cause
):
    good, bad = artifacts
    live = client.app.state.context.live
    promote(store, good)
    store.predictors.add(bad, RECIPE, "Held.", [])
    with store.database.writing() as connection:
        row = tables.predictors.c.version == bad.version
        packed = connection.execute(tables.predictors.select().where(row)).one().files
        connection.execute(tables.predictors.update().where(row).values(files=damage(packed)))
    assert cause in cli("predictors", "promote", bad.version).err
    assert client.post(f"/admin/predictors/{bad.version}/promote", headers=admin).status_code == 409

    with store.database.writing() as connection:  # as if promoted by a newer release, or damaged since
        connection.execute(tables.promotions.insert().values(version=bad.version, promoted_at=tables.now()))
        connection.execute(tables.change_mark.update().values(mark="changed"))
    live.refresh()
    assert (served(client), live.database_ok) == (good.version, True)
    with TestClient(create_app()) as restarted:
        assert served(restarted) == good.version
    answer = cli("predict", "llama-2-7b", "--device", "rtx-4090", "--json")
    assert json.loads(answer.out)["predictor_version"] == good.version
    assert cause in str(store.predictors.in_force()[2][0])

    assert store.predictors.roll_back().version == good.version
    assert store.predictors.in_force()[2] == []

import json
from functools import partial

import pytest
from servers import serving
from stores import NEW_DEVICE, SETUP, eventually, run, runs_around, small_corpus, write_corpus

from tokcast.app import learning
from tokcast.app.settings import Settings
from tokcast.app.snapshot import current_snapshot
from tokcast.app.store.predictors import SHIPPED, Recipe
from tokcast.models.artifact import Artifact
from tokcast.models.predictor import Predictor
from tokcast.training.data.corpus_files import data_hash
from tokcast.training.fit.train import train


@pytest.fixture(scope="module")
def baseline(predictor):
    return train(small_corpus(), calibration_from=predictor.artifact)


@pytest.fixture
def quick_fits(predictor, monkeypatch):
    """Calibration is most of a fit's time, and test_output_writes_the_files_without_a_database covers it."""
    monkeypatch.setattr(learning, "train", partial(train, calibration_from=predictor.artifact))


@pytest.fixture
def small_package(baseline, quick_fits, monkeypatch):
    """As if the package shipped the small corpus, and a predictor fitted on it."""
    monkeypatch.setattr(learning, "shipped_corpus", small_corpus)
    shipped = Predictor(baseline)
    for module in ("app.learning", "app.snapshot", "app.store.predictors"):
        monkeypatch.setattr(f"tokcast.{module}.shipped_predictor", lambda: shipped)
    return shipped


def trained(cli, *arguments):
    outcome = cli("train", "--json", *arguments)
    assert outcome.status == 0, outcome.err
    assert "%]" in outcome.err
    return json.loads(outcome.out)


@pytest.mark.slow
def test_runs_on_a_new_device_move_a_running_servers_prediction(
    either_database, store, submitter, admin, baseline, quick_fits, corpus_file, cli
):
    recipe = Recipe("", data_hash(small_corpus()), "", [], [])
    store.predictors.add(baseline, recipe, "The small corpus alone.", [], promote_over=SHIPPED)
    with serving(env={"TOKCAST_REFRESH_INTERVAL_S": 0.1}) as server, server.client() as http:

        def answer():
            return http.post("/predict", json=SETUP | {"device": NEW_DEVICE["name"]}).json()

        assert http.post("/admin/devices", json=NEW_DEVICE, headers=admin).status_code == 200
        before = answer()
        bodies = runs_around(current_snapshot(Settings()).predictor, 0.8, 24, [NEW_DEVICE["id"]], 4)
        reply = http.post("/submissions", json={"requests": bodies}, headers=submitter).json()
        assert {result["status"] for result in reply["results"]} == {"accepted"}

        report = trained(cli, "--corpus", corpus_file)
        assert report["promoted"], report
        new, corpus = report["comparisons"]
        assert (new["on"], new["contributors"], corpus["on"]) == ("new contributors", 4, "corpus")
        assert new["candidate_error"] < new["incumbent_error"]
        eventually(lambda: answer()["predictor_version"] == report["candidate"])
        assert 0.78 < answer()["decode_tps"]["value"] / before["decode_tps"]["value"] < 0.96

        assert http.get("/admin/predictors", headers=admin).json()[0]["metrics"] == report["comparisons"]
        assert (
            len(
                [name for name in store.predictors.recipe(report["candidate"]).contributors if "user" in name]
            )
            == 4
        )
        assert "Nothing is new" in cli("train", "--corpus", corpus_file).out
        assert cli("predictors", "rollback").status == 0
        eventually(lambda: answer() == before)


def test_the_corpus_alone_rebuilds_the_shipped_predictor(small_package, store, cli):
    assert "which matches the shipped predictor" in cli("train").out
    assert len(store.predictors.all()) == 1


def test_a_worse_corpus_is_kept_but_not_promoted(small_package, store, cli, tmp_path):
    def slowed(measurement):
        return measurement.replace(measured=measurement.measured.replace(decode_tps=3.0))

    outcome = cli("train", "--corpus", write_corpus(tmp_path / "bad.jsonl", map(slowed, small_corpus()[::3])))
    assert "differs from the shipped predictor" in outcome.out
    assert (
        "Not promoted: it is worse than the incumbent on held-out contributors of the corpus" in outcome.out
    )
    assert [version.active for version in store.predictors.all()] == [False, True]


@pytest.mark.slow
def test_only_accepted_runs_are_fitted_and_rejecting_them_undoes_it(
    small_package, store, client, submitter, cli
):
    bodies = [run(1.02, small_package), run(30)]
    accepted, _ = client.post("/submissions", json={"requests": bodies}, headers=submitter).json()["results"]
    report = trained(cli, "--no-promote")
    assert (report["accepted"], report["fitted_submissions"], report["promoted"]) == (1, 1, False)
    assert [comparison["on"] for comparison in report["comparisons"]] == ["corpus"]
    assert "Fewer than two contributors" in report["notes"][0]
    assert store.predictors.history() == [SHIPPED]

    cli("predictors", "promote", report["candidate"])
    cli("submissions", "reject", accepted["id"])
    report = trained(cli)
    assert (report["matches_shipped"], report["promoted"]) == (True, True)
    assert store.predictors.history()[0] == SHIPPED


def test_output_writes_the_files_without_a_database(cli, tmp_path, monkeypatch):
    corpus = write_corpus(tmp_path / "corpus.jsonl", small_corpus()[::10])
    monkeypatch.setenv("TOKCAST_DATABASE_URL", f"sqlite:///{tmp_path}/never.db")
    report = trained(cli, "--corpus", corpus, "--output", tmp_path / "out")
    assert Artifact.load(tmp_path / "out").version == report["version"]
    assert not (tmp_path / "never.db").exists()
    assert cli("train", "--output", tmp_path, "--force").status == 2

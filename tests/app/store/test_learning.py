import dataclasses
import json
from functools import partial
from pathlib import Path

import pytest
from servers import serving
from stores import NEW_DEVICE, SETUP, bearer, eventually, run, runs_around, small_corpus, write_corpus

from tokcast.app import learning
from tokcast.app.settings import Settings
from tokcast.app.snapshot import current_snapshot
from tokcast.app.store.keys import KeyRequest
from tokcast.app.store.predictors import SHIPPED, Recipe
from tokcast.models.artifact import Artifact
from tokcast.models.predictor import Predictor
from tokcast.models.speed.efficiency import Efficiencies
from tokcast.models.speed.evidence import SUBMISSION_CREDIT, RunIndex
from tokcast.training.data.corpus_files import data_hash
from tokcast.training.fit.device_votes import with_votes
from tokcast.training.fit.train import train

FALSE_SUBMISSIONS = Path(__file__).parents[2] / "fixtures" / "false-submissions"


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


def send(client, store, cli, bodies, name="board", scope="submit"):
    """Submits with a new key, as whose sender it returns, and accepts whatever is held for review."""
    key = store.keys.create(KeyRequest(name=name, scope=scope))
    assert client.post("/submissions", json={"requests": bodies}, headers=bearer(key.key)).status_code == 201
    assert cli("submissions", "accept", "--status", "pending").status == 0
    return key.sender


def false_bodies(name):
    return json.loads((FALSE_SUBMISSIONS / f"{name}.json").read_text())["requests"]


def cuda_devices():
    return sorted({each.setup.device for each in small_corpus() if each.source.endswith("cuda")})


def wait_for(client, version):
    eventually(lambda: client.get("/accuracy").json()["serving_version"] == version)


def test_a_run_with_its_cache_in_host_ram_is_not_fitted(small_package, client, store, cli):
    send(client, store, cli, [run(0.5) | {"kv_offload": False}, run(0.9) | {"kv_offload": True}])
    report = learning._Round(store, None).report
    assert (report.fitted_submissions, report.left_out) == (1, {"the cache was in host RAM": 1})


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


@pytest.mark.slow
def test_false_evidence_is_shown_to_nobody(small_package, store, client, cli):
    false = false_bodies("false-evidence")
    honest = run(1, small_package, model="qwen3-14b", date="2026-01-02")
    send(client, store, cli, [*false, honest])
    report = trained(cli)
    assert report["promoted"], report
    wait_for(client, report["candidate"])
    shown = set()
    for body in [*false, honest]:
        request = {name: value for name, value in body.items() if name not in ("measured", "date")}
        stock = {"model": "gemma-3-12b" if "params_b" in body else body["model"], "device": body["device"]}
        for each in (request, stock):
            evidence = client.post("/predict", json=each).json()["evidence"]
            assert "shop.example" not in json.dumps(evidence)
            submitted = [each for each in evidence["runs"] if each["credit"] == SUBMISSION_CREDIT]
            shown |= {(each["model"], each["device"], each["date"]) for each in submitted}
    assert shown == {("qwen3-14b", "rtx-4090", "2026-01-02")}


@pytest.mark.slow
def test_false_runs_leave_the_devices_that_they_do_not_name(predictor, store, client, cli):
    """On the shipped corpus and predictor, where the Arc A770 has few runs to hold it."""
    bodies = false_bodies("false-runs")
    sender = send(client, store, cli, bodies)
    assert client.get("/accuracy").json()["describes_serving"]

    def speeds():
        requests = [
            {"model": "llama-3.1-8b", "device": name} for name in ("Arc A770", "Arc A750", "Arc B580")
        ]
        answers = [client.post("/predict", json=request).json() for request in requests]
        return [answer[name] for answer in answers for name in ("decode_tps", "prefill_tps")]

    before, report = speeds(), trained(cli)
    assert cli("predictors", "promote", report["candidate"]).status == 0
    wait_for(client, report["candidate"])
    assert speeds() == before
    assert "arc-a580" in {change["device"] for change in report["devices"]} <= {b["device"] for b in bodies}
    assert any(f"list --sender {sender}" in note for note in report["notes"])

    accuracy = client.get("/accuracy").json()
    assert (accuracy["predictor_version"], accuracy["describes_serving"]) == (predictor.version, False)
    assert predictor.version in accuracy["note"]
    assert report["candidate"] in accuracy["note"]


@pytest.mark.slow
def test_a_sites_runs_move_a_device_and_the_report_says_how_far(small_package, store, client, cli):
    bodies = runs_around(small_package, 0.75, 36, ["rtx-3060-12gb"], contributors=12)
    sender = send(client, store, cli, bodies, scope="site")
    report = trained(cli, "--force")
    (change,) = report["devices"]
    assert (change["device"], change["runs"], change["senders"]) == ("rtx-3060-12gb", 36, [sender])
    request = {name: change[name] for name in ("device", "model", "quant", "engine", "backend")}
    for predictor, when in ((small_package, "before"), (current_snapshot(Settings()).predictor, "after")):
        answer = predictor.predict(request)
        assert answer.decode_tps.value == change[f"decode_{when}_tps"]
        assert answer.prefill_tps.value == change[f"prefill_{when}_tps"]
    move = change["decode_after_tps"] / change["decode_before_tps"] - 1
    assert -0.25 < move < -0.08

    assert json.loads(cli("predictors", "show", report["candidate"], "--json").out)["devices"] == [change]
    text = cli("predictors", "show", report["candidate"]).out
    assert all(word in text for word in ("rtx-3060-12gb", f"{move:+.1%}", "36 runs", sender))
    assert "Ships with the package" in cli("predictors", "show", "shipped").out
    assert "No predictor has the version" in cli("predictors", "show", "nothing").err


@pytest.mark.slow
def test_a_key_that_becomes_a_site_is_compared_with_what_it_was(small_package, store, client, cli):
    sender = send(client, store, cli, runs_around(small_package, 0.5, 200, cuda_devices(), 30))
    trained(cli, "--force")
    assert cli("keys", "set-scope", sender, "site").status == 0
    corpus = trained(cli)["comparisons"][-1]
    assert corpus["candidate_error"] > corpus["incumbent_error"]


@pytest.mark.slow
def test_a_refusal_names_the_key_and_its_advice_works(small_package, store, client, cli):
    honest = send(client, store, cli, [run(1, small_package)], "honest")
    liar = send(client, store, cli, runs_around(small_package, 0.5, 300, cuda_devices(), 1), "liar")
    report = trained(cli)
    assert (report["promoted"], report["caused_by"]) == (False, [liar])
    assert "liar" in report["decision"]
    assert honest not in report["decision"]
    assert store.predictors.all()[0].decision == report["decision"]
    assert cli(*report["decision"].split("`")[1].split()[1:]).status == 0
    assert trained(cli)["promoted"]


@pytest.mark.slow
def test_the_gate_refuses_a_fit_that_lets_a_key_move_another_device(
    small_package, store, client, cli, monkeypatch
):
    def leaking(shared, votes):
        taught = with_votes(shared, votes)
        if not any(vote.traits.device == "arc-a580" for vote in votes):
            return taught
        leak = {"by": ["device"], "per": "one", "levels": {"arc-a750": {"prefill": 0.04}}}
        return dataclasses.replace(taught, efficiencies=Efficiencies([*taught.efficiencies.groups, leak]))

    monkeypatch.setattr("tokcast.training.fit.train.with_votes", leaking)
    send(client, store, cli, [run(1, small_package)])
    sender = send(client, store, cli, [run(1, small_package, device="arc-a580")])
    report = trained(cli)
    assert (report["promoted"], report["caused_by"]) == (False, [sender])
    assert "move arc-a750, which none of them names, by 4%" in report["decision"]


@pytest.mark.slow
def test_an_earlier_releases_fit_of_the_same_runs_is_replaced(small_package, store, client, cli):
    send(client, store, cli, [run(1.1, small_package)])
    version = trained(cli, "--force")["candidate"]
    artifact = store.predictors.load(version)
    unvetted = RunIndex({name: artifact.runs.stored[name] for name in ("credits", "runs")})
    earlier = dataclasses.replace(artifact, runs=unvetted, stored_version=None)
    store.predictors.add(earlier, store.predictors.recipe(version), "", [], promote_over=version)
    report = trained(cli)
    assert (report["incumbent"], report["candidate"], report["promoted"]) == (earlier.version, version, True)

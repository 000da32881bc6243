"""What is accepted without a review, and what a sender cannot claim."""

import datetime
import json

import pytest
from stores import SETUP, run

from tokcast.app.store import tables
from tokcast.app.store.acceptance import reasons_to_wait
from tokcast.models.check import CheckResult
from tokcast.training.data.record import Measurement

RECORD = {"setup": SETUP, "measured": run()["measured"]}
BY_HAND = {"device": "Acme Falcon", "bandwidth_gbs": 900, "device_memory_gb": 32}


def stored_after(client, headers, store, body):
    client.post("/submissions", json=body, headers=headers).raise_for_status()
    (stored,) = store.submissions.each()
    return stored


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (run(date="2099-01-01"), "`date`, 2099-01-01, was in the future"),
        (run() | {"as_of": "2099-01-01"}, "`as_of`, 2099-01-01, was in the future"),
        (RECORD | {"details": {"guessed": "The speed is taken as decode."}}, "The speed is taken as decode."),
        (RECORD | {"flags": ["suspect"]}, "`suspect`"),
        (RECORD | {"flags": ["vm_slice"]}, "`vm_slice`"),
        (run(30), "impossible"),
    ],
)
def test_a_run_that_waits_says_why_and_still_waits_after_a_recheck(
    client, submitter, admin, store, body, words
):
    stored = stored_after(client, submitter, store, body)
    assert (stored.status, words in stored.reason) == ("pending", True)
    client.post("/admin/recheck", headers=admin)
    assert store.submissions.get(stored.id) == stored


@pytest.mark.parametrize("body", [SETUP | {"measured": {"peak_vram_gib": 4.5}}, run(**BY_HAND)])
def test_a_run_that_was_not_really_judged_waits_with_the_reservations(client, submitter, store, body):
    checked = client.post("/check", json=body).json()
    stored = stored_after(client, submitter, store, body)
    assert (stored.verdict, stored.status) == ("plausible", "pending")
    assert stored.reason == " ".join(checked["reservations"])


def test_a_run_that_barely_produced_a_token_is_not_accepted(client, submitter, store):
    body = {"model": "Qwen3 8B", "device": "RTX 4090", "measured": {"e2e_total_tps": 0.05, "ttft_ms": 3000}}
    assert stored_after(client, submitter, store, body).status == "pending"


def test_a_speed_that_a_reader_guessed_at_waits(client, submitter):
    each_tps = run(batch=8)["measured"]["decode_tps"]
    sheet = f"model,quant,gpu,concurrency,speed\nllama-2-7b,Q4_0,4090,8,{each_tps}\n"
    (receipt,) = client.post("/submissions", content=sheet, headers=submitter).json()["results"]
    assert (receipt["verdict"], receipt["status"], "guess" in receipt["reason"]) == (
        "plausible",
        "pending",
        True,
    )


@pytest.mark.parametrize(("hour", "waits"), [(9, True), (10, False)])
def test_a_date_that_has_begun_anywhere_is_not_in_the_future(hour, waits):
    record = Measurement.parse(RECORD | {"date": "2026-08-02"})
    sent = datetime.datetime(2026, 8, 1, hour, tzinfo=datetime.UTC)
    assert bool(reasons_to_wait(record, CheckResult("plausible", "", [], {}, None), sent)) == waits


def test_runs_accepted_under_earlier_rules_can_be_judged_again(client, submitter, admin, store, cli):
    bodies = [run(date="2099-01-01", machine=name) for name in ("unreviewed", "reviewed")] + [run()]
    results = client.post("/submissions", json={"requests": bodies}, headers=submitter).json()["results"]
    with store.database.writing() as connection:
        connection.execute(tables.submissions.update().values(status="accepted", reason=None))
    client.post(f"/submissions/{results[1]['id']}/accept", headers=admin)
    assert json.loads(cli("submissions", "recheck", "--json").out)["checked"] == 0
    assert (
        cli("submissions", "recheck", "--include-accepted").out == "Checked 2 submissions, and accepted 1.\n"
    )
    assert [each.status for each in store.submissions.each()] == ["pending", "accepted", "accepted"]


def test_a_sender_cannot_pass_as_a_site_or_a_reviewed_run(client, submitter, store, cli, tmp_path):
    (path := tmp_path / "run.json").write_text(json.dumps(run(30)))
    cli("import", path)
    forged = json.loads(cli("export").out) | {"machine": "forged", "source": "llmfit-community"}
    forged["details"]["submission"] |= {
        "status": "accepted",
        "from_site": True,
        "corrects": "x",
        "id": "mine",
    }
    (receipt,) = client.post("/submissions", json=forged, headers=submitter).json()["results"]
    stored = store.submissions.get(receipt["id"])
    assert (stored.status, stored.from_site, stored.corrects) == ("pending", False, None)
    assert (stored.record().source, stored.record().details, stored.sender[:4]) == ("tokcast", {}, "key:")


def test_a_record_cannot_borrow_the_source_of_a_tool_beside_it(client, submitter, store):
    ollama = {"model": "llama2:7b", "done": True, "eval_count": 128, "eval_duration": 800_000_000}
    text = "\n".join(map(json.dumps, (ollama, RECORD | {"source": "ollama"})))
    client.post("/submissions", content=text, headers=submitter)
    assert [*store.submissions.each()][1].record().source == "tokcast"


@pytest.mark.parametrize("recomputed", [3, "fast", {"decode_tps": "fast"}, {"other": 1}, []])
def test_details_that_only_share_a_name_with_recomputed_are_kept(client, submitter, store, recomputed):
    stored = stored_after(client, submitter, store, RECORD | {"details": {"recomputed": recomputed}})
    assert (stored.status, stored.record().details) == ("accepted", {"recomputed": recomputed})


@pytest.mark.parametrize("as_batch", [False, True])
def test_a_long_config_is_not_stored_with_each_of_many_runs(client, submitter, store, monkeypatch, as_batch):
    monkeypatch.setattr("tokcast.app.routes.submissions._MOST_COPIED_BYTES", 5_000)
    text = json.dumps({"requests": [run()] * 9}) if as_batch else "model,tok/s\n" + "llama-2-7b,100\n" * 9
    config = json.dumps({"notes": "x" * 1_000})
    reply = client.post("/submissions", content=text, params={"hf_config": config}, headers=submitter)
    assert (reply.status_code, "at most 4" in reply.json()["detail"]) == (422, True)
    assert not list(store.submissions.each())

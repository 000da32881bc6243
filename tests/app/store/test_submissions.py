import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from stores import NEW_DEVICE, SETUP, bearer, distinct_runs, run

from tokcast.app.store.keys import KeyRequest

SHEET = "model,quant,decode tok/s\nllama-2-7b,Q4_0,{}\nllama-2-7b,Q4_0,fast\nllama-2-7b,Q4_0,9000\n"


def submit(client, headers, body, **query):
    return client.post("/submissions", json=body, headers=headers, params=query)


def test_a_run_is_kept_with_its_payload_verdict_and_predictor(either_database, client, submitter, predictor):
    body = run(contributor="Zoë", machine="desk", date="2026-08-01", note="'); DROP TABLE submissions; --")
    text = json.dumps(body, indent=3)
    reply = client.post("/submissions", content=text, headers=submitter)
    assert reply.status_code == 201
    stored = client.get(reply.url.join(reply.headers["location"]), headers=submitter).json()
    assert stored["payload"] == text
    assert stored["measurement"] == body | {"source": "tokcast"}
    assert (stored["status"], stored["verdict"]) == ("accepted", "plausible")
    assert stored["predictor_version"] == predictor.version


@pytest.mark.parametrize(
    ("body", "verdict"),
    [(run(0.1), "suspicious"), (run(30), "impossible"), (run() | {"device": "Acme Falcon"}, "unverifiable")],
)
def test_other_verdicts_wait_for_review(client, submitter, body, verdict):
    receipt = submit(client, submitter, body).json()
    assert (receipt["status"], receipt["verdict"]) == ("pending", verdict)


def test_a_duplicate_is_stored_once_and_keeps_its_review(either_database, client, submitter, admin):
    body = run(contributor="a")
    first = submit(client, submitter, body).json()
    client.post(f"/submissions/{first['id']}/reject", json={"reason": "Copied."}, headers=admin)
    respelled = dict(reversed(body.items())) | {"note": "Once more."}
    respelled["gpu"] = respelled.pop("device")
    again = submit(client, admin, respelled)
    assert (again.status_code, again.json()) == (200, first | {"duplicate": True, "status": "rejected"})
    assert submit(client, submitter, body | {"contributor": "b"}).status_code == 201


@pytest.mark.parametrize("field", [{"os": "linux"}, {"eager": False}, {"external_id": "7"}])
def test_what_readers_did_not_always_read_leaves_an_id_unchanged(client, submitter, field):
    body = SETUP | {"measured": {"decode_tps": 186}}
    assert submit(client, submitter, body | field).json()["id"] == "824405bf6baa68e7"  # as release 1 gave it


def test_overlapping_batches_at_once_store_each_run_once(either_database, client, submitter):
    runs = distinct_runs(30)
    batches = [runs[::step] for step in (1, -1, 2, -2, 3, -3, 1, -1)]
    with ThreadPoolExecutor(len(batches)) as pool:
        replies = list(pool.map(lambda batch: submit(client, submitter, {"requests": batch}).json(), batches))
    assert sum(reply["stored"] for reply in replies) == 30
    assert client.get("/submissions", headers=submitter).json()["total"] == 30


def test_a_batch_answers_in_order_and_stores_its_good_items(client, submitter):
    items = [run(), {"modle": "x"}, run(), run() | {"measured": {}}, 7, run(30, contributor="own")]
    reply = submit(client, submitter, {"requests": items}, contributor="filled").json()
    assert (reply["stored"], reply["duplicates"]) == (2, 1)
    assert [result.get("duplicate") for result in reply["results"]] == [False, None, True, None, None, False]
    stored = client.get("/submissions", headers=submitter).json()["items"]
    assert [each["contributor"] for each in stored] == ["filled", "own"]
    assert json.loads(stored[0]["payload"]) == items[0]


@pytest.mark.parametrize("as_form", [False, True])
def test_a_benchmark_file_is_read_with_its_gaps_filled(client, submitter, as_form):
    data = SHEET.format(run()["measured"]["decode_tps"]).encode("utf-16")
    fields = {"device": "RTX 4090", "contributor": "a"}
    sent = {"files": {"file": data}, "data": fields} if as_form else {"content": data, "params": fields}
    reply = client.post("/submissions", headers=submitter, **sent).json()
    assert [result["status"] for result in reply["results"]] == ["accepted", "pending"]
    assert [notice["line"] for notice in reply["notices"] if notice["kind"] == "unreadable"] == [3]
    page = client.get("/submissions?device=rtx-4090&contributor=a", headers=submitter).json()
    assert "9000" in page["items"][1]["payload"]


def test_a_benchmarks_own_json_is_not_taken_for_a_request(client, submitter):
    ollama = {"model": "llama2:7b", "done": True, "eval_count": 128, "eval_duration": 800_000_000}
    reply = submit(client, submitter, ollama, device="RTX 4090").json()
    assert (reply["format"], reply["stored"]) == ("ollama", 1)


def nested(depth):
    return {"a": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (SETUP, "measured"),
        ({}, "measured"),
        (run() | {"measured": {}}, "measured"),
        (run() | {"status": "accepted"}, "status"),
        (run() | {"source": "localmaxxing"}, "source"),
        (run() | {"contributor": "x" * 301}, "contributor"),
        (run() | {"note": "a\0b"}, "note"),
        (run() | {"date": "yesterday"}, "date"),
        (run() | {"hf_config": nested(29)}, "hf_config"),
        (run() | {"gguf_metadata": nested(29)}, "gguf_metadata"),
        ({"requests": 3}, "requests"),
        ({"requests": [{}] * 1001}, "requests"),
        ([1, 2], "file"),
    ],
)
def test_a_bad_body_names_its_field_and_stores_nothing(client, submitter, store, body, field):
    reply = submit(client, submitter, body)
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (422, field)
    assert not list(store.submissions.each())


def test_a_sender_cannot_bring_its_own_status_or_source(client, submitter, store):
    claims = {"source": "localmaxxing", "details": {"submission": {"status": "accepted", "sender": "local"}}}
    record = {"setup": SETUP, "measured": {"decode_tps": 9000}, **claims}
    reply = submit(client, submitter, {"format_version": 1, "measurements": [record]}).json()
    assert "ignored" in reply["notices"][0]["message"]
    (stored,) = store.submissions.each()
    assert (stored.status, stored.sender[:4], stored.measurement["source"]) == ("pending", "key:", "tokcast")
    assert "details" not in stored.measurement


def test_listing_filters_and_pages(either_database, client, submitter, admin):
    submit(client, submitter, {"requests": [*distinct_runs(5, contributor="a"), run(30, contributor="b%")]})

    def listed(**query):
        page = client.get("/submissions", params=query, headers=admin).json()
        return page["total"], [each["measurement"].get("machine") for each in page["items"]]

    assert listed(limit=2, offset=3) == (6, ["machine 3", "machine 4"])
    assert listed(limit=1, order="newest", status="accepted") == (5, ["machine 4"])
    assert listed(verdict="impossible") == listed(contributor="b%") == (1, [None])
    assert listed(contributor="%") == listed(model="qwen3-8b") == (0, [])
    assert client.get("/submissions?status=maybe", headers=admin).status_code == 422


def test_a_submit_key_sees_only_its_own(client, submitter, admin, store):
    receipt = submit(client, submitter, run()).json()
    sender = store.submissions.get(receipt["id"]).sender
    other = bearer(store.keys.create(KeyRequest(name="other")).key)
    assert client.get("/submissions", headers=other).json()["total"] == 0
    assert client.get("/submissions", params={"sender": sender}, headers=other).json()["total"] == 0
    assert client.get(f"/submissions/{receipt['id']}", headers=other).status_code == 404
    assert client.get(f"/submissions/{receipt['id']}", headers=admin).status_code == 200


def test_review_over_http(either_database, client, submitter, admin):
    path = f"/submissions/{submit(client, submitter, run(0.1)).json()['id']}"
    rejected = client.post(f"{path}/reject", json={"reason": "It ran on the CPU."}, headers=admin).json()
    assert (rejected["status"], rejected["reason"]) == ("rejected", "It ran on the CPU.")
    assert rejected["reviewed_by"].startswith("key:")
    assert client.get(path, headers=submitter).json() == rejected
    assert client.post(f"{path}/accept?reason=lost", headers=admin).status_code == 422
    accepted = client.post(f"{path}/accept", headers=admin).json()
    assert (accepted["status"], accepted["reason"], accepted["verdict"]) == ("accepted", None, "suspicious")
    assert client.post("/submissions/%00/accept", headers=admin).status_code == 404


def test_review_on_the_command_line(client, submitter, cli, store):
    bodies = [run(30, contributor="[bold]\x1b[2Ja"), run(40)]
    first, second = (submit(client, submitter, body).json()["id"] for body in bodies)
    for arguments in (["list", "--status", "pending"], ["show", first]):
        shown = cli("submissions", *arguments).out
        assert first in shown
        assert "[bold]" in shown
        assert "\x1b" not in shown

    assert cli("submissions", "accept", first, "no-such-id").status == 2
    assert cli("submissions", "reject").status == 2
    assert [each.status for each in store.submissions.each()] == ["pending", "pending"]
    assert cli("submissions", "accept", second, "--reason", "Seen.").out == "Accepted 1 submission.\n"
    cli("submissions", "reject", "--sender", store.submissions.get(first).sender, "--status", "pending")
    assert [(s.status, s.reason) for s in store.submissions.each()] == [
        ("rejected", None),
        ("accepted", "Seen."),
    ]


def test_pending_runs_are_checked_again_once_their_device_is_added(client, submitter, admin, store):
    on_new_device = run() | {"device": "Acme Falcon"}
    bodies = [on_new_device, on_new_device | {"machine": "rejected"}, run(30)]
    results = submit(client, submitter, {"requests": bodies}).json()["results"]
    client.post(f"/submissions/{results[1]['id']}/reject", headers=admin)
    client.post(
        "/admin/devices", json=NEW_DEVICE | {"bandwidth_gbs": 1008, "vendor": "NVIDIA"}, headers=admin
    )
    assert client.post("/admin/recheck", headers=admin).json() == {"checked": 2, "accepted": 1, "damaged": []}
    assert [each.status for each in store.submissions.each()] == ["accepted", "rejected", "pending"]
    assert store.submissions.get(results[0]["id"]).device == "acme-falcon"


def test_own_runs_are_refused_and_never_stored(client, submitter, admin):
    for reply in (
        submit(client, submitter, run() | {"own_runs": [run()]}),
        submit(client, submitter, run(), own_runs=json.dumps([run()])),
    ):
        assert (reply.status_code, reply.json()["errors"][0]["field"]) == (422, "own_runs")
    assert client.get("/submissions", headers=admin).json()["total"] == 0

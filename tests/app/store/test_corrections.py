import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from stores import SETUP, bearer, run

from tokcast.app.store.keys import KeyRequest
from tokcast.app.store.store import Store

GOOD = {"measured": run()["measured"]}
WRONG = run(10, contributor="ada", external_id="17", date="2026-08-01")


@pytest.fixture
def post(client, submitter):
    def send(path, body=None, headers=submitter):
        return client.post("/".join(("/submissions", *path)), json=body, headers=headers)

    return send


@pytest.fixture
def first(post):
    return post([], WRONG).json()["id"]


def test_a_correction_is_judged_and_the_original_is_kept(
    either_database, post, first, client, submitter, store
):
    before = store.submissions.get(first)
    reply = post([first, "correct"], GOOD | {"reason": "A slipped decimal."})
    receipt = reply.json()
    assert (reply.status_code, receipt["status"], receipt["external_id"]) == (201, "accepted", "17")
    new = client.get(reply.url.join(reply.headers["location"]), headers=submitter).json()
    assert (new["measurement"], new["corrects"]) == (before.measurement | GOOD, first)

    old = store.submissions.get(first)
    review = {"reason": "A slipped decimal.", "reviewed_by": before.sender, "reviewed_at": old.reviewed_at}
    assert old == replace(before, status="corrected", corrected_to=new["id"], **review)
    for each in (first, new["id"]):
        history = client.get(f"/submissions/{each}/history", headers=submitter).json()
        assert [version["id"] for version in history] == [first, new["id"]]
        speeds = {"before": WRONG["measured"]["decode_tps"], "after": GOOD["measured"]["decode_tps"]}
        assert history[1]["changes"] == [{"field": "measured.decode_tps", **speeds}]


def test_sending_anything_again_changes_nothing(either_database, post, first, store):
    receipt = post([first, "correct"], GOOD).json()
    stored = list(store.submissions.each())
    for again in (post([first, "correct"], GOOD), post([], WRONG | GOOD)):
        assert (again.status_code, again.json()) == (200, receipt | {"duplicate": True})
    resent = post([], WRONG).json()
    assert (resent["id"], resent["status"], resent["corrected_to"]) == (first, "corrected", receipt["id"])
    assert list(store.submissions.each()) == stored


@pytest.mark.parametrize("change", [{"eager": True}, {"note": "Seen twice."}, {"external_id": "18"}])
def test_a_field_that_is_no_part_of_an_id_can_be_corrected(post, first, store, change):
    receipt = post([first, "correct"], change).json()
    assert (
        store.submissions.get(receipt["id"]).measurement == store.submissions.get(first).measurement | change
    )
    assert post([first, "correct"], change).json() == receipt | {"duplicate": True}
    assert post([first, "correct"], {"note": "Something else."}).status_code == 409


def test_a_correction_can_be_undone(post, first, store):
    second = post([first, "correct"], {"quant": "Q8_0"}).json()["id"]
    third = post([second, "correct"], {"quant": SETUP["quant"]}).json()["id"]
    versions = store.submissions.versions(store.submissions.get(second))
    assert [(each.id, each.status) for each in versions] == [
        (first, "corrected"),
        (second, "corrected"),
        (third, "pending"),
    ]
    assert versions[0].measurement == versions[2].measurement


def test_a_correction_into_a_stored_run_keeps_its_review_private(post, first, client, submitter, admin):
    theirs = post([], WRONG | GOOD, admin).json()["id"]
    post([theirs, "reject"], {"reason": "For its own sender."}, admin)
    receipt = post([first, "correct"], GOOD).json()
    assert (receipt["id"], receipt["status"], receipt["reason"]) == (theirs, "rejected", None)
    for key, ids in ((submitter, [first]), (admin, [first, theirs])):
        assert [each["id"] for each in client.get(f"/submissions/{first}/history", headers=key).json()] == ids


def test_only_its_own_key_or_an_admin_may_correct(post, first, client, admin, store):
    other = bearer(store.keys.create(KeyRequest(name="other", scope="site")).key)
    assert post([first, "correct"], GOOD, other).status_code == 404
    assert client.get(f"/submissions/{first}/history", headers=other).status_code == 404
    new = store.submissions.get(post([first, "correct"], GOOD, admin).json()["id"])
    old = store.submissions.get(first)
    assert new.sender == old.sender != old.reviewed_by


@pytest.mark.parametrize("review", ["accept", "reject"])
def test_a_review_and_a_correction_exclude_each_other(post, first, admin, cli, store, review):
    second = post([first, "correct"], {"quant": "Q8_0"}).json()["id"]
    late = post([first, review], None, admin)
    assert (late.status_code, second in late.json()["detail"]) == (409, True)
    assert cli("submissions", review, "--contributor", "ada").out == f"{review.title()}ed 1 submission.\n"
    assert post([second, "correct"], GOOD).status_code == 409
    assert [each.status for each in store.submissions.each()] == ["corrected", f"{review}ed"]


def test_of_a_review_and_corrections_at_once_one_wins(either_database, post, admin, store):
    rng = random.Random(0)
    for machine in "abcdef":
        first = post([], WRONG | {"machine": machine}).json()["id"]
        calls = [([first, "correct"], {"depth": depth}) for depth in (1, 2)] + [
            ([first, "reject"], None, admin)
        ]
        rng.shuffle(calls)
        with ThreadPoolExecutor(len(calls)) as pool:
            statuses = sorted(pool.map(lambda call: post(*call).status_code, calls))
        assert statuses in ([200, 409, 409], [201, 409, 409])
    assert sum(each.status != "corrected" for each in store.submissions.each()) == 6


def test_a_recheck_under_way_does_not_bring_back_a_corrected_run(post, first, store):
    judged = replace(store.submissions.get(first), status="accepted")
    post([first, "correct"], GOOD)
    assert store.submissions.replace_verdicts([judged]).checked == 0


def test_after_any_corrections_one_version_stands_and_none_is_lost(post, first, store):
    rng, ids = random.Random(1), [first]
    for _ in range(60):
        change = rng.choice([{"depth": rng.choice([None, 5])}, {"note": rng.choice([None, "a"])}])
        reply = post([rng.choice(ids[-2:]), "correct"], change)
        if reply.status_code == 201:
            ids.append(reply.json()["id"])
        assert post([], WRONG).status_code == 200
    assert len(set(ids)) == len(ids) > 10
    assert [each.id for each in store.submissions.versions(store.submissions.get(first))] == ids
    assert [each.id for each in store.submissions.each() if each.status != "corrected"] == ids[-1:]


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, ""),
        ({"quant": SETUP["quant"]}, ""),
        ([], "body"),
        ({"status": "accepted"}, "status"),
        ({"flags": []}, "flags"),
        ({"details": {}}, "details"),
        ({"measured": None}, "measured"),
        ({"measured": {"decode_tps": None}}, "measured"),
        ({"measured": {"decode_tps": -1}}, "measured.decode_tps"),
        ({"device": "2x 3090", "device_count": 3}, "device_count"),
        ({"reason": "", "depth": 1}, "reason"),
        ({"own_runs": [run()]}, "own_runs"),
    ],
)
def test_a_bad_correction_names_its_field_and_changes_nothing(post, first, store, body, field):
    reply = post([first, "correct"], body)
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (422, field)
    assert [each.status for each in store.submissions.each()] == ["pending"]


def test_a_figure_is_corrected_to_agree_with_its_counts_and_not_the_reverse(post):
    first = post([], run(1.15) | {"recomputed": GOOD["measured"]}).json()
    assert first["status"] == "pending"
    assert post([first["id"], "correct"], {"recomputed": None}).status_code == 422
    assert post([first["id"], "correct"], GOOD).json()["status"] == "accepted"


@pytest.mark.parametrize("as_file", [False, True])
def test_a_cache_in_host_ram_waits_until_it_is_taken_back(post, store, as_file):
    body = run() | {"kv_offload": False}
    reply = post([], [body] if as_file else body).json()
    first = reply["results"][0] if as_file else reply
    second = post([first["id"], "correct"], {"note": "Still so."}).json()
    third = post([second["id"], "correct"], {"kv_offload": None}).json()
    assert "host RAM" in first["reason"]
    assert [each["status"] for each in (first, second, third)] == ["pending", "pending", "accepted"]
    assert store.submissions.get(third["id"]).record().details == {}


def test_only_stating_the_figures_settles_a_guess(post, store):
    record = {"setup": SETUP, **GOOD, "repeats": 3, "details": {"guessed": "It is taken as decode.", "n": 1}}
    first = post([], record).json()["results"][0]
    second = post([first["id"], "correct"], {"gpu": "RTX 4090"}).json()
    third = post([second["id"], "correct"], GOOD).json()
    assert [each["status"] for each in (first, second, third)] == ["pending", "pending", "accepted"]
    kept = store.submissions.get(third["id"]).record()
    assert (kept.setup.device, kept.repeats, kept.details) == ("RTX 4090", 3, {"n": 1})


def test_correcting_on_the_command_line(cli, tmp_path, store):
    total_tps = round(16 * run(batch=16)["measured"]["decode_tps"])
    sheet = f"model,quant,gpu,decode tok/s,date\nllama-2-7b,Q4_0,4090,{total_tps},2099-01-01\n"
    (path := tmp_path / "runs.csv").write_text(sheet)
    first = json.loads(cli("import", path, "--json").out)[0]["results"][0]["id"]
    assert cli("submissions", "correct", first, "--batch", 16, "--unset", "batch").status == 2
    flags = ["--batch", 16, "--decode-total-tps", total_tps, "--unset", "decode-tps", "--date", "2026-08-01"]
    assert "accepted" in cli("submissions", "correct", first, *flags, "--reason", "A total.").out
    new = store.submissions.get(store.submissions.get(first).corrected_to).measurement
    assert (new["measured"], new["as_of"]) == ({"decode_total_tps": total_tps}, "2026-08-01")
    for command in ("show", "history"):
        shown = cli("submissions", command, first).out
        assert ("batch: - -> 16" in shown, "A total." in shown) == (True, True)


def test_a_later_export_brings_its_corrections(post, first, cli, tmp_path, monkeypatch, store):
    cli("export", earlier := tmp_path / "earlier.jsonl")
    post([first, "correct"], GOOD)
    cli("export", later := tmp_path / "later.jsonl")
    monkeypatch.setenv("TOKCAST_DATABASE_URL", url := f"sqlite:///{tmp_path}/copy.db")
    for path in (earlier, later, earlier):
        assert cli("import", path).status == 0
    with closing(Store(url)) as copy:
        assert list(copy.submissions.each()) == list(store.submissions.each())

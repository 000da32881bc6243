"""What a leaderboard needs: its own row ids, each verdict's line, and a trusted key."""

import json

from stores import bearer, run

from tokcast.app.store.keys import KeyRequest

SHEET = "external_id,model,quant,gpu,decode tok/s\n007,{0},{1}\n8,{0},fast\n9,{0},9000\n".format(
    "llama-2-7b,Q4_0,4090", run()["measured"]["decode_tps"]
)


def test_each_verdict_has_its_row_id_and_its_line(either_database, client, submitter, cli, tmp_path):
    (path := tmp_path / "runs.csv").write_text(SHEET)
    uploaded = client.post("/submissions", content=SHEET, headers=submitter).json()
    (imported,) = json.loads(cli("import", path, "--json").out)
    for reply in (uploaded, imported):
        assert [(each["external_id"], each["line"]) for each in reply["results"]] == [("007", 2), ("9", 4)]
    assert "line 4 (9): " in cli("import", path, "--machine", "other").err
    for external_id, total in (("007", 1), ("7", 0)):
        page = client.get("/submissions", params={"external_id": external_id}, headers=submitter).json()
        assert [each["external_id"] for each in page["items"]] == [external_id] * total
    assert len(cli("export", "--external-id", "9").out.splitlines()) == 2


def test_one_row_id_may_cover_a_whole_paste(client, submitter):
    sheet = "model,gpu,decode tok/s\nllama-2-7b,4090,150\nllama-2-7b,3090,130\n"
    client.post("/submissions?external_id=post-5", content=sheet, headers=submitter)
    assert client.get("/submissions?external_id=post-5", headers=submitter).json()["total"] == 2


def test_a_row_id_is_no_part_of_a_runs_id(either_database, client, submitter, admin, store):
    first = client.post("/submissions", json=run(), headers=submitter).json()["id"]
    for key, sent, kept in ((admin, 1, None), (submitter, 2, "2"), (submitter, 3, "2")):
        receipt = client.post("/submissions", json=run(external_id=sent), headers=key).json()
        assert (receipt["id"], receipt["duplicate"], receipt["external_id"]) == (first, True, str(sent))
        stored = store.submissions.get(first)
        assert stored.external_id == stored.record().external_id == kept


def test_a_keys_runs_follow_its_scope(either_database, client, submitter, admin, store, cli):
    def marks():
        return [each.from_site for each in store.submissions.each()]

    site = store.keys.create(KeyRequest(name="site", scope="site"))
    for index, key in enumerate((bearer(site.key), submitter, admin)):
        client.post("/submissions", json=run(contributor=f"user {index}"), headers=key)
    assert marks() == [True, False, False]
    board = next(key for key in store.keys.all() if key.name == "board")
    changed = client.post(f"/admin/keys/{board.id}/scope", json={"scope": "site"}, headers=admin)
    assert changed.json()["scope"] == "site"
    cli("keys", "revoke", site.id)
    assert marks() == [True, True, False]
    assert cli("keys", "set-scope", site.id, "submit").status == 0
    assert marks() == [False, True, False]
    assert (
        cli("keys", "set-scope", site.id, "root").status == cli("keys", "set-scope", "x", "site").status == 2
    )

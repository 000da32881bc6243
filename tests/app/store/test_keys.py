import json
import re

import pytest
from stores import SETUP, bearer, run

from tokcast.app.store import tables
from tokcast.app.store.keys import KeyRequest


def keyed_operations(client):
    for path, operations in client.get("/openapi.json").json()["paths"].items():
        if path.startswith(("/submissions", "/admin")):
            yield from ((method, re.sub(r"\{\w+\}", "x", path)) for method in operations)


def test_with_no_key_made_every_keyed_route_is_refused(client):
    operations = list(keyed_operations(client))
    assert len(operations) > 15
    for method, path in operations:
        for headers in ({}, bearer("guess"), {"x-api-key": ""}, {"authorization": "Basic eDp5"}):
            reply = client.request(method, path, headers=headers, json=run())
            assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer"), path
    assert client.post("/predict", json=SETUP).status_code == 200
    assert client.post("/check", json=run()).status_code == 200


@pytest.mark.parametrize("scope", ["submit", "site"])
def test_a_senders_key_can_neither_review_nor_configure(client, store, scope):
    submitter = bearer(store.keys.create(KeyRequest(name="board", scope=scope)).key)
    allowed = {
        (method, path)
        for method, path in keyed_operations(client)
        if client.request(method, path, headers=submitter).status_code != 403
    }
    assert allowed == {
        *(("get", f"/submissions{rest}") for rest in ("", "/x", "/x/history")),
        *(("post", f"/submissions{rest}") for rest in ("", "/x/correct")),
    }


def test_a_key_is_shown_once_hashed_and_revocable(either_database, store, client, cli):
    key = cli("keys", "create", "[red]board\x1b[2J").out.strip()
    with store.database.reading() as connection:
        assert key.rpartition("_")[2] not in str(connection.execute(tables.api_keys.select()).all())
    listed = cli("keys", "list").out
    assert "[red]board" in listed
    assert "\x1b" not in listed
    assert key not in listed + cli("keys", "list", "--json").out
    for headers in (bearer(key), {"X-API-Key": key}, {"authorization": f"bearer {key}"}):
        assert client.get("/submissions", headers=headers).status_code == 200

    assert json.loads(cli("keys", "revoke", key, "--json").out)["revoked_at"]
    assert client.get("/submissions", headers=bearer(key)).status_code == 401


def test_bad_key_commands_name_the_cause(cli):
    assert "scope" in cli("keys", "create", "--scope", "root").err
    outcome = cli("keys", "revoke", "tokcast_abc_secret")
    assert (outcome.status, outcome.err) == (2, 'error: id: No key has the id "abc".\n')


def test_an_admin_manages_keys_over_http(client, admin):
    reply = client.post("/admin/keys", json={"name": "board"}, headers=admin)
    made = reply.json()
    assert (reply.status_code, reply.headers["cache-control"], made["scope"]) == (201, "no-store", "submit")
    assert made["id"] in [key["id"] for key in client.get("/admin/keys", headers=admin).json()]
    assert client.get("/submissions", headers=bearer(made["key"])).status_code == 200
    assert client.delete(f"/admin/keys/{made['id']}", headers=admin).status_code == 200
    assert client.get("/submissions", headers=bearer(made["key"])).status_code == 401
    assert client.delete("/admin/keys/%00", headers=admin).status_code == 404

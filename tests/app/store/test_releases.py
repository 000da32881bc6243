"""What each release wrote still opens whole. tests/fixtures/write_release.py writes a release's folder."""

import gzip
import json
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from stores import bearer

from tokcast.app.main import create_app
from tokcast.app.settings import Settings

FIXTURES = Path(__file__).parents[2] / "fixtures"

pytestmark = pytest.mark.parametrize(
    "release", sorted({FIXTURES / "release-1", *FIXTURES.glob("release-*")}), ids=lambda folder: folder.name
)


def as_far_as(now, then):
    """`now` without the fields that replies have gained since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: as_far_as(now[name], then[name]) for name in then if name in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_far_as, now, then))
    return now


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_text())


def test_its_database_opens_whole(release, expected, tmp_path):
    (path := tmp_path / "old.db").write_bytes(gzip.decompress((release / "tokcast.db.gz").read_bytes()))
    admin, submit, revoked = (bearer(expected["keys"][name]) for name in ("admin", "submit", "revoked"))
    with TestClient(create_app(Settings(database_url=f"sqlite:///{path}"))) as client:
        for route, reply in expected["replies"].items():
            assert as_far_as(client.get(route, headers=admin).json(), reply) == reply
        assert client.get("/submissions", headers=revoked).status_code == 401

        answer = client.post("/predict", json=expected["question"]).json()
        assert answer["predictor_version"] == expected["predictor_version"]
        # Later physics may move an old fit's answer a little. Misreading the fit would move it a lot.
        assert answer["decode_tps"]["value"] == pytest.approx(expected["decode_tps"], rel=0.2)

        stored = expected["replies"]["/submissions"]["items"]
        assert {each["status"] for each in stored} == {"accepted", "pending", "rejected"}
        again = client.post("/submissions", content=stored[0]["payload"], headers=submit).json()
        assert (again["id"], again["duplicate"]) == (stored[0]["id"], True)
        assert client.post("/admin/predictors/rollback", headers=admin).json()["shipped"]


@pytest.mark.parametrize("format", ["jsonl", "json", "csv"])
def test_its_export_imports_whole(either_database, release, expected, format, cli):
    assert cli("import", release / f"export.{format}").status == 0
    listed = expected["replies"]["/submissions"]
    assert as_far_as(json.loads(cli("submissions", "list", "--json").out), listed) == listed

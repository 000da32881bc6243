import json
import logging

import pytest
from fastapi.testclient import TestClient
from problems import problem_of
from prometheus_client.parser import text_string_to_metric_families

from tokcast.app.logs import LineFormatter
from tokcast.app.main import create_app
from tokcast.app.settings import Settings

ASK = {"model": "llama-2-7b", "device": "4090"}
ORIGIN = {"origin": "https://guide.example"}
KEY = f"tokcast_{'1' * 12}_{'ab' * 32}"


def preflight(client, path):
    asks = {"access-control-request-method": "POST", "access-control-request-headers": "content-type"}
    return client.options(path, headers=ORIGIN | asks)


@pytest.fixture
def logged(caplog):
    caplog.set_level(logging.INFO, "tokcast.requests")
    caplog.handler.setFormatter(LineFormatter())
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


class TestCors:
    @pytest.mark.parametrize("path", ["/predict", "/predict/batch", "/check", "/check/file"])
    def test_reading_and_checking_are_open(self, reader, path):
        reply = preflight(reader, path)
        assert reply.status_code == 204
        assert "POST" in reply.headers["access-control-allow-methods"]
        assert "content-type" in reply.headers["access-control-allow-headers"]
        for one in (reply, reader.post(path, json={"nonsense": 1}, headers=ORIGIN)):
            assert one.headers.get_list("access-control-allow-origin") == ["*"]
            assert "access-control-allow-credentials" not in one.headers

    def test_a_reply_cached_with_no_origin_still_serves_a_widget(self, reader):
        assert reader.get("/predict", params=ASK).headers["access-control-allow-origin"] == "*"

    def test_every_keyed_route_is_closed(self, reader):
        paths = reader.get("/openapi.json").json()["paths"]
        keyed = [
            path for path, operations in paths.items() if any("security" in o for o in operations.values())
        ]
        assert "/submissions" in keyed
        for path in keyed:
            problem_of(refused := preflight(reader, path), 403)
            for reply in (refused, reader.get(path, headers=ORIGIN)):
                assert not [name for name in reply.headers if name.startswith("access-control")]


def test_only_large_replies_are_compressed(reader):
    assert "content-encoding" not in reader.get("/quants?limit=1").headers
    assert reader.get("/devices").headers["content-encoding"] == "gzip"
    assert "content-encoding" not in reader.get("/devices", headers={"accept-encoding": "identity"}).headers


class TestLogs:
    def test_a_request_is_one_line_under_its_id(self, reader, logged):
        reply = reader.get("/predict", params=ASK)
        (line,) = logged()
        assert line["request_id"] == reply.headers["x-request-id"]
        assert (line["method"], line["path"], line["status"]) == ("GET", "/predict", 200)

    @pytest.mark.parametrize(("given", "kept"), [("edge-42.a", True), ("a b", False), ("x" * 65, False)])
    def test_a_callers_id_is_kept_if_it_is_plain(self, reader, given, kept):
        assert (
            reader.get("/healthz", headers={"x-request-id": given}).headers["x-request-id"] == given
        ) == kept

    def test_a_key_is_never_logged(self, reader, logged):
        reader.get(f"/submissions?key={KEY}", headers={"authorization": f"Bearer {KEY}"})
        reader.delete(f"/admin/keys/{KEY}")
        assert len(logged()) == 2
        assert KEY[-64:] not in str(logged())

    @pytest.mark.parametrize("as_json", [True, False])
    def test_text_cannot_forge_a_line_or_leak_a_password(self, as_json):
        message = "a\nb\x1b[2J\ud800 postgresql://me:hunter2@db/x"
        line = LineFormatter(as_json).format(logging.LogRecord("x", logging.INFO, "", 0, message, (), None))
        assert line.isprintable() and "hunter2" not in line and "@db/x" in line

    def test_a_crash_is_a_problem_document_that_points_to_the_log(self, logged):
        app = create_app()
        app.get("/crash")(lambda: {}["secret detail"])
        reply = TestClient(app).get("/crash")
        assert reply.headers["x-request-id"] in problem_of(reply, 500)["detail"]
        assert "secret detail" not in reply.text
        assert "secret detail" in logged()[0]["exception"]
        assert {line["request_id"] for line in logged()} == {reply.headers["x-request-id"]}


def test_metrics_count_by_route_and_callers_cannot_add_series(client):
    for number in range(3):
        client.get("/predict", params=ASK | {"depth": number})
        client.get(f"/unknown/{number}")
        client.request(f"BREW{number}", "/predict")
    samples = [
        s for family in text_string_to_metric_families(client.get("/metrics").text) for s in family.samples
    ]
    counts = {
        (s.labels["route"], s.labels["method"], s.labels["status"]): s.value
        for s in samples
        if s.name == "tokcast_http_requests_total"
    }
    assert counts == {
        ("/predict", "GET", "200"): 3,
        ("unmatched", "GET", "404"): 3,
        ("/predict", "other", "405"): 3,
    }
    assert [s.value for s in samples if s.name == "tokcast_database_up"] == [1]


def test_ready_names_the_predictor(reader, predictor):
    assert reader.get("/healthz").json() == {"status": "ok"}
    ready = reader.get("/readyz").json()
    assert (ready["status"], ready["database"], ready["predictor_version"]) == ("ok", "ok", predictor.version)


def test_without_its_database_the_service_predicts_and_checks(tmp_path):
    (tmp_path / "file").write_text("")
    with TestClient(create_app(Settings(database_url=f"sqlite:///{tmp_path}/file/tokcast.db"))) as client:
        ready = client.get("/readyz")
        assert (ready.status_code, ready.json()["status"]) == (200, "degraded")
        assert "tokcast_database_up 0.0" in client.get("/metrics").text
        assert client.post("/predict", json=ASK).status_code == 200
        assert client.post("/check", json=ASK | {"measured": {"decode_tps": 150}}).status_code == 200
        write = client.post("/submissions", json=ASK, headers={"authorization": f"Bearer {KEY}"})
        problem_of(write, 503)
        assert write.headers["retry-after"]

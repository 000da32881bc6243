"""`tokcast serve` as a real process."""

import json
import random
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from http.client import HTTPResponse
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from servers import TOKCAST, require, serving

import tokcast
from tokcast.app.protocol import MAX_HEAD_BYTES

ASK = {"model": "llama-2-7b", "device": "4090"}
TRAINING_ONLY = {"lightgbm", "sklearn", "scipy", "matplotlib", "pandas", "gguf", "huggingface_hub"}
CHUNK = b"10000\r\n" + b" " * 0x10000 + b"\r\n"
SHEET = "model,quant,gpu,decode tok/s\nllama-3.1-8b,Q4_K_M,RTX 4090,148.2\n"


def imported(log):
    """The top-level packages in the output of PYTHONPROFILEIMPORTTIME."""
    return set(re.findall(r"^import time:.*\| +(\w+)", log, re.MULTILINE))


def run_predict(*arguments, **options):
    return subprocess.run(
        [*TOKCAST, "predict", *arguments], capture_output=True, text=True, check=True, **options
    )


@pytest.fixture(scope="module")
def server():
    with serving(env={"PYTHONPROFILEIMPORTTIME": 1, "TOKCAST_RATE_LIMIT": 10**6}) as server:
        yield server


@pytest.mark.parametrize(
    "ask",
    [
        {"model": "Qwen3-30B-A3B", "quant": "Q4_K_M", "device": "RTX 3090"},
        {"model": "gpt-oss-120b", "gpu": "3090", "ram": "64GB DDR5-6000 2ch", "context": 16384},
        {
            "model": "llama-3.3-70b",
            "device": "2x H100",
            "engine": "vllm",
            "batch": 12.5,
            "as_of": "2025-06-01",
        },
        {"params_b": 9.5, "device": "4090 + 3090", "flash_attention": False, "gpu_layers": -1, "depth": 7},
        {"model": "deepseek-v3", "device": "M1 Pro 16GB"},
    ],
)
def test_every_surface_gives_the_same_answer(server, ask):
    flags = [
        f"--{'no-' * (value is False)}{name.replace('_', '-')}" + f"={value}" * (value is not False)
        for name, value in ask.items()
    ]
    with server.client() as client:
        answers = [
            client.get("/predict", params=ask).json(),
            client.post("/predict", json=ask).json(),
            client.post("/predict/batch", json={"requests": [ASK] * 40 + [ask]}).json()["results"][-1],
            json.loads(run_predict(*flags, "--json").stdout),
        ]
    assert answers == [tokcast.predict(**ask).to_dict()] * 4


def test_serving_imports_nothing_that_only_training_needs(server):
    create = [*TOKCAST, "keys", "create", "tests", "--scope", "admin"]
    key = subprocess.run(create, env=server.env, capture_output=True, text=True, check=True).stdout.strip()
    reads = [
        "/",
        "/accuracy",
        "/openapi.json",
        "/metrics",
        "/devices?q=rxt",
        "/admin/predictors",
        "/admin/export",
    ]
    reads += ["/recommend?model=qwen3-8b", "/runnable?device=4090", "/badge.svg?model=qwen3-8b&device=4090"]
    reads += ["/sweep?model=qwen3-8b&device=4090&over=depth"]
    with server.client(headers={"x-api-key": key}) as client:
        assert all(client.get(path).is_success for path in reads)
        assert all(client.post(path, content=SHEET).is_success for path in ("/check/file", "/submissions"))
        assert client.get("/predict?model=someone/unknown-model&device=4090").status_code == 422
    packages = imported(server.log())
    assert "fastapi" in packages and not packages & TRAINING_ONLY
    assert key[-64:] not in server.log()


def test_the_predict_command_imports_no_server_and_makes_no_database(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    monkeypatch.setenv("TOKCAST_DATABASE_URL", f"sqlite:///{tmp_path}/data/tokcast.db")
    packages = imported(run_predict("llama-2-7b", "--gpu", "4090").stderr)
    assert "pydantic" in packages and not packages & {
        *TRAINING_ONLY,
        "numpy",
        "sqlalchemy",
        "fastapi",
        "uvicorn",
    }
    assert not list(tmp_path.iterdir())


def test_a_batch_does_not_hold_up_other_requests(server):
    """By order and not by speed: on the event loop, a batch would let nothing through while it ran."""
    batch = {"requests": [ASK | {"depth": depth} for depth in range(1000)]}
    with server.client() as slow, server.client() as quick, ThreadPoolExecutor(1) as pool:
        running = pool.submit(slow.post, "/predict/batch", json=batch, headers={"x-request-id": "slow"})
        while not running.done():
            quick.get("/quants?limit=1", headers={"x-request-id": "quick"})
    lines = {"slow": [], "quick": []}
    for line in server.log().splitlines():
        if line.startswith("{") and (entry := json.loads(line)).get("request_id") in lines:
            lines[entry["request_id"]].append(datetime.fromisoformat(entry["time"]))
            if entry["request_id"] == "slow":
                length = timedelta(milliseconds=entry["duration_ms"])
    (end,) = lines["slow"]
    assert any(end - length * 0.8 < answered < end - length * 0.2 for answered in lines["quick"])


def exchange(server, data):
    """The status, content type and JSON of the reply to these bytes."""
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), timeout=60) as connection:
        connection.sendall(data)
        with HTTPResponse(connection) as reply:
            reply.begin()
            return reply.status, reply.headers["content-type"], json.load(reply)


@pytest.mark.parametrize(
    ("status", "data"),
    [
        (400, b"GET /predict?device=RTX 4090 HTTP/1.1\r\n\r\n"),
        (413, b"POST /predict HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n" + CHUNK * 17),
        (413, b"POST /predict HTTP/1.1\r\ncontent-length: 99999999999\r\n\r\n"),
        (414, b"GET /predict?model=" + b"x" * 100_000 + b" HTTP/1.1\r\n\r\n"),
        (431, b"GET / HTTP/1.1\r\ncookie: ".ljust(MAX_HEAD_BYTES + 1, b"x")),
    ],
    ids=["space in the URL", "unending body", "body never sent", "long URL", "unending header"],
)
def test_what_the_parser_meets_is_refused_with_a_problem_document(server, status, data):
    found, media_type, document = exchange(server, data)
    assert (found, media_type, document["status"]) == (status, "application/problem+json", status)


def test_a_client_that_offers_http2_is_answered(server):
    body = json.dumps(ASK).encode()
    offer = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n\r\n"
    assert (
        exchange(server, b"POST /predict HTTP/1.1\r\nContent-Length: %d\r\n" % len(body) + offer + body)[0]
        == 200
    )


def mixed_request(rng, models, devices):
    """Names never repeat, so that a cache with no bound would grow."""
    ask = {"model": rng.choice(models), "device": rng.choice(devices), "depth": rng.randrange(4096)}
    junk = rng.randbytes(120).hex()
    return rng.choice(
        [
            ("GET", "/predict", {"params": ask}),
            ("POST", "/predict", {"json": ask | {"model": f"{junk}/{ask['model']}"}}),
            ("POST", "/predict", {"json": ask | {"device": junk[:20]}}),
            ("POST", "/predict", {"json": ask | {junk: [junk] * 100}}),
            ("POST", "/predict", {"content": rng.randbytes(20_000)}),
            ("POST", "/predict/batch", {"json": {"requests": [ask, {}, ask | {"batch": 4}]}}),
            ("POST", "/check", {"json": ask | {"measured": {"decode_tps": 10 ** rng.uniform(-1, 4)}}}),
            ("POST", "/check/file", {"content": rng.choice([SHEET, junk])}),
            ("GET", "/sweep", {"params": ask | {"over": "batch", "values": "1,2"}}),
            ("GET", "/badge.svg", {"params": ask | {"quant": junk[:12]}}),
            ("GET", "/models", {"params": {"q": junk[:8]}}),
            ("POST", "/submissions", {"json": ask, "headers": {"x-api-key": junk}}),
            ("PUT", f"/{junk}", {}),
        ]
    )


@pytest.mark.slow
def test_a_soak_has_no_server_error_and_flat_memory(server, predictor):
    status = Path(f"/proc/{server.process.pid}/status")
    require(status.exists(), "resident memory is read from /proc")
    models, devices = list(predictor.catalogue.models)[::12], list(predictor.catalogue.devices)[::12]

    def send(seed):
        rng = random.Random(seed)
        with server.client() as client:
            requests = (mixed_request(rng, models, devices) for _ in range(400))
            return {client.request(method, path, **options).status_code for method, path, options in requests}

    statuses, resident_mb = set(), []
    with ThreadPoolExecutor(3) as pool:
        for first in (0, 3, 6, 9):
            statuses.update(*pool.map(send, range(first, first + 3)))
            resident_mb.append(int(status.read_text().partition("VmRSS:")[2].split()[0]) / 1024)
    assert statuses == {200, 401, 404, 422}
    # The first 1,200 requests warm up. Keeping 3 kB for each of the other 3,600 would fail this.
    assert resident_mb[-1] - resident_mb[0] < 10, resident_mb
    assert resident_mb[-1] < 300


@pytest.mark.slow
def test_metrics_are_summed_over_workers():
    def request_on_new_connection(path):
        with server.client(verify=False) as client:
            return client.get(path)

    with serving("--workers", 2) as server:
        deadline_s = time.monotonic() + 120
        while server.log().count("startup complete") < 2 and time.monotonic() < deadline_s:
            time.sleep(0.1)
        with ThreadPoolExecutor(8) as pool:
            assert all(reply.is_success for reply in pool.map(request_on_new_connection, ["/quants"] * 60))
        while server.log().count('"/quants"') < 60 and time.monotonic() < deadline_s:
            time.sleep(0.05)  # a request is counted just after its reply is sent
        for _ in range(6):
            metrics = request_on_new_connection("/metrics").text
            assert 'tokcast_http_requests_total{method="GET",route="/quants",status="200"} 60.0' in metrics
        server.process.terminate()
        assert server.process.wait(60) == 0
        assert server.log().count("shutdown complete") == 2


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM")
def test_shutdown_finishes_the_request_in_progress():
    body = json.dumps(ASK).encode()
    head = (
        f"POST /predict HTTP/1.1\r\nhost: test\r\nexpect: 100-continue\r\ncontent-length: {len(body)}\r\n\r\n"
    )
    with serving() as server:
        with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), timeout=60) as connection:
            connection.sendall(head.encode())
            assert connection.recv(4096).startswith(b"HTTP/1.1 100")
            server.process.send_signal(signal.SIGTERM)
            while "Shutting down" not in server.log() and server.process.poll() is None:
                time.sleep(0.05)
            connection.sendall(body)
            assert connection.recv(4096).startswith(b"HTTP/1.1 200")
        assert server.process.wait(60) == 0
        assert {json.loads(line)["level"] for line in server.log().splitlines()} == {"info"}

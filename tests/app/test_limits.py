import asyncio
import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient
from problems import problem_of

from tokcast.app import bodies
from tokcast.app.limits import MAX_CLIENTS, MAX_URL_BYTES, Limits, RateLimiter, client_key
from tokcast.app.main import create_app
from tokcast.app.problems import HttpProblem
from tokcast.app.settings import Settings
from tokcast.models.errors import InputError

ASK = b'{"model": "llama-2-7b", "device": "4090"}'


class Clock:
    now_s = 0.0

    def __call__(self):
        return self.now_s


class TestRateLimiter:
    def test_a_burst_is_allowed_and_then_the_wait_is_exact(self):
        limiter = RateLimiter(30, clock := Clock())
        assert [limiter.wait_s("a") for _ in range(31)] == [0] * 30 + [2]
        assert limiter.wait_s("b") == 0
        clock.now_s += 2
        assert [limiter.wait_s("a"), limiter.wait_s("a")] == [0, 2]

    def test_a_debt_is_paid_off_at_the_rate(self):
        limiter = RateLimiter(20, clock := Clock())
        limiter.charge("a", 20)
        assert limiter.debt_s("a") == 0
        limiter.charge("a", 10)
        assert (limiter.debt_s("a"), limiter.debt_s("b")) == (30, 0)
        clock.now_s += 30
        assert limiter.debt_s("a") == 0

    def test_no_pattern_gets_past_the_rate(self):
        rng, limiter, allowed = random.Random(1), RateLimiter(60, clock := Clock()), 0
        for _ in range(5_000):
            clock.now_s += rng.expovariate(5)
            allowed += limiter.wait_s("a") == 0
        assert clock.now_s <= allowed <= 60 + clock.now_s

    def test_memory_is_bounded_and_a_busy_client_is_remembered(self):
        limiter = RateLimiter(1, Clock())
        limiter.wait_s("busy")
        for number in range(2 * MAX_CLIENTS):
            limiter.wait_s(str(number))
            assert number % 1000 or limiter.wait_s("busy")
        assert len(limiter) == MAX_CLIENTS

    def test_an_ipv6_network_is_one_client(self):
        assert client_key("2001:db8::1") == client_key("2001:db8::ffff:2") != client_key("2001:db8:0:1::1")
        assert client_key("::ffff:192.0.2.1") == "192.0.2.1" != client_key("::ffff:192.0.2.2")


class TestRate:
    def test_a_429_says_when_to_return_and_a_widget_can_read_it(self):
        client = TestClient(create_app(Settings(rate_limit=2)))
        assert [client.get("/quants").status_code for _ in range(2)] == [200, 200]
        problem_of(reply := client.get("/quants"), 429)
        assert 1 <= int(reply.headers["retry-after"]) <= 30
        assert reply.headers["access-control-allow-origin"] == "*"
        assert "retry-after" in reply.headers["access-control-expose-headers"]
        assert [client.get(path).status_code for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3

    def test_forwarded_addresses_count_only_from_a_trusted_proxy(self):
        app = create_app(Settings(rate_limit=1, trusted_proxies="10.0.0.0/8"))

        def statuses(peer, *forwarded):
            client = TestClient(app, client=(peer, 1))
            return [client.get("/quants", headers={"x-forwarded-for": one}).status_code for one in forwarded]

        assert statuses("192.0.2.9", "198.51.100.1", "198.51.100.2") == [200, 429]
        assert statuses("127.0.0.1", "198.51.100.1", "198.51.100.2") == [200, 429]
        assert statuses("10.1.2.3", "198.51.100.1", "198.51.100.2", "198.51.100.1") == [200, 200, 429]
        # A client writes the left of the header, and the proxies the right.
        assert statuses("10.1.2.3", "203.0.113.7, 198.51.100.1, 10.9.9.9") == [429]


@pytest.fixture(scope="module")
def small():
    return TestClient(create_app(Settings(max_body_bytes=100, max_upload_bytes=1000)))


class TestSize:
    @pytest.mark.parametrize("chunked", [False, True])
    def test_a_body_may_reach_its_limit_and_not_pass_it(self, small, chunked):
        def post(path, body, size):
            return small.post(path, content=iter([body.ljust(size)]) if chunked else body.ljust(size))

        assert post("/predict", ASK, 100).status_code == 200
        assert "100 bytes" in problem_of(post("/predict", ASK, 101), 413)["detail"]
        assert post("/predict/batch", b'{"requests": []}', 1000).status_code == 200
        for path in ("/predict/batch", "/check/file"):
            assert "1,000 bytes" in problem_of(post(path, b"{}", 1001), 413)["detail"]

    def test_a_long_query(self, small):
        problem_of(small.get("/predict?model=" + "x" * MAX_URL_BYTES), 414)

    def test_a_compressed_body(self, small):
        problem_of(small.post("/predict", content=ASK, headers={"content-encoding": "gzip"}), 415)


class Uploads:
    """Bodies of up to 100 kB, sent to a route that reads them and then waits to be released."""

    def __init__(self):
        self.layer = Limits(self._route, Settings(max_body_bytes=1, max_upload_bytes=100_000))
        self.released = asyncio.Event()

    async def _route(self, scope, receive, send):
        while (await receive())["more_body"]:
            pass
        await self.released.wait()

    async def _send(self, client, chunks, ends):
        async def receive():
            chunk = next(chunks, None)
            await (asyncio.Event().wait() if chunk is None else asyncio.sleep(0.001))
            return {"body": chunk, "more_body": not ends}

        scope = {"type": "http", "path": "/check/file", "query_string": b"", "headers": []}
        try:
            await self.layer(scope | {"client": (client, 1)}, receive, None)
        except HttpProblem as problem:
            return problem.status
        return 200

    async def start(self, client, chunks=(bytes(100_000),), ends=True):
        """Returns once the upload has been let in or refused."""
        held = set(self.layer._room.bodies)
        task = asyncio.create_task(self._send(client, iter(chunks), ends))
        while not (task.done() or self.layer._room.bodies - held):
            await asyncio.sleep(0.001)
        assert sum(body.size for body in self.layer._room.bodies) <= 400_000
        return task


class TestUploads:
    @pytest.fixture(autouse=True)
    def impatient(self, monkeypatch):
        monkeypatch.setattr(bodies, "STALLED_S", 0.01)

    @pytest.mark.parametrize("stallers", ["aaaa", "abcd", "aabbccdd"])
    @pytest.mark.parametrize("client", ["a", "z"])
    def test_stalled_uploads_lose_their_room(self, stallers, client):
        async def scenario():
            uploads = Uploads()
            uploads.released.set()
            stalled = [await uploads.start(each, ends=False) for each in stallers]
            status = await (await uploads.start(client))
            dropped, _ = await asyncio.wait(stalled, return_when=asyncio.FIRST_COMPLETED)
            return status, {each.result() for each in dropped}

        assert asyncio.run(scenario()) == (200, {408})

    def test_one_client_has_half_of_the_room_and_a_small_body_needs_none(self):
        async def scenario():
            uploads = Uploads()
            tasks = [await uploads.start(client) for client in "aaabbc"]
            uploads.released.set()
            tasks.append(uploads._send("a", iter([bytes(60_000)]), True))
            return await asyncio.gather(*tasks), uploads.layer._room.bodies

        assert asyncio.run(scenario()) == ([200, 200, 429, 200, 200, 429, 200], set())

    @pytest.mark.parametrize(
        ("limit", "chunks"),
        [
            ("bodies.SILENCE_TIMEOUT_S", []),
            ("bodies.SILENCE_TIMEOUT_S", itertools.repeat(b"x")),
            ("limits.BODY_TIMEOUT_S", [bytes(20_000)]),
        ],
        ids=["no bytes", "a trickle", "too long in all"],
    )
    def test_a_slow_body_times_out(self, monkeypatch, limit, chunks):
        monkeypatch.setattr(f"tokcast.app.{limit}", 0.05)
        assert asyncio.run(Uploads()._send("a", iter(chunks), False)) == 408


@pytest.mark.parametrize(
    ("name", "value"),
    [("RATE_LIMIT", "-1"), ("RATE_LIMIT", "lots"), ("TRUSTED_PROXIES", "*"), ("REFRESH_INTERVAL_S", "nan")],
)
def test_a_bad_setting_names_its_variable(monkeypatch, name, value):
    monkeypatch.setenv(f"TOKCAST_{name}", value)
    with pytest.raises(InputError, match=f"TOKCAST_{name}"):
        Settings()


def test_a_guide_does_not_queue_behind_uploads(client, monkeypatch):
    started, release = threading.Semaphore(0), threading.Event()

    def stalled_batch(*arguments):
        started.release()
        assert release.wait(60)
        return []

    monkeypatch.setattr("tokcast.app.responses.parse_batch", stalled_batch)
    with ThreadPoolExecutor(6) as pool:
        uploads = [pool.submit(client.post, "/predict/batch", json={}) for _ in range(6)]
        assert started.acquire(timeout=60) and started.acquire(timeout=60)
        assert client.get("/sweep?model=qwen3-8b&device=4090&over=depth").is_success
        assert not any(upload.done() for upload in uploads) and not started.acquire(blocking=False)
        release.set()
    assert all(upload.result().is_success for upload in uploads)

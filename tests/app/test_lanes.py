"""Work is charged, bounded and stopped. The clock here counts steps of work, so nothing is timed."""

import asyncio
import itertools
import json
import threading
from urllib.parse import urlencode

import pytest
from fastapi.testclient import TestClient
from problems import problem_of

from tokcast.app import lanes, limits
from tokcast.app.main import create_app
from tokcast.app.settings import Settings
from tokcast.app.store.keys import KeyRequest
from tokcast.models import predictor

RUN = {"model": "llama-3.1-8b", "device": "RTX 4090"}
RIG = "/runnable?device=64x+gtx-750-ti+%2B+64x+gtx-950&limit=10000"
ODD_ROWS = "model,gpu,decode tok/s\n" + "".join(
    f"llama-3.3-70b,{n % 8 + 1}x 3090,{900 + n}\n" for n in range(300)
)
LONG = {
    "/predict/batch": json.dumps({"requests": [RUN | {"depth": n} for n in range(300)]}),
    "/check/batch": json.dumps({"requests": [RUN | {"measured": {"decode_tps": n}} for n in range(1, 300)]}),
    "/check/file": ODD_ROWS,
    RIG: None,
    "/recommend?model=qwen3-30b-a3b&segment=all": None,
    f"/sweep?{urlencode(RUN | {'values': ','.join(map(str, range(100)))})}": None,
    "/capacity?model=llama-3.1-8b&device=H100&engine=vllm": None,
}


@pytest.fixture
def steps(monkeypatch):
    """Each look at the clock, which a checkpoint takes, is a millisecond. No debt is ever paid off."""
    ticks = itertools.count()
    monkeypatch.setattr(lanes, "thread_time", lambda: next(ticks) / 1000)
    real = limits.RateLimiter
    monkeypatch.setattr(limits, "RateLimiter", lambda per_minute: real(per_minute, lambda: 0.0))


@pytest.fixture
def placed(monkeypatch):
    """The thread of each set-up that has been placed in memory, which is most of a prediction's work."""
    threads, real = [], predictor.place

    def place(setup):
        placement = real(setup)
        threads.append(threading.current_thread())
        return placement

    monkeypatch.setattr(predictor, "place", place)
    return threads


def ask(client, path):
    return client.post(path, content=LONG[path]) if LONG[path] else client.get(path)


async def status_of(app, path, body=None, client="192.0.2.1", left=None):
    """One request to the app itself, whose client leaves when `left` is set."""
    route, _, query = path.partition("?")
    scope = {"type": "http", "method": "POST" if body else "GET", "path": route, "headers": []}
    messages, sent = [{"type": "http.request", "body": (body or "").encode()}], []

    async def receive():
        if messages:
            return messages.pop()
        await (left or asyncio.Event()).wait()
        return {"type": "http.disconnect"}

    async def send(message):
        sent.append(message)

    await app(scope | {"query_string": query.encode(), "client": (client, 1)}, receive, send)
    return sent[0]["status"]


@pytest.mark.parametrize("path", LONG, ids=lambda path: path.partition("?")[0])
class TestEachLongRoute:
    def test_stops_when_the_client_has_left(self, monkeypatch, placed, path):
        app, counted = create_app(), predictor.place

        async def scenario():
            loop, left = asyncio.get_running_loop(), asyncio.Event()

            async def leave():
                left.set()
                for _ in range(5):  # for the server to notice
                    await asyncio.sleep(0)

            def place(setup):
                placement = counted(setup)
                if len(placed) == 5:
                    asyncio.run_coroutine_threadsafe(leave(), loop).result()
                return placement

            monkeypatch.setattr(predictor, "place", place)
            return await status_of(app, path, LONG[path], left=left)

        assert (asyncio.run(scenario()), len(placed)) == (499, 5)

    def test_is_refused_past_the_work_that_one_request_may_take(self, steps, placed, path):
        reply = ask(TestClient(create_app(Settings(max_work_s=0.03))), path)
        assert "processor time" in problem_of(reply, 413)["detail"] and len(placed) < 30


class TestCharging:
    @pytest.mark.parametrize("path", ["/check/file", RIG], ids=["file", "runnable"])
    def test_dear_requests_use_up_a_limit_that_cheap_ones_do_not(self, steps, path):
        app = create_app(Settings(rate_limit=300))
        dear, other = (TestClient(app, client=(address, 1)) for address in ("192.0.2.1", "192.0.2.2"))
        assert all(other.get("/sweep", params=RUN | {"values": "1"}).is_success for _ in range(20))
        assert ask(dear, path).is_success
        refused = ask(dear, path)
        assert "Too much work" in problem_of(refused, 429)["detail"]
        assert int(refused.headers["retry-after"]) > 1
        assert dear.get("/predict", params=RUN).is_success and ask(other, path).is_success

    def test_requests_that_come_at_once_are_charged_in_turn(self, steps):
        app = create_app(Settings(rate_limit=300))

        async def scenario():
            return await asyncio.gather(*(status_of(app, RIG) for _ in range(4)))

        assert asyncio.run(scenario()) == [200, 429, 429, 429]

    def test_single_questions_are_charged_too(self, steps):
        client = TestClient(create_app(Settings(rate_limit=300)))
        odd = RUN | {"measured": {"decode_tps": 1}}
        statuses = [client.post("/check", json=odd).status_code for _ in range(200)]
        assert (statuses[0], statuses[-1]) == (200, 429)

    def test_the_defaults_let_a_leaderboard_and_a_reader_through(self, monkeypatch):
        """A step is charged at 0.5 ms, which is more than one takes on an ordinary machine."""
        ticks = itertools.count()
        monkeypatch.setattr(lanes, "thread_time", lambda: next(ticks) / 2000)
        monkeypatch.delenv("TOKCAST_RATE_LIMIT")
        client = TestClient(create_app())
        batch = [RUN | {"depth": n, "measured": {"decode_tps": 140}} for n in range(1_000)]
        replies = [client.post("/check/batch", json={"requests": batch}) for _ in range(2)]
        for depth in range(5):
            replies += [client.get(f"/recommend?model=qwen3-30b-a3b&depth={depth}")]
            replies += [client.get(f"/runnable?device=3090&depth={depth}")]
        assert all(reply.is_success for reply in replies)


def test_one_client_leaves_a_thread_for_others(monkeypatch):
    app, release, real = create_app(Settings(rate_limit=6_000)), threading.Event(), predictor.place

    def place(setup):
        assert setup.shape.id != "qwen3-8b" or release.wait(60)
        return real(setup)

    async def scenario():
        stuck = [asyncio.create_task(status_of(app, "/sweep?model=qwen3-8b&device=4090")) for _ in range(4)]
        await asyncio.sleep(0)
        other = await status_of(app, f"/sweep?{urlencode(RUN)}", client="192.0.2.2")
        waiting = sum(not each.done() for each in stuck)
        release.set()
        return other, waiting, await asyncio.gather(*stuck)

    monkeypatch.setattr(predictor, "place", place)
    assert asyncio.run(scenario()) == (200, 4, [200] * 4)


@pytest.mark.parametrize("path", ["/predict", "/badge.svg"])
def test_only_a_dear_prediction_leaves_the_event_loop(steps, placed, path):
    app, loop_thread = create_app(), threading.current_thread()
    plain = {"model": "llama-3.1-8b", "device": "rtx-4090"}
    assert asyncio.run(status_of(app, f"{path}?{urlencode(plain)}")) == 200 and placed == [loop_thread]
    runs = [{"model": "qwen3-8b", "depth": n + len(path), "measured": {"decode_tps": 99}} for n in range(20)]
    assert asyncio.run(status_of(app, f"{path}?{urlencode(plain | {'own_runs': json.dumps(runs)})}")) == 200
    assert placed.count(loop_thread) < 10 and len(placed) > 20


def test_a_submission_that_is_stopped_stores_nothing(steps, monkeypatch):
    monkeypatch.setenv("TOKCAST_MAX_WORK_S", "0.03")
    with TestClient(create_app()) as client:
        key = {"x-api-key": client.app.state.context.store.keys.create(KeyRequest(name="board")).key}
        problem_of(client.post("/submissions", content=ODD_ROWS, headers=key), 413)
        assert client.get("/submissions", headers=key).json()["total"] == 0

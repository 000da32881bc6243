"""Databases and made-up runs for tests of storage and learning. The runs are inputs, never evidence."""

import datetime
import os
import random
import secrets
import time
from contextlib import contextmanager
from functools import cache

import psycopg
from servers import require
from sqlalchemy import make_url

from tokcast.app.store.intake import SubmissionRequest
from tokcast.models.predictor import shipped_predictor
from tokcast.training.data.corpus_files import shipped_corpus
from tokcast.training.data.export import write_measurements
from tokcast.training.data.submitted import Accepted

RECEIVED = datetime.date(2026, 12, 1)
SETUP = {"model": "llama-2-7b", "quant": "Q4_0", "device": "rtx-4090"}
NEW_DEVICE = {
    "id": "acme-falcon",
    "name": "Acme Falcon",
    "bandwidth_gbs": 900,
    "memory_gb": [32],
    "fp16_tflops": 120,
}
_PROVENANCE = ("contributor", "machine", "date", "note", "external_id")


def postgres(url=None):
    """A connection to the test server, or to one of its databases."""
    url = url or os.environ.get("TOKCAST_TEST_POSTGRES_URL")
    require(url, "TOKCAST_TEST_POSTGRES_URL is not set.")
    plain = make_url(url).set(drivername="postgresql").render_as_string(hide_password=False)
    return psycopg.connect(plain, autocommit=True)


@contextmanager
def empty_database(kind, folder):
    """The URL of a new "sqlite" or "postgresql" database."""
    name = f"tokcast_test_{secrets.token_hex(6)}"
    if kind == "sqlite":
        yield f"sqlite:///{folder / name}.db"
        return
    with postgres() as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            url = make_url(os.environ["TOKCAST_TEST_POSTGRES_URL"]).set(
                drivername="postgresql", database=name
            )
            yield url.render_as_string(hide_password=False)
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


def run(factor=1.0, predictor=None, **fields):
    """A submission's body whose decode speed is `factor` times the predicted one."""
    about = {name: fields.pop(name) for name in _PROVENANCE if name in fields}
    setup = SETUP | fields
    predicted = (predictor or shipped_predictor()).predict(setup).decode_tps.value
    return setup | about | {"measured": {"decode_tps": round(predicted * factor, 4)}}


def distinct_runs(count, **fields):
    body = run(**fields)
    return [body | {"machine": f"machine {index}"} for index in range(count)]


def runs_around(predictor, factor, count, devices, contributors, seed=0):
    """Varied set-ups, each at about `factor` times its predicted decode and prefill speeds."""
    rng = random.Random(seed)
    bodies = []
    for index in range(count):
        setup = {
            "model": rng.choice(["llama-2-7b", "llama-3.1-8b", "qwen3-8b", "qwen3-4b", "llama-3.2-3b"]),
            "quant": rng.choice(["Q4_0", "Q4_K_M", "Q5_K_M", "Q8_0"]),
            "device": rng.choice(devices),
            "depth": rng.choice([0, 0, 1024, 4096]),
            "prompt_tokens": 512,
        }
        answer = predictor.predict(setup)
        measured = {
            name: round(getattr(answer, name).value * factor * rng.uniform(0.99, 1.01), 2)
            for name in ("decode_tps", "prefill_tps")
        }
        person = index % contributors
        bodies.append(
            setup | {"measured": measured, "contributor": f"user {person}", "machine": f"pc {person}"}
        )
    return bodies


def accepted(bodies, key="k1", from_site=False):
    """As training gets them from the store."""
    records = (SubmissionRequest.parse(body).record() for body in bodies)
    return [
        Accepted(f"{key} {i}", key, each, RECEIVED, from_site=from_site) for i, each in enumerate(records)
    ]


@cache
def small_corpus():
    """A few hundred real runs on GPUs by many contributors, which fit in a second or two."""
    corpus = shipped_corpus()
    boards = [m for m in corpus if m.source.startswith("llamacpp-scoreboard") and "apple" not in m.source]
    return [*boards, *[m for m in corpus if m.source == "llmfit-community"][::4]]


def write_corpus(path, measurements):
    with path.open("w", encoding="utf-8", newline="") as file:
        write_measurements(measurements, "jsonl", file)
    return path


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def eventually(condition, timeout_s=30):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.05)
    return result

"""Real `tokcast serve` processes on loopback."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

TOKCAST = [sys.executable, "-m", "tokcast"]
_START_TIMEOUT_S = 120


def require(condition, reason):
    """Skip on a user's machine; fail in CI, where nothing may be missing."""
    if not condition:
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason, allow_module_level=True)


def free_port():
    """A port is unclaimed until its server is up, so each of pytest's workers keeps to its own share."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port // 2 % workers == worker % workers:  # Linux hands out odd ports first
            return port


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    log_path: Path
    env: dict

    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait(self):
        deadline = time.monotonic() + _START_TIMEOUT_S
        with httpx.Client(trust_env=False) as client:
            while self.process.poll() is None and time.monotonic() < deadline:
                with suppress(httpx.TransportError):
                    if client.get(f"{self.url}/healthz").status_code == 200:
                        return self
                time.sleep(0.1)
        raise RuntimeError(f"The server did not start:\n{self.log()}")

    def client(self, **options):
        return httpx.Client(base_url=self.url, trust_env=False, timeout=60, **options)


@contextmanager
def serving(*arguments, env=None, wait=True):
    """Start `tokcast serve` with these arguments, and stop it on leaving.

    It inherits this process's variables, so it shares a test's database. `env` adds to them.
    With `wait=False`, call `Server.wait()` yourself.
    """
    port = free_port()
    env = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
    with tempfile.TemporaryDirectory() as folder:
        log_path = Path(folder) / "server.log"
        with log_path.open("wb") as log:
            command = [*TOKCAST, "serve", "--port", str(port), *map(str, arguments)]
            process = subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)
        server = Server(f"http://127.0.0.1:{port}", process, log_path, env)
        try:
            yield server.wait() if wait else server
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            if hasattr(os, "killpg"):  # workers outlive a parent that a test has killed
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()

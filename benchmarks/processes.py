"""Servers and commands in processes of their own, and the one client that times them."""

import io
import os
import socket
import subprocess
import sys
import time
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOKCAST = (sys.executable, "-m", "tokcast")
_SUBPACKAGES = ("app", "migrations", "models", "training")
_START_TIMEOUT_S = 120


@dataclass(frozen=True)
class Call:
    """A GET, or with a body a POST."""

    path: str
    body: bytes | None = None
    key: str | None = None
    media_type: str = "application/json"


@dataclass
class Server:
    """A process, and one keep-alive connection to it."""

    pid: int
    connection: HTTPConnection

    def ask(self, call: Call) -> tuple[int, bytes]:
        headers = {"content-type": call.media_type} if call.body else {}
        if call.key:
            headers["x-api-key"] = call.key
        self.connection.request("POST" if call.body else "GET", call.path, call.body, headers)
        reply = self.connection.getresponse()
        return reply.status, reply.read()

    def time_s(self, call: Call) -> float:
        started_s = time.perf_counter()
        status, body = self.ask(call)
        elapsed_s = time.perf_counter() - started_s
        if status != 200 or b'{"error"' in body:
            raise RuntimeError(f"{call.path} was refused ({status}): {body[:300]!r}")
        return elapsed_s

    def peak_memory_mb(self) -> float | None:
        """The most that was ever resident. Only Linux tells."""
        with suppress(OSError):
            status = Path(f"/proc/{self.pid}/status").read_text()
            return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
        return None


def environment(folder: Path) -> dict[str, str]:
    """Default settings, on a database in `folder`. The rate limiter runs, but never refuses."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TOKCAST_")}
    # An installed package has its bytecode, so the timed processes may keep theirs.
    if inherited.pop("PYTHONDONTWRITEBYTECODE", None):
        inherited["PYTHONPYCACHEPREFIX"] = str(ROOT / ".cache" / "bytecode")
    url = f"sqlite:///{folder / 'tokcast.db'}"
    return inherited | {"TOKCAST_DATABASE_URL": url, "TOKCAST_RATE_LIMIT": str(10**9)}


def exported(commit: str) -> Path | None:
    """A folder that, on PYTHONPATH, imports tokcast as of a commit. None where git does not know it."""

    def git(*arguments: str) -> bytes:
        return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, check=True).stdout

    try:
        full_id = git("rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}").decode().strip()
    except (OSError, subprocess.CalledProcessError):
        return None
    tree = ROOT / ".cache" / "commits" / full_id
    if not (tree / "tokcast").exists():
        archive = git("archive", "--format=zip", full_id, "package", *_SUBPACKAGES)
        zipfile.ZipFile(io.BytesIO(archive)).extractall(tree)
        for name in _SUBPACKAGES:
            (tree / name).rename(tree / "package" / name)
        (tree / "package").rename(tree / "tokcast")
    return tree


@contextmanager
def serving(command: Sequence[str], env: Mapping[str, str], log: Path, probe: str) -> Iterator[Server]:
    """Start `command --port N` on loopback, and wait until it answers at `probe`."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with log.open("wb") as output:
        arguments = [*command, "--port", str(port)]
        process = subprocess.Popen(arguments, cwd=ROOT, env=env, stdout=output, stderr=output)
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
            server, deadline_s = Server(process.pid, connection), time.monotonic() + _START_TIMEOUT_S
            while True:
                try:
                    server.ask(Call(probe))
                    break
                except OSError:
                    connection.close()
                    if process.poll() is not None or time.monotonic() > deadline_s:
                        raise RuntimeError(f"{command} did not start:\n{log.read_text()}") from None
                    time.sleep(0.1)
            yield server
    finally:
        process.terminate()
        process.wait()


def command_s(command: Sequence[str], env: Mapping[str, str]) -> float:
    """Wall time of a command, which has to succeed."""
    started_s = time.perf_counter()
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    return time.perf_counter() - started_s

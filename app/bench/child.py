"""Running a program so that it never outlives the command, however that ends."""

import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, NamedTuple

_KEPT_LINES = 200
_MOST_LINE_BYTES = 4096
_MOST_OUTPUT_BYTES = 2**22
_POLL_S = 0.1  # Windows delivers Ctrl-C only between waits


class Finished(NamedTuple):
    status: int  # minus the signal's number, if one ended it
    output: bytes
    last_errors: list[str]


@contextmanager
def interruptible() -> Iterator[None]:
    """`kill` and a closed terminal act as Ctrl-C does, so that `finally` blocks run."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)]
    taken = [number for number in numbers if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def _pass_on(stream: IO[bytes], lines: "queue.SimpleQueue[str]") -> None:
    with stream:
        while line := stream.readline(_MOST_LINE_BYTES):
            lines.put(line.decode(errors="replace").strip())


def _end(process: "subprocess.Popen[bytes]") -> None:
    """With its own children: the program on PATH may be a script that starts the real one."""
    if sys.platform == "win32":
        import psutil

        with suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def run_child(
    words: Sequence[str], timeout_s: float, is_step: Callable[[str], bool] = lambda _: False
) -> Finished:
    """`is_step` sees each line of standard error. Raises `TimeoutError` after `timeout_s` without a step."""
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()
    kept: deque[str] = deque(maxlen=_KEPT_LINES)
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE, start_new_session=True
        )
        try:
            reader = threading.Thread(target=_pass_on, args=(process.stderr, lines), daemon=True)
            reader.start()
            deadline = time.monotonic() + timeout_s
            while process.poll() is None:
                with suppress(queue.Empty):
                    if is_step(line := lines.get(timeout=_POLL_S)):
                        deadline = time.monotonic() + timeout_s
                    else:
                        kept.append(line)
                if time.monotonic() > deadline:
                    raise TimeoutError
        finally:
            _end(process)
        reader.join(timeout_s)
        kept.extend(line for line in (lines.get() for _ in range(lines.qsize())) if not is_step(line))
        output.seek(0)
        return Finished(process.returncode, output.read(_MOST_OUTPUT_BYTES), [line for line in kept if line])

"""Runs probes side by side. One that hangs or fails costs a note."""

import os
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

import psutil

from tokcast.models.answer import Caveat
from tokcast.models.detect import MAX_OUTPUT_BYTES
from tokcast.models.detect.facts import Report
from tokcast.models.detect.readers import read_reports
from tokcast.models.sniffing import decode

TIMEOUT_S = 5.0  # PowerShell, system_profiler and a driver that has to start take seconds


class Tools:
    """The programs that one probe has started."""

    def __init__(self) -> None:
        self.waiting_for = ""
        self._processes: list[subprocess.Popen[bytes]] = []
        self._is_stopped = False

    def read(self, program: str, *arguments: str) -> list[Report] | None:
        """None if it is not installed. A tool that fails may still have printed what is wanted."""
        if self._is_stopped or (path := shutil.which(program)) is None:
            return None
        self.waiting_for = program
        process = subprocess.Popen(
            [path, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"LC_ALL": "C"},
        )
        self._processes.append(process)
        assert process.stdout
        with process.stdout:
            output = process.stdout.read(MAX_OUTPUT_BYTES)
        status = process.wait()
        self.waiting_for = ""
        reports = [replace(report, tool=program) for report in read_reports(decode(output)[0])]
        if status and not reports:
            return [Report(program, notes=(f"{program} failed, with status {status}.",))]
        return reports

    def stop(self) -> None:
        """Does not wait: a process that is stuck in a driver cannot be ended."""
        self._is_stopped = True
        for process in (each for each in self._processes if each.poll() is None):
            family = []
            with suppress(psutil.Error):
                family.append(parent := psutil.Process(process.pid))
                family += parent.children(recursive=True)
            for each in family:
                with suppress(psutil.Error):
                    each.kill()


Probe = Callable[[Tools], list[Report] | None]


def gather(probes: Mapping[str, Probe]) -> list[Report]:
    """The threads are daemons, since a pool would wait at exit for a library call that never returns."""
    results: dict[str, list[Report]] = {}
    tools = {name: Tools() for name in probes}

    def run(name: str) -> None:
        try:
            results[name] = probes[name](tools[name]) or []
        except Exception as error:  # of any library or file; its text could hold a path or a name
            what = tools[name].waiting_for or name
            results[name] = [Report(name, notes=(f"{what} could not be read ({type(error).__name__}).",))]

    threads = [threading.Thread(target=run, args=(name,), daemon=True) for name in probes]
    deadline_s = time.monotonic() + TIMEOUT_S
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(deadline_s - time.monotonic(), 0))
        in_time = dict(results)
        for name in probes.keys() - in_time.keys():
            late = f"{tools[name].waiting_for or name} did not answer within {TIMEOUT_S:g} seconds."
            in_time[name] = [Report(name, notes=(Caveat(late),))]
    finally:
        for each in tools.values():
            each.stop()
    return [report for name in probes for report in in_time[name]]

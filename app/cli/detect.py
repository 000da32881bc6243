"""`tokcast detect`."""

import shlex
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from tokcast.app.cli.guide_text import heading, page, paragraph, print_assumptions, print_warnings
from tokcast.app.cli.options import JsonFlag
from tokcast.app.cli.output import figure, print_json, safe
from tokcast.app.cli.predict import current_predictor
from tokcast.models.detect import MAX_OUTPUT_BYTES, Detection, detect
from tokcast.models.detect.detection import Found, FoundGpu
from tokcast.models.errors import InputError
from tokcast.models.request import Request
from tokcast.models.sniffing import decode

commands = typer.Typer()

Files = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="FILE...", help="What hardware tools printed on one machine; - is standard input."
    ),
]


def _text(file: str) -> bytes:
    """Each file has its own encoding."""
    if file == "-":
        data = sys.stdin.buffer.read(MAX_OUTPUT_BYTES + 1) if sys.stdin else b""
    else:
        with Path(file).open("rb") as opened:
            data = opened.read(MAX_OUTPUT_BYTES + 1)
    try:
        return data if len(data) > MAX_OUTPUT_BYTES else decode(data, "the tool's output")[0].encode()
    except InputError as error:
        raise InputError("", f"{file}: {error.problems[0].message}") from None


def _gpu(gpu: FoundGpu) -> str:
    memory = f"{figure(gpu.memory_mib / 1024)} GiB" if gpu.memory_mib else ""
    remarks = (memory, "integrated" * bool(gpu.integrated), "not used" * (not gpu.used))
    return ", ".join(filter(None, (gpu.name or "unnamed", *remarks)))


def _parts(found: Found) -> list[tuple[str, str]]:
    gpus = [_gpu(gpu) for gpu in found.gpus]
    parts = [("GPU", f"{gpus.count(gpu)}x {gpu}".removeprefix("1x ")) for gpu in dict.fromkeys(gpus)]
    if cpu := found.cpu:
        counts = {"socket": cpu.sockets, "core": cpu.cores, "thread": cpu.threads}
        words = (f"{count} {what}{'s' * (count > 1)}" for what, count in counts.items() if count)
        parts.append(("CPU", ", ".join((cpu.name or "unnamed", *words))))
    if ram := found.ram:
        parts.append(
            ("RAM", ram.text() + (f", of which {ram.seen_gib:,.1f} GiB is seen" if ram.seen_gib else ""))
        )
    return parts


def _flags(detection: Detection) -> str:
    words = [
        word for name, value in detection.request.items() for word in (f"--{name.replace('_', '-')}", value)
    ]
    texts = [word if isinstance(word, str) else f"{word:g}" for word in words]
    return subprocess.list2cmdline(texts) if sys.platform == "win32" else shlex.join(texts)


def _print(detection: Detection, is_here: bool) -> None:
    with page() as out:
        paragraph(out, detection.machine or "The machine could not be identified.", style="bold")
        print_warnings(out, detection.warnings, Request)
        heading(out, "Found")
        for label, text in _parts(detection.found):
            paragraph(out, text, f"{label}  ")
        print_assumptions(out, detection.assumptions, Request, detection.warnings)
        heading(out, "As flags, for a command on another machine" if is_here else "As flags")
        out.print(safe(_flags(detection)), soft_wrap=True)
        if is_here and "device" in detection.request:
            out.print()
            paragraph(out, "Here a command needs none of them: try `tokcast runnable`.")


@commands.command("detect")
def detect_command(files: Files = None, as_json: JsonFlag = False) -> None:
    """Describe this machine, or the one whose hardware tools printed these files.

    \b
    tokcast detect
    ssh gpu-box 'nvidia-smi; lscpu; free -h' | tokcast detect -
    """
    names = current_predictor().names
    if files:
        detection = detect(b"\n\n".join(map(_text, files)), names)
    else:
        from tokcast.app.probes import detect_this_machine

        detection = detect_this_machine(names)
    if as_json:
        print_json(detection)
    else:
        _print(detection, not files)

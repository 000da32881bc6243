"""The Llamabench statistics page, copied as text: a line of figures and a line of details for each run."""

import re
from typing import NamedTuple

from tokcast.models.errors import InputError
from tokcast.training.readers.fields import Fields, parse_number
from tokcast.training.readers.labels import backend_name, quant_in, rig, system_named
from tokcast.training.readers.reading import Collector, Run
from tokcast.training.readers.text import Document, clean

NAME = "llamabench-table"

_COLUMNS = ("gpus", "count", "model", "TG", "PP", "TTFT", "Watts", "backend", "system", "created")
_MAX_LINE_CHARS = 4_000
_ROW = re.compile(r"\tTG ?= ")
_GPU = re.compile(
    r"\[([A-Za-z]{2,9})\d{1,2}\] ([^\[]{1,120}?)(?: \((\d{1,7}) MiB(?: free)?\))?"
    r"(?: \[\[max Watt: ?(\d{1,4})W\]\])?(?= \[|$)"
)
_DETAILS = {
    "build": re.compile(r"Build: (b\d{3,6})"),
    "host": re.compile(r"Host Data: (\S{1,60})"),
    "rounds": re.compile(r"Rounds: (\S{1,9})"),
    "output_tokens": re.compile(r"Generated Tokens: (\S{1,12})"),
    "gpu_layers": re.compile(r"VRAM Model: [^(]{1,30}\((\d{1,4})/"),
    "layers": re.compile(r"VRAM Model: [^(]{1,30}\(\d{1,4}/(\d{1,4})"),
    "kv_type": re.compile(r"KV Cache: \S{1,12} MiB \[(\w{2,9})\]"),
}
# The page mixes English and Polish labels.
_BUFFERS = {
    "VRAM Model": "gpu_weights",
    "KV Cache": "kv_cache",
    "Compute Buf": "compute",
    "Bufor Oblicz": "compute",
    "SSM/RS State": "recurrent",
    "RAM BPE/Meta": "host_embeddings",
    "RAM Layers": "host_layers",
    "RAM Warstwy": "host_layers",
}
_BUFFER = re.compile(
    rf"({'|'.join(_BUFFERS)}): (\d{{1,9}}(?:\.\d{{1,3}})?) MiB"
    r"(?: \([^)]{1,40}\))?(?: \[\w{1,9}\])?(?: \[([^\]]{1,400})\])?"
)
_SHARE = re.compile(r"(\w{1,20}): (\d{1,9}(?:\.\d{1,3})?)")
_GENERIC_AMD = "AMD Radeon Graphics"
_VEGA_20_32GB = "AMD Instinct MI50 32GB"
_VEGA_20_FREE_MIB = range(32_700, 32_753)  # an idle card; an APU's share of system memory is a round 32,768


class _Gpu(NamedTuple):
    is_remote: bool
    name: str
    free_mib: int
    peak_w: int | None


def read_text(document: Document, out: Collector) -> None:
    if not _ROW.search(document.text):
        return
    has_vega_20 = f"{_GENERIC_AMD} (RADV VEGA20)" in document.text
    lines = [(at, line[:_MAX_LINE_CHARS]) for at, line in enumerate(document.lines, 1) if line.strip()]
    for (number, line), (_, following) in zip(lines, [*lines[1:], (0, "")], strict=True):
        if not _ROW.search(line):
            continue
        cells = [re.sub(r"^(?:TG|PP|TTFT) ?= ?", "", cell) for cell in line.strip().split("\t")]
        row = Fields(dict(zip(_COLUMNS, cells, strict=False)), number)
        details = following if "Test Settings" in following else ""
        with out.run(row, f"{line}\n{details}") as run:
            if len(cells) < len(_COLUMNS) - 2 or "VRAM Model" not in details:
                message = "The run is cut off, or lacks its second line, which says where the layers were."
                raise InputError("", message)
            _read_figures(row, run)
            _read_details(clean(details), run)
            _read_rig(row, run, has_vega_20)


def _read_figures(row: Fields, run: Run) -> None:
    prefill_tps, ttft_ms = row.positive("PP"), row.positive("TTFT")
    run.set(model=row.text("model"), quant=quant_in(row.text("model")), date=row.date("created"))
    run.set(engine="llama.cpp", batch=1, depth=0, os=system_named(row.text("system")))
    run.set(decode_tps=row.number("TG"), prefill_tps=prefill_tps, ttft_ms=ttft_ms)
    if prefill_tps and ttft_ms:
        remark = "The table has no prompt length, so it is worked out as PP times TTFT."
        run.default(remark, prompt_tokens=max(1, round(prefill_tps * ttft_ms / 1000)))


def _read_details(text: str, run: Run) -> None:
    """`Context Limit` caps the generated tokens. The allocation shows only in the size of the cache."""
    found = {name: match[1] for name, pattern in _DETAILS.items() if (match := pattern.search(text))}
    details = Fields(found, 0)
    run.set(engine_version=details.text("build"), machine=details.text("host"))
    run.set(repeats=details.count("rounds") or None, output_tokens=details.count("output_tokens"))
    run.set(gpu_layers=details.count("gpu_layers"), kv_type=details.text("kv_type"))
    totals, shares = {}, {}
    for label, total_mib, devices in _BUFFER.findall(text):
        totals[_BUFFERS[label]] = float(total_mib)
        by_device: dict[str, float] = {}
        for device, size_mib in _SHARE.findall(devices):
            by_device[device] = round(by_device.get(device, 0) + float(size_mib), 1)
        shares[_BUFFERS[label]] = by_device
    run.keep(layers=details.count("layers") or None, memory_mib=totals, buffers_mib=shares)


def _read_rig(row: Fields, run: Run, has_vega_20: bool) -> None:
    gpus = [
        _Gpu(backend == "RPC", name, int(free_mib or 0), int(peak_w) if peak_w else None)
        for backend, name, free_mib, peak_w in _GPU.findall(row.text("gpus") or "")
    ]
    names = [_name(gpu, run, has_vega_20) for gpu in gpus]
    run.set(backend=backend_name(row.text("backend")))
    if all(names):
        run.set(**rig([name for name in names if name]))
    else:
        run.assume("The table does not name the device behind RPC, so the rig is unknown.")
    if not gpus and run.stated.get("gpu_layers") == 0:
        run.set(backend="cpu")
    if len(gpus) > 1:
        run.set(split="rpc" if any(gpu.is_remote for gpu in gpus) else "layer")
    listed = [
        {"name": "RPC" if gpu.is_remote else gpu.name, "free_mib": gpu.free_mib, "peak_w": gpu.peak_w}
        for gpu in gpus
    ]
    run.keep(gpus=listed)

    # The tool's meter gives the whole machine's draw, with a decimal. A whole number was typed in.
    watts = row.text("Watts")
    power_w = parse_number("Watts", watts, {"w": 1.0})
    if power_w and watts and "." not in watts and len(gpus) == 1 and gpus[0].peak_w is None:
        run.set(power_limit_w=power_w)
        run.assume(
            "Watts is taken as the card's power limit where it is a whole number and no draw was metered."
        )
    else:
        run.keep(total_power_w=power_w)


def _name(gpu: _Gpu, run: Run, has_vega_20: bool) -> str | None:
    """Drivers have no name for the 32 GB Vega 20, and RPC shows only an address."""
    is_here = gpu.name.startswith(("127.", "localhost") if gpu.is_remote else _GENERIC_AMD)
    if is_here and (gpu.free_mib in _VEGA_20_FREE_MIB or (has_vega_20 and 30_000 < gpu.free_mib < 32_768)):
        label = "The RPC server on the same machine" if gpu.is_remote else f'"{_GENERIC_AMD}"'
        run.assume(f"{label} has the memory of a 32 GB Vega 20, and is taken as an {_VEGA_20_32GB}.")
        return _VEGA_20_32GB
    return None if gpu.is_remote else gpu.name

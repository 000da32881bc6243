"""Real outputs, which are not ours to ship. These tests skip where they are absent."""

import csv
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[4] / "shared" / "samples" / "hardware"
ROWS = list(csv.DictReader((SAMPLES / "expected.csv").read_text().splitlines())) if SAMPLES.is_dir() else []
# What each cannot tell, in the words that say so.
OPEN = {
    "amdgpu-sysfs-strix-halo-gtt.txt": "which AMD GPU this is, only that it has 4 GiB of its own and 96",
    "nvidia-smi-4080-super.txt": "cuts the name short",
    "nvidia-smi-2080-super-windows.txt": "cuts the name short",
    "system-profiler-hardware-m1.json": "Nothing shows the GPU's cores",
    "vulkaninfo-5060-ti.txt": "Nothing shows the card's memory size",
    "win32-videocontroller-rx6600xt.txt": "only up to 4 GB",
    "win32-physicalmemory-wmic-table.txt": "Nothing shows whether it runs slower",
}
pytestmark = pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])


def listed(text):
    return text.split(";") if text else []


def test_the_gpus_are_found(read, row):
    found = read((SAMPLES / row["file"]).read_bytes())
    gpus = found.found.gpus
    assert len(gpus) == int(row["gpu_count"] or 0)
    names = {name.replace("(R)", "") for name in listed(row["gpu_names"])}
    assert {gpu.name for gpu in gpus if gpu.name} == names
    assert {gpu.memory_mib for gpu in gpus} - {None} == set(map(int, listed(row["gpu_memory_mib"])))
    assert {gpu.device for gpu in gpus} >= {
        id for id in listed(row["device_ids"]) if not id.startswith("cpu-")
    }
    assert OPEN.get(row["file"], "") in " ".join(found.assumptions)


def test_the_processor_and_the_ram_are_found(read, row):
    found = read((SAMPLES / row["file"]).read_bytes()).found
    if row["cpu"]:
        assert found.cpu.name in row["cpu"].replace("(R)", "").replace("(TM)", "")
        assert len(found.cpu.name) > len(row["cpu"]) / 3
    assert bool(found.ram) == bool(row["ram_gib"]) or "carveout" in row["file"]
    if row["ram_gib"]:
        assert (found.ram.seen_gib or found.ram.size_gb) == pytest.approx(float(row["ram_gib"]), rel=0.001)
        facts = (found.ram.generation, found.ram.speed_mts, found.ram.modules, found.ram.channels)
        columns = ("ram_type", "ram_speed_mts", "ram_modules", "ram_channels")
        assert [str(fact or "") for fact in facts] == [row[column] for column in columns]


def test_its_request_is_answered_for_those_cards(read, predictor, row):
    found = read((SAMPLES / row["file"]).read_bytes())
    resolved = predictor.predict({"model": "qwen3-4b", "device": "RTX 4090"} | found.request).resolved
    if used := [gpu.device for gpu in found.found.gpus if gpu.used]:
        assert (set(resolved.device.split(" + ")), resolved.device_count) == (set(used), len(used))
    assert "device" in found.request or "give `device` too" in found.warnings[-1]

"""Each tool's layouts."""

import json

import pytest
from hardware_outputs import (
    MAC,
    POWERSHELL,
    RTX_3090,
    RYZEN,
    TWO_CHANNELS,
    UDEV,
    UUID,
    dmidecode,
    free,
    smi_csv,
    smi_table,
)

from tokcast.models.errors import InputError

RTX_4060_TI = {
    "table": smi_table(("NVIDIA GeForce RTX 4060 Ti", 8188, 160)),
    "csv": smi_csv(("NVIDIA GeForce RTX 4060 Ti", 8188, 160)),
    "csv without units": "memory.total [MiB], name\n8188, NVIDIA GeForce RTX 4060 Ti",
    "csv from a spreadsheet": '"name";"memory.total [MiB]"\n"NVIDIA GeForce RTX 4060 Ti";"8.188 MiB"',
    "no header": "$ nvidia-smi --query-gpu=name,memory.total --format=csv,noheader\n"
    "NVIDIA GeForce RTX 4060 Ti, 8188 MiB",
    "neither": "0, NVIDIA GeForce RTX 4060 Ti, 8188, 570.86",
    "-q": "GPU 00000000:01:00.0\n  Product Name : NVIDIA GeForce RTX 4060 Ti\n  Product Brand : GeForce\n"
    "  BAR1 Memory Usage\n    Total : 16384 MiB\n  FB Memory Usage\n    Total : 8188 MiB",
    "fastfetch": "  .:'   GPU: NVIDIA GeForce RTX 4060 Ti (4352) @ 3.10 GHz "
    "(1.10 GiB / 8.00 GiB, 14%) [Discrete]",
    "llama.cpp": "  CUDA0: NVIDIA GeForce RTX 4060 Ti (7805 MiB, 7000 MiB free)\n"
    "  Vulkan0: NVIDIA GeForce RTX 4060 Ti (8188 MiB, 7000 MiB free)",
    "ollama": f'time=2026 level=INFO msg="inference compute" id={UUID} library=CUDA name=CUDA0 '
    'description="NVIDIA GeForce RTX 4060 Ti" total="8.0 GiB" available="7.0 GiB"',
    "vulkaninfo": "GPU0:\n\tdeviceName = NVIDIA GeForce RTX 4060 Ti\n"
    "memoryHeaps[0]:\n\tsize = 33000000000 (0x7a)\n"
    "\tflags:\n\t\tNone\nmemoryHeaps[1]:\n\tsize = 8585740288 (0x1f)\n\tflags: count = 1\n"
    "\t\tMEMORY_HEAP_DEVICE_LOCAL_BIT",
    "dxdiag": 2
    * "  Card name: NVIDIA GeForce RTX 4060 Ti\n  Display Memory: 24000 MB\n  Dedicated Memory: 7949 MB\n",
}


@pytest.mark.parametrize("layout", RTX_4060_TI)
def test_a_card_and_its_memory(read, layout):
    found = read(RTX_4060_TI[layout])
    assert (found.request["device"], found.warnings) == ("NVIDIA GeForce RTX 4060 Ti 8GB", [])


AMD = "Advanced Micro Devices, Inc. [AMD/ATI]"
NAVI = "Navi 31 [Radeon RX 7900 XT/7900 XTX/7900 GRE/7900M]"
RX_7900_XT = {
    "rocm-smi": "GPU[0]\t\t: VRAM Total Memory (B): 21458059264\nGPU[0]\t\t: Card series: \t\t0x744c\n"
    f"GPU[0]\t\t: Card model: \t\t{NAVI}",
    "rocm-smi by its chip": json.dumps(
        {"card0": {"Card Series": "N/A", "GFX Version": "gfx1100", "VRAM Total Memory (B)": "21458059264"}},
        indent=2,
    ),
    "amd-smi": "GPU: 0\n  ASIC:\n    MARKET_NAME: Radeon RX 7900 XT\n  VRAM:\n    TYPE: GDDR6\n"
    "    SIZE: 20464 MB",
    "rocminfo": "Agent 1\n  Name: AMD Ryzen 7 5800X 8-Core Processor\n  Marketing Name: AMD Ryzen 7 5800X\n"
    "  Size: 65000000(0x1) KB\nAgent 2\n  Name: gfx1100\n  Marketing Name: AMD Radeon Graphics\n"
    "  Size: 20955136(0x13fc000) KB",
    "lspci and sysfs": f"0c:00.0 VGA compatible controller [0300]: {AMD} Raphael [1002:164e] (rev c1)\n"
    f"03:00.0 VGA compatible controller [0300]: {AMD} {NAVI} [1002:744c] (rev cc)\n"
    "/sys/class/drm/card0/device/mem_info_vram_total:21458059264\n"
    "/sys/class/drm/card1/device/mem_info_vram_total:536870912",
    "lspci -mm": f'03:00.0 "VGA compatible controller" "{AMD}" "{NAVI}" -rcc "Sapphire" "PULSE"\n'
    "/sys/devices/pci0000:00/0000:00:01.1/0000:03:00.0/mem_info_vram_total:21458059264",
    "wmic csv": "Node,AdapterRAM,Name\nattic-box,4293918720,AMD Radeon RX 7900 XT",
    "Format-Table": "Name                  AdapterRAM\n----                  ----------\n"
    "AMD Radeon RX 7900 XT 4293918720",
    "a table without its spaces": "AdapterRAM DriverVersion Name\n"
    "4293918720 31.0.24033.1003 AMD Radeon RX 7900 XT",
    "ConvertTo-Json": json.dumps([{"Name": "AMD Radeon RX 7900 XT", "AdapterRAM": 4293918720}]),
    "a signed count": "AdapterRAM=-1048576\nName=AMD Radeon RX 7900 XT",
}


@pytest.mark.parametrize("layout", RX_7900_XT)
def test_one_product_of_a_chip(read, layout):
    found = read(RX_7900_XT[layout])
    assert (found.request["device"], found.warnings) == ("AMD Radeon RX 7900 XT", [])


@pytest.mark.parametrize(
    "text",
    [
        RYZEN,
        "Modellname: AMD Ryzen 9 7950X 16-Core Processor\nKern(e) pro Sockel: 16\nSockel: 1",
        "Nom de modèle\xa0: AMD Ryzen 9 7950X 16-Core Processor\nCœur(s) par socket\xa0: 16",
        "型号名称\uff1a AMD Ryzen 9 7950X 16-Core Processor\n每个座的核数\uff1a 16",
        '{"lscpu": [{"field": "Model name:", "data": "AMD Ryzen 9 7950X"}, '
        '{"field": "Core(s) per socket:", "data": "16"}]}',
        "".join(
            f"processor\t: {n}\nmodel name\t: AMD Ryzen 9 7950X\nphysical id\t: 0\ncpu cores\t: 16\n\n"
            for n in range(32)
        ),
        "Name                                 NumberOfCores\nAMD Ryzen 9 7950X 16-Core Processor  16",
    ],
)
def test_a_processor_and_its_cores(read, text):
    found = read(text)
    assert (found.request["device"], found.found.cpu.cores) == ("AMD Ryzen 9 7950X", 16)
    assert found.request["cpu"] == found.request["device"] and "threads" not in found.request


@pytest.mark.parametrize(
    ("text", "ram"),
    [
        (free("62Gi"), "64GB"),
        ("Speicher:  7,6Gi  2,0Gi", "8GB"),
        (free("1.0Ti"), "1024GB"),
        (free("64221"), "64GB"),
        (free("65762000"), "64GB"),
        ("$ free -g\nMem: 2015 40 1900", "2048GB"),
        ("MemTotal:       28000000 kB", "27GB"),
        ("Total Physical Memory:     32.678 MB", "32GB"),
        ("Memory: 3021MiB / 31970MiB", "32GB"),
        (UDEV, "64GB DDR5-6000 2ch"),
        (dmidecode(*TWO_CHANNELS) * 2, "64GB DDR5-6000 2ch"),
        (dmidecode(("DIMM_A1", "BANK 0"), ("DIMM_A2", "BANK 1")), "64GB DDR5-6000 1ch"),
        (dmidecode(("DIMM 0", "BANK 0"), ("DIMM 0", "BANK 0")), "64GB DDR5-6000 2 modules"),
        (dmidecode(*[(f"P{cpu}-DIMM{each}1", "") for cpu in "12" for each in "ABCD"]), "256GB DDR5-6000 8ch"),
        (
            dmidecode(*TWO_CHANNELS, kind="DDR4", size="16384 MB", speed=1600, rated=3200),
            "32GB DDR4-3200 2ch",
        ),
        (dmidecode(*[("Onboard", "")] * 8, kind="LPDDR5", size="4 GiB", bits=16), "32GB LPDDR5-6000 128-bit"),
        (dmidecode(*[("Onboard", "")] * 4, kind="LPDDR5", size="4 GB"), "16GB LPDDR5-6000"),
        (dmidecode(TWO_CHANNELS[0]) + free("125Gi"), "128GB"),
        ("\tSize: 16 GB\n\tType: DDR4\n\tSpeed: 3200 MT/s\n" * 2, "32GB DDR4-3200 2 modules"),
        (
            "BankLabel Capacity Speed\nP0 CHANNEL A 8589934592 3200\nP0 CHANNEL B 8589934592 3200",
            "16GB 3200 MT/s 2ch",
        ),
        (
            "   Capacity Speed\n   -------- -----\n17179869184  3200\n 8589934592  3200",
            "24GB 3200 MT/s 2 modules",
        ),
    ],
)
def test_the_ram(read, text, ram):
    assert read(text).request["ram"] == ram


def test_powershell_gives_the_size_that_adapter_ram_cannot(read):
    found = read(POWERSHELL)
    assert found.request == {
        "device": "AMD Radeon RX 9060 XT 8GB",
        "cpu": "Intel Core i5-13600K",
        "ram": "32GB DDR5-5600 2ch",
        "os": "windows",
    }
    assert [gpu.name for gpu in found.found.gpus] == ["Intel UHD Graphics 770", "AMD Radeon RX 9060 XT"]
    capped = read(POWERSHELL.replace("DriverDesc", "Other"))
    assert capped.request["device"] == "AMD Radeon RX 9060 XT"
    assert "only up to 4 GB" in " ".join(capped.assumptions) and "memory size" in capped.warnings[-1]


def test_a_mac_in_any_order(read):
    hardware, _, displays = MAC.partition("Graphics/Displays:")
    request = {"device": "Apple M3 Max (30-core GPU)", "ram": "36GB", "os": "macos"}
    assert [read(text).request for text in (MAC, displays + hardware, hardware)] == [request] * 3


def test_a_mig_instance_has_its_own_memory(read):
    table = smi_table(("NVIDIA A100-SXM4-40GB", 40960, 400))
    found = read(table + "|  0    3   0   0  |      13MiB /  9728MiB  | 14      0 |")
    assert found.request["device_memory_gb"] == 9.5 and "share of" in found.warnings[0]


def test_a_broken_row_is_reported(read):
    found = read(smi_csv(RTX_3090, RTX_3090).replace("1, NVIDIA GeForce RTX 3090", "1"))
    assert found.warnings == ["1 of nvidia-smi's rows could not be read, so a GPU may be missing."]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "names no GPU"),
        (b"RTX 4090, 64GB DDR5", "goes in `device`"),
        (b"NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.", "could not reach"),
        (b"name, gpu_uuid\n/home/marlowe/bin/python, GPU-1", "names no GPU"),
        (b"\x89PNG\r\n", "a picture"),
        (smi_csv(*[RTX_3090] * 129).encode(), "more than 128"),
        (b"x" * (2**20 + 1), "1,048,576 bytes"),
        (b'"a": 1,' * 20_001, "20,000 lines"),
    ],
    ids=range(8),
)
def test_a_refusal_names_its_cause(read, data, words):
    with pytest.raises(InputError, match=words):
        read(data)

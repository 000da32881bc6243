"""Whole machines as their owners type them."""

import re
from collections import Counter

import pytest

from tokcast.models.answer import Caveat
from tokcast.models.errors import InputError
from tokcast.models.names import products


def reading(names, text):
    """`2x rtx-3090, cpu-ryzen-9-7950x, 64 GB`. A chip's own size follows an @ where it is sold in several."""
    match = names.devices(text)
    units = Counter(
        f"{unit.device.id}@{unit.memory_gb:g}"
        if unit.memory_gb and unit.device.memory_gb != (unit.memory_gb,)
        else unit.device.id
        for unit in match.units
    )
    cpus = Counter(cpu.id for cpu in match.cpus)
    chips = [" + ".join(f"{n}x {key}" if n > 1 else key for key, n in each.items()) for each in (units, cpus)]
    has_card = match.units[0].device.kind == "discrete"
    ram = f"{match.ram.size_gb:g} GB" if has_card and match.ram and match.ram.size_gb else ""
    return ", ".join(filter(None, [*chips, ram]))


def refusal(names, text):
    with pytest.raises(InputError) as caught:
        names.devices(text)
    return caught.value.problems[0]


def warnings(names, text):
    return " ".join(note for note in names.devices(text).assumptions if isinstance(note, Caveat))


WHOLE_MACHINES = {
    "RTX 4090 24GB, Ryzen 9 7950X, 64GB DDR5-6000": "rtx-4090, cpu-ryzen-9-7950x, 64 GB",
    "RTX 3090 with 32GB DDR5": "rtx-3090, 32 GB",
    "4090 + Ryzen 9 7950X": "rtx-4090, cpu-ryzen-9-7950x",
    "i7-13700K / 32GB / RTX 4070 Ti / 2TB NVMe": "rtx-4070-ti, cpu-core-i7-13700k, 32 GB",
    "CPU: Ryzen 7 5800X3D GPU: RTX 3080 10GB RAM: 32GB DDR4": "rtx-3080-10gb, cpu-ryzen-7-5800x3d, 32 GB",
    "CPU: i5-12400\nRAM: 2x16GB\nGPU: RTX 3060 12GB": "rtx-3060-12gb, cpu-core-i5-12400, 32 GB",
    "5900x + 3090 + 64gb": "rtx-3090, cpu-ryzen-9-5900x, 64 GB",
    "9070 XT, 9800X3D, 64GB 6000MHz CL30": "rx-9070-xt, cpu-ryzen-7-9800x3d, 64 GB",
    "3090 + 3060 12GB, 128GB DDR4": "rtx-3090 + rtx-3060-12gb, 128 GB",
    "4x P40, dual Xeon E5-2680 v4, 256GB DDR4": "4x p40, 2x cpu-xeon-e5-2680-v4, 256 GB",
    "dual 3090s with nvlink, threadripper 3960x, 256gb ram": "2x rtx-3090, cpu-threadripper-3960x, 256 GB",
    "RTX 5090 32GB 128GB": "rtx-5090, 128 GB",
    "5060 Ti 16GB, 32GB": "rtx-5060-ti-16gb, 32 GB",
    "2x RTX 3090 48GB VRAM": "2x rtx-3090",
    "GTX 1080 8GB DDR5": "gtx-1080",
    "EPYC 9654 768GB DDR5-4800 12 channel": "cpu-epyc-9654@768",
    "Ryzen AI Max+ 395 CPU only 128GB": "cpu-ryzen-ai-max-395@128",
    "x2 RTX 3090": "2x rtx-3090",
    "3090 \N{MULTIPLICATION SIGN}4": "4x rtx-3090",
    "Kaggle 2xT4": "2x t4",
    "Mac mini M4 16GB/256GB": "m4-10c@16",
    "MacBook Air M2 512GB SSD 16GB": "m2-10c@16",
    "MBP 14 M1 Pro 16/512": "m1-pro-16c@16",
    "M3 Ultra Mac Studio 512GB": "m3-ultra-80c@512",
    "Mac Studio M3 Ultra 256GB 2TB": "m3-ultra-80c@256",
    "Apple M4 Max chip with 14-core CPU and 32-core GPU": "m4-max-32c",
    "ASUS ROG Zephyrus G14 RTX 4070": "rtx-4070-laptop",
    "Razer Blade 16 RTX 5090": "rtx-5090-laptop",
    "HP Omen 16 RTX 4060 16GB RAM 512GB SSD": "rtx-4060-laptop, 16 GB",
    "Lenovo Legion Pro 7i, i9-14900HX, RTX 4080, 32GB, 1TB": "rtx-4080-laptop, cpu-core-i9-14900hx, 32 GB",
    "Legion Tower 5i RTX 4070 32GB": "rtx-4070, 32 GB",
    "ThinkPad X1 Carbon with an RTX 3090 eGPU": "rtx-3090",
    "ASUS TUF RTX 4070 Ti Super OC": "rtx-4070-ti-super",
    "Acer Predator BiFrost Arc A770 16GB": "arc-a770-16gb",
    "GMKtec EVO-X2 AI Max+ 395 128GB 2TB": "ryzen-ai-max-395@128",
    "Ryzen AI Max+ 395 / Radeon 8060S": "ryzen-ai-max-395",
    "Minisforum UM790 Pro 64GB": "radeon-780m@64",
    "my Jetson Orin Nano 8GB": "jetson-orin-nano-8gb",
    "2x DGX Spark": "2x gb10",
    "g5.12xlarge": "4x a10g, 192 GB",
    "p5.48xlarge (8x H100)": "8x h100-sxm, 2048 GB",
    "Standard_NC24ads_A100_v4": "a100-pcie-80gb, 220 GB",
    "a2-highgpu-2g": "2x a100-sxm-40gb, 170 GB",
    "i9 14900K 4090 96GB": "rtx-4090, cpu-core-i9-14900k, 96 GB",
    "1TB SSD + 4080 Super 16GB x2 + Ryzen 5 7600": "2x rtx-4080-super, cpu-ryzen-5-7600",
    "Dell R730 2x Tesla P40 128GB": "2x p40, 128 GB",
    "MSI GF63 Thin GTX 1650": "gtx-1650-laptop",
    "ROG Flow Z13 RTX 4060": "rtx-4060-laptop",
    "Minisforum MS-01 i9-13900H RTX 2000 Ada": "rtx-2000-ada, cpu-core-i9-13900h",
    "Open box RXT 4090": "rtx-4090",
    "4 Mac minis M4 Pro 64GB": "4x m4-pro-20c@64",
    "M2 Air 8/256": "m2-10c@8",
    "Palit GeForce RTX 5060 Ti Dual 16GB": "rtx-5060-ti-16gb",
    "Inno3D GeForce RTX 5080 X3 16GB": "rtx-5080",
    "MSI RTX 3090 x2": "2x rtx-3090",
    "I bought two RTX 3090": "2x rtx-3090",
    "RTX 3090 in x16 slot, RTX 4090 on a x4 riser": "rtx-3090 + rtx-4090",
    "Sapphire RX 9070 XT 16GB, 2x HDMI, 2x DP (11348-01)": "rx-9070-xt",
    "PNY RTX 5070 Ti Triple Fan (16GB GDDR7, 256-bit, 2572 MHz, SFF-Ready)": "rtx-5070-ti",
    "RX 6800 non-XT": "rx-6800",
    "RTX 3090 for AI": "rtx-3090",
    "Radeon RX 7900 XT/7900 XTX/7900 GRE/7900M": "rx-7900-xtx",
    "MacBook Air 13-inch, M2, 2022, Chip: Apple M2, Memory: 24 GB": "m2-10c@24",
    "Mac Studio M4 Max base": "m4-max-32c",
    "Ryzen 7 7800X3D, RTX 4080, Razer Blade keyboard": "rtx-4080, cpu-ryzen-7-7800x3d",
    "i5-12400, 16GB, 512GB M2": "cpu-core-i5-12400@16",
    "RTX 3090 Memory: 5120MiB / 65536MiB": "rtx-3090, 64 GB",
    "RTX 3090, 2x16GB + 2x32GB DDR4": "rtx-3090, 96 GB",
    "RTX 3090, 31,9 GB RAM": "rtx-3090, 31.9 GB",
    "PC Portable Gamer RTX 4080 32 Go": "rtx-4080-laptop, 32 GB",
    "zwei RTX 3090 mit 128 GB Arbeitsspeicher": "2x rtx-3090, 128 GB",
    "双卡 4090 128G内存": "2x rtx-4090, 128 GB",
    "gpu_8x_h100_sxm5": "8x h100-sxm",
}


@pytest.mark.parametrize(("text", "expected"), WHOLE_MACHINES.items())
def test_a_whole_machine_is_read_without_doubt(names, text, expected):
    assert (reading(names, text), warnings(names, text)) == (expected, "")


@pytest.mark.parametrize(
    ("text", "expected", "warning"),
    [
        ("M4 Mxa 64GB", "m4-max-40c@64", 'read as "M4 Max 64GB"'),
        ("RTX 4070 Supr", "rtx-4070-super", 'read as "RTX 4070 Super"'),
        ("MacBook Pro M4 Mac 64GB", "m4-max-40c@64", 'read as "MacBook Pro M4 Max 64GB"'),
        ("32GB RAM, RTX 3080 Tii, 1TB", "rtx-3080-ti, 32 GB", '"RTX 3080 Tii" was read as "RTX 3080 Ti".'),
        ("RTX 4090 Lpatop", "rtx-4090-laptop", 'read as "RTX 4090 Laptop"'),
        ("duall 3090", "2x rtx-3090", 'read as "dual 3090"'),
        ("Ryzen 7 8845HS, Radeon 780M, RTX 4060", "rtx-4060-laptop, cpu-ryzen-7-8845hs", "is a laptop's"),
        ("Foobook 16 RTX 4070", "rtx-4070-laptop", "reads like a laptop's name"),
        ("NZXT Player Two RTX 4070 Super", "rtx-4070-super", '"Two" were not understood'),
        ("Medion Erazer X40 RTX 4090", "rtx-4090-laptop", '"X40" were not understood'),
        ("RTX 3090 SLI", "rtx-3090", "suggests several GPUs"),
        ("RTX 4080 32GB", "rtx-4080, 32 GB", "taken to be the RAM"),
        ("RTX 4090 矿卡", "rtx-4090", '"矿卡" was not understood'),
        ("RTX 4070 16GB", "rtx-4070, 16 GB", "taken to be the RAM"),
        ("RTX 4070 20GB", "rtx-4070@20", "sold with 12 GB, not 20"),
        ("2x RTX 4090 48GB", "2x rtx-4090-48gb", "modified to 48 GB"),
        ("RTX 4070 + RPC", "rtx-4070", '"RPC" was not understood'),
        ("Galaxy A16", "a16", '"Galaxy" was not understood'),
        ("Ryzen 9 7950X with a Fooforce", "cpu-ryzen-9-7950x", "No GPU was recognised"),
    ],
)
def test_a_guess_that_changes_the_machine_is_a_warning(names, text, expected, warning):
    assert reading(names, text) == expected
    assert warning in warnings(names, text)


@pytest.mark.parametrize(
    ("text", "message", "suggested"),
    [
        ("MacBook Air 16GB", "came with the M1, M2, M3, M4 or M5", "MacBook Air M3 16GB"),
        ("Mac Studio", "which chip", "Mac Studio M3 Ultra"),
        ("Mac mini (2024)", "came with the M4 or M4 Pro.", "Mac mini M4 Pro (2024)"),
        ("Mac mini M4 Max", "No Mac mini is sold with the M4 Max", "Mac mini M4 Pro"),
        ("MacBook Pro M4 Pro 64GB", "24 or 48 GB, not 64", "MacBook Pro M4 Max 64GB"),
        ("MacBook Air M2 64GB", "8, 16 or 24 GB, not 64", "MacBook Air M2 24GB"),
        ("RX 7900 XXT", "may be mistyped", "RX 7900 XTX"),
        ("RTX 4060 T1 16GB", "may be mistyped", "RTX 4060 Ti 16GB"),
        ("2x RTX 3900, 64GB RAM", "not a device in the catalogue", "2x rtx-3090, 64GB RAM"),
        ("Ryzen 9 7950X, RTX 6090", '"RTX 6090" is not a device', "Ryzen 9 7950X, rtx-5090"),
        ("RTX 4090 or 5090", "more than one machine", "5090"),
        ("Zephyrus G16 RTX 3090", "No laptop has", "Zephyrus G16 RTX 3090 eGPU"),
        ("Azure NC A100 v4", "not a listed cloud instance", "Azure NC24ads_A100_v4"),
        ("M4 Pro Air", "No MacBook Air is sold with the M4 Pro", "M4 Air"),
        ("Radeon Pro 5700 XT", "not a device in the catalogue", "radeon-pro-w5700"),
        ("RX 9070 XC", "may be mistyped", "RX 9070 XT"),
        ("EPYC 9654, RTX 3090 Tb", "may be mistyped", "EPYC 9654, RTX 3090 Ti"),
        ("g5.13xlarge", "not a listed cloud instance", "g5.12xlarge"),
    ],
)
def test_a_refusal_suggests_whole_machines_that_can_be_answered(names, text, message, suggested):
    problem = refusal(names, text)
    assert message in problem.message
    assert suggested in problem.suggestions
    for suggestion in problem.suggestions:
        assert names.devices(suggestion).units


@pytest.mark.parametrize("text", ["24GB GPU", "Razer Blade 16", "NVIDIA graphics card"])
def test_a_machine_without_a_chip_is_asked_for_one(names, text):
    assert "does not say which GPU" in refusal(names, text).message


def test_the_rams_details_and_the_system_are_kept(names):
    match = names.devices("Windows 11 Pro | RTX 4080 SUPER (16 GB) | 4x 16GB DDR4 3600MHz")
    ram = match.ram
    assert (match.os, ram.size_gb, ram.modules, ram.generation, ram.speed_mts) == (
        "windows",
        64,
        4,
        "DDR4",
        3600,
    )


def test_each_entry_is_itself_inside_a_longer_text(names):
    faults = []
    for device in names.catalogue.devices.values():
        for name in (device.id, device.name):
            match = names.devices(f"2x {name}, 1TB SSD")
            if [unit.device for unit in match.units] != [device] * 2:
                faults.append(name)
    assert faults == []


def test_each_product_is_found_with_each_chip_and_size_that_it_is_sold_with(names):
    for product in products.products():
        for build in product.builds:
            device = names.catalogue.devices[build.device]
            for size_gb in build.memory_gb or device.memory_gb:
                name = re.sub(r" series$", "790", product.name)
                text = f"{name}, {device.id}, {size_gb:g}GB RAM"
                match = names.devices(text)
                assert [(unit.device, unit.memory_gb) for unit in match.units] == [(device, size_gb)], text
                assert (match.product, warnings(names, text)) == (product.name, ""), text


def test_each_cloud_instance_is_found(names):
    for instance in products.instances().values():
        match = names.devices(instance.name)
        assert [unit.device.id for unit in match.units] == [instance.device] * instance.devices
        assert match.ram.size_gb == instance.ram_gb


@pytest.mark.parametrize(
    ("typed", "device", "completed"),
    [
        ("4090", "rtx-4090", "NVIDIA GeForce RTX 4090"),
        ("dual 3090", "rtx-3090", "dual RTX 3090"),
        ("2x 4060 ti 16gb", "rtx-4060-ti-8gb", "2x RTX 4060 Ti 8GB"),
        ("4090 + 30", "rtx-3090", "4090 + RTX 3090"),
        ("MacBook Air M4 16GB", "m4-8c", "MacBook Air M4 (8-core GPU) 16GB"),
        ("mac stud", "m3-ultra-60c", "Mac Studio M3 Ultra (60-core GPU)"),
        ("DGX Spark", "gb10", "DGX Spark"),
        ("g5.12xlarge", "a10g", "g5.12xlarge"),
    ],
)
def test_a_completion_replaces_only_the_name(names, typed, device, completed):
    entry = names.catalogue.devices[device]
    assert entry in names.search_devices(typed)
    assert names.complete_device(typed, entry) == completed


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "2x rtx",
        "dual 30",
        "4x a",
        "radeon",
        "Strix Halo",
        "MacBook Pro M",
        "M4 64GB",
        "64GB RAM, ryzen 9",
    ],
)
def test_every_completion_means_its_entry(names, typed):
    found = names.search_devices(typed)
    assert found
    for device in found:
        match = names.devices(names.complete_device(typed, device))
        assert device in (*(unit.device for unit in match.units), *match.cpus)

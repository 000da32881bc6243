"""What a whole machine's outputs are taken to mean."""

import pytest
from hardware_outputs import (
    LSPCI,
    MAC,
    RTX_3090,
    RYZEN,
    TWO_CHANNELS,
    UUID,
    WORKSTATION,
    dmidecode,
    free,
    lscpu,
    smi_csv,
    smi_table,
    vulkan,
)

HALO = lscpu("AMD RYZEN AI MAX+ 395 w/ Radeon 8060S", 16)


def said(found, words):
    return any(words in line for line in found.assumptions)


def warned(found, words):
    return any(words in line for line in found.warnings)


@pytest.fixture
def resolved(predictor):
    return lambda found: predictor.predict({"model": "qwen3-4b"} | found.request).resolved


def test_no_card_counts_twice(read):
    card = ("NVIDIA GeForce RTX 3090", "DISCRETE_GPU")
    others = (
        smi_csv(RTX_3090, RTX_3090),
        smi_table(RTX_3090, RTX_3090),
        f"GPU 0: NVIDIA GeForce RTX 3090 (UUID: {UUID})\nGPU 1: NVIDIA GeForce RTX 3090 (UUID: {UUID})",
        vulkan(*[(*card, "NVIDIA")] * 2, *[(*card, "NVK")] * 2, ("llvmpipe (LLVM 20)", "CPU", "llvmpipe")),
        "  CUDA0: NVIDIA GeForce RTX 3090 (24135 MiB, 23000 MiB free)",
    )
    found = read("\n".join([WORKSTATION, *others]))
    assert found.request == {
        "device": "2x NVIDIA GeForce RTX 3090",
        "cpu": "AMD Ryzen 9 7950X",
        "ram": "64GB DDR5-6000 2ch",
        "os": "linux",
    }
    assert [gpu.used for gpu in found.found.gpus] == [True, True, False] and not found.warnings


def test_two_machines_do_not_become_one_rig(read):
    found = read(smi_csv(RTX_3090) + vulkan(("NVIDIA GeForce RTX 5080", "DISCRETE_GPU", "NVIDIA")))
    assert found.request["device"] == "NVIDIA GeForce RTX 3090" and warned(found, "RTX 5080")


@pytest.mark.parametrize(
    ("card", "device", "is_guess"),
    [
        (("NVIDIA GeForce RTX 4070 ...", 12282, 220), "rtx-4070-super", False),
        (("NVIDIA GeForce RTX 4070 ...", 16376, 285), "rtx-4070-ti-super", False),
        (("NVIDIA GeForce RTX 4070 ...", 8188, 115), "rtx-4070-laptop", False),
        (("NVIDIA RTX PRO 6000 Blac...", 97887, 300), "rtx-pro-6000-max-q", True),
        (("GeForce RTX 208...", 11019, 250), "rtx-2080-ti", False),
        (("Tesla V100-SXM2...", 16160, 300), "v100-sxm-16gb", False),
        (("NVIDIA GeForce ...", 24576, 350), "rtx-3090", True),  # or a capped 4090
    ],
)
def test_a_cut_name_is_completed_by_memory_and_power(read, resolved, card, device, is_guess):
    found = read(smi_table(card))
    assert (resolved(found).device, warned(found, "cuts the name short")) == (device, is_guess)


def test_a_name_too_short_to_tell_is_not_replaced_by_the_processor(read):
    found = read(smi_table(("NVIDIA GeForce ...", 8192, 101)) + RYZEN)
    assert "device" not in found.request and warned(found, "nvidia-smi -L")


def test_a_lower_power_cap_is_passed_on(read):
    assert read(smi_csv(("NVIDIA GeForce RTX 3090", 24576, 250), RTX_3090)).request["power_limit_w"] == 250
    for card in (("NVIDIA GeForce RTX 3090", 24576, 420), ("NVIDIA GeForce RTX 4080 Laptop GPU", 12282, 60)):
        assert "power_limit_w" not in read(smi_csv(card)).request
    unlike = read(smi_csv(("NVIDIA GeForce RTX 3090", 24576, 250), ("NVIDIA GeForce RTX 4090", 24564, 450)))
    assert "power_limit_w" not in unlike.request and said(unlike, "capped at 250 W of its 350")


def test_an_older_laptops_gpu_has_the_desktop_cards_name(read, resolved):
    laptop = lscpu("Intel(R) Core(TM) i7-9750H CPU @ 2.60GHz", 6)
    assert resolved(read(smi_csv(("GeForce RTX 2060", 6144, 80)) + laptop)).device == "rtx-2060-laptop"
    assert resolved(read(smi_csv(RTX_3090) + laptop)).device == "rtx-3090"


@pytest.mark.parametrize(
    ("other", "why"),
    [
        ("NVIDIA GeForce GT 1030 (2048", "would add little"),
        ("NVIDIA GeForce GT 710 (1024", "do not support"),
        ("AMD Radeon RX 6800 (16368", "two makers"),
        ("NVIDIA GeForce RTX 7050 (12000", "lacks one of the cards"),
    ],
)
def test_a_card_that_is_left_out_is_named(read, other, why):
    found = read(
        f"Vulkan0: {other} MiB, 1 MiB free)\nVulkan1: NVIDIA GeForce RTX 3090 (24576 MiB, 1 MiB free)"
    )
    assert found.request["device"] == "NVIDIA GeForce RTX 3090"
    assert warned(found, why) and warned(found, other.partition(" (")[0])


def test_a_management_chip_is_no_gpu(read):
    found = read(LSPCI.splitlines()[3] + "\n" + RYZEN)
    assert (found.request["device"], found.found.gpus, found.warnings) == ("AMD Ryzen 9 7950X", [], [])


def test_a_modified_card_keeps_its_memory(read, resolved):
    assert resolved(read(smi_csv(("NVIDIA GeForce RTX 4090", 49140, 450)))).device == "rtx-4090-48gb"
    assert resolved(read(smi_csv(("NVIDIA GeForce RTX 3090", 49152, 350)))).device_memory_gb == 48


def test_an_unlisted_card_is_described_and_not_taken_for_another(read, resolved):
    found = read(smi_csv(*[("NVIDIA GeForce RTX 7090", 32607, 600)] * 2) + RYZEN)
    answer = resolved(found)
    assert (answer.device_name, answer.device_count, answer.device_memory_gb) == (
        "NVIDIA GeForce RTX 7090",
        2,
        32,
    )
    assert 500 < answer.bandwidth_gbs < 2000 and warned(found, "a guess from cards of its size")


def test_an_unlisted_processor_is_described_and_not_taken_for_another(read, resolved):
    found = read(lscpu("Hygon C86 7285 32-core Processor", 32, family=24) + dmidecode(*TWO_CHANNELS))
    answer = resolved(found)
    assert (answer.device_name, answer.backend, answer.bandwidth_gbs) == ("Hygon C86 7285", "cpu", 96)
    assert found.request["threads"] == 32 and warned(found, "The catalogue lacks")


def test_an_unlisted_apple_chip_has_a_stand_in(read, resolved):
    found = read(MAC.replace("M3 Max", "M9 Max"))
    assert "-max-" in resolved(found).device and warned(found, "lacks the Apple M9 Max")


def test_a_slice_of_a_server(read, resolved):
    hidden = lscpu("Intel(R) Xeon(R) CPU @ 2.20GHz", 1, 4, 1, 6, 79, "Hypervisor vendor: KVM\n")
    found = read(hidden + free("15Gi") + dmidecode(("DIMM 0", ""), kind="RAM", size="16 GB"))
    assert resolved(found).device == "cpu-xeon-broadwell"
    assert (found.request["threads"], found.request["ram"]) == (4, "16GB")
    assert said(found, "Its CPUID") and warned(found, "virtual machine")


@pytest.mark.parametrize(
    ("gpu", "cpu", "device"),
    [
        ("AMD Radeon Graphics", "AMD Ryzen 5 7640U w/ Radeon 760M Graphics", "radeon-760m"),
        (
            "AMD Radeon Graphics (RADV GFX1103_R1)",
            "AMD Ryzen 7 8845HS w/ Radeon 780M Graphics",
            "radeon-780m",
        ),
        ("AMD Radeon Graphics (RADV REMBRANDT)", "AMD Ryzen 7 6800H with Radeon Graphics", "radeon-680m"),
        ("Intel(R) Arc(TM) Graphics", "Intel(R) Core(TM) Ultra 5 125H", "arc-mtl-7xe"),
        ("Intel(R) UHD Graphics 630", "Intel(R) Core(TM) i7-8700 CPU @ 3.20GHz", "cpu-core-i7-8700"),
        ("Intel(R) Graphics (RPL-S)", "13th Gen Intel(R) Core(TM) i9-13900K", "cpu-core-i9-13900k"),
    ],
)
def test_an_integrated_gpu_is_used_where_it_is_known_to_help(read, resolved, gpu, cpu, device):
    assert (
        resolved(read(vulkan((gpu, "INTEGRATED_GPU", "mesa")) + lscpu(cpu, 6) + free("31Gi"))).device
        == device
    )


@pytest.mark.parametrize(
    ("own_gib", "shared_gib", "seen", "usable_gb"), [(96, 15, "31Gi", 96), (0.5, 62, "124Gi", 62)]
)
def test_ram_that_is_set_aside_for_the_gpu_counts(read, own_gib, shared_gib, seen, usable_gb):
    files = f"cat mem_info_vram_total mem_info_gtt_total\n{own_gib * 2**30:.0f}\n{shared_gib * 2**30}\n"
    request = read(files + HALO + free(seen)).request
    assert "Max+ 395" in request["device"]
    assert (request["ram"], request["usable_memory_gb"]) == ("128GB", usable_gb)


VGA = "VGA compatible controller: Advanced Micro Devices, Inc. [AMD/ATI]"


@pytest.mark.parametrize(
    ("text", "device"),
    [
        ("Name : AMD Radeon(TM) Graphics\nAdapterRAM : 3221225472\n\n" + RYZEN, "cpu-ryzen-9-7950x"),
        ("Name : AMD Radeon(TM) RX Vega 10 Graphics\nAdapterRAM : 1\n\n" + RYZEN, "cpu-ryzen-9-7950x"),
        ("00:02.0 VGA compatible controller: Intel Corporation Device 7d67\n" + RYZEN, "cpu-ryzen-9-7950x"),
        (f"c5:00.0 {VGA} Device 150e\nmem_info_vram_total:536870912\n" + RYZEN, "cpu-ryzen-9-7950x"),
        (f"c5:00.0 {VGA} Device 1586\nmem_info_vram_total:103079215104\n" + HALO, "ryzen-ai-max-395"),
        (f"03:00.0 {VGA} Device 7550\nmem_info_vram_total:17095983104\n" + RYZEN, "AMD Device 7550"),
        ("mem_info_vram_total:17095983104\n" + RYZEN, "AMD GPU"),
    ],
    ids=range(7),
)
def test_a_vague_name_does_not_make_an_integrated_gpu_a_card_or_the_reverse(read, resolved, text, device):
    assert resolved(read(text)).device == device


def test_a_chip_that_is_sold_for_its_gpu_has_one_unless_the_bus_has_none(read, resolved):
    assert resolved(read(HALO)).device == "ryzen-ai-max-395"
    assert resolved(read(HALO + LSPCI.splitlines()[3])).device == "cpu-ryzen-ai-max-395"


def test_a_system_that_cannot_run_the_device_is_left_open(read):
    found = read("machdep.cpu.brand_string: AMD Ryzen 9 5950X 16-Core Processor")
    assert "os" not in found.request and said(found, "`os` is left open")

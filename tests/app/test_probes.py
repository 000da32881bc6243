"""The probes of each system, with fake tools on the path, fake libraries and a fake /sys."""

import json
import shlex
import shutil
import sys
import threading
from contextlib import nullcontext
from types import SimpleNamespace

import psutil
import pynvml
import pytest
from hardware_outputs import LSPCI, POWERSHELL, RTX_3090, RYZEN, SECRETS, UDEV, UUID, lscpu, smi_csv, vulkan

from tokcast.app import probes
from tokcast.app.json_body import json_body
from tokcast.app.probes import files, running
from tokcast.models.detect.detection import describe

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The fake tools are shell scripts.")
CAT, SLEEP = shutil.which("cat"), shutil.which("sleep")
RTX_4090 = ("NVIDIA GeForce RTX 4090", 24564, 450)


def _raise(code):
    raise pynvml.NVMLError(code)


class Fake:
    """A machine with 16 cores, 64 GB and nothing installed."""

    def __init__(self, folder, patch, names):
        self.folder, self.patch, self.names = folder, patch, names
        (folder / "bin").mkdir()
        patch.setenv("PATH", str(folder / "bin"))
        for name in (
            "CUDA_VISIBLE_DEVICES",
            "CUDA_DEVICE_ORDER",
            "HIP_VISIBLE_DEVICES",
            "ROCR_VISIBLE_DEVICES",
        ):
            patch.delenv(name, raising=False)
        patch.setattr(files, "ROOT", folder)
        patch.setattr(running, "TIMEOUT_S", 60)
        patch.setattr(psutil, "cpu_count", lambda logical=True: 32 if logical else 16)
        patch.setattr(psutil.Process, "cpu_affinity", lambda _: list(range(32)), raising=False)
        patch.setattr(pynvml, "nvmlInit", lambda: _raise(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND))
        self.ram(62.4)

    def ram(self, gib):
        self.patch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=gib * 2**30))

    def file(self, name, content=""):
        path = self.folder / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{content}\n")
        return path

    def script(self, name, body):
        self.file(f"bin/{name}", f"#!/bin/sh\n{body}").chmod(0o755)

    def tool(self, name, output, status=0):
        self.script(name, f"{CAT} {shlex.quote(str(self.file(f'out/{name}', output)))}\nexit {status}")

    def slot(self, bus, vendor, device, driver="", node=None, **others):
        folder = f"/sys/bus/pci/devices/0000:{bus}"
        for name, value in {"class": "0x030000", "vendor": vendor, "device": device, **others}.items():
            path = self.file(f"{folder}/{name}", value)
        if driver:
            (path.parent / "driver").symlink_to(f"../../drivers/{driver}")
        if node:
            self.file(f"{folder}/drm/renderD{node}/dev")
            self.file(f"/dev/dri/renderD{node}")

    def nvml(self, *cards, **others):
        """A handle is the card's place."""
        answers = {
            "Init": lambda: None,
            "Shutdown": lambda: None,
            "DeviceGetCount": lambda: len(cards),
            "DeviceGetHandleByIndex": lambda at: at,
            "DeviceGetName": lambda at: cards[at][0],
            "DeviceGetMemoryInfo": lambda at: SimpleNamespace(total=cards[at][1] * 2**20, used=2**20),
            "DeviceGetEnforcedPowerLimit": lambda at: cards[at][2] * 1000,
            "DeviceGetPowerManagementDefaultLimit": lambda at: _raise(pynvml.NVML_ERROR_NOT_SUPPORTED),
            "DeviceGetMigDeviceHandleByIndex": lambda at, _: _raise(pynvml.NVML_ERROR_NOT_SUPPORTED),
            "DeviceGetMemoryBusWidth": lambda at: 384,
            "DeviceGetMaxClockInfo": lambda at, _: 10501,
            "DeviceGetPciInfo": lambda at: SimpleNamespace(busId=f"00000000:0{at + 1}:00.0"),
            "DeviceGetUUID": lambda at: UUID.replace("GPU-", f"GPU-{at}"),
        }
        for name, answer in (answers | others).items():
            self.patch.setattr(pynvml, f"nvml{name}", answer)

    def detect(self, platform="linux"):
        found = describe(probes.probe(platform), self.names)
        assert not [secret for secret in SECRETS if secret.encode() in json_body(found)]
        return found


@pytest.fixture
def fake(tmp_path, monkeypatch, predictor):
    return Fake(tmp_path, monkeypatch, predictor.names)


@pytest.fixture
def linux(fake):
    fake.tool("lscpu", RYZEN)
    return fake


def said(found):
    return " ".join(found.assumptions)


def test_a_linux_workstation(linux):
    linux.nvml(("NVIDIA GeForce RTX 3090", 24576, 280), RTX_3090)
    linux.tool("lspci", LSPCI)
    linux.script("nvidia-smi", "exit 9")
    linux.file("/run/udev/data/+dmi:id", UDEV)
    for bus in ("01:00.0", "02:00.0"):
        linux.slot(bus, "0x10de", "0x2204", "nvidia")
    linux.slot("0a:00.0", "0x1a03", "0x2000", "ast")
    found = linux.detect()
    assert found.request == {
        "device": "2x NVIDIA GeForce RTX 3090",
        "power_limit_w": 280,
        "cpu": "AMD Ryzen 9 7950X",
        "ram": "64GB DDR5-6000 2ch",
        "os": "linux",
    }
    assert not found.warnings and "nvidia-smi" not in said(found)


def test_nvidia_smi_stands_in_for_the_library(linux):
    linux.tool("nvidia-smi", smi_csv(RTX_4090))
    assert linux.detect().request["device"] == "NVIDIA GeForce RTX 4090"


def test_with_no_tool_at_all_the_kernel_answers(fake):
    fake.file("/proc/cpuinfo", "processor : 0\nmodel name : AMD Ryzen 9 7950X 16-Core Processor")
    found = fake.detect()
    assert (found.machine, found.warnings) == ("AMD Ryzen 9 7950X, 64GB of RAM, Linux", [])


def test_a_hanging_tool_costs_a_note_and_is_ended_with_its_children(linux):
    linux.patch.setattr(running, "TIMEOUT_S", 3)
    linux.script("nvidia-smi", f"{SLEEP} 600 &\necho $! > {linux.folder}/child\nwait")
    linux.tool("lspci", LSPCI)
    found = linux.detect()
    assert found.request["device"] == "2x NVIDIA GeForce RTX 3090"
    assert found.warnings[0] == "nvidia-smi did not answer within 3 seconds."
    child = int((linux.folder / "child").read_text())
    for _ in range(300):
        if not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE:
            return
        threading.Event().wait(0.1)
    pytest.fail("The tool's child still runs.")


def test_a_hanging_library_and_failing_tools_cost_notes(linux):
    linux.patch.setattr(running, "TIMEOUT_S", 3)
    released = threading.Event()
    linux.nvml(Init=released.wait)
    linux.tool("rocm-smi", "/home/marlowe: no driver", status=1)
    linux.file("bin/lspci", "\0not a program").chmod(0o755)
    found = linux.detect()
    released.set()
    assert found.request["device"] == "AMD Ryzen 9 7950X"
    for words in (
        "NVIDIA's driver did not answer",
        "rocm-smi failed, with status 1",
        "lspci could not be read",
    ):
        assert words in said(found)


def test_a_card_that_has_fallen_off_the_bus_is_left_out(linux):
    linux.nvml(
        RTX_3090, RTX_3090, DeviceGetHandleByIndex=lambda at: at or _raise(pynvml.NVML_ERROR_GPU_IS_LOST)
    )
    linux.tool("lspci", LSPCI)
    found = linux.detect()
    assert found.request["device"] == "NVIDIA GeForce RTX 3090" and "cannot reach GPU 0" in said(found)


def test_an_unlisted_card_has_its_drivers_bandwidth(linux):
    linux.nvml(("NVIDIA GeForce RTX 7080", 24564, 400))
    request = linux.detect().request
    assert (request["device"], request["bandwidth_gbs"], request["device_memory_gb"]) == (
        "NVIDIA GeForce RTX 7080",
        1008,
        24,
    )


@pytest.mark.parametrize(
    ("setting", "device"),
    [
        ("1", "NVIDIA GeForce RTX 4090"),
        ("2,0", "2x NVIDIA GeForce RTX 3090"),
        ("GPU-13f2", "NVIDIA GeForce RTX 4090"),
        ("0,7,1", "NVIDIA GeForce RTX 3090"),
        ("", "AMD Ryzen 9 7950X"),
        ("-1", "AMD Ryzen 9 7950X"),
    ],
)
def test_cuda_visible_devices(linux, setting, device):
    linux.nvml(RTX_3090, RTX_4090, RTX_3090)
    linux.tool("lspci", LSPCI)
    linux.patch.setenv("CUDA_VISIBLE_DEVICES", setting)
    found = linux.detect()
    assert found.request["device"] == device and "CUDA_VISIBLE_DEVICES" in said(found)


def test_an_amd_card_is_named_and_sized_from_files(linux):
    linux.file(
        "/usr/share/libdrm/amdgpu.ids",
        "744C,\tC8,\tAMD Radeon RX 7900 XTX\n744C,\tCC,\tAMD Radeon RX 7900 XT",
    )
    linux.file(
        "/sys/class/kfd/kfd/topology/nodes/2/properties", "gfx_target_version 100306\ndrm_render_minor 129"
    )
    linux.slot("03:00.0", "0x1002", "0x744c", "amdgpu", 128, revision="0xcc", mem_info_vram_total=21458059264)
    linux.slot("0d:00.0", "0x1002", "0x164e", "amdgpu", 129, revision="0xc1", mem_info_vram_total=2**29)
    found = linux.detect()
    assert [(gpu.device, gpu.used) for gpu in found.found.gpus] == [
        ("rx-7900-xt", True),
        ("radeon-raphael-igpu", False),
    ]


def test_an_intel_card_is_sized_by_vulkan(linux):
    linux.file("/usr/share/misc/pci.ids", "8086  Intel\n\t56a0  DG2 [Arc A770]\n\t\t1 2  Board\n8088  Other")
    linux.slot("00:02.0", "0x8086", "0xa780", "i915", 128)
    linux.slot("03:00.0", "0x8086", "0x56a0", "i915", 129)
    heap = "\tsize = 8522825728\n\tflags: count = 1\n\t\tMEMORY_HEAP_DEVICE_LOCAL_BIT"
    linux.tool("vulkaninfo", vulkan(("Intel(R) Arc(tm) A770 Graphics (DG2)", "DISCRETE_GPU", "mesa")) + heap)
    found = linux.detect()
    assert (found.request["device"], found.warnings) == ("Intel Arc A770 8GB", [])


@pytest.mark.parametrize(
    "limits",
    [
        {"/proc/self/cgroup": "0::/pod/app", "pod/memory.max": 12 * 2**30, "pod/app/memory.max": "max"}
        | {"pod/app/cpu.max": "450000 100000"},
        {
            "/proc/self/cgroup": "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1",
            "memory/memory.limit_in_bytes": 12 * 2**30,
        }
        | {"cpu/cpu.cfs_quota_us": 400000, "cpu/cpu.cfs_period_us": 100000},
    ],
)
def test_a_container_has_its_limits_and_not_the_hosts_card(linux, limits):
    for name, value in limits.items():
        linux.file(name if name.startswith("/") else f"/sys/fs/cgroup/{name}", value)
    linux.file("/.dockerenv")
    linux.slot("01:00.0", "0x10de", "0x2204", "nvidia")
    linux.tool("lspci", LSPCI.splitlines()[0])
    found = linux.detect()
    assert found.machine == "AMD Ryzen 9 7950X, 4 cores, 12GB of RAM, Linux"
    assert "not given to this container" in found.warnings[0]


def test_a_card_without_its_driver_and_one_kept_for_a_guest(linux):
    linux.tool("lspci", LSPCI)
    linux.slot("01:00.0", "0x10de", "0x2204", "nouveau")
    linux.slot("02:00.0", "0x10de", "0x2204", "vfio-pci")
    found = linux.detect()
    assert found.request["device"] == "NVIDIA GeForce RTX 3090"
    assert "once the driver works" in said(found) and "kept for a virtual machine" in said(found)


def test_wsl(fake):
    fake.tool("lscpu", lscpu("AMD Ryzen 9 7950X 16-Core Processor", 16, more="Hypervisor vendor: Microsoft"))
    fake.file("/proc/sys/kernel/osrelease", "6.6.87.2-microsoft-standard-WSL2")
    fake.ram(31.2)
    assert fake.detect().warnings == [
        "WSL shows only NVIDIA's GPUs. If the PC has another, name it as `device`."
    ]
    fake.nvml(RTX_4090)
    found = fake.detect()
    assert (found.request["os"], found.request["ram"], found.warnings) == ("linux", "32GB", [])
    assert ".wslconfig" in said(found)


@pytest.mark.parametrize(
    ("board", "gib", "device"),
    [
        ("NVIDIA Jetson AGX Orin Developer Kit\0", 29.9, "NVIDIA Jetson AGX Orin 32GB"),
        ("Raspberry Pi 5 Model B Rev 1.0\0", 7.9, "Raspberry Pi 5"),
    ],
)
def test_a_single_board(fake, board, gib, device):
    fake.file("/proc/device-tree/model", board)
    fake.ram(gib)
    assert fake.detect().request["device"].startswith(device)


SYSCTL = "machdep.cpu.brand_string: Apple M4 Pro\nhw.memsize: 51539607552\nhw.physicalcpu: 12\n"


def test_a_mac(fake):
    hardware = {"chip_type": "Apple M4 Pro", "physical_memory": "48 GB", "serial_number": SECRETS[0]}
    display = {"sppci_model": "Apple M4 Pro", "spdisplays_ndrvs": [], "sppci_cores": "20"}
    fake.tool(
        "system_profiler", json.dumps({"SPDisplaysDataType": [display], "SPHardwareDataType": [hardware]})
    )
    fake.tool(
        "sysctl", SYSCTL.replace("Apple M4 Pro", "VirtualApple @ 2.50GHz") + "iogpu.wired_limit_mb: 40960"
    )
    fake.ram(48)
    assert fake.detect("darwin").request == {
        "device": "Apple M4 Pro (20-core GPU)",
        "ram": "48GB",
        "usable_memory_gb": 40,
        "os": "macos",
    }


def test_a_mac_whose_profiler_hangs(fake):
    fake.patch.setattr(running, "TIMEOUT_S", 3)
    fake.script("system_profiler", f"exec {SLEEP} 600")
    fake.tool("sysctl", SYSCTL, status=1)
    found = fake.detect("darwin")
    assert found.machine == "Apple M4 Pro (16-core GPU), 48GB of RAM, macOS"
    assert found.warnings == ["system_profiler did not answer within 3 seconds."]


def test_windows(fake):
    fake.tool("powershell", POWERSHELL.replace("\n", "\r\n"))
    fake.ram(31.8)
    machine = "AMD Radeon RX 9060 XT 8GB, Intel Core i5-13600K, 32GB of RAM (DDR5-5600 2ch), Windows"
    assert fake.detect("win32").machine == machine


def test_windows_without_powershell(fake):
    name = ("AMD Ryzen 9 7950X 16-Core Processor   ", 1)
    registry = {"HKEY_LOCAL_MACHINE": 0, "OpenKey": lambda *_: nullcontext(), "QueryValueEx": lambda *_: name}
    fake.patch.setitem(sys.modules, "winreg", SimpleNamespace(**registry))
    fake.nvml(RTX_4090)
    found = fake.detect("win32")
    assert found.machine == "NVIDIA GeForce RTX 4090, AMD Ryzen 9 7950X, 64GB of RAM, Windows"
    assert "PowerShell did not list the GPUs" in said(found)

"""A Windows PC. The registry and psutil answer at once, and PowerShell adds the GPUs and the modules."""

import importlib
from contextlib import suppress

import psutil

from tokcast.app.probes.running import Probe, Tools
from tokcast.models.detect.facts import Cpu, Rank, Report
from tokcast.models.detect.words import cpu_name

_PROCESSOR_KEY = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"
_DISPLAY_KEYS = r"HKLM:\SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318}\0*"
_QUERIES = (
    "Get-CimInstance Win32_VideoController | Format-List Name,AdapterRAM,PNPDeviceID,ConfigManagerErrorCode",
    f"Get-ItemProperty '{_DISPLAY_KEYS}' -ErrorAction SilentlyContinue"
    " | Format-List DriverDesc,HardwareInformation.qwMemorySize",
    "Get-CimInstance Win32_PhysicalMemory"
    " | Format-List BankLabel,DeviceLocator,Capacity,Speed,ConfiguredClockSpeed,SMBIOSMemoryType,DataWidth",
    # Without -Property, Windows spends a second on measuring each processor's load.
    "Get-CimInstance Win32_Processor -Property Name,NumberOfCores,NumberOfLogicalProcessors"
    " | Format-List Name,NumberOfCores,NumberOfLogicalProcessors",
)


def _powershell(tools: Tools) -> list[Report] | None:
    arguments = ("-NoProfile", "-NonInteractive", "-Command", "; ".join(_QUERIES))
    found = tools.read("powershell", *arguments) or tools.read("pwsh", *arguments)
    missing = "PowerShell did not list the GPUs, so only NVIDIA's are found."
    return found or [Report("PowerShell", notes=(missing,))]


def _system(_: Tools) -> list[Report]:
    name = ""
    with suppress(OSError, ImportError):
        registry = importlib.import_module("winreg")
        with registry.OpenKey(registry.HKEY_LOCAL_MACHINE, _PROCESSOR_KEY) as key:
            name = cpu_name(registry.QueryValueEx(key, "ProcessorNameString")[0])
    cpu = Cpu(name, None, psutil.cpu_count(logical=False), psutil.cpu_count())
    return [
        Report("psutil", Rank.SYSTEM, cpu=cpu, ram_gib=psutil.virtual_memory().total / 2**30, os="windows")
    ]


PROBES: dict[str, Probe] = {"PowerShell": _powershell, "psutil": _system}

"""Made-up machines, in the layouts that hardware tools print."""

SECRETS = ("SN7F3K9Q2", "3f2a9c1e-77aa", "marlowe", "attic-box")
UUID = "GPU-3f2a9c1e-77aa-4b0c-9d1e-0123456789ab"


def smi_table(*cards, windows=False):
    """Each card is (name, MiB, cap in watts)."""
    mode, state = ("Driver-Model", "WDDM") if windows else ("Persistence-M", "Off")
    rule = "+" + "-" * 41 + "+" + "-" * 24 + "+" + "-" * 22 + "+"
    lines = ["marlowe@attic-box:~$ nvidia-smi", rule, f"| GPU  Name {mode:>29} | Bus-Id          Disp.A |"]
    for index, (name, mib, watts) in enumerate(cards):
        lines += [
            f"| {index:3}  {name:<27} {state:>6} |   00000000:0{index + 1}:00.0 Off |                  N/A |",
            f"|  0%   40C    P8             20W / {watts:4}W |      10MiB / {mib:6}MiB |   0%   Default |",
            rule,
        ]
    process = r"|    0   N/A  N/A    4242    C+G   C:\Users\marlowe\app.exe      N/A      |"
    return "\n".join([*lines, "| Processes:   |", process, ""])


def smi_csv(*cards):
    rows = (f"{at}, {name}, {mib} MiB, {watts}.00 W" for at, (name, mib, watts) in enumerate(cards))
    return "\n".join(["index, name, memory.total [MiB], power.limit [W]", *rows, ""])


def lscpu(name, cores, sockets=1, per_core=2, family=25, model=97, more=""):
    return f"""\
Architecture:          x86_64
CPU(s):                {cores * sockets * per_core}
Model name:            {name}
BIOS Model name:       To Be Filled By O.E.M.
CPU family:            {family}
Model:                 {model}
Thread(s) per core:    {per_core}
Core(s) per socket:    {cores}
Socket(s):             {sockets}
{more}"""


def free(total):
    return f"               total        used        free\nMem:    {total:>12}       4.0Gi       9.1Gi\n"


def dmidecode(*slots, kind="DDR5", size="32 GB", speed=6000, rated=None, bits=64):
    """Each slot is (locator, bank)."""
    return "".join(
        f"Handle 0x00{at:02}, DMI type 17, 92 bytes\nMemory Device\n"
        f"\tData Width: {bits} bits\n\tSize: {size}\n"
        f"\tLocator: {locator}\n\tBank Locator: {bank}\n\tType: {kind}\n\tSpeed: {rated or speed} MT/s\n"
        f"\tSerial Number: SN7F3K9Q2\n\tConfigured Memory Speed: {speed} MT/s\n\tVolatile Size: {size}\n\n"
        for at, (locator, bank) in enumerate(slots)
    )


def vulkan(*devices):
    """Each device is (name, type, driver)."""
    return "".join(
        f"GPU{at}:\n\tdeviceType = PHYSICAL_DEVICE_TYPE_{kind}\n\tdeviceName = {name}\n"
        f"\tdriverName = {driver}\n\tdeviceUUID = {UUID[4:]}\n"
        for at, (name, kind, driver) in enumerate(devices)
    )


TWO_CHANNELS = (("DIMM 1", "P0 CHANNEL A"), ("DIMM 1", "P0 CHANNEL B"))
RTX_3090 = ("NVIDIA GeForce RTX 3090", 24576, 350)
RYZEN = lscpu("AMD Ryzen 9 7950X 16-Core Processor", 16)
LSPCI = """\
01:00.0 VGA compatible controller: NVIDIA Corporation GA102 [GeForce RTX 3090] (rev a1)
01:00.1 Audio device: NVIDIA Corporation GA102 High Definition Audio Controller (rev a1)
02:00.0 VGA compatible controller: NVIDIA Corporation GA102 [GeForce RTX 3090] (rev a1)
0a:00.0 VGA compatible controller: ASPEED Technology, Inc. ASPEED Graphics Family (rev 52)
0d:00.0 VGA compatible controller: Advanced Micro Devices, Inc. [AMD/ATI] Raphael (rev c1)
"""
UDEV = "".join(
    f"E: MEMORY_DEVICE_{at}_{key}={value}\n"
    for at, channel in enumerate("AB")
    for key, value in {
        **{
            "DATA_WIDTH": 64,
            "SIZE": 32 * 2**30,
            "LOCATOR": "DIMM 1",
            "BANK_LOCATOR": f"P0 CHANNEL {channel}",
        },
        **{"TYPE": "DDR5", "SPEED_MTS": 4800, "CONFIGURED_SPEED_MTS": 6000, "SERIAL_NUMBER": "SN7F3K9Q2"},
    }.items()
)
WORKSTATION = "\n".join([smi_table(RTX_3090, RTX_3090), LSPCI, RYZEN, free("62Gi"), dmidecode(*TWO_CHANNELS)])
MAC = """\
Hardware:

    Hardware Overview:

      Model Name: MacBook Pro
      Chip: Apple M3 Max
      Total Number of Cores: 14 (10 performance and 4 efficiency)
      Memory: 36 GB
      Serial Number (system): SN7F3K9Q2
      Hardware UUID: 3f2a9c1e-77aa-4b0c-9d1e-0123456789ab

Graphics/Displays:

    Apple M3 Max:

      Chipset Model: Apple M3 Max
      Type: GPU
      Total Number of Cores: 30
"""
POWERSHELL = r"""PS C:\Users\marlowe> gcim Win32_VideoController | fl Name,AdapterRAM

Name       : Intel(R) UHD Graphics 770
AdapterRAM : 2147479552

Name       : AMD Radeon RX 9060 XT
AdapterRAM : 4293918720

Name       : Parsec Virtual Display Adapter
AdapterRAM :

DriverDesc                       : NVIDIA GeForce GTX 1080
HardwareInformation.qwMemorySize : 8589934592

DriverDesc                       : AMD Radeon RX 9060 XT
HardwareInformation.qwMemorySize : 8539602944

BankLabel            : BANK 0
DeviceLocator        : Controller0-DIMMA2
Capacity             : 17179869184
ConfiguredClockSpeed : 5600
Speed                : 5600
SMBIOSMemoryType     : 34
DataWidth            : 32

BankLabel            : BANK 0
DeviceLocator        : Controller1-DIMMB2
Capacity             : 17179869184
ConfiguredClockSpeed : 5600
Speed                : 5600
SMBIOSMemoryType     : 34
DataWidth            : 32

Name          : 13th Gen Intel(R) Core(TM) i5-13600K
NumberOfCores : 14
"""

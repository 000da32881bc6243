"""How tools spell the names of GPUs and processors."""

import re

_MOST_NAME_CHARS = 100
_VENDORS = {
    "NVIDIA": r"nvidia|geforce|quadro|tesla|\b[gr]tx\b|\bgrid\b|\btitan\b|nvgpu|tegra",
    "Intel": r"intel\b",
    "AMD": r"\bamd|radeon|\bati\b|advanced micro|instinct|\bgfx\d|firepro|\bradv\b|\bnavi\b",
    "Apple": r"\bapple [ma]\d",
}
PCI_VENDORS = {"10de": "NVIDIA", "1002": "AMD", "8086": "Intel"}
INTEL_OWN_BUS = "0:00:02.0"  # where every Intel processor has its GPU
# Servers' management chips, virtual machines' screens, software renderers, and a card's other functions.
_NO_GPU = re.compile(
    r"aspeed|matrox|\bmga\b|es1000|rage xl|llvmpipe|lavapipe|swiftshader|microsoft (?:basic|remote|hyper)"
    r"|virtual|paravirt|vmware|qxl|virtio|cirrus|bochs|displaylink|audio|nvswitch|\bnpu\b|ai boost",
    re.IGNORECASE,
)
_MARKS = re.compile(r"\((?:r|tm|c)\)|[®™]", re.IGNORECASE)
_IDENTIFIER = re.compile(r"\(?(?:uuid|serial|s/n)\b.*|\S*[\da-f]{8}-[\da-f]{4}\S*|\S*(?:\d{9}|@\w)\S*", re.I)
_CPU_TAIL = re.compile(
    r"\b\w{1,7}-cores?\b.*| @.*| \(\d.*|\b(?:cpu|processor)\b|^\d\dth gen\b", re.IGNORECASE
)
CPU_NAME = re.compile(
    r"(?:\d\dth Gen )?(?:Genuine )?(?:AMD (?:Ryzen|EPYC|Athlon|FX|Opteron|Phenom|Custom APU|Eng Sample|A\d+-)"
    r"|Intel(?:\(R\)|®)? (?:Core|Xeon|Pentium|Celeron|Atom|N\d{2,3}\b)|Apple (?:M\d|A\d\d)|Snapdragon)",
    re.IGNORECASE,
)
_BOARD = re.compile(r"(?:NVIDIA )?Jetson[\w ]{3,60}|Raspberry Pi [\w ]{1,30}|Orange Pi 5|ROCK 5[ABC]?", re.I)


def plain(name: str) -> str:
    """Without trade marks, and without anything that could tell one machine from another of its kind."""
    name = _IDENTIFIER.sub(" ", _MARKS.sub(" ", name[: 3 * _MOST_NAME_CHARS]))
    return " ".join("".join(filter(str.isprintable, word)) for word in name.split())[
        :_MOST_NAME_CHARS
    ].strip()


def cpu_name(text: str) -> str:
    return " ".join(_CPU_TAIL.sub(" ", plain(text)).split())


def vendor_of(name: str) -> str:
    return next((vendor for vendor, words in _VENDORS.items() if re.search(words, name, re.IGNORECASE)), "")


def is_no_gpu(name: str) -> bool:
    return bool(_NO_GPU.search(name))


def board_in(text: str) -> str:
    found = _BOARD.search(text)
    return found[0].replace(" Engineering Reference", "").strip() if found else ""


def bus_in(text: str) -> str:
    found = re.search(r"(?:\b([\da-f]{4,8}):)?\b([\da-f]{2}:[\da-f]{2}\.\d)\b", text.lower())
    return f"{int(found[1] or '0', 16):x}:{found[2]}" if found else ""


def target_in(text: str) -> str:
    """An AMD chip's gfx number, or the code name that Mesa has for it."""
    found = re.search(r"\bgfx\d[\da-f]{2,3}(?![\da-z])|(?<=\(radv )[a-z]+\d*", text.lower())
    return found[0] if found else ""

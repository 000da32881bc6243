"""Descriptions of host memory, such as `64GB DDR5-6000 2ch`."""

import re

from tokcast.models.names.device_words import GB_PER_UNIT
from tokcast.models.names.matches import Ram
from tokcast.models.names.text import any_of, fold

# Few requests describe their RAM, so these are compiled on first use.
_NUMBER = r"(?<![\d.])(\d{1,6}(?:\.\d{1,6})?)"
_RATE = rf"{_NUMBER} ?(gi?b|mb|tb) ?(?:/ ?s(?:ec)?|ps)\b"
_GENERATION = r"(lp ?)?(?<!g)ddr ?([2-6])(?!\d(?!\d{3}))[xl]?"
_MODULE_RATING = r"\bpc([345])l?-(\d{4,5})"
_KIT = rf"(?<![\w.-])(\d{{1,2}}) ?[x*] ?{_NUMBER} ?(?:gi?b?\b|gi?b|(?![\d.]))"
_KIT_REVERSED = rf"{_NUMBER} ?gi?b? ?[x*] ?(\d{{1,2}})\b"
_SIZE = rf"{_NUMBER} ?(?:([gtm])i?b|([gt])(?:i|igs?)?\b)"
_SUM = rf"{_NUMBER} ?gb? ?\+ ?(\d\d?) ?gb?\b(?! (?:swap|vram))"
_BARE_SIZE = r"(?<![\w.-])(\d{1,3}(?:\.\d+)?|1024|1536|2048)(?![\w./-]| ?(?:m[th]|bit|gb))"
_SPEED = r"(?<![\d.])(\d{3,5})(?![\d.])"
_CHANNELS = (
    r"\b(\d{1,2}|single|dual|two|triple|quad|four|hexa|six|octa|octo|eight|twelve)[ -]?ch(?:an(?:nel)?s?)?\b"
)
_MODULES = r"\b(\d{1,2}|single|one|two|four|eight)[ -]?(?:sticks?|(?:[ru]|so-?)?dimms?|modules?)\b"
_BUS = r"\b(64|128|192|256|384|512|768|1024)[ -]?bit\b"
_GRADE = r"[1-9]\d(?:00|33|66|67)"
# For a longer text: a generation with its speed, and what else is said only of host memory.
GENERATION = rf"(?:lp ?)?ddr ?[2-5][xl]?(?:[ @-]{{0,3}}{_GRADE}(?! ?(?:xt|gre|ada)))?|pc[345]l?-\d{{4,5}}"
DETAIL = any_of(
    rf"(?<!boost ){_GRADE} ?(?:mhz|mt/?s)|(?<=gb ){_GRADE}(?= (?:cl? ?\d|ram|ddr))",
    _CHANNELS,
    _MODULES,
    "(?:[ru]|so-?)?dimms?",
)
_MEASURED = r"measur|stream|aida|mlc|sysbench|bench|observed|achieved|actual|effective|\bread\b"
_COUNTS = {
    **{"single": 1, "one": 1, "dual": 2, "two": 2, "triple": 3, "quad": 4, "four": 4},
    **{"hexa": 6, "six": 6, "octa": 8, "octo": 8, "eight": 8, "twelve": 12},
}
_GBS_PER_UNIT = {"m": 0.001, "g": 1.0, "t": 1000.0}
_SPEEDS_MTS = (400, 20_000)
# Under the slowest grade sold, a figure is the clock (as CPU-Z shows it), which is half the transfer rate.
_SLOWEST_MTS = {"DDR4": 1600, "DDR5": 3600}


def parse_ram(text: str) -> Ram:
    """Whatever the text states. What it leaves out, or states absurdly, stays None."""
    rest = re.sub(r"(?<=\d),(?=\d{3}\b)", "", fold(text).replace("_", " "))
    rest = re.sub(r"(?<![\w.-])(\d{1,3}),(?=\d\d? ?[gt])", r"\1.", rest)  # a decimal comma

    def take(pattern: str) -> re.Match[str] | None:
        nonlocal rest
        if found := re.search(pattern, rest):
            rest = f"{rest[: found.start()]} {rest[found.end() :]}"
        return found

    size_gb = speed_mts = bandwidth_gbs = generation = channels = modules = None
    if found := take(_RATE):
        bandwidth_gbs = float(found[1]) * _GBS_PER_UNIT[found[2][0]]
    if found := take(_MODULE_RATING):  # PC4-25600 is MB/s; server labels print PC4-2400, in MT/s
        rating = float(found[2])
        generation, speed_mts = f"DDR{found[1]}", rating / 8 if rating > 8400 else rating
    if found := take(_GENERATION):
        generation = f"{'LP' if found[1] else ''}DDR{found[2]}"
    if found := take(_BUS):
        channels = int(found[1]) // 64
    if found := take(_CHANNELS):
        channels = _count(found[1])
    if found := take(_KIT):
        modules, size_gb = int(found[1]), int(found[1]) * float(found[2])
        while "+" in rest and (found := take(_KIT)):
            modules, size_gb = modules + int(found[1]), size_gb + int(found[1]) * float(found[2])
    elif found := take(_KIT_REVERSED):
        modules, size_gb = int(found[2]), int(found[2]) * float(found[1])
    if found := take(_MODULES):
        modules = _count(found[1])
    if found := take(_SUM):
        size_gb, modules = float(found[1]) + float(found[2]), 2
    if found := take(_SIZE):
        size_gb = float(found[1]) * GB_PER_UNIT[found[2] or found[3]]
    for figure in map(float, re.findall(_SPEED, rest)):
        if _SPEEDS_MTS[0] <= figure <= _SPEEDS_MTS[1] and figure % 512 and (generation or figure >= 1066):
            is_clock = "mhz" in rest and figure < _SLOWEST_MTS.get(generation or "", 0)
            speed_mts = 2 * figure if is_clock else figure
            rest = rest.replace(f"{figure:g}", " ", 1)
            break
    if size_gb is None and (found := take(_BARE_SIZE)):
        size_gb = float(found[1])
    bandwidth_gbs = _within(bandwidth_gbs, 1, 10_000)
    return Ram(
        size_gb=_within(size_gb, 0.25, 65_536),
        generation=generation,
        speed_mts=_within(speed_mts, *_SPEEDS_MTS),
        channels=channels if channels and channels <= 48 else None,
        modules=modules or None,
        bandwidth_gbs=bandwidth_gbs,
        bandwidth_is_measured=bandwidth_gbs is not None and bool(re.search(_MEASURED, rest)),
    )


def ram_text(ram: Ram) -> str:
    """A description that `parse_ram` reads back, but for a stated rate."""
    words = (
        ram.size_gb and f"{ram.size_gb:g}GB",
        ram.generation,
        ram.speed_mts and f"{ram.speed_mts:g} MT/s",
        ram.channels and f"{ram.channels} channels",
        ram.modules and f"{ram.modules} modules",
    )
    return " ".join(str(word) for word in words if word)


def _count(word: str) -> int:
    return _COUNTS.get(word) or int(word)


def _within(value: float | None, low: float, high: float) -> float | None:
    return value if value is not None and low <= value <= high else None

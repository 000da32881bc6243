"""GPU names. The model number and its suffixes must agree; form and memory then pick the variant."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from tokcast.models.catalogue import Device
from tokcast.models.names.device_aliases import USUAL
from tokcast.models.names.device_words import LSPCI_LIST, gpu_words, plain_words, size_sold, split_size
from tokcast.models.names.matches import Candidates
from tokcast.models.names.text import word_set

_VENDOR_OF = {
    **dict.fromkeys(("nvidia", "geforce", "rtx", "gtx", "gt", "quadro", "tesla", "jetson"), "nvidia"),
    **dict.fromkeys(("amd", "ati", "radeon", "rx", "instinct"), "amd"),
    **dict.fromkeys(("intel", "arc"), "intel"),
    "apple": "apple",
}
# A name need not have these, but an entry must have those that the name has.
_FORMS = word_set("laptop maxq pcie sxm sxm3 nvl sff server ada pro quadro blackwell")
# An entry with one of these is meant only when the name says so, or when there is no other.
_EDITIONS = word_set("laptop maxq sff server gddr6 gddr6x sxm3")
_OPTIONAL = _FORMS | _EDITIONS | {*_VENDOR_OF, "ai", "pascal", "agx", "cmp", "wx"}
# These make another product of the same number.
_SUFFIXES = word_set("ti super xt xtx gre d v2 2048sp hd le duo xp nx")
QUALIFIERS = _FORMS | _EDITIONS | _SUFFIXES
# The nearest listed form to one that a product does not come in. Cards with one form are PCIe cards.
_NEAREST_FORM = (("maxq", word_set("laptop")), ("pcie", word_set("nvl")), ("pcie", word_set("")))
_SHOP_WORDS = word_set(
    "nvidia geforce tesla amd ati radeon intel gpu gpus graphics card video generation edition workstation "
    "desktop with design corporation inc series oc founders fe asus msi gigabyte evga zotac pny palit "
    "gainward sapphire xfx powercolor asrock rog strix tuf gaming ventus suprim trio aorus eagle windforce "
    "pulse nitro hellhound lhr eco radv vram tensor core accelerator oam data center modded modified mod "
    "developer kit used gddr5 gddr6 gddr6x gddr7 a an the my x"
)
_DRIVER_CODE = re.compile(r"gfx\w+|navi\d*|polaris\d+|vega|dg2|bmg|g?\d\d")
_GEFORCE_NUMBER = re.compile(r"[1-5]0[5-9]0")
_NUMBER = re.compile(r"\d\d+")  # no respelling changes one


class _Entry(NamedTuple):
    device: Device
    needed: frozenset[str]  # the words that a name must have
    editions: frozenset[str]
    words: frozenset[str]  # every word that describes it

    def is_unasked_edition(self, words: set[str]) -> bool:
        return not self.editions <= (words | {"laptop"} if "maxq" in words else words)


def _without_size(device: Device) -> str:
    return split_size(device.id.lower().replace("-", " "))[1]


@lru_cache(maxsize=4096)
def _entry(device: Device) -> _Entry:
    own = frozenset(gpu_words(_without_size(device)))
    described = f"{device.name} {device.architecture} {device.memory_type}".lower()
    words = own | {*plain_words(described), *(["laptop"] if device.segment == "laptop" else [])}
    needed = own - _OPTIONAL
    if len(needed) == 1 and min(needed).isalpha():
        needed |= own & {"rtx", "jetson"}  # TITAN RTX, Jetson Nano
    editions = own & (_EDITIONS if device.vendor == "NVIDIA" else _EDITIONS | {"pro"})
    return _Entry(device, needed, editions, words)


def words_of(device: Device) -> frozenset[str]:
    return _entry(device).words


class GpuNames:
    """Reading every id would slow a command's start, so each is read only for a name with its number."""

    def __init__(self, devices: Iterable[Device]) -> None:
        self._by_number: dict[str, list[tuple[int, Device]]] = defaultdict(list)
        for order, device in enumerate(devices):
            number = _NUMBER.search(_without_size(device))
            self._by_number[number[0] if number else ""].append((order, device))

    def _near(self, name: str) -> list[_Entry]:
        rows = sorted(row for key in {"", *_NUMBER.findall(name)} for row in self._by_number.get(key, ()))
        return [_entry(device) for _, device in rows]

    def named_by(self, word: str, beside: set[str]) -> frozenset[Device]:
        """The devices whose names this word anchors, as a model number does, among these other words."""
        if word in _SUFFIXES or word in ("rtx", "jetson") or len(word) < 2:
            return frozenset()
        entries = (entry for entry in self._near(" ".join(beside)) if word in entry.needed)
        return frozenset(entry.device for entry in entries if entry.needed - _SUFFIXES - {"jetson"} <= beside)

    def candidates(self, name: str, memory_gb: float | None, is_size_in_name: bool) -> Candidates | None:
        words = set(gpu_words(name))
        vendors = {_VENDOR_OF[word] for word in words if word in _VENDOR_OF}
        entries = [entry for entry in self._near(name) if entry.needed and entry.needed <= words]
        entries = [e for e in entries if not e.device.vendor or vendors <= {e.device.vendor.lower()}]
        if "/" in name and re.match(LSPCI_LIST, name):
            return _listed(entries, memory_gb)
        entries = [entry for entry in entries if words & _SUFFIXES <= entry.words]
        entries = [
            e
            for e in entries
            if not any(e.needed - _OPTIONAL < other.needed - _OPTIONAL for other in entries)
        ]
        if len({entry.needed for entry in entries}) != 1:
            return None
        pool, is_guess = _in_form(entries, words & _FORMS)
        if not pool:
            return None
        # A request's memory alone does not turn a desktop card into a laptop's.
        plain = [entry for entry in pool if not entry.is_unasked_edition(words)] or pool
        sized = _sized(plain, memory_gb)
        if not sized and is_size_in_name and (sized := _sized(pool, memory_gb)):
            is_guess = True
        pool = sized or [entry for entry in plain if "modified" not in entry.words] or plain
        for word in sorted(words - _SHOP_WORDS):
            pool = [entry for entry in pool if word in entry.words] or pool
        pool = [entry for entry in pool if entry.editions & words] or pool
        pool.sort(key=lambda entry: (entry.device.id not in USUAL, -max(entry.device.memory_gb, default=0)))

        best = pool[0]
        is_unknown = any(not _DRIVER_CODE.fullmatch(word) for word in words - best.words - _SHOP_WORDS)
        is_only_a_number = all(word.isdigit() and not _GEFORCE_NUMBER.match(word) for word in best.needed)
        if is_unknown and is_only_a_number and not vendors:
            return None  # an OptiPlex 7700 is no Radeon
        is_guess |= is_unknown or ("super" in words and "super" not in name)
        return Candidates([entry.device for entry in pool], is_guess)


def _in_form(entries: list[_Entry], forms: set[str]) -> tuple[list[_Entry], bool]:
    """The entries in the form asked for, and whether that had to be bent."""
    if suited := [entry for entry in entries if forms <= entry.words]:
        return suited, False
    for form, nearest in _NEAREST_FORM:
        if form in forms and (suited := [e for e in entries if forms - {form} | nearest <= e.words]):
            return suited, bool(nearest) or any("sxm" in entry.words for entry in suited)
    return [], False


def _sized(entries: list[_Entry], memory_gb: float | None) -> list[_Entry]:
    return [entry for entry in entries if memory_gb and size_sold(entry.device, memory_gb)]


def _listed(entries: list[_Entry], memory_gb: float | None) -> Candidates | None:
    """lspci lists every product built on a chip: [Radeon RX 7900 XT/7900 XTX]."""
    entries = [entry for entry in entries if "modified" not in entry.words and not entry.editions]
    pool = _sized(entries, memory_gb) or entries
    devices = [entry.device for entry in sorted(pool, key=lambda entry: max(entry.needed))]  # for ties
    devices.sort(key=lambda device: (-(device.bandwidth_gbs or 0), -max(device.memory_gb, default=0)))
    return Candidates(devices, True) if devices else None

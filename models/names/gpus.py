"""GPU names. The model number and its suffixes must agree; form and memory then pick the variant."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from tokcast.models.catalogue import Device
from tokcast.models.names.device_aliases import USUAL
from tokcast.models.names.device_words import gpu_words, size_sold, split_size
from tokcast.models.names.matches import Candidates

_VENDOR_OF = {
    **dict.fromkeys(("nvidia", "geforce", "rtx", "gtx", "gt", "quadro", "tesla", "jetson"), "nvidia"),
    **dict.fromkeys(("amd", "ati", "radeon", "rx", "instinct"), "amd"),
    **dict.fromkeys(("intel", "arc"), "intel"),
    "apple": "apple",
}
# People leave these out, so a name need not have them; but an entry must have those that the name has.
_FORMS = frozenset("laptop maxq pcie sxm sxm3 nvl sff server ada pro quadro blackwell gddr6x".split())
_OPTIONAL = _FORMS | {*_VENDOR_OF, "ai", "gddr6", "pascal", "agx", "cmp", "wx"}
# These make another product of the same number.
_SUFFIXES = frozenset("ti super xt xtx gre d v2 2048sp hd le ultra duo x xp nx nano".split())
_SHOP_WORDS = frozenset(
    "gpu gpus graphics card video generation edition workstation desktop with design corporation inc series oc "
    "founders fe asus msi gigabyte evga zotac pny palit gainward sapphire xfx powercolor asrock rog strix tuf "
    "gaming ventus suprim trio aorus eagle windforce pulse nitro hellhound lhr eco radv vram tensor core "
    "accelerator oam data center modded modified mod developer kit used gddr5 gddr6 gddr7 a an the one".split()
)
_DRIVER_CODE = re.compile(r"gfx\w+|navi\d*|polaris\d+|vega\d+|dg2|bmg|g\d\d|\d\d")


@dataclass(frozen=True, slots=True)
class _Entry:
    device: Device
    needed: frozenset[str]  # the words that a name must have
    forms: frozenset[str]  # optional words in the id
    words: frozenset[str]  # every word that describes it


class GpuNames:
    def __init__(self, devices: Iterable[Device]) -> None:
        self._by_word: dict[str, list[_Entry]] = defaultdict(list)
        for device in devices:
            own = frozenset(gpu_words(split_size(device.id.lower().replace("-", " "))[1]))
            words = own | {*gpu_words(split_size(f"{device.name} {device.architecture}".lower())[1])}
            words |= {device.memory_type.lower(), *(["laptop"] if device.segment == "laptop" else [])}
            needed = own - _OPTIONAL
            if not any(word[-1].isdigit() or word[0].isdigit() for word in needed):
                needed |= own & {"rtx", "jetson"}  # TITAN RTX, Jetson Nano
            if needed:
                self._by_word[max(needed, key=lambda word: (len(word), word))].append(
                    _Entry(device, needed, own & (_FORMS | {"gddr6"}), words)
                )

    def candidates(self, name: str, memory_gb: float | None, is_size_in_name: bool) -> Candidates | None:
        ordered = gpu_words(name)
        words = set(ordered)
        vendors = {_VENDOR_OF[word] for word in words if word in _VENDOR_OF}
        entries = [
            entry
            for word in dict.fromkeys(ordered)
            for entry in self._by_word.get(word, ())
            if entry.needed <= words and vendors <= {entry.device.vendor.lower() or "".join(vendors)}
        ]
        # lspci lists every product built on a chip: [Radeon RX 7900 XT/7900 XTX].
        if "/" in name and "[" in name:
            return _listed(entries, memory_gb)
        entries = [entry for entry in entries if words & _SUFFIXES <= entry.words]
        entries = [entry for entry in entries if not any(entry.needed < other.needed for other in entries)]
        if len({entry.needed for entry in entries}) != 1:
            return None
        asked_forms = words & _FORMS
        suited = [entry for entry in entries if asked_forms <= entry.words]
        is_guess = not suited
        for form, nearest in (("maxq", "laptop"), ("pcie", "nvl"), ("pcie", "pcie")):
            if not suited and form in asked_forms:
                wanted = asked_forms - {form} | ({nearest} - {form})
                suited = [entry for entry in entries if wanted <= entry.words]
        if not suited:
            return None
        is_sized = memory_gb is not None
        sized = [entry for entry in suited if memory_gb and size_sold(entry.device, memory_gb)]
        if not is_size_in_name:  # a request's memory alone does not turn a desktop card into a laptop's
            sized = [entry for entry in sized if _is_plain(entry, words)]
        pool = sized or [entry for entry in suited if "modified" not in entry.words] or suited
        plain = [entry for entry in pool if _is_plain(entry, words)]
        pool = plain or pool
        if "gddr6" in words:
            pool = [entry for entry in pool if "gddr6" in entry.words] or pool
        pool.sort(
            key=lambda e: (
                e.device.vendor != "NVIDIA",
                e.device.id not in USUAL,
                -max(e.device.memory_gb or [0]),
            )
        )
        best = pool[0]
        unknown = words - best.words - _SHOP_WORDS - {"nvidia", "geforce", "amd", "radeon", "intel", "tesla"}
        is_guess |= any(not _DRIVER_CODE.fullmatch(word) for word in unknown)
        is_guess |= not plain and is_sized and len(suited) > len(pool)
        return Candidates([entry.device for entry in pool], is_guess)


def _is_plain(entry: _Entry, words: set[str]) -> bool:
    """False for a special edition that the name does not ask for."""
    special = entry.forms & {"laptop", "maxq", "sff", "server", "gddr6", "gddr6x", "sxm3"}
    return special <= words | ({"laptop"} if "maxq" in words else set())


def _listed(entries: list[_Entry], memory_gb: float | None) -> Candidates | None:
    devices = [entry.device for entry in entries if "modified" not in entry.words]
    sized = [device for device in devices if memory_gb and size_sold(device, memory_gb)]
    ranked = sorted(sized or devices, key=lambda device: -(device.bandwidth_gbs or 0))
    return Candidates(ranked, True) if ranked else None

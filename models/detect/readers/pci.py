"""lspci, in its plain, `-nn`, `-v` and `-mm` forms."""

import re
from collections.abc import Hashable, Iterator

from tokcast.models.detect.facts import Gpu, Rank, Report
from tokcast.models.detect.paste import Paste
from tokcast.models.detect.readers.listing import listings
from tokcast.models.detect.words import INTEL_OWN_BUS, bus_in, vendor_of

_ROW = (
    r'(\b[\da-f:]{5,14}\.\d)? ?"?(?:VGA compatible controller|3D controller|Display controller'
    r'|Processing accelerators)(?: \[\w{4}\])?(?::|") (.+)'
)
_MAKER = re.compile(r"^.*?(?:Corporation|\[AMD(?:/ATI)?\]|Inc\.(?! \[)) ?")
_CODES = re.compile(r' ?\[[\da-f]{4}(?::[\da-f]{4})?\]| \((?:rev|prog-if) .*| -[rp]\w\w\b.*|"')


def _rows(paste: Paste) -> Iterator[tuple[Hashable, Gpu]]:
    for found in paste.matches(_ROW):
        text = _CODES.sub("", '"'.join(found[2].split('"')[:4]))
        if vendor := vendor_of(text):
            bus = bus_in(found[1] or "")
            is_integrated = True if (vendor, bus) == ("Intel", INTEL_OWN_BUS) else None
            name = f"{vendor} {_MAKER.sub('', text)}"
            yield bus or None, Gpu(name, vendor, is_integrated=is_integrated, bus=bus)


def read(paste: Paste) -> Iterator[Report]:
    report = Report("lspci", Rank.BUS, os="linux", lists_every_gpu=True)
    if paste.has(_ROW):
        yield from listings(report, _rows(paste)) or [report]

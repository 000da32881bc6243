"""GPUs that a text shows in a form that no reader knows. Without a word, they would seem not to be there."""

import re
from collections.abc import Iterator, Sequence

from tokcast.models.answer import Caveat
from tokcast.models.detect.facts import Report
from tokcast.models.detect.paste import Paste
from tokcast.models.detect.words import is_no_gpu, plain
from tokcast.models.names.text import quoted, worded

_PRODUCT = (
    r"\b(?:[GR]TX|RX|Tesla|Quadro|Instinct|Arc(?:\(TM\))?|Radeon|NVIDIA)(?: AI)?(?: PRO| Pro)? "
    r"([A-Z]{1,2}\d{1,4}|\d{3,4})(?!\.?\d)[A-Z]?(?: (?:Ti|SUPER|XTX|XT|GRE)\b){0,2}"
)
# A board's maker names a card loosely, and a processor's name may end with its own GPU's.
_NO_LISTING = re.compile(r"Subsystem|Ryzen|Athlon", re.IGNORECASE)
_MOST_NAMED = 3


def notes(paste: Paste, reports: Sequence[Report]) -> Iterator[str]:
    gpus = [gpu for report in reports for gpu in report.gpus]
    read = " ".join({gpu.name for gpu in gpus})
    unread = {
        found[1]: quoted(plain(found[0]))
        for found in paste.matches(_PRODUCT)
        if found[1] not in read and not (is_no_gpu(found.string) or _NO_LISTING.search(found.string))
    }
    if unread:
        named = worded(list(unread.values())[:_MOST_NAMED], "and")
        advice = "What should run the model goes in `device`."
        yield Caveat(f"This leaves out {named}, which the text names in no list that could be read. {advice}")
    if paste.has("= Concise Info =") and not any(gpu.vendor == "AMD" for gpu in gpus):
        yield Caveat("rocm-smi's summary names no GPU. `rocm-smi --showproductname --showmeminfo vram` does.")

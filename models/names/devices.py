"""A device text: what it means as a whole machine, and how a suggestion completes it."""

import re
from collections.abc import Mapping

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import Device, shipped_catalogue
from tokcast.models.errors import InputError
from tokcast.models.names.chips import ChipNames
from tokcast.models.names.device_words import split_size
from tokcast.models.names.machine.description import Description
from tokcast.models.names.machine.grouping import describe
from tokcast.models.names.machine.lookup import Lookup, Suggest
from tokcast.models.names.machine.pieces import cut, product_in, tidy
from tokcast.models.names.machine.reading import read_machine
from tokcast.models.names.machine.slips import Outcome, corrected, most_rereadings
from tokcast.models.names.machine.words import TELLING_WORDS
from tokcast.models.names.matches import DeviceMatch, Unit
from tokcast.models.names.products import finished
from tokcast.models.names.text import fold
from tokcast.models.work import checkpoint

_MAKER = re.compile(r"^(?:NVIDIA(?: GeForce)?|AMD(?: Radeon(?= RX))?|Intel|Apple) ")
_MOST_PIECES_RENAMED = 24  # more than a typed machine has. Each completion reads the text several times.


class DeviceNames:
    def __init__(self, devices: Mapping[str, Device], suggest: Suggest) -> None:
        self._chips, self._suggest = ChipNames(devices), suggest

    def match(self, text: str, memory_gb: float | None, field: str) -> DeviceMatch:
        device = None if memory_gb else self._chips.by_name.get(fold(text))
        if device and (field == "device" or device.kind != "discrete") and self._owns(fold(text)):
            size_gb = split_size(device.name.lower())[0]
            return DeviceMatch((Unit(device, size_gb if size_gb in device.memory_gb else None),))

        def read(meant: str) -> tuple[Description, Outcome]:
            found = self._describe(meant)
            return found, self._read(found, memory_gb, field)

        outcome = corrected(text, read, field)
        if isinstance(outcome, DeviceMatch):
            return outcome
        # Where the text has two faults, no suggestion can be answered yet, and each mends the first.
        (problem,) = outcome.problems
        tried = problem.suggestions[: most_rereadings(self._describe(text))]
        answerable = [each for each in tried if isinstance(read(each)[1], DeviceMatch)]
        raise type(outcome)(field, problem.message, answerable or problem.suggestions)

    def name_in(self, text: str) -> str:
        """The name that a person is typing: the last chip's, without its count, size or host."""
        found = self._describe(text)
        span = _last_name(found)
        return found.typed(*span) if span and not self._begins_a_name(text) else text

    def builds_of(self, text: str) -> list[Device]:
        """The chips of a product or a cloud instance that is named without one, newest first."""
        found = self._describe(finished(text))
        if _last_name(found):
            return []
        if named := found.of_kind("product"):
            product = product_in(named[0])
            builds = reversed(product.builds) if product.is_apple else product.builds
            return [self._chips.devices[build.device] for build in builds]
        match = self._read(found, None, "device") if found.of_kind("instance") else None
        return [match.units[0].device] if isinstance(match, DeviceMatch) else []

    def renamed(self, text: str, device: Device) -> str:
        """`text` with that name replaced. A size or a product that contradicts the new one goes too."""
        found = self._describe(finished(text))
        span = _last_name(found)
        is_only_a_name = span in (None, (0, len(found.pieces) - 1)) and not found.of_kind(
            "product", "instance"
        )
        if is_only_a_name or len(found.pieces) > _MOST_PIECES_RENAMED or self._begins_a_name(text):
            return self._spelling(device)
        if span is None and self._plainly_names(found.text, device):
            return found.text
        name = _MAKER.sub("", self._spelling(device))
        sizes = [re.escape(found.text[piece.start : piece.end]) for piece in found.of_kind("size")]
        texts = [found.text, *(re.sub(f"[ ,/]*{size}", "", found.text, count=1) for size in sizes)]
        if span and span[1] + 1 in found.places_of("size") and split_size(name.lower())[0]:
            texts = [found.replaced(span[0], span[1] + 1, found.typed(*span)), *texts]  # it has its own size
        for rest in map(self._describe, texts):
            span = _last_name(rest)
            for each in (name, device.id):
                whole = rest.replaced(*span, each) if span else f"{rest.text} {each}"
                if self._plainly_names(whole, device):
                    return whole
        return self._spelling(device)

    def _begins_a_name(self, text: str) -> bool:
        typed = fold(text)
        return any(name.startswith(typed) for name in self._chips.by_name)

    def _spelling(self, device: Device) -> str:
        """Its name without a comma, which parts the machines of a comparison."""
        if "," not in device.name:
            return device.name
        short = re.split(r" \(|,", device.name)[0]
        return short if self._plainly_names(short, device) else device.id

    def _plainly_names(self, text: str, device: Device) -> bool:
        match = self._read(self._describe(text), None, "device")
        if isinstance(match, InputError) or any(isinstance(note, Caveat) for note in match.assumptions):
            return False
        return device in (*(unit.device for unit in match.units), *match.cpus)

    def _describe(self, text: str) -> Description:
        checkpoint()
        text = tidy(text)
        pieces = cut(text, lambda rest: filter(self._owns, self._chips.entries_in(rest)))
        return describe(text, pieces, self._chips.gpus)

    def _owns(self, name: str) -> bool:
        """Whether an entry keeps its id or name. An added one cannot take words that mean something else."""
        device = self._chips.by_name[name]
        if device.id in shipped_catalogue().devices:
            return True
        found = describe(name, cut(name, lambda _: ()), self._chips.gpus)
        match = self._read(found, None, "device")
        if isinstance(match, InputError):
            return bool(found.unread or found.parts) and name not in TELLING_WORDS
        return bool(found.unread) or match.units[0].device is device or name == device.id.lower()

    def _read(self, found: Description, memory_gb: float | None, field: str) -> Outcome:
        try:
            return read_machine(Lookup(found, self._chips, self._suggest, field), memory_gb)
        except InputError as error:
            return error


def _last_name(found: Description) -> tuple[int, int] | None:
    """The pieces of the last chip's name, with any words that are still being typed."""
    end = len(found.pieces) - 1
    start = end + 1
    while start and found.pieces[start - 1].kind == "word":
        start -= 1
    if found.parts:
        part = found.parts[-1]
        is_unfinished = start <= end and end in found.unread
        if not is_unfinished or start <= part.last + 1:
            return part.first, end if is_unfinished else part.last
    return (start, end) if start <= end and end in found.unread else None

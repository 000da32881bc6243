"""The prose right beside a block may name the machine or the model that the block leaves out."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tokcast.training.readers import spreadsheet
from tokcast.training.readers.blocks import Block, is_written, opens_output
from tokcast.training.readers.labels import quant_in
from tokcast.training.readers.mentions import Mention, distinct, names_in
from tokcast.training.readers.prose import holds_speed, is_of_another, sentences_in
from tokcast.training.readers.reading import Collector, Found, Run
from tokcast.training.readers.speeds import repeated_runs
from tokcast.training.readers.text import SOFT_BREAK, quoted

_KINDS = ("device", "model", "quant")
_MAX_NAMES = 20  # of a sentence
_MAX_COMPARED = 100  # runs that a summary is held against
_MAX_PARAGRAPHS = 4
_MAX_PARAGRAPH_LINES = 12
_LOOKS_BACK = re.compile(r"\W{0,4}(?:that|above|\^)", re.IGNORECASE)
_NOT_THIS_RUN = re.compile(
    r"\b(?:not|no longer|instead|than|unlike|compared?|vs|versus|want|wish|buy\w*|would|should|will|sold"
    r"|used to|upgrad\w+|before|previous\w*|thinking|consider\w*|anyone|except)\b|n't\b",
    re.IGNORECASE,
)


class _Named(NamedTuple):
    value: str
    source: str  # as a notice words it
    is_written: bool = True


class Captions:
    """Fills the gaps of each block in turn. `title` is a sheet's name, which serves all of its blocks."""

    def __init__(self, lines: Sequence[str], out: Collector, title: str | None) -> None:
        self._lines, self._out = lines, out
        self._title = self._names([title], "the sheet's name", []) if title else {}
        self._carried: dict[str, _Named] = {}
        self._software: Mapping[str, Any] = {}  # of the run above
        self._taken: set[int] = set()

    def fill(self, block: Block, following: Block | None, found: Sequence[Found]) -> None:
        read = [line for line in range(block.first, block.last + 1) if line in self._out.read_by]
        runs = [each.run for each in found if not each.run.record]
        if block.start == "post":
            self._carried = {}
        if not runs or not read:
            return
        names = self._title | self._carried
        if self._software and not _is_same_software(self._software, runs[0].stated):
            names = {kind: name for kind, name in names.items() if name.is_written}
        if block.start == "model" or any(not {"device", "model"} <= run.stated.keys() for run in runs):
            # In a person's table, a title may stand between the header and the first row.
            inner = range(read[0] + 1, found[0].line) if found[0].format == spreadsheet.NAME else range(0)
            beside = [
                *self._paragraphs(inner),
                *self._above(block, read[0]),
                *self._below(read[-1], following),
            ]
            for paragraph in reversed(beside):
                texts = [self._lines[line - 1] for line in paragraph]
                named = self._names(texts, f"the text on line {paragraph[0]}", runs)
                if "model" in named:
                    names.pop("quant", None)
                names |= named
            lead, is_parted, _ = self._lines[read[0] - 1].partition(SOFT_BREAK)
            if is_parted and is_written(lead):
                names |= self._names([lead], f"the text on line {read[0]}", runs)
        for run in runs:
            _fill(run, names, self._out.fill)
        self._carried = {kind: name for kind, name in names.items() if name.is_written}
        self._software = last = runs[-1].stated
        if "device" in last and last.get("backend") != "cpu":
            count = last.get("device_count", 1)
            device = f"{count}x {last['device']}" if count > 1 else last["device"]
            self._carried["device"] = _Named(device, "the results above", is_written=False)
        elif "device" in names:
            self._carried["device"] = names["device"]

    def _above(self, block: Block, first_read: int) -> list[list[int]]:
        """The paragraphs that lead up to a block's output, the nearest first."""
        head = range(block.first, first_read)
        start = next((line for line in head if opens_output(self._lines[line - 1])), first_read)
        paragraphs = self._paragraphs(range(start - 1, block.first - 1, -1))
        return [sorted(lines) for lines in paragraphs if lines[0] not in self._taken]

    def _below(self, last_read: int, following: Block | None) -> list[list[int]]:
        """Between two blocks, a paragraph is the later one's unless it shows otherwise."""
        lines = range(last_read + 1, len(self._lines) + 1)
        paragraphs = list(self._paragraphs(lines))
        if not paragraphs or following is None:
            return [each for each in paragraphs[:1] if not is_of_another(self._lines[each[0] - 1])]
        first, last = (self._lines[paragraphs[0][at] - 1].strip() for at in (0, -1))
        is_heading = first.startswith("#") or last.endswith(":")
        if is_heading or not (_LOOKS_BACK.match(first) or (len(paragraphs) > 1 and last.endswith("."))):
            return []
        self._taken = set(paragraphs[0])
        return paragraphs[:1] if _LOOKS_BACK.match(first) else []

    def _paragraphs(self, numbers: range) -> Iterator[list[int]]:
        """Runs of written lines in this direction, up to the next output."""
        paragraph: list[int] = []
        count = 0
        for number in numbers[: _MAX_PARAGRAPHS * _MAX_PARAGRAPH_LINES]:
            line = self._lines[number - 1]
            if number in self._out.read_by or opens_output(line) or count == _MAX_PARAGRAPHS:
                break
            if is_written(line):
                paragraph.append(number)
            elif paragraph and not line.strip():
                yield paragraph
                paragraph, count = [], count + 1
        if paragraph:
            yield paragraph

    def _names(self, lines: Sequence[str], source: str, runs: Sequence[Run]) -> dict[str, _Named]:
        """A name that has a rival in its paragraph is not sure enough, nor is one in a claim of its own."""
        mentions: list[Mention] = []
        for sentence in (sentence for line in lines for sentence in sentences_in(line)):
            is_claim = holds_speed(sentence) and not repeated_runs(sentence, runs[:_MAX_COMPARED])
            if not (is_claim or _NOT_THIS_RUN.search(sentence)):
                mentions += names_in(sentence)[:_MAX_NAMES]
        values = {
            kind: [*distinct([each for each in mentions if each.kind == kind]).values()] for kind in _KINDS
        }
        return {kind: _Named(found[0], source) for kind, found in values.items() if len(found) == 1}


def _fill(run: Run, names: Mapping[str, _Named], given: Mapping[str, Any]) -> None:
    """What the caller gives overrides this guess, as any other."""
    for kind, name in names.items():
        if kind in run.stated or (kind == "quant" and quant_in(run.stated.get("model"))):
            continue
        if kind not in given:
            run.default(
                f"The {kind} is taken from {name.source}: {quoted(name.value)}.", **{kind: name.value}
            )
        elif _letters(name.value) not in _letters(given[kind]):
            run.assume(f"The given {kind} is used, although {name.source} names {quoted(name.value)}.")


def _is_same_software(above: Mapping[str, Any], below: Mapping[str, Any]) -> bool:
    both = [name for name in ("backend", "engine_version") if name in above and name in below]
    return all(above[name] == below[name] for name in both)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())

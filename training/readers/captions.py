"""The prose right beside a block may name the machine or the model that the block leaves out."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, takewhile
from typing import Any, NamedTuple

from tokcast.training.readers import spreadsheet
from tokcast.training.readers.blocks import Block, is_written, opens_output
from tokcast.training.readers.labels import quant_in
from tokcast.training.readers.mentions import Mention, distinct, is_processor, leading_names, names_in
from tokcast.training.readers.prose import holds_speed, is_of_another, is_printed, sentences_in
from tokcast.training.readers.reading import Collector, Found, Run
from tokcast.training.readers.speeds import repeated_runs
from tokcast.training.readers.text import SOFT_BREAK, quoted

_KINDS = ("device", "model", "quant")
_MAX_NAMES = 20  # of a sentence
_MAX_COMPARED = 100  # runs that a summary is held against
_MAX_PARAGRAPHS = 4
_MAX_PARAGRAPH_LINES = 12
_FORM_FIELD = re.compile(r"#{2,4} (?:hardware|gpus?|device|models?(?: name)?) *+", re.IGNORECASE)
_CPU_ONLY = re.compile(
    r"\W{0,6}(?:(?:and|now|on|with|the) ){0,3}(?:cpu[ -]only|only cpu|no gpu)\W{0,4}", re.I
)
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
    """Reads each block in turn, then fills gaps. `title` is a sheet's name, which serves all its blocks."""

    def __init__(self, lines: Sequence[str], out: Collector, title: str | None) -> None:
        self._lines, self._out = lines, out
        self._title = self._names([title], "the sheet's name", []) if title else {}
        self._carried: dict[str, _Named] = {}
        self._software: Mapping[str, Any] = {}  # of the run above
        self._taken: set[int] = set()
        self._named: list[tuple[Run, Mapping[str, _Named]]] = []

    def fill(self) -> None:
        """A given name overrides a caption, unless the captions tell runs apart: it cannot serve them all."""
        varying = {kind for kind in _KINDS if len({_value(kind, *each) for each in self._named}) > 1}
        for run, names in self._named:
            for kind, name in names.items():
                _fill(run, kind, name, self._out.fill.get(kind), kind in varying and name.is_written)

    def read(self, block: Block, following: Block | None, found: Sequence[Found]) -> None:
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
            names = self._with_prose(names, block, following, found, read)
        for each in found:
            if not each.run.record:
                self._named.append((each.run, _with_one_device(_merged(self._label(each), names), each.run)))
        self._carried = {kind: name for kind, name in names.items() if name.is_written and kind != "backend"}
        self._software = last = runs[-1].stated
        if "device" in last and last.get("backend") != "cpu":
            count = last.get("device_count", 1)
            device = f"{count}x {last['device']}" if count > 1 else last["device"]
            self._carried["device"] = _Named(device, "the results above", is_written=False)
        elif "device" in names:
            self._carried["device"] = names["device"]

    def _with_prose(
        self,
        names: dict[str, _Named],
        block: Block,
        following: Block | None,
        found: Sequence[Found],
        read: list[int],
    ) -> dict[str, _Named]:
        """`read` has the lines of the block's results."""
        runs = [each.run for each in found if not each.run.record]
        # In a person's table, a title may stand between the header and the first row.
        inner = range(read[0] + 1, found[0].line) if found[0].format == spreadsheet.NAME else range(0)
        above = self._above(block, read[0])
        beside = [
            *self._paragraphs(inner),
            *above,
            *self._below(read[-1], following, is_headed=bool(above)),
            *self._form_fields(block, read[0] if following else block.last),
        ]
        for paragraph in reversed(beside):
            texts = [self._lines[line - 1] for line in paragraph]
            names = _merged(self._names(texts, f"the text on line {paragraph[0]}", runs), names)
        lead, is_parted, _ = self._lines[read[0] - 1].partition(SOFT_BREAK)
        if is_parted and is_written(lead):
            names |= self._names([lead], f"the text on line {read[0]}", runs)
        return names

    def _label(self, found: Found) -> dict[str, _Named]:
        """What a result's own line starts with. A table's row has its columns for that."""
        line = self._lines[found.line - 1]
        if found.line in self._out.header_of or {"device", "model"} <= found.run.stated.keys():
            return {}
        return {} if is_printed(line) else _sole(leading_names(line), f"the start of line {found.line}")

    def _above(self, block: Block, first_read: int) -> list[list[int]]:
        """The paragraphs that lead up to a block's output, the nearest first."""
        head = range(block.first, first_read)
        start = next((line for line in head if opens_output(self._lines[line - 1])), first_read)
        paragraphs = self._paragraphs(range(start - 1, block.first - 1, -1))
        return [sorted(lines) for lines in paragraphs if lines[0] not in self._taken]

    def _below(self, last_read: int, following: Block | None, is_headed: bool) -> list[list[int]]:
        """Between two blocks, a paragraph is the later one's unless it shows otherwise."""
        lines = range(last_read + 1, len(self._lines) + 1)
        paragraphs = list(self._paragraphs(lines))
        if not paragraphs or following is None:
            return [each for each in paragraphs[:1] if not is_of_another(self._lines[each[0] - 1])]
        first, last = (self._lines[paragraphs[0][at] - 1].strip() for at in (0, -1))
        is_heading = first.startswith("#") or last.endswith(":")
        # A line that touches only the output above labels it, unless the writer puts labels on top.
        under = "".join(self._lines[last_read + 1 : last_read + 2])
        touches = paragraphs[0] == [last_read + 1] and not under.strip()
        looks_back = _LOOKS_BACK.match(first) or (touches and not is_headed and not is_of_another(first))
        if is_heading or not (looks_back or (len(paragraphs) > 1 and last.endswith("."))):
            return []
        self._taken = set(paragraphs[0])
        return paragraphs[:1] if looks_back else []

    def _form_fields(self, block: Block, last: int) -> Iterator[list[int]]:
        """An issue form asks for the machine and the model under headings, far from the log."""
        headings = (line for line in range(block.first, last) if _FORM_FIELD.fullmatch(self._lines[line - 1]))
        for heading in islice(headings, _MAX_PARAGRAPHS):
            under = range(heading + 1, min(block.last, heading + _MAX_PARAGRAPH_LINES) + 1)
            answer = takewhile(lambda line: not self._lines[line - 1].startswith(("#", "```")), under)
            filled = [line for line in answer if self._lines[line - 1].strip()]
            if filled and not any(line in self._out.read_by for line in filled):
                yield filled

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
        on_cpu = {"backend": _Named("cpu", source)} if any(map(_CPU_ONLY.fullmatch, lines)) else {}
        return _sole(mentions, source) | on_cpu


def _sole(mentions: Sequence[Mention], source: str) -> dict[str, _Named]:
    """A processor is no rival to a card, so it is a kind of its own."""
    by_kind: dict[str, list[Mention]] = {}
    for each in mentions:
        is_cpu = each.kind == "device" and is_processor(str(each.value))
        by_kind.setdefault("cpu" if is_cpu else each.kind, []).append(each)
    values = {kind: [*distinct(named).values()] for kind, named in by_kind.items()}
    if len(values.get("device", ())) > 1:
        values.pop("cpu", None)  # it would stand in for cards that are unclear
    return {kind: _Named(found[0], source) for kind, found in values.items() if len(found) == 1}


def _merged(near: Mapping[str, _Named], far: Mapping[str, _Named]) -> dict[str, _Named]:
    """The nearer names win, and a quant goes with its model."""
    return {kind: name for kind, name in far.items() if kind != "quant" or "model" not in near} | dict(near)


def _with_one_device(names: Mapping[str, _Named], run: Run) -> dict[str, _Named]:
    """The processor is the device of a run on the CPU, and of one with no card, unless that ran on CUDA."""
    rest = {kind: name for kind, name in names.items() if kind != "cpu"}
    backend = _value("backend", run, names)
    if "cpu" in names and (backend == "cpu" or ("device" not in names and backend != "cuda")):
        rest["device"] = names["cpu"]
    return rest


def _value(kind: str, run: Run, names: Mapping[str, _Named]) -> object:
    return run.stated.get(kind) or (names[kind].value if kind in names else None)


def _fill(run: Run, kind: str, name: _Named, given: str | None, beats_given: bool) -> None:
    if kind in run.stated or (kind == "quant" and quant_in(run.stated.get("model"))):
        return
    remark = f"The {kind} is taken from {name.source}: {quoted(name.value)}"
    if given is None:
        run.default(f"{remark}.", **{kind: name.value})
    elif _letters(name.value) in _letters(given):
        return
    elif beats_given:
        run.set(**{kind: name.value})
        run.assume(f"{remark}. The given {kind} serves the runs that name none.")
    else:
        run.assume(f"The given {kind} is used, although {name.source} names {quoted(name.value)}.")


def _is_same_software(above: Mapping[str, Any], below: Mapping[str, Any]) -> bool:
    both = [name for name in ("backend", "engine_version") if name in above and name in below]
    return all(above[name] == below[name] for name in both)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())

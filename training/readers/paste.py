"""Reads a text that may hold several posts, tools and tables."""

import bisect
import re
from collections.abc import Sequence
from typing import Protocol

from tokcast.models.names.text import word_set
from tokcast.models.work import checkpoint
from tokcast.training.readers import llama_bench, native, spreadsheet
from tokcast.training.readers.blocks import Block, Cutter
from tokcast.training.readers.captions import Captions
from tokcast.training.readers.fields import Fields
from tokcast.training.readers.json_scan import JsonScan
from tokcast.training.readers.leftovers import read_leftovers
from tokcast.training.readers.reading import Collector
from tokcast.training.readers.tables import find_tables
from tokcast.training.readers.text import SOFT_BREAK, Document, too_many_rows
from tokcast.training.readers.tidying import head_bench_rows, plain_spaces, tidy, unquote

_OWN_HEADER = re.compile(r'^(?=[a-z0-9_,"]++$)(?:.*,)?"?(?:row_id|details|flags)\b', re.MULTILINE)
_REQUEST_KEYS = word_set(
    "model prompt messages system stream options think keep_alive max_tokens n_predict temperature top_p "
    "seed cache_prompt"
)


class JsonFormat(Protocol):
    NAME: str

    def matches(self, item: Fields) -> bool: ...
    def read_json(self, item: Fields, out: Collector) -> None: ...


class TextFormat(Protocol):
    NAME: str

    def read_text(self, document: Document, out: Collector) -> None: ...


class Paste:
    """The text is read as a whole first. That shows where its results are, and so where its blocks end."""

    def __init__(
        self,
        out: Collector,
        json_formats: Sequence[JsonFormat],
        text_formats: Sequence[TextFormat],
        max_rows: int,
        max_values: int,
    ) -> None:
        self.damage: list[tuple[int, str]] = []
        self._out, self._json_formats, self._text_formats = out, json_formats, text_formats
        self._max_rows, self._max_values = max_rows, max_values
        self._sheets = spreadsheet.Sheets()

    def read(self, text: str, title: str | None = None) -> None:
        """`title` is the name of the sheet that the text is."""
        out = self._out
        text = unquote(self._read_own_csv(text))
        text, has_json = self._read_json(text)
        lines = tidy(text)
        if line := head_bench_rows(lines):
            out.notice(
                line, "assumed", "These rows have no header, and are taken to have llama-bench's usual one."
            )
        bench_lines = sorted(line for line, name in out.read_by.items() if name == llama_bench.NAME)
        take_back = out.trial()
        self._read_block(lines, Block(1, len(lines)), bench_lines)
        cutter = Cutter(lines, out)
        if len(cutter.blocks) > 1:
            take_back()
            for block in cutter.blocks:
                self._read_block(lines, block, bench_lines)
        out.open()
        self._fill_gaps(Captions(lines, out, title), cutter)
        read_leftovers(lines, out, has_json)

    def _read_own_csv(self, text: str) -> str:
        """These come first, since their cells may hold JSON and must stay as they are. Gives the rest."""
        if not _OWN_HEADER.search(text):
            return text
        document = Document(text, self._max_rows)
        lines = document.lines
        self._out.format = native.NAME
        for table in find_tables(document, _OWN_HEADER, lambda names: len(names) > 1):
            line, row, _ = table.records[-1] if table.records else (table.line, "", [])
            numbers = range(table.line, line + row.count("\n") + 1)
            own = lines[numbers[0] - 1 : numbers[-1]]
            self._out.open(numbers=numbers)
            native.read_csv(Document("\n".join(own), self._max_rows), self._out)
            for number in numbers if self._out.recognised else ():
                if number in self._out.read_by or number == table.line:
                    lines[number - 1] = ""
        rest = "\n".join(lines)
        self._out.may_be_empty &= not rest.strip()
        return rest

    def _read_json(self, text: str) -> tuple[str, bool]:
        """Gives the text around the JSON, and whether any of it was known."""
        out = self._out
        scan = JsonScan(text, self._max_values)
        if scan.damage and (plain := plain_spaces(text)) != text:  # forums indent with no-break spaces
            scan = JsonScan(plain, self._max_values)
        self.damage += scan.damage[:1]
        out.open()
        unknown: list[int] = []
        for item in scan.objects:
            checkpoint()
            if json_format := next((each for each in self._json_formats if each.matches(item)), None):
                out.format = json_format.NAME
                out.used(item.line)
                json_format.read_json(item, out)
            elif not _is_part_of_exchange(item):
                unknown.append(item.line)
                if len(unknown) > self._max_rows:
                    raise too_many_rows(self._max_rows)
        if not out.recognised:
            return text, False
        out.expect(len(unknown) + len(scan.damage))
        for line in dict.fromkeys(unknown):
            out.notice(line, "unreadable", "This JSON has no benchmark figures that tokcast knows.")
        for line, reason in scan.damage:
            out.notice(line, "unreadable", f"The JSON is damaged: {reason}.")
        return scan.remainder(), True

    def _read_block(self, lines: Sequence[str], block: Block, bench_lines: Sequence[int]) -> None:
        out = self._out
        own = [*([block.header] if block.header else []), *range(block.first, block.last + 1)]
        text = "\n".join(lines[number - 1] for number in own)
        if SOFT_BREAK in text:
            own = [number for number in own for _ in range(lines[number - 1].count(SOFT_BREAK) + 1)]
            text = text.replace(SOFT_BREAK, "\n")
        if not text.strip():
            return
        document = Document(text, self._max_rows)
        # llama-bench's JSON is read already, and the summaries in its log only repeat it.
        has_json = bisect.bisect_left(bench_lines, block.first) < bisect.bisect_right(bench_lines, block.last)
        out.open(document.lines, own, has_json)
        for text_format in self._text_formats:
            checkpoint()
            out.format = text_format.NAME
            text_format.read_text(document, out)
        rest = [
            line if out.read_by.get(number, spreadsheet.NAME) == spreadsheet.NAME else ""
            for number, line in zip(own, document.lines, strict=True)
        ]
        out.format = spreadsheet.NAME
        self._sheets.read_text(Document("\n".join(rest), self._max_rows), out)

    def _fill_gaps(self, captions: Captions, cutter: Cutter) -> None:
        found = sorted(self._out.found, key=lambda each: each.line)
        starts = [each.line for each in found]
        for block, following in zip(cutter.blocks, [*cutter.blocks[1:], None], strict=True):
            checkpoint()
            first, last = bisect.bisect_left(starts, block.first), bisect.bisect_right(starts, block.last)
            captions.read(block, following, found[first:last])
        captions.fill()
        for line in cutter.continued:
            below = bisect.bisect_left(starts, line)
            run = found[below].run if below < len(found) else None
            if run and {"device", "model"} & (run.stated | run.defaults).keys():
                run.assume(
                    f"The results from line {line} on are taken to have the same set-up as those above."
                )


def _is_part_of_exchange(item: Fields) -> bool:
    """A piece of a streamed answer, or the request that `curl` sent."""
    is_request = ("prompt" in item or "messages" in item) and item.values.keys() <= _REQUEST_KEYS
    return is_request or "choices" in item or item.values.get("stop") is False

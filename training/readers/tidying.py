"""Undoes what forums, mail and terminals do to pasted text. Every line keeps its number."""

import html
import re

from tokcast.models.work import checkpoint
from tokcast.training.readers.flat_tables import restore_bars
from tokcast.training.readers.text import SOFT_BREAK

_QUOTE = re.compile(r" {0,3}(?!>>> )(?:(?:>|&gt;)[ \xa0]?)++")
_QUOTED_TWICE = re.compile(r"^ {0,3}(?:>|&gt;).*+\n++ {0,3}(?:>|&gt;)", re.MULTILINE)
_SPACES = re.compile("[\xa0\u2000-\u200a\u202f\u3000]")
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u2060]")
_BARS = re.compile("[\u2502\u2503\u2506\u2507\u250a\u250b\u2551\uff5c]")
# PowerShell reads a program's UTF-8 in the console's code page before it saves it.
_UNGARBLED = {
    symbol.encode().decode(page): symbol
    for symbol in ("\xb1", "\xb7", "\u2022", *map(chr, range(0x2500, 0x2571)))
    for page in ("cp437", "cp850")
}
_GARBLED = re.compile("[\u0393\xd4][^\0-\x7f]{2}|\u252c[\u2592\u2556\xc0]")
_INLINE = "a|b|i|u|em|strong|tt|span|font|colou?r|size|url"
_BLOCK = (
    "p|code|pre|div|quote|blockquote|spoiler|center|details|summary|table|thead|tbody|tfoot|caption|ul|ol|li"
    "|list|h[1-6]|icode|noparse"
)
_TAG = re.compile(
    rf"<(/?)({_INLINE}|{_BLOCK})(?: [^<>\n]{{0,300}}+)?>"
    rf"|\[(/?)({_INLINE}|{_BLOCK})(?:(?: \w++)?=[^][\n]{{0,300}}+)?\]",
    re.IGNORECASE,
)
_LINE_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_ROW_TAG = re.compile(r"[<\[](/?)tr(?:[ =][^][<>\n]{0,300}+)?[>\]]", re.IGNORECASE)
_CELL_TAG = re.compile(r"[<\[]t[dh](?:[ =][^][<>\n]{0,300}+)?[>\]]", re.IGNORECASE)
_CELL_END = re.compile(r"[<\[]/t[dh][>\]]|<br ?/?>", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:[a-z]{2,8}|#\d{2,6}|#x[0-9a-f]{2,5});", re.IGNORECASE)
_BOLD = re.compile(r"\*\*([^*\n]{1,300}+)\*\*")
_ESCAPED = re.compile(r"(?<=[A-Za-z0-9])\\(?=_[A-Za-z0-9])|\\(?=~\d)")  # Reddit's Q4\_K\_M
_RULE_START = re.compile(r" {0,8}\| ?:?-[-:| ]*+")
_RULE_PIECE = re.compile(r"[-:| ]++")
_FLAT_RULE = re.compile(r"\| \|(?: ?:?-++:? ?\|)++(?= \|)")
_BENCH_ROW = re.compile(
    r" *+\|[^|]++\| *+[\d.]++ [GM]iB *+\| *+[\d.]++ [BM] *+\|(?P<backend>[^|]++)\| *+-?\d++ *+\|"
    r"(?P<fa> *+[01] *+\|)? *+(?:pp|tg)[^|]++\|[^|]++\| *+"
)
_MAX_PIECES = 8


def unquote(text: str) -> str:
    """Without the marks of a quotation. One alone is more likely a program's prompt."""
    if not _QUOTED_TWICE.search(text):
        return text
    lines = text.split("\n")
    filled = [index for index, line in enumerate(lines) if line]
    marks = [None, *(_QUOTE.match(lines[index]) for index in filled), None]
    for index, above, mark, below in zip(filled, marks, marks[1:], marks[2:], strict=False):
        if mark and (above or below):
            lines[index] = lines[index][mark.end() :]
    return "\n".join(lines)


def plain_spaces(text: str) -> str:
    return text if text.isascii() else _INVISIBLE.sub("", _SPACES.sub(" ", text))


def tidy(text: str) -> list[str]:
    """The text's lines. Where one holds several, as an HTML table may, `SOFT_BREAK` parts them."""
    text = _GARBLED.sub(lambda garbled: _UNGARBLED.get(garbled[0], garbled[0]), text)
    text = _tagged_rows(text)
    text = "\n".join(map(_untagged, text.split("\n"))) if _TAG.search(text) else text
    text = _ENTITY.sub(lambda entity: _printable(html.unescape(entity[0])), text)
    text = _ESCAPED.sub("", _BOLD.sub(r"\1", plain_spaces(text)))
    lines = (text if text.isascii() else _BARS.sub("|", text)).split("\n")
    for index, line in enumerate(lines):
        if "<" in line:
            is_row = line.lstrip().startswith("|") and line.rstrip().endswith("|")
            line = lines[index] = _LINE_BREAK.sub(" " if is_row else SOFT_BREAK, line)
        if "-" in line and "|" in line:
            checkpoint()
            if _RULE_START.fullmatch(line):
                _unwrap(lines, index)
            elif rule := _FLAT_RULE.search(line):
                lines[index] = _unflattened(line, rule)
    restore_bars(lines)
    _mark_chat_turns(lines)
    return lines


def head_bench_rows(lines: list[str]) -> int | None:
    """Put a header on llama-bench's first rows if they were copied without it, and give their line."""
    for index, line in enumerate(lines):
        if "t/s" in line and "test" in line:
            break
        if "iB" in line and (row := _BENCH_ROW.fullmatch(line)):
            option = "threads" if re.search("CPU|BLAS", row["backend"]) else "ngl"
            options = f"{option} | fa" if row["fa"] else option
            lines[index] = f"| model | size | params | backend | {options} | test | t/s |{SOFT_BREAK}{line}"
            return index + 1
    return None


def _mark_chat_turns(lines: list[str]) -> None:
    """llama-cli's prompt looks like a quotation. As Ollama's, it shows that the answer is no one's prose."""
    turn = None
    for index, line in enumerate(lines):
        if line.startswith("> "):
            turn = index
        elif turn is not None and line.startswith("[ Prompt: "):
            lines[turn], turn = f">>{lines[turn]}", None


def _untagged(line: str) -> str:
    """An inline tag that its line does not close is the writer's own text."""
    closed = {(tag[2] or tag[4]).lower() for tag in _TAG.finditer(line) if tag[1] or tag[3]}

    def kept(tag: re.Match[str]) -> str:
        name = (tag[2] or tag[4]).lower()
        return tag[0] if name not in closed and re.fullmatch(_INLINE, name) else ""

    return _TAG.sub(kept, line)


def _printable(text: str) -> str:
    return text if text.isprintable() else " "


def _tagged_rows(text: str) -> str:
    """HTML's and BBCode's table rows, as Markdown's."""
    pieces, position, opened = [], 0, None
    for tag in _ROW_TAG.finditer(text):
        if tag[1] and opened:
            inner = text[opened.end() : tag.start()]
            cells = (" ".join(_CELL_END.sub(" ", cell).split()) for cell in _CELL_TAG.split(inner)[1:])
            row = "".join(" " + cell.replace("|", "\\|") + " |" for cell in cells)
            pieces += [text[position : opened.start()], f"{SOFT_BREAK}|{row}{SOFT_BREAK}"]
            pieces.append("\n" * inner.count("\n"))
            position = tag.end()
        opened = None if tag[1] else tag
    return "".join(pieces) + text[position:]


def _unflattened(line: str, rule: re.Match[str]) -> str:
    """A Markdown table whose line ends were lost. Its rule tells how many bars a row has."""
    bars = rule[0].count("|") - 1
    before = line[: rule.start() + 1].rsplit("|", bars)
    cells = line[rule.end() :].split("|")
    rows = ("|".join(["", *cells[at + 1 : at + bars], ""]) for at in range(0, len(cells) - bars, bars))
    rest = "|".join(cells[(len(cells) - 1) // bars * bars :])
    return SOFT_BREAK.join([before[0], "|".join(["", *before[1:]]), rule[0][2:], *rows, rest])


def _unwrap(lines: list[str], rule: int) -> None:
    """Join the pieces of each row of the table that has this rule. They move up to the row's first line."""
    end = rule + 1
    while end < min(len(lines), rule + _MAX_PIECES) and _RULE_PIECE.fullmatch(lines[end]):
        is_whole = lines[end - 1].rstrip().endswith("|") and lines[end].lstrip().startswith("|")
        if is_whole or not lines[end].strip():
            break
        end += 1
    if not lines[end - 1].rstrip().endswith("|"):
        return
    bars, width = sum(line.count("|") for line in lines[rule:end]), len(lines[rule])

    def join(first: int, last: int) -> None:
        # A terminal cuts at its width, even inside a number. Other programs cut at a space, and drop it.
        pieces = [
            piece if len(piece) >= width and end > rule + 1 else f"{piece} " for piece in lines[first:last]
        ]
        lines[first:last] = ["".join(pieces).rstrip(), *[""] * (last - first - 1)]

    def is_row(first: int, last: int) -> bool:
        is_framed = lines[first].lstrip().startswith("|") and lines[last - 1].rstrip().endswith("|")
        return is_framed and sum(line.count("|") for line in lines[first:last]) == bars

    if starts := [at for at in range(rule - 1, max(-1, rule - 1 - _MAX_PIECES), -1) if is_row(at, rule)]:
        join(starts[0], rule)
    join(rule, end)
    index = end
    while index < len(lines) and "|" in lines[index] and not _RULE_START.fullmatch(lines[index]):
        last = index + 1
        if lines[index].count("|") < bars:
            ends = range(index + 2, min(len(lines), index + _MAX_PIECES) + 1)
            last = next((at for at in ends if is_row(index, at)), last)
            join(index, last)
        index = last

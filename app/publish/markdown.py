"""A table as Markdown, ready to paste into an article."""

import re
from urllib.parse import quote

from tokcast.app.publish.page import Page
from tokcast.app.publish.report import Cell, Row, Table
from tokcast.app.publish.words import one_line

_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
# Only what could be markup is escaped, so that Q4_K_M and $650 stay readable in the source.
_MARKUP = re.compile(
    r"""[\\`*\[\]|~{}<>&^]
    | (?<![^\W_])_ | _(?![^\W_])        # within a word, an underscore is no emphasis
    | \$(?!\d)                          # no formula ends before a digit
    | :(?=//) | (?<=www)\. | (?<=\w)@   # these would make a link
    | ^[#+=-] | \#$ """,
    re.VERBOSE | re.IGNORECASE,
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
_SAFE_IN_LINKS = "%/:?#=&;,+@!$'*~"


def escaped(text: str) -> str:
    text = _MARKUP.sub(lambda found: _ENTITIES.get(found[0], f"\\{found[0]}"), one_line(text))
    return _LIST_NUMBER.sub(r"\1\\\2", text)


def _cell(cell: Cell, is_bold: bool) -> str:
    text = cell.text if cell.text == "-" else escaped(cell.text)
    if text and cell.link:
        text = f"[{text}]({quote(cell.link, _SAFE_IN_LINKS).replace('&', '&amp;')})"
    return f"**{text}**" if text and is_bold else text


def _table(table: Table) -> str:
    columns = table.columns()
    first = [table.rows[0].cells[place] for place in columns]
    lines = [
        [escaped(cell.heading + f" ({cell.unit})" * bool(cell.unit)) for cell in first],
        ["---:" if cell.is_figure else "---" for cell in first],
        *(
            [_cell(row.cells[place], row.is_pick and place == columns[0]) for place in columns]
            for row in table.rows
        ),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _reason(row: Row) -> str:
    if row.why.startswith(f"{row.name} "):
        return f"- **{escaped(row.name)}** {escaped(row.why.removeprefix(row.name))}"
    return f"- **{escaped(row.name)}:** {escaped(row.why)}"


def markdown(page: Page) -> str:
    table = page.table
    blocks = [f"### {escaped(page.title)}", escaped(page.headline)]
    blocks += [f"**Warning:** {escaped(line)}" for line in page.warnings]
    if table.rows:
        blocks += [f"{escaped(table.title)}:" * bool(table.title), _table(table)]
        blocks.append(escaped(" ".join([*table.legend(table.columns()), page.workload])))
    blocks.append("\n".join(_reason(row) for row in table.rows if row.why and row.why not in page.headline))
    if page.cautions:
        blocks += ["**Cautions:**", "\n".join(f"- {escaped(line)}" for line in page.cautions)]
    if page.assumptions:
        blocks.append(f"**Assumptions:** {escaped(' '.join(page.assumptions))}")
    blocks.append(f"*{escaped(' '.join(page.credits))}*")
    return "\n\n".join(filter(None, blocks)) + "\n"

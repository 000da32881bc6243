"""Cuts a paste into blocks: one tool's output each, with the lines that lead up to it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Literal

from tokcast.models.work import checkpoint
from tokcast.training.readers.mentions import names_in
from tokcast.training.readers.prose import is_printed, is_prose
from tokcast.training.readers.reading import Collector
from tokcast.training.readers.text import SOFT_BREAK

# `post`: nothing carries over. `output`: the same writer's next run. `model`: a caption names another model.
Start = Literal["post", "output", "model"]

_OPENER = re.compile(
    r"(?:llama-[a-z-]{3,20}|mlx_lm[. ]\w{1,20}|sglang\.\w{1,20})(?:\.exe)?[\"']? +[-\\^`]"
    r"|ollama(?:\.exe)? run \S|vllm (?:serve|bench) \S|loading model '"
)
_OPENER_HINTS = ("llama", "mlx_lm", "sglang", "vllm", "loading model")
_FIRST_LINE = re.compile(
    r"\s*(?:ggml_\w{1,30}:|load_backend:|Device \d{1,3}: |build: \d{1,6} \(|>>> |main: n_kv_max|oMLX - )"
)
_CLOSER = re.compile(r"\s*build: [0-9a-z]{7,12} \(\d{1,6}\)")
_SUMMARY = re.compile("llama_perf_|llama_print_timings")
_TITLE = re.compile(r"[A-Z]\w*+(?: \w++){0,7}:?")
_DIVIDER = re.compile(r"\s*(?:---|___|\*\*\*)\s*")
_TAIL = re.compile(
    r"\s*(?:$|```$|[-=+\u2500-\u257f| ]++$|build: [0-9a-z]{7,12} \(\d{1,6}\))"
    r"|.{0,80}?\b(?:slot +(?!load|init)\w|srv +(?!load|init)\w|total time =|llama_perf|llama_print_timings)"
)
_SETTING = re.compile(
    r"(?<!\w)(?:--?[a-z]{1,30}\b|(?:same|again|rerun|flash.?attention|fa|u?batch\w*|context|depth"
    r"|concurren\w+|threads?|layers|offload\w*|vulkan|rocm|cuda|kv|cache|speculative|draft|mtp"
    r"|power.?limit\w*"
    r"|undervolt\w*|overclock\w*|(?:second|third|next) (?:run|try|request|prompt)|llama-[a-z-]{0,9}bench)\b)",
    re.IGNORECASE,
)
_ELSEWHERE = re.compile(
    r"\b(?:friend|buddy|colleague|coworker|brother|sister|wife|husband|some(?:one|body)|user\w*|he|she"
    r"|they|his|her|their|your?s?|mine|other|another|different|old|new|laptop|desktop|wrote|said|replied"
    r"|commented|ago"
    r"|same here|thanks?)\b|u/\w|@\w|\bmy\b",
    re.IGNORECASE,
)
_SAME_MACHINE = re.compile(
    r"\bsame (?:card|gpu|machine|rig|box|pc|mac|system|hardware|set-?up)\b", re.IGNORECASE
)
_BANNER = re.compile(r"Device \d{1,3}: |ggml_vulkan: \d|ggml_metal")
_SERVER_BUILD = re.compile(r"\s*build: \d{1,6} \(")
_SHELL_HOST = re.compile(r"(?:\(\S{1,40}\) )?\[?\w{1,32}@([\w.-]{1,64})[: ][^$#%]{0,200}[$#%] ")
_TIMESTAMP = re.compile(r"\W?\d{4}-\d\d-\d\d")
_BENCH, _SERVER = "llama-bench", "llama-server"
_UNTITLED = (_BENCH, "llama-sweep-bench", "ollama", "mlx-lm")  # tools that print no titles
_MAX_CAPTION_CHARS = 250
_MAX_LISTED_WORDS = 16


@dataclass
class Block:
    first: int
    last: int
    start: Start = "post"
    header: int | None = None  # of a table above, whose rows go on here


def opens_output(line: str) -> bool:
    """Whether a line is a tool's command, or the first that it prints."""
    start = line[:400]
    is_command = any(hint in start for hint in _OPENER_HINTS) and _OPENER.search(start)
    return bool(is_command or _FIRST_LINE.match(start))


def is_written(line: str) -> bool:
    """Whether a person wrote a line: prose, or a few words that name a machine."""
    if SOFT_BREAK in line or opens_output(line):
        return False
    is_short = (
        len(line.split(None, _MAX_LISTED_WORDS)) <= _MAX_LISTED_WORDS
        and not is_printed(line)
        and not re.search("  | --", line.strip())
    )
    return is_prose(line) or (is_short and any(name.kind != "quant" for name in names_in(line[:200])))


class Cutter:
    """Cuts between the results that `out` found when it read the paste as a whole."""

    def __init__(self, lines: Sequence[str], out: Collector) -> None:
        self.blocks = [Block(1, len(lines))]
        self.continued: list[int] = []  # lines from which a block goes on with no machine of its own
        self._lines, self._out = lines, out
        self._start_looking(0)
        self._headers = {
            line for line in out.header_of.values() if out.read_by.get(line, "").endswith("-bench")
        }
        # A reader passes over llama.cpp's closing summary if a benchmark's rows stand anywhere in its text.
        summaries = {number for number, line in enumerate(lines, 1) if _SUMMARY.search(line)}
        tools = {number: _tool(name) for number, name in out.read_by.items()}
        tools |= dict.fromkeys(summaries, _SERVER)
        last_start, result_end = max([*out.last_line_of, *summaries], default=0), None
        for above, below in pairwise(sorted(tools)):
            checkpoint()
            if above in out.last_line_of or above in summaries:
                result_end = max(result_end or 0, out.last_line_of.get(above, above))
            pair = {tools[above], tools[below]}
            bench = next((tool for tool in pair if tool.endswith("-bench")), None)
            if bench and _SERVER in pair and summaries & {above, below} and self._is_one_log(above, below):
                tools[below] = bench
            elif len(pair) > 1:
                self._add(self._start_of_post(above, below), "post", below)
                result_end = None
            elif (
                result_end
                and result_end < below <= last_start
                and (cut := self._cut(above, below, tools[above]))
            ):
                self._add(*cut, below)
                result_end = None

    def _add(self, first: int, start: Start, first_read: int) -> None:
        header = self._out.header_of.get(first_read, first)
        self.blocks[-1].last = first - 1
        self.blocks.append(Block(first, len(self._lines), start, header if header < first else None))
        self._start_looking(first - 1)

    def _is_one_log(self, above: int, below: int) -> bool:
        gap = self._lines[above : below - 1]
        return not any(opens_output(line) or is_written(line) or _TIMESTAMP.match(line) for line in gap)

    def _captions(self, above: int, below: int, tool: str = "") -> list[int]:
        """The written lines between two results, up to where a tool starts again."""
        numbers = takewhile(lambda number: not opens_output(self._lines[number - 1]), range(above + 1, below))
        return [number for number in numbers if self._is_caption(number - 1, tool)]

    def _past_tail(self, above: int, below: int) -> int:
        return next((n for n in range(above + 1, below) if not _TAIL.match(self._lines[n - 1])), below)

    def _start_of_post(self, above: int, below: int, tool: str = "") -> int:
        """The earlier post may go on under its results, so a turn to someone else is the surer sign."""
        written = self._captions(above, below, tool)
        if not written:
            return self._past_tail(above, below)
        turns = (at for at, number in enumerate(written) if _ELSEWHERE.search(self._lines[number - 1][:400]))
        at = max(turns, default=0)
        while at and not any(map(str.strip, self._lines[written[at - 1] : written[at] - 1])):
            at -= 1
        return written[at]

    def _cut(self, above: int, below: int, tool: str) -> tuple[int, Start] | None:
        """Where the next block starts, if one does between two results of one tool."""
        written = self._captions(above, below, tool)
        start = _start_of(" ".join(self._lines[number - 1] for number in written)) if written else None
        if start == "post":
            return self._start_of_post(above, below, tool), start
        gap = self._lines[above : below - 1]
        self._look_up_to(above)
        if self._hosts and not self._hosts.issuperset(_hosts_in(gap)):
            return self._past_tail(above, below), "post"
        if self._has_listing:  # nvidia-smi describes a whole post's machine
            return None
        if start == "model":
            return written[0], start
        has_banner = any(map(_BANNER.search, gap))
        if written and not has_banner:
            self.continued.append(written[0])
            return None
        if below in self._out.header_of:
            return None
        lead = list(takewhile(lambda line: not opens_output(line), gap))
        if any(map(_DIVIDER.fullmatch, lead)):
            return self._past_tail(above, below), "post"
        is_new = not self._has_banner if has_banner else any(map(_SERVER_BUILD.match, gap))
        if is_new or any(map(_CLOSER.match, lead)):
            return self._past_tail(above, below), "output"
        # A new table or a new load with no devices of its own may be another machine's.
        if not has_banner and (below in self._headers or any("loading model '" in line for line in gap)):
            self.continued.append(below)
        return None

    def _is_caption(self, index: int, tool: str) -> bool:
        """A log has a few plain lines too, but they do not stand out from it."""
        checkpoint()
        line, beside = self._lines[index].strip(), (self._lines[index - 1], self._lines[index + 1])
        if is_printed(line):  # as most lines of a log are
            return False
        if not is_written(line):
            may_be_title = tool in _UNTITLED or (tool == _SERVER and not beside[0].strip())
            return may_be_title and bool(_TITLE.fullmatch(line))
        is_plain = line[:1].islower() and line[-1] not in ":!?" and not _ELSEWHERE.search(line[:400])
        return not (is_plain and all(is_printed(other) and "|" not in other[:2] for other in beside))

    def _start_looking(self, index: int) -> None:
        self._looked, self._has_listing, self._has_banner = index, False, False
        self._hosts: set[str] = set()

    def _look_up_to(self, last: int) -> None:
        """Note what the current block says of its machine."""
        lines, self._looked = self._lines[self._looked : last], last
        text = "\n".join(lines)
        self._has_listing |= "NVIDIA-SMI" in text
        self._has_banner = self._has_banner or bool(_BANNER.search(text))
        self._hosts |= _hosts_in(lines)


def _hosts_in(lines: Sequence[str]) -> set[str]:
    return {prompt[1] for line in lines if "@" in line and (prompt := _SHELL_HOST.match(line))}


def _tool(format: str) -> str:
    """llama.cpp's benchmarks share their headers, and a server's log has several kinds of line."""
    if format == "llama-batched-bench":
        return _BENCH
    return _SERVER if format.startswith(_SERVER) else format


def _start_of(caption: str) -> Start | None:
    """None for a caption that only changes a setting. In doubt, what follows is another post."""
    if len(caption) > _MAX_CAPTION_CHARS:
        return "post"
    kinds = {name.kind for name in names_in(caption)}
    if "device" in kinds or (_ELSEWHERE.search(caption) and not _SAME_MACHINE.search(caption)):
        return "post"
    if "model" in kinds or "quant" in kinds:
        return "model"
    return None if _SETTING.search(caption) else "post"

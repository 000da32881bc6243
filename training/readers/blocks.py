"""Cuts a paste into blocks: one tool's output each, with the lines that lead up to it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from tokcast.models.work import checkpoint
from tokcast.training.readers.mentions import names_in
from tokcast.training.readers.prose import holds_speed, is_printed, is_prose
from tokcast.training.readers.reading import Collector
from tokcast.training.readers.text import SOFT_BREAK

# `post`: nothing carries over. `output`: the same writer's next run. `model`: a caption names another model.
Start = Literal["post", "output", "model"]

_OPENER = re.compile(
    r"(?:llama-[a-z-]{3,20}|ollama run|mlx_lm[. ]\w{1,20}|vllm \w{1,9}|sglang\.\w{1,20})(?:\.exe)?[\"']? +[-\\^`\w]"
    r"(?:(?<=[-\\^`])|(?<=run \w)|(?<=serve \w)|(?<=bench \w))"
    r"|^\s*(?:ggml_\w{1,30}:|load_backend:|Device \d{1,3}: |build: \d{1,6} \(|>>> |main: n_kv_max)|loading model '"
)
_CLOSER = re.compile(r"\s*build: [0-9a-z]{7,12} \(\d{1,6}\)")
_SUMMARY = re.compile("llama_perf_|llama_print_timings")
_DIVIDER = re.compile(r"\s*(?:---|___|\*\*\*)\s*")
_TAIL = re.compile(
    r"\s*(?:$|```$|[-=+\u2500-\u257f| ]++$|build: [0-9a-z]{7,12} \(\d{1,6}\))"
    r"|.{0,80}?\b(?:slot +(?!load|init)\w|srv +(?!load|init)\w|total time =|llama_perf|llama_print_timings)"
)
_SETTING = re.compile(
    r"(?<!\w)(?:--?[a-z]{1,30}\b|(?:same|again|rerun|flash.?attention|fa|u?batch\w*|context|depth|concurren\w+"
    r"|threads?|layers|offload\w*|vulkan|rocm|cuda|kv|cache|speculative|draft|mtp|power.?limit\w*|undervolt\w*"
    r"|overclock\w*|(?:second|third|next) (?:run|try|request|prompt)|llama-[a-z-]{0,9}bench)\b)",
    re.IGNORECASE,
)
_ELSEWHERE = re.compile(
    r"\b(?:friend|buddy|colleague|coworker|brother|sister|wife|husband|some(?:one|body)|user\w*|he|she|they|his|her"
    r"|their|your?s?|mine|other|another|different|old|new|laptop|desktop|wrote|said|replied|commented|ago"
    r"|same here|thanks?)\b|u/\w|@\w|\bmy\b",
    re.IGNORECASE,
)
_SAME_MACHINE = re.compile(
    r"\bsame (?:card|gpu|machine|rig|box|pc|mac|system|hardware|set-?up)\b", re.IGNORECASE
)
_BANNER = re.compile(r"Device \d{1,3}: |ggml_vulkan: \d|ggml_metal")
_MAX_CAPTION_CHARS = 1_000


@dataclass
class Block:
    first: int
    last: int
    start: Start = "post"
    header: int | None = None  # of a table above, whose rows go on here


def opens_output(line: str) -> bool:
    """Whether a line is a tool's command, or the first that it prints."""
    return bool(_OPENER.search(line[:400]))


def is_written(line: str) -> bool:
    """Whether a person wrote a line: prose, or a few words that name a machine."""
    if SOFT_BREAK in line or opens_output(line):
        return False
    is_short = (
        len(line.split(None, 8)) <= 8 and not is_printed(line) and not re.search("  | --", line.strip())
    )
    return is_prose(line) or (is_short and any(name.kind != "quant" for name in names_in(line[:200])))


class Cutter:
    """Cuts between the results that `out` found when it read the paste as a whole."""

    def __init__(self, lines: Sequence[str], out: Collector) -> None:
        self.blocks = [Block(1, len(lines))]
        self.continued: list[
            int
        ] = []  # the captions under which a block goes on, with no machine of their own
        self._lines, self._header_of, read_by = lines, out.header_of, out.read_by
        self._has_listing, self._searched = False, 0
        # A reader may have passed over a result that it took for the summary of an earlier tool's.
        later = range(min(read_by, default=len(lines)) + 1, len(lines) + 1)
        unread = {number for number in later if self._is_passed_over(number, number in read_by)}
        last_start = max([*out.last_line_of, *unread], default=0)
        tool, result_end = None, None
        for above, below in pairwise(sorted(unread.union(read_by))):
            checkpoint()
            tool = tool if above in unread and above not in out.last_line_of else _tool(read_by[above])
            if above in out.last_line_of:
                result_end = max(result_end or 0, out.last_line_of[above])
            is_result = below not in unread or below in out.last_line_of
            is_other_tool = is_result and _tool(read_by[below]) != tool
            is_between = result_end is not None and result_end < below <= last_start and below > above + 1
            if (is_between or is_other_tool) and (cut := self._cut(above, below, is_other_tool, is_result)):
                header = out.header_of.get(below, below)
                self.blocks[-1].last = cut[0] - 1
                self.blocks.append(Block(cut[0], len(lines), cut[1], header if header < cut[0] else None))
                self._has_listing, self._searched, result_end = False, cut[0] - 1, None

    def _is_passed_over(self, number: int, is_read: bool) -> bool:
        line = self._lines[number - 1]
        return bool(_SUMMARY.search(line) or (not is_read and holds_speed(line) and is_printed(line)))

    def _cut(self, above: int, below: int, is_other_tool: bool, is_result: bool) -> tuple[int, Start] | None:
        """Where the next block starts, if one does between these two results."""
        gap = self._lines[above : below - 1]
        past_tail = above + 1 + next((at for at, line in enumerate(gap) if not _TAIL.match(line)), len(gap))
        opener = next((at for at, line in enumerate(gap) if opens_output(line)), len(gap))
        written = [at for at in range(opener) if is_written(gap[at]) and not self._is_logged(above + at)]
        if is_other_tool or (not is_result and opener < len(gap) and _SUMMARY.search(self._lines[below - 1])):
            return above + 1 + written[0] if written else past_tail, "post"
        start = _start_of(" ".join(gap[at] for at in written)) if written else None
        if start == "post":
            return above + 1 + written[0], start
        if self._lists_cards(above):
            return None
        if start == "model":
            return above + 1 + written[0], start
        if written:
            if not any(_BANNER.search(line) for line in gap):
                self.continued.append(above + 1 + written[0])
            return None
        is_closed = any(_CLOSER.match(line) or _DIVIDER.fullmatch(line) for line in gap[:opener])
        return (past_tail, "output") if is_closed and is_result and below not in self._header_of else None

    def _is_logged(self, index: int) -> bool:
        """A log has a few plain lines too, but they do not stand out from it."""
        line, beside = self._lines[index].strip(), (self._lines[index - 1], self._lines[index + 1])
        is_plain = line[:1].islower() and line[-1] not in ":!?" and not _ELSEWHERE.search(line[:400])
        return is_plain and all(is_printed(other) and "|" not in other[:2] for other in beside)

    def _lists_cards(self, last: int) -> bool:
        """A pasted nvidia-smi describes the machine of a whole post."""
        self._has_listing |= any("NVIDIA-SMI" in line for line in self._lines[self._searched : last])
        self._searched = last
        return self._has_listing


def _tool(format: str) -> str:
    """llama.cpp's benchmarks share their headers, and a server's log has several kinds of line."""
    if re.fullmatch(r"llama-(?:batched-)?bench|.*sweep-bench", format):
        return "llama-bench"
    return "llama-server" if format.startswith("llama-server") else format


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

"""Restores the bars of llama.cpp's tables, where a copy of the rendered page left single spaces."""

import re

_COUNTS_HEADER = re.compile(r"PP TG (?:B )?N_KV T_PP s S_PP t/s T_TG s S_TG t/s(?: T s S t/s)?")
_COUNTS_NAME = re.compile(r"\S++(?: s\b| t/s)?")
_COUNTS_ROW = re.compile(r"\d[\d.,]*+(?: \d[\d.,]*+){3,12}")
_BENCH_HEADER = re.compile(r"model size params backend(?: \w{1,20}){0,15} test t/s")
_BENCH_ROW = re.compile(
    r"(.{1,100}?) ([\d.,]++ [GM]iB) ([\d.,]++ [BM]) (.{1,200}?)"
    r" ((?:pp|tg) ?\d++(?:\+tg ?\d++)?(?: @ d\d++)?) (\d.{0,40})"
)
_MAX_LINE_CHARS = 500


def restore_bars(lines: list[str]) -> None:
    in_counts = in_bench = False
    for index, line in enumerate(lines):
        if not (in_counts or in_bench or " t/s" in line) or len(line) > _MAX_LINE_CHARS or not line.strip():
            continue
        text, cells = line.strip(), []
        if _COUNTS_HEADER.fullmatch(text):
            cells, in_counts, in_bench = _COUNTS_NAME.findall(text), True, False
        elif _BENCH_HEADER.fullmatch(text):
            cells, in_counts, in_bench = text.split(), False, True
        elif in_counts and _COUNTS_ROW.fullmatch(text):
            cells = text.split()
        elif in_bench and "iB " in text and (row := _BENCH_ROW.fullmatch(text)):
            cells = [*row.group(1, 2, 3), *row[4].split(), *row.group(5, 6)]
        elif "/s" in text:  # another table's header
            in_counts = in_bench = False
        if cells:
            lines[index] = f"| {' | '.join(cells)} |"

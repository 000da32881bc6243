"""The figures that a run can report, and how messages name them."""

from collections.abc import Iterable
from typing import TypeAlias

DECODE, TOTAL, END_TO_END = "decode_tps", "decode_total_tps", "e2e_total_tps"
PREFILL, TTFT, MEMORY = "prefill_tps", "ttft_ms", "peak_vram_gib"
OUTPUT_RATES = (DECODE, TOTAL, END_TO_END)
RATES = (*OUTPUT_RATES, PREFILL)

Figures: TypeAlias = dict[str, float]  # by the field names of `Measured`

LABELS = {
    DECODE: "decode",
    TOTAL: "the batch's decode total",
    END_TO_END: "the end-to-end rate",
    PREFILL: "prefill",
    TTFT: "the time to first token",
    MEMORY: "peak memory",
}
_UNITS = {TTFT: "ms", MEMORY: "GiB"}


def as_speed(name: str, figure: float) -> float:
    """On a scale where more is faster. It is its own inverse."""
    return 1 / figure if name == TTFT else figure


def number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e10 else f"{value:.3g}"


def amount(name: str, figure: float) -> str:
    return f"{number(figure)} {_UNITS.get(name, 'tok/s')}"


def listed(names: Iterable[str]) -> str:
    """As the subject of a verb in the singular."""
    *others, last = [LABELS[name] for name in names]
    return f"each of {', '.join(others)} and {last}" if others else last


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."

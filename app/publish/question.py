"""A question in words, for a title."""

from tokcast.app.publish.words import plain
from tokcast.models.guide.shapes import Floors


def workload(ask: Floors) -> list[str]:
    wants = [f"context {ask.context:,}"] if ask.context else []
    wants += [f"{ask.prompt_tokens:,} tokens in"] if ask.prompt_tokens else []
    return wants + ([f"{plain(ask.batch)} at once"] if ask.batch else [])


def floor_words(ask: Floors) -> list[str]:
    stated = (("decode", ask.min_decode_tps), ("prefill", ask.min_prefill_tps))
    return [f"{plain(floor)} tok/s of {phase} or more" for phase, floor in stated if floor]


def titled(subject: str, wants: list[str]) -> str:
    return f"{subject}: {', '.join(wants)}" if wants else subject

"""The assumptions behind an answer's speeds."""

from tokcast.models.answer import Caveat
from tokcast.models.resolve.draft import Draft
from tokcast.models.speed.cases import Case
from tokcast.models.speed.intervals import Intervals
from tokcast.models.speed.timing import Drafting

_NOTABLE_DRIFT_YEARS = 0.5
_NO_GAIN = 1.02


def drafting_notes(draft: Draft, drafting: Drafting) -> list[str]:
    """For speculation that was timed."""
    gain = f"Speculative decoding is timed at {drafting.speedup:.2f} times plain decode"
    if draft.accepted_length:
        how = f", where a step drafts {draft.tokens} and yields {draft.accepted_length:.3g}."
    elif draft.method == "ngram":
        how = (
            ". That assumes ordinary text, in which a lookup rarely finds a match; text that repeats, as in "
            "editing code, can gain much more. Give `accepted_length` if you know it."
        )
    else:
        rate = (drafting.accepted_length - 1) / draft.tokens
        how = (
            f", with an estimated {rate:.0%} of the drafted tokens accepted. Code gains more than prose: "
            "give `acceptance_rate` if you know it."
        )
    notes = [gain + how]
    if drafting.speedup < _NO_GAIN:
        notes.append(
            Caveat("Speculation is not expected to help here: its work costs what it saves, or more.")
        )
    return notes


def setup_notes(case: Case, intervals: Intervals) -> list[str]:
    notes = []
    if case.uploaded and case.setup.work.prompt_tokens:
        notes.append(
            "No layer is on the GPU, but it still processes long prompts, with the weights uploaded for each "
            "pass. Give `backend=cpu` for the CPU alone."
        )
    if case.setup.eager and intervals.times_drafts:
        notes.append(
            "Without CUDA graphs the host's processor sets the pace of decode. Few machines were measured "
            "so, and the interval is wider."
        )
    elif case.setup.eager:
        notes.append(Caveat("This predictor predates `eager`, so its speeds are those with CUDA graphs."))
    if case.setup.software_date and intervals.drift_years(case.setup, case.traits) >= _NOTABLE_DRIFT_YEARS:
        notes.append(
            f"Software of {case.setup.software_date} is well past any build that was measured on such a "
            "device. No further gain is assumed, and the interval is wider."
        )
    return notes

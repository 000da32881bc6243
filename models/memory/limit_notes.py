"""Why a model has less memory than its devices do. Each is a warning where it decides the verdict."""

from tokcast.models.answer import Caveat, Fit
from tokcast.models.catalogue.usable_memory import usable_bytes
from tokcast.models.memory.fit_notes import fits_with, in_gib
from tokcast.models.memory.layout import Layout
from tokcast.models.resolve.setup import Setup
from tokcast.models.units import GIB

_MISCOUNTED = (
    "vLLM 0.14 to 0.16 start a pipeline only if every stage has room for the cache of all the layers, which "
    "shortens the longest context. Version 0.17 corrected that."
)


def about_limits(asked: Layout, fit: Fit, sequences: int) -> list[str]:
    setup, memory, notes = asked.setup, asked.memory, list[str]()
    cells = memory.cells(setup.work.context)
    is_short = fit.verdict not in ("fits", "tight") and not asked.fits(cells, sequences)
    spare_bytes = asked.spare_bytes(cells, sequences) if is_short else 0.0

    def tell(note: str, decides: bool) -> None:
        notes.append(Caveat(note) if decides else note)

    if _has_equal_parts(setup):
        notes.append("Every device gets an equal part, so each counts as the smallest one.")
    if memory.withheld_bytes > 0 and fit.verdict != "fits":
        tell(setup.engine.rules.limit_note(setup), is_short and spare_bytes + memory.withheld_bytes >= 0)
    if memory.checked_layers:
        tell(_MISCOUNTED, is_short and spare_bytes >= 0)
    if setup.os == "windows" and (note := _windows_note(setup)):
        tell(note, is_short and fits_with(asked, cells, sequences, os="linux"))
    if is_short and setup.draft and fits_with(asked, cells, sequences, draft=None):
        assumed = "" if setup.draft.method_is_stated else " that is assumed"
        tell(f"The model would fit without the draft{assumed}.", True)
    return notes


def _has_equal_parts(setup: Setup) -> bool:
    """Whether cards of unlike size are used alike."""
    is_alike = setup.split == "data" or (setup.engine.rules.paged and not setup.has_uneven_stages)
    return is_alike and setup.rig.has_unequal_memory


def _windows_note(setup: Setup) -> str:
    if setup.backend == "cpu" or setup.overrides.usable_memory_gb:
        return ""
    lead, size_gb = setup.rig.devices[0], setup.rig.memory_gb[0]
    left_bytes = usable_bytes(lead, size_gb, "windows")
    if lead.kind != "discrete":
        return f"Windows is taken to let the GPU use {left_bytes / GIB:,.3g} of the {size_gb:g} GB."
    if kept_bytes := usable_bytes(lead, size_gb) - left_bytes:
        return f"Windows is taken to keep about {in_gib(kept_bytes)} of a card for its desktop and driver."
    return ""

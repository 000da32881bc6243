"""What a veteran holds against a set-up. The discounts are judgements, not measurements."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from tokcast.models.answer import EvidenceLevel
from tokcast.models.engines.support import BACKEND_NAMES
from tokcast.models.explain import Forecast
from tokcast.models.guide import quality
from tokcast.models.guide.cost import parts
from tokcast.models.guide.prices import Price
from tokcast.models.guide.quality import choice
from tokcast.models.guide.shapes import Wait
from tokcast.models.guide.terms import turn_s

USABLE_TPS = quality.USABLE_TPS["chat"]
# Past about these speeds, more is hardly felt.
_AMPLE_DECODE_TPS, _AMPLE_PREFILL_TPS = 150, 6000
_MOST_CARDS_W = 1500  # with the rest of the PC, more trips a 15 A household circuit at 120 V
_LARGE_SUPPLY_FROM_W = 550
_MOST_CARDS = {"Intel": 1, "AMD": 2}  # that desktop software is known to drive well together
_ROOMY_CONTEXT = choice.WANTED_CONTEXT["chat"]  # what a buyer who states none will soon want
_SUPPORTED_FROM_YEAR = 2020


class Reservation(NamedTuple):
    """Why an option wins nothing."""

    tag: str
    text: str


class Drawback(NamedTuple):
    """`share` is what remains of a set-up's worth."""

    share: float
    text: str
    is_caution: bool = True  # false where an option's other fields say it already


NOT_MEASURED = Reservation(
    "Not measured", "Nobody has measured a set-up like it, so its speed is extrapolated."
)
OUT_OF_STOCK = Reservation("Out of stock", "It was out of stock at this price.")
DOUBTFUL_PRICE, HARD_TO_BUILD, IMMATURE = "Doubtful price", "Hard to build", "Immature software"


def evidence_level(forecast: Forecast) -> EvidenceLevel:
    """As its prediction will give it."""
    return forecast.artifact.runs.nearest(forecast.case.run_key()).level


def _cards_w(forecast: Forecast) -> float:
    setup = forecast.case.setup
    return sum(parts.cards_w(device, 1, setup.overrides.power_limit_w) for device in setup.rig.devices)


def _of_several_cards(forecast: Forecast) -> Reservation | None:
    rig = forecast.case.setup.rig
    device = rig.lead
    if rig.count == 1 or device.kind != "discrete" or device.segment == "datacenter":
        return None
    if rig.count > _MOST_CARDS.get(device.vendor, rig.count):
        text = f"It takes {rig.count} {device.vendor} cards, and the software that joins them is immature."
        return Reservation(IMMATURE, text)
    if (watts := _cards_w(forecast)) > _MOST_CARDS_W:
        text = f"Its cards are rated at {watts:,.0f} W, which is more than one power supply or socket gives."
        return Reservation(HARD_TO_BUILD, text)
    return None


def reservations(
    forecast: Forecast, price_doubt: str | None = None, price: Price | None = None
) -> list[Reservation]:
    found = [OUT_OF_STOCK] if price and not price.in_stock else []
    if evidence_level(forecast) == "extrapolated":
        found.append(NOT_MEASURED)
    if price_doubt:
        found.append(Reservation(DOUBTFUL_PRICE, price_doubt))
    if reservation := _of_several_cards(forecast):
        found.append(reservation)
    return found


def _of_software(forecast: Forecast) -> list[Drawback]:
    setup, found = forecast.case.setup, []
    device, backend = setup.rig.lead, BACKEND_NAMES.get(setup.backend)
    if device.vendor == "Intel" and backend:
        found.append(Drawback(0.8, f"It runs on {backend}, and Intel's software is the least mature."))
    elif device.vendor == "AMD" and backend:
        found.append(Drawback(0.92, f"It runs on {backend}, which takes more setting up than CUDA."))
    if (year := device.release_year) and year < _SUPPORTED_FROM_YEAR:
        found.append(Drawback(0.7, f"It dates from {year}: check that current drivers still support it."))
    if setup.split == "tensor" and setup.engine.rules.offloads:
        text = "The speed needs a tensor split, which llama.cpp calls experimental, and fast PCIe slots."
        found.append(Drawback(0.88 if setup.rig.count == 2 else 0.75, text))
    if setup.overrides.usable_memory_gb:
        left_gb = setup.rig.memory_gb[0] - setup.overrides.usable_memory_gb
        text = f"It fits only with the GPU's memory limit raised, which leaves {left_gb:g} GB for all else."
        found.append(Drawback(0.87, text))
    return found


def _of_building(forecast: Forecast) -> list[Drawback]:
    rig, found = forecast.case.setup.rig, list[Drawback]()
    if rig.lead.kind != "discrete":
        return found
    watts = _cards_w(forecast)
    supply = parts.supply_name(parts.supply_w(watts))
    if rig.lead.segment == "datacenter":
        text = "A datacenter part needs a server's airflow, and a module needs a server's board."
        found.append(Drawback(0.8 * 0.95 ** (rig.count - 1), text))
    elif rig.count > 2:
        text = f"{rig.count} cards need a workstation board or risers, an open frame and {supply}."
        found.append(Drawback(0.55, text))
    elif rig.count == 2:
        text = f"Two cards need two slots with room for air between them, and {supply}."
        found.append(Drawback(0.85 if watts >= _LARGE_SUPPLY_FROM_W else 0.89, text))
    elif watts >= _LARGE_SUPPLY_FROM_W:
        found.append(Drawback(0.97, f"It needs {supply}, and a well-cooled case."))
    return found


def drawbacks(forecast: Forecast, price: Price | None = None) -> list[Drawback]:
    """The gravest first."""
    found, fit = _of_software(forecast) + _of_building(forecast), forecast.fit
    if fit.verdict == "offload":
        text = "Part of the model stays in the PC's RAM, so the speed depends on that RAM and the CPU."
        found.append(Drawback(0.9, text, False))
    elif fit.verdict == "tight":
        text = "It fits with under 5% of memory to spare, so it may not fit if the GPU also drives a display."
        found.append(Drawback(0.94, text))
    setup = forecast.case.setup
    is_short = fit.max_context < min(_ROOMY_CONTEXT, setup.trained_context or _ROOMY_CONTEXT)
    if is_short and fit.verdict != "offload" and not setup.overrides.context:
        share = 0.6 if 2 * fit.max_context < _ROOMY_CONTEXT else 0.91
        found.append(Drawback(share, f"It has room for a context of only {fit.max_context:,} tokens."))
    if price and price.condition == "used":
        found.append(Drawback(0.96, "It is bought used, so it may have no warranty.", False))
    return sorted(found)


def discounted(forecast: Forecast, turn: Wait, against: Iterable[Drawback], patience: float = 1) -> float:
    """Turns a second at the cautious end, with diminishing returns, less what its drawbacks take off.

    A buyer with more `patience` is content with speeds that many times lower.
    """
    work = forecast.resolved
    unfelt_s = max(work.output_tokens, 1) / _AMPLE_DECODE_TPS + work.prompt_tokens / _AMPLE_PREFILL_TPS
    return math.prod(drawback.share for drawback in against) / (turn.high + patience * unfelt_s)


def merit(forecast: Forecast, price: Price | None = None) -> float:
    return discounted(forecast, turn_s(forecast), drawbacks(forecast, price))

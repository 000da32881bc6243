"""The machines that a question about traffic covers, and the other sizes of each."""

import math
from collections.abc import Iterator
from contextlib import suppress

from tokcast.models.answer import Caveat
from tokcast.models.errors import InputError
from tokcast.models.guide.cost.rentals import rentals
from tokcast.models.guide.crowd import Crowd
from tokcast.models.guide.machines import listed_machines, match_of
from tokcast.models.guide.shapes import RENTABLE, CapacityRequest
from tokcast.models.names import Names
from tokcast.models.predictor import Predictor
from tokcast.models.repeats import repeatable
from tokcast.models.request import Request
from tokcast.models.resolve.host import host_fields
from tokcast.models.resolve.parallel import CARDS_PER_NODE
from tokcast.models.units import GIB

MOST_COMPARED = 20
OLDEST_RENTED_YEAR = 2020  # vLLM's current package has dropped some older cards, and they lack BF16
_ONE_TO_A_HOST = ("gh200",)  # each comes with its own processor
_SIZES = (1, 2, 4, CARDS_PER_NODE)
_OF_ONE_DEVICE = ("bandwidth_gbs", "fp16_tflops", "device_memory_gb", "usable_memory_gb", "power_limit_w")


def rentable_ids(names: Names) -> list[str]:
    """A marketplace's price is one host's on one day, which is too thin to plan a service on."""
    offered = (id_ for id_, offers in rentals().items() if any(offer.kind == "on-demand" for offer in offers))
    return [id_ for id_ in offered if (names.catalogue.devices[id_].release_year or 0) >= OLDEST_RENTED_YEAR]


def _several_in(text: str, names: Names, notes: list[str]) -> list[str]:
    """The machines of a `device` that is a list, such as "H100, A100" or "3090 vs 5090"."""
    said: list[str] = []
    texts = listed_machines([text], names, said)
    matches = [match_of(names, each) for each in texts] if len(texts) > 1 else [None]
    if not all(match and match.units[0].device.kind != "cpu" for match in matches):
        return []
    note = f"`device` was read as {len(texts)} machines to compare. Join the cards of one machine with `+`."
    notes += said or [Caveat(note)]
    return texts


def compared_devices(ask: CapacityRequest, names: Names, notes: list[str]) -> tuple[list[str], list[str]]:
    """Those that were named and those that are added as rentable. Neither has any for one machine."""
    texts = listed_machines(ask.devices, names, notes)
    if texts:
        texts = [ask.device, *texts] if ask.device else texts
    elif ask.device:
        texts = [RENTABLE] if ask.device.lower() == RENTABLE else _several_in(ask.device, names, notes)
    elif not (ask.cpu or (ask.bandwidth_gbs and ask.device_memory_gb)):
        texts = [RENTABLE]
    named = list(dict.fromkeys(text for text in texts if text.lower() != RENTABLE))
    if len(named) > MOST_COMPARED:
        raise InputError("devices", f"At most {MOST_COMPARED} machines are compared, not {len(named):,}.")
    return named, rentable_ids(names) if any(text.lower() == RENTABLE for text in texts) else []


def shared_prefix(ask: CapacityRequest) -> int:
    """A depth that only fills the context is each request's own."""
    shared, depth = ask.shared_prefix_tokens, ask.depth
    if shared and depth is not None and shared > depth:
        raise InputError("shared_prefix_tokens", f"The prefix is a part of `depth`, which is only {depth:,}.")
    return (depth or 0) if shared is None else shared


def workload(ask: CapacityRequest, compares: bool, notes: list[str]) -> Request:
    """The request that every machine gets."""
    changes: dict[str, object] = {}
    if ask.depth is None and ask.shared_prefix_tokens:
        changes["depth"] = ask.shared_prefix_tokens
    if compares:
        if ask.own_runs:
            raise InputError(
                "own_runs", "Own runs describe one machine, so they cannot go with a comparison."
            )
        dropped = [name for name in (*_OF_ONE_DEVICE, "price_per_hour") if getattr(ask, name) is not None]
        notes += [Caveat(f"`{name}` is ignored, because it holds for only one device.") for name in dropped]
        changes |= dict.fromkeys(_OF_ONE_DEVICE)
    return repeatable(ask.request(**changes))


def other_sizes(
    predictor: Predictor, crowd: Crowd, most: float = math.inf, least: int = 1
) -> Iterator[Crowd]:
    """Its device alone, and in twos, fours and eights. Two servers are tried only if one holds nothing."""
    setup, request = crowd.alone.case.setup, crowd.request
    rig = setup.rig
    is_card = setup.on_cards and rig.lead.segment != "laptop" and rig.lead.id in predictor.catalogue.devices
    if (
        not is_card
        or rig.lead.id.startswith(_ONE_TO_A_HOST)
        or rig.mixed
        or request.own_runs
        or setup.refusal
    ):
        return
    fields = {**host_fields(setup), "device": rig.lead.id}
    fields["device_memory_gb"] = None if rig.lead.memory_gb == rig.memory_gb[:1] else rig.memory_gb[0]
    fields["split"] = None if request.split in ("data", "none") else request.split
    weights_gb, fits = setup.weights.file_bytes / GIB, False
    for count in (*_SIZES, 2 * CARDS_PER_NODE):
        if count > most or (count > CARDS_PER_NODE and (fits or rig.lead.segment != "datacenter")):
            return
        if count == rig.count and setup.replicas == 1:
            fits |= crowd.alone.case.runs
        elif count >= least and count * rig.memory_gb[0] > weights_gb:
            with suppress(InputError):  # such as heads that do not divide
                sized = Crowd(predictor, request.replace(**fields, device_count=count if count > 1 else None))
                if sized.alone.fit.verdict in ("fits", "tight"):
                    fits = True
                    yield sized

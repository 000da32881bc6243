"""Which chips of a described machine run the model, and which are its host or the same chip named again."""

import re
from typing import NamedTuple

from tokcast.models.answer import Caveat
from tokcast.models.catalogue import Device
from tokcast.models.errors import InputError
from tokcast.models.names import products
from tokcast.models.names.device_words import is_integrated
from tokcast.models.names.machine.description import SEPARATORS, Description, Part
from tokcast.models.names.machine.grouping import add_implied
from tokcast.models.names.machine.lookup import Lookup, chip_name
from tokcast.models.names.machine.words import LAPTOP_BRANDS
from tokcast.models.names.text import quoted, word_set

_LAPTOP_WORDS = word_set("laptop notebook mobile")
_DESKTOP_CPU = re.compile(r"\d{4}(?:x|x3d|kf?|ks|f|wx)\b|\d{3}kf?\b|epyc|threadripper")
_LAPTOP_CPU = re.compile(r"\d(?:h[skx]?|hx3d|u)\b|\bhx ?3\d\d")
_SCREEN_INCHES = re.compile("1[3-8]")
_INTEGRATED_LINES = word_set("uhd iris adreno mali")


class Roles(NamedTuple):
    running: list[Part]
    host: Part | None
    usual: dict[Part, Device]  # what each name means before its size is known
    instance: products.Instance | None


def assign_roles(lookup: Lookup) -> Roles:
    found, product = lookup.found, lookup.product
    instance = _add_instance(lookup)
    if product and not product.is_apple and all(part.kind == "cpu" for part in found.parts):
        add_implied(found, Part("product", lookup.product_at, lookup.product_at, [product.name]), [])
    _check_one_machine(lookup)
    _put_card_in_its_laptop(lookup)
    usual = {part: device for part in list(found.parts) if (device := _usual(lookup, part))}
    cpu = _processor(lookup, usual)
    gpus = _distinct(lookup, {part: device for part, device in usual.items() if device.kind != "cpu"})
    if lookup.field == "cpu":
        running = [cpu] if cpu else [part for part in gpus if usual[part].kind != "discrete"]
        if not running:
            raise lookup.not_listed(found.parts[0])
        return Roles(running, None, usual, instance)
    if not gpus:
        assert cpu
        return Roles([cpu], None, usual, instance)
    return Roles(_in_use(lookup, gpus, usual), cpu, usual, instance)


def _add_instance(lookup: Lookup) -> products.Instance | None:
    """A cloud instance names its GPUs by itself."""
    found, listed = lookup.found, products.instances()
    for at in found.places_of("instance")[:1]:
        text = found.pieces[at].text
        if instance := listed.get(products.instance_key(text)):
            device = lookup.devices[instance.device]
            part = Part("entry", at, at, [instance.device])
            add_implied(found, part, [other for other in found.parts if device in other.known])
            part.count = instance.devices * (1 if part.count in (None, instance.devices) else part.count or 0)
            has = f"{instance.devices}x {device.name} and {instance.ram_gb:,g} GB of RAM"
            lookup.notes.append(f"{instance.provider}'s {instance.name} was taken to have {has}.")
            return instance
        if not found.parts:
            family = products.instances_like(text)
            message = f"{quoted(found.typed(at, at))} is not a listed cloud instance. Name its chips."
            raise lookup.refusal(message, (found.replaced(at, at, name) for name in family))
        lookup.notes.append(
            f"{quoted(found.typed(at, at))} is not a listed cloud instance, so its RAM is not known."
        )
    return None


def _check_one_machine(lookup: Lookup) -> None:
    found, text = lookup.found, quoted(lookup.found.text)
    if not found.parts:
        if lookup.product:
            raise lookup.which_chip(f"{text} does not say which chip it has.")
        words = found.places_of("word")
        is_vague = found.of_kind("laptop", "desktop") or (found.pieces and not set(words) & set(found.unread))
        if is_vague and lookup.field == "device":
            example = "RTX 4070 or M4 Pro"
            raise lookup.refusal(
                f"{text} does not say which GPU or chip it has. Add its name, such as {example}."
            )
        raise lookup.not_listed(Part("card", words[0], words[-1], []) if words else None)
    for at in found.places_of("either"):
        if found.parts[0].last < at < found.parts[-1].first:
            piece = found.pieces[at]
            sides = found.text[: piece.start].strip(), found.text[piece.end :].strip()
            raise InputError(
                lookup.field, f"{text} names more than one machine. Ask about one at a time.", sides
            )


def _put_card_in_its_laptop(lookup: Lookup) -> None:
    found, product = lookup.found, lookup.product
    if found.of_kind("desktop") or (product and not product.is_laptop):
        return
    is_said = any(piece.text in _LAPTOP_WORDS for piece in found.pieces)
    if not is_said and any(part.kind == "cpu" and _DESKTOP_CPU.search(part.name) for part in found.parts):
        return
    is_certain = is_said or bool(product or found.of_kind("laptop", "screen"))
    why = "The machine is a laptop" if is_certain else _laptop_hint(found)
    cards = (part for part in found.parts if any(device.kind == "discrete" for device in part.known))
    if not why or (card := next(cards, None)) is None:
        return
    usual = lookup.candidates(card)
    if (usual and usual.devices[0].segment == "laptop") or (card.count or 1) > 1:
        return
    card.extras.append("laptop")
    if laptop := lookup.candidates(card):
        note = f"{why}, so its GPU was taken to be the {laptop.devices[0].name}."
        note += " For a desktop card, add eGPU or desktop to the name."
        if not is_said:
            lookup.notes.append(note if is_certain else Caveat(note))
        return
    card.extras.pop()
    if usual and is_certain:
        message = f"No laptop has the {usual.devices[0].name}. If it is outside the laptop, add eGPU."
        raise lookup.refusal(message, [f"{found.text} eGPU", *lookup.renamings(card, f"{card.name} laptop")])


def _laptop_hint(found: Description) -> str:
    if any(part.kind == "cpu" and _LAPTOP_CPU.search(part.name) for part in found.parts):
        return "The processor is a laptop's"
    for at in (at for at in found.places_of("word") if found.pieces[at].text in LAPTOP_BRANDS):
        clause = found.clause(at)
        if any(part.kind == "card" and part.first in clause for part in found.parts):
            return f"{quoted(found.typed(at, at))} is most often a laptop"
    # An unlisted line's name with a screen's size: `Foobook 16`.
    for at in found.unread:
        if _SCREEN_INCHES.fullmatch(found.pieces[at].text) and at - 1 in found.unread:
            return f"{quoted(found.typed(at - 1, at))} reads like a laptop's name"
    return ""


def _usual(lookup: Lookup, part: Part) -> Device | None:
    """None for a chip that is not listed, where it is plainly not what runs the model."""
    found = lookup.found
    if candidates := lookup.candidates(part):
        # A bare number may fit a processor too. It is one in `cpu`, and after a card, as in `3060 + 7600`.
        follows_a_card = any(other.kind == "card" and other.first < part.first for other in found.parts)
        if (
            part.kind == "card"
            and candidates.devices[-1].kind == "cpu"
            and (follows_a_card or lookup.field == "cpu")
        ):
            part.kind = "cpu"
            return candidates.devices[-1]
        return candidates.devices[0]
    others = [other for other in found.parts if other is not part]
    if part.kind == "cpu" and any(other.kind != "cpu" for other in others):
        if all(other.kind in ("card", "cpu") for other in others):
            typed = quoted(found.typed(part.first, part.last))
            lookup.notes.append(f"Host CPU {typed} is not in the catalogue: a typical desktop is assumed.")
    else:
        # `AMD Radeon Graphics` beside another chip is a processor's own GPU. `RTX 6090` is a card.
        may_be_a_card = re.search(r"\d{3}", part.name) and not _INTEGRATED_LINES & set(part.words)
        if not others or may_be_a_card or found.of_kind("join"):
            raise lookup.not_listed(part)
        found.unread += range(part.first, part.last + 1)
    found.parts.remove(part)
    return None


def _processor(lookup: Lookup, usual: dict[Part, Device]) -> Part | None:
    found = lookup.found
    cpus = [part for part, device in usual.items() if device.kind == "cpu"]
    numbered = {usual[part] for part in cpus if re.search(r"\d{4}", part.name)}
    if len(numbered) > 1:
        raise InputError(lookup.field, f"{quoted(found.text)} names different processors for one machine.")
    if len(cpus) > 1 and found.has_between(cpus[0].last, cpus[-1].first, "join"):
        cpus[0].count = sum(part.count or 1 for part in cpus)
    return cpus[0] if cpus else None


def _distinct(lookup: Lookup, usual: dict[Part, Device]) -> list[Part]:
    parts: list[Part] = []
    for part in usual:
        if twin := next((each for each in parts if _is_repeat(lookup, each, part, usual)), None):
            twin.count = twin.count or part.count
            twin.extras += part.extras if part.kind == twin.kind == "apple" else []
        else:
            parts.append(part)
    return parts


def _is_repeat(lookup: Lookup, first: Part, second: Part, usual: dict[Part, Device]) -> bool:
    """As in `Radeon 8060S (Ryzen AI Max+ 395)`. The same words twice are two devices."""
    found = lookup.found
    if found.has_between(first.last, second.first, "join") and not first.name.endswith("+"):
        return False
    if first.kind == second.kind == "chip" and first.name != second.name:
        return lookup.product is not None or usual[first].vendor == usual[second].vendor
    if first.kind == second.kind == "apple" and chip_name(usual[first]) == chip_name(usual[second]):
        return True  # About This Mac names it twice
    if usual[first] is not usual[second]:
        return False
    is_remark = "(" in found.text[found.pieces[first.last].end : found.pieces[second.first].start]
    is_list = first.name == second.name or found.has_between(first.last, second.first, *SEPARATORS)
    spells_out_an_id = first.kind == "entry" and second.kind != "entry"
    return is_remark or spells_out_an_id or not is_list


def _in_use(lookup: Lookup, gpus: list[Part], usual: dict[Part, Device]) -> list[Part]:
    """A parts list names the processor's own GPU beside the card, and nobody runs a model on both."""
    found = lookup.found
    idle = [part for part in gpus if is_integrated(usual[part])]
    if len(idle) < len(gpus) and found.describes_a_host:
        lookup.notes += [f"The integrated {usual[part].name} is taken to be unused." for part in idle]
        gpus = [part for part in gpus if part not in idle]
    if found.of_kind("cpu_only") and (cores := f"cpu-{usual[gpus[0]].id}") in lookup.devices:
        gpus[0].kind, gpus[0].words, gpus[0].extras = "entry", [cores], []
        usual[gpus[0]] = lookup.devices[cores]
    return gpus

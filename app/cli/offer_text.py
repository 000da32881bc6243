"""One machine to buy, in a few lines at a terminal: what it costs, how it runs, and its command."""

from collections.abc import Collection, Iterator

from pydantic import BaseModel
from rich.console import Console

from tokcast.app.cli.flags import with_flags
from tokcast.app.cli.guide_text import paragraph, print_command, print_warnings
from tokcast.app.cli.output import duration
from tokcast.app.publish.cells import is_batched, settings
from tokcast.app.publish.costs import adds_to_price, whole
from tokcast.app.publish.words import about, counted, joined, speed, tps
from tokcast.models.guide.prices import money
from tokcast.models.guide.shapes import BudgetTier, Cost, Option

Offer = Option | BudgetTier

_LABEL_CHARS = 10


def _sum(price: Cost) -> str:
    """How the total is made up, where it is more than one thing."""
    parts = [f"{price.count} x " * (price.count > 1) + money(price.unit_amount, price.currency)]
    extras = (("PC", price.pc_amount), ("RAM", price.ram_amount))
    parts += [f"{money(amount, price.currency)} {what}" for what, amount in extras if amount]
    estimate = ", partly estimated" * price.estimated
    return f"{' + '.join(parts)}{estimate}; " if len(parts) > 1 or price.count > 1 else ""


def _price(offer: Offer) -> Iterator[str]:
    price, system = offer.price, offer.system
    if price:
        product = f" ({price.product})" if price.what == "machine" and price.product else ""
        yield f"{offer.name}{product}, {money(price.amount, price.currency)}: {_sum(price)}{price.label}."
    if offer.not_included:
        yield f"Not in the price: {joined(offer.not_included, len(offer.not_included))}."
    if system and adds_to_price(system, price):
        total = whole(system.amount, system.currency, system.estimated).replace("~", "an estimated ")
        yield f"The whole system is {total}."


def _speed(offer: Offer, has_turn: bool, said: Collection[str]) -> Iterator[str]:
    prediction = offer.prediction
    if not prediction or not prediction.decode_tps:
        return
    decode, prefill, is_batch = prediction.decode_tps, prediction.prefill_tps, is_batched([prediction])
    if is_batch or not any(f"{speed(decode)} tok/s ({tps(decode.low)} to" in text for text in said):
        yield f"Decodes at {about(decode)}{' for each sequence' * is_batch}."
    if prefill:
        yield f"Reads a prompt at {about(prefill)}."
    if has_turn and isinstance(offer, Option) and offer.turn_s:
        wait = duration(offer.turn_s.value * 1e3)
        if is_batch or not any(f"reply in {wait}" in text for text in said):
            yield f"A whole reply takes {wait}{', leaving out queueing' * is_batch}."


def software(offer: Offer) -> str:
    if not (prediction := offer.prediction):
        return ""
    engine = " on ".join(filter(None, [offer.engine, offer.backend])) or prediction.resolved.engine
    changes, layers = settings(offer.tuned, offer.engine or ""), prediction.fit.cpu_moe_layers
    tuned = f", with {joined(changes, len(changes))}" * bool(changes)
    where = f" The experts of {counted(layers, 'layer')} stay in host RAM." * bool(layers)
    return f"{prediction.resolved.quant} in {engine}{tuned}.{where}"


def labelled(out: Console, label: str, text: str, schema: type[BaseModel]) -> None:
    if text:
        paragraph(out, with_flags(text, schema), f"  {label:<{_LABEL_CHARS}}")


def print_offer(
    out: Console,
    offer: Offer,
    schema: type[BaseModel],
    said: Collection[str],
    has_turn: bool = False,
    is_whole: bool = False,
    is_brief: bool = False,
) -> None:
    """`said` is the text that the report has higher up. `is_brief` leaves out running costs and notes."""

    higher = " ".join(said).lower()

    def unsaid(lines: Collection[str]) -> list[str]:
        return [line for line in dict.fromkeys(lines) if line.lower().rstrip(".") not in higher]

    labelled(out, "Price", " ".join(_price(offer)), schema)
    if is_whole and offer.system and len(offer.system.parts) > 1:
        currency = offer.system.currency
        parts = (
            f"{p.name}, {whole(p.amount, currency)}{' (estimate)' * p.estimate}" for p in offer.system.parts
        )
        labelled(out, "Parts", f"{'; '.join(parts)}.", schema)
    labelled(out, "Speed", " ".join(_speed(offer, has_turn, said)), schema)
    labelled(out, "Software", software(offer), schema)
    if not is_brief and (running := offer.running):
        labelled(out, "Power", f"{running.summary} {running.roughness * is_whole}".strip(), schema)
        labelled(out, "Renting", running.rental.summary if running.rental else "", schema)
    labelled(out, "Caution", " ".join(unsaid(offer.reservations)), schema)
    if not is_brief:
        labelled(
            out, "Note", " ".join(unsaid([n for n in offer.notes if n not in offer.reservations])), schema
        )
    print_warnings(out, unsaid(offer.prediction.warnings) if offer.prediction else (), schema, "  ")
    if offer.price and offer.price.url:
        print_command(out, offer.price.url, "  ")

"""A page's own prices, in a form that fits a query string or an HTML attribute:

RTX 3090=750 used 2026-12 https://shop.example/3090; M4 Max 64GB=2699
"""

import re
from functools import lru_cache
from typing import Any, TypeVar

from tokcast.models.errors import InputError
from tokcast.models.guide.price_cells import priced_as, read_amount, read_device, settle_currency, split_money
from tokcast.models.guide.prices import Price, PriceBook, is_shop_link
from tokcast.models.guide.shapes import Priced
from tokcast.models.names import Names
from tokcast.models.names.text import quoted
from tokcast.models.sniffing import read_date
from tokcast.models.work import checkpoint

Asked = TypeVar("Asked", bound=Priced)

MAX_PAGE_PRICES = 500
_WORDS = {
    **dict.fromkeys(("new", "used"), "condition"),
    **dict.fromkeys(("street", "launch"), "kind"),
    **dict.fromkeys(("card", "machine"), "what"),
}
_FORM = "Write `RTX 3090=750 used 2026-12 https://shop.example/a`, with `;` between prices."


def _price(entry: str, currency: str, names: Names, guesses: list[str]) -> Price:
    name, _, rest = entry.partition("=")
    if not (name.strip() and rest.strip()):
        raise InputError("", _FORM)
    amount, *words = rest.split()
    figure, sign = split_money(amount)
    details: dict[str, Any] = {}
    for word in words:
        if field := _WORDS.get(word.lower()):
            value = word.lower()
        elif re.fullmatch("[A-Z]{3}", word):
            field, value = "currency", word
        elif re.fullmatch(r"\d{4}-\d\d(-\d\d)?", word):
            field, value = "date", read_date(word)
        elif is_shop_link(word):
            field, value = "url", word
        elif ":" in word or "/" in word:
            raise InputError("", f"{quoted(word)} is not a date like 2026-12, or an http or https link.")
        else:
            raise InputError("", f"{quoted(word)} is not understood. {_FORM}")
        if details.setdefault(field, value) != value:
            raise InputError("", f"The {field} is given twice.")
    details["currency"] = settle_currency([sign, details.get("currency", "")], currency)
    device, memory_gb = read_device(name.strip(), None, names, guesses)
    details.setdefault("what", priced_as(name.strip(), device, names))
    return Price(device.id, memory_gb, read_amount(figure, details["currency"]), origin="page", **details)


def parse_prices(text: str, currency: str, names: Names, guesses: list[str]) -> list[Price]:
    """A price with no currency of its own is in `currency`."""
    entries = [entry.strip() for entry in re.split("[;\n]", text) if entry.strip()]
    if len(entries) > MAX_PAGE_PRICES:
        raise InputError("prices", f"Give at most {MAX_PAGE_PRICES} prices.")
    prices = []
    for entry in entries:
        checkpoint()
        try:
            prices.append(_price(entry, currency, names, guesses))
        except InputError as error:
            message = f"In {quoted(entry)}: {error.problems[0].message}"
            raise InputError("prices", message, error.problems[0].suggestions) from None
    return prices


@lru_cache(maxsize=16)
def _page_book(book: PriceBook, text: str, currency: str, names: Names) -> tuple[PriceBook, list[str]]:
    """A page sends the same prices with every question, and the market is cached by the book."""
    notes: list[str] = []
    prices = parse_prices(text, currency, names, notes)
    if others := sorted({price.currency for price in prices} - {currency}):
        notes.append(f"Your prices in {', '.join(others)} are not used, because `currency` is {currency}.")
    return book.extended(prices), notes


def with_page_prices(book: PriceBook, ask: Priced, names: Names, notes: list[str]) -> PriceBook:
    if not ask.prices:
        return book
    book, guesses = _page_book(book, ask.prices, ask.currency, names)
    notes += guesses
    return book


def in_own_currency(book: PriceBook, ask: Asked, names: Names, notes: list[str]) -> tuple[PriceBook, Asked]:
    """The book with the request's prices, and the request in the currency that its answer is to be in."""
    return with_page_prices(book, ask, names, notes), ask

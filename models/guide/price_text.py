"""A page's own prices, in a form that fits a query string or an HTML attribute:

RTX 3090=750 used 2026-12 https://shop.example/3090; M4 Max 64GB=2.699,00 €

A price sheet that is pasted in their place is read as a file would be.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from tokcast.models.answer import Caveat
from tokcast.models.errors import InputError
from tokcast.models.guide.amounts import currency_of, read_amount, settle_currency, split_money
from tokcast.models.guide.price_cells import priced_as, read_device
from tokcast.models.guide.price_sheet import currencies_in, read_prices
from tokcast.models.guide.price_table import NoHeaderError, Table, find_table
from tokcast.models.guide.prices import Price, PriceBook, best_price, is_shop_link, money, shipped_prices
from tokcast.models.guide.shapes import Priced
from tokcast.models.names import Names
from tokcast.models.names.text import quoted, worded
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
_SLIP_FACTOR = 8  # a misplaced decimal mark is ten or more, and no bargain is
_MOST_SLIPS = 3


class _Entry(NamedTuple):
    text: str
    name: str
    figure: str
    signs: list[str]
    details: dict[str, Any]


@contextmanager
def _in_entry(text: str) -> Iterator[None]:
    checkpoint()
    try:
        yield
    except InputError as error:
        message = f"In {quoted(text)}: {error.problems[0].message}"
        raise InputError("prices", message, error.problems[0].suggestions) from None


def _detail(word: str) -> tuple[str, str] | None:
    if field := _WORDS.get(word.lower()):
        return field, word.lower()
    if re.fullmatch(r"\d{4}-\d\d(-\d\d)?", word):
        return "date", read_date(word)
    if is_shop_link(word):
        return "url", word
    if "/" in word or re.search(":(?!-)", word):
        raise InputError("", f"{quoted(word)} is not a date like 2026-12, or an http or https link.")
    return None


def _entry(text: str) -> _Entry:
    """The amount may hold spaces, so it is the first run of words that are nothing else."""
    name, _, rest = text.partition("=")
    amount: list[str] = []
    signs: list[str] = []
    details: dict[str, Any] = {}
    is_past_amount = False
    for word in rest.split():
        if detail := _detail(word):
            is_past_amount = bool(amount)
            if details.setdefault(*detail) != detail[1]:
                raise InputError("", f"The {detail[0]} is given twice.")
        elif re.fullmatch("[A-Z]{3}", word):
            signs.append(word)
        elif "=" in word or is_past_amount or re.fullmatch(r"[^\W\d]{8,}", word):
            raise InputError("", f"{quoted(word)} is not understood. {_FORM}")
        else:
            amount.append(word)
    if not (name.strip() and amount):
        raise InputError("", _FORM)
    figure, sign = split_money(" ".join(amount))
    return _Entry(text, name.strip(), figure, [sign, *signs], details)


def _entries(text: str) -> list[_Entry]:
    texts = [entry.strip() for entry in re.split("[;\n]", text) if entry.strip()]
    if len(texts) > MAX_PAGE_PRICES:
        raise InputError("prices", f"Give at most {MAX_PAGE_PRICES} prices.")
    entries = []
    for each in texts:
        with _in_entry(each):
            entries.append(_entry(each))
    return entries


@contextmanager
def _in_sheet() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problem = error.problems[0]
        where = "" if problem.field == "file" else f"In {problem.field}: "
        raise InputError("prices", f"{where}{problem.message}", problem.suggestions) from None


@lru_cache(maxsize=16)
def _sheet(text: str) -> Table | None:
    """The table, if the text has a header row."""
    with _in_sheet():
        try:
            table = find_table(text.encode(errors="replace"))
        except NoHeaderError:
            return None
    if len(table.rows) > MAX_PAGE_PRICES:
        raise InputError("prices", f"Give at most {MAX_PAGE_PRICES} prices.")
    return table


def parse_prices(text: str, currency: str, names: Names, guesses: list[str]) -> list[Price]:
    """A price with no currency of its own is in `currency`."""
    if _sheet(text):
        with _in_sheet():
            rows = read_prices(text.encode(errors="replace"), names, guesses, currency)
        return [replace(price, origin="page") for price in rows]
    prices = []
    for entry in _entries(text):
        with _in_entry(entry.text):
            own = settle_currency(entry.signs, currency)
            device, memory_gb = read_device(entry.name, None, names, guesses)
            details = {"what": priced_as(entry.name, device, names), **entry.details}
            prices.append(
                Price(device.id, memory_gb, read_amount(entry.figure, own), own, origin="page", **details)
            )
    return prices


@lru_cache(maxsize=16)
def _currencies_shown(text: str) -> tuple[str, ...]:
    """A bare `$` follows a dollar that another price names, and is otherwise the US one."""
    if table := _sheet(text):
        return tuple(currencies_in(table))
    shown, bare = [], []
    for entry in _entries(text):
        with _in_entry(entry.text):
            if code := next(filter(None, map(currency_of, entry.signs)), None):
                shown.append(code)
            elif "$" in entry.signs:
                bare.append(entry)
    usual = _commonest(shown)
    return (*shown, *(settle_currency(["$"], usual) for _ in bare))


def _commonest(currencies: Iterable[str]) -> str:
    """In a tie USD, which the shipped prices can join, and then the first given."""
    counts = Counter(currencies)
    return max(counts, key=lambda code: (counts[code], code == "USD"), default="USD")


def _slips(prices: Sequence[Price], names: Names) -> Iterator[Caveat]:
    """A caller's price is ranked whatever it is, but one that looks mistyped is pointed out."""
    for price in prices:
        device = names.catalogue.devices.get(price.device)
        known = device and best_price(shipped_prices().quotes(device, price.memory_gb, price.currency))
        if not (device and known and known.on_sale and known.what == price.what):
            continue
        if not 1 / _SLIP_FACTOR < price.amount / known.amount < _SLIP_FACTOR:
            yours, ours = (money(each.amount, each.currency) for each in (price, known))
            was = f"though it cost {ours} in {known.date}"
            yield Caveat(f"Your {yours} for the {device.name} is used as given, {was}.")


@lru_cache(maxsize=16)
def _page_book(book: PriceBook, text: str, currency: str, names: Names) -> tuple[PriceBook, list[str]]:
    """A page sends the same prices with every question, and the market is cached by the book."""
    notes: list[str] = []
    prices = parse_prices(text, currency, names, notes)
    own = [*book.given, *prices]
    if others := sorted({price.currency for price in own} - {currency}):
        unused = f"Your prices in {worded(others, 'and')} are not used"
        notes.append(Caveat(f"{unused}, because this answer is in {currency} and none is converted."))
    notes += list(_slips(own, names))[:_MOST_SLIPS]
    return book.extended(prices) if prices else book, notes


def with_page_prices(book: PriceBook, ask: Priced, names: Names, notes: list[str]) -> PriceBook:
    if not (ask.prices or book.given):
        return book
    book, guesses = _page_book(book, ask.prices or "", ask.currency, names)
    notes += guesses
    return book


def own_currency(book: PriceBook, ask: Priced) -> str:
    """The stated currency, or else the commonest among the prices that came with the question."""
    if "currency" in ask.model_fields_set:
        return ask.currency
    return _commonest([*_currencies_shown(ask.prices or ""), *(price.currency for price in book.given)])


def in_own_currency(book: PriceBook, ask: Asked, names: Names, notes: list[str]) -> tuple[PriceBook, Asked]:
    """The book with the request's prices, and the request in the currency that its answer is to be in."""
    if (currency := own_currency(book, ask)) != ask.currency:
        ask = ask.replace(currency=currency)
        left_out = "The shipped ones are in USD, and are left out"
        notes.append(Caveat(f"This answer is in {currency}, as your own prices are. {left_out}."))
        text = ask.prices or ""
        if not (_sheet(text) or all(any(entry.signs) for entry in _entries(text))):
            notes.append(Caveat(f"Your prices that name no currency are taken to be in {currency} too."))
    return with_page_prices(book, ask, names, notes), ask

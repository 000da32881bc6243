"""Amounts, currencies and devices as people write them in a price list."""

import re
import unicodedata
from collections.abc import Iterable

from tokcast._released import serve_old_names
from tokcast.models.catalogue import Device
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.guide.machines import match_of, names_host
from tokcast.models.guide.prices import What, sold_as
from tokcast.models.names import Names
from tokcast.models.names.device_words import size_sold
from tokcast.models.names.text import quoted, worded
from tokcast.models.sniffing import shown_mark

_MOST_AMOUNT = 1e12
_SIGNS = {
    **{"US$": "USD", "CA$": "CAD", "C$": "CAD", "AU$": "AUD", "A$": "AUD", "NZ$": "NZD", "HK$": "HKD"},
    **{"S$": "SGD", "R$": "BRL", "€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW", "₽": "RUB", "₺": "TRY"},
    **{"₪": "ILS", "ZŁ": "PLN", "KČ": "CZK", "FR.": "CHF", "EURO": "EUR", "EUROS": "EUR"},
}
# A list, because any three letters would take the "obo" of "750 obo" for a currency.
_CODES = re.compile(
    "AED|ARS|AUD|BDT|BGN|BHD|BRL|CAD|CHF|CLP|CNY|COP|CRC|CZK|DKK|DOP|DZD|EGP|EUR|GBP|GEL|GHS|HKD|HUF|IDR|ILS|"
    "INR|ISK|JOD|JPY|KES|KRW|KWD|KZT|LKR|MAD|MXN|MYR|NGN|NOK|NPR|NZD|OMR|PEN|PHP|PKR|PLN|QAR|RON|RSD|RUB|SAR|"
    "SEK|SGD|THB|TND|TRY|TWD|UAH|USD|UYU|UZS|VND|ZAR"
)
# Signs that several currencies share.
_SHARED_SIGNS = {
    "$": ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN", "ARS", "CLP", "COP"),
    "¥": ("JPY", "CNY"),
    "KR": ("SEK", "NOK", "DKK", "ISK"),
}
_SMALL_UNITS = ("JPY", "KRW", "INR", "HUF", "CLP", "COP", "IDR", "VND", "RUB", "ISK", "TWD", "ARS")
_FIGURE = r"\d(?:[\d.,'\u2019 ]{0,24}\d)?"
_MONEY = re.compile(rf"([^\d.,+-]{{0,6}}?|Fr\.) ?({_FIGURE})(?:[.,]-{{1,2}})? ?([^\d]{{0,6}})")
_SCIENTIFIC = re.compile(r"\d[.,]\d{1,15}E\+\d\d?", re.ASCII | re.IGNORECASE)  # a narrow spreadsheet column
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ])(?:\d{2,3}\1)*\d{3}")
_WITH_CENTS = re.compile(r"(.+)([.,])(\d{1,2}|\d{4,})")
_WITH_THREE_DECIMALS = re.compile(r"(\d{4,}|.+[.,' ]\d{3})([.,])(\d{3})")


def split_money(text: str) -> tuple[str, str]:
    """The figure and the currency sign, which may be empty."""
    plain = " ".join(unicodedata.normalize("NFKC", text).split())
    if _SCIENTIFIC.fullmatch(plain):
        plain = f"{float(plain.replace(',', '.')):.4f}"
    found = _MONEY.fullmatch(plain) if all(char.isascii() for char in plain if char.isdigit()) else None
    if not found or (found[1].strip() and found[3].strip() and "$" not in found[1]):
        raise InputError("price", f"{quoted(text)} is not a price. Write one figure, such as 1299.99.")
    return found[2].replace("\u2019", "'"), (found[3].strip() or found[1].strip()).upper()


def currency_of(sign: str) -> str | None:
    """None for a sign that several currencies share, and for no sign."""
    sign = sign.strip().upper()
    if not sign or sign.rstrip(".") in _SHARED_SIGNS:
        return None
    if sign in _SIGNS or _CODES.fullmatch(sign):
        return _SIGNS.get(sign, sign)
    raise InputError("currency", f"{quoted(sign)} is not a known currency. Use its code, such as USD or EUR.")


def settle_currency(signs: Iterable[str], default: str | None = None) -> str:
    """The one currency that a cell's sign, a column and a header agree on."""
    signs = [sign.strip().upper() for sign in signs if sign.strip()]
    codes = {code for sign in signs if (code := currency_of(sign))}
    shared = [_SHARED_SIGNS[sign.rstrip(".")] for sign in signs if not currency_of(sign)]
    if not codes and default and all(default in users for users in shared):
        return default
    if not codes and "$" in signs:
        codes = {"USD"}
    if len(codes) == 1 and all(codes <= set(users) for users in shared):
        return codes.pop()
    if codes:
        raise InputError("currency", f"{' and '.join(map(quoted, signs))} are different currencies.")
    raise InputError("currency", "The currency is not clear. Give its code, as in 750 USD or in a column.")


def decimal_mark(figures: Iterable[str]) -> str | None:
    """The mark that stands before cents, if the figures show one and only one."""
    mark = shown_mark(found[0] for figure in figures if (found := re.search(_FIGURE, figure)))
    return None if mark == "?" else mark


def read_amount(figure: str, currency: str, mark: str | None = None) -> float:
    """No price has three decimals, so 1.299 is over a thousand unless the list's decimal `mark` says not."""
    whole, cents = figure, "0"
    found = _WITH_CENTS.fullmatch(figure) or _WITH_THREE_DECIMALS.fullmatch(figure)
    if found and found[2] not in found[1]:
        whole, cents = found[1], found[3]
    if whole == figure and (found := re.fullmatch(r"(\d{1,3})([.,])\d{3}", figure)):
        could_be_cents = len(found[1]) == 3 and currency not in _SMALL_UNITS
        if found[2] == mark or (mark is None and could_be_cents):
            message = f"{quoted(figure)} could be read two ways. Leave out the thousands mark."
            raise InputError("price", message)
    if not (whole.isdecimal() or _GROUPED.fullmatch(whole)):
        raise InputError("price", f"{quoted(figure)} is not a number.")
    amount = round(float(f"{re.sub(r'[^0-9]', '', whole) or 0}.{cents}"), 2)
    if not 0 < amount <= _MOST_AMOUNT:
        raise InputError("price", f"{quoted(figure)} is not a price: nothing counts as free.")
    return amount


def read_device(
    text: str, memory_gb: float | None, names: Names, guesses: list[str] | None
) -> tuple[Device, float]:
    """The one device that a price is for, and its memory. Without `guesses`, a guess is an error."""
    try:
        match = names.devices(text, memory_gb)
    except UnknownNameError as error:
        message = f"{quoted(text)} is not a device in the catalogue."
        raise InputError("device", message, error.problems[0].suggestions) from None
    unit, device = match.units[0], match.units[0].device
    if len(match.units) > 1:
        raise InputError("device", f"{quoted(text)} names several devices. Give the price of one.")
    if memory_gb and unit.memory_gb and memory_gb != unit.memory_gb:
        raise InputError("memory_gb", f"{quoted(text)} does not have {memory_gb:g} GB.")
    stated_gb = memory_gb or unit.memory_gb or match.shared_gb
    sizes = worded(device.memory_gb) if device.memory_gb else ""
    if stated_gb is None and len(device.memory_gb) != 1:
        sold = f"is sold with {sizes} GB" if sizes else "has no memory of its own"
        raise InputError("memory_gb", f"The {device.name} {sold}: say how much this price buys.")
    size_gb = size_sold(device, stated_gb) if stated_gb and sizes else stated_gb or device.memory_gb[0]
    if not size_gb:
        raise InputError("memory_gb", f"The {device.name} is sold with {sizes} GB, not {stated_gb:g}.")
    if guesses is not None:
        guesses += match.assumptions
    elif match.assumptions:
        raise InputError("device", f"{match.assumptions[0]} Confirm it by giving the id.", [device.id])
    return device, size_gb


def priced_as(text: str, device: Device, names: Names) -> What:
    """A card that is named with its CPU or RAM is priced with the computer around it."""
    match = match_of(names, text)
    return "machine" if match and names_host(match) else sold_as(device)


serve_old_names(__name__)

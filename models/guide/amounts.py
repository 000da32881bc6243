"""Amounts of money as each currency's users write them."""

import re
import unicodedata
from collections.abc import Iterable

from tokcast.models.errors import InputError
from tokcast.models.names.text import quoted
from tokcast.models.sniffing import shown_mark

_MOST_AMOUNT = 1e12
_SIGNS = {
    **{"US$": "USD", "CA$": "CAD", "C$": "CAD", "AU$": "AUD", "A$": "AUD", "NZ$": "NZD", "HK$": "HKD"},
    **{"S$": "SGD", "R$": "BRL", "€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW", "₽": "RUB", "₺": "TRY"},
    **{"₪": "ILS", "ZŁ": "PLN", "KČ": "CZK", "EURO": "EUR", "EUROS": "EUR"},
    **{"SFR": "CHF", "FR": "CHF", "POUNDS": "GBP", "円": "JPY", "YEN": "JPY", "元": "CNY"},
    **{"RMB": "CNY", "원": "KRW", "FT": "HUF", "LEI": "RON", "TL": "TRY", "₴": "UAH", "฿": "THB", "₱": "PHP"},
    **{"₫": "VND", "RP": "IDR", "RM": "MYR", "NT$": "TWD", "MX$": "MXN", "ZL": "PLN", "РУБ": "RUB"},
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
    "RS": ("INR", "PKR", "LKR", "NPR"),
    "R": ("ZAR",),
    "¥": ("JPY", "CNY"),
    "KR": ("SEK", "NOK", "DKK", "ISK"),
}
_SMALL_UNITS = ("JPY", "KRW", "INR", "HUF", "CLP", "COP", "IDR", "VND", "RUB", "ISK", "TWD", "ARS")
# Where 150.000 is a hundred and fifty thousand, and where it is a price to three decimals.
_GROUPS_WITH_POINTS = ("EUR", "BRL", "DKK", "TRY", "RON", "RSD", "UYU", "NOK", "SEK", "PLN", "CZK", "BGN")
_THREE_DECIMALS = ("BHD", "JOD", "KWD", "OMR", "TND")
_FIGURE = r"\d(?:[\d.,'\u2019 ]{0,24}\d)?"
_MONEY = re.compile(
    rf"([^\d.,+-]{{0,6}}?|[A-Za-z]{{2,3}}\.) ?({_FIGURE})(?:[.,:][-\u2013\u2014]{{1,2}})? ?(\D{{0,6}})"
)
_DOLLARS = re.compile(r"\b(dollars?|bucks)\b", re.IGNORECASE)
_SCALED = re.compile(r"(?<![\d.,])(\d{1,6}(?:[.,]\d{1,2})?) ?k(?![^\W\d])", re.IGNORECASE)  # 2.5k
_SCIENTIFIC = re.compile(r"\d[.,]\d{1,15}E\+\d\d?", re.ASCII | re.IGNORECASE)  # a narrow spreadsheet column
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ])(?:\d{2,3}\1)*\d{3}")
_WITH_CENTS = re.compile(r"(.+)([.,])(\d{1,2}|\d{4,})")
_WITH_THREE_DECIMALS = re.compile(r"(\d{4,}|.+[.,' ]\d{3})([.,])(\d{3})")


def split_money(text: str) -> tuple[str, str]:
    """The figure and the currency sign, which may be empty."""
    plain = " ".join(unicodedata.normalize("NFKC", text).split())
    plain = _SCALED.sub(
        lambda found: f"{float(found[1].replace(',', '.')) * 1000:.0f}", _DOLLARS.sub("$", plain)
    )
    if _SCIENTIFIC.fullmatch(plain):
        plain = f"{float(plain.replace(',', '.')):.4f}"
    found = _MONEY.fullmatch(plain) if all(char.isascii() for char in plain if char.isdigit()) else None
    if not found or (found[1].strip() and found[3].strip() and "$" not in found[1]):
        raise InputError("price", f"{quoted(text)} is not a price. Write one figure, such as 1299.99.")
    before, after = found[1].strip().upper(), found[3].strip().upper()
    sign = settle_currency([before, after]) if before and after else before or after  # $750 CAD
    return found[2].replace("\u2019", "'"), sign


def _plain(sign: str) -> str:
    return unicodedata.normalize("NFKC", sign).strip().upper().removesuffix(".")


def currency_of(sign: str) -> str | None:
    """None for a sign that several currencies share, and for no sign."""
    sign = _plain(sign)
    if not sign or sign in _SHARED_SIGNS:
        return None
    if sign in _SIGNS or _CODES.fullmatch(sign):
        return _SIGNS.get(sign, sign)
    raise InputError("currency", f"{quoted(sign)} is not a known currency. Use its code, such as USD or EUR.")


def settle_currency(signs: Iterable[str], default: str | None = None) -> str:
    """The one currency that a cell's sign, a column and a header agree on."""
    signs = list(filter(None, map(_plain, signs)))
    codes = {code for sign in signs if (code := currency_of(sign))}
    shared = [_SHARED_SIGNS[sign] for sign in signs if not currency_of(sign)]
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
    """Few currencies have three decimals, so 1.299 is over a thousand unless the list's `mark` says not."""
    whole, cents = figure, "0"
    found = _WITH_CENTS.fullmatch(figure) or _WITH_THREE_DECIMALS.fullmatch(figure)
    if found and found[2] not in found[1]:
        whole, cents = found[1], found[3]
    if whole == figure and (found := re.fullmatch(r"(\d{1,3})([.,])\d{3}", figure)):
        groups = currency in _SMALL_UNITS or (found[2] == ".") == (currency in _GROUPS_WITH_POINTS)
        if currency in _THREE_DECIMALS and found[2] == "." and mark != ",":
            whole, cents = figure.split(".")
        elif found[2] == mark or (mark is None and len(found[1]) == 3 and not groups):
            message = f"{quoted(figure)} could be read two ways. Leave out the thousands mark."
            raise InputError("price", message)
    if not (whole.isdecimal() or _GROUPED.fullmatch(whole)):
        raise InputError("price", f"{quoted(figure)} is not a number.")
    amount = round(float(f"{re.sub(r'[^0-9]', '', whole) or 0}.{cents}"), 2)
    if not 0 < amount <= _MOST_AMOUNT:
        raise InputError("price", f"{quoted(figure)} is not a price: nothing counts as free.")
    return amount


def read_money(text: str, currency: str | None = None) -> tuple[float, str | None]:
    """The amount, and the currency if the text names one. `currency` is the one that it must be in."""
    figure, sign = split_money(text)
    named = currency_of(sign)
    if currency and sign and settle_currency([sign], currency) != currency:
        raise InputError("currency", f"{quoted(text)} is not in {currency}, and no amount is converted.")
    is_zero = not figure.strip("0.,")
    return 0.0 if is_zero else read_amount(figure, named or currency or "USD"), named


def read_rate(text: str, currency: str | None = None) -> tuple[float, str | None]:
    """The same for the price of a kWh or a GB, which may well have three decimals: `0,305 €/kWh`."""
    plain = re.sub(r" ?(/|per ) ?(kwh|gb)$", "", text.strip(), flags=re.IGNORECASE)
    figure, _ = split_money(plain)
    is_decimal = re.fullmatch(r"\d+\.\d+|\d+,(\d\d?|\d{4,})|0,\d+", figure)
    amount, named = read_money(plain.replace(figure, "1") if is_decimal else plain, currency)
    return float(figure.replace(",", ".")) if is_decimal else amount, named

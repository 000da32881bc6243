"""The cells of a price list: amounts, devices, dates, sizes and links, as people write them."""

import datetime
import re

from tokcast._released import serve_old_names
from tokcast.models.catalogue import Device
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.guide.amounts import currency_of as currency_of
from tokcast.models.guide.amounts import decimal_mark as decimal_mark
from tokcast.models.guide.amounts import read_amount as read_amount
from tokcast.models.guide.amounts import settle_currency as settle_currency
from tokcast.models.guide.amounts import split_money as split_money
from tokcast.models.guide.machines import match_of, names_host
from tokcast.models.guide.prices import What, sold_as
from tokcast.models.names import Names
from tokcast.models.names.device_words import size_sold
from tokcast.models.names.text import quoted, worded

_SERIAL = re.compile(r"([3-7]\d)[,. ]?(\d{3})(?:[.,]\d+)?", re.ASCII)
_SERIAL_DAY_ZERO = datetime.date(1899, 12, 30)
_SERIAL_YEARS = range(2000, 2100)


def serial_date(text: str) -> str | None:
    """The date that Excel shows as a count of days, such as 46346, when a cell loses its format."""
    if not (found := _SERIAL.fullmatch(text)):
        return None
    date = _SERIAL_DAY_ZERO + datetime.timedelta(days=int(found[1] + found[2]))
    return date.isoformat() if date.year in _SERIAL_YEARS else None


def read_memory_gb(text: str) -> float | None:
    found = re.fullmatch(r"(\d{1,5}(?:[.,]\d{1,2}0*)?) ?(?:gi?b?)?", text.lower())
    size_gb = float(found[1].replace(",", ".")) if found else None
    if text and not size_gb:
        raise InputError("memory_gb", f"{quoted(text)} is not a size in GB.")
    return size_gb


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

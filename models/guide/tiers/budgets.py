"""A list of budgets as people write it, where a comma may part two amounts or group one's thousands."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise

from tokcast.models.errors import InputError
from tokcast.models.guide.amounts import read_money
from tokcast.models.guide.prices import money
from tokcast.models.guide.shapes import MAX_BUDGETS
from tokcast.models.names.text import quoted, worded

_MOST_CHARS = 40 * MAX_BUDGETS
_TOO_MANY = f"Give at most {MAX_BUDGETS} budgets."
_BETWEEN = re.compile(r"[;|/\n\t\[\]]|\b(?:and|or)\b|(?<!\d),(?!-)|,(?![\d-])", re.IGNORECASE)
_SIGN = r"[^\d\s.,+-]{1,7}"
# One amount: its figure, whose marks may be spaces, and a sign on either side.
_AMOUNT = re.compile(rf"(?:{_SIGN} ?)?\d(?:[\d.,'\u2019]| (?=\d{{3}}\b))*(?:-{{1,2}}(?!\d))?(?: ?{_SIGN})*")
_SCALED = re.compile(r"\D*\d{1,2},\d ?k\b\D*", re.IGNORECASE)  # 2,5k
_LAKHS = re.compile(r"\d{1,2}(,\d\d)+,\d{3}")


def _joins(figure: str, mark: str, group: str, currency: str) -> bool:
    """Whether digits after a comma or a space carry on the figure before them."""
    if re.match(r"0\d", group):
        return True
    if re.match(r"\d{3}(?!\d)", group):  # nobody's budget is under 100, so a short lead is its thousands
        return bool(re.fullmatch(r"[1-9]\d?", figure))
    writes_commas = currency == "EUR" or re.search(r"\d[. '\u2019]\d{3}$", figure)
    return bool(mark == "," and re.fullmatch(r"\d\d?", group) and "," not in figure and writes_commas)


def _figures(run: str, currency: str) -> tuple[list[str], bool]:
    """The figures in digits and marks such as `500,1,000`, and whether another reading was likely too."""
    if currency == "INR" and _LAKHS.fullmatch(run):
        return [run], False
    first, *rest = re.split(r"([, ])", run)
    figures = [first]
    for mark, group in zip(rest[::2], rest[1::2], strict=True):
        if _joins(figures[-1], mark, group, currency):
            figures[-1] += mark + group
        else:
            figures.append(group)
    apart = [first, *rest[1::2]]
    may_be_apart = all(re.fullmatch(r"[1-9]\d+", group) for group in apart) and _ascends(apart)
    if may_be_apart and not _ascends(figures):
        return apart, True
    return figures, may_be_apart and len(apart) == 2 and len(apart[1]) == 3 and len(first) <= 3


def _ascends(figures: Sequence[str]) -> bool:
    return all(a < b for a, b in pairwise(int(re.sub(r"\D", "", figure) or 0) for figure in figures))


def _not_an_amount(text: str) -> InputError:
    return InputError("budgets", f"{quoted(text)} is not an amount. Write one as 2500, $2,500 or 2.5k.")


def _pieces(items: Sequence[str], currency: str, doubted: list[str]) -> Iterator[str]:
    """Each amount's own text."""
    if sum(map(len, items)) > _MOST_CHARS:
        raise InputError("budgets", _TOO_MANY)
    for part in _BETWEEN.split(unicodedata.normalize("NFKC", ";".join(items))):
        rest = whole = " ".join(part.split())
        while rest:
            text = found[0] if (found := _AMOUNT.match(rest)) else ""
            if rest[len(text) :][:1].isdigit():  # that sign leads the next amount
                text = text.rpartition(" ")[0]
            if not _AMOUNT.fullmatch(text):
                raise _not_an_amount(whole)
            rest = rest[len(text) :].strip()
            before, run, after = re.split(r"(\d(?:.*\d)?)", text, maxsplit=1)
            figures, in_doubt = ([run], False) if _SCALED.fullmatch(text) else _figures(run, currency)
            doubted += [run] * in_doubt
            yield from (f"{before}{figure}" for figure in figures[:-1])
            yield f"{before}{figures[-1]}{after}"


def _money(text: str, currency: str | None) -> tuple[float, str | None]:
    if re.search(r"\d{4},\d{3}", text):  # 1000,000 is neither a thousand nor a million
        raise _not_an_amount(text)
    # No budget has three decimals, so such a mark is for thousands.
    plain = re.sub(r"(?<![\d.,])(\d{3})[.,](\d{3})(?![\d.,])", r"\1 \2", text)
    try:
        return read_money(plain, currency)
    except InputError as error:
        if (problem := error.problems[0]).field == "currency" and "known" not in problem.message:
            raise InputError("budgets", problem.message) from None
        raise _not_an_amount(text) from None


def named_currency(items: Sequence[str]) -> str | None:
    """The currency of the first amount whose sign names one. Raises `InputError`."""
    return next(filter(None, (_money(text, None)[1] for text in _pieces(items, "USD", []))), None)


def read_budgets(items: Sequence[str], currency: str, notes: list[str]) -> list[float]:
    """The different amounts, ascending. Raises `InputError`."""
    doubted = list[str]()
    budgets = sorted({_money(text, currency)[0] for text in _pieces(items, currency, doubted)})
    if len(budgets) > MAX_BUDGETS:
        raise InputError("budgets", _TOO_MANY)
    if not budgets:
        raise InputError("budgets", "Give at least one amount, or leave `budgets` out.")
    if doubted:
        read = worded((money(budget, currency) for budget in budgets), "and")
        notes.append(f"{quoted(doubted[0])} may be one amount or several. The budgets were read as {read}.")
    return budgets

"""A price list as text, or as the sheets of an .xlsx or .ods workbook."""

from tokcast.models.errors import InputError, Problem
from tokcast.models.guide.price_sheet import read_prices
from tokcast.models.guide.price_table import NoHeaderError
from tokcast.models.guide.prices import Price
from tokcast.models.names import Names
from tokcast.models.names.text import quoted
from tokcast.training.readers import workbook

_MOST_CHARS = 2**24


def read_price_file(data: bytes, names: Names, notes: list[str]) -> list[Price]:
    """Every sheet that has the header of a price list counts, and the others are named in `notes`."""
    if not data.startswith(workbook.MAGIC):
        return read_prices(data, names, notes)
    prices: list[Price] = []
    for name, text in workbook.sheets(data, _MOST_CHARS):
        sheet, guesses = f"sheet {quoted(name)}", list[str]()
        try:
            prices += read_prices(text.encode(), names, guesses)
        except NoHeaderError:
            notes.append(f"The {sheet} is not a price list, and is left out.")
        except InputError as error:
            first, *more = (Problem(f"{sheet}, {p.field}", p.message, p.suggestions) for p in error.problems)
            raise InputError(first.field, first.message, first.suggestions, more) from None
        notes += [f"In the {sheet}: {guess}" for guess in guesses]
    if not prices:
        raise InputError("file", "No sheet has a header row with the columns `device`, `price` and `date`.")
    return prices

"""Names come from anonymous callers: any text gives a sound match or an `InputError`."""

import random
import re
from contextlib import suppress

import pytest

from tokcast.models.errors import InputError
from tokcast.models.names import parse_ram
from tokcast.models.names.model_pasted import read_pasted
from tokcast.models.request import MAX_DEVICES

ODD_PIECES = [
    *"+/\\:;,.-_()[]*x ?\"'\n\0",
    "0",
    "0b",
    "a0b",
    "0GB",
    "9" * 400,
    "²",
    "٣",
    "ß",
    "\ud800",
    " + ",
]
QUANT_PIECES = [
    "q4",
    "_k",
    "iq",
    "ud-",
    "exl2",
    "bpw",
    "bit",
    "mlx",
    "g32",
    "int",
    "awq",
    "w4a16",
    "4.",
    "ddr",
]


def mangled_names(labelled, count):
    generator = random.Random(0)
    texts = [text for text, _ in labelled("model_names.txt") + labelled("device_names.txt")]
    for _ in range(count):
        pieces = re.findall(r"[A-Za-z]+|\d+|.", generator.choice(texts))
        for _ in range(generator.randint(1, 3)):
            at = generator.randrange(len(pieces) + 1)
            source = generator.choice((ODD_PIECES, QUANT_PIECES, pieces or [""], [""]))
            pieces[at : at + generator.randint(0, 2)] = [generator.choice(source)]
        yield "".join(pieces)


def test_mangled_names(names, labelled):
    for text in [*ODD_PIECES, *mangled_names(labelled, 500)]:
        with suppress(InputError):
            match = names.model(text)
            name = read_pasted(text).name.removeprefix("ollama run ")
            assert not match.assumptions or name in match.assumptions[0], text
        for resolve in (names.devices, names.cpu):
            with suppress(InputError):
                units = resolve(text).units
                assert 1 <= len(units) <= MAX_DEVICES
                assert all(unit.memory_gb is None or unit.memory_gb > 0 for unit in units)
        with suppress(InputError):
            assert 1 <= (names.quant(text).quant.typical_bpw or 1) <= 32
        assert (parse_ram(text).size_gb or 1) > 0


@pytest.mark.parametrize("field", ["model", "devices", "cpu", "quant"])
def test_an_endless_name_is_refused(names, field):
    with pytest.raises(InputError, match="at most"):
        getattr(names, field)("4090 " * 10_000)

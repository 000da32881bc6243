"""Price lists and benchmark tables are read by the same rules."""

import pytest

from tokcast.models.errors import InputError
from tokcast.models.guide.price_sheet import read_prices
from tokcast.models.sniffing import decode, shown_mark
from tokcast.training.readers import read_measurements

# In Windows-1252, the two bytes of ß“ happen to be valid UTF-8.
LABEL = "Gerät „Weiß“ für €"
ROWS = [
    ["gpu", "price eur", "decode tok/s", "date", "product", "note"],
    ["RTX 3090", '"1.234,50"', '"1.234,50"', "20 Nov 2026", LABEL, LABEL],
    ["RTX 4090", "2.345", "2.345", "21/11/2026", "", ""],
]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_one_sheet_reads_alike_as_prices_and_as_runs(predictor, delimiter, encoding):
    data = "\r\n".join(map(delimiter.join, ROWS)).encode(encoding)
    expected = [(1234.5, "2026-11-20", LABEL), (2345, "2026-11-21", "")]
    assert [(p.amount, p.date, p.product) for p in read_prices(data, predictor.names)] == expected
    runs = read_measurements(data).measurements
    assert [(run.measured.decode_tps, str(run.date), run.note or "") for run in runs] == expected


def test_damaged_utf8_is_reported_and_spoils_a_price_list(predictor):
    data = "device,price,date,product\nRTX 3090,€700,2026-11,€".encode()[:-1]
    text, remark = decode(data)
    assert "€700" in text and "replaced" in remark
    with pytest.raises(InputError, match="encoding"):
        read_prices(data, predictor.names)


@pytest.mark.parametrize(
    ("figures", "mark"),
    [
        (["749,50", "1.299"], ","),
        (["1,234,567"], "."),
        (["1\u2019299.50"], "."),
        (["1,299"], "?"),
        (["1,29,999", "1.2.3"], "?"),
        (["1.5", "1,5"], "?"),
    ],
)
def test_the_mark_that_figures_show(figures, mark):
    assert shown_mark(figures) == mark

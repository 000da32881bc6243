import pytest

from tokcast.models.errors import InputError
from tokcast.models.guide.prices import shipped_prices
from tokcast.models.guide.recommend import recommend
from tokcast.models.guide.shapes import RecommendRequest


@pytest.fixture
def buy(predictor):
    def answer(**fields):
        ask = RecommendRequest.parse({"model": "qwen3-8b", "devices": "RTX 3090; RTX 4090", **fields})
        return recommend(predictor, shipped_prices(), ask)

    return answer


@pytest.mark.parametrize(
    ("sheet", "currency"),
    [
        ("Device,Price,Date\nRTX 3090,700,46357\nRTX 4090,1500,46357\nTotal,2200,", "USD"),
        ("GPU\tPrice\tDate\r\n\tEUR\t\r\nRTX 3090\t700\t1.12.2026\r\nRTX 4090\t1.500\t1.12.2026", "EUR"),
        ("device;price_gbp;date\nRTX 3090;700;2026-12-01\nRTX 4090;1500;2026-12-01", "GBP"),
        (
            "```\n| Device | Price | Date |\n|---|--:|---|\n| RTX 3090 | 700 € | 2026-12-01 |\n"
            "| RTX 4090 | 1.500,00 € | 2026-12-01 |\n```",
            "EUR",
        ),
    ],
)
def test_a_pasted_sheet_is_read_in_its_own_currency(buy, sheet, currency):
    answer = buy(prices=sheet)
    prices = [(each.price.amount, each.price.date, each.price.origin) for each in answer.options]
    assert answer.currency == currency
    assert prices == [(700, "2026-12-01", "page"), (1500, "2026-12-01", "page")]


def test_a_fault_in_a_pasted_sheet_names_its_line(buy):
    with pytest.raises(InputError, match=r"prices: In line 3, price: "):
        buy(prices="device,price,date\nRTX 3090,700,2026-12\nRTX 4090,ask,2026-12")


def test_electricity_in_cents_is_pointed_out(buy):
    assert any("cents" in note for note in buy(electricity_price=30).warnings)
    assert not any("cents" in note for note in buy(electricity_price=0.3).warnings)

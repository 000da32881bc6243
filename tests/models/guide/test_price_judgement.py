"""A price's age, whether it is doubted or still stands, and the currency of a question."""

import random
from dataclasses import replace

import pytest

from tokcast.app.snapshot import shipped_snapshot
from tokcast.models.answer import Caveat
from tokcast.models.errors import InputError
from tokcast.models.guide.cost.wording import cost, no_prices_reason, price_notes
from tokcast.models.guide.price_text import in_own_currency
from tokcast.models.guide.prices import Price, PriceBook, best_price, shipped_prices
from tokcast.models.guide.shapes import Priced, RecommendRequest


@pytest.fixture(autouse=True)
def on(monkeypatch):
    monkeypatch.setenv("TOKCAST_TODAY", "2026-12-15")
    return lambda date: monkeypatch.setenv("TOKCAST_TODAY", date)


@pytest.fixture
def judged(predictor):
    def quotes(book=None):
        book = book or shipped_prices()
        things = dict.fromkeys((p.device, p.memory_gb, p.currency) for p in book.prices)
        devices = predictor.catalogue.devices
        return [price for id_, gb, currency in things for price in book.quotes(devices[id_], gb, currency)]

    return quotes


@pytest.mark.parametrize(
    ("date", "months", "words", "stale"),
    [
        ("2026-12-01", 0, "2026-12-01 (this month)", False),
        ("2026-11", 1, "2026-11 (1 month old)", False),
        ("2026-09", 3, "3 months old", False),
        ("2026-08-31", 4, "4 months old", True),
        ("2020", 77, "6 years old", True),
        (None, None, "undated", False),
    ],
)
def test_a_price_shows_its_age(date, months, words, stale):
    shown = cost(Price("rtx-3090", 24, 700, date=date), 1)
    assert (shown.age_months, shown.stale) == (months, stale) and words in shown.label


def test_stale_shipped_prices_are_warned_of_where_one_is_shown(on):
    book, ask = shipped_prices(), Priced()
    shipped = next(price for price in book.prices if price.kind == "street")

    def warned(price):
        return [note for note in price_notes(book, ask, [cost(price, 1)]) if isinstance(note, Caveat)]

    assert not warned(shipped)
    on("2027-06-01")
    (warning,) = warned(shipped)
    assert "stale" in warning and "7 months old" in warning
    assert not warned(replace(shipped, origin="page"))


def test_a_cached_reply_ends_with_the_month(on):
    tags = []
    for date in ("2026-12-01", "2026-12-31", "2027-01-01"):
        on(date)
        tags.append(shipped_snapshot().tag)
    assert tags[0] == tags[1] != tags[2]


def test_the_shipped_prices_that_are_doubted(judged):
    doubted = {(price.device, price.amount): price.doubt for price in judged() if price.doubt}
    assert set(doubted) == {
        *(("rtx-4070", 485), ("rtx-4070", 700), ("rtx-4080-super", 1500)),
        *(("arc-a770-16gb", 325), ("p100-pcie-16gb", 99)),
    }
    assert all(words in doubted["rtx-4070", 485] for words in ("approximate", "below", "2 months older"))


def test_any_firm_price_that_slips_is_doubted_and_takes_none_with_it(judged, predictor):
    before = {(price.device, price.amount) for price in judged() if price.doubt}
    prices, devices = shipped_prices().prices, predictor.catalogue.devices
    cards = [p for p in prices if p.what == "card" and devices[p.device].release_year >= 2020]
    rng = random.Random(3)
    for card in rng.sample([card for card in cards if (card.device, card.amount) not in before], 20):
        slipped = replace(
            card,
            **rng.choice([{"amount": card.amount / 5}, {"amount": card.amount * 5}, {"date": "2026-05"}]),
        )
        book = PriceBook(slipped if price is card else price for price in prices)
        after = {(price.device, price.amount) for price in judged(book) if price.doubt}
        assert after - before == {(slipped.device, slipped.amount)}


@pytest.mark.parametrize("origin", ["page", "operator"])
def test_a_callers_price_is_never_doubted_and_casts_no_doubt(judged, origin):
    own = Price("rtx-4070", 12, 50, date="2025-01", source="approximate", origin=origin)
    later = Price("rtx-3090", 24, 90_000, date="2028-01", origin=origin)
    quotes = judged(shipped_prices().extended([own, later]))
    assert own in quotes and own.doubt is None
    assert [price for price in quotes if price.origin == "shipped"] == judged()


def test_a_sound_price_stands_in_for_a_doubtful_one(judged):
    firm = Price("arc-a770-16gb", 16, 800, date="2026-11", condition="new", origin="shipped")
    quotes = [price for price in judged(shipped_prices().extended([firm])) if price.device == firm.device]
    assert best_price(quotes) == firm and best_price(quotes, "used").doubt


def test_an_earlier_product_in_stock_beats_a_later_one_that_is_not(judged):
    best = best_price([p for p in judged() if (p.device, p.memory_gb) == ("ryzen-ai-max-395", 64)])
    assert (best.product, best.in_stock) == ("GMKtec EVO-X2", True)
    then = Price("rtx-3090", 24, 700, date="2026-10")
    assert not best_price([then, replace(then, date="2026-11", in_stock=False)]).in_stock


def test_launch_prices_stand_for_current_machines_only(judged):
    launched = [price for price in judged() if price.kind == "launch"]
    standing = [price for price in launched if price.on_sale]
    assert standing == [price for price in launched if price.date >= "2026-08"] and len(standing) == 14
    assert not any("discontinued" in price.source for price in standing)
    shown = cost(standing[0], 1)
    assert (shown.kind, shown.on_sale, shown.stale) == (
        "launch",
        True,
        False,
    ) and "still on sale" in shown.label


MINI = Price("m6-12c", 24, 1099, kind="launch", date="2026-08", what="machine", product="Mac mini")
SIBLING = replace(MINI, memory_gb=32, amount=1299)


@pytest.mark.parametrize(
    ("since", "stands"),
    [
        (replace(SIBLING, kind="street", date="2026-11"), True),
        (replace(SIBLING, kind="street", date="2026-11", amount=1499), False),
        (replace(MINI, device="m5-pro-20c", date="2026-10"), True),  # one more model of the same line-up
        (replace(MINI, device="m5-pro-20c", date="2026-12"), False),
        (Price("rtx-3090", 24, 700, date="2027-06"), False),
    ],
)
def test_what_ends_a_launch_price(judged, since, stands):
    assert judged(PriceBook([MINI, SIBLING, since]))[0].on_sale is stands


@pytest.fixture
def asked(predictor):
    def ask(book=None, **fields):
        notes = []
        book, settled = in_own_currency(
            book or shipped_prices(), Priced.parse(fields), predictor.names, notes
        )
        own = [(price.amount, price.currency) for price in book.prices if price.origin != "shipped"]
        return settled.currency, own, " ".join(notes)

    return ask


@pytest.mark.parametrize(
    ("written", "amount", "currency"),
    [
        ("700 €", 700, "EUR"),
        ("€ 700 used", 700, "EUR"),
        ("1.299,00 € 2026-12 https://shop.example/a", 1299, "EUR"),
        ("1\u202f299,99\xa0€", 1299.99, "EUR"),
        ("1.299,- euros", 1299, "EUR"),
        ("1.500 used EUR", 1500, "EUR"),
        ("1 299", 1299, "USD"),
        ("$1.5k", 1500, "USD"),
        ("CHF 1'500", 1500, "CHF"),
        ("Fr. 1\u2019500.\u2013", 1500, "CHF"),
        ("£650", 650, "GBP"),
        ("R$ 4.299,90", 4299.9, "BRL"),
        ("7 499:- SEK", 7499, "SEK"),
        ("19 990 Kč", 19990, "CZK"),
        ("₹1,29,999", 129999, "INR"),
        ("129,800円", 129800, "JPY"),
        ("$900 CAD", 900, "CAD"),
        ("250.500 KWD", 250.5, "KWD"),
    ],
)
def test_own_prices_set_the_currency(asked, written, amount, currency):
    settled, own, notes = asked(prices=f"RTX 3090={written}")
    assert (settled, own) == (currency, [(amount, currency)])
    assert (f"is in {currency}" in notes) == (currency != "USD")


def test_mixed_currencies(asked):
    settled, own, notes = asked(prices="3090=£650; 4090=1.400 €; 5090=2400 €; 5080=1.100")
    assert settled == "EUR" and own[-1] == (1100, "EUR")
    assert "in GBP are not used" in notes and "taken to be in EUR" in notes
    assert asked(prices="3090=$900 CAD; 4090=$1,900")[:2] == ("CAD", [(900, "CAD"), (1900, "CAD")])
    settled, _, notes = asked(prices="3090=700 €", currency="USD")
    assert settled == "USD" and "in EUR are not used" in notes


def test_a_file_given_with_the_question_sets_the_currency_and_an_imported_one_does_not(asked):
    own = [Price("rtx-3090", 24, 700, "EUR")]
    assert asked(shipped_prices().with_given(own))[0] == "EUR"
    assert asked(shipped_prices().extended(own))[0] == "USD"
    assert "not used" in asked(shipped_prices().with_given(own), currency="USD")[2]


def test_a_price_that_looks_mistyped_is_used_and_pointed_out(asked):
    _, own, notes = asked(prices="RTX 3090=7,50")
    assert own == [(7.5, "USD")] and "used as given" in notes


def test_a_currency_without_prices_is_named_as_the_cause():
    assert no_prices_reason(shipped_prices(), Priced()) is None
    assert "No price is in GBP" in no_prices_reason(shipped_prices(), Priced(currency="GBP"))


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ({"budget": "1.500", "currency": "EUR"}, {"budget": 1500}),
        ({"budget": "150.000", "currency": "eur"}, {"budget": 150_000}),
        ({"budget": "1.299,50 €"}, {"budget": 1299.5, "currency": "EUR"}),
        ({"budget": "$150,000", "pc_price": "0"}, {"budget": 150_000, "pc_price": 0, "currency": "USD"}),
        ({"budget": "333.333"}, {"budget": 333.333}),
        ({"budget": 1.5}, {"budget": 1.5}),
        ({"electricity_price": "0,305 €/kWh"}, {"electricity_price": 0.305, "currency": "EUR"}),
        ({"ram_price_per_gb": "12.125"}, {"ram_price_per_gb": 12.125}),
    ],
)
def test_amounts_in_a_request(given, read):
    ask = RecommendRequest.parse(given)
    assert {name: getattr(ask, name) for name in read} == read


@pytest.mark.parametrize("budget", ["$900", "900-1000", "cheap", "-5", "12 99"])
def test_a_bad_budget_names_its_field(budget):
    with pytest.raises(InputError, match=r"^budget: "):
        RecommendRequest.parse({"budget": budget, "currency": "EUR"})

"""Prices and costs, as the routes and the commands give them."""

import json

import pytest
from workbooks import xlsx

EUROS = "RTX 3090=700 € used; RTX 4090=1.299,00 €"


@pytest.fixture
def get(reader):
    def answer(route, **fields):
        reply = reader.get(route, params=fields)
        assert reply.status_code == 200, reply.text
        return reply.json()

    return answer


def test_a_doubtful_price_is_listed_and_wins_nothing(get):
    answer = get("/recommend", model="qwen3-8b", budget=500, limit=100)
    (doubted,) = [option for option in answer["options"] if option["name"] == "RTX 4070"]
    assert doubted["price"]["amount"] == 485 and doubted["price"]["doubt"] in doubted["reservations"]
    assert answer["picks"] and not any(pick["option"]["price"]["doubt"] for pick in answer["picks"])


def test_the_same_price_wins_as_the_callers_own(get):
    answer = get("/recommend", model="qwen3-8b", budget=500, prices="RTX 4070=485 used 2026-09")
    (fastest,) = [pick["option"] for pick in answer["picks"] if "fastest" in pick["reasons"]]
    assert (fastest["name"], fastest["price"]["doubt"]) == ("RTX 4070", None)


def test_a_mac_that_is_still_on_sale_is_ranked_and_meets_a_power_limit(get):
    answer = get("/recommend", model="llama-3.3-70b", vendor="Apple", budget=3000, max_power_w=100)
    ranked = {option["name"]: option["price"] for option in answer["options"]}
    assert (ranked["M5 Pro 16-core 64 GB"]["amount"], ranked["M5 Pro 16-core 64 GB"]["kind"]) == (
        2699,
        "launch",
    )
    assert all(price["date"] >= "2026" for price in ranked.values())
    assert answer["launch_priced"] and not any(each["price"]["on_sale"] for each in answer["launch_priced"])


@pytest.mark.parametrize(
    ("route", "fields", "rows"),
    [
        ("/recommend", {"model": "qwen3.6-27b", "budget": "1.500"}, "options"),
        ("/sweep", {"model": "qwen3.6-27b", "over": "device", "values": "3090,4090"}, "points"),
        ("/tiers", {"budgets": "1.500", "whole_system": "false"}, "tiers"),
    ],
)
def test_own_prices_in_euros_need_no_currency(get, route, fields, rows):
    answer = get(route, prices=EUROS, **fields)
    shown = {(row["price"]["unit_amount"], row["price"]["currency"]) for row in answer[rows]}
    assert shown and shown <= {(700, "EUR"), (1299, "EUR")}
    assert any("is in EUR" in warning for warning in answer["warnings"])


@pytest.mark.parametrize(
    ("route", "fields"),
    [
        ("/recommend", {"model": "qwen3-8b", "limit": 1}),
        ("/sweep", {"model": "qwen3-8b", "over": "device", "values": "3090"}),
        ("/tiers", {"budgets": "1500"}),
    ],
)
def test_prices_go_stale_and_the_cached_reply_with_them(client, monkeypatch, route, fields):
    def on(date, **headers):
        monkeypatch.setenv("TOKCAST_TODAY", date)
        client.app.state.context.live.refresh()
        return client.get(route, params=fields, headers=headers)

    fresh = on("2026-12-15")
    later = on("2027-08-01", **{"if-none-match": fresh.headers["etag"]})
    assert later.status_code == 200
    assert ["stale" in " ".join(reply.json()["warnings"]) for reply in (fresh, later)] == [False, True]


def test_a_currency_with_no_prices_is_the_reason(get):
    assert "No price is in GBP" in get("/recommend", model="qwen3-8b", currency="GBP")["reason"]


def test_a_workbook_of_euro_prices_at_the_terminal(cli, tmp_path):
    file = tmp_path / "prices.xlsx"
    file.write_bytes(
        xlsx({"Cards": [["GPU", "Price (€)", "Date"], ["RTX 3090", 700, 46346], ["Total", 700]]})
    )
    status, out, err = cli("recommend", "qwen3-8b", "--prices-file", file, "--json")
    assert status == 0, err
    answer = json.loads(out)
    assert answer["currency"] == "EUR" and [option["price"]["amount"] for option in answer["options"]] == [
        700
    ]
    assert "Excel" in err and "total" in err
    assert cli("prices", "import", file).status == 0

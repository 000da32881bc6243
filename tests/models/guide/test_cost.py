"""The whole system around an offer, its electricity, and renting instead."""

import random
from statistics import mean, median

import pytest

from tokcast.models.guide.cost import parts, power
from tokcast.models.guide.cost.rentals import cheapest_rental, like_rental, rentals
from tokcast.models.guide.cost.running import running_cost
from tokcast.models.guide.cost.system import added_ram, larger_supply_w, outlay, power_supply, system_cost
from tokcast.models.guide.cost.tables import table
from tokcast.models.guide.cost.wording import cost, price_notes
from tokcast.models.guide.prices import Price, shipped_prices, sold_as
from tokcast.models.guide.shapes import Costed


@pytest.fixture
def devices(predictor):
    return predictor.catalogue.devices


def priced(device, currency="USD"):
    return Price(device.id, device.memory_gb[-1], 1000, currency, what=sold_as(device))


def test_the_estimates_follow_from_the_file(devices):
    def usd(words, column="price_usd"):
        rows = [row for row in table("parts") if words in row["type"] and row[column]]
        return float(max(rows, key=lambda row: row["date"])[column])

    per_gb = {
        "DDR4": usd("DDR4-3200") / 32,
        "DDR5": usd("DDR5-6000") / 32,
        "DDR4 server": usd("DDR4 RDIMM", "usd_per_gb"),
        "DDR5 server": usd("DDR5 RDIMM", "usd_per_gb"),
    }
    per_w = usd("Super Flower") / 3400
    desktop = usd("Ryzen 7 7700") - devices["rtx-4060-ti-16gb"].launch_price_usd - 111 - 650 * per_w
    paid = usd("EPYC 7313P,") - 642 - 1330 - 1200 - 750
    guide = usd("EPYC 7252") - 4 * 750 - 32 * per_gb["DDR4 server"] - 1600 * per_w
    assert per_gb == pytest.approx(parts.RAM_USD_PER_GB, rel=0.01)
    derived = (per_w, desktop, mean([paid, guide]), paid)
    shipped = (parts.SUPPLY_USD_PER_W, parts.DESKTOP.usd, parts.WORKSTATION.usd, parts.SERVER.usd)
    assert derived == pytest.approx(shipped, rel=0.01)


@pytest.mark.parametrize(
    ("device", "count", "offload", "listed"),
    [
        ("rtx-3060-12gb", 1, (), {"PC with a 650 W power supply": 490, "16 GB of DDR4 RAM": 110}),
        ("rtx-5090", 1, (), {"PC with a 1,000 W power supply": 570, "32 GB of DDR4 RAM": 220}),
        ("rtx-3090", 1, (64,), {"PC with a 650 W power supply": 490, "64 GB of DDR5 RAM": 1080}),
        ("rtx-3090", 1, (64, 51.2), {"PC with a 650 W power supply": 490, "64 GB of DDR4 RAM": 450}),
        ("rtx-3090", 2, (), {"PC with a 1,200 W power supply": 610, "32 GB of DDR4 RAM": 220}),
        (
            "rtx-3090",
            4,
            (),
            {"workstation with 2,000 W of power supplies": 1660, "64 GB of DDR4 server RAM": 590},
        ),
        (
            "rtx-3090",
            1,
            (512,),
            {"workstation with a 650 W power supply": 1360, "512 GB of DDR4 server RAM": 4710},
        ),
        ("l40s", 1, (), {"server with a 650 W power supply": 1910, "32 GB of DDR4 server RAM": 290}),
        ("m5-max-40c", 1, (), {}),
    ],
)
def test_the_whole_system(devices, device, count, offload, listed):
    system = system_cost(Costed(), devices[device], count, priced(devices[device]), *offload)
    first, *rest = system.parts
    assert (first.amount, first.estimate) == (1000 * count, False)
    assert {part.name: part.amount for part in rest} == listed and all(part.estimate for part in rest)
    assert (system.amount, system.estimated) == (1000 * count + sum(listed.values()), bool(listed))


@pytest.mark.parametrize(
    ("fields", "ram_gb", "counted"),
    [
        ({}, 64, (1000, None, None, False)),
        ({"pc_price": 700}, None, (1700, 700, None, False)),
        ({"pc_price": 700}, 64, (1700, 700, None, False)),
        ({"ram_price_per_gb": 5}, None, (1000, None, None, False)),
        ({"ram_price_per_gb": 5}, 16, (1080, None, 80, False)),
        ({"whole_system": True}, None, (1710, 490, 220, True)),
        ({"whole_system": True, "pc_price": 0}, None, (1000, 0, None, False)),
        ({"whole_system": True, "pc_price": 700}, 64, (2780, 700, 1080, True)),
        ({"whole_system": True, "ram_price_per_gb": 5}, None, (1650, 490, 160, True)),
    ],
)
def test_what_counts_against_the_budget(devices, fields, ram_gb, counted):
    card = devices["rtx-3090"]
    assert outlay(Costed(**fields), card, 1, priced(card), ram_gb) == counted


def test_dollars_are_never_added_to_euros(devices):
    card, ask = devices["rtx-3090"], Costed(currency="EUR", whole_system=True)
    price = priced(card, "EUR")
    system = system_cost(ask, card, 1, price, 64)
    assert (system.amount, system.estimated, system.missing) == (1000, False, ["a PC", "64 GB of RAM"])
    assert "no estimate for a PC" in " ".join(price_notes(shipped_prices(), ask, [cost(price, 1)]))
    whole = system_cost(ask.replace(pc_price=600, ram_price_per_gb=10), card, 1, price, 64)
    assert (whole.amount, whole.missing) == (2240, [])
    assert added_ram(ask, 32) is None and power_supply(ask, 1000) is None


@pytest.mark.parametrize("device", ["h100-sxm", "b200", "mi300x", "mi250", "rtx-4090-laptop"])
def test_a_host_with_no_price_is_missing_and_not_guessed(devices, device):
    assert system_cost(Costed(), devices[device], 1, priced(devices[device])).missing


def test_more_never_costs_less_and_the_parts_add_up(devices):
    rng = random.Random(4)
    cards = [device for device in devices.values() if device.kind == "discrete" and device.memory_gb]
    for _ in range(1000):
        card, count = rng.choice(cards), rng.randint(1, 8)
        own = {"pc_price": rng.choice([None, 0, 700]), "ram_price_per_gb": rng.choice([None, 4.5])}
        ask, price = Costed(whole_system=True, **own), priced(card)
        offload = rng.choice([16, 32, 64, 256, 384]), rng.choice([None, 51.2, 96, 204.8, 460])
        system = system_cost(ask, card, count, price, *offload)
        assert system.amount == outlay(ask, card, count, price, *offload).amount
        assert system.amount == pytest.approx(sum(part.amount for part in system.parts))
        assert outlay(ask, card, count, price).amount <= system.amount
        assert outlay(ask, card, count + 1, price).amount > outlay(ask, card, count, price).amount


def test_the_parts_of_an_upgrade():
    assert added_ram(Costed(), 32).amount == 540 and added_ram(Costed(), 32, 51.2).amount == 220
    assert not added_ram(Costed(ram_price_per_gb=3), 32).estimate
    assert larger_supply_w(170, 340) is None and larger_supply_w(350, 700) == 1200
    assert power_supply(Costed(), 1200).amount == 260


def test_the_draw_of_a_device_that_is_left_out():
    errors, within = [], []
    for device in {reading.device for reading in power.readings()}:
        rule = power.Rule(reading for reading in power.readings() if reading.device is not device)
        if estimate_w := rule.estimate_w(device):
            host_w = power.PC_W * (device.kind == "discrete")
            drawn = [reading.watts + host_w for reading in power.readings() if reading.device is device]
            errors.append(abs((estimate_w + host_w) / median(drawn) - 1))
            within += [power.LOW < watts / (estimate_w + host_w) < power.HIGH for watts in drawn]
    print(f"{len(errors)} devices: median error {median(errors):.0%}, worst {max(errors):.0%};", end=" ")
    print(f"{sum(within)} of {len(within)} readings are within the range")
    assert len(errors) >= 29 and median(errors) < 0.15 and mean(within) > 0.85


def test_every_mac_has_a_power_figure(devices):
    macs = [device for device in devices.values() if device.vendor == "Apple" and device.kind == "unified"]
    assert all(10 < power.rated_power_w(mac) < 300 for mac in macs)
    assert power.rated_power_w(devices["m3-ultra-80c"]) == 262  # its highest reading
    assert power.rated_power_w(devices["rtx-3090"]) == 350


def test_draws_are_in_order(devices):
    rng = random.Random(5)
    for device in devices.values():
        count, in_turn = rng.randint(1, 4), rng.random() < 0.5
        if drawn := power.draw(device, count, in_turn):
            assert 0 < drawn.idle_w <= drawn.low_w < drawn.load_w < drawn.high_w
            assert power.draw(device, count + 1, in_turn).load_w > drawn.load_w
            assert power.draw(device, count, in_turn, power_limit_w=100).load_w <= drawn.load_w


@pytest.fixture
def running(predictor, devices):
    def cost_of(device, amount=2000, model="qwen3-8b", **fields):
        ask = Costed(model=model, device=device, **fields)
        prediction = predictor.predict(ask.request())
        return running_cost(ask, devices[prediction.resolved.device], prediction, amount), prediction

    return cost_of


def test_running_cost_and_break_even(running):
    run, prediction = running("rtx-4090", electricity_price=0.25, hours_per_day=8)
    kw = run.load_w / 1000
    assert run.basis == "measured" and 300 < run.load_w < 500
    assert run.cost_per_month == pytest.approx(kw * 8 * 30.44 * 0.25, rel=0.01)
    hours_per_million = 1e6 / prediction.decode_tps.value / 3600
    assert run.cost_per_million_tokens == pytest.approx(kw * hours_per_million * 0.25, rel=0.01)
    rental = run.rental
    assert (rental.name, rental.same_device, rental.price_per_hour) == ("RTX 4090", True, 0.34)
    assert rental.break_even_hours == pytest.approx(2000 / (0.34 - kw * 0.25), rel=0.01)


def test_a_batch_shares_its_energy(running):
    alone, shared = (running("rtx-4090", engine="vllm", batch=batch)[0] for batch in (1, 16))
    assert shared.kwh_per_million_tokens < alone.kwh_per_million_tokens / 5


def test_a_mac_is_compared_with_a_card_that_holds_the_model(running):
    run, _ = running("M5 Max 128GB", 5099, "llama-3.3-70b")
    assert run.basis == "estimated" and "GPU cores" in run.roughness
    assert (run.rental.device, run.rental.same_device) == ("rtx-a6000", False)
    assert "RTX A6000" in run.rental.summary


def test_where_there_is_no_break_even(running, devices):
    dear_power = running("rtx-3090", electricity_price=0.5)[0].rental
    assert dear_power.break_even_hours is None and "never" in dear_power.summary
    assert running("rtx-3090", hours_per_day=0)[0].rental.break_even_months is None
    assert running("rtx-3090", None)[0].rental is None
    assert like_rental(devices["m5-ultra-80c"], 1, 10_000) is None
    unpriced, in_euros = (running("rtx-3090", currency="EUR", electricity_price=p)[0] for p in (None, 0.3))
    assert unpriced.cost_per_month is None and "kWh" in unpriced.summary
    assert in_euros.cost_per_month > 0 and in_euros.rental is None


def test_rentals_are_of_known_devices_and_can_be_kept(devices):
    for device in rentals():
        assert device in devices
        for count in (1, 3, 8):
            rented = cheapest_rental(device, count)
            assert rented.offer.kind != "spot" and rented.count >= max(count, rented.offer.least_count)

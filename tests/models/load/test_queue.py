import random

import numpy as np
import pytest
from batching import simulate
from load_regimes import REGIMES, errors, trial

from tokcast.models.load.profiles import OVERLOAD_S, profiles
from tokcast.models.load.server import Server

EVERY_TRIAL = [(regime, seed) for regime in REGIMES for seed in range(10)]


def steady(slots, step_s, prompt_s, decode_steps, **more):
    """A server whose steps take as long at any batch."""
    times = np.full(2, step_s), np.full(2, prompt_s)
    return Server(slots, 2048, 1000, decode_steps, np.array([0.0, slots]), *times, **more)


@pytest.mark.parametrize("load", [0.3, 0.6, 0.8])
def test_one_slot_is_an_md1_queue(load):
    """Pollaczek and Khinchine's mean checks both the formula and its oracle."""
    server, service_s = steady(1, 0.01, 0.09, 90), 1.0
    mean_s = 0.1 + load * service_s / (2 * (1 - load))
    assert server.max_rate == pytest.approx(1 / service_s)
    assert profiles([server])[0].at([load])[0].ttft_mean_s == pytest.approx(mean_s, rel=0.01)
    assert simulate(server, load, 12_000).ttft_mean_s == pytest.approx(mean_s, rel=0.12)


def test_the_simulator_reads_a_long_prompt_in_chunks_beside_decode():
    server = Server(8, 400, 1000, 10, np.array([0.0, 8]), np.full(2, 0.01), np.full(2, 0.1))
    alone = simulate(server, 1e-4, 50)
    assert (alone.ttft_p99_s, alone.decode_s) == pytest.approx((3 * 0.01 + 0.1, 10 * 0.01))
    assert simulate(server, 4, 2000).decode_s > 1.5 * alone.decode_s


@pytest.mark.parametrize("regime", REGIMES)
def test_an_overloaded_simulator_completes_the_saturation_rate(regime):
    server, _ = trial(regime, 0)
    observed = simulate(server, 1.3 * server.max_rate, 2000 + 20 * server.slots)
    assert observed.completed_rate == pytest.approx(server.max_rate, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("regime", REGIMES)
def test_the_formula_agrees_with_the_simulator(regime):
    """The first of the trials in docs/capacity.md. One figure may miss, as a percentile on a cliff does."""
    found = np.array([errors(trial(regime, seed), 60_000, seed) for seed in range(4)])
    assert (found > 0.15).sum() <= 1 and found.max() <= 0.25 and np.median(found) <= 0.05, found


@pytest.mark.parametrize("regime", REGIMES)
def test_littles_law_counts_the_requests_that_arrivals_find(regime):
    server, rate = trial(regime, 1)
    (waits,) = profiles([server])[0].at([rate])
    in_flight = rate * (waits.ttft_mean_s - server.front_s + waits.decode_s)
    assert simulate(server, rate, 4000 + 10 * server.slots).in_flight == pytest.approx(in_flight, rel=0.15)


@pytest.mark.parametrize(("regime", "seed"), EVERY_TRIAL)
def test_more_load_never_shortens_a_wait(regime, seed):
    server, _ = trial(regime, seed)
    draw = random.Random(seed)
    rates = sorted(server.max_rate * draw.uniform(0, 1.1) ** draw.choice([1, 4]) for _ in range(200))
    waits = np.array(profiles([server])[0].at([0.0, *rates]))
    assert np.isfinite(waits).all() and (np.diff(waits, axis=0) >= -1e-12).all()
    assert (waits[:, 0] <= waits[:, 1]).all()
    assert waits[0, :3] == pytest.approx(server.idle_ttft_s, rel=0.005)
    # By Little's law, these are the sequences that decode at once.
    running = [rate * each for rate, each in zip(rates, waits[1:, 3], strict=True) if rate < server.max_rate]
    assert max(running) <= 1.02 * server.slots


@pytest.mark.parametrize(("regime", "seed"), EVERY_TRIAL[::4])
def test_the_most_rate_within_a_limit_is_where_the_wait_reaches_it(regime, seed):
    server, rate = trial(regime, seed)
    (profile,) = profiles([server])
    limit_s = profile.at([rate])[0].ttft_p99_s * 1.001
    most = profile.most_rate("ttft_p99_s", limit_s)
    assert most > rate and profile.at([most])[0].ttft_p99_s == pytest.approx(limit_s)
    assert profile.most_rate("ttft_p99_s", 0.9 * server.idle_ttft_s) == 0


def test_an_excess_of_requests_piles_up():
    (profile,) = profiles([steady(4, 0.01, 0.09, 90)])
    some, more = profile.at([1.5 * profile.max_rate, 2 * profile.max_rate])
    assert more.ttft_p50_s - some.ttft_p50_s == pytest.approx(OVERLOAD_S / 2)


def test_planning_a_step_ahead_costs_a_busy_server_one_step():
    servers = [steady(256, 0.02, 0.001, 200, looks_ahead=ahead) for ahead in (False, True)]
    plain, ahead = (profile.at([5.0])[0].ttft_p50_s for profile in profiles(servers))
    assert ahead - plain == pytest.approx(0.02, rel=0.1)

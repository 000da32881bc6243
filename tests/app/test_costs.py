"""The dearest requests to a real worker, under a 1 GB cap."""

import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[2]))
dearest = import_module("benchmarks.dearest")

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The cap and the figures need Linux.")
MOST_REPLY_BYTES = 100_000_000


def test_no_keyless_route_is_forgotten():
    routes = dearest.keyless_routes()
    assert routes == dearest.dearest_calls().keys()
    assert {"POST /check/file", "GET /docs/assets"} <= routes and "POST /submissions" not in routes


@pytest.fixture(scope="module")
def costs():
    return import_module("benchmarks.costs")


@pytest.fixture(scope="module")
def server(costs):
    """One for all, so that what the requests leave behind adds up."""
    with costs.capped_server() as server:
        yield server


@pytest.mark.slow
@pytest.mark.parametrize("route", dearest.dearest_calls())
def test_each_is_answered_or_refused_while_predictions_go_on(costs, server, route):
    for what, call in dearest.dearest_calls()[route]:
        cost = costs.cost_of(server, call)
        assert cost.status in (200, 400, 413, 422), what
        assert cost.reply_bytes < MOST_REPLY_BYTES, what
        assert set(cost.predictions) == {200}, what
        # A blocked worker would answer one, at the end. The processor time only says that there was work.
        assert cost.cpu_s < 3 or len(cost.predictions) > 3, what


@pytest.mark.slow
def test_the_largest_files_fit_two_at_a_time(costs):
    """With no rate limit, one client has both threads, as two clients would."""
    files = dict(dearest.dearest_calls()["POST /check/file"])
    calls = [files["10,000 runs and long names"], files["10,000 runs and a 15 MB config"]]
    with costs.capped_server(TOKCAST_RATE_LIMIT="0") as server, ThreadPoolExecutor(2) as pool:
        statuses = list(pool.map(lambda call: costs.ask_apart(server, call)[0], calls))
    assert set(statuses) <= {200, 413}

"""A server's latency from idle to saturation, tabulated once. Every figure of an answer is read from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokcast.models.load.first_token import fates, quantiles_s
from tokcast.models.load.occupancy import Occupancy, occupancy
from tokcast.models.load.server import Server
from tokcast.models.units import Array
from tokcast.models.work import checkpoint

MOST_UTILIZATION = 0.99  # nearer to saturation, a queue takes hours to settle
OVERLOAD_S = 600
_NEARLY_IDLE = (1e-7, 1e-4, 1e-3, 0.003, 0.01, 0.02, 0.04, 0.07)
_NEARLY_FULL = (0.92, 0.94, 0.96, 0.975, MOST_UTILIZATION)
_UTILIZATIONS = np.array([*_NEARLY_IDLE, *np.arange(10, 50, 5) / 100, *np.arange(20, 37) / 40, *_NEARLY_FULL])
_LEVELS = np.array([0.5, 0.99])


class Waits(NamedTuple):
    ttft_p50_s: float
    ttft_p99_s: float
    ttft_mean_s: float
    decode_s: float  # the mean time from a request's first token to its last


class Profile(NamedTuple):
    max_rate: float
    log_waits: Array  # a row for each field of `Waits`, which never falls with the load

    def at(self, rates: Sequence[float]) -> list[Waits]:
        """Past `MOST_UTILIZATION` the excess piles up, and the waits are those after `OVERLOAD_S` of it."""
        utilization = np.array(rates) / self.max_rate
        waits_s = np.exp([np.interp(utilization, _UTILIZATIONS, row) for row in self.log_waits])
        waits_s[:3] += np.maximum(utilization - MOST_UTILIZATION, 0) * OVERLOAD_S
        return list(map(Waits._make, waits_s.T.tolist()))

    def most_rate(self, field: str, most_s: float) -> float:
        """The highest rate at which one of `Waits` is within a limit. 0 if even an idle server misses it."""
        row, limit = self.log_waits[Waits._fields.index(field)], np.log(most_s)
        within = int(np.searchsorted(row, limit, side="right"))
        around = slice(within - 1, within + 1)
        return self.max_rate * float(np.interp(limit, row[around], _UTILIZATIONS[around])) if within else 0.0


def profiles(servers: Sequence[Server]) -> list[Profile]:
    """Many at once, since numpy's cost is by the call."""
    tables = []
    for server in servers:
        checkpoint()
        tables.append(occupancy(server, _UTILIZATIONS * server.max_rate))
    at = Occupancy._make(np.concatenate(tables, axis=1))
    mixture = fates(at)
    mean_s = (mixture.chances * mixture.mean_s).sum(axis=0)
    waits_s = np.array([*quantiles_s(mixture, _LEVELS), mean_s, at.decode_s])
    # More load cannot shorten a wait, but an approximation of it could.
    rising = np.maximum.accumulate(np.log(waits_s).reshape(len(Waits._fields), len(servers), -1), axis=2)
    return [Profile(server.max_rate, rising[:, index]) for index, server in enumerate(servers)]

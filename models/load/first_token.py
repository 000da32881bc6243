"""The distribution of the time to a first token, as a mixture of four fates of an arrival.

It finds the server idle, or meets only decode steps, or meets other prompts too, or waits for a slot.
Each fate is described by its first three cumulants, which add over independent delays.
"""

from typing import NamedTuple

import numpy as np

from tokcast.models.load.occupancy import Occupancy
from tokcast.models.units import Array

_TINY = 1e-12
_MOST_LOAD = 0.995
_MIDWAY_DIP = 0.4  # chosen against the simulator, as is the half in `spare_s`
_PROBES = np.linspace(0, 1, 13)


class Fates(NamedTuple):
    """Arrays of fates by rates."""

    chances: Array
    mean_s: Array
    variance: Array
    third: Array  # the third cumulant


def _moments(cumulants: Array) -> Array:
    mean, variance, third = cumulants
    return np.array([mean, variance + mean**2, third + mean * (3 * variance + mean**2)])


def _cumulants(moments: Array) -> Array:
    first, second, third = moments
    return np.array([first, second - first**2, third - first * (3 * second - 2 * first**2)])


def _backlog(load: Array, service_s: Array) -> Array:
    """The cumulants of the wait in an M/D/1 queue, by Takács's recurrence."""
    odds = load / (1 - load)
    mean = odds / 2
    variance = mean**2 + odds / 3
    third = odds / 4 + mean * (odds + 2 * mean**2)
    return np.array([mean * service_s, variance * service_s**2, third * service_s**3])


def _gated(load: Array, step_s: Array, prompt_s: Array) -> tuple[Array, Array, Array]:
    """With no budget, a step takes all the prompts that came during the one before: a branching process.

    Returns the cumulants of the prompts' time in a step, those of the rest of an arrival's step plus others'
    prompts in its own, and the mean of that rest.
    """
    mean = step_s / (1 - load)
    base = load * mean * prompt_s
    variance = base / (1 - load**2)
    third = prompt_s * (base + 3 * load**2 * variance) / (1 - load**3)
    fourth = prompt_s * (prompt_s * (base + 7 * load**2 * variance) + 6 * load**3 * third) / (1 - load**4)
    # An arrival falls in a long step more often.
    met = mean + variance / mean
    met2 = third / mean + 3 * variance + mean**2
    met3 = (fourth + 3 * variance**2) / mean + 4 * third + mean * (6 * variance + mean**2)
    share, each = load + 0.5, load * prompt_s
    moments = [
        met * share,
        met2 * (share**2 + 1 / 12) + met * each,
        met3 * share * (share**2 + 0.25) + 3 * met2 * share * each + met * each * prompt_s,
    ]
    return np.array([mean - step_s, variance, third]), _cumulants(np.array(moments)), met / 2


def _no_prompt_chance(rate: Array, step_s: Array, load: Array, ahead: Array) -> Array:
    """That of the steps that an arrival in a plain decode step meets, none has another's prompt."""
    # A prompt that came in an earlier step may have started a chain of others that reaches this far.
    reaches = total = np.ones_like(load)
    for _ in range(4):
        reaches = -np.expm1(-load * reaches)
        total = total + reaches
    chains = total + reaches * load / (1 - load)
    return np.asarray(np.exp(-rate * step_s * (chains * (1 + ahead) + 1)))


def _with_slot(at: Occupancy) -> tuple[Array, Array, Array, Array]:
    """The share of time in prompts, the chance of meeting none, and the wait's cumulants without and with."""
    rate, step_s, prompt_s, ahead = at.prompt_rate + _TINY, at.step_s, at.prompt_s, at.looks_ahead
    busy = np.minimum(rate * at.service_s, _MOST_LOAD)
    load, zero, own_steps = busy * prompt_s / at.service_s, 0 * rate, np.ceil(1 / at.room)
    in_step, gated, rest_s = _gated(load, step_s, prompt_s)
    residual = np.array([step_s / 2, step_s**2 / 12, zero])

    # The budget cuts steps short. The backlog then grows as in M/D/1, and less comes of the steps' grain.
    spare_s = np.maximum(at.room - 1, 0) * prompt_s / 2 + _TINY
    kept = 1 / np.hypot(1, 2 * rest_s * load / spare_s)
    scales = np.array([kept, kept**2, kept**4])
    grain = (gated - _backlog(load, prompt_s) - residual) * scales
    in_step[1:] *= scales[1:]
    # A long prompt's last step is filled up with the next one, if that has come by then.
    full_step_s, slack = step_s + at.room * prompt_s, np.where(own_steps > 1, own_steps * at.room - 1, 0)
    filled, fill_s = -np.expm1(-rate * (own_steps - 1) * full_step_s), slack * prompt_s
    fill = _cumulants(filled * np.array([fill_s, fill_s**2, fill_s**3]))
    others = _backlog(busy, at.service_s) + grain + fill + ahead * in_step

    share = np.minimum(at.room, 1)
    alone = (1 - load - (1 - share) * (busy - load)) * _no_prompt_chance(rate, step_s, load, ahead) ** share
    alone *= 1 - filled * slack / at.room
    met = (_moments(residual + others) - alone * _moments(residual)) / np.maximum(1 - alone, _TINY)
    # The batch's size varies, and a longer decode step also gathers more prompts.
    steps = own_steps + ahead
    variance = at.step_variance * ((steps + 0.5) * np.minimum(1 / (1 - load), full_step_s / step_s)) ** 2
    own = np.array([steps * step_s + prompt_s, variance, zero])
    return load, alone, own + residual, own + _cumulants(met)


def _without_slot(at: Occupancy, let_in: Array) -> Array:
    """The cumulants for one that waits, in an M/D/c queue that runs at the pace of a full server.

    `let_in` has those of a request that finds a slot, whose delays it meets too, unless it runs alone.
    """
    slots, load = at.slots, at.utilization
    # Cosmetatos's correction to half the M/M/c wait, held within its limit in light traffic.
    most = (slots - 1) / (slots + 1)
    more = (1 - load) * (slots + 1) * (np.sqrt(4 + 5 * slots) - 2) / (16 * load * slots)
    mean_s = (1 + most * more / np.hypot(1, more)) / (2 * at.max_rate * (1 - load))
    # The squared coefficient of variation is exact for one slot, and in light and in heavy traffic.
    margin = (1 - load) * np.sqrt(slots)
    variance = mean_s**2 * (1 - 2 * (1 - load) / (slots + 2) - _MIDWAY_DIP * most * margin / (1 + margin**2))
    delays = np.array([np.maximum(let_in[0] - at.full_pass_s, 0), let_in[1], let_in[2]])
    queued = np.array([mean_s + at.full_pass_s, variance, 2 * variance**2 / mean_s])
    return np.asarray(queued + (1 - 1 / slots) * delays)


def fates(at: Occupancy) -> Fates:
    load, alone, among_decode, among_prompts = _with_slot(at)
    let_in = _cumulants(alone * _moments(among_decode) + (1 - alone) * _moments(among_prompts))
    idle = np.array([at.idle_ttft_s - at.front_s, 0 * load, 0 * load])
    mean_s, variance, third = np.stack([idle, among_decode, among_prompts, _without_slot(at, let_in)], axis=1)
    mean_s = np.maximum(mean_s + at.front_s, at.idle_ttft_s)
    decoding = np.maximum(1 - at.full - at.idle / (1 - load), 0) * alone
    chances = np.array([at.idle, decoding, np.maximum(1 - at.idle - decoding - at.full, 0), at.full])
    return Fates(chances, mean_s, np.maximum(variance, (1e-4 * mean_s) ** 2), third)


def quantiles_s(mixture: Fates, levels: Array) -> Array:
    """Levels by rates. Each fate is taken as a shifted gamma, in Wilson and Hilferty's approximation."""
    chances, mean_s, variance, third = (each[1:, None, :, None] for each in mixture)
    deviation = np.sqrt(variance)
    skew = np.clip(third / (variance * deviation), 0.01, 3)
    # Single precision halves the time of what follows, which is most of the formula's.
    shape = np.array([chances, mean_s, skew / (2 * deviation), 6 / skew, skew / 6], np.float32)

    def later(seconds: Array) -> Array:
        weights, centre_s, slope, scale, shift = shape
        root = np.cbrt(np.maximum(1 + (seconds.astype(np.float32) - centre_s) * slope, 0))
        z = np.clip((root - 1) * scale + shift, -8, 8)
        tails = weights / (1 + np.exp(z * (1.5976 + 0.070566 * z * z)))  # Page's normal integral
        return np.asarray(tails.sum(axis=0), np.float64)

    wanted = 1 - levels[:, None]
    low = np.log(mixture.mean_s[0]) + 0 * wanted
    span = np.log((mean_s + 6 * deviation).max(axis=0)[..., 0]) - low
    for _ in range(2):
        tails = later(np.exp(low[..., None] + span[..., None] * _PROBES))
        index = np.clip((tails > wanted[..., None]).sum(axis=-1) - 1, 0, len(_PROBES) - 2)
        span = span * _PROBES[1]
        low = low + span * index
    above, below = (np.take_along_axis(tails, index[..., None] + step, -1)[..., 0] for step in (0, 1))
    seconds: Array = np.exp(low + span * np.clip((above - wanted) / (above - below + _TINY), 0, 1))
    return seconds

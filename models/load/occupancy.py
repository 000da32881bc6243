"""How full a server is at a rate.

Its slots share the device, much as in a processor-sharing queue. The number in them is then that of a
birth-death chain, whatever the distribution of a request's work.
"""

from typing import NamedTuple

import numpy as np

from tokcast.models.load.server import Server
from tokcast.models.units import Array, Num

# These three close the approximations below. They were chosen against the simulator, and on no measurement.
_BUNCHING = 1.3
_MOST_PILED_SHARE = 0.05
_EASING = 0.25
_TINY = 1e-30


class Occupancy(NamedTuple):
    """What an arrival finds. Each field has an element for each rate."""

    utilization: Array
    idle: Array  # the chance of an empty server
    full: Array  # the chance that it must wait for a slot
    prompt_rate: Array  # of others' prompts, around one that gets a slot at once
    step_s: Array  # the mean decode step, for such a request at a busy server
    step_variance: Array
    prompt_s: Array
    service_s: Array  # of a prompt in a backlog, with the decode steps that carry it
    room: Array  # the prompts that a step's budget holds
    decode_s: Array  # a request's mean time from its first token to its last
    slots: Array
    full_pass_s: Array  # the steps that read one prompt, on a full server
    max_rate: Array
    idle_ttft_s: Array
    front_s: Array
    looks_ahead: Array  # 1 or 0


def _chances(log_weights: Array, widths: Array, utilization: Array) -> Array:
    """Rates by states. The last state includes all who wait behind it."""
    # The floor keeps clear of subnormal numbers, which are slow.
    weights = np.exp(np.maximum(log_weights - log_weights.max(axis=1, keepdims=True), -200)) * widths
    weights[:, -1] /= 1 - utilization
    chances: Array = weights / weights.sum(axis=1, keepdims=True)
    return chances


def _prompts_met(server: Server, chances: Array, load: Array) -> Array:
    """Those that are read during one request's decode: about one for each request that it found."""
    most = min(server.slots - 1, server.most_prompts_per_step * server.decode_steps)
    met = chances @ np.minimum(server.states.requests, most)
    # Its decode also starts behind the prompts that piled up while its own was read.
    piled, limit = (load / (1 - load)) ** 2 / 2, _MOST_PILED_SHARE * np.maximum(most - met, 0)
    return np.asarray(met + piled * limit / (piled + limit + _TINY))


def occupancy(server: Server, rates: Array) -> Array:
    """A row for each field of `Occupancy`. The rates are above zero and below saturation."""
    states, utilization, column = server.states, rates / server.max_rate, rates[:, None]
    log_weights = np.log(column) * states.requests - states.log_rate_sums
    chances = _chances(log_weights, states.widths, utilization)

    if server.is_prefill_bound:  # a wait for a slot would only replace a part of the wait for prefill
        has_slot, full, prompt_rate = slice(1, None), 0 * rates, rates
    else:
        # Prompts go first and hold everyone up, which bunches requests more than equal sharing would.
        log_weights += _BUNCHING * (states.stalled_sums - column * states.stall_sums_s)
        bunched = _chances(log_weights, states.widths, utilization)
        has_slot, full = slice(1, -1), np.minimum(bunched[:, -1], 1 - chances[:, 0])
        prompt_rate = rates * (1 - chances[:, -2] / chances[:, :-1].sum(axis=1))

    busy, step_sums, square_sums = states.by_time[:, has_slot] @ chances[:, has_slot].T + _TINY
    completions, *sums = states.by_request @ chances.T
    prompt_s, carrying_s, decoding = np.array(sums) / completions
    room = (server.step_tokens - decoding) / server.prompt_tokens
    service_s = prompt_s + carrying_s / room
    # A backlog is read in larger chunks, which cost less a prompt, so it clears sooner than it came.
    cheaper = np.minimum((states.prompt_s[-1] + states.step_s[-1] / room) / service_s, 1)
    prompt_rate = prompt_rate * cheaper ** (_EASING * np.minimum(rates * service_s, 1) ** 4)
    stalls_s = prompt_s * _prompts_met(server, chances, np.minimum(rates * prompt_s, 0.999))

    found: dict[str, Num] = {
        "utilization": utilization,
        "idle": chances[:, 0],
        "full": full,
        "prompt_rate": prompt_rate,
        "step_s": step_sums / busy,
        "step_variance": np.maximum(square_sums / busy - (step_sums / busy) ** 2, 0),
        "prompt_s": prompt_s,
        "service_s": service_s,
        "room": room,
        "decode_s": server.decode_steps * (chances @ states.joined_step_s) + stalls_s,
        "slots": server.slots,
        "full_pass_s": server.prompt_steps * states.step_s[-1] + states.prompt_s[-1],
        "max_rate": server.max_rate,
        "idle_ttft_s": server.idle_ttft_s,
        "front_s": server.front_s,
        "looks_ahead": server.looks_ahead,
    }
    table = np.empty((len(found), len(rates)))
    for row, name in enumerate(Occupancy._fields):
        table[row] = found[name]
    return table

"""One copy of a model as its scheduler sees it: slots, a budget of tokens for each step, and step times."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokcast.models.units import Array, Num

_MOST_STATES = 96


class States(NamedTuple):
    """A server by the requests in its slots, from none to all. A large one is sampled."""

    requests: Array
    widths: Array  # how many states each stands for
    rates: Array  # at which it completes requests
    step_s: Array
    prompt_s: Array
    joined_step_s: Array  # with one more sequence
    by_time: Array  # 1, `step_s` and its square, to be averaged over time
    by_request: Array  # `rates` times 1, `prompt_s`, `step_s` and the sequences in a step
    # Sums over the states up to each.
    log_rate_sums: Array
    stall_sums_s: Array  # of the time for which one more prompt holds up the others
    stalled_sums: Array  # of the requests that would have ended in that time


@lru_cache(maxsize=256)
def _sampled(slots: int) -> tuple[NDArray[np.intp], Array]:
    """States and their widths. A count varies by about its root, so large ones can be far apart."""
    at = np.arange(slots + 1)
    if slots > _MOST_STATES:
        roots = np.linspace(0, math.sqrt(slots - 2), _MOST_STATES - 2)
        at = np.unique(np.concatenate(((roots**2).round().astype(np.intp), at[:4], at[-2:])))
    widths = np.ones(len(at))
    widths[1:-1] = (at[2:] - at[:-2]) / 2
    return at, widths


@dataclass(frozen=True, eq=False)
class Server:
    """A step gives each decoding sequence its next token, and the rest of its budget to the oldest prompts.

    It takes `step_s`, and `prompt_s` for each whole prompt's worth of tokens. Both are given at the counts of
    decoding sequences in `sequences`, which run from 0 to `slots`.
    """

    slots: int
    step_tokens: int
    prompt_tokens: int  # those that are not cached; at least one
    decode_steps: float  # after the first token
    sequences: Array
    step_s: Array
    prompt_s: Array
    front_s: float = 0.0  # a request's way to the scheduler and back, which holds up no other
    looks_ahead: bool = False  # it plans the next step while this one runs

    @property
    def prompt_steps(self) -> int:
        return math.ceil(self.prompt_tokens / self.step_tokens)

    @property
    def idle_ttft_s(self) -> float:
        return float(self.front_s + self.prompt_steps * self.step_s[0] + self.prompt_s[0])

    @property
    def most_prompts_per_step(self) -> float:
        """In the long run, since each also takes its decoded tokens from the budget."""
        return self.step_tokens / (self.prompt_tokens + self.decode_steps)

    @property
    def is_prefill_bound(self) -> bool:
        """Whether the budget runs out before the slots do."""
        return self.slots > self.most_prompts_per_step * (self.decode_steps + self.prompt_steps) + 1

    @property
    def max_rate(self) -> float:
        """Requests a second at saturation."""
        return float(self.states.rates[-1])

    @property
    def gain_from_last_half(self) -> float:
        """The saturation rate over that with half the slots."""
        return self.max_rate / float(np.interp(self.slots / 2, self.states.requests, self.states.rates))

    def slowed(self, decode_by: Num, prefill_by: float) -> "Server":
        """A lone prompt takes `prefill_by` times as long, and its steps are no longer than decode's."""
        step_s, idle_step_s = self.step_s * decode_by, self.step_s[0] * prefill_by
        step_s[0] = min(idle_step_s, step_s[1])
        front_s = self.front_s * prefill_by + self.prompt_steps * float(idle_step_s - step_s[0])
        return replace(self, step_s=step_s, prompt_s=self.prompt_s * prefill_by, front_s=front_s)

    @cached_property
    def states(self) -> States:
        requests = np.arange(self.slots + 1.0)
        prompts = np.minimum(requests / (self.decode_steps + self.prompt_steps), self.most_prompts_per_step)
        decoding = prompts * self.decode_steps
        step_s = np.interp(decoding, self.sequences, self.step_s)
        prompt_s = np.interp(decoding, self.sequences, self.prompt_s)
        rates = np.maximum.accumulate(prompts / (step_s + prompts * prompt_s))
        stall_s = np.minimum(prompt_s[1:], prompt_s[-1]) * (1 - 1 / self.slots)
        sums = np.zeros((3, self.slots + 1))
        np.cumsum([np.log(rates[1:]), stall_s, stall_s * rates[1:]], axis=1, out=sums[:, 1:])
        at, widths = _sampled(self.slots)
        joined_s = np.interp(decoding[at] + 1, self.sequences, self.step_s)
        rates, step_s, prompt_s, ones = rates[at], step_s[at], prompt_s[at], np.ones(len(at))
        by_time = np.array([ones, step_s, step_s**2])
        by_request = rates * np.array([ones, prompt_s, step_s, decoding[at]])
        figures = (requests[at], widths, rates, step_s, prompt_s, joined_s, by_time, by_request)
        return States._make((*figures, *sums[:, at]))

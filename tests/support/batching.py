"""A continuous-batching scheduler, simulated request by request. It is the oracle of the queueing formula.

Before each step the scheduler gives every decoding request one token of the step's budget. What is left
goes to unfinished prompts, oldest first, and a waiting request is let in if a slot is free. A request's first
token comes with the end of the step that finishes its prompt.
"""

import math
import random
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import simpy


@dataclass
class Visit:
    arrived_s: float
    unread_tokens: int
    seen_at_step: int  # the first step whose plan can include it
    last_step: int = 0
    first_token_s: float = 0.0
    left_s: float = 0.0


class Observed(NamedTuple):
    ttft_p50_s: float
    ttft_p99_s: float
    ttft_mean_s: float
    decode_s: float
    in_flight: float  # averaged over the moments at which requests arrive
    completed_rate: float


class Engine:
    def __init__(self, env, server):
        self.env, self.server = env, server
        counts = np.arange(server.slots + 1)
        self.step_s = np.interp(counts, server.sequences, server.step_s).tolist()
        self.token_s = (np.interp(counts, server.sequences, server.prompt_s) / server.prompt_tokens).tolist()
        self.waiting, self.reading, self.decoding, self.done = deque(), deque(), deque(), []
        self.steps, self.bell = 0, env.event()
        self.quiet = None  # the start and the step time of a run of plain decode steps

    def __len__(self):
        return len(self.waiting) + len(self.reading) + len(self.decoding)

    def submit(self):
        now, step = self.env.now, self.steps
        if self.quiet:
            step += int((now - self.quiet[0]) / self.quiet[1])
        # The running step is closed, and with look-ahead so is the next.
        step += bool(len(self)) * (1 + self.server.looks_ahead)
        self.waiting.append(Visit(now, self.server.prompt_tokens, step))
        if not self.bell.triggered:
            self.bell.succeed()

    def has_free_slot(self):
        return len(self.reading) + len(self.decoding) < self.server.slots

    def plan(self):
        """Spends the budget, and returns the prompt tokens in the step."""
        budget = left = self.server.step_tokens - len(self.decoding)
        index, is_empty = 0, not (self.reading or self.decoding)
        while left > 0:
            if index == len(self.reading):
                is_seen = self.waiting and (is_empty or self.waiting[0].seen_at_step <= self.steps)
                if not (is_seen and self.has_free_slot()):
                    break
                self.reading.append(self.waiting.popleft())
            chunk = min(self.reading[index].unread_tokens, left)
            self.reading[index].unread_tokens -= chunk
            left, index = left - chunk, index + 1
        return budget - left

    def decode_until_news(self):
        """Plain decode steps are all alike, so they pass as one until a request ends or comes."""
        start_s, step_s = self.quiet = self.env.now, self.step_s[len(self.decoding)]
        steps = self.decoding[0].last_step - self.steps
        if self.has_free_slot():
            self.bell = self.env.event()
            yield self.env.timeout(steps * step_s) | self.bell
            steps = min(int((self.env.now - start_s) / step_s) + 1, steps)
        yield self.env.timeout(max(start_s + steps * step_s - self.env.now, 0))
        self.quiet, self.steps = None, self.steps + steps

    def run(self):
        while True:
            if not len(self):
                self.bell = self.env.event()
                yield self.bell
            batch, prompt_tokens = len(self.decoding), self.plan()
            if prompt_tokens or (self.waiting and self.has_free_slot()):
                yield self.env.timeout(self.step_s[batch] + prompt_tokens * self.token_s[batch])
                self.steps += 1
            else:
                yield from self.decode_until_news()
            while self.reading and not self.reading[0].unread_tokens:
                visit = self.reading.popleft()
                visit.first_token_s = self.env.now
                visit.last_step = self.steps + math.ceil(self.server.decode_steps)
                self.decoding.append(visit)
            while self.decoding and self.decoding[0].last_step <= self.steps:
                self.decoding[0].left_s = self.env.now
                self.done.append(self.decoding.popleft())


def simulate(server, rate, requests, seed=0):
    """Poisson arrivals. The first tenth warms the server up, and the run ends with the last arrival."""
    env, draw, found = simpy.Environment(), random.Random(seed), []
    engine = Engine(env, server)

    def arrivals():
        for _ in range(requests):
            yield env.timeout(draw.expovariate(rate))
            found.append(len(engine))
            engine.submit()

    env.process(engine.run())
    env.run(env.process(arrivals()))
    visits = engine.done[len(engine.done) // 10 :]
    ttft_s = np.array([visit.first_token_s - visit.arrived_s for visit in visits]) + server.front_s
    return Observed(
        *np.quantile(ttft_s, [0.5, 0.99]),
        ttft_s.mean(),
        np.mean([visit.left_s - visit.first_token_s for visit in visits]),
        np.mean(found[requests // 10 :]),
        (len(visits) - 1) / (visits[-1].left_s - visits[0].left_s),
    )

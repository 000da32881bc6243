"""Questions drawn from the whole catalogue. None is asked twice, so no cache of answers could help."""

import itertools
import random
from typing import Any

from tokcast.models.errors import InputError
from tokcast.models.predictor import shipped_predictor
from tokcast.models.request import Request

Question = dict[str, Any]

_QUANTS = ("Q4_K_M", "Q8_0", "Q5_K_M", "Q6_K", "Q4_0", "IQ4_XS", "Q3_K_M")
_USES = ("chat", "code", "reasoning", "vision")
_POPULAR_MODELS = (
    "llama-3.1-8b",
    "qwen3-30b-a3b",
    "gemma-3-27b",
    "gpt-oss-20b",
    "qwen3-32b",
    "llama-3.3-70b",
)


class Questions:
    def __init__(self, seed: int) -> None:
        self._random, self._predictor = random.Random(seed), shipped_predictor()
        catalogue = self._predictor.catalogue
        self._models = list(catalogue.models.values())
        self._devices = [device for device in catalogue.devices.values() if device.bandwidth_gbs]
        self._asked: set[str] = set()
        self._popular = itertools.cycle(_POPULAR_MODELS)

    def _workload(self) -> Question:
        return {"quant": self._random.choice(_QUANTS), "depth": self._random.randrange(8192)}

    def _is_new(self, question: Question) -> bool:
        before = len(self._asked)
        self._asked.add(repr(question))
        return len(self._asked) > before

    def predictions(self, count: int, typed: bool = False) -> list[Question]:
        """Only set-ups that run: one that does not fit skips the speeds, and would flatter the figure.

        `typed` gives Hugging Face ids and product names, which have to be resolved, instead of ids.
        """
        found: list[Question] = []
        while len(found) < count:
            drawn = []
            for _ in range(count - len(found)):
                model, device = self._random.choice(self._models), self._random.choice(self._devices)
                names = (model.hf_id or model.id, device.name) if typed else (model.id, device.id)
                drawn.append({"model": names[0], "device": names[1], **self._workload()})
            answers = self._predictor.predict_many([Request.parse(question) for question in drawn])
            found += [
                question
                for question, answer in zip(drawn, answers, strict=True)
                if not isinstance(answer, InputError) and answer.decode_tps and self._is_new(question)
            ]
        return found

    def recommendation(self) -> Question:
        """With no budget and no speed floor, so that every device is a candidate."""
        while not self._is_new(question := {"model": next(self._popular), **self._workload()}):
            pass
        return question | {"segment": "all"}

    def tiers(self) -> Question:
        """With the usual budgets, and each time another context."""
        while True:
            use, context = self._random.choice(_USES), self._random.randrange(4096, 32_768)
            if self._is_new(question := {"use": use, "context": context}):
                return question

    def traffic(self, compares: bool) -> Question:
        """A rate with a target, on H100s at each parallel size, or on every rentable device."""
        while True:
            lengths = {"prompt_tokens": self._random.randrange(200, 4000), "output_tokens": 256}
            question = {"model": next(self._popular), "request_rate": 10, "max_ttft_ms": 3000, **lengths}
            if self._is_new(question):
                return question if compares else question | {"device": "2x H100", "engine": "vllm"}

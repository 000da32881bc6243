"""An OpenAI-compatible server, with what llama-server, vLLM and LM Studio add to that API."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tokcast.app.bench.connection import Connection, Event, Json, Refusal, count, part, parts, text
from tokcast.app.bench.job import BenchError, Job
from tokcast.app.bench.model_file import read_gguf
from tokcast.app.bench.served import Description, Sample, chosen_model, own_timings
from tokcast.app.bench.stream import from_stream, from_two_replies, usage_of
from tokcast.models.engines import ENGINES, find_engine
from tokcast.models.errors import InputError
from tokcast.models.names import Names
from tokcast.training.readers.labels import engine_name, file_name, quant_in

_PLAIN, _CHAT = "/v1/completions", "/v1/chat/completions"
_NOT_OFFERED = (0, 400, 404, 405, 422, 501)
# A strict server refuses fields that it does not know, so each engine gets only its own.
_EXTRAS = {
    **{name: {"ignore_eos": True, "cache_prompt": False} for name in ("llama.cpp", "ik_llama.cpp")},
    **{name: {"ignore_eos": True} for name in ("vllm", "sglang", "tensorrt-llm")},
}
_BY_DIFFERENCE = (
    "The server does not send its tokens one by one as it makes them. So decode is the time that a whole "
    "reply took over a reply of one token, which is less exact."
)


def engine_of(listed: Sequence[Json]) -> str | None:
    """Most engines list themselves as their models' owner."""
    owners = [text(each, "owned_by") for each in listed[:1]]
    engine = "lmstudio" if owners == ["organization_owner"] else engine_name(next(iter(owners), None))
    return engine if engine in ENGINES and engine != "ollama" else None


class OpenAi:
    source = "server"

    def __init__(
        self, connection: Connection, listed: list[Json], model: str | None, job: Job, names: Names
    ) -> None:
        self._connection, self._names = connection, names
        entries = {name: each for each in listed if (name := text(each, "id"))}
        self.model = model if model and not entries else chosen_model(connection, model, [*entries], names)
        self._entry = entries.get(self.model, {})
        stated = find_engine(job.settings.engine) if job.settings.engine else None
        self._engine = stated.name if stated else job.settings.engine or engine_of(listed)
        # Plain completion comes first, because it has no template to cache and no reasoning to hide.
        self._ways = [(route, is_stream) for route in (_PLAIN, _CHAT) for is_stream in (True, False)]

    def _complete(self, prompt: str, tokens: int) -> list[Event]:
        route, is_stream = self._ways[0]
        body: Json = {"model": self.model, "max_tokens": tokens, **_EXTRAS.get(self._engine or "", {})}
        body |= {"prompt": prompt} if route == _PLAIN else {"messages": [{"role": "user", "content": prompt}]}
        body |= {"stream": True, "stream_options": {"include_usage": True}} if is_stream else {}
        events = self._connection.events(route, body, is_stream)
        choices = (choice for event in events for choice in parts(event.body, "choices"))
        if not (usage_of(events) or any(choice.get("finish_reason") for choice in choices)):
            raise self._connection.broke_off()
        return events

    def warm_up(self, prompt: str, tokens: int) -> int:
        """The first one also finds a way of asking that the server takes, and counts tokens for."""
        failure: BenchError | None = None  # the first that says more than "no such route"
        while self._ways:
            try:
                if usage := usage_of(self._complete(prompt, tokens)):
                    del self._ways[1:]
                    return usage.prompt
                failure = self._uncounted()
            except Refusal as error:
                if error.status not in _NOT_OFFERED:
                    raise
                if failure is None or (isinstance(failure, Refusal) and failure.status in (404, 405)):
                    failure = error
            del self._ways[0]
        raise failure or self._uncounted()

    def _uncounted(self) -> BenchError:
        return BenchError(f"{self._connection.name} gives no `usage`, so its tokens cannot be counted.")

    def sample(self, new_prompt: Callable[[], str], tokens: int) -> Sample:
        events = self._complete(new_prompt(), tokens)
        if not (usage := usage_of(events)):
            raise self._uncounted()
        setup = {
            "prompt_tokens": usage.prompt - usage.cached,
            "depth": usage.cached,
            "output_tokens": usage.output,
        }
        last = {
            name: value
            for event in events
            for name, value in event.body.items()
            if value and name != "choices"
        }
        if last.keys() & {"timings", "stats"} and (own := own_timings(last)) and "decode_tps" in own.figures:
            return own._replace(setup=setup | own.setup)
        notes: tuple[str, ...] = ()
        if not (timing := from_stream(events, usage)):
            one_token_s = self._complete(new_prompt(), 1)[-1].at_s
            timing, notes = from_two_replies(one_token_s, events[-1].at_s, usage.output), (_BY_DIFFERENCE,)
        figures = {"decode_tps": timing.decode_tps, "ttft_ms": 1e3 * timing.first_token_s} if timing else {}
        return Sample(setup, figures, notes)

    def _loaded_file(self, path: str, weight_bytes: int) -> dict[str, Any] | None:
        """The path is the server's, and may name another file here, or none."""
        if self._connection.is_local and os.path.isfile(path):  # noqa: PTH113
            with suppress(InputError):
                fields = read_gguf(Path(path), self._names).fields
                if abs(fields.get("model_bytes", 0) - weight_bytes) <= 0.01 * weight_bytes:
                    return fields
        return None

    def _of_llama_server(self) -> dict[str, Any]:
        props = self._connection.optional(f"/props?model={quote(self.model, safe='')}")
        meta, path = part(self._entry, "meta"), text(props, "model_path")
        fields: dict[str, Any] = {"context": count(part(props, "default_generation_settings"), "n_ctx")}
        if described := self._loaded_file(path, count(meta, "size")):
            return fields | described
        name = self._known(file_name(path), self.model)
        fields |= {
            "quant": quant_in(file_name(path)) or quant_in(self.model),
            "model_bytes": count(meta, "size"),
        }
        return fields | {
            "model": name or self.model,
            "params_b": None if name else count(meta, "n_params") / 1e9,
        }

    def _of_lm_studio(self) -> dict[str, Any]:
        about = self._connection.optional(f"/api/v0/models/{quote(self.model)}")
        quant = text(about, "quantization")
        is_mlx = text(about, "compatibility_type") == "mlx" and quant.endswith("bit")
        return {
            "quant": f"MLX-{quant}" if is_mlx else quant,
            "context": count(about, "loaded_context_length"),
        }

    def _known(self, *spellings: str | None) -> str | None:
        for name in filter(None, spellings):
            with suppress(InputError):
                if self._names.find_model(name):
                    return name
        return None

    def describe(self) -> Description:
        root = text(self._entry, "root")  # what vLLM loaded, where the model's name is an alias
        fields = {
            "model": self._known(root, file_name(root), self.model) or self.model,
            "engine": self._engine,
        }
        if self._engine in ("llama.cpp", "ik_llama.cpp"):
            fields |= self._of_llama_server()
        elif self._engine == "lmstudio":
            fields |= self._of_lm_studio()
        elif self._engine == "vllm":
            fields["engine_version"] = text(self._connection.optional("/version"), "version")[:40]
        doubt = None if self._engine else "The server does not say what it is, so give `engine`."
        return Description({name: value for name, value in fields.items() if value}, [], doubt)

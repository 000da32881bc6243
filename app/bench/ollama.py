"""Ollama, through its own API, which reports its timings and the model's header."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tokcast.app.bench.connection import Connection, Json, count, part, parts, text
from tokcast.app.bench.job import BenchError, Job
from tokcast.app.bench.served import Description, Sample, chosen_model, own_timings
from tokcast.models.catalogue.essentials import essential_header
from tokcast.models.catalogue.gguf_metadata import describe_header
from tokcast.models.errors import InputError
from tokcast.models.field_values import without_bulk
from tokcast.models.names import Names
from tokcast.models.units import round_up

_OPTIONS = {"context": "num_ctx", "threads": "num_thread", "gpu_layers": "num_gpu", "ubatch": "num_batch"}
_LEAST_OWN_CONTEXT = 2048  # of any release
_PROMPT_SLACK = 1.1


class Ollama:
    source = "ollama"

    def __init__(
        self, connection: Connection, version: str, model: str | None, job: Job, names: Names
    ) -> None:
        self._connection, self._version, self._job = connection, version, job
        tags = {text(each, "name"): each for each in parts(connection.ask("/api/tags"), "models")}
        if model is None and len(loaded := self._loaded()) == 1:
            model = next(iter(loaded))
        self.model = chosen_model(connection, model, [name for name in tags if name], names)
        self._shown = connection.ask("/api/show", {"model": self.model})
        if tags[self.model].get("remote_host") or self._shown.get("remote_host"):
            raise BenchError(f"{connection.quoted(self.model)} runs in Ollama's cloud. Name a local model.")
        # Any option that differs from the loaded model's makes Ollama load it again.
        settings = job.settings.stated() | ({"gpu_layers": 0} if job.settings.backend == "cpu" else {})
        if (needed := round(_PROMPT_SLACK * job.prompt_tokens) + job.output_tokens) > _LEAST_OWN_CONTEXT:
            settings.setdefault("context", round_up(needed, 1024))  # or it would cut the prompt short
        self._options = {option: settings[name] for name, option in _OPTIONS.items() if name in settings}

    def _loaded(self) -> dict[str, Json]:
        return {text(each, "name"): each for each in parts(self._connection.optional("/api/ps"), "models")}

    def _generate(self, prompt: str, tokens: int) -> Json:
        """A raw prompt has no template before it, which would be cached, and no turn for the model to end."""
        body = {"model": self.model, "prompt": prompt, "raw": True, "stream": False}
        reply = self._connection.ask(
            "/api/generate", body | {"options": self._options | {"num_predict": tokens}}
        )
        if reply.get("done") is not True:
            raise self._connection.broke_off()
        return {
            name: value for name, value in reply.items() if name not in ("response", "thinking", "context")
        }

    def warm_up(self, prompt: str, tokens: int) -> int:
        return count(self._generate(prompt, tokens), "prompt_eval_count") or len(prompt.split())

    def sample(self, new_prompt: Callable[[], str], tokens: int) -> Sample:
        reply = self._generate(new_prompt(), tokens)
        return own_timings(reply) or Sample({"output_tokens": count(reply, "eval_count")}, {})

    def _model_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"model": self.model}
        if (quant := text(part(self._shown, "details"), "quantization_level")) not in ("", "unknown"):
            fields["quant"] = quant
        header = without_bulk({name: self._shown.get(name) for name in ("model_info", "details", "tensors")})
        with suppress(InputError):  # its name may still be known
            fields["gguf_metadata"] = essential_header(header)
            fields["quant"] = describe_header(header, None).quant or fields.get("quant")
        return {name: value for name, value in fields.items() if value}

    def describe(self) -> Description:
        loaded = self._loaded().get(self.model, {})
        fields = self._model_fields() | {"engine": "ollama", "engine_version": self._version[:40]}
        if context := count(loaded, "context_length"):
            fields["context"] = context
        size, on_gpu = count(loaded, "size"), count(loaded, "size_vram")
        if not size or (on_gpu and self._job.settings.gpu_layers is not None):
            return Description(fields, [])
        if not on_gpu:
            return Description(fields | {"backend": "cpu", "gpu_layers": 0}, [])
        if on_gpu >= size:
            return Description(fields | {"gpu_layers": -1}, [])
        layers = count(
            info := part(self._shown, "model_info"), f"{text(info, 'general.architecture')}.block_count"
        )
        note = f"Ollama has only {on_gpu / size:.0%} of the model on the GPU"
        if not layers:
            return Description(fields, [f"{note}."], "Its number of layers on the GPU is not known.")
        on_gpu_layers = max(round(layers * on_gpu / size), 1)
        taken = f"{note}, which is taken as {on_gpu_layers} of its {layers} layers. Its log has the number."
        return Description(fields | {"gpu_layers": on_gpu_layers}, [taken])

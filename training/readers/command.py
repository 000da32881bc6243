"""The settings in a command line of llama.cpp, vLLM, SGLang or mlx-lm."""

import re
from typing import Any

from tokcast.training.readers.fields import TOKEN_UNITS, Fields
from tokcast.training.readers.labels import cache_type, file_name
from tokcast.training.readers.llama_log import Marks
from tokcast.training.readers.reading import Run
from tokcast.training.readers.speculation import drafting, is_off, sglang_drafting
from tokcast.training.readers.text import Document

_OPTIONS = {
    "model": ("-m", "--model"),
    "gpu_layers": ("-ngl", "--gpu-layers", "--n-gpu-layers"),
    "cpu_moe_layers": ("-ncmoe", "--n-cpu-moe"),
    "cpu_moe": ("-cmoe", "--cpu-moe"),
    "overrides": ("-ot", "--override-tensor"),
    "total_context": ("-c", "--ctx-size"),
    "context": ("--max-model-len", "--context-length"),
    "slots": ("-np", "--parallel"),
    "unified": ("-kvu", "--kv-unified"),
    "token_batch": ("-b",),
    "ubatch": ("-ub", "--ubatch-size"),
    "threads": ("-t", "--threads"),
    "depth": ("-d", "--n-depth"),
    "keys": ("-ctk", "--cache-type-k"),
    "values": ("-ctv", "--cache-type-v"),
    "kv_type": ("--kv-cache-dtype",),
    "flash_attention": ("-fa", "--flash-attn"),
    "split": ("-sm", "--split-mode"),
    "tensor_parallel": ("-tp", "--tp", "--tp-size", "--tensor-parallel-size"),
    "data_parallel": ("-dp", "--dp", "--dp-size", "--data-parallel", "--data-parallel-size"),
    "rpc": ("--rpc",),
    "no_kv_offload": ("-nkvo", "--no-kv-offload"),
    "eager": ("--enforce-eager", "--disable-cuda-graph", "--disable-decode-cuda-graph"),
    "draft_method": ("--spec-type", "--speculative-config.method"),
    "draft_model": (
        *("-md", "--model-draft", "--spec-draft-model", "-hfd", "--hf-repo-draft", "--draftmodel"),
        *("--draft-model", "--speculative-model", "--speculative-config.model"),
        *("--speculative-draft-model-path", "--speculative-draft-model"),
    ),
    "draft_tokens": (
        *("--draft-max", "--draft-n", "--draft", "--spec-draft-n-max", "--draftamount", "--num-draft-tokens"),
        *("--spec-ngram-size-m", "--spec-ngram-simple-size-m"),
        *("--num-speculative-tokens", "--speculative-config.num-speculative-tokens"),
    ),
    "mtp": ("-mtp",),
    "vllm_config": ("--speculative-config",),
    "sglang_model": ("--model-path",),
    "sglang_algorithm": ("--speculative-algorithm", "--speculative-algo"),
    "sglang_verified": ("--speculative-num-draft-tokens",),
    "sglang_steps": ("--speculative-num-steps",),
}
_NAME_OF = {option: name for name, options in _OPTIONS.items() for option in options}
_COUNT = re.compile(r"-?\d{1,9}k?", re.IGNORECASE)
_PROGRAM = re.compile(r"llama-bench(?!y)")
_SWITCH = {"on": True, "1": True, "off": False, "0": False}
# Shells quote and escape this JSON in many ways, so its entries are picked out of the text.
_VLLM_CONFIG = re.compile(r"speculative[-_]config[ =][^{]{0,4}\{([^}]{0,1000})")
_ENTRY = re.compile(r"""(\w{1,40})[\\"' ]{0,4}:[\\"' ]{0,4}([^\s\\"',]{1,300})""")
_ALL_EXPERTS = re.compile(r"\W*(?:ffn_\W*_)?exps\W*=CPU")
_PLACEMENT = ("gpu_layers", "cpu_moe_layers", "threads", "ubatch", "kv_type", "flash_attention")
_CONTINUED = ("\\", "^", "`")
_MAX_COMMAND_CHARS = 4_000
_MAX_COMMANDS = 10_000

ALL_LAYERS = -1
ALL_EXPERT_LAYERS = 999


class Command:
    """Only supporting evidence, so an option that cannot be read, such as `-c $CTX`, counts as absent."""

    def __init__(self, words: list[str]) -> None:
        line = " ".join(words)
        self.is_llama_bench = bool(_PROGRAM.search(line)) and "batched" not in line
        options = {}
        for word, following in zip(words, [*words[1:], "--"], strict=False):
            option, equals, value = word.partition("=")
            if name := _NAME_OF.get(option.replace("_", "-")):
                is_option = following.startswith("-") and not following[1:].isdigit()
                options[name] = (value if equals else "on" if is_option else following).strip("\"'")
        config = _VLLM_CONFIG.search(line)
        for key, value in _ENTRY.findall(config[1]) if config else ():
            if name := _NAME_OF.get(f"--speculative-config.{key.replace('_', '-')}"):
                options[name] = value
        self._options = Fields(options, 0)
        self._overrides = sum(word in _OPTIONS["overrides"] for word in words)

    def count(self, name: str) -> int | None:
        return self._options.count(name, TOKEN_UNITS) if _COUNT.fullmatch(self.text(name) or "") else None

    def text(self, name: str) -> str | None:
        return self._options.text(name)

    @property
    def model_file(self) -> str | None:
        name = file_name(self.text("model"))
        return name if name and name.lower().endswith(".gguf") and "*" not in name else None

    def settings(self) -> dict[str, Any]:
        """Request fields."""
        context = self.count("context")
        if total := self.count("total_context"):
            context = total if "unified" in self._options else total // max(1, self.count("slots") or 1)
        threads, cpu_moe_layers = self.count("threads"), self.count("cpu_moe_layers")
        return {
            "context": context if context and context > 0 else None,
            "gpu_layers": ALL_LAYERS if self.text("gpu_layers") == "all" else self.count("gpu_layers"),
            "cpu_moe_layers": ALL_EXPERT_LAYERS if "cpu_moe" in self._options else cpu_moe_layers,
            "ubatch": self.count("ubatch") or None,
            "threads": threads if threads and threads > 0 else None,
            "kv_type": self.text("kv_type") or cache_type(self.text("keys"), self.text("values")),
            "flash_attention": _SWITCH.get(self.text("flash_attention") or ""),
            "split": self._split(),
            "speculative": None,
            **self.decoding(),
        }

    def fill(self, run: Run) -> None:
        """State the placement and the threads, where the program's own output has not."""
        settings = self.settings()
        if self._overrides == 1 and _ALL_EXPERTS.fullmatch(self.text("overrides") or ""):
            settings["cpu_moe_layers"] = ALL_EXPERT_LAYERS
        elif self._overrides and "cpu_moe_layers" not in run.stated:
            run.keep(tensor_overrides=self.text("overrides"))
            run.flag("placement_unknown")
        run.set(**{name: settings[name] for name in _PLACEMENT if name not in run.stated})
        if self.keeps_cache_on_host:
            run.keep(no_kv_offload=True)

    @property
    def keeps_cache_on_host(self) -> bool:
        return "no_kv_offload" in self._options and not is_off(self.text("no_kv_offload"))

    def decoding(self) -> dict[str, Any]:
        """The request fields for speculation and eager mode."""
        model = self.text("draft_model")
        method = "mtp" if "mtp" in self._options else self.text("draft_method")
        if algorithm := self.text("sglang_algorithm"):
            target = self.text("sglang_model") or self.text("model")
            counts = self.count("sglang_verified"), self.count("sglang_steps")
            fields = sglang_drafting(algorithm, model, target, *counts)
        elif method or model:
            fields = drafting(method, model, self.count("draft_tokens"))
        else:
            fields = {} if self.text("vllm_config") in (None, "none") else {"speculative": True}
        return fields | (
            {"eager": True} if "eager" in self._options and not is_off(self.text("eager")) else {}
        )

    def _split(self) -> str | None:
        if "rpc" in self._options:
            return "rpc"
        if (self.count("tensor_parallel") or 1) > 1:
            return "tensor"
        if "data_parallel" in self._options and self.count("data_parallel") != 1:
            return "data"
        return self.text("split") if self.text("split") in ("none", "layer", "row", "tensor") else None


def pasted_commands(document: Document, program: re.Pattern[str]) -> Marks[Command]:
    """The commands of a program in a pasted terminal, each joined with the lines that continue it."""
    found: list[tuple[int, str]] = []
    continues = False
    for number, whole_line in enumerate(document.lines, 1):
        line = whole_line[:_MAX_COMMAND_CHARS].strip()
        if continues and len(found[-1][1]) < _MAX_COMMAND_CHARS:
            found[-1] = found[-1][0], f"{found[-1][1]} {line}"
        elif len(found) < _MAX_COMMANDS and program.search(line):
            found.append((number, line))
        else:
            continues = False
            continue
        continues = line.endswith(_CONTINUED)
    commands: Marks[Command] = Marks()
    for number, text in found:
        words = (word.strip("`") for word in text.split() if word not in _CONTINUED)
        commands.add(number, Command(list(words)))
    return commands

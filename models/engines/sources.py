"""Where a command's weights come from: what was given, else a reference to that very model at the predicted
quant, else a placeholder. docs/commands.md has the rules."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tokcast.models.catalogue.checkpoints import Checkpoint
    from tokcast.models.resolve.draft import Draft
    from tokcast.models.resolve.setup import Setup

SIXTEEN_BITS = ("BF16", "F16")
UNQUANTISED = (*SIXTEEN_BITS, "F32")
_UNSAFE_IN_FILE_NAME = re.compile(r"[^\w.+-]+", re.ASCII)
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_SHARD = re.compile(r"-\d{5}(?=-of-\d{5}\.gguf\Z)", re.I)
_HOME_VARIABLE = re.compile(r"\A(\$HOME|\$\{HOME\}|\$env:USERPROFILE|%USERPROFILE%)(?=[\\/])", re.I)
_MLX_BITS = re.compile(r"-(\d)bit\Z", re.I)
_MTP_IN_NAME = re.compile(r"(?<![a-z])(?<!no[-_])mtp(?![a-z])", re.I)
LARGEST_HUB_FILE_BYTES = 50e9  # larger models are published in parts

# What each publisher puts in nearly every GGUF repository. From memory, and unverified.
COMMONEST_QUANTS = ("Q4_K_M", "Q8_0")
_K_QUANTS = (*COMMONEST_QUANTS, "Q2_K", "Q3_K_M", "Q5_K_M", "Q6_K")
_SMALL_K_QUANTS = ("Q3_K_S", "Q4_K_S", "Q5_K_S")
_PUBLISHED_QUANTS = {
    "unsloth": (
        *(*_K_QUANTS, *_SMALL_K_QUANTS, "IQ4_XS", "IQ4_NL", "Q4_0", "Q4_1", "BF16"),
        *("UD-IQ2_XXS", "UD-IQ2_M", "UD-IQ3_XXS", *(f"UD-Q{bits}_K_XL" for bits in (2, 3, 4, 5, 6, 8))),
    ),
    "bartowski": (*_K_QUANTS, *_SMALL_K_QUANTS, "Q3_K_L", "IQ2_M", "IQ3_XS", "IQ3_M", "IQ4_XS"),
    "mradermacher": (*_K_QUANTS, *_SMALL_K_QUANTS, "Q3_K_L", "IQ4_XS"),
    "thebloke": (*_K_QUANTS, *_SMALL_K_QUANTS, "Q3_K_L", "Q4_0", "Q5_0"),
}
_CUTS_LARGE_FILES = ("mradermacher", "thebloke")  # into pieces that have to be joined before they load
# The repositories of llama-server's own presets, such as --gpt-oss-20b-default.
_MXFP4_GGUF = {f"openai/{name}": f"ggml-org/{name}-GGUF" for name in ("gpt-oss-20b", "gpt-oss-120b")}
# By a model's usual repository, the one with its MTP layers, as published runs name it.
_MTP_GGUF = {
    "unsloth/Qwen3.5-9B-GGUF": "unsloth/Qwen3.5-9B-MTP-GGUF",
    "unsloth/Qwen3.6-27B-GGUF": "unsloth/Qwen3.6-27B-MTP-GGUF",
    "unsloth/Qwen3.6-35B-A3B-GGUF": "unsloth/Qwen3.6-35B-A3B-MTP-GGUF",
    "unsloth/Qwen3.8-27B-GGUF": "unsloth/Qwen3.8-27B-GGUF",
}
# Makers whose models come with Python code of their own, and those who hand them out only under a licence.
# The configs of Kimi, MiniMax and Nemotron name such code. The rest is from memory.
SHIPS_CODE = re.compile(
    r"(moonshotai|MiniMaxAI|internlm|openbmb|inclusionAI|stepfun-ai|XiaomiMiMo|Deci)/|nvidia/.*Nemotron", re.I
)
GATED = re.compile(r"meta-llama/|CohereLabs/|google/\w*gemma-(?!4)", re.I)


class Source(NamedTuple):
    """A path, or a repository, or neither where the command needs a placeholder."""

    path: str = ""
    repository: str = ""
    file: str = ""  # in the repository
    quant: str = ""  # what it holds, which the engine may convert as it loads; empty: any of its files
    given: bool = False
    branch: str = ""  # of a given repository, if not its main one

    @property
    def tagged(self) -> str:
        """The repository and its quant, as llama.cpp and Ollama name them."""
        return ":".join(filter(None, (self.repository, file_safe(self.quant))))


def file_safe(text: str) -> str:
    return _UNSAFE_IN_FILE_NAME.sub("_", text)


def _first_shard(name: str) -> str:
    return _SHARD.sub("-00001", name)


def _given_path(checkpoint: Checkpoint) -> str:
    path = _HOME_VARIABLE.sub("~", checkpoint.path)
    return _first_shard(path) if path.isprintable() else ""


def _given_repository(setup: Setup) -> tuple[str, bool]:
    """The repository that the caller named, and whether it holds GGUF files."""
    checkpoint = setup.checkpoint
    name = checkpoint.given_repository
    if not _REPOSITORY.fullmatch(name):
        return "", False
    gguf_quant = bool(re.match(r"(UD-)?[IT]?Q\d", setup.quant_in_name or ""))
    marked = "gguf" in name.lower() or bool(checkpoint.given_file)
    return name, marked or (gguf_quant and name.lower() != checkpoint.hf_repo.lower())


def published_quants(repository: str, file_bytes: float = 0.0) -> tuple[str, ...]:
    """The quants that llama.cpp can expect to load from a GGUF repository that nobody has listed."""
    owner, _, name = repository.lower().partition("/")
    if not name or "bitnet" in name or (owner in _CUTS_LARGE_FILES and file_bytes > LARGEST_HUB_FILE_BYTES):
        return ()
    quants = _PUBLISHED_QUANTS.get(owner, COMMONEST_QUANTS)
    return tuple(quant for quant in quants if quant != "Q8_0") if "-i1-" in name else quants


def gguf_source(setup: Setup) -> Source:
    checkpoint, quant = setup.checkpoint, setup.weights.quant
    if path := _given_path(checkpoint):
        return Source(path=path, quant=quant.name, given=True)
    given, holds_gguf = _given_repository(setup)
    if holds_gguf:
        if checkpoint.given_file and checkpoint.given_file.isprintable():
            return Source(
                "", given, _first_shard(checkpoint.given_file), quant.name, True, checkpoint.given_branch
            )
        as_named = setup.named_quant == quant.name
        one_quant = re.search(r"[-._][IT]?Q\d_", given, re.I)  # as in owner/Model-Q4_K_M-GGUF
        can_be_gguf = quant.family == "gguf" or quant.name in (*UNQUANTISED, "MXFP4", "I2_S")
        if can_be_gguf and (as_named or not one_quant):
            # Every GGUF file of a model that was released in MXFP4 holds that, whatever its name says.
            any_file = quant.name == setup.shape.native_quant == "MXFP4" and not as_named
            return Source("", given, "", "" if any_file else quant.name, True, checkpoint.given_branch)
    if quant.name in ("MXFP4", "MXFP4_MOE") and checkpoint.hf_repo in _MXFP4_GGUF:
        return Source(repository=_MXFP4_GGUF[checkpoint.hf_repo], quant="MXFP4")
    if quant.name in published_quants(checkpoint.gguf_repo, setup.weights.file_bytes):
        draft, repository = setup.draft, checkpoint.gguf_repo
        needs_mtp = draft and draft.method == "mtp" and draft.can_start
        return Source(
            repository=_MTP_GGUF.get(repository, repository) if needs_mtp else repository, quant=quant.name
        )
    return Source()


def holds_mtp(setup: Setup) -> bool:
    """Whether the weights that a command loads are known to hold the MTP layers, which many copies lack."""
    checkpoint = setup.checkpoint
    if checkpoint.mtp_is_seen:
        return True
    is_gguf = setup.engine.rules.quant_family == "gguf"
    source = gguf_source(setup) if is_gguf else safetensors_source(setup, (*UNQUANTISED, "FP8"))
    known = _MTP_GGUF.values() if is_gguf else filter(None, [checkpoint.hf_repo])
    named = f"{source.path} {source.repository} {source.file}"
    return source.repository in known or bool(_MTP_IN_NAME.search(named))


def draft_gguf_source(draft: Draft) -> Source:
    checkpoint = draft.checkpoint
    if (path := _given_path(checkpoint)).lower().endswith(".gguf"):
        return Source(path=path, quant=draft.quant, given=True)
    given, file = checkpoint.given_repository, checkpoint.given_file
    if _REPOSITORY.fullmatch(given) and (file or "gguf" in given.lower()):
        return Source(repository=given, quant=draft.quant, given=True)
    if draft.quant in published_quants(checkpoint.gguf_repo):
        return Source(repository=checkpoint.gguf_repo, quant=draft.quant)
    return Source()


def draft_safetensors_source(draft: Draft) -> Source:
    checkpoint = draft.checkpoint
    if path := _given_path(checkpoint):
        return Source(path=path, given=True)
    given, hf_repo = checkpoint.given_repository, checkpoint.hf_repo
    if _REPOSITORY.fullmatch(given) and given.lower() != hf_repo.lower() and "gguf" not in given.lower():
        return Source(repository=given, given=True)
    if mlx_quant(checkpoint.mlx_repo) == draft.quant:
        return Source(repository=checkpoint.mlx_repo)
    return Source(
        repository=hf_repo if draft.quant in SIXTEEN_BITS and _REPOSITORY.fullmatch(hf_repo) else ""
    )


def safetensors_source(setup: Setup, made_on_load: tuple[str, ...]) -> Source:
    """`made_on_load` are the quants that the engine makes from unquantised weights as it loads them."""
    checkpoint, quant, native = setup.checkpoint, setup.weights.quant.name, setup.shape.native_quant
    named = setup.named_quant

    def serves(held: str) -> bool:
        return held == quant or (held in UNQUANTISED and quant in made_on_load)

    if path := _given_path(checkpoint):
        held = named or native
        return Source(path=path, quant=held if serves(held) else quant, given=True)
    given, holds_gguf = _given_repository(setup)
    if given and not holds_gguf:
        is_makers = given.lower() == checkpoint.hf_repo.lower()
        held = native if is_makers and not checkpoint.given_branch else named or native
        if serves(held):
            repository = checkpoint.hf_repo if is_makers else given  # in its own capitals
            return Source(repository=repository, quant=held, given=True, branch=checkpoint.given_branch)
    if quant == mlx_quant(checkpoint.mlx_repo) and setup.engine.rules.quant_family == "mlx":
        return Source(repository=checkpoint.mlx_repo, quant=quant)
    if serves(native) and _REPOSITORY.fullmatch(checkpoint.hf_repo):
        return Source(repository=checkpoint.hf_repo, quant=native)
    return Source()


def mlx_quant(repository: str) -> str | None:
    bits = _MLX_BITS.search(repository)
    return f"MLX-{bits[1]}bit" if bits else None

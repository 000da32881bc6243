"""What a command line is made from. Each family's module has its own commands."""

from __future__ import annotations

import datetime
import re
from typing import TYPE_CHECKING, NamedTuple

from tokcast.models.answer import Caveat, Fit
from tokcast.models.engines.shell import POSIX, Shell
from tokcast.models.engines.sources import (
    COMMONEST_QUANTS,
    GATED,
    SHIPS_CODE,
    Source,
    draft_gguf_source,
    draft_safetensors_source,
    file_safe,
    gguf_source,
    safetensors_source,
)
from tokcast.models.names.quants import without_quant

if TYPE_CHECKING:
    from tokcast.models.resolve.draft import Draft
    from tokcast.models.resolve.setup import Setup

_PACKAGING = re.compile(r"-\d{5}-of-\d{5}|[-_. ]gguf\b.*|\.(?:ggmlv3|bin|safetensors|llamafile)\b", re.I)
_PLAIN_PATH = re.compile(r"[./][\w./+-]*", re.ASCII)


def _drafter(draft: Draft) -> str:
    if draft.method == "draft":
        return "the draft model"
    return "the model's assistant" if draft.method == "mtp" else f"the model's {draft.title} drafter"


def _draft_label(draft: Draft) -> str:
    name = _PACKAGING.sub("", draft.model.rpartition("/")[2])
    return name if draft.quant.lower() in name.lower() else f"{name}-{draft.quant}"


class Launch(NamedTuple):
    """A placed set-up. A command returns its words, with any text that came from the user quoted for
    `shell`, and appends to `notes` whatever it leaves to the user."""

    setup: Setup
    fit: Fit
    slots: int  # sequences on one copy of the model
    card_layers: list[int] | None  # where the engine's own split would overfill a card
    notes: list[str]
    shell: Shell = POSIX

    def is_before(self, date: datetime.date) -> bool:
        """Whether the engine's build is known to be older."""
        return (self.setup.software_date or date) < date

    @property
    def label(self) -> str:
        """The model and its quant, in characters that are safe anywhere."""
        setup = self.setup
        name = _PACKAGING.sub("", re.split(r"[\\/]", setup.checkpoint.name)[-1])
        if setup.quant_in_name:
            name = without_quant(name)
        name = re.sub(r"[-_.]{2,}", "-", file_safe(re.sub("[: @]", "-", name))).strip("-_.")
        return file_safe(f"{name or setup.shape.id}-{setup.weights.quant.name}")

    def placeholder(self, what: str, name: str, where: str = "") -> str:
        """A path that the user has to replace."""
        path = f"/path/to/{file_safe(name)}"
        self.notes.append(f"In the command, {path} is a placeholder: put {what} there.{where}")
        return path

    def gguf(self) -> Source:
        """Where its GGUF file is, for an engine that can fetch a quant from a repository."""
        source = gguf_source(self.setup)
        self.note_repository(source)
        return source

    def note_repository(self, source: Source) -> None:
        """What to know before a GGUF file is fetched from there."""
        checkpoint = self.setup.checkpoint
        if checkpoint.given_repository.lower() != checkpoint.hf_repo.lower():
            self._note_unused_repository(source, "a GGUF file of that quant")
        if source.repository and not source.file and source.quant not in (*COMMONEST_QUANTS, "MXFP4", ""):
            self.notes.append(
                f"The command takes {source.repository} to hold {source.quant}, which was not checked."
            )
        self._note_licence(source.repository)
        self._note_branch(source)

    def _note_branch(self, source: Source) -> None:
        if source.branch:
            fetched = f"The command fetches the main branch of {source.repository}"
            self.notes.append(Caveat(f"{fetched}. For {source.branch}, download it and give its path."))

    def _note_unused_repository(self, source: Source, wanted: str) -> None:
        if (given := self.setup.checkpoint.given_repository) and not source.given:
            self.notes.append(f"The command does not use {given}, which is not known to hold {wanted}.")

    def _note_licence(self, repository: str) -> None:
        if GATED.match(repository):
            self.notes.append(
                f"Before the command can fetch {repository}, accept its licence on Hugging Face, and set "
                "HF_TOKEN to your token."
            )

    def gguf_path(self, source: Source) -> str:
        """The quoted path of a source that has to be a local file."""
        if source.path:
            engine, path = self.setup.engine, source.path.lower()
            if path.endswith(".llamafile"):
                if engine.name != "llamafile":
                    self.notes.append(
                        Caveat("The command needs the GGUF file inside that llamafile: unzip it first.")
                    )
            elif not path.endswith(".gguf"):
                self.notes.append(
                    f"{engine.title} loads one GGUF file. If the path in the command is a folder, name the "
                    "file in it, or make one with llama.cpp's convert_hf_to_gguf.py."
                )
            return self.shell.path(source.path)
        what = f"the path of the model's {self.setup.weights.quant.name} GGUF file"
        checkpoint, where = self.setup.checkpoint, ""
        if source.repository:
            where = f" Download it from {source.repository}."
        elif checkpoint.gguf_repo:
            where = f" {checkpoint.gguf_repo} has this model, but perhaps not at that quant."
        elif checkpoint.hf_repo:
            where = f" On Hugging Face, look among the quantisations of {checkpoint.hf_repo}."
        return self.placeholder(what, f"{self.label}.gguf", where)

    def safetensors(
        self, made_on_load: tuple[str, ...] = (), advice: str = "", branch_flag: str = ""
    ) -> tuple[str, str]:
        """The quoted folder or repository to serve, with any branch, and the quant that it holds."""
        setup, source = self.setup, safetensors_source(self.setup, made_on_load)
        quant = setup.weights.quant.name
        if setup.weights.quant.family == "gguf" or source.path.lower().endswith(".gguf"):
            if setup.weights.quant.family != "gguf":  # the resolver has warned of GGUF's own quants
                doubt = f"{setup.engine.title} may not load the command's GGUF file: llama.cpp does."
                self.notes.append(Caveat(doubt))
            return self.gguf_path(gguf_source(setup)), quant
        if source.path:
            if not setup.named_quant and source.quant != setup.shape.native_quant:
                self.notes.append(f"The path in the command is taken to hold {quant} weights.")
            return self.shell.path(source.path), source.quant
        self._note_unused_repository(source, f"{quant} weights")
        self._note_licence(source.repository)
        if source.branch and branch_flag:
            return f"{source.repository} {branch_flag} {source.branch}", source.quant
        if source.repository:
            self._note_branch(source)
            return source.repository, source.quant
        what = f"a folder or a Hugging Face repository with the model's {quant} weights"
        return self.placeholder(what, self.label, advice), quant

    @property
    def repository(self) -> str:
        """The same, for an engine that converts nothing as it loads."""
        return self.safetensors()[0]

    def own_code(self, model: str, flag: str) -> list[str]:
        """The flag that lets a model run its own Python. Only the maker's repository is trusted with it."""
        if SHIPS_CODE.match(model) and not self.setup.checkpoint.path:
            self.notes.append(f"With {flag}, the command runs the Python code that its maker put in {model}.")
            return [flag]
        if SHIPS_CODE.match(self.setup.shape.hf_id):
            self.notes.append(f"If the command asks for {flag}, add it only if you trust the model's source.")
        return []

    def projector(self) -> str:
        return self.placeholder("the path of the model's vision projector (its mmproj file)", "mmproj.gguf")

    @property
    def draft(self) -> Draft | None:
        """The drafter that a command may switch on. Placement may have changed the split."""
        setup, draft = self.setup, self.setup.draft
        split = "pipeline" if setup.stages > 1 else setup.split
        return (
            draft
            if draft and draft.can_start and draft.method in setup.engine.rules.draft_methods(split)
            else None
        )

    def draft_file(self, draft: Draft) -> str:
        source, given = draft_gguf_source(draft), draft.checkpoint.given_repository or draft.checkpoint.path
        if source.path:
            return self.shell.path(source.path)
        where = ""
        if source.repository:
            where = f" Download it from {source.repository}."
        elif given:
            target = ", with the model's own folder as --target-model-dir" * (
                draft.method in ("eagle", "dflash")
            )
            where = f" Make it from {given} with llama.cpp's convert_hf_to_gguf.py{target}."
        what = f"the path of the {draft.quant} GGUF file of {_drafter(draft)}"
        return self.placeholder(what, f"{_draft_label(draft)}.gguf", where)

    def draft_repository(self, draft: Draft, quote: bool = True) -> str:
        """`quote` is false for a value that goes inside JSON or YAML, where no shell expands `~`."""
        source = draft_safetensors_source(draft)
        if source.path and quote:
            return self.shell.path(source.path)
        if _PLAIN_PATH.fullmatch(source.path):
            return source.path
        if source.repository:
            self._note_licence(source.repository)
            return source.repository
        what = f"a folder or a Hugging Face repository with the {draft.quant} weights of {_drafter(draft)}"
        return self.placeholder(what, _draft_label(draft), " Give its full path." * bool(source.path))

    def no_speculation(self) -> list[str]:
        """No words, and a warning if a drafter was predicted, which this command cannot switch on."""
        draft = self.setup.draft
        if draft and draft.can_start:
            assumed = f"The speeds assume speculation with {draft.title}"
            self.notes.append(Caveat(f"{assumed}, which the command does not switch on."))
        elif draft and draft.obstacle:
            self.notes.append("The command leaves speculation off.")
        return []

    def one_copy(self, how: str) -> None:
        self.notes.append(f"The command starts one of the {self.setup.replicas} copies: {how}.")

"""The commands of llama.cpp and the engines built on it."""

from __future__ import annotations

import datetime
from typing import TYPE_CHECKING
from urllib.parse import quote

from tokcast.models.answer import Caveat
from tokcast.models.engines.launch import Launch
from tokcast.models.engines.sources import draft_gguf_source, file_safe, gguf_source, holds_mtp
from tokcast.models.units import round_up

if TYPE_CHECKING:
    from tokcast.models.resolve.draft import Draft
    from tokcast.models.resolve.setup import Setup

# When llama-server gained or respelt a flag. Those since mid-2025 lie between two builds whose help was read.
_DEVICE_FLAG_SINCE = datetime.date(2024, 11, 26)
_SERVER_VISION_SINCE = datetime.date(2025, 5, 9)
_DRAFT_CACHE_TYPES_SINCE = datetime.date(2025, 6, 20)
_CPU_MOE_SINCE = datetime.date(2025, 8, 5)
_FLASH_TAKES_A_VALUE_SINCE = datetime.date(2025, 8, 30)
_NGRAM_SINCE = datetime.date(2026, 1, 29)
_TENSOR_SPLIT_SINCE = datetime.date(2026, 4, 10)
_SPEC_FLAGS_SINCE = datetime.date(2026, 4, 29)
_TRAINED_DRAFTERS_SINCE = datetime.date(2026, 7, 1)  # b9222 has no DFlash, and a published run of b9859 does
_SPEC_TYPES = {"mtp": "draft-mtp", "draft": "draft-simple", "eagle": "draft-eagle3", "dflash": "draft-dflash"}
_LLAMAFILE_0_10_SINCE = datetime.date(2026, 3, 19)
_ALL_LAYERS = 999
_BUILDS = {"vulkan": "Vulkan", "sycl": "SYCL", "rocm": "ROCm"}
_KOBOLD_BACKENDS = {"cuda": "--usecuda", "rocm": "--usecuda", "vulkan": "--usevulkan", "cpu": "--usecpu"}
_KOBOLD_BATCHES = (16, 32, 64, 128, 256, 512, 1024, 2048, 4096)


def has_tensor_split(setup: Setup) -> bool:
    return (setup.software_date or _TENSOR_SPLIT_SINCE) >= _TENSOR_SPLIT_SINCE


def _build_backend(launch: Launch) -> str:
    """What the program has to be able to use, if only for the prompt."""
    return (launch.setup.prompt_setup or launch.setup).backend


def _slot_flags(launch: Launch) -> list[str]:
    context = round_up(launch.setup.work.context, 256) * launch.slots  # -c is the total over slots
    return [f"-c {context} -np {launch.slots} -ngl {launch.fit.gpu_layers}"]


def _flash_flags(launch: Launch, takes_value: bool) -> list[str]:
    flash = launch.setup.flash_attention
    return [f"-fa {'on' if flash else 'off'}"] if takes_value else ["-fa"] * flash


def _cache_types(launch: Launch) -> tuple[str, str]:
    k_type, _, v_type = launch.setup.kv_type.replace("fp8", "q8_0").partition("/")
    return k_type, v_type or k_type


def _memory_flags(launch: Launch) -> list[str]:
    setup, words = launch.setup, []
    if (layers := launch.fit.cpu_moe_layers) and launch.is_before(_CPU_MOE_SINCE):
        experts = rf"blk\.({'|'.join(map(str, range(layers)))})\.ffn_.*_exps=CPU"
        words.append(f"-ot {launch.shell.quote(experts)}")
    elif layers:
        words.append(f"--n-cpu-moe {layers}")
    if setup.kv_type != "f16":
        if "fp8" in setup.kv_type:
            launch.notes.append(
                "Few builds have an FP8 cache, so the command asks for q8_0, which is 6% larger."
            )
        words.append("-ctk {} -ctv {}".format(*_cache_types(launch)))
    if setup.ubatch != 512:
        words.append(f"-ub {setup.ubatch} -b {max(setup.ubatch, 2048)}")
    return words


def _uses_one_card(launch: Launch) -> bool:
    setup = launch.setup
    return setup.split == "data" or (setup.overrides.split == "none" and setup.backend != "cpu")


def _is_cluster(launch: Launch) -> bool:
    rig = launch.setup.rig
    return launch.setup.split == "rpc" or (rig.count > 1 and rig.lead.kind == "unified")


def _split_flags(launch: Launch, only_mode: str | None = None) -> list[str]:
    """`only_mode` is the one way in which this program can share a layer among cards."""
    setup, notes = launch.setup, launch.notes
    if setup.split == "data":
        launch.one_copy("give each its own -mg and --port")
    if _uses_one_card(launch):
        return ["-sm none"]
    flags = [f"-sm {only_mode or setup.split}"] if setup.sharded else []
    if setup.sharded and only_mode and only_mode != setup.split:
        notes.append(f"The command asks for the {only_mode} split, this build's nearest to {setup.split}.")
    if _is_cluster(launch):
        notes.append(
            "Start rpc-server on each other machine, and set RPC_SERVERS to their host:port, separated by "
            "commas."
        )
        flags.append(f"--rpc {launch.shell.variable('RPC_SERVERS')}")
    if launch.card_layers:
        flags.append(f"-ts {launch.shell.quote(','.join(map(str, launch.card_layers)))}")
        if setup.rig.mixed:
            notes.append(
                "In the command, -ts lists the cards as they are named here. If the server's log numbers "
                "them otherwise, reorder it to match."
            )
    return flags


def _host_flags(launch: Launch) -> list[str]:
    setup = launch.setup
    words = [f"-t {setup.overrides.threads}"] if setup.overrides.threads else []
    uses_host = setup.backend == "cpu" or launch.fit.verdict == "offload"
    return words + ["--numa distribute"] * (uses_host and setup.host.sockets > 1)


def _local_projector(launch: Launch) -> list[str]:
    return [f"--mmproj {launch.projector()}"] if launch.setup.projector_bytes else []


def _note_build(launch: Launch) -> None:
    """The backend is chosen when the program is built, and not by a flag."""
    if build := _BUILDS.get(_build_backend(launch)):
        launch.notes.append(f"The command needs the {build} build of {launch.setup.engine.title}.")


def _ngram_flags(draft: Draft, prefix: str) -> list[str]:
    """It drafts nothing if the run that it looks up is longer than the draft."""
    return [
        f"--spec-type ngram-simple {prefix}-size-n {min(draft.tokens, 12)} {prefix}-size-m {draft.tokens}"
    ]


def shares_cache_type(draft: Draft) -> bool:
    """One layer's cache stays f16: quantised, it would need an f16 copy besides, and take more."""
    return draft.layers > 1


def _note_mtp_file(launch: Launch) -> None:
    if not holds_mtp(launch.setup):
        launch.notes.append(
            "The command's GGUF file has to hold the model's MTP layers, which some publishers leave out."
        )


def _draft_layers(launch: Launch) -> str:
    return f"-ngld {0 if launch.setup.backend == 'cpu' else _ALL_LAYERS}"


def _drafts_since(draft: Draft) -> datetime.date:
    if draft.method == "draft":
        return datetime.date.min
    if draft.model:
        return _TRAINED_DRAFTERS_SINCE
    return _NGRAM_SINCE if draft.method == "ngram" else _SPEC_FLAGS_SINCE


def _speculation_flags(launch: Launch, fetches: bool) -> list[str]:
    draft = launch.draft
    if draft is None or launch.is_before(_drafts_since(draft)):
        return launch.no_speculation()
    is_old = launch.is_before(_SPEC_FLAGS_SINCE)
    if draft.method == "ngram":
        return _ngram_flags(draft, "--spec-ngram" if is_old else "--spec-ngram-simple")
    words = [] if is_old else [f"--spec-type {_SPEC_TYPES[draft.method]}"]
    if draft.model:
        source = draft_gguf_source(draft)
        model = (
            f"-hfd {source.tagged}" if fetches and source.repository else f"-md {launch.draft_file(draft)}"
        )
        words += [model, _draft_layers(launch)]
    else:
        _note_mtp_file(launch)
    can_quantise = shares_cache_type(draft) and not launch.is_before(_DRAFT_CACHE_TYPES_SINCE)
    if launch.setup.kv_type != "f16" and can_quantise:
        words.append("-ctkd {} -ctvd {}".format(*_cache_types(launch)))
    return [*words, f"{'--draft-max' if is_old else '--spec-draft-n-max'} {draft.tokens}"]


def _server_flags(launch: Launch) -> list[str]:
    """The placement, in llama-server's own spelling."""
    words = _slot_flags(launch) + _flash_flags(launch, not launch.is_before(_FLASH_TAKES_A_VALUE_SINCE))
    if _build_backend(launch) == "cpu" and not launch.is_before(_DEVICE_FLAG_SINCE):
        words.append("-dev none")  # at -ngl 0, a GPU still reads the prompt
    split = _split_flags(launch, "row" if launch.is_before(_TENSOR_SPLIT_SINCE) else None)
    return words + _memory_flags(launch) + split + _host_flags(launch)


def llama_server(launch: Launch) -> list[str]:
    source = launch.gguf()
    if source.repository:
        named = (
            f"{source.repository} -hff {launch.shell.quote(source.file)}" if source.file else source.tagged
        )
        model = [f"-hf {named}"]
        if not (launch.setup.projector_bytes or launch.is_before(_SERVER_VISION_SINCE)):
            model.append("--no-mmproj")  # -hf fetches any projector that the repository has
    else:
        model = [f"-m {launch.gguf_path(source)}", *_local_projector(launch)]
    _note_build(launch)
    return ["llama-server", *model, *_server_flags(launch), *_speculation_flags(launch, True)]


def ik_llama(launch: Launch) -> list[str]:
    """It forked before -hf could find a quant, so it has to be told the file."""
    setup, source = launch.setup, launch.gguf()
    if source.repository:
        quant = file_safe(setup.weights.quant.name)
        file = launch.shell.quote(source.file or f"<its-{quant}-file>.gguf")
        if not source.file:
            launch.notes.append(
                f"In the command, {file} is a placeholder: put the name of the {quant} file in "
                f"{source.repository} there."
            )
        words = [f"llama-server -hfr {source.repository} -hff {file}"]
    else:
        words = [f"llama-server -m {launch.gguf_path(source)}"]
    words += _local_projector(launch) + _slot_flags(launch) + _flash_flags(launch, True)
    if _build_backend(launch) == "cpu":
        words.append(f"-op {launch.shell.quote('-1,0')}")  # no operation is sent to a GPU
    words += _memory_flags(launch) + _split_flags(launch, "graph") + _host_flags(launch)
    _note_build(launch)
    if (draft := launch.draft) is None:
        return words + launch.no_speculation()
    if draft.method == "ngram":
        return words + _ngram_flags(draft, "--spec-ngram")
    if draft.method == "mtp":
        _note_mtp_file(launch)
    drafter = "-mtp" if draft.method == "mtp" else f"-md {launch.draft_file(draft)} {_draft_layers(launch)}"
    return [*words, f"{drafter} --draft-max {draft.tokens}"]


def llamafile(launch: Launch) -> list[str]:
    """From 0.10 it is llama-server again. Before, it was a fork from 2024."""
    words = [
        f"llamafile --server -m {launch.gguf_path(gguf_source(launch.setup))}",
        *_local_projector(launch),
    ]
    words += ["--gpu disable"] * (_build_backend(launch) == "cpu")
    if not launch.is_before(_LLAMAFILE_0_10_SINCE):
        return words + _server_flags(launch) + _speculation_flags(launch, False)
    words += _slot_flags(launch) + _flash_flags(launch, False) + _memory_flags(launch)
    return words + _split_flags(launch, "row") + _host_flags(launch) + launch.no_speculation()


def koboldcpp(launch: Launch) -> list[str]:
    setup, fit, source = launch.setup, launch.fit, gguf_source(launch.setup)
    if source.file:
        file = f"{source.branch or 'main'}/{quote(source.file)}"
        model = launch.shell.quote(f"https://huggingface.co/{source.repository}/resolve/{file}")
    else:
        model = launch.gguf_path(source)
    words = [f"koboldcpp --model {model}", *_local_projector(launch)]
    words.append(f"--contextsize {round_up(setup.work.context, 256)} --gpulayers {fit.gpu_layers}")
    words += _kobold_devices(launch)
    if fit.cpu_moe_layers:
        words.append(f"--moecpu {fit.cpu_moe_layers}")
    words.append("--flashattention" if setup.flash_attention else "--noflashattention")
    if setup.shape.swa_layers and setup.trims_window:
        words.append("--useswa")
    words += _kobold_cache(launch)
    if setup.ubatch != 512:
        batch = min(_KOBOLD_BATCHES, key=lambda size: abs(size - setup.ubatch))
        if batch != setup.ubatch:
            launch.notes.append(f"KoboldCpp has no ubatch of {setup.ubatch:,}: the command sets {batch:,}.")
        words.append(f"--blasbatchsize {batch}")
    if setup.overrides.threads:
        words.append(f"--threads {setup.overrides.threads}")
    if launch.slots > 1:
        launch.notes.append(Caveat(f"The command serves one request at a time, not {launch.slots} at once."))
    if draft := launch.draft:
        return [*words, f"--draftmodel {launch.draft_file(draft)} --draftamount {draft.tokens}"]
    return words + launch.no_speculation()


def _kobold_devices(launch: Launch) -> list[str]:
    setup, notes = launch.setup, launch.notes
    words = [flag] if (flag := _KOBOLD_BACKENDS.get(_build_backend(launch))) else []
    if _build_backend(launch) == "rocm":
        _note_build(launch)
    if setup.split == "data":
        launch.one_copy("give each its own device number and --port")
    if words and _uses_one_card(launch):
        return [*words, "0"]
    if setup.sharded and words == ["--usecuda"]:
        words.append("rowsplit")
    if _is_cluster(launch) or setup.split == "tensor" or (setup.sharded and "rowsplit" not in words):
        notes.append(f"The command cannot set the {setup.split} split over these devices that is predicted.")
    if launch.card_layers:
        words.append(f"--tensor_split {' '.join(map(str, launch.card_layers))}")
    return words


def _kobold_cache(launch: Launch) -> list[str]:
    """Every release takes these numbers, for K and V alike."""
    setup = launch.setup
    level, name = (0, "f16") if setup.kv_bytes >= 2 else (1, "q8_0") if setup.kv_bytes >= 1 else (2, "q4_0")
    if setup.kv_type != name:
        launch.notes.append(f"The command asks for KoboldCpp's {name} cache in place of {setup.kv_type}.")
    return [f"--quantkv {level}"] if level else []

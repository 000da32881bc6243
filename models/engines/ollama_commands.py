"""The command of Ollama: the shortest of three forms that has every predicted setting.

With Ollama's own defaults it is `ollama run`. A model's options, such as its context, need a Modelfile. The
rest is read only as a server starts, and one is usually running, so the command then starts another.
"""

from __future__ import annotations

import datetime
import math
import re
from typing import TYPE_CHECKING

from tokcast.models.answer import Caveat
from tokcast.models.catalogue.ollama_library import is_misspelt, is_unlisted
from tokcast.models.catalogue.usable_memory import usable_bytes
from tokcast.models.engines.launch import Launch
from tokcast.models.engines.shell import POWERSHELL, Shell
from tokcast.models.engines.sources import LARGEST_HUB_FILE_BYTES, file_safe, gguf_source
from tokcast.models.engines.support import skips_igpu
from tokcast.models.names.text import worded
from tokcast.models.units import GIB

if TYPE_CHECKING:
    from tokcast.models.resolve.hardware import Rig

_PORT = 11435
_HOST = {"OLLAMA_HOST": f"127.0.0.1:{_PORT}"}
_START_S = 3
_MODELFILE = "tokcast.Modelfile"
_TAG = re.compile(r"\w[\w./:-]*", re.ASCII)
_LONGEST_NAME = 80
_CONTEXT_UNDER_GB = {23: 4096, 47: 32_768, math.inf: 262_144}  # by total VRAM, in server/routes.go
_DEFAULTS_SINCE = datetime.date(2026, 6, 1)  # 0.30; before it, flash attention went by the model


def own_context(rig: Rig, longest: int | None) -> int | None:
    """The context that Ollama chooses. None where it depends on the GPU's share of a unified memory."""
    total_gb = sum(rig.memory_gb)
    if total_gb == math.inf or (rig.lead.kind != "discrete" and total_gb >= min(_CONTEXT_UNDER_GB)):
        return None
    context = next(context for limit_gb, context in _CONTEXT_UNDER_GB.items() if total_gb < limit_gb)
    return min(context, longest or context)


def _own_tag(launch: Launch) -> str:
    """The tag that was given, or else the model's own, as the library spells it."""
    tag = launch.setup.checkpoint.ollama_tag
    if not _TAG.fullmatch(tag):
        return ""
    if is_misspelt(tag):
        launch.notes.append(f"The command does not use {tag}: Ollama's library has no quant of that name.")
        return ""
    return re.sub(r"\A[^/:]+(?=:|\Z)", lambda name: name[0].lower(), tag)


def _published_name(launch: Launch) -> str:
    """Its tag, or its repository as Ollama spells it, or a placeholder."""
    setup, tag = launch.setup, _own_tag(launch)
    held, quant, source = setup.checkpoint.ollama_quant, setup.weights.quant.name, gguf_source(setup)
    is_one_file = source.given or setup.weights.file_bytes <= LARGEST_HUB_FILE_BYTES  # it pulls no split file
    on_hub = ""
    if source.repository and is_one_file:
        on_hub = f"{source.repository}:{file_safe(source.file)}" if source.file else source.tagged
    if tag and not source.given and (held == quant or not (held or setup.overrides.quant)):
        if not held:
            launch.notes.append(f"{tag} is taken to hold {quant}: `ollama show` prints its quant.")
        if is_unlisted(tag):
            other = f" If there is none, use hf.co/{on_hub}." if on_hub else ""
            launch.notes.append(f"The command takes Ollama to have {tag}, which was not checked.{other}")
        return tag
    if on_hub:
        launch.note_repository(source)
        return f"hf.co/{on_hub}"
    name = f"<tag-of-{launch.label}>"
    other = f" {tag} holds {held}." if tag and held else ""
    launch.notes.append(f"In the command, {name} is a placeholder: put the model's {quant} tag there.{other}")
    return name


def _local_file(launch: Launch) -> str:
    path = gguf_source(launch.setup).path
    if re.search(r"-of-\d{5}\.gguf\Z", path, re.I):
        launch.notes.append(Caveat("Ollama may not load a split file: `llama-gguf-split --merge` joins it."))
    if path and launch.setup.projector_bytes:
        launch.notes.append("For images, add the model's mmproj file to the Modelfile, in a second FROM.")
    # Without a folder, a file that is missing would be looked for in Ollama's library.
    return path and (path if re.match(r"(~\w*|\.\.?|[A-Za-z]:)?[\\/]", path) else f"./{path}")


def _parameters(launch: Launch) -> dict[str, int]:
    """What only a model's own options can set. Otherwise Ollama places the layers itself."""
    setup, fit = launch.setup, launch.fit
    overrides, parameters = setup.overrides, {}
    if overrides.gpu_layers is not None or setup.backend == "cpu":
        parameters["num_gpu"] = fit.gpu_layers
    if overrides.ubatch:
        parameters["num_batch"] = setup.ubatch
    if overrides.threads:
        parameters["num_thread"] = overrides.threads
    if fit.cpu_moe_layers:
        launch.notes.append(
            f"Ollama has no setting for the {fit.cpu_moe_layers} layers' experts that are predicted in host "
            "memory: it chooses what to offload itself."
        )
    return parameters


def _server_settings(launch: Launch) -> dict[str, object]:
    """The variables in which the prediction differs from a server that was given none."""
    setup = launch.setup
    values: dict[str, object] = {"OLLAMA_NUM_PARALLEL": launch.slots} if launch.slots > 1 else {}
    is_quantised = setup.kv_type in ("q8_0", "q4_0")
    if is_quantised or not setup.flash_attention or launch.is_before(_DEFAULTS_SINCE):
        values["OLLAMA_FLASH_ATTENTION"] = int(setup.flash_attention)
    if is_quantised:
        values["OLLAMA_KV_CACHE_TYPE"] = setup.kv_type
    elif setup.kv_bytes != 2:
        launch.notes.append(f"The command cannot ask Ollama for a {setup.kv_type} cache.")
    return values if setup.backend == "cpu" else values | _gpu_settings(launch)


def _gpu_settings(launch: Launch) -> dict[str, object]:
    setup, rig = launch.setup, launch.setup.rig
    values: dict[str, object] = {}
    if any(map(skips_igpu, rig.devices)):
        values["OLLAMA_IGPU_ENABLE"] = 1
    if setup.backend == "vulkan":
        values["OLLAMA_VULKAN"] = 1
    if stated_gb := setup.overrides.usable_memory_gb:
        kept_bytes = min(map(usable_bytes, rig.devices, rig.memory_gb)) - stated_gb * GIB
        values |= {"OLLAMA_GPU_OVERHEAD": round(kept_bytes)} if kept_bytes > 0 else {}
    if setup.split == "data":
        launch.one_copy("give each its own device and port")
    elif rig.count > 1 and rig.lead.kind == "unified":
        launch.notes.append(Caveat(f"The command uses one machine: Ollama cannot join {rig.count}."))
    elif rig.count > 1 and setup.weights.file_bytes < (sum(rig.memory_gb) - min(rig.memory_gb)) * GIB:
        values["OLLAMA_SCHED_SPREAD"] = 1  # otherwise it takes only the cards that it needs
    return values


def _write_modelfile(shell: Shell, source: str, parameters: dict[str, int]) -> str:
    lines, path = [f"PARAMETER {key} {value}" for key, value in parameters.items()], shell.path(source)
    if shell is not POWERSHELL:
        return "printf '{}' {} > {}".format(r"\n".join(["FROM %s", *lines, ""]), path, _MODELFILE)
    first = path.replace('"', '"FROM ', 1) if path.startswith('"$HOME') else shell.quote(f"FROM {source}")
    return f"Set-Content {_MODELFILE} {', '.join([first, *map(shell.quote, lines)])} -Encoding utf8"


def _chat(launch: Launch, client: str, parameters: dict[str, int]) -> str:
    """Run the model, or one that is made from it with these options."""
    shell, path = launch.shell, _local_file(launch)
    name = path or _published_name(launch)
    if not (path or parameters):
        return f"{client} run {shell.quote(name)}"
    if re.fullmatch(r"(?:[\w-]+/)?[\w.-]+:[\w.-]{1,70}", name, re.ASCII):
        own = f"{name}-tokcast"  # beside its tag in `ollama list`
    else:
        own = f"tokcast-{launch.label.lower().replace('+', '')}"[:_LONGEST_NAME]
    launch.notes.append(
        f"The command writes {_MODELFILE}, and makes the Ollama model {own} from it. "
        f"`ollama rm {own}` removes that again."
    )
    create, run = f"{client} create {own} -f {_MODELFILE}", f"{client} run {own}"
    then = f"; {create}; if ($?) {{ {run} }}" if shell is POWERSHELL else f" && {create} && {run}"
    return _write_modelfile(shell, name, parameters) + then


def _on_usual_server(launch: Launch, parameters: dict[str, int]) -> list[str]:
    setup, context = launch.setup, launch.setup.work.context
    if parameters or setup.checkpoint.path or context != own_context(setup.rig, setup.trained_context):
        parameters = {"num_ctx": context} | parameters
    own = "one request at a time and an f16 cache"
    if not parameters:
        own = f"a context of {context:,}, {own}"
    launch.notes.append(f"The command takes your Ollama server to be running with its own defaults: {own}.")
    return [_chat(launch, "ollama", parameters)]


def _on_own_server(launch: Launch, parameters: dict[str, int], settings: dict[str, object]) -> list[str]:
    shell = launch.shell
    on_linux = " Linux's service keeps its models elsewhere, so this one may download the model again."
    launch.notes.append(
        f"Ollama reads {worded(settings, 'and')} when its server starts, so the command runs one of its own "
        f"on port {_PORT} until the chat ends.{on_linux * (launch.setup.os == 'linux')} To keep the "
        "settings, give your usual server the variables after OLLAMA_NOPRUNE."
    )
    # At its start a server deletes unfinished downloads, which could be the other server's.
    values = {**_HOST, "OLLAMA_NOPRUNE": 1, "OLLAMA_CONTEXT_LENGTH": launch.setup.work.context, **settings}
    if shell is POWERSHELL:  # its variables outlive the command, unless they are removed
        client, start = "ollama", "$ollama = Start-Process ollama serve -PassThru;"
        stop = f"Stop-Process $ollama; Remove-Item {', '.join(f'Env:{key}' for key in values)}"
    else:
        client = " ".join([*shell.environment(_HOST), "ollama"])
        start, stop = "ollama serve >/dev/null 2>&1 &", "kill $!"
    chat = _chat(launch, client, parameters)
    return [*shell.environment(values), start, f"sleep {_START_S};", f"{chat};", stop]


def ollama(launch: Launch) -> list[str]:
    launch.no_speculation()
    parameters = _parameters(launch)
    if settings := _server_settings(launch):
        return _on_own_server(launch, parameters, settings)
    return _on_usual_server(launch, parameters)

"""The command of Ollama.

Its server reads the context, slots and cache type from its environment as it starts, and one is usually
running already. So the command starts another on the next port, chats through it, and stops it.
"""

from __future__ import annotations

import re

from tokcast.models.answer import Caveat
from tokcast.models.catalogue.usable_memory import usable_bytes
from tokcast.models.engines.launch import Launch
from tokcast.models.engines.shell import POWERSHELL, Shell
from tokcast.models.engines.sources import LARGEST_HUB_FILE_BYTES, file_safe, gguf_source
from tokcast.models.engines.support import skips_igpu
from tokcast.models.units import GIB

_PORT = 11435
_HOST = {"OLLAMA_HOST": f"127.0.0.1:{_PORT}"}
_START_S = 3
_MODELFILE = "tokcast.Modelfile"
_TAG = re.compile(r"\w[\w./:-]*", re.ASCII)
_LONGEST_NAME = 80


def _published_name(launch: Launch) -> str:
    """Its tag, or its repository as Ollama spells it, or a placeholder."""
    setup = launch.setup
    checkpoint, quant = setup.checkpoint, setup.weights.quant.name
    tag = checkpoint.ollama_tag if _TAG.fullmatch(checkpoint.ollama_tag) else ""
    tag = re.sub(r"\A[^/:]+(?=:|\Z)", lambda name: name[0].lower(), tag)  # as its library spells them
    source = gguf_source(setup)
    if tag and not source.given:
        if checkpoint.ollama_quant == quant:
            return tag
        if not checkpoint.ollama_quant and not setup.overrides.quant:
            launch.notes.append(f"{tag} is taken to hold {quant}: `ollama show` prints its quant.")
            return tag
    one_file = source.given or setup.weights.file_bytes <= LARGEST_HUB_FILE_BYTES  # it pulls no split file
    if source.repository and one_file:
        source = launch.gguf()
        return (
            f"hf.co/{source.repository}:{file_safe(source.file)}" if source.file else f"hf.co/{source.tagged}"
        )
    name = f"<tag-of-{launch.label}>"
    other = f" {tag} holds {checkpoint.ollama_quant}." if tag and checkpoint.ollama_quant else ""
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
    metal_unused = setup.backend == "cpu" and setup.os == "macos"  # no variable switches Metal off
    if overrides.gpu_layers is not None or metal_unused:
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


def _environment(launch: Launch) -> dict[str, object]:
    setup, rig = launch.setup, launch.setup.rig
    # At its start a server deletes unfinished downloads, which could be the other server's.
    values: dict[str, object] = {**_HOST, "OLLAMA_NOPRUNE": 1, "OLLAMA_CONTEXT_LENGTH": setup.work.context}
    values |= {"OLLAMA_NUM_PARALLEL": launch.slots, "OLLAMA_FLASH_ATTENTION": int(setup.flash_attention)}
    if setup.kv_type in ("q8_0", "q4_0"):
        values["OLLAMA_KV_CACHE_TYPE"] = setup.kv_type
    elif setup.kv_bytes != 2:
        launch.notes.append(f"The command cannot ask Ollama for a {setup.kv_type} cache.")
    if setup.backend == "cpu":
        return values | {"OLLAMA_LLM_LIBRARY": "cpu"}
    if any(map(skips_igpu, rig.devices)):
        values["OLLAMA_IGPU_ENABLE"] = 1
    if setup.backend == "vulkan":
        values["OLLAMA_VULKAN"] = 1
    if stated_gb := setup.overrides.usable_memory_gb:
        kept_bytes = min(map(usable_bytes, rig.devices, rig.memory_gb)) - stated_gb * GIB
        values |= {"OLLAMA_GPU_OVERHEAD": round(kept_bytes)} if kept_bytes > 0 else {}
    if setup.split == "data":
        launch.one_copy("give each its own device and port")
    elif rig.count > 1:
        values["OLLAMA_SCHED_SPREAD"] = 1  # otherwise a model that fits one card stays on it
        if rig.lead.kind == "unified":
            launch.notes.append(Caveat(f"The command uses one machine: Ollama cannot join {rig.count}."))
    return values


def _why_another_server(launch: Launch) -> str:
    on_linux = " Linux's service keeps its models elsewhere, so this one may download the model again."
    return (
        "Ollama reads these settings when its server starts, so the command runs one of its own on port "
        f"{_PORT} until the chat ends.{on_linux * (launch.setup.os == 'linux')} To keep the settings, give "
        "your usual server the variables after OLLAMA_NOPRUNE."
    )


def _write_modelfile(shell: Shell, source: str, parameters: dict[str, int]) -> str:
    lines, path = [f"PARAMETER {key} {value}" for key, value in parameters.items()], shell.path(source)
    if shell is not POWERSHELL:
        return "printf '{}' {} > {}".format(r"\n".join(["FROM %s", *lines, ""]), path, _MODELFILE)
    first = path.replace('"', '"FROM ', 1) if path.startswith('"$HOME') else shell.quote(f"FROM {source}")
    return f"Set-Content {_MODELFILE} {', '.join([first, *map(shell.quote, lines)])} -Encoding utf8"


def ollama(launch: Launch) -> list[str]:
    shell, path = launch.shell, _local_file(launch)
    name = path or _published_name(launch)
    parameters, environment = _parameters(launch), _environment(launch)
    launch.no_speculation()
    launch.notes.append(_why_another_server(launch))
    client = " ".join(["ollama"] if shell is POWERSHELL else [*shell.environment(_HOST), "ollama"])
    chat = f"{client} run {shell.quote(name)}"
    if path or parameters:
        own = f"tokcast-{launch.label.lower().replace('+', '')}"[:_LONGEST_NAME]
        launch.notes.append(f"The command writes {_MODELFILE}, and makes the Ollama model {own} from it.")
        create, run = f"{client} create {own} -f {_MODELFILE}", f"{client} run {own}"
        then = f"; {create}; if ($?) {{ {run} }}" if shell is POWERSHELL else f" && {create} && {run}"
        chat = _write_modelfile(shell, name, parameters) + then
    if shell is POWERSHELL:  # its variables outlive the command, unless they are removed
        start = "$ollama = Start-Process ollama serve -PassThru;"
        stop = f"Stop-Process $ollama; Remove-Item {', '.join(f'Env:{key}' for key in environment)}"
    else:
        start, stop = "ollama serve >/dev/null 2>&1 &", "kill $!"
    return [*shell.environment(environment), start, f"sleep {_START_S};", chat, ";", stop]

"""For each cause, what to look at and what to change."""

from tokcast.models.check.verdict import CauseCode
from tokcast.models.resolve.setup import Setup

_FIXES: dict[CauseCode, str] = {
    "speculative_decoding": (
        "Look in the launch command for a draft model, MTP or n-gram option, and in the log for an "
        "acceptance rate. If there is one, give `speculative_method` and `acceptance_rate`, or measure again "
        "without it."
    ),
    "batch_total": (
        "Look at how many requests ran at once, and at which rate the tool prints. Give that number as "
        "`batch`, one sequence's rate as `decode_tps` and their sum as `decode_total_tps`."
    ),
    "swapped_metrics": (
        "Look at the tool's own labels: `pp` or `prompt eval` is prefill, and `tg` or `eval` is decode. Put "
        "each figure under its own name."
    ),
    "prompt_cache": (
        "Look for a count of cached tokens in the reply or the log. Measure again with a prompt that the "
        "server has not seen, or give the cached tokens as `depth` and only the rest as `prompt_tokens`."
    ),
    "unit_error": (
        "Look at the unit and the decimal mark in the tool's own output. Give rates in tokens a second, the "
        "first token's time in milliseconds and memory in GiB."
    ),
    "edited_figure": (
        "Look at the tool's original output, where a rate is its tokens over its time. Send that output "
        "unchanged."
    ),
    "wrong_model_or_quant": (
        "Look at the name and the size of the file that was loaded, which the engine logs as it starts. Give "
        "its name as `model`, or its quant as `quant`, and its size as `model_bytes` if you have it."
    ),
    "wrong_device": (
        "Look at the devices and their memory, which the engine logs as it starts. Give the full name, with "
        "its memory size, as `device`, and their number as `device_count`."
    ),
    "cpu_fallback": (
        "Look in the engine's log for the GPU's name and the number of layers offloaded. If the GPU is "
        "missing, install a build and a driver for it. If layers are, offload them all (`-ngl 99` in "
        "llama.cpp), with a shorter context or a smaller quant if they do not fit."
    ),
    "power_limit": (
        "Watch the power, clocks and temperature during a run. Plug the machine in, choose its performance "
        "mode and clear its vents. If a cap is meant, give `power_limit_w`."
    ),
    "slow_ram": (
        "Look at the RAM's channels and configured speed, with `sudo dmidecode -t memory` or CPU-Z. Put a "
        "module on every channel (on a desktop, usually slots A2 and B2), and turn on XMP or EXPO in the "
        "BIOS if it has them."
    ),
    "threads": (
        "Look at the thread count in the engine's log. Start from one for each performance core, leaving out "
        "hyperthreads and efficiency cores (`-t` in llama.cpp, `num_thread` in Ollama), then try fewer."
    ),
    "numa": (
        "Look at `numastat -p PID` during a run: the weights should be spread over all nodes. Turn off "
        "`kernel.numa_balancing`, drop the page cache, and load the model again with `--numa distribute`. If "
        "that gains nothing, bind it to one socket with `numactl -N 0 -m 0`."
    ),
    "shared_memory": (
        'Watch "Shared GPU memory" in Task Manager during a run, or GTT in `amdgpu_top` on Linux. If it '
        "grows, shorten the context, take a smaller quant, or leave some layers or experts on the CPU. On "
        'NVIDIA cards, set "CUDA - Sysmem Fallback Policy" to "Prefer No Sysmem Fallback" to get an error '
        "instead."
    ),
    "host_cache": (
        'Look in the log for a "CPU KV buffer size" or "CUDA_Host KV buffer size". Remove `--no-kv-offload` '
        "(`-nkvo`), and shorten the context or use a q8_0 cache if it then does not fit."
    ),
    "eager_mode": (
        "Look in the log for the capture of CUDA graphs at start-up. Remove `--enforce-eager` from vLLM, or "
        "`--disable-cuda-graph` from SGLang. If eager mode is meant, give `eager`."
    ),
    "old_build": (
        "Look at the engine's version and backend in its log, and at the GPU driver's version. Update both, "
        "take a release build made for this hardware, and measure again with nothing else running."
    ),
    "swap": (
        "Watch the memory in use and the disk during a run, in Activity Monitor, Task Manager or `vmstat 1`. "
        "Close other programs, shorten the context or take a smaller quant."
    ),
    "prefill_settings": (
        "Look at `n_ubatch` and `flash_attn` in the engine's log. Use a ubatch of 512 or more and flash "
        "attention (`-ub 512 -fa on` in llama.cpp), or give the values used as `ubatch` and "
        "`flash_attention`."
    ),
    "tuned": (
        "Look at the memory clock during a run, and at where the build came from. Give an overclock as "
        "`bandwidth_gbs`, and the build as `engine` and `engine_version`, with the tool's whole output."
    ),
    "long_context": (
        "Look at how many tokens the conversation held, since every one slows the next. Measure again in a "
        "new conversation, or give that number as `depth`."
    ),
}
# By cause, and then by the engine's name or the device's vendor.
_OWN_FIXES: dict[CauseCode, dict[str, str]] = {
    "cpu_fallback": {
        "ollama": (
            'Look at the PROCESSOR column of `ollama ps`, which should say "100% GPU". If it names no GPU, '
            "update the driver and restart Ollama. If it is split, lower `num_ctx`, unload other models or "
            "take a smaller quant."
        ),
        "lmstudio": (
            'Look at "GPU Offload" in the model\'s load settings, and at the selected runtime. Choose a GPU '
            "runtime and offload every layer, with a shorter context or a smaller quant if they do not fit."
        ),
    },
    "host_cache": {
        "koboldcpp": 'Look at the "Low VRAM" option (`--lowvram`), which keeps it there. Turn it off.',
        "lmstudio": 'Look at "Offload KV Cache to GPU Memory" in the model\'s load settings. Turn it on.',
    },
    "power_limit": {
        "NVIDIA": (
            "Look at `nvidia-smi -q -d POWER,PERFORMANCE` during a run, for the limit and the reasons for "
            "throttling. Restore the limit with `nvidia-smi -pl`, improve the cooling, and plug a laptop in. "
            "If the cap is meant, give `power_limit_w`."
        ),
        "Apple": (
            "Look at Low Power Mode in System Settings, and at `sudo powermetrics -s gpu_power,thermal` "
            "during a run. Turn that mode off, plug the Mac in and let it cool."
        ),
    },
}


def fix_for(code: CauseCode, setup: Setup) -> str:
    own = _OWN_FIXES.get(code, {})
    return own.get(setup.engine.name) or own.get(setup.rig.lead.vendor) or _FIXES[code]

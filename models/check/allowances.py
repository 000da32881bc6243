"""Other readings of a request, for what it left open and the predictor had to guess.

A default is a good guess for a prediction, and no ground for doubting a submitter.
"""

from typing import Any, NamedTuple

from tokcast._released import serve_old_names
from tokcast.models.catalogue import Device
from tokcast.models.check.bands import HOST_CACHE, Slowdown
from tokcast.models.check.figures import END_TO_END, PREFILL, TOTAL, TTFT, Figures
from tokcast.models.check.numa import PLACED_GAIN, gains_by_placement
from tokcast.models.errors import InputError
from tokcast.models.predictor import Estimate, Predictor
from tokcast.models.request import ReportedRun
from tokcast.models.resolve.host import host_fields
from tokcast.models.resolve.setup import Setup
from tokcast.models.resolve.workload import DEFAULT_OUTPUT_TOKENS

_SHORT_PROMPT_TOKENS, _LONG_PROMPT_TOKENS, _LONG_OUTPUT_TOKENS = 16, 2048, 512
_FASTEST_RAM_GBS, _MOST_THREADS = 600.0, 64  # twelve channels of DDR5
_LEAST_ACTIVE_SHARE = 0.03
_LEAST_CLOCK_SHARE = 0.3
_GOOD_ACCEPTED_LENGTH = 6  # a strong draft on predictable text, such as code
_GOOD_BLOCK_LENGTH = 16  # a whole block that is drafted at once, as on text that repeats
_POOR_ACCEPTED_LENGTH = 1.3  # a weak one on prose, which is slower than none
_LONG_DRAFT_TOKENS, _LONGEST_DRAFT_TOKENS = 7, 15
_LARGE_BATCH = 256


class Allowance(NamedTuple):
    """`reason` completes "allowing for ...". One that is not `usual` only raises the ceiling.

    `slowdown` scales the speeds, for what no request field describes.
    """

    changes: dict[str, Any]
    reason: str
    usual: bool = True
    slowdown: Slowdown | None = None


def quant_was_guessed(predictor: Predictor, setup: Setup) -> bool:
    request = setup.request
    if request.quant or request.bpw or request.model_bytes:
        return False
    try:
        return not (request.model and predictor.names.model(request.model).quant)
    except InputError:
        return True


def kv_offload(setup: Setup) -> bool | None:
    """What the run says of its cache being on the cards. None also where it can be nowhere else."""
    request = setup.request
    return request.kv_offload if setup.on_cards and isinstance(request, ReportedRun) else None


def may_have_experts(setup: Setup) -> bool:
    """A model known only by its size is predicted as dense."""
    return setup.shape.basis == "estimated" and not (setup.request.active_params_b or setup.shape.experts)


def device_variants(setup: Setup) -> list[Device]:
    """The other devices that the name could mean."""
    if setup.rig.mixed or setup.request.bandwidth_gbs:
        return []
    return [
        device for device in setup.variants if device.bandwidth_gbs and device.kind == setup.rig.lead.kind
    ]


def may_be_another(setup: Setup) -> bool:
    """Whether the name could mean a device of another speed."""
    return any(device.bandwidth_gbs != setup.rig.lead.bandwidth_gbs for device in device_variants(setup))


def on_device(setup: Setup, device: Device) -> dict[str, Any]:
    """The changes that put a request on another device, in the same host."""
    count = setup.rig.count if setup.backend != "cpu" else None
    changes = host_fields(setup) | {"device": device.id, "device_count": count}
    if device.kind == "unified" and device in setup.variants and not setup.larger_rigs:
        changes["device_memory_gb"] = setup.rig.memory_gb[0]  # which the name gave
    return changes


def throttled(setup: Setup, share: float) -> dict[str, Any]:
    """Clocks cut to this share. Most caps cost far less, but one that slows the memory costs this much."""
    rig = setup.rig
    return {"bandwidth_gbs": max(rig.bandwidth_gbs * share, 1.0), "fp16_tflops": rig.matrix_tflops * share}


def _lengths(setup: Setup, prompt_tokens: int, output_tokens: int) -> dict[str, Any]:
    """These lengths in place of the unstated ones, as far as a stated context has room."""
    request = setup.request
    depth = request.depth or 0
    prompt = prompt_tokens if request.prompt_tokens is None else request.prompt_tokens
    output = output_tokens if request.output_tokens is None else request.output_tokens
    if request.context:
        if request.prompt_tokens is None:
            prompt = max(min(prompt, request.context - depth - (request.output_tokens or 1)), 0)
        if request.output_tokens is None:
            start = depth + prompt if request.decode_depth is None else request.decode_depth
            output = max(min(output, request.context - start), 0)
    return {"depth": depth, "prompt_tokens": prompt, "output_tokens": output}


def _length_allowances(setup: Setup, figures: Figures) -> list[Allowance]:
    request, found = setup.request, []
    if request.prompt_tokens is None:
        why = "(`prompt_tokens` is not stated)"
        short = _lengths(setup, _SHORT_PROMPT_TOKENS, _LONG_OUTPUT_TOKENS)
        long = _lengths(setup, _LONG_PROMPT_TOKENS, _LONG_OUTPUT_TOKENS)
        found += [Allowance(short, f"a short prompt {why}"), Allowance(long, f"a long prompt {why}")]
        if TTFT in figures:
            found.append(Allowance(_lengths(setup, 1, 1), f"a prompt of one token {why}", usual=False))
            if setup.trained_context and request.context is None:
                longest = _lengths(
                    setup, min(setup.trained_context, 16 * _LONG_PROMPT_TOKENS), DEFAULT_OUTPUT_TOKENS
                )
                found.append(Allowance(longest, f"a very long prompt {why}"))
    elif request.output_tokens is None and (END_TO_END in figures or TOTAL in figures):
        found += [
            Allowance(_lengths(setup, 0, tokens), f"a {kind} answer (`output_tokens` is not stated)")
            for kind, tokens in (("short", 16), ("long", 4 * _LONG_OUTPUT_TOKENS))
        ]
    if setup.work.batch > 1 and PREFILL in figures and 0 < setup.work.prompt_tokens < setup.ubatch:
        together = min(round(setup.work.prompt_tokens * setup.work.batch), setup.ubatch)
        changes = {"prompt_tokens": together, "context": None, "decode_depth": setup.work.decode_depth}
        found.append(Allowance(changes, "the batch's prompts being read in one pass"))
    return found


def _accepting(setup: Setup, length: float) -> Allowance:
    length = min(length, (setup.request.draft_tokens or _LONGEST_DRAFT_TOKENS) + 1)
    reason = f"{length:g} tokens accepted a step (`accepted_length` is not stated)"
    return Allowance({"accepted_length": length}, reason)


def _drafting(tokens: int, usual: bool) -> Allowance:
    return Allowance(
        {"draft_tokens": tokens}, f"{tokens} tokens drafted a step (`draft_tokens` is not stated)", usual
    )


def _draft_allowances(setup: Setup) -> list[Allowance]:
    request, draft = setup.request, setup.draft
    if draft is None:
        return []
    found, best = [], {}
    if draft.accepted_length is None:
        block = _accepting(setup, _GOOD_BLOCK_LENGTH)
        found = [_accepting(setup, _GOOD_ACCEPTED_LENGTH), _accepting(setup, _POOR_ACCEPTED_LENGTH)]
        found, best = found + [block] * (draft.method in ("dflash", "ngram")), block.changes
    elif request.accepted_length is None and request.draft_tokens is None:  # a rate says little by itself
        found = [_drafting(_LONG_DRAFT_TOKENS, True), _drafting(_LONGEST_DRAFT_TOKENS, False)]
        best = found[0].changes
    if not draft.method_is_stated:
        reason = "long drafts that cost nothing (`speculative_method` is not stated)"
        found.append(Allowance(best | {"speculative_method": "ngram"}, reason))
    return found


def least_memory(setup: Setup) -> dict[str, Any]:
    """The unstated settings at their most frugal."""
    request, rules = setup.request, setup.engine.rules
    changes = _lengths(setup, _SHORT_PROMPT_TOKENS, _SHORT_PROMPT_TOKENS)
    start = max(changes["depth"] + changes["prompt_tokens"], request.decode_depth or 0)
    if request.context is None or not (rules.preallocates or rules.paged):  # its cache grows on demand
        changes["context"] = max(start + changes["output_tokens"], 1)
    if request.kv_type is None:
        changes["kv_type"] = rules.smallest_cache_type
    if request.flash_attention is None:
        changes["flash_attention"] = True
    if request.usable_memory_gb is None and not setup.rig.mixed and setup.rig.memory_gb[0] < 32_768:
        changes["usable_memory_gb"] = max(setup.rig.memory_gb[0], *setup.larger_rigs, 0.1)
    return changes


def _fastest_host(setup: Setup) -> dict[str, Any]:
    request = setup.request
    if setup.host.bandwidth_basis != "typical" or setup.rig.lead.kind != "discrete":
        return {}
    return {"ram_bandwidth_gbs": _FASTEST_RAM_GBS, "threads": request.threads or _MOST_THREADS}


def allowances(predictor: Predictor, estimate: Estimate, figures: Figures) -> list[Allowance]:
    setup, fit = estimate.case.setup, estimate.forecast.fit
    request = setup.request
    found = _length_allowances(setup, figures)
    cramped = fit.verdict in ("no", "offload", "overflow") or estimate.case.placement.batch < setup.work.batch
    frugal = least_memory(setup) if cramped else {}
    if frugal:
        found.append(Allowance(frugal, "memory settings that are not stated"))

    found += _draft_allowances(setup)
    if gains_by_placement(estimate):
        placed = Slowdown(decode=(PLACED_GAIN, PLACED_GAIN))
        found.append(Allowance({}, "each socket reading its own memory (NUMA)", slowdown=placed))
    if kv_offload(setup) is False:
        found.append(Allowance({}, "the cache being in host RAM", slowdown=HOST_CACHE))

    cap_w, rated_w = request.power_limit_w, setup.rig.lead.tdp_w
    if cap_w and rated_w and cap_w < rated_w and setup.backend != "cpu":
        changes = throttled(setup, max(cap_w / rated_w, _LEAST_CLOCK_SHARE)) | {"power_limit_w": None}
        found.append(Allowance(changes, f"the cap of {cap_w:g} W slowing the clocks in proportion"))

    variants = device_variants(setup)
    settings = {name: value for name, value in frugal.items() if name != "usable_memory_gb"}
    for device in variants:  # a run is judged on the usual one, if that can hold it
        changes, reason = on_device(setup, device) | settings, f"the name meaning the {device.name}"
        found.append(Allowance(changes, reason, usual=not estimate.case.holds_weights))

    ladder = setup.engine.rules.quant_ladder if quant_was_guessed(predictor, setup) else ()
    if not estimate.case.holds_weights:
        found += [Allowance(frugal | {"quant": name}, f"{name} (`quant` is not stated)") for name in ladder]

    # Everything that is open, at its fastest, all at once.
    best = _lengths(setup, _SHORT_PROMPT_TOKENS, 1) | frugal
    open_fields = []
    if ladder:
        best["quant"] = ladder[0]
        open_fields.append("quant")
    if (cramped or setup.backend == "cpu") and (host := _fastest_host(setup)):
        best |= host
        open_fields.append("ram")
    if may_have_experts(setup):
        best["active_params_b"] = setup.shape.params_b * _LEAST_ACTIVE_SHARE
        open_fields.append("active_params_b")
    if fit.verdict == "offload" and request.gpu_layers is None and request.cpu_moe_layers is None:
        found.append(Allowance(best | {"gpu_layers": -1}, "every layer being on the GPU", usual=False))
    if request.batch is None and (TOTAL in figures or END_TO_END in figures):
        batch = min(max(fit.max_batch, 1), _LARGE_BATCH) if TOTAL in figures else 1
        best["batch"] = batch
        open_fields += ["batch"] * (batch > 1)
    if open_fields:
        unstated = " and ".join(f"`{name}`" for name in open_fields)
        reason = f"the most favourable value of the unstated {unstated}"
        found.append(Allowance(best, reason, usual=False))
        if variants:
            fastest = max(variants, key=lambda device: device.bandwidth_gbs or 0)
            found.append(Allowance(best | on_device(setup, fastest), reason, usual=False))
    return found


serve_old_names(__name__)

"""A move in an owner's words: what changes, what that gains, and what it costs."""

from tokcast.models.engines.sources import gguf_source, holds_mtp
from tokcast.models.engines.support import BACKEND_NAMES
from tokcast.models.names.text import worded
from tokcast.models.tune.offers import Move
from tokcast.models.tune.options import settings_of
from tokcast.models.tune.quality import quant_cost
from tokcast.models.tune.shapes import LeftOut, Measure, Step
from tokcast.models.tune.trials import Option, Trial, fields_of

_NOTABLE_SPEEDUP, _NOTABLE_LOSS, _NOTABLE_GIB = 1.1, 0.03, 0.1
MEASURE_TITLES = {
    "turn": "a reply",
    "decode": "decode",
    "prefill": "prefill",
    "throughput": "the whole batch's decode",
}
_SAME = "The answers are the same."
_SPLITS = {
    "tensor": "a tensor split",
    "pipeline": "a pipeline split",
    "data": "a whole copy on each card",
    "none": "using the first card alone",
    "row": "a row split",
}
_SPLIT_COSTS = {
    "tensor": "llama.cpp calls this split experimental, and it needs a fast PCIe slot for every card.",
    "pipeline": "Nobody has measured it on such devices, so its speed is less sure.",
    "data": "The copies do not share their caches.",
    "none": "The other cards stay idle. If the server's log numbers this one other than 0, add -mg.",
}


def _amount(number: float) -> str:
    """Three digits from 100, and two below."""
    return f"{float(f'{number:.{3 if number >= 99.5 else 2}g}'):,.10g}"


def _wait(seconds: float) -> str:
    return f"{_amount(seconds)} s" if seconds < 120 else f"{_amount(seconds / 60)} min"


def times(gain: float) -> str:
    return f"{gain - 1:.0%} faster" if gain < 1.95 else f"{gain:,.{int(gain < 9.95)}f} times as fast"


def _layers(count: int) -> str:
    return "one more layer" if count == 1 else f"{count} more layers"


def title(option: Option, before: Trial, after: Trial) -> str:
    setup, old, new = after.setup, before.forecast.fit, after.forecast.fit
    match option.axis:
        case "quant":
            return f"the {setup.weights.quant.name} quant"
        case "cache":
            bits = int(8 * setup.kv_bytes)
            return f"{'an' if bits == 8 else 'a'} {bits}-bit KV cache"
        case "ubatch":
            return f"a prompt step of {setup.ubatch:,} tokens"
        case "split":
            return _SPLITS[option.fields["split"]]
        case "backend":
            return f"the {BACKEND_NAMES[setup.backend]} backend"
        case "draft" if setup.draft:
            return f"drafting with {setup.draft.model}" if setup.draft.model else "multi-token prediction"
        case "limit":
            return f"raising the GPU's memory limit to {option.fields['usable_memory_gb']:g} GB"
        case "placement" if not before.runs:
            return f"keeping the experts of {new.cpu_moe_layers} layers in system RAM"
        case "placement" if "gpu_layers" in option.fields:
            return f"putting {_layers(new.gpu_layers - old.gpu_layers)} on the GPU"
        case "placement":
            return f"putting the experts of {_layers(old.cpu_moe_layers - new.cpu_moe_layers)} on the GPU"
    return "flash attention" if option.axis == "flash" else "switching CUDA graphs off"


def _in_order(move: Move) -> list[Option]:
    order = list(fields_of(move.added))
    return sorted(move.added, key=lambda option: order.index(next(iter(option.fields))))


def _change(before: Trial, after: Trial, measure: Measure, is_named: bool) -> str:
    if measure == "turn":
        old, new = (_wait(1 / trial.speed("turn")) for trial in (before, after))
    else:
        old, new = _amount(before.speed(measure)), f"{_amount(after.speed(measure))} tok/s"
    return f"{'it' if is_named else MEASURE_TITLES[measure]} goes from {old} to {new}"


def effect(before: Trial, after: Trial, measure: Measure, is_named: bool = True) -> str:
    """In the speeds that owners know, unless only their sum says it. `is_named`: the measure just was."""
    if not before.runs:
        return f"decode is about {_amount(after.speed('decode'))} tok/s"
    phases: list[Measure] = ["decode", "prefill"] if measure == "turn" else [measure]
    moved = [phase for phase in phases if after.gain(before, phase) >= _NOTABLE_SPEEDUP] or [measure]
    return ", and ".join(_change(before, after, phase, is_named and phase == measure) for phase in moved)


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def _summary(move: Move, workload: dict[str, int]) -> str:
    _, before, after, measure = move
    what = worded([title(option, before, after) for option in _in_order(move)], "and")
    s, is_named = "s" * (len(move.added) == 1), False
    is_placement = before.runs and all(option.axis == "placement" for option in move.added)
    if after.makes_fit(before) and not is_placement:
        does = f"make{s} it fit wholly on the GPU" if before.runs else f"make{s} it fit"
    elif measure == "throughput":
        does = f"let{s} {after.sequences:,g} sequences run at once, not {before.sequences:,g}"
    else:
        gain, is_named = times(after.gain(before, measure)), True
        does = f"make{s} {MEASURE_TITLES[measure]} {gain}"
    start = f"For a prompt of {workload['prompt_tokens']:,} tokens, " if workload else ""
    return _capitalised(f"{start}{what} {does}: {effect(before, after, measure, is_named)}.")


def _draft_cost(before: Trial, after: Trial) -> str:
    setup = after.setup
    same = "The answers are as good, and code gains more than prose."
    if setup.draft and setup.draft.model:
        return f"{same} The draft model is a second download."
    if not holds_mtp(setup):
        return f"{same} It needs weights that hold the model's MTP layers, which many copies leave out."
    old, new = (gguf_source(trial.setup).repository for trial in (before, after))
    is_other = old != new and setup.engine.rules.quant_family == "gguf"
    return f"{same} The MTP layers come with another download, {new}." if is_other else same


def _own_cost(option: Option, before: Trial, after: Trial) -> str:
    setup = after.setup
    match option.axis:
        case "quant":
            return quant_cost(before.setup.weights.quant, setup.weights.quant)
        case "cache" if option.lowers_quality:
            return (
                "So small a cache can cost accuracy in long contexts and in tool calls: test it on your work."
            )
        case "cache":
            return "The cache is rounded to 8 bits, which is seldom noticed in the answers."
        case "draft":
            return _draft_cost(before, after)
        case "split":
            return _SPLIT_COSTS[option.fields["split"]]
        case "backend":
            return f"It needs the {BACKEND_NAMES[setup.backend]} build of {setup.engine.title}."
        case "limit":
            left_gb = setup.rig.memory_gb[0] - option.fields["usable_memory_gb"]
            return f"It takes sudo, lasts until a restart, and leaves {left_gb:g} GB for macOS and all else."
        case "eager":
            return "Decode is slower without the graphs."
        case "ubatch" if option.only_to:
            return "Long prompts are read more slowly."
    return _SAME


def _side_effects(move: Move) -> list[str]:
    _, before, after, _ = move
    old, new, said = before.forecast.fit, after.forecast.fit, []
    if before.runs:
        where = "RAM" if after.setup.backend == "cpu" or after.setup.rig.lead.kind != "discrete" else "VRAM"
        to_host_gib, more_gib = new.host_gib - old.host_gib, new.required_gib - old.required_gib
        if to_host_gib >= _NOTABLE_GIB and not after.is_whole:
            said.append(f"It moves {to_host_gib:,.1f} GiB more to system RAM.")
        elif more_gib >= _NOTABLE_GIB and before.is_whole:  # an offload fills the card in any case
            said.append(f"It takes {more_gib:,.1f} GiB more {where}.")
        phases: tuple[Measure, ...] = ("decode", "prefill")
        for phase in phases:
            if (loss := 1 - after.gain(before, phase)) >= _NOTABLE_LOSS:
                each = " for each sequence" * (phase == "decode" and after.sequences > 1)
                said.append(f"{phase.capitalize()} is {loss:.0%} slower{each}.")
    if (
        before.forecast.resolved.speculative_method == "mtp"
        and holds_mtp(before.setup)
        and not holds_mtp(after.setup)
    ):
        said.append("The new weights have to hold the model's MTP layers too, which many copies leave out.")
    if after.needs_new_build and not before.needs_new_build:
        said.append("It needs a recent llama.cpp: b9222 refuses a tensor split with a quantised cache.")
    if after.is_cramped or any(option.axis == "placement" and not option.only_to for option in move.added):
        spare = f"{after.spare_gib:.1f} GiB" if after.spare_gib >= 0.1 else "under 0.1 GiB"
        each = " on each device" * (after.setup.rig.count > 1)
        said.append(f"It leaves {spare} free{each}, so a desktop or a browser may get in the way.")
    return said


def step(move: Move, asked: Trial | None = None) -> Step:
    """`asked` is what the move goes on from, if its own start is that with a longer prompt."""
    search, before, after, measure = move
    origin = (asked or before).request
    changed = [name for name, value in vars(after.request).items() if value != getattr(origin, name)]
    change = {name: getattr(after.request, name) for name in changed}
    workload = {"prompt_tokens": change.pop("prompt_tokens")} if "prompt_tokens" in change else {}
    gains: list[float | None] = [None] * 3
    if before.runs:
        gain, reach = after.gain(before, measure), search.reach(before, after, measure)
        gains = [round(each, 3) for each in (gain, gain / reach, gain * reach)]
    own = [_own_cost(option, before, after) for option in _in_order(move)]
    costs = [*([cost for cost in own if cost != _SAME] or [_SAME]), *_side_effects(move)]
    names = settings_of(after.setup)._asdict() | {"usable_memory_gb": "iogpu.wired_limit_mb"}
    return Step(
        change=change,
        gain=gains[0],
        cost=" ".join(costs),
        summary=_summary(move, workload),
        measure=measure,
        gain_low=gains[1],
        gain_high=gains[2],
        makes_fit=after.makes_fit(before),
        lowers_quality=move.lowers_quality,
        settings=[names[name] for name in change if names.get(name)],
        workload=workload,
    )


def why_left_out(move: Move) -> LeftOut:
    (search, before, after, measure), (option,) = move, move.added
    what = _capitalised(title(option, before, after))
    if option.objection:
        return LeftOut(dict(option.fields), f"{what} might help, but {option.objection}.")
    gain, reach = after.gain(before, measure), search.reach(before, after, measure)
    likely = f"from {max(1 - gain / reach, 0.01):.0%} slower to {times(gain * reach)}"
    fits = " makes it fit wholly on the GPU, but" * after.makes_fit(before)
    return LeftOut(dict(option.fields), f"{what}{fits} may or may not help: it could be {likely}.")

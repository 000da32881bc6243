"""The decision in sentences, and why a machine cannot meet a target."""

from tokcast.models.engines import ENGINES
from tokcast.models.guide.shapes import Deployment, Load
from tokcast.models.guide.traffic.replica import Replica

_MOSTLY_PROMPT = 20  # times the output, from which its price alone says little


def rounded(number: float, digits: int = 3) -> str:
    return f"{float(f'{number:.{digits}g}'):,.12f}".rstrip("0").rstrip(".")


def wait(ms: float, digits: int = 3) -> str:
    return f"{rounded(ms, digits)} ms" if ms < 995 else f"{rounded(ms / 1e3, digits)} s"


def per_second(rate: float, digits: int = 6) -> str:
    return f"{(text := rounded(rate, digits))} request{'s' * (text != '1')} a second"


def money(amount: float, currency: str | None) -> str:
    """A caller's own price may be in any currency, so it gets no sign."""
    figure = f"{amount:,.2f}" if amount >= 0.1 or not amount else rounded(amount, 2)
    return f"${figure}" if currency else figure


def why_not(replica: Replica, max_ttft_ms: float | None, min_decode_tps: float | None) -> str:
    fit = replica.alone.fit
    if not replica.runs:
        if fit.required_gib <= fit.available_gib:
            return fit.reason or "The host has too little RAM for the model."
        return (
            fit.reason
            or f"One request needs {fit.required_gib:,.1f} GiB, and it has {fit.available_gib:,.1f}."
        )
    (ttft_ms, decode_tps), (usual_ms, usual_tps) = replica.alone_at("slow"), replica.alone_at("expected")
    waits = f"wait {wait(ttft_ms)} for its first token ({wait(usual_ms)} expected)"
    decodes = f"get only {rounded(decode_tps)} tok/s ({rounded(usual_tps)} expected)"
    misses = []
    if max_ttft_ms and ttft_ms >= max_ttft_ms:
        misses.append(f"{waits}, where the target is {wait(max_ttft_ms)}")
    if min_decode_tps and decode_tps <= min_decode_tps:
        misses.append(f"{decodes}, where the target is {rounded(min_decode_tps)}")
    if misses:
        return f"Even alone, a request may {', and '.join(misses)}."
    return f"Only an idle server meets the targets: even alone, a request may {waits} and {decodes}."


def _fleet(option: Deployment) -> str:
    count = option.replicas or 0
    return f"{count:,} replicas of {option.name}" if count > 1 else f"one replica of {option.name}"


def _cost(option: Deployment) -> str:
    if option.price is None or option.cost_per_hour is None:
        return ""
    currency, per_million = option.price.currency, option.cost_per_million_tokens
    tokens = "" if per_million is None else f", or {money(per_million, currency)} a million output tokens"
    work, in_all = option.prediction.resolved, option.cost_per_million_total_tokens
    if in_all is not None and work.prompt_tokens > _MOSTLY_PROMPT * work.output_tokens:
        tokens += f", or {money(in_all, currency)} a million tokens in and out"
    return f"{money(option.cost_per_hour, currency)} an hour{tokens}"


def _decision(load: Load, option: Deployment) -> list[str]:
    assert option.each and option.each.ttft_p99_ms and option.each.decode_tps and option.max_request_rate
    p99_ms, decode_tps, resolved = option.each.ttft_p99_ms, option.each.decode_tps, option.prediction.resolved
    engine = known.title if (known := ENGINES.get(resolved.engine)) else resolved.engine
    sentences = [
        f"For {per_second(load.request_rate)}, run {_fleet(option)} with {engine} at {resolved.quant}.",
        f"Expect 99% of first tokens within {wait(p99_ms.value, 2)} and {rounded(decode_tps.value, 2)} tok/s "
        f"for each user; at the cautious end, {wait(p99_ms.high, 2)} and {rounded(decode_tps.low, 2)} tok/s.",
    ]
    if option.price and (cost := _cost(option)):
        sentences.append(f"That costs {cost} ({option.price.label}).")
    return sentences


def _instead(option: Deployment) -> str:
    devices = (option.replicas or 0) * option.parallel_size
    return (
        f"{_fleet(option)}, at {_cost(option)}" if _cost(option) else f"{_fleet(option)}, {devices:,} in all"
    )


def summary(load: Load, server_class: Deployment | None) -> str:
    """`server_class` is the best of the options that are data-centre cards."""
    own, best = load.deployment, load.options[0]
    if not best.replicas:
        runs = any(option.max_request_rate for option in load.options)
        nearest = best if best.max_request_rate else own
        if load.compared == "devices":
            failure = "None of these machines meets the targets" if runs else "None of these machines runs it"
            return f"{failure}. The nearest is {nearest.name}. {nearest.reason}"
        if not own.max_request_rate:
            other = f" {best.name} runs it, but misses the targets. {best.reason}" if runs else ""
            return f"{own.name} does not run this model. {own.reason}{other}"
        return f"No number of replicas of {own.name} meets the targets. {own.reason}"
    if not own.replicas:
        failure = "cannot meet the targets" if own.max_request_rate else "does not run this model"
        return " ".join([f"{own.name} {failure}.", own.reason or "", *_decision(load, best)])

    sentences = _decision(load, own)
    if load.compared == "sizes":
        if load.saturated and own.max_request_rate:
            most = per_second(own.max_request_rate.value, 2)
            sentences.append(f"One alone saturates at about {most}, and its queue would grow without end.")
        if (best.replicas * best.parallel_size) < own.replicas * own.parallel_size:
            sentences.append(f"Another parallel size takes fewer devices: {_instead(best)}.")
    elif server_class and server_class.replicas and server_class is not best and _cost(server_class):
        sentences.append(f"The cheapest on data-centre cards is {_instead(server_class)}.")
    return " ".join(sentences)

"""The decision in sentences, and why a machine cannot meet a target."""

from tokcast.models.engines import ENGINES
from tokcast.models.guide.shapes import Deployment, Load
from tokcast.models.guide.traffic.replica import Replica

_MOSTLY_PROMPT = 20  # times the output, from which its price alone says little


def rounded(number: float, digits: int = 3) -> str:
    return f"{float(f'{number:.{digits}g}'):,.12f}".rstrip("0").rstrip(".")


def wait(ms: float, digits: int = 3) -> str:
    return (
        f"{rounded(ms, digits)} ms" if float(f"{ms:.{digits}g}") < 1e3 else f"{rounded(ms / 1e3, digits)} s"
    )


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
    (ttft_ms, decode_tps), (usual_ms, usual_tps) = replica.at_share(0), replica.at_share(0, "expected")
    waits = f"wait {wait(ttft_ms)} for its first token ({wait(usual_ms)} expected)"
    decodes = f"get only {rounded(decode_tps)} tok/s ({rounded(usual_tps)} expected)"
    misses = []
    if max_ttft_ms and ttft_ms >= max_ttft_ms:
        misses.append(f"{waits}, where the target is {wait(max_ttft_ms)}")
    if min_decode_tps and decode_tps <= min_decode_tps:
        misses.append(f"{decodes}, where the target is {rounded(min_decode_tps)}")
    if misses:
        return f"Even alone, a request may {', and '.join(misses)}."
    is_the_wait = replica.safe_rate(max_ttft_ms, None) <= replica.safe_rate(None, min_decode_tps)
    nearest = waits if is_the_wait else decodes
    return f"Only an idle server meets the targets: even alone, a request may {nearest}."


def fleet(count: int | None, name: str) -> str:
    return f"{count:,} replicas of {name}" if count and count > 1 else f"one replica of {name}"


def _per_million(option: Deployment) -> str:
    """Where a request is nearly all prompt, the price of its output alone says little."""
    work, currency = option.prediction.resolved, option.price.currency if option.price else None
    amount, tokens = option.cost_per_million_tokens, "output tokens"
    if work.prompt_tokens > _MOSTLY_PROMPT * work.output_tokens:
        amount, tokens = option.cost_per_million_total_tokens, "tokens in and out"
    return "" if amount is None else f", or {money(amount, currency)} a million {tokens}"


def _digits(number: float) -> int:
    """As the page and the tables round."""
    return 3 if 100 <= number < 1e3 else 2


def _decision(load: Load, option: Deployment) -> list[str]:
    each, most, resolved = option.each, option.max_request_rate, option.prediction.resolved
    assert each and each.ttft_p99_ms and each.decode_tps and most
    engine = known.title if (known := ENGINES.get(resolved.engine)) else resolved.engine
    run = f"run {fleet(option.replicas, option.name)} with {engine} at {resolved.quant}"
    if load.saturated and option is load.deployment:
        run += f": one saturates at about {rounded(most.value, 2)}"
    p99_ms, tps = each.ttft_p99_ms.value, each.decode_tps.value
    speed = f", and a mean of {rounded(tps, _digits(tps))} tok/s a user" if load.min_decode_tps else ""
    sentences = [
        f"For {per_second(load.request_rate)}, {run}.",
        f"Expect 99% of first tokens within {wait(p99_ms, _digits(p99_ms))}{speed}.",
    ]
    if (price := option.price) and option.cost_per_hour is not None:
        hourly = money(option.cost_per_hour, price.currency)
        source = f"{price.provider}, {price.date}" if price.provider else price.label
        to_rent = " to rent" if price.provider else ""
        sentences.append(f"That costs {hourly} an hour{to_rent}{_per_million(option)} ({source}).")
    return sentences


def _at_quant(option: Deployment, other: Deployment) -> str:
    quant = option.prediction.resolved.quant
    return "" if quant == other.prediction.resolved.quant else f" at {quant}"


def _instead(option: Deployment, advised: Deployment) -> str:
    text = fleet(option.replicas, option.name) + _at_quant(option, advised)
    if option.price and option.cost_per_hour is not None:
        text += f", for {money(option.cost_per_hour, option.price.currency)} an hour"
    return text


def _devices(option: Deployment) -> int:
    return (option.replicas or 0) * option.parallel_size


def _no_plan(load: Load) -> str:
    own, best = load.deployment, load.options[0]
    runs = any(option.max_request_rate for option in load.options)
    if load.compared == "devices":
        failure = "None of these machines meets the targets" if runs else "None of these machines runs it"
        return f"{failure}. The nearest is {best.name}. {best.reason}"
    if not own.max_request_rate:
        other = f"{best.name} runs it, but misses the targets. {best.reason}" if runs else own.reason
        return f"{own.name} does not run this model. {other}"
    return f"No number of replicas of {own.name} meets the targets. {own.reason}"


def summary(load: Load, server_class: Deployment | None) -> str:
    """The decision and at most one other choice. `server_class` is the best option on data-centre cards."""
    own, best = load.deployment, load.options[0]
    if not best.replicas:
        return _no_plan(load)
    if not own.replicas:
        failure = "cannot meet the targets" if own.max_request_rate else "does not run this model"
        return " ".join([f"{own.name} {failure}{_at_quant(own, best)}.", *_decision(load, best)])
    sentences = _decision(load, own)
    if load.compared == "sizes" and _devices(best) < _devices(own):
        sentences.append(f"Fewer devices would do: {_instead(best, own)}.")
    elif load.compared == "devices" and server_class and server_class.replicas and server_class is not own:
        sentences.append(f"On data-centre cards: {_instead(server_class, own)}.")
    return " ".join(sentences)

"""The verdict on each figure of a run, and on the whole."""

from typing import NamedTuple

from tokcast.models.check.allowances import may_be_another
from tokcast.models.check.figures import (
    DECODE,
    LABELS,
    MEMORY,
    TTFT,
    Figures,
    amount,
    as_speed,
    number,
    sentence,
)
from tokcast.models.check.reservations import reservations
from tokcast.models.check.run import Reading, Run
from tokcast.models.check.spill import could_have_spilled
from tokcast.models.check.standing import Standing, percentile, standings
from tokcast.models.check.verdict import FLAGGED, CheckResult, Metric, Verdict
from tokcast.models.speed.bounds import five_digits

_WORST_FIRST: tuple[Verdict, ...] = ("impossible", "suspicious", "plausible", "unverifiable")
_MOST_FINDINGS = 3
_AS_PREDICTED = (0.8, 1.25)  # measured over predicted


class _Finding(NamedTuple):
    metric: Metric
    text: str = ""  # empty for a figure that is as predicted


def _judge_timed(run: Run, name: str) -> _Finding:
    figure, readings = run.figures[name], [each for each in run.readings if name in each.expected.bands]
    if not readings:
        text = f"{LABELS[name]} cannot be judged, because `context` leaves no room for a prompt"
        return _Finding(Metric(figure, None, None, None, None, None, "unverifiable"), text)
    speed, band = as_speed(name, figure), readings[0].expected.bands[name]
    loosest = max(readings, key=lambda reading: reading.expected.bands[name].ceiling)
    ceiling = band.ceiling if speed <= band.ceiling else loosest.expected.bands[name].ceiling
    predicted, limit = five_digits(as_speed(name, band.value)), five_digits(as_speed(name, ceiling))
    low, high = sorted(five_digits(as_speed(name, edge)) for edge in (band.low, band.high))
    ratio = five_digits(figure / predicted)
    metric = Metric(figure, predicted, low, high, limit, ratio, "plausible", percentile(run, name))

    claim = f"{LABELS[name]} at {amount(name, figure)}"
    if speed > ceiling:
        metric.verdict = "impossible"
        bound = "under the least possible" if name == TTFT else "past the ceiling of"
        even = f", even allowing for {loosest.allowance.reason}" if loosest.allowance else ""
        return _Finding(metric, f"{claim} is {bound} {amount(name, limit)} for this set-up{even}")

    multiple = f"{number(ratio)} times" if ratio >= 1 else f"{float(f'{100 * ratio:.2g}'):g}% of"
    text = f"{claim} is {multiple} the predicted {amount(name, predicted)}"
    if band.slowest <= speed <= band.fastest:
        return _Finding(metric, "" if _AS_PREDICTED[0] <= ratio <= _AS_PREDICTED[1] else text)
    if reading := run.accepting(name):
        reason = reading.allowance.reason if reading.allowance else "what is not stated"
        return _Finding(metric, f"{text}, but nearer allowing for {reason}")
    metric.verdict = "suspicious"
    setup = readings[0].expected.estimate.case.setup
    what = f"the {setup.rig.name}, which the name usually means" if may_be_another(setup) else "such a set-up"
    text += f", far too slow for {what}" if speed < band.value else f", faster than honest runs of {what}"
    if speed > band.ceiling and loosest.allowance:
        text += f", and possible only allowing for {loosest.allowance.reason}"
    return _Finding(metric, text)


def _judge_memory(peak_gib: float, readings: list[Reading]) -> _Finding:
    room, fit = readings[0].expected.room, readings[0].expected.estimate.forecast.fit
    installed = max(reading.expected.room.installed for reading in readings)
    claim = f"{LABELS[MEMORY]} of {amount(MEMORY, peak_gib)}"
    limit = five_digits(installed) if installed < float("inf") else None
    metric = Metric(peak_gib, None, None, None, limit, None, "unverifiable")
    if room.least is not None:
        high = max(fit.available_gib, fit.required_gib)
        ratio = five_digits(peak_gib / fit.required_gib)
        metric = Metric(peak_gib, fit.required_gib, fit.weights_gib, high, limit, ratio, "plausible")
    if peak_gib > installed:
        metric.verdict = "impossible"
        return _Finding(metric, f"{claim} is more than the devices have")
    if room.least is None:
        resolved = readings[0].expected.estimate.forecast.resolved
        why = "on a CPU" if resolved.backend == "cpu" else f"for {resolved.engine}, which takes a set share"
        return _Finding(metric, f"{LABELS[MEMORY]} reveals nothing {why}")
    if not any(reading.expected.admits(MEMORY, peak_gib) for reading in readings if reading.usual):
        metric.verdict = "suspicious"
        return _Finding(metric, f"{claim} cannot hold {amount(MEMORY, fit.weights_gib)} of weights")
    return _Finding(metric)


def unpredicted(figures: Figures, verdict: Verdict) -> dict[str, Metric]:
    return {name: Metric(figure, None, None, None, None, None, verdict) for name, figure in figures.items()}


def _too_large(run: Run) -> CheckResult:
    answer = run.estimate.prediction
    fit, resolved = answer.fit, answer.resolved
    needs_host = fit.cpu_moe_layers or fit.host_gib > fit.required_gib
    host = f" and {amount(MEMORY, fit.host_gib)} of host RAM" if needs_host else ""
    has_host = resolved.ram_gb and run.estimate.case.setup.rig.lead.kind == "discrete"
    ram = f", with {resolved.ram_gb:g} GB of RAM" if has_host else ""
    message = (
        f"{resolved.model_name} at {resolved.quant} does not fit in memory as declared: it needs "
        f"{amount(MEMORY, fit.required_gib)}{host}, and the {resolved.device_name} set-up has "
        f"{amount(MEMORY, fit.available_gib)} usable{ram}."
    )
    if not could_have_spilled(run.estimate, run.figures):
        return CheckResult("impossible", message, [], unpredicted(run.figures, "impossible"), answer)
    message += " It probably spilled into shared memory, as Windows allows, and ran far slower for it."
    assert answer.decode_tps  # an overflow has the speeds that it would reach if it fitted
    fitted = amount(DECODE, answer.decode_tps.value)
    standing = (
        f"The run is slow: the model is too large for the card. If it fitted, it would decode at {fitted}."
    )
    metrics = unpredicted(run.figures, "suspicious")
    return CheckResult("suspicious", message, [], metrics, answer, standing=standing, pace="slow")


def _summary(found: list[Standing], has_strayed: bool, is_all_judged: bool) -> str:
    """Of a plausible run."""
    if slow := [LABELS[each.name] for each in found if each.pace == "slow"]:
        what = f"{' and '.join(slow)} {'are' if slow[1:] else 'is'}"
        return f"the run is believable, but {what} slow for this machine"
    if has_strayed:
        return "honest runs of such a set-up stray that far"
    return f"every figure{'' if is_all_judged else ' that can be judged'} is as predicted"


def judge(run: Run) -> CheckResult:
    """The result, as yet without causes."""
    if not (readings := run.readings):
        return _too_large(run)
    findings = {
        name: _judge_memory(figure, readings) if name == MEMORY else _judge_timed(run, name)
        for name, figure in run.figures.items()
    }
    metrics = {name: finding.metric for name, finding in findings.items()}
    texts: list[tuple[Verdict, str]] = [("suspicious", each.text) for each in run.contradictions]
    texts += [(finding.metric.verdict, finding.text) for finding in findings.values() if finding.text]
    for name in {name for contradiction in run.contradictions for name in contradiction.names}:
        if metrics[name].verdict not in FLAGGED:
            metrics[name].verdict = "suspicious"

    verdict = min((metric.verdict for metric in metrics.values()), key=_WORST_FIRST.index)
    texts.sort(key=lambda item: _WORST_FIRST.index(item[0]))
    told = [text for kind, text in texts if kind == verdict or kind in FLAGGED][:_MOST_FINDINGS]
    found = standings(run, metrics)
    if verdict == "plausible":
        told.append(_summary(found, bool(told), is_all_judged=not texts))
    if allowance := readings[0].allowance:
        told.append(f"the model fits in memory only allowing for {allowance.reason}, and is judged so")
    elif run.estimate.forecast.fit.verdict == "overflow":
        told.append(
            "the declared placement overflows the memory, so the run either took less than is counted here, "
            "or spilled into shared memory or swap, which is slow"
        )
    return CheckResult(
        verdict,
        " ".join(map(sentence, told)),
        [],
        metrics,
        run.estimate.prediction,
        standing=" ".join(each.text for each in found) or None,
        pace=found[0].pace if found else None,
        reservations=reservations(run, metrics) if verdict == "plausible" else [],
    )

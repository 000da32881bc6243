"""The models that a machine runs."""

from collections.abc import Sequence
from dataclasses import replace

from tokcast.app.naming import model_name
from tokcast.app.publish import cells, question, scores, words
from tokcast.app.publish.charts import Axis, Bars, Chart, Kind, Mark, Plot, Span
from tokcast.app.publish.report import Cell, Report, Row, Table
from tokcast.models.guide.shapes import Runnable, RunnableOption, RunnableRequest

_ORDERS = {"quality": "best first", "size": "largest first", "speed": "fastest first"}
_KEY: list[tuple[Kind, str]] = [("pick", "The best here"), ("hollow", "Unscored")]
_SCORE_KEY: list[tuple[Kind, str]] = [
    ("pick", "The best here"),
    ("plain", "Worth trying"),
    ("muted", "Others"),
]
_MARKS_UNLESS_ASKED = 15


def name_of(option: RunnableOption) -> str:
    return option.name or model_name(option.prediction.resolved)


def _row(option: RunnableOption, is_batched: bool) -> Row:
    prediction, resolved = option.prediction, option.prediction.resolved
    about = {"params_b": resolved.params_b, "active_params_b": resolved.active_params_b, "lead": option.lead}
    row = [
        cells.named("Model", name_of(option), "name"),
        cells.named("Quant", resolved.quant, "quant"),
        scores.quality_cell(option.quality),
        *cells.decode_cells(prediction, option.marginal),
        cells.total_cell(prediction, is_batched),
        cells.prefill_cell(prediction, option.marginal),
        *cells.memory_cells(prediction, option.host_ram_gb),
        cells.setup_cell(prediction),
        Cell(data={**about, "why": option.why, "command": prediction.command}),
    ]
    why = option.why * (option.lead or option.new)
    return Row(
        name_of(option), row, cells.warnings_of(prediction, option.host_ram_gb), option.lead, why, prediction
    )


def _charts(answer: Runnable, ask: RunnableRequest) -> dict[str, Chart]:
    leads = [option for option in answer.options if option.lead]
    best = max(leads, key=lambda option: option.quality.score if option.quality else 0, default=None)
    bars, points = [], []
    shown = answer.options[: ask.limit or _MARKS_UNLESS_ASKED]
    for option in shown:
        name, speed, quality = name_of(option), option.prediction.decode_tps, option.quality
        told = [option.prediction.resolved.quant, scores.scored(quality)]
        told += [f"{option.host_ram_gb} GB RAM"] * bool(option.host_ram_gb)
        kind: Kind = "pick" if option is best else "plain" if quality else "hollow"
        bars.append(Mark(name, speed, 0, kind, ", ".join(told)))
        if quality and speed:
            kind = "pick" if option is best else "plain" if option.lead else "muted"
            points.append(Mark(name, Span.exactly(quality.score), speed.value, kind))
    points.sort(key=lambda mark: [kind for kind, _ in _SCORE_KEY].index(mark.kind))
    note = f"The first {len(bars):,} of {answer.total:,}, {_ORDERS[ask.sort]}." * (len(bars) < answer.total)
    across = Axis("Decode, on a log scale, tok/s", words.tps, words.plain, is_log=True)
    unscored = len(shown) - len(points)
    left = note + f" Not drawn: {words.counted(unscored, 'unscored model')}." * bool(unscored)
    return {
        "speed": Bars("models", cells.DECODE, bars, cells.floor_rule(ask.min_decode_tps), _KEY, note),
        "quality": Plot(
            "models",
            across,
            replace(scores.score_axis(answer.use), has_zero=False),
            marks=points,
            key=_SCORE_KEY,
            note=left,
        ),
    }


def models_table(options: Sequence[RunnableOption], answer: Runnable, ask: RunnableRequest) -> Table:
    is_batched = cells.is_batched([option.prediction for option in options])
    title = f"{answer.device_name} runs {answer.total:,} of {words.counted(answer.considered, 'model')}"
    shown = f"The first {len(options):,}" if len(options) < answer.total else "All of them"
    return Table(
        title + f". {shown}, {_ORDERS[ask.sort]}" * bool(options),
        [_row(option, is_batched) for option in options],
    )


def describe_runnable(answer: Runnable, ask: RunnableRequest) -> Report:
    predictions = [option.prediction for option in answer.options]
    machine = cells.machine(predictions[0].resolved) if predictions else answer.device_name
    wants = [f'matching "{ask.q}"'] * bool(ask.q) + question.workload(ask) + question.floor_words(ask)
    reason = [answer.reason] if answer.reason and answer.reason not in answer.summary else []
    return Report(
        title=question.titled(f"Models for {scores.PURPOSES[answer.use]} on {machine}", wants),
        taken=[],
        headline=" ".join(filter(None, [answer.summary, *reason])),
        tables={"models": models_table(answer.options, answer, ask)},
        charts=_charts(answer, ask),
        warnings=[*answer.warnings, *cells.shared_warnings(predictions)],
        assumptions=answer.assumptions,
        credits=answer.credits,
    )

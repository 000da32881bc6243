"""The best model and machine that each budget buys."""

from tokcast.app.publish import cells, costs, question, scores
from tokcast.app.publish.charts import Bars, Chart, Mark, Span
from tokcast.app.publish.report import Cell, Report, Row, Table
from tokcast.models.guide.prices import money
from tokcast.models.guide.shapes import BudgetTier, Tiers, TiersRequest


def _model(tier: BudgetTier, currency: str) -> str:
    if tier.same_as is not None:
        return f"Same as {money(tier.same_as, currency)}"
    return f"{tier.model_name} {tier.prediction.resolved.quant}" if tier.prediction else "Nothing"


def _row(tier: BudgetTier, answer: Tiers, has_system: bool, is_batched: bool) -> Row:
    """A reader is spared a repeated row, and CSV has it whole."""
    prediction, currency = tier.prediction, answer.currency
    budget, unit = money(tier.budget, currency), currency.lower()
    bought = [
        scores.quality_cell(tier.quality, is_blank=not prediction),
        cells.named("Machine", tier.name or "", "machine_name"),
        costs.price_cell(tier.price, currency),
        costs.system_cell(tier.system, tier.price, currency, has_system),
        costs.terms_cell(tier.price, spare=3),
        *cells.decode_cells(prediction, tier.marginal),
        cells.total_cell(prediction, is_batched),
        cells.prefill_cell(prediction, tier.marginal, is_shown=False),
        cells.ram_cell(tier.host_ram_gb),
        cells.engine_cell(tier.engine or "", tier.backend or "", tier.tuned),
        costs.running_cell(tier.running, currency, is_shown=False),
    ]
    is_new = prediction is not None and tier.same_as is None
    about = {
        f"same_as_budget_{unit}": tier.same_as,
        "why": tier.why,
        "notes": " ".join(tier.notes),
        "command": prediction.command if prediction else None,
    }
    row = [
        Cell("Budget", budget, {f"budget_{unit}": tier.budget}),
        Cell("Model", _model(tier, currency), {"model_name": tier.model_name}, is_figure=False),
        *(
            cell if is_new else Cell(cell.heading, "", cell.data, cell.unit, cell.is_figure, cell.spare)
            for cell in bought
        ),
        cells.setup_cell(prediction),
        Cell(data=about),
    ]
    cautions = (
        [*tier.reservations, *cells.warnings_of(prediction, tier.host_ram_gb)]
        if prediction and is_new
        else []
    )
    return Row(budget, row, cautions, why=tier.why, prediction=prediction)


def _charts(answer: Tiers, floor_tps: float | None) -> dict[str, Chart]:
    by_score, by_speed, currency = [], [], answer.currency
    for tier in answer.tiers:
        budget, prediction, quality = money(tier.budget, currency), tier.prediction, tier.quality
        if not prediction:
            by_score.append(Mark(budget, None, note="buys nothing"))
            by_speed.append(by_score[-1])
            continue
        name = f"{budget}: {tier.model_name} {prediction.resolved.quant}"
        bought = f"{tier.name}, {costs.price_cell(tier.price, currency).text}"
        score = Span.exactly(quality.score) if quality else None
        basis = f", {scores.basis(quality)} score" if quality and quality.basis != "independent" else ""
        speed = f"{bought}, {cells.decode_cells(prediction)[0].text} tok/s{basis}"
        by_score.append(Mark(name, score, note=speed if quality else "unscored"))
        by_speed.append(Mark(name, prediction.decode_tps, note=f"{bought}, {scores.scored(quality)}"))
    note = costs.ESTIMATE * any(tier.price and tier.price.estimated for tier in answer.tiers)
    return {
        "quality": Bars("tiers", scores.score_axis(answer.use), by_score, note=note),
        "speed": Bars("tiers", cells.DECODE, by_speed, cells.floor_rule(floor_tps), note=note),
    }


def describe_tiers(answer: Tiers, ask: TiersRequest) -> Report:
    predictions = [tier.prediction for tier in answer.tiers if tier.prediction]
    has_system = any(costs.adds_to_price(tier.system, tier.price) for tier in answer.tiers)
    rows = [_row(tier, answer, has_system, cells.is_batched(predictions)) for tier in answer.tiers]
    wants = [
        "the PC included" if answer.whole_system else "given a PC",
        *[f'matching "{ask.q}"'] * bool(ask.q),
    ]
    wants += question.workload(ask) + question.floor_words(ask)
    return Report(
        title=question.titled(f"What each budget buys for {scores.PURPOSES[answer.use]}", wants),
        taken=[],
        headline=answer.summary,
        tables={"tiers": Table("", rows)},
        charts=_charts(answer, ask.min_decode_tps),
        warnings=[*answer.warnings, *cells.shared_warnings(predictions)],
        assumptions=answer.assumptions,
        credits=answer.credits,
    )

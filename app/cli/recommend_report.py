"""A recommendation, laid out for a person at a terminal."""

from collections.abc import Sequence

from rich.console import Console

from tokcast.app.cli import guide_text
from tokcast.app.cli.guide_text import heading, page, paragraph, print_command, span, speed
from tokcast.app.naming import model_and_quant, shared_shape
from tokcast.models.guide.prices import money
from tokcast.models.guide.shapes import Cost, Option, Reason, Recommendation, RecommendRequest

_REASONS: dict[Reason, str] = {
    "cheapest": "cheapest",
    "safe": "cheapest with speed to spare",
    "value": "most speed for the money",
    "fastest": "fastest",
}
_NARROW_COLUMNS = 72
_ORDERS = {"price": "cheapest first", "speed": "fastest first", "value": "most speed for the money first"}


def _title(shown: Sequence[Option], ask: RecommendRequest) -> str:
    what = ask.model or "The model"
    if shown:
        resolved = shown[0].prediction.resolved
        what = model_and_quant(resolved) + f" with {resolved.engine}" * bool(ask.engine)
    wants = [f"context {ask.context:,}"] if ask.context else []
    wants += [f"{ask.batch:,g} at once"] if ask.batch else []
    wants += [f"up to {money(ask.budget, ask.currency)}"] if ask.budget is not None else []
    wants += guide_text.floor_words(ask) + ([f"at most {ask.max_power_w:,g} W"] if ask.max_power_w else [])
    return f"{what}: {', '.join(wants)}" if wants else what


def _sum(price: Cost) -> str:
    """How the total is made up, where it is more than one thing."""
    parts = [f"{price.count} x " * (price.count > 1) + money(price.unit_amount, price.currency)]
    extras = (("PC", price.pc_amount), ("RAM", price.ram_amount))
    parts += [f"{money(amount, price.currency)} {what}" for what, amount in extras if amount]
    return f"{' + '.join(parts)}; " if len(parts) > 1 or price.count > 1 else ""


def _describe(out: Console, option: Option, warned: Sequence[str]) -> None:
    """`warned` is what the report says of every option."""
    prediction, price, lines = option.prediction, option.price, []
    if price:
        product = f" ({price.product})" if price.what == "machine" and price.product else ""
        total = money(price.amount, price.currency)
        lines.append(f"{option.name}{product}, {total}: {_sum(price)}{price.label}.")
    layers = prediction.fit.cpu_moe_layers
    where = f", with the experts of {layers} layer{'s' * (layers > 1)} in host RAM" if layers else ""
    lines.append(f"Decodes at {speed(prediction.decode_tps)} tok/s ({span(prediction.decode_tps)}){where}.")
    if option.not_included:
        lines.append(f"Not in the price: {' and '.join(option.not_included)}.")
    for line in [*lines, *option.notes]:
        paragraph(out, guide_text.as_flags(line), "  ")
    guide_text.print_warnings(
        out, (w for w in prediction.warnings if w not in warned), RecommendRequest, "  "
    )
    if price and price.url:
        print_command(out, price.url, "  ")


def _print_table(out: Console, options: Sequence[Option]) -> None:
    rows = [
        {
            "Set-up": option.name + "*" * option.unbeaten,
            "Price": money(round(option.price.amount), option.price.currency) if option.price else "",
            "Priced as": guide_text.priced_as(option.price) if option.price else "",
            **guide_text.speeds(option.prediction, option.marginal),
            "RAM": f"{option.host_ram_gb}" if option.host_ram_gb else "",
            "W": f"{option.power_w:,.0f}" if option.power_w else "",
        }
        for option in options
    ]
    if out.width < _NARROW_COLUMNS:
        rows = [row | {"Prefill": "", "W": ""} for row in rows]
    guide_text.print_rows(out, rows, text=("Set-up", "Priced as"))


def _legend(options: Sequence[Option]) -> str:
    parts = [guide_text.LEGEND]
    if any(option.unbeaten for option in options):
        parts.append("*: nothing cheaper is as fast.")
    if any(option.marginal for option in options):
        parts.append(guide_text.MARGINAL)
    if any(option.host_ram_gb for option in options):
        parts.append("RAM: the GB of host RAM that holding experts there needs.")
    if any(option.power_w for option in options):
        parts.append("W: rated watts.")
    if any(option.price and not option.price.in_stock for option in options):
        parts.append("!: out of stock.")
    return " ".join(parts)


def print_recommendation(answer: Recommendation, ask: RecommendRequest) -> None:
    shown = [*answer.options, *answer.launch_priced, *answer.unpriced]
    with page() as out:
        paragraph(out, _title(shown, ask), style="bold")
        predictions = [option.prediction for option in (*shown, *(miss.option for miss in answer.misses))]
        if predictions and (shape := shared_shape(predictions[0].resolved)):
            paragraph(out, shape)
        warned = [*filter(None, [answer.reason]), *answer.warnings, *guide_text.shared_warnings(predictions)]
        guide_text.print_warnings(out, warned, RecommendRequest)
        for pick in answer.picks:
            reasons = [_REASONS[r] for r in pick.reasons if r != "safe" or "cheapest" not in pick.reasons]
            heading(out, "; ".join(reasons).capitalize())
            _describe(out, pick.option, warned)
            print_command(out, pick.option.prediction.command, "  ")
        if answer.options:
            count = f"{len(answer.options)} of {answer.total}" if answer.total > ask.limit else answer.total
            heading(out, f"At street prices, {_ORDERS[ask.sort]} ({count})")
            _print_table(out, answer.options)
            for option in answer.options:
                if option.price and option.price.url:
                    print_command(out, f"{option.name}: {option.price.url}", "  ")
        else:
            heading(out, "Nothing with a street price does all of that.")
        for miss in answer.misses:
            heading(out, " ".join(relax.message for relax in miss.relax))
            _describe(out, miss.option, warned)
        for title, options in (
            ("With only a launch price, which is not today's", answer.launch_priced),
            (f"With no known price in {answer.currency}", answer.unpriced),
        ):
            if options:
                heading(out, title)
                _print_table(out, options)
        if shown:
            out.print()
            paragraph(out, _legend(shown))
        guide_text.print_assumptions(out, answer.assumptions, said=warned)

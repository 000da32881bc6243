"""How many users a server takes. With a request rate, `load.py` adds its tables and charts."""

from dataclasses import replace

from tokcast.app.naming import model_and_quant, shared_shape
from tokcast.app.publish import cells, words
from tokcast.app.publish.charts import Axis, Line, Mark, Plot
from tokcast.app.publish.load import advised, load_charts, load_credits, load_tables
from tokcast.app.publish.report import Cell, Report, Row, Table
from tokcast.app.publish.words import counted
from tokcast.models.guide.shapes import Capacity, Point


def verdict(answer: Capacity) -> str:
    return f"{counted(answer.users, 'user')} at {words.plain(answer.min_decode_tps)} tok/s each or more"


def limit(answer: Capacity) -> str:
    each = words.speed(answer.prediction.decode_tps)
    if reason := answer.prediction.fit.reason:
        return reason
    if not answer.memory_users:
        return "Memory sets the limit: the model and one user's context do not fit."
    if answer.limited_by == "memory":
        return f"Memory sets the limit: it holds no more, and each user still gets {each} tok/s."
    if not answer.users:
        return f"Speed sets the limit: one user alone gets {each} tok/s."
    return f"Speed sets the limit: memory would hold {counted(answer.memory_users, 'user')}."


def spread(answer: Capacity) -> str:
    low, high = answer.users_low, answer.users_high
    return f"At the low end of the range it is {low:,}, and at the high end {high:,}." * (low != high)


def _row(point: Point, users: int) -> Row:
    prediction, name = point.prediction, f"{point.value:,}"
    row = [
        Cell("Users", name, {"users": point.value}),
        *cells.decode_cells(prediction),
        cells.total_cell(prediction, True),
        *cells.memory_cells(prediction, point.host_ram_gb),
        cells.setup_cell(prediction),
    ]
    return Row(name, row, is_pick=point.value == users, prediction=prediction)


def _users_chart(answer: Capacity) -> Plot:
    found = [
        (float(point.value), speed)
        for point in answer.points
        if answer.memory_users and point.prediction and (speed := point.prediction.decode_tps)
    ]
    doublings = [2**power for power in range(int(found[-1][0]).bit_length())] if found else []
    served = answer.prediction.decode_tps
    return Plot(
        "users",
        Axis("Users at once, on a log scale", words.plain, words.plain, True, doublings),
        Axis("Decode for each user, tok/s", words.tps, words.plain),
        [Line(cells.BAND, found)],
        [Mark(counted(answer.users, "user"), served, answer.users, "pick")] if answer.users else [],
        cells.floor_rule(answer.min_decode_tps),
    )


def describe_capacity(answer: Capacity) -> Report:
    prediction, resolved = answer.prediction, answer.prediction.resolved
    rows = [_row(point, answer.users) for point in answer.points if point.prediction and answer.memory_users]
    engine = words.engine_title(resolved.engine)
    report = Report(
        title=f"{model_and_quant(resolved)} with {engine} on {cells.machine(resolved)}",
        taken=[shared_shape(resolved)],
        headline=" ".join(filter(None, [f"{verdict(answer)}.", limit(answer), spread(answer)])),
        tables={"users": Table("With every user's request running at all times", rows)},
        charts={"users": _users_chart(answer)},
        warnings=[line for line in (*answer.warnings, *prediction.warnings) if line != prediction.fit.reason],
        assumptions=[line for line in answer.assumptions if line != prediction.fit.reason],
    )
    if not (load := answer.load):
        return report
    is_as_asked = load.compared == "sizes" and advised(load) is load.deployment
    subject = report.title if is_as_asked else model_and_quant(advised(load).prediction.resolved)
    rate = f"{counted(load.request_rate, 'request')} a second"
    return replace(
        report,
        title=f"{subject}: {rate}",
        headline=load.summary,
        tables={**load_tables(load), **report.tables},
        charts={**load_charts(load), **report.charts},
        credits=load_credits(load),
    )

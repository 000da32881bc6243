"""`tokcast evaluate`."""

from pathlib import Path
from typing import Annotated

import orjson
import typer

from tokcast.app.cli.options import JsonFlag
from tokcast.app.cli.output import console, print_json, table
from tokcast.app.cli.output_files import refuse_databases_in
from tokcast.app.cli.progress import showing_progress

commands = typer.Typer()


@commands.command()
def evaluate(
    output: Annotated[
        Path | None,
        typer.Option(help="Write the JSON, Markdown tables, plots and every score to this folder."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="One seed of contributor folds only.")] = False,
    jobs: Annotated[int, typer.Option(min=1, max=64, help="Folds to fit at once.")] = 2,
    as_json: JsonFlag = False,
    scores: Annotated[
        Path | None, typer.Option(help="Fit nothing, and report the scores in an earlier --output folder.")
    ] = None,
) -> None:
    """Cross-validate the predictor and the checker on contributors that each fit has not seen."""
    from tokcast.training.data.corpus_files import shipped_corpus
    from tokcast.training.evaluation.evaluate import evaluate as cross_validate
    from tokcast.training.evaluation.evaluate import summarise_again
    from tokcast.training.evaluation.plots import save_plots
    from tokcast.training.evaluation.report import KEY, tables
    from tokcast.training.evaluation.score_files import FOLDS_FILE, REPORT_FILE, write_folds
    from tokcast.training.evaluation.scoring import write_scores

    if output:
        output.mkdir(parents=True, exist_ok=True)  # fail before the fits, not after them
        refuse_databases_in(output)
    if scores:
        evaluation = summarise_again(scores)
    else:
        with showing_progress() as progress:
            evaluation = cross_validate(shipped_corpus(), quick, jobs, progress)
    report = tables(evaluation.report)
    if output:
        write_folds(evaluation.folds, output / FOLDS_FILE)
        (output / REPORT_FILE).write_bytes(orjson.dumps(evaluation.report, option=orjson.OPT_APPEND_NEWLINE))
        sections = [f"### {each.title}\n\n{each.markdown()}\n" for each in report]
        (output / "tables.md").write_text("\n".join([f"{KEY}\n", *sections]), "utf-8")
        write_scores(evaluation.scores, output / "scores.csv")
        save_plots(evaluation.scores, output)
    if as_json:
        print_json(evaluation.report)
        return
    terminal = console()
    short = {each["label"]: each["id"].replace("_", " ") for each in evaluation.report["slices"]}
    terminal.print(KEY)
    for each in report:
        shown = table(*each.headers, right=tuple(each.headers[1:]))
        for label, *cells in each.rows:
            shown.add_row(short.get(label, label), *(cell.replace(" (", "\n(") for cell in cells))
        terminal.print(f"\n{each.title}", style="bold")
        terminal.print(shown)

"""`tokcast submissions`."""

import json
from typing import Annotated, Any

import typer

from tokcast.app.cli.options import JsonFlag, with_fields
from tokcast.app.cli.output import figure, note, print_json, safe
from tokcast.app.cli.store_common import cell, counted, opened_store, print_outcome, print_table
from tokcast.app.snapshot import stored_snapshot
from tokcast.app.store import intake
from tokcast.app.store.submissions import LOCAL, Filter, Listing, Review, Status, Submission
from tokcast.models.errors import InputError

submissions = typer.Typer(no_args_is_help=True, help="List and review stored measurements.")

Ids = Annotated[list[str] | None, typer.Argument(metavar="ID...")]
Reason = Annotated[str | None, typer.Option(help="Why. The sender can read it.")]


def _line(submission: Submission) -> tuple[object, ...]:
    run = f"{submission.model or '?'} on {submission.device or '?'}"
    run += f", by {submission.contributor}" if submission.contributor else ""
    decode = figure(submission.measurement["measured"].get("decode_tps"))
    return submission.id, submission.status, submission.verdict, decode, run


@submissions.command("list")
@with_fields(Listing)
def list_submissions(fields: dict[str, Any], as_json: JsonFlag = False) -> None:
    """List submissions, oldest first."""
    listing = Listing.parse(fields)
    with opened_store() as store:
        page = store.submissions.page(listing)
    if as_json:
        print_json(page)
        return
    print_table(("id", "status", "verdict", "tok/s", "run"), map(_line, page.items), "No submissions match.")
    if (end := page.offset + len(page.items)) < page.total:
        note(f"{page.total - end:,} more of {page.total:,}: add --offset {end}.")


@submissions.command()
def show(submission_id: Annotated[str, typer.Argument(metavar="ID")], as_json: JsonFlag = False) -> None:
    """Show one submission, with its verdict, likely causes and original text."""
    with opened_store() as store:
        found = store.submissions.get(submission_id)
    if as_json:
        print_json(found)
        return
    review = f", by {found.reviewed_by} at {cell(found.reviewed_at)} UTC" if found.reviewed_by else ""
    lines = [
        ("id", found.id),
        ("received", f"from {found.sender} at {cell(found.received_at)} UTC"),
        ("status", found.status + review + (f": {found.reason}" if found.reason else "")),
        ("verdict", f"{found.verdict}, by predictor {found.predictor_version}. {found.message}"),
        *(("cause", f"{cause.code}: {cause.message}") for cause in found.causes),
        ("run", json.dumps(found.measurement, ensure_ascii=False)),
        *(("" if index else "payload", line) for index, line in enumerate(found.payload.splitlines())),
    ]
    for label, text in lines:
        print(f"{label:<9}{safe(text)}")


def _review(
    status: Status, ids: list[str] | None, reason: str | None, fields: dict[str, Any], as_json: bool
) -> None:
    review = Review.parse({"reason": reason})
    if bool(ids) == bool(fields):
        raise InputError("id", "Give either ids, or filters such as --sender.")
    with opened_store() as store:
        chosen = ids or [each.id for each in store.submissions.each(Filter.parse(fields))]
        reviewed = store.submissions.review(chosen, status, review, LOCAL)
    print_outcome(reviewed, as_json, f"{status.capitalize()} {counted(len(reviewed), 'submission')}.")


@submissions.command()
@with_fields(Filter)
def accept(fields: dict[str, Any], ids: Ids = None, reason: Reason = None, as_json: JsonFlag = False) -> None:
    """Let the next training use these runs, or all that match the filters."""
    _review("accepted", ids, reason, fields, as_json)


@submissions.command()
@with_fields(Filter)
def reject(fields: dict[str, Any], ids: Ids = None, reason: Reason = None, as_json: JsonFlag = False) -> None:
    """Keep these runs, or all that match the filters, out of training. They stay stored."""
    _review("rejected", ids, reason, fields, as_json)


@submissions.command()
def recheck(as_json: JsonFlag = False) -> None:
    """Judge the pending submissions again, as after adding the device that they name."""
    with opened_store() as store:
        outcome = intake.recheck(store.submissions, stored_snapshot(store).predictor)
    checked = counted(outcome.checked, "pending submission")
    print_outcome(outcome, as_json, f"Checked {checked}, and accepted {outcome.accepted:,}.")

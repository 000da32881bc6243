"""`tokcast submissions`."""

import json
from typing import Annotated, Any

import typer

from tokcast.app.cli.options import JsonFlag, with_fields
from tokcast.app.cli.output import figure, note, print_json, safe
from tokcast.app.cli.store_common import cell, counted, opened_store, print_outcome, print_table
from tokcast.app.snapshot import stored_snapshot
from tokcast.app.store import corrections, intake
from tokcast.app.store.corrections import CorrectionRequest, Revision
from tokcast.app.store.intake import RecheckRequest
from tokcast.app.store.submissions import LOCAL, Filter, Listing, Receipt, Review, Status, Submission
from tokcast.models.errors import InputError
from tokcast.models.request import Measured

submissions = typer.Typer(no_args_is_help=True, help="List, correct and review stored measurements.")

Id = Annotated[str, typer.Argument(metavar="ID")]
Ids = Annotated[list[str] | None, typer.Argument(metavar="ID...")]
Reason = Annotated[str | None, typer.Option(help="Why. The sender can read it.")]


def _line(submission: Submission) -> tuple[object, ...]:
    run = f"{submission.model or '?'} on {submission.device or '?'}"
    run += f", by {submission.contributor}" if submission.contributor else ""
    run += f", row {submission.external_id}" if submission.external_id else ""
    run += " (damaged)" if submission.damage else ""
    decode = figure(submission.record().measured.decode_tps if submission.measurement else None)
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
    for each in page.items:
        if each.damage:
            note(each.damage_report())
    if (end := page.offset + len(page.items)) < page.total:
        note(f"{page.total - end:,} more of {page.total:,}: add --offset {end}.")


def _cause_lines(judged: Submission | Receipt) -> list[tuple[str, str]]:
    lines = [("standing", judged.standing)] if judged.standing else []
    for cause in judged.causes:
        lines += [("cause", f"{cause.code}: {cause.message}"), *([("fix", cause.fix)] if cause.fix else [])]
    return lines


def _status(judged: Submission | Revision) -> str:
    review = f", by {judged.reviewed_by} at {cell(judged.reviewed_at)} UTC" if judged.reviewed_by else ""
    return judged.status + review + (f": {judged.reason}" if judged.reason else "")


def _history_lines(revisions: list[Revision]) -> list[tuple[str, str]]:
    def shown(value: object) -> str:
        return "{...}" if isinstance(value, dict) else cell(value)

    lines = []
    for number, revision in enumerate(revisions, 1):
        lines.append((f"version {number}", f"{revision.id}, {revision.verdict}, {_status(revision)}"))
        lines += [("", f"  {c.field}: {shown(c.before)} -> {shown(c.after)}") for c in revision.changes]
    return lines


def _print_lines(lines: list[tuple[str, str]]) -> None:
    for label, text in lines:
        print(f"{label:<9} {safe(text)}")


def why_it_waits(receipt: Receipt) -> str:
    return receipt.reason if receipt.reason and receipt.verdict == "plausible" else receipt.message


@submissions.command()
def show(submission_id: Id, as_json: JsonFlag = False) -> None:
    """Show one submission, with its verdict, likely causes, corrections and original text."""
    with opened_store() as store:
        found = store.submissions.get(submission_id)
        revisions = corrections.history(store.submissions, found)
    if as_json:
        print_json(found)
        return
    sender = found.sender + (", a site," if found.from_site else "")
    _print_lines(
        [
            ("id", found.id),
            ("received", f"from {sender} at {cell(found.received_at)} UTC"),
            ("status", _status(found)),
            ("verdict", f"{found.verdict}, by predictor {found.predictor_version}. {found.message}"),
            *_cause_lines(found),
            *(("damaged", f"{each.column}: {each.problem} It holds: {each.stored}") for each in found.damage),
            ("run", json.dumps(found.measurement, ensure_ascii=False)),
            *_history_lines(revisions if len(revisions) > 1 else []),
            *(("" if index else "payload", line) for index, line in enumerate(found.payload.splitlines())),
        ]
    )


@submissions.command()
def history(submission_id: Id, as_json: JsonFlag = False) -> None:
    """Show every version of a run, oldest first, with what each correction changed."""
    with opened_store() as store:
        revisions = corrections.history(store.submissions, store.submissions.get(submission_id))
    if as_json:
        print_json(revisions)
    else:
        _print_lines(_history_lines(revisions))


class _CorrectionFlags(CorrectionRequest, Measured):
    """Each figure has a flag of its own."""


def _changes(fields: dict[str, Any], unset: list[str]) -> dict[str, Any]:
    names = [name.strip().replace("-", "_") for text in unset for name in text.split(",")]
    if both := [name for name in names if name in fields]:
        raise InputError(both[0], "This is both given and unset.")
    changes = fields | dict.fromkeys(names)
    figures = {name: changes.pop(name) for name in Measured.model_fields if name in changes}
    return changes | {"measured": figures} if figures else changes


@submissions.command()
@with_fields(_CorrectionFlags, skip=["measured", "recomputed"])
def correct(
    submission_id: Id,
    fields: dict[str, Any],
    unset: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Fields or figures to remove.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Change a pending submission and judge it again. The original stays, as `corrected`.

    \b
    tokcast submissions correct ID --batch 16 --decode-total-tps 890 --unset decode_tps
    """
    changes = _changes(fields, unset or [])
    with opened_store() as store:
        predictor, original = stored_snapshot(store).predictor, store.submissions.get(submission_id)
        payload = json.dumps(changes, ensure_ascii=False)
        receipt = corrections.correct(store.submissions, predictor, original, changes, payload, LOCAL)
    if as_json:
        print_json(receipt)
        return
    _print_lines(
        [
            ("id", receipt.id + (", which was stored already" if receipt.duplicate else "")),
            ("status", receipt.status + (f": {receipt.reason}" if receipt.reason else "")),
            ("verdict", f"{receipt.verdict}. {receipt.message}"),
            *_cause_lines(receipt),
        ]
    )


def _review(
    status: Status, ids: list[str] | None, reason: str | None, fields: dict[str, Any], as_json: bool
) -> None:
    review = Review.parse({"reason": reason})
    if bool(ids) == bool(fields):
        raise InputError("id", "Give either ids, or filters such as --sender.")
    with opened_store() as store:
        if ids:
            reviewed = store.submissions.review(ids, status, review, LOCAL)
        else:
            reviewed = store.submissions.review_all(Filter.parse(fields), status, review, LOCAL)
    damaged = [each.damage_report() for each in reviewed if each.damage]
    print_outcome(
        reviewed, as_json, f"{status.capitalize()} {counted(len(reviewed), 'submission')}.", damaged
    )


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
def recheck(
    as_json: JsonFlag = False,
    include_accepted: Annotated[
        bool,
        typer.Option("--include-accepted", help=RecheckRequest.model_fields["include_accepted"].description),
    ] = False,
) -> None:
    """Judge the pending submissions again, as after adding the device that they name."""
    with opened_store() as store:
        outcome = intake.recheck(store.submissions, stored_snapshot(store).predictor, include_accepted)
    checked = counted(outcome.checked, "submission" if include_accepted else "pending submission")
    print_outcome(outcome, as_json, f"Checked {checked}, and accepted {outcome.accepted:,}.", outcome.damaged)

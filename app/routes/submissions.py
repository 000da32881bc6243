"""Submitting runs, and reviewing them."""

from dataclasses import dataclass
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Path, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from tokcast.app.auth import AdminKey, AnyKey
from tokcast.app.context import context_of
from tokcast.app.inputs import load_json, parse_batch, parse_fields
from tokcast.app.problems import Failure, failure
from tokcast.app.responses import describe, json_response, off_loop, parse_body, parse_query, read_json
from tokcast.app.store import corrections, intake, submissions
from tokcast.app.store.corrections import CorrectionRequest, Revision
from tokcast.app.store.http import FILE_CONTENT, KEYED_REPLIES, PRIVATE, from_store, store_problems
from tokcast.app.store.intake import FileFields, Run, SubmissionRequest
from tokcast.app.store.keys import ApiKey
from tokcast.app.store.store import Store
from tokcast.app.store.submissions import Listing, Receipt, Review, Status, Submission, SubmissionPage
from tokcast.app.uploads import is_multipart, uploaded
from tokcast.models.errors import InputError
from tokcast.models.field_values import DESCRIPTIONS, json_size, shared_fields
from tokcast.models.predictor import Predictor
from tokcast.models.request import Strict
from tokcast.training.readers import Notice, Reading, native

router = APIRouter(tags=["submissions"], responses=KEYED_REPLIES)

SubmissionId = Annotated[str, Path(alias="id")]

_MOST_COPIED_BYTES = 16 * 2**20
_CONFLICT: dict[int | str, dict[str, Any]] = {409: {"description": "Its status does not allow this."}}
_EXAMPLE = {
    "model": "llama-2-7b",
    "quant": "Q4_0",
    "device": "RTX 4090",
    "measured": {"decode_tps": 186},
    "contributor": "example",
}


@dataclass
class Receipts:
    """The answer to a batch or a file. A file's rows that gave no run are in `notices`."""

    format: str
    stored: int
    duplicates: int
    results: list[Receipt | Failure]
    notices: list[Notice]


@dataclass
class _Judged:
    """`format` is None for a single run, and `reading` is a file's."""

    format: str | None
    items: list[Submission | InputError]
    reading: Reading | None = None


def _filled(item: object, given: FileFields) -> object:
    if not isinstance(item, dict):
        return item
    fill = shared_fields(given)
    if "gpu" in item:
        fill.pop("device", None)
    return fill | {name: value for name, value in item.items() if value is not None or name not in fill}


def _check_copies(given: FileFields, runs: int) -> None:
    """A config is stored with each run that it fills. It cannot be shortened, as it is part of their ids."""
    for name in DESCRIPTIONS:
        if (value := getattr(given, name)) and runs > (
            most := max(_MOST_COPIED_BYTES // json_size(value), 1)
        ):
            message = (
                f"This is too long to store with each of {runs:,} runs. Send at most {most:,} at a time."
            )
            raise InputError(name, message)


def _run(ask: SubmissionRequest | InputError, sent: object) -> Run | InputError:
    try:
        return ask if isinstance(ask, InputError) else intake.run_of(ask, orjson.dumps(sent).decode())
    except InputError as error:
        return error


def _judge_batch(predictor: Predictor, body: dict[str, Any], given: FileFields, sender: str) -> _Judged:
    sent = body["requests"]
    filled = [_filled(item, given) for item in sent] if isinstance(sent, list) else sent
    requests = parse_batch(SubmissionRequest, body | {"requests": filled})
    _check_copies(given, len(requests))
    runs = [_run(request, item) for request, item in zip(requests, sent, strict=True)]
    judged = iter(intake.judge_requests(predictor, [run for run in runs if isinstance(run, Run)], sender))
    return _Judged(native.NAME, [next(judged) if isinstance(run, Run) else run for run in runs])


def _judge_file(predictor: Predictor, data: bytes, given: FileFields, sender: str) -> _Judged:
    # The service has limited the body already.
    reading = intake.read_file(data, given, predictor.names, max_bytes=len(data))
    _check_copies(given, len(reading.measurements))
    judged = intake.judge_rows(predictor, intake.untrusted_runs(reading), sender)
    return _Judged(reading.format, [*judged], reading)


def _judge_body(predictor: Predictor, data: bytes, given: FileFields, sender: str) -> _Judged:
    """The content decides, since benchmark files are JSON too and `curl -d` labels JSON as a form."""
    try:
        body = load_json(data)
    except InputError:
        body = None
    if not isinstance(body, dict) or "setup" in body:
        return _judge_file(predictor, data, given, sender)
    if "requests" in body:
        return _judge_batch(predictor, body, given, sender)
    if "measured" not in body and not body.keys() <= {*SubmissionRequest.model_fields, "gpu"}:
        return _judge_file(predictor, data, given, sender)
    run = intake.run_of(parse_fields(SubmissionRequest, _filled(body, given)), data.decode(errors="replace"))
    (judged,) = intake.judge_requests(predictor, [run], sender)
    if isinstance(judged, InputError):
        raise judged
    return _Judged(None, [judged])


def _one_receipt(receipt: Receipt, location: str) -> Response:
    return json_response(receipt, 200 if receipt.duplicate else 201, {**PRIVATE, "location": location})


def _keep(store: Store, judged: _Judged) -> Response:
    receipts = store.submissions.add([item for item in judged.items if isinstance(item, Submission)])
    if judged.format is None:
        return _one_receipt(receipts[0], f"submissions/{receipts[0].id}")
    stored = sum(not receipt.duplicate for receipt in receipts)
    in_order = iter(intake.with_lines(receipts, judged.reading) if judged.reading else receipts)
    results = [failure(item) if isinstance(item, InputError) else next(in_order) for item in judged.items]
    notices = judged.reading.notices if judged.reading else []
    reply = Receipts(judged.format, stored, len(receipts) - stored, results, notices)
    return json_response(reply, 201 if stored else 200, PRIVATE)


def _describe_submit() -> dict[str, Any]:
    keywords = describe(query=FileFields, body=SubmissionRequest, reply=Receipt | Receipts, example=_EXAMPLE)
    content = keywords["openapi_extra"]["requestBody"]["content"]
    batch = describe(batch=SubmissionRequest)["openapi_extra"]["requestBody"]["content"]
    schemas = [each["application/json"]["schema"] for each in (content, batch)]
    content["application/json"]["schema"] = {"anyOf": schemas}
    content |= FILE_CONTENT
    nothing_new = {"model": Receipt | Receipts, "description": "Nothing new was stored."}
    return keywords | {"status_code": 201, "responses": {200: nothing_new}}


@router.post("/submissions", **_describe_submit())
async def submit(request: Request, key: AnyKey) -> Response:
    """Check and store one run, a `{"requests": [...]}` batch or a benchmark file, in one transaction.

    The query's fields fill what the body leaves out. A run that was really judged and found plausible is
    accepted, and the others wait for review with a `reason`. A run that is stored already is a `duplicate`,
    so a retry is safe.
    """
    context = context_of(request)
    data, given = await uploaded(request, FileFields)
    judge = _judge_file if is_multipart(request) else _judge_body
    judged = await off_loop(judge, context.snapshot.predictor, data, given, key.sender)
    return await run_in_threadpool(_keep, context.store, judged)


@router.get("/submissions", **describe(query=Listing, reply=SubmissionPage, example={"status": "pending"}))
async def list_submissions(request: Request, key: AnyKey) -> Response:
    """An admin key sees every submission, and any other key its own."""
    listing = parse_query(request, Listing)
    if key.scope != "admin":
        if listing.sender not in (None, key.sender):
            return json_response(SubmissionPage([], 0, listing.limit, listing.offset), headers=PRIVATE)
        listing = listing.replace(sender=key.sender)
    return await from_store(request, lambda store: store.submissions.page(listing))


def _visible(store: Store, submission_id: str, key: ApiKey) -> Submission:
    submission = store.submissions.get(submission_id)
    if key.scope != "admin" and submission.sender != key.sender:
        raise submissions.not_found(submission_id)
    return submission


@router.get("/submissions/{id}", **describe(reply=Submission))
async def show_submission(request: Request, submission_id: SubmissionId, key: AnyKey) -> Response:
    """One submission, with the text that it was read from."""
    return await from_store(request, lambda store: _visible(store, submission_id, key))


@router.get("/submissions/{id}/history", **describe(reply=list[Revision]))
async def show_history(request: Request, submission_id: SubmissionId, key: AnyKey) -> Response:
    """Every version of a run, oldest first, with what each correction changed."""
    sender = None if key.scope == "admin" else key.sender
    return await from_store(
        request,
        lambda store: corrections.history(store.submissions, _visible(store, submission_id, key), sender),
    )


@router.post(
    "/submissions/{id}/correct",
    status_code=201,
    responses={200: {"model": Receipt, "description": "The corrected run was stored already."}, **_CONFLICT},
    **describe(body=CorrectionRequest, reply=Receipt, example={"quant": "Q4_K_M", "reason": "A typo."}),
)
async def correct_submission(request: Request, submission_id: SubmissionId, key: AnyKey) -> Response:
    """Change a pending submission and have it judged again. Needs its own key, or an admin key.

    The reply has the id of the corrected run. The original stays, as `corrected`. A retry is safe.
    """
    parse_query(request, Strict)  # a change in the query would be lost
    context, changes = context_of(request), await read_json(request)
    payload = (await request.body()).decode(errors="replace")

    def work() -> Receipt:
        with store_problems():
            store, predictor = context.store, context.snapshot.predictor
            original = _visible(store, submission_id, key)
            return corrections.correct(store.submissions, predictor, original, changes, payload, key.sender)

    receipt = await run_in_threadpool(work)
    return _one_receipt(receipt, f"../{receipt.id}")


def _describe_review(reason: str) -> dict[str, Any]:
    keywords = describe(body=Review, reply=Submission, example={"reason": reason})
    keywords["openapi_extra"]["requestBody"]["required"] = False
    return keywords | {"responses": _CONFLICT}


async def _review(request: Request, submission_id: str, status: Status, key: ApiKey) -> Response:
    parse_query(request, Strict)  # a reason in the query would be lost
    review = await parse_body(request, Review) if await request.body() else Review()
    return await from_store(
        request, lambda store: store.submissions.review([submission_id], status, review, key.sender)[0]
    )


@router.post("/submissions/{id}/accept", **_describe_review("Confirmed from the log."))
async def accept_submission(request: Request, submission_id: SubmissionId, key: AdminKey) -> Response:
    """Let the next training use this run. Needs an admin key."""
    return await _review(request, submission_id, "accepted", key)


@router.post("/submissions/{id}/reject", **_describe_review("This is the batch's total."))
async def reject_submission(request: Request, submission_id: SubmissionId, key: AdminKey) -> Response:
    """Keep this run out of training. It stays stored. Needs an admin key."""
    return await _review(request, submission_id, "rejected", key)

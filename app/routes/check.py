"""Is a measured run believable? These routes store nothing."""

from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter
from fastapi import Request as HttpRequest
from starlette.responses import Response

from tokcast.app.checking import CheckedFile, check_in_chunks, check_reading, fill_of
from tokcast.app.context import context_of
from tokcast.app.problems import Failure
from tokcast.app.responses import answer_batch, answer_body, describe, json_response, off_loop
from tokcast.app.uploads import uploaded
from tokcast.models.check import CheckRequest, CheckResult, check
from tokcast.models.request import Request
from tokcast.training.readers import read_measurements
from tokcast.training.readers.bodies import as_check_body

router = APIRouter(tags=["check"])

_RUN: dict[str, Any] = {"model": "llama-3.1-8b", "quant": "Q4_K_M", "device": "RTX 4090"}
_EXAMPLE = _RUN | {"prompt_tokens": 512, "measured": {"decode_tps": 148.2, "prefill_tps": 10900}}
_BATCH_EXAMPLE = {"requests": [_EXAMPLE, _RUN | {"batch": 8, "measured": {"decode_tps": 810}}]}
_FILE = {"type": "string", "contentMediaType": "application/octet-stream"}
_UPLOAD = {
    "required": True,
    "content": {
        "multipart/form-data": {
            "schema": {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
        },
        "text/plain": {
            "schema": {"type": "string"},
            "example": "model,quant,gpu,decode tok/s\nllama-3.1-8b,Q4_K_M,RTX 4090,148.2\n",
        },
    },
}


@dataclass
class CheckResults:
    """One result for each request, in order."""

    results: list[CheckResult | Failure]


@router.post("/check", **describe(body=CheckRequest, reply=CheckResult, example=_EXAMPLE))
async def check_run(request: HttpRequest) -> Response:
    """A verdict on one run, with its likely causes. An unknown model or device is `unverifiable`.

    The body may also be a LocalMaxxing submission.
    """
    return await answer_body(
        request, CheckRequest, lambda snapshot, run: check(snapshot.predictor, run), convert=as_check_body
    )


@router.post("/check/batch", **describe(batch=CheckRequest, reply=CheckResults, example=_BATCH_EXAMPLE))
async def check_batch(request: HttpRequest) -> Response:
    """Up to 1,000 checks. A bad item gives `{"error": ...}` in its place, and the rest are answered."""
    return await answer_batch(
        request, CheckRequest, lambda snapshot, runs: check_in_chunks(snapshot.predictor, runs), as_check_body
    )


@router.post("/check/file", **describe(query=Request, reply=CheckedFile, extra={"requestBody": _UPLOAD}))
async def check_file(request: HttpRequest) -> Response:
    """Check every run in a benchmark file, sent as the multipart field `file` or as the whole body.

    Request fields in the query fill what the file leaves out.
    """
    data, fields = await uploaded(request, Request)
    context = context_of(request)
    predictor, most_bytes = context.snapshot.predictor, context.settings.max_upload_bytes

    def work() -> Response:
        reading = read_measurements(data, fill_of(fields), max_bytes=most_bytes, names=predictor.names)
        return json_response(check_reading(predictor, reading, fields.own_runs))

    return await off_loop(work)

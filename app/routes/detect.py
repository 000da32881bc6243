"""A machine from pasted output. The server's own hardware is never read."""

from fastapi import APIRouter
from fastapi import Request as HttpRequest
from starlette.responses import Response

from tokcast.app.context import context_of
from tokcast.app.lanes import QUESTIONS
from tokcast.app.responses import describe, json_response
from tokcast.app.uploads import uploaded
from tokcast.models.detect import Detection, detect
from tokcast.models.request import Strict

router = APIRouter(tags=["predict"])

_EXAMPLE = """\
name, memory.total [MiB]
NVIDIA GeForce RTX 4090, 24564 MiB

Model name: AMD Ryzen 9 7950X 16-Core Processor
MemTotal: 65000000 kB
"""
_FILE = {"type": "string", "contentMediaType": "application/octet-stream"}
_BODY = {
    "required": True,
    "content": {
        "text/plain": {"schema": {"type": "string"}, "example": _EXAMPLE},
        "multipart/form-data": {
            "schema": {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
        },
    },
}


class _NoFields(Strict):
    pass


@router.post("/detect", **describe(reply=Detection, extra={"requestBody": _BODY}))
async def detect_machine(request: HttpRequest) -> Response:
    """The hardware fields of a request, from what tools such as nvidia-smi, lscpu or system_profiler print.

    Send the text as the whole body, or as the multipart field `file`. It may hold several tools' outputs,
    and is not stored.
    """
    data, _ = await uploaded(request, _NoFields, QUESTIONS)
    names = context_of(request).snapshot.predictor.names
    return await QUESTIONS.run(lambda: json_response(detect(data, names)))

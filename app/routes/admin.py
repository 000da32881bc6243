"""What an operator configures: keys, the catalogue, prices and predictors. Every route needs an admin key."""

import io
import tempfile
from collections.abc import Iterator
from typing import IO, Annotated

from fastapi import APIRouter, Depends, Path, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response, StreamingResponse

from tokcast.app.auth import admin_key
from tokcast.app.context import context_of
from tokcast.app.responses import describe, parse_body, parse_query
from tokcast.app.store.additions import AddedEntries, OwnEntries, OwnPrices
from tokcast.app.store.entries import DeviceRequest, ModelRequest
from tokcast.app.store.http import FILE_CONTENT, KEYED_REPLIES, PRIVATE, from_store
from tokcast.app.store.intake import RecheckRequest, recheck
from tokcast.app.store.keys import ApiKey, KeyRequest, NewKey, ScopeRequest
from tokcast.app.store.predictors import Version
from tokcast.app.store.store import Store
from tokcast.app.store.submissions import Filter, Rechecked
from tokcast.app.store.transfer import write_export
from tokcast.app.uploads import uploaded
from tokcast.models.request import Strict
from tokcast.training.data.export import ExportFormat

router = APIRouter(
    prefix="/admin", tags=["admin"], dependencies=[Depends(admin_key)], responses=KEYED_REPLIES
)

PathId = Annotated[str, Path(alias="id")]

_TAKES_FILE = {"requestBody": {"required": True, "content": FILE_CONTENT}}
_EXPORT_TYPES = {"jsonl": "application/x-ndjson", "json": "application/json", "csv": "text/csv"}
_CHUNK_BYTES = 2**20
_DEVICE = {"id": "example-gpu", "bandwidth_gbs": 900, "memory_gb": [32], "fp16_tflops": 120}
_MODEL = {"id": "example-9b", "params_b": 9}


class ExportRequest(Filter):
    format: ExportFormat = Field("jsonl", description="jsonl, json or csv.")


class PriceImport(Strict):
    replace_all: bool = Field(False, description="Drop all of the operator's earlier prices.")


@router.get("/keys", **describe(reply=list[ApiKey]))
async def list_keys(request: Request) -> Response:
    """Every key's id, name and scope. The keys themselves are not stored."""
    return await from_store(request, lambda store: store.keys.all())


@router.post("/keys", status_code=201, **describe(body=KeyRequest, reply=NewKey, example={"name": "board"}))
async def create_key(request: Request) -> Response:
    """The reply holds the key, which cannot be shown again."""
    wanted = await parse_body(request, KeyRequest)
    return await from_store(request, lambda store: store.keys.create(wanted), 201)


@router.delete("/keys/{id}", **describe(reply=ApiKey))
async def revoke_key(request: Request, key_id: PathId) -> Response:
    """Revoke a key. What it submitted stays."""
    return await from_store(request, lambda store: store.keys.revoke(key_id))


@router.post("/keys/{id}/scope", **describe(body=ScopeRequest, reply=ApiKey, example={"scope": "site"}))
async def set_key_scope(request: Request, key_id: PathId) -> Response:
    """Change a key's scope. The runs that it has sent gain or lose a site's trust with it."""
    wanted = await parse_body(request, ScopeRequest)
    return await from_store(request, lambda store: store.keys.set_scope(key_id, wanted))


@router.get("/catalogue", **describe(reply=OwnEntries))
async def list_added_entries(request: Request) -> Response:
    """The devices and models that the operator added."""
    return await from_store(request, lambda store: store.entries.all())


@router.post("/catalogue", **describe(reply=AddedEntries, extra=_TAKES_FILE))
async def import_entries(request: Request) -> Response:
    """Add a CSV of devices or of models, in the shipped catalogue's columns."""
    data, _ = await uploaded(request, Strict)
    return await from_store(request, lambda store: store.entries.add_file(data), reloads=True)


@router.post("/devices", **describe(body=DeviceRequest, reply=AddedEntries, example=_DEVICE))
async def add_device(request: Request) -> Response:
    """Add a device, or replace the one with this id."""
    device = await parse_body(request, DeviceRequest)
    return await from_store(request, lambda store: store.entries.add(device), reloads=True)


@router.post("/models", **describe(body=ModelRequest, reply=AddedEntries, example=_MODEL))
async def add_model(request: Request) -> Response:
    """Add a model, or replace the one with this id."""
    model = await parse_body(request, ModelRequest)
    return await from_store(request, lambda store: store.entries.add(model), reloads=True)


@router.delete("/devices/{id}", **describe(reply=OwnEntries))
async def remove_device(request: Request, device_id: PathId) -> Response:
    """Remove an added device. A shipped one that it replaced comes back."""
    return await from_store(request, lambda store: store.entries.remove(device_id, "device"), reloads=True)


@router.delete("/models/{id}", **describe(reply=OwnEntries))
async def remove_model(request: Request, model_id: PathId) -> Response:
    """Remove an added model. A shipped one that it replaced comes back."""
    return await from_store(request, lambda store: store.entries.remove(model_id, "model"), reloads=True)


@router.get("/prices", **describe(reply=OwnPrices))
async def list_prices(request: Request) -> Response:
    """The operator's own prices."""
    return await from_store(request, lambda store: store.prices.listing())


@router.post("/prices", **describe(query=PriceImport, reply=OwnPrices, extra=_TAKES_FILE))
async def import_prices(request: Request) -> Response:
    """Add a CSV of prices. The reply has those that were read."""
    data, given = await uploaded(request, PriceImport)
    return await from_store(
        request, lambda store: store.prices.add_file(data, given.replace_all), reloads=True
    )


@router.delete("/prices", **describe(reply=OwnPrices))
async def clear_prices(request: Request) -> Response:
    """Go back to the shipped prices. The reply has those that were removed."""
    return await from_store(request, lambda store: store.prices.clear(), reloads=True)


@router.get("/predictors", **describe(reply=list[Version]))
async def list_predictors(request: Request) -> Response:
    """Trained versions with their metrics, newest first, and then the shipped one."""
    return await from_store(request, lambda store: store.predictors.all())


@router.post("/predictors/rollback", **describe(reply=Version))
async def roll_back_predictor(request: Request) -> Response:
    """Undo the newest promotion. The reply is the version now in force."""
    return await from_store(request, lambda store: store.predictors.roll_back(), reloads=True)


@router.post("/predictors/{version}/promote", **describe(reply=Version))
async def promote_predictor(request: Request, version: str) -> Response:
    """Put a stored version, or `shipped`, in force. One that does not load is a 409."""
    return await from_store(request, lambda store: store.predictors.promote(version), reloads=True)


@router.post("/recheck", **describe(query=RecheckRequest, reply=Rechecked))
async def recheck_pending(request: Request) -> Response:
    """Judge the pending submissions again, as after adding the device that they name."""
    predictor, wanted = context_of(request).snapshot.predictor, parse_query(request, RecheckRequest)
    return await from_store(
        request, lambda store: recheck(store.submissions, predictor, wanted.include_accepted)
    )


def _export_file(store: Store, wanted: ExportRequest) -> tuple[IO[bytes], list[str]]:
    """Written out first, so that a failure is a 503 and not a short file, and a slow reader holds nothing."""
    text = io.TextIOWrapper(tempfile.TemporaryFile(), "utf-8", newline="")  # noqa: SIM115
    damaged = write_export(store.submissions.each(wanted), wanted.format, text)
    text.seek(0)
    return text.detach(), damaged


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


@router.get(
    "/export",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in _EXPORT_TYPES.values()}}},
    **describe(query=ExportRequest),
)
async def export_submissions(request: Request) -> Response:
    """Submissions as a file that `tokcast import` reads back whole.

    The header `Tokcast-Damaged` counts those that could not be read. The file holds their stored text.
    """
    wanted = parse_query(request, ExportRequest)
    file, damaged = await run_in_threadpool(_export_file, context_of(request).store, wanted)
    headers = {**PRIVATE, "content-disposition": f'attachment; filename="submissions.{wanted.format}"'}
    headers["tokcast-damaged"] = str(len(damaged))
    return StreamingResponse(_chunks(file), headers=headers, media_type=_EXPORT_TYPES[wanted.format])

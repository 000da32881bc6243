"""Search in the catalogue."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from fastapi import APIRouter, Request
from pydantic import Field
from starlette.responses import Response

from tokcast.app.responses import answer_query, describe
from tokcast.app.snapshot import Snapshot
from tokcast.models.catalogue import Device, ModelShape, Quant
from tokcast.models.names import Names
from tokcast.models.request import MAX_NAME_CHARS, Strict

router = APIRouter(tags=["catalogue"])

Entry = TypeVar("Entry")


class Search(Strict):
    q: str = Field("", max_length=MAX_NAME_CHARS, description="A name, or the start of one. Default: all.")
    limit: int = Field(50, ge=1, le=1_000, description="Entries in a page.")
    offset: int = Field(0, ge=0, le=10**9, description="Entries to skip.")


@dataclass
class CataloguePage(Generic[Entry]):
    """Best matches first. `total` counts every match, on all pages."""

    items: list[Entry]
    total: int
    limit: int
    offset: int


@dataclass
class CompletedPage(CataloguePage[Entry]):
    """Best matches first. For each item, `completions` has `q` with only its name replaced by that item's."""

    completions: list[str]


async def _page(
    request: Request,
    find: Callable[[Names, str], list[Entry]],
    complete: Callable[[Names, str, Entry], str] | None = None,
) -> Response:
    def answer(snapshot: Snapshot, search: Search) -> CataloguePage[Entry]:
        names = snapshot.predictor.names
        found = find(names, search.q)
        items = found[search.offset : search.offset + search.limit]
        if complete is None:
            return CataloguePage(items, len(found), search.limit, search.offset)
        completions = [complete(names, search.q, item) for item in items]
        return CompletedPage(items, len(found), search.limit, search.offset, completions)

    return await answer_query(request, Search, answer)


@router.get("/devices", **describe(query=Search, reply=CompletedPage[Device], example={"q": "4090"}))
async def search_devices(request: Request) -> Response:
    """GPUs, unified-memory chips and CPUs. `source` and `basis` say how far to trust an entry."""
    return await _page(request, Names.search_devices, Names.complete_device)


@router.get("/models", **describe(query=Search, reply=CompletedPage[ModelShape], example={"q": "qwen3"}))
async def search_models(request: Request) -> Response:
    """Model shapes. `source` and `basis` say how far to trust an entry."""
    return await _page(request, Names.search_models, Names.complete_model)


@router.get("/quants", **describe(query=Search, reply=CataloguePage[Quant], example={"q": "q4"}))
async def search_quants(request: Request) -> Response:
    """Weight formats. `source` and `basis` say how far to trust an entry."""
    return await _page(request, Names.search_quants)

"""The page, its data, and the three embeds."""

from functools import cache
from typing import Any

import orjson
from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from tokcast.app.assets import Asset, document, static_files, static_version, widget_script
from tokcast.app.badge import error_badge, prediction_badge
from tokcast.app.context import context_of
from tokcast.app.lanes import on_loop
from tokcast.app.problems import HttpProblem
from tokcast.app.responses import cache_headers, describe, json_response, not_modified, parse_query
from tokcast.models.catalogue import DATA_DIR
from tokcast.models.errors import InputError
from tokcast.models.predictor import shipped_predictor
from tokcast.models.request import Request as PredictRequest
from tokcast.training.data.corpus_files import sources

router = APIRouter(tags=["page"])

ACCURACY_PATH = DATA_DIR / "accuracy.json"

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'self'; require-trusted-types-for 'script'"
)
_REVALIDATE = "no-cache"
_FOR_GOOD = "public, max-age=31536000, immutable"
# Other sites hold the widget's URL, so it cannot carry a version: a new release reaches them within the hour.
_FOR_AN_HOUR = "public, max-age=3600"
_SHARED = {"cross-origin-resource-policy": "cross-origin"}


def _serve(request: Request, asset: Asset, cache_control: str, more: dict[str, str]) -> Response:
    headers = {"etag": f'W/"{asset.digest}"', "cache-control": cache_control, "vary": "Accept-Encoding"}
    headers |= more
    if unchanged := not_modified(request, headers):
        return unchanged
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(asset.gzipped, 200, headers | {"content-encoding": "gzip"}, asset.media_type)
    return Response(asset.text, 200, headers, asset.media_type)


def _returns(media_type: str) -> dict[str, Any]:
    content = {media_type: {"schema": {"type": "string"}}}
    return {"response_class": Response, "responses": {200: {"content": content}}}


@router.get("/", **_returns("text/html"))
async def page(request: Request) -> Response:
    """The page: predict, compare and buy, check, and accuracy."""
    policy = f"{_POLICY}; frame-ancestors 'none'"
    return _serve(request, document("index.html"), _REVALIDATE, {"content-security-policy": policy})


@router.get("/embed", **_returns("text/html"))
async def embed(request: Request) -> Response:
    """The widget as a page that any site may frame. Its attributes go in the query string."""
    headers = {"content-security-policy": _POLICY, **_SHARED}
    return _serve(request, document("embed.html"), _REVALIDATE, headers)


@router.get("/widget.js", **_returns("text/javascript"))
async def widget(request: Request) -> Response:
    """The script that defines `<tokcast-guide>`."""
    return _serve(request, widget_script(), _FOR_AN_HOUR, _SHARED)


@router.get("/static/{version}/{name:path}", include_in_schema=False)
async def static(request: Request, version: str, name: str) -> Response:
    asset = static_files().get(name)
    if asset is None or asset.media_type == "text/html":
        raise HttpProblem(404, "There is no such file.")
    # During a rolling upgrade a page may ask for another release's file: that must not be kept.
    return _serve(request, asset, _FOR_GOOD if version == static_version() else _REVALIDATE, {})


@router.get(
    "/badge.svg",
    **_returns("image/svg+xml"),
    **describe(query=PredictRequest, example={"model": "llama-3.1-8b", "device": "RTX 4090"}),
)
async def badge(request: Request) -> Response:
    """The decode speed as an image. Bad input is drawn too, with status 200: image proxies drop any other."""
    snapshot = context_of(request).snapshot
    headers = cache_headers(request, snapshot.tag) | _SHARED
    if unchanged := not_modified(request, headers):
        return unchanged

    def draw() -> Response:
        fields = None
        try:
            fields = parse_query(request, PredictRequest)
            drawn = prediction_badge(snapshot.predictor.predict(fields), fields)
        except InputError as error:
            drawn = error_badge(error, fields)
        return Response(drawn.svg(), 200, headers, "image/svg+xml")

    headers["content-security-policy"] = "default-src 'none'"
    return await on_loop(draw)


@cache
def _evaluation() -> dict[str, Any]:
    report = {"predictor_version": shipped_predictor().version, "slices": [], "excluded": {}, "points": []}
    return report | orjson.loads(ACCURACY_PATH.read_bytes()) if ACCURACY_PATH.exists() else report


def _subject(evaluated: str, serving: str) -> dict[str, Any]:
    about = f"These figures describe predictor {evaluated}"
    other = f"{about}. This server answers from predictor {serving}, whose accuracy they do not measure."
    note = f"{about}, which this server answers from." if evaluated == serving else other
    return {"serving_version": serving, "describes_serving": evaluated == serving, "note": note}


@router.get("/accuracy", **describe(reply=dict[str, Any]))
async def accuracy(request: Request) -> Response:
    """The evaluation of the shipped predictor, and the credits of the measurements.

    `predictor_version` is the predictor that the figures describe, and `describes_serving` says whether that
    is `serving_version`, the one in force. `note` says so in words.
    """
    snapshot = context_of(request).snapshot
    headers = cache_headers(request, snapshot.tag)
    report = _evaluation()
    subject = _subject(report["predictor_version"], snapshot.predictor.version)
    body = report | subject | {"credits": [*sources().values()]}
    return not_modified(request, headers) or await on_loop(lambda: json_response(body, headers=headers))

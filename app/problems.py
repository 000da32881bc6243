"""Every refusal as an RFC 9457 problem document."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus

import orjson
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Match, Route

from tokcast.app.store.errors import StoreUnavailable
from tokcast.models.errors import InputError, Problem

MEDIA_TYPE = "application/problem+json"
CLIENT_LEFT = 499  # as nginx logs it. Nobody receives this reply.
_MOST_PROBLEMS = 20
_MOST_CHARS = 2_000
_DATABASE_RETRY_S = 5
# Python renamed these in 3.13; a reply should not depend on the interpreter.
_TITLES = {413: "Content Too Large", 414: "URI Too Long", 422: "Unprocessable Content"}
_TITLES[CLIENT_LEFT] = "Client Closed Request"


@dataclass
class ProblemDocument:
    """An RFC 9457 problem document. `errors` names each field at fault, which is empty when none is."""

    type: str
    title: str
    status: int
    detail: str
    errors: list[Problem]


@dataclass
class Failure:
    """Takes the place of an item of a batch that cannot be answered."""

    error: ProblemDocument


class HttpProblem(HTTPException):
    """A refusal with a status of its own. Bad fields raise `InputError` instead, which is a 422."""

    def __init__(
        self, status: int, message: str, field: str = "", headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, message, headers)
        self.status, self.problem = status, Problem(field, message)

    def response(self) -> Response:
        return problem_response(self.status, [self.problem], self.headers)


def retry_after(seconds: float) -> dict[str, str]:
    return {"retry-after": str(max(1, math.ceil(seconds)))}


def _encodable(text: str) -> str:
    return text[:_MOST_CHARS].encode(errors="backslashreplace").decode()


def problem_document(status: int, problems: Sequence[Problem]) -> ProblemDocument:
    errors = [
        Problem(_encodable(problem.field), _encodable(problem.message), problem.suggestions)
        for problem in problems[:_MOST_PROBLEMS]
    ]
    detail = " ".join(map(str, errors))
    if len(problems) > len(errors):
        detail += f" And {len(problems) - len(errors):,} more."
    title = _TITLES.get(status) or HTTPStatus(status).phrase
    return ProblemDocument("about:blank", title, status, detail, errors)


def failure(error: InputError) -> Failure:
    """The `{"error": {...}}` item of a batch."""
    return Failure(problem_document(422, error.problems))


def problem_response(
    status: int, problems: Sequence[Problem], headers: Mapping[str, str] | None = None
) -> Response:
    body = orjson.dumps(problem_document(status, problems))
    return Response(body, status, {"cache-control": "no-store", **(headers or {})}, MEDIA_TYPE)


async def _refuse(request: Request, error: Exception) -> Response:
    match error:
        case InputError():
            return problem_response(422, error.problems)
        case HttpProblem():
            return error.response()
        case StoreUnavailable():
            message = "The database is unavailable. Try again shortly."
            return problem_response(503, [Problem("", message)], retry_after(_DATABASE_RETRY_S))
        case RequestValidationError():
            problems = [
                Problem(".".join(map(str, item["loc"][1:] or item["loc"])), f"{item['msg']}.")
                for item in error.errors()
            ]
            return problem_response(422, problems)
        case HTTPException(status_code=404, detail="Not Found"):
            return problem_response(404, [Problem("", "Nothing is at this path. /docs lists the routes.")])
        case HTTPException():
            return problem_response(error.status_code, [Problem("", str(error.detail))], error.headers)
        case _:
            return problem_response(400, [Problem("body", "The connection closed before the body ended.")])


def install_handlers(app: FastAPI, routes: Sequence[Route]) -> None:
    async def wrong_method(request: Request, error: Exception) -> Response:
        """Starlette lists only the methods of the first route at the path."""
        here = (route for route in routes if route.matches(request.scope)[0] != Match.NONE)
        methods = {method for route in here for method in route.methods or ()} or {"GET"}
        allowed = ", ".join(sorted(methods | {"HEAD"} if "GET" in methods else methods))
        return problem_response(405, [Problem("", f"This path takes {allowed}.")], {"allow": allowed})

    app.add_exception_handler(405, wrong_method)
    for kind in (InputError, StoreUnavailable, RequestValidationError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, _refuse)

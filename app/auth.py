"""API keys over HTTP. A route takes an `AnyKey` or an `AdminKey` parameter."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer

from tokcast.app.context import context_of
from tokcast.app.problems import HttpProblem
from tokcast.app.store.keys import ApiKey

_bearer = HTTPBearer(auto_error=False, description="A key from `tokcast keys create`.")
_header = APIKeyHeader(
    name="X-API-Key", auto_error=False, description="The same key, in a header of its own."
)
_CHALLENGE = {"www-authenticate": "Bearer"}


def any_key(
    request: Request,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
    header: Annotated[str | None, Depends(_header)],
) -> ApiKey:
    # X-API-Key comes first, as a proxy in front may have its own use for Authorization.
    text = header or (bearer.credentials if bearer else None)
    if not text:
        message = (
            "This route needs an API key, as `Authorization: Bearer KEY` or `X-API-Key: KEY`. "
            "The operator makes one with `tokcast keys create`."
        )
        raise HttpProblem(401, message, headers=_CHALLENGE)
    key = context_of(request).store.keys.find(text.strip())
    if key is None:
        raise HttpProblem(401, "This API key is unknown or revoked.", headers=_CHALLENGE)
    return key


AnyKey = Annotated[ApiKey, Depends(any_key)]


def admin_key(key: AnyKey) -> ApiKey:
    if key.scope != "admin":
        raise HttpProblem(403, "This route needs a key with the `admin` scope.")
    return key


AdminKey = Annotated[ApiKey, Depends(admin_key)]

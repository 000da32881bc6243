"""API keys. Only a hash is stored: a key has 256 random bits, so a slow hash would add nothing."""

import datetime
import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Literal

from pydantic import Field
from sqlalchemy import Connection, func, select

from tokcast.app.store.database import Repository
from tokcast.app.store.errors import NotFoundError
from tokcast.app.store.tables import api_keys, now, submissions
from tokcast.models.request import Name, Strict
from tokcast.training.data.senders import key_id_of, sender_name
from tokcast.training.readers.text import quoted

Scope = Literal["submit", "site", "admin"]
SCOPES_HELP = (
    "`submit` sends runs; `site` does too, and its contributors count separately in training; "
    "`admin` also reviews and configures."
)


class KeyRequest(Strict):
    name: Name = Field(description="Who or what the key is for.")
    scope: Scope = Field("submit", description=SCOPES_HELP)


class ScopeRequest(Strict):
    scope: Scope = Field(description=SCOPES_HELP)


@dataclass
class ApiKey:
    id: str
    name: str
    scope: Scope
    created_at: datetime.datetime
    revoked_at: datetime.datetime | None

    @property
    def sender(self) -> str:
        return sender_name(self.id)


@dataclass
class NewKey(ApiKey):
    """`key` is shown this once."""

    key: str


_COLUMNS = [api_keys.c[field.name] for field in fields(ApiKey)]


def _sha256(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def _change(connection: Connection, key_id: str, **values: object) -> ApiKey:
    """`key_id` may be the whole key, which is what an operator has when one leaks."""
    key_id = key_id.split("_")[1] if key_id.startswith("tokcast_") else key_id_of(key_id)
    change = api_keys.update().where(api_keys.c.id == key_id).values(values)
    row = connection.execute(change.returning(*_COLUMNS)).first()
    if row is None:
        raise NotFoundError("id", f"No key has the id {quoted(key_id)}.")
    return ApiKey(*row)


def sites_by_sender(connection: Connection, senders: Iterable[str]) -> dict[str, bool]:
    """Whether each is a site, for those senders that are keys of this database."""
    ids = list(map(key_id_of, senders))
    keys = (ApiKey(*row) for row in connection.execute(select(*_COLUMNS).where(api_keys.c.id.in_(ids))))
    return {key.sender: key.scope == "site" for key in keys}


class Keys(Repository):
    def create(self, request: KeyRequest) -> NewKey:
        key_id = secrets.token_hex(6)
        key = f"tokcast_{key_id}_{secrets.token_hex(32)}"
        row = {"id": key_id, **request.stated(), "sha256": _sha256(key), "created_at": now()}
        with self._database.writing() as connection:
            stored = connection.execute(api_keys.insert().values(row).returning(*_COLUMNS)).one()
        return NewKey(**stored._asdict(), key=key)

    def all(self) -> list[ApiKey]:
        with self._database.reading() as connection:
            rows = connection.execute(select(*_COLUMNS).order_by(api_keys.c.created_at, api_keys.c.id))
            return [ApiKey(*row) for row in rows]

    def find(self, key: str) -> ApiKey | None:
        """The unrevoked key with this text."""
        query = select(*_COLUMNS).where(api_keys.c.sha256 == _sha256(key), api_keys.c.revoked_at.is_(None))
        with self._database.reading() as connection:
            row = connection.execute(query).first()
        return ApiKey(*row) if row else None

    def revoke(self, key_id: str) -> ApiKey:
        with self._database.writing() as connection:
            return _change(connection, key_id, revoked_at=func.coalesce(api_keys.c.revoked_at, now()))

    def set_scope(self, key_id: str, request: ScopeRequest) -> ApiKey:
        """The runs that it has sent gain or lose a site's trust with it."""
        with self._database.writing() as connection:
            key = _change(connection, key_id, scope=request.scope)
            its_runs = submissions.update().filter_by(sender=key.sender)
            connection.execute(its_runs.values(from_site=key.scope == "site"))
        return key

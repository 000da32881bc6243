"""Trained predictors, and which of them is in force."""

import datetime
import gzip
import logging
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import orjson
from sqlalchemy import Connection, Row, select

from tokcast.app.store.damage import Damage, read_column, report, typed
from tokcast.app.store.database import Repository, mark_changed
from tokcast.app.store.errors import NotFoundError
from tokcast.app.store.tables import now, predictors, promotions
from tokcast.models.artifact import Artifact
from tokcast.models.errors import ArtifactError, InputError
from tokcast.models.predictor import Predictor, shipped_predictor
from tokcast.training.readers.text import quoted

log = logging.getLogger("tokcast.store")

SHIPPED = "shipped"  # stands for whichever predictor the installed package has
_STANDING = select(promotions).filter_by(rolled_back_at=None).order_by(promotions.c.position.desc())


@dataclass
class Recipe:
    """What a version was fitted on. `release` is the shipped predictor's version at the time."""

    release: str
    corpus_hash: str
    catalogue_version: str
    contributors: list[str]
    submissions: list[str]


@dataclass
class Version:
    """`metrics` holds the comparisons that `decision` rests on, and `devices` what the training did to each
    device that it touched. `damaged` reports what could not be read, which is then empty here."""

    version: str
    active: bool
    shipped: bool
    created_at: datetime.datetime | None
    rows: int
    submissions: int
    from_this_release: bool
    decision: str
    metrics: list[dict[str, Any]]
    devices: list[dict[str, Any]] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)


def _pack(artifact: Artifact) -> bytes:
    return gzip.compress(orjson.dumps(artifact.to_files()), mtime=0)


def _unpack(packed: bytes) -> Artifact:
    try:
        artifact = Artifact.from_files(orjson.loads(gzip.decompress(packed)))
        # Checksums do not show that this release's code can run what another release fitted.
        Predictor(artifact).predict(params_b=8, bandwidth_gbs=1000, device_memory_gb=24)
    except ArtifactError:
        raise
    except (OSError, EOFError, zlib.error, LookupError, TypeError, ValueError, ArithmeticError) as error:
        raise ArtifactError(f"The predictor is corrupt ({error!r}).") from error
    return artifact


def _history(connection: Connection) -> list[str]:
    return [*(row.version or SHIPPED for row in connection.execute(_STANDING)), SHIPPED]


def _column(connection: Connection, version: str, name: str) -> Any:
    row = connection.execute(select(predictors.c[name]).where(predictors.c.version == version)).first()
    if row is None:
        raise NotFoundError("version", f"No predictor has the version {quoted(version)}.")
    return row[0]


def _described(version: str, name: str, stored: object, damaged: list[str]) -> Any:
    """A JSON column. These only describe a predictor, so it is still usable with an empty one."""
    is_recipe = name == "recipe"
    kind: Any = Recipe if is_recipe else list[dict[str, Any]]
    value = read_column(name, stored, partial(typed, kind))
    if not isinstance(value, Damage):
        return value
    damaged.append(report(f"predictor {version}", value))
    return Recipe("", "", "", [], []) if is_recipe else []


def _version(row: Row[Any], active: str) -> Version:
    damaged: list[str] = []
    recipe, metrics, devices = (
        _described(row.version, name, getattr(row, name), damaged)
        for name in ("recipe", "metrics", "devices")
    )
    return Version(
        version=row.version,
        active=row.version == active,
        shipped=False,
        created_at=row.created_at,
        rows=row.rows,
        submissions=len(recipe.submissions),
        from_this_release=recipe.release == shipped_predictor().version,
        decision=row.decision,
        metrics=metrics,
        devices=devices,
        damaged=damaged,
    )


def _load(connection: Connection, version: str) -> Artifact:
    if version == SHIPPED:
        return shipped_predictor().artifact
    try:
        return _unpack(_column(connection, version, "files"))
    except ArtifactError as error:
        raise ArtifactError(f"Predictor {version} is refused. {error}") from error


def _promote(connection: Connection, version: str) -> None:
    if _history(connection)[0] != version:
        row = {"version": None if version == SHIPPED else version, "promoted_at": now()}
        connection.execute(promotions.insert().values(row))
    mark_changed(connection)


class Predictors(Repository):
    def history(self) -> list[str]:
        """The promoted version, then those that rollbacks would return to. The last is always `SHIPPED`."""
        with self._database.reading() as connection:
            return _history(connection)

    def load(self, version: str) -> Artifact:
        with self._database.reading() as connection:
            return _load(connection, version)

    def in_force(self, loaded: Artifact | None = None) -> tuple[str, Artifact, list[ArtifactError]]:
        """The newest promoted version that loads, or is `loaded` already, and why newer ones were refused."""
        refusals: list[ArtifactError] = []
        for version in self.history()[:-1]:
            if loaded and loaded.version == version:
                return version, loaded, refusals
            try:
                return version, self.load(version), refusals
            except ArtifactError as error:
                refusals.append(error)
        return SHIPPED, shipped_predictor().artifact, refusals

    def recipe(self, version: str) -> Recipe:
        damaged: list[str] = []
        with self._database.reading() as connection:
            recipe: Recipe = _described(version, "recipe", _column(connection, version, "recipe"), damaged)
        for line in damaged:
            log.warning("%s It is taken as empty.", line)
        return recipe

    def all(self) -> list[Version]:
        """Newest first, and the shipped predictor last."""
        active, _, _ = self.in_force()
        shipped = shipped_predictor().artifact
        query = select(*(column for column in predictors.c if column.name != "files"))
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(predictors.c.position.desc()))
            stored = [_version(row, active) for row in rows]
        note = "Ships with the package."
        own = Version(shipped.version, active == SHIPPED, True, None, shipped.rows, 0, True, note, [])
        return [*stored, own]

    def add(
        self,
        artifact: Artifact,
        recipe: Recipe,
        decision: str,
        metrics: list[dict[str, Any]],
        promote_over: str | None = None,
        devices: Sequence[dict[str, Any]] = (),
    ) -> tuple[bool, str]:
        """Store a version and, if `promote_over` is still the promoted one, promote it at the same time.

        Returns whether it was promoted, and the decision as it was recorded.
        """
        is_shipped = artifact.version == shipped_predictor().version  # which needs no copy
        packed = _pack(artifact)
        _unpack(packed)
        row = {"rows": artifact.rows, "metrics": metrics, "recipe": asdict(recipe), "files": packed}
        row["devices"] = list(devices)
        with self._database.writing() as connection:
            promoted = promote_over == _history(connection)[0]
            if promote_over and not promoted:
                decision = "Not promoted: the predictor in force changed while this one was being trained."
            row["decision"] = decision
            again = predictors.update().where(predictors.c.version == artifact.version).values(row)
            if not is_shipped and not connection.execute(again).rowcount:
                row |= {"version": artifact.version, "created_at": now()}
                connection.execute(predictors.insert().values(row))
            if promoted:
                _promote(connection, SHIPPED if is_shipped else artifact.version)
        return promoted, decision

    def promote(self, version: str) -> Version:
        """Put a stored version, or the shipped one, in force. One that does not load is refused."""
        version = SHIPPED if version == shipped_predictor().version else version
        with self._database.writing() as connection:
            _load(connection, version)
            _promote(connection, version)
        return self._active()

    def roll_back(self) -> Version:
        """Undo the newest promotion. Returns the version that is then in force."""
        with self._database.writing() as connection:
            newest = connection.execute(_STANDING.limit(1)).first()
            if newest is None:
                raise InputError("", "There is nothing to roll back: the shipped predictor is in force.")
            undo = promotions.update().values(rolled_back_at=now())
            connection.execute(undo.filter_by(position=newest.position))
            mark_changed(connection)
        return self._active()

    def _active(self) -> Version:
        return next(version for version in self.all() if version.active)

"""The operator's own devices, models and prices, which extend the shipped ones."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, TypeVar

from sqlalchemy import Connection, select

from tokcast.app.store import tables
from tokcast.app.store.database import Repository, mark_changed
from tokcast.app.store.entries import DeviceRequest, Entry, ModelRequest, try_out
from tokcast.app.store.entry_files import read_entries
from tokcast.app.store.errors import NotFoundError
from tokcast.models.catalogue import Catalogue, Device, ModelShape, shipped_catalogue
from tokcast.models.guide.price_sheet import read_prices
from tokcast.models.guide.prices import Price
from tokcast.models.names import Names
from tokcast.models.predictor import Predictor, shipped_predictor
from tokcast.training.readers.text import quoted

Kind = Literal["device", "model"]
Stored = TypeVar("Stored", Device, ModelShape, Price)

_entries = tables.catalogue_entries


@dataclass
class OwnEntries:
    devices: list[Device]
    models: list[ModelShape]

    def catalogue(self) -> Catalogue:
        """The shipped catalogue with these in it."""
        shipped = shipped_catalogue()
        return shipped.extended(self.devices, self.models) if self.devices or self.models else shipped


@dataclass
class AddedEntries(OwnEntries):
    """`notes` says what was assumed or replaced."""

    notes: list[str]


@dataclass
class OwnPrices:
    prices: list[Price]
    notes: list[str]


def _built(kind: type[Stored], values: dict[str, Any]) -> Stored:
    """A field that this release lacks is passed over, and one that is newer takes its default."""
    known = {field.name: values[field.name] for field in fields(kind) if field.name in values}
    typed: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in known.items()}
    return kind(**typed)


def _own(rows: Sequence[Any]) -> OwnEntries:
    return OwnEntries(
        [_built(Device, row.fields) for row in rows if row.kind == "device"],
        [_built(ModelShape, row.fields) for row in rows if row.kind == "model"],
    )


class Entries(Repository):
    def all(self) -> OwnEntries:
        with self._database.reading() as connection:
            # Sorted here: the databases collate differently, and the catalogue's version depends on order.
            return _own(sorted(connection.execute(select(_entries)), key=lambda row: row.id))

    def add(self, request: DeviceRequest | ModelRequest) -> AddedEntries:
        notes: list[str] = []
        return self._add([request.entry(notes)], notes)

    def add_file(self, data: bytes) -> AddedEntries:
        notes: list[str] = []
        return self._add(read_entries(data, notes), notes)

    def _add(self, entries: Sequence[Entry], notes: list[str]) -> AddedEntries:
        """All or nothing. An entry replaces any other of its kind and id."""
        catalogue = self.all().catalogue()
        try_out(Predictor(shipped_predictor().artifact, catalogue), entries, notes)
        added = AddedEntries([], [], notes)
        with self._database.writing() as connection:
            for entry in entries:
                if isinstance(entry, Device):
                    kind, replaces = "device", entry.id in catalogue.devices
                    added.devices.append(entry)
                else:
                    kind, replaces = "model", entry.id in catalogue.models
                    added.models.append(entry)
                if replaces:
                    added.notes.append(f"{entry.id} replaces the {kind} that had this id.")
                connection.execute(_entries.delete().filter_by(kind=kind, id=entry.id))
                connection.execute(_entries.insert().values(kind=kind, id=entry.id, fields=asdict(entry)))
            mark_changed(connection)
        return added

    def remove(self, entry_id: str, kind: Kind | None = None) -> OwnEntries:
        """What was removed. A shipped entry that it had replaced comes back."""
        removal = _entries.delete().where(_entries.c.id == entry_id)
        removal = removal.where(_entries.c.kind == kind) if kind else removal
        with self._database.writing() as connection:
            rows = connection.execute(removal.returning(_entries)).all()
            if not rows:
                what = kind or "device or model"
                raise NotFoundError("id", f"No added {what} has the id {quoted(entry_id)}.")
            mark_changed(connection)
        return _own(rows)


def _prices(connection: Connection) -> list[Price]:
    query = select(tables.prices.c.fields).order_by(tables.prices.c.position)
    return [_built(Price, values) for values in connection.scalars(query)]


def _offer(price: Price) -> tuple[object, ...]:
    return price.device, price.memory_gb, price.currency, price.kind, price.condition, price.what


class Prices(Repository):
    def all(self) -> list[Price]:
        with self._database.reading() as connection:
            return _prices(connection)

    def add_file(self, data: bytes, replace_all: bool = False) -> OwnPrices:
        """Its prices take the place of earlier ones of the same thing in the same currency and condition."""
        notes: list[str] = []
        prices = read_prices(data, Names(Entries(self._database).all().catalogue()), notes)
        offers = set(map(_offer, prices))
        with self._database.writing() as connection:
            kept = [] if replace_all else [old for old in _prices(connection) if _offer(old) not in offers]
            connection.execute(tables.prices.delete())
            if rows := [{"fields": asdict(price)} for price in (*kept, *prices)]:
                connection.execute(tables.prices.insert(), rows)
            mark_changed(connection)
        return OwnPrices(prices, notes)

    def clear(self) -> OwnPrices:
        """What was removed."""
        with self._database.writing() as connection:
            removed = _prices(connection)
            connection.execute(tables.prices.delete())
            mark_changed(connection)
        return OwnPrices(removed, [])

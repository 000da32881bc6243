"""The operator's own devices, models and prices, which extend the shipped ones."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import partial
from typing import Any, Literal, TypeVar

from sqlalchemy import Connection, bindparam, select

from tokcast.app.store import tables
from tokcast.app.store.damage import Damage, read_column, report, typed
from tokcast.app.store.database import Repository, mark_changed
from tokcast.app.store.entries import DeviceRequest, Entry, ModelRequest, try_out
from tokcast.app.store.entry_files import read_entries
from tokcast.app.store.errors import NotFoundError
from tokcast.models.catalogue import Catalogue, Device, ModelShape, shipped_catalogue
from tokcast.models.errors import InputError
from tokcast.models.guide.prices import Price
from tokcast.models.names import Names
from tokcast.models.predictor import Predictor, shipped_predictor
from tokcast.training.readers.price_file import read_price_file
from tokcast.training.readers.text import quoted

log = logging.getLogger("tokcast.store")

Kind = Literal["device", "model"]
Stored = TypeVar("Stored", Device, ModelShape, Price)

_entries = tables.catalogue_entries


@dataclass
class OwnEntries:
    """`damaged` reports the entries that could not be read."""

    devices: list[Device]
    models: list[ModelShape]
    damaged: list[str] = field(default_factory=list, kw_only=True)

    def catalogue(self) -> Catalogue:
        """The shipped catalogue with these in it."""
        for line in self.damaged:
            log.warning("%s It is left out.", line)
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


def _built(kind: type[Stored], values: Any) -> Stored:
    """The values stay as they were stored, since the catalogue's version is a hash of them."""
    checked = typed(kind, values)
    known = {each.name: values[each.name] for each in fields(kind) if each.name in values}
    as_stored: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in known.items()}
    if odd := [name for name, value in as_stored.items() if value != getattr(checked, name)]:
        raise InputError(odd[0], "The value is of the wrong type.")
    return kind(**as_stored)


def _own(rows: Sequence[Any]) -> OwnEntries:
    own = OwnEntries([], [])
    for row in rows:
        kind: Any = Device if row.kind == "device" else ModelShape
        entry = read_column("fields", row.fields, partial(_built, kind))
        if isinstance(entry, Damage):
            own.damaged.append(report(f"the added {row.kind} {row.id}", entry))
        elif isinstance(entry, Device):
            own.devices.append(entry)
        else:
            own.models.append(entry)
    return own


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


def _prices(connection: Connection) -> tuple[dict[int, Price], list[str]]:
    """Those that can be read, by position, and a report of each of the others."""
    prices, damaged = {}, []
    for position, stored in connection.execute(select(tables.prices).order_by(tables.prices.c.position)):
        price = read_column("fields", stored, partial(_built, Price))
        if isinstance(price, Damage):
            damaged.append(report(f"the price in row {position}", price))
        else:
            prices[position] = price
    return prices, damaged


def _offer(price: Price) -> tuple[object, ...]:
    return price.device, price.memory_gb, price.currency, price.kind, price.condition, price.what


class Prices(Repository):
    def all(self) -> list[Price]:
        own = self.listing()
        for line in own.notes:
            log.warning("%s It is left out.", line)
        return own.prices

    def listing(self) -> OwnPrices:
        """Its notes report the prices that could not be read."""
        with self._database.reading() as connection:
            prices, damaged = _prices(connection)
        return OwnPrices([*prices.values()], damaged)

    def add_file(self, data: bytes, replace_all: bool = False) -> OwnPrices:
        """Its prices take the place of earlier ones of the same thing in the same currency and condition."""
        notes: list[str] = []
        prices = read_price_file(data, Names(Entries(self._database).all().catalogue()), notes)
        offers = set(map(_offer, prices))
        with self._database.writing() as connection:
            removal = tables.prices.delete()
            if replace_all:
                connection.execute(removal)
            elif old := [
                {"old": at} for at, price in _prices(connection)[0].items() if _offer(price) in offers
            ]:
                connection.execute(removal.where(tables.prices.c.position == bindparam("old")), old)
            if prices:
                connection.execute(tables.prices.insert(), [{"fields": asdict(price)} for price in prices])
            mark_changed(connection)
        return OwnPrices(prices, notes)

    def clear(self) -> OwnPrices:
        """What was removed."""
        with self._database.writing() as connection:
            removed, damaged = _prices(connection)
            connection.execute(tables.prices.delete())
            mark_changed(connection)
        return OwnPrices([*removed.values()], damaged)

"""What the service answers from: a predictor with its catalogue, and prices. Importing it is cheap."""

import logging
import threading
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from tokcast.app.database_url import may_exist
from tokcast.app.settings import Settings
from tokcast.app.store.errors import StoreUnavailable
from tokcast.models.guide.price_ages import today
from tokcast.models.guide.prices import PriceBook, shipped_prices
from tokcast.models.predictor import Predictor, shipped_predictor

if TYPE_CHECKING:
    from tokcast.app.store.store import Store

log = logging.getLogger("tokcast.store")

_STOP_WAIT_S = 5


@dataclass(frozen=True)
class Snapshot:
    """`tag` changes with the predictor, the catalogue, the prices and their age. Replicas share it."""

    predictor: Predictor
    prices: PriceBook
    tag: str

    @classmethod
    def of(cls, predictor: Predictor, prices: PriceBook) -> "Snapshot":
        versions = f"{predictor.version}-{predictor.catalogue.version}-{prices.version}"
        return cls(predictor, prices, f"{versions}-{_month()}")


def _month() -> str:
    """Prices age on the first of each."""
    return f"{today():%Y%m}"


def shipped_snapshot() -> Snapshot:
    return Snapshot.of(shipped_predictor(), shipped_prices())


def open_store(settings: Settings) -> "Store":
    from tokcast.app.store.store import Store

    return Store(settings.database_url)


def stored_snapshot(store: "Store", before: Snapshot | None = None) -> Snapshot:
    """A stored predictor that does not load is logged and passed over, for the one promoted before it."""
    predictor = before.predictor if before else shipped_predictor()
    _, artifact, refusals = store.predictors.in_force(loaded=predictor.artifact)
    for refusal in refusals:
        log.error("%s Answering from predictor %s instead.", refusal, artifact.version)
    catalogue = store.entries.all().catalogue()
    if (artifact.version, catalogue.version) != (predictor.version, predictor.catalogue.version):
        predictor = Predictor(artifact, catalogue)  # otherwise its warm caches are kept
    own_prices = store.prices.all()
    return Snapshot.of(predictor, shipped_prices().extended(own_prices) if own_prices else shipped_prices())


def current_snapshot(settings: Settings) -> Snapshot:
    """For a command that only reads. Without a database it creates none, and does not import SQLAlchemy."""
    if may_exist(settings.database_url):
        try:
            with closing(open_store(settings)) as store:
                return stored_snapshot(store)
        except StoreUnavailable as error:
            log.warning("%s Answering from the shipped predictor, catalogue and prices.", error)
    return shipped_snapshot()


class LiveSnapshot:
    """A server's snapshot, kept in step with the database. While that is down, the last one stays."""

    def __init__(self, settings: Settings) -> None:
        self.snapshot = shipped_snapshot()
        self.database_ok = False
        self._month = _month()
        self._settings = settings
        self._mark: str | None = None
        self._last_failure: str | None = None
        self._refreshing = threading.Lock()
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    @cached_property
    def store(self) -> "Store":
        return open_store(self._settings)

    def start(self) -> None:
        self.refresh()
        self._stopping.clear()
        self._thread = threading.Thread(target=self._keep_fresh, name="tokcast-refresh", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join(_STOP_WAIT_S)
        self.store.close()

    def refresh(self) -> None:
        """Load whatever has changed. Never raises."""
        with self._refreshing:
            if (month := _month()) != self._month:  # even while the database is down
                self.snapshot, self._month = Snapshot.of(self.snapshot.predictor, self.snapshot.prices), month
            try:
                # The mark is read first, so a change made during the load is seen next time.
                mark = self.store.database.change_mark()
                if mark != self._mark:
                    before, self.snapshot = self.snapshot, stored_snapshot(self.store, self.snapshot)
                    self._mark = mark
                    if self.snapshot.tag != before.tag:
                        log.info("Now answering from predictor, catalogue and prices %s", self.snapshot.tag)
            except Exception as error:  # nothing that is stored may stop the answers, or later refreshes
                self.database_ok = False
                if str(error) != self._last_failure:
                    log.error("%s", error, exc_info=not isinstance(error, StoreUnavailable))
                self._last_failure = str(error)
            else:
                if self._last_failure is not None:
                    log.info("The database is usable again")
                self.database_ok, self._last_failure = True, None

    def _keep_fresh(self) -> None:
        while not self._stopping.wait(self._settings.refresh_interval_s):
            self.refresh()

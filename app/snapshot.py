"""What the service answers from: a predictor with its catalogue, and prices."""

from dataclasses import dataclass
from typing import Any

from tokcast.app.settings import Settings
from tokcast.models.guide.prices import PriceBook, shipped_prices
from tokcast.models.predictor import Predictor, shipped_predictor


@dataclass(frozen=True)
class Snapshot:
    """`tag` changes when the predictor, the catalogue or the prices do."""

    predictor: Predictor
    prices: PriceBook
    tag: str


def current_snapshot(settings: Settings) -> Snapshot:
    predictor, prices = shipped_predictor(), shipped_prices()
    return Snapshot(predictor, prices, f"{predictor.version}-{predictor.catalogue.version}-{prices.version}")


class LiveSnapshot:
    """A server's snapshot, kept in step with the database."""

    def __init__(self, settings: Settings) -> None:
        self.snapshot = current_snapshot(settings)
        self.store: Any = None
        self.database_ok = True

    def start(self) -> None: ...

    def stop(self) -> None: ...

    def refresh(self) -> None: ...

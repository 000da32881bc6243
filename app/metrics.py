"""Prometheus metrics. No label takes its value from a caller, so the number of series is bounded."""

import os
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from tokcast import __version__
from tokcast.app.snapshot import LiveSnapshot

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"))
_BUCKETS_S = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)


class _State(Collector):
    def __init__(self, live: LiveSnapshot) -> None:
        self._live = live

    def collect(self) -> Iterator[Metric]:
        versions = {"version": __version__, "predictor_version": self._live.snapshot.predictor.version}
        yield InfoMetricFamily("tokcast_build", "The release and the predictor in use.", versions)
        yield GaugeMetricFamily("tokcast_database_up", "1 if the database answers.", self._live.database_ok)


class Metrics:
    def __init__(self, live: LiveSnapshot) -> None:
        self._registry = CollectorRegistry()
        self._registry.register(_State(live))
        # Several workers each write their counts to a file in this folder, and any of them sums the files.
        shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        if shared:
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        else:
            ProcessCollector(registry=self._registry)
        own = None if shared else self._registry
        self._requests = Counter(
            "tokcast_http_requests", "Requests answered.", ("route", "method", "status"), registry=own
        )
        self._durations = Histogram(
            "tokcast_http_request_duration_seconds",
            "From a request's headers to the last byte of its reply.",
            ("route",),
            registry=own,
            buckets=_BUCKETS_S,
        )
        self._series: dict[tuple[str, str, int], tuple[Counter, Histogram]] = {}

    def record(self, route: str, method: str, status: int, duration_s: float) -> None:
        labels = (route, method if method in _METHODS else "other", status)
        series = self._series.get(labels)
        if series is None:
            series = self._series[labels] = self._requests.labels(*labels), self._durations.labels(route)
        series[0].inc()
        series[1].observe(duration_s)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

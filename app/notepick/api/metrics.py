"""Prometheus metrics. With several workers they are kept in shared files, and any worker reports the sum."""

import os
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from notepick.schemas.score import ScoreResponse
from notepick.services.service import Service

_BUCKETS_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_COUNTERS = {
    "notepick_rows": "Listings scored.",
    "notepick_row_errors": "Listings refused.",
    "notepick_recommendations": "Listings recommended.",
}


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        own: CollectorRegistry | None = self._registry
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            own = None
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        seconds = Histogram(
            "notepick_request_seconds",
            "Time to answer.",
            ["route", "status"],
            registry=own,
            buckets=_BUCKETS_SECONDS,
        )
        counters = [Counter(*named, ["platform", "model"], registry=own) for named in _COUNTERS.items()]
        # Finding a series by its labels costs more than adding to it.
        self.request_seconds = cache(seconds.labels)
        self._counters = cache(lambda *labels: [counter.labels(*labels) for counter in counters])

    def count_rows(self, response: ScoreResponse) -> None:
        flags = [result.recommend for result in response.results]
        counts = (len(flags) - flags.count(None), flags.count(None), flags.count(True))
        for counter, count in zip(
            self._counters(response.model.platform, response.model.name), counts, strict=True
        ):
            if count:
                counter.inc(count)

    def render(self, service: Service) -> bytes:
        return generate_latest(self._registry) + generate_latest(_Gauges(service))


class _Gauges:
    """Read when scraped, and so never shared between workers."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> list[GaugeMetricFamily]:
        active = GaugeMetricFamily("notepick_active_version", "Now serving.", labels=["platform", "version"])
        for platform, scorer in self._service.scorers.active.items():
            active.add_metric([platform, scorer.bundle.version], 1)
        return [active]

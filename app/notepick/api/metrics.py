"""Prometheus metrics. With several workers they are kept in shared files, and any worker reports the sum."""

import os
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from notepick.errors import UnavailableError
from notepick.scoring.responses import PlainScoreResponse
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
        own = None if "PROMETHEUS_MULTIPROC_DIR" in os.environ else self._registry
        if own is None:
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        name, labels = "notepick_request_seconds", ["route", "status"]
        seconds = Histogram(name, "Time to answer.", labels, registry=own, buckets=_BUCKETS_SECONDS)
        counters = [Counter(*named, ["platform", "model"], registry=own) for named in _COUNTERS.items()]
        # Finding a series by its labels costs more than adding to it.
        self.request_seconds = cache(seconds.labels)
        self._counters = cache(lambda *labels: [counter.labels(*labels) for counter in counters])

    def count_rows(self, response: PlainScoreResponse) -> None:
        flags = [result.get("recommend") for result in response.results]
        counts = (len(flags) - flags.count(None), flags.count(None), flags.count(True))
        counters = self._counters(response.model.platform, response.model.name)
        for counter, count in zip(counters, counts, strict=True):
            if count:
                counter.inc(count)

    def render(self, service: Service) -> bytes:
        return generate_latest(self._registry) + generate_latest(_Gauges(service))


class _Gauges(NamedTuple):
    """Read when scraped, and so never shared between workers."""

    service: Service

    def collect(self) -> list[GaugeMetricFamily]:
        active = GaugeMetricFamily("notepick_active_version", "Now serving.", labels=["platform", "version"])
        for platform, scorer in self.service.scorers.active.items():
            active.add_metric([platform, scorer.bundle.version], 1)
        gauges, database = [active], self.service.database
        if database.file:
            free = database.file.free_bytes()
            gauges.append(GaugeMetricFamily("notepick_disk_free_bytes", "On the database's disk.", free))
        with suppress(UnavailableError):
            gauges.append(GaugeMetricFamily("notepick_database_bytes", "Its size.", database.size_bytes()))
        return gauges

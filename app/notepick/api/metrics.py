"""Prometheus metrics. With several workers they are kept in shared files, and any worker reports the sum."""

import os
from collections.abc import Iterable
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from notepick.schemas.score import ScoreResponse
from notepick.services.scorers import Scorers

_BUCKETS_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self, scorers: Scorers) -> None:
        self._registry = CollectorRegistry()
        self._registry.register(_ActiveVersions(scorers))
        own: CollectorRegistry | None = self._registry
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            own = None
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        by_route, by_model = ["route", "status"], ["platform", "model"]
        # Finding a series by its labels costs more than adding to it.
        self._seconds = cache(
            Histogram(
                "notepick_request_seconds",
                "Time to answer.",
                by_route,
                registry=own,
                buckets=_BUCKETS_SECONDS,
            ).labels
        )
        self._rows = cache(Counter("notepick_rows", "Listings scored.", by_model, registry=own).labels)
        self._errors = cache(
            Counter("notepick_row_errors", "Listings refused.", by_model, registry=own).labels
        )
        self._recommended = cache(
            Counter("notepick_recommendations", "Listings recommended.", by_model, registry=own).labels
        )

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._seconds(route, status).observe(seconds)

    def count_rows(self, response: ScoreResponse) -> None:
        flags = [result.recommend for result in response.results]
        errors = flags.count(None)
        counts = (
            (self._rows, len(flags) - errors),
            (self._errors, errors),
            (self._recommended, flags.count(True)),
        )
        for counter, count in counts:
            series = counter(response.model.platform, response.model.name)
            if count:
                series.inc(count)

    def render(self) -> bytes:
        return generate_latest(self._registry)


class _ActiveVersions(Collector):
    def __init__(self, scorers: Scorers) -> None:
        self._scorers = scorers

    def collect(self) -> Iterable[Metric]:
        gauge = GaugeMetricFamily("notepick_active_version", "Now serving.", labels=["platform", "version"])
        for platform, scorer in self._scorers.active.items():
            gauge.add_metric([platform, scorer.bundle.version], 1)
        return [gauge]

"""Prometheus metrics. A label is a known route, a method or a status, and never text from a request."""

import os
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""The environment variable that names the folder in which several workers add up their metrics."""

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        labels = ["method", "route", "status"]
        requests = Counter("goeswith_requests", "Requests answered.", labels, registry=registry)
        seconds = Histogram(
            "goeswith_request_seconds", "Time to answer.", labels[:2], registry=registry, buckets=_BUCKETS
        )
        self._loads = Counter("goeswith_model_loads", "Tries to load the model file.", ["result"], registry=registry)
        self._degraded = Gauge(
            "goeswith_degraded",
            "1 while the model file cannot be loaded, and the last good model serves.",
            registry=registry,
            multiprocess_mode="mostrecent",
        )

        @cache
        def series(method: str, route: str, status: int) -> tuple[Any, Any]:
            return requests.labels(method, route, status), seconds.labels(method, route)

        self._series = series

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        requests, times = self._series(method, route, status)
        requests.inc()
        times.observe(seconds)

    def count_load(self, succeeded: bool) -> None:
        self._loads.labels("ok" if succeeded else "failed").inc()
        self._degraded.set(not succeeded)

    def render(self) -> bytes:
        """The metrics of all workers, in Prometheus's text format."""
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        registry = CollectorRegistry()
        multiprocess.MultiProcessCollector(registry)
        return generate_latest(registry)

"""Prometheus metrics. No label takes its value from a request or a file."""

from collections.abc import Callable, Iterable
from itertools import product
from typing import get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

from ..audit.guard.reasons import Reason
from ..audit.guard.result import Result, Verdict
from ..thermal.palettes.tables import built_in
from .roster import Roster

_NAMESPACE = "palette_audit"

disable_created_metrics()


class Metrics:
    def __init__(self, roster: Roster, palettes: Iterable[str], in_flight: Callable[[], float]) -> None:
        """`palettes` are the names, beside the built-in ones, that get a label of their own."""
        self.registry = CollectorRegistry()
        ours = {"namespace": _NAMESPACE, "registry": self.registry}
        self._images = Counter("images", "Images answered.", ("verdict", "palette"), **ours)
        self._reasons = Counter("reasons", "Reasons given for verdicts.", ("reason",), **ours)
        self._predictions = Counter("predictions", "Predictions given.", ("model", "prediction"), **ours)
        self._requests = Counter("requests", "HTTP requests answered.", ("route", "status"), **ours)
        self._seconds = Histogram("request_seconds", "From headers to answer.", ("route",), **ours)
        Gauge("in_flight", "Requests being worked on or queued.", **ours).set_function(in_flight)
        models = Gauge("model_info", "The models served.", ("model", "palette", "digest"), **ours)
        ProcessCollector(registry=self.registry)

        self._palettes = {*palettes, *(p.name for each in built_in() for p in (each, each.reversed()))}
        # `increase()` misses the first count of a series that did not start at zero.
        for labels in product(get_args(Verdict), (*sorted(self._palettes), "other", "none")):
            self._images.labels(*labels)
        for reason in get_args(Reason):
            self._reasons.labels(reason)
        for served in roster.models:
            models.labels(served.name, served.model.metadata.recipe.palette.name, served.model.digest).set(1)
            for name in served.model.metadata.classes:
                self._predictions.labels(served.name, name)

    def count_image(self, result: Result, model: str) -> None:
        palette = (
            result.palette if result.palette in self._palettes else "other" if result.palette else "none"
        )
        self._images.labels(result.verdict, palette).inc()
        for reason in result.reasons:
            self._reasons.labels(reason).inc()
        if result.prediction is not None:
            self._predictions.labels(model, result.prediction).inc()

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

"""Prometheus metrics. No label takes its value from a file, and only `site` from a request."""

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
MAX_SITES = 32
"""Names that get a label of their own, in the order that they come. Each costs some hundred series."""
_TENTHS = [tenth / 10 for tenth in range(1, 11)]

disable_created_metrics()


class Metrics:
    def __init__(self, roster: Roster, palettes: Iterable[str], in_flight: Callable[[], float]) -> None:
        """`palettes` are the names, beside the built-in ones, that get a label of their own."""
        self.registry = CollectorRegistry()
        ours = {"namespace": _NAMESPACE, "registry": self.registry}
        self._images = Counter("images", "Images answered.", ("site", "verdict", "palette"), **ours)
        self._reasons = Counter("reasons", "Reasons given for verdicts.", ("site", "reason"), **ours)
        self._predictions = Counter(
            "predictions", "Predictions given.", ("site", "model", "prediction"), **ours
        )
        self._probabilities = Histogram(
            "probability", "Of the positive class.", ("site", "model"), buckets=_TENTHS, **ours
        )
        self._requests = Counter("requests", "HTTP requests answered.", ("route", "status"), **ours)
        self._seconds = Histogram("request_seconds", "From headers to answer.", ("route",), **ours)
        Gauge("in_flight", "Requests being worked on or queued.", **ours).set_function(in_flight)
        models = Gauge("model_info", "The models served.", ("model", "palette", "digest"), **ours)
        ProcessCollector(registry=self.registry)

        self._palettes = {*palettes, *(p.name for each in built_in() for p in (each, each.reversed()))}
        self._roster, self._sites = roster, set[str]()
        self._label(None)
        for served in roster.models:
            models.labels(served.name, served.model.metadata.recipe.palette.name, served.model.digest).set(1)

    def count_image(self, result: Result, model: str, site: str | None) -> None:
        site = self._label(site)
        palette = (
            result.palette if result.palette in self._palettes else "other" if result.palette else "none"
        )
        self._images.labels(site, result.verdict, palette).inc()
        for reason in result.reasons:
            self._reasons.labels(site, reason).inc()
        if result.probability is not None:
            self._predictions.labels(site, model, result.prediction).inc()
            self._probabilities.labels(site, model).observe(result.probability)

    def _label(self, site: str | None) -> str:
        """Without a site it is empty, which Prometheus takes for no label."""
        site = site or ""
        if site not in self._sites and len(self._sites) > MAX_SITES:
            site = "other"
        if site not in self._sites:
            self._sites.add(site)
            self._start_at_zero(site)
        return site

    def _start_at_zero(self, site: str) -> None:
        """`increase()` misses the first count of a series that did not."""
        for labels in product(get_args(Verdict), (*sorted(self._palettes), "other", "none")):
            self._images.labels(site, *labels)
        for reason in get_args(Reason):
            self._reasons.labels(site, reason)
        for served in self._roster.models:
            self._probabilities.labels(site, served.name)
            for name in served.model.metadata.classes:
                self._predictions.labels(site, served.name, name)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

"""What Prometheus scrapes. Several workers add up their figures through a shared folder."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector

from offbeat.kernels.types import Flags
from offbeat.server import messages
from offbeat.server.model import ServedModel
from offbeat.server.reloading import Reloader

_SECONDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5)
_ROUTES = ("/recommend", "/similar", "/together", "/predict", "/events", "/contexts")


class Monitor:
    def __init__(self, reloader: Reloader, shared: Path | None) -> None:
        self._reloader, self._shared = reloader, shared
        self._counts = counts = CollectorRegistry()

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"offbeat_{name}", text, labels, registry=counts)

        latency = Histogram(
            "offbeat_request_seconds",
            "Time to answer.",
            ["route"],
            buckets=_SECONDS,
            registry=counts,
        )
        self.latency = {route: latency.labels(route) for route in _ROUTES}
        self.refusals = counter("refusals", "Requests that got a 4xx or a 5xx.", "status")
        self.events = counter("events", "Events stored.")
        self._items = counter("items", "Items recommended.")
        self._fallbacks = counter("fallback_items", "Best-sellers that only filled a list.")
        if shared:
            self._counts = CollectorRegistry()
            MultiProcessCollector(self._counts, str(shared))  # type: ignore[no-untyped-call]
        self._covered: tuple[datetime, int] | None = None
        self._shown_ids: set[str] = set()

    def record(self, model: ServedModel, answer: messages.RecommendResponse) -> None:
        """Count a list that `/recommend` gave out."""
        entries = answer.items
        self._items.inc(len(entries))
        if fallbacks := [entry.source for entry in entries].count("fallback"):
            self._fallbacks.inc(fallbacks)
        self._reset_coverage_for(self._reloader.model)
        items = [entry.item for entry in entries]
        # The set spares looking up codes for a list that shows nothing new.
        if not self._shown_ids.issuperset(items) and _catalogue_of(model) == self._covered:
            self._shown_ids.update(items)
            self._shown[model.recommender.items.codes(items)] = True

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        counts = list(self._counts.collect())
        yield from counts
        totals = {sample.name: sample.value for metric in counts for sample in metric.samples}
        self._reset_coverage_for(model := self._reloader.model)
        share = totals["offbeat_fallback_items_total"] / max(totals["offbeat_items_total"], 1)
        for name, text, value in (
            ("fallback_share", "Of the items recommended, those that only filled a list.", share),
            (
                "catalog_coverage",
                "Of the catalogue, what this model has shown.",
                self._shown.mean(),
            ),
            ("model_timestamp_seconds", "When it was written.", model.written.timestamp()),
            ("model_stale", "1 if a newer file is not in service.", bool(self._reloader.problem)),
        ):
            yield GaugeMetricFamily(f"offbeat_{name}", text, float(value))

    def _reset_coverage_for(self, model: ServedModel) -> None:
        """Start the coverage afresh for a new model, and renumber it for new products."""
        if (catalogue := _catalogue_of(model)) == self._covered:
            return
        if self._covered and self._covered[0] != model.written:
            self._shown_ids = set()
        self._covered, size = catalogue, catalogue[1]
        self._shown: Flags = np.zeros(size, np.bool_)
        if self._shared:
            with open(self._shared / f"shown-{model.written.timestamp()}-{size}", "a+b") as file:
                file.truncate(size)
                self._shown = np.memmap(file, np.bool_, "r+", shape=size)
        codes = model.recommender.items.codes(self._shown_ids)
        self._shown[codes[codes >= 0]] = True


def _catalogue_of(model: ServedModel) -> tuple[datetime, int]:
    return model.written, len(model.recommender.items)

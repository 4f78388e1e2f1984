"""Counters and histograms for a Prometheus collector.

prometheus-client's own take a lock for each update, which the event loop, their only writer here, does not need.
A scrape may run in another thread, so it reads copies.
"""

from bisect import bisect_left
from collections import defaultdict
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString

Labels = tuple[str, ...]


class Counter:
    """A count for each set of label values. Add to `values` directly."""

    def __init__(self, name: str, description: str, label_names: Labels) -> None:
        self.values: defaultdict[Labels, int] = defaultdict(int)
        self._name = name
        self._description = description
        self._label_names = label_names

    def start(self, labels: Labels) -> None:
        self.values.setdefault(labels, 0)

    def collect(self) -> CounterMetricFamily:
        family = CounterMetricFamily(self._name, self._description, labels=self._label_names)
        for labels, value in self.values.copy().items():
            family.add_metric(labels, value)
        return family


class _Buckets:
    __slots__ = ("counts", "sum")

    def __init__(self, size: int) -> None:
        self.counts = [0] * size
        self.sum = 0.0


class Histogram:
    """A distribution for each set of label values."""

    def __init__(self, name: str, description: str, label_names: Labels, bounds: tuple[float, ...]) -> None:
        self._name = name
        self._description = description
        self._label_names = label_names
        self._bounds = (*bounds, float("inf"))
        self._series: defaultdict[Labels, _Buckets] = defaultdict(lambda: _Buckets(len(self._bounds)))

    def start(self, labels: Labels) -> None:
        self._series.setdefault(labels, _Buckets(len(self._bounds)))

    def observe(self, labels: Labels, value: float) -> None:
        buckets = self._series[labels]
        buckets.counts[bisect_left(self._bounds, value)] += 1
        buckets.sum += value

    def collect(self) -> HistogramMetricFamily:
        family = HistogramMetricFamily(self._name, self._description, labels=self._label_names)
        bounds = [floatToGoString(bound) for bound in self._bounds]  # type: ignore[no-untyped-call]
        for labels, buckets in self._series.copy().items():
            family.add_metric(labels, list(zip(bounds, accumulate(buckets.counts), strict=True)), buckets.sum)
        return family

"""Counters and histograms for a Prometheus collector.

prometheus-client's own take a lock for each update, which the event loop, their only writer here, does not need.
A scrape may run in another thread, so it reads copies.
"""

from bisect import bisect_left
from collections import defaultdict
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString


class Count:
    """One series of a counter."""

    __slots__ = ("value",)

    def __init__(self) -> None:
        self.value = 0


class Buckets:
    """One series of a histogram."""

    __slots__ = ("_bounds", "counts", "sum")

    def __init__(self, bounds: tuple[float, ...]) -> None:
        self._bounds = bounds
        self.counts = [0] * len(bounds)
        self.sum = 0.0

    def observe(self, value: float) -> None:
        self.counts[bisect_left(self._bounds, value)] += 1
        self.sum += value


class Counter:
    """A count for each set of label values."""

    def __init__(self, name: str, description: str, label_names: tuple[str, ...]) -> None:
        self._name = name
        self._description = description
        self._label_names = label_names
        self._series: defaultdict[tuple[str, ...], Count] = defaultdict(Count)

    def labels(self, *values: str) -> Count:
        """The series, which starts at zero if it is new."""
        return self._series[values]

    def collect(self) -> CounterMetricFamily:
        family = CounterMetricFamily(self._name, self._description, labels=self._label_names)
        for labels, count in self._series.copy().items():
            family.add_metric(labels, count.value)
        return family


class Histogram:
    """A distribution for each set of label values."""

    def __init__(self, name: str, description: str, label_names: tuple[str, ...], bounds: tuple[float, ...]) -> None:
        self._name = name
        self._description = description
        self._label_names = label_names
        self._bounds = (*map(float, bounds), float("inf"))
        self._series: defaultdict[tuple[str, ...], Buckets] = defaultdict(lambda: Buckets(self._bounds))

    def labels(self, *values: str) -> Buckets:
        """The series, which starts at zero if it is new."""
        return self._series[values]

    def collect(self) -> HistogramMetricFamily:
        family = HistogramMetricFamily(self._name, self._description, labels=self._label_names)
        bounds = [floatToGoString(bound) for bound in self._bounds]  # type: ignore[no-untyped-call]
        for labels, buckets in self._series.copy().items():
            family.add_metric(labels, list(zip(bounds, accumulate(buckets.counts), strict=True)), buckets.sum)
        return family

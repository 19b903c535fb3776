"""False-discovery control over every possible pair, in memory that does not grow with their number."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from goeswith.counts.search import Found, PairSearch
from goeswith.measures.significance import fdr_steps

_BINS_PER_UNIT = 1024
_SMALLEST_LOG = -750  # below this a float64 is 0

Histogram = tuple[np.ndarray, np.ndarray]
"""Values of log p, and how many pairs each stands for."""


class FalseDiscoveries(NamedTuple):
    """Benjamini and Hochberg's procedure on a histogram of log p, whose bins are a thousandth wide.

    The p-values of a bin all count as its largest, so a q-value is never too small, and at most 0.1% too large. Pairs
    below ``min_count`` count as tests with a p of 1.
    """

    log_p: np.ndarray
    """The largest in each bin that is used, ascending."""
    q: np.ndarray

    @classmethod
    def of(cls, histograms: Iterable[Histogram], n_tests: int) -> "FalseDiscoveries":
        """From the `histogram` of all pairs, or those of several shards."""
        log_p, sizes = _binned(histograms)
        return cls(log_p, fdr_steps(np.exp(log_p), np.cumsum(sizes), n_tests))

    def q_values(self, log_p: np.ndarray) -> np.ndarray:
        """The least false-discovery rate at which each of these pairs is a finding."""
        return self.q[np.searchsorted(self.log_p, log_p)]

    def limit(self, rate: float) -> float:
        """The largest log p that is a finding at this rate."""
        return self.log_p[self.q <= rate].max(initial=-np.inf)


def histogram(search: PairSearch, offsets: np.ndarray, items: np.ndarray, owned: np.ndarray | None = None) -> Histogram:
    """The p-values of a search that ranks by one. The other arguments are those of `PairSearch.run`."""

    def distinct(found: Found) -> Histogram:
        return np.unique(-found.strength, return_counts=True)

    return _binned(part for wave in search.scan(offsets, items, distinct, owned) for part in wave)


def _binned(histograms: Iterable[Histogram]) -> Histogram:
    sizes = np.zeros(1 - _SMALLEST_LOG * _BINS_PER_UNIT, np.int64)
    largest = np.full(len(sizes), -np.inf)
    for log_p, repeats in histograms:
        bins = ((np.clip(log_p, _SMALLEST_LOG, 0) - _SMALLEST_LOG) * _BINS_PER_UNIT).astype(np.int64)
        np.add.at(sizes, bins, repeats)
        np.maximum.at(largest, bins, log_p)
    return largest[sizes > 0], sizes[sizes > 0]

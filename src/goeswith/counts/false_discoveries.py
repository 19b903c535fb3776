"""False-discovery control over every possible pair, in memory that does not grow with their number."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from goeswith.counts.search import Found, PairSearch
from goeswith.measures.significance import fdr_steps

_BINS_PER_UNIT = 1024
_SMALLEST_LOG = -750  # below this a float64 is 0


class FalseDiscoveries(NamedTuple):
    """Benjamini and Hochberg's procedure on a histogram of log p, whose bins are a thousandth wide.

    The p-values of a bin all count as its largest, so a q-value is never too small, and at most 0.1% too large. Pairs
    below ``min_count`` count as tests with a p of 1.
    """

    log_p: np.ndarray
    """The largest in each bin that is used, ascending."""
    q: np.ndarray

    @classmethod
    def of(cls, search: PairSearch, test: str, offsets: np.ndarray, items: np.ndarray) -> "FalseDiscoveries":
        """Test every pair that the search could give, whatever its ``top`` and ``per_item``."""
        every_pair = replace(search, top=None, per_item=None, by=test)
        sizes = np.zeros(1 - _SMALLEST_LOG * _BINS_PER_UNIT, np.int64)
        largest = np.full(len(sizes), -np.inf)

        def distinct(found: Found) -> tuple[np.ndarray, np.ndarray]:
            return np.unique(-found.strength, return_counts=True)

        for wave in every_pair.scan(offsets, items, distinct):
            for log_p, repeats in wave:
                bins = ((np.clip(log_p, _SMALLEST_LOG, 0) - _SMALLEST_LOG) * _BINS_PER_UNIT).astype(np.int64)
                np.add.at(sizes, bins, repeats)
                np.maximum.at(largest, bins, log_p)
        used = sizes > 0
        return cls(largest[used], fdr_steps(np.exp(largest[used]), np.cumsum(sizes[used]), search.possible))

    def q_values(self, log_p: np.ndarray) -> np.ndarray:
        """The least false-discovery rate at which each of these pairs is a finding."""
        return self.q[np.searchsorted(self.log_p, log_p)]

    def limit(self, rate: float) -> float:
        """The largest log p that is a finding at this rate."""
        return self.log_p[self.q <= rate].max(initial=-np.inf)

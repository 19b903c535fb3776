"""Telling a habit of many customers from the standing order of a few."""

from functools import partial, reduce

import numpy as np

from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN
from goeswith.mining.discovery.period import Period

_LEAST_CUSTOMERS = 5
# Baskets are copies of one list if so many items are each in most of them, and far rarer elsewhere. A pair is given
# more rope than a longer rule, so that a gift set of a dozen items still gets its finding.
_LIST_BEHIND_PAIR, _LIST_BEHIND_TRIPLE = 25, 12
_MOST, _FAR_RARER = 0.6, 5


class Breadth:
    """Judges rules by who is behind them in ``period``, which holds the ``baskets`` of ``data`` in that mask."""

    def __init__(self, data: Dataset, baskets: np.ndarray, period: Period) -> None:
        customers = np.empty(data.n_baskets, np.int32)
        customers[data.column("basket")] = data.column("user")
        self._period, self._customers = period, customers[baskets]
        # A shop with a handful of customers cannot be asked for more.
        self._least = min(_LEAST_CUSTOMERS, _effective_number(self._customers) / 10)

    def is_broad(self, items: list[int]) -> bool:
        """Whether enough customers bought all the ``items`` together.

        A guest's standing order has no customer to give it away, but its baskets are copies of one long list.
        """
        baskets = reduce(partial(np.intersect1d, assume_unique=True), map(self._period.baskets_with, items))
        if _effective_number(self._customers[baskets]) < min(self._least, len(baskets) / 2):
            return False
        return self._count_fixtures(baskets) < (_LIST_BEHIND_PAIR if len(items) == 2 else _LIST_BEHIND_TRIPLE)

    def _count_fixtures(self, baskets: np.ndarray) -> int:
        by_basket, by_item, _ = self._period
        shares = by_basket.take(baskets).column_sizes() / len(baskets)
        return int(np.count_nonzero(shares >= np.maximum(_MOST, _FAR_RARER * by_item.row_sizes() / by_basket.n_rows)))


def _effective_number(customers: np.ndarray) -> float:
    """How many customers, all ordering equally often, some baskets amount to. Each guest is a new one."""
    orders = np.unique(customers[customers != UNKNOWN], return_counts=True)[1]
    return len(customers) ** 2 / max(1, int(orders @ orders + np.count_nonzero(customers == UNKNOWN)))

"""Rules from a frame of frequent itemsets."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from goeswith.core.errors import InputError, check_choice
from goeswith.core.sparse import Sparse, offsets_of
from goeswith.measures.association import MEASURES
from goeswith.mining.expansion import Itemsets
from goeswith.mining.frequent import item_codes
from goeswith.mining.search import ANY_SIZE
from goeswith.mining.splitting import Splitter, subsets
from goeswith.mining.table import Table
from goeswith.mlxtend.patterns import frozensets

_METRICS = (
    *("antecedent support", "consequent support", "support", "confidence", "lift", "representativity"),
    *("leverage", "conviction", "zhangs_metric", "jaccard", "certainty", "kulczynski"),
)
# What mlxtend gives where a measure is undefined.
_UNDEFINED = {"conviction": np.inf, "zhangs_metric": 0.0, "certainty": 0.0}
# Supports are rounded shares, so a measure that equals the threshold can come out a hair below it.
_ROUNDING = 1e-12
# The splitter compares whole counts, so supports are scaled to as many baskets as its counts can hold.
_SCALE = 4e9


def association_rules(
    df: pd.DataFrame,
    num_itemsets: int | None = 1,
    df_orig: pd.DataFrame | None = None,
    null_values: bool = False,
    metric: str = "confidence",
    min_threshold: float = 0.8,
    support_only: bool = False,
    return_metrics: Sequence[str] = _METRICS,
) -> pd.DataFrame:
    """Every split of the itemsets in ``df`` whose ``metric`` is at least ``min_threshold``."""
    if not {"support", "itemsets"} <= set(df.columns):
        raise InputError("The frame needs the columns 'support' and 'itemsets'.")
    if df.empty:
        raise InputError("The frame of frequent itemsets is empty. Lower min_support.")
    if null_values and df_orig is not None and df_orig.isna().any(axis=None):
        raise InputError("df_orig has NaN values. To count them as absent, use fillna(False).")
    metric = "support" if support_only else check_choice("metric", metric, _METRICS)
    df = df.assign(itemsets=np.fromiter(map(frozenset, df["itemsets"]), object)).drop_duplicates("itemsets")
    df = df[df["itemsets"].astype(bool)]
    sets, supports = df["itemsets"].to_numpy(), df["support"].to_numpy(np.float64)
    itemsets, labels = _encode(sets, supports)
    table, threshold = Table(itemsets, len(labels)), min_threshold - _ROUNDING * max(1, abs(min_threshold))

    def find(rows: np.ndarray, removed: np.ndarray) -> np.ndarray:
        if ((found := table.without(rows, removed)) < 0).any():
            raise KeyError(f"A subset of {set(sets[rows[found.argmin()]])} is missing. Pass support_only=True.")
        return found

    def count_subsets(rows: np.ndarray, kept: np.ndarray, removed: np.ndarray) -> np.ndarray:
        return np.ones(len(rows)) if support_only else supports[find(rows, removed)] * _SCALE

    floor = threshold if metric == "confidence" else 0.0
    rows, left, right, _ = Splitter(itemsets, count_subsets, np.ones(len(labels), np.bool_), floor, ANY_SIZE).splits()
    if support_only:
        kept = supports[rows] >= threshold
        sides = [
            frozensets(*subsets(itemsets, rows[kept], mask[kept], item_codes(len(labels))), labels)
            for mask in (left, right)
        ]
        columns = {name: supports[rows[kept]] if name == "support" else np.nan for name in return_metrics}
    else:
        places = np.array([rows, find(rows, right), find(rows, left)])
        places = places[:, _metric(metric, *supports[places]) >= threshold]
        sides, shares = list(sets[places[1:]]), supports[places]
        columns = {name: _metric(check_choice("return_metrics", name, _METRICS), *shares) for name in return_metrics}
    return pd.DataFrame({"antecedents": sides[0], "consequents": sides[1], **columns}, copy=False)


def _encode(sets: np.ndarray, supports: np.ndarray) -> tuple[Itemsets, list[Any]]:
    """The sets as codes, with counts that are rounded up, so that no rule on the threshold is pruned."""
    codes, labels = pd.factorize(np.fromiter(chain.from_iterable(sets), object), use_na_sentinel=False)
    offsets = offsets_of(np.fromiter(map(len, sets), np.int64))
    matrix = Sparse(offsets, codes.astype(np.int32), np.ones(len(codes), np.float32), len(labels))
    ascending = matrix.transposed().transposed().columns.view(np.uint32)
    return Itemsets(offsets, ascending, (supports * _SCALE).astype(np.int64) + 1), list(labels)


def _metric(name: str, both: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    plain = {"support": both, "antecedent support": left, "consequent support": right}
    if name in plain:
        return plain[name]
    if name == "representativity":
        return np.ones(len(both))
    values = MEASURES[name.removesuffix("s_metric")](both, left, right, 1.0)
    return np.where(np.isnan(values), _UNDEFINED[name], values) if name in _UNDEFINED else values

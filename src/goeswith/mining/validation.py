"""Recounting rules on other data, and showing the baskets behind a rule."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.errors import InputError
from goeswith.core.fork import fork_safe
from goeswith.data.dataset import Dataset
from goeswith.data.id_lists import list_codes
from goeswith.data.reading import as_dataset
from goeswith.measures.association import MEASURES
from goeswith.measures.significance import wilson
from goeswith.mining.counting import Counter
from goeswith.mining.scope import Items, Scope, named_items

_SIDES = ("antecedent", "consequent")


def validate(rules: Any, test: Any) -> pl.DataFrame:
    """Recount rules on data that they were not found in.

    Parameters
    ----------
    rules
        Any frame with ``antecedent`` and ``consequent`` columns, each a list of items.
    test
        A `Dataset`, or anything that `read` reads. Given the result of `folds`, it recounts on each test part and
        adds a ``fold`` column.

    Returns
    -------
    The rules in their order, with ``test_count``, ``test_antecedent_count``, ``test_confidence``, ``test_lift``, and
    ``test_low`` and ``test_high``, the 95% Wilson interval of that confidence. What is undefined, because the
    antecedent never occurs, is null.

    >>> import goeswith as gw
    >>> found = gw.rules([["tea", "pot"], ["tea"]], min_count=1, min_confidence=1)
    >>> gw.validate(found, [["pot", "tea"], ["pot"], ["mug"]])["test_confidence"].to_list()
    [0.5]
    """
    frame = as_rules(rules)
    if isinstance(test, Iterable) and iter(test) is test:
        test = list(test)
    if isinstance(test, list | tuple) and test and all(map(_is_fold, test)):
        return _by_fold(frame, [part[-1] if isinstance(part, tuple) else part for part in test])
    test = as_dataset(test)
    columns = validation_columns(recount(frame, test), test.n_baskets)
    return pl.DataFrame({**{column.name: column for column in frame}, **columns})


def baskets_behind(data: Any, antecedent: Items, consequent: Items = None) -> pl.DataFrame:
    """The baskets that hold all of a rule's antecedent, and whether each ``holds`` its consequent too.

    >>> import goeswith as gw
    >>> gw.baskets_behind([["tea", "pot"], ["mug"], ["tea"]], ["tea"], ["pot"]).rows()
    [(0, True), (2, False)]
    """
    data = as_dataset(data)

    def holding(argument: str, items: Items) -> np.ndarray:
        required = named_items(data, argument, items)
        return Scope(required, required).complete(*data.baskets)

    baskets = np.flatnonzero(holding("antecedent", antecedent))
    return pl.DataFrame(
        {"basket": data.ids("basket").take(baskets), "holds": holding("consequent", consequent)[baskets]}
    )


def as_rules(rules: Any) -> pl.DataFrame:
    """Any frame of rules as a Polars frame with a list on each side. A lone item stands for a list of one."""
    if not isinstance(rules, pl.DataFrame):
        if not (isinstance(rules, Mapping) or hasattr(rules, "__arrow_c_stream__")):
            raise InputError(f"The rules must be a frame, not a {type(rules).__name__}.")
        rules = pl.DataFrame(rules)
    if missing := [side for side in _SIDES if side not in rules.columns]:
        raise InputError(f"The rules have no {missing[0]} column. Their columns are {', '.join(rules.columns)}.")
    for side in _SIDES:
        if rules[side].null_count():
            raise InputError(f"Rule {rules[side].is_null().arg_max()} has no {side}.")
        if rules[side].dtype != pl.List:
            rules = rules.with_columns(pl.concat_list(side))
    return rules


def recount(rules: pl.DataFrame, data: Dataset) -> np.ndarray:
    """Three rows: the baskets that hold both sides of each rule, its antecedent, and its consequent."""
    counter = Counter(data)
    (left_offsets, left), (right_offsets, right) = (list_codes(data.ids("item"), rules[side]) for side in _SIDES)
    both = np.empty(len(left) + len(right), np.int32)
    both[np.arange(len(left)) + np.repeat(right_offsets[:-1], np.diff(left_offsets))] = left
    both[np.arange(len(right)) + np.repeat(left_offsets[1:], np.diff(right_offsets))] = right
    itemsets = (left_offsets + right_offsets, both), (left_offsets, left), (right_offsets, right)
    return np.array([counter.count(offsets, items) for offsets, items in itemsets])


def validation_columns(counts: np.ndarray, n_baskets: int) -> dict[str, pl.Series]:
    """The columns that `validate` adds, from the counts of `recount`."""
    both, left, right = counts
    low, high = wilson(both, left)
    shares = {name: MEASURES[name](both, left, right, n_baskets) for name in ("confidence", "lift")}
    columns = {"count": both, "antecedent_count": left, **shares, "low": low, "high": high}
    return {f"test_{name}": pl.Series(values, nan_to_null=True) for name, values in columns.items()}


@fork_safe
def _by_fold(rules: pl.DataFrame, tests: list[Dataset]) -> pl.DataFrame:
    parts = (validate(rules, test).with_columns(fold=pl.lit(fold, pl.Int64)) for fold, test in enumerate(tests))
    return pl.concat(parts, rechunk=True)


def _is_fold(part: object) -> bool:
    return isinstance(part[-1] if isinstance(part, tuple) and part else part, Dataset)

"""Rules for each segment of the data, such as a country or a store, side by side."""

from typing import Any

import numpy as np
import polars as pl

from goeswith.core.errors import InputError
from goeswith.core.fork import fork_safe
from goeswith.core.sparse import group
from goeswith.data.reading import as_dataset
from goeswith.mining.rule_query import RuleQuery, Sides
from goeswith.mining.rules import find_rules, rule_frame
from goeswith.mining.validation import recount


@fork_safe
def rules_by_segment(data: Any, **arguments: Any) -> pl.DataFrame:
    """Find rules in each segment, and count every one of them in every segment, to compare.

    The data needs a ``segment`` role: ``gw.read(..., segment="Country")``. The other arguments are those of `rules`,
    and apply within each segment.

    Returns
    -------
    A row for each rule and segment: ``segment``, the columns of `rules`, and ``found``, which says whether the rule
    passed the thresholds there. The rows of one rule stand together.

    >>> import goeswith as gw, polars as pl
    >>> rows = pl.DataFrame({"basket": [1, 1, 2], "item": ["tea", "pot", "tea"], "shop": ["north", "north", "south"]})
    >>> found = gw.rules_by_segment(gw.read(rows, segment="shop"), min_count=1, antecedent="tea")
    >>> found.select("segment", "confidence", "found").rows()
    [('north', 1.0, True), ('south', 0.0, False)]
    """
    data = as_dataset(data)
    segment_of, sides = data.column("segment"), Sides.popped(data, arguments)
    measures = RuleQuery.checked(data.n_baskets, **arguments).measures
    if "improvement" in measures:
        raise InputError("Improvement compares rules within one segment. Use drop_redundant, or call rules on each.")
    offsets, order = group(segment_of + 1, len(data.ids("segment")) + 1)  # rows with no segment come first
    parts = [data.take(rows) for rows in np.split(order, offsets[1:-1])[1:]]
    if not parts:
        raise InputError("No row has a segment.")
    codes = [data.ids("item").codes(part.ids("item").labels) for part in parts]
    found = [
        find_rules(part, sides.take(own), RuleQuery.checked(part.n_baskets, **arguments))
        for part, own in zip(parts, codes, strict=True)
    ]
    plain = pl.List(data.ids("item").labels.dtype)
    keys = [frame.select(pl.col("antecedent", "consequent").cast(plain)) for frame in found]
    every = pl.concat(keys).unique(maintain_order=True).with_row_index("rule")
    frames = [
        rule_frame(every["antecedent"], every["consequent"], recount(every, part), part.n_baskets, measures).select(
            pl.lit(segment, data.ids("segment").labels.dtype).alias("segment"),
            pl.all(),
            every["rule"].is_in(every.join(own, on=own.columns)["rule"].implode()).alias("found"),
        )
        for segment, part, own in zip(data.ids("segment").labels, parts, keys, strict=True)
    ]
    return pl.concat(frames)[np.arange(len(parts) * every.height).reshape(len(parts), -1).T.ravel()]

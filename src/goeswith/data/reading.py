"""Reading a source into a `Dataset`."""

from typing import Any

import numpy as np
import polars as pl

from goeswith.data.dataset import ID_ROLES, ITEM_ROLES, VALUE_ROLES, Dataset
from goeswith.data.ids import Ids


def as_dataset(data: Any) -> Dataset:
    """Let every call that takes a `Dataset` take whatever `read` reads without options."""
    return data if isinstance(data, Dataset) else read(data)


def read(source: Any) -> Dataset:
    """Read a list of baskets, or a Polars frame whose columns are named by role."""
    if isinstance(source, list):
        source = pl.DataFrame(
            [(b, i) for b, items in enumerate(source) for i in items], ["basket", "item"], orient="row"
        )
    ids, columns = {}, {}
    for role in source.columns:
        if role in ID_ROLES:
            ids[role], columns[role] = Ids.encode(source[role])
        elif role in VALUE_ROLES:
            columns[role] = (
                source[role].cast(pl.Datetime("us") if role == "time" else pl.Float64).to_numpy(writable=True)
            )
    _, first = np.unique(columns["item"], return_index=True)
    details = {role: source[role].gather(first) for role in ITEM_ROLES if role in source.columns}
    return Dataset(columns, ids, details).merged()

"""Lists of baskets to a one-hot array, and back."""

from collections.abc import Collection, Iterable
from itertools import chain
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, TransformerMixin

from goeswith.core import memory
from goeswith.core.sparse import offsets_of

Baskets = Iterable[Collection[Any]]


class TransactionEncoder(TransformerMixin, BaseEstimator):
    """Encodes baskets as rows of booleans, with a column for each of the sorted ``columns_``."""

    def fit(self, X: Baskets, y: None = None) -> "TransactionEncoder":  # noqa: N803
        self.columns_ = sorted(set(chain.from_iterable(X)))
        self.columns_mapping_ = {item: column for column, item in enumerate(self.columns_)}
        return self

    def transform(self, X: Baskets, sparse: bool = False) -> Any:  # noqa: N803
        baskets = list(X)
        offsets = offsets_of(np.fromiter(map(len, baskets), np.int64, len(baskets)))
        columns = np.fromiter(map(self.columns_mapping_.__getitem__, chain.from_iterable(baskets)), np.int32)
        shape = len(baskets), len(self.columns_)
        matrix = csr_matrix((np.ones(len(columns), np.bool_), columns, offsets), shape)
        if sparse:
            matrix.sum_duplicates()
            return matrix
        memory.require(shape[0] * shape[1], f"A dense array of {shape[0]:,} by {shape[1]:,}", "Pass sparse=True.")
        return matrix.toarray()

    def fit_transform(self, X: Baskets, sparse: bool = False) -> Any:  # noqa: N803
        return self.fit(X).transform(X, sparse=sparse)

    def inverse_transform(self, array: Any) -> list[list[Any]]:
        return [[self.columns_[column] for column in np.flatnonzero(row)] for row in array]

    def get_feature_names_out(self, input_features: None = None) -> np.ndarray:
        return np.array(self.columns_, object)

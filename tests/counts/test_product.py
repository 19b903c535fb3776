import numpy as np
import pytest
from scipy.sparse import csr_array

from goeswith.core.sparse import Sparse
from goeswith.counts.product import NONE, dense_product, select, top_product, top_scores


def whole_numbers(seed, shape, density):
    """Small whole numbers of both signs: their sums are exact, and tie often."""
    random = np.random.default_rng(seed)
    return (random.integers(-1, 4, shape) * (random.random(shape) < density)).astype(np.float32)


def sparse(dense):
    return Sparse.from_scipy(csr_array(dense))


def assert_top(top, scores, k, floor):
    for row, columns, values in zip(scores, *top, strict=True):
        best = [column for column in np.argsort(-row, kind="stable")[:k] if row[column] > floor]
        assert columns.tolist() == best + [NONE] * (k - len(best))
        assert values[: len(best)].tolist() == row[best].tolist()


@pytest.mark.parametrize("density", [0, 0.02, 0.1, 0.6])
@pytest.mark.parametrize("k", [0, 1, 10, 40, 500])
def test_top_product_matches_the_dense_product(density, k):
    left, right = whole_numbers(0, (300, 90), density), whole_numbers(1, (90, 410), density)
    skip, allowed = whole_numbers(2, (300, 410), 0.1), np.arange(410) % 7 > 0
    assert_top(top_product(sparse(left), sparse(right), k), left @ right, k, 0)
    masked = top_product(sparse(left), sparse(right), k, sparse(skip), allowed)
    assert_top(masked, (left @ right) * (skip == 0) * allowed, k, 0)


@pytest.mark.parametrize("k", [1, 10, 32, 100, 900])
def test_top_scores_keeps_negative_scores_and_drops_masked_ones(k):
    scores = np.random.default_rng(0).standard_cauchy((20, 777)).astype(np.float32) - 20
    scores[0], scores[1], scores[2, ::2] = 0, -np.inf, np.nan
    skip, allowed = whole_numbers(2, scores.shape, 0.1), np.arange(777) % 7 > 0
    expected = np.where((skip == 0) & allowed & ~np.isnan(scores), scores, -np.inf)
    assert_top(top_scores(scores, k, sparse(skip), allowed), expected, k, -np.inf)


def test_select_tells_apart_float64_scores_that_float32_would_tie():
    columns, values = np.array([5, 3, 9], np.int32), 1 + np.array([1e-12, 0, 2e-12])
    best_columns, best_scores = np.empty(2, np.int32), np.empty(2)
    assert select(columns, values, 3, 0.0, best_columns, best_scores) == 2
    assert best_columns.tolist() == [9, 5]


def test_dense_product():
    left, right = whole_numbers(0, (300, 90), 0.1), whole_numbers(1, (90, 41), 0.1)
    assert (dense_product(sparse(left), sparse(right)) == left @ right).all()

import numpy as np
import pytest
from scipy.sparse import random_array
from scipy.special import expit
from threadpoolctl import threadpool_info, threadpool_limits

from goeswith.core.jit import kernel
from goeswith.core.sparse import Sparse
from goeswith.models.blas import one_blas_thread
from goeswith.models.dense import add_products, cosines, multiply, to_panels
from goeswith.models.logistic import sigmoid, uniform


@pytest.mark.parametrize(("rows", "length", "count"), [(1, 1, 1), (4, 8, 16), (7, 13, 50), (9, 64, 33)])
def test_multiply_is_the_product_and_the_same_for_a_row_alone(rows, length, count):
    random = np.random.default_rng(0)
    left, vectors = (random.standard_normal((n, length), np.float32) for n in (rows, count))
    products, alone = np.empty((rows, count), np.float32), np.empty((1, count), np.float32)
    multiply(left, to_panels(vectors), products)
    multiply(left[:1], to_panels(vectors), alone)
    assert products == pytest.approx(left @ vectors.T, abs=1e-4)
    assert (alone == products[:1]).all()


@pytest.mark.parametrize("width", [1, 8, 21, 1100])
def test_add_products_is_the_sparse_product(width):
    rows = random_array((20, 30), density=0.2, rng=0)
    weights = np.random.default_rng(0).standard_normal((30, width), np.float32)
    sums = np.ones((20, width), np.float32)
    add_products(Sparse.from_scipy(rows), weights, sums)
    assert sums == pytest.approx(1 + rows @ weights, abs=1e-5)


def test_a_vector_of_no_length_is_like_nothing():
    assert cosines(np.array([[3, 4], [4, 3], [0, 0]], np.float32), 0) == pytest.approx([1, 0.96, -np.inf])


@kernel
def logistic_table(logits, chances, draws):
    for place in range(len(logits)):
        chances[place], draws[place] = sigmoid(logits[place]), uniform(np.uint32(7), place)


def test_sigmoid_matches_scipy_and_draws_are_uniform():
    logits = np.linspace(-55, 200, 100_000, dtype=np.float32)
    chances, draws = np.empty_like(logits), np.empty_like(logits)
    logistic_table(logits, chances, draws)
    np.testing.assert_allclose(chances, expit(logits.astype(float)), rtol=1e-5)
    assert np.histogram(draws, 10, (0, 1))[0] == pytest.approx(10_000, rel=0.04)
    assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < 0.02


def test_blas_gets_its_threads_back_after_the_last_block():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]}

    with threadpool_limits(2, "blas"):
        before = counts()
        with one_blas_thread():
            with one_blas_thread():
                pass
            assert counts() <= {1}
        assert counts() == before

import numpy as np
import pytest
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

import goeswith as gw
from goeswith.models.ranking.inverse import invert


def as_data(matrix):
    return gw.read([np.flatnonzero(row).tolist() for row in matrix])


HAS = (np.random.default_rng(0).random((400, 600)) < np.linspace(0.3, 0.04, 600)).astype(float)
DATA = as_data(HAS)


def ridge_weights(has, item, penalties, user_weights):
    """One item regressed on all the others, which is what EASE stands for."""
    others = np.delete(has, item, axis=1)
    weighted = others.T * user_weights
    solved = np.linalg.solve(weighted @ others + np.diag(np.delete(penalties, item)), weighted @ has[:, item])
    return np.insert(solved, item, 0)


@pytest.mark.parametrize("size", [1, 255, 256, 257, 1400])
def test_the_inverse_needs_only_the_lower_triangle(size):
    vectors = np.random.default_rng(0).standard_normal((size, 40))
    matrix = vectors @ vectors.T + 5 * np.eye(size)
    lower = np.tril(matrix).astype(np.float32)
    invert(lower)
    np.testing.assert_allclose(np.tril(lower), np.tril(np.linalg.inv(matrix)), atol=1e-5)


@pytest.mark.parametrize(("dropout", "user_damping", "item_damping"), [(0, 0, 0), (0.4, 0.5, 0.2)])
def test_each_column_is_a_ridge_regression(dropout, user_damping, item_damping):
    model = gw.EASE(20, dropout, user_damping, item_damping).fit(DATA)
    users = HAS.sum(axis=1) ** -user_damping
    users *= HAS.sum() / (users @ HAS).sum()
    counts = users @ HAS
    for item in (0, 300, 599):
        expected = ridge_weights(HAS, item, 20 + counts * dropout / (1 - dropout), users)
        np.testing.assert_allclose(
            model.weights[:, item], expected * (counts / counts[item]) ** item_damping, atol=1e-5
        )


@pytest.mark.parametrize("block", [None, 64])
def test_the_reasons_add_up_to_the_score(block):
    model = gw.EASE(block=block).fit(DATA)
    item, score = model.recommend(3, k=1).select("item", "score").row(0)
    assert model.explain(item, user=3)["contribution"].sum() == pytest.approx(score, 1e-4)


def test_blocks_are_exact_where_no_user_crosses_them():
    has = np.kron(np.eye(6), HAS[:80, :10])
    data = as_data(has)
    blocked = gw.EASE(5, block=40).fit(data).weights
    np.testing.assert_allclose(blocked.to_scipy().toarray(), gw.EASE(5).fit(data).weights, atol=1e-6)


def test_no_thread_count_changes_the_weights(threads):
    fits = []
    for count in (1, 3):
        threads(count)
        with threadpool_limits(count, "blas"):
            fits.append(gw.EASE().fit(DATA).weights)
    assert (fits[0] == fits[1]).all()


def test_a_huge_catalogue_is_refused_with_a_way_out():
    items = np.arange(1_000_000)
    with pytest.raises(gw.LimitError, match=r"1,000,000 items needs 4,001.* EASE\(block="):
        gw.EASE().fit(gw.read(csr_array((np.ones(len(items)), (items // 2, items)))))


def test_twins_without_a_penalty_are_an_input_error():
    with pytest.raises(gw.InputError, match="regularization=0 is too small"):
        gw.EASE(0).fit([["a", "b"]] * 4)


def test_an_item_that_goes_with_nothing_gets_a_labelled_fallback():
    model = gw.EASE().fit([["a", "b"], ["b"], ["alone"]])
    assert model.complete(["alone"], k=1).select("item", "source").rows() == [("b", "popular")]

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.ensemble import HistGradientBoostingClassifier

from goeswith.core.sparse import Sparse
from goeswith.counts.product import NONE, Top, workspace
from goeswith.models.tagging import votes
from goeswith.models.tagging.forest import Forest

OWN = np.array([-1, 0, 5, 29, 7, -1], np.int32)


def sparse(dense):
    return Sparse.from_scipy(csr_array(dense))


@pytest.fixture
def case():
    """Documents by pivots, pivots by voters, voters by tags, and candidates."""
    random = np.random.default_rng(0)
    pivots = random.random((6, 9)) * (random.random((6, 9)) < 0.5)
    candidates = np.array([[*random.permutation(12)[:4], NONE] for _ in OWN], np.int32)
    return pivots, 1.0 * (random.random((9, 30)) < 0.3), 1.0 * (random.random((30, 12)) < 0.3), candidates


def others(postings, own):
    return postings * (np.arange(postings.shape[1]) != own)


def test_nearest_voters(case):
    pivots, postings, _, _ = case
    scales, top = np.linspace(1, 2, 30, dtype=np.float32), Top.allocate(6, 4)
    counts = np.empty(np.count_nonzero(pivots), np.float32)
    votes.nearest(sparse(pivots), OWN, sparse(postings), scales, *workspace(30), *top)
    votes.count_others(sparse(pivots), OWN, sparse(postings), counts)
    weights = np.array([row @ others(postings, own) * scales for row, own in zip(pivots, OWN, strict=True)])
    assert (top.columns == np.argsort(-weights)[:, :4]).all()
    assert top.scores == pytest.approx(-np.sort(-weights)[:, :4])
    assert counts.tolist() == [others(postings, OWN[row])[pivot].sum() for row, pivot in np.argwhere(pivots)]


def test_a_hub_is_capped():
    top, scales = Top.allocate(1, 1), np.arange(1, 50_001, dtype=np.float32)
    votes.nearest(sparse(np.ones((1, 1))), OWN[:1], sparse(np.ones((1, 50_000))), scales, *workspace(50_000), *top)
    assert 0 < top.columns[0, 0] < 10_000


def test_votes(case):
    pivots, postings, carried, candidates = case
    voters, (sums, largest) = pivots @ postings, np.empty((2, 6, 5), np.float32)
    votes.count_votes(sparse(voters), sparse(carried), candidates, sums, largest)
    terms = voters[:, :, None] * carried
    assert sums[:, :4] == pytest.approx(np.take_along_axis(terms.sum(axis=1), candidates[:, :4], 1))
    assert largest[:, :4] == pytest.approx(np.take_along_axis(terms.max(axis=1), candidates[:, :4], 1))


def test_profile(case):
    pivots, postings, carried, candidates = case
    priors, out = np.full((6, 5), 0.1, np.float32), np.zeros((3, 6, 5), np.float32)
    votes.profile(sparse(pivots), OWN, sparse(postings), sparse(carried), candidates, priors, False, *out)
    for row, own in enumerate(OWN):
        voters = others(postings, own)[pivots[row] > 0]
        counts = (voters @ carried)[:, candidates[row, :4]]
        chances = (counts + 0.3) / (voters.sum(axis=1, keepdims=True) + 3)
        expected = [pivots[row, pivots[row] > 0] @ chances, chances.max(axis=0), np.log1p(counts / 0.3).sum(axis=0)]
        assert out[:, row, :4] == pytest.approx(np.array(expected), rel=1e-5)


def test_the_forest_predicts_as_scikit_learn_does():
    random = np.random.default_rng(0)
    features = random.normal(size=(5, 1500)).astype(np.float32)
    features[0] = np.float32(1) + random.integers(4, size=1500) * np.finfo(np.float32).eps  # neighbouring numbers
    labels = features[1] * features[2] + (features[0] > np.median(features[0])) > random.normal(size=1500)
    booster = HistGradientBoostingClassifier(max_iter=15).fit(features.T, labels)
    assert Forest.of(booster).chances(features) == pytest.approx(booster.predict_proba(features.T)[:, 1], abs=1e-6)

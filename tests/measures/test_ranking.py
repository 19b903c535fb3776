import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from sklearn import metrics

import goeswith as gw
from goeswith.core.sparse import Sparse
from goeswith.measures.ranking import held_out, list_metrics, mean_ndcg, novelty


def truth_of(dense):
    return Sparse.from_scipy(csr_array(np.array(dense, np.float32)))


@pytest.mark.parametrize("k", [1, 5, 30])
def test_metrics_agree_with_scikit_learn(k):
    random = np.random.default_rng(0)
    scores, relevant = random.random((40, 30)), random.random((40, 30)) < 0.2
    relevant[np.arange(40), random.integers(0, 30, 40)] = True
    lists = np.argsort(-scores)[:, :k]
    ours = list_metrics(lists, truth_of(relevant))
    for user, (wanted, score) in enumerate(zip(relevant, scores, strict=True)):
        listed = np.isin(np.arange(30), lists[user])
        hits = (wanted & listed).sum()
        # scikit-learn averages precision over the hits that it is shown, and ours over those of an ideal list.
        precision_sum = metrics.average_precision_score(wanted[listed], score[listed]) * hits if hits else 0
        first = np.arange(30) == np.where(wanted, score, -1).argmax()
        assert {name: values[user] for name, values in ours.items()} == pytest.approx(
            {
                "ndcg": metrics.ndcg_score([wanted], [score], k=k),
                "recall": metrics.recall_score(wanted, listed),
                "precision": metrics.precision_score(wanted, listed),
                "map": precision_sum / min(k, wanted.sum()),
                "mrr": metrics.label_ranking_average_precision_score([first], [score]) if hits else 0,
                "hit_rate": min(hits, 1),
            }
        )


def test_one_hit_in_a_short_list_and_a_user_with_nothing_to_find():
    lists, truth = np.array([[1, 0, -1, -1, -1], [0, 1, -1, -1, -1]]), truth_of([[1, 0], [0, 0]])
    measured = list_metrics(lists, truth)
    assert (measured["precision"][0], measured["recall"][0], measured["mrr"][0]) == (0.2, 1, 0.5)
    assert all(np.isnan(values[1]) for values in measured.values())
    assert mean_ndcg(lists, truth) == pytest.approx(1 / np.log2(3))


def test_novelty():
    lists = np.array([[0, 1], [1, -1], [-1, -1]])
    np.testing.assert_allclose(novelty(lists, np.array([0.5, 0.125, 1, 1])), [2, 3, np.nan])


def test_held_out_rows_are_put_in_the_codes_of_training():
    train = gw.read(pl.DataFrame({"user": [1, 2, 2], "item": ["a", "b", "c"]}))
    test = gw.read(pl.DataFrame({"user": ["1", "2", "2", "2", "3"], "item": ["a", "a", "b", "new", "c"]}))
    users, truth, repeated = held_out(train, test)
    assert (users.tolist(), truth.columns.tolist(), repeated) == ([1], [0, 3], 2)
    users, truth, repeated = held_out(train, test, repeats=True)
    assert (users.tolist(), truth.row_sizes().tolist(), repeated) == ([0, 1], [1, 3], 0)

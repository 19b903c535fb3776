import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import auc, average_precision_score, precision_recall_curve

import goeswith as gw

pairs = st.tuples(st.sampled_from("abcd"), st.sampled_from("abxyz"))


def frame(scores):
    rows = [(*pair, score) for pair, score in scores.items()]
    return pl.DataFrame(rows, {"doc": pl.String, "tag": pl.String, "score": pl.Float64}, orient="row")


@given(
    st.dictionaries(pairs, st.sampled_from([-1.0, 0.0, 0.25, 0.3, 0.5, 1.0])),
    st.sets(pairs, min_size=1),
    st.sampled_from([None, [0.5, 0.0, 0.25], [2.0]]),
)
def test_every_row_matches_counting_by_hand(scores, truth, grid):
    sweep = gw.threshold_sweep(frame(scores), pl.DataFrame(sorted(truth), ["doc", "tag"], orient="row"), grid)
    for threshold, precision, recall, f1, *_ in sweep.curve.iter_rows():
        predicted = {pair for pair, score in scores.items() if score > threshold}
        correct = len(predicted & truth)
        assert precision == (correct / len(predicted) if predicted else 1)
        assert (recall, f1) == (correct / len(truth), 2 * correct / (len(predicted) + len(truth)))
    if grid is None:
        assert sweep.curve["predicted"][0] == len(scores)
        assert len(sweep.curve) == len(set(scores.values())) + 1
    assert sweep.best_f1 == sweep.curve["f1"].max() == sweep.curve.filter(threshold=sweep.best_threshold)["f1"].item()
    assert sweep.max_recall == len(truth & scores.keys()) / len(truth)
    docs, tags = map(set, zip(*truth, *scores, strict=True))
    assert sweep.prevalence == len(truth) / (len(docs) * len(tags))


def test_areas_match_scikit_learn():
    random = np.random.default_rng(0)
    scores = random.random(600).round(2)
    right = random.random(600) < scores
    table = pl.DataFrame({"doc": np.arange(600) // 20, "tag": np.arange(600) % 20, "score": scores})
    sweep = gw.threshold_sweep(table, table.filter(right).select(pl.col("doc", "tag").cast(pl.String)))
    precision, recall, _ = precision_recall_curve(right, scores)
    assert sweep.average_precision == pytest.approx(average_precision_score(right, scores))
    assert sweep.pr_auc == pytest.approx(auc(recall, precision))


@pytest.mark.parametrize("shares", [[[7, {"x": 0.6, "y": 0.4}], [8, {}]], {"7": {"x": 0.6, "y": 0.4}}])
def test_precomputed_json(tmp_path, shares):
    (tmp_path / "shares.json").write_text(json.dumps(shares))
    (tmp_path / "truth.json").write_text(json.dumps({"7": ["x"], "8": ["y"], "9": []}))
    sweep = gw.threshold_sweep(tmp_path / "shares.json", tmp_path / "truth.json")
    assert (sweep.best_f1, sweep.best_threshold, sweep.max_recall) == (2 / 3, 0.4, 0.5)


@pytest.mark.parametrize(
    ("scores", "truth", "grid", "message"),
    [
        ([["a", {"x": 1}], ["a", {"x": 0.5}]], {"a": ["x"]}, None, "two scores"),
        ({"a": {"x": float("nan")}}, {"a": ["x"]}, None, "finite"),
        ({"a": {"x": "high"}}, {"a": ["x"]}, None, "high"),
        ({"a": ["x"]}, {"a": ["x"]}, None, "mapping"),
        ({"a": {"x": 1}}, {"a": {"x": 1}}, None, "Give a list"),
        ({"a": {"x": 1}}, {"a": []}, None, "no tags"),
        ({"a": {"x": 1}}, {"a": ["x"]}, 200, "list of numbers"),
        (pl.DataFrame({"doc": ["a"], "tag": ["x"]}), {"a": ["x"]}, None, "doc, tag and score"),
    ],
)
def test_bad_input(scores, truth, grid, message):
    with pytest.raises(gw.InputError, match=message):
        gw.threshold_sweep(scores, truth, grid)


def test_the_plot_marks_chance():
    chart = gw.threshold_sweep({"a": {"x": 0.6, "y": 0.4}, "b": {"y": 0.1}}, {"a": ["x"]}).plot()
    assert '{"precision": 0.25, "label": "chance 0.25"}' in json.dumps(chart.to_dict())

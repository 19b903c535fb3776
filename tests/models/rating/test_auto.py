import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize

import goeswith as gw
from goeswith.models.rating.auto import blend_weights

TRAIN, TEST = gw.split(gw.datasets.films(), by="random")


def test_the_weights_minimise_the_error_over_all_weighted_means():
    random = np.random.default_rng(0)
    misses = random.normal(size=50_000) * [[1], [1], [1], [2]] + random.normal(size=(4, 50_000)) * [
        [1],
        [0.5],
        [1],
        [1],
    ]
    summing_to_one = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    best = minimize(lambda w: np.mean((w @ misses) ** 2), [0.25] * 4, bounds=[(0, 1)] * 4, constraints=summing_to_one)
    assert blend_weights(misses) == pytest.approx(best.x, abs=0.005)


def test_it_blends_the_models_that_earn_a_weight():
    model = gw.AutoRating([gw.RandomRating(), gw.RatingKNN(), gw.RatingRBM(hidden=15, epochs=10)]).fit(TRAIN)
    board = model.leaderboard
    assert board["weight"].sum() == pytest.approx(1)
    assert board["weight"][0] < 0.1
    assert board["rmse"].arg_max() == 0
    alone = [each.clone().fit(TRAIN).predict(TEST)["prediction"] for each in model.models]
    predicted = model.predict(TEST)
    assert predicted["prediction"].to_numpy() == pytest.approx(board["weight"].to_numpy() @ alone, abs=0.05)
    assert predicted["rating"].is_between(predicted["low"], predicted["high"]).mean() == pytest.approx(0.9, abs=0.03)


def test_too_few_rows_leave_the_first_model():
    model = gw.AutoRating().fit(TRAIN.rows.head(50))
    assert model.leaderboard.row(0) == ("BayesianMF", None, 1)
    assert len(model.members) == 1


@pytest.mark.parametrize(
    ("kind", "most"), [(gw.RatingKNN, 0.925), (gw.RatingRBM, 0.925), (gw.BayesianMF, 0.897), (gw.AutoRating, 0.89)]
)
def test_default_quality_on_the_hardest_fold_of_movielens(real_data, kind, most):
    """Every model does about 0.01 worse on u1 than on the mean of the five folds."""
    train, test = (gw.read(real_data / "ml-100k" / f"u1.{part}") for part in ("base", "test"))
    predicted = kind().fit(train).predict(test)
    assert predicted.select(((pl.col("prediction") - pl.col("rating")) ** 2).mean().sqrt()).item() <= most
    if "low" in predicted.columns:
        assert 0.87 <= predicted["rating"].is_between(predicted["low"], predicted["high"]).mean() <= 0.93

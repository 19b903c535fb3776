import numpy as np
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
    unclipped = np.all([each.is_between(1, 5, "none") for each in alone[1:]], axis=0)
    expected = board["weight"].to_numpy() @ alone
    assert predicted["prediction"].to_numpy()[unclipped] == pytest.approx(expected[unclipped])
    assert predicted["rating"].is_between(predicted["low"], predicted["high"]).mean() == pytest.approx(0.9, abs=0.03)


def test_too_few_rows_leave_the_first_model():
    model = gw.AutoRating().fit(TRAIN.rows.head(50))
    assert model.leaderboard.row(0) == ("BayesianMF", None, 1)
    assert len(model.members) == 1

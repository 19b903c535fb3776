import numpy as np
import polars as pl
import pytest

import goeswith as gw
from goeswith.core.sparse import Sparse
from goeswith.models.rating.choices import Choices, leading_directions
from goeswith.models.rating.gibbs import USER_CONSTANT, Chain
from goeswith.models.rating.moods import Moods, _draw_path
from goeswith.models.rating.pairs import Pairs

FILMS = gw.datasets.films()
TRAIN, TEST = (part.rows.drop("basket") for part in gw.split(FILMS, by="random"))


def rmse(predicted):
    return ((predicted["prediction"] - predicted["rating"]) ** 2).mean() ** 0.5


@pytest.fixture(scope="module")
def model():
    return gw.BayesianMF(factors=12, sweeps=80).fit(TRAIN)


def test_a_vector_is_drawn_from_its_exact_conditional():
    random, copies, rated = np.random.default_rng(0), 4000, 11
    values = random.normal(size=rated)
    users, items = np.indices((copies, rated)).reshape(2, -1)
    ratings = Sparse.from_entries(users, items, values[items], (copies, rated))
    chain = Chain(ratings, None, (np.zeros((copies, 1), np.float32), np.zeros((rated, 1), np.float32)), 2, random)
    chain.items.vectors[:, 1:], chain.items.weights[:] = random.normal(size=(rated, 3)), random.uniform(0.5, 2, rated)
    chain.users.precisions[:] = 3
    for _ in range(60):
        errors = chain.users.draw_vectors(chain.items, 1.5, np.full((copies, 4), 0.2, np.float32))

    design, weights = np.delete(chain.items.vectors, USER_CONSTANT, axis=1), 1.5 * chain.items.weights
    covariance = np.linalg.inv(design.T * weights @ design + 3 * np.eye(3))
    mean = covariance @ (design.T * weights @ (values - chain.items.vectors[:, USER_CONSTANT]) + 3 * 0.2)
    drawn = np.delete(chain.users.vectors, USER_CONSTANT, axis=1)
    assert drawn.mean(axis=0) == pytest.approx(mean, abs=0.015)
    assert np.cov(drawn.T) == pytest.approx(covariance, abs=0.005)
    residuals = values - chain.users.vectors @ chain.items.vectors.T
    assert np.allclose(chain.users.residuals, residuals.ravel(), atol=1e-4)
    assert np.allclose(errors, residuals**2 @ chain.items.weights, rtol=1e-3)


def test_a_mood_is_drawn_from_the_gaussian_process_posterior():
    random, copies, strength = np.random.default_rng(0), 20_000, 0.7
    times, seen, precisions = np.array([0, 0, 0.4, 1.5]), np.array([1, 0.5, -1, 2]), np.array([1, 2, 0.5, 3])
    decays = np.exp(-np.diff(times, prepend=-np.inf))
    path = random.standard_normal(4 * copies, np.float32)
    tiled = (np.tile(column, copies).astype(np.float32) for column in (decays, seen, precisions))
    _draw_path(*tiled, strength, *np.empty((2, len(path))), path)

    prior = np.exp(-np.abs(np.subtract.outer(times, times)))
    gain = strength * prior @ np.linalg.inv(strength**2 * prior + np.diag(1 / precisions))
    assert path.reshape(-1, 4).mean(axis=0) == pytest.approx(gain @ seen, abs=0.02)
    assert np.cov(path.reshape(-1, 4).T) == pytest.approx(prior - strength * gain @ prior, abs=0.02)


def test_a_mood_between_ratings_is_the_gaussian_process_mean():
    seconds, levels, asked = np.array([0, 40, 100]), np.array([1, -2, 0.5]), np.array([-20, 0, 10, 70, 100, 130])
    moods = Moods(np.array([0, 3]), seconds * 10**6, np.vstack([levels, np.zeros((2, 3))]).astype(np.float32), 0)
    near = np.exp(-np.abs(np.subtract.outer(asked, seconds)) / 30)
    expected = near @ np.linalg.solve(np.exp(-np.abs(np.subtract.outer(seconds, seconds)) / 30), levels)
    assert moods.at(Pairs(*np.zeros((2, 6), np.int32), asked * 10**6)) == pytest.approx(expected)


def test_features_are_orthonormal_and_the_same_for_a_new_row():
    ratings = FILMS.matrix("user", "rating")
    choices, features = Choices.fit(ratings, leading_directions(ratings, 10, np.random.default_rng(0))[0])
    assert features.T @ features == pytest.approx(np.eye(13), abs=1e-3)
    assert choices.features(ratings.take(np.array([7])))[0] == pytest.approx(features[7], abs=1e-6)


@pytest.mark.parametrize("left_out", ["choices", "moods"])
def test_choices_and_moods_each_help(model, left_out):
    assert rmse(model.predict(TEST)) < rmse(model.clone(**{left_out: False}).fit(TRAIN).predict(TEST)) - 0.005


def test_gaps_in_the_times_lose_only_their_own_help(model):
    gappy = [part.with_columns(pl.when(pl.row_index() % 3 > 0).then("time")) for part in (TRAIN, TEST)]
    assert rmse(model.predict(TEST)) < rmse(model.clone().fit(gappy[0]).predict(gappy[1]))
    assert rmse(model.clone().fit(gappy[0]).predict(gappy[1])) < rmse(model.predict(TEST.drop("time")))


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_their_share(model, level):
    predicted = model.predict(TEST, level)
    assert predicted["prediction"].is_between(predicted["low"], predicted["high"]).all()
    assert predicted["rating"].is_between(predicted["low"], predicted["high"]).mean() == pytest.approx(level, abs=0.04)


def test_intervals_cover_their_share_with_fewer_ratings_than_factors():
    train, test = gw.split(gw.datasets.films(users=120).rows.select("user", "item", "rating"), by="stratified")
    predicted = gw.BayesianMF().fit(train).predict(test)
    assert 0.86 < predicted["rating"].is_between(predicted["low"], predicted["high"]).mean() < 0.94


def test_wide_intervals_go_with_large_errors(model):
    predicted = model.predict(TEST, 0.2).sort(pl.col("high") - pl.col("low"))
    assert rmse(predicted.head(1000)) < 0.85 * rmse(predicted.tail(1000))


def test_a_new_user_is_treated_much_as_a_known_one_with_the_same_ratings(model):
    known = model.recommend(1, k=300).sort("item")["score"]
    new = model.complete(dict(TRAIN.filter(user=1)["item", "rating"].rows()), k=300).sort("item")["score"]
    assert np.corrcoef(known, new)[0, 1] > 0.95


def test_a_contribution_is_the_slope_times_the_surprise(model):
    own = dict(TRAIN.filter(user=1)["item", "rating"].rows()[:8])
    item, changed = model.complete(own, k=150)["item"][-1], next(iter(own))
    low, high = (own | {changed: stars} for stars in (1, 5))
    scores = [model.complete(ratings, among=[item])["score"][0] for ratings in (low, high)]
    parts = [dict(model.explain(item, items=ratings).rows())[changed] for ratings in (low, high)]
    assert parts[1] - parts[0] == pytest.approx(scores[1] - scores[0], abs=1e-4)


def test_one_sweep_is_enough_to_answer():
    assert gw.BayesianMF(factors=1, sweeps=1).fit(TRAIN).predict(TEST)["prediction"].is_finite().all()

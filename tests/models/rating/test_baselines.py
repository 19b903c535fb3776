import numpy as np
import polars as pl
import pytest

import goeswith as gw

FILMS = gw.datasets.films(users=60)


def test_biases_are_the_ridge_regression_on_users_and_items():
    ratings = FILMS.column("rating")
    design = np.hstack([np.eye(FILMS.n_users)[FILMS.column("user")], np.eye(FILMS.n_items)[FILMS.column("item")]])
    offsets = np.linalg.solve(design.T @ design + 7 * np.eye(design.shape[1]), design.T @ (ratings - ratings.mean()))
    predicted = gw.Biases(shrinkage=7).fit(FILMS).predict(FILMS)["prediction"].to_numpy()
    assert predicted == pytest.approx(np.clip(ratings.mean() + design @ offsets, 1, 5), abs=1e-3)


def test_the_learned_shrinkage_is_the_ratio_of_the_variances():
    random = np.random.default_rng(0)
    users, items = random.integers(2000, size=(2, 30_000))
    ratings = random.normal(0, 1, 2000)[users] + random.normal(0, 0.25, 2000)[items] + random.normal(0, 1, 30_000)
    offsets = gw.Biases().fit(pl.DataFrame({"user": users, "item": items, "rating": ratings})).offsets
    assert (offsets.user_shrinkage, offsets.item_shrinkage) == pytest.approx((1, 16), rel=0.15)


def test_a_new_user_is_treated_as_a_known_one_with_the_same_ratings():
    model, own = gw.Biases().fit(FILMS), dict(FILMS.rows.filter(user=1)["item", "rating"].rows())
    assert model.complete(own)["score"].to_list() == pytest.approx(model.recommend(1)["score"].to_list(), abs=1e-2)


def test_random_ratings_keep_the_shares_and_follow_the_seed():
    rows = FILMS.rows
    asked = rows.select("user").unique().join(rows.select("item").unique(), how="cross")
    first, second = (gw.RandomRating(seed).fit(FILMS).predict(asked)["prediction"] for seed in (0, 1))
    for stars in range(1, 6):
        assert (first == stars).mean() == pytest.approx((rows["rating"] == stars).mean(), abs=0.015)
    assert (first == second).mean() < 0.4

import numpy as np
import polars as pl
import pytest

import goeswith as gw


def random_ratings(users, items, rows):
    """Continuous ratings, so that no two similarities tie."""
    random = np.random.default_rng(0)
    popularity = 1 / np.arange(3, items + 3)
    item = random.choice(items, rows, p=popularity / popularity.sum())
    columns = {"user": random.integers(users, size=rows), "item": item, "rating": random.uniform(1, 5, rows)}
    return gw.read(pl.DataFrame(columns))


def oracle(model, data):
    """Every similarity and every prediction, from the definitions. NaN is a pair with no neighbour."""
    ratings = np.full((data.n_users, data.n_items), np.nan)
    ratings[data.column("user"), data.column("item")] = data.column("rating")
    center = np.full_like(ratings, model.scale.mean)
    if model.center == "biases":
        center += model.scale.spread * np.add.outer(model.offsets.users[:-1], model.offsets.items[:-1])
    rated = ~np.isnan(ratings)
    compared = np.where(rated, ratings - center * (model.center == "biases"), 0)
    common, squares = rated.T @ rated.astype(float), (compared**2).T @ rated
    similar = compared.T @ compared / np.sqrt(squares * squares.T + 1e-30)
    if model.shrinkage:
        similar *= (common - 1) / (common - 1 + model.shrinkage)
    similar[(common < model.min_common) | np.eye(data.n_items, dtype=bool)] = 0
    predictions, kept = np.full_like(ratings, np.nan), []
    for item, row in enumerate(similar):
        nearest = np.argsort(-row)[: min((row > 0).sum(), model.neighbors or len(row))]
        kept += list(row[nearest])
        for user in range(data.n_users):
            if len(voters := nearest[rated[user, nearest]][: model.k]):
                weights = row[voters] if model.weights == "similarity" else np.ones(len(voters))
                shift = weights @ (ratings - center)[user, voters] / (weights.sum() + model.damping)
                predictions[user, item] = center[user, item] + shift
    return kept, np.clip(predictions, model.scale.low, model.scale.high)


@pytest.mark.parametrize("shape", [(60, 80, 1500), (150, 300, 900)], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    "model",
    [gw.RatingKNN(), gw.RatingKNN(k=3, neighbors=10, shrinkage=5, min_common=3), gw.RatingKNN.textbook(min_common=3)],
    ids=repr,
)
def test_it_matches_the_definition(model, shape):
    data = random_ratings(*shape)
    kept, expected = oracle(model.fit(data), data)
    assert model.nearest.values == pytest.approx(kept, abs=1e-5)
    asked = pl.DataFrame({"user": model.users.labels}).join(pl.DataFrame({"item": model.items.labels}), how="cross")
    predicted, covered = model.predict(asked.sort("user", "item")), ~np.isnan(expected.ravel())
    assert predicted["source"].to_list() == np.where(covered, "model", "biases").tolist()
    assert predicted["prediction"].to_numpy()[covered] == pytest.approx(expected.ravel()[covered], abs=1e-4)


def test_the_neighbours_add_up_to_the_prediction():
    films = gw.datasets.films(users=200)
    model = gw.RatingKNN(k=4).fit(films)
    asked = model.recommend(7, k=100).tail(1)
    reasons = model.explain(asked["item"][0], user=7)
    shift = model.predict(asked)["prediction"] - gw.Biases().fit(films).predict(asked)["prediction"]
    assert len(reasons) == 4
    assert reasons["contribution"].sum() == pytest.approx(shift[0], abs=1e-5)


def test_keeping_every_neighbour_is_refused_when_they_cannot_fit(monkeypatch):
    monkeypatch.setenv("GOESWITH_MEMORY_MB", "50")
    rows = pl.DataFrame({"user": np.repeat([1, 2], 20_000), "item": np.tile(np.arange(20_000), 2), "rating": 3})
    with pytest.raises(gw.LimitError, match="Lower neighbors"):
        gw.RatingKNN(neighbors=None).fit(rows)

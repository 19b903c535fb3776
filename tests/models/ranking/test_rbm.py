import tracemalloc

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import goeswith as gw
from goeswith.core.sparse import Sparse
from goeswith.models.ranking.boltzmann import Machine, Trainer

FILMS = gw.datasets.films()


@pytest.fixture(scope="module")
def model():
    return gw.RBM(hidden=20, epochs=30, batch_size=50).fit(FILMS)


def reconstruction(model, visible):
    return expit(expit(visible @ model.weights + model.hidden_bias) @ model.weights.T + model.item_bias)


def test_scores_are_the_mean_field_reconstruction(model):
    expected = reconstruction(model, model.histories.to_scipy().toarray())
    np.testing.assert_allclose(model.scores(model.histories, None), expected, rtol=1e-4)


def test_a_step_follows_the_gradient_of_dense_contrastive_divergence():
    random = np.random.default_rng(0)
    visible = (random.random((400_003, 12)) < np.linspace(0.5, 0.05, 12)).astype(np.float32)
    rows = Sparse.from_entries(*visible.nonzero(), np.ones(int(visible.sum())), visible.shape)
    machine = Machine.start(rows, 5, random)
    machine.weights[:, :5] = before = random.normal(0, 0.7, (12, 5))
    hidden = expit(visible @ before)
    dream = expit((random.random(hidden.shape) < hidden) @ before.T + machine.item_bias)
    gradient = (visible.T @ (hidden - 0.5) - dream.T @ (expit(dream @ before) - 0.5)) / len(visible) - 0.01 * before

    error = Trainer(machine, 0.01, random).step(rows, rate=0.01)

    assert error == pytest.approx(((visible - dream) ** 2).sum(), rel=0.01)
    expected = 0.01 * gradient / np.sqrt((gradient**2).mean(axis=1, keepdims=True))
    np.testing.assert_allclose(machine.weights[:, :5] - before, expected, atol=0.002)
    assert not machine.weights[:, 5:].any()


def test_history_has_every_epoch_and_shows_learning(model):
    history = model.history
    assert history["epoch"].to_list() == list(range(1, 31))
    assert history["reconstruction_error"][-1] < history["reconstruction_error"][0]
    assert history["validation_ndcg"].is_between(0.05, 1).all()
    assert len(model.plot().to_dict()["hconcat"]) == 2


def test_without_validation_there_is_no_ndcg_and_no_stopping():
    model = gw.RBM(hidden=4, epochs=2, validation=0).fit(FILMS)
    assert model.history["validation_ndcg"].to_list() == [None, None]
    assert len(model.plot().to_dict()["hconcat"]) == 1
    with pytest.raises(gw.InputError, match="patience needs validation"):
        model.clone(patience=1).fit(FILMS)


def test_stopping_early_keeps_the_best_epoch():
    stopped, later = (gw.RBM(hidden=20, epochs=200, patience=patience).fit(FILMS) for patience in (2, 3))
    assert stopped.kept_epoch == stopped.history["validation_ndcg"].arg_max() + 1
    assert len(stopped.history) == stopped.kept_epoch + 2 < 200
    assert (stopped.weights == later.weights).all() == (stopped.kept_epoch == later.kept_epoch)


def test_hidden_units_list_their_heaviest_items(model):
    units = model.hidden_units(k=3)
    assert units.shape == (60, 5)
    for unit in (0, 19):
        heaviest = np.argsort(-model.weights[:, unit])[:3]
        assert units.filter(unit=unit)["item"].to_list() == model.items.take(heaviest).to_list()


def test_ratings_are_scaled_to_the_unit_range():
    model = gw.RBM(hidden=8, epochs=3, visible="rating").fit(FILMS)
    first, second, third = model.items.labels[:3]
    visible = np.zeros(FILMS.n_items)
    visible[:3] = 0.2, 0.8, 1
    scored = model.complete({first: 1, second: 4, third: 99})
    assert scored["score"].to_list() == pytest.approx(np.sort(reconstruction(model, visible)[3:])[::-1][:10], 1e-4)
    assert model.complete([first]).equals(model.complete({first: model.rating_scale[2]}))
    with pytest.raises(gw.InputError, match="rating"):
        model.fit([["a", "b"]])


def test_the_seed_alone_fixes_the_model(threads):
    fits = []
    for count, seed in ((1, 0), (3, 0), (1, 1)):
        threads(count)
        fits.append(gw.RBM(hidden=600, epochs=2, seed=seed).fit(FILMS).weights)
    assert (fits[0] == fits[1]).all()
    assert (fits[0] != fits[2]).any()


def test_a_wild_learning_rate_gives_finite_scores():
    assert gw.RBM(hidden=64, epochs=5, learning_rate=10).fit(FILMS).recommend()["score"].is_finite().all()


def test_users_by_items_is_never_held(model):
    users = np.repeat(np.arange(10_000), 4)
    data = gw.read(pl.DataFrame({"user": users, "item": np.random.default_rng(0).integers(10_000, size=len(users))}))
    tracemalloc.start()
    try:
        gw.RBM(hidden=8, epochs=1).fit(data)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < data.n_users * data.n_items / 2


def test_it_beats_popularity_on_movielens(real_data):
    columns = {"sep": "\t", "header": False, "user": 0, "item": 1}
    train, test = (gw.read(real_data / "ml-100k" / name, **columns) for name in ("u1.base", "u1.test"))
    ndcg = gw.evaluate([gw.RBM(hidden=64, epochs=40)], train, test).filter(pl.col("metric").str.starts_with("ndcg"))
    assert ndcg.filter(pl.col("model").str.starts_with("RBM"))["value"].item() > 0.48

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import goeswith as gw


def tastes(users, items):
    random = np.random.default_rng(0)
    liking = random.standard_normal((users, 4)) @ random.standard_normal((4, items))
    has = liking + random.standard_normal(liking.shape) > 2
    has[np.arange(users), np.arange(users) % items] = True
    return has.astype(float), gw.read([np.flatnonzero(row).tolist() for row in has])


HAS, DATA = tastes(150, 60)


def exact_step(has, fixed, alpha, penalty):
    weighted = [fixed.T * np.where(row, alpha, 1) for row in has]
    ridge = penalty * np.eye(fixed.shape[1])
    return np.array([np.linalg.solve(w @ fixed + ridge, w @ row) for w, row in zip(weighted, has, strict=True)])


def loss(items, alpha, penalty):
    users = exact_step(HAS, items, alpha, penalty)
    errors = np.where(HAS, alpha, 1) * (HAS - users @ items.T) ** 2
    return errors.sum() + penalty * ((users**2).sum() + (items**2).sum())


@pytest.mark.parametrize(("factors", "alpha"), [(1, 1), (5, 4), (16, 40), (20, 0.5)])
def test_users_are_the_exact_least_squares_solution(factors, alpha):
    model = gw.ALS(factors, 2.0, alpha).fit(DATA)
    items = model.item_factors.astype(float)
    users = exact_step(HAS, items, alpha, 2.0)
    np.testing.assert_allclose(model.user_factors, users, atol=1e-3)
    np.testing.assert_allclose(model.scores(model.histories, None), users @ items.T, atol=1e-3)


@pytest.mark.parametrize("alpha", [1, 4, 20])
def test_it_gets_as_low_a_loss_as_exact_alternation(alpha):
    items = np.random.default_rng(0).normal(0, 0.1, (60, 4))
    for _ in range(15):
        items = exact_step(HAS.T, exact_step(HAS, items, alpha, 3), alpha, 3)
    fitted = gw.ALS(4, 3, alpha, iterations=15).fit(DATA).item_factors.astype(float)
    assert loss(fitted, alpha, 3) < 1.01 * loss(items, alpha, 3)


def test_the_reasons_add_up_to_the_score():
    model = gw.ALS(8).fit(DATA)
    item, score = model.recommend(3, k=1).select("item", "score").row(0)
    assert model.explain(item, user=3)["contribution"].sum() == pytest.approx(score, 1e-3)


@pytest.mark.parametrize("regularization", [0, 1e9])
def test_extreme_penalties_give_finite_scores(regularization):
    assert gw.ALS(100, regularization, iterations=30).fit(DATA).recommend()["score"].is_finite().all()


def test_the_seed_alone_fixes_the_model(threads):
    _, data = tastes(3000, 300)
    fits = []
    for count, seed in ((1, 0), (3, 0), (1, 1)):
        threads(count)
        with threadpool_limits(count, "blas"):
            fits.append(gw.ALS(64, iterations=2, seed=seed).fit(data).item_factors)
    assert (fits[0] == fits[1]).all()
    assert (fits[0] != fits[2]).any()


def test_too_many_factors_are_refused():
    with pytest.raises(gw.LimitError, match="Lower factors"):
        gw.ALS(10**7).fit(DATA)

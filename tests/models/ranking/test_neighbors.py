import numpy as np
import polars as pl
import pytest

import goeswith as gw

HAS = (np.random.default_rng(0).random((200, 90)) < np.linspace(0.3, 0.02, 90)).astype(float)
HAS = HAS[HAS.any(axis=1)][:, HAS.any(axis=0)]
ROWS = pl.DataFrame(dict(zip(("user", "item"), np.nonzero(HAS), strict=True)))
TOTALS, SIZES, COUNTS = HAS.sum(axis=0), HAS.sum(axis=1), HAS.T @ HAS


def bm25():
    lengths = 0.25 + 0.75 * TOTALS / TOTALS.mean()
    weighted = HAS * np.log((len(TOTALS) + 1) / (SIZES[:, None] + 0.5)) * 2.2 / (1.2 * lengths + 1)
    return weighted.T @ weighted


CASES = [
    (gw.ItemKNN(), COUNTS / np.sqrt(np.outer(TOTALS, TOTALS))),
    (gw.ItemKNN(shrinkage=7), COUNTS / (np.sqrt(np.outer(TOTALS, TOTALS)) + 7)),
    (gw.ItemKNN(similarity="jaccard", shrinkage=2), COUNTS / (np.add.outer(TOTALS, TOTALS) - COUNTS + 2)),
    (gw.ItemKNN(similarity="bm25"), bm25()),
    (gw.RP3beta(alpha=0.8, beta=0.3), (HAS / TOTALS).T ** 0.8 @ (HAS / SIZES[:, None]) ** 0.8 / TOTALS**0.3),
]
each_model = pytest.mark.parametrize(
    ("model", "similarities"), [pytest.param(model, s * (1 - np.eye(len(s))), id=repr(model)) for model, s in CASES]
)


@each_model
def test_weights_are_the_published_formula(model, similarities):
    assert model.clone().fit(ROWS).weights.to_scipy().toarray() == pytest.approx(similarities, rel=1e-4)


@each_model
@pytest.mark.parametrize("k", [3, 35])
def test_each_item_keeps_its_k_nearest(model, similarities, k):
    fitted = model.clone(k=k).fit(ROWS)
    weights = fitted.weights.to_scipy().toarray()
    own = weights.T if isinstance(model, gw.ItemKNN) else weights
    nearest = np.sort(similarities)[:, : -k - 1 : -1]
    assert (own > 0).sum(axis=1).max() == k
    assert np.sort(own)[:, : -k - 1 : -1] == pytest.approx(nearest, rel=1e-4)
    assert fitted.similar(60, k=3)["score"].to_list() == pytest.approx(nearest[60, :3], rel=1e-4)


@each_model
def test_reasons_add_up_to_the_score(model, similarities):
    fitted = model.clone().fit(ROWS)
    _, item, score, *_ = fitted.recommend(4, k=1).row(0)
    reasons = fitted.explain(item, user=4)
    assert reasons["contribution"].sum() == pytest.approx(score, rel=1e-5)
    assert reasons["contribution"].to_list() == pytest.approx(similarities[reasons["because"], item], rel=1e-4)


def test_a_short_list_is_filled_with_labelled_popular_items():
    model = gw.ItemKNN().fit([["tea", "pot"], ["gin"], ["gin"], ["ale"]])
    assert model.complete(["tea"]).rows() == [
        ("pot", 1, 1, "model"),
        ("gin", 0, 2, "popular"),
        ("ale", 0, 3, "popular"),
    ]


def test_a_half_life_favours_what_goes_with_recent_purchases():
    rows = [(1, "coffee", 0), (1, "tea", 50), (2, "coffee", 0), (2, "mug", 0), (3, "tea", 0), (3, "pot", 0)]
    orders = pl.DataFrame(rows, {"user": int, "item": str, "time": pl.Date}, orient="row")
    lists = gw.ItemKNN(half_life=25).fit(orders).recommend(1)
    assert lists["item"].to_list() == ["pot", "mug"]
    assert lists["score"][0] == pytest.approx(4 * lists["score"][1])


def test_too_many_neighbors_are_refused_before_allocating(monkeypatch):
    monkeypatch.setenv("GOESWITH_MEMORY_MB", "20")
    with pytest.raises(gw.LimitError, match="Lower k"):
        gw.RP3beta(k=3000).fit([[item] for item in range(3000)])


@pytest.mark.parametrize("settings", [{"k": 0}, {"similarity": "dice"}, {"shrinkage": -1}, {"half_life": 0}])
def test_bad_settings_are_named(settings):
    with pytest.raises(gw.InputError, match=next(iter(settings))):
        gw.ItemKNN(**settings)

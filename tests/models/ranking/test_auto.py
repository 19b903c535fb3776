import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import goeswith as gw
from goeswith.data.shop import shop
from goeswith.models.ranking.blend import Blend
from goeswith.models.ranking.holdout import hold_out
from goeswith.models.ranking.mixing import Pool, mix


@pytest.fixture(scope="module")
def parts():
    return gw.split(shop(4000), by="time")


@pytest.fixture(scope="module")
def auto(parts):
    return gw.Auto().fit(parts[0])


def ndcg(model, train, test, **options):
    return dict(gw.evaluate(model, train, test, **options).filter(metric="ndcg").select("model", "value").rows())


def test_the_leaderboard_puts_each_task_s_choice_first(auto):
    assert auto.validation == {"recommend": "time", "repeats": "time", "complete": "per_user"}
    for (task,), rows in auto.leaderboard.group_by("task"):
        assert rows["ndcg"].drop_nulls().is_sorted(descending=True)
        assert rows["chosen"].arg_true().to_list() == [0]
        assert rows["model"][0] == type(auto.chosen[task]).__name__
        assert {"Popular", "RP3beta", "ItemKNN", "EASE", "ALS"} <= set(rows["model"])
        assert ("BuyAgain" in rows["model"]) == (task == "repeats")


def test_it_beats_popularity_on_later_orders(auto, parts):
    for repeats in (False, True):
        values = ndcg(auto, *parts, repeats=repeats)
        assert values["Auto"] > values["Popular"]


def test_each_call_is_served_by_its_task_s_model(auto):
    for task, call in [
        ("recommend", lambda model: model.recommend(k=3)),
        ("repeats", lambda model: model.recommend(k=3, repeats=True)),
        ("complete", lambda model: model.complete(["teapot"], k=3)),
    ]:
        assert_frame_equal(call(auto).filter(source="model"), call(auto.chosen[task]).filter(source="model"))


def test_it_is_refitted_on_everything_and_saves_whole(auto, parts, tmp_path):
    assert len(auto.chosen["recommend"].users) == parts[0].n_users
    auto.save(tmp_path / "auto.gw")
    loaded = gw.load(tmp_path / "auto.gw")
    assert_frame_equal(loaded.leaderboard, auto.leaderboard)
    assert_frame_equal(loaded.recommend(repeats=True), auto.recommend(repeats=True))


def test_with_no_time_to_spend_it_tries_only_the_cheap_models(parts):
    board = gw.Auto(seconds=0).fit(parts[0]).leaderboard
    assert set(board.drop_nulls("ndcg")["model"]) - {"Blend"} == {"Popular", "BuyAgain", "RP3beta"}
    assert board.filter(model="EASE")["note"].str.contains("too long").to_list() == [True] * 3


def test_it_skips_what_will_not_fit(monkeypatch):
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"user": np.arange(9000) // 9, "item": random.integers(0, 3000, 9000)})
    monkeypatch.setenv("GOESWITH_MEMORY_MB", "24")
    board = gw.Auto(seconds=2).fit(rows).leaderboard
    assert board.filter(model="EASE")["note"].str.contains("memory").to_list() == [True]
    assert board["chosen"].sum() == 1


def test_it_follows_a_change_of_season():
    random = np.random.default_rng(0)
    days = np.arange(3000) // 10
    items = random.integers(0, 10, 3000) + 10 * (days // 75)
    orders = pl.DataFrame({"basket": np.arange(3000), "user": random.integers(0, 400, 3000), "item": items})
    model = gw.Auto().fit(orders.with_columns(time=pl.Series(days).cast(pl.Date)))
    assert (model.recommend(k=3)["item"] >= 30).mean() > 0.8


def test_too_little_data_still_gives_a_model_that_buys_again():
    orders = pl.DataFrame({"basket": [1, 1, 2, 3, 3], "user": [1, 1, 1, 2, 2], "item": ["a", "b", "b", "a", "c"]})
    model = gw.Auto().fit(orders)
    assert "too little data" in model.leaderboard["note"].item()
    assert model.recommend(1, repeats=True)["item"].to_list() == ["b", "a", "c"]


@pytest.mark.parametrize(("comes_back", "by"), [(True, "time"), (False, "per_user")])
def test_time_judges_only_where_users_come_back(comes_back, by):
    place = np.arange(2000)
    users = place % 100 if comes_back else place // 20
    items = np.random.default_rng(0).integers(0, 200, 2000)
    data = gw.read(pl.DataFrame({"user": users, "item": items, "time": pl.Series(place).cast(pl.Date)}))
    assert hold_out(data, "recommend", None, 0, thorough=False).by == by


def test_a_blend_is_the_sum_of_its_scaled_models(parts):
    blend = Blend([gw.RP3beta(half_life=30), gw.BuyAgain()], [0.3, 0.7]).fit(parts[0])
    users = np.arange(parts[0].n_users, dtype=np.int32)
    positive = [model.scores(model.histories, users).clip(0) for model in blend.members]
    first, second = (scores / np.linalg.norm(scores, axis=1, keepdims=True) for scores in positive)
    np.testing.assert_allclose(blend.scores(blend.histories, users).clip(0), 0.3 * first + 0.7 * second, rtol=1e-4)
    user, item, score, *_ = blend.recommend(k=1, repeats=True).row(0)
    assert blend.explain(item, user=user)["contribution"].sum() == pytest.approx(score, rel=1e-4)


def test_the_weights_found_on_the_pool_hold_on_the_whole_catalogue(parts):
    train, quizzes = hold_out(parts[0], "recommend", None, 0, thorough=False).folds[0]
    quiz, models = quizzes["repeats"], [gw.Popular().fit(train), gw.BuyAgain(60).fit(train), gw.ItemKNN().fit(train)]
    weights, marks = mix([Pool.gather(quiz, models, 10)], 10)
    assert marks.mean() > max(quiz.marks(quiz.served(model, 10)).mean() for model in models)
    whole = quiz.marks(quiz.served(Blend(models, weights).fit(train), 10))
    assert whole.mean() == pytest.approx(marks.mean(), abs=0.002)


def test_a_split_by_time_needs_times():
    with pytest.raises(gw.InputError, match="needs a time"):
        gw.Auto(by="time").fit([["a", "b"]])

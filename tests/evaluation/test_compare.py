import logging

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from sklearn.metrics import mean_absolute_error, ndcg_score, root_mean_squared_error

import goeswith as gw
from goeswith.data.films import films
from goeswith.data.shop import shop
from goeswith.evaluation.intervals import Bootstrap, Estimate


def rows(*pairs):
    return pl.DataFrame([pair.split() for pair in pairs], ["user", "item"], orient="row")


def figures(results, model):
    return dict(results.filter(model=model).select("metric", "value").iter_rows())


@pytest.fixture(scope="module")
def rated():
    return gw.split(films(users=150), by="per_user")


@pytest.fixture(scope="module")
def orders():
    return gw.split(shop(baskets=1_500), by="time")


@pytest.mark.parametrize("repeats", [False, True])
def test_figures_are_those_of_the_models_own_lists(orders, repeats):
    train, test = orders
    model = gw.ItemKNN().fit(train)
    had, wanted = (
        {user: set(items) for user, items in part.rows.drop_nulls("user").group_by("user").agg("item").iter_rows()}
        for part in orders
    )
    wanted = {
        user: new for user, items in wanted.items() if (new := items if repeats else items - had.get(user, set()))
    }
    lists = model.recommend(list(wanted), k=5, repeats=repeats)
    catalogue = sorted({*train.rows["item"], *test.rows["item"]})
    scores = {(user, item): 1 / rank for user, item, rank in lists.select("user", "item", "rank").iter_rows()}
    relevant = [[item in wanted[user] for item in catalogue] for user in wanted]
    ranked = [[scores.get((user, item), 0) for item in catalogue] for user in wanted]
    shares = dict(train.rows.group_by("item").agg(pl.len() / train.n_baskets).iter_rows())

    results = gw.evaluate(model, train, test, k=5, repeats=repeats)
    ours = figures(results, "ItemKNN")
    assert ours["ndcg"] == pytest.approx(ndcg_score(relevant, ranked, k=5))
    assert ours["coverage"] == pytest.approx(lists["item"].n_unique() / train.n_items)
    assert ours["novelty"] == pytest.approx(np.mean([-np.log2(shares[item]) for item in lists["item"]]))
    assert ours["fallback"] == pytest.approx((lists["source"] != "model").mean())
    assert (ours["users"], ours["guest_rows"]) == (len(wanted), test.rows["user"].null_count())
    baselines = ["Popular", "BuyAgain"] if repeats else ["Popular"]
    assert results["model"].unique(maintain_order=True).to_list() == ["ItemKNN", *baselines]
    assert ours["gain"] == pytest.approx(ours["ndcg"] - max(figures(results, name)["ndcg"] for name in baselines))
    assert results.columns == ["model", "metric", "value", "low", "high"]
    assert results["value"].is_between(results["low"], results["high"]).all()


def test_whatever_is_cold_or_left_out_is_counted(caplog):
    train, test = rows("1 a", "1 b", "2 a", "3 a", "4 b"), rows("2 b", "2 new", "3 a", "9 a")
    with caplog.at_level(logging.INFO, "goeswith"):
        ours = figures(gw.evaluate([], train, test, k=5), "Popular")
    assert (ours["precision"], ours["recall"], ours["fallback"]) == (0.2, 0.75, 0.5)
    counts = {"users": 2, "skipped_users": 3, "cold_users": 1, "cold_items": 1, "repeated_rows": 1}
    assert counts.items() <= ours.items()
    assert len(caplog.messages) == 4
    skipping = figures(gw.evaluate([], train, test, k=5, cold="skip"), "Popular")
    assert (skipping["recall"], skipping["users"], skipping["cold_users"]) == (0.5, 1, 1)


def test_held_out_baskets_are_completed():
    train, test = gw.split([["a", "b"], ["c", "d"], ["e", "f"]] * 20, by="basket")
    results = gw.evaluate(gw.ItemKNN(), train, test, k=1)
    assert figures(results, "ItemKNN")["recall"] == 1
    assert figures(results, "Popular")["recall"] < 0.5


def test_models_are_named_and_left_as_they_were(rated):
    models = [gw.ItemKNN(k=5), gw.ItemKNN(k=7), gw.ItemKNN(k=7), gw.Popular()]
    names = gw.evaluate(models, *rated)["model"].unique(maintain_order=True).to_list()
    assert names == ["ItemKNN(k=5)", "ItemKNN(k=7)", "ItemKNN(k=7) #3", "Popular"]
    assert not any(model.fitted for model in models)
    assert set(gw.evaluate({"Popular": models[0]}, *rated)["model"]) == {"Popular", "Popular (baseline)"}


def test_a_fitted_model_is_used_unless_it_has_seen_the_answers(rated):
    train, test = rated
    fresh = gw.evaluate(gw.ItemKNN(), train, test)
    assert_frame_equal(gw.evaluate(gw.ItemKNN().fit(films(users=150)), train, test), fresh)
    on_less = gw.ItemKNN().fit(train.where(pl.col("rating") > 4))
    assert figures(gw.evaluate(on_less, train, test), "ItemKNN")["ndcg"] != figures(fresh, "ItemKNN")["ndcg"]


def test_a_model_that_has_seen_only_repeats_is_fitted_again():
    rows = pl.DataFrame({"basket": [1, 1, 2], "user": 1, "item": ["a", "b", "b"]})
    results = gw.evaluate(gw.BuyAgain().fit(rows), rows[:2], rows[2:], k=1, repeats=True)
    assert_frame_equal(results, gw.evaluate(gw.BuyAgain(), rows[:2], rows[2:], k=1, repeats=True))


def test_folds_are_averaged():
    folds = gw.folds(films(users=60), n=3)
    each = [figures(gw.evaluate(gw.Biases(), *fold), "Biases")["rmse"] for fold in folds]
    assert figures(gw.evaluate(gw.Biases(), folds), "Biases")["rmse"] == pytest.approx(np.mean(each))


def test_rating_errors_agree_with_scikit_learn():
    train, test = gw.split(films(users=150), by="time")
    model = gw.RatingKNN().fit(train)
    predicted, results = model.predict(test), gw.evaluate(model, train, test)
    ours = figures(results, "RatingKNN")
    assert ours["rmse"] == pytest.approx(root_mean_squared_error(predicted["rating"], predicted["prediction"]))
    assert ours["mae"] == pytest.approx(mean_absolute_error(predicted["rating"], predicted["prediction"]))
    assert ours["fallback"] == pytest.approx((predicted["source"] != "model").mean())
    assert ours["gain"] == pytest.approx(figures(results, "Biases")["rmse"] - ours["rmse"])
    assert ours["cold_users"] == len(set(test.rows["user"]) - set(train.rows["user"]))
    assert set(results["model"]) == {"RatingKNN", "RandomRating", "Biases"}


def test_each_kind_of_model_gets_its_own_metrics_unless_the_task_says(rated):
    both = gw.evaluate([gw.Biases(), gw.ItemKNN()], *rated)
    assert set(both.filter(metric="ndcg")["model"]) == {"ItemKNN", "Popular"}
    assert set(both.filter(metric="rmse")["model"]) == {"Biases", "RandomRating"}
    assert "ndcg" in figures(gw.evaluate(gw.Biases(), *rated, task="ranking"), "Biases")


@pytest.mark.parametrize("users", [300, 20_000])
def test_intervals_agree_with_the_normal_theory(users):
    values = np.random.default_rng(0).normal(size=users)
    _, low, high = Estimate.of(Bootstrap(users, seed=0).means(values))
    assert (low, high) == pytest.approx(
        stats.norm.interval(0.95, values.mean(), stats.sem(values)), abs=0.3 * stats.sem(values)
    )


def test_the_interval_of_coverage_is_about_as_wide_as_new_users_make_it():
    random = np.random.default_rng(0)
    samples = [np.minimum(random.zipf(1.3, (300, 5)), 5_000) - 1 for _ in range(200)]
    low, high = np.quantile([len(np.unique(lists)) / 5_000 for lists in samples], [0.025, 0.975])
    estimate = Bootstrap(300, seed=0).coverage(samples[0], 5_000)
    assert estimate.value == len(np.unique(samples[0])) / 5_000
    assert estimate.high - estimate.low == pytest.approx(high - low, rel=0.4)


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ("EASE", {}, "takes ranking and rating models"),
        (gw.Popular, {}, "takes ranking and rating models"),
        ([], {"k": 0}, "k must be"),
        ([], {"repeats": "yes"}, "repeats must be"),
        ([], {"test": None}, "needs train and test"),
        ([], {"test": rows("1 a")}, "already had"),
        ([], {"test": rows("9 a"), "cold": "skip"}, "No test user"),
        (gw.Popular(), {"task": "rating"}, "does not predict ratings"),
        (gw.Biases(), {}, "test data has none"),
    ],
)
def test_bad_arguments_are_named(models, options, message):
    with pytest.raises(gw.InputError, match=message):
        gw.evaluate(models, rows("1 a", "2 b"), **{"test": rows("1 b")} | options)


def test_the_baselines_reach_the_published_figures_on_movielens(real_data):
    columns = ["user", "item", "rating", "stamp"]
    train, test = (
        pl.read_csv(real_data / "ml-100k" / name, separator="\t", has_header=False, new_columns=columns).drop("stamp")
        for name in ("u1.base", "u1.test")
    )
    results = gw.evaluate([gw.Popular(), gw.Biases()], train, test)
    assert figures(results, "Popular")["ndcg"] == pytest.approx(0.326, abs=0.001)
    assert figures(results, "RandomRating")["rmse"] == pytest.approx(1.6, abs=0.03)

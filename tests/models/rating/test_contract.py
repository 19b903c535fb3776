"""What every rating model promises."""

import pickle
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import goeswith as gw

MAKERS = {
    "RandomRating": gw.RandomRating,
    "Biases": gw.Biases,
    "RatingKNN": gw.RatingKNN,
    "textbook": gw.RatingKNN.textbook,
    "RatingRBM": lambda: gw.RatingRBM(hidden=31),
    "BayesianMF": lambda: gw.BayesianMF(factors=8, sweeps=50),
    "AutoRating": lambda: gw.AutoRating([gw.BayesianMF(factors=2, sweeps=20), gw.RatingKNN()]),
}
LEARNERS = ["RatingKNN", "RatingRBM", "BayesianMF", "AutoRating"]
FILMS = gw.datasets.films(users=400).rows.drop("basket")
TRAIN, TEST = FILMS.filter(pl.row_index() % 5 > 0), FILMS.filter(pl.row_index() % 5 == 0)
GENRES = dict(FILMS.select("item", "category").rows())
ORBIT = "The Last Orbit"


def ratings(*rows):
    return pl.DataFrame(rows, ["user", "item", "rating"], orient="row")


def rmse(predicted):
    return ((predicted["prediction"] - predicted["rating"]) ** 2).mean() ** 0.5


@pytest.fixture(scope="module", params=MAKERS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name):
    return MAKERS[name]().fit(TRAIN)


def test_every_row_gets_a_prediction_in_its_order(model):
    asked = pl.concat([TEST, TEST.head(5)]).with_columns(remark=pl.lit("kept"))
    predicted = model.predict(asked)
    assert_frame_equal(predicted.select(asked.columns), asked)
    assert predicted["prediction"].is_between(1, 5).all()
    assert predicted["prediction"].tail(5).to_list() == pytest.approx(predicted["prediction"].head(5).to_list())
    assert model.predict(asked.clear()).schema == predicted.schema


def test_a_prediction_depends_on_neither_the_asked_ratings_nor_the_other_rows(model):
    expected = model.predict(TEST)["prediction"].to_numpy()
    for asked in (TEST.drop("rating"), TEST.with_columns(rating=1), gw.read(TEST), TEST.to_pandas(), TEST.to_arrow()):
        assert model.predict(asked)["prediction"].to_numpy() == pytest.approx(expected)
    assert model.predict(TEST[::-7])["prediction"].to_numpy() == pytest.approx(expected[::-7])


def test_columns_and_times_are_read_as_in_training(model):
    expected = model.predict(TEST)["prediction"].to_numpy()
    as_published = TEST.select(userId="user", movieId="item", timestamp=pl.col("time").dt.epoch("s"))
    zoned = TEST.with_columns(pl.col("time").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"))
    for asked in (as_published, as_published.cast(pl.String), zoned, TEST.with_columns(pl.col("item") + " ")):
        assert model.predict(asked)["prediction"].to_numpy() == pytest.approx(expected)


def test_columns_that_were_named_for_training_are_found_again():
    named = TRAIN.select(critic="user", wine="item", points="rating")
    model = gw.Biases().fit(gw.read(named, user="critic", item="wine", rating="points"))
    assert model.predict(named)["prediction"].to_list() == model.predict(TRAIN)["prediction"].to_list()


def test_the_source_names_each_fallback(name, model):
    asked = pl.DataFrame({"user": [9999, None, 1, 9999, None], "item": [ORBIT, ORBIT, "new", "new", None]})
    predicted = model.predict(asked)
    if name == "RandomRating":
        assert set(predicted["source"]) == {"random"}
        assert set(predicted["prediction"]) <= {1, 2, 3, 4, 5}
    else:
        assert predicted["source"].to_list() == ["item_mean", "item_mean", "user_mean", "global_mean", "global_mean"]
        assert predicted["prediction"][0] == pytest.approx(TRAIN.filter(item=ORBIT)["rating"].mean(), abs=0.4)
        assert predicted["prediction"][3] == pytest.approx(TRAIN["rating"].mean())


def test_a_list_holds_the_best_predictions(model):
    lists = model.recommend([3, 200], k=1000)
    assert lists.join(TRAIN, on=["user", "item"]).is_empty()
    assert lists.filter(user=3)["score"].is_sorted(descending=True)
    assert lists["score"].to_numpy() == pytest.approx(model.predict(lists)["prediction"].to_numpy(), abs=1e-4)
    assert_frame_equal(model.recommend(k=3).filter(user=200), model.recommend(200, k=3), abs_tol=1e-4)
    assert set(model.recommend("stranger")["source"]) == {"popular"}


def test_learners_beat_the_biases(name, model):
    error, baseline = rmse(model.predict(TEST)), rmse(gw.Biases().fit(TRAIN).predict(TEST))
    if name in LEARNERS:
        assert error < baseline - 0.01
    elif name == "RandomRating":
        assert error == pytest.approx(2**0.5 * TRAIN["rating"].std(), rel=0.05)
    else:
        assert error < TEST["rating"].std()


def test_a_new_user_is_served_from_a_few_ratings(name, model):
    rated = [film for film, genre in sorted(GENRES.items()) if genre in ("Horror", "Romance")][::5]

    def horror_over_romance(loved):
        lists = model.complete({film: 5 if GENRES[film] == loved else 1 for film in rated}, k=1000)
        assert len(lists) == len(model.items) - len(rated)
        assert lists["score"].is_between(1, 5).all()
        means = dict(lists.group_by(pl.col("item").replace(GENRES)).agg(pl.mean("score")).rows())
        return means["Horror"] - means["Romance"]

    swing = horror_over_romance("Horror") - horror_over_romance("Romance")
    assert swing > 0.15 or name not in LEARNERS
    assert model.complete_many([[ORBIT], [], {ORBIT: 99}], k=1)["source"].to_list() == ["model", "popular", "model"]


def test_similar_items_share_a_genre(name, model):
    films = TRAIN["item"].value_counts().sort("count", "item", descending=True)["item"][:30]
    matches = [GENRES[other] == GENRES[film] for film in films for other in model.similar(film, k=3)["item"]]
    assert len(matches) == 90
    assert np.mean(matches) > 0.35 or name not in LEARNERS  # chance is 1 in 6


def test_reasons_are_the_users_own_ratings(model):
    item, owned = model.recommend(5, k=1)["item"][0], TRAIN.filter(user=5)
    for reasons in (model.explain(item, user=5), model.explain(item, items=dict(owned["item", "rating"].rows()))):
        assert set(reasons["because"]) <= {*owned["item"], None}
        assert reasons["contribution"].is_finite().all()


def test_saving_and_pickling_keep_every_answer(model, tmp_path):
    model.save(tmp_path / "model.gw")
    for copy in (gw.load(tmp_path / "model.gw"), pickle.loads(pickle.dumps(model))):
        assert_frame_equal(copy.predict(TEST), model.predict(TEST), check_exact=True)
        assert_frame_equal(copy.recommend([1, 2]), model.recommend([1, 2]), check_exact=True)
        assert_frame_equal(copy.complete({ORBIT: 2}), model.complete({ORBIT: 2}), check_exact=True)


def test_the_thread_count_changes_nothing(name, model, threads):
    expected = model.predict(TEST)
    threads(3)
    assert_frame_equal(MAKERS[name]().fit(TRAIN).predict(TEST), expected, check_exact=True)


@pytest.mark.parametrize("learner", ["Biases", *LEARNERS])
def test_stretching_the_scale_stretches_the_error(learner):
    stretched = [part.with_columns(pl.col("rating") * 25 - 75) for part in (TRAIN, TEST)]
    error = rmse(MAKERS[learner]().fit(stretched[0]).predict(stretched[1]))
    assert error / 25 == pytest.approx(rmse(MAKERS[learner]().fit(TRAIN).predict(TEST)), rel=0.01)


@pytest.mark.parametrize("step", [0.5, 1e-6])
def test_half_stars_and_continuous_ratings(name, step):
    jitter = np.random.default_rng(0).uniform(-0.7, 0.2, len(FILMS))
    films = FILMS.with_columns(((pl.col("rating") + jitter) / step).round() * step)
    train, test = films.filter(pl.row_index() % 5 > 0), films.filter(pl.row_index() % 5 == 0)
    predicted = MAKERS[name]().fit(train).predict(test)
    assert predicted["prediction"].is_between(train["rating"].min(), train["rating"].max()).all()
    assert rmse(predicted) < rmse(gw.Biases().fit(train).predict(test)) or name not in LEARNERS


def test_very_sparse_data_is_no_worse_than_the_biases(name, model):
    train = TRAIN.gather_every(8)
    error = rmse(MAKERS[name]().fit(train).predict(TEST))
    assert error < 1.02 * rmse(gw.Biases().fit(train).predict(TEST)) or name not in LEARNERS


@pytest.mark.parametrize("learner", LEARNERS)
def test_lopsided_ratings_of_rare_items_are_not_overfitted(learner):
    random, rows = np.random.default_rng(0), 10_000
    stars = np.clip(np.round(random.normal(4.6, 1.5, rows)), 1, 5)
    users, items = (random.random((2, rows)) ** [[2], [3]] * [[5000], [1200]]).astype(int)
    noise = pl.DataFrame({"user": users, "item": items, "rating": stars})
    assert rmse(MAKERS[learner]().fit(noise[2000:]).predict(noise[:2000])) < 1.02 * stars[:2000].std()


@pytest.mark.parametrize("rating", [9, 0, -0.1])
def test_equal_ratings_predict_themselves(name, rating):
    model = MAKERS[name]().fit(TRAIN.head(1500).with_columns(rating=rating))
    assert set(model.predict(TEST)["prediction"]) == {rating}
    assert model.complete({ORBIT: 1})["score"].to_list() == pytest.approx([rating] * 10)


def test_a_blank_rating_poisons_nothing(name):
    rows = [(1, "a", 1.0), (1, "b", 2.0), (2, "a", 4.0), (2, "c", 5.0)]
    data = gw.read(ratings(*rows, (1, "c", float("nan")), (2, "b", None)))
    assert sum(data.notes.values()) == 2
    asked = ratings((1, "c", 0), (2, "b", 0))
    assert_frame_equal(MAKERS[name]().fit(data).predict(asked), MAKERS[name]().fit(ratings(*rows)).predict(asked))


def test_the_latest_rating_counts_and_ids_match_by_text(name):
    plain = ratings((1, "a", 1), (1, "a", 5))
    days = [datetime(2024, 1, day, tzinfo=UTC) for day in (2, 1, 3)]
    in_orders = ratings((1, "a", 5), (1, "a", 1), (None, "a", 2)).with_columns(
        basket=pl.row_index(), time=pl.Series(days)
    )
    for rows in (plain, in_orders):
        predicted = MAKERS[name]().fit(rows).predict(pl.DataFrame({"user": ["1"], "item": ["a"]}))
        assert predicted["prediction"].to_list() == [5]
        assert predicted["source"][0] in ("model", "biases")


def test_bad_calls_say_what_is_wrong(name, model):
    for call, message in [
        (lambda: MAKERS[name]().predict(TEST), "not fitted"),
        (lambda: MAKERS[name]().fit([["a", "b"]]), "needs a rating"),
        (lambda: MAKERS[name]().fit(gw.read(TRAIN).where(pl.col("user") < 0)), "no rows"),
        (lambda: MAKERS[name]().fit(ratings((1, "a", 1e30))), "too large"),
        (lambda: model.predict(TEST.select("item", "rating")), "user"),
        (lambda: model.predict(TEST, level=90), "level must"),
        (lambda: model.predict(7), "Cannot read"),
    ]:
        with pytest.raises(gw.InputError, match=message):
            call()


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (gw.RandomRating, {"seed": -1}),
        (gw.Biases, {"shrinkage": -1}),
        (gw.RatingKNN, {"k": 0}),
        (gw.RatingKNN, {"center": "mean"}),
        (gw.RatingRBM, {"side": "neither"}),
        (gw.BayesianMF, {"sweeps": 0}),
        (gw.BayesianMF, {"moods": "no"}),
        (gw.AutoRating, {"models": [gw.Popular()]}),
    ],
)
def test_bad_settings_are_named(kind, settings):
    with pytest.raises(gw.InputError, match=f"{next(iter(settings))} must"):
        kind(**settings)

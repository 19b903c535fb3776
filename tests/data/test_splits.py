import datetime as dt

import numpy as np
import polars as pl
import pytest

import goeswith as gw
from goeswith.data.splits import KINDS, held_out_baskets

START = dt.datetime(2024, 1, 1)


def days(numbers):
    return [None if number is None else START + dt.timedelta(days=int(number)) for number in numbers]


def ratings(rows=2_000, users=100, items=300):
    random = np.random.default_rng(0)
    pairs = random.choice(users * items, rows, replace=False)
    stars = random.choice([1, 2, 3, 4, 5], rows, p=[0.06, 0.11, 0.27, 0.34, 0.22])
    times = days(random.integers(0, 50, rows))
    return gw.read(pl.DataFrame({"user": pairs // items, "item": pairs % items, "rating": stars, "time": times}))


def orders():
    """200 baskets of 30 users and some guests. A basket's rows straddle two days, and many baskets share a day."""
    random = np.random.default_rng(0)
    rows = [
        (basket, None if basket % 10 == 0 else basket % 30, int(item), *days([basket // 8 + place % 2]))
        for basket in range(200)
        for place, item in enumerate(random.choice(40, 4, replace=False))
    ]
    return gw.read(pl.DataFrame(rows, ["basket", "user", "item", "time"], orient="row"))


def keys(data):
    return set(data.rows.select("basket", "item").iter_rows())


def values(data, role):
    return set(data.rows[role].drop_nulls())


@pytest.mark.parametrize(
    ("make", "by"), [*((ratings, by) for by in KINDS), *((orders, by) for by in KINDS if by != "stratified")]
)
def test_every_row_lands_in_one_part_and_the_seed_fixes_which(make, by):
    data = make()
    train, test = gw.split(data, by=by)
    assert keys(train) | keys(test) == keys(data)
    assert len(train) + len(test) == len(data)
    assert by == "last" or len(test) / len(data) == pytest.approx(0.2, abs=0.07)
    assert keys(gw.split(data, by=by)[1]) == keys(test)
    assert (keys(gw.split(data, by=by, seed=1)[1]) == keys(test)) == (by in ("time", "last"))


@pytest.mark.parametrize("by", ["time", "basket", "user", "per_user", "last"])
def test_baskets_stay_whole(by):
    for train, test in [gw.split(orders(), by=by), *gw.folds(orders(), by=by, n=3)]:
        assert not values(train, "basket") & values(test, "basket")
        assert by != "user" or not values(train, "user") & values(test, "user")


def test_time_holds_out_the_newest_baskets_or_rows():
    assert values(gw.split(orders(), by="time")[1], "basket") == set(range(160, 200))
    train, test = gw.split(ratings(), by="time")
    assert len(test) == 400
    assert train.rows["time"].max() <= test.rows["time"].min()


@pytest.mark.parametrize("date", ["2024-02-01", dt.date(2024, 2, 1), "2024-02-01T01:00+01:00"])
def test_time_takes_the_first_date_to_hold_out(date):
    train, test = gw.split(ratings(), by="time", test=date)
    assert train.rows["time"].max() < dt.datetime(2024, 2, 1) == test.rows["time"].min()


def test_rows_with_one_timestamp_split_the_same_way_and_undated_rows_stay_in_training():
    data = gw.read(pl.DataFrame({"user": [1, 2, 3], "item": [1, 2, 3], "time": days([0, 0, None])}))
    train, test = gw.split(data, by="time", test=1)
    assert values(test, "user") == {2}
    assert "1 rows without a time stay in training." in train.origin.remarks


def test_last_holds_out_each_users_newest():
    data = orders()
    newest = data.rows.drop_nulls("user").group_by("user").agg(pl.col("basket").max())
    assert values(gw.split(data, by="last")[1], "basket") == set(newest["basket"])
    train, test = gw.split(ratings(), by="last", test=3)
    assert set(test.rows["user"].value_counts()["count"]) == {3}
    assert train.rows.join(test.rows, "user").filter(pl.col("time") > pl.col("time_right")).is_empty()


def test_per_user_keeps_every_user_in_training():
    train, test = gw.split([["a"], ["a", "b"], list("abcdefghij")], by="per_user", test=0.9)
    assert train.rows["user"].to_list() == [0, 1, 2]
    assert len(test) == 10


@pytest.mark.parametrize("cover", [False, True])
def test_stratified_keeps_the_rating_shares(cover):
    data = ratings(100_000, users=5_000, items=20_000)
    train, test = gw.split(data, by="stratified", test=0.01, cover=cover)
    assert (len(train), len(test)) == (99_000, 1_000)
    whole, held = (np.unique(part.column("rating"), return_counts=True)[1] for part in (data, test))
    assert np.abs(held - whole / 100).max() < 1
    assert (values(test, "item") <= values(train, "item") and values(test, "user") <= values(train, "user")) == cover


def test_a_continuous_scale_is_stratified_by_quantile():
    scores = np.random.default_rng(0).exponential(size=5_000)
    data = gw.read(pl.DataFrame({"user": np.arange(5_000) // 50, "item": np.arange(5_000) % 50, "rating": scores}))
    assert np.median(gw.split(data)[1].column("rating")) == pytest.approx(np.median(scores), rel=0.01)


@pytest.mark.parametrize("by", ["basket", "user", "per_user", "random", "stratified"])
def test_folds_test_on_every_row_once(by):
    data = ratings()
    parts = gw.folds(data, by=by, n=4)
    assert sum(len(test) for _, test in parts) == len(data)
    assert set().union(*(keys(test) for _, test in parts)) == keys(data)
    assert all(keys(train) == keys(data) - keys(test) for train, test in parts)
    if by in ("per_user", "stratified"):
        role = "user" if by == "per_user" else "rating"
        counts = [np.unique(test.rows[role], return_counts=True)[1] for _, test in parts]
        assert np.ptp(counts, axis=0).max() == 1


def test_no_fold_trains_on_its_future():
    parts = gw.folds(ratings(), by="time", n=4)
    assert [(len(train), len(test)) for train, test in parts] == [(400, 400), (800, 400), (1200, 400), (1600, 400)]
    assert all(train.rows["time"].max() <= test.rows["time"].min() for train, test in parts)
    for train, test in gw.folds(ratings(), by="last", n=3):
        assert len(test) == 100
        assert train.rows.join(test.rows, "user").filter(pl.col("time") > pl.col("time_right")).is_empty()


@pytest.mark.parametrize("by_time", [False, True])
def test_whole_users_can_be_held_out_as_baskets(by_time):
    assert held_out_baskets(ratings(), by_time).sum() == 20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": "day"}, "by must be one of"),
        ({"by": "time"}, "time="),
        ({"by": "stratified"}, "rating="),
        ({"test": 0}, "test must be"),
        ({"test": 1.0}, "test must be"),
        ({"test": "2024-01-01"}, "test must be"),
        ({"by": "basket", "test": 2}, "nothing to train on"),
        ({"by": "per_user"}, "nothing to test on"),
        ({"seed": -1}, "seed must be"),
        ({"by": "basket", "cover": True}, "cover=True needs"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(gw.InputError, match=message):
        gw.split([["a"], ["b"]], **arguments)


def test_too_many_folds_are_refused():
    with pytest.raises(gw.InputError, match="Lower n"):
        gw.folds([["a"], ["b"]], by="basket")

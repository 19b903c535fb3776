import numpy as np
import polars as pl
import pytest

import goeswith as gw
from goeswith.data.ids import Ids


def test_lists_of_any_kind():
    data = gw.read([("b", "a", "a"), set(), iter(["a", None, 3]), np.array([3])])
    assert data.rows["basket", "item"].rows() == [(0, "b"), (0, "a"), (2, "a"), (2, "3"), (3, "3")]
    assert data.notes == {"empty basket": 1, "no item": 1, "item repeated in its basket": 1}


@pytest.mark.parametrize("items", [[5, 0], [-1, 7], [10**12, 1], [np.int8(3), 2.0]])
def test_whole_numbers_stay_numbers(items):
    found = gw.read([items]).rows["item"]
    assert (found.dtype, found.to_list()) == (pl.Int64, items)


@pytest.mark.parametrize(
    ("baskets", "message"), [([["a"], "bc"], "Basket 1 is 'bc'"), ([[["a"]]], "not lists"), ([[]], "no item")]
)
def test_bad_lists(baskets, message):
    with pytest.raises(gw.InputError, match=message):
        gw.read(baskets)


@pytest.fixture
def data():
    rows = [
        (1, "u", "tea", 2, "drinks"),
        (1, "u", "gin", 1, "drinks"),
        (2, "u", "tea", 1, "drinks"),
        (3, None, "mug", 1, None),
    ]
    return gw.read(pl.DataFrame(rows, ["basket", "user", "item", "quantity", "category"], orient="row"))


def test_users_by_items_counts_purchases_and_leaves_guests_out(data):
    assert data.matrix("user").to_scipy().toarray().tolist() == [[1, 0, 2]]


def test_where_forgets_what_is_left_out(data):
    kept = data.where(pl.col("item") != "tea")
    assert (kept.n_baskets, kept.n_items, kept.notes, data.n_items) == (2, 2, {"filtered out": 2}, 3)
    with pytest.raises(gw.InputError, match="no column 'rating'"):
        data.where(pl.col("rating") > 3)


def test_by_category(data):
    categories = data.by_category()
    assert categories.rows["basket", "item", "quantity"].rows() == [(1, "drinks", 3), (2, "drinks", 1)]
    assert sum(categories.notes.values()) + len(categories) == len(data)


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("timed", [True, False])
def test_repeats_keep_the_latest_row_and_the_whole_quantity(together, timed):
    rng = np.random.default_rng(0)
    for size in rng.integers(1, 80, 25):
        baskets = rng.integers(0, 6, size)
        frame = pl.DataFrame(
            {
                "basket": np.sort(baskets)[::-1] if together else baskets,
                "item": rng.integers(0, 4, size),
                "quantity": rng.integers(1, 9, size).astype(float),
                "price": np.arange(size, dtype=float),
                "time": rng.choice(np.array(["2026-03-01", "2026-03-02", "NaT"], "datetime64[us]"), size),
            }
        ).drop([] if timed else "time")
        columns, ids = {column.name: column.to_numpy(writable=True) for column in frame}, {}
        for role in ("basket", "item"):
            ids[role], columns[role] = Ids.encode(frame[role])
        data = gw.Dataset(columns, ids).merged()
        in_time = frame.sort("time", maintain_order=True) if timed else frame
        expected = in_time.group_by("basket", "item").agg(pl.sum("quantity"), pl.last("price")).sort("price")
        assert data.rows[expected.columns].rows() == expected.rows()
        assert len(data) + sum(data.notes.values()) == size

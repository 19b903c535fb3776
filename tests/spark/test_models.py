import polars as pl
import pytest
from polars.testing import assert_frame_equal

import goeswith as gw

pytest.importorskip("pyspark", reason="the spark extra is not installed")

from goeswith import spark

ORDERS = gw.datasets.shop(1500).rows.select("basket", "user", "item", "name")


@pytest.fixture(scope="module")
def orders(cluster):
    assert ORDERS["user"].has_nulls()
    return cluster.createDataFrame(ORDERS.to_arrow()).repartition(3).cache()


def collected(lists):
    return pl.DataFrame(lists.toArrow()).sort("user", "rank")


@pytest.mark.parametrize(
    "model", [gw.Popular(), gw.ItemKNN(20, "jaccard"), gw.RP3beta(), gw.EASE(user_damping=0.5)], ids=repr
)
def test_fit_gives_the_ordinary_model(orders, model, tmp_path, monkeypatch):
    monkeypatch.setattr("goeswith.spark.models._BYTES_PER_PART", 16_000)
    spark.fit(model.clone(), orders).save(tmp_path / "model.gw")
    found, expected = gw.load(tmp_path / "model.gw"), model.clone().fit(ORDERS)
    assert_frame_equal(found.recommend(k=3), expected.recommend(k=3), rel_tol=1e-3)
    assert found.item_names().equals(expected.item_names())


def test_a_model_with_no_users_takes_their_items_from_the_frame(orders):
    model = spark.fit(gw.ItemKNN(), orders, keep_users=False)
    assert model.recommend().is_empty()
    assert_frame_equal(collected(spark.recommend(model, orders)), gw.ItemKNN().fit(ORDERS).recommend())


@pytest.mark.parametrize("model", [gw.ALS(8), gw.BuyAgain()], ids=repr)
def test_any_model_recommends(orders, model):
    model, arguments = model.fit(ORDERS), {"k": 4, "repeats": True, "exclude": "gin"}
    assert_frame_equal(collected(spark.recommend(model, orders, **arguments)), model.recommend(**arguments))


def test_new_items_join_a_history_and_a_stranger_gets_popular_ones(cluster):
    model = gw.ItemKNN().fit(ORDERS)
    user, favourite = model.recommend(k=1).select("user", "item").row(0)
    frame = cluster.createDataFrame([(user, favourite), (-5, "unheard of")], "user long, item string")
    lists = collected(spark.recommend(model, frame, k=2))
    history = [*ORDERS.filter(user=user)["item"], favourite]
    assert_frame_equal(lists.filter(user=user).drop("user"), model.complete(history, k=2))
    assert lists.filter(user=-5)["source"].to_list() == ["popular"] * 2


@pytest.mark.parametrize("model", [gw.ALS(), gw.ItemKNN(half_life=9), gw.EASE(block=8)], ids=repr)
def test_what_trains_on_one_machine_says_so(orders, model):
    with pytest.raises(gw.InputError, match="one machine only"):
        spark.fit(model, orders)

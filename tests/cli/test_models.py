import polars as pl
import pytest
from polars.testing import assert_frame_equal

import goeswith as gw


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gw.datasets.shop(baskets=300).rows.write_csv("orders.csv")
    gw.datasets.films(users=40).rows.select("user", "item", "rating", "time").write_csv("ratings.csv")


@pytest.mark.parametrize(
    "options",
    [["--model", "ItemKNN(k=5, similarity=jaccard)"], ["--model", "itemknn", "--k", 5, "--similarity", "jaccard"]],
)
def test_fit_takes_settings_in_either_form(run, options):
    assert run("fit", "orders.csv", "-o", "model.gw", *options).status == 0
    assert gw.load("model.gw").settings == gw.ItemKNN(k=5, similarity="jaccard").settings


def test_recommend_gives_the_librarys_lists_with_names(run):
    model = gw.ItemKNN().fit("orders.csv")
    model.save("model.gw")
    for options, expected in (
        ([], model.recommend()),
        (["--users", 1, "nobody", "-k", 3, "--repeats"], model.recommend(["1", "nobody"], 3, repeats=True)),
        (["--items", "teapot", "gin", "--exclude", "tonic"], model.complete(["teapot", "gin"], exclude="tonic")),
        (["--similar", "teapot"], model.similar("teapot")),
    ):
        assert run("recommend", "model.gw", *options, "-o", "lists.parquet").status == 0
        assert_frame_equal(pl.read_parquet("lists.parquet").drop("name"), expected)
    result = run("recommend", "model.gw", "--user", "nobody")
    assert "does not know the user 'nobody'" in result.err
    assert "popular" in result.out


def test_predict_answers_every_row_in_its_order(run, tmp_path):
    assert run("fit", "ratings.csv", "--model", "Biases", "-o", "model.gw").status == 0
    model = gw.load("model.gw")
    pairs = pl.DataFrame({"user": ["2", "nobody", "2", None], "item": model.items.labels[0]})
    pairs.rename({"user": "userId", "item": "movieId"}).write_csv("pairs.csv", separator=";")
    result = run("predict", "model.gw", "pairs.csv", "-o", "predicted.parquet")
    assert "item_mean predicted 2 of 4 rows" in result.err
    assert pl.read_parquet("predicted.parquet")["prediction"].equals(model.predict(pairs)["prediction"])


def test_evaluate_gives_the_librarys_figures(run):
    result = run("evaluate", "orders.csv", "--model", "ItemKNN", "RP3beta", "--repeats", "-o", "figures.parquet")
    assert "Split by time" in result.err
    expected = gw.evaluate([gw.ItemKNN(), gw.RP3beta()], *gw.split("orders.csv", by="time"), repeats=True)
    assert_frame_equal(pl.read_parquet("figures.parquet"), expected)
    header, _, rmse, *_ = run("evaluate", "ratings.csv", "--model", "Biases", "--folds", 2).out.splitlines()
    assert (header.split(), rmse.split()[0]) == (["metric", "Biases", "RandomRating"], "rmse")


def test_evaluate_takes_a_saved_model_and_a_test_file(run):
    train, test = gw.split("ratings.csv")
    train.rows.drop("basket").write_csv("train.csv")
    test.rows.drop("basket").write_csv("test.csv")
    gw.Biases().fit(train).save("model.gw")
    assert (
        run("evaluate", "train.csv", "--test", "test.csv", "--model", "model.gw", "-o", "figures.parquet").status == 0
    )
    assert_frame_equal(pl.read_parquet("figures.parquet"), gw.evaluate(gw.Biases(), train, test))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit orders.csv -o orders.csv", "it is an input"),
        ("fit orders.csv -o new.gw --model SVD", "There is no model 'SVD'"),
        ("fit orders.csv -o new.gw --model EASE(3)", "Cannot read the settings"),
        ("fit orders.csv -o new.gw --model EASE --colour red", "'colour' is neither"),
        ("fit orders.csv -o new.gw --model ItemKNN --k many", "k must be"),
        ("fit orders.csv -o new.gw --model Biases", "rating"),
        ("recommend orders.csv", "not a goeswith model file"),
        ("recommend model.gw --user 1 --items tea", "Give one of"),
        ("predict model.gw ratings.csv", "cannot predict"),
        ("evaluate orders.csv --test 1.5", "test must be"),
        ("evaluate orders.csv --test 2024-13-01", "test must be"),
        ("evaluate orders.csv --test 0.1 --folds 3", "cannot go with"),
        ("evaluate orders.csv --test none.csv", "none.csv"),
    ],
)
def test_bad_input_is_one_message(run, command, message):
    gw.Popular().fit([["tea"]]).save("model.gw")
    result = run(*command.split())
    assert result.status == 2
    assert message in result.err

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import goeswith as gw


def baskets(data):
    return data.rows.group_by("basket", maintain_order=True).agg("item")["item"].to_list()


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ('a,b\n\n"c", a ,,\nb,b\n', "x.csv"),
        ("a;b;\n;;\nc;a;\nb;;", "x.csv"),
        ("a b \r\nc\t a\nb\n", "x.DAT"),
        ("Baskets of May\n\na,b\nc,a\nb\n", "x.txt"),
    ],
)
def test_basket_lines(file, text, name):
    assert baskets(gw.read(file(text, name), "baskets")) == [["a", "b"], ["c", "a"], ["b"]]


def test_basket_lines_with_a_header_and_ids(file):
    path = file("order,Item 1,Item 2\nx,a,b\ny,c,\n")
    with pytest.raises(gw.InputError, match="header=True"):
        gw.read(path, "baskets")
    assert gw.read(path, "baskets", header=True, basket=0).rows["basket"].to_list() == ["x", "x", "y"]


def test_the_lines_of_two_files_are_different_baskets(file):
    assert baskets(gw.read([file("1 2\n", "a.dat"), file("2 3\n", "b.dat")])) == [["1", "2"], ["2", "3"]]


def test_numbers_between_blanks_are_items_in_any_file(file):
    assert baskets(gw.read(file("1 2\n3\n", "a.txt"), "baskets")) == [["1", "2"], ["3"]]


@pytest.mark.parametrize(
    "text",
    [
        "a,date,c\n1,1,0\n0,0,0\n0,1,1\n",
        "order,a,date,c,Total\n1,2,1,,3\n2,,,0,0\n3,,1,1,2\nTotal,2,2,1,5\n",
        ",a,date,c\n0,True,True,False\n1,False,False,False\n2,False,True,True\n",
        "who;a;date;c;note\nAnn;x;x;;late\nBo;;;;\nCy;no;yes;yes;\n",
    ],
)
def test_onehot(file, text):
    data = gw.read(file(text), "onehot")
    assert baskets(data) == [["a", "date"], ["date", "c"]]
    assert data.notes["empty basket"] == 1


def test_onehot_frames_and_mistakes(file):
    assert baskets(gw.read(pd.DataFrame({"a": [True, False], "b": [True, True]}), "onehot")) == [["a", "b"], ["b"]]
    assert baskets(gw.read(np.eye(2), "onehot")) == [["0"], ["1"]]
    with pytest.raises(gw.InputError, match="header=False"):
        gw.read(file("0,1\n1,1\n"), "onehot")
    with pytest.raises(gw.InputError, match="line 3: 'maybe'"):
        gw.read(file("a,b\n1,1\n0,maybe\n"), "onehot")


def test_attributes(file):
    data = gw.read(file("id,age,pet,stars\n1,20,cat,1\n2,25,,2\n3,40,dog,1\n4,61.5,cat,\n"), "attributes", bins=2)
    assert baskets(data) == [
        ["age=20..25", "pet=cat", "stars=1"],
        ["age=20..25", "stars=2"],
        ["age=40..61.5", "pet=dog", "stars=1"],
        ["age=40..61.5", "pet=cat"],
    ]
    assert set(data.items["category"]) == {"age", "pet", "stars"}


@pytest.mark.parametrize("convert", [pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.table, dict])
def test_frames_keep_their_types(convert):
    data = gw.read(convert({"order": [10**12, 5, 5], "user": [7, None, None], "item": [3, 1, -2], "qty": [1, 2, 3]}))
    assert data.rows.rows() == [(10**12, 7, 3, 1), (5, None, 1, 2), (5, None, -2, 3)]
    assert data.rows.dtypes == [pl.Int64, pl.Int64, pl.Int64, pl.Float64]


def test_awkward_frames():
    mixed = pd.DataFrame({"item": [1, "a", None], "junk": [object()] * 3}, pd.Index([1, 1, 2], name="order"))
    assert baskets(gw.read(mixed)) == [["1", "a"]]
    lists = pl.DataFrame({"order": [1, 2, 3], "items": [["a", "b"], [], ["c"]]})
    assert baskets(gw.read(lists)) == baskets(gw.read(lists.drop("order"), "baskets")) == [["a", "b"], ["c"]]
    coded = pl.DataFrame({"order": [1, 1], "item": pl.Series(["b", "a"], dtype=pl.Enum(["z", "b", "a"]))})
    assert gw.read(coded).items["item"].to_list() == ["a", "b"]


def test_a_datasets_rows_read_back_the_same():
    rows = gw.datasets.shop(100).rows
    assert gw.read(rows).rows.equals(rows)


@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.coo_matrix, scipy.sparse.csc_array])
def test_sparse_matrices(kind):
    matrix = kind(np.array([[1, 0, 0, 2], [0, 0, 0, 0], [0, 0, -1, 1]]))
    data = gw.read(matrix)
    assert data.rows.select("basket", "item", "quantity").rows() == [(0, 0, 1), (0, 3, 2), (2, 3, 1)]
    assert data.notes == {"quantity of zero or less": 1}
    assert gw.read(matrix, rating=True).rows["rating"].to_list() == [1, 2, -1, 1]
    assert baskets(gw.read(matrix > 0)) == [[0, 3], [3]]


@pytest.mark.parametrize(
    "source", [None, 3, [], ["tea", "mug"], "missing.csv", b"a,b", {"order": [1], "item": [1, 2]}, ""]
)
def test_what_is_no_data_is_refused(source):
    with pytest.raises(gw.InputError):
        gw.read(source)

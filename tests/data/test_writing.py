import csv
import json

import openpyxl
import polars as pl
import pytest

import goeswith as gw

FRAME = pl.DataFrame(
    {"items": [["=1+1", "tea"], ["mug"]], "@item": ["{=A1}", "-3"], "id": [2**60, 1], "lift": [-1.5, float("inf")]}
).with_columns(pl.col("items").cast(pl.List(pl.Enum(["=1+1", "mug", "tea"]))))


def test_csv_has_readable_lists_and_no_formula(tmp_path):
    gw.write(FRAME, tmp_path / "a.CSV")
    assert list(csv.reader((tmp_path / "a.CSV").read_text().splitlines())) == [
        ["items", "'@item", "id", "lift"],
        ["'=1+1 + tea", "{=A1}", str(2**60), "-1.5"],
        ["mug", "-3", "1", "inf"],
    ]


def test_xlsx_keeps_text_as_text_and_long_ids_whole(tmp_path):
    gw.write(FRAME, tmp_path / "a.xlsx")
    first = openpyxl.load_workbook(tmp_path / "a.xlsx").active[2]
    assert [cell.value for cell in first] == ["=1+1 + tea", "{=A1}", str(2**60), -1.5]
    assert [cell.data_type for cell in first] == ["s", "s", "s", "n"]


def test_parquet_and_json_keep_lists(tmp_path):
    gw.write(FRAME, tmp_path / "a.parquet")
    gw.write(FRAME, tmp_path / "a.json")
    assert pl.read_parquet(tmp_path / "a.parquet").equals(FRAME)
    assert json.loads((tmp_path / "a.json").read_text())[0]["items"] == ["=1+1", "tea"]


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_an_empty_table_keeps_its_header(tmp_path, ending):
    from goeswith.data.tables import read_table

    gw.write(FRAME.drop("@item").clear(), tmp_path / f"a.{ending}")
    assert read_table(tmp_path / f"a.{ending}").columns == ["items", "id", "lift"]


def test_a_failure_leaves_the_old_file(file):
    path = file("old", "a.xlsx")
    with pytest.raises(gw.LimitError, match="32,767"):
        gw.write(pl.DataFrame({"text": ["a" * 40_000]}), path)
    with pytest.raises(gw.InputError, match="is an input"):
        gw.write(FRAME, path, inputs=[path])
    with pytest.raises(gw.InputError, match="which format"):
        gw.write(FRAME, path.with_suffix(".doc"))
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]

import csv
import gzip
import io
import sys
import zipfile
from datetime import datetime, time

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import goeswith as gw
from goeswith.data.tables import delimited, read_table, streams

TEXT = 'order,item\n1,Thé vert\n1,"a,b"\n2,007\n'
ROWS = [("1", "Thé vert"), ("1", "a,b"), ("2", "007")]


def rows(source, **options):
    return gw.read(source, **options).rows.select(pl.col("basket", "item").cast(pl.String)).rows()


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", "\r\n", 2).strip(),
        "\ufeff" + TEXT,
        TEXT.replace("\n", ",\n"),
        TEXT.replace("item\n", "item,\n"),
        TEXT.replace("é ", "e\u0301\u00a0"),
        "Sales, March\n\n" + TEXT + "\nPrinted by the till\n",
        "sep=;\norder;item\n1;Thé vert\n1;a,b\n2;007\n",
        "order\titem\n1\tThé vert\n1\ta,b\n2\t007\n",
        "order::item\n1::Thé vert\n1::a,b\n2::007\n",
        ' ORDER , Item \n 1 , Thé vert \n\n1, "a,b" \n  \n\ufefforder,item\n2,007\n',
        gzip.compress(TEXT.encode(), mtime=0),
        '{"order": 1, "item": "Thé vert"}\n\n{"item": "a,b", "order": 1, "x": {}}\n{"order": "2", "item": "007"}',
        '[\n {"order": 1, "items": ["Thé vert", "a,b"]},\n {"order": 2, "items": ["007"]}]',
    ],
)
def test_the_spelling_of_a_file_changes_nothing(file, content):
    assert rows(file(content, "ORDERS [1].TXT")) == ROWS


@given(
    st.lists(st.tuples(*[st.text("a7'\",;\n é#", min_size=1).map(lambda t: f"<{t}>")] * 3), min_size=1),
    st.integers(1, 80),
)
def test_what_the_standard_library_writes_is_read_back(tmp_path_factory, cells, block):
    path = tmp_path_factory.mktemp("csv") / "table.csv"
    with path.open("w", newline="", encoding="utf-8") as text:
        csv.writer(text).writerows([("x", "y", "z"), *cells])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "_BLOCK", block)
        assert read_table(path, sep=",").rows() == cells


def test_stray_quotes_and_apostrophes_swallow_no_row(file):
    assert rows(file('order,item\n1,12" plate\n2,\'tis\n3,6" cup\n')) == [
        ("1", '12" plate'),
        ("2", "'tis"),
        ("3", '6" cup'),
    ]


@pytest.mark.parametrize("bad", ["9,a,1,extra", "9,a", "9", '9,"a,1', '9,"a"b,1', "9,a,x1x"])
@pytest.mark.parametrize("block", [50, 10**6])
def test_a_malformed_row_is_named_by_its_line(file, monkeypatch, bad, block):
    monkeypatch.setattr(streams, "_BLOCK", block)
    with pytest.raises(gw.InputError, match="line 204"):
        gw.read(file('order,item,qty\n0,"two\nlines",1\n' + "1,a,1\n" * 200 + f"{bad}\n2,b,1\n"))


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1), ("utf-16-le", 1)])
def test_other_encodings_are_asked_for(file, encoding, line):
    path = file(TEXT.encode(encoding))
    with pytest.raises(gw.InputError, match=f"line {line} is not UTF-8.*encoding="):
        gw.read(path)
    assert rows(path, encoding=encoding) == ROWS


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\n\n",
        gzip.compress(TEXT.encode(), mtime=0)[:-9],
        b"PK\x03\x04junk",
        b"PAR1\x15junk",
        b"\xd0\xcf\x11\xe0junk",
        b'{"order": 1, "item": "a"}\n{"order"',
        b'{"order": 1, "items": [{"sku": "a"}]}',
        b'order,"item\n1,a\n',
    ],
)
def test_a_broken_file_is_an_input_error(file, content):
    with pytest.raises(gw.InputError):
        gw.read(file(content))


def test_parquet_zip_and_standard_input(tmp_path, monkeypatch):
    pl.DataFrame(ROWS, ["order", "item"], orient="row").write_parquet(tmp_path / "[a].parquet")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("orders.csv", TEXT)
    assert rows(tmp_path / "[a].parquet") == rows(tmp_path / "a.zip") == ROWS
    for content in (TEXT.encode(), (tmp_path / "[a].parquet").read_bytes()):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        assert rows("-") == ROWS


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, cells in sheets.items():
        sheet = book.create_sheet(title)
        for row in cells:
            sheet.append(row)
    book.save(path)
    return path


def test_a_sheet_with_a_title_and_typed_cells(tmp_path):
    cells = [[], ["Sales"], ["Order", "Item", "Date", "Time", "Price"]]
    cells += [[1234567890123, item, datetime(2026, 3, 1), time(9, 15), 1.125] for item in ("007", 7, "NA")]
    data = gw.read(workbook(tmp_path / "a.xlsx", Notes=[["Read me"]], March=cells))
    assert data.rows.drop("user").rows() == [
        ("1234567890123", item, datetime(2026, 3, 1, 9, 15), 1.125) for item in ("007", "7", "NA")
    ]
    with pytest.raises(gw.InputError, match="row 7: 'dear'"):
        gw.read(workbook(tmp_path / "b.xlsx", March=[*cells, [1, "a", None, None, "dear"]]))


def test_choosing_a_sheet(tmp_path):
    path = workbook(tmp_path / "a.xlsx", May=[["order", "item"], [1, "a"]], June=[["order", "item"], [2, "b"]])
    assert rows(path, sheet="june") == rows(path, sheet=2) == [("2", "b")]
    for sheet in (None, "July"):
        with pytest.raises(gw.InputError, match="'May', 'June'"):
            gw.read(path, sheet=sheet)


def test_limits(file, tmp_path, monkeypatch):
    with pytest.raises(gw.LimitError, match="line 2 passes"):
        gw.read(file(gzip.compress(b"order,item\n1," + b"a" * 30_000_000, 1)))
    with pytest.raises(gw.LimitError, match="line 2 passes"):
        gw.read(file(gzip.compress(b"order,item\n1," + b"a" * streams.MAX_LINE + b"\n2,b\n", 1)))
    with pytest.raises(gw.LimitError, match="columns"):
        gw.read(file("order,item" + ",x" * 200_000))
    monkeypatch.setattr(delimited, "MAX_EMPTY_LINES", 100)
    with pytest.raises(gw.LimitError, match="empty lines"):
        gw.read(file(TEXT + "\n" * 1000))
    monkeypatch.setenv("GOESWITH_MEMORY_MB", "20")
    with pytest.raises(gw.LimitError, match="memory"):
        gw.read(file(gzip.compress(b"order,item\n" + b"1,a\n" * 3_000_000, 1)))
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "order", "far"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(gw.LimitError, match="memory"):
        gw.read(tmp_path / "far.xlsx")


@pytest.mark.parametrize("width", [1, 300, 301])
def test_any_width(file, width):
    lines = [",".join(f"{row}é{column}" for column in range(width)) for row in "abc"]
    assert read_table(file("\n".join(lines))).rows() == [tuple(line.split(",")) for line in lines[1:]]

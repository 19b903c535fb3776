from datetime import datetime

import pytest

import goeswith as gw


@pytest.fixture
def column(file):
    def column(role, cells, sep=";", **options):
        lines = [f'{n}{sep}a{sep}"{cell}"' for n, cell in enumerate(cells)]
        return gw.read(file("\n".join([sep.join(["order", "item", role]), *lines])), **options).rows[role].to_list()

    return column


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["4,50", "1.234", "1.234,5"], [4.5, 1234, 1234.5]),
        (["4.50", "1,234", "1,23,456.5"], [4.5, 1234, 123456.5]),
        (["$4.50", "-$19.00", "($3.00)", "US$ 2", "2.5-"], [4.5, -19, -3, 2, -2.5]),
        (["4,50 €", "EUR 3", "1 234,5", "12,-", "9 kr"], [4.5, 3, 1234.5, 12, 9]),
        (["1'234.5", "1e3", "0.125", "n/a", ""], [1234.5, 1000, 0.125, None, None]),
    ],
)
def test_numbers(column, cells, numbers):
    assert column("price", cells) == numbers


def test_a_number_that_reads_both_ways(column, file):
    for cell, sep in [("1.234", ";"), ("1,234", ",")]:
        with pytest.raises(gw.InputError, match=r"line 3.*decimal="):
            column("price", ["2", cell], sep)
    assert column("price", ["1.234"], decimal=",") == [1234]
    assert column("price", ["1.234"], sep=",") == [1.234]
    assert gw.read(file("order;item;qty;price\n1;a;1.000;4,50\n")).rows["quantity"].item() == 1000


@pytest.mark.parametrize(
    "cell",
    [
        *("2026-03-14 16:45:00", "2026-03-14T16:45:00.000Z", "2026-03-14 12:45:00 -0400", "2026-03-14T22:15+05:30"),
        *("2026/3/14 16:45", "14/03/2026 16:45", "3/14/26 4:45 PM", "14.03.2026, 16:45", "14-Mar-2026 16:45"),
        *("March 14th, 2026 at 4:45 p.m.", "Sat, 14 Mar 2026 16:45:00 GMT", "14. März 2026 16:45"),
        *("1773506700", "1773506700000", "20260314164500", "46095.697916667"),
    ],
)
def test_dates(column, cell):
    assert column("time", [cell, ""]) == [datetime(2026, 3, 14, 16, 45), None]


def test_other_dates_settle_the_order_of_day_and_month(column):
    assert column("time", ["01/02/2026", "13/02/2026"])[0] == datetime(2026, 2, 1)
    assert column("time", ["01/02/2026", "02/13/2026"])[0] == datetime(2026, 1, 2)
    assert column("time", ["01.02.2026"]) == [datetime(2026, 2, 1)]
    assert column("time", ["01/02/2026 12:05 AM"], time_format="%d/%m/%Y") == [datetime(2026, 2, 1, 0, 5)]


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["01/01/2026", "01/02/2026"], {}, "line 3: '01/02/2026'.*time_format="),
        (["13/02/2026", "02/13/2026"], {}, "line 3.*month first"),
        (["26-03-01", "26-03-14"], {}, "year first"),
        (["2026-02-28", "2026-02-30"], {}, "line 3.*not a date"),
        (["2026-02-28 25:00"], {}, "not a date"),
        (["2026-02-28 ٣0:00"], {}, "not a date"),
        (["2026-02-28", "soon"], {}, "line 3: 'soon'"),
        (["2026-02-28"], {"time_format": "%d/%m/%Y"}, "does not fit"),
        (["2026-02-28"], {"time_format": "%Q"}, "time_format"),
    ],
)
def test_doubtful_dates(column, cells, options, message):
    with pytest.raises(gw.InputError, match=message):
        column("time", cells, **options)

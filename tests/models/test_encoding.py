import datetime as dt
import decimal
import json
from functools import cached_property

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal, assert_series_equal

import goeswith as gw
from goeswith.core.sparse import Sparse
from goeswith.data.ids import Ids
from goeswith.models.base import Model
from goeswith.models.encoding import Encoder, decode


def round_trip(value):
    encoder = Encoder()
    top = encoder.encode(value)
    return decode(json.loads(json.dumps([*encoder.objects, top])), encoder.arrays)


@pytest.mark.parametrize(
    "series",
    [
        pl.Series("a", ["007", "7", None, "café\n"]),
        pl.Series("a", [], pl.String),
        pl.Series("a", [1, 2], pl.UInt8),
        pl.Series("a", [2**63 + 1, None], pl.UInt64),
        pl.Series("a", [2**100], pl.Int128),
        pl.Series("a", [0.1, float("nan"), None], pl.Float32),
        pl.Series("a", [True, None]),
        pl.Series("a", [None]),
        pl.Series("a", [b"\x00\xff", None]),
        pl.Series("a", ["b"], pl.Enum(["b", "a"])),
        pl.Series("a", ["b"], pl.Categorical),
        pl.Series("a", [dt.date(2020, 1, 2)]),
        pl.Series("a", [dt.time(3, 4)]),
        pl.Series("a", [dt.timedelta(days=1)]),
        pl.Series("a", [dt.datetime(2020, 1, 2, 3), None]).dt.replace_time_zone("Europe/Paris"),
        pl.Series("a", [decimal.Decimal("1.50")], pl.Decimal(9, 2)),
        pl.Series("a", [["x"], [], None]),
    ],
    ids=lambda series: str(series.dtype),
)
def test_ids_and_frames_keep_their_types(series):
    assert_series_equal(round_trip(Ids(series)).labels, series)
    assert_frame_equal(round_trip(series.to_frame()), series.to_frame())


def test_plain_values_come_back_as_they_were():
    value = {"a": [1, 2.5, None, True], 3: ("x", float("inf")), (1, 2): np.float32(0.1), "t": np.datetime64("2020")}
    assert repr(round_trip(value)) == repr(value)


def test_an_array_that_is_held_twice_is_written_once():
    array, encoder = np.arange(3), Encoder()
    encoder.encode([array, {"again": array}])
    assert len(encoder.arrays) == 1


@pytest.mark.parametrize("value", [np.array([{}]), print, {1}, pl.Series([{"a": 1}])])
def test_what_is_not_plain_data_is_refused(value):
    with pytest.raises(gw.InputError, match="Cannot save"):
        Encoder().encode(value)


@pytest.mark.parametrize(("offsets", "column"), [([0, 2], 0), ([0, 1], 5)])
def test_a_matrix_that_points_outside_itself_is_refused(offsets, column):
    with pytest.raises(ValueError, match="outside"):
        round_trip(Sparse(np.array(offsets), np.array([column], np.int32), np.ones(1, np.float32), 2))


class Mean(Model):
    def __init__(self, shift=0.0):
        self.shift = shift

    def fit(self, values):
        with self._fitting():
            self.count = len(values)
            self.mean = sum(values) / len(values)
        return self

    @cached_property
    def shifted(self):
        return self.mean + self.shift


def test_settings_state_and_caches_are_told_apart():
    model = Mean(shift=1)
    assert (repr(model), repr(Mean()), model.fitted) == ("Mean(shift=1)", "Mean()", False)
    assert model.fit([1, 3]).shifted == 3
    assert (model.settings, model.state) == ({"shift": 1}, {"count": 2, "mean": 2})
    assert model.fit([5]).shifted == 6
    assert not model.clone().fitted


def test_a_failed_fit_leaves_the_model_as_it_was():
    model = Mean().fit([1, 3])
    with pytest.raises(ZeroDivisionError):
        model.fit([])
    assert model.state == {"count": 2, "mean": 2}


def test_a_class_from_elsewhere_is_not_saved(tmp_path):
    with pytest.raises(gw.InputError, match="Cannot save a Mean"):
        Mean().fit([1]).save(tmp_path / "model.gw")
    assert not list(tmp_path.iterdir())

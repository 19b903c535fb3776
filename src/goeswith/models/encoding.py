"""Turning a model into JSON and plain arrays, and back.

A model may hold: None, bools, numbers and text; lists, tuples and dicts; NumPy arrays and scalars; `Sparse` and `Ids`;
Polars series and frames; and the models and records that `CLASSES` names.

JSON's own values stand for themselves. Anything else is an object with one key, its tag: ``{"tuple": [1, 2]}``.
"""

import dataclasses
import importlib
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.errors import InputError
from goeswith.core.sparse import Sparse
from goeswith.data.ids import Ids
from goeswith.models.base import Model

CLASSES = {
    "ALS": "models.ranking.als",
    "Auto": "models.ranking.auto",
    "AutoRating": "models.rating.auto",
    "BayesianMF": "models.rating.bayesian",
    "Biases": "models.rating.baselines",
    "Blend": "models.ranking.blend",
    "BuyAgain": "models.ranking.baselines",
    "Choices": "models.rating.choices",
    "CommonTagger": "models.tagging.neighbor",
    "EASE": "models.ranking.ease",
    "Forest": "models.tagging.forest",
    "Graph": "models.tagging.graph",
    "ItemKNN": "models.ranking.neighbors",
    "LinkTagger": "models.tagging.learned",
    "Machine": "models.rating.machine",
    "Moods": "models.rating.moods",
    "NeighborTagger": "models.tagging.neighbor",
    "Offsets": "models.rating.offsets",
    "Popular": "models.ranking.baselines",
    "RBM": "models.ranking.rbm",
    "RP3beta": "models.ranking.neighbors",
    "RandomRating": "models.rating.baselines",
    "RatingKNN": "models.rating.knn",
    "RatingRBM": "models.rating.rbm",
    "RuleRecommender": "models.ranking.rules",
    "Scale": "models.rating.scale",
    "Sparse": "core.sparse",
}
"""The module of each class that a file may name: a `Model`, or a record (a named tuple or a dataclass).

A file holds only the name, so a class may move, and no file can make goeswith import anything else.
"""

_PLAIN_TYPES = {
    str(dtype): dtype
    for dtype in (
        *(pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.Int128, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64),
        *(pl.Float32, pl.Float64, pl.Boolean, pl.String, pl.Binary, pl.Categorical, pl.Date, pl.Time, pl.Null),
    )
}
_TYPE_ARGUMENTS = {
    "Datetime": ("time_unit", "time_zone"),
    "Duration": ("time_unit",),
    "Decimal": ("precision", "scale"),
}


class UnknownClassError(LookupError):
    """A file names a class that this version does not have."""


class Encoder:
    """Gathers the arrays of what it encodes. An object that is held twice is written once."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self.objects: list[Any] = []
        self._seen: dict[int, tuple[Any, int]] = {}  # holding the object keeps its id from being used again

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return {"scalar": self._array(np.asarray(value))}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if type(value) is list:
            return [self.encode(element) for element in value]
        if type(value) is tuple:
            return {"tuple": self.encode(list(value))}
        if isinstance(value, dict):
            return {"dict": [self.encode([key, element]) for key, element in value.items()]}
        if id(value) not in self._seen:
            self.objects.append(self._object(value))
            self._seen[id(value)] = value, len(self.objects) - 1
        return {"object": self._seen[id(value)][1]}

    def _object(self, value: Any) -> dict[str, Any]:
        if isinstance(value, np.ndarray):
            return {"array": self._array(value)}
        if isinstance(value, pl.Series):
            return {"series": [value.name, _describe_type(value.dtype), self._values(value)]}
        if isinstance(value, pl.DataFrame):
            return {"frame": self.encode(value.get_columns())}
        if isinstance(value, Ids):
            return {"ids": self.encode(value.labels)}
        name = type(value).__name__
        if name not in CLASSES or _find(name) is not type(value):
            raise InputError(f"Cannot save a {name}: a model file holds only goeswith's own models, and plain data.")
        if isinstance(value, Model):
            return {"model": [name, self._fields(value.settings), self._fields(value.state)]}
        kind: Any = _find(name)
        names = kind._fields if isinstance(value, tuple) else [field.name for field in dataclasses.fields(kind)]
        return {"record": [name, self._fields({field: getattr(value, field) for field in names})]}

    def _fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: self.encode(value) for name, value in fields.items()}

    def _array(self, array: np.ndarray) -> int:
        if array.dtype.hasobject:
            raise InputError("Cannot save an array of Python objects.")
        self.arrays.append(array)
        return len(self.arrays) - 1

    def _values(self, series: pl.Series) -> Any:
        """Numbers without gaps become an array, and anything else a JSON list."""
        if series.dtype == pl.Binary:
            series = series.bin.encode("hex")
        carried = series.cast(_carrier(series.dtype))
        if carried.dtype.is_numeric() and carried.dtype != pl.Int128 and not carried.has_nulls():
            return {"array": self._array(carried.to_numpy())}
        return carried.to_list()


def decode(objects: list[Any], arrays: list[np.ndarray]) -> Any:
    """Rebuild what an `Encoder` gathered, and return the last object. Each refers only to those before it."""
    built: list[Any] = []

    def fields(encoded: dict[str, Any]) -> dict[str, Any]:
        return {name: value(field) for name, field in encoded.items()}

    def value(encoded: Any) -> Any:
        match encoded:
            case None | bool() | int() | float() | str():
                return encoded
            case list():
                return [value(element) for element in encoded]
            case {"tuple": elements}:
                return tuple(value(elements))
            case {"dict": entries}:
                return dict(value(entries))
            case {"object": number}:
                return built[number]
            case {"array": number}:
                return arrays[number]
            case {"scalar": number}:
                return arrays[number][()]
            case {"series": [name, dtype, values]}:
                return _series(name, _build_type(dtype), values if isinstance(values, list) else value(values))
            case {"frame": columns}:
                return pl.DataFrame(value(columns))
            case {"ids": labels}:
                return Ids(value(labels))
            case {"record": [name, members]}:
                return _checked(_find(name)(**fields(members)))
            case {"model": [name, settings, state]}:
                model = _find(name)(**fields(settings))
                vars(model).update(fields(state))
                return model
        raise ValueError("an unknown kind of value")

    for encoded in objects:
        built.append(value(encoded))
    return built[-1]


def _find(name: str) -> type:
    if name not in CLASSES:
        raise UnknownClassError(name)
    return getattr(importlib.import_module(f"goeswith.{CLASSES[name]}"), name)


def _checked(record: Any) -> Any:
    """Kernels check no bounds, so a matrix must not point outside itself."""
    if isinstance(record, Sparse):
        offsets, columns = record.offsets, record.columns
        if offsets[0] < 0 or offsets[-1] > len(columns) or (offsets[1:] < offsets[:-1]).any():
            raise ValueError("a matrix's rows lie outside it")
        if len(columns) and columns.max() >= record.n_columns:
            raise ValueError("a matrix's columns lie outside it")
    return record


def _series(name: str, dtype: Any, values: Any) -> pl.Series:
    series = pl.Series(name, values, _carrier(dtype))
    return series.str.decode("hex") if dtype == pl.Binary else series.cast(dtype)


def _carrier(dtype: Any) -> Any:
    """The type in which values of ``dtype`` are written: one that JSON or NumPy has."""
    if isinstance(dtype, pl.List):
        return pl.List(_carrier(dtype.inner))
    if dtype.base_type() in (pl.Enum, pl.Categorical, pl.Decimal, pl.Binary):
        return pl.String()
    return pl.Int64() if dtype.is_temporal() else dtype


def _describe_type(dtype: Any) -> list[Any]:
    name = str(dtype.base_type())
    if name == "List":
        return [name, _describe_type(dtype.inner)]
    if name == "Enum":
        return [name, dtype.categories.to_list()]
    if name not in _PLAIN_TYPES and name not in _TYPE_ARGUMENTS:
        raise InputError(f"Cannot save values of the type {dtype}. Cast the column to text first.")
    return [name, *(getattr(dtype, argument) for argument in _TYPE_ARGUMENTS.get(name, ()))]


def _build_type(described: list[Any]) -> Any:
    name, *arguments = described
    if name == "List":
        return pl.List(_build_type(*arguments))
    if name == "Enum" or name in _TYPE_ARGUMENTS:
        return getattr(pl, name)(*arguments)
    return _PLAIN_TYPES[name]()

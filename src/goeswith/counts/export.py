"""Pairs as a sparse matrix, and as a network for Gephi, Cytoscape or NetworkX."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import polars as pl

from goeswith.core.errors import InputError
from goeswith.core.files import PathLike, replacing
from goeswith.core.fork import fork_safe
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN, Ids

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# XML has no way to write these.
_FORBIDDEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@fork_safe
def pair_matrix(
    pairs: pl.DataFrame, value: str = "count", data: Dataset | None = None
) -> tuple["csr_array", pl.Series]:
    """One column of `goeswith.pairs` as a symmetric SciPy matrix, with the item of each row and column.

    The items are those of the pairs, or with ``data`` all of its items. A null value makes no entry. A measure with a
    direction, such as confidence, is stored both ways as it is from ``a`` to ``b``.

    >>> import goeswith as gw
    >>> matrix, items = gw.pair_matrix(gw.pairs([["tea", "milk"], ["tea", "milk"], ["tea"]]))
    >>> items.to_list(), matrix.toarray().tolist()
    (['milk', 'tea'], [[0, 2], [2, 0]])
    """
    from scipy.sparse import csr_array

    ids, a, b, pairs = _edges(pairs, data)
    _check_column(pairs, value)
    known = pairs[value].is_not_null().to_numpy()
    a, b, values = a[known], b[known], pairs[value].drop_nulls().to_numpy()
    matrix = csr_array((np.tile(values, 2), (np.concatenate([a, b]), np.concatenate([b, a]))), shape=(len(ids),) * 2)
    matrix.eliminate_zeros()
    return matrix, ids.labels.alias("item")


@fork_safe
def write_graphml(
    pairs: pl.DataFrame,
    path: PathLike,
    data: Dataset | None = None,
    weight: str = "count",
    inputs: Iterable[PathLike] = (),
) -> None:
    """Write `goeswith.pairs` as an undirected GraphML network, with every measure on its edges.

    A node has a ``label`` and its ``count``, and from ``data`` its name as the label and its ``category``. The column
    ``weight`` is also written under that name, which layout tools look for. The file is replaced in one step, and never
    if it is one of ``inputs`` or of the files of ``data``.

    >>> import goeswith as gw, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "pairs.graphml")
    ...     gw.write_graphml(gw.pairs([["tea", "milk"]] * 2), path)
    ...     path.read_text().count("<edge ")
    1
    """
    ids, a, b, pairs = _edges(pairs, data)
    _check_column(pairs, weight)
    names = ids.labels.cast(pl.String)
    nodes = {"label": names if data is None else data.item_names()}
    if data is not None and data.has("category"):
        nodes["category"] = data.items["category"]
    if {"count_a", "count_b"} <= set(pairs.columns):
        counts = np.zeros(len(ids), np.int64)
        counts[a], counts[b] = pairs["count_a"].to_numpy(), pairs["count_b"].to_numpy()
        nodes["count"] = pl.Series(counts)
    used = np.union1d(a, b)
    edges = pairs.drop("a", "b", "count_a", "count_b", strict=False).with_columns(weight=pairs[weight].cast(pl.Float64))
    tables = {"node": pl.DataFrame(nodes)[used], "edge": edges}
    quoted = [quoteattr(_legal(name)) for name in names]
    places: dict[str, Iterable[str]] = {
        "node": (f"id={quoted[node]}" for node in used),
        "edge": (f"source={quoted[source]} target={quoted[target]}" for source, target in zip(a, b, strict=True)),
    }
    protected = [*inputs, *(data.origin.files if data is not None else ())]
    with replacing(path, protected) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in _graphml(tables, places))


def _graphml(tables: dict[str, pl.DataFrame], places: dict[str, Iterable[str]]) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
    for tag, table in tables.items():
        for key, (name, kind) in enumerate(table.schema.items()):
            declared = "long" if kind.is_integer() else "double" if kind.is_float() else "string"
            yield f'<key id="{tag}{key}" for="{tag}" attr.name={quoteattr(_legal(name))} attr.type="{declared}"/>'
    yield '<graph edgedefault="undirected">'
    for tag, table in tables.items():
        for place, row in zip(places[tag], table.iter_rows(), strict=True):
            texts = (escape(_legal(cell)) if isinstance(cell, str) else cell for cell in row)
            cells = "".join(
                f'<data key="{tag}{key}">{text}</data>' for key, text in enumerate(texts) if text is not None
            )
            yield f"<{tag} {place}>{cells}</{tag}>"
    yield "</graph>\n</graphml>"


def _legal(text: str) -> str:
    return _FORBIDDEN.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _edges(pairs: pl.DataFrame, data: Dataset | None) -> tuple[Ids, np.ndarray, np.ndarray, pl.DataFrame]:
    """The items, the codes of each pair's ends, and the pairs. A pair listed both ways counts once."""
    if not isinstance(pairs, pl.DataFrame) or not {"a", "b"} <= set(pairs.columns):
        raise InputError("Give the frame that goeswith.pairs returns, with its columns a and b.")
    if not isinstance(data, Dataset | None):
        raise InputError(f"data must be the Dataset that the pairs came from, not {type(data).__name__}.")
    ids = Ids.encode(pl.concat([pairs["a"], pairs["b"]]))[0] if data is None else data.ids("item")
    a, b = ids.codes(pairs["a"]), ids.codes(pairs["b"])
    for side, codes in (("a", a), ("b", b)):
        if (codes == UNKNOWN).any():
            raise InputError(f"The item {pairs[side][int(np.argmin(codes))]!r} of the pairs is not in the data.")
    first = np.sort(np.unique(np.minimum(a, b) * np.int64(len(ids)) + np.maximum(a, b), return_index=True)[1])
    return ids, a[first], b[first], pairs[first]


def _check_column(pairs: pl.DataFrame, name: str) -> None:
    numbers = [column for column, kind in pairs.schema.items() if kind.is_numeric() and column not in ("a", "b")]
    if name not in numbers:
        raise InputError(f"The pairs have no column of numbers {name!r}. They have {', '.join(numbers)}.")

"""The fast ways of numbering, sorting and checking text, each against the obvious one."""

import numpy as np
import polars as pl
import pytest

from goeswith.data.ids import UNKNOWN
from goeswith.data.tables.columns import ColumnBuilder, _text_order
from goeswith.data.tables.delimited import _rows_are_even
from goeswith.data.tables.dictionary import Dictionary


def random_texts(rng, size, letters, longest):
    lengths = rng.integers(-1, longest + 1, size)
    return [None if n < 0 else "".join(letters[i] for i in rng.integers(len(letters), size=n)) for n in lengths]


@pytest.mark.parametrize("longest", [2, 20])
def test_a_dictionary_gives_each_text_one_number_over_many_batches(longest):
    rng, dictionary, first_seen = np.random.default_rng(longest), Dictionary(), {}
    for size in [0, 1, *rng.integers(0, 300, 40)]:
        texts = random_texts(rng, size, "ab7é茶\0", longest)
        cells = pl.Series(texts, dtype=pl.String)
        numbers = dictionary.numbers(pl.concat([cells[: size // 2], cells[size // 2 :]], rechunk=False))
        assert (numbers == UNKNOWN).tolist() == [text is None for text in texts]
        for text, number in zip(texts, numbers, strict=True):
            assert first_seen.setdefault(text, number) == number
    known = dictionary.texts().to_list()
    assert all(known[number] == text for text, number in first_seen.items() if text is not None)


@pytest.mark.parametrize("letters", ["ab~ \x01", "aé茶😀", "a\0"])
@pytest.mark.parametrize("longest", [0, 3, 16, 17])
def test_text_is_ordered_as_python_sorts_it(letters, longest):
    rng = np.random.default_rng(longest)
    for size in (0, 1, 2, 300):
        texts = random_texts(rng, size, letters, longest)
        order = _text_order(pl.Series(texts, dtype=pl.String))
        assert [texts[row] for row in order] == sorted(texts, key=lambda text: (text is None, text))


@pytest.mark.parametrize("letters", ["ab ", "aé "])
def test_a_column_is_encoded_in_the_order_of_its_trimmed_text(letters):
    rng, builder, expected = np.random.default_rng(0), ColumnBuilder(), []
    for _ in range(10):
        texts = random_texts(rng, 50, letters, 4)
        builder.add(pl.Series(texts, dtype=pl.String))
        expected += [(text or "").strip() or None for text in texts]
    ids, codes = builder.finish().encoded()
    assert ids.labels.to_list() == sorted(set(expected) - {None})
    assert ids.take(codes).to_list() == expected


def test_rows_are_even_when_each_line_has_the_width():
    rng = np.random.default_rng(0)
    for _ in range(500):
        widths = rng.choice([1, 2, 3, 4], rng.integers(1, 5), p=[0.1, 0.1, 0.7, 0.1])
        text = "".join(";".join(rng.choice(["", "a", "é,"], width)) + "\n" for width in widths)
        assert _rows_are_even(np.frombuffer(text.encode(), np.uint8), ord(";"), 3) == (widths == 3).all()

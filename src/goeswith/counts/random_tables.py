"""Random tables with given totals, as independence would fill them."""

import numpy as np

# SciPy keeps a factorial for every observation, and crashes where it cannot.
_MOST_FOR_SCIPY = 10_000_000
_MOST_FOR_NUMPY = 10**9 - 1


def random_tables(rows: np.ndarray, columns: np.ndarray, trials: int, random: np.random.Generator) -> np.ndarray:
    """``trials`` tables whose rows and columns have these totals. Memory follows the cells, and not the counts."""
    if rows.sum() <= _MOST_FOR_SCIPY:
        from scipy.stats import random_table

        return random_table.rvs(rows, columns, size=trials, random_state=random)
    if len(rows) > len(columns):
        return random_tables(columns, rows, trials, random).swapaxes(1, 2)
    tables, left = np.empty((trials, len(rows), len(columns)), np.int64), np.tile(columns, (trials, 1))
    for row in np.argsort(rows, kind="stable"):
        tables[:, row] = _sample(left, rows[row], random)
        left -= tables[:, row]
    return tables


def _sample(urns: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """How many of each colour are among ``size`` balls from each urn. Colours are joined in pairs, and then parted."""
    trials, colours = urns.shape
    if colours == 1:
        return np.full((trials, 1), size)
    even = np.pad(urns, ((0, 0), (0, colours % 2)))
    first, second = even[:, ::2], even[:, 1::2]
    both = _sample(first + second, size, random)
    rarer = _hypergeometric(np.minimum(first, second), np.maximum(first, second), both, random)
    of_first = np.where(first <= second, rarer, both - rarer)
    return np.stack([of_first, both - of_first], axis=2).reshape(trials, -1)[:, :colours]


def _hypergeometric(few: np.ndarray, many: np.ndarray, size: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """How many of the ``few`` are in a sample. Past NumPy's limit a binomial stands in, which never varies less."""
    found = random.binomial(np.minimum(few, size), np.maximum(few, size) / np.maximum(few + many, 1))
    exact = many <= _MOST_FOR_NUMPY
    found[exact] = random.hypergeometric(few[exact], many[exact], size[exact])
    return np.maximum(found, size - many)

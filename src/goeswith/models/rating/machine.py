"""One restricted Boltzmann machine with softmax visible units, over the rows of a matrix of ratings."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from goeswith.core.jit import vector_kernel
from goeswith.core.sparse import Sparse
from goeswith.models.logistic import exponential, sigmoid, uniform

_HALF = np.float32(0.5)
_FIRST_SPREAD = 0.02
_RATE, _FASTEST_RATE, _HIDDEN_RATE = 0.5, 0.03, 0.2
_RATINGS_PER_PIECE = 300_000


class Machine(NamedTuple):
    """A visible unit for each column, which takes one of a few levels, and hidden units that describe a row.

    A level's logit is its ``prior``, plus its ``value`` times the pair's *lean*, plus the unit's weights for it times
    the hidden units. The lean is the row's plus the column's, and follows their offsets, so that with no weights the
    machine predicts about what the offsets do.

    A hidden unit counts as 1/2 when on and -1/2 when off (Montavon and Müller 2012). With 1 and 0, all of a visible
    unit's weights would act together as a second bias, which overfits a column with few ratings.
    """

    weights: np.ndarray
    """Columns by levels by hidden units. The last hidden unit is always on, so its weights are the visible biases."""
    hidden_biases: np.ndarray
    values: np.ndarray
    prior: np.ndarray
    column_leans: np.ndarray

    @classmethod
    def start(
        cls, hidden: int, values: np.ndarray, prior: np.ndarray, column_leans: np.ndarray, random: np.random.Generator
    ) -> "Machine":
        weights = random.standard_normal((len(column_leans), len(values), hidden + 1), np.float32)
        weights *= _FIRST_SPREAD
        return cls(weights, np.zeros(hidden + 1, np.float32), values, prior, column_leans)

    def training(
        self, levels: Sparse, row_leans: np.ndarray, epochs: int, regularization: float, random: np.random.Generator
    ) -> Iterator[None]:
        """Train on rows of ``levels``, pausing `pieces` times in each epoch. The rate falls evenly towards zero."""
        # More ratings mean more steps in an epoch, so each is shorter. A column's penalty is shared among its ratings.
        first_rate = min(_RATE / len(levels.values) ** (1 / 3), _FASTEST_RATE)
        penalties = (regularization / levels.column_sizes()).astype(np.float32)
        chances = np.empty((levels.row_sizes().max(), len(self.values)), np.float32)
        states = np.empty((3, len(self.hidden_biases)), np.float32)
        for epoch in range(epochs):
            slowing = 1 - epoch / epochs
            rate, hidden_rate = (
                np.float32(slowing * first_rate),
                np.float32(slowing * _HIDDEN_RATE / levels.n_rows**0.5),
            )
            kept = np.exp(-rate * penalties)
            for rows in np.array_split(random.permutation(levels.n_rows), pieces(levels)):
                keys = random.integers(1 << 32, size=len(rows), dtype=np.uint32)
                _train(self, levels, row_leans, rows, keys, kept, rate, hidden_rate, chances, *states)
                yield

    def hidden(self, levels: Sparse) -> np.ndarray:
        """The mean of each hidden unit, for each row of ``levels``."""
        hidden = np.empty((levels.n_rows, len(self.hidden_biases)), np.float32)
        _infer_rows(self, levels, hidden)
        return hidden

    def expected(self, hidden: np.ndarray, row_leans: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The mean value of each pair's unit. ``rows`` index ``hidden`` and ``row_leans``."""
        means = np.empty(len(rows), np.float32)
        _expect(self, hidden, row_leans, rows, columns, np.empty(len(self.values), np.float32), means)
        return means


def pieces(levels: Sparse) -> int:
    """Into how many pieces an epoch is cut, so that Ctrl-C is heard between them."""
    return -(-len(levels.values) // _RATINGS_PER_PIECE)


@vector_kernel
def _infer(machine: Machine, levels: Sparse, row: int, hidden: np.ndarray) -> None:
    """The mean of each hidden unit, given a row. Unrated columns take no part."""
    weights = machine.weights
    for unit in range(len(hidden)):
        hidden[unit] = machine.hidden_biases[unit]
    for entry in range(np.uint64(levels.offsets[row]), np.uint64(levels.offsets[row + 1])):
        column, level = np.uint32(levels.columns[entry]), np.uint32(levels.values[entry])
        for unit in range(len(hidden)):
            hidden[unit] += weights[column, level, unit]
    _activate(hidden)


@vector_kernel
def _activate(hidden: np.ndarray) -> None:
    for unit in range(len(hidden)):
        hidden[unit] = sigmoid(hidden[unit]) - _HALF
    hidden[-1] = _HALF


@vector_kernel
def _reconstruct(
    machine: Machine, column: np.uint32, lean: np.float32, hidden: np.ndarray, chances: np.ndarray
) -> None:
    """The chance of each level of one visible unit, given the hidden units."""
    weights, total = machine.weights, np.float32(0)
    for level in range(len(chances)):
        logit = machine.prior[level] + machine.values[level] * (lean + machine.column_leans[column])
        for unit in range(len(hidden)):
            logit += weights[column, level, unit] * hidden[unit]
        chances[level] = exponential(logit)
        total += chances[level]
    for level in range(len(chances)):
        chances[level] /= total


@vector_kernel
def _train(
    machine: Machine,
    levels: Sparse,
    row_leans: np.ndarray,
    rows: np.ndarray,
    keys: np.ndarray,
    kept: np.ndarray,
    rate: np.float32,
    hidden_rate: np.float32,
    chances: np.ndarray,
    seen: np.ndarray,
    drawn: np.ndarray,
    dreamt: np.ndarray,
) -> None:
    """A step of contrastive divergence for each row in turn.

    ``seen`` holds the hidden units given the data, ``drawn`` a sample of them, ``chances`` the ratings rebuilt from
    that sample, and ``dreamt`` the hidden units given those. A step keeps the share ``kept`` of a column's weights.
    """
    weights, n_levels, n_units = machine.weights, len(machine.values), len(seen)
    for turn, row in enumerate(rows):
        start, size = levels.offsets[row], levels.offsets[row + 1] - levels.offsets[row]
        _infer(machine, levels, row, seen)
        for unit in range(n_units):
            drawn[unit] = _HALF if uniform(keys[turn], unit) < seen[unit] + _HALF else -_HALF
            dreamt[unit] = machine.hidden_biases[unit]
        for place in range(size):
            column = np.uint32(levels.columns[start + place])
            _reconstruct(machine, column, row_leans[row], drawn, chances[place])
            for level in range(n_levels):
                chance = chances[place, level]
                for unit in range(n_units):
                    dreamt[unit] += chance * weights[column, level, unit]
        _activate(dreamt)
        for place in range(size):
            column, rated = np.uint32(levels.columns[start + place]), levels.values[start + place]
            keep = kept[column]
            for level in range(n_levels):
                up, down = rate * np.float32(level == rated), rate * chances[place, level]
                for unit in range(n_units):
                    step = up * seen[unit] - down * dreamt[unit]
                    weights[column, level, unit] = keep * weights[column, level, unit] + step
        for unit in range(n_units):
            machine.hidden_biases[unit] += hidden_rate * (seen[unit] - dreamt[unit])


@vector_kernel
def _infer_rows(machine: Machine, levels: Sparse, hidden: np.ndarray) -> None:
    for row in range(len(hidden)):
        _infer(machine, levels, row, hidden[row])


@vector_kernel
def _expect(
    machine: Machine,
    hidden: np.ndarray,
    row_leans: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    chances: np.ndarray,
    means: np.ndarray,
) -> None:
    for pair in range(len(means)):
        _reconstruct(machine, np.uint32(columns[pair]), row_leans[rows[pair]], hidden[rows[pair]], chances)
        means[pair] = 0
        for level in range(len(chances)):
            means[pair] += chances[level] * machine.values[level]

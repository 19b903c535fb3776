"""The machine inside `RBM`, and its training by one step of contrastive divergence.

The reconstruction of a history gives every item a probability, and nearly all are tiny. Each one under `FLOOR` is
rounded at random, up to the floor or down to zero, so that its mean stays the same. The reconstruction is then sparse
like the data, and of the three dense products in a textbook step only one is left.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, int64

from goeswith.core.jit import inline, kernel, vector_kernel
from goeswith.core.sparse import Sparse, offsets_of
from goeswith.core.threads import run_tasks, spans
from goeswith.models.dense import add_row_product, multiply
from goeswith.models.lanes import LANES, LINE, aligned_zeros, load, multiply_add, spread, store, whole_lines
from goeswith.models.logistic import sigmoid, uniform

FLOOR = float32(0.25)

_START_SPREAD = 0.01
_MEMORY = float32(0.99)
_HIDDEN_BIAS_RATE = 10
_CENTRE = float32(0.5)
_NEVER = float32(-40)
_WEIGHTS_PER_TASK = 1 << 17


class Machine(NamedTuple):
    """The parameters. ``weights`` is items by hidden units, padded with zeros to whole cache lines."""

    weights: np.ndarray
    item_bias: np.ndarray
    hidden_bias: np.ndarray

    @classmethod
    def start(cls, visible: Sparse, n_hidden: int, random: np.random.Generator) -> "Machine":
        """Small random weights, and biases that already give each item its share of the users."""
        weights = aligned_zeros(visible.n_columns, whole_lines(n_hidden))
        weights[:, :n_hidden] = _START_SPREAD * random.standard_normal((len(weights), n_hidden), np.float32)
        shares = (np.bincount(visible.columns, visible.values, visible.n_columns) + 0.5) / (visible.n_rows + 1)
        return cls(weights, np.log(shares / (1 - shares)).astype(np.float32), np.zeros(n_hidden, np.float32))

    def hidden(self, visible: Sparse) -> np.ndarray:
        """The probability of each hidden unit for each row, padded as the weights are."""
        hidden = np.zeros((visible.n_rows, self.weights.shape[1]), np.float32)
        _infer(visible, 0, self, hidden)
        return hidden

    def reconstruct(self, visible: Sparse, panels: np.ndarray) -> np.ndarray:
        """The probability of each item for each row. ``panels`` is `to_panels` of the weights."""
        chances = np.empty((visible.n_rows, len(self.weights)), np.float32)
        multiply(self.hidden(visible), panels, chances)
        _activate(chances, self.item_bias)
        return chances


class Trainer:
    """Improves a `Machine` a batch at a time.

    Each item's step is divided by the running size of its own gradient, as in RMSprop, so rare items learn as quickly
    as common ones. One number for a whole row of weights does that at a fraction of the memory traffic of Adam.

    Hidden units are measured from one half (Montavon and Müller 2012), and an item's bias makes up for the difference.
    Otherwise all of an item's weights move together, and drown what sets the units apart.
    """

    def __init__(self, machine: Machine, decay: float, random: np.random.Generator) -> None:
        self.machine, self.decay, self.random = machine, float32(decay), random
        self.mean_squares = np.zeros((len(machine.weights), 2), np.float32)
        self.steps = 0
        self.item_spans = spans(len(machine.weights), max(1, _WEIGHTS_PER_TASK // machine.weights.shape[1]))

    def step(self, batch: Sparse, rate: float) -> float:
        """Learn from ``batch``, and return the sum of its squared reconstruction errors."""
        machine, size = self.machine, batch.n_rows
        # The hidden probabilities that the data gives, then those that its reconstructions give.
        hidden = aligned_zeros(2 * size, machine.weights.shape[1])
        groups = spans(size, LINE)
        keys = self.random.integers(1 << 32, size=(len(groups), 2), dtype=np.uint32)

        def dream(group: int) -> tuple[Sparse, float]:
            start, stop = groups[group]
            return _dream(batch, start, machine, keys[group], hidden[start:stop], hidden[size + start : size + stop])

        dreams, errors = zip(*run_tasks(dream, range(len(groups))), strict=True)
        evidence = Sparse(
            offsets_of(np.concatenate([rows.offsets[1:] - rows.offsets[:-1] for rows in (batch, *dreams)])),
            np.concatenate([rows.columns for rows in (batch, *dreams)]),
            np.concatenate([batch.values, *(-rows.values for rows in dreams)]) / float32(size),
            batch.n_columns,
        ).transposed()
        self.steps += 1
        hidden[:, : len(machine.hidden_bias)] -= _CENTRE
        # The running sizes start from zero, so at first they are too small by this factor.
        stride = float32(rate * (1 - float(_MEMORY) ** self.steps) ** 0.5)
        run_tasks(
            lambda span: _update(evidence, hidden, *span, stride, self.decay, self.mean_squares, machine),
            self.item_spans,
        )
        surprise = (hidden[:size] - hidden[size:]).mean(axis=0)[: len(machine.hidden_bias)]
        machine.hidden_bias[:] += float32(_HIDDEN_BIAS_RATE * rate) * surprise
        return sum(errors)


@kernel
def _infer(visible: Sparse, first: int, machine: Machine, hidden: np.ndarray) -> None:
    """Turn the zeros of ``hidden[r]`` into the hidden probabilities of row ``first + r``."""
    for row in range(len(hidden)):
        add_row_product(visible, first + row, machine.weights, 0, hidden.shape[1], hidden[row])
    _activate(hidden, machine.hidden_bias)


@kernel
def _activate(inputs: np.ndarray, biases: np.ndarray) -> None:
    for row in range(len(inputs)):
        for unit in range(len(biases)):
            inputs[row, unit] = sigmoid(inputs[row, unit] + biases[unit])


@kernel
def _dream(
    batch: Sparse, first: int, machine: Machine, keys: np.ndarray, from_data: np.ndarray, from_dream: np.ndarray
) -> tuple[Sparse, float]:
    """One Gibbs step for up to `LINE` users from ``first`` on. Returns their reconstructions and squared error.

    The users lie side by side in the vector lanes: ``chances`` is items by users.
    """
    n_users, n_hidden = len(from_data), len(machine.hidden_bias)
    _infer(batch, first, machine, from_data)
    states = np.zeros((1, n_hidden, LINE), np.float32)
    for user in range(n_users):
        for unit in range(n_hidden):
            states[0, unit, user] = uniform(keys[0], user * n_hidden + unit) < from_data[user, unit]
    chances = np.empty((batch.n_columns, LINE), np.float32)
    multiply(machine.weights, states, chances)
    _add_biases(chances, machine.item_bias, n_users)
    error = 0.0
    for user in range(n_users):
        for entry in range(batch.offsets[first + user], batch.offsets[first + user + 1]):
            error += batch.values[entry] * (batch.values[entry] - 2 * sigmoid(chances[batch.columns[entry], user]))
    error += _round_at_random(chances.reshape(-1), keys[1])
    dream = _gather(chances.reshape(-1), n_users)
    _infer(dream, int64(0), machine, from_dream)
    return dream, error


@kernel
def _add_biases(logits: np.ndarray, item_bias: np.ndarray, n_users: int) -> None:
    """Add each item's bias to its line. In the lanes that hold no user, the item never appears."""
    used, unused = np.zeros(LINE, np.float32), np.full(LINE, _NEVER)
    used[:n_users], unused[:n_users] = 1, 0
    for item in range(len(item_bias)):
        for lane in range(0, LINE, LANES):
            bias = multiply_add(spread(item_bias[item]), load(used, lane), load(unused, lane))
            store(logits, item * LINE + lane, multiply_add(load(logits, item * LINE + lane), load(used, lane), bias))


@vector_kernel
def _round_at_random(logits: np.ndarray, key: np.uint32) -> float:
    """Turn logits into probabilities with none between 0 and `FLOOR`. Returns their sum of squares before rounding."""
    squares = float32(0)
    for place in range(len(logits)):
        chance = sigmoid(logits[place])
        squares += chance * chance
        kept = chance >= FLOOR * (float32(1) - uniform(key, place))
        logits[place] = max(chance, FLOOR) if kept else float32(0)
    return squares


@kernel
def _gather(chances: np.ndarray, n_users: int) -> Sparse:
    """Items by `LINE` users, flat, as sparse users by items."""
    places, count = np.empty(len(chances) + 1, np.uint32), np.uint64(0)
    for place in range(len(chances)):
        places[count] = place
        count += np.uint64(chances[place] != 0)
    # While entries are placed, offsets[user + 1] moves from the start of the user's row to its end.
    offsets = np.zeros(LINE + 2, np.int64)
    for place in places[:count]:
        offsets[place % LINE + 2] += 1
    for lane in range(LINE):
        offsets[lane + 2] += offsets[lane + 1]
    items, values = np.empty(count, np.int32), np.empty(count, np.float32)
    for place in places[:count]:
        entry = offsets[place % LINE + 1]
        items[entry], values[entry] = place // LINE, chances[place]
        offsets[place % LINE + 1] += 1
    size = offsets[n_users]
    return Sparse(offsets[: n_users + 1], items[:size], values[:size], len(chances) // LINE)


@vector_kernel
def _update(
    evidence: Sparse,
    hidden: np.ndarray,
    start: int,
    stop: int,
    stride: np.float32,
    decay: np.float32,
    mean_squares: np.ndarray,
    machine: Machine,
) -> None:
    """Move the items from ``start`` up to ``stop`` along their gradient.

    ``evidence`` is items by the rows of ``hidden``: positive where the data has the item, negative where a dream does.
    """
    weights, width = machine.weights, hidden.shape[1]
    gradient = np.empty(width, np.float32)
    for item in range(np.uint64(start), np.uint64(stop)):
        for unit in range(width):
            gradient[unit] = -decay * weights[item, unit]
        add_row_product(evidence, int64(item), hidden, 0, width, gradient)
        squares = shift = surplus = float32(0)
        for unit in range(width):
            squares += gradient[unit] * gradient[unit]
            shift += gradient[unit]
        scale = stride / (_running_size(mean_squares, item, 0, squares / float32(len(machine.hidden_bias))) + 1e-8)
        for unit in range(width):
            weights[item, unit] += float32(scale) * gradient[unit]
        for entry in range(np.uint64(evidence.offsets[item]), np.uint64(evidence.offsets[item + 1])):
            surplus += evidence.values[entry]
        machine.item_bias[item] += stride * surplus / (_running_size(mean_squares, item, 1, surplus * surplus) + 1e-3)
        machine.item_bias[item] -= scale * shift * _CENTRE


@inline
def _running_size(mean_squares: np.ndarray, item: int, kind: int, square: np.float32) -> np.float32:
    mean_squares[item, kind] = _MEMORY * mean_squares[item, kind] + (float32(1) - _MEMORY) * square
    return np.sqrt(mean_squares[item, kind])

"""The Gibbs sampler behind `BayesianMF`.

A standard rating is the dot product of a user's vector and an item's, plus the user's mood, plus noise. A user's vector
is ``(offset, 1, factors...)`` and an item's is ``(1, offset, factors...)``, so the offsets need no code of their own.
A vector's prior mean is linear in the features of `goeswith.models.rating.choices`, as in Macau (Simm et al. 2017).
The noise has one precision, which each user and each item scales by a weight.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from goeswith.core.jit import inline, kernel
from goeswith.core.progress import progress
from goeswith.core.sparse import Sparse, group
from goeswith.core.threads import run_tasks
from goeswith.models.lanes import LANES, LINE, aligned_zeros, load, multiply_add, spread, store, total, whole_lines
from goeswith.models.rating.moods import MoodSampler

USER_CONSTANT, ITEM_CONSTANT = 1, 0
"""The column of each side's vectors that holds 1. The other side's offset is there."""
STRETCHES = 4
"""The factors turn slowly as the chain runs, so only draws that lie close together can be averaged as vectors."""

_BURN_IN = 0.2
# A draw lands across the conditional mean from the last one (Adler 1981). The chain keeps its distribution, travels
# further in a sweep, and its errors cancel in an average.
_OVERSHOOT = 0.8
_WARM_UP = 5
_DOUBT_STEPS = 5
_FIRST_PRECISION, _PRECISION_PRIOR = 30.0, 0.3
# The shapes of the weights' Gamma priors: a weight is trusted as much as twice this many ratings.
_USER_SHAPE, _ITEM_SHAPE = 14.0, 40.0
_ROW_COST, _LEAST_WORK, _MOST_WORK, _PIECES = 30, 10_000, 500_000, 8


class Draw(NamedTuple):
    """What prediction needs from one sweep, or its mean over a stretch of them."""

    user_vectors: np.ndarray
    item_vectors: np.ndarray
    user_effects: np.ndarray
    user_precisions: np.ndarray
    user_noise: np.ndarray
    item_noise: np.ndarray


class Side:
    """The present draw of everything about the users, or about the items."""

    def __init__(
        self, ratings: Sparse, features: np.ndarray, factors: int, constant: int, random: np.random.Generator
    ) -> None:
        self.ratings, self.features, self.constant, self.random = ratings, features, constant, random
        self.sizes = ratings.row_sizes()
        self.vectors = 0.1 * random.standard_normal((ratings.n_rows, 2 + factors), np.float32)
        self.vectors[:, constant], self.vectors[:, 1 - constant] = 1, 0
        self.precisions = np.full(2 + factors, _FIRST_PRECISION, np.float32)
        self.effects = np.zeros((features.shape[1], 2 + factors), np.float32)
        self.relevance = np.ones((features.shape[1], 1))
        """The prior variance of each feature's effects, in units of the vectors' own."""
        self.weights = np.ones(ratings.n_rows, np.float32)
        self.residuals = np.empty(len(ratings.values), np.float32)
        pieces = _pieces(self.sizes)
        self.tasks = list(zip(pieces, random.spawn(len(pieces)), strict=True))

    def draw_prior(self, settled: bool) -> np.ndarray:
        """Draw the features' effects and relevance, and once ``settled`` the precisions. Returns the prior means."""
        random, share = self.random, self.relevance / (1 + self.relevance)
        # The features are orthonormal, so their effects are independent given the vectors.
        self.effects[:] = random.normal(share * (self.features.T @ self.vectors), np.sqrt(share / self.precisions))
        self.effects[:, self.constant] = 0
        means, squares = self.features @ self.effects, np.square(self.effects)
        self.relevance[:, 0] = (1 + squares @ self.precisions) / random.chisquare(squares.shape[1], len(squares))
        if settled:
            apart = self.vectors - means
            scatter = _PRECISION_PRIOR + np.einsum("ij,ij->j", apart, apart) + (squares / self.relevance).sum(axis=0)
            self.precisions[:] = random.chisquare(1 + len(apart) + len(squares), len(scatter)) / scatter
        return means

    def draw_vectors(self, other: "Side", noise_precision: float, means: np.ndarray) -> np.ndarray:
        """Draw every vector. Returns each row's squared error, weighted by the other side."""
        errors = np.empty(len(self.vectors), np.float32)
        trust, roots = noise_precision * self.weights, np.sqrt(other.weights)

        def draw(task: tuple[slice, np.random.Generator]) -> None:
            rows, random = task
            vectors = self.vectors[rows]
            # An odd number of cache lines keeps the rows of the panel from evicting each other.
            panel = aligned_zeros(vectors.shape[1] + 1, whole_lines(self.sizes[rows].max() + LANES) | LINE)
            ratings = self.ratings._replace(offsets=self.ratings.offsets[rows.start : rows.stop + 1])
            normals = random.standard_normal(vectors.shape, np.float32)
            _draw_vectors(
                ratings, other.vectors, roots, trust[rows], means[rows], self.precisions, self.constant, normals,
                panel, vectors, self.residuals, errors[rows],
            )  # fmt: skip

        run_tasks(draw, self.tasks)
        return errors

    def doubts(self, other: "Side", noise_precision: float) -> np.ndarray:
        """The variance that each vector's uncertainty adds to a typical rating."""
        squares = (other.sizes / other.sizes.sum()).astype(np.float32) @ np.square(other.vectors)
        squares[self.constant] = 0
        noise, doubts = 1 / (noise_precision * self.weights), np.zeros(len(self.sizes), np.float32)
        # Doubt about the other coordinates is noise to each one, which matters where a row has few ratings.
        for _ in range(_DOUBT_STEPS):
            evidence = (self.sizes / (noise + doubts)).astype(np.float32)[:, None]
            doubts = (squares / (evidence * squares + self.precisions)).sum(axis=1)
        return doubts


class Chain:
    """The whole state of the sampler. With ``times``, each user's ``ratings`` must be in order of time."""

    def __init__(
        self,
        ratings: Sparse,
        times: np.ndarray | None,
        features: tuple[np.ndarray, np.ndarray],
        factors: int,
        random: np.random.Generator,
    ) -> None:
        self.ratings, self.random = ratings, random
        offsets, self.by_item = group(ratings.columns, ratings.n_columns)
        transposed = Sparse(offsets, ratings.entry_rows()[self.by_item], ratings.values[self.by_item], ratings.n_rows)
        self.users = Side(ratings, features[0], factors, USER_CONSTANT, random)
        self.items = Side(transposed, features[1], factors, ITEM_CONSTANT, random)
        self.moods = None if times is None else MoodSampler(ratings.offsets, times)
        self.noise_precision, self.sweeps = 1.0, 0

    def run(self, sweeps: int) -> list[Draw]:
        """Sweep, discard the first draws, and return the mean of each stretch of the rest."""
        burn_in = int(sweeps * _BURN_IN)
        lengths = [len(part) for part in np.array_split(range(sweeps - burn_in), STRETCHES) if len(part)]
        means = [Draw(*map(np.zeros_like, self._draw())) for _ in lengths]
        with progress("Sampling", sweeps) as report:
            for stretch in [None] * burn_in + list(np.repeat(range(len(lengths)), lengths)):
                self.sweep()
                report(self.sweeps)
                if stretch is not None:
                    for mean, drawn in zip(means[stretch], self._draw(), strict=True):
                        mean += drawn / lengths[stretch]
                    if self.moods is not None:
                        self.moods.keep()
        return means

    def sweep(self) -> None:
        """Draw everything once."""
        self._draw_side(self.items, self.users, _ITEM_SHAPE)
        self._draw_side(self.users, self.items, _USER_SHAPE)
        if self.moods is not None:
            trust = np.repeat(self.noise_precision * self.users.weights, self.users.sizes)
            precisions = trust * self.items.weights.take(self.ratings.columns)
            calm = self.ratings.values - self.moods.draw(self.users.residuals, precisions, self.random)
            self.users.ratings = self.ratings._replace(values=calm)
            self.items.ratings = self.items.ratings._replace(values=calm.take(self.by_item))
        self.sweeps += 1

    def _draw(self) -> Draw:
        users, items = self.users, self.items
        noise = 1 / (self.noise_precision * users.weights)
        return Draw(users.vectors, items.vectors, users.effects, users.precisions, noise, 1 / items.weights)

    def _draw_side(self, side: Side, other: Side, shape: float) -> None:
        # Factors that are still noise would be judged useless, and be held at zero from then on.
        means = side.draw_prior(settled=self.sweeps >= _WARM_UP)
        errors = side.draw_vectors(other, self.noise_precision, means)
        side.weights[:] = self.random.gamma(shape + side.sizes / 2) / (shape + self.noise_precision * errors / 2)
        self.noise_precision = self.random.chisquare(1 + len(side.residuals)) / (1 + float(side.weights @ errors))


def _pieces(sizes: np.ndarray) -> list[slice]:
    """Runs of rows with about equal work. They depend on the data alone, since each has its own random stream."""
    work = np.cumsum(sizes + _ROW_COST)
    step = np.clip(work[-1] // _PIECES + 1, _LEAST_WORK, _MOST_WORK)
    cuts = np.unique([0, *np.searchsorted(work, np.arange(step, work[-1], step)), len(sizes)])
    return [slice(start, stop) for start, stop in pairwise(cuts)]


@kernel
def _draw_vectors(
    ratings: Sparse,
    others: np.ndarray,
    roots: np.ndarray,
    trust: np.ndarray,
    prior_means: np.ndarray,
    prior_precisions: np.ndarray,
    constant: int,
    normals: np.ndarray,
    panel: np.ndarray,
    vectors: np.ndarray,
    residuals: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Draw each row's vector, a coordinate at a time (Freudenthaler, Schmidt-Thieme and Rendle 2011).

    A rating's precision is its row's ``trust`` times the square of its column's ``roots``. The ``panel`` has a column
    for each of one row's ratings: the other side's vector, and under it the residual, both times that root. Each
    coordinate then costs two passes over adjacent numbers in the cache.
    """
    width = vectors.shape[1]
    for row in range(len(vectors)):
        start, stop = ratings.offsets[row], ratings.offsets[row + 1]
        length = _fill(panel, ratings, start, stop, others, roots)
        for place in range(width):
            _subtract(panel, place, vectors[row, place], length)
        for place in range(width):
            if place != constant:
                square, agreement = _sums(panel, place, length)
                variance = 1 / (trust[row] * square + prior_precisions[place])
                pull = trust[row] * agreement + prior_precisions[place] * (
                    prior_means[row, place] - vectors[row, place]
                )
                jump = np.sqrt((1 - _OVERSHOOT**2) * variance) * normals[row, place]
                step = np.float32((1 + _OVERSHOOT) * variance * pull + jump)
                vectors[row, place] += step
                _subtract(panel, place, step, length)
        errors[row] = _sums(panel, width, length)[0]
        for entry in range(np.uint64(start), np.uint64(stop)):
            residuals[entry] = panel[width, entry - np.uint64(start)] / roots[np.uint32(ratings.columns[entry])]


@inline
def _fill(panel: np.ndarray, ratings: Sparse, start: int, stop: int, others: np.ndarray, roots: np.ndarray) -> int:
    """Lay out one row's ratings, padded with zeros to whole lanes. Returns the padded length."""
    width = np.uint64(others.shape[1])
    for entry in range(np.uint64(start), np.uint64(stop)):
        column, slot = np.uint32(ratings.columns[entry]), entry - np.uint64(start)
        root = roots[column]
        for place in range(width):
            panel[place, slot] = root * others[column, place]
        panel[width, slot] = root * ratings.values[entry]
    for line in range(len(panel)):
        store(panel, line * panel.shape[1] + stop - start, spread(np.float32(0)))
    return -(-(stop - start) // LANES) * LANES


@inline
def _sums(panel: np.ndarray, place: int, length: int) -> tuple[float, float]:
    """The dot products of one line of the panel with itself, and with the residuals."""
    line, residuals = place * panel.shape[1], (len(panel) - 1) * panel.shape[1]
    square = agreement = spread(np.float32(0))
    for slot in range(0, length, LANES):
        values = load(panel, line + slot)
        square = multiply_add(values, values, square)
        agreement = multiply_add(values, load(panel, residuals + slot), agreement)
    return total(square), total(agreement)


@inline
def _subtract(panel: np.ndarray, place: int, amount: np.float32, length: int) -> None:
    """Take ``amount`` times one line of the panel from the residuals."""
    line, residuals, factor = place * panel.shape[1], (len(panel) - 1) * panel.shape[1], spread(-amount)
    for slot in range(0, length, LANES):
        store(panel, residuals + slot, multiply_add(factor, load(panel, line + slot), load(panel, residuals + slot)))

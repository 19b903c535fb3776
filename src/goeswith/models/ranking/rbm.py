"""A restricted Boltzmann machine that recommends the items its reconstruction of a history makes likely."""

from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.charts import BLUE, GREY, ORANGE, styled
from goeswith.core.errors import InputError, check_choice, check_count, check_number
from goeswith.core.fork import fork_safe
from goeswith.core.memory import require
from goeswith.core.progress import progress
from goeswith.core.sparse import Sparse
from goeswith.core.threads import run_tasks, spans, thread_count
from goeswith.counts.product import top_scores
from goeswith.data.dataset import Dataset
from goeswith.measures.ranking import mean_ndcg
from goeswith.models.dense import cosines, to_panels
from goeswith.models.lanes import LINE, aligned_zeros, whole_lines
from goeswith.models.ranking.base import RankingModel
from goeswith.models.ranking.boltzmann import FLOOR, Machine, Trainer
from goeswith.models.ranking.cost import Cost
from goeswith.models.ranking.histories import between, with_guests

_HISTORY = {"epoch": pl.Int32, "reconstruction_error": pl.Float64, "validation_ndcg": pl.Float64}
_USUAL_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 1200, 5, 200
_WARM_UP_STEPS = 10
_MOST_VALIDATED, _HIDDEN_SHARE, _LIST_LENGTH = 512, 0.2, 10


class RBM(RankingModel):
    """A restricted Boltzmann machine with a visible unit for each item, trained by contrastive divergence.

    A history switches hidden units on, and an item's score is its probability given them. ``history`` holds each
    epoch's ``reconstruction_error`` (the mean squared error of a visible unit) and ``validation_ndcg`` (at 10).
    Hinton, "Training Products of Experts by Minimizing Contrastive Divergence" (2002).

    Parameters
    ----------
    hidden
        The number of hidden units.
    epochs
        The passes over the data. By default, as many from 5 to 200 as make about 1,200 steps.
    batch_size
        The histories in each step.
    visible
        ``"binary"``: a unit is 1 if the user has the item. ``"rating"``: it is their rating, scaled to 0-1.
    learning_rate
        The usual change of a weight in one step: by default 0.004 for 256 hidden units, and more for fewer. It falls to
        zero over the second half of the epochs.
    regularization
        The weight decay. By default it follows the size of the data; ``penalty`` then holds it.
    validation
        The share of the users, up to 512 of them, who hide a fifth of their items from training for NDCG to find.
    patience
        Stop after this many epochs without a better NDCG, and keep the best epoch's weights.
    seed
        Fixes every random draw, and so the model.

    >>> import goeswith as gw
    >>> model = gw.RBM(hidden=8, epochs=100).fit([["tea", "pot", "cosy"], ["coffee", "mug", "filter"]] * 50)
    >>> model.complete(["tea", "cosy"], k=1)["item"].to_list()
    ['pot']
    """

    weights: np.ndarray
    """Items by hidden units."""
    item_bias: np.ndarray
    hidden_bias: np.ndarray
    history: pl.DataFrame
    kept_epoch: int
    """The epoch that the weights are from."""
    penalty: float
    """The regularization that was used."""
    rating_scale: tuple[float, float, float]
    """The ratings that become 0 and 1, and the mean, which stands in for a missing one."""

    def __init__(
        self,
        hidden: int = 256,
        epochs: int | None = None,
        batch_size: int = 128,
        visible: str = "binary",
        learning_rate: float | None = None,
        regularization: float | None = None,
        validation: float = 0.1,
        patience: int | None = None,
        seed: int = 0,
    ) -> None:
        self.hidden = check_count("hidden", hidden)
        self.epochs = None if epochs is None else check_count("epochs", epochs)
        self.batch_size = check_count("batch_size", batch_size)
        self.visible = check_choice("visible", visible, ("binary", "rating"))
        self.learning_rate = None if learning_rate is None else check_number("learning_rate", learning_rate, 0, 10)
        self.regularization = None if regularization is None else check_number("regularization", regularization, 0, 1e3)
        self.validation = check_number("validation", validation, 0, 1)
        self.patience = None if patience is None else check_count("patience", patience)
        self.seed = check_count("seed", seed, 0)

    @property
    def uses_ratings(self) -> bool:
        return self.visible == "rating"

    def hidden_units(self, k: int = 10) -> pl.DataFrame:
        """The ``k`` items that each hidden unit favours most: ``unit``, ``item``, ``name``, ``weight`` and ``rank``.

        Units are numbered from 0, and come in the order of their top weights' sum, so the most telling are first.

        >>> import goeswith as gw
        >>> gw.RBM(hidden=4, epochs=2).fit([["tea", "pot"], ["coffee", "mug"]]).hidden_units(k=2).shape
        (8, 5)
        """
        self._require_fitted()
        k = self._length(k)
        top = top_scores(self.weights.T.copy(), k)
        units = np.argsort(-top.scores.sum(axis=1), kind="stable").astype(np.int32)
        items = top.columns[units].ravel()
        return pl.DataFrame(
            {
                "unit": np.repeat(units, k),
                "item": self.items.take(items),
                "name": self.item_names()[pl.Series(items)],
                "weight": top.scores[units].ravel().astype(np.float64),
                "rank": np.tile(np.arange(1, k + 1, dtype=np.int32), self.hidden),
            }
        )

    @fork_safe
    def plot(self) -> Any:
        """An Altair chart of ``history``. A line marks the kept epoch, if training went past it."""
        import altair as alt

        self._require_fitted()
        epoch = alt.X("epoch:Q", title="Epoch", axis=alt.Axis(tickMinStep=1), scale=alt.Scale(nice=False))
        kept = alt.Chart(self.history.filter(epoch=self.kept_epoch)).mark_rule(color=GREY, strokeDash=[4, 3])

        def curve(column: str, title: str, color: str) -> Any:
            line = alt.Chart(self.history, width=300, height=200, title=title)
            line = line.mark_line(color=color, point={"color": color} if len(self.history) == 1 else False)
            line = line.encode(epoch, alt.Y(f"{column}:Q", title=None, scale=alt.Scale(zero=False)))
            return line + kept.encode(epoch) if self.kept_epoch < len(self.history) else line

        curves = [curve("reconstruction_error", "Reconstruction error", BLUE)]
        if not self.history["validation_ndcg"].has_nulls():
            curves.append(curve("validation_ndcg", f"Validation NDCG@{_LIST_LENGTH}", ORANGE))
        return styled(alt.hconcat(*curves))

    def cost(self, histories: Sparse) -> Cost:
        """The memory and work of a fit on these histories."""
        n_items, width, batch = histories.n_columns, whole_lines(self.hidden), min(self.batch_size, histories.n_rows)
        dreamt = batch * min(float(n_items), len(histories.columns) / histories.n_rows / FLOOR)
        scratch = 8 * LINE * n_items * thread_count() + 32 * dreamt + 12 * batch * width
        memory = 5 * 4.0 * n_items * width + 32 * len(histories.columns) + scratch
        return Cost(memory, 3.0 * self._epochs(histories.n_rows) * histories.n_rows * n_items * (width + 32))

    def learn(self, data: Dataset) -> None:
        histories = with_guests(self.histories, data, self.uses_ratings)
        require(self.cost(histories).memory, f"An RBM with {self.hidden:,} hidden units", "Lower hidden or batch_size.")
        ratings = histories.values[~np.isnan(histories.values)]
        if not len(ratings):
            raise InputError('visible="rating" needs ratings, and all are missing. Use visible="binary".')
        # With ratings from 1 to 5, 1 becomes 0.2: a unit at 0 says that the user does not have the item.
        self.rating_scale = (min(0.0, float(ratings.min())), float(ratings.max()), float(ratings.mean()))
        random = np.random.default_rng(self.seed)
        training, shown, hidden_items = _hold_out(self._visible(histories), self.validation, random)
        if self.patience is not None and not shown.n_rows:
            raise InputError(
                f"patience needs validation users with two items or more, and validation={self.validation:g} of "
                f"{histories.n_rows:,} gives none. Raise validation, or leave patience out."
            )
        # Chance alone makes gradients of about this size.
        usual = 0.7 * float(training.values.sum()) / (training.n_rows**1.5 * training.n_columns**0.5)
        self.penalty = usual if self.regularization is None else self.regularization
        trainer = Trainer(Machine.start(training, self.hidden, random), self.penalty, random)
        weights, self.item_bias, self.hidden_bias = self._train(trainer, training, shown, hidden_items)
        self.weights = np.ascontiguousarray(weights[:, : self.hidden])

    def scores(self, histories: Sparse, users: np.ndarray) -> np.ndarray:
        return self._machine.reconstruct(self._visible(histories), self._panels)

    def similarities(self, item: int) -> np.ndarray:
        """The cosines between the items' weights."""
        return cosines(self.weights, item)

    def _train(self, trainer: Trainer, training: Sparse, shown: Sparse, hidden_items: Sparse) -> Machine:
        epochs, batches = self._epochs(training.n_rows), spans(training.n_rows, self.batch_size)
        steps = epochs * len(batches)
        # Fewer units must each carry larger weights.
        rate = min(0.004 * (256 / self.hidden) ** 0.75, 0.03) if self.learning_rate is None else self.learning_rate
        kept, best, history = trainer.machine, -1.0, []
        with progress("Fitting RBM", steps) as report:
            for epoch in range(1, epochs + 1):
                order, error = trainer.random.permutation(training.n_rows), 0.0
                for start, stop in batches:
                    pace = min(1, (trainer.steps + 1) / _WARM_UP_STEPS, 2 * (1 - trainer.steps / steps))
                    error += trainer.step(training.take(order[start:stop]), pace * rate)
                    report(trainer.steps)
                ndcg = _validate(trainer.machine, shown, hidden_items) if shown.n_rows else None
                history.append((epoch, error / (training.n_rows * training.n_columns), ndcg))
                if self.patience is None or ndcg is None:
                    self.kept_epoch = epoch
                elif ndcg > best:
                    self.kept_epoch, best, kept = epoch, ndcg, deepcopy(trainer.machine)
                elif epoch - self.kept_epoch >= self.patience:
                    break
        self.history = pl.DataFrame(history, _HISTORY, orient="row")
        return kept

    def _epochs(self, n_rows: int) -> int:
        usual = round(_USUAL_STEPS / -(-n_rows // self.batch_size))
        return self.epochs or min(max(usual, _FEWEST_EPOCHS), _MOST_EPOCHS)

    def _visible(self, histories: Sparse) -> Sparse:
        if not self.uses_ratings:
            return histories
        low, high, mean = self.rating_scale
        ratings = np.where(np.isnan(histories.values), mean, histories.values)
        scaled = np.clip((ratings - low) / (high - low), 0, 1) if high > low else np.ones(len(ratings))
        return histories._replace(values=scaled.astype(np.float32))

    @cached_property
    def _machine(self) -> Machine:
        padded = aligned_zeros(len(self.weights), whole_lines(self.hidden))
        padded[:, : self.hidden] = self.weights
        return Machine(padded, self.item_bias, self.hidden_bias)

    @cached_property
    def _panels(self) -> np.ndarray:
        return to_panels(self.weights)


def _hold_out(visible: Sparse, share: float, random: np.random.Generator) -> tuple[Sparse, Sparse, Sparse]:
    """Hide some items of some users. Returns every row without them, those users' rows, and what each one hid."""
    sizes = visible.row_sizes()
    able = np.flatnonzero(sizes >= 2)
    users = np.sort(random.choice(able, min(int(share * len(able)), _MOST_VALIDATED), replace=False))
    hidden = np.zeros(len(visible.columns), np.bool_)
    for user in users:
        chosen = random.choice(sizes[user], max(1, round(_HIDDEN_SHARE * sizes[user])), replace=False)
        hidden[visible.offsets[user] + chosen] = True
    training = visible.keeping(~hidden)
    return training, training.take(users), visible.keeping(hidden).take(users)


def _validate(machine: Machine, shown: Sparse, hidden_items: Sparse) -> float:
    panels = to_panels(machine.weights[:, : len(machine.hidden_bias)])

    def lists(span: tuple[int, int]) -> np.ndarray:
        block = between(shown, *span)
        return top_scores(machine.reconstruct(block, panels), _LIST_LENGTH, block).columns

    return mean_ndcg(np.concatenate(run_tasks(lists, spans(shown.n_rows, 2 * LINE))), hidden_items)

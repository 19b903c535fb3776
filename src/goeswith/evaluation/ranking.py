"""Judging lists: every test user gets one from the whole catalogue."""

import numpy as np

from goeswith.core.errors import InputError
from goeswith.core.memory import require
from goeswith.core.progress import note
from goeswith.core.sparse import Sparse, tally
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN
from goeswith.evaluation.intervals import Bootstrap, Estimate
from goeswith.measures.ranking import already_had, list_metrics, novelty
from goeswith.models.ranking.base import RankingModel
from goeswith.models.ranking.histories import histories_of
from goeswith.models.ranking.lists import SOURCES

COLD_CHOICES = ("popular", "complete", "skip")

_BYTES_PER_LINE = 100


class RankingTest:
    """What each test user is to find, in the codes of the test data, and the count of whatever is left out."""

    def __init__(self, train: Dataset, test: Dataset, k: int, repeats: bool, cold: str | None, seed: int) -> None:
        self._train, self._test, self._k, self._repeats = train, test, k, repeats
        users = train.ids("user").codes(test.ids("user").labels)
        items = train.ids("item").codes(test.ids("item").labels)
        is_cold = users == UNKNOWN
        cold = cold or ("complete" if is_cold.all() else "popular")

        chosen = test.matrix("user", "rating" if test.has("rating") else None)
        in_cold_row = is_cold[chosen.entry_rows()]
        repeated = already_had(chosen, users, items, train.matrix("user")) & (not repeats)
        shown = _random_half(chosen, seed) & in_cold_row if cold == "complete" else np.zeros_like(repeated)
        truth = chosen.keeping(~(repeated | shown | (in_cold_row & (cold == "skip"))))
        self._users = np.flatnonzero(truth.row_sizes())
        if not len(self._users):
            raise InputError(_why_nothing_is_left(int(repeated.sum()), int(is_cold.sum())))
        self._truth, self._shown = truth.take(self._users), chosen.keeping(shown).take(self._users)
        self._bootstrap = Bootstrap(len(self._users), seed)
        self.counts = {
            "users": len(self._users),
            "skipped_users": train.n_users + int(is_cold.sum()) - len(self._users),
            "cold_users": int(is_cold.sum()),
            "cold_items": int((items == UNKNOWN).sum()),
            "repeated_rows": int(repeated.sum()),
            "guest_rows": int((test.column("user") == UNKNOWN).sum()),
        }
        self._note_counts(cold)

    def measure(self, model: RankingModel) -> tuple[dict[str, Estimate], np.ndarray]:
        """The model's figures, and its NDCG in each resample."""
        lists, fell_back = self._lists(model)

        def recoded(data: Dataset) -> np.ndarray:
            # Padding reads the spare place at the end.
            return np.append(data.ids("item").codes(model.items.labels), np.int32(UNKNOWN))[lists]

        per_user = list_metrics(recoded(self._test), self._truth, self._k)
        means = {name: self._bootstrap.means(values) for name, values in per_user.items()}
        figures = {name: Estimate.of(draws) for name, draws in means.items()}
        train, listed = self._train, recoded(self._train)
        shares = tally(train.column("item"), train.n_items) / train.n_baskets
        figures["coverage"] = self._bootstrap.coverage(listed, train.n_items)
        figures["novelty"] = Estimate.of(self._bootstrap.means(novelty(listed, shares)))
        figures["fallback"] = Estimate.of(self._bootstrap.means(fell_back))
        return figures, means["ndcg"]

    def _lists(self, model: RankingModel) -> tuple[np.ndarray, np.ndarray]:
        """Users by k of the model's item codes, and the share of each list that a fallback gave."""
        n_users, width = len(self._users), min(self._k, len(model.items))
        require(_BYTES_PER_LINE * n_users * width, f"Judging {n_users:,} lists of {width:,}", "Lower k.")
        lists, fallbacks = np.full((n_users, width), UNKNOWN, np.int32), np.zeros(n_users)
        completing = self._shown.row_sizes() > 0
        asked, completed = np.flatnonzero(~completing), np.flatnonzero(completing)
        users = model.users.codes(self._test.ids("user").take(self._users[asked]))
        # What was shown of a basket is never among its hidden items, so repeats could only waste places there.
        for rows, histories, owners, repeats in (
            (asked, histories_of(model.histories, users), users, self._repeats),
            (completed, self._shown_to(model, completed), np.full(len(completed), UNKNOWN, np.int32), False),
        ):
            if len(rows):
                lines = model.rank(histories, owners, width, repeats)
                lists[rows[lines.rows], lines.ranks - 1] = lines.items
                fallbacks[rows] = np.bincount(lines.rows, (SOURCES != "model").to_numpy()[lines.sources], len(rows))
        return lists, fallbacks / np.maximum((lists != UNKNOWN).sum(axis=1), 1)

    def _shown_to(self, model: RankingModel, rows: np.ndarray) -> Sparse:
        """The shown items of some users, as histories in the model's codes."""
        shown = self._shown.take(rows)
        items = model.items.codes(self._test.ids("item").labels)[shown.columns]
        values = np.ones_like(shown.values)
        if model.uses_ratings:
            values = shown.values if self._test.has("rating") else values * np.nan
        known = items != UNKNOWN
        return Sparse.from_entries(
            shown.entry_rows()[known], items[known], values[known], (len(rows), len(model.items))
        )

    def _note_counts(self, cold: str) -> None:
        treatment = {
            "popular": "they get popular items, and count unless cold is 'skip'",
            "complete": "half of each one's items are shown, and the rest are to be found",
            "skip": "they are left out",
        }
        remarks = {
            "skipped_users": "Users left out, with nothing to find: {:,}.",
            "cold_users": f"Test users not in training: {{:,}}; {treatment[cold]}.",
            "cold_items": "Test items not in training: {:,}; they count as misses.",
            "repeated_rows": "Held-out items that the user already had: {:,}; they count only with repeats on.",
            "guest_rows": "Test rows left out because they have no user: {:,}.",
        }
        for name, remark in remarks.items():
            if self.counts[name]:
                note(remark.format(self.counts[name]))


def _random_half(chosen: Sparse, seed: int) -> np.ndarray:
    """A mask of half the entries of each row, rounded down."""
    rows = chosen.entry_rows()
    order = np.argsort(rows + np.random.default_rng(seed).random(len(rows)) / 2)
    return order - chosen.offsets[rows] < (chosen.row_sizes() // 2)[rows]


def _why_nothing_is_left(repeated: int, cold_users: int) -> str:
    if repeated:
        return "Every held-out item is one that its user already had. Turn repeats on, or check that test is not train."
    if cold_users:
        return "No test user is in training. Split with by='per_user', or choose cold='complete'."
    return "The test data has only guests' rows. Read it with user='' to judge each basket on its own."

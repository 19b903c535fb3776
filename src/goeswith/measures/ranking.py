"""How good each user's list is, against what that user went on to choose."""

from typing import NamedTuple

import numpy as np

from goeswith.core.jit import kernel
from goeswith.core.sparse import Sparse
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN

METRICS = ("ndcg", "recall", "precision", "map", "mrr", "hit_rate")


class HeldOut(NamedTuple):
    """The users of a test set who have something to find, in the codes of the training data."""

    users: np.ndarray
    """Each user's code in training."""
    truth: Sparse
    """Those users by items. Items that training never saw are numbered past its catalogue: they count as misses."""
    repeated: int
    """How many pairs of user and item were left out, because the user already had the item."""


def held_out(train: Dataset, test: Dataset, repeats: bool = False) -> HeldOut:
    """Line ``test`` up with ``train``, to tune a model on. Users that training never saw are left out.

    Without ``repeats`` no model may list an item that the user already has, so such an item is not there to be found.
    """
    users = train.ids("user").codes(test.ids("user").labels)
    items = train.ids("item").codes(test.ids("item").labels)
    chosen = test.matrix("user")
    repeated = np.zeros(len(chosen.columns), np.bool_)
    if not repeats:
        repeated = already_had(chosen, users, items, train.matrix("user"))
    new_items = np.flatnonzero(items == UNKNOWN)
    items[new_items] = train.n_items + np.arange(len(new_items))
    chosen = chosen._replace(columns=items[chosen.columns], n_columns=train.n_items + len(new_items))
    truth = chosen.keeping(~repeated & (users != UNKNOWN)[chosen.entry_rows()])
    scored = np.flatnonzero(truth.row_sizes())
    return HeldOut(users[scored], truth.take(scored), int(repeated.sum()))


def already_had(chosen: Sparse, users: np.ndarray, items: np.ndarray, had: Sparse) -> np.ndarray:
    """Whether each entry of ``chosen`` is in ``had``, into which ``users`` and ``items`` map its codes."""
    found = np.zeros(len(chosen.columns), np.bool_)
    _mark_had(chosen.offsets, items[chosen.columns], users, had.offsets, had.columns, had.n_columns, found)
    return found


def list_metrics(lists: np.ndarray, truth: Sparse, k: int | None = None) -> dict[str, np.ndarray]:
    """Each of `METRICS`, for each user. A user with nothing to find gets NaN.

    ``lists`` is users by at most ``k`` item codes, best first, padded with negative numbers; ``truth`` has a row each.
    Precision divides by k, even for a shorter list. Recall divides by all that there was to find. NDCG (Järvelin and
    Kekäläinen 2002, with binary gains) and MAP compare with an ideal list of min(k, what there was to find) hits.
    """
    lists = np.require(lists, np.int32, ["C", "W"])
    if len(lists) != truth.n_rows:
        raise ValueError(f"There are {len(lists)} lists for {truth.n_rows} users.")
    k = lists.shape[1] if k is None else k
    relevant = truth.row_sizes()
    ideal = np.minimum(relevant, min(k, truth.n_columns))
    discounts = 1 / np.log2(np.arange(max(lists.shape[1], ideal.max(initial=0))) + 2)
    hits, gain, precisions, reciprocal_rank = sums = np.zeros((4, len(lists)))
    _sum_hits(lists, truth.offsets, truth.columns, truth.n_columns, discounts, sums)
    ideal_gain = np.concatenate(([0], np.cumsum(discounts)))[ideal]
    with np.errstate(invalid="ignore"):
        values = gain / ideal_gain, hits / relevant, hits / k, precisions / ideal, reciprocal_rank, hits > 0
    return {name: np.where(relevant > 0, value, np.nan) for name, value in zip(METRICS, values, strict=True)}


def mean_ndcg(lists: np.ndarray, truth: Sparse) -> float:
    """The mean NDCG of the users who have something to find, or 0 if none has."""
    ndcg = list_metrics(lists, truth)["ndcg"]
    scored = ndcg[~np.isnan(ndcg)]
    return float(scored.mean()) if len(scored) else 0.0


def novelty(lists: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """How surprising each list is: the mean of -log2(the share of baskets with the item), in bits. NaN if empty.

    This is the mean self-information of Zhou et al. (2010).
    """
    bits = np.append(-np.log2(shares), 0)  # padding reads the spare place at the end
    listed = lists >= 0
    with np.errstate(invalid="ignore"):
        return bits[np.where(listed, lists, -1)].sum(axis=1) / listed.sum(axis=1)


@kernel
def _sum_hits(
    lists: np.ndarray, offsets: np.ndarray, items: np.ndarray, n_items: int, discounts: np.ndarray, sums: np.ndarray
) -> None:
    """The rows of ``sums``, by users: hits, discounted gain, precision summed over the hits, and reciprocal rank."""
    wanted_by = np.full(n_items, -1, np.int32)
    for user in range(len(lists)):
        for entry in range(offsets[user], offsets[user + 1]):
            wanted_by[items[entry]] = user
        for place in range(lists.shape[1]):
            item = lists[user, place]
            if 0 <= item < n_items and wanted_by[item] == user:
                sums[0, user] += 1
                sums[1, user] += discounts[place]
                sums[2, user] += sums[0, user] / (place + 1)
                sums[3, user] = max(sums[3, user], 1 / (place + 1))


@kernel
def _mark_had(
    offsets: np.ndarray,
    items: np.ndarray,
    users: np.ndarray,
    had_offsets: np.ndarray,
    had_items: np.ndarray,
    n_items: int,
    found: np.ndarray,
) -> None:
    """Set ``found`` for each entry whose item is in row ``users[row]`` of what the users had."""
    had_by = np.full(n_items, -1, np.int32)
    for row, user in enumerate(users):
        if user >= 0:
            for entry in range(had_offsets[user], had_offsets[user + 1]):
                had_by[had_items[entry]] = row
            for entry in range(offsets[row], offsets[row + 1]):
                found[entry] = items[entry] >= 0 and had_by[items[entry]] == row

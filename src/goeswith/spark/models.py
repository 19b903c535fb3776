"""Fitting a recommender from distributed counts, and making every user's list on the executors."""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_type

from goeswith.core.errors import InputError, check_flag
from goeswith.core.progress import note
from goeswith.core.sparse import Sparse
from goeswith.counts.product import NOTHING
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN, Ids
from goeswith.models.ranking.base import RankingModel
from goeswith.models.ranking.divisible import DivisibleModel, Part
from goeswith.models.ranking.histories import histories_of, user_histories
from goeswith.spark.baskets import Baskets, Flat, by_owner, id_columns
from goeswith.spark.cluster import PARCELS, fetched, parcel, plain_errors

Divisible = TypeVar("Divisible", bound=DivisibleModel)

_MOST_KEPT_ROWS = 10_000_000
_BYTES_PER_PART = 1 << 27
_LINES_PER_BATCH = 1 << 20


@plain_errors()
def fit(
    model: Divisible,
    frame: DataFrame,
    *,
    user: str | None = None,
    basket: str | None = None,
    item: str = "item",
    name: str | None = None,
    keep_users: bool | None = None,
) -> Divisible:
    """Fit `Popular`, `ItemKNN`, `RP3beta` or `EASE` on the rows of ``frame``. Returns the model, an ordinary one.

    Parameters
    ----------
    user, basket, item, name
        The columns. Each is by default the one called so. Without a basket the user is the basket, and the reverse.
        A row with a basket and no user is a guest's.
    keep_users
        Bring each user's items to the driver, so that the model serves known users as well as baskets. By default they
        are kept up to 10 million rows. `recommend` does not need them.
    """
    if not isinstance(model, DivisibleModel):
        raise InputError(f"Spark fits Popular, ItemKNN, RP3beta and EASE. {model!r} trains on one machine only.")
    if model.settings.get("half_life") is not None:
        raise InputError(f"{model!r} trains on one machine only, because Spark reads no times. Leave half_life out.")
    user, basket = _owners(frame, user, basket)
    baskets = histories = Baskets.of(frame, basket, item)
    rows = id_columns(frame, user=user, basket=basket, item=item).dropna(subset=["basket", "item"])
    try:
        if user != basket:
            owner = sql.coalesce(sql.concat(sql.lit("u"), "user"), sql.concat(sql.lit("b"), "basket"))
            histories, _ = Baskets.packed(rows.select(owner.alias("basket"), "item"))
        if keep_users is None and not (keep_users := bool(histories.counts.sum() <= _MOST_KEPT_ROWS)):
            note("The model keeps no users, as there are so many rows. Use spark.recommend, or set keep_users=True.")
        users = _users(rows if check_flag("keep_users", keep_users) else rows.limit(0), baskets.items)
        popularity, parts = baskets.counts / baskets.n_baskets, _parts(model.clone(), histories)
        model.fit_parts(baskets.items, popularity, *users, parts, histories.counts, histories.n_baskets)
    finally:
        baskets.blocks.unpersist()
        histories.blocks.unpersist()
    if name is not None or "name" in frame.columns:
        model.names = baskets.catalogue(name=baskets.commonest(frame, item, "name", name or "name")).item_names()
    return model


def recommend(
    model: RankingModel,
    frame: DataFrame,
    k: int = 10,
    repeats: bool = False,
    among: Any = None,
    exclude: Any = None,
    *,
    user: str | None = None,
    basket: str | None = None,
    item: str = "item",
) -> DataFrame:
    """``model.recommend`` for every user in ``frame``, with any ranking model. The columns are as in `fit`.

    A user's history is what the model knows of them, and their items in ``frame``.
    """
    if not isinstance(model, RankingModel):
        raise InputError(f"recommend takes a fitted ranking model, not {model!r}.")
    model.recommend([], k, repeats)  # fail before the first job
    allowed, labels = model.allowed(among, exclude), model.items.labels.alias("item")
    rows = id_columns(frame, user=_owners(frame, user, basket)[0], item=item).dropna(subset="user")

    def lists(table: pl.DataFrame) -> Iterator[pl.DataFrame]:
        for owners, users, histories in _histories(model, table):
            size = max(1, _LINES_PER_BATCH // k)
            for some in np.split(np.arange(len(users)), range(size, len(users), size)):
                found = model.rank(histories.take(some), users[some], k, repeats, allowed)
                yield found.frame(labels, owners.gather(some))

    item_type = from_arrow_type(labels.head(0).to_arrow(compat_level=pl.CompatLevel.oldest()).type).simpleString()
    user_type = rows.schema["user"].dataType.simpleString()
    return by_owner(rows, "user", lists, f"user {user_type}, item {item_type}, score double, rank int, source string")


def _owners(frame: DataFrame, user: str | None, basket: str | None) -> tuple[str, str]:
    """The columns of users and of baskets, which are one if there is no other."""
    columns = getattr(frame, "columns", ())
    user = user or ("user" if "user" in columns else None)
    basket = basket or ("basket" if "basket" in columns else user) or "basket"
    return user or basket, basket


def _users(rows: DataFrame, items: Ids) -> tuple[Ids, Sparse]:
    table = pl.DataFrame(rows.select("user", "item").dropna().distinct().toArrow())
    users, codes = Ids.encode(table["user"])
    if not len(users):
        return users, NOTHING._replace(n_columns=len(items))
    return users, user_histories(
        Dataset({"user": codes, "item": items.codes(table["item"])}, {"user": users, "item": items})
    )


def _parts(model: DivisibleModel, histories: Baskets) -> Iterator[Part]:
    totals = histories.counts
    order = np.argsort(-totals, kind="stable")

    def work(shard: Flat, places: np.ndarray) -> Iterator[pl.DataFrame]:
        rows = Sparse(*shard, np.ones(len(shard[1]), np.float32), len(totals))
        yield parcel(0, (order[places], model.part(rows, totals, order[places])))

    fewest_shards = -(-len(totals) * model.part_size(len(totals)) // _BYTES_PER_PART)
    yield from fetched(histories.per_shard(order, True, work, PARCELS, fewest_shards))


def _histories(model: RankingModel, table: pl.DataFrame) -> Iterator[tuple[pl.Series, np.ndarray, Sparse]]:
    """The ids, the model's codes and the histories of the users with nothing new to the model, and then of the rest."""
    owners, rows = Ids.encode(table["user"])
    users, items, shape = (
        model.users.codes(owners.labels),
        model.items.codes(table["item"]),
        (len(owners), len(model.items)),
    )
    known = histories_of(model.histories, users)
    old = known.entry_rows().astype(np.int64) * shape[1] + known.columns
    new = np.setdiff1d((rows.astype(np.int64) * shape[1] + items)[items != UNKNOWN], old)
    values = np.concatenate([known.values, np.full(len(new), np.nan if model.uses_ratings else 1)])
    owner_codes, item_codes = np.divmod(np.concatenate([old, new]), shape[1])
    histories = Sparse.from_entries(owner_codes, item_codes.astype(np.int32), values, shape)
    changed = histories.row_sizes() > known.row_sizes()
    users[changed] = UNKNOWN
    for group in (np.flatnonzero(~changed), np.flatnonzero(changed)):
        yield owners.take(group).alias("user"), users[group], histories.take(group)

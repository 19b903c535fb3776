"""The table of baskets and items that everything else reads."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from goeswith.core.errors import InputError
from goeswith.core.fork import fork_safe
from goeswith.core.jit import kernel
from goeswith.core.sparse import Sparse, group, offsets_of, owners_of, tally
from goeswith.data.ids import UNKNOWN, Ids

ID_ROLES = ("basket", "user", "item", "segment")
VALUE_ROLES = ("rating", "time", "quantity", "price")
ITEM_ROLES = ("name", "category")


@dataclass(frozen=True)
class Origin:
    """Where a `Dataset` came from, and what reading did to it."""

    files: tuple[Path, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    """The source's column for each role."""
    notes: Mapping[str, int] = field(default_factory=dict)
    """The rows dropped or merged, by reason."""
    remarks: tuple[str, ...] = ()
    """Sentences on whatever else was assumed or passed over."""

    def noting(self, reason: str, rows: int) -> "Origin":
        return replace(self, notes={**self.notes, reason: self.notes.get(reason, 0) + rows}) if rows else self

    def remarking(self, sentence: str) -> "Origin":
        return replace(self, remarks=(*self.remarks, sentence))


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Baskets and their items, with one row for each item in a basket. Make one with `goeswith.read`.

    The rows keep the order of their source, and are held as one NumPy array for each role, which no caller may change:

    - ``basket``, ``user``, ``item`` and ``segment`` hold int32 codes into their `Ids`, each of which is in use.
      A guest's user and a missing segment are ``UNKNOWN``. One of ``basket`` and ``user`` may be absent, and the
      other then stands in for it.
    - ``rating``, ``quantity`` and ``price`` hold float64, and ``time`` holds datetime64[us]. A gap is NaN or NaT.

    An item's ``name`` and ``category`` are held once for each item.
    """

    _columns: Mapping[str, np.ndarray]
    _ids: Mapping[str, Ids]
    _details: Mapping[str, pl.Series] = field(default_factory=dict)
    origin: Origin = field(default_factory=Origin)

    @classmethod
    def from_baskets(
        cls, baskets: Ids, offsets: np.ndarray, items: Ids, codes: np.ndarray, origin: Origin
    ) -> "Dataset":
        """The data whose basket ``b`` holds the item codes from ``offsets[b]`` up to ``offsets[b + 1]``."""
        basket_codes = owners_of(offsets.astype(np.int64, copy=False))
        data = cls({"basket": basket_codes, "item": codes}, {"basket": baskets, "item": items}, {}, origin)
        vars(data)["baskets"] = offsets, codes
        return data

    def __len__(self) -> int:
        return len(self._columns["item"])

    def __repr__(self) -> str:
        users = f", {self.n_users:,} users" if self.has("user") and self.has("basket") else ""
        unit = "baskets" if self.has("basket") else "users"
        return f"<Dataset of {len(self):,} rows: {self.n_baskets:,} {unit}, {self.n_items:,} items{users}>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def n_baskets(self) -> int:
        return len(self.ids("basket"))

    @property
    def n_items(self) -> int:
        return len(self.ids("item"))

    @property
    def n_users(self) -> int:
        """The known users. Guests are not counted."""
        return len(self.ids("user"))

    @property
    def notes(self) -> dict[str, int]:
        """Every row of the source that was dropped or merged, counted by reason."""
        return dict(self.origin.notes)

    @property
    def rows(self) -> pl.DataFrame:
        """The rows in the user's ids, with a column for each role."""
        return self._frame(self._roles())

    @property
    def items(self) -> pl.DataFrame:
        """One row for each item, in the order of their codes: ``item``, and ``name`` and ``category`` where known."""
        return pl.DataFrame({"item": self.ids("item").labels, **self._details})

    def has(self, role: str) -> bool:
        """Whether the source gave this role."""
        return role in self._columns or role in self._details

    def ids(self, role: str) -> Ids:
        """The ids of the baskets, users, items or segments."""
        return self._ids[self._held_as(role)]

    def column(self, role: str) -> np.ndarray:
        """The codes or the values of a role, one for each row."""
        return self._columns[self._held_as(role)]

    def item_names(self) -> pl.Series:
        """What to call each item in front of a person: its name, or else its id as text."""
        ids = self.ids("item").labels.cast(pl.String)
        names = self._details.get("name", ids)
        return names.zip_with(names.is_not_null(), ids).alias("name")  # unlike fill_null, this works after a fork

    def matrix(self, by: Literal["basket", "user"] = "basket", values: str | None = None) -> Sparse:
        """Baskets or users by items, with ascending columns. Guests have no row among the users.

        An entry counts the rows behind it: 1 for a basket, and the number of purchases for a user. If ``values`` names
        a role, the entry is that role's value in the last of those rows.
        """
        rows, items = self.column(by), self.column("item")
        entries = np.ones(len(self), np.float32) if values is None else self.column(values)
        if len(rows) and rows.min() == UNKNOWN:
            known = rows != UNKNOWN
            rows, items, entries = rows[known], items[known], entries[known]
        matrix = Sparse.from_entries(rows, items, entries, (len(self.ids(by)), self.n_items))
        if by == "basket" or not (self.has("basket") and self.has("user")):
            return matrix
        size = _merge_repeats(matrix.offsets, matrix.columns, matrix.values, values is None)
        return matrix._replace(columns=matrix.columns[:size], values=matrix.values[:size])

    @cached_property
    def baskets(self) -> tuple[np.ndarray, np.ndarray]:
        """``(offsets, items)`` of the baskets, cheaper than `matrix` because a basket's items are in no order."""
        baskets, items = self.column("basket"), self.column("item")
        if (baskets[1:] >= baskets[:-1]).all():
            return offsets_of(tally(baskets, self.n_baskets)), items
        offsets, order = group(baskets, self.n_baskets)
        return offsets, items[order]

    @fork_safe
    def where(self, condition: pl.Expr) -> "Dataset":
        """The rows that meet a Polars condition on the columns of `rows`, such as ``pl.col("rating") > 3``."""
        if not isinstance(condition, pl.Expr):
            raise InputError(f'where takes a Polars expression, such as pl.col("rating") > 3, not {condition!r}.')
        roles = self._roles()
        named = set(condition.meta.root_names())
        if missing := sorted(named - set(roles)):
            raise InputError(f"The data has no column {missing[0]!r}. Its columns are {', '.join(roles)}.")
        frame = self._frame([role for role in roles if role in named or not named])
        try:
            kept = frame.with_row_index("_row").filter(condition)["_row"].to_numpy()
        except pl.exceptions.PolarsError as error:
            raise InputError(f"Cannot filter by {condition}: {error}") from error
        return replace(self.take(kept), origin=self.origin.noting("filtered out", len(self) - len(kept)))

    def by_category(self) -> "Dataset":
        """The same baskets, with each item replaced by its category."""
        if not self.has("category"):
            raise InputError(
                "The data has no categories. Name their column with category=, or a catalogue with items=."
            )
        categories, category_of = Ids.encode(self._details["category"])
        codes = category_of[self.column("item")]
        recoded = Dataset({**self._columns, "item": codes}, {**self._ids, "item": categories}, {}, self.origin)
        return recoded.without(codes == UNKNOWN, "no category").merged()

    def without(self, dropped: np.ndarray, reason: str) -> "Dataset":
        """Drop the rows in a mask, and count them in the notes."""
        return replace(self.take(~dropped), origin=self.origin.noting(reason, int(dropped.sum())))

    def take(self, rows: np.ndarray) -> "Dataset":
        """The rows chosen by a mask or by positions. Ids that no row uses any more are forgotten."""
        columns = {role: column[rows] for role, column in self._columns.items()}
        ids, details = dict(self._ids), self._details
        for role, old in self._ids.items():
            used = np.zeros(len(old) + 1, np.bool_)  # UNKNOWN indexes the spare place at the end
            used[columns[role]] = True
            kept = np.flatnonzero(used[:-1])
            if len(kept) < len(old):
                new_codes = np.full(len(old) + 1, UNKNOWN, np.int32)
                new_codes[kept] = np.arange(len(kept))
                columns[role], ids[role] = new_codes[columns[role]], Ids(old.take(kept))
                if role == "item":
                    details = {name: detail.gather(kept) for name, detail in details.items()}
        return Dataset(columns, ids, details, self.origin)

    def merged(self) -> "Dataset":
        """Merge the rows that repeat an item in a basket. The latest one stays, with the sum of their quantities."""
        baskets, items = self.column("basket"), self.column("item")
        together = np.count_nonzero(baskets[1:] != baskets[:-1]) < self.n_baskets
        order = np.empty(0, np.int32) if together else group(baskets, self.n_baskets)[1]
        times = self.column("time").view(np.int64) if self.has("time") else np.empty(0, np.int64)
        dropped, keepers = np.empty((2, len(self)), np.int32)
        if not (n_dropped := _find_repeats(baskets, items, order, times, self.n_items, dropped, keepers)):
            return self
        dropped, keepers = dropped[:n_dropped], keepers[:n_dropped]
        repeated = np.zeros(len(self), np.bool_)
        repeated[dropped] = True
        columns = dict(self._columns)
        if self.has("quantity"):
            columns["quantity"] = self.column("quantity").copy()
            np.add.at(columns["quantity"], keepers, columns["quantity"][dropped])
        reason = "rated again later" if self.has("rating") else "item repeated in its basket"
        return replace(self, _columns=columns).without(repeated, reason)

    def _held_as(self, role: str) -> str:
        held = role if role in self._columns else {"basket": "user", "user": "basket"}.get(role)
        if held is None:
            raise InputError(f"This needs a {role} for each row, and the data has none. Name its column with {role}=.")
        return held

    def _roles(self) -> list[str]:
        optional = ("segment", *VALUE_ROLES, *ITEM_ROLES)
        return ["basket", "user", "item", *filter(self.has, optional)]

    def _frame(self, roles: list[str]) -> pl.DataFrame:
        def series(role: str) -> pl.Series:
            if role in ID_ROLES:
                return self.ids(role).take(self.column(role))
            if role in ITEM_ROLES:
                return self._details[role].gather(self.column("item"))
            return pl.Series(self.column(role), nan_to_null=True)

        return pl.DataFrame({role: series(role) for role in roles})


@kernel
def _find_repeats(
    baskets: np.ndarray,
    items: np.ndarray,
    order: np.ndarray,
    times: np.ndarray,
    n_items: int,
    dropped: np.ndarray,
    keepers: np.ndarray,
) -> int:
    """List each row that a later one with its basket and item replaces, beside that one. Returns how many there are.

    ``order`` brings each basket's rows together, and is empty if they already are. ``times`` may be empty too; the last
    row wins a tie.
    """
    latest_basket, latest_row = np.full(n_items, -1, np.int32), np.empty(n_items, np.int32)
    n_dropped = 0
    for place in range(len(items)):
        row = np.uint32(order[place] if len(order) else place)
        item = np.uint32(items[row])
        if latest_basket[item] == baskets[row]:
            rival = np.uint32(latest_row[item])
            if len(times) and times[rival] > times[row]:
                row, rival = rival, row
            dropped[n_dropped], keepers[n_dropped] = rival, row
            n_dropped += 1
        latest_basket[item], latest_row[item] = baskets[row], row
    # A keeper may have been replaced in its turn. Going backwards meets each basket's last keeper first.
    latest_basket[:] = -1
    for place in range(n_dropped - 1, -1, -1):
        keeper = keepers[place]
        if latest_basket[items[keeper]] != baskets[keeper]:
            latest_basket[items[keeper]], latest_row[items[keeper]] = baskets[keeper], keeper
        keepers[place] = latest_row[items[keeper]]
    return n_dropped


@kernel
def _merge_repeats(offsets: np.ndarray, columns: np.ndarray, values: np.ndarray, add: bool) -> int:
    """Close up, in place, the neighbouring entries of a row that share a column. Returns how many entries are left."""
    size = start = 0
    for row in range(len(offsets) - 1):
        stop = offsets[row + 1]
        for entry in range(start, stop):
            if entry > start and columns[entry] == columns[size - 1]:
                values[size - 1] = values[entry] + (values[size - 1] if add else 0)
            else:
                columns[size], values[size] = columns[entry], values[entry]
                size += 1
        start, offsets[row + 1] = stop, size
    return size

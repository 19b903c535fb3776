"""The options that every command has for reading its data."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Group, Parameter

from goeswith.core.errors import InputError, check_choice
from goeswith.core.progress import note

if TYPE_CHECKING:
    import polars as pl

    from goeswith.data.dataset import Dataset

FILES_HELP = "The data: files, a MovieLens folder, or - for standard input."
Files = Annotated[Path, Parameter(help=FILES_HELP)]


@Parameter(name="*", group=Group("Reading", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the data. A role is a column's name, its position from 0, or "" for none.

    Parameters
    ----------
    layout
        A row for each item in a basket, a basket on each line, a column for each item, or a table of attributes.
    basket
        The column of orders or documents. This and the other columns are found from the header unless given.
    user
        The column of customers or viewers.
    item
        The column of products, films or tags.
    rating
        The column of ratings.
    time
        The column of dates.
    quantity
        The column of quantities.
    price
        The column of unit prices.
    name
        The column of the items' names.
    category
        The column of the items' categories.
    segment
        The column of countries or stores.
    items
        A catalogue with the items' names and categories.
    min_rating
        Keep only the ratings of at least this.
    sep
        The separator.
    header
        Whether the file has a row of column names.
    encoding
        The encoding of a file that is not UTF-8, such as cp1252.
    decimal
        The decimal mark, where a number such as 1,234 reads both ways.
    time_format
        How dates are written, such as %d/%m/%Y.
    sheet
        The sheet of a workbook.
    bins
        How many ranges each numeric attribute is cut into.
    """

    layout: Literal["rows", "baskets", "onehot", "attributes"] | None = None
    basket: str | None = None
    user: str | None = None
    item: str | None = None
    rating: str | None = None
    time: str | None = None
    quantity: str | None = None
    price: str | None = None
    name: str | None = None
    category: str | None = None
    segment: str | None = None
    items: Path | None = None
    min_rating: float | None = None
    sep: str | None = None
    header: bool | None = None
    encoding: str | None = None
    decimal: str | None = None
    time_format: str | None = None
    sheet: str | None = None
    bins: int | None = None

    def read(self, files: Path | Sequence[Path]) -> "Dataset":
        """Read ``files`` as one `Dataset`, and note which columns were used and what was dropped."""
        import polars as pl

        from goeswith.data.reading import read

        if not files:
            raise InputError("Give the file to read, or - for standard input.")
        options = {name: value for name, value in asdict(self).items() if value is not None and name != "min_rating"}
        data = read(files, **options)
        if self.min_rating is not None:
            if not data.has("rating"):
                raise InputError("--min-rating needs ratings, and the data has none. Name their column with --rating.")
            data = data.where(pl.col("rating") >= self.min_rating)
        describe(data)
        if self.min_rating is not None:
            note(f"Only ratings of at least {self.min_rating:g} were kept.")
        return data

    def rows(self, file: Path) -> "pl.DataFrame":
        """Read users and items to predict for: every row, in order, with ``user``, ``item`` and any ``time`` found."""
        from goeswith.data.reading.queries import read_queries
        from goeswith.data.tables import Format

        given = {role: column for role in ("user", "item", "time") if (column := getattr(self, role)) is not None}
        return read_queries(file, given, Format(self.sep, self.header, self.encoding, self.sheet), self.time_format)

    def table(self, file: Path) -> "pl.DataFrame":
        """Read a table of numbers that is spelled as the options say. Below a header, the first column is labels."""
        import polars as pl

        from goeswith.data.reading.numbers import read_numbers
        from goeswith.data.tables import Format, open_table

        check_choice("decimal", self.decimal or ".", (".", ","))
        with open_table(file, Format(self.sep, self.header, self.encoding, self.sheet)) as table:
            cells = table.load(table.columns)
        filled = [name for name, column in cells.columns.items() if column.values.count()]
        counts = {name: name for name in filled[table.headed :]}
        columns = cells.columns | read_numbers(cells, counts, self.decimal, "Give labels first, and then only counts.")
        return pl.DataFrame({name: column.to_series() for name, column in columns.items()})

    def inputs(self, files: Sequence[Path]) -> list[Path]:
        """Every file that `read` would open, none of which an output may replace."""
        from goeswith.data.reading.sources import files_behind

        return files_behind([*files, self.items] if self.items else files)


DEFAULT_READING = Reading()


def describe(data: "Dataset") -> None:
    """Note what was read, from which columns, and what was dropped or assumed."""
    from goeswith.cli.output import printable

    counts = [(data.n_baskets, "basket" if data.has("basket") else "user"), (data.n_items, "item")]
    if data.has("basket") and data.has("user"):
        counts.append((data.n_users, "user"))
    rows, *kinds = (f"{count:,} {unit}{'' if count == 1 else 's'}" for count, unit in [(len(data), "row"), *counts])
    lines = [f"Read {rows}: {', '.join(kinds)}."]
    if columns := data.origin.columns:
        lines.append(f"Columns: {', '.join(f'{role} = {column}' for role, column in columns.items())}.")
    if notes := data.notes:
        lines.append(f"Dropped or merged: {', '.join(f'{count:,} {reason}' for reason, count in notes.items())}.")
    for line in (*lines, *data.origin.remarks):
        note(printable(line))

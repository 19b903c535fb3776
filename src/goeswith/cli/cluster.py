"""Running ``itemsets``, ``rules`` and ``pairs`` on Spark."""

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from goeswith.cli.options import FILES_HELP, Reading
from goeswith.cli.output import OUTPUT_OPTION, SHOWN_ROWS, show
from goeswith.core.errors import InputError
from goeswith.core.progress import note

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

# These are text, because a Path would fold the two slashes of s3a://bucket.
Sources = Annotated[str, Parameter(help=FILES_HELP)]
Target = Annotated[str | None, OUTPUT_OPTION]
Master = Annotated[
    str | None, Parameter(help="Run on this Spark master, such as local[*] or spark://host:7077, from and to Parquet.")
]

_ROLES = ("basket", "user", "item", "category", "quantity", "rating")
_SAMPLE_ROWS = 1000


def run_on_spark(
    master: str,
    job: str,
    arguments: dict[str, Any],
    files: tuple[str, ...],
    reading: Reading,
    output: str | None,
    by_category: bool = False,
    test: str | None = None,
) -> None:
    """Call the function ``job`` of `goeswith.spark` on Parquet ``files``, and write or print its result."""
    given = {name for name, value in asdict(reading).items() if value is not None}
    if unused := sorted(given - {*_ROLES, "min_rating"}):
        raise InputError(f"--{unused[0].replace('_', '-')} does not work with --spark, which reads plain Parquet rows.")
    if not files:
        raise InputError("Give the Parquet files to read.")
    if output is not None and output.lower().endswith((".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".graphml")):
        raise InputError(f"--spark writes a folder of Parquet files, not {output}. End its name with .parquet.")

    import polars as pl

    from goeswith import spark
    from goeswith.spark.cluster import plain_errors
    from goeswith.spark.parquet import check_target, read_parquet, write_parquet

    session = spark.session(master)
    if output is not None:
        check_target(session, output, [*files, test] if test else files)
    frame, columns = _purchases(read_parquet(session, files), reading, by_category)
    category = {"category": columns.pop("category")} if job == "pairs" else {}
    found = getattr(spark, job)(frame, **arguments, basket=columns["basket"], item=columns["item"], **category)
    result = found  # found holds the cache that result is computed from
    if test is not None:
        frame, columns = _purchases(read_parquet(session, [test]), reading, by_category)
        result = spark.validate(found, frame, basket=columns["basket"], item=columns["item"])
    if output is not None:
        note(f"Wrote {write_parquet(result, output):,} rows to {output}.")
        return
    with plain_errors():
        head = pl.DataFrame(result.limit(SHOWN_ROWS + 1).toArrow())
    show(head.head(SHOWN_ROWS))
    if head.height > SHOWN_ROWS:
        note("There are more rows. Write them all with -o FOLDER.")


def _purchases(frame: "DataFrame", reading: Reading, by_category: bool) -> tuple["DataFrame", dict[str, str]]:
    """The rows that are purchases, and the columns that hold the basket, the item and the category."""
    import polars as pl

    from goeswith.data.reading.roles import find_roles, is_heading
    from goeswith.data.tables import Format, open_table
    from goeswith.spark.baskets import named_column

    given = {role: column for role in _ROLES if (column := getattr(reading, role)) is not None}
    sample = pl.DataFrame(frame.limit(_SAMPLE_ROWS).toArrow())
    with open_table(sample, Format(expects=partial(is_heading, given=given.values()))) as table:
        roles = find_roles(table, given)
    for role, needed in (("category", by_category), ("rating", reading.min_rating is not None)):
        if needed and role not in roles:
            raise InputError(f"This needs a {role} for each row, and the data has none. Name its column with --{role}.")
    if "quantity" in roles:
        quantity = named_column(frame, roles["quantity"]).try_cast("double")
        frame = frame.where(quantity.isNull() | (quantity > 0))
        note(f"Rows whose {roles['quantity']} is zero or less are left out.")
    if reading.min_rating is not None:
        frame = frame.where(named_column(frame, roles["rating"]).try_cast("double") >= reading.min_rating)
        note(f"Only ratings of at least {reading.min_rating:g} were kept.")
    for role in roles.keys() & {"status", "cancelled"}:
        note(f"--spark does not read {roles[role]}, so cancelled orders count. Filter them out first.")
    basket, item = roles.get("basket") or roles["user"], roles["category" if by_category else "item"]
    return frame, {"basket": basket, "item": item, "category": roles.get("category", "category")}

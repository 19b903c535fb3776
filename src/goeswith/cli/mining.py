"""The ``itemsets`` and ``rules`` commands."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from goeswith.cli.cluster import Master, Sources, Target, run_on_spark
from goeswith.cli.options import DEFAULT_READING, Reading
from goeswith.cli.output import check, show
from goeswith.core.progress import note

if TYPE_CHECKING:
    import polars as pl

    from goeswith.data.dataset import Dataset

Names = Annotated[list[str] | None, Parameter(negative="")]
Switch = Annotated[bool, Parameter(negative="")]

_DEFAULT_TOP = 50


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Limits:
    """Which results to give.

    Parameters
    ----------
    min_count
        The fewest baskets that must hold a result.
    min_support
        The same, as a share of all baskets.
    top
        Give this many of the best results. With no threshold either, it is 50.
    min_size
        The fewest items in a result.
    max_size
        The most items in a result.
    exclude
        An item to leave out. Like every option that names items, it may be repeated.
    """

    min_count: int | None = None
    min_support: float | None = None
    top: int | None = None
    min_size: int | None = None
    max_size: int | None = None
    exclude: Names = None

    def arguments(self) -> dict[str, Any]:
        given = {name: value for name, value in asdict(self).items() if value is not None}
        if not given.keys() & {"min_count", "min_support", "top"}:
            note(f"With no --min-count, --min-support or --top, these are the top {_DEFAULT_TOP}.")
            given["top"] = _DEFAULT_TOP
        return given


_NO_LIMITS = Limits()


def itemsets(
    *files: Sources,
    limits: Limits = _NO_LIMITS,
    kind: Literal["all", "closed", "maximal", "generators"] = "all",
    among: Names = None,
    containing: Names = None,
    by_category: Switch = False,
    output: Target = None,
    spark: Master = None,
    reading: Reading = DEFAULT_READING,
) -> None:
    """List the sets of items that many baskets hold.

    Parameters
    ----------
    kind
        Every itemset, those that lose baskets with any further item, those that no frequent one holds, or those
        that gain baskets without any of their items.
    among
        An item that may be in an itemset. By default all may.
    containing
        An item that must be in every itemset.
    by_category
        Mine the items' categories.
    """
    from goeswith.mining.itemsets import itemsets

    arguments = {**limits.arguments(), "kind": kind, "among": among, "containing": containing}
    if spark is not None:
        run_on_spark(spark, "itemsets", arguments, files, reading, output, by_category)
        return
    data = _read(files, reading, by_category, output)
    found = itemsets(data, **arguments)
    if found.is_empty():
        _advise(itemsets, data, {**arguments, "kind": "closed" if kind == "maximal" else kind})
    show(found, output, data)


def rules(
    *files: Sources,
    limits: Limits = _NO_LIMITS,
    min_confidence: float = 0.0,
    max_consequent: int = 1,
    antecedent: Names = None,
    consequent: Names = None,
    antecedent_has: Names = None,
    consequent_has: Names = None,
    by: str = "count",
    measures: Names = None,
    drop_redundant: Switch = False,
    significance: float | None = None,
    by_category: Switch = False,
    test: str | None = None,
    output: Target = None,
    spark: Master = None,
    reading: Reading = DEFAULT_READING,
) -> None:
    """List every association rule that passes the thresholds. With --segment, compare them between segments.

    Parameters
    ----------
    min_confidence
        The least share of the baskets with the antecedent that must hold the consequent too.
    max_consequent
        The most items in a consequent.
    antecedent
        An item that may be in an antecedent. By default all may.
    consequent
        An item that may be in a consequent. By default all may.
    antecedent_has
        An item that must be in every antecedent.
    consequent_has
        An item that must be in every consequent.
    by
        The order: count, or a measure such as leverage or lift.
    measures
        Further columns, such as leverage,conviction or all.
    drop_redundant
        Leave out each rule that is no more confident than a simpler one.
    significance
        Keep the rules whose corrected p-value is at most this, such as 0.01.
    by_category
        Mine the items' categories.
    test
        Other data to recount the rules on.
    """
    import goeswith as gw

    arguments: dict[str, Any] = limits.arguments() | {
        "min_confidence": min_confidence,
        "max_consequent": max_consequent,
        "antecedent": antecedent,
        "consequent": consequent,
        "antecedent_has": antecedent_has,
        "consequent_has": consequent_has,
        "by": by,
        "measures": measures,
        "drop_redundant": drop_redundant,
        "significance": significance,
    }
    if spark is not None:
        run_on_spark(spark, "rules", arguments, files, reading, output, by_category, test)
        return
    held_out = None if test is None else _read((test,), reading, by_category, output)
    data = _read(files, reading, by_category, output)
    found = gw.rules_by_segment(data, **arguments) if data.has("segment") else gw.rules(data, **arguments)
    if found.is_empty():
        _advise(gw.rules, data, {**arguments, "by": "count", "significance": None, "min_confidence": 0.0})
    show(found if held_out is None else gw.validate(found, held_out), output, data)


def _read(names: tuple[str, ...], reading: Reading, by_category: bool, output: str | None) -> "Dataset":
    files = [Path(name) for name in names]
    check(output, reading.inputs(files))
    data = reading.read(files)
    return data.by_category() if by_category else data


def _advise(mine: Callable[..., "pl.DataFrame"], data: "Dataset", arguments: dict[str, Any]) -> None:
    """Say which thresholds would have given a result."""
    best = mine(data, **{**arguments, "min_count": None, "min_support": None, "top": 1})
    if best.is_empty():
        note("Nothing was found, and no threshold would change that.")
        return
    row = best.row(0, named=True)
    # Cut short and never rounded up, so that the figures pass when typed in.
    shares = {
        name: f"{row[name]:.12f}"[:8].rstrip("0").rstrip(".") for name in ("support", "confidence") if name in row
    }
    confidence = f" with --min-confidence {shares['confidence']}" if "confidence" in shares else ""
    note(
        f"Nothing passes. There are results at --min-count {row['count']} (--min-support {shares['support']})"
        f"{confidence}, or with --top {_DEFAULT_TOP} and no threshold."
    )

"""The commands for co-occurrence: pairs and dependence."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from goeswith.cli import output as outputs
from goeswith.cli.cluster import Master, Sources, Target, run_on_spark
from goeswith.cli.options import DEFAULT_READING, Files, Reading
from goeswith.cli.output import Output
from goeswith.core.errors import InputError
from goeswith.core.files import check_output, replacing
from goeswith.core.progress import note

if TYPE_CHECKING:
    from goeswith.counts.contingency import Contingency

Between = Annotated[tuple[str, str] | None, Parameter(negative="")]

_PAIRS_SHOWN = 50
_TOTALS = ("total", "totals", "grand total", "sum", "all")
_PICTURES = (".png", ".svg", ".pdf")


@Parameter(name="*", group=Group("A table of counts, in place of files", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class Typed:
    """A table of counts.

    Parameters
    ----------
    table
        Counts with ; between rows, such as "20 30; 35 15", or a file with labels in its first row and column.
    rows
        The rows' labels, with commas between.
    columns
        The columns' labels, with commas between.
    """

    table: str | None = None
    rows: str | None = None
    columns: str | None = None

    @property
    def files(self) -> list[Path]:
        return [Path(self.table)] if self.table and re.search(r"[^\d\s,;.\[\]+-]", self.table) else []

    def read(self, files: tuple[Path, ...], reading: Reading, **test: Any) -> "Contingency | None":
        """The table, if one was given."""
        import polars as pl

        from goeswith.counts.contingency import Contingency

        if self.table is None:
            if self.rows or self.columns:
                raise InputError("--rows and --columns label the counts of --table, which is missing.")
            return None
        if files:
            raise InputError("Give either files of baskets or --table, not both.")
        labels = [None if text is None else re.split(r"\s*,\s*", text.strip()) for text in (self.rows, self.columns)]
        if not self.files:
            return Contingency(_counts(self.table), *labels, **test)
        frame = reading.table(self.files[0]).select(pl.all().cast(pl.String))
        unlabelled = frame.columns == [str(position) for position in range(frame.width)]
        frame = frame.select(column for column in frame if column.count())
        if unlabelled or frame.is_empty():
            return Contingency(frame.rows(), *labels, **test)
        if totals := [label for label in (frame[-1, 0], frame.columns[-1]) if str(label).lower() in _TOTALS]:
            raise InputError(f"{self.table} ends with the line {totals[0]!r}, which would count twice. Remove it.")
        note(f"The first row and the first column of {self.table} were read as labels.")
        cells = [row[1:] for row in frame.rows()]
        return Contingency(cells, labels[0] or frame.to_series(), labels[1] or frame.columns[1:], **test)


_NO_TABLE = Typed()


def pairs(
    *sources: Sources,
    between: Between = None,
    min_count: int = 2,
    top: int | None = None,
    per_item: int | None = None,
    by: str = "g2",
    measures: Annotated[list[str] | None, Parameter(negative="")] = None,
    avoid: Annotated[bool, Parameter(negative="")] = False,
    fdr: float | None = None,
    output: Annotated[Target, Parameter(help="Write to a .csv, .parquet, .json, .xlsx or .graphml file.")] = None,
    spark: Master = None,
    typed: Typed = _NO_TABLE,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Score the pairs of items that go together, or that avoid each other.

    Parameters
    ----------
    between
        Two categories, such as person company.
    min_count
        The fewest baskets that a pair must share. With --avoid, the fewest that chance would have it share.
    top
        Keep only this many pairs.
    per_item
        Give each item this many of its best partners.
    by
        What to rank by: g2, count, pmi, npmi, jaccard, cosine, phi, fisher_p, adjusted_lift and others.
    measures
        More columns, with commas between, or all.
    avoid
        List the pairs that meet less often than chance.
    fdr
        Keep only the pairs that neither chance nor basket size explains, at this false-discovery rate.
    """
    from goeswith.counts import pairs as counting
    from goeswith.counts.export import write_graphml

    arguments: dict[str, Any] = {
        "between": between,
        "min_count": min_count,
        "per_item": per_item,
        "by": by,
        "measures": measures,
    }
    arguments |= {"avoid": avoid, "fdr": fdr}
    # The terminal shows only the first pairs, so the rest need not be found.
    capped = output is None and top is None and per_item is None
    top = _PAIRS_SHOWN + 1 if capped else top
    if spark is not None:
        run_on_spark(spark, "pairs", arguments | {"top": top}, sources, reading, output)
        return
    files = tuple(map(Path, sources))
    inputs = [*reading.inputs(files), *typed.files]
    network = output is not None and output.lower().endswith(".graphml")
    if output is not None:
        (check_output if network else outputs.check)(output, inputs)
    table = typed.read(files, reading)
    data = reading.read(files) if table is None else None
    found = counting.pairs(data if table is None else table, top=top, **arguments)
    if network and output is not None:
        write_graphml(found, output, data, inputs=inputs)
        note(f"Wrote the network to {output}.")
    else:
        outputs.show(found.head(_PAIRS_SHOWN) if capped else found, output, data, inputs, rows=top or _PAIRS_SHOWN)
    if found.is_empty():
        note("No pair passed." + " Try --min-count 1." * (min_count > 1) + " Try a higher --fdr." * (fdr is not None))
    elif capped and len(found) > _PAIRS_SHOWN:
        note(f"These are the first {_PAIRS_SHOWN} pairs. Show more with --top, or write all with -o FILE.")


def dependence(
    *files: Files,
    between: Between = None,
    permutations: int = 1999,
    seed: int = 0,
    plot: Path | None = None,
    output: Output = None,
    typed: Typed = _NO_TABLE,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Rank the pairs of categories by how much they depend on each other, or test one table of counts.

    Parameters
    ----------
    between
        Two categories, to see their table. With -o, its cells are written.
    permutations
        The most shuffles for each test. The least p-value is 1 over this plus 1.
    seed
        The seed of the shuffles.
    plot
        Draw a heatmap to a .png, .svg or .pdf file.
    """
    from goeswith.counts import categories
    from goeswith.counts.heatmap import dependence_heatmap

    inputs = [*reading.inputs(files), *typed.files]
    outputs.check(output, inputs)
    if plot is not None and check_output(plot, inputs).suffix not in _PICTURES:
        raise InputError(f"Cannot tell which format to draw {plot} in. End its name with {', '.join(_PICTURES)}.")
    table = typed.read(files, reading, permutations=permutations, seed=seed)
    if between is not None:
        if table is not None:
            raise InputError("--between names categories of baskets, and --table has none.")
        table = categories.crosstab(reading.read(files), *between, names=True, permutations=permutations, seed=seed)
    if table is None:
        ranking = categories.dependence(reading.read(files), permutations=permutations, seed=seed)
        if ranking.is_empty():
            raise InputError("The data has fewer than two categories, so there is nothing to compare.")
        outputs.show(ranking, output, inputs=inputs)
    else:
        print("\n".join(map(outputs.printable, repr(table).splitlines())))
        if output is not None:
            outputs.show(table.cells(), output, inputs=inputs)
    if plot is not None:
        with replacing(plot, inputs) as scratch:
            (dependence_heatmap(ranking) if table is None else table.plot()).save(scratch, scale_factor=2)
        note(f"Drew the heatmap to {plot}.")


def _counts(text: str) -> list[list[str]]:
    """The cells of "1 2; 3 4", "1,2;3,4" or "[[1, 2], [3, 4]]"."""
    lines = [line.strip(" \t\r,[") for line in re.split(r"[;\n\]]", text)]
    if grouped := re.search(r"\d[,.]0\d+", text) or (re.search(r"\d[ \t]+\d", text) and re.search(r"\d,\d+", text)):
        raise InputError(f"In --table, {grouped[0]!r} could be one count or two. Write 1000 for 1,000.")
    return [re.split(r"\s*,\s*|\s+", line) for line in lines if line]

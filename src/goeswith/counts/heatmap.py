"""Heatmaps of a contingency table, and of the dependence among categories."""

from typing import Any

import polars as pl

from goeswith.core.charts import BLUE, INK, ORANGE, styled
from goeswith.core.fork import fork_safe

_CELL_WIDTH, _CELL_HEIGHT = 44, 26
_PALE = "#f7fafc"
_TITLES = {
    "residual": ("Counts, coloured by their distance from chance", "standard errors"),
    "pmi": ("Counts, coloured by pointwise mutual information", "bits"),
    "count": ("Counts", "count"),
}


@fork_safe
def cell_heatmap(cells: pl.DataFrame, value: str, subtitle: list[str]) -> Any:
    """Draw `Contingency.cells`, with each cell's count written on the colour of its ``value``."""
    title, unit = _TITLES[value]
    shown = cells.select(
        pl.col("row", "column").cast(pl.String), "count", "expected", value=value, text=pl.col("count").cast(pl.String)
    )
    orders = [shown[side].unique(maintain_order=True).to_list() for side in ("row", "column")]
    return _heatmap(shown, orders, title, subtitle, unit, signed=value != "count")


@fork_safe
def dependence_heatmap(dependence: pl.DataFrame, most: int = 20) -> Any:
    """Draw the result of `goeswith.dependence` as categories by categories, for the ``most`` that rank highest.

    >>> import goeswith as gw
    >>> chart = gw.dependence_heatmap(gw.dependence(gw.datasets.shop(baskets=300), permutations=99))
    """
    named = dependence.with_columns(pl.col("a", "b").cast(pl.String))
    names = sorted(list(dict.fromkeys(name for pair in named.select("a", "b").rows() for name in pair))[:most])
    values = {
        pair: (v, p_value)
        for a, b, v, p_value in named.select("a", "b", "corrected_v", "p_value").rows()
        for pair in ((a, b), (b, a))
    }
    cells = [
        (row, column, v, p_value, "" if v is None else f"{v:.2f}{'*' * (p_value <= 0.05)}")
        for position, row in enumerate(names)
        for column in names[:position]
        for v, p_value in [values.get((row, column), (None, None))]
    ]
    schema = {"row": pl.String, "column": pl.String, "value": pl.Float64, "p_value": pl.Float64, "text": pl.String}
    subtitle = ["Cramér's V, corrected for bias", "* p ≤ 0.05, each pair tested alone"]
    frame = pl.DataFrame(cells, schema, orient="row")
    return _heatmap(
        frame, [names[1:], names[:-1]], "Which categories depend on each other", subtitle, "V", signed=False
    )


def _heatmap(
    cells: pl.DataFrame, orders: list[list[str]], title: str, subtitle: list[str], unit: str, signed: bool
) -> Any:
    import altair as alt

    # A floor on the scale keeps a table of pure chance pale.
    limit = max([3.0 if unit == "standard errors" else 0.2, *cells["value"].drop_nulls().abs()])
    domain, colours = ([-limit, 0, limit], [ORANGE, _PALE, BLUE]) if signed else ([0, limit], [_PALE, BLUE])
    width = max([_CELL_WIDTH, *(8 * len(text) for text in cells["text"])])
    grid = alt.Chart(alt.Data(values=cells.to_dicts())).encode(
        alt.X("column:N", title=None, scale=alt.Scale(domain=orders[1])).axis(
            labelAngle=-40, ticks=False, domain=False
        ),
        alt.Y("row:N", title=None, scale=alt.Scale(domain=orders[0])).axis(ticks=False, domain=False),
        tooltip=[
            f"{name}:{'N' if kind == pl.String else 'Q'}" for name, kind in cells.schema.items() if name != "text"
        ],
    )
    colour = alt.Color("value:Q", title=unit, scale=alt.Scale(domain=domain, range=colours, interpolate="lab"))
    ink = alt.condition(f"abs(datum.value) > {0.65 * limit}", alt.value("white"), alt.value(INK))
    layers = grid.mark_rect(stroke="white").encode(colour) + grid.mark_text(fontSize=10).encode(
        text="text:N", color=ink
    )
    heading = alt.Title(title, subtitle=subtitle)
    return styled(layers.properties(title=heading, width=alt.Step(width), height=alt.Step(_CELL_HEIGHT)))

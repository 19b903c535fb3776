"""Pictures of a frame of rules."""

import math
import textwrap
from typing import Any

import numpy as np
import polars as pl

from goeswith.core.charts import BLUE, GREY, INK, ORANGE, styled
from goeswith.core.errors import InputError, LimitError, check_choice, check_count
from goeswith.core.fork import fork_safe
from goeswith.data.dataset import Dataset
from goeswith.data.ids import UNKNOWN
from goeswith.data.reading import as_dataset
from goeswith.mining.layout import CELL, lay_out
from goeswith.mining.validation import as_rules

# For each kind of plot: how many rules it shows unless told, and the most that it can show.
_ROOM = {"scatter": (5_000, 100_000), "matrix": (40, 500), "network": (30, 200)}
_BLUES = ["#bee3f8", "#1a365d"]
_NETWORK_WIDTH, _ARROW_GAP = 940, 13

Row = dict[str, Any]


@fork_safe
def plot_rules(rules: Any, kind: str = "scatter", *, data: Any = None, top: int | None = None) -> Any:
    """Draw the result of `rules` or `discover` as an Altair chart. ``data`` supplies names for the items.

    - ``scatter``: support against confidence, coloured by lift. Of more than ``top`` rules (5,000), an even sample.
    - ``matrix``: antecedents by consequents, coloured by lift, for the first ``top`` rules (40).
    - ``network``: an arrow for each of the first ``top`` rules (30), as thick as it is confident. The items of a longer
      side meet in a small diamond.

    >>> import goeswith as gw
    >>> found = gw.rules([["tea", "pot"], ["tea"]], min_count=1, min_confidence=0.5)
    >>> gw.plot_rules(found, "matrix").to_dict()["title"]["text"]
    '2 rules'
    """
    frame = as_rules(rules)
    usual, most = _ROOM[check_choice("kind", kind, _ROOM)]
    count = min(frame.height, usual if top is None else check_count("top", top))
    if count > most:
        raise LimitError(f"A {kind} plot can show at most {most:,} rules, not {count:,}. Lower top.")
    if missing := [name for name in ("support", "confidence", "lift") if name not in frame.columns]:
        raise InputError(f"The rules have no {missing[0]} column. Plot the result of rules or discover.")
    if not count:
        raise InputError("There are no rules to plot.")
    shown = frame[np.arange(count) * frame.height // count] if kind == "scatter" else frame.head(count)
    rows = named_rules(shown, None if data is None else as_dataset(data))
    chart = {"scatter": _scatter, "matrix": _matrix, "network": network}[kind](rows)
    title = f"{count:,} of {frame.height:,} rules" if count < frame.height else f"{count:,} rule{'s' * (count > 1)}"
    return styled(chart.properties(title={"text": title}))


def named_rules(rules: pl.DataFrame, data: Dataset | None) -> list[Row]:
    """The rows of ``rules``, with each side as a list of names. Items that share a name keep their ids beside it."""
    rows = rules.to_dicts()
    items = list(dict.fromkeys(item for row in rows for item in (*row["antecedent"], *row["consequent"])))
    names = [str(item) for item in items]
    if data is not None:
        known, codes = data.item_names(), data.ids("item").codes(items).tolist()
        names = [
            name if code == UNKNOWN else " ".join(known[code].split()) for name, code in zip(names, codes, strict=True)
        ]
    shared = pl.Series(names, dtype=pl.String).is_duplicated()
    name_of = {
        item: f"{name} [{item}]" if twice else name for item, name, twice in zip(items, names, shared, strict=True)
    }
    return [
        row | {side: [name_of[item] for item in row[side]] for side in ("antecedent", "consequent")} for row in rows
    ]


def _marks(rows: list[Row]) -> Any:
    """A chart with a datum for each rule, coloured by lift, and not yet placed."""
    import altair as alt

    measures = ("support", "confidence", "lift")
    values = [
        {side: " + ".join(row[side]) for side in ("antecedent", "consequent")} | {name: row[name] for name in measures}
        for row in rows
    ]
    tooltip: list[Any] = [
        "antecedent:N",
        "consequent:N",
        *(alt.Tooltip(f"{name}:Q", format=".3~r") for name in measures),
    ]
    return alt.Chart({"values": values}).encode(alt.Color("lift:Q").scale(type="symlog", range=_BLUES), tooltip=tooltip)


def _scatter(rows: list[Row]) -> Any:
    import altair as alt

    return (
        _marks(rows)
        .mark_circle(size=36, opacity=0.8)
        .encode(
            alt.X("support:Q").scale(type="log", nice=False, padding=10).axis(format=".2~p"),
            alt.Y("confidence:Q").scale(zero=False, nice=False, padding=10).axis(format="%"),
            alt.Order("lift:Q"),
        )
        .properties(width=520, height=340)
    )


def _matrix(rows: list[Row]) -> Any:
    import altair as alt

    return (
        _marks(rows)
        .mark_circle(opacity=1)
        .encode(
            alt.X("consequent:N", sort=None).axis(labelAngle=-40, grid=True),
            alt.Y("antecedent:N", sort=None).axis(labelLimit=360, grid=True, title=None),
            alt.Size("confidence:Q").scale(domain=[0, 1], range=[0, 300]).legend(format="%"),
        )
        .properties(width=alt.Step(24), height=alt.Step(20))
    )


def network(rows: list[Row]) -> Any:
    """The network of some `named_rules`, not yet `styled`. Variants, where the rules have a ``kind``, are orange."""
    import altair as alt

    # A node is an item's name, or the number of a rule that needs a junction.
    links: list[tuple[str | int, str | int, Row]] = []
    for number, row in enumerate(rows):
        if len(row["antecedent"]) == len(row["consequent"]) == 1:
            links.append((row["antecedent"][0], row["consequent"][0], row))
        else:
            links += [(item, number, row) for item in row["antecedent"]]
            links += [(number, item, row) for item in row["consequent"]]
    nodes = {node: index for index, node in enumerate(dict.fromkeys(node for link in links for node in link[:2]))}
    places = lay_out(len(nodes), np.array([(nodes[start], nodes[end]) for start, end, _ in links]), _NETWORK_WIDTH)
    place_of = dict(zip(nodes, places.tolist(), strict=True))
    arrows = [_arrow(place_of[start], place_of[end], isinstance(end, str), row) for start, end, row in links]
    points = [
        {
            "x": x,
            "y": y,
            "label": textwrap.wrap(node, 19, max_lines=3, placeholder="…") if isinstance(node, str) else None,
        }
        for node, (x, y) in place_of.items()
    ]

    position = [alt.X("x:Q", scale=None), alt.Y("y:Q", scale=None)]
    edges = alt.Chart({"values": arrows}).encode(alt.Color("colour:N", scale=None), tooltip="rule:N")
    dots = alt.Chart({"values": points}).encode(*position)
    items = dots.transform_filter("datum.label")
    text: Row = {"dy": 9, "baseline": "top", "fontSize": 11, "lineHeight": 12}
    width, height = (places.max(axis=0) + CELL / 2).tolist()
    return alt.layer(
        edges.mark_rule(opacity=0.55).encode(
            *position, alt.StrokeWidth("thickness:Q", scale=None), x2="tip_x:Q", y2="tip_y:Q"
        ),
        edges.transform_filter("datum.headed")
        .mark_point(shape="triangle", filled=True, opacity=1, size=110)
        .encode(alt.X("tip_x:Q", scale=None), alt.Y("tip_y:Q", scale=None), alt.Angle("angle:Q", scale=None)),
        dots.transform_filter("!datum.label").mark_point(shape="diamond", filled=True, color=GREY, opacity=1, size=90),
        items.mark_circle(color=INK, opacity=1, size=80),
        items.mark_text(**text, stroke="white", strokeWidth=3, strokeJoin="round", aria=False).encode(text="label:N"),
        items.mark_text(**text, color=INK).encode(text="label:N"),
    ).properties(width=width, height=height)


def _arrow(start: list[float], end: list[float], headed: bool, rule: Row) -> Row:
    run, drop = end[0] - start[0], end[1] - start[1]
    reach = 1 - headed * _ARROW_GAP / max(math.hypot(run, drop), _ARROW_GAP)
    return {
        "x": start[0],
        "y": start[1],
        "tip_x": start[0] + reach * run,
        "tip_y": start[1] + reach * drop,
        "angle": math.degrees(math.atan2(run, -drop)) % 360,
        "headed": headed,
        "thickness": 1 + 3.5 * rule["confidence"] * headed,
        "colour": ORANGE if rule.get("kind") == "variant" else BLUE,
        "rule": f"{' + '.join(rule['antecedent'])} → {' + '.join(rule['consequent'])}",
    }

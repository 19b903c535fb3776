"""Reading a file of users and items that a model is asked about."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from goeswith.data.reading import movielens
from goeswith.data.reading.purchases import as_ids
from goeswith.data.reading.roles import Role, find_roles, is_heading
from goeswith.data.reading.times import read_times, with_clock
from goeswith.data.tables import Format, open_table


def read_queries(path: Path, given: Mapping[str, Role], format: Format, time_format: str | None) -> pl.DataFrame:
    """Every row in order, none merged, with ``user``, ``item`` and ``time`` under those names and the rest as it is."""
    with open_table(path, replace(format, expects=partial(is_heading, given=given.values()))) as table:
        movielens.name_columns(table, path)
        roles = find_roles(table, given)
        cells = table.load(table.columns)
    asked = {"user": roles.get("user") or roles["basket"], "item": roles["item"]}
    found = {
        role: as_ids(cells, cells.columns[heading], role, heading, role in given) for role, heading in asked.items()
    }
    if "time" in roles:
        asked["time"] = roles["time"]
        dates = replace(
            cells, columns={role: cells.columns[roles[role]] for role in ("time", "clock") if role in roles}
        )
        found["time"] = read_times(dates, roles["time"], time_format, set())
        if "clock" in roles:
            asked["clock"] = roles["clock"]
            found["time"] = with_clock(dates, found["time"], roles["clock"])
    others = {name: column for name, column in cells.columns.items() if name not in (*asked, *asked.values())}
    return pl.DataFrame({name: column.to_series() for name, column in (found | others).items()})

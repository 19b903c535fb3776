"""What is particular to the files of MovieLens, as GroupLens publishes them."""

import re
from pathlib import Path

import polars as pl

from goeswith.core.errors import InputError
from goeswith.data.tables.cells import Table, listed
from goeswith.data.tables.headers import is_number
from goeswith.data.tables.streams import open_stream

# The ratings and the titles of each edition.
_EDITIONS = {"u.data": "u.item", "ratings.dat": "movies.dat", "ratings.csv": "movies.csv"}
_HEADERLESS = re.compile(r"(u\.data|u[1-5ab]\.(base|test)|ratings\.dat|r[1-5ab]\.(train|test))(\.gz)?", re.IGNORECASE)
_ROLES = ["user", "item", "rating", "timestamp"]
# The columns of u.item that follow the address, in order.
_GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror Musical "
    "Mystery Romance Sci-Fi Thriller War Western"
)


def ratings_in(folder: Path) -> Path:
    """The ratings of the edition in ``folder``."""
    for name in _EDITIONS:
        if found := _existing(folder / name):
            return found
    raise InputError(
        f"{folder} is a folder, and has none of the ratings files of MovieLens ({', '.join(_EDITIONS)}). "
        f"Give the files to read. It holds {listed(sorted(file.name for file in folder.iterdir())) or 'nothing'}."
    )


def titles_beside(ratings: Path, whole_folder: bool) -> Path | None:
    """The titles that are published with ``ratings``. A name as common as ratings.csv counts only in a given folder."""
    name = ratings.name.lower().removesuffix(".gz")
    if is_headerless(ratings):
        return _existing(ratings.with_name("u.item" if name.startswith("u") else "movies.dat"))
    return _existing(ratings.with_name(_EDITIONS[name])) if whole_folder else None


def is_headerless(path: Path) -> bool:
    return _HEADERLESS.fullmatch(path.name) is not None


def name_columns(table: Table, path: Path) -> None:
    """Give their names to the columns of a ratings file that was published without a header."""
    numeric = not table.headed and len(table.columns) == len(_ROLES) and all(map(is_number, table.head[0]))
    if numeric and (is_headerless(path) or table.sep == "::"):
        table.columns = list(_ROLES)


def read_titles(path: Path, encoding: str | None) -> pl.DataFrame | None:
    """The films of u.item or movies.dat, with their genres as the category. Any other file gives None."""
    sep = {"u.item": "|", "movies.dat": "::"}.get(path.name.lower().removesuffix(".gz"))
    if sep is None:
        return None
    with open_stream(path) as stream:
        lines = "".join(stream.blocks(encoding or "latin-1")).split("\n")
    films = []
    for number, line in enumerate(lines, 1):
        cells = (line if encoding else _as_published(line)).split(sep)
        if len(cells) >= 2:
            flagged = (genre for genre, flag in zip(_GENRES.split(), cells[5:], strict=False) if flag.strip() == "1")
            films.append((cells[0], cells[1], "|".join(flagged) if sep == "|" else "".join(cells[2:3])))
        elif line.strip():
            raise InputError(f"{path}, line {number:,} has no {sep!r} between a film's id and its title.")
    return pl.DataFrame(films, dict.fromkeys(["item", "title", "genres"], pl.String), orient="row")


def _as_published(line: str) -> str:
    """The titles of 100K and 1M are Latin-1. Those of 10M, in a file of the same name, are UTF-8."""
    try:
        return line.encode("latin-1").decode()
    except UnicodeDecodeError:
        return line


def _existing(path: Path) -> Path | None:
    return next((file for file in (path, path.with_name(f"{path.name}.gz")) if file.is_file()), None)

"""Data to try things on: generated samples, and MovieLens."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

from goeswith.core.errors import GoeswithError, InputError
from goeswith.core.files import PathLike, replacing
from goeswith.data.citation_sample import citations
from goeswith.data.dataset import Dataset
from goeswith.data.films import films
from goeswith.data.reading import read
from goeswith.data.shop import shop

__all__ = ["citations", "films", "movielens", "shop"]

MOVIELENS_ADDRESS = "https://files.grouplens.org/datasets/movielens/"
# The hash of each archive, and the files inside it that are needed.
MOVIELENS_EDITIONS = {
    "100k": ("md5:0e33842e24a9c977be4e0107933c0723", "u.data", "u.item", "README"),
    "1m": ("md5:c4d9eecfca2ab87c1945afe126590906", "ratings.dat", "movies.dat", "README"),
    "25m": ("md5:6b51fb2759a8657d3bfcbfc42b592ada", "ratings.csv", "movies.csv", "README.txt"),
    "32m": ("md5:d472be332d4daa821edc399621853b57", "ratings.csv", "movies.csv", "README.txt"),
}
_TERMS = (
    "MovieLens is by GroupLens, University of Minnesota. Terms of use: it is for research; commercial use needs their "
    "permission; redistribution is restricted; and publications must cite Harper and Konstan (2015), 'The MovieLens "
    "Datasets: History and Context'. The full terms are in {}"
)


def movielens(size_or_folder: PathLike = "100k", cache: PathLike | None = None) -> Dataset:
    """The MovieLens ratings with their titles and genres (Harper and Konstan 2015).

    A size (``"100k"``, ``"1m"``, ``"25m"`` or ``"32m"``) is downloaded once and checked against its hash, and its terms
    of use are printed on standard error. It is kept in ``cache``, or else in the folder that ``GOESWITH_CACHE`` names,
    or else in the user's cache. A folder with any edition, 10M included, is read as it is.

    >>> import goeswith as gw
    >>> gw.datasets.movielens("100k")  # doctest: +SKIP
    <Dataset of 100,000 rows: 943 users, 1,682 items>
    """
    if isinstance(size_or_folder, str) and (size := size_or_folder.lower()) in MOVIELENS_EDITIONS:
        return read(_download(size, cache))
    if not (isinstance(size_or_folder, str | os.PathLike) and Path(size_or_folder).expanduser().is_dir()):
        sizes = ", ".join(MOVIELENS_EDITIONS)
        raise InputError(f"Give a folder of MovieLens, or one of the sizes {sizes}, not {size_or_folder!r}.")
    return read(size_or_folder)


def _download(size: str, cache: PathLike | None) -> Path:
    """The folder of an edition, fetched and unpacked unless it is there already."""
    import pooch

    digest, *files = MOVIELENS_EDITIONS[size]
    name = f"ml-{size}"
    home = Path(cache or os.environ.get("GOESWITH_CACHE") or pooch.os_cache("goeswith")).expanduser()
    folder = home / name
    if not all((folder / file).is_file() for file in files):
        address = f"{MOVIELENS_ADDRESS}{name}.zip"
        try:
            _unpack(pooch.retrieve(address, digest, f"{name}.zip", home), folder, files)
        except (OSError, ValueError) as error:  # pooch raises ValueError for a wrong hash
            raise GoeswithError(
                f"Cannot fetch {address}: {error} Download and unpack it yourself, and give its folder."
            ) from error
    print(_TERMS.format(folder / files[-1]), file=sys.stderr)
    return folder


def _unpack(archive: str, folder: Path, files: list[str]) -> None:
    """Each file appears whole or not at all, so that an interrupted run leaves no short one in the cache."""
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(archive) as packed:
        for file in files:
            with (
                packed.open(f"{folder.name}/{file}") as source,
                replacing(folder / file) as scratch,
                scratch.open("wb") as target,
            ):
                shutil.copyfileobj(source, target)

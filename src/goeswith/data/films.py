"""Invented viewers rating invented films, for trying the rating models."""

from itertools import product

import numpy as np
import polars as pl

from goeswith.core.errors import check_count
from goeswith.core.fork import fork_safe
from goeswith.data.dataset import Dataset
from goeswith.data.reading import read

_OPENINGS = (
    "The Last", "The Secret", "The Crimson", "The Borrowed", "The Seventh", "The Quiet", "Another", "The Midnight",
    "The Paper", "Return of the",
)  # fmt: skip
_SUBJECTS = {
    "Comedy": ("Picnic", "Plumber", "Llama", "Casserole", "Tuba"),
    "Crime": ("Alibi", "Heist", "Informant", "Ledger", "Getaway"),
    "Horror": ("Cellar", "Seance", "Scarecrow", "Crypt", "Howl"),
    "Romance": ("Waltz", "Valentine", "Serenade", "Bouquet", "Promise"),
    "Science fiction": ("Orbit", "Android", "Nebula", "Airlock", "Comet"),
    "Western": ("Canyon", "Marshal", "Stagecoach", "Saloon", "Mesa"),
}
_HIDDEN_TRAITS = 3
_SITTINGS = 4
_FIRST_DAY = np.datetime64("2024-01-01", "s")
_SECONDS_A_YEAR = 365 * 86_400


@fork_safe
def films(users: int = 600, seed: int = 0) -> Dataset:
    """Invented ratings of 300 invented films, from 1 to 5 stars, with titles, genres and times.

    Each of the ``users`` rates about 40 films, and prefers to watch the genres that they like. A rating sums the film's
    quality, the viewer's generosity and taste, the mood of the sitting, and noise. Users are numbered from 1, and a
    film's id is its title.

    >>> import goeswith as gw
    >>> gw.datasets.films(users=50).n_users
    50
    """
    users = check_count("users", users)
    random = np.random.default_rng(check_count("seed", seed, 0))
    catalogue = [
        (f"{opening} {subject}", genre)
        for genre, subjects in _SUBJECTS.items()
        for subject, opening in product(subjects, _OPENINGS)
    ]
    titles, genres = (pl.Series(column) for column in zip(*catalogue, strict=True))
    n_films, n_genres = len(catalogue), len(_SUBJECTS)

    genre_traits = np.repeat(np.eye(n_genres), n_films // n_genres, axis=0)
    traits = np.hstack([genre_traits, random.normal(0, 0.35, (n_films, _HIDDEN_TRAITS))])
    quality = random.normal(0, 0.45, n_films)
    liking = random.normal(0, 0.6, (users, traits.shape[1])) @ traits.T

    # Adding Gumbel noise and keeping the largest is a weighted draw without replacement.
    appeal = liking + quality + random.normal(0, 0.8, n_films) + random.gumbel(size=liking.shape)
    sizes = np.clip(random.lognormal(3.5, 0.6, users), 5, n_films // 2).astype(int)
    user, place = np.nonzero(np.arange(n_films) < sizes[:, None])
    film = np.argsort(-appeal, axis=1)[user, place]

    sitting = user * _SITTINGS + random.integers(_SITTINGS, size=len(user))
    seconds = random.integers(_SECONDS_A_YEAR, size=users * _SITTINGS)[sitting] + random.integers(900, size=len(user))
    mood = random.normal(0, 0.25, users * _SITTINGS)[sitting]
    noise = random.normal(0, 0.55 * random.lognormal(0, 0.25, users)[user])
    stars = random.normal(3.1, 0.4, users)[user] + quality[film] + liking[user, film] + mood + noise

    order = np.argsort(seconds, kind="stable")
    columns = {
        "user": user[order] + 1,
        "item": titles.gather(film[order]),
        "rating": np.clip(np.round(stars[order]), 1, 5),
        "time": (_FIRST_DAY + seconds[order]).astype("datetime64[us]"),
        "name": titles.gather(film[order]),
        "category": genres.gather(film[order]),
    }
    return read(pl.DataFrame(columns))

"""Simulated film ratings with the structure of real ones."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.checks import check_seed, check_whole
from foretaste.data.ids import Ids
from foretaste.data.ratings import Ratings
from foretaste.datasets.names import handles, titles
from foretaste.errors import ForetasteError
from foretaste.kernels.csr import CSR, indptr_from
from foretaste.kernels.threads import run_all

Array = NDArray[Any]

GENRES = ("Action", "Animation", "Comedy", "Documentary", "Drama", "Horror", "Romance", "Sci-Fi")
HIDDEN_TRAITS = 4  # what people like in a film beyond its genres
NOISE = 0.65
FIRST_DAY, DAYS = 16_436, 3_650  # ten years from 2015
RATINGS_PER_CHUNK = 250_000


class _Films(NamedTuple):
    """The catalogue. Its shelves hold one genre each, with the most popular film first."""

    ids: Ids
    genres: Array  # two genre numbers for each film, equal if it has one
    years: Array
    traits: Array
    quality: Array
    shelved: Array  # the film at each place
    genre_indptr: Array


def simulate(
    n_ratings: int = 100_000,
    *,
    users: int | None = None,
    items: int | None = None,
    seed: int = 0,
    names: bool = True,
) -> Ratings:
    """Exactly `n_ratings` simulated ratings of films, from 1 to 5 stars, with times.

    Users differ in generosity, activity, mood on the day and taste, and mostly watch the genres
    that they like. Films differ in quality and popularity; any that nobody rated is left out.
    With `names=False` the ids are integers.
    """
    users, items = _sizes(n_ratings, users, items, seed)
    films = _films(items, seed, names)
    random = np.random.default_rng([seed, 1])
    indptr = indptr_from(_activity(n_ratings, users, items, random))
    rows = CSR(indptr, np.empty(n_ratings, np.uint32), np.empty(n_ratings, np.float32))
    times = np.empty(n_ratings, np.int64)
    rated = np.zeros(items, bool)

    def fill(first: int, last: int) -> None:
        span = slice(indptr[first], indptr[last])
        rows.indices[span], rows.data[span], times[span] = _rate(
            np.diff(indptr[first : last + 1]), films, np.random.default_rng([seed, 2, first])
        )
        rated[rows.indices[span]] = True

    cuts = np.searchsorted(indptr, np.arange(0, n_ratings, RATINGS_PER_CHUNK))
    run_all(fill, pairwise(sorted({*cuts.tolist(), users})))
    user_ids = Ids(handles(users, random) if names else np.arange(1, users + 1))
    ratings = Ratings(user_ids, films.ids, rows, (1.0, 5.0), times)
    return ratings if rated.all() else ratings.subset(np.ones(n_ratings, bool))


def simulate_items(
    n_ratings: int = 100_000,
    *,
    users: int | None = None,
    items: int | None = None,
    seed: int = 0,
    names: bool = True,
) -> pl.DataFrame:
    """The item, title, genres and year of the films in `simulate` with the same arguments."""
    _, items = _sizes(n_ratings, users, items, seed)
    films = _films(items, seed, names=True)
    pairs = ["|".join(sorted({first, second})) for first in GENRES for second in GENRES]
    return pl.DataFrame(
        {
            "item": films.ids.series("item") if names else np.arange(1, items + 1),
            "title": films.ids.series("title"),
            "genres": pl.Series(pairs).gather(films.genres @ [len(GENRES), 1]),
            "year": films.years,
        }
    )


def _sizes(n_ratings: int, users: int | None, items: int | None, seed: int) -> tuple[int, int]:
    check_whole("n_ratings", n_ratings, 1, 2**32 - 1)
    check_seed(seed)
    for name, size in (("users", users), ("items", items)):
        if size is not None:
            check_whole(name, size, 1, n_ratings)
    if users is None:
        users = max(round(n_ratings**0.6), -(-2 * n_ratings // items) if items else 1)
        users = min(users, n_ratings)
    if items is None:
        items = max(round(4 * n_ratings**0.5), 2 * n_ratings // users)
    if n_ratings > users * items:
        raise ForetasteError(
            f"{users:,} users and {items:,} items have room for {users * items:,} ratings, "
            f"not {n_ratings:,}."
        )
    return users, items


def _films(n: int, seed: int, names: bool) -> _Films:
    random = np.random.default_rng([seed, 0])
    genres = random.integers(len(GENRES), size=(n, 2))
    genres[:, 1] = np.where(random.random(n) < 0.5, genres[:, 0], genres[:, 1])
    traits = random.normal(0, 0.08, (n, len(GENRES) + HIDDEN_TRAITS)).astype(np.float32)
    traits[:, len(GENRES) :] *= 2
    traits[np.arange(n), genres[:, 0]] += 0.3
    traits[np.arange(n), genres[:, 1]] += 0.15
    ages = random.exponential(15, n).clip(max=80).astype(np.int64)
    quality = random.normal(0, 0.4, n) + (ages - 15) * 0.008
    quality += random.normal(0, 0.15, len(GENRES))[genres].mean(axis=1)
    fame = quality + random.normal(0, 0.9, n)
    return _Films(
        Ids(titles(n, random) if names else np.arange(1, n + 1)),
        genres,
        2014 - ages,
        traits,
        quality.astype(np.float32),
        np.lexsort((-fame, genres[:, 0])),
        indptr_from(np.bincount(genres[:, 0], minlength=len(GENRES))),
    )


def _activity(n_ratings: int, users: int, items: int, random: np.random.Generator) -> Array:
    """How many films each user rates: at least one, with a long tail."""
    most = max(round(items * 0.7), min(items, -(-2 * n_ratings // users)))
    appetite = random.lognormal(0, 1, users)
    counts = np.ones(users, np.int64)
    while left := n_ratings - counts.sum():
        appetite[counts == most] = 0
        counts = np.minimum(counts + random.multinomial(left, appetite / appetite.sum()), most)
    return counts


def _rate(counts: Array, films: _Films, random: np.random.Generator) -> tuple[Array, Array, Array]:
    """The films, stars and times of some users' ratings, sorted by user and film."""
    n_users, n = len(counts), counts.sum()
    owners = np.repeat(np.arange(n_users), counts)
    tastes = random.standard_normal((n_users, films.traits.shape[1]), np.float32)
    chosen = _choose(counts, owners, tastes, films, random)

    visits = 8
    visit = owners * visits + (random.random(n, np.float32) ** 2 * visits).astype(np.int64)
    joined = random.random((n_users, 1))
    stay = (1 - joined) * random.random((n_users, 1))
    days = FIRST_DAY + DAYS * (joined + stay * np.sort(random.random((n_users, visits))))
    times = days.astype(np.int64).take(visit) * 86_400 + random.integers(86_400, size=n)

    generosity = random.normal(3.45, 0.4, (n_users, 1))
    moods = (generosity + random.normal(0, 0.15, (n_users, visits))).astype(np.float32)
    liking = np.einsum("ij,ij->i", tastes.repeat(counts, axis=0), films.traits.take(chosen, axis=0))
    liking += moods.take(visit) + films.quality.take(chosen)
    liking += NOISE * random.standard_normal(n, np.float32)
    return chosen, np.rint(liking).clip(1, 5), times


def _choose(
    counts: Array, owners: Array, tastes: Array, films: _Films, random: np.random.Generator
) -> Array:
    """Distinct films for each user, drawn by genre and popularity, in rising order."""
    n_films, entries = len(films.shelved), np.arange(len(owners))
    genre_sizes = np.diff(films.genre_indptr)
    interest = np.exp(0.6 * tastes[:, : len(GENRES)].astype(np.float64)) * genre_sizes
    picks = random.multinomial(counts, interest / interest.sum(axis=1, keepdims=True)).ravel()

    # A user's picks from a genre are spread over equal slices of its popularity, so they rise.
    genre = np.repeat(np.tile(np.arange(len(GENRES)), len(counts)), picks)
    slices = entries - np.repeat(indptr_from(picks)[:-1], picks)
    share = (slices + random.random(len(owners))) / np.repeat(picks, picks)
    steepness = np.log(20 + n_films / 100)
    depth = np.expm1(steepness * share) / np.expm1(steepness)
    places = films.genre_indptr[genre] + (depth * genre_sizes[genre]).astype(np.int64)

    # A pick that is taken moves on to the next free place. Offsets keep the users apart.
    nth = entries - np.repeat(indptr_from(counts)[:-1], counts)
    offsets = owners * n_films
    gaps = np.clip(places - nth, 0, np.repeat(n_films - counts, counts))
    places = np.maximum.accumulate(gaps + offsets) - offsets + nth
    return np.sort(films.shelved[places] + offsets) - offsets

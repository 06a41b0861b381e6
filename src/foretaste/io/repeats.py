"""Pairs that were rated more than once."""

from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from foretaste.data.ratings import Ratings
from foretaste.data.sorting import narrowed
from foretaste.errors import Phrase, Setting, quoted
from foretaste.io.table import Column

POLICIES = ("last", "mean", "error")


def refuse_repeats(ratings: Ratings, repeats: NDArray[np.int64], column: Column) -> NoReturn:
    rows, entry = ratings.by_user, repeats[0]
    first, again = (
        (entry, entry + 1) if ratings.positions is None else ratings.positions[entry:][:2]
    )
    user = ratings.users.values[np.searchsorted(rows.indptr, entry, "right") - 1]
    item, earlier = ratings.items.values[rows.indices[entry]], column.place(int(first))
    column.refuse(again, *repeated(user, item, len(repeats), f", after {earlier}"))


def repeated(user: Any, item: Any, count: int, where: str = "") -> tuple[Phrase, ...]:
    return (
        f"user {quoted(user)} rates item {quoted(item)} again{where}. Repeated rows: {count:,}. "
        f"Set ",
        Setting("duplicates"),
        " to last or mean to merge them.",
    )


def merge_repeats(ratings: Ratings, repeats: NDArray[np.int64], policy: str) -> Ratings:
    """Keep one entry for each pair. `repeats` are the entries whose pair the next one shares."""
    rows = ratings.by_user
    kept = np.ones(len(ratings), bool)
    kept[repeats] = False
    involved = ~kept
    involved[repeats + 1] = True
    entries = np.flatnonzero(involved)
    ends = np.flatnonzero(kept[entries])
    sizes = np.diff(ends, prepend=-1)
    pairs = np.repeat(np.arange(len(ends)), sizes)
    if clocks := [clock[entries] for clock in (ratings.order, ratings.times) if clock is not None]:
        entries = entries[np.lexsort((*clocks, pairs))]
        kept[entries] = False
        kept[entries[ends]] = True
    if policy == "mean":
        values = rows.data.astype(np.float64)
        # Summed in order of size, so that the order of the rows cannot change the last digit.
        weights = np.ones(len(entries)) if ratings.weights is None else ratings.weights[entries]
        by_size = np.lexsort((weights, values[entries], pairs))
        totals = np.bincount(pairs, weights[by_size])
        means = np.bincount(pairs, (weights * values[entries])[by_size]) / totals
        values[entries[ends]] = np.clip(means, *ratings.scale)
        if ratings.weights is not None:
            merged = ratings.weights.copy()
            merged[entries[ends]] = totals / sizes
            ratings = replace(ratings, weights=merged)
        ratings = replace(ratings, by_user=rows.with_data(narrowed(values)))
    return ratings.where(kept)

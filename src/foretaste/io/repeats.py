"""Pairs that were rated more than once."""

from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from foretaste.data.ratings import Ratings
from foretaste.data.sorting import narrowed
from foretaste.io.table import Column, option, quoted

POLICIES = ("last", "mean", "error")


def refuse_repeats(ratings: Ratings, repeats: NDArray[np.int64], column: Column) -> NoReturn:
    rows, entry = ratings.by_user, repeats[0]
    first, again = (
        (entry, entry + 1) if ratings.positions is None else ratings.positions[entry:][:2]
    )
    user = ratings.users.values[np.searchsorted(rows.indptr, entry, "right") - 1]
    item, earlier = ratings.items.values[rows.indices[entry]], column.place(int(first))
    column.refuse(again, repeated(user, item, len(repeats), f", after {earlier}"))


def repeated(user: Any, item: Any, count: int, where: str = "") -> str:
    return (
        f"user {quoted(user)} rates item {quoted(item)} again{where}. Repeated rows: {count:,}. "
        f"Set {option('duplicates')} to last or mean to merge them."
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
    if ratings.times is not None:
        entries = entries[np.lexsort((ratings.times[entries], pairs))]
        kept[entries] = False
        kept[entries[ends]] = True
    if policy == "mean":
        values = rows.data.astype(np.float64)
        # Summed in order of size, so that the order of the rows cannot change the last digit.
        summands = values[entries][np.lexsort((values[entries], pairs))]
        values[entries[ends]] = np.clip(np.bincount(pairs, summands) / sizes, *ratings.scale)
        ratings = replace(ratings, by_user=rows.with_data(narrowed(values)))
    return ratings.where(kept)

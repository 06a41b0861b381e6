"""Pairs that were rated more than once."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from foretaste.data.ratings import Ratings
from foretaste.data.sorting import narrowed
from foretaste.data.table import Column, option, quoted

POLICIES = ("last", "mean", "error")


def merge_repeats(
    ratings: Ratings, repeats: NDArray[np.int64], policy: str, column: Column
) -> Ratings:
    """Keep one entry for each pair. `repeats` are the entries whose pair the next one shares."""
    rows = ratings.by_user
    if policy == "error":
        entry = repeats[0]
        first, again = (
            (entry, entry + 1) if ratings.positions is None else ratings.positions[entry:][:2]
        )
        user = ratings.users.values[np.searchsorted(rows.starts, entry, "right") - 1]
        column.refuse(
            again,
            f"user {quoted(user)} rates item {quoted(ratings.items.values[rows.partners[entry]])} "
            f"again, after {column.place(int(first))}. Repeated rows: {len(repeats):,}. "
            f"Set {option('duplicates')} to last or mean to merge them.",
        )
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
        values = rows.values.astype(np.float64)
        # Summed in order of size, so that the order of the rows cannot change the last digit.
        summands = values[entries][np.lexsort((values[entries], pairs))]
        values[entries[ends]] = np.clip(np.bincount(pairs, summands) / sizes, *ratings.scale)
        ratings = replace(ratings, by_user=rows.with_values(narrowed(values)))
    return ratings.where(kept)

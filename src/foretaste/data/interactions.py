"""Who had what, on row numbers: what models hold and learn from, and what a history is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from foretaste.data.blocks import gather
from foretaste.data.sorting import pair_keys, sort_pairs
from foretaste.kernels.csr import CSR, count_keys, indptr_from
from foretaste.kernels.entries import fill_columns, locate
from foretaste.kernels.jit import Array, f32

COLUMNS = "ratings", "weights", "times", "order"
MOST_ENTRIES = 20_000_000  # beyond this, what is learned about items can do with a sample of users
ENTRIES_AT_ONCE = 1_000_000


@dataclass(frozen=True, eq=False)
class Interactions:
    """A sparse matrix in CSR form with a row for each user, and optional columns for its entries.

    A row's items are distinct and rising. A column that would say nothing is `None`.
    """

    indptr: Array  # int64
    indices: Array  # uint32 item rows
    n_items: int
    ratings: Array | None = None  # float32 or float64; NaN where the entry is an unrated event
    weights: Array | None = None  # float32, summed over a pair's repeats; None means all 1
    times: Array | None = None  # int64 Unix seconds, the latest of a pair's repeats
    order: Array | None = None  # orders a user's entries where `times` is absent or tied

    @classmethod
    def empty(cls, n_users: int, n_items: int) -> Interactions:
        return cls(np.zeros(n_users + 1, np.int64), np.empty(0, np.uint32), n_items)

    @classmethod
    def from_pairs(
        cls, users: Array, items: Array, shape: tuple[int, int], **columns: Array | None
    ) -> Interactions:
        """Sort pairs of row numbers, and fold the repeats of each pair into one entry.

        Weights add up, the time and the order are the greatest, and the rating is the last given.
        """
        check_rows(users, shape[0])
        check_rows(items, shape[1])
        indptr, indices, positions, repeats = sort_pairs(pair_keys(users, items, shape[1]), *shape)
        given = {name: gather(c, positions) for name, c in columns.items() if c is not None}
        if "weights" in given:
            given["weights"] = given["weights"].astype(f32, copy=False)
        entries = cls(indptr, indices, shape[1], **given)
        return entries._folded(repeats) if len(repeats) else entries

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def n_users(self) -> int:
        return len(self.indptr) - 1

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_users, self.n_items

    @property
    def counts(self) -> Array:
        """The number of entries of each user."""
        return self.indptr[1:] - self.indptr[:-1]

    @cached_property
    def item_counts(self) -> Array:
        return count_keys(self.indices, self.n_items)

    def counted(self, item_counts: Array) -> Interactions:
        """Saves counting the items again, where a caller knows their counts."""
        vars(self)["item_counts"] = item_counts
        return self

    @property
    def columns(self) -> dict[str, Array]:
        """The columns that are present, by name."""
        return {name: c for name in COLUMNS if (c := getattr(self, name)) is not None}

    def users(self) -> Array:
        """The user row of each entry."""
        return np.repeat(np.arange(self.n_users, dtype=np.uint32), self.counts)

    def csr(self, data: Array | None = None) -> CSR:
        """The entries as kernels take them. Without `data`, the indices stand in for it."""
        return CSR(self.indptr, self.indices, self.indices if data is None else data)

    def matrix(self, data: Array | None = None) -> Any:
        """A SciPy `csr_array` of the given values, or of ones."""
        data = np.ones(len(self), f32) if data is None else data
        return csr_array((data, self.indices.view(np.int32), self.indptr), shape=self.shape)

    def rated(self) -> Interactions:
        """The entries that have a rating."""
        if self.ratings is None:
            return replace(self.empty(*self.shape), ratings=np.empty(0, f32))
        unrated = np.isnan(self.ratings)
        return self.where(~unrated) if np.count_nonzero(unrated) else self

    def take(self, users: Array) -> Interactions:
        """The given rows in the given order. Row −1 is a user with no entries."""
        if len(users) == 1 and users[0] >= 0:
            first, last = self.indptr[users[0]], self.indptr[users[0] + 1]
            return self._entries(np.array([0, last - first]), lambda column: column[first:last])
        counts = np.where(users < 0, 0, self.indptr[users + 1] - self.indptr[users])
        indptr = indptr_from(counts)
        if len(users) and users[0] >= 0 and (np.diff(users) == 1).all():
            span = slice(self.indptr[users[0]], self.indptr[users[-1] + 1])
            return self._entries(indptr, lambda column: column[span])
        entries = np.repeat(self.indptr[users] - indptr[:-1], counts) + np.arange(indptr[-1])
        return self._entries(indptr, lambda column: column[entries])

    def in_blocks(self) -> Iterator[tuple[Array, Interactions]]:
        """Consecutive users' int32 rows with their entries, so that temporaries stay small."""
        marks = np.arange(ENTRIES_AT_ONCE, len(self), ENTRIES_AT_ONCE)
        firsts = np.searchsorted(self.indptr, marks)
        for users in np.split(np.arange(self.n_users, dtype=np.int32), firsts):
            if len(users):
                yield users, self.take(users)

    def of_items(self, items: Array) -> Interactions:
        """The given distinct items' entries, transposed: a row for each item, holding users."""
        if 32 * len(items) * self.n_users < len(self):  # searching each row beats reading them all
            everyone = np.tile(np.arange(self.n_users, dtype=np.uint32), len(items))
            pairs = everyone, items.astype(np.uint32).repeat(self.n_users)
            places, found = locate(self.indptr, self.indices, *pairs)
            indptr = indptr_from(found.reshape(len(items), self.n_users).sum(axis=1))
            users, entries = everyone[found], places[found]
        else:
            indptr, cursors = indptr_from(self.item_counts[items]), np.full(self.n_items, -1)
            cursors[items] = indptr[:-1]
            users, entries = np.empty(indptr[-1], np.uint32), np.empty(indptr[-1], np.int64)
            fill_columns(self.indptr, self.indices, cursors, users, entries)
        picked = self._entries(indptr, lambda column: column[entries])
        return replace(picked, indices=users, n_items=self.n_users)

    def renumbered(self, users: Array, items: Array, shape: tuple[int, int]) -> Interactions:
        """The arrays give each row's new number. A row without entries may have −1."""
        used = self.counts > 0
        new_users, new_items = users[used], items[self.item_counts > 0]
        check_rows(new_users, shape[0])
        check_rows(new_items, shape[1])
        indices = self.indices
        if (items != np.arange(len(items))).any():
            indices = gather(items.astype(np.uint32), indices)
        if (np.diff(new_users) > 0).all() and (np.diff(new_items) > 0).all():
            counts = np.zeros(shape[0], np.int64)
            counts[new_users] = self.counts[used]
            item_counts = np.zeros(shape[1], np.int64)
            item_counts[new_items] = self.item_counts[self.item_counts > 0]
            moved = replace(self, indptr=indptr_from(counts), indices=indices, n_items=shape[1])
            return moved.counted(item_counts)
        # Ids that became text sort in another order, and two spellings of an id share a row.
        by_time = slice(None) if self.times is None else np.argsort(self.times, kind="stable")
        columns = {name: column[by_time] for name, column in self.columns.items()}
        owners = np.repeat(users, self.counts)
        moved = self.from_pairs(owners[by_time], indices[by_time], shape, **columns)
        is_plain = self.ratings is not None and self.weights is None
        return replace(moved, weights=None) if is_plain else moved

    def where(self, kept: Array) -> Interactions:
        """The entries that a mask marks, in a matrix of the same shape."""
        entries = np.flatnonzero(kept)
        indptr = np.searchsorted(entries, self.indptr)
        return self._entries(indptr, lambda column: gather(column, entries))

    def _entries(self, indptr: Array, pick: Callable[[Array], Array]) -> Interactions:
        columns = self.ratings, self.weights, self.times, self.order
        picked = [None if column is None else pick(column) for column in columns]
        return Interactions(indptr, pick(self.indices), self.n_items, *picked)

    def _folded(self, repeats: Array) -> Interactions:
        """`repeats` are the entries that have the same pair as the next."""
        firsts = np.delete(np.arange(len(self)), repeats + 1)
        weights = np.ones(len(self), f32) if self.weights is None else self.weights
        columns = {"weights": np.add.reduceat(weights, firsts, dtype=np.float64).astype(f32)}
        for name in {"times", "order"} & self.columns.keys():
            columns[name] = np.maximum.reduceat(self.columns[name], firsts)
        if self.ratings is not None:
            places = np.where(np.isnan(self.ratings), -1, np.arange(len(self)))
            lasts = np.maximum(np.maximum.reduceat(places, firsts), firsts)
            columns["ratings"] = self.ratings[lasts]
        indptr = np.searchsorted(firsts, self.indptr)
        return Interactions(indptr, self.indices[firsts], self.n_items, **columns)


def sampling_step(n_entries: int) -> int:
    """Every so-manyth user has about `MOST_ENTRIES` entries, or fewer."""
    return max(-(-int(n_entries) // MOST_ENTRIES), 1)


def check_rows(rows: Array, n: int) -> None:
    """Kernels do not check their indices, so row numbers pass through here on their way in."""
    if len(rows) and not 0 <= rows.min() <= rows.max() < n:
        raise IndexError(f"Row numbers run from {rows.min()} to {rows.max()}, and there are {n}.")

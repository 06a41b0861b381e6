"""The items that item-to-item tables cover, numbered as the tables' columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.fitted.archive import Archive, require
from foretaste.kernels.best_columns import best_columns
from foretaste.kernels.csr import CSR, indptr_from
from foretaste.kernels.jit import Array
from foretaste.kernels.threads import even_spans, over_spans

MOST_COLUMNS = 100_000
LARGE = 20_000  # a larger catalogue leaves out the items that only one user had
ELEMENTS_AT_ONCE = 250_000  # scores made at a time; they stay near a core's cache


@dataclass(frozen=True, eq=False)
class Catalogue:
    items: Array  # int32: each column's item row, or −1
    n_items: int

    @classmethod
    def most_had(cls, counts: Array, most: int | None = None, least: int = 1) -> Catalogue:
        """In the order of the item rows."""
        most = most or MOST_COLUMNS
        if np.count_nonzero(counts) > LARGE:
            most = min(most, max(int(np.count_nonzero(counts > 1)), LARGE // 10))
        items = np.flatnonzero(counts >= least)
        if len(items) > most:
            items = np.sort(items[np.argsort(-counts[items], kind="stable")[:most]])
        return cls(items.astype(np.int32), len(counts))

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def column_of(self) -> Array:
        """Each item's column, or −1."""
        columns = np.full(self.n_items + 1, -1, np.int32)
        columns[self.items] = np.arange(len(self))
        return columns[:-1]

    def padded(self, multiple: int) -> Catalogue:
        extra = -len(self) % multiple if len(self) else multiple
        return replace(self, items=np.pad(self.items, (0, extra), constant_values=-1))

    def renumbered(self, sources: Array) -> Catalogue:
        """For new item rows, each given by its old row or −1."""
        new_rows = np.full(self.n_items + 1, -1, np.int32)
        new_rows[sources[sources >= 0]] = np.flatnonzero(sources >= 0)
        return Catalogue(new_rows[self.items], len(sources))

    def narrowed(self, entries: Interactions) -> Interactions:
        """The entries whose items have columns, with the columns as their items."""
        columns = self.column_of[entries.indices]
        entries = replace(entries, indices=columns.view(np.uint32), n_items=len(self))
        return entries if columns.min(initial=0) >= 0 else entries.where(columns >= 0)

    def widened(self, links: CSR) -> CSR:
        """Links among the columns, as links among the items. The columns are in their order."""
        counts = np.zeros(self.n_items, np.int64)
        counts[self.items] = links.counts
        return CSR(indptr_from(counts), self.items.view(np.uint32)[links.indices], links.data)

    def by_item(self, rows: Array, others: Array | float) -> Array:
        """Values by column, in the last axis, as values by item."""
        return np.where(self.column_of >= 0, rows[..., self.column_of], others)

    def top(
        self,
        scores_of: Callable[[int, int], Array],
        work_each: float,
        eligible: Array,
        excluded: CSR,
        n: int,
    ) -> tuple[Array, Array]:
        """Each person's n best items among the columns. `scores_of` gives a span's padded rows."""
        shape = excluded.n_rows, n
        best, scores = np.empty(shape, np.int32), np.empty(shape)

        def select(first: int, last: int) -> None:
            barred = excluded.indptr[first : last + 1], excluded.indices
            out = best[first:last], scores[first:last]
            best_columns(
                scores_of(first, last), self.items, self.column_of, eligible, *barred, *out
            )

        self.in_blocks(select, shape[0], work_each)
        return best, scores

    def in_blocks(
        self, task: Callable[[int, int], None], n: int, work_each: float, rows_each: int = 1
    ) -> None:
        """Call `task(first, last)` on the threads, for blocks of n people whose rows are small."""
        size = max(ELEMENTS_AT_ONCE // (len(self) * rows_each), 1)

        def run(first: int, last: int) -> None:
            for start in range(first, last, size):
                task(start, min(start + size, last))

        over_spans(run, even_spans(n, work_each))

    def store(self, archive: Archive) -> None:
        archive.put(columns=self.items)

    @classmethod
    def restore(cls, archive: Archive, n_items: int, multiple: int) -> Catalogue:
        items = archive.array("columns", np.int32, None, least=-1, below=n_items)
        require(len(items) and len(items) % multiple == 0, "the ranker's columns are not padded")
        distinct = np.bincount(items + 1)[1:].max(initial=0) <= 1
        require(distinct, "the ranker has an item twice")
        return cls(items, n_items)


def fill_up(lists: tuple[Array, Array], spare: Array, scores: Array, excluded: CSR) -> None:
    """Complete short lists from the `spare` items, which come best first with their scores."""
    items, values = lists
    for person in np.flatnonzero(items[:, -1] < 0):
        barred = excluded.indices[excluded.indptr[person] : excluded.indptr[person + 1]]
        first = np.count_nonzero(items[person] >= 0)
        room = items.shape[1] - first
        chosen = np.flatnonzero(~np.isin(spare[: room + len(barred)], barred))[:room]
        items[person, first : first + len(chosen)] = spare[chosen]
        values[person, first : first + len(chosen)] = scores[chosen]

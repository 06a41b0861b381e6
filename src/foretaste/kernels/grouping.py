"""Sparse rows, and the counting sorts that build them."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foretaste.kernels.jit import Array, kernel, unsigned
from foretaste.kernels.threads import run_all, thread_count

ENTRIES_PER_THREAD = 100_000


class Rows(NamedTuple):
    """A sparse matrix by rows: row r holds the entries `starts[r]:starts[r + 1]`."""

    starts: Array  # int64
    partners: Array  # uint32 column numbers
    values: Array

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    @property
    def counts(self) -> Array:
        return np.diff(self.starts)

    def owners(self) -> Array:
        """The row number of each entry."""
        return np.repeat(np.arange(self.n_rows, dtype=np.uint32), self.counts)

    def with_values(self, values: Array) -> "Rows":
        return Rows(self.starts, self.partners, values)

    def take(self, rows: Array) -> "Rows":
        """The given rows, in the given order."""
        counts = self.starts[rows + 1] - self.starts[rows]
        starts = starts_from(counts)
        entries = np.repeat(self.starts[rows] - starts[:-1], counts) + np.arange(starts[-1])
        return Rows(starts, self.partners[entries], self.values[entries])


def starts_from(counts: Array) -> Array:
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts


def group(owners: Array, n_rows: int, partners: Array, values: Array) -> Rows:
    """Gather entries into rows, keeping their order. All three arrays have 4-byte elements."""
    spans = _shares(len(owners))
    keys = owners.view(np.uint32)
    out, cursors = _prepare(keys, n_rows, spans, values.dtype)
    arrays = keys, partners.view(np.uint32), _bits(values), out.partners, _bits(out.values)
    run_all(_place, [(*span, cursor, *arrays) for span, cursor in zip(spans, cursors, strict=True)])
    return out


def transpose(rows: Rows, n_partners: int) -> Rows:
    """The same entries by column, each column in row order. Values have 4-byte elements."""
    cuts = np.searchsorted(rows.starts, [first for first, _ in _shares(len(rows.partners))])
    spans = list(pairwise([*cuts.tolist(), rows.n_rows]))
    entries = [(rows.starts[first], rows.starts[last]) for first, last in spans]
    out, cursors = _prepare(rows.partners, n_partners, entries, rows.values.dtype)
    arrays = rows.starts, rows.partners, _bits(rows.values), out.partners, _bits(out.values)
    run_all(_flip, [(*span, cursor, *arrays) for span, cursor in zip(spans, cursors, strict=True)])
    return out


def count_keys(keys: Array, n_keys: int) -> Array:
    """`np.bincount` of uint32 keys below `n_keys`, without its 64-bit copy of them."""
    shares = [(keys[first:last], n_keys) for first, last in _shares(len(keys))]
    return np.sum(run_all(_count, shares), axis=0)


def _bits(values: Array) -> Array:
    return values.view(np.uint32)


def _shares(n: int) -> list[tuple[int, int]]:
    shares = 1 if n < 2 * ENTRIES_PER_THREAD else min(thread_count(), n // ENTRIES_PER_THREAD)
    return list(pairwise(n * share // shares for share in range(shares + 1)))


def _prepare(
    keys: Array, n_keys: int, spans: list[tuple[int, int]], dtype: np.dtype
) -> tuple[Rows, Array]:
    """Empty rows of the right sizes, and where in each row every span starts writing."""
    counts = np.stack(run_all(_count, [(keys[first:last], n_keys) for first, last in spans]))
    starts = starts_from(counts.sum(axis=0))
    cursors = starts[:-1] + np.cumsum(counts, axis=0) - counts
    return Rows(starts, np.empty(len(keys), np.uint32), np.empty(len(keys), dtype)), cursors


@kernel
def _count(keys: Array, n_keys: int) -> Array:
    counts = np.zeros(n_keys, np.int64)
    for key in keys:
        counts[key] += 1
    return counts


@kernel
def _place(
    first: int,
    last: int,
    cursors: Array,
    owners: Array,
    partners: Array,
    values: Array,
    out_partners: Array,
    out_values: Array,
) -> None:
    for entry in range(unsigned(first), unsigned(last)):
        place = unsigned(cursors[owners[entry]])
        cursors[owners[entry]] += 1
        out_partners[place] = partners[entry]
        out_values[place] = values[entry]


@kernel
def _flip(
    first: int,
    last: int,
    cursors: Array,
    starts: Array,
    partners: Array,
    values: Array,
    out_partners: Array,
    out_values: Array,
) -> None:
    for row in range(first, last):
        for entry in range(unsigned(starts[row]), unsigned(starts[row + 1])):
            place = unsigned(cursors[partners[entry]])
            cursors[partners[entry]] += 1
            out_partners[place] = row
            out_values[place] = values[entry]

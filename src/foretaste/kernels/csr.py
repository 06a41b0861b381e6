"""Sparse rows, and the counting sorts that build them."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foretaste.kernels.jit import Array, kernel, unsigned
from foretaste.kernels.threads import run_all, thread_count

ENTRIES_PER_THREAD = 100_000
# Counting fewer takes a millisecond, and a process's first threads cost it fifty.
FEWEST_KEYS_TO_SHARE = 1_500_000


class CSR(NamedTuple):
    """A sparse matrix by rows: row r holds the entries `indptr[r]:indptr[r + 1]`."""

    indptr: Array  # int64
    indices: Array  # uint32 column numbers
    data: Array

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    @property
    def counts(self) -> Array:
        return self.indptr[1:] - self.indptr[:-1]

    def owners(self) -> Array:
        """The row number of each entry."""
        return np.repeat(np.arange(self.n_rows, dtype=np.uint32), self.counts)

    def with_data(self, values: Array) -> CSR:
        return CSR(self.indptr, self.indices, values)

    def take(self, rows: Array) -> CSR:
        """The given rows, in the given order."""
        counts = self.indptr[rows + 1] - self.indptr[rows]
        indptr = indptr_from(counts)
        entries = np.repeat(self.indptr[rows] - indptr[:-1], counts) + np.arange(indptr[-1])
        return CSR(indptr, self.indices[entries], self.data[entries])


def total_weights(rows: CSR, weights: Array | None) -> Array:
    """Each row's sum of its entries' weights, where `None` stands for ones."""
    return rows.counts if weights is None else np.bincount(rows.owners(), weights, rows.n_rows)


def indptr_from(counts: Array) -> Array:
    indptr = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=indptr[1:])
    return indptr


def group(owners: Array, n_rows: int, indices: Array, values: Array) -> CSR:
    """Gather entries into rows, keeping their order. All three arrays have 4-byte elements."""
    spans = _shares(len(owners))
    keys = owners.view(np.uint32)
    out, cursors = _prepare(keys, n_rows, spans, values.dtype)
    arrays = keys, indices.view(np.uint32), _bits(values), out.indices, _bits(out.data)
    run_all(_place, [(*span, cursor, *arrays) for span, cursor in zip(spans, cursors, strict=True)])
    return out


def transpose(rows: CSR, n_columns: int) -> CSR:
    """The same entries by column, each column in row order. Values have 4-byte elements."""
    cuts = np.searchsorted(rows.indptr, [first for first, _ in _shares(len(rows.indices))])
    spans = list(pairwise([*cuts.tolist(), rows.n_rows]))
    entries = [(rows.indptr[first], rows.indptr[last]) for first, last in spans]
    out, cursors = _prepare(rows.indices, n_columns, entries, rows.data.dtype)
    arrays = rows.indptr, rows.indices, _bits(rows.data), out.indices, _bits(out.data)
    run_all(
        _transpose, [(*span, cursor, *arrays) for span, cursor in zip(spans, cursors, strict=True)]
    )
    return out


def count_keys(keys: Array, n_keys: int) -> Array:
    """`np.bincount` of uint32 keys below `n_keys`, without its 64-bit copy of them."""
    if len(keys) < FEWEST_KEYS_TO_SHARE:
        return _count(keys, n_keys)
    shares = [(keys[first:last], n_keys) for first, last in _shares(len(keys))]
    return np.sum(run_all(_count, shares), axis=0)


def _bits(values: Array) -> Array:
    return values.view(np.uint32)


def _shares(n: int) -> list[tuple[int, int]]:
    shares = 1 if n < 2 * ENTRIES_PER_THREAD else min(thread_count(), n // ENTRIES_PER_THREAD)
    return list(pairwise(n * share // shares for share in range(shares + 1)))


def _prepare(
    keys: Array, n_keys: int, spans: list[tuple[int, int]], dtype: np.dtype
) -> tuple[CSR, Array]:
    """Empty rows of the right sizes, and where in each row every span begins writing."""
    counts = np.stack(run_all(_count, [(keys[first:last], n_keys) for first, last in spans]))
    indptr = indptr_from(counts.sum(axis=0))
    cursors = indptr[:-1] + np.cumsum(counts, axis=0) - counts
    return CSR(indptr, np.empty(len(keys), np.uint32), np.empty(len(keys), dtype)), cursors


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
    indices: Array,
    values: Array,
    out_indices: Array,
    out_values: Array,
) -> None:
    for entry in range(unsigned(first), unsigned(last)):
        place = unsigned(cursors[owners[entry]])
        cursors[owners[entry]] += 1
        out_indices[place] = indices[entry]
        out_values[place] = values[entry]


@kernel
def _transpose(
    first: int,
    last: int,
    cursors: Array,
    indptr: Array,
    indices: Array,
    values: Array,
    out_indices: Array,
    out_values: Array,
) -> None:
    for row in range(first, last):
        for entry in range(unsigned(indptr[row]), unsigned(indptr[row + 1])):
            place = unsigned(cursors[indices[entry]])
            cursors[indices[entry]] += 1
            out_indices[place] = row
            out_values[place] = values[entry]

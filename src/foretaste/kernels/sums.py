"""Sums along the rows and the columns of sparse rows, always in the same order."""

from functools import reduce
from itertools import pairwise
from operator import iadd

import numpy as np

from foretaste.kernels.csr import CSR
from foretaste.kernels.embeddings import row_spans
from foretaste.kernels.jit import Array, helper, kernel, unsigned
from foretaste.kernels.simd import Width, load_row, store_row, width_of, zeros
from foretaste.kernels.threads import Span, over_spans

ENTRIES_PER_PART = 200_000
MOST_PARTS = 16


def row_sums(rows: CSR, by_column: Array) -> Array:
    """For each row, the sum of `by_column` over its columns."""
    out = np.empty(rows.n_rows)
    if len(rows.indices) < ENTRIES_PER_PART:  # where the calls would cost more than the sums
        _row_sums(0, len(out), rows.indptr, rows.indices, by_column, out)
    else:
        over_spans(_row_sums, _parts(rows, 1), rows.indptr, rows.indices, by_column, out)
    return out


def column_sums(rows: CSR, by_row: Array, n_columns: int) -> Array:
    """For each column, the sum of `by_row` over the rows that have it."""
    if len(rows.indices) < ENTRIES_PER_PART:
        return _column_sums(0, len(by_row), rows.indptr, rows.indices, by_row, n_columns)
    parts = _parts(rows, n_columns)
    return reduce(iadd, over_spans(_column_sums, parts, *rows[:2], by_row, n_columns))


def sums_there_and_back(rows: CSR, by_column: Array, scales: Array) -> Array:
    """The `column_sums` of the `row_sums` times their scales, in one pass."""
    parts = _parts(rows, len(by_column))
    return reduce(iadd, over_spans(_there_and_back, parts, *rows[:2], by_column, scales))


def sum_vectors(rows: CSR, vectors: Array, weights: Array | None = None) -> Array:
    """For each row, the sum of its columns' padded vectors, each times any float32 weight."""
    out, spans = zeros(rows.n_rows, vectors.shape[1]), row_spans(rows, 1 + vectors.shape[1] / 24)
    over_spans(_sum_vectors, spans, *rows[:2], weights, vectors, width_of(vectors), out)
    return out


def moments(rows: CSR, n_columns: int, centre: float) -> tuple[Array, Array, Array, float]:
    """Of the values less `centre`: row sums, column sums and counts, and the sum of squares."""
    by_row = np.empty((2, rows.n_rows))
    parts = _parts(rows, n_columns)
    by_column = reduce(iadd, over_spans(_moments, parts, rows, n_columns, centre, by_row))
    return by_row[0], by_column[:, 0].copy(), by_column[:, 1].astype(np.int64), by_row[1].sum()


def _parts(rows: CSR, n_columns: int) -> list[Span]:
    """Spans that depend on the data alone, since each gets its own partial sums."""
    n = len(rows.indices)
    if (room := min(n // (ENTRIES_PER_PART + 4 * n_columns), MOST_PARTS)) < 2:
        return [(0, rows.n_rows)]
    parts = 2 ** (room.bit_length() - 1)
    cuts = np.searchsorted(rows.indptr, np.arange(parts) * n // parts)
    return list(pairwise([*cuts.tolist(), rows.n_rows]))


@helper
def _gather(row: int, indptr: Array, indices: Array, by_column: Array) -> float:
    even = odd = 0.0  # two chains of additions run twice as fast as one
    for entry in range(unsigned(indptr[row]), unsigned(indptr[row + 1])):
        even, odd = odd + by_column[indices[entry]], even
    return even + odd


@helper
def _scatter(row: int, indptr: Array, indices: Array, value: float, out: Array) -> None:
    for entry in range(unsigned(indptr[row]), unsigned(indptr[row + 1])):
        out[indices[entry]] += value


@kernel
def _row_sums(
    first: int, last: int, indptr: Array, indices: Array, by_column: Array, out: Array
) -> None:
    for row in range(first, last):
        out[row] = _gather(row, indptr, indices, by_column)


@kernel
def _column_sums(
    first: int, last: int, indptr: Array, indices: Array, by_row: Array, n_columns: int
) -> Array:
    out = np.zeros(n_columns)
    for row in range(first, last):
        _scatter(row, indptr, indices, by_row[row], out)
    return out


@kernel
def _there_and_back(
    first: int, last: int, indptr: Array, indices: Array, by_column: Array, scales: Array
) -> Array:
    out = np.zeros(len(by_column))
    for row in range(first, last):
        _scatter(row, indptr, indices, scales[row] * _gather(row, indptr, indices, by_column), out)
    return out


@kernel
def _moments(
    first: int, last: int, rows: CSR, n_columns: int, centre: float, by_row: Array
) -> Array:
    indptr, indices, values = rows
    by_column = np.zeros((n_columns, 2))
    for row in range(first, last):
        summed = squares = 0.0
        for entry in range(unsigned(indptr[row]), unsigned(indptr[row + 1])):
            value = values[entry] - centre
            summed += value
            squares += value * value
            by_column[indices[entry], 0] += value
            by_column[indices[entry], 1] += 1
        by_row[0, row], by_row[1, row] = summed, squares
    return by_column


@kernel
def _sum_vectors(
    first: int,
    last: int,
    indptr: Array,
    indices: Array,
    weights: Array | None,
    vectors: Array,
    width: Width,
    out: Array,
) -> None:
    for row in range(first, last):
        summed = load_row(out, row, width)
        for entry in range(unsigned(indptr[row]), unsigned(indptr[row + 1])):
            vector = load_row(vectors, indices[entry], width)
            summed += vector if weights is None else weights[entry] * vector
        store_row(out, row, summed)

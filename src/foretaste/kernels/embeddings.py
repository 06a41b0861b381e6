"""One side of a factor model as kernels see it, and the predictions that two sides make."""

from typing import NamedTuple

import numpy as np

from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array, f32, helper, kernel, unsigned
from foretaste.kernels.simd import (
    LANES,
    Width,
    load,
    load_row,
    padded,
    splat,
    total,
    width_of,
    zeros,
)
from foretaste.kernels.threads import Span, even_spans, fixed_spans, over_spans, weighted_spans


class Embeddings(NamedTuple):
    """A vector γ and a bias β for each user, or for each item. All float32."""

    factors: Array  # aligned, and padded with zeros to a whole number of vectors
    bias: Array

    @classmethod
    def blank(cls, n: int, factors: int) -> Embeddings:
        return cls(zeros(n, padded(factors)), np.zeros(n, f32))

    def take(self, rows: Array) -> Embeddings:
        factors = zeros(len(rows), self.factors.shape[1])
        return Embeddings(
            np.take(self.factors, rows, axis=0, out=factors, mode="wrap"), self.bias[rows]
        )


class Ridge(NamedTuple):
    """Each row's penalty on its factors and on its bias. All float32."""

    factors: Array
    bias: Array  # empty when the rows have no bias


def row_spans(rows: CSR, work_per_entry: float) -> list[Span]:
    if rows.n_rows == 1:
        return [(0, 1)]
    return weighted_spans((rows.counts + 8) * work_per_entry)


class Formula(NamedTuple):
    """mean + spread · (β(u) + β(i) + γ(u)·γ(i)). Row −1 is the last."""

    user_factors: Array
    user_bias: Array
    item_factors: Array
    item_bias: Array
    mean: float = 0.0
    spread: float = 1.0


def score_pairs(users: Array, items: Array, formula: Formula) -> Array:
    """The formula's value for each pair of int32 rows."""
    out = np.empty(len(users), np.float64)
    spans = even_spans(len(users), 3 + formula.user_factors.shape[1] / 6)
    over_spans(_score_pairs, spans, users, items, tuple(formula), out)
    return out


def squared_errors(
    rows: CSR, own: Embeddings, other: Embeddings, residuals: Array | None = None
) -> Array:
    """Each row's sum of squared residuals. The residuals themselves go to the array, if given."""
    out = np.empty(rows.n_rows)
    residuals = np.empty(0, f32) if residuals is None else residuals
    spans = row_spans(rows, 1 + own.factors.shape[1] / 24)
    over_spans(_squared_errors, spans, rows, own, other, width_of(own.factors), residuals, out)
    return out


def penalty(embeddings: Embeddings, ridge: Ridge) -> float:
    """Σ ridge_γ ‖γ‖² + ridge_β β², summed in an order that the threads don't change."""
    spans = fixed_spans(len(embeddings.bias), 1_000_000 // max(embeddings.factors.shape[1], 1))
    return sum(over_spans(span_penalty, spans, *embeddings, *ridge))


@kernel
def span_penalty(
    first: int, last: int, factors: Array, bias: Array, ridge: Array, bias_ridge: Array
) -> float:
    width, summed = factors.shape[1], 0.0
    for row in range(first, last):
        squares = splat(0)
        for at in range(row * width, (row + 1) * width, LANES):
            squares += load(factors, at) * load(factors, at)
        summed += ridge[row] * total(squares)
        if len(bias_ridge):
            summed += bias_ridge[row] * bias[row] * bias[row]
    return summed


@helper
def score(user: int, item: int, formula: tuple) -> float:
    user_factors, user_bias, item_factors, item_bias, mean, spread = formula
    u, i = user + len(user_bias) * (user < 0), item + len(item_bias) * (item < 0)
    width, products = user_factors.shape[1], splat(0)
    for at in range(0, width, LANES):
        products += load(user_factors, u * width + at) * load(item_factors, i * width + at)
    return mean + spread * (np.float64(total(products)) + user_bias[u] + item_bias[i])


@kernel
def score_pair(user: int, item: int, formula: tuple) -> float:
    """Numba dispatches on a plain tuple faster than on a named one."""
    return score(user, item, formula)


@kernel
def _score_pairs(
    first: int, last: int, users: Array, items: Array, formula: tuple, out: Array
) -> None:
    for pair in range(unsigned(first), unsigned(last)):
        out[pair] = score(np.int64(users[pair]), np.int64(items[pair]), formula)


@kernel
def _squared_errors(
    first: int,
    last: int,
    rows: CSR,
    own: Embeddings,
    other: Embeddings,
    width: Width,
    residuals: Array,
    out: Array,
) -> None:
    indptr, indices, values = rows
    factors, offsets = other
    for row in range(first, last):
        vector, bias = load_row(own.factors, row, width), own.bias[row]
        squares = 0.0
        for entry in range(unsigned(indptr[row]), unsigned(indptr[row + 1])):
            index = indices[entry]
            product = total(vector * load_row(factors, index, width))
            residual = values[entry] - offsets[index] - bias - product
            squares += residual * residual
            if len(residuals):
                residuals[entry] = residual
        out[row] = squares

"""Each row's ridge regression with factors of at least 0, by coordinate descent.

The method is that of Franc, Hlaváč and Navara (2005), on the row's normal equations. The bias has
no constraint, so it is eliminated from them first.
"""

from typing import Any, NamedTuple

import numpy as np

from foretaste.kernels.csr import CSR
from foretaste.kernels.embeddings import Embeddings, Ridge, row_spans
from foretaste.kernels.jit import Array, f32, helper, kernel, unsigned
from foretaste.kernels.simd import (
    LANES,
    TILE,
    Width,
    add_outer,
    load,
    load_row,
    load_tile,
    splat,
    store,
    store_row,
    store_tile,
    total,
    width_of,
    zeros,
)
from foretaste.kernels.threads import over_spans

BLOCK = 64  # ratings gathered at a time; they stay in the first-level cache
MOST_SWEEPS = 2000
SETTLED = 1e-6  # a sweep's largest step as a share of the largest factor, near float32's limit


class Scratch(NamedTuple):
    gram: Array  # X'X
    block: Array
    descent: Array  # one row: X't − (X'X + ridge) γ
    sums: Array  # one row: X'1
    steps: Array  # the reciprocals of the diagonal


def solve_nonnegative(
    rows: CSR,
    other: Embeddings,
    ridge: Ridge,
    factors: int,
    own: Embeddings,
    weights: Array | None = None,
    sweeps: int = MOST_SWEEPS,
) -> Array:
    """Improve `own` in place, from where it stands, and return each row's squared error.

    `weights` has one for each rating.
    """
    size, errors = own.factors.shape[1], np.empty(rows.n_rows)
    roots = np.empty(0, f32) if weights is None else np.sqrt(weights, dtype=f32)
    problem = rows, roots, other, ridge, factors, sweeps, own, width_of(own.factors)

    def solve(first: int, last: int) -> None:
        shapes = (size, size), (BLOCK, size), (1, size), (1, size), (size,)
        scratch = Scratch(*(zeros(*shape) for shape in shapes))
        _solve(first, last, *problem, scratch, errors)

    over_spans(solve, row_spans(rows, 4 + size * size / 50))
    return errors


@helper
def _normal_equations(
    rows: CSR, roots: Array, row: int, other: Embeddings, width: Width, scratch: Scratch
) -> tuple[float, float, float]:
    """Fill X'X, X't and X'1. Returns 1'1, 1't and t't."""
    indptr, indices, values = rows
    gram, block, size = scratch.gram, scratch.block, len(width) * LANES
    for at in range(0, size * size, LANES):
        store(gram, at, splat(0))
    products = sums = load_row(gram, 0, width)
    count = summed = squares = 0.0
    for first in range(indptr[row], indptr[row + 1], BLOCK):
        n = min(BLOCK, indptr[row + 1] - first)
        for place in range(n):
            entry = unsigned(first + place)
            index, root = indices[entry], roots[entry] if len(roots) else f32(1)
            vector = root * load_row(other.factors, index, width)
            target = root * (values[entry] - other.bias[index])
            store_row(block, place, vector)
            products, sums = products + target * vector, sums + root * vector
            count += root * root
            summed += root * target
            squares += target * target
        for i in range(0, size, TILE):
            for j in range(0, i + 1, LANES):
                tile = load_tile(gram, i * size + j, size)
                for place in range(n):
                    tile = add_outer(tile, block, place * size + i, load(block, place * size + j))
                store_tile(gram, i * size + j, size, tile)
    for i in range(unsigned(LANES), unsigned(size)):
        for j in range(i // unsigned(LANES) * unsigned(LANES)):
            gram[j, i] = gram[i, j]
    store_row(scratch.descent, 0, products)
    store_row(scratch.sums, 0, sums)
    return count, summed, squares


@helper
def _descend(vector: Array, sweeps: int, width: Width, scratch: Scratch) -> Any:
    gram, descent = scratch.gram, scratch.descent
    for _ in range(sweeps):
        longest = largest = f32(0)
        for f in range(unsigned(len(vector))):
            value = max(vector[f] + descent[0, f] * scratch.steps[f], f32(0))
            step = value - vector[f]
            if step != 0:
                vector[f] = value
                store_row(descent, 0, load_row(descent, 0, width) - step * load_row(gram, f, width))
            longest, largest = max(longest, abs(step)), max(largest, value)
        if longest <= SETTLED * largest:
            break


@kernel
def _solve(
    first: int,
    last: int,
    rows: CSR,
    roots: Array,
    other: Embeddings,
    ridge: Ridge,
    factors: int,
    sweeps: int,
    own: Embeddings,
    width: Width,
    scratch: Scratch,
    errors: Array,
) -> None:
    gram = scratch.gram
    for row in range(first, last):
        count, summed, squares = _normal_equations(rows, roots, row, other, width, scratch)
        # The best bias is share · (1't − γ·X'1).
        lam, lam_b = ridge.factors[row], ridge.bias[row] if len(ridge.bias) else f32(0)
        share = f32(1 / (count + lam_b) if len(ridge.bias) else 0)
        sums = load_row(scratch.sums, 0, width)
        descent = products = load_row(scratch.descent, 0, width) - f32(share * summed) * sums
        for f in range(factors):
            store_row(gram, f, load_row(gram, f, width) - share * scratch.sums[0, f] * sums)
            gram[f, f] = max(gram[f, f], f32(0)) + lam
            scratch.steps[f] = f32(1) / gram[f, f]
            descent -= own.factors[row, f] * load_row(gram, f, width)
        store_row(scratch.descent, 0, descent)
        _descend(own.factors[row, :factors], sweeps, width, scratch)
        vector = load_row(own.factors, row, width)
        own.bias[row] = bias = share * (summed - total(vector * sums))
        gain = total(vector * (products + load_row(scratch.descent, 0, width)))
        penalty = lam * total(vector * vector) + lam_b * bias * bias
        errors[row] = squares - share * summed * summed - gain - penalty

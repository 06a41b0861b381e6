"""The exact row solver, shared by ALS, Gibbs sampling and every later solve of a row.

Row w = (γ, β) with prior mean m minimises

    Σ_j weight(j) (value(j) − β(j) − γ·γ(j) − β)²  +  ridge_γ ‖γ − m_γ‖²  +  ridge_β (β − m_β)²

Kernels scale the ratings by √weight and the unknowns by √ridge, which leaves (I + X'X) w = m + X't.
Rows with fewer ratings than unknowns solve the smaller dual system I + XX' instead.
Zhou et al., "Large-scale parallel collaborative filtering for the Netflix prize" (2008).
"""

from typing import Any, NamedTuple

import numpy as np

from foretaste.kernels.cholesky import backward, factorise, forward, four_dots
from foretaste.kernels.csr import CSR
from foretaste.kernels.embeddings import Embeddings, Ridge
from foretaste.kernels.jit import Array, f32, helper, kernel, unsigned
from foretaste.kernels.simd import (
    LANES,
    TILE,
    add_outer,
    load,
    load_strided,
    load_tile,
    padded,
    splat,
    store,
    store_tile,
    zeros,
)
from foretaste.kernels.threads import run_all, weighted_spans

BLOCK = 64  # ratings gathered at a time; they stay in the first-level cache


class Problem(NamedTuple):
    rows: CSR
    other: Embeddings
    root_weights: Array
    entry_weights: Array  # empty for ones
    ridge: Ridge
    factors: int
    own: Embeddings
    noise: Array


def solve_exactly(
    rows: CSR,
    other: Embeddings,
    ridge: Ridge,
    factors: int,
    own: Embeddings,
    *,
    weights: Array | None = None,
    entry_weights: Array | None = None,
    noise: Array | None = None,
    order: Array | None = None,
) -> None:
    """Replace the prior means in `own` by the solutions. Every ridge is above 0.

    An entry's weight is that of its column in `weights`, times its own in `entry_weights`.
    `noise` holds a standard normal for each unknown of each row. It is replaced by a draw whose
    covariance is the inverse of the row's normal matrix. `order` saves sorting rows by length.
    """
    size = factors + (len(ridge.bias) > 0)
    root_weights = np.ones(len(other.bias), f32) if weights is None else np.sqrt(weights, dtype=f32)
    noise = np.empty((0, 0), f32) if noise is None else noise
    entry_weights = np.empty(0, f32) if entry_weights is None else entry_weights
    problem = Problem(rows, other, root_weights, entry_weights, ridge, factors, own, noise)

    def solve(chosen: Array, dual: bool) -> None:
        matrix, vectors = zeros(size + 3, size, LANES), zeros(4, size, LANES)
        if dual:
            _solve_dual(chosen, problem, matrix, *vectors, zeros(size + 3, size, LANES))
        else:
            stride = padded(size + TILE)
            grams = zeros(min(len(chosen), LANES) or 1, size + TILE + 1, stride)
            _solve_primal(chosen, problem, matrix, *vectors[:2], grams, zeros(BLOCK, stride))

    if rows.n_rows == 1:  # a newcomer's solve takes less time than sharing it out would
        solve(np.zeros(1, np.int64), len(rows.indices) < size)
        return
    order = np.argsort(rows.counts) if order is None else order
    counts = rows.counts[order]
    work = (counts + 3 + np.minimum(counts, size) // 2) * (size * size / 64 + 10)
    short = int(np.searchsorted(counts, size))
    jobs = [
        (order[part][first:last], dual)
        for part, dual in ((slice(short, None), False), (slice(short), True))
        for first, last in reversed(weighted_spans(work[part]))
        if last > first
    ]
    run_all(solve, jobs)


@helper
def _scales(ridge: Ridge, row: int) -> tuple[Any, Any]:
    """1 / √ridge for the factors and for the bias."""
    bias = f32(1) / np.sqrt(ridge.bias[row]) if len(ridge.bias) else f32(0)
    return f32(1) / np.sqrt(ridge.factors[row]), bias


@helper
def _root_weight(problem: Problem, entry: int, index: int) -> Any:
    if len(problem.entry_weights):
        return problem.root_weights[index] * np.sqrt(problem.entry_weights[unsigned(entry)])
    return problem.root_weights[index]


@helper
def _read_row(problem: Problem, row: int, lane: int, mean: Array, noise: Array) -> None:
    own, factors = problem.own, unsigned(problem.factors)
    factor_scale, bias_scale = _scales(problem.ridge, row)
    root_ridge = f32(1) / factor_scale
    for column in range(factors):
        mean[column, lane] = own.factors[row, column] * root_ridge
    if len(mean) > factors:
        mean[factors, lane] = own.bias[row] / bias_scale
    if len(problem.noise):
        for column in range(unsigned(len(mean))):
            noise[column, lane] = problem.noise[row, column]


@helper
def _write_row(problem: Problem, row: int, lane: int, mean: Array, noise: Array) -> None:
    own, factors = problem.own, unsigned(problem.factors)
    factor_scale, bias_scale = _scales(problem.ridge, row)
    for column in range(factors):
        own.factors[row, column] = mean[column, lane] * factor_scale
    if len(mean) > factors:
        own.bias[row] = mean[factors, lane] * bias_scale
    if len(problem.noise):
        for column in range(unsigned(len(mean))):
            scale = factor_scale if column < factors else bias_scale
            problem.noise[row, column] = noise[column, lane] * scale


@helper
def _add_gram(grams: Array, start: int, block: Array, n: int, size: int, width: int) -> None:
    """Add the lower triangle of block'block to the matrix at `start`, in its first columns."""
    stride = block.shape[1]
    for i in range(0, size + 1, TILE):
        for j in range(0, min(i + 1, width), LANES):
            tile = load_tile(grams, start + i * stride + j, stride)
            for entry in range(n):
                tile = add_outer(tile, block, entry * stride + i, load(block, entry * stride + j))
            store_tile(grams, start + i * stride + j, stride, tile)


@helper
def _normal_equations(
    problem: Problem, row: int, size: int, grams: Array, lane: int, block: Array
) -> None:
    """Fill one Gram matrix with X'X, and its row `size` with X't."""
    indptr, indices, values = problem.rows
    factors, offsets = problem.other
    width, stride, start = factors.shape[1], block.shape[1], lane * grams.shape[1] * block.shape[1]
    factor_scale, bias_scale = _scales(problem.ridge, row)
    for at in range(start, start + (size + TILE) * stride, LANES):
        store(grams, at, splat(0))
    bias_square = bias_target = 0.0
    for first in range(indptr[row], indptr[row + 1], BLOCK):
        n = min(BLOCK, indptr[row + 1] - first)
        for place in range(n):
            index = indices[unsigned(first + place)]
            weight = _root_weight(problem, first + place, index)
            for at in range(0, width, LANES):
                vector = load(factors, np.int64(index) * width + at)
                store(block, place * stride + at, vector * (weight * factor_scale))
            one = weight * bias_scale
            target = weight * (values[unsigned(first + place)] - offsets[index])
            block[unsigned(place), unsigned(problem.factors)] = one
            block[unsigned(place), unsigned(size)] = target  # takes the place of an absent bias
            bias_square += one * one
            bias_target += one * target
        _add_gram(grams, start, block, n, size, width)
    # The bias's own column would cost a whole vector more, so it is summed apart.
    if size > problem.factors:
        grams[lane, size - 1, size - 1] = bias_square
        grams[lane, size, size - 1] = bias_target


@kernel
def _solve_primal(
    chosen: Array,
    problem: Problem,
    matrix: Array,
    mean: Array,
    noise: Array,
    grams: Array,
    block: Array,
) -> None:
    """w = (I + X'X)⁻¹ (m + X't), and noise = L'⁻¹ z."""
    size, stride = len(mean), block.shape[1]
    for first in range(0, len(chosen), LANES):
        lanes = min(LANES, len(chosen) - first)
        for lane in range(lanes):
            _read_row(problem, chosen[first + lane], lane, mean, noise)
            _normal_equations(problem, chosen[first + lane], size, grams, lane, block)
        if lanes == LANES:
            for i in range(size + 1):
                for j in range(min(i + 1, size)):
                    vector = load_strided(grams, i * stride + j, grams.shape[1] * stride)
                    store(matrix, (i * size + j) * LANES, vector)
        else:
            for i in range(size + 1):
                for j in range(min(i + 1, size)):
                    store(matrix, (i * size + j) * LANES, splat(0))
                    for lane in range(lanes):
                        matrix[i, j, lane] = grams[lane, i, j]
        for j in range(size):
            store(mean, j * LANES, load(mean, j * LANES) + load(matrix, (size * size + j) * LANES))
        factorise(matrix, size)
        forward(matrix, size, mean, 0.0)
        backward(matrix, size, mean)
        if len(problem.noise):
            backward(matrix, size, noise)
        for lane in range(lanes):
            _write_row(problem, chosen[first + lane], lane, mean, noise)


@helper
def _read_rating(
    problem: Problem, row: int, place: int, lane: int, design: Array, target: Array
) -> None:
    """Fill one lane of one row of X and t. Past the row's last rating they are zero."""
    indptr, indices, values = problem.rows
    entry, factors = indptr[row] + place, unsigned(problem.factors)
    present = entry < indptr[row + 1]
    index = indices[entry] if present else np.uint32(0)
    weight = _root_weight(problem, entry, index) if present else f32(0)
    factor_scale, bias_scale = _scales(problem.ridge, row)
    scale = weight * factor_scale
    for column in range(factors):
        design[place, column, lane] = problem.other.factors[index, column] * scale
    if design.shape[1] > factors:
        design[place, factors, lane] = weight * bias_scale
    target[place, lane] = weight * (values[entry] - problem.other.bias[index]) if present else 0


@helper
def _correct(
    vector: Array, design: Array, n: int, factor: Array, target: Array, shift: float
) -> None:
    """vector += X' L'⁻¹ (L + shift · I)⁻¹ (target − X vector)"""
    size = len(vector)
    for i in range(n):
        rest = load(target, i * LANES)
        for j in range(size):
            rest -= load(design, (i * size + j) * LANES) * load(vector, j * LANES)
        store(target, i * LANES, rest)
    forward(factor, n, target, shift)
    backward(factor, n, target)
    for i in range(n):
        for j in range(size):
            change = load(design, (i * size + j) * LANES) * load(target, i * LANES)
            store(vector, j * LANES, load(vector, j * LANES) + change)


@kernel
def _solve_dual(
    chosen: Array,
    problem: Problem,
    matrix: Array,
    mean: Array,
    noise: Array,
    target: Array,
    no_target: Array,
    design: Array,
) -> None:
    """w = m + X'(I + XX')⁻¹ (t − Xm). Noise goes through Andrews' square root of (I + X'X)⁻¹."""
    size, indptr = len(mean), problem.rows.indptr
    for first in range(0, len(chosen), LANES):
        lanes = min(LANES, len(chosen) - first)
        n = 0
        for lane in range(lanes):
            row = chosen[first + lane]
            n = max(n, indptr[row + 1] - indptr[row])
            _read_row(problem, row, lane, mean, noise)
        for place in range(n):
            store(no_target, place * LANES, splat(0))
            for lane in range(lanes):
                _read_rating(problem, chosen[first + lane], place, lane, design, target)
        for i in range(0, n, 4):
            for j in range(min(i + 4, n)):
                dots = four_dots(design, i, j, size)
                for step in range(4):
                    store(matrix, ((i + step) * size + j) * LANES, dots[step])
        factorise(matrix, n)
        _correct(mean, design, n, matrix, target, 0.0)
        if len(problem.noise):
            _correct(noise, design, n, matrix, no_target, 1.0)
        for lane in range(lanes):
            _write_row(problem, chosen[first + lane], lane, mean, noise)

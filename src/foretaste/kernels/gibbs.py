"""The parts of a Gibbs sweep that walk over ratings, rows or attributes."""

import numpy as np

from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array, f32, kernel, unsigned
from foretaste.kernels.simd import LANES, load, store


@kernel
def permute(first: int, last: int, values: Array, order: Array, out: Array) -> None:
    for at in range(unsigned(first), unsigned(last)):
        out[at] = values[order[at]]


@kernel
def relax(drawn: Array, means: Array, noise: Array, reach: Array, relaxation: float) -> None:
    """drawn ← means − relaxation · (drawn − means) + reach · noise"""
    width = drawn.shape[1]
    for row in range(len(drawn)):
        for at in range(row * width, (row + 1) * width, LANES):
            mean = load(means, at)
            past = relaxation * (mean - load(drawn, at))
            store(drawn, at, mean + past + reach[row] * load(noise, at))


@kernel
def draw_effects(
    first: int,
    last: int,
    rows: CSR,
    groups: Array,
    group_indptr: Array,
    item_precisions: Array,
    precision: float,
    noise: Array,
    residuals: Array,
    totals: Array,
    effects: Array,
    means: Array,
) -> None:
    """Draw the effect that each group of a user's ratings shares, and keep `totals` in step."""
    indptr, items, _ = rows
    offset = group_indptr[first]
    sums = np.zeros((group_indptr[last] - offset, 2))
    for user in range(first, last):
        for entry in range(unsigned(indptr[user]), unsigned(indptr[user + 1])):
            group, weight = groups[entry], item_precisions[items[entry]]
            sums[group - offset, 0] += weight
            sums[group - offset, 1] += weight * (residuals[entry] - totals[entry] + effects[group])
        for group in range(group_indptr[user], group_indptr[user + 1]):
            certainty = precision + sums[group - offset, 0]
            means[group] = sums[group - offset, 1] / certainty
            drawn = f32(means[group] + noise[group] / np.sqrt(certainty))
            sums[group - offset, 0], effects[group] = drawn - effects[group], drawn
        for entry in range(unsigned(indptr[user]), unsigned(indptr[user + 1])):
            totals[entry] += sums[groups[entry] - offset, 0]


@kernel
def draw_coefficients(
    members: CSR, weights: Array, precisions: Array, noise: Array, vectors: Array, residuals: Array
) -> None:
    """Draw each feature's vector in turn, keeping the rows' residuals in step. All is whitened."""
    indptr, rows, values = members
    width = vectors.shape[1]
    for feature in range(len(vectors)):
        first, last = unsigned(indptr[feature]), unsigned(indptr[feature + 1])
        squares = f32(0)
        for entry in range(first, last):
            squares += weights[rows[entry]] * values[entry] * values[entry]
        certainty = precisions[feature] + squares
        for column in range(0, width, LANES):
            at = feature * width + column
            before = load(vectors, at)
            pull = before * squares
            for entry in range(first, last):
                residual = load(residuals, np.int64(rows[entry]) * width + column)
                pull += weights[rows[entry]] * values[entry] * residual
            drawn = pull / certainty + load(noise, at) / np.sqrt(certainty)
            store(vectors, at, drawn)
            for entry in range(first, last):
                place = np.int64(rows[entry]) * width + column
                store(residuals, place, load(residuals, place) + values[entry] * (before - drawn))

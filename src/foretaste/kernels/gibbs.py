"""The parts of a Gibbs sweep that walk over ratings or attributes, apart from the row solver."""

import numpy as np

from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array, f32, kernel, unsigned
from foretaste.kernels.simd import LANES, load, sqrt, store


@kernel
def weighted_squares(
    rows: CSR, residuals: Array, user_weights: Array, item_weights: Array
) -> tuple[Array, Array]:
    """For each user and for each item, Σ residual² times the weight of the other of the pair."""
    starts, items, _ = rows
    by_user, by_item = np.zeros(len(user_weights)), np.zeros(len(item_weights))
    for user in range(len(user_weights)):
        summed, weight = 0.0, user_weights[user]
        for entry in range(unsigned(starts[user]), unsigned(starts[user + 1])):
            square = residuals[entry] * residuals[entry]
            summed += square * item_weights[items[entry]]
            by_item[items[entry]] += square * weight
        by_user[user] = summed
    return by_user, by_item


@kernel
def redraw_effects(
    first: int,
    last: int,
    rows: CSR,
    groups: Array,
    group_starts: Array,
    user_weights: Array,
    item_weights: Array,
    precision: float,
    noise: Array,
    residuals: Array,
    totals: Array,
    effects: Array,
    means: Array,
) -> None:
    """Draw the effect that each group of a user's ratings shares, and keep `totals` in step."""
    starts, items, _ = rows
    offset = group_starts[first]
    sums = np.zeros((group_starts[last] - offset, 2))
    for user in range(first, last):
        for entry in range(unsigned(starts[user]), unsigned(starts[user + 1])):
            group, weight = groups[entry], user_weights[user] * item_weights[items[entry]]
            sums[group - offset, 0] += weight
            sums[group - offset, 1] += weight * (residuals[entry] - totals[entry] + effects[group])
        for group in range(group_starts[user], group_starts[user + 1]):
            certainty = precision + sums[group - offset, 0]
            means[group] = sums[group - offset, 1] / certainty
            drawn = f32(means[group] + noise[group] / np.sqrt(certainty))
            sums[group - offset, 0], effects[group] = drawn - effects[group], drawn
        for entry in range(unsigned(starts[user]), unsigned(starts[user + 1])):
            totals[entry] += sums[groups[entry] - offset, 0]


@kernel
def redraw_features(
    members: CSR, precisions: Array, noise: Array, vectors: Array, residuals: Array
) -> None:
    """Draw each feature's vector in turn, keeping the rows' residuals in step. All is whitened."""
    starts, rows, values = members
    width = vectors.shape[1]
    for feature in range(len(vectors)):
        first, last = unsigned(starts[feature]), unsigned(starts[feature + 1])
        squares = f32(0)
        for entry in range(first, last):
            squares += values[entry] * values[entry]
        for column in range(0, width, LANES):
            at = feature * width + column
            before, certainty = load(vectors, at), load(precisions, at) + squares
            pull = before * squares
            for entry in range(first, last):
                pull += values[entry] * load(residuals, np.int64(rows[entry]) * width + column)
            drawn = pull / certainty + load(noise, at) / sqrt(certainty)
            store(vectors, at, drawn)
            for entry in range(first, last):
                place = np.int64(rows[entry]) * width + column
                store(residuals, place, load(residuals, place) + values[entry] * (before - drawn))

"""Stochastic gradient descent over a grid of blocks, so that threads never share a row.

Gemulla et al., "Large-scale matrix factorization with distributed stochastic gradient descent"
(2011).
"""

from typing import NamedTuple

import numpy as np

from foretaste.kernels.biases import recentre
from foretaste.kernels.csr import CSR, indptr_from
from foretaste.kernels.embeddings import Embeddings, Ridge, span_penalty
from foretaste.kernels.jit import Array, f32, kernel, unsigned
from foretaste.kernels.simd import LANES, Width, load_row, prefetch, store_row, total, width_of
from foretaste.kernels.threads import run_all

WORK_PER_BLOCK = 4_000_000  # a rating costs its factors, and as much as 32 more
MOST_BANDS = 32
# Dot products are taken this many ratings ahead of their updates, which hides their latency.
AHEAD = 4


class Grid(NamedTuple):
    """Where the bands of users and of items begin. It follows from the data, not the threads."""

    user_cuts: list[int]
    item_cuts: list[int]


def make_grid(user_counts: Array, item_counts: Array, factors: int) -> Grid:
    n = int(user_counts.sum())
    blocks = n * (factors + 32) / WORK_PER_BLOCK
    if blocks < 4:
        return Grid([0, len(user_counts)], [0, len(item_counts)])
    bands = min(2 ** int(np.log2(blocks) / 2), MOST_BANDS)
    return Grid(
        *(
            [*np.searchsorted(indptr_from(counts), np.arange(bands) * n // bands), len(counts)]
            for counts in (user_counts, item_counts)
        )
    )


def run_epoch(
    by_user: CSR,
    grid: Grid,
    embeddings: tuple[Embeddings, Embeddings],
    decays: tuple[Ridge, Ridge],
    step: float,
    bias_step: float,
    offset: float,
    weights: Array | None = None,
) -> float:
    """Visit every rating once, and sum the squared errors met. A decay is a penalty per rating."""
    shrinks = [_shrink_factors(*decay, f32(step), f32(bias_step)) for decay in decays]
    bands, cursors = len(grid.user_cuts) - 1, by_user.indptr[:-1].copy()
    numbers = f32(step), f32(bias_step), f32(offset)
    shared = (
        by_user,
        weights,
        cursors,
        *embeddings,
        *shrinks,
        *numbers,
        width_of(embeddings[0].factors),
    )
    squares = 0.0
    for shift in range(bands):
        blocks = [(band, (band + shift) % bands) for band in range(bands)]
        jobs = [
            (*grid.user_cuts[a : a + 2], *grid.item_cuts[b : b + 2], *shared) for a, b in blocks
        ]
        squares += sum(run_all(_descend, jobs))
    return squares


def run_epochs(
    by_user: CSR,
    embeddings: tuple[Embeddings, Embeddings],
    decays: tuple[Ridge, Ridge],
    ridges: tuple[Ridge, Ridge],
    steps: Array,
    offset: float,
    weights: Array | None = None,
) -> tuple[Array, float]:
    """Epochs on a grid of one block, where returning to Python after each would double the time.

    `steps` has a row of two for each epoch, after which the biases are recentred. Returns each
    epoch's squared errors plus the penalty, and the new offset.
    """
    width = width_of(embeddings[0].factors)
    return _epochs(by_user, weights, *embeddings, decays, ridges, steps.astype(f32), offset, width)


@kernel
def _epochs(
    by_user: CSR,
    weights: Array | None,
    users: Embeddings,
    items: Embeddings,
    decays: tuple[Ridge, Ridge],
    ridges: tuple[Ridge, Ridge],
    steps: Array,
    offset: float,
    width: Width,
) -> tuple[Array, float]:
    losses, cursors = np.empty(len(steps)), np.zeros(len(users.bias), np.int64)
    block = 0, len(users.bias), 0, len(items.bias)
    for epoch in range(len(steps)):
        step, bias_step = steps[epoch, 0], steps[epoch, 1]
        shrinks = (
            _shrink_factors(decays[0].factors, decays[0].bias, step, bias_step),
            _shrink_factors(decays[1].factors, decays[1].bias, step, bias_step),
        )
        arrays = by_user, weights, cursors, users, items
        losses[epoch] = _descend(*block, *arrays, *shrinks, step, bias_step, f32(offset), width)
        for rows, ridge in (users, ridges[0]), (items, ridges[1]):
            if len(ridge.bias):
                offset += recentre(rows.bias, ridge.bias)
            losses[epoch] += span_penalty(
                0, len(rows.bias), rows.factors, rows.bias, ridge.factors, ridge.bias
            )
    return losses, offset


@kernel
def _shrink_factors(decay: Array, bias_decay: Array, step: float, bias_step: float) -> Array:
    """Dividing by 1 + step · decay shrinks as the gradient would, but cannot overshoot zero."""
    shrinks, one = np.empty((len(decay), 2), f32), f32(1)
    for row in range(len(decay)):
        shrinks[row, 0] = one / (one + step * decay[row])
        shrinks[row, 1] = one / (one + bias_step * bias_decay[row])
    return shrinks


@kernel
def _descend(
    first_user: int,
    last_user: int,
    first_item: int,
    last_item: int,
    by_user: CSR,
    weights: Array | None,
    cursors: Array,
    user_rows: Embeddings,
    item_rows: Embeddings,
    user_shrinks: Array,
    item_shrinks: Array,
    step: float,
    bias_step: float,
    offset: float,
    width: Width,
) -> float:
    """One block. A user's items are sorted, so a cursor carries on from the block before."""
    indptr, items, values = by_user
    item_factors, item_bias = item_rows
    products = np.empty(AHEAD, f32)
    one, squares = unsigned(1), 0.0
    for u in range(unsigned(first_user), unsigned(last_user)):
        # A block holds a short run of each user's ratings, too short for hardware prefetching.
        upcoming = cursors[np.minimum(np.int64(u) + 2, last_user - 1)]
        for at in range(upcoming, upcoming + 3 * LANES, LANES):
            prefetch(items, at)
            prefetch(values, at)
        entry, end = unsigned(cursors[u] if first_item else indptr[u]), unsigned(indptr[u + one])
        while entry < end and items[entry] < first_item:
            entry += one
        p, bias = load_row(user_rows.factors, u, width), user_rows.bias[u]
        user_shrink, bias_shrink = user_shrinks[u, 0], user_shrinks[u, 1]
        while entry < end and items[entry] < last_item:
            n = unsigned(0)
            while n < AHEAD and entry + n < end and items[entry + n] < last_item:
                products[n] = total(p * load_row(item_factors, items[entry + n], width))
                n += one
            for place in range(n):
                i = items[entry]
                q = load_row(item_factors, i, width)
                error = values[entry] - offset - item_bias[i] - products[place] - bias
                weighted = error if weights is None else error * weights[entry]
                move, shrink = step * weighted, item_shrinks[i, 0]
                store_row(item_factors, i, shrink * q + shrink * move * p)
                p = user_shrink * p + user_shrink * move * q
                item_bias[i] = item_shrinks[i, 1] * (item_bias[i] + bias_step * weighted)
                bias = bias_shrink * (bias + bias_step * weighted)
                squares += weighted * error
                entry += one
        store_row(user_rows.factors, u, p)
        user_rows.bias[u], cursors[u] = bias, entry
    return squares

"""Stochastic gradient descent over a grid of blocks, so that threads never share a row."""

from typing import NamedTuple

import numpy as np

from foretaste.kernels.csr import CSR, indptr_from
from foretaste.kernels.embeddings import Embeddings, Ridge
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
    bands = min(2 ** max(int(np.log2(blocks) / 2), 0), MOST_BANDS)
    return Grid(
        *(
            [*np.searchsorted(indptr_from(counts), np.arange(bands) * n // bands), len(counts)]
            for counts in (user_counts, item_counts)
        )
    )


def run_epoch(
    by_user: CSR,
    grid: Grid,
    layers: tuple[Embeddings, Embeddings],
    decays: tuple[Ridge, Ridge],
    step: float,
    bias_step: float,
    offset: float,
) -> float:
    """Visit every rating once, and sum the squared errors met. A decay is a penalty per rating."""
    keeps = [_keeps(*decay, f32(step), f32(bias_step)) for decay in decays]
    bands, cursors = len(grid.user_cuts) - 1, by_user.indptr[:-1].copy()
    numbers = f32(step), f32(bias_step), f32(offset)
    shared = by_user, cursors, *layers, *keeps, *numbers, width_of(layers[0].factors)
    squares = 0.0
    for shift in range(bands):
        blocks = [(band, (band + shift) % bands) for band in range(bands)]
        jobs = [
            (*grid.user_cuts[a : a + 2], *grid.item_cuts[b : b + 2], *shared) for a, b in blocks
        ]
        squares += sum(run_all(_descend, jobs))
    return squares


@kernel
def _keeps(decay: Array, bias_decay: Array, step: float, bias_step: float) -> Array:
    """Dividing by 1 + step · decay shrinks as the gradient would, but cannot overshoot zero."""
    keeps, one = np.empty((len(decay), 2), f32), f32(1)
    for row in range(len(decay)):
        keeps[row, 0] = one / (one + step * decay[row])
        keeps[row, 1] = one / (one + bias_step * bias_decay[row])
    return keeps


@kernel
def _descend(
    first_user: int,
    last_user: int,
    first_item: int,
    last_item: int,
    by_user: CSR,
    cursors: Array,
    user_layer: Embeddings,
    item_layer: Embeddings,
    user_keep: Array,
    item_keep: Array,
    step: float,
    bias_step: float,
    offset: float,
    width: Width,
) -> float:
    """One block. A user's items are sorted, so a cursor carries on from the block before."""
    starts, items, values = by_user
    item_factors, item_bias = item_layer
    products = np.empty(AHEAD, f32)
    one, squares = unsigned(1), 0.0
    for u in range(unsigned(first_user), unsigned(last_user)):
        # A block holds a short run of each user's ratings, too short for the processor to foresee.
        soon = cursors[np.minimum(np.int64(u) + 2, last_user - 1)]
        for at in range(soon, soon + 3 * LANES, LANES):
            prefetch(items, at)
            prefetch(values, at)
        entry, end = unsigned(cursors[u] if first_item else starts[u]), unsigned(starts[u + one])
        while entry < end and items[entry] < first_item:
            entry += one
        p, bias = load_row(user_layer.factors, u, width), user_layer.bias[u]
        keep, bias_keep = user_keep[u, 0], user_keep[u, 1]
        while entry < end and items[entry] < last_item:
            n = unsigned(0)
            while n < AHEAD and entry + n < end and items[entry + n] < last_item:
                products[n] = total(p * load_row(item_factors, items[entry + n], width))
                n += one
            for place in range(n):
                i = items[entry]
                q = load_row(item_factors, i, width)
                error = values[entry] - offset - item_bias[i] - products[place] - bias
                move, shrink = step * error, item_keep[i, 0]
                store_row(item_factors, i, shrink * q + shrink * move * p)
                p = keep * p + keep * move * q
                item_bias[i] = item_keep[i, 1] * (item_bias[i] + bias_step * error)
                bias = bias_keep * (bias + bias_step * error)
                squares += error * error
                entry += one
        store_row(user_layer.factors, u, p)
        user_layer.bias[u], cursors[u] = bias, entry
    return squares

"""Stochastic gradient descent over a grid of blocks, so that threads never share a row."""

from typing import NamedTuple

import numpy as np

from foretaste.kernels.grouping import Rows, starts_from
from foretaste.kernels.jit import Array, f32, kernel, unsigned
from foretaste.kernels.layer import Layer, Ridge
from foretaste.kernels.simd import Width, load_row, store_row, total, width_of
from foretaste.kernels.threads import run_all

RATINGS_PER_BLOCK = 50_000
MOST_BANDS = 32
# Dot products are taken this many ratings ahead of their updates, which hides their latency.
AHEAD = 4


class Grid(NamedTuple):
    """Where the bands of users and of items begin. It follows from the data, not the threads."""

    user_cuts: list[int]
    item_cuts: list[int]


def make_grid(user_counts: Array, item_counts: Array) -> Grid:
    n = int(user_counts.sum())
    bands = min(2 ** max(int(np.log2(n / RATINGS_PER_BLOCK) / 2), 0), MOST_BANDS)
    return Grid(
        *(
            [*np.searchsorted(starts_from(counts), np.arange(bands) * n // bands), len(counts)]
            for counts in (user_counts, item_counts)
        )
    )


def run_epoch(
    by_user: Rows,
    grid: Grid,
    layers: tuple[Layer, Layer],
    decays: tuple[Ridge, Ridge],
    step: float,
    bias_step: float,
    offset: float,
) -> float:
    """Visit every rating once, and sum the squared errors met. A decay is a penalty per rating."""
    # Dividing by 1 + step · decay shrinks as the gradient would, but cannot overshoot zero.
    keeps = [
        np.stack([1 / (1 + f32(step) * factors), 1 / (1 + f32(bias_step) * bias)], axis=1)
        for factors, bias in decays
    ]
    bands, cursors = len(grid.user_cuts) - 1, by_user.starts[:-1].copy()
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
def _descend(
    first_user: int,
    last_user: int,
    first_item: int,
    last_item: int,
    by_user: Rows,
    cursors: Array,
    user_layer: Layer,
    item_layer: Layer,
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

"""The best items in rows of scores whose columns stand for items."""

import numpy as np

from foretaste.kernels.heap import clear_heap, sink, sort_heap
from foretaste.kernels.jit import Array, f32, kernel, unsigned
from foretaste.kernels.simd import LANES, lanes_above, load, lowest_bit


@kernel
def best_columns(
    rows: Array,
    items: Array,
    column_of: Array,
    eligible: Array,
    indptr: Array,
    excluded: Array,
    best: Array,
    scores: Array,
) -> None:
    """Fill `best` and `scores` for each padded row, best first and filled up with −1.

    `items` is −1 for a column of no item, and `column_of` for an item with no column. Row r passes
    over the items `excluded[indptr[r]:indptr[r + 1]]`, whose scores it overwrites.
    """
    width = rows.shape[1]
    for row in range(len(rows)):
        for entry in range(indptr[row], indptr[row + 1]):
            if column_of[excluded[entry]] >= 0:
                rows[row, column_of[excluded[entry]]] = -np.inf
        query, bar = unsigned(row), f32(-np.inf)
        clear_heap(best, scores, query)
        for at in range(0, width, LANES):
            lanes = lanes_above(load(rows, row * width + at), bar)
            while lanes:
                column = at + np.int64(lowest_bit(lanes))
                lanes = np.uint32(lanes & (lanes - 1))
                value, item = rows[query, unsigned(column)], items[unsigned(column)]
                if value > bar and item >= 0 and eligible[unsigned(item)]:
                    sink(best, scores, query, best.shape[1], column, np.float64(value))
                    bar = f32(scores[query, 0])
        sort_heap(best, scores, query, items)

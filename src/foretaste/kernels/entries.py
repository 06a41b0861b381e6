"""Finding entries in sparse rows, without a pass that copies them all."""

import numpy as np

from foretaste.kernels.jit import Array, kernel, unsigned


@kernel
def locate(indptr: Array, indices: Array, rows: Array, columns: Array) -> tuple[Array, Array]:
    """Where each pair's entry is or would be inserted, and whether it is there."""
    places, found = np.empty(len(rows), np.int64), np.empty(len(rows), np.bool_)
    for pair in range(len(rows)):
        low, end = indptr[rows[pair]], indptr[rows[pair] + 1]
        high = end
        while low < high:
            middle = (low + high) // 2
            if indices[middle] < columns[pair]:
                low = middle + 1
            else:
                high = middle
        places[pair], found[pair] = low, low < end and indices[low] == columns[pair]
    return places, found


@kernel
def fill_columns(
    indptr: Array, indices: Array, cursors: Array, rows: Array, entries: Array
) -> None:
    """Write the row and the place of each entry at its column's cursor, unless that is −1."""
    for row in range(len(indptr) - 1):
        for entry in range(unsigned(indptr[row]), unsigned(indptr[row + 1])):
            at = cursors[indices[entry]]
            if at >= 0:
                rows[at], entries[at] = row, entry
                cursors[indices[entry]] = at + 1

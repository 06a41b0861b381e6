"""The inverse of a large positive definite matrix, in place, the same on any number of threads.

This is the sweep operator (Goodnight 1979) by blocks, on the lower triangle. It takes the n³
operations of a Cholesky inverse, and nearly all of them are in one kind of product.
"""

import numpy as np
lazy from scipy.linalg.lapack import dpotrf, dtrtri

from foretaste.kernels.jit import Array, f32, kernel
from foretaste.kernels.simd import LANES, TILE, add_outer, load, load_tile, store_tile, zeros
from foretaste.kernels.threads import run_all, single_threaded_blas

BLOCK = 128
COMPILED_FROM = 2048  # below this size BLAS is quick enough, and spares a compilation
STRIP = 64  # vectors of the right-hand panel used at a time; they stay in a core's cache


@single_threaded_blas()
def invert(matrix: Array) -> None:
    """Replace a square float32 matrix, given by its lower triangle, with its whole inverse.

    Its size is a whole number of vectors. Raises `LinAlgError` if it is not positive definite.
    """
    size = len(matrix)
    blocks = [slice(first, min(first + BLOCK, size)) for first in range(0, size, BLOCK)]
    for pivot in blocks:
        _sweep(matrix, blocks, pivot)

    def mirror(rows: slice) -> None:
        matrix[rows, : rows.stop] *= -1
        matrix[rows, rows] = _symmetric(matrix[rows, rows])
        for columns in blocks[: rows.start // BLOCK]:
            matrix[columns, rows] = matrix[rows, columns].T

    run_all(mirror, [(rows,) for rows in reversed(blocks)])


def _symmetric(lower: Array) -> Array:
    return np.where(np.tri(len(lower), dtype=np.bool_), lower, lower.T)


def _sweep(matrix: Array, blocks: list[slice], pivot: slice) -> None:
    """With P the pivot block and C its columns: A ← A − C P⁻¹ C', C ← C P⁻¹ and P ← −P⁻¹."""
    factor, failed = dpotrf(matrix[pivot, pivot].astype(np.float64), lower=True)
    if failed:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    root = dtrtri(factor, lower=True)[0].astype(f32)  # P⁻¹ = root' root
    size, depth = len(matrix), len(root)
    panel = np.empty((size, depth), f32)  # C root'
    left, right = zeros(size // TILE, depth, TILE), zeros(size // LANES, depth, LANES)

    def prepare(rows: slice) -> None:
        if rows == pivot:
            panel[rows] = 0
            matrix[pivot, pivot] = -root.T @ root
            return
        columns = matrix[rows, pivot] if rows.start > pivot.start else matrix[pivot, rows].T
        part = np.matmul(columns, root.T, out=panel[rows])
        columns[:] = part @ root
        if size >= COMPILED_FROM:
            for packed, step, values in (left, TILE, -part), (right, LANES, part):
                pieces = values.reshape(-1, step, depth).transpose(0, 2, 1)
                packed[rows.start // step : rows.stop // step] = pieces

    def update(rows: slice) -> None:
        if size >= COMPILED_FROM:
            _add_product(rows.start, rows.stop, left, right, matrix)
        else:
            matrix[rows, : rows.stop] -= panel[rows] @ panel[: rows.stop].T

    run_all(prepare, [(rows,) for rows in blocks])
    run_all(update, [(rows,) for rows in reversed(blocks) if rows != pivot])


@kernel
def _add_product(first: int, last: int, left: Array, right: Array, matrix: Array) -> None:
    """Add left · right' to these rows, up to the diagonal block's end. Both come packed."""
    size, depth = len(matrix), left.shape[1]
    for strip in range(0, last, STRIP * LANES):
        for row in range(first, last, TILE):
            for column in range(strip, min(strip + STRIP * LANES, last), LANES):
                tile = load_tile(matrix, row * size + column, size)
                for step in range(depth):
                    vector = load(right, column * depth + step * LANES)
                    tile = add_outer(tile, left, row * depth + step * TILE, vector)
                store_tile(matrix, row * size + column, size, tile)

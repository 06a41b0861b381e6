"""Cholesky solves of LANES small systems at once, one system in each lane of a vector.

A single small system is all short dependent steps; side by side, they fill the vector unit.
Matrices have shape (size + 3, size, LANES) and vectors (size, LANES).
"""

from typing import Any

from foretaste.kernels.jit import Array, helper
from foretaste.kernels.simd import LANES, if_above, load, splat, sqrt, store


@helper
def four_dots(matrix: Array, i: int, j: int, n: int) -> tuple[Any, Any, Any, Any]:
    """The dot products of rows i to i + 3 with row j, over the first n columns."""
    stride = matrix.shape[1] * LANES
    a = b = c = d = splat(0)
    for column in range(n):
        shared, at = load(matrix, j * stride + column * LANES), i * stride + column * LANES
        a += shared * load(matrix, at)
        b += shared * load(matrix, at + stride)
        c += shared * load(matrix, at + 2 * stride)
        d += shared * load(matrix, at + 3 * stride)
    return a, b, c, d


@helper
def factorise(matrix: Array, n: int) -> None:
    """Replace the lower triangle of G by L, where LL' = I + G. The diagonal holds 1 / L[j, j]."""
    stride = matrix.shape[1] * LANES
    for i in range(0, n, 4):
        for j in range(min(i + 4, n)):
            dots, diagonal = four_dots(matrix, i, j, j), j * stride + j * LANES
            if j >= i:
                # A pivot of I + G is at least 1, whatever rounding says.
                pivot = 1 + load(matrix, diagonal) - dots[j - i]
                store(matrix, diagonal, 1 / sqrt(if_above(1, pivot, 1, pivot)))
            for step in range(4):
                if j < i + step < n:
                    at = (i + step) * stride + j * LANES
                    store(matrix, at, (load(matrix, at) - dots[step]) * load(matrix, diagonal))


@helper
def forward(factor: Array, n: int, vector: Array, shift: float) -> None:
    """vector ← (L + shift · I)⁻¹ vector"""
    stride = factor.shape[1] * LANES
    for i in range(n):
        rest = load(vector, i * LANES)
        for j in range(i):
            rest -= load(factor, i * stride + j * LANES) * load(vector, j * LANES)
        inverse = load(factor, i * stride + i * LANES)
        store(vector, i * LANES, rest * inverse / (1 + shift * inverse))


@helper
def backward(factor: Array, n: int, vector: Array) -> None:
    """vector ← L'⁻¹ vector"""
    stride = factor.shape[1] * LANES
    for i in range(n - 1, -1, -1):
        solved = load(vector, i * LANES) * load(factor, i * stride + i * LANES)
        store(vector, i * LANES, solved)
        for j in range(i):
            rest = load(vector, j * LANES) - solved * load(factor, i * stride + j * LANES)
            store(vector, j * LANES, rest)

"""Products of tall float32 matrices on our threads, with the same result on any number of them."""

import numpy as np

from foretaste.kernels.jit import Array, f32
from foretaste.kernels.simd import zeros
from foretaste.kernels.threads import Span, fixed_spans, over_spans

ELEMENTS_PER_CHUNK = 100_000  # a few such chunks stay in a core's cache


def chunks(matrix: Array) -> list[Span]:
    return fixed_spans(len(matrix), ELEMENTS_PER_CHUNK // max(matrix.shape[1], 16))


def product(tall: Array, small: Array) -> Array:
    """tall @ small"""
    out, small = zeros(len(tall), small.shape[1]), np.ascontiguousarray(small, f32)
    over_spans(lambda a, b: np.matmul(tall[a:b], small, out=out[a:b]), chunks(tall))
    return out


def cross(left: Array, right: Array, weights: Array | None = None) -> Array:
    """left' diag(weights) right, in float64."""

    def part(a: int, b: int) -> Array:
        weighted = right[a:b] if weights is None else right[a:b] * weights[a:b, None].astype(f32)
        return left[a:b].T @ weighted

    return np.array(over_spans(part, chunks(left)), np.float64).sum(axis=0)

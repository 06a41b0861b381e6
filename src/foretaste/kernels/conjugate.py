"""A few conjugate-gradient steps on each row's ridge regression, from where the row stands."""

from typing import Any

import numpy as np

from foretaste.kernels.csr import CSR
from foretaste.kernels.embeddings import Embeddings, Ridge, row_spans
from foretaste.kernels.jit import Array, f32, helper, kernel, unsigned
from foretaste.kernels.simd import LANES, Width, load_row, prefetch, store_row, total, width_of
from foretaste.kernels.threads import over_spans

BLOCK = 32  # ratings between the two halves of a product; their rows stay in the nearest cache
# On standardised ratings a bias curves several times as sharply as the factors do. Scaling its
# direction down evens them out, so that few steps suffice.
BIAS_SCALE = 0.25
# Rows of a matrix with more elements than this are asked for some ratings ahead of their use.
CACHED, AHEAD = 1_000_000, 12


def improve_rows(rows: CSR, other: Embeddings, ridge: Ridge, steps: int, own: Embeddings) -> Array:
    """Move the rows of `own` towards their optimum. Returns each row's squared error afterwards."""
    errors = np.empty(rows.n_rows)
    spans = row_spans(rows, (steps + 1) * (1 + own.factors.shape[1] / 16))
    over_spans(_improve, spans, rows, other, ridge, steps, own, width_of(own.factors), errors)
    return errors


@helper
def _normal_product(
    rows: CSR,
    row: int,
    other: Embeddings,
    width: Width,
    vector: Any,
    bias: float,
    from_targets: bool,
    transpose: bool,
    scratch: Array,
) -> tuple[Any, Any, float]:
    """With d = X (vector, bias), less the targets if asked: X'd in two parts, and d·d."""
    starts, partners, values = rows
    factors, offsets = other
    far = factors.size > CACHED and (from_targets or starts[row + 1] - starts[row] > 1000)
    product, bias_product, squares = vector * 0, f32(0), 0.0
    for first in range(starts[row], starts[row + 1], BLOCK):
        start, n = unsigned(first), unsigned(min(BLOCK, starts[row + 1] - first))
        block_squares = f32(0)
        for place in range(n):
            if far:
                later = np.minimum(first + np.int64(place) + AHEAD, len(partners) - 1)
                soon = np.int64(partners[later])
                for piece in range(len(width)):
                    prefetch(factors, (soon * len(width) + piece) * LANES)
            partner = partners[start + place]
            d = total(vector * load_row(factors, partner, width)) + bias
            if from_targets:
                d += offsets[partner] - values[start + place]
            scratch[place] = d
            block_squares += d * d
        squares += np.float64(block_squares)
        if transpose:
            for place in range(n):
                product += scratch[place] * load_row(factors, partners[start + place], width)
                bias_product += scratch[place]
    return product, bias_product, squares


@kernel
def _improve(
    first: int,
    last: int,
    rows: CSR,
    other: Embeddings,
    ridge: Ridge,
    steps: int,
    own: Embeddings,
    width: Width,
    errors: Array,
) -> None:
    """Names with `_b` are the bias's part of the vector of the same name."""
    scratch = np.empty(BLOCK, f32)
    scale_b = f32(BIAS_SCALE if len(ridge.bias) else 0)
    for row in range(first, last):
        lam, lam_b = ridge.factors[row], ridge.bias[row] if len(ridge.bias) else f32(0)
        w, w_b = load_row(own.factors, row, width), own.bias[row]
        fit, fit_b, loss = _normal_product(rows, row, other, width, w, w_b, True, True, scratch)
        loss += lam * total(w * w) + lam_b * w_b * w_b
        slope, slope_b = fit + lam * w, fit_b + lam_b * w_b
        way, way_b = slope, scale_b * slope_b
        size = total(slope * slope) + way_b * slope_b
        for step in range(steps):
            if not size > 1e-12:
                break
            more = step + 1 < steps  # the last step needs only its length, which is half the work
            fit, fit_b, curvature = _normal_product(
                rows, row, other, width, way, way_b, False, more, scratch
            )
            length = f32(size / (curvature + lam * total(way * way) + lam_b * way_b * way_b))
            w, w_b = w - length * way, w_b - length * way_b
            loss -= length * size
            slope -= length * (fit + lam * way)
            slope_b -= length * (fit_b + lam_b * way_b)
            before, size = size, total(slope * slope) + scale_b * slope_b * slope_b
            way, way_b = slope + size / before * way, scale_b * slope_b + size / before * way_b
        store_row(own.factors, row, w)
        own.bias[row] = w_b
        errors[row] = loss - lam * total(w * w) - lam_b * w_b * w_b

"""A few conjugate-gradient steps on each row's ridge regression, from its current value.

Takács, Pilászy and Tikk, "Applications of the conjugate gradient method for implicit feedback
collaborative filtering" (2011). r is the residual (with the gradient's sign), p the search
direction, alpha the step length, and rho is r'M⁻¹r for the diagonal preconditioner M.
"""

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
# Rows of a matrix with more than CACHED elements are prefetched AHEAD ratings before their use.
CACHED, AHEAD = 1_000_000, 12


def improve_rows(
    rows: CSR,
    other: Embeddings,
    ridge: Ridge,
    steps: int,
    own: Embeddings,
    weights: Array | None = None,
) -> Array:
    """Move the rows of `own` towards their optimum. Returns each row's squared error afterwards."""
    errors = np.empty(rows.n_rows)
    spans = row_spans(rows, (steps + 1) * (1 + own.factors.shape[1] / 16))
    over_spans(
        _improve, spans, rows, weights, other, ridge, steps, own, width_of(own.factors), errors
    )
    return errors


@helper
def _normal_product(
    rows: CSR,
    weights: Array | None,
    row: int,
    other: Embeddings,
    width: Width,
    vector: Any,
    bias: float,
    from_targets: bool,
    transpose: bool,
    scratch: Array,
) -> tuple[Any, Any, float]:
    """With d = X (vector, bias), less the targets if asked: X'Wd in two parts, and d'Wd."""
    indptr, indices, values = rows
    factors, offsets = other
    prefetches = factors.size > CACHED and (from_targets or indptr[row + 1] - indptr[row] > 1000)
    product, bias_product, squares = vector * 0, f32(0), 0.0
    for first in range(indptr[row], indptr[row + 1], BLOCK):
        start, n = unsigned(first), unsigned(min(BLOCK, indptr[row + 1] - first))
        block_squares = f32(0)
        for place in range(n):
            if prefetches:
                later = np.minimum(first + np.int64(place) + AHEAD, len(indices) - 1)
                upcoming = np.int64(indices[later])
                for piece in range(len(width)):
                    prefetch(factors, (upcoming * len(width) + piece) * LANES)
            index = indices[start + place]
            d = total(vector * load_row(factors, index, width)) + bias
            if from_targets:
                d += offsets[index] - values[start + place]
            weighted = d if weights is None else d * weights[start + place]
            scratch[place] = weighted
            block_squares += weighted * d
        squares += np.float64(block_squares)
        if transpose:
            for place in range(n):
                product += scratch[place] * load_row(factors, indices[start + place], width)
                bias_product += scratch[place]
    return product, bias_product, squares


@kernel
def _improve(
    first: int,
    last: int,
    rows: CSR,
    weights: Array | None,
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
        product, product_b, loss = _normal_product(
            rows, weights, row, other, width, w, w_b, True, True, scratch
        )
        loss += lam * total(w * w) + lam_b * w_b * w_b
        r, r_b = product + lam * w, product_b + lam_b * w_b
        p, p_b = r, scale_b * r_b
        rho = total(r * r) + p_b * r_b
        for step in range(steps):
            if not rho > 1e-12:
                break
            more = step + 1 < steps  # the last step needs only alpha, which is half the work
            product, product_b, curvature = _normal_product(
                rows, weights, row, other, width, p, p_b, False, more, scratch
            )
            alpha = f32(rho / (curvature + lam * total(p * p) + lam_b * p_b * p_b))
            w, w_b = w - alpha * p, w_b - alpha * p_b
            loss -= alpha * rho
            r -= alpha * (product + lam * p)
            r_b -= alpha * (product_b + lam_b * p_b)
            last_rho, rho = rho, total(r * r) + scale_b * r_b * r_b
            p, p_b = r + rho / last_rho * p, scale_b * r_b + rho / last_rho * p_b
        store_row(own.factors, row, w)
        own.bias[row] = w_b
        errors[row] = loss - lam * total(w * w) - lam_b * w_b * w_b

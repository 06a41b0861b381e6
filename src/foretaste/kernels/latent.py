"""The ordered probit's part of a Gibbs sweep: each rating's latent value, and each user's cuts.

Latent values are drawn as by Albert and Chib (1993). Their draw of a cut, between the nearest
latent values, hardly moves. Here a value is written as z = knot + t · gap, and the gaps are drawn
with every t fixed, so that the values move along with the cuts.

A user's J + 1 knots divide the line into segments: 0 lies below them all, J + 1 above, and segment
j + 1 is gap j. The two outer segments count as having width 1.
"""

from typing import Any, NamedTuple

import numpy as np

from foretaste.kernels.csr import CSR
from foretaste.kernels.embeddings import Embeddings
from foretaste.kernels.jit import Array, f32, helper, kernel, unsigned
from foretaste.kernels.normal import between, cdf, exp, greater, log, quantile, uniform
from foretaste.kernels.simd import Width, load_row, total

BLOCK = 1024  # ratings drawn at a time, so that users with few of them still fill the vectors
LONGEST_DRIFT = 3  # in deviations of the proposal; further, the way back would be too unlikely
LARGEST_LOG_GAP = 20  # float32 holds the square of such a gap


class Cells(NamedTuple):
    """For each level, the segment that holds it and the range of t there."""

    segments: Array  # uint8
    lows: Array
    highs: Array
    anchor: Array  # the share of each gap that lies below 0


class GapPrior(NamedTuple):
    """Of a user's log gaps, which are jointly normal."""

    mean: Array
    precision: Array


@helper
def place_knots(anchor: Array, starts: Array, widths: Array) -> None:
    """Fill in where each segment starts, from their widths."""
    at = f32(0)
    for gap in range(len(anchor)):
        at -= anchor[gap] * widths[gap + 1]
    starts[0] = at
    for segment in range(1, len(starts)):
        starts[segment] = at
        at += widths[segment]


@helper
def _lay_out(log_gaps: Array, user: int, anchor: Array, starts: Array, widths: Array) -> None:
    for gap in range(len(anchor)):
        widths[gap + 1] = exp(log_gaps[user, gap])
    place_knots(anchor, starts, widths)


@helper
def _draw_truncated(n: int, lows: Array, highs: Array, x: Array, key: int, offset: int) -> None:
    """Standard normals that are confined between bounds, by inverting the CDF."""
    for at in range(unsigned(n)):
        # Chances are accurate in the lower tail only.
        sign = f32(-1) if lows[at] + highs[at] > 0 else f32(1)
        low, high = (-highs[at], -lows[at]) if sign < 0 else (lows[at], highs[at])
        below, share = cdf(low), uniform(key, unsigned(offset) + at)
        x[at] = sign * between(quantile(below + share * (cdf(high) - below)), low, high)


@helper
def _quadratic(sums: Array, anchor: Array, gradient: Array, hessian: Array) -> None:
    """The derivatives of ½ Σ precision · residual² by the gaps.

    z changes with gap j at the rate 1 − anchor above the gap, t − anchor in it, and −anchor below.
    The last row of `hessian` is scratch.
    """
    n = len(anchor)
    weight, residual = sums[n + 1, 1], sums[n + 1, 4]
    for j in range(n - 1, -1, -1):
        hessian[n, j], hessian[j, j] = weight + sums[j + 1, 2], weight + sums[j + 1, 3]
        gradient[j] = residual + sums[j + 1, 5]
        weight, residual = weight + sums[j + 1, 1], residual + sums[j + 1, 4]
    weight, residual = weight + sums[0, 1], residual + sums[0, 4]
    for j in range(n):
        gradient[j] -= anchor[j] * residual
        for k in range(j + 1):
            both = hessian[j, j] if k == j else hessian[n, j]
            both -= anchor[j] * (hessian[n, k] - anchor[k] * weight) + anchor[k] * hessian[n, j]
            hessian[j, k] = hessian[k, j] = both


@helper
def _newton(gap: Any, count: Any, slope: Any, curvature: Any, pull: Any, prior: Any) -> Any:
    """For a log gap, the root of its precision, and a Newton step in those units."""
    root = np.sqrt(prior + count + greater(curvature, f32(0)) * gap * gap)
    return root, between((count - slope * gap - pull) / root, -LONGEST_DRIFT, LONGEST_DRIFT)


@helper
def _draw_gaps(
    log_gaps: Array,
    user: int,
    widths: Array,
    sums: Array,
    gradient: Array,
    hessian: Array,
    prior: GapPrior,
    key: int,
) -> None:
    """A Metropolis–Hastings step for each log gap, proposed around a Newton step."""
    n = len(gradient)
    for j in range(n):
        pull, own, counter = f32(0), prior.precision[j, j], 2**40 + 2 * (user * n + j)
        for k in range(n):
            pull += prior.precision[j, k] * (log_gaps[user, k] - prior.mean[k])
        gap, count, slope, curvature = widths[j + 1], sums[j + 1, 0], gradient[j], hessian[j, j]
        root, drift = _newton(gap, count, slope, curvature, pull, own)
        noise = quantile(uniform(key, counter))
        step = (drift + noise) / root
        if not abs(log_gaps[user, j] + step) < LARGEST_LOG_GAP:
            continue
        new = exp(log_gaps[user, j] + step)
        change = new - gap
        new_slope, new_pull = slope + curvature * change, pull + own * step
        new_root, new_drift = _newton(new, count, new_slope, curvature, new_pull, own)
        back = step * new_root + new_drift
        twice = step * (count + count - pull - new_pull) - change * (slope + new_slope)
        twice += noise * noise - back * back
        if log(uniform(key, counter + 1) * root / new_root) < f32(0.5) * twice:
            log_gaps[user, j] += step
            widths[j + 1] = new
            for k in range(n):
                gradient[k] += hessian[j, k] * change


@kernel
def draw_latent(
    first: int,
    last: int,
    rows: CSR,
    levels: Array,
    weights: Array,
    users: Array,
    items: Embeddings,
    width: Width,
    precisions: Array,
    cells: Cells,
    log_gaps: Array,
    prior: GapPrior,
    key: int,
    residuals: Array,
) -> Array:
    """Redraw the values in `rows`, and the users' gaps. Returns each item's Σ residual².

    `precisions` are the items'. `weights` and `residuals`, which is filled, may be empty.
    """
    indptr, indices, z = rows
    n, room = len(cells.anchor), BLOCK
    for user in range(first, last):
        room = greater(room, BLOCK + indptr[user + 1] - indptr[user])
    lows, highs, x = np.zeros(room, f32), np.zeros(room, f32), np.zeros(room, f32)
    scores, roots = np.zeros(room, f32), np.zeros(room, f32)
    starts, widths, gradient = np.zeros(n + 2, f32), np.zeros(n + 2, f32), np.zeros(n, f32)
    sums, hessian = np.zeros((n + 2, 6), f32), np.zeros((n + 1, n), f32)
    squares = np.zeros(len(precisions), f32)
    widths[0] = widths[n + 1] = 1
    while first < last:
        offset, end = unsigned(indptr[first]), first + 1
        while end < last and indptr[end] - indptr[first] < BLOCK:
            end += 1
        for user in range(first, end):
            _lay_out(log_gaps, user, cells.anchor, starts, widths)
            vector = load_row(users, user, width)
            for entry in range(unsigned(indptr[user]), unsigned(indptr[user + 1])):
                at, item, level = entry - offset, indices[entry], levels[entry]
                score = total(vector * load_row(items.factors, item, width)) + items.bias[item]
                root, segment = np.sqrt(precisions[item]), cells.segments[level]
                scores[at], roots[at] = score, root
                lows[at] = (starts[segment] + cells.lows[level] * widths[segment] - score) * root
                highs[at] = (starts[segment] + cells.highs[level] * widths[segment] - score) * root
        _draw_truncated(indptr[end] - indptr[first], lows, highs, x, key, indptr[first])
        for user in range(first, end):
            _lay_out(log_gaps, user, cells.anchor, starts, widths)
            for row in range(n + 2):
                for column in range(6):
                    sums[row, column] = 0
            for entry in range(unsigned(indptr[user]), unsigned(indptr[user + 1])):
                at, level = entry - offset, levels[entry]
                segment, residual = cells.segments[level], x[at] / roots[at]
                t = (scores[at] + residual - starts[segment]) / widths[segment]
                x[at] = t = between(t, cells.lows[level], cells.highs[level])
                count = weights[entry] if len(weights) else f32(1)
                weight = count * roots[at] * roots[at]
                sums[segment, 0] += count
                sums[segment, 1] += weight
                sums[segment, 2] += weight * t
                sums[segment, 3] += weight * t * t
                sums[segment, 4] += weight * residual
                sums[segment, 5] += weight * residual * t
            _quadratic(sums, cells.anchor, gradient, hessian)
            _draw_gaps(log_gaps, user, widths, sums, gradient, hessian, prior, key)
            place_knots(cells.anchor, starts, widths)
            for entry in range(unsigned(indptr[user]), unsigned(indptr[user + 1])):
                segment = cells.segments[levels[entry]]
                z[entry] = starts[segment] + x[entry - offset] * widths[segment]
                residual = z[entry] - scores[entry - offset]
                count = weights[entry] if len(weights) else f32(1)
                squares[indices[entry]] += count * residual * residual
                if len(residuals):
                    residuals[entry] = residual
        first = end
    return squares

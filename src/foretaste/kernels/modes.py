"""Posterior modes of single rows and of their cuts, with the rest of a fitted model held fixed.

An observation says that a normal value lies between two bounds. Equal bounds give the value itself.
"""

from typing import Any, NamedTuple

import numpy as np

from foretaste.kernels.jit import Array, f32, helper, kernel, unsigned
from foretaste.kernels.normal import between, cdf, density, exp, greater, lesser, log
from foretaste.kernels.probit import cut_at
from foretaste.kernels.simd import LANES, load, splat, store, total

UNBOUNDED = 1e4
NARROW, FAR = 0.05, 9  # in deviations: past these, float32 cannot take a difference of chances
MOST_STEPS = 30
CLOSE = 2e-3  # a gradient from which one exact Newton step reaches float32's limit
CUT_STEPS, CUT_PASSES = 3, 8


class Censored(NamedTuple):
    """For each rating. All are float32."""

    lows: Array
    highs: Array
    roots: Array  # 1 over the deviation of the noise
    weights: Array


@helper
def site(low: Any, high: Any) -> tuple[Any, Any, Any]:
    """For a standard normal between bounds: its mean, 1 − its variance, and ∂ ln P / ∂ ln width.

    The first two are the slope and the curvature of the log likelihood in the score.
    """
    sign = f32(-1) if low + high > 0 else f32(1)
    a, b = (-high, -low) if sign < 0 else (low, high)
    chance = greater(cdf(b) - cdf(a), f32(1e-36))
    at_a, at_b = density(a) / chance, density(b) / chance
    mean = at_a - at_b
    curvature = between(mean * mean + b * at_b - a * at_a, 1e-4, 1)
    widening = (b - a) * (at_a if sign < 0 else at_b)
    if b - a < f32(NARROW) or b < f32(-FAR):
        mean = greater(f32(0.5) * (a + b), b + f32(1) / between(b, -UNBOUNDED, -1))
        curvature, widening = f32(1), f32(b - a < f32(NARROW))
    return sign * mean, curvature, widening


@kernel
def bounds(
    users: Array, levels: Array, knots: Array, positions: Array, lows: Array, highs: Array
) -> None:
    """The cuts below and above each rating's level."""
    for at in range(len(levels)):
        user, level = users[at], levels[at]
        lows[at] = cut_at(knots, user, positions[level - 1]) if level else -UNBOUNDED
        is_top = level == len(positions)
        highs[at] = UNBOUNDED if is_top else cut_at(knots, user, positions[level])


@helper
def _sites(
    first: Any, last: Any, seen: Censored, scores: Array, slopes: Array, bends: Array
) -> None:
    lows, highs, roots, weights = seen
    for at in range(first, last):
        root = roots[at]
        mean, curvature, _ = site((lows[at] - scores[at]) * root, (highs[at] - scores[at]) * root)
        slopes[at], bends[at] = weights[at] * root * mean, weights[at] * root * root * curvature


@kernel
def sites(seen: Censored, scores: Array) -> tuple[Array, Array]:
    """The slope and the curvature of each observation's log likelihood, at its score."""
    slopes, curvatures = np.empty(len(scores), f32), np.empty(len(scores), f32)
    _sites(unsigned(0), unsigned(len(scores)), seen, scores, slopes, curvatures)
    return slopes, curvatures


@helper
def _dot(left: Array, start: int, right: Array) -> Any:
    products = splat(0)
    for at in range(0, len(right), LANES):
        products += load(left, start + at) * load(right, at)
    return total(products)


@helper
def _add(out: Array, times: Any, source: Array, start: int, kept: Any = 1) -> None:
    """out ← kept · out + times · source[start:]"""
    for at in range(0, len(out), LANES):
        store(out, at, kept * load(out, at) + times * load(source, start + at))


@helper
def _add_squares(out: Array, times: Any, source: Array, start: int) -> None:
    for at in range(0, len(out), LANES):
        vector = load(source, start + at)
        store(out, at, load(out, at) + times * vector * vector)


@helper
def _divide(out: Array, vector: Array, divisors: Array) -> None:
    for at in range(0, len(out), LANES):
        store(out, at, load(vector, at) / load(divisors, at))


@kernel
def find_modes(
    first: int,
    last: int,
    indptr: Array,
    places: Array,
    design: Array,
    seen: Censored,
    rows: Array,
    scores: Array,
    evidence: Array,
) -> None:
    """Move each row w, whose prior is standard normal, to its mode, and `scores` along with it.

    A rating's score changes by design[place] · w. `evidence` gets each row's summed curvature.
    The method is Newton-CG (Nocedal and Wright 2006, algorithm 7.1), in their symbols, with the
    Hessian's diagonal as the preconditioner.
    """
    size, offset = design.shape[1], indptr[first]
    span = slice(offset, indptr[last])
    seen = Censored(seen.lows[span], seen.highs[span], seen.roots[span], seen.weights[span])
    places, scores = places[span], scores[span]
    slopes, bends = np.zeros(len(scores), f32), np.zeros(len(scores), f32)
    moves = np.zeros(len(scores), f32)
    r, d, p = np.zeros(size, f32), np.zeros(size, f32), np.zeros(size, f32)
    bent, diagonal, y = np.zeros(size, f32), np.zeros(size, f32), np.zeros(size, f32)
    for row in range(first, last):
        w = rows[row]
        start = unsigned(indptr[row] - offset)
        end = unsigned(indptr[row + 1] - offset)
        promised, is_last = f32(0), False
        for _ in range(MOST_STEPS):
            _sites(start, end, seen, scores, slopes, bends)
            _add(r, f32(-1), w, 0, f32(0))
            for at in range(0, size, LANES):
                store(diagonal, at, splat(1))
            for at in range(start, end):
                _add(r, slopes[at], design, places[at] * size)
                _add_squares(diagonal, bends[at], design, places[at] * size)
            # Where the curvature rises steeply a full step overshoots, and half is taken back.
            length = f32(1)
            if promised > 0 and _dot(r, 0, p) < -0.5 * promised:
                _add(p, f32(0), p, 0, f32(0.5))
                length, promised = f32(-1), f32(0.5) * promised
                for at in range(start, end):
                    moves[at] *= f32(0.5)
            else:
                squares = _dot(r, 0, r)
                if not squares > 1e-12:
                    break
                is_last = squares < CLOSE**2 * np.int64(end - start)
                enough, promised = (1e-6 if is_last else 0.01) * squares, f32(0)
                _divide(d, r, diagonal)
                _add(p, f32(0), r, 0, f32(0))
                ry = _dot(r, 0, d)
                for _ in range(size):
                    _add(bent, f32(1), d, 0, f32(0))
                    for at in range(start, end):
                        along = bends[at] * _dot(design, places[at] * size, d)
                        _add(bent, along, design, places[at] * size)
                    alpha = ry / _dot(d, 0, bent)
                    _add(p, alpha, d, 0)
                    _add(r, -alpha, bent, 0)
                    promised += alpha * ry
                    if not _dot(r, 0, r) > enough:
                        break
                    _divide(y, r, diagonal)
                    before, ry = ry, _dot(r, 0, y)
                    _add(d, f32(1), y, 0, ry / before)
                for at in range(start, end):
                    moves[at] = _dot(design, places[at] * size, p)
            _add(w, length, p, 0)
            for at in range(start, end):
                scores[at] += length * moves[at]
            if is_last:
                break
        evidence[row] = 0
        for at in range(start, end):
            evidence[row] += bends[at]


@kernel
def fit_knots(
    indptr: Array,
    users: Array,
    chosen: Array,
    levels: Array,
    seen: Censored,
    scores: Array,
    positions: Array,
    anchor: Array,
    prior_mean: Array,
    prior_precision: Array,
    knots: Array,
) -> None:
    """Move chosen rows' knots towards their mode, given the scores. Row r is user `users[r]`.

    The steps are Newton's in the log gaps, with the Hessian of Berndt, Hall, Hall and Hausman.
    """
    n, n_cuts = len(anchor), len(positions)
    gaps, slopes, steps = np.zeros(n, f32), np.zeros(n, f32), np.zeros(n, f32)
    gradient, hessian = np.zeros(n, f32), np.zeros((n, n), f32)
    for row in range(len(users)):
        user = users[row]
        for _ in range(CUT_STEPS * chosen[row]):
            for j in range(n):
                gaps[j] = greater(knots[user, j + 1] - knots[user, j], f32(1e-7))
                steps[j] = gradient[j] = 0
            for j in range(n):
                for k in range(n):
                    gradient[j] -= prior_precision[j, k] * (log(gaps[k]) - prior_mean[k])
                    hessian[j, k] = prior_precision[j, k]
            for at in range(indptr[row], indptr[row + 1]):
                level, root = np.int64(levels[at]), seen.roots[at]
                below = positions[level - 1] if level else f32(0)
                low = cut_at(knots, user, below) if level else f32(-UNBOUNDED)
                high = cut_at(knots, user, positions[level]) if level < n_cuts else f32(UNBOUNDED)
                mean, _, widening = site((low - scores[at]) * root, (high - scores[at]) * root)
                for j in range(n):
                    slopes[j] = (anchor[j] - between(below - f32(j), 0, 1)) * gaps[j] * root * mean
                if 0 < level < n_cuts:
                    slopes[lesser(np.int64(below), n - 1)] += widening
                for j in range(n):
                    gradient[j] += seen.weights[at] * slopes[j]
                    for k in range(n):
                        hessian[j, k] += seen.weights[at] * slopes[j] * slopes[k]
            for _ in range(CUT_PASSES):
                for j in range(n):
                    rest = gradient[j]
                    for k in range(n):
                        rest -= hessian[j, k] * steps[k]
                    steps[j] = between(steps[j] + rest / hessian[j, j], -1, 1)
            for j in range(n):
                change = gaps[j] * (exp(steps[j]) - f32(1))
                knots[user, 0] -= anchor[j] * change
                gaps[j] += change
            for j in range(n):
                knots[user, j + 1] = knots[user, j] + gaps[j]

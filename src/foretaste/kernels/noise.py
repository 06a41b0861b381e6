"""Chances and intervals of ratings that are normal around their scores."""

import math
from typing import NamedTuple

import numpy as np

from foretaste.kernels.answers import scaled_down
from foretaste.kernels.embeddings import score
from foretaste.kernels.jit import Array, f32, helper, kernel, unsigned
from foretaste.kernels.threads import even_spans, over_spans
from foretaste.kernels.top import Weighting, make_workspace, scanner


class Noise(NamedTuple):
    """The standard deviation of a rating of item i by user u:

        spread · √(usual · multiple(u) · multiple(i) + variance(u) + variance(i))

    Row −1 is the last. If the arrays are empty, the deviation is `spread`.
    """

    spread: float
    usual: float
    user_multiples: Array
    item_multiples: Array
    user_variance: Array
    item_variance: Array


NO_NOISE = Noise(0.0, 0.0, *[np.empty(0, f32)] * 4)


def chances_above(
    users: Array, items: Array, scores: Array, noise: Noise, threshold: float
) -> Array:
    """The chance that each pair's rating is above the threshold."""
    out, spans = np.empty(len(users)), even_spans(len(users), 25)
    over_spans(_chances_above, spans, users, items, scores, tuple(noise), float(threshold), out)
    return out


def by_chance_above(formula: tuple, users: Array, noise: tuple, thresholds: Array) -> Weighting:
    """Weighs a top-n scan by the chance that query q's user rates above `thresholds[q]`."""
    return Weighting(_weighted_scan, (formula, users, noise, thresholds))


@helper
def _deviation(user: int, item: int, noise: tuple) -> float:
    spread, usual, user_multiples, item_multiples, user_variance, item_variance = noise
    if len(user_multiples) == 0:
        return spread
    variance = usual * user_multiples[user] * item_multiples[item]
    return spread * np.sqrt(variance + user_variance[user] + item_variance[item])


@helper
def _chance_above(user: int, item: int, mean: float, noise: tuple, threshold: float) -> float:
    return math.erfc((threshold - mean) / (_deviation(user, item, noise) * math.sqrt(2))) / 2


@helper
def _weigh(value: float, query: int, item: int, weights: tuple) -> float:
    formula, users, noise, thresholds = weights
    mean = score(users[query], item, formula)
    return scaled_down(value, _chance_above(users[query], item, mean, noise, thresholds[query]))


_scan = scanner(_weigh)


@kernel
def _weighted_scan(first: int, last: int, task: tuple, weights: tuple) -> None:
    _scan(first, last, task, weights, make_workspace(first, last, task))


@kernel
def intervals(users: Array, items: Array, scores: Array, noise: tuple, deviations: float) -> Array:
    """Two rows: the points that many deviations below the scores, and above."""
    out = np.empty((2, len(scores)))
    for at in range(len(scores)):
        width = deviations * _deviation(users[at], items[at], noise)
        out[0, at], out[1, at] = scores[at] - width, scores[at] + width
    return out


@kernel
def _chances_above(
    first: int,
    last: int,
    users: Array,
    items: Array,
    scores: Array,
    noise: tuple,
    threshold: float,
    out: Array,
) -> None:
    for at in range(unsigned(first), unsigned(last)):
        out[at] = _chance_above(users[at], items[at], scores[at], noise, threshold)

"""From scores to the columns of a result. As NumPy calls, these would dwarf a single query."""

import math
from typing import NamedTuple

import numpy as np

from foretaste.kernels.jit import Array, f32, helper, kernel, unsigned
from foretaste.kernels.threads import even_spans, over_spans


class Noise(NamedTuple):
    """A rating is normal around its prediction, with the standard deviation

        spread · √(usual · level(u) · level(i) + variance(u) + variance(i))

    Row −1 is the last. If the arrays are empty, the deviation is `spread`.
    """

    spread: float
    usual: float
    user_levels: Array
    item_levels: Array
    user_variance: Array
    item_variance: Array


NO_NOISE = Noise(0.0, 0.0, *[np.empty(0, f32)] * 4)


def chances_above(users: Array, items: Array, scores: Array, noise: Noise, bar: float) -> Array:
    """The chance that each pair's rating is above the bar."""
    out, spans = np.empty(len(users)), even_spans(len(users), 25)
    over_spans(_chances_above, spans, users, items, scores, tuple(noise), float(bar), out)
    return out


@helper
def _deviation(user: int, item: int, noise: tuple) -> float:
    spread, usual, user_levels, item_levels, user_variance, item_variance = noise
    if len(user_levels) == 0:
        return spread
    variance = usual * user_levels[user] * item_levels[item]
    return spread * np.sqrt(variance + user_variance[user] + item_variance[item])


@helper
def chance_above(user: int, item: int, score: float, noise: tuple, bar: float) -> float:
    return math.erfc((bar - score) / (_deviation(user, item, noise) * math.sqrt(2))) / 2


@helper
def _within(score: float, low: float, high: float) -> float:
    return low if score < low else high if score > high else score


@kernel
def clip(scores: Array, low: float, high: float, out: Array) -> bool:
    """Returns whether every score is finite."""
    finite = True
    for at in range(len(scores)):
        finite &= abs(scores[at]) < np.inf
        out[at] = _within(scores[at], low, high)
    return finite


@kernel
def finish(
    users: Array, items: Array, scores: Array, noise: tuple, reach: float, low: float, high: float
) -> tuple[Array, Array, bool]:
    """The clipped predictions and, given noise, the points `reach` deviations below and above.

    Then codes, 1 for an unknown user plus 2 for an unknown item, and whether all is finite.
    """
    n, finite, has_intervals = len(scores), True, len(noise[2]) > 0
    values, codes = np.empty((1 + 2 * has_intervals, n)), np.empty(n, np.int32)
    for at in range(n):
        score, width = scores[at], reach * _deviation(users[at], items[at], noise)
        finite &= abs(score + width) < np.inf
        values[0, at] = _within(score, low, high)
        if has_intervals:
            values[1, at] = _within(score - width, low, high)
            values[2, at] = _within(score + width, low, high)
        codes[at] = (users[at] < 0) + 2 * (items[at] < 0)
    return values, codes, finite


@kernel
def flatten(rows: Array, best: Array, scores: Array) -> tuple[Array, Array, Array, Array, Array]:
    """Lists that end at −1, as columns: the list, the rank, the user's row, the item, the score."""
    people, ranks, n = np.empty(best.size, np.int64), np.empty(best.size, np.int64), 0
    users, items = np.empty(best.size, np.int32), np.empty(best.size, np.int32)
    flat = np.empty(best.size)
    for person in range(len(best)):
        for place in range(best.shape[1]):
            people[n], ranks[n], users[n] = person, place + 1, rows[person]
            items[n], flat[n] = best[person, place], scores[person, place]
            n += best[person, place] >= 0
    return people[:n], ranks[:n], users[:n], items[:n], flat[:n]


@kernel
def _chances_above(
    first: int,
    last: int,
    users: Array,
    items: Array,
    scores: Array,
    noise: tuple,
    bar: float,
    out: Array,
) -> None:
    for at in range(unsigned(first), unsigned(last)):
        out[at] = chance_above(users[at], items[at], scores[at], noise, bar)

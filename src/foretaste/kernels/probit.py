"""What an ordered probit says of ratings, given their scores.

A `link` is the tuple (centre, spread, knots, user_variance, item_variance). A pair's latent value
is normal around (score − centre) / spread, with the sum of the two variances. A cut is given by
its position among its user's knots: 1.5 lies halfway between the second knot and the third.
"""

from typing import Any

import numpy as np

from foretaste.kernels.jit import Array, f32, helper, kernel, unsigned
from foretaste.kernels.normal import cdf

BLOCK = 1024  # chances computed at a time


@helper
def cut_at(knots: Array, user: int, position: Any) -> Any:
    knot = unsigned(np.int32(position))
    below = knots[user, knot]
    if position == f32(knot):
        return below
    return below + (position - f32(knot)) * (knots[user, knot + unsigned(1)] - below)


@kernel
def scores_at_cut(users: Array, link: tuple, position: float) -> Array:
    """For each user, the score whose latent value is centred on this cut."""
    out = np.empty(len(users))
    for at in range(len(users)):
        out[at] = link[0] + link[1] * cut_at(link[2], users[at], position)
    return out


@kernel
def sum_tails(
    first: int,
    last: int,
    users: Array,
    items: Array,
    scores: Array,
    link: tuple,
    positions: Array,
    steps: Array,
    lowest: float,
    out: Array,
) -> None:
    """For each pair, lowest + Σ step · P(the latent value is above the cut).

    With no items, it is an upper bound over all variances between `item_variance`'s first two.
    """
    centre, spread, knots, user_variance, item_variance = link
    n = len(positions)
    x, pairs = np.zeros(BLOCK + n, f32), BLOCK // (n + 1) + 1
    for start in range(first, last, pairs):
        end, at = min(start + pairs, last), unsigned(0)
        for pair in range(start, end):
            user, latent = users[pair], f32((scores[pair] - centre) / spread)
            narrow = f32(1) / np.sqrt(
                user_variance[user] + item_variance[items[pair] if len(items) else 0]
            )
            wide = (
                narrow if len(items) else f32(1) / np.sqrt(user_variance[user] + item_variance[1])
            )
            for cut in range(unsigned(n)):
                above = latent - cut_at(knots, user, positions[cut])
                x[at] = above * (narrow if above > 0 else wide)
                at += unsigned(1)
        for place in range(at):
            x[place] = cdf(x[place])
        at = unsigned(0)
        for pair in range(start, end):
            summed = lowest + 0.0 * scores[pair]  # a score that is not finite must show
            for cut in range(unsigned(n)):
                summed += steps[cut] * x[at]
                at += unsigned(1)
            out[pair] = summed


@kernel
def mean_of_pair(
    user: int, item: int, score: float, link: tuple, positions: Array, steps: Array, lowest: float
) -> float:
    """`sum_tails` for one pair, to the last bit, without its arrays."""
    centre, spread, knots, user_variance, item_variance = link
    latent, summed = f32((score - centre) / spread), lowest + 0.0 * score
    root = f32(1) / np.sqrt(user_variance[user] + item_variance[item])
    for cut in range(len(positions)):
        summed += steps[cut] * cdf((latent - cut_at(knots, user, positions[cut])) * root)
    return summed


@kernel
def quantiles(
    first: int,
    last: int,
    users: Array,
    items: Array,
    scores: Array,
    link: tuple,
    positions: Array,
    ranges: Array,
    deviations: float,
    out: Array,
) -> None:
    """Under a row of means, the ratings at that many deviations below the latent mean, and above.

    `ranges` has each level's lowest and highest rating. The two outer levels hold one value.
    """
    centre, spread, knots, user_variance, item_variance = link
    for pair in range(first, last):
        user = users[pair]
        reach = deviations * np.sqrt(user_variance[user] + item_variance[items[pair]])
        for side in range(2):
            z = (scores[pair] - centre) / spread + (2 * side - 1) * reach
            level, beyond = 0, len(positions)
            while level < beyond:
                middle = (level + beyond) // 2
                if z > cut_at(knots, user, positions[middle]):
                    level = middle + 1
                else:
                    beyond = middle
            rating = ranges[level, 0]
            if rating < ranges[level, 1] and 0 < level < len(positions):
                low = cut_at(knots, user, positions[level - 1])
                share = (z - low) / (cut_at(knots, user, positions[level]) - low)
                rating += share * (ranges[level, 1] - rating)
            # Where one level is nearly certain both quantiles are that level, and miss the mean.
            is_beyond = rating > out[0, pair] if side else rating < out[0, pair]
            out[1 + side, pair] = rating if is_beyond else out[0, pair]

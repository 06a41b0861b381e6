"""Simulated panels in which harsh raters pick certain items, so that raw means are unfair."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import ndtr


class Design(NamedTuple):
    users: int
    items: int
    each: int  # ratings by each user
    taste: float = 0.0  # the deviation of what a user and an item make together
    is_rounded: bool = True  # to whole stars from 1 to 5


def panel(design: Design, seed: int) -> tuple[pl.DataFrame, NDArray[np.float64]]:
    """The ratings, and the mean rating that all the users would give each item."""
    random, (n_users, n_items, each, taste, is_rounded) = np.random.default_rng(seed), design
    leniency, quality = random.normal(0, 0.6, n_users), random.normal(0, 0.5, n_items)
    tastes = random.normal(size=(n_users, 3)) @ random.normal(size=(3, n_items)) * taste / 3**0.5
    means, noise = 3.3 + leniency[:, None] + quality + tastes, 0.6
    # Half of the items draw the harsh. Adding Gumbel noise and sorting samples without repeats.
    pull = np.outer(leniency / 0.6, random.choice([-1, 1], n_items)) + random.normal(
        0, 0.5, n_items
    )
    items = np.argsort(-pull - random.gumbel(size=pull.shape))[:, :each].ravel()
    users = np.arange(n_users).repeat(each)
    ratings = random.normal(means[users, items], noise)
    if is_rounded:
        ratings = ratings.round().clip(1, 5)
        means = 1 + sum(ndtr((means - cut) / noise) for cut in (1.5, 2.5, 3.5, 4.5))
    return pl.DataFrame({"user": users, "item": items, "rating": ratings}), means.mean(axis=0)

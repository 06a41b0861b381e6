"""How far predictions are from ratings, and how sure one can be of that."""

from typing import NamedTuple

import numpy as np

from foretaste.kernels.jit import Array

CONFIDENCE = 0.95
RESAMPLES = 1000
FEWEST_USERS = 10  # a bootstrap over fewer is far too sure of itself
MOST_GROUPS = 2000  # more users are pooled at random, which leaves the variance as it is


def rmse(errors: Array) -> float:
    """√( Σ e² / n ), over ratings and not over users."""
    return float(np.sqrt(np.mean(np.square(errors))))


def mae(errors: Array) -> float:
    """Σ |e| / n."""
    return float(np.mean(np.abs(errors)))


class Resampled(NamedTuple):
    """Metrics with a row for each model and a column for each resample."""

    rmse: Array
    mae: Array


def bootstrap(users: Array, errors: list[Array], seed: int) -> Resampled:
    """Each model's metrics on the same resamples of the users, or NaN if those are too few.

    One person's errors resemble each other, so whole users are drawn, not single ratings.
    """
    counts = np.bincount(users)
    present = np.flatnonzero(counts)
    if len(present) < FEWEST_USERS:
        return Resampled(*np.full((2, len(errors), 1), np.nan))
    random, size = np.random.default_rng(seed), min(len(present), MOST_GROUPS)
    group_of_user = np.zeros(len(counts), np.intp)
    group_of_user[present] = random.permutation(len(present)) % size
    groups = group_of_user[users]
    draws = random.integers(size, size=(RESAMPLES, size))
    n = np.bincount(groups)[draws].sum(axis=1)

    def means(values: Array) -> Array:
        return np.bincount(groups, values)[draws].sum(axis=1) / n

    return Resampled(
        np.sqrt([means(np.square(each)) for each in errors]),
        np.array([means(np.abs(each)) for each in errors]),
    )


def interval(resampled: Array) -> tuple[Array, Array]:
    """The ends of each row's central share `CONFIDENCE`."""
    low, high = np.quantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=-1)
    return low, high

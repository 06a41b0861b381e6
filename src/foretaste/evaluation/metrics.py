"""Metrics as means over cases, and how sure one can be of them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from foretaste.data.ids import Ids
from foretaste.kernels.jit import Array

RATING_METRICS = "rmse", "mae", "log_loss"  # lower is better
CONFIDENCE = 0.95
RESAMPLES = 1000
FEWEST_USERS = 10  # a bootstrap over fewer is far too sure of itself
MOST_GROUPS = 2000  # more users are pooled at random, which leaves the variance as it is
NEGLIGIBLE = 1e-5  # of a metric: two solvers of one model differ by this, for every user alike
LEAST_PROBABILITY = 1e-15  # or one rating that a model rules out would make its log loss infinite


class Observations(NamedTuple):
    """A value for each case, which is a test rating or a user's list. The metric is their mean."""

    values: Array
    weights: Array | None = None
    root: bool = False  # the metric is the square root of the mean

    @property
    def metric(self) -> float:
        mean = np.average(self.values, weights=self.weights)
        return float(np.sqrt(mean) if self.root else mean)


def of_errors(metric: str, errors: Array) -> Observations:
    """RMSE is √( Σ e² / n ) and MAE is Σ |e| / n, over ratings and not over users."""
    if metric == "rmse":
        return Observations(np.square(errors), root=True)
    return Observations(np.abs(errors))


def log_loss(probabilities: Array) -> Observations:
    """−Σ ln p / n, where p is the probability that was given to the true rating."""
    return Observations(-np.log(np.maximum(probabilities, LEAST_PROBABILITY)))


class Estimate(NamedTuple):
    """A metric, and its value in each resample. There are none if the users are too few."""

    value: float
    resampled: Array | None

    def __sub__(self, other: Estimate) -> Estimate:
        """The paired difference. Both must come from one `Bootstrap`."""
        if self.resampled is None or other.resampled is None:
            return Estimate(self.value - other.value, None)
        is_tie = abs(self.value - other.value) < NEGLIGIBLE * abs(self.value)
        return Estimate(self.value - other.value, (self.resampled - other.resampled) * (not is_tie))

    @property
    def interval(self) -> tuple[float, float] | None:
        """The ends of the central share `CONFIDENCE` of the resamples."""
        if self.resampled is None:
            return None
        low, high = np.quantile(self.resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
        return float(low), float(high)

    @property
    def is_above_zero(self) -> bool:
        """By more than chance."""
        return (interval := self.interval) is not None and interval[0] > 0


class Bootstrap:
    """Resamples of whole users, since one person's cases resemble each other."""

    def __init__(self, users: pl.Series, seed: int) -> None:
        """`users` holds the user of each case."""
        ids, rows = Ids.encode(users)
        self.n_users = len(ids)
        random, size = np.random.default_rng(seed), min(len(ids), MOST_GROUPS)
        self._groups = (random.permutation(len(ids)) % size)[rows]
        drawn = random.integers(size, size=(RESAMPLES, size)) + size * np.arange(RESAMPLES)[:, None]
        counts = np.bincount(drawn.ravel(), minlength=drawn.size)
        self._times_drawn = counts.reshape(drawn.shape).astype(np.float64)

    def estimate(self, observations: Observations) -> Estimate:
        if self.n_users < FEWEST_USERS:
            return Estimate(observations.metric, None)
        values, weights, root = observations
        means = self._sums(values if weights is None else values * weights) / self._sums(weights)
        return Estimate(observations.metric, np.sqrt(means) if root else means)

    def _sums(self, values: Array | None) -> Array:
        return self._times_drawn @ np.bincount(self._groups, values)

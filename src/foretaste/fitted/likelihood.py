"""How ratings are distributed around a scorer's scores."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import NormalDist
from typing import ClassVar

import numpy as np

from foretaste.fitted.sql import Sql
from foretaste.kernels.jit import Array
from foretaste.kernels.noise import NO_NOISE, Noise, by_chance_above, chances_above, intervals
from foretaste.kernels.top import Weighting


class Likelihood(ABC):
    """Methods take int32 rows of users and items, −1 if unknown, and the scores of those pairs.

    A likelihood belongs to a scorer, which folds in, revises and stores it along with itself.
    Unless `is_identity`, the scores are latent: override `mean`, `mean_ceiling` and `sql`.
    """

    is_identity: ClassVar[bool] = True  # whether a score is itself the expected rating

    levels: Array  # the values that a rating can take, rising; empty on a continuous scale

    def mean(self, users: Array, items: Array, scores: Array) -> Array:
        """The expected ratings, in float64. For one pair, it rises with the score."""
        return scores

    def mean_one(self, user: int, item: int, score: float) -> float:
        """`mean` for one pair, with exactly its result. Override it to build no arrays."""
        pair = np.array([user], np.int32), np.array([item], np.int32)
        return float(self.mean(*pair, np.array([score]))[0])

    def mean_ceiling(self, users: Array, scores: Array) -> Array:
        """For each user, a bound on the expected rating of any item that scores at most this."""
        return scores

    def sql(self) -> Sql | None:
        """`mean` in SQL, or `None` for the identity."""
        return None

    @abstractmethod
    def at_least(self, users: Array, items: Array, scores: Array, rating: float) -> Array:
        """The chance of this rating or more. It is above the scale's lowest, and on the scale."""

    @abstractmethod
    def interval(self, users: Array, items: Array, scores: Array, coverage: float) -> Array:
        """Two rows, low and high, that hold the rating with this chance. They may be unclipped."""

    def mean_and_interval(
        self, users: Array, items: Array, scores: Array, coverage: float
    ) -> Array:
        """Three rows: the mean, low and high. Override it to share their work."""
        out = np.empty((3, len(scores)))
        out[0] = self.mean(users, items, scores)
        out[1:] = self.interval(users, items, scores, coverage)
        return out

    def chance_high(self, users: Array, items: Array, scores: Array, threshold: float) -> Array:
        """What ranking multiplies by: the chance of a rating above the mean of all ratings."""
        return self.at_least(users, items, scores, threshold)

    def weighting(self, formula: tuple, users: Array, threshold: float) -> Weighting | None:
        """`chance_high` of a factor formula's scores, compiled into the top-n scan, for speed."""
        return None

    def distribution(self, users: Array, items: Array, scores: Array) -> Array:
        """A row for each pair, with the chance of each of the `levels`."""
        tails = [self.at_least(users, items, scores, level) for level in self.levels[1:].tolist()]
        ends = np.ones(len(scores)), np.zeros(len(scores))
        return np.maximum(-np.diff(np.column_stack([ends[0], *tails, ends[1]])), 0)


@dataclass(frozen=True, eq=False)
class Normal(Likelihood):
    """A rating is normal around the score, and then rounded to the nearest level, if any."""

    noise: Noise
    levels: Array = field(default_factory=lambda: np.empty(0))

    @classmethod
    def with_deviation(cls, deviation: float) -> Normal:
        return cls(NO_NOISE._replace(spread=deviation))

    def at_least(self, users: Array, items: Array, scores: Array, rating: float) -> Array:
        place = int(np.searchsorted(self.levels, rating))
        if 0 < place < len(self.levels):
            rating = float(self.levels[place - 1 : place + 1].mean())
        return chances_above(users, items, scores, self.noise, rating)

    def chance_high(self, users: Array, items: Array, scores: Array, threshold: float) -> Array:
        return chances_above(users, items, scores, self.noise, threshold)

    def weighting(self, formula: tuple, users: Array, threshold: float) -> Weighting:
        return by_chance_above(
            formula, users, tuple(self.noise), np.array([threshold] * len(users))
        )

    def interval(self, users: Array, items: Array, scores: Array, coverage: float) -> Array:
        return intervals(users, items, scores, tuple(self.noise), half_width(coverage))


@lru_cache(16)
def half_width(coverage: float) -> float:
    """Of a normal interval, in standard deviations."""
    return -NormalDist().inv_cdf((1 - coverage) / 2)

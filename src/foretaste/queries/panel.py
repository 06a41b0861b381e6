"""Fair scores: what the same users would make of every item, and every user of the same items."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foretaste.data.training import ITEMS, SIDE_NAMES, USERS, BySide
from foretaste.fitted.likelihood import half_width
from foretaste.fitted.predictor import Predictor, expected
from foretaste.fitted.results import Columns, Picks
from foretaste.fitted.state import Fitted
from foretaste.fitted.top import blocks
from foretaste.kernels.jit import Array

# A side is sampled if all pairs would be more than this, but never down to fewer than the least.
MOST_PAIRS, LEAST_SAMPLE = 8_000_000, 64
BARS_SAMPLE = 64  # a bar's length hardly depends on who is asked
MOST_LEVERAGE = 0.9


class Uncertainty(NamedTuple):
    variances: Array  # of each item's mean score over all users, in the scorer's units
    leverages: BySide  # a user's plus an item's is how far their rating draws the fit to itself


@dataclass(frozen=True, eq=False)
class Panel:
    """The users and the items that have ratings."""

    fitted: Fitted
    predictor: Predictor
    uncertainty: Uncertainty

    def item_scores(self, level: float) -> Columns:
        """The last level's table is kept, for a server that hands it out in pages."""
        if (kept := vars(self).get("_kept")) is None or kept[0] != level:
            kept = vars(self)["_kept"] = level, self._item_table(level)
        return kept[1]

    def user_scores(self) -> Columns:
        return self._user_table

    def _item_table(self, level: float) -> Columns:
        """The bars go through the likelihood too, so they are lopsided near the scale's ends."""
        items, score = self._rated[ITEMS], self._item_means
        half = half_width(level) * np.sqrt(self.uncertainty.variances[items])
        users = self._sample(USERS, BARS_SAMPLE)
        low, middle, high = (self._means(ITEMS, users, shift * half) for shift in (-1, 0, 1))
        low, high = (self.predictor.clipped(score + end - middle) for end in (low, high))
        return self._table(ITEMS, score=score, low=low, high=high)

    @cached_property
    def _user_table(self) -> Columns:
        means = self._means(USERS, self._sample(ITEMS, MOST_PAIRS // len(self._rated[USERS])))
        return self._table(USERS, leniency=means - means.mean(), noise=self._noise)

    @cached_property
    def _rated(self) -> list[Array]:
        return [np.flatnonzero(n).astype(np.int32) for n in self.fitted.data.counts.ratings]

    @cached_property
    def _item_means(self) -> Array:
        return self._means(ITEMS, self._sample(USERS, MOST_PAIRS // len(self._rated[ITEMS])))

    def _sample(self, side: int, size: int) -> Array:
        """Rows spread evenly over their mean predictions, which is steadier than a random draw."""
        rows, size = self._rated[side], max(size, LEAST_SAMPLE)
        if len(rows) <= size:
            return rows
        others = self._rated[1 - side]
        few = np.random.default_rng(0).choice(others, min(len(others), 8), replace=False)
        order = np.argsort(self._means(side, few), kind="stable")
        return rows[order[((np.arange(size) + 0.5) * len(rows) / size).astype(int)]]

    def _means(self, side: int, others: Array, shifts: Array | None = None) -> Array:
        """Each rated row's mean prediction with the others, after any shift of its scores."""
        rows, scorer, means = self._rated[side], self.predictor.scorer, []
        for block in blocks(np.arange(len(rows)), len(others)):
            own, theirs = rows[block].repeat(len(others)), np.tile(others, len(block))
            users, items = (own, theirs) if side == USERS else (theirs, own)
            scores = scorer.score(users, items)
            if shifts is not None:
                scores += shifts[block].repeat(len(others))
            predictions = self.predictor.clipped(expected(scorer, users, items, scores))
            means.append(predictions.reshape(len(block), -1).mean(axis=1))
        return np.concatenate(means)

    @cached_property
    def _noise(self) -> Array:
        """Each user's residual deviation, drawn towards the usual one as far as the data asks."""
        squares, degrees, (by_user, by_item) = [], [], self.uncertainty.leverages
        for owners, ratings in self.fitted.data.ratings.in_blocks():
            rows, items = ratings.users(), ratings.indices.view(np.int32)
            weights = 1.0 if ratings.weights is None else ratings.weights
            residuals = ratings.ratings - self.predictor.predict(owners[rows], items)
            leverages = (by_user[owners[rows]] + by_item[items]).clip(0, MOST_LEVERAGE)
            squares.append(np.bincount(rows, weights * residuals**2, len(owners)))
            degrees.append(np.bincount(rows, weights * (1 - leverages), len(owners)))
        rated = self._rated[USERS]
        return np.sqrt(_moderated(np.concatenate(squares)[rated], np.concatenate(degrees)[rated]))

    def _table(self, side: int, **columns: Array) -> Columns:
        """In falling order of the first of the columns."""
        ratings, rows = self.fitted.data.ratings, self._rated[side]
        assert ratings.ratings is not None
        owners, weights = ratings.users() if side == USERS else ratings.indices, ratings.weights
        sums = np.bincount(
            owners, ratings.ratings if weights is None else weights * ratings.ratings
        )
        counts = self.fitted.data.counts.ratings[side][rows].astype(np.int64)
        means = sums[rows] / (counts if weights is None else np.bincount(owners, weights)[rows])
        order = np.lexsort((-counts, -next(iter(columns.values()))))
        columns = {"ratings": counts, "mean": means, **columns}
        return {
            SIDE_NAMES[side]: Picks(self.fitted.ids[side], rows[order]),
            **{name: column[order] for name, column in columns.items()},
            **self.fitted.label_column(side, rows[order]),
        }


def _moderated(squares: Array, degrees: Array) -> Array:
    """Variances under a scaled inverse χ² prior, whose strength is set by matching moments."""
    usual = squares.sum() / degrees.sum()
    if not usual:
        return squares
    # A variance on d degrees has the mean square (1 + 2/d) times that of the true one.
    excess = (squares**2).sum() / (degrees * (degrees + 2)).sum() / usual**2 - 1
    strength = 2 + 2 / max(excess, 0.02)
    return (strength * usual + squares) / (strength + degrees)

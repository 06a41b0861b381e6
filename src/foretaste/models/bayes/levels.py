"""The ordered levels that ratings fall into, and where their cuts lie among a user's knots."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from math import inf
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
lazy from scipy.special import ndtri

from foretaste.fitted.archive import Archive, require
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.latent import Cells
from foretaste.kernels.modes import UNBOUNDED

MOST_LEVELS = 101  # of a discrete scale: 0 to 100
# Values off a grid are strays, and count as the nearest level, if each is rare and all are few.
STRAY_COUNT, STRAY_SHARE, ALL_STRAYS_SHARE = 5, 0.002, 0.02
# A continuous scale is binned at this step of its normal scores. That adds 0.1% to the variance.
BIN_WIDTH = 1 / 8
# Up to this many gaps, each level has its own. Finer scales share fewer: on a cut of Jester's
# training ratings, 8 gave the RMSE of 4 and a better log loss.
MOST_OWN_GAPS, SHARED_GAPS = 10, 8


@dataclass(frozen=True, eq=False)
class Levels:
    """The points of a discrete scale, or the bins of a continuous one."""

    values: Array  # a level's mean rating
    ranges: Array  # (levels, 2): its lowest and highest
    positions: Array  # float32: of each cut, counted in knots
    anchor: Array  # float32: the share of each gap that lies below a user's origin

    @cached_property
    def is_discrete(self) -> bool:
        return bool((self.ranges[:, 0] == self.ranges[:, 1]).all())

    def of(self, ratings: Array) -> Array:
        """The nearest level to each rating, as uint8."""
        return _nearest(self._edges, ratings)

    def position_below(self, rating: float) -> float:
        """Where ratings of this or more begin. It is infinite if all or none of them are."""
        lows, highs, positions = self._as_lists
        if not lows[0] < rating <= highs[-1]:
            return inf if rating > highs[-1] else -inf
        level = bisect_left(highs, rating)
        if rating <= lows[level] or level == len(positions):
            return positions[level - 1]
        share = (rating - lows[level]) / (highs[level] - lows[level])
        return positions[level - 1] + share * (positions[level] - positions[level - 1])

    def cells(self) -> Cells:
        inner, n_gaps = np.floor(self.positions[:-1]), len(self.anchor)
        segments = np.array([0, *inner + 1, n_gaps + 1], np.uint8)
        lows = np.array([-UNBOUNDED, *self.positions[:-1] - inner, 0], f32)
        highs = np.array([0, *self.positions[1:] - inner, UNBOUNDED], f32)
        if len(self.values) == 1:
            highs[0] = UNBOUNDED
        return Cells(segments, lows, highs, self.anchor)

    @cached_property
    def _as_lists(self) -> tuple[list[float], ...]:
        """Every list asks for a position, and NumPy is slow with single numbers."""
        return *self.ranges.T.tolist(), self.positions.tolist()

    @cached_property
    def _edges(self) -> Array:
        return _edges(self.ranges)

    def store(self, archive: Archive) -> None:
        archive.put(values=self.values, ranges=self.ranges)
        archive.put(positions=self.positions, anchor=self.anchor)

    @classmethod
    def restore(cls, archive: Archive) -> Self:
        values = archive.array("values", np.float64, None)
        anchor = archive.array("anchor", f32, None, least=0, below=1.001)
        require(0 < len(values) < 256 and len(anchor) <= MOST_OWN_GAPS, "levels are malformed")
        ranges = archive.array("ranges", np.float64, len(values), 2)
        positions = archive.array("positions", f32, len(values) - 1, least=0)
        rising = (np.diff(positions) >= 0).all() and (np.diff(ranges.ravel()) >= 0).all()
        require(rising and (positions <= len(anchor)).all(), "levels are out of order")
        require(ranges[0, 0] == ranges[0, 1], "levels are malformed")
        return cls(values, ranges, positions, anchor)


class Marginal(NamedTuple):
    """Levels, and the standard normal that gives each its share of the ratings."""

    levels: Levels
    gaps: Array
    mean: float  # measured from the origin

    @classmethod
    def of(cls, ratings: Array, scale: tuple[float, float]) -> Self:
        distinct, counts = np.unique(ratings, return_counts=True)
        distinct = distinct.astype(np.float64)
        grid = _grid(distinct, counts, scale)
        values, ranges = _bins(distinct, counts) if grid is None else (grid, np.c_[grid, grid])
        # One further rating is spread over the levels, so that none is impossible.
        shares = np.bincount(_nearest(_edges(ranges), distinct), counts, len(values))
        shares = (shares + 1 / len(values)) / (len(ratings) + 1)
        below = np.cumsum(shares)
        cuts = np.array([*map(NormalDist().inv_cdf, below[:-1])])
        if not len(cuts):
            nothing = np.empty(0, f32)
            return cls(Levels(values, ranges, nothing, nothing), nothing, 0.0)
        knots = np.arange(len(cuts))
        if len(cuts) > MOST_OWN_GAPS + 1:
            even = np.linspace(cuts[0], cuts[-1], SHARED_GAPS + 1)
            knots = np.unique(np.abs(cuts - even[:, None]).argmin(axis=1))
        positions = np.asarray(np.interp(cuts, cuts[knots], np.arange(len(knots))))
        # With this anchor, widening a gap leaves the mean latent value where it is.
        anchor, gaps = 1 - (below[knots[1:]] + below[knots[:-1]]) / 2, np.diff(cuts[knots])
        levels = Levels(values, ranges, positions.astype(f32), anchor.astype(f32))
        return cls(levels, gaps, float(-cuts[0] - anchor @ gaps))


def _edges(ranges: Array) -> Array:
    return ranges[:-1, 1] / 2 + ranges[1:, 0] / 2


def _nearest(edges: Array, ratings: Array) -> Array:
    levels, block = np.zeros(len(ratings), np.uint8), 1 << 16
    for first in range(0, len(ratings), block):
        own, values = levels[first : first + block], ratings[first : first + block]
        if len(values) > 100 * len(edges):  # a pass for each edge beats a search for each rating
            for edge in edges:
                own += values > edge
        else:
            own[:] = edges.searchsorted(values)
    return levels


def _grid(distinct: Array, counts: Array, scale: tuple[float, float]) -> Array | None:
    """The coarsest even grid across the scale that holds all ratings but strays, if any does."""
    n, (low, high) = counts.sum(), scale
    is_common = counts > max(STRAY_COUNT, STRAY_SHARE * n)
    most_first = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    if len(distinct) < 2 or counts[most_first].sum() < (1 - ALL_STRAYS_SHARE) * n:
        return None
    origin = distinct[most_first[0]]
    for used in range(2, len(most_first) + 1):
        step = np.diff(np.sort(distinct[most_first[:used]])).min()
        first, last = np.ceil((low - origin) / step - 1e-3), (high - origin) // (step * 0.99999)
        if last - first >= MOST_LEVELS:
            break
        places = (distinct - origin) / step
        off = np.abs(places - np.rint(places)) > 1e-3
        if counts[off].sum() <= ALL_STRAYS_SHARE * n and not is_common[off].any():
            grid = origin + step * np.arange(first, last + 1)
            grid = grid.round(9 - int(np.log10(step))).clip(low, high)
            # Levels are spelled as the ratings spell them, the commonest spelling last.
            seen = np.flatnonzero(~off)[np.argsort(counts[~off], kind="stable")]
            levels = (np.rint(places[seen]) - first).astype(int).clip(0, len(grid) - 1)
            grid[levels] = distinct[seen]
            return grid
    return None


def _bins(distinct: Array, counts: Array) -> tuple[Array, Array]:
    """The two ends, and any value that many ratings share, have a bin to themselves."""
    shares = counts / (counts.sum() + 1)
    upto = np.cumsum(shares) + 0.5 / (counts.sum() + 1)
    lower, upper = ndtri(upto - shares) / BIN_WIDTH, ndtri(upto) / BIN_WIDTH
    alone = upper - lower > 1
    alone[[0, -1]] = True
    is_new = (np.diff(np.rint((lower + upper) / 2)) > 0) | alone[1:] | alone[:-1]
    firsts = np.flatnonzero(np.append(True, is_new))
    ranges = np.c_[distinct[firsts], distinct[np.append(firsts[1:], 0) - 1]]
    means = np.add.reduceat(distinct * shares, firsts) / np.add.reduceat(shares, firsts)
    return means.clip(*ranges.T), ranges

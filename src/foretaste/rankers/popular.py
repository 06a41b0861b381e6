"""The same list for everyone: what most people have had."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from foretaste.checks import check_choice
from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS
from foretaste.fitted.archive import Archive
from foretaste.fitted.ranking import FEWEST_TO_HIDE_AMONG, FittedRanker, People, RankerData
from foretaste.fitted.scorer import Revision
from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.simd import LANES
from foretaste.rankers.base import Ranker
from foretaste.rankers.catalogue import Catalogue
from foretaste.rankers.history import lateness, strengths

HALF_LIVES = 1.0, 0.3, 0.1, 0.03, 0.01  # as shares of the entries, from the latest back
CHECKED_SHARE, FEWEST_CHECKED = 0.05, 100  # the latest entries, which choose among those
ALL_TIME_SHARE = 0.05  # of a score, so that what is no longer had keeps its order


@dataclass(kw_only=True, eq=False, repr=False)
class Popular(Ranker):
    """score(u, i) = i's share of the users' entries, where repeats count as log₂(1 + weight).

    With times, entries fade by the half-life that best foretells the latest of them.

    Args:
        lately: Whether to use the times.
    """

    name = "popular"

    lately: bool = True

    def _check(self) -> None:
        check_choice("lately", self.lately, (True, False))

    def learn(self, data: RankerData) -> Popularity:
        entries = data.interactions
        weights = strengths(entries)
        if entries.times is None or not self.lately:
            return Popularity(_shares(entries, weights), data.item_counts, 0.0)
        ages = lateness(entries.times)
        half_life = _best_half_life(entries, weights, ages)
        return Popularity(_faded(entries, weights, ages, half_life), data.item_counts, half_life)

    def restore(self, archive: Archive, data: RankerData) -> Popularity:
        shares = archive.array("shares", f32, len(data.item_counts), least=0)
        return Popularity(shares, data.item_counts, archive.number("half_life", 0))


def _shares(entries: Interactions, weights: Array) -> Array:
    sums = np.bincount(entries.indices, weights, entries.n_items)
    return (sums / (sums.sum() or 1)).astype(f32)


def _faded(entries: Interactions, weights: Array, ages: Array, half_life: float) -> Array:
    lately = _shares(entries, weights * np.exp2(-ages / f32(half_life)))
    return (1 - ALL_TIME_SHARE) * lately + ALL_TIME_SHARE * _shares(entries, weights)


def _best_half_life(entries: Interactions, weights: Array, ages: Array) -> float:
    is_late = ages < CHECKED_SHARE
    if not FEWEST_CHECKED <= np.count_nonzero(is_late) < len(entries):
        return HALF_LIVES[1]
    before, ages = weights * ~is_late, np.maximum(ages - ages[~is_late].min(), 0)
    wanted = _shares(entries, weights * is_late)

    def error(half_life: float) -> float:
        return float(np.square(_faded(entries, before, ages, half_life) - wanted).sum())

    return min(HALF_LIVES, key=error)


@dataclass(frozen=True, eq=False)
class Popularity(FittedRanker):
    shares: Array
    counts: Array
    half_life: float  # 0 if entries don't fade

    def scores(self, people: People) -> Array:
        return np.broadcast_to(self.shares, people.history.shape)

    def score(self, people: People, persons: Array, items: Array) -> Array:
        return self.shares[items].astype(np.float64)

    def top(self, people: People, eligible: Array, excluded: CSR, n: int) -> tuple[Array, Array]:
        enough = self._order[eligible[self._order]][: n + excluded.counts.max(initial=0)]
        catalogue = Catalogue(enough, len(eligible)).padded(LANES)
        row = self.shares[catalogue.items]
        return catalogue.top(lambda a, b: np.tile(row, (b - a, 1)), len(row), eligible, excluded, n)

    def contributions(self, history: Interactions, items: Array) -> Array:
        return np.zeros((len(items), len(history)))

    def revised(self, revision: Revision, data: RankerData) -> Popularity | None:
        if len(data.interactions):
            return None  # counting again is quick
        shares = np.append(self.shares, f32(0))[revision.sources[ITEMS]]
        return Popularity(shares, data.item_counts, self.half_life)

    def store(self, archive: Archive) -> None:
        shares = self.shares
        if not archive.with_ratings:  # a rare item's share tells when it was had, or how often
            plain = (self.counts / max(self.counts.sum(), 1)).astype(f32)
            plain *= ALL_TIME_SHARE if self.half_life else 1
            shares = np.where(self.counts < FEWEST_TO_HIDE_AMONG, plain, shares)
        archive.put(shares=shares, half_life=self.half_life)

    def tables(self, data: RankerData) -> dict[str, pl.DataFrame]:
        return {"items": pl.DataFrame({"item": np.arange(len(self.shares)), "score": self.shares})}

    def facts(self) -> dict[str, Any]:
        return {"half_life": self.half_life} if self.half_life else {}

    @cached_property
    def _order(self) -> Array:
        return np.argsort(-self.shares, kind="stable").astype(np.int32)

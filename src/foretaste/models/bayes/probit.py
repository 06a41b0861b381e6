"""The fitted ordered probit: from a pair's score to the chance of each level."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import isinf
from typing import Self

import numpy as np
import polars as pl

from foretaste.data.training import ITEMS, USERS
from foretaste.fitted.archive import Archive, require
from foretaste.fitted.likelihood import Likelihood, half_width
from foretaste.fitted.sql import Sql
from foretaste.kernels import modes
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.latent import GapPrior
from foretaste.kernels.noise import Noise, by_chance_above, chances_above
from foretaste.kernels.probit import mean_of_pair, quantiles, scores_at_cut, sum_tails
from foretaste.kernels.threads import even_spans, over_spans
from foretaste.kernels.top import Weighting
from foretaste.models.bayes.levels import Levels
from foretaste.models.bayes.link import Kept, Link, PosteriorVariance, RatedRows

NO_ITEMS = np.empty(0, np.int32)

# Φ is by Abramowitz and Stegun's formula 26.2.19, good to 1.5e-7, since few databases have it.
MEAN_SQL = """m.first_level + COALESCE((
      SELECT SUM(step * CASE WHEN x < 0 THEN tail ELSE 1 - tail END) FROM (
        SELECT step, x, CASE WHEN a > 8 THEN 0 ELSE 0.5 * POWER(1 + a * (0.049867347
          + a * (0.0211410061 + a * (0.0032776263 + a * (0.0000380036
          + a * (0.0000488906 + a * 0.000005383))))), -16) END AS tail
        FROM (
          SELECT step, x, ABS(x) AS a FROM (
            SELECT c.step, (p.score - ({cut})) / SQRT(u.variance + i.variance) AS x FROM cuts c
          ) standardised
        ) distances
      ) tails), 0)"""


@dataclass(frozen=True, eq=False)
class OrderedProbit(Likelihood, Link):
    """A latent value is normal around (score − centre) / spread. Arrays end with unknown ids."""

    centre: float
    spread: float
    scale: Levels
    knots: Array  # float32, a row for each user
    gap_prior: GapPrior
    noise: Array  # float32: each item's variance of a latent value around its true score
    variances: tuple[PosteriorVariance, PosteriorVariance]
    item_totals: Array  # the noise and the posterior variance together

    is_identity = False

    @property
    def likelihood(self) -> Self:
        return self

    @cached_property
    def levels(self) -> Array:  # type: ignore[override]
        return self.scale.values if self.scale.is_discrete else np.empty(0)

    def mean(self, users: Array, items: Array, scores: Array) -> Array:
        return self._sum(users, items, scores, self._plain)

    def mean_one(self, user: int, item: int, score: float) -> float:
        return mean_of_pair(user, item, score, self._plain, *self._steps)

    def mean_ceiling(self, users: Array, scores: Array) -> Array:
        return self._sum(users, NO_ITEMS, scores, self._extremes)

    def at_least(self, users: Array, items: Array, scores: Array, rating: float) -> Array:
        return chances_above(users, items, scores - self._cuts(users, rating), self._noise, 0)

    def weighting(self, formula: tuple, users: Array, threshold: float) -> Weighting:
        return by_chance_above(formula, users, tuple(self._noise), self._cuts(users, threshold))

    def interval(self, users: Array, items: Array, scores: Array, coverage: float) -> Array:
        return self.mean_and_interval(users, items, scores, coverage)[1:]

    def mean_and_interval(
        self, users: Array, items: Array, scores: Array, coverage: float
    ) -> Array:
        out, pairs = np.empty((3, len(scores))), (users, items, scores, self._plain)
        levels = self.scale.positions, self.scale.ranges, half_width(coverage)

        def fill(first: int, last: int) -> None:
            sum_tails(first, last, *pairs, *self._steps, out[0])
            quantiles(first, last, *pairs, *levels, out)

        over_spans(fill, even_spans(len(scores), 50 + 4 * len(self.scale.values)))
        return out

    def sql(self) -> Sql:
        knots = self.centre + self.spread * self.knots.astype(np.float64)
        numbers = range(knots.shape[1])
        weights = {f"w{k}": (1 - abs(self.scale.positions - float(k))).clip(0) for k in numbers}
        variances = self.variances[USERS].values, self.item_totals
        users, items = ({"variance": self.spread**2 * v.astype(np.float64)} for v in variances)
        _, steps, lowest = self._steps
        return Sql(
            MEAN_SQL.format(cut=" + ".join(f"c.w{k} * u.knot{k}" for k in numbers)),
            (users | {f"knot{k}": knots[:, k] for k in numbers}, items),
            {"first_level": lowest},
            {"cuts": pl.DataFrame({"step": steps, **weights}).cast(pl.Float64)},
        )

    def observed(self, rows: RatedRows) -> modes.Censored:
        (users, items), n = rows.pairs(), len(rows.ratings)
        lows, highs = np.empty(n, f32), np.empty(n, f32)
        modes.bounds(users, self._levels_of(rows), self.knots, self.scale.positions, lows, highs)
        # What is not known of the partner acts as further noise.
        if rows.side == USERS:
            variances = self.item_totals[items]
        else:
            variances = self.noise[items] + self.variances[USERS].values[users]
        return modes.Censored(lows, highs, 1 / np.sqrt(variances), rows.weights())

    def fit_cuts(self, rows: RatedRows, seen: modes.Censored, scores: Array, chosen: Array) -> bool:
        if rows.side == ITEMS or not (len(self.scale.anchor) and chosen.any()):
            return False
        scale, levels = self.scale, self._levels_of(rows)
        ratings = rows.ratings.indptr, rows.owners, chosen, levels, seen, scores
        modes.fit_knots(*ratings, scale.positions, scale.anchor, *self.gap_prior, self.knots)
        modes.bounds(rows.pairs()[USERS], levels, self.knots, scale.positions, *seen[:2])
        return True

    def note(self, rows: RatedRows, scores: Array, evidence: Array, kept: Kept) -> None:
        variance = self.variances[rows.side]
        variance.values[rows.owners] = values = kept.ratios * variance.after(evidence)
        if rows.side == ITEMS:
            self.item_totals[rows.owners] = self.noise[rows.owners] + values

    def take(self, users: Array, items: Array | None) -> Self:
        by_user, by_item = self.variances[USERS].take(users), self.variances[ITEMS]
        if items is None:
            return replace(self, knots=self.knots[users], variances=(by_user, by_item))
        return replace(
            self,
            knots=self.knots[users],
            variances=(by_user, by_item.take(items)),
            noise=self.noise[items],
            item_totals=self.item_totals[items],
        )

    def store(self, archive: Archive) -> None:
        self.scale.store(archive.section("scale"))
        archive.put(link="probit")
        prior = self.gap_prior
        archive.section("users").put(knots=self.knots, gap_mean=prior[0], gap_precision=prior[1])
        archive.section("items").put(noise=self.noise)

    @classmethod
    def restore(
        cls,
        archive: Archive,
        centre: float,
        spread: float,
        variances: tuple[PosteriorVariance, PosteriorVariance],
    ) -> Self:
        scale, users = Levels.restore(archive.section("scale")), archive.section("users")
        (n_users, n_items), n = (len(each.values) for each in variances), len(scale.anchor)
        knots = users.array("knots", f32, n_users, n + 1)
        prior = GapPrior(users.array("gap_mean", f32, n), users.array("gap_precision", f32, n, n))
        require((np.diff(knots) >= 0).all(), "a user's cuts are out of order")
        require((prior.precision.diagonal() > 0).all(), "the prior of the cuts is malformed")
        noise = archive.section("items").array("noise", f32, n_items, least=1e-20)
        totals = noise + variances[ITEMS].values
        return cls(centre, spread, scale, knots, prior, noise, variances, totals)

    def _cuts(self, users: Array, rating: float) -> Array:
        """For each user, the score from which latent values give this rating or more."""
        if isinf(position := self.scale.position_below(rating)):
            return np.full(len(users), position)
        return scores_at_cut(users, self._plain, position)

    def _levels_of(self, rows: RatedRows) -> Array:
        assert rows.ratings.ratings is not None
        return self.scale.of(rows.ratings.ratings)

    def _sum(self, users: Array, items: Array, scores: Array, link: tuple) -> Array:
        out, spans = np.empty(len(scores)), even_spans(len(scores), 6 + 4 * len(self.scale.values))
        over_spans(sum_tails, spans, users, items, scores, link, *self._steps, out)
        return out

    @cached_property
    def _steps(self) -> tuple[Array, Array, float]:
        return self.scale.positions, np.diff(self.scale.values), float(self.scale.values[0])

    @cached_property
    def _plain(self) -> tuple:
        return self.centre, self.spread, self.knots, self.variances[USERS].values, self.item_totals

    @cached_property
    def _noise(self) -> Noise:
        """The items' totals hold all the noise, so the multiples are multiplied by 0."""
        variances = self.variances[USERS].values, self.item_totals
        return Noise(self.spread, 0.0, *variances, *variances)

    @cached_property
    def _extremes(self) -> tuple:
        return *self._plain[:-1], np.array([self.item_totals.min(), self.item_totals.max()])

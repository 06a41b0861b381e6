"""The fitted form of BayesianFactors: the shared one, with uncertainty and effects of time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.fitted.archive import Archive, require
from foretaste.fitted.factor_scorer import FactorScorer
from foretaste.fitted.likelihood import Normal
from foretaste.fitted.scorer import ITEMS, USERS, Revision
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.noise import Noise
from foretaste.models.bayes.occasions import Occasions
from foretaste.models.bayes.prior import GaussianPrior

SIDES = "users", "items"


@dataclass(frozen=True, eq=False)
class Doubt:
    """One side's uncertainty. Arrays by row end with the value for an unknown id."""

    noise: Array  # how much noisier than usual each row's ratings are
    variance: Array  # what not knowing the row exactly adds to a prediction's variance
    spectrum: Array  # the prior's variances along the directions in which partners lie
    degrees: float  # ν, the weight of the prior on noise

    def variance_after(self, evidence: Array) -> Array:
        """For rows whose ratings have this total precision."""
        variance = np.zeros(len(evidence))
        for direction in self.spectrum:
            variance += direction / (1 + evidence * direction)
        return variance.astype(f32)

    def take(self, rows: Array) -> Self:
        rows = np.append(rows, -1)
        return replace(self, noise=self.noise[rows], variance=self.variance[rows])


@dataclass(frozen=True, eq=False)
class Posterior(FactorScorer):
    noise: float  # the variance of a rating at the usual levels
    doubts: tuple[Doubt, Doubt]
    occasions: Occasions | None
    levels: Array  # the values that ratings take, or none if the scale is continuous

    def score_at(self, users: Array, items: Array, times: Array | None) -> tuple[Array, Array]:
        scores, without_neighbours = super().score_at(users, items, times)
        if times is not None and self.occasions is not None:
            scores += self.spread * self.occasions.at(users, times)
        return scores, without_neighbours

    @cached_property
    def likelihood(self) -> Normal:
        users, items = self.doubts
        by_row = users.noise, items.noise, users.variance, items.variance
        return Normal(Noise(float(self.spread), float(self.noise), *by_row), self.levels)

    def fold_in(self, history: Interactions) -> Self:
        solved, doubt, rated = super().fold_in(history), self.doubts[USERS], history.rated()
        users, items, n = rated.users().view(np.int32), rated.indices.view(np.int32), rated.counts
        residuals = (rated.ratings - solved.score(users, items)) / self.spread
        squares = np.bincount(users, residuals**2 / self.doubts[ITEMS].noise[items], len(n))
        # Each direction that the solve has fitted hides one unit of noise from the residuals.
        seen = n[:, None] * doubt.spectrum
        squares = squares / self.noise + (seen / (self.noise + seen)).sum(axis=1)
        own, rows = doubt.take(np.full(len(n), -1)), np.flatnonzero(n)
        own.noise[rows] = (doubt.degrees + squares[rows]) / (doubt.degrees + n[rows] - 2)
        own.variance[rows] = doubt.variance_after(n[rows] / (self.noise * own.noise[rows]))
        return replace(solved, doubts=(own, self.doubts[ITEMS]), occasions=None)

    def revised(self, revision: Revision) -> Self:
        doubts = (
            self.doubts[USERS].take(revision.sources[USERS]),
            self.doubts[ITEMS].take(revision.sources[ITEMS]),
        )
        for doubt, rows, counts in zip(
            doubts, revision.touched, revision.after.counts.ratings, strict=True
        ):
            doubt.variance[rows] = doubt.variance_after(
                counts[rows] / (self.noise * doubt.noise[rows])
            )
        occasions = self.occasions and self.occasions.take(revision.sources[USERS])
        return replace(super().revised(revision), doubts=doubts, occasions=occasions)

    def store(self, archive: Archive) -> None:
        super().store(archive)
        archive.put(noise=self.noise, levels=self.levels)
        for name, doubt in zip(SIDES, self.doubts, strict=True):
            archive.section(name).put(**vars(doubt))
        if self.occasions is not None:
            self.occasions.store(archive.section("occasions"))


def restore_posterior(archive: Archive, shape: tuple[int, int]) -> Posterior:
    sizes = iter((shape, shape[::-1]))
    form = FactorScorer.restore(
        archive,
        shape,
        lambda section, factors: GaussianPrior.restore(section, factors, *next(sizes)),
    )
    for side in form.sides:  # larger ones would make a row's equations singular
        require(max(side.vectors.max(), -side.vectors.min()) < 1e4, "factors are out of range")
    by_user, by_item = (
        Doubt(
            section.array("noise", f32, n + 1, least=1e-20),
            section.array("variance", f32, n + 1, least=0),
            section.array("spectrum", np.float64, None, least=0),
            section.number("degrees", 2),
        )
        for section, n in zip(map(archive.section, SIDES), shape, strict=True)
    )
    timed = "occasions.windows" in archive
    return Posterior(
        form.mean,
        form.spread,
        form.sides,
        archive.number("noise", 1e-20),
        (by_user, by_item),
        Occasions.restore(archive.section("occasions"), shape[USERS]) if timed else None,
        archive.array("levels", np.float64, None),
    )

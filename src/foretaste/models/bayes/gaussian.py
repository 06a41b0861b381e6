"""The normal likelihood of models in files of format 1, which were fitted with it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from foretaste.data.training import ITEMS, USERS
from foretaste.fitted.archive import Archive
from foretaste.fitted.likelihood import Normal
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.modes import Censored
from foretaste.kernels.noise import Noise
from foretaste.models.bayes.link import Kept, Link, PosteriorVariance, RatedRows

POWER = 0.6  # their rows were solved with this power of each rating's precision


@dataclass(frozen=True, eq=False)
class Gaussian(Link):
    """A rating's variance is spread² · usual · multiple(user) · multiple(item)."""

    centre: float
    spread: float
    usual: float
    multiples: tuple[Array, Array]
    degrees: float  # ν of the prior on the users' multiples
    levels: Array
    variances: tuple[PosteriorVariance, PosteriorVariance]

    @cached_property
    def likelihood(self) -> Normal:
        variances = (variance.values for variance in self.variances)
        return Normal(Noise(self.spread, self.usual, *self.multiples, *variances), self.levels)

    def observed(self, rows: RatedRows) -> Censored:
        (users, items), values = rows.pairs(), self._standardised(rows).astype(f32)
        multiples = self.multiples[USERS][users] * self.multiples[ITEMS][items]
        return Censored(values, values, (self.usual * multiples**POWER) ** -0.5, rows.weights())

    def note(self, rows: RatedRows, scores: Array, evidence: Array, kept: Kept) -> None:
        variance, multiples, n = self.variances[rows.side], self.multiples, rows.ratings.counts
        if rows.side == USERS:
            squares = (self._standardised(rows) - scores) ** 2 / multiples[ITEMS][rows.pairs()[1]]
            # Each direction that the solve has fitted hides one unit of noise from the residuals.
            seen = n[:, None] * variance.spectrum
            squares = np.bincount(rows.ratings.users(), squares, len(n)) / self.usual
            squares += (seen / (self.usual + seen)).sum(axis=1)
            own = (self.degrees + squares) / np.maximum(self.degrees + n - 2, 1)
            multiples[USERS][rows.owners[kept.is_fresh]] = own[kept.is_fresh]
        noise = self.usual * multiples[rows.side][rows.owners]
        variance.values[rows.owners] = variance.after(n / noise)

    def take(self, users: Array, items: Array | None) -> Self:
        multiples, variance = self.multiples[ITEMS], self.variances[ITEMS]
        if items is not None:
            multiples, variance = multiples[items], variance.take(items)
        return replace(
            self,
            multiples=(self.multiples[USERS][users], multiples),
            variances=(self.variances[USERS].take(users), variance),
        )

    def store(self, archive: Archive) -> None:
        archive.put(link="normal", noise=self.usual, levels=self.levels)
        archive.section("users").put(noise=self.multiples[USERS], degrees=self.degrees)
        archive.section("items").put(noise=self.multiples[ITEMS])

    @classmethod
    def restore(
        cls,
        archive: Archive,
        centre: float,
        spread: float,
        variances: tuple[PosteriorVariance, PosteriorVariance],
    ) -> Self:
        users, items = (
            archive.section(name).array("noise", f32, len(variance.values), least=1e-20)
            for name, variance in zip(("users", "items"), variances, strict=True)
        )
        usual, degrees = archive.number("noise", 1e-20), archive.number("users.degrees", 2)
        levels = archive.array("levels", np.float64, None)
        return cls(centre, spread, usual, (users, items), degrees, levels, variances)

    def _standardised(self, rows: RatedRows) -> Array:
        assert rows.ratings.ratings is not None
        return (rows.ratings.ratings.astype(np.float64) - self.centre) / self.spread

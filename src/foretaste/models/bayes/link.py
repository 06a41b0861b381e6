"""What ties a fitted model's latent scores to ratings, as solving a row later needs it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.data.training import USERS
from foretaste.fitted.archive import Archive
from foretaste.fitted.likelihood import Likelihood
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.modes import Censored
from foretaste.kernels.simd import padded


@dataclass(frozen=True, eq=False)
class PosteriorVariance:
    """What not knowing a side's rows exactly adds to the variance of a score."""

    values: Array  # for each row, and last for an unknown id
    spectrum: Array  # the prior's variances along the directions in which partners lie
    gain: float = 1.0  # the variance among the sampler's draws, over what the formula gives

    def after(self, evidence: Array) -> Array:
        """For rows whose ratings have this total precision."""
        out, spectrum, block = np.empty(len(evidence), f32), self.spectrum, 50_000
        for first in range(0, len(evidence), block):
            shrinking = 1 + evidence[first : first + block, None] * spectrum
            out[first : first + block] = (self.gain * spectrum / shrinking).sum(axis=1)
        return out

    def take(self, rows: Array) -> Self:
        return replace(self, values=self.values[rows])

    def store(self, archive: Archive) -> None:
        archive.put(variance=self.values, spectrum=self.spectrum, gain=self.gain)

    @classmethod
    def restore(cls, archive: Archive, n: int) -> Self:
        values = archive.array("variance", f32, n + 1, least=0)
        spectrum = archive.array("spectrum", np.float64, None, least=0, below=1e20)
        return cls(values, spectrum, archive.number("gain", 0))


class RatedRows(NamedTuple):
    """The ratings of some rows of one side."""

    side: int
    owners: Array  # the rows' numbers, int32
    ratings: Interactions  # a row for each owner, holding partners

    def pairs(self) -> tuple[Array, Array]:
        """Each rating's user and item."""
        own, partners = self.owners.repeat(self.ratings.counts), self.ratings.indices.view(np.int32)
        return (own, partners) if self.side == USERS else (partners, own)

    def weights(self) -> Array:
        weights = self.ratings.weights
        return np.ones(len(self.ratings), f32) if weights is None else weights


class Kept(NamedTuple):
    """For rows that are solved again, what the sampler knew of them beyond their ratings."""

    is_fresh: Array  # nothing is kept of such a row
    offsets: Array  # of the prior mean of (γ, β)
    starts: Array  # whitened and padded: where the row stands, seen from that mean
    ratios: Array  # of the variance

    @classmethod
    def nothing(cls, n: int, root: Array) -> Self:
        rank, size = root.shape
        blanks = np.zeros((n, size), f32), np.zeros((n, padded(rank)), f32)
        return cls(np.ones(n, np.bool_), *blanks, np.ones(n, f32))


class Link(ABC):
    """Scores are on the latent scale here. The methods that change it are for a fresh copy."""

    variances: tuple[PosteriorVariance, PosteriorVariance]

    @property
    @abstractmethod
    def likelihood(self) -> Likelihood: ...

    @abstractmethod
    def observed(self, rows: RatedRows) -> Censored:
        """What each rating says of its latent value."""

    def fit_cuts(self, rows: RatedRows, seen: Censored, scores: Array, chosen: Array) -> bool:
        """Improve the cuts of the marked rows, and `seen` with them. Returns whether it did."""
        return False

    @abstractmethod
    def note(self, rows: RatedRows, scores: Array, evidence: Array, kept: Kept) -> None:
        """Set the variances of rows that have just been solved."""

    @abstractmethod
    def take(self, users: Array, items: Array | None) -> Self:
        """Arrays give each row's old number, the unknown id's included. `None` changes nothing."""

    @abstractmethod
    def store(self, archive: Archive) -> None: ...

"""How likely a user is to pick an item at all, from an SVD of who rated what."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foretaste.fitted.archive import Archive
from foretaste.fitted.factor_scorer import FactorScorer
from foretaste.kernels.answers import NO_NOISE, Noise
from foretaste.kernels.csr import CSR, transpose
from foretaste.kernels.embeddings import Embeddings, Formula
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.randomized_svd import damping, leading_vectors
from foretaste.kernels.simd import pad
from foretaste.kernels.sums import sum_vectors
from foretaste.kernels.top import Shelf, shelve

MOST_RANK = 32
MOST_RATINGS = 20_000_000  # beyond this, a sample of the users says the same
SAMPLED_RESIDUALS = 50_000
# Dividing by these powers of their counts keeps the busiest users and items from owning the SVD.
USER_POWER, ITEM_POWER = 0.5, 0.25
# Popularity, at this weight, decides where a history says nothing.
POPULARITY_WEIGHT = 0.01
HIGH_ABOVE_MEAN = 0.0  # in standard deviations of the ratings


@dataclass(frozen=True, eq=False)
class Relevance:
    basis: Array  # (items, rank)
    counts: Array
    high: float  # a rating from here on counts as high
    deviation: float  # of the training residuals

    @classmethod
    def learn(
        cls, by_user: CSR, item_counts: Array, form: FactorScorer, every: int = 1
    ) -> "Relevance":
        """Given `every`, only the rows of every so-manyth user are filled."""
        if (every := every if every > 1 else -(-len(by_user.data) // MOST_RATINGS)) > 1:
            by_user = by_user.take(np.arange(0, by_user.n_rows, every))
        n = len(by_user.data)
        sample = np.arange(0, n, max(n // SAMPLED_RESIDUALS, 1))
        users = every * (np.searchsorted(by_user.indptr, sample, side="right") - 1).astype(np.int32)
        values = by_user.data[sample].astype(np.float64)
        residuals = values - form.score(users, by_user.indices[sample].view(np.int32))[0]
        spread = float(values.std()) or 1.0
        deviation = max(float(residuals.std()), spread / 4)
        # Few users support few tastes: at full rank the SVD would only repeat what each has rated.
        rank = int(np.clip(0.6 * np.sqrt(min(by_user.n_rows, len(item_counts))), 1, MOST_RANK))
        by_item = transpose(by_user.with_data(by_user.indices), len(item_counts))
        basis = leading_vectors(by_user, by_item, rank, USER_POWER, ITEM_POWER)[0]
        return cls(basis, item_counts, float(values.mean()) + HIGH_ABOVE_MEAN * spread, deviation)

    def picks(self, history: CSR) -> Formula:
        """The chance that the person of each row picks an item, before `FAINTEST_PICK`."""
        tastes = sum_vectors(history, self._encoder)
        return Formula(tastes, np.zeros(len(tastes), f32), *self._decoder)

    @cached_property
    def shelf(self) -> Shelf:
        return shelve(self._decoder, self.basis.shape[1], np.argsort(-self.counts, kind="stable"))

    @cached_property
    def noise_model(self) -> Noise:
        """For models that have none of their own."""
        return NO_NOISE._replace(spread=self.deviation)

    @cached_property
    def _decoder(self) -> Embeddings:
        popularity = (POPULARITY_WEIGHT * self.counts / max(self.counts.max(), 1)).astype(f32)
        return Embeddings(pad(self.basis / damping(self.counts, ITEM_POWER)), popularity)

    @cached_property
    def _encoder(self) -> Array:
        return pad(self.basis * damping(self.counts, ITEM_POWER))

    def take(self, items: Array) -> "Relevance":
        return Relevance(self.basis[items], self.counts[items], self.high, self.deviation)

    def store(self, archive: Archive) -> None:
        archive.put(basis=self.basis, high=self.high, deviation=self.deviation)

    @classmethod
    def restore(cls, archive: Archive, item_counts: Array) -> "Relevance":
        basis = archive.array("basis", f32, len(item_counts), None)
        return cls(basis, item_counts, archive.number("high"), archive.number("deviation", 1e-300))

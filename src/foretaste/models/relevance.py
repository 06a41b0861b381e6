"""How likely a user is to pick an item at all, from an SVD of who rated what."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foretaste.kernels.grouping import Rows, transpose
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.layer import Layer
from foretaste.kernels.simd import pad
from foretaste.kernels.sums import sum_vectors
from foretaste.kernels.threads import single_threaded_blas
from foretaste.kernels.top import Shelf, shelve
from foretaste.models.archive import Archive
from foretaste.models.factor_form import FactorForm

MOST_RANK, EXTRA_RANK, ITERATIONS = 32, 16, 4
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
    def learn(cls, by_user: Rows, item_counts: Array, form: FactorForm) -> "Relevance":
        """`by_user` may hold only the first users' rows, or leave some empty, as a sample."""
        n = len(by_user.values)
        sample = np.arange(0, n, max(n // SAMPLED_RESIDUALS, 1))
        users = (np.searchsorted(by_user.starts, sample, side="right") - 1).astype(np.int32)
        values = by_user.values[sample].astype(np.float64)
        residuals = values - form.score(users, by_user.partners[sample].view(np.int32))[0]
        spread = float(values.std()) or 1.0
        deviation = max(float(residuals.std()), spread / 4)
        if n > MOST_RATINGS:
            by_user = by_user.take(np.arange(0, by_user.n_rows, -(-n // MOST_RATINGS)))
        with single_threaded_blas():
            basis = _leading_vectors(by_user, item_counts)
        return cls(basis, item_counts, float(values.mean()) + HIGH_ABOVE_MEAN * spread, deviation)

    def tastes(self, history: Rows) -> Array:
        """A vector for each row. With an item's on the `shelf`, it gives the chance of a pick."""
        return sum_vectors(history, self._encoder)

    @cached_property
    def shelf(self) -> Shelf:
        decoder = self.basis / _item_scale(self.counts)
        popularity = (POPULARITY_WEIGHT * self.counts / max(self.counts.max(), 1)).astype(f32)
        order = np.argsort(-self.counts, kind="stable")
        return shelve(Layer(decoder, popularity), self.basis.shape[1], order)

    @cached_property
    def _encoder(self) -> Array:
        return pad(self.basis * _item_scale(self.counts))

    def take(self, items: Array) -> "Relevance":
        return Relevance(self.basis[items], self.counts[items], self.high, self.deviation)

    def store(self, archive: Archive) -> None:
        archive.put(basis=self.basis, high=self.high, deviation=self.deviation)

    @classmethod
    def restore(cls, archive: Archive, item_counts: Array) -> "Relevance":
        basis = archive.array("basis", f32, len(item_counts), None)
        return cls(basis, item_counts, archive.number("high"), archive.number("deviation", 1e-300))


def _item_scale(counts: Array) -> Array:
    return (np.maximum(counts, 1) ** -ITEM_POWER).astype(f32)[:, None]


def _leading_vectors(by_user: Rows, item_counts: Array) -> Array:
    """The leading right singular vectors of the scaled pattern, by subspace iteration."""
    n_users, n_items = by_user.n_rows, len(item_counts)
    # Few users support few tastes: at full rank the SVD would only repeat what each has rated.
    rank = int(np.clip(np.sqrt(min(n_users, n_items)) * 0.6, 1, MOST_RANK))
    width = min(rank + EXTRA_RANK, n_items)
    by_item = transpose(by_user.with_values(by_user.partners), n_items)
    user_scale = (np.maximum(by_user.counts, 1) ** (-2 * USER_POWER)).astype(f32)[:, None]
    item_scale = _item_scale(item_counts)
    basis = np.random.default_rng(0).standard_normal((n_items, width), f32)
    for _ in range(ITERATIONS):
        by_taste = sum_vectors(by_user, pad(basis * item_scale))
        by_taste *= user_scale
        image = (sum_vectors(by_item, by_taste)[:, :width] * item_scale).astype(np.float64)
        squares, turn = np.linalg.eigh(image.T @ image)
        scale = (squares > 1e-10 * squares[-1]) / np.sqrt(np.maximum(squares, 1e-300))
        basis = (image @ (turn * scale)[:, ::-1]).astype(f32)
    return np.ascontiguousarray(basis[:, :rank])

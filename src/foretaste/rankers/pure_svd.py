"""The SVD of who had what."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from foretaste.checks import check_whole, is_auto
from foretaste.data.interactions import Interactions, sampling_step
from foretaste.fitted.archive import Archive, require
from foretaste.fitted.ranking import RankerData
from foretaste.kernels.csr import transpose
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.randomized_svd import damping, leading_vectors
from foretaste.kernels.simd import pad
from foretaste.kernels.sums import sum_vectors
from foretaste.rankers.base import Ranker
from foretaste.rankers.vectors import VectorRanker

MOST_FACTORS, USUAL_FACTORS = 1024, 32
# Dividing by these powers of their counts keeps the busiest users and items from dominating.
USER_POWER, ITEM_POWER = 0.5, 0.25
POPULARITY_WEIGHT = 0.01  # small, so that popularity decides only where a history says nothing
LEAST_SCORE = 1e-9  # a score estimates a chance, but a projection can be negative


@dataclass(kw_only=True, eq=False, repr=False)
class PureSVD(Ranker):
    """score(u, ·) = r(u) D⁻¹ Q Q' D, plus a little popularity.

    r(u) is the user's row of ones and zeros, and D holds the fourth roots of the items' counts.
    Q has the leading right singular vectors of that matrix, with rows and columns scaled by count.
    Cremonesi, Koren and Turrin, "Performance of recommender algorithms on top-N recommendation
    tasks" (2010).

    Args:
        factors: The rank, or "auto" for up to 32, by the size of the data.
    """

    name = "pure-svd"

    factors: int | str = "auto"

    def _check(self) -> None:
        check_whole("factors", self.factors, 1, MOST_FACTORS, auto=True)

    def learn(self, data: RankerData) -> ItemBasis:
        by_user = data.interactions.csr()
        if (every := sampling_step(data.item_counts.sum())) > 1:
            by_user = by_user.take(np.arange(0, by_user.n_rows, every))
        # At full rank the SVD would only repeat what each user has had.
        size = min(np.count_nonzero(by_user.counts), np.count_nonzero(data.item_counts))
        usual = np.clip(0.6 * np.sqrt(size), 1, USUAL_FACTORS)
        rank = int(usual if is_auto(self.factors) else self.factors)
        by_item = transpose(by_user, len(data.item_counts))
        basis = leading_vectors(by_user, by_item, rank, USER_POWER, ITEM_POWER)[0]
        return ItemBasis(basis, data.item_counts)

    def restore(self, archive: Archive, data: RankerData) -> ItemBasis:
        basis = archive.array("basis", f32, len(data.item_counts), None)
        require(0 < basis.shape[1] <= MOST_FACTORS, "the ranker's basis has the wrong shape")
        return ItemBasis(basis, archive.array("counts", np.int64, len(basis), least=0, below=2**32))


@dataclass(frozen=True, eq=False)
class ItemBasis(VectorRanker):
    """Its vectors are Q."""

    popularity_weight, least_score = POPULARITY_WEIGHT, LEAST_SCORE

    def encode(self, history: Interactions) -> Array:
        return sum_vectors(history.csr(), self._encoder)

    def decoder(self) -> Array:
        return pad(self.vectors / damping(self.counts, ITEM_POWER))

    def contributions(self, history: Interactions, items: Array) -> Array:
        return self.scored.factors[items] @ self._encoder[history.indices].T

    def store(self, archive: Archive) -> None:
        archive.put(basis=self.shown_vectors(archive.with_ratings), counts=self.counts)

    def facts(self) -> dict[str, Any]:
        return {"factors": self.vectors.shape[1]}

    @cached_property
    def _encoder(self) -> Array:
        return pad(self.vectors * damping(self.counts, ITEM_POWER))

"""The SVD of who had what."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from foretaste.checks import check_whole, is_auto
from foretaste.data.interactions import sampling_step
from foretaste.data.training import ITEMS
from foretaste.data.interactions import Interactions
from foretaste.fitted.archive import Archive, require
from foretaste.fitted.correlation import shrunk
from foretaste.fitted.ranking import FEWEST_TO_HIDE_AMONG, FittedRanker, People, RankerData
from foretaste.fitted.scorer import Revision
from foretaste.fitted.sql import vector_columns
from foretaste.kernels.csr import CSR, transpose
from foretaste.kernels.embeddings import Embeddings, Formula, score_pairs
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.randomized_svd import damping, leading_vectors
from foretaste.kernels.simd import pad
from foretaste.kernels.sums import sum_vectors
from foretaste.kernels.top import InnerProductIndex, Weighting, build_index, top_items
from foretaste.rankers.base import Ranker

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

    def learn(self, data: RankerData) -> "ItemBasis":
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

    def restore(self, archive: Archive, data: RankerData) -> "ItemBasis":
        basis = archive.array("basis", f32, len(data.item_counts), None)
        require(0 < basis.shape[1] <= MOST_FACTORS, "the ranker's basis has the wrong shape")
        return ItemBasis(basis, archive.array("counts", np.int64, len(basis), least=0, below=2**32))


@dataclass(frozen=True, eq=False)
class ItemBasis(FittedRanker):
    basis: Array  # Q: (items, rank)
    counts: Array

    def scores(self, people: People) -> Array:
        n, n_items = people.history.shape
        persons, items = np.divmod(np.arange(n * n_items, dtype=np.int32), np.int32(n_items))
        return self.score(people, persons, items).reshape(n, n_items)

    def score(self, people: People, persons: Array, items: Array) -> Array:
        return np.maximum(score_pairs(persons, items, self._formula(people)), LEAST_SCORE)

    def top(self, people: People, eligible: Array, excluded: CSR, n: int) -> tuple[Array, Array]:
        return self.top_weighted(people, eligible, excluded, n, None)

    def top_weighted(
        self, people: People, eligible: Array, excluded: CSR, n: int, weighting: Weighting | None
    ) -> tuple[Array, Array]:
        query = self._formula(people), np.arange(len(people.rows), dtype=np.int32)
        return top_items(self._index, *query, excluded, eligible, n, LEAST_SCORE, weighting)

    def contributions(self, history: Interactions, items: Array) -> Array:
        return self._decoder.factors[items] @ self._encoder[history.indices].T

    def item_vectors(self) -> Array:
        return self.basis

    def similarities(self, item: int) -> Array:
        lengths = np.maximum(np.linalg.norm(self.basis, axis=1), 1e-15)
        cosines = np.einsum("if,f->i", self.basis, self.basis[item]) / (lengths * lengths[item])
        return shrunk(cosines.clip(-1, 1), self.counts)

    def revised(self, revision: Revision, data: RankerData) -> "ItemBasis":
        if revision.keeps_rows(ITEMS, len(self.counts)):
            return self
        sources = revision.sources[ITEMS]
        return ItemBasis(self.basis[sources] * (sources >= 0)[:, None], data.item_counts)

    def store(self, archive: Archive) -> None:
        is_shown = archive.with_ratings | (self.counts >= FEWEST_TO_HIDE_AMONG)
        archive.put(basis=np.where(is_shown[:, None], self.basis, f32(0)), counts=self.counts)

    def tables(self, data: RankerData) -> dict[str, pl.DataFrame]:
        """A user's vector times an item's is the score. The last entry carries popularity."""
        rank, tastes = self.basis.shape[1], sum_vectors(data.interactions.csr(), self._encoder)
        vectors = {"item": np.column_stack([self._decoder.factors[:, :rank], self._decoder.bias])}
        if len(data.interactions):
            vectors["user"] = np.column_stack([tastes[:, :rank], np.ones(len(tastes), f32)])
        return {
            f"{name}s": pl.DataFrame({name: np.arange(len(rows)), **vector_columns(rows)})
            for name, rows in vectors.items()
        }

    def facts(self) -> dict[str, Any]:
        return {"factors": self.basis.shape[1]}

    def _formula(self, people: People) -> Formula:
        tastes = sum_vectors(people.history.csr(), self._encoder)
        return Formula(tastes, np.zeros(len(tastes), f32), *self._decoder)

    @cached_property
    def _index(self) -> InnerProductIndex:
        order = np.argsort(-self.counts, kind="stable")
        return build_index(self._decoder, self.basis.shape[1], order)

    @cached_property
    def _decoder(self) -> Embeddings:
        popularity = (POPULARITY_WEIGHT * self.counts / max(self.counts.max(), 1)).astype(f32)
        return Embeddings(pad(self.basis / damping(self.counts, ITEM_POWER)), popularity)

    @cached_property
    def _encoder(self) -> Array:
        return pad(self.basis * damping(self.counts, ITEM_POWER))

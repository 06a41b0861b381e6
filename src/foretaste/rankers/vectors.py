"""What the rankers share whose score is a dot product of a person's vector and an item's."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import polars as pl

from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS
from foretaste.fitted.correlation import shrunk
from foretaste.fitted.ranking import FEWEST_TO_HIDE_AMONG, FittedRanker, People, RankerData
from foretaste.fitted.scorer import Revision
from foretaste.fitted.sql import vector_columns
from foretaste.kernels.csr import CSR
from foretaste.kernels.embeddings import Embeddings, Formula, score_pairs
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.top import InnerProductIndex, Weighting, build_index, top_items


@dataclass(frozen=True, eq=False)
class VectorRanker(FittedRanker):
    """A little popularity is added, which decides where a history says nothing."""

    vectors: Array  # (items, rank): all that was learned about each item
    counts: Array

    scans = True
    popularity_weight: ClassVar[float]
    least_score: ClassVar[float] = -np.inf

    @abstractmethod
    def encode(self, history: Interactions) -> Array:
        """The people's padded vectors."""

    @abstractmethod
    def decoder(self) -> Array:
        """The items' padded vectors, by which those are multiplied."""

    def scores(self, people: People) -> Array:
        n, n_items = people.history.shape
        persons, items = np.divmod(np.arange(n * n_items, dtype=np.int32), np.int32(n_items))
        return self.score(people, persons, items).reshape(n, n_items)

    def score(self, people: People, persons: Array, items: Array) -> Array:
        return np.maximum(score_pairs(persons, items, self._formula(people)), self.least_score)

    def top(self, people: People, eligible: Array, excluded: CSR, n: int) -> tuple[Array, Array]:
        return self.top_weighted(people, eligible, excluded, n, None)

    def top_weighted(
        self, people: People, eligible: Array, excluded: CSR, n: int, weighting: Weighting | None
    ) -> tuple[Array, Array]:
        query = self._formula(people), np.arange(len(people.rows), dtype=np.int32)
        return top_items(self._index, *query, excluded, eligible, n, self.least_score, weighting)

    def item_vectors(self) -> Array:
        return self.vectors

    def similarities(self, item: int) -> Array:
        lengths = np.maximum(np.linalg.norm(self.vectors, axis=1), 1e-15)
        cosines = np.einsum("if,f->i", self.vectors, self.vectors[item]) / (lengths * lengths[item])
        return shrunk(cosines.clip(-1, 1), self.counts)

    def revised(self, revision: Revision, data: RankerData) -> Self:
        if revision.keeps_rows(ITEMS, len(self.counts)):
            return self
        sources = revision.sources[ITEMS]
        vectors = self.vectors[sources] * (sources >= 0)[:, None]
        return replace(self, vectors=vectors, counts=data.item_counts)

    def shown_vectors(self, with_ratings: bool) -> Array:
        """Those that a file may hold."""
        is_shown = with_ratings | (self.counts >= FEWEST_TO_HIDE_AMONG)
        return np.where(is_shown[:, None], self.vectors, f32(0))

    def tables(self, data: RankerData) -> dict[str, pl.DataFrame]:
        """A user's vector times an item's is the score. The last entry carries popularity."""
        rank = self.vectors.shape[1]
        vectors = {"item": np.column_stack([self.scored.factors[:, :rank], self.scored.bias])}
        if len(data.interactions):
            users = self.encode(data.interactions)[:, :rank]
            vectors["user"] = np.column_stack([users, np.ones(len(users), f32)])
        return {
            f"{name}s": pl.DataFrame({name: np.arange(len(rows)), **vector_columns(rows)})
            for name, rows in vectors.items()
        }

    @cached_property
    def scored(self) -> Embeddings:
        popularity = self.popularity_weight * self.counts / max(self.counts.max(), 1)
        return Embeddings(self.decoder(), popularity.astype(f32))

    def _formula(self, people: People) -> Formula:
        vectors = self.encode(people.history)
        return Formula(vectors, np.zeros(len(vectors), f32), *self.scored)

    @cached_property
    def _index(self) -> InnerProductIndex:
        order = np.argsort(-self.counts, kind="stable")
        return build_index(self.scored, self.vectors.shape[1], order)

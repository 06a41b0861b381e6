"""Steck's item-to-item regression."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from foretaste.checks import check_number, check_whole, is_auto
from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS
from foretaste.errors import ForetasteError, Setting
from foretaste.fitted.archive import Archive
from foretaste.fitted.ranking import FittedRanker, People, RankerData
from foretaste.fitted.scorer import Revision
from foretaste.kernels.csr import CSR, indptr_from
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.links import strongest
from foretaste.kernels.simd import LANES, padded, zeros
from foretaste.kernels.threads import even_spans, fixed_spans, over_spans, single_threaded_blas
from foretaste.memory import check_memory
from foretaste.rankers.base import Ranker
from foretaste.rankers.catalogue import Catalogue
from foretaste.rankers.history import strengths
from foretaste.rankers.links import (
    as_matrix,
    cooccurrences,
    is_well_supported,
    links_where,
    regress_on_nearest,
    restore_links,
    ridge_inverse,
    shuffled,
    store_links,
    well_supported,
)

# "auto" is this times the root of an item's mean count. Chosen on cuts of six training sets.
PENALTY_SCALE, SPARSE_PENALTY_SCALE = 40.0, 10.0
OCCURRENCES_PER_NEIGHBOR = 200  # read on average, before a sample of the users stands in for all
POPULARITY_WEIGHT = 1e-6  # popularity decides only where a history says nothing
BOUND = {"least": -1e9, "below": 1e9}


@dataclass(kw_only=True, eq=False, repr=False)
class EASE(Ranker):
    """score(u, ·) = x(u) B, where B minimises ‖X − XB‖² + λ‖B‖² and has a zero diagonal.

    X is the matrix of who had what. With P = (X'X + λI)⁻¹, B(i, j) = −P(i, j) / P(j, j).
    In x(u), repeats count as log₂(1 + weight).
    Steck, "Embarrassingly shallow autoencoders for sparse data" (2019).

    Args:
        regularization: λ, or "auto" for one that grows with the items' mean count.
        dense_items: The most items for which B is solved whole. It takes 4 bytes a pair.
        neighbors: With more items than that, each is regressed on this many nearest alone.
    """

    name = "ease"

    regularization: float | str = "auto"
    dense_items: int = 10_000
    neighbors: int = 100

    def _check(self) -> None:
        check_number("regularization", self.regularization, positive=True, auto=True)
        check_whole("dense_items", self.dense_items, 0)
        check_whole("neighbors", self.neighbors, 1, 1000)

    def learn(self, data: RankerData) -> ItemWeights:
        entries = data.interactions
        entries = Interactions(entries.indptr, entries.indices, entries.n_items)
        is_dense = entries.n_items <= self.dense_items
        usual = np.sqrt(max(len(entries), 1) / (np.count_nonzero(entries.item_counts) or 1))
        usual *= PENALTY_SCALE if is_dense else SPARSE_PENALTY_SCALE
        penalty = float(usual if is_auto(self.regularization) else self.regularization)
        weights = (
            _dense(entries, penalty) if is_dense else _sparse(entries, penalty, self.neighbors)
        )
        return ItemWeights(weights, penalty, data)

    def restore(self, archive: Archive, data: RankerData) -> ItemWeights:
        n, size = len(data.item_counts), padded(len(data.item_counts))
        weights = (
            archive.array("matrix", f32, size, size, **BOUND)
            if "matrix" in archive
            else restore_links(archive, n, n, f32)
        )
        return ItemWeights(weights, archive.number("regularization", 0), data)


def _dense(entries: Interactions, penalty: float) -> Array:
    n = entries.n_items
    check_memory(4 * n * n, f"EASE on {n:,} items")
    try:
        if 3 * entries.n_users < n:
            weights = _inverse_through_users(entries, penalty)
        else:
            weights = ridge_inverse(cooccurrences(entries).dense(lower=True), np.full(n, penalty))
    except np.linalg.LinAlgError as error:
        raise ForetasteError(
            "The items' regression has no stable solution. Raise ", Setting("regularization"), "."
        ) from error
    scale = -1 / weights.diagonal()
    over_spans(lambda a, b: np.multiply(weights[a:b], scale, weights[a:b]), even_spans(n, n))
    np.fill_diagonal(weights, 0)
    return weights


@single_threaded_blas()
def _inverse_through_users(entries: Interactions, penalty: float) -> Array:
    """λP = I − X'(XX' + λI)⁻¹X, by Woodbury's identity."""
    had, size = entries.matrix(), padded(entries.n_items)
    had.resize(entries.n_users, size)
    kernel = (had @ had.T).toarray() + penalty * np.eye(entries.n_users)
    right, left = -(had.T @ np.linalg.inv(kernel)).T.astype(f32, order="C"), had.T.tocsr()
    out = zeros(size, size)

    def fill(first: int, last: int) -> None:
        out[first:last] = left[first:last] @ right

    over_spans(fill, fixed_spans(size, 256))
    np.einsum("ii->i", out)[:] += 1
    return out


def _sparse(entries: Interactions, penalty: float, neighbors: int) -> CSR:
    catalogue = Catalogue.most_had(entries.item_counts)
    pairs = cooccurrences(shuffled(catalogue.narrowed(entries)))
    budget = OCCURRENCES_PER_NEIGHBOR * neighbors
    links = regress_on_nearest(pairs, np.full(len(catalogue), penalty), neighbors, budget)
    return catalogue.widened(links)


@dataclass(frozen=True, eq=False)
class ItemWeights(FittedRanker):
    weights: Array | CSR  # B: square and padded, or sparse
    penalty: float
    data: RankerData = field(repr=False)

    def scores(self, people: People) -> Array:
        return self._rows(people.history)[:, : people.history.n_items]

    def top(self, people: People, eligible: Array, excluded: CSR, n: int) -> tuple[Array, Array]:
        history, width = people.history, len(self._catalogue)
        work = width * (1 + len(history) / max(history.n_users, 1) / 8)
        return self._catalogue.top(
            lambda a, b: self._rows(history.take(np.arange(a, b))), work, eligible, excluded, n
        )

    def contributions(self, history: Interactions, items: Array) -> Array:
        rows = self._matrix[history.indices.astype(np.int32)][:, items]
        return (rows.toarray() if isinstance(self.weights, CSR) else rows).T * strengths(history)

    def revised(self, revision: Revision, data: RankerData) -> ItemWeights:
        sources, old = revision.sources[ITEMS], self.weights
        if revision.keeps_rows(ITEMS, len(self.data.item_counts)):
            return replace(self, data=data)
        if isinstance(old, CSR):
            rows = self._catalogue.renumbered(sources).items[: old.n_rows]
            kept = links_where(old, (rows[old.indices] >= 0) & (rows[old.owners()] >= 0))
            kept = CSR(np.append(kept.indptr, 0), rows[kept.indices].view(np.uint32), kept.data)
            taken = kept.take(sources[sources >= 0])
            counts = np.zeros(len(sources), np.int64)
            counts[sources >= 0] = taken.counts
            return replace(self, weights=taken._replace(indptr=indptr_from(counts)), data=data)
        new, stay = zeros(padded(len(sources)), padded(len(sources))), np.flatnonzero(sources >= 0)
        new[np.ix_(stay, stay)] = old[sources[stay]].take(sources[stay], axis=1)
        return replace(self, weights=new, data=data)

    def store(self, archive: Archive) -> None:
        weights, entries = self.weights, self.data.interactions
        if not archive.with_ratings and len(entries):
            pairs = cooccurrences(entries)
            if isinstance(weights, CSR):
                weights = well_supported(weights, pairs)
            else:
                weights = np.where(is_well_supported(pairs.dense()), weights, f32(0))
        if isinstance(weights, CSR):
            store_links(archive, weights, weights.n_rows, f32)
        else:
            archive.put(matrix=weights)
        archive.put(regularization=self.penalty)

    def tables(self, data: RankerData) -> dict[str, pl.DataFrame]:
        """What each item of a history adds to its neighbours' scores. A dense B is pruned."""
        links, n = self.weights, len(data.item_counts)
        if not isinstance(links, CSR):
            links = strongest(links.copy(), np.ones(n), 1000)
        columns = {"item": links.owners(), "neighbor": links.indices, "weight": links.data}
        return {"weights": pl.DataFrame(columns)}

    def facts(self) -> dict[str, Any]:
        form = "sparse" if isinstance(self.weights, CSR) else "dense"
        return {"regularization": self.penalty, "form": form}

    def _rows(self, history: Interactions) -> Array:
        sums = as_matrix(history.csr(strengths(history)), len(self._catalogue)) @ self._matrix
        rows = sums.toarray() if isinstance(self.weights, CSR) else sums
        rows += self._popularity
        return rows

    @cached_property
    def _matrix(self) -> Any:
        if not isinstance(self.weights, CSR):
            return self.weights
        indptr = np.pad(
            self.weights.indptr, (0, len(self._catalogue) - self.weights.n_rows), "edge"
        )
        return as_matrix(self.weights._replace(indptr=indptr), len(self._catalogue))

    @cached_property
    def _catalogue(self) -> Catalogue:
        n = len(self.data.item_counts)
        return Catalogue(np.arange(n, dtype=np.int32), n).padded(LANES)

    @cached_property
    def _popularity(self) -> Array:
        counts = np.append(self.data.item_counts, 0)[self._catalogue.items]
        return (POPULARITY_WEIGHT * counts / max(counts.max(), 1)).astype(f32)

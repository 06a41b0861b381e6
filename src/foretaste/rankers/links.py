"""Sparse item-to-item tables: the regressions that fill them, and how they are stored."""

from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from foretaste.data.interactions import Interactions
from foretaste.fitted.archive import Archive, require
from foretaste.fitted.ranking import FEWEST_TO_HIDE_AMONG
from foretaste.kernels.csr import CSR, indptr_from, transpose
from foretaste.kernels.inverse import invert
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.links import Occurrences, Pairs
from foretaste.kernels.local_ridge import regress_on_neighbours
from foretaste.kernels.threads import fixed_spans, over_spans, single_threaded_blas

MOST_PAIRS = 2e9  # of items in one history, summed over the histories


def shuffled(entries: Interactions) -> Interactions:
    """The users in a fixed random order, with the longest histories thinned to `MOST_PAIRS`."""
    random = np.random.default_rng(0)
    entries = entries.take(random.permutation(entries.n_users))
    lengths = entries.counts.astype(float)
    longest = lengths.max(initial=0)
    while np.square(np.minimum(lengths, longest)).sum() > MOST_PAIRS and longest > 50:
        longest *= 0.9
    if longest == lengths.max(initial=0):
        return entries
    chances = np.repeat((longest / np.maximum(lengths, 1)).astype(f32), entries.counts)
    return entries.where(random.random(len(entries), f32) < chances)


def cooccurrences(entries: Interactions, user_weights: Array | None = None) -> Pairs:
    weights = np.ones(entries.n_users, f32) if user_weights is None else user_weights
    return Pairs(Occurrences.of(entries.csr(), entries.n_items), weights)


def gram_diagonal(pairs: Pairs) -> Array:
    """At least a little above 0."""
    indptr, items, _ = pairs.occurrences
    weights = np.repeat(pairs.user_weights, np.diff(indptr))
    return np.maximum(np.bincount(items, weights, pairs.n_items), 1e-6)


def ridge_inverse(gram: Array, penalty: Array) -> Array:
    """(G + diag(penalty))⁻¹ in the place of G, which is square, padded and at least lower."""
    diagonal = np.einsum("ii->i", gram)
    diagonal[: len(penalty)] += penalty
    diagonal[len(penalty) :] = 1
    invert(gram)
    return gram


def regress_on_nearest(pairs: Pairs, penalty: Array, neighbors: int, budget: int) -> CSR:
    """Each item's ridge regression on those most like it by cosine. Rows are the predictors.

    The users must be `shuffled`. `budget` bounds the occurrences that are read for one item.
    """
    diagonal = gram_diagonal(pairs)
    near = pairs.strongest(diagonal**-0.5, neighbors)
    near.data[:] *= np.sqrt(diagonal, dtype=f32)[near.indices]
    by_item, weights = pairs.occurrences.by_item, pairs.user_weights
    solved = regress_on_neighbours(near, by_item, weights, diagonal, penalty, budget)
    return transpose(near.with_data(solved), pairs.n_items)


@single_threaded_blas()
def regress_in_gram(gram: Array, near: CSR, penalty: Array) -> CSR:
    """The same for given neighbours, read from a whole Gram matrix."""
    filled = np.arange(near.counts.max(initial=1)) < near.counts[:, None]
    columns, solved = np.zeros(filled.shape, np.int32), np.zeros(filled.shape, f32)
    columns[filled] = near.indices

    def solve(first: int, last: int) -> None:
        own, present = columns[first:last], filled[first:last]
        systems = gram.take(own[:, :, None] * np.int32(gram.shape[1]) + own[:, None, :])
        systems *= present[:, :, None]
        np.einsum("ijj->ij", systems)[:] += penalty[own]
        targets = np.take_along_axis(gram[first:last], own, 1) * present
        solved[first:last] = np.linalg.solve(systems, targets[:, :, None])[:, :, 0]

    over_spans(solve, fixed_spans(near.n_rows, 64))
    return transpose(near.with_data(solved[filled]), near.n_rows)


def as_matrix(links: CSR, n_columns: int) -> Any:
    """A SciPy `csr_array`."""
    indptr = links.indptr.astype(np.int32)  # or SciPy would widen the indices to match
    return csr_array((links.data, links.indices.view(np.int32), indptr), (links.n_rows, n_columns))


def links_where(links: CSR, kept: Array) -> CSR:
    entries = np.flatnonzero(kept)
    return CSR(np.searchsorted(entries, links.indptr), links.indices[entries], links.data[entries])


def is_well_supported(users: Array) -> Array:
    return users >= FEWEST_TO_HIDE_AMONG


def well_supported(links: CSR, pairs: Pairs) -> CSR:
    """Without the links that rest on few users, since a weight could be traced to them."""
    lags = (pairs.lags > 0).astype(f32)
    unweighted = Pairs(pairs.occurrences, np.ones_like(pairs.user_weights), lags)
    kept = np.zeros(len(links.data), np.bool_)

    def mark(first: int, counts: Array) -> None:
        indptr = links.indptr[first : first + len(counts) + 1]
        span, rows = slice(indptr[0], indptr[-1]), np.repeat(range(len(counts)), np.diff(indptr))
        kept[span] = is_well_supported(counts[rows, links.indices[span]])
        counts[:] = 0

    unweighted.by_blocks(mark)
    return links_where(links, kept)


def store_links(archive: Archive, links: CSR, n_columns: int, dtype: Any) -> None:
    small = np.uint16 if n_columns <= 2**16 else np.uint32
    archive.put(
        counts=links.counts.astype(np.int32),
        indices=links.indices.astype(small),
        weights=links.data.astype(dtype),
    )


def restore_links(archive: Archive, n_rows: int, n_columns: int, dtype: Any) -> CSR:
    indptr = indptr_from(archive.array("counts", np.int32, n_rows, least=0))
    indices = archive.array("indices", (np.uint16, np.uint32), None, below=n_columns)
    require(len(indices) == indptr[-1], "the ranker's links are cut short")
    weights = archive.array("weights", dtype, len(indices), least=-1e9, below=1e9)
    return CSR(indptr, indices.astype(np.uint32, copy=False), weights)

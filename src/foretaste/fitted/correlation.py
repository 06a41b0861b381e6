"""Similarity from the training data alone, for models that have none of their own."""

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS
from foretaste.kernels.csr import CSR, transpose
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.neighbours import NEGLIGIBLE
from foretaste.kernels.similarity import PRODUCT, SimilarityInputs, similarity_rows

# A vector learned from this many entries is trusted by half when looking for similar rows.
HALF_TRUSTED = 10


def shrunk(cosines: Array, counts: Array) -> Array:
    """Cosines of learned vectors, scaled down for rows that rest on few entries."""
    return cosines * counts / (counts + HALF_TRUSTED) if counts.any() else cosines


def pearson(ratings: Interactions, side: int) -> SimilarityInputs:
    """Pearson's correlation, with means and norms over all of a row's ratings."""
    assert ratings.ratings is not None
    targets, values = targets_of(ratings.csr(), side), ratings.ratings.astype(np.float64)
    means = means_of(targets, values, ratings.shape[side])
    noise = 1e-9 * (np.abs(means) + (values.std() if len(values) else 0))
    units = unit_length(targets, values - means[targets], noise)
    return oriented(ratings.csr(units.astype(f32)), ratings.n_items, side)


def cosine(interactions: Interactions, side: int) -> SimilarityInputs:
    """The cosine of who had what."""
    targets = targets_of(interactions.csr(), side)
    units = unit_length(targets, np.ones(len(targets)), np.zeros(interactions.shape[side]))
    return oriented(interactions.csr(units.astype(f32)), interactions.n_items, side)


def targets_of(by_user: CSR, side: int) -> Array:
    """Each entry's row on the side that is compared."""
    return (by_user.indices if side == ITEMS else by_user.owners()).astype(np.intp)


def means_of(targets: Array, values: Array, n: int) -> Array:
    return np.bincount(targets, values, n) / np.maximum(np.bincount(targets, minlength=n), 1)


def unit_length(targets: Array, values: Array, noise: Array) -> Array:
    """Scale each target's values. Those no longer than its rounding noise become 0."""
    norms = np.sqrt(np.bincount(targets, values * values, len(noise)))
    return values * np.divide(1, norms, out=np.zeros(len(noise)), where=norms > noise)[targets]


def oriented(by_user: CSR, n_items: int, side: int) -> SimilarityInputs:
    by_item = transpose(by_user, n_items)
    targets, by_rater = (by_item, by_user) if side == ITEMS else (by_user, by_item)
    return SimilarityInputs(targets, by_rater, targets.n_rows, PRODUCT, 0.0, 1)


def similarities_to(inputs: SimilarityInputs, targets: Array) -> Array:
    """A row for each target, in which what is only rounding is exactly 0."""
    rows = similarity_rows(inputs, targets.astype(np.int32))
    return np.where(np.abs(rows) > NEGLIGIBLE, rows.clip(-1, 1), f32(0))

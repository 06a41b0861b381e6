"""`diversity`: lists whose items are unlike those above them."""

from typing import NamedTuple

import numpy as np

from foretaste.data.training import ITEMS
from foretaste.fitted.state import Fitted
from foretaste.fitted.top import Lists
from foretaste.kernels.csr import transpose
from foretaste.kernels.diversity import CHOICES, diversified
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.randomized_svd import leading_vectors
from foretaste.kernels.simd import pad

RANK = 32


class Diversity(NamedTuple):
    strength: float
    vectors: Array  # a padded row for each item, of length 1 or 0

    @classmethod
    def of(cls, fitted: Fitted, strength: float) -> Diversity:
        if "unit vectors" not in fitted.cache:
            vectors = _item_vectors(fitted).astype(f32)
            lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
            fitted.cache["unit vectors"] = pad(vectors / np.maximum(lengths, f32(1e-20)))
        return cls(float(strength), fitted.cache["unit vectors"])

    def depth(self, n: int) -> int:
        return n + CHOICES - 1

    def spread(self, shortlists: Lists, n: int) -> Lists:
        return diversified(*shortlists, self.vectors, self.strength, n)


def _item_vectors(fitted: Fitted) -> Array:
    """The ranker's own, or else the SVD of who had what, or else the rating model's factors."""
    if (ranking := fitted.ranking) is not None and (own := ranking.item_vectors()) is not None:
        return own
    factorization = fitted.rating_model and fitted.scorer.factorization
    if factorization and not len(fitted.data.interactions) and factorization.vectors(ITEMS).size:
        return factorization.vectors(ITEMS)[:-1]
    entries = fitted.held("Telling which items are alike").interactions
    by_user, size = entries.csr(), min(np.count_nonzero(counts) for counts in fitted.counts)
    rank = int(np.clip(np.sqrt(size), 2, RANK))
    basis, values = leading_vectors(by_user, transpose(by_user, entries.n_items), rank, 0.5, 0.25)
    return basis * values

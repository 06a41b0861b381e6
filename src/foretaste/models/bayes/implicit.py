"""Implicit-feedback features: what a row's partners say of it, before any rating is seen.

As in SVD++ (Koren 2008), a row sums a vector for each partner. Here the vectors are fixed, from an
SVD of who had what, and a regression turns the sum into the row's prior mean.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.fitted.archive import Archive, require
from foretaste.kernels.csr import CSR, transpose
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.randomized_svd import damping, leading_vectors
from foretaste.kernels.simd import pad, padded
from foretaste.kernels.sums import row_sums, sum_vectors

POWER = 0.35  # of the counts that damp the SVD; on cuts of four training sets, 0.2 and 0.5 tied
# These only make the features alike in size. How far each is trusted is learned.
LENGTH, SQUARE_SCALE = 2.0, 0.35
COUNT_FEATURES = 4
# The direction of a row with this many partners has half the length. That of a thinner row mostly
# names the partner whose rating it is to explain, and would take over that partner's bias. Chosen
# on thinned samples of three training sets; cuts of four others moved by under 0.3%.
HALF_COUNT = 4.0


@dataclass(frozen=True, eq=False)
class ImplicitFeatures:
    """A constant, the log count and its square, the partners' mean log count, and a direction.

    Arrays by partner end with zeros, for a partner that came later.
    """

    vectors: Array
    popularity: Array  # a multiple of each partner's log count
    log_counts: Array  # the rows' least, greatest, mean and deviation in training
    centre: Array  # the training mean of the features from the third on
    half_count: float = HALF_COUNT

    @classmethod
    def learn(cls, had: Interactions, rank: int) -> list[tuple[Self, Array]]:
        """For each side, its tables and its rows' features."""
        by_user, rank = had.csr(), max(min(rank, min(had.shape) // 2), 1)
        by_item = transpose(by_user, had.n_items)
        items, strengths = leading_vectors(by_user, by_item, rank, POWER, POWER)
        items = pad(np.vstack([items * damping(by_item.counts, POWER), np.zeros(rank, f32)]))
        users = sum_vectors(by_user, items)[:, :rank] * damping(by_user.counts, 2 * POWER)
        users /= np.where(strengths > 0, strengths, 1).astype(f32)
        users = pad(np.vstack([users, np.zeros(rank, f32)]))
        return [cls._of(by_user, by_item, items), cls._of(by_item, by_user, users)]

    @classmethod
    def _of(cls, rows: CSR, partners: CSR, vectors: Array) -> tuple[Self, Array]:
        used = rows.counts > 0
        logs = np.log(rows.counts[used])
        summary = np.array([logs.min(), logs.max(), logs.mean(), max(logs.std(), 1e-3)])
        popularity = np.append(np.log(np.maximum(partners.counts, 1)), 0)
        popularity /= max((row_sums(rows, popularity)[used] / rows.counts[used]).std(), 0.1)
        uncentred = cls(vectors, popularity, summary, np.zeros(2 + vectors.shape[1], f32))
        features = uncentred.of(rows)
        centre = features[:, 2:].mean(axis=0, dtype=np.float64, where=used[:, None]).astype(f32)
        features[:, 2:] -= centre
        return replace(uncentred, centre=centre), features

    @property
    def size(self) -> int:
        return COUNT_FEATURES + self.vectors.shape[1]

    def of(self, rows: CSR) -> Array:
        least, greatest, mean, deviation = self.log_counts
        counts, directions = np.maximum(rows.counts, 1), sum_vectors(rows, self.vectors)
        lengths = np.sqrt(np.einsum("rf,rf->r", directions, directions))
        out = np.empty((rows.n_rows, self.size), f32)
        out[:, 0] = 1
        out[:, 1] = (np.minimum(np.maximum(np.log(counts), least), greatest) - mean) / deviation
        out[:, 2] = SQUARE_SCALE * out[:, 1] ** 2
        out[:, 3] = row_sums(rows, self.popularity) / counts
        wanted = LENGTH * counts / (counts + self.half_count)
        scales = (wanted / np.maximum(lengths, 1e-12)).astype(f32)
        np.multiply(directions, scales[:, None], out=out[:, COUNT_FEATURES:])
        out[:, 2:] -= self.centre
        return out

    def take(self, partners: Array) -> Self:
        return replace(self, vectors=self.vectors[partners], popularity=self.popularity[partners])

    def without(self, hidden: Array) -> Self:
        """With no vector for the marked partners."""
        return replace(self, vectors=self.vectors * np.append(~hidden, False)[:, None])

    def store(self, archive: Archive) -> None:
        archive.put(**vars(self))

    @classmethod
    def restore(cls, archive: Archive, n_partners: int) -> Self:
        vectors = archive.array("vectors", f32, n_partners + 1, None)
        log_counts, rank = archive.array("log_counts", np.float64, 4, least=0), vectors.shape[1]
        require(0 < rank == padded(rank) <= 1024 and log_counts[3] > 0, "a prior is malformed")
        popularity = archive.array("popularity", np.float64, n_partners + 1)
        centre = archive.array("centre", f32, 2 + rank)
        return cls(vectors, popularity, log_counts, centre, archive.number("half_count", 0))


@lru_cache
def feature_groups(size: int) -> Array:
    """Which features share a prior variance: each of the first two, then groups that double."""
    return np.array([0, 1, *(2 + np.log2(np.arange(size - 2) // 2 + 1))], int)

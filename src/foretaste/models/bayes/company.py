"""What a row's prior knows before seeing a single value: its partners, and how many they are."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foretaste.fitted.archive import Archive, require
from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.randomized_svd import damping, leading_vectors
from foretaste.kernels.simd import pad, padded
from foretaste.kernels.sums import sum_vectors

POWER = 0.35
LENGTH = 2.0  # of the pattern's part of a feature vector; the count's part has variance 1


@dataclass(frozen=True, eq=False)
class Company:
    """Turns a row's partners into features: a constant, the log count and a direction.

    The direction is the sum of the partners' vectors in the SVD of who rated what.
    """

    vectors: Array  # one for each possible partner, and zeros last for one that came later
    log_counts: Array  # their least, greatest, mean and deviation in training
    centre: Array  # the mean direction in training

    @classmethod
    def learn(cls, by_user: CSR, by_item: CSR, rank: int) -> list[tuple[Self, Array]]:
        """For each side, its company and its rows' features."""
        items, strengths = leading_vectors(by_user, by_item, rank, POWER, POWER)
        items = pad(np.vstack([items * damping(by_item.counts, POWER), np.zeros(rank, f32)]))
        users = sum_vectors(by_user, items)[:, :rank] * damping(by_user.counts, 2 * POWER)
        users /= np.where(strengths > 0, strengths, 1).astype(f32)
        learned = []
        for rows, vectors in (
            (by_user, items),
            (by_item, pad(np.vstack([users, np.zeros(rank, f32)]))),
        ):
            logs = np.log(np.maximum(rows.counts, 1))
            summary = np.array([logs.min(), logs.max(), logs.mean(), max(logs.std(), 1e-3)])
            features = cls(vectors, summary, np.zeros(vectors.shape[1], f32)).features(rows)
            centre = features[:, 2:].mean(axis=0, dtype=np.float64).astype(f32)
            features[:, 2:] -= centre
            learned.append((cls(vectors, summary, centre), features))
        return learned

    def features(self, rows: CSR) -> Array:
        least, greatest, mean, deviation = self.log_counts
        directions = sum_vectors(rows, self.vectors)
        lengths = np.sqrt(np.einsum("rf,rf->r", directions, directions))[:, None]
        out = np.empty((rows.n_rows, 2 + directions.shape[1]), f32)
        out[:, 0] = 1
        out[:, 1] = (np.log(np.maximum(rows.counts, 1)).clip(least, greatest) - mean) / deviation
        np.multiply(directions, LENGTH / np.maximum(lengths, 1e-12), out=out[:, 2:])
        out[:, 2:] -= self.centre
        return out

    def take(self, partners: Array) -> Self:
        return replace(self, vectors=self.vectors[partners])

    def store(self, archive: Archive) -> None:
        archive.put(vectors=self.vectors, log_counts=self.log_counts, centre=self.centre)

    @classmethod
    def restore(cls, archive: Archive, n_partners: int) -> Self:
        vectors = archive.array("vectors", f32, n_partners + 1, None)
        log_counts, rank = archive.array("log_counts", np.float64, 4, least=0), vectors.shape[1]
        require(0 < rank == padded(rank) <= 1024 and log_counts[3] > 0, "a prior is malformed")
        return cls(vectors, log_counts, archive.array("centre", f32, rank))

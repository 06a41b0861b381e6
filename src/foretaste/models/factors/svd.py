"""The classical route to factors, kept as a baseline: an SVD that reads blanks as zeros."""

from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.linalg import svds

from foretaste.checks import check_whole
from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS, USERS, TrainingData
from foretaste.fitted.archive import Archive, require
from foretaste.fitted.factor_scorer import FactorScorer, Side
from foretaste.fitted.priors import Prior, RidgePrior
from foretaste.kernels.csr import CSR
from foretaste.kernels.embeddings import Embeddings
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.threads import single_threaded_blas
from foretaste.memory import check_memory
from foretaste.models.base import MOST_FACTORS, Model
from foretaste.models.bias import Bias
from foretaste.models.training import LocalTraining


@dataclass(kw_only=True, eq=False, repr=False)
class TruncatedSVD(Model):
    """The bias model, plus the best approximation of its residuals with `factors` as the rank."""

    name = "svd"

    factors: int = 16

    def _check(self) -> None:
        check_whole("factors", self.factors, 1, MOST_FACTORS)

    def learn(self, data: TrainingData) -> FactorScorer:
        ratings, shape = data.ratings, data.shape
        check_memory(
            32 * sum(shape) * self.factors + 24 * len(ratings), f"An SVD of rank {self.factors}"
        )
        baseline, facts = Bias().solve(LocalTraining.of(ratings))
        data.facts["regularization"] = facts["regularization"]
        user_bias, item_bias = (side.embeddings.bias[:-1] for side in baseline.sides)
        residuals = _residuals(baseline.standardised(ratings), user_bias, item_bias)
        with single_threaded_blas():
            left, strengths, right = _decompose(residuals, shape, self.factors)
        inverse = np.divide(1, strengths, out=np.zeros(self.factors), where=strengths > 1e-6)
        sides = []
        for side, vectors in zip(baseline.sides, (left, right), strict=True):
            assert isinstance(side.prior, RidgePrior)
            prior = Projection(side.prior, inverse)
            sides.append(
                Side.from_rows(vectors * np.sqrt(strengths), side.embeddings.bias[:-1], prior)
            )
        return FactorScorer(baseline.mean, baseline.spread, (sides[USERS], sides[ITEMS]))

    def restore(self, archive: Archive, data: TrainingData) -> FactorScorer:
        return FactorScorer.restore(archive, data.shape, Projection.restore)


@dataclass(frozen=True, eq=False)
class Projection(Prior):
    """A row's bias as in the bias model; its factors are its residuals projected on the basis."""

    bias: RidgePrior
    inverse_strengths: Array

    def solve(
        self,
        rows: CSR,
        owners: Array,
        other: Embeddings,
        factors: int,
        weights: Array | None = None,
    ) -> Embeddings:
        solved = Embeddings.blank(rows.n_rows, factors)
        no_factors = Embeddings.blank(len(other.bias), 0).factors
        solved.bias[:] = self.bias.solve(rows, owners, Embeddings(no_factors, other.bias), 0).bias
        indptr, indices, values = _residuals(rows, solved.bias, other.bias)
        matrix = csr_array((values, indices, indptr), shape=(rows.n_rows, len(other.bias)))
        solved.factors[:, :factors] = (matrix @ other.factors)[:, :factors] * self.inverse_strengths
        return solved

    def influence(
        self, history: Interactions, owner: int, bias: float, vectors: Array, target: Array
    ) -> tuple[Array, float]:
        return vectors @ (self.inverse_strengths * target), 0.0

    def store(self, archive: Archive) -> None:
        self.bias.store(archive)
        archive.put(inverse_strengths=self.inverse_strengths)

    @classmethod
    def restore(cls, archive: Archive, factors: int) -> Self:
        require("bias" in archive, "the penalty on the biases is missing")
        inverse = archive.array("inverse_strengths", np.float64, factors, least=0)
        return cls(RidgePrior.restore(archive, 0), inverse)


def _residuals(rows: CSR, own_bias: Array, other_bias: Array) -> CSR:
    baseline = np.repeat(own_bias, rows.counts) + other_bias[rows.indices]
    return rows.with_data((rows.data - baseline).astype(f32))


def _decompose(rows: CSR, shape: tuple[int, int], rank: int) -> tuple[Array, Array, Array]:
    """Left vectors, singular values and right vectors, filled up with zeros to the given rank."""
    matrix = csr_array((rows.data.astype(np.float64), rows.indices, rows.indptr), shape=shape)
    if not rows.data.any():
        left, strengths, right = np.empty((shape[0], 0)), np.empty(0), np.empty((0, shape[1]))
    elif min(shape) <= 2 * rank:
        left, strengths, right = np.linalg.svd(matrix.toarray(), full_matrices=False)
    else:
        left, strengths, right = svds(matrix, rank, tol=1e-3, rng=0)
    order = np.argsort(-strengths, kind="stable")[:rank]
    fill = (0, rank - len(order))
    return (
        np.pad(left[:, order], ((0, 0), fill)),
        np.pad(strengths[order], fill),
        np.pad(right.T[:, order], ((0, 0), fill)),
    )

"""The classical route to factors, kept as a baseline: an SVD that reads blanks as zeros."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foretaste.checks import check_whole
from foretaste.data.ratings import Ratings
from foretaste.kernels.grouping import Rows
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.layer import Layer
from foretaste.kernels.threads import single_threaded_blas
from foretaste.models.archive import Archive, require
from foretaste.models.base import MOST_FACTORS, Model
from foretaste.models.bias import Bias
from foretaste.models.factor_form import FactorForm, Side
from foretaste.models.fitted import Fitted
from foretaste.models.memory import check_memory
from foretaste.models.priors import Prior, RidgePrior
from foretaste.models.scorer import ITEMS, USERS
from foretaste.models.training import LocalTraining


@dataclass(kw_only=True, eq=False, repr=False)
class TruncatedSVD(Model):
    """The bias model, plus the best approximation of its residuals with `factors` as the rank."""

    name = "svd"

    factors: int = 16

    def _check(self) -> None:
        check_whole("factors", self.factors, 1, MOST_FACTORS)

    def _fit(self, ratings: Ratings) -> Fitted:
        shape = ratings.n_users, ratings.n_items
        check_memory(
            32 * sum(shape) * self.factors + 24 * len(ratings), f"An SVD of rank {self.factors}"
        )
        training = LocalTraining(ratings.by_user, ratings.n_items)
        baseline, learned = Bias().learn(training)
        user_bias, item_bias = (side.layer.bias[:-1] for side in baseline.sides)
        residuals = _residuals(baseline.standardised(ratings.by_user), user_bias, item_bias)
        with single_threaded_blas():
            left, strengths, right = _decompose(residuals, shape, self.factors)
        inverse = np.divide(1, strengths, out=np.zeros(self.factors), where=strengths > 1e-6)
        sides = []
        for side, vectors in zip(baseline.sides, (left, right), strict=True):
            assert isinstance(side.prior, RidgePrior)
            prior = Projection(side.prior, inverse)
            sides.append(Side.from_rows(vectors * np.sqrt(strengths), side.layer.bias[:-1], prior))
        form = FactorForm(baseline.mean, baseline.spread, (sides[USERS], sides[ITEMS]))
        kept = {"regularization": learned["regularization"]}
        return Fitted.of(ratings, form, kept, training.counts[ITEMS])

    def _restore(self, archive: Archive, shape: tuple[int, int], _: Rows | None) -> FactorForm:
        return FactorForm.restore(archive, shape, Projection.restore)


@dataclass(frozen=True, eq=False)
class Projection(Prior):
    """A row's bias as in the bias model; its factors are its residuals projected on the basis."""

    bias: RidgePrior
    inverse_strengths: Array

    def solve(self, rows: Rows, owners: Array, other: Layer, factors: int) -> Layer:
        from scipy.sparse import csr_array

        solved = Layer.blank(rows.n_rows, factors)
        no_factors = Layer.blank(len(other.bias), 0).factors
        solved.bias[:] = self.bias.solve(rows, owners, Layer(no_factors, other.bias), 0).bias
        starts, partners, values = _residuals(rows, solved.bias, other.bias)
        matrix = csr_array((values, partners, starts), shape=(rows.n_rows, len(other.bias)))
        solved.factors[:, :factors] = (matrix @ other.factors)[:, :factors] * self.inverse_strengths
        return solved

    def influence(
        self, partners: Array, owner: int, bias: float, vectors: Array, target: Array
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


def _residuals(rows: Rows, own_bias: Array, other_bias: Array) -> Rows:
    baseline = np.repeat(own_bias, rows.counts) + other_bias[rows.partners]
    return rows.with_values((rows.values - baseline).astype(f32))


def _decompose(rows: Rows, shape: tuple[int, int], rank: int) -> tuple[Array, Array, Array]:
    """Left vectors, singular values and right vectors, filled up with zeros to the given rank."""
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import svds

    matrix = csr_array((rows.values.astype(np.float64), rows.partners, rows.starts), shape=shape)
    if not rows.values.any():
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

"""How a side's rows follow from ratings. This is what lets a row be solved after the fit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.fitted.archive import Archive, require
from foretaste.kernels.csr import CSR, total_weights
from foretaste.kernels.embeddings import Embeddings, Ridge
from foretaste.kernels.exact import solve_exactly
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.nonnegative import solve_nonnegative

# The least penalty, about float32's resolution. It keeps every row solvable when λ is 0.
SMALLEST_PENALTY = 1e-6


class Penalty(NamedTuple):
    """The λ of a row with n ratings: constant + per_root · √n + per_rating · n."""

    constant: float = 0.0
    per_root: float = 0.0
    per_rating: float = 0.0

    def at(self, counts: Array) -> Array:
        penalty: Array | float = self.constant
        if self.per_root or self.per_rating:
            penalty += self.per_root * np.sqrt(counts) + self.per_rating * counts
        return np.maximum(penalty, SMALLEST_PENALTY * (counts + 1))

    def times(self, factor: float) -> Penalty:
        return Penalty(*(float(term * factor) for term in self))

    def shown(self) -> float | str:
        """The number, or else the formula."""
        if not (self.per_root or self.per_rating):
            return self.constant
        terms = zip(self, ("", " √n", " n"), strict=True)
        return " + ".join(f"{value:.3g}{unit}" for value, unit in terms if value)


class Prior(ABC):
    """Ratings reach a prior standardised, and `owners` are their rows' numbers (−1 if new).

    `weights` has one for each rating, and `None` stands for ones.
    """

    @abstractmethod
    def solve(
        self,
        rows: CSR,
        owners: Array,
        other: Embeddings,
        factors: int,
        weights: Array | None = None,
    ) -> Embeddings: ...

    def influence(
        self, history: Interactions, owner: int, bias: float, vectors: Array, target: Array
    ) -> tuple[Array, float]:
        """Write γ·target, for the γ solved at this bias, as weights · residuals + a constant.

        `vectors` are the rated items' factors, and a residual is a rating less mean and biases.
        """
        raise NotImplementedError

    def free_factors(self, vector: Array) -> Array:
        """Which of a solved row's factors no bound holds. `influence` is given only those."""
        return np.ones(len(vector), np.bool_)

    def feasible(self, factors: Array) -> Array:
        """The nearest rows of padded factors that the model allows."""
        return factors

    def take(self, own: Array, other: Array) -> Self:
        """The prior after renumbering. The arrays give each row's old number."""
        return self

    def for_newcomers(self, n: int) -> Self:
        """The prior of a side whose n rows are new people."""
        return self

    @abstractmethod
    def store(self, archive: Archive) -> None: ...


class FixedPrior(Prior):
    """Rows that stay zero, whatever is rated."""

    def solve(
        self,
        rows: CSR,
        owners: Array,
        other: Embeddings,
        factors: int,
        weights: Array | None = None,
    ) -> Embeddings:
        return Embeddings.blank(rows.n_rows, factors)

    def store(self, archive: Archive) -> None:
        pass

    @classmethod
    def restore(cls, archive: Archive, factors: int) -> Self:
        require(factors == 0, "it has factors, which this model has not")
        return cls()


@dataclass(frozen=True)
class RidgePrior(Prior):
    factors: Penalty
    bias: Penalty | None  # None when there are no biases

    def ridge(self, counts: Array) -> Ridge:
        bias = np.empty(0) if self.bias is None else self.bias.at(counts)
        return Ridge(self.factors.at(counts).astype(f32), bias.astype(f32))

    def solve(
        self,
        rows: CSR,
        owners: Array,
        other: Embeddings,
        factors: int,
        weights: Array | None = None,
    ) -> Embeddings:
        solved = Embeddings.blank(rows.n_rows, factors)
        ridge = self.ridge(total_weights(rows, weights))
        solve_exactly(rows, other, ridge, factors, solved, entry_weights=weights)
        return solved

    def influence(
        self, history: Interactions, owner: int, bias: float, vectors: Array, target: Array
    ) -> tuple[Array, float]:
        weights = np.ones(len(history)) if history.weights is None else history.weights
        weighted = vectors * weights[:, None]
        ridge = self.factors.at(np.array(weights.sum())) * np.eye(len(target))
        # Beside large vectors a small ridge is lost to rounding, which leaves the matrix singular.
        return weighted @ np.linalg.lstsq(ridge + vectors.T @ weighted, target)[0], 0.0

    def store(self, archive: Archive) -> None:
        bias = None if self.bias is None else np.array(self.bias, np.float64)
        archive.put(factors=np.array(self.factors, np.float64), bias=bias)

    @classmethod
    def restore(cls, archive: Archive, factors: int) -> Self:
        def penalty(name: str) -> Penalty:
            return Penalty(*archive.array(name, np.float64, 3, least=0, below=1e200).tolist())

        return cls(penalty("factors"), penalty("bias") if "bias" in archive else None)


class NonnegativePrior(RidgePrior):
    """The same penalties, with no factor below 0."""

    def solve(
        self,
        rows: CSR,
        owners: Array,
        other: Embeddings,
        factors: int,
        weights: Array | None = None,
    ) -> Embeddings:
        solved = Embeddings.blank(rows.n_rows, factors)
        ridge = self.ridge(total_weights(rows, weights))
        solve_nonnegative(rows, other, ridge, factors, solved, weights)
        return solved

    def free_factors(self, vector: Array) -> Array:
        return vector > 0

    def feasible(self, factors: Array) -> Array:
        return np.maximum(factors, 0)

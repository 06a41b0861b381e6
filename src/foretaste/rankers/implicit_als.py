"""Weighted matrix factorisation of who had what, by alternating least squares.

With Y fixed, a user's x minimises  x'(Y'Y + λI)x + Σ_had w (1 + 1/w − x·y)²  plus a constant,
where w = c − 1. In coordinates that make Y'Y + λI the identity, that is an ordinary weighted ridge
regression over the user's own entries, which the rating models' row solvers do.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple, Self

import numpy as np

from foretaste.checks import check_number, check_seed, check_whole, is_auto
from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS, USERS
from foretaste.fitted.archive import Archive, require
from foretaste.fitted.ranking import RankerData
from foretaste.kernels.conjugate import improve_rows
from foretaste.kernels.csr import CSR, transpose
from foretaste.kernels.embeddings import Embeddings, Ridge
from foretaste.kernels.exact import solve_exactly
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.products import chunks, cross, product
from foretaste.kernels.simd import pad
from foretaste.kernels.threads import over_spans, single_threaded_blas
from foretaste.progress import track
from foretaste.rankers.base import Ranker
from foretaste.rankers.history import strengths
from foretaste.rankers.vectors import VectorRanker
lazy from foretaste.io.formats.frames import is_dask_frame

MOST_FACTORS, MOST_ITERATIONS = 1024, 10_000
# Steps of conjugate gradients on each row in each iteration. The change of coordinates is so good a
# preconditioner that a second step gained no nDCG on cuts of four training sets.
STEPS = 1
# "auto" makes α this power of the matrix's cells per entry, times the scale. λ is its own scale
# times the root of an item's mean count, and the fourth root of 1 + α. Chosen on cuts of six
# training sets.
ALPHA_SCALE, ALPHA_POWER, PENALTY_SCALE = 0.15, 0.75, 2.3
LEAST_WEIGHT = 1e-3

# Moves one side's rows towards their optimum, given the other side's.
SideSolver = Callable[[int, Embeddings, Embeddings], None]


class Regressions(NamedTuple):
    """Rows' entries with their targets. Without `weights`, each has the weight `alpha`."""

    rows: CSR
    weights: Array | None
    alpha: float

    @classmethod
    def of(cls, rows: CSR, strength: Array | None, alpha: float) -> Regressions:
        if strength is None:
            return cls(rows.with_data(np.full(len(rows.indices), 1 + 1 / alpha, f32)), None, alpha)
        weights = np.maximum(f32(alpha) * strength, f32(LEAST_WEIGHT))
        return cls(rows.with_data(1 + 1 / weights), weights, alpha)

    @property
    def ridge(self) -> Ridge:
        each = 1 / self.alpha if self.weights is None else 1
        return Ridge(np.full(self.rows.n_rows, each, f32), np.empty(0, f32))

    def improve(self, own: Embeddings, other: Embeddings) -> None:
        improve_rows(self.rows, other, self.ridge, STEPS, own, self.weights)


@dataclass(kw_only=True, eq=False, repr=False)
class ImplicitALS(Ranker):
    """score(u, i) = x(u)·y(i), minimising Σ c (p − x·y)² + λ(‖X‖² + ‖Y‖²) over all pairs.

    p is 1 where the user had the item and 0 elsewhere, and c = 1 + α log₂(1 + weight).
    Hu, Koren and Volinsky, "Collaborative filtering for implicit feedback datasets" (2008).

    Args:
        factors: The length of the vectors.
        iterations: Passes over both sides.
        regularization: λ, or "auto" for one that grows with α and with the items' mean count.
        alpha: α, or "auto" for one that grows as the data gets sparser.
        seed: For the starting vectors.
    """

    name = "implicit-als"

    factors: int = 64
    iterations: int = 10
    regularization: float | str = "auto"
    alpha: float | str = "auto"
    seed: int = 0

    def _check(self) -> None:
        check_whole("factors", self.factors, 1, MOST_FACTORS)
        check_whole("iterations", self.iterations, 1, MOST_ITERATIONS)
        check_number("regularization", self.regularization, positive=True, auto=True)
        check_number("alpha", self.alpha, positive=True, auto=True)
        check_seed(self.seed)

    def fit(self, events: Any, *, items: Any = None, users: Any = None) -> Self:
        """As for any ranker. A Dask DataFrame is fitted on its cluster."""
        if not is_dask_frame(events):
            return super().fit(events, items=items, users=users)
        self._check()
        cluster = import_module("foretaste.cluster")  # which imports this module
        self._fitted = cluster.fit(self, events, items=items, users=users).fitted
        return self

    def learn(self, data: RankerData) -> ItemFactors:
        entries = data.interactions
        counts = entries.counts, entries.item_counts
        alpha, is_weighted = self.alpha_for(counts), entries.weights is not None
        by_user = entries.csr(strengths(entries))
        sides = [
            Regressions.of(rows, rows.data if is_weighted else None, alpha)
            for rows in (by_user, transpose(by_user, entries.n_items))
        ]
        fitted = self.alternate(counts, lambda side, own, other: sides[side].improve(own, other))
        return replace(fitted, counts=data.item_counts)

    def alpha_for(self, counts: tuple[Array, Array]) -> float:
        if not is_auto(self.alpha):
            return float(self.alpha)
        cells = int(np.count_nonzero(counts[USERS]) * np.count_nonzero(counts[ITEMS]))
        return float(ALPHA_SCALE * (max(cells, 1) / max(counts[USERS].sum(), 1)) ** ALPHA_POWER)

    @single_threaded_blas()
    def alternate(self, counts: tuple[Array, Array], solve: SideSolver) -> ItemFactors:
        """Both sides are kept in changing coordinates: the true rows are `factors @ to_true`."""
        alpha = self.alpha_for(counts)
        mean_count = counts[ITEMS].sum() / (np.count_nonzero(counts[ITEMS]) or 1)
        usual = PENALTY_SCALE * np.sqrt(max(mean_count, 1)) * (1 + alpha) ** 0.25
        penalty = float(usual if is_auto(self.regularization) else self.regularization)
        sides = [Embeddings.blank(len(each), self.factors) for each in counts]
        start = np.random.default_rng(self.seed).random((len(counts[ITEMS]), self.factors), f32)
        sides[ITEMS].factors[:, : self.factors] = (start - 0.5) * (counts[ITEMS] > 0)[:, None]
        to_true = [np.eye(sides[ITEMS].factors.shape[1])] * 2
        for _ in track(range(self.iterations), "Fitting factors"):
            for own, other in (USERS, ITEMS), (ITEMS, USERS):
                gram = cross(sides[other].factors, sides[other].factors)
                root = np.linalg.cholesky(gram + penalty * to_true[own] @ to_true[own].T)
                inverse = np.linalg.inv(root)
                _transform([(sides[own].factors, root), (sides[other].factors, inverse.T)])
                to_true[own], to_true[other] = inverse @ to_true[own], root.T @ to_true[other]
                solve(own, sides[own], sides[other])
        vectors = product(sides[ITEMS].factors, to_true[ITEMS])[:, : self.factors]
        return ItemFactors(np.ascontiguousarray(vectors), counts[ITEMS], alpha, penalty)

    def restore(self, archive: Archive, data: RankerData) -> ItemFactors:
        shape = len(data.item_counts), self.factors
        vectors = archive.array("vectors", f32, *shape, least=-1e9, below=1e9)
        alpha, penalty = archive.number("alpha"), archive.number("regularization")
        require(alpha > 0 and penalty > 0, "the ranker's settings are out of range")
        counts = archive.array("counts", np.int64, shape[0], least=0)
        return ItemFactors(vectors, counts, alpha, penalty)


def _transform(changes: list[tuple[Array, Array]]) -> None:
    """Multiply each tall matrix by its small one, in place."""
    for tall, small in changes:
        over_spans(_multiply, chunks(tall), tall, np.ascontiguousarray(small, f32))


def _multiply(first: int, last: int, tall: Array, small: Array) -> None:
    tall[first:last] = tall[first:last] @ small


@dataclass(frozen=True, eq=False)
class ItemFactors(VectorRanker):
    """Its vectors are Y. A user's is solved exactly from their history whenever it is needed."""

    alpha: float
    penalty: float

    popularity_weight = 1e-6

    def encode(self, history: Interactions) -> Array:
        rank = self.vectors.shape[1]
        users = Embeddings.blank(history.n_users, rank)
        rows, weights, _ = problem = Regressions.of(history.csr(), strengths(history), self.alpha)
        solve_exactly(rows, self._unbiased, problem.ridge, rank, users, entry_weights=weights)
        return users.factors

    @single_threaded_blas()
    def decoder(self) -> Array:
        """Y, in the coordinates that make Y'Y + λI the identity."""
        gram = cross(vectors := pad(self.vectors), vectors)
        root = np.linalg.cholesky(gram + self.penalty * np.eye(len(gram)))
        return product(vectors, np.linalg.inv(root).T)

    def contributions(self, history: Interactions, items: Array) -> Array:
        """The paper's explanation: a score is Σ y(i)' W y(j) c(j) over the history's items j."""
        had, weights = self.scored.factors[history.indices], self.alpha * strengths(history)
        normal = np.eye(had.shape[1]) + had.T @ (had * weights[:, None])
        return self.scored.factors[items] @ np.linalg.solve(normal, had.T * (1 + weights))

    def store(self, archive: Archive) -> None:
        vectors = self.shown_vectors(archive.with_ratings)
        archive.put(vectors=vectors, counts=self.counts, **self.facts())

    def facts(self) -> dict[str, Any]:
        return {"alpha": self.alpha, "regularization": self.penalty}

    @cached_property
    def _unbiased(self) -> Embeddings:
        return self.scored._replace(bias=np.zeros(len(self.counts), f32))

"""Standardised training ratings, and the few operations on them that the fitting loops need."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS, USERS
from foretaste.kernels.conjugate import improve_rows
from foretaste.kernels.csr import CSR, count_keys, total_weights, transpose
from foretaste.kernels.embeddings import Embeddings, Ridge, penalty, squared_errors
from foretaste.kernels.exact import solve_exactly
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.nonnegative import MOST_SWEEPS, solve_nonnegative
from foretaste.kernels.sums import column_sums, moments, row_sums, sums_there_and_back

CHUNK = 1 << 20  # entries handled at a time where a whole copy would be large


class RowSolver(NamedTuple):
    """How ALS solves a row: by so many steps from where it stands, or else exactly."""

    steps: int | None  # of conjugate gradients, or sweeps of coordinate descent if `nonnegative`
    nonnegative: bool = False
    measures: bool = True  # if false, the error may come back as 0, which spares a pass


class Training(ABC):
    """Ratings as (rating − centre) / spread, wherever they are held.

    A rating of weight w counts as w ratings in every sum, and in `totals`.
    """

    centre: float
    spread: float
    counts: tuple[Array, Array]  # ratings of each user and of each item
    sums: tuple[Array, Array]  # likewise, their standardised values summed
    squares: float

    @cached_property
    def n(self) -> int:
        return int(self.counts[USERS].sum())

    @property
    def totals(self) -> tuple[Array, Array]:
        """The weight of each user's ratings, and of each item's."""
        return self.counts

    @cached_property
    def weight(self) -> float:
        return float(self.totals[USERS].sum())

    @abstractmethod
    def product(self, side: int, by_column: Array) -> Array:
        """R x for the users or R' x for the items, where R holds the weight of each rating."""

    def round_trip(self, side: int, by_row: Array, scales: Array) -> Array:
        """The `product` for the other side, times `scales`, and then for this side."""
        return self.product(side, self.product(1 - side, by_row) * scales)

    @abstractmethod
    def solve(
        self,
        side: int,
        own: Embeddings,
        other: Embeddings,
        ridge: Ridge,
        factors: int,
        solver: RowSolver,
    ) -> tuple[float, float]:
        """Do `solve_rows` for the whole side, and return what it does.

        Once factors have been passed in, nothing but this may change them, and they may be out of
        date until `fetch`.
        """

    @abstractmethod
    def fetch(self, side: int, own: Embeddings) -> None:
        """Bring solved factors up to date."""

    @abstractmethod
    def squared_error(self, users: Embeddings, items: Embeddings) -> float: ...

    @abstractmethod
    def holdout(self, share: float, seed: int) -> tuple[Training, Training]:
        """The rest and the part that `is_held_out` marks, with the same rows, centre and spread."""


class LocalTraining(Training):
    """Ratings in this process's memory."""

    weights: Array | None = None

    def __init__(
        self,
        ratings: CSR,
        n_items: int,
        centre: float | None = None,
        spread: float | None = None,
    ) -> None:
        self.ratings, n = ratings, len(ratings.data)
        # Moments about any one rating give the mean too, which saves a pass.
        pivot = float(ratings.data[0]) if centre is None else centre
        user_sums, item_sums, item_counts, squares = moments(ratings, n_items, pivot)
        shift = float(user_sums.sum()) / n if centre is None else 0.0
        self.centre, squares = pivot + shift, max(squares - n * shift**2, 0.0)
        self.spread = spread or spread_of(squares, n, self.centre)
        self.counts = ratings.counts, item_counts
        self.sums = (
            (user_sums - shift * ratings.counts) / self.spread,
            (item_sums - shift * item_counts) / self.spread,
        )
        self.squares = squares / self.spread**2

    @classmethod
    def of(cls, ratings: Interactions, centre: float | None = None) -> LocalTraining:
        rows = ratings.csr(ratings.ratings)
        if ratings.weights is None:
            return cls(rows, ratings.n_items, centre)
        return WeightedTraining(rows, ratings.weights, ratings.n_items, centre)

    @cached_property
    def by_user(self) -> CSR:
        return standardise(self.ratings, self.centre, self.spread)

    @cached_property
    def by_item(self) -> CSR:
        return transpose(self.by_user, len(self.counts[ITEMS]))

    def rows(self, side: int) -> CSR:
        return self.by_user if side == USERS else self.by_item

    def product(self, side: int, by_column: Array) -> Array:
        if side == USERS:
            return row_sums(self.ratings, by_column)
        return column_sums(self.ratings, by_column, len(self.counts[ITEMS]))

    def round_trip(self, side: int, by_row: Array, scales: Array) -> Array:
        if side == ITEMS and self.weights is None:
            return sums_there_and_back(self.ratings, by_row, scales)
        return super().round_trip(side, by_row, scales)

    def solve(
        self,
        side: int,
        own: Embeddings,
        other: Embeddings,
        ridge: Ridge,
        factors: int,
        solver: RowSolver,
    ) -> tuple[float, float]:
        return solve_rows(self.rows(side), own, other, ridge, factors, solver)

    def fetch(self, side: int, own: Embeddings) -> None:
        pass

    def squared_error(self, users: Embeddings, items: Embeddings) -> float:
        return _squared_error(self.by_user, users, items, self.weights)

    def holdout(self, share: float, seed: int) -> tuple[LocalTraining, LocalTraining]:
        held = is_held_out(self.ratings.owners(), self.ratings.indices, share, seed)
        rest, part = (
            LocalTraining(rows, len(self.counts[ITEMS]), self.centre, self.spread)
            for rows in taken_apart(self.ratings, held)
        )
        return rest, part


class WeightedTraining(LocalTraining):
    weights: Array

    def __init__(
        self,
        ratings: CSR,
        weights: Array,
        n_items: int,
        centre: float | None = None,
        spread: float | None = None,
    ) -> None:
        self.ratings, self.weights, values = ratings, weights, ratings.data.astype(np.float64)
        self.centre = float(np.average(values, weights=weights)) if centre is None else centre
        self.counts = ratings.counts, count_keys(ratings.indices, n_items)
        self._totals, values = self._sums(weights), values - self.centre
        squares = float((weights * values * values).sum())
        self.spread = spread or spread_of(squares, self.weight, self.centre)
        self.sums = self._sums(weights * values / self.spread)
        self.squares = squares / self.spread**2

    @property
    def totals(self) -> tuple[Array, Array]:
        return self._totals

    def product(self, side: int, by_column: Array) -> Array:
        return (self._matrix if side == USERS else self._matrix.T) @ by_column

    def solve(
        self,
        side: int,
        own: Embeddings,
        other: Embeddings,
        ridge: Ridge,
        factors: int,
        solver: RowSolver,
    ) -> tuple[float, float]:
        weights = self.weights if side == USERS else self._weights_by_item
        return solve_rows(self.rows(side), own, other, ridge, factors, solver, weights)

    def holdout(self, share: float, seed: int) -> tuple[LocalTraining, LocalTraining]:
        held = is_held_out(self.ratings.owners(), self.ratings.indices, share, seed)
        rest, part = (
            WeightedTraining(
                rows, self.weights[kept], len(self.counts[ITEMS]), self.centre, self.spread
            )
            for rows, kept in zip(taken_apart(self.ratings, held), (~held, held), strict=True)
        )
        return rest, part

    def _sums(self, by_entry: Array) -> tuple[Array, Array]:
        by_item = np.bincount(self.ratings.indices, by_entry, len(self.counts[ITEMS]))
        return total_weights(self.ratings, by_entry), by_item

    @cached_property
    def _matrix(self) -> Any:
        shape = Interactions(self.ratings.indptr, self.ratings.indices, len(self.counts[ITEMS]))
        return shape.matrix(self.weights.astype(np.float64))

    @cached_property
    def _weights_by_item(self) -> Array:
        return transpose(self.ratings.with_data(self.weights), len(self.counts[ITEMS])).data


def _squared_error(rows: CSR, own: Embeddings, other: Embeddings, weights: Array | None) -> float:
    if weights is None:
        return float(squared_errors(rows, own, other).sum())
    squared_errors(rows, own, other, residuals := np.empty(len(weights), f32))
    return float((weights * residuals * residuals).sum(dtype=np.float64))


def taken_apart(rows: CSR, held: Array) -> tuple[CSR, CSR]:
    """The entries that a mask does not mark, and those that it does."""
    indptr, indices, values = rows
    held_indptr, rest = np.searchsorted(np.flatnonzero(held), indptr), ~held
    return (
        CSR(indptr - held_indptr, indices[rest], values[rest]),
        CSR(held_indptr, indices[held], values[held]),
    )


def spread_of(squares: float, n: float, centre: float) -> float:
    """The standard deviation, or 1 for ratings that are all the same."""
    spread = float(np.sqrt(squares / n))
    return spread if spread > 1e-12 * abs(centre) else 1.0


def standardise(rows: CSR, centre: float, spread: float) -> CSR:
    values = np.empty(len(rows.data), f32)
    for first in range(0, len(values), CHUNK):
        centred = np.subtract(rows.data[first : first + CHUNK], centre, dtype=np.float64)
        np.multiply(centred, 1 / spread, out=values[first : first + CHUNK], casting="same_kind")
    return rows.with_data(values)


def solve_rows(
    rows: CSR,
    own: Embeddings,
    other: Embeddings,
    ridge: Ridge,
    factors: int,
    solver: RowSolver,
    weights: Array | None = None,
) -> tuple[float, float]:
    """Half an ALS iteration.

    Changes `own` in place. Returns the squared error afterwards, and the penalty on its factors.
    """
    if solver.nonnegative:
        sweeps = solver.steps or MOST_SWEEPS
        error = float(solve_nonnegative(rows, other, ridge, factors, own, weights, sweeps).sum())
    elif solver.steps is not None:
        error = float(improve_rows(rows, other, ridge, solver.steps, own, weights).sum())
    else:
        own.factors[:], own.bias[:] = 0, 0
        solve_exactly(rows, other, ridge, factors, own, entry_weights=weights)
        error = _squared_error(rows, own, other, weights) if solver.measures else 0.0
    return error, penalty(own, ridge._replace(bias=ridge.bias[:0]))


def is_held_out(users: Array, items: Array, share: float, seed: int) -> Array:
    """A random choice of pairs that depends on their row numbers and the seed alone."""
    held = np.empty(len(users), np.bool_)
    for first in range(0, len(users), CHUNK):
        part = slice(first, first + CHUNK)
        mixed = users[part].astype(np.uint32) * np.uint32(0x9E3779B1) + np.uint32(seed)
        for multiplier in 0x85EBCA6B, 0xC2B2AE35, 0x27D4EB2F:
            mixed ^= (mixed >> 15) + items[part].astype(np.uint32, copy=False)
            mixed *= np.uint32(multiplier)
        held[part] = mixed < share * 2**32
    return held

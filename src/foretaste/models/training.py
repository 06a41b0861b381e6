"""Standardised training ratings, and the few operations on them that the fitting loops need."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.fitted.scorer import ITEMS, USERS
from foretaste.kernels.conjugate import improve_rows
from foretaste.kernels.csr import CSR, transpose
from foretaste.kernels.embeddings import Embeddings, Ridge, penalty, squared_errors
from foretaste.kernels.exact import solve_exactly
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.sums import moments, sum_owners, sum_partners

CHUNK = 1 << 20  # entries handled at a time where a whole copy would be large


class Training(ABC):
    """Ratings as (rating − centre) / spread, wherever they are held."""

    centre: float
    spread: float
    counts: tuple[Array, Array]  # ratings of each user and of each item
    sums: tuple[Array, Array]  # likewise, their standardised values summed
    squares: float

    @cached_property
    def n(self) -> int:
        return int(self.counts[USERS].sum())

    @abstractmethod
    def partner_sums(self, side: int, by_partner: Array) -> Array:
        """For each row of the side, the sum of a number over its partners."""

    @abstractmethod
    def solve(
        self,
        side: int,
        own: Embeddings,
        other: Embeddings,
        ridge: Ridge,
        factors: int,
        steps: int | None,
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
    def holdout(self, share: float, seed: int) -> tuple["Training", "Training"]:
        """The rest and the part that `is_held_out` marks, with the same rows, centre and spread."""


class LocalTraining(Training):
    """Ratings in this process's memory."""

    def __init__(
        self,
        ratings: CSR,
        n_items: int,
        centre: float | None = None,
        spread: float | None = None,
    ) -> None:
        self.ratings = ratings
        self.centre = float(ratings.data.mean(dtype=np.float64)) if centre is None else centre
        user_sums, item_sums, item_counts, squares = moments(ratings, n_items, self.centre)
        self.spread = spread or spread_of(squares, len(ratings.data), self.centre)
        self.counts = ratings.counts, item_counts
        self.sums = user_sums / self.spread, item_sums / self.spread
        self.squares = squares / self.spread**2

    @classmethod
    def of(cls, ratings: Interactions, centre: float | None = None) -> "LocalTraining":
        return cls(ratings.csr(ratings.ratings), ratings.n_items, centre)

    @cached_property
    def by_user(self) -> CSR:
        return standardise(self.ratings, self.centre, self.spread)

    @cached_property
    def by_item(self) -> CSR:
        return transpose(self.by_user, len(self.counts[ITEMS]))

    def rows(self, side: int) -> CSR:
        return self.by_user if side == USERS else self.by_item

    def partner_sums(self, side: int, by_partner: Array) -> Array:
        if side == USERS:
            return sum_partners(self.ratings, by_partner)
        return sum_owners(self.ratings, by_partner, len(self.counts[ITEMS]))

    def solve(
        self,
        side: int,
        own: Embeddings,
        other: Embeddings,
        ridge: Ridge,
        factors: int,
        steps: int | None,
    ) -> tuple[float, float]:
        return solve_rows(self.rows(side), own, other, ridge, factors, steps)

    def fetch(self, side: int, own: Embeddings) -> None:
        pass

    def squared_error(self, users: Embeddings, items: Embeddings) -> float:
        return float(squared_errors(self.by_user, users, items).sum())

    def holdout(self, share: float, seed: int) -> tuple["LocalTraining", "LocalTraining"]:
        held = is_held_out(self.ratings.owners(), self.ratings.indices, share, seed)
        rest, part = (
            LocalTraining(rows, len(self.counts[ITEMS]), self.centre, self.spread)
            for rows in taken_apart(self.ratings, held)
        )
        return rest, part


def taken_apart(rows: CSR, held: Array) -> tuple[CSR, CSR]:
    """The entries that a mask does not mark, and those that it does."""
    starts, partners, values = rows
    held_starts, rest = np.searchsorted(np.flatnonzero(held), starts), ~held
    return (
        CSR(starts - held_starts, partners[rest], values[rest]),
        CSR(held_starts, partners[held], values[held]),
    )


def spread_of(squares: float, n: int, centre: float) -> float:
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
    rows: CSR, own: Embeddings, other: Embeddings, ridge: Ridge, factors: int, steps: int | None
) -> tuple[float, float]:
    """Half an ALS iteration, by `steps` of conjugate gradients or else exactly.

    Changes `own` in place. Returns the squared error afterwards, and the penalty on its factors.
    """
    if steps is not None:
        errors = improve_rows(rows, other, ridge, steps, own)
    else:
        own.factors[:], own.bias[:] = 0, 0
        solve_exactly(rows, other, ridge, factors, own)
        errors = squared_errors(rows, own, other)
    return float(errors.sum()), penalty(own, ridge._replace(bias=ridge.bias[:0]))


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

"""What a fitted model must be able to do, on row numbers. Row −1 is an id that it never saw."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from foretaste.fitted.archive import Archive
from foretaste.kernels.answers import Noise
from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array

if TYPE_CHECKING:
    from foretaste.fitted.factor_scorer import FactorScorer

# Pairs of things, such as a model's two sides, are indexed with these.
USERS, ITEMS = 0, 1


class Part(NamedTuple):
    """One line of an explanation."""

    term: str
    contribution: float
    side: int | None = None  # with `row`, the user or item that it speaks of
    row: int | None = None
    rating: float | None = None
    weight: float | None = None


class Revision(NamedTuple):
    """A change of ids and ratings. Everything is in the new numbering."""

    sources: tuple[Array, Array]  # for each side, each row's old number, or −1 if it is new
    touched: tuple[Array, Array]  # for each side, the rows that have new ratings
    before: CSR | None  # the ratings by user, if the model holds them
    after: CSR | None


class Scorer(ABC):
    @property
    def noise_model(self) -> Noise | None:
        """How ratings spread around their predictions, if the model has intervals."""
        return None

    @property
    @abstractmethod
    def form(self) -> "FactorScorer":
        """The mean, biases and factors: the whole model, or else what it falls back on."""

    @abstractmethod
    def score(self, users: Array, items: Array, times: Array | None = None) -> tuple[Array, Array]:
        """Unclipped predictions for int32 rows, and the places of those that had no neighbours."""

    def score_one(self, user: int, item: int) -> float:
        return float(self.score(np.array([user], np.int32), np.array([item], np.int32))[0][0])

    def cut_below(self, rating: float) -> float:
        """The point on the continuous scale from which ratings come out as this one or higher."""
        return rating

    @abstractmethod
    def parts(self, user: int, item: int, history: CSR) -> list[Part]:
        """Terms that sum to the unclipped prediction. `history` is the user's one row."""

    @abstractmethod
    def similarities(self, side: int, row: int, counts: Array) -> Array | None:
        """A row's similarity to every row of its side, if the model has a notion of its own."""

    @abstractmethod
    def newcomer(self, history: CSR) -> Self:
        """The same model with one user, row 0, who gave these ratings."""

    @abstractmethod
    def revised(self, revision: Revision) -> Self: ...

    @abstractmethod
    def store(self, archive: Archive) -> None: ...

"""What a fitted rating model must be able to do, on row numbers."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np
import polars as pl

from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS, SIDE_NAMES, USERS, BySide, TrainingData
from foretaste.errors import ForetasteError
from foretaste.fitted.likelihood import Likelihood
from foretaste.fitted.sql import Sql
from foretaste.fitted.stored import Storable
from foretaste.fitted.top import top_by_matrix
from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array

NOWHERE = np.empty(0, np.int64)
MOST_EXPORTED_PAIRS = 20_000_000


class Term(NamedTuple):
    """One line of an explanation."""

    term: str
    contribution: float
    side: int | None = None  # with `row`, the user or item that it speaks of
    row: int | None = None
    rating: float | None = None
    weight: float | None = None


class Revision(NamedTuple):
    """A change of ids, ratings, events or attributes. Everything is in the new numbering."""

    sources: BySide  # each row's old number, or −1 if it is new or must start afresh
    touched: BySide  # the rising rows that have new ratings or events
    before: TrainingData  # on a forget, the same as `after`
    after: TrainingData
    forgets: bool = False  # if so, rebuild or drop tables that were derived from who had what

    def keeps_rows(self, side: int, n_before: int) -> bool:
        """Whether the side has the rows that it had, so that its tables need no copy."""
        sources = self.sources[side]
        return len(sources) == n_before and bool((sources == np.arange(n_before)).all())


class Factorization(Protocol):
    """A mean, biases and factors. Arrays end with the row for unknown ids."""

    @property
    def mean(self) -> float: ...

    def bias(self, side: int) -> Array: ...

    def vectors(self, side: int) -> Array: ...

    def score(self, users: Array, items: Array) -> Array: ...


class Scorer(Storable, ABC):
    """Only `score` is required. Rows are int32, and −1 is an id that the model has not seen."""

    is_quick: ClassVar[bool] = False  # whether a pair takes well under a microsecond

    @abstractmethod
    def score(self, users: Array, items: Array) -> Array:
        """Unclipped float64 predictions, or the latent scores of a likelihood with a link."""

    def score_at(self, users: Array, items: Array, times: Array | None) -> tuple[Array, Array]:
        """The scores at the given Unix times, and the places of those that had no neighbours."""
        return np.ascontiguousarray(self.score(users, items), np.float64), NOWHERE

    def score_one(self, user: int, item: int) -> float:
        return float(self.score(np.array([user], np.int32), np.array([item], np.int32))[0])

    @property
    def likelihood(self) -> Likelihood | None:
        """How ratings are distributed, if the model has intervals and probabilities."""
        return None

    @property
    def factorization(self) -> Factorization | None:
        """The model's mean, biases and factors, or else those of the model it falls back on."""
        return None

    @property
    def plain_formula(self) -> tuple | None:
        """The `Formula` that gives every score, if one does. Kernels can then compute them."""
        return None

    def top(
        self, users: Array, eligible: Array, excluded: CSR, n: int, order: Array
    ) -> tuple[Array, Array]:
        """Each user's n items of highest score, in the manner of `FittedRanker.top`.

        `order` lists every item. Of two equal scores, the earlier in it wins.
        """
        items = np.arange(len(eligible), dtype=np.int32)

        def scores(block: Array) -> Array:
            pairs = users[block].repeat(len(items)), np.tile(items, len(block))
            return self.score(*pairs).reshape(len(block), -1)

        return top_by_matrix(scores, eligible, excluded, n, order)

    def terms(self, user: int, item: int, history: Interactions) -> list[Term]:
        """Terms that sum to the score. `history` is one row: the user's ratings and events."""
        return [Term("remainder", self.score_one(user, item))]

    def similarities(self, side: int, row: int, counts: Array) -> Array | None:
        """A row's similarity to every row of its side, or `None` to use Pearson's."""
        return None

    def fold_in(self, history: Interactions) -> Self | None:
        """The same model for new users, a row for each of these histories, or `None` to refit."""
        return None

    def revised(self, revision: Revision) -> Self | None:
        """The model after `update` or `forget`, or `None` to refit."""
        return None

    def prepare(self) -> None:
        """Build now what later questions would otherwise wait for."""

    def sql(self, shape: tuple[int, int]) -> Sql:
        """The score in SQL. By default it is looked up in a table of every pair's."""
        if shape[USERS] * shape[ITEMS] > MOST_EXPORTED_PAIRS:
            raise ForetasteError(
                f"{type(self).__name__} has no formula in SQL, and more than "
                f"{MOST_EXPORTED_PAIRS:,} pairs are too many to list. Give it a method sql."
            )
        users, items = (np.append(np.arange(n), -1).astype(np.int32) for n in shape)
        pairs = users.repeat(len(items)), np.tile(items, len(users))
        keys = {f"{name}_row": rows for name, rows in zip(SIDE_NAMES, pairs, strict=True)}
        return Sql(
            "s.score",
            ({"user_row": users}, {"item_row": items}),
            tables={"pair_scores": pl.DataFrame({**keys, "score": self.score(*pairs)})},
            joins="JOIN pair_scores s ON s.user_row = u.user_row AND s.item_row = i.item_row",
        )

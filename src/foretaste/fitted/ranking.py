"""What a fitted ranker must be able to do, on row numbers, and what it is given."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import polars as pl

from foretaste.data.attributes import Attributes
from foretaste.data.interactions import Interactions
from foretaste.fitted.archive import Archive
from foretaste.fitted.scorer import Revision
from foretaste.fitted.stored import Storable
from foretaste.fitted.top import blocks, top_by_matrix
from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array
from foretaste.kernels.top import Weighting

# The table row of an item that fewer users had can be traced to them, so a file saved without
# ratings leaves it out. Five is the usual least cell size in published statistics.
FEWEST_TO_HIDE_AMONG = 5


class Preferences(Protocol):
    """A rating model's view of some people. Methods take int32 pairs of a person and an item."""

    def predict(self, people: Array, items: Array) -> Array:
        """The expected ratings."""

    def chance_high(self, people: Array, items: Array) -> Array:
        """The chance of a rating above the mean of the training ratings."""

    def take(self, people: Array) -> Preferences:
        """The view of some of these people."""

    def fold_in(self, history: Interactions) -> Preferences:
        """The view of new people, one for each row, who are known by these entries alone."""


class RankerData(NamedTuple):
    """What a ranker learns from, and what it is given again when it is revised or restored."""

    interactions: Interactions  # has no entries if the model was saved without them
    item_counts: Array  # the users who had each item, known even then
    item_table: pl.DataFrame | None = None  # attributes by item row, null where unknown
    user_table: pl.DataFrame | None = None
    preferences: Preferences | None = None  # inside a rating model; its people are the user rows
    item_attributes: Attributes | None = None  # what `item_table` was taken from
    carried: Any = None  # after an update, what the last fit's `carried_over` gave


class People(NamedTuple):
    """Those to be ranked for. Person p is row p of each field."""

    history: Interactions  # a newcomer's has `order` and no `times`
    rows: Array  # int32 user rows, or −1 for someone who is not among the model's users
    preferences: Preferences | None = None

    def take(self, people: Array) -> People:
        preferences = self.preferences and self.preferences.take(people)
        return People(self.history.take(people), self.rows[people], preferences)


class FittedRanker(Storable, ABC):
    """Only `scores` is required. The other methods are there to be made faster or richer.

    A person's score for an item must not depend on who or what else is asked about.
    """

    # If false, a rating model scales the scores by its chance of a high rating.
    uses_preferences: ClassVar[bool] = False
    # If true, `contributions` only estimates `falls`, which then orders the first few reasons.
    estimates_falls: ClassVar[bool] = False
    # If true, its lists come from `top_items`, and it has `top_weighted`.
    scans: ClassVar[bool] = False

    @abstractmethod
    def scores(self, people: People) -> Array:
        """A finite score for every person and item, as a matrix. Higher is better."""

    def score(self, people: People, persons: Array, items: Array) -> Array:
        """The float64 scores of int32 pairs, which come sorted by person."""
        out = np.empty(len(items))
        for block in blocks(np.arange(len(people.rows)), people.history.n_items):
            span = slice(*np.searchsorted(persons, [block[0], block[-1] + 1]))
            out[span] = self.scores(people.take(block))[persons[span] - block[0], items[span]]
        return out

    def top(self, people: People, eligible: Array, excluded: CSR, n: int) -> tuple[Array, Array]:
        """Each person's n best items (int32, filled up with −1) and their float64 scores.

        `eligible` is a mask over the items. Row p of `excluded` has the items that person p must
        not get, which need not be those of their history.
        """
        return top_by_matrix(lambda block: self.scores(people.take(block)), eligible, excluded, n)

    def top_weighted(
        self, people: People, eligible: Array, excluded: CSR, n: int, weighting: Weighting
    ) -> tuple[Array, Array]:
        """`top` under a weighting, for a ranker that `scans`. It saves rescoring."""
        raise NotImplementedError

    def top_scaled(
        self, people: People, eligible: Array, excluded: CSR, n: int, scales: Array
    ) -> tuple[Array, Array]:
        """`top` after each item's scores are `scaled_down` by its factor, which is at most 1."""

        def scaled(block: Array) -> Array:
            scores = self.scores(people.take(block))
            return scores * np.where(scores > 0, scales, 2 - scales)

        return top_by_matrix(scaled, eligible, excluded, n)

    def contributions(self, history: Interactions, items: Array) -> Array:
        """For one person, by item and by entry: how much the entry lifts the item.

        By default this is the fall in the score when the entry is left out.
        """
        return self.falls(history, items, np.arange(len(history)))

    def falls(self, history: Interactions, items: Array, entries: Array) -> Array:
        """For one person, by item and by given entry: how far the score falls without the entry."""
        n, falls = len(history), np.zeros((len(items), len(entries)))
        for block in blocks(np.arange(len(entries)), n):
            # A copy of the history for each entry, which it lacks, and then a whole one.
            copies = history.take(np.zeros(len(block) + 1, np.int64))
            copies = copies.where((np.arange(n) != np.append(entries[block], -1)[:, None]).ravel())
            persons = np.arange(copies.n_users, dtype=np.int32)
            people = People(copies, np.full_like(persons, -1))
            scores = self.score(people, persons.repeat(len(items)), np.tile(items, len(persons)))
            scores = scores.reshape(len(persons), -1)
            falls[:, block] = (scores[-1] - scores[:-1]).T
        return falls

    def item_vectors(self) -> Array | None:
        """A row for each item, whose direction tells `diversity` which items are alike."""
        return None

    def similarities(self, item: int) -> Array | None:
        """The item's similarity to every item, with 0 for no link, or `None` to use the cosine."""
        return None

    def revised(self, revision: Revision, data: RankerData) -> Self | None:
        """This ranker after a small update, cheaply, or `None` to have it learned again.

        After `forget` or a large update it is always learned again, unless the model was saved
        without its interactions. Then this is called, and must drop the rows that are gone.
        """
        return None

    def carried_over(self) -> Any:
        """Anything that can save time when this ranker is learned again after an update."""
        return None

    def tables(self, data: RankerData) -> dict[str, pl.DataFrame]:
        """Tables for `export`. Row numbers in columns `user`, `item` and `neighbor` become ids."""
        return {}

    def facts(self) -> dict[str, Any]:
        """JSON values for `inspect`."""
        return {}


class RankerLearner(Protocol):
    """An unfitted ranker."""

    name: ClassVar[str]

    @property
    def spec(self) -> str: ...

    @property
    def uses_attributes(self) -> bool: ...

    def get_params(self) -> dict[str, Any]: ...

    def learn(self, data: RankerData) -> FittedRanker: ...

    def restore(self, archive: Archive, data: RankerData) -> FittedRanker: ...

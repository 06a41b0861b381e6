"""All that a model or a ranker learns from: ratings, events and attributes, on one set of rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foretaste.data.attributes import Attributes
from foretaste.data.events import Events
from foretaste.data.ids import UNKNOWN, Ids
from foretaste.data.interactions import Interactions
from foretaste.data.merging import combined
from foretaste.data.ratings import Ratings
from foretaste.kernels.jit import Array

# Pairs of things, such as a model's two sides, are indexed with these.
USERS, ITEMS = 0, 1
SIDE_NAMES = "user", "item"

BySide = tuple[Array, Array]
Described = tuple[Attributes | None, Attributes | None]


class Counts(NamedTuple):
    """For each user and for each item, its number of ratings, and of interactions of any kind."""

    ratings: BySide
    interactions: BySide


@dataclass(frozen=True, eq=False)
class TrainingData:
    """A row may have no rating: an id may be known from events or from attributes alone."""

    ids: tuple[Ids, Ids]
    ratings: Interactions  # every entry is rated; a weight is a number of observations
    events: Interactions  # no entry is rated; a pair may also be among the ratings
    scale: tuple[float, float] | None = None
    attributes: Described = (None, None)  # with ids of their own
    kept_counts: Counts | None = None  # all that is left of entries that are not held
    facts: dict[str, Any] = field(default_factory=dict)  # a fit adds JSON values for `inspect`

    @classmethod
    def blank(
        cls, ids: tuple[Ids, Ids], scale: tuple[float, float] | None = None, **rest: Any
    ) -> TrainingData:
        nothing = Interactions.empty(len(ids[USERS]), len(ids[ITEMS]))
        return cls(ids, nothing.rated(), nothing, scale, **rest)

    @classmethod
    def of(cls, ratings: Ratings | None, events: Events | None = None) -> TrainingData:
        """At least one of the two is given."""
        logs = [log for log in (events, None if ratings is None else ratings.unrated) if log]
        events = Events.joined(logs) if logs else None
        if ratings is None:
            assert events is not None
            return replace(cls.blank((events.users, events.items)), events=_of_events(events))
        weights = (
            None if ratings.weights is None or (ratings.weights == 1).all() else ratings.weights
        )
        rows, columns = ratings.by_user, (weights, ratings.times, ratings.order)
        rated = Interactions(rows.indptr, rows.indices, ratings.n_items, rows.data, *columns)
        nothing = Interactions.empty(*rated.shape)
        data = cls((ratings.users, ratings.items), rated, nothing, ratings.scale)
        if events is None:
            return data
        data, _, (users, items) = data.joined((events.users, events.items))
        return replace(data, events=_of_events(events).renumbered(users, items, data.shape))

    @property
    def shape(self) -> tuple[int, int]:
        return self.ratings.shape

    @property
    def is_held(self) -> bool:
        """False if the ratings and events were left out of the model's file."""
        return self.kept_counts is None

    @cached_property
    def interactions(self) -> Interactions:
        """The ratings and the events as one."""
        return combined(self.ratings, self.events) if len(self.events) else self.ratings

    @cached_property
    def counts(self) -> Counts:
        if self.kept_counts is not None:
            return self.kept_counts
        rated, had = self.ratings, self.interactions
        return Counts((rated.counts, rated.item_counts), (had.counts, had.item_counts))

    @property
    def sizes(self) -> tuple[int, int]:
        """The number of ratings, and of pairs that have an event and no rating."""
        rated, had = (int(counts[USERS].sum()) for counts in self.counts)
        return rated, had - rated

    def table(self, side: int) -> pl.DataFrame | None:
        """The side's attributes with a line for each row, null where nothing is known."""
        if (attributes := self.attributes[side]) is None or not attributes.table.width:
            return None
        lines = pl.Series(attributes.ids.rows(self.ids[side].values))
        return attributes.table.select(pl.all().gather(lines.replace(UNKNOWN, None)))

    def described(self, attributes: Described) -> TrainingData:
        is_same = all(new is old for new, old in zip(attributes, self.attributes, strict=True))
        return self if is_same else replace(self, attributes=attributes)

    def without_entries(self, counts: Counts | None = None) -> TrainingData:
        return self.blank(
            self.ids, self.scale, attributes=self.attributes, kept_counts=counts or self.counts
        )

    def joined(self, others: tuple[Ids | None, Ids | None]) -> tuple[TrainingData, BySide, BySide]:
        """This data with rows for more ids. Also the new rows of its own ids, and of the others."""
        (users, own_users, other_users), (items, own_items, other_items) = (
            _joined(own, own if other is None else other)
            for own, other in zip(self.ids, others, strict=True)
        )
        own = own_users, own_items
        is_same = users is self.ids[USERS] and items is self.ids[ITEMS]
        return (
            self if is_same else self.renumbered((users, items), own),
            own,
            (other_users, other_items),
        )

    def renumbered(self, ids: tuple[Ids, Ids], rows: BySide) -> TrainingData:
        """`rows` has each row's number among the given ids, or −1 to drop one without entries."""
        shape = len(ids[USERS]), len(ids[ITEMS])
        counts = self.kept_counts and Counts(
            *(
                (_moved(users, rows[USERS], shape[USERS]), _moved(items, rows[ITEMS], shape[ITEMS]))
                for users, items in self.kept_counts
            )
        )
        ratings, events = (each.renumbered(*rows, shape) for each in (self.ratings, self.events))
        return replace(self, ids=ids, ratings=ratings, events=events, kept_counts=counts)

    def with_described_ids(self) -> tuple[TrainingData, BySide]:
        """With a row for every id that has attributes. Also the new number of each old row."""
        users, items = (a.ids if a and a.table.width else None for a in self.attributes)
        return self.joined((users, items))[:2]


def rows_among(kept: Array) -> Array:
    """Each row's number among those that a mask marks, or −1 if it is not marked."""
    return np.where(kept, np.cumsum(kept) - 1, UNKNOWN)


def inverse(rows: Array, n: int) -> Array:
    """From each old row's new number to each of n new rows' old one. Both have −1 for none."""
    return _moved(np.arange(1, len(rows) + 1), rows, n) - 1


def _moved(values: Array, rows: Array, n: int) -> Array:
    out = np.zeros(n, values.dtype)
    out[rows[rows != UNKNOWN]] = values[rows != UNKNOWN]
    return out


def _joined(own: Ids, other: Ids) -> tuple[Ids, Array, Array]:
    """The union, and the rows of both in it.

    Ids are matched before the union is taken: `1.0` finds the integer 1, but not the text `1`.
    """
    own_rows = np.arange(len(own), dtype=np.int32)
    if other is own:
        return own, own_rows, own_rows
    matches = own.rows(other.values)
    if UNKNOWN not in matches:
        return own, own_rows, matches
    union = own.union(other)
    own_rows = union.rows(own.values)
    return (
        union,
        own_rows,
        np.where(matches == UNKNOWN, union.rows(other.values), own_rows[matches]),
    )


def _of_events(events: Events) -> Interactions:
    rows = events.by_user
    return Interactions.from_pairs(
        rows.owners(),
        rows.indices,
        (events.n_users, events.n_items),
        weights=rows.data if events.weighted else None,
        times=events.times,
        order=events.order,
    )

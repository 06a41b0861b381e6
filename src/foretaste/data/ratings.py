"""The immutable table of ratings that every model learns from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.data.blocks import gather
from foretaste.data.entries import Entries
from foretaste.data.events import Events
from foretaste.data.ids import UNKNOWN, Ids
from foretaste.data.report import Report
from foretaste.data.sorting import narrowed, pair_keys, sort_pairs
from foretaste.data.splits import Mask, Plan
from foretaste.kernels.csr import CSR


@dataclass(frozen=True, eq=False, repr=False)
class Ratings(Entries):
    """Ratings of items by users, each pair at most once. `read_ratings` makes them."""

    users: Ids
    items: Ids
    by_user: CSR  # values are float32 where that is exact, and float64 otherwise
    scale: tuple[float, float]
    times: NDArray[np.int64] | None = None
    positions: NDArray[np.uint32] | None = None
    report: Report | None = None
    weights: NDArray[np.float32] | None = None  # above 0
    order: NDArray[np.float64] | None = None
    unrated: Events | None = None  # rows that are only events; they have ids of their own

    noun = "rating"
    _per_entry = (*Entries._per_entry, "weights")

    @classmethod
    def from_rows(
        cls,
        users: Ids,
        items: Ids,
        user_rows: NDArray[Any],
        item_rows: NDArray[Any],
        values: NDArray[Any],
        scale: tuple[float, float],
        times: NDArray[np.int64] | None = None,
        weights: NDArray[np.float32] | None = None,
        order: NDArray[np.float64] | None = None,
    ) -> Ratings:
        """Sort distinct pairs, given as 32-bit row numbers."""
        keys = pair_keys(user_rows, item_rows, len(items))
        indptr, indices, positions, _ = sort_pairs(keys, len(users), len(items))
        rows = CSR(indptr, indices, gather(narrowed(values), positions))
        times, weights, order = (
            None if column is None else gather(column, positions)
            for column in (times, weights, order)
        )
        return cls(users, items, rows, scale, times, positions, None, weights, order)

    def __repr__(self) -> str:
        unrated = "" if self.unrated is None else f", {len(self.unrated):,} unrated events"
        return (
            f"<Ratings: {len(self):,} ratings, {self.n_users:,} users, {self.n_items:,} items, "
            f"scale {self.scale[0]:g} to {self.scale[1]:g}{unrated}>"
        )

    def to_frame(self) -> pl.DataFrame:
        """The columns user, item, rating and, if known, time, order and weight, in input order.

        Times are Unix seconds. Unrated events are in `unrated`, not here.
        """
        return self._frame(
            rating=self.by_user.data, time=self.times, order=self.order, weight=self.weights
        )

    def to_events(self) -> Events:
        """Every rating as an event, together with the unrated ones."""
        weighted = self.weights is not None
        rows = self.by_user.with_data(
            np.ones(len(self), np.float32) if self.weights is None else self.weights
        )
        rated = Events(
            self.users, self.items, rows, self.times, self.order, self.positions, None, weighted
        )
        return rated if self.unrated is None else Events.joined([rated, self.unrated])

    def with_events(self, *logs: Events | None) -> Ratings:
        """With these among its unrated events."""
        given = [log for log in (self.unrated, *logs) if log is not None]
        return replace(self, unrated=Events.joined(given)) if given else self

    def parted(self, test: Mask, plan: Plan | None = None) -> tuple[Ratings, Ratings]:
        """Unrated events train, except those that give away a test pair or come after the cut."""
        train_part, test_part = super().parted(test, plan)
        if (events := self.unrated) is None:
            return train_part, test_part
        users = test_part.users.rows(events.users.values).repeat(events.by_user.counts)
        items = test_part.items.rows(events.items.values)[events.by_user.indices]
        rows = test_part.by_user
        tested = pair_keys(rows.owners(), rows.indices, test_part.n_items)
        held = (users != UNKNOWN) & (items != UNKNOWN)
        held[held] = np.isin(pair_keys(users[held], items[held], test_part.n_items), tested)
        if plan and plan.kind == "time" and events.times is not None:
            assert test_part.times is not None
            held |= events.times >= (test_part.times.min() if plan.at is None else plan.at)
        elif plan and plan.kind == "last":
            name = "order" if self.times is None else "times"
            if (clock := getattr(events, name)) is not None:
                firsts = np.minimum.reduceat(getattr(test_part, name), rows.indptr[:-1])
                held |= (users != UNKNOWN) & (clock > firsts[users])
        return (
            replace(train_part, unrated=None if held.all() else events.subset(~held)),
            replace(test_part, unrated=events.subset(held) if held.any() else None),
        )

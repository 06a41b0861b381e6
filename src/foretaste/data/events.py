"""The immutable table of who had what: views, plays or purchases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.data.blocks import gather
from foretaste.data.entries import Entries
from foretaste.data.ids import Ids
from foretaste.data.report import Report
from foretaste.data.sorting import pair_keys, sort_pairs
from foretaste.errors import counted
from foretaste.kernels.csr import CSR


@dataclass(frozen=True, eq=False, repr=False)
class Events(Entries):
    """Occasions on which a user had an item. Pairs may repeat. `read_events` makes them."""

    users: Ids
    items: Ids
    by_user: CSR  # holds float32 weights; the repeats of a pair are in order of time
    times: NDArray[np.int64] | None = None
    order: NDArray[np.float64] | None = None
    positions: NDArray[np.uint32] | None = None
    report: Report | None = None
    weighted: bool = False  # if not, every weight is 1

    noun = "event"

    @classmethod
    def from_rows(
        cls,
        users: Ids,
        items: Ids,
        user_rows: NDArray[Any],
        item_rows: NDArray[Any],
        weights: NDArray[Any] | None = None,
        times: NDArray[np.int64] | None = None,
        order: NDArray[np.float64] | None = None,
    ) -> Events:
        """Sort events, given as 32-bit row numbers."""
        keys = pair_keys(user_rows, item_rows, len(items))
        indptr, indices, positions, repeats = sort_pairs(keys, len(users), len(items))
        ties = [column for column in (weights, order, times) if column is not None]
        if len(repeats) and ties:
            positions = np.arange(len(indices), dtype=np.uint32) if positions is None else positions
            _sort_repeats(positions, repeats, ties)
        weights, times, order = (
            None if column is None else gather(column, positions)
            for column in (weights, times, order)
        )
        data = np.ones(len(indices), np.float32) if weights is None else weights
        rows = CSR(indptr, indices, data.astype(np.float32, copy=False))
        return cls(users, items, rows, times, order, positions, weighted=weights is not None)

    @classmethod
    def joined(cls, parts: Sequence[Events]) -> Events:
        """All the events of several tables. Times and order stay if every table has them."""
        if len(parts) == 1:
            return parts[0]
        users = reduce(Ids.union, (part.users for part in parts))
        items = reduce(Ids.union, (part.items for part in parts))

        def column(pieces: list[Any]) -> Any:
            return None if any(piece is None for piece in pieces) else np.concatenate(pieces)

        events = cls.from_rows(
            users,
            items,
            column([users.rows(p.users.values).repeat(p.by_user.counts) for p in parts]),
            column([items.rows(p.items.values)[p.by_user.indices] for p in parts]),
            column([p.by_user.data for p in parts]) if any(p.weighted for p in parts) else None,
            column([p.times for p in parts]),
            column([p.order for p in parts]),
        )
        return replace(events, positions=None)

    def __repr__(self) -> str:
        counts = (len(self), "event"), (self.n_users, "user"), (self.n_items, "item")
        return f"<Events: {', '.join(counted(*count) for count in counts)}>"

    def to_frame(self) -> pl.DataFrame:
        """The columns user, item and, if known, time, order and weight, in input order."""
        weights = self.by_user.data if self.weighted else None
        return self._frame(time=self.times, order=self.order, weight=weights)


def _sort_repeats(
    positions: NDArray[np.uint32], repeats: NDArray[np.int64], keys: list[NDArray[Any]]
) -> None:
    """Put the entries of each repeated pair in order of `keys`, of which the last counts most."""
    follows = np.zeros(len(positions), bool)
    follows[repeats + 1] = True
    involved = follows.copy()
    involved[repeats] = True
    entries = np.flatnonzero(involved)
    rows, pairs = positions[entries], np.cumsum(~follows[entries])
    positions[entries] = rows[np.lexsort([*(key[rows] for key in keys), pairs])]

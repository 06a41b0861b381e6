"""Finding the pairs of one table of ratings or events in another."""

import numpy as np

from foretaste.data.entries import Entries
from foretaste.data.events import Events
from foretaste.data.ids import UNKNOWN
from foretaste.data.ratings import Ratings
from foretaste.kernels.jit import Array


def rows_in(table: Entries, other: Entries) -> tuple[Array, Array]:
    """The user and the item of each of the other's entries, as `table` numbers them."""
    users = table.users.rows(other.users.series("user"))
    items = table.items.rows(other.items.series("item"))
    return np.repeat(users, other.by_user.counts), items[other.by_user.indices]


def holds(table: Entries, users: Array, items: Array) -> Array:
    """Whether the table has each pair of rows."""
    keys, asked = _keys(table), users * np.int64(table.n_items) + items
    places = np.searchsorted(keys, asked).clip(max=len(keys) - 1)
    return (keys[places] == asked) & (items != UNKNOWN)


def shared_with(table: Entries, other: Entries) -> Array:
    """Marks the table's entries whose pair is in the other too."""
    return holds(other, *rows_in(other, table))


def who_had_what(table: Ratings | Events) -> Events:
    """Each pair once, whether it was rated or only had."""
    events = table.to_events() if isinstance(table, Ratings) else table
    is_first = np.diff(_keys(events), prepend=-1) != 0
    return events if is_first.all() else events.subset(is_first)


def _keys(table: Entries) -> Array:
    return table.by_user.owners() * np.int64(table.n_items) + table.by_user.indices

"""Two sets of interactions of one shape, made into one."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.kernels.csr import indptr_from
from foretaste.kernels.entries import locate
from foretaste.kernels.jit import Array, f32

Columns = dict[str, Array]
CLOCKS = "times", "order"


def with_newer_ratings(old: Interactions, new: Interactions) -> Interactions:
    """Where both have a pair, the later rating stands. Of two at once, the new one does."""
    return _merged(old, _as_update(old, new), _later)


def with_more_events(old: Interactions, new: Interactions) -> Interactions:
    return _merged(old, _as_update(old, new), _summed, is_counted=True)


def combined(ratings: Interactions, events: Interactions) -> Interactions:
    """Everything that users had. Entries that lack a time or an order count as the earliest."""
    return _merged(ratings, events, _summed, is_counted=True)


def _as_update(old: Interactions, new: Interactions) -> Interactions:
    """The new entries on the old ones' clocks. Those that lack a time count as the latest."""
    if not len(old):
        return new
    clocks: dict[str, Array | None] = {}
    for name in CLOCKS:
        if name not in old.columns:
            clocks[name] = None
        elif name not in new.columns:
            clocks[name] = np.full(len(new), old.columns[name].max() + (name == "order"))
    return replace(new, **clocks)  # type: ignore[arg-type]


def _later(old: Columns, new: Columns) -> Columns:
    is_later = np.ones(len(new["ratings"]), np.bool_)
    for name in reversed(CLOCKS):
        if name in old:
            is_later = np.where(new[name] == old[name], is_later, new[name] > old[name])
    return {name: np.where(is_later, new[name], old[name]) for name in old}


def _summed(old: Columns, new: Columns) -> Columns:
    return {name: (np.add if name == "weights" else np.fmax)(old[name], new[name]) for name in old}


def _merged(
    old: Interactions,
    new: Interactions,
    combine: Callable[[Columns, Columns], Columns],
    is_counted: bool = False,
) -> Interactions:
    """`combine` gives the columns of the pairs that both have."""
    if not len(old) or not len(new):
        return old if len(old) else new
    users = new.users()
    places, found = locate(old.indptr, old.indices, users, new.indices)
    names = {*old.columns, *new.columns} | ({"weights"} if is_counted and found.any() else set())
    olds = {name: _column(old, name, new) for name in names}
    news = {name: _column(new, name, old) for name in names}
    shared = combine(
        {name: olds[name][places[found]] for name in names},
        {name: news[name][found] for name in names},
    )
    added = ~found
    columns, moved = {}, (places + np.cumsum(added))[found]
    for name in names:
        column = olds[name].astype(np.result_type(olds[name], news[name]), copy=False)
        columns[name] = _inserted(column, places[added], news[name][added])
        columns[name][moved] = shared[name]
    indptr = old.indptr + indptr_from(np.bincount(users[added], minlength=old.n_users))
    indices = (
        _inserted(old.indices, places[added], new.indices[added]) if added.any() else old.indices
    )
    item_counts = old.item_counts + np.bincount(new.indices[added], minlength=old.n_items)
    return Interactions(indptr, indices, old.n_items, **columns).counted(item_counts)


def _inserted(column: Array, places: Array, values: Array) -> Array:
    """`np.insert` at rising places. For a few, copying the pieces between them is far quicker."""
    if 1000 * len(places) > len(column):
        return np.insert(column, places, values)
    pieces = np.split(column, places)
    pairs = zip(pieces, values.astype(column.dtype)[:, None], strict=False)
    return np.concatenate([*chain.from_iterable(pairs), pieces[-1]])


def _column(own: Interactions, name: str, other: Interactions) -> Array:
    """A column, or what stands in for it."""
    if name in own.columns:
        return own.columns[name]
    if name in CLOCKS:
        return np.full(len(own), other.columns[name].min())
    return np.full(len(own), 1 if name == "weights" else np.nan, f32)

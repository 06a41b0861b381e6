"""Which items may appear in a list: `allow` and `deny`, for all or by user, and `where`."""

from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foretaste.data.events import Events
from foretaste.data.ids import UNKNOWN, plain_id
from foretaste.data.ratings import Ratings
from foretaste.data.training import ITEMS, USERS
from foretaste.errors import ForetasteError
from foretaste.fitted.state import Audience, Fitted
from foretaste.kernels.csr import CSR, indptr_from
from foretaste.kernels.jit import Array
from foretaste.queries.conditions import item_columns
from foretaste.queries.predict import is_one
lazy from foretaste.io.reading import read_pairs
lazy from foretaste.io.table import NoRowsError

_ITEM_BITS = 32


class OwnItems(NamedTuple):
    """Some items for each user. Users whom the model lacks are numbered after its own."""

    keys: Array  # sorted `person_keys`
    others: dict[str, int]

    def of(self, audience: Audience) -> Array:
        """The sorted keys of pairs of a person in the audience and an item."""
        users = audience.rows.astype(np.int64)
        if self.others and len(unknown := np.flatnonzero(users == UNKNOWN)):
            ids = audience.ids.take(unknown).tolist()
            users[unknown] = [self.others.get(str(id), UNKNOWN) for id in ids]
        first, last = np.searchsorted(self.keys, [users << _ITEM_BITS, users + 1 << _ITEM_BITS])
        indptr = indptr_from(last - first)
        keys = self.keys[np.repeat(first - indptr[:-1], last - first) + np.arange(indptr[-1])]
        return person_keys(np.arange(len(users)).repeat(last - first), keys.astype(np.uint32))


class Candidates(NamedTuple):
    eligible: Array  # a mask over the items
    allowed: OwnItems | None = None
    denied: OwnItems | None = None

    @classmethod
    def of(cls, fitted: Fitted, eligible: Array, allow: Any, deny: Any, where: Any) -> Candidates:
        allowed = denied = None
        if allow is not None:
            if _is_by_user(allow):
                allowed = _own_items(fitted, "allow", allow)
            else:
                eligible = eligible & _listed(fitted, "allow", allow)
        if deny is not None:
            if _is_by_user(deny):
                denied = _own_items(fitted, "deny", deny)
            else:
                eligible = eligible & ~_listed(fitted, "deny", deny)
        if where is not None:
            eligible = eligible & item_columns(fitted).meeting(where)
        return cls(eligible, allowed, denied)

    def excluded(self, audience: Audience, seen: bool) -> CSR:
        """For each person, what they have had, unless that is `seen`, and what is denied them."""
        had = audience.history.csr()
        if self.denied is None and not seen:
            return had
        keys = np.empty(0, np.int64) if self.denied is None else self.denied.of(audience)
        if not seen:
            keys = np.sort(np.append(keys, person_keys(had.owners(), had.indices)), kind="stable")
        return _as_rows(_distinct(keys), had.n_rows)

    def own(self, audience: Audience, excluded: CSR) -> CSR:
        """Each person's own candidates, less those that are excluded or not eligible."""
        assert self.allowed is not None
        keys = self.allowed.of(audience)
        barred = np.append(person_keys(excluded.owners(), excluded.indices), np.iinfo(np.int64).max)
        is_open = barred[np.searchsorted(barred, keys)] != keys
        return _as_rows(keys[is_open & self.eligible[keys.astype(np.uint32)]], excluded.n_rows)


def person_keys(people: Array, items: Array) -> Array:
    """One integer for each pair, which sorts by person and then by item."""
    return people.astype(np.int64) << _ITEM_BITS | items


def pairs_of(source: Any) -> pl.DataFrame:
    """The columns user and item, from `{user: items}` or any source of pairs, even empty."""
    if isinstance(source, Mapping) and not {"user", "item"} <= source.keys():
        lists = [[own] if is_one(own) else _as_list(own) for own in source.values()]
        owners = np.arange(len(lists)).repeat([len(own) for own in lists])
        users, items = _id_column([*source]), _id_column([*chain.from_iterable(lists)])
        return pl.DataFrame({"user": users.gather(owners), "item": items})
    try:
        return read_pairs(source, time=False)
    except NoRowsError:
        return pairs_of({})


def user_numbers(fitted: Fitted, users: pl.Series) -> tuple[Array, dict[str, int]]:
    """Each user's row or, if the model lacks them, a later number. Also those numbers by id."""
    ids = fitted.ids[USERS]
    numbers, others = ids.rows(users).astype(np.int64), dict[str, int]()
    for place in np.flatnonzero(numbers == UNKNOWN).tolist():
        numbers[place] = others.setdefault(str(users[place]), len(ids) + len(others))
    return numbers, others


def _as_list(items: Any) -> list[Any]:
    return items.tolist() if isinstance(items, np.ndarray) else list(items)


def _id_column(ids: list[Any]) -> pl.Series:
    if not {*map(type, ids)} <= {int, str}:
        ids = [*map(plain_id, ids)]
    if str not in {*map(type, ids)} and max(map(abs, ids), default=0) < 2**63:
        return pl.Series(ids, dtype=pl.Int64)
    return pl.Series([*map(str, ids)], dtype=pl.String)


def _is_by_user(items: Any) -> bool:
    if isinstance(items, list) and items and not is_one(items[0]):
        return True
    return isinstance(items, Mapping | Ratings | Events | pl.LazyFrame) or hasattr(items, "columns")


def _own_items(fitted: Fitted, name: str, source: Any) -> OwnItems:
    try:
        pairs = pairs_of(source)
    except ForetasteError as error:
        raise ForetasteError(
            f"{name} takes item ids, {{user: items}} or a table of user and item. Of a table of "
            "items, pass the column of ids. ",
            *error.args,
        ) from None
    (users, others) = user_numbers(fitted, pairs["user"])
    items = fitted.ids[ITEMS].rows(pairs["item"])
    if len(items) and items.max() == UNKNOWN:
        _check_unknown(fitted, name, pairs["item"][0], users.min() >= len(fitted.ids[USERS]))
    known = items != UNKNOWN
    return OwnItems(_distinct(np.sort(person_keys(users[known], items[known]))), others)


def _listed(fitted: Fitted, name: str, items: Any) -> Array:
    items = [items] if is_one(items) else items if hasattr(items, "__len__") else list(items)
    rows = fitted.ids[ITEMS].rows(items)
    if len(rows) and rows.max() == UNKNOWN:
        _check_unknown(fitted, name, plain_id(next(iter(items))))
    listed = np.zeros(len(fitted.ids[ITEMS]), np.bool_)
    listed[rows[rows != UNKNOWN]] = True
    return listed


def _check_unknown(fitted: Fitted, name: str, item: Any, is_misread: bool = False) -> None:
    """None of the items is known. To deny those is harmless, unless something else was meant."""
    hint = fitted.title_hint(ITEMS, item)
    if name == "allow" or is_misread or hint:
        raise ForetasteError(
            f"{name} names no item that the model knows: it has {item!r}, and the model's ids look "
            f"like {fitted.ids[ITEMS].values[:1].item()!r}."
            + (hint or " To choose items by their attributes, use where.")
        )


def _distinct(keys: Array) -> Array:
    return keys[np.diff(keys, prepend=-1) > 0]


def _as_rows(keys: Array, n_people: int) -> CSR:
    items = keys.astype(np.uint32)
    return CSR(np.searchsorted(keys, np.arange(n_people + 1) << _ITEM_BITS), items, items)

"""New models from old ones: with more ratings, or with some users and items gone."""

from dataclasses import replace
from typing import Any

import numpy as np

from foretaste.data.ids import UNKNOWN, Ids
from foretaste.data.ratings import Ratings
from foretaste.data.renumbering import renumbered
from foretaste.errors import ForetasteError
from foretaste.fitted.scorer import ITEMS, USERS, Revision
from foretaste.fitted.state import Fitted
from foretaste.kernels.csr import CSR, count_keys, indptr_from
from foretaste.kernels.jit import Array
from foretaste.queries.predict import is_one


def updated(fitted: Fitted, new: Ratings) -> Fitted:
    old = Ratings(*fitted.ids, fitted.held_ratings("Updating"), fitted.scale)
    if len(old) == 0:
        raise ForetasteError(
            "This model was made from vectors, and lacks the ratings behind them that an update "
            "builds on. Use for_user, or fit a model."
        )
    (low, high), values = fitted.scale, new.by_user.data
    if not low <= values.min() <= values.max() <= high:
        raise ForetasteError(
            f"The new ratings run from {values.min():g} to {values.max():g}, and the model's scale "
            f"is {low:g} to {high:g}. To change the scale, fit a new model."
        )
    ids = old.users.union(new.users), old.items.union(new.items)
    before, added = renumbered(old, *ids).by_user, renumbered(new, *ids).by_user
    after = _merged(before, added, len(ids[ITEMS]))
    sources = _sources(old.users, ids[USERS]), _sources(old.items, ids[ITEMS])
    touched = np.flatnonzero(added.counts), np.unique(added.indices).astype(np.int64)
    return replace(
        fitted,
        ids=ids,
        scorer=fitted.scorer.revised(Revision(sources, touched, before, after)),
        counts=(after.counts, count_keys(after.indices, len(ids[ITEMS]))),
        ratings=after,
        built_relevance=None,
    )


def forgotten(fitted: Fitted, users: Any, items: Any) -> Fitted:
    named = [[] if ids is None else [ids] if is_one(ids) else list(ids) for ids in (users, items)]
    gone = [_marked(fitted, side, ids) for side, ids in enumerate(named)]
    ratings, counts = fitted.ratings, fitted.counts
    if ratings is not None:
        whole = Ratings(*fitted.ids, ratings, fitted.scale)
        rest = whole.where(~(np.repeat(gone[USERS], counts[USERS]) | gone[ITEMS][ratings.indices]))
        counts = rest.by_user.counts, rest.item_counts
        # A row that loses every rating would be nothing but a record of the forgotten ones.
        emptied = [(now == 0) & (was > 0) for now, was in zip(counts, fitted.counts, strict=True)]
    else:
        emptied = gone
    kept = ~(gone[USERS] | emptied[USERS]), ~(gone[ITEMS] | emptied[ITEMS])
    if not (kept[USERS].any() and kept[ITEMS].any()):
        raise ForetasteError("That would forget every rating, which leaves no model.")
    ids = fitted.ids[USERS].take(kept[USERS]), fitted.ids[ITEMS].take(kept[ITEMS])
    sources = np.flatnonzero(kept[USERS]), np.flatnonzero(kept[ITEMS])
    relevance = None
    if ratings is not None:
        ratings = renumbered(rest, *ids).by_user
    elif fitted.built_relevance is not None:
        relevance = fitted.built_relevance.take(sources[ITEMS])
    user_labels, item_labels = (
        labels and labels.without(ids) for labels, ids in zip(fitted.labels, named, strict=True)
    )
    nothing = np.empty(0, np.int64)
    return replace(
        fitted,
        ids=ids,
        scorer=fitted.scorer.revised(Revision(sources, (nothing, nothing), ratings, ratings)),
        counts=(counts[USERS][kept[USERS]], counts[ITEMS][kept[ITEMS]]),
        ratings=ratings,
        labels=(user_labels, item_labels),
        built_relevance=relevance,
    )


def _marked(fitted: Fitted, side: int, ids: list[Any]) -> Array:
    """A mask of the ids' rows. An id may have no row and only a label, which is a trace too."""
    marked, labels = np.zeros(len(fitted.ids[side]), np.bool_), fitted.labels[side]
    for id in ids:
        has_label = labels is not None and labels.ids.row(id) != UNKNOWN
        if not has_label or fitted.ids[side].row(id) != UNKNOWN:
            marked[fitted.known_row(side, id)] = True
    return marked


def _sources(old: Ids, new: Ids) -> Array:
    sources = np.full(len(new), UNKNOWN, np.int64)
    sources[new.rows(old.values)] = np.arange(len(old))
    return sources


def _merged(old: CSR, new: CSR, n_items: int) -> CSR:
    """The entries of both. Where both have a pair, the new value stands."""
    old_keys, new_keys = (rows.owners() * np.int64(n_items) + rows.indices for rows in (old, new))
    places = np.searchsorted(old_keys, new_keys)
    replaces = np.append(old_keys, -1)[places] == new_keys
    values = old.data.astype(np.result_type(old.data, new.data))
    values[places[replaces]] = new.data[replaces]
    counts = old.counts + np.bincount(new.owners()[~replaces], minlength=old.n_rows)
    return CSR(
        indptr_from(counts),
        np.insert(old.indices, places[~replaces], new.indices[~replaces]),
        np.insert(values, places[~replaces], new.data[~replaces]),
    )

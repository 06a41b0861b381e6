"""New models from old ones: with more ratings and events, or with some users and items gone."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from foretaste.data.attributes import Attributes
from foretaste.data.ids import UNKNOWN
from foretaste.data.interactions import Interactions
from foretaste.data.merging import with_more_events, with_newer_ratings
from foretaste.data.ratings import Ratings
from foretaste.data.training import (
    ITEMS,
    SIDE_NAMES,
    USERS,
    Described,
    TrainingData,
    inverse,
    rows_among,
)
from foretaste.errors import ForetasteError
from foretaste.fitted.predictor import Predictor
from foretaste.fitted.scorer import Revision
from foretaste.fitted.state import Fitted
from foretaste.kernels.entries import locate
from foretaste.kernels.jit import Array
from foretaste.queries.predict import is_one

# The ranker is learned again once this share of the interactions has come since it last was.
# Until then it reads the new entries in each user's history, and that takes no time.
MOST_UNRANKED = 0.01


def updated(fitted: Fitted, new: TrainingData | None, tables: Described) -> Fitted:
    """`tables` add to the attributes, and bring rows if the model or its ranker can use them."""
    old = fitted.held("Updating")
    if not len(old.ratings) + len(old.events):
        raise ForetasteError(
            "This model was made from vectors, and lacks the ratings behind them that an update "
            "builds on. Use for_user, or fit a model."
        )
    if new is None:
        if not any(tables):
            return fitted
        new = TrainingData.blank(old.ids)
    _check_scale(new.ratings, old.scale)
    attributes = _merged(old.attributes, tables)
    learners = fitted.ranker, fitted.rating_model and fitted.rating_model.model
    if any(tables) and any(learner and learner.uses_attributes for learner in learners):
        users_ids, items_ids = (
            given.ids if given and whole and whole.table.width else None
            for given, whole in zip(tables, attributes, strict=True)
        )
        new = new.joined((users_ids, items_ids))[0]
    before, old_rows, new_rows = old.joined(new.ids)
    added = new.renumbered(before.ids, new_rows)
    after = replace(
        before,
        ratings=with_newer_ratings(before.ratings, added.ratings),
        events=with_more_events(before.events, added.events),
        scale=old.scale or new.scale,
        attributes=attributes,
    )
    users, items = (np.flatnonzero(counts) for counts in added.counts.interactions)
    sources = (
        inverse(old_rows[USERS], after.shape[USERS]),
        inverse(old_rows[ITEMS], after.shape[ITEMS]),
    )
    unranked = fitted.unranked + len(added.interactions)
    is_small = unranked <= MOST_UNRANKED * (len(after.ratings) + len(after.events))
    revision = Revision(sources, (users, items), before, after)
    return _revised(fitted, revision, unranked if is_small else None)


def _merged(old: Described, new: Described) -> Described:
    users, items = (a.merged(b) if a and b else a or b for a, b in zip(old, new, strict=True))
    return users, items


def outdated(fitted: Fitted, ratings: Ratings) -> int:
    """How many of these ratings an update leaves out, since the model has a later one."""
    held, rows = fitted.data.ratings, ratings.by_user
    if held.times is None or ratings.times is None:
        return 0
    users = fitted.ids[USERS].rows(ratings.users.values).repeat(rows.counts)
    items = fitted.ids[ITEMS].rows(ratings.items.values)[rows.indices]
    known = (users != UNKNOWN) & (items != UNKNOWN)
    pairs = users[known].view(np.uint32), items[known].view(np.uint32)
    places, found = locate(held.indptr, held.indices, *pairs)
    return int((held.times[places[found]] > ratings.times[known][found]).sum())


def forgotten(fitted: Fitted, users: Any, items: Any, pairs: pl.DataFrame | None) -> Fitted:
    """The ids that remain are those that a fit without the forgotten ones would have.

    An id that loses every entry stays, as an unrated one, only if it has attributes or a label.
    """
    named = [[] if ids is None else [ids] if is_one(ids) else list(ids) for ids in (users, items)]
    gone = [_marked(fitted, side, ids) for side, ids in enumerate(named)]
    old = fitted.data
    if pairs is not None and len(pairs):
        fitted, old = _without_pairs(fitted, pairs)
    user_table, item_table = (
        _without_ids(table, ids) for table, ids in zip(old.attributes, named, strict=True)
    )
    ratings, events = (
        each.where(~(np.repeat(gone[USERS], each.counts) | gone[ITEMS][each.indices]))
        for each in (old.ratings, old.events)
    )
    rest = replace(old, ratings=ratings, events=events, attributes=(user_table, item_table))
    return _without(fitted, rest, gone)


def _without_pairs(fitted: Fitted, pairs: pl.DataFrame) -> tuple[Fitted, TrainingData]:
    """The model with the pairs' rows solved again, as by an update, and the data that is left."""
    old = fitted.held("Forgetting a rating or an event")
    users, items = (ids.rows(pairs[name]) for ids, name in zip(old.ids, SIDE_NAMES, strict=True))
    known, is_held, rest = np.minimum(users, items) != UNKNOWN, np.zeros(len(pairs), np.bool_), []
    for entries in old.ratings, old.events:
        rows = users[known].view(np.uint32), items[known].view(np.uint32)
        places, found = locate(entries.indptr, entries.indices, *rows)
        is_held[known] |= found
        kept = np.ones(len(entries), np.bool_)
        kept[places[found]] = False
        rest.append(entries.where(kept))
    if not is_held.all():
        user, item = pairs.row(int(is_held.argmin()))[:2]
        raise ForetasteError(
            f"The model has no rating or event of item {item!r} by user {user!r}, so nothing was "
            f"forgotten.{fitted.title_hint(ITEMS, item)}"
        )
    after = replace(old, ratings=rest[0], events=rest[1])
    if (model := fitted.rating_model) is not None and len(after.ratings):
        same = np.arange(old.shape[USERS]), np.arange(old.shape[ITEMS])
        touched = np.unique(users).astype(np.int64), np.unique(items).astype(np.int64)
        if (scorer := model.scorer.revised(Revision(same, touched, old, after))) is not None:
            fitted = replace(fitted, rating_model=replace(model, scorer=scorer))
    return fitted, after


def _without(fitted: Fitted, rest: TrainingData, gone: list[Array]) -> Fitted:
    """`rest` is the model's data less some entries, and `gone` marks the rows that must go."""
    old, kept, described = fitted.data, [], []
    for side, table in enumerate(rest.attributes):
        emptied = (rest.counts.interactions[side] == 0) & (fitted.counts[side] > 0) & ~gone[side]
        stays = emptied & (table is not None and table.ids.rows(old.ids[side].values) != UNKNOWN)
        # Beside all the ids that never had an entry, those that lost theirs do not stand out.
        described.append(table.ids if table is not None and stays.any() else None)
        kept.append(stays | ~(gone[side] | emptied))
    is_left = len(rest.ratings) or not (fitted.rating_model and len(old.ratings))
    has_entries = len(rest.interactions) or not len(old.interactions)
    if not (kept[USERS].any() and kept[ITEMS].any() and is_left and has_entries):
        what = "rating" if fitted.rating_model else "event"
        raise ForetasteError(f"That would forget every {what}, which leaves no model.")
    user_rows, item_rows = map(rows_among, kept)
    ids = old.ids[USERS].take(kept[USERS]), old.ids[ITEMS].take(kept[ITEMS])
    after, moved, _ = rest.renumbered(ids, (user_rows, item_rows)).joined(
        (described[0], described[1])
    )
    sources = []
    for side, mask in enumerate(kept):
        # A row that loses every rating would be nothing but a record of the forgotten ones.
        is_stale = (rest.counts.ratings[side] == 0) & (old.counts.ratings[side] > 0)
        sources.append(np.full(after.shape[side], UNKNOWN))
        sources[side][moved[side]] = np.where(is_stale, UNKNOWN, np.arange(len(mask)))[mask]
    nothing = np.empty(0, np.int64)
    revision = Revision((sources[USERS], sources[ITEMS]), (nothing, nothing), after, after, True)
    return _revised(fitted, revision, None if after.is_held else fitted.unranked)


def _revised(fitted: Fitted, revision: Revision, unranked: int | None) -> Fitted:
    """With `None` for `unranked`, the ranker is learned again when it is next needed."""
    data, model = revision.after, fitted.rating_model
    if model is not None:
        scorer = model.scorer.revised(revision) or model.refit(data)
        model = Predictor(model.model, scorer, data, None if unranked is None else model.high)
    new = Fitted(data, model, fitted.ranker, None, fitted.learned)
    ranking = fitted.learned_ranking
    if not revision.forgets:
        new.carried = fitted.carried if ranking is None else ranking.carried_over()
    if unranked is not None and ranking is not None:
        new.learned_ranking = ranking.revised(revision, new.ranker_data())
        if new.learned_ranking is None:
            new.held("Changing this ranker")
        else:
            new.unranked = unranked
    return new


def _without_ids(table: Attributes | None, ids: list[Any]) -> Attributes | None:
    if table is None:
        return None
    kept = ~np.isin(np.arange(len(table.ids)), table.ids.rows(ids))
    return table.take(kept) if kept.any() else None


def _check_scale(new: Interactions, scale: tuple[float, float] | None) -> None:
    if scale is not None and new.ratings is not None and len(new):
        (low, high), least, most = scale, new.ratings.min(), new.ratings.max()
        if not low <= least <= most <= high:
            raise ForetasteError(
                f"The new ratings run from {least:g} to {most:g}, and the model's scale "
                f"is {low:g} to {high:g}. To change the scale, fit a new model."
            )


def _marked(fitted: Fitted, side: int, ids: list[Any]) -> Array:
    """A mask of the ids' rows. An id may have no row and only attributes, which are a trace too."""
    marked, table = np.zeros(len(fitted.ids[side]), np.bool_), fitted.data.attributes[side]
    for id in ids:
        is_described = table is not None and table.ids.row(id) != UNKNOWN
        if not is_described or fitted.ids[side].row(id) != UNKNOWN:
            marked[fitted.known_row(side, id)] = True
    return marked

"""Given pairs, put in each user's order."""

from typing import Any

import numpy as np
import polars as pl

from foretaste.data.ids import UNKNOWN
from foretaste.data.training import ITEMS
from foretaste.fitted.results import Columns
from foretaste.fitted.state import Audience, Fitted
from foretaste.kernels.jit import Array
from foretaste.queries.candidates import user_numbers
from foretaste.queries.ordering import Ordering, places
from foretaste.queries.predict import id_column
from foretaste.queries.recommend import audience_of, score_columns


def ranked_pairs(fitted: Fitted, pairs: pl.DataFrame, ordering: Ordering) -> Columns:
    """Users come in the order of their first pairs."""
    numbers = user_numbers(fitted, pairs["user"])[0]
    _, firsts, distinct = np.unique(numbers, return_index=True, return_inverse=True)
    audience = audience_of(fitted, pairs["user"].gather(np.sort(firsts)), "Ranking")
    persons = np.argsort(np.argsort(firsts)).astype(np.int32)[distinct]
    order = np.argsort(persons, kind="stable")
    return ranked(fitted, audience, persons[order], pairs["item"].gather(order), ordering)


def ranked(
    fitted: Fitted, audience: Audience, persons: Array, item_ids: Any, ordering: Ordering
) -> Columns:
    """Pairs of a person and an item's id, which come sorted by person."""
    items = fitted.ids[ITEMS].rows(item_ids)
    scores = _scores(fitted, audience, persons, items, ordering)
    order, place = places(fitted, persons, items, scores)
    persons, rows = persons[order], (audience.raters or audience).rows
    table: Columns = {
        "user": audience.ids.take(persons),
        "rank": place + 1,
        "item": id_column(fitted, ITEMS, item_ids, items).take(order),
    }
    table |= score_columns(fitted, audience, rows[persons], items[order], scores[order])
    if (labels := fitted.labels[ITEMS]) is not None:
        table["label"] = labels.picks(item_ids).take(order)
    return table


def _scores(
    fitted: Fitted, audience: Audience, persons: Array, items: Array, ordering: Ordering
) -> Array:
    """A ranker has no score for an unknown item, so it gets 0, or less if it must to come last."""
    known = items != UNKNOWN
    if known.all() or ordering.ranking(fitted) is None:
        return ordering.score(fitted, audience, persons, items)
    scores, least = np.zeros(len(items)), np.zeros(len(audience.rows))
    scores[known] = ordering.score(fitted, audience, persons[known], items[known])
    np.minimum.at(least, persons, scores)
    return np.where(known, scores, least[persons])

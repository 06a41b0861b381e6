"""`reasons`: the items of a person's own that did most to lift each item in their list."""

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS
from foretaste.fitted.predictor import Raters
from foretaste.fitted.ranking import FittedRanker
from foretaste.fitted.results import PickLists
from foretaste.fitted.state import Audience, Fitted
from foretaste.fitted.top import blocks
from foretaste.kernels.heap import best_of
from foretaste.kernels.jit import Array
from foretaste.queries.ordering import Ordering

# On ml-latest-small, checking this many took a third off the first reasons that were wrong.
CHECKED = 3


def reasons_for(
    fitted: Fitted, audience: Audience, ordering: Ordering, people: Array, items: Array, k: int
) -> PickLists:
    """Up to k reasons for each pair of a person and an item. The pairs come sorted by person."""
    ranking, k = ordering.ranking(fitted), min(k, audience.history.counts.max(initial=1))
    reasons = np.full((len(items), max(k, 1)), -1, np.int32)
    ends = np.searchsorted(people, np.arange(len(audience.rows) + 1))
    for person in np.flatnonzero(np.diff(ends)).tolist():
        history = audience.history.take(np.array([person]))
        if not (is_liked := _liked(history, fitted.data.scale)).any():
            continue
        own = history.indices.view(np.int32)
        for pairs in blocks(np.arange(ends[person], ends[person + 1]), len(history)):
            if ranking is not None:
                lifts = ranking.contributions(history, items[pairs])
            else:
                assert audience.raters is not None
                lifts = _rating_terms(audience.raters, person, history, items[pairs])
            is_reason = is_liked & (lifts > 0) & (own != items[pairs, None])
            lifts = np.ascontiguousarray(lifts, np.float64)
            places = np.where(is_reason, np.arange(len(own), dtype=np.int32), np.int32(-1))
            best = best_of(np.ascontiguousarray(places), lifts, max(k, CHECKED))[0]
            if ranking is not None and ranking.estimates_falls:
                best[:, :CHECKED] = _checked(ranking, history, items[pairs], best[:, :CHECKED])
            reasons[pairs] = np.where(best < 0, -1, own[best])[:, :k]
    return PickLists(fitted.ids[ITEMS], reasons)


def _checked(ranking: FittedRanker, history: Interactions, items: Array, entries: Array) -> Array:
    """Each item's row of entries, in the order of how far its score falls without them."""
    if not len(distinct := np.unique(entries[entries >= 0])):
        return entries
    falls = ranking.falls(history, items, distinct)
    own = np.take_along_axis(falls, np.searchsorted(distinct, entries), axis=1)
    return best_of(np.ascontiguousarray(entries), np.ascontiguousarray(own), CHECKED)[0]


def _liked(history: Interactions, scale: tuple[float, float] | None) -> Array:
    """Unrated entries, and ratings in the top quarter of the scale or, for someone who is harsh,
    those above its middle that reach their own mean."""
    if history.ratings is None or scale is None or not len(rated := history.rated()):
        return np.ones(len(history), np.bool_)
    assert rated.ratings is not None
    (low, high), ratings = scale, history.ratings
    is_good = (ratings > (low + high) / 2) & (ratings >= rated.ratings.mean(dtype=float) - 1e-6)
    return np.isnan(ratings) | (ratings >= low + 0.75 * (high - low)) | is_good


def _rating_terms(raters: Raters, person: int, history: Interactions, items: Array) -> Array:
    """By item and by entry, the entry's part in the explanation of the predicted rating."""
    lifts = np.zeros((len(items), len(history)))
    for row, item in zip(lifts, items.tolist(), strict=True):
        terms = raters.scorer.terms(int(raters.rows[person]), item, history)
        own = [(t.row, t.contribution) for t in terms if t.term == "rating" and t.side == ITEMS]
        if own:
            rows, contributions = zip(*own, strict=True)
            row[np.searchsorted(history.indices, rows)] = contributions
    return lifts

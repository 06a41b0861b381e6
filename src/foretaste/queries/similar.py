"""The items most like an item, or the users most like a user."""

from typing import Any

import numpy as np

from foretaste.checks import check_whole
from foretaste.data.training import ITEMS, SIDE_NAMES
from foretaste.fitted import correlation
from foretaste.fitted.results import Columns, Picks
from foretaste.fitted.state import Fitted
from foretaste.kernels.jit import Array


def most_similar(fitted: Fitted, side: int, id: Any, n: int) -> Columns:
    check_whole("n", n, 1)
    row = fitted.known_row(side, id)
    scores = similarities(fitted, side, row)
    # A similarity of exactly 0 means that nothing links the two.
    others = np.flatnonzero(scores)
    others = others[others != row]
    if len(others) > n:
        others = others[scores[others] >= np.partition(scores[others], -n)[-n]]
    best = others[np.argsort(-scores[others], kind="stable")[:n]]
    return {
        SIDE_NAMES[side]: Picks(fitted.ids[side], best),
        "similarity": scores[best].astype(np.float64),
        **fitted.label_column(side, best),
    }


def similarities(fitted: Fitted, side: int, row: int) -> Array:
    """A row's similarity to every row of its side.

    It is the scorer's own or else Pearson's. For a ranker, and for a row with no rating, it is the
    ranker's own or else the cosine of who had what.
    """
    model, counts = fitted.rating_model, fitted.data.counts.ratings[side]
    by_ratings = model is not None and (counts[row] > 0 or fitted.counts[side][row] == 0)
    if by_ratings:
        own = fitted.scorer.similarities(side, row, counts)
    else:
        ranking = fitted.ranking if side == ITEMS else None
        own = None if ranking is None else ranking.similarities(row)
    if own is not None:
        return own
    if (key := ("similar", side, by_ratings)) not in fitted.cache:
        data = fitted.held(f"Finding similar {SIDE_NAMES[side]}s")
        fitted.cache[key] = (
            correlation.pearson(data.ratings, side)
            if by_ratings
            else correlation.cosine(data.interactions, side)
        )
    return correlation.similarities_to(fitted.cache[key], np.array([row]))[0]

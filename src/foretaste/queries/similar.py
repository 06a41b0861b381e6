"""The items most like an item, or the users most like a user."""

from typing import Any

import numpy as np

from foretaste.checks import check_whole
from foretaste.fitted.results import Picks, Table
from foretaste.fitted.state import SIDE_NAMES, Fitted


def most_similar(fitted: Fitted, side: int, id: Any, n: int) -> Table:
    check_whole("n", n, 1)
    row = fitted.known_row(side, id)
    scores = fitted.scorer.similarities(side, row, fitted.counts[side])
    if scores is None:
        scores = fitted.pearson(side).similarity_row(row)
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

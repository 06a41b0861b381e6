"""Exact top-n lists for scores that no kernel scans: from a matrix, or by rescoring a shortlist."""

from collections.abc import Callable

import numpy as np

from foretaste.kernels.csr import CSR
from foretaste.kernels.heap import best_of
from foretaste.kernels.jit import Array

PAIRS_AT_ONCE = 2_000_000

Lists = tuple[Array, Array]  # a row for each person: int32 items, filled up with −1, and scores


def blocks(people: Array, pairs_each: int) -> list[Array]:
    size = max(PAIRS_AT_ONCE // pairs_each, 1)
    return [people[first : first + size] for first in range(0, len(people), size)]


def open_items(eligible: Array, excluded: CSR) -> Array:
    """A mask with a row for each row of `excluded`, and a column for each item."""
    is_open = np.tile(eligible, (excluded.n_rows, 1))
    is_open[excluded.owners(), excluded.indices] = False
    return is_open


def top_by_matrix(
    scores: Callable[[Array], Array],
    eligible: Array,
    excluded: CSR,
    n: int,
    order: Array | None = None,
) -> Lists:
    """`scores` gives every item's score for a block of people, who are the rows of `excluded`.

    Of two equal scores, the item that is earlier in `order` wins.
    """
    shape, items = (excluded.n_rows, n), np.arange(len(eligible), dtype=np.int32)
    best, best_scores = np.empty(shape, np.int32), np.empty(shape)
    for block in blocks(np.arange(excluded.n_rows), len(items)):
        candidates = np.where(open_items(eligible, excluded.take(block)), items, np.int32(-1))
        values = np.broadcast_to(scores(block), candidates.shape).astype(np.float64, order="C")
        if order is not None:
            candidates, values = candidates.take(order, axis=1), values.take(order, axis=1)
        best[block], best_scores[block] = best_of(candidates, values, n)
    return best, best_scores


def top_by_rescoring(
    shortlist: Callable[[Array | None, int], tuple[Array, Array, Array]],
    n_items: int,
    n: int,
    depth: int,
    people: Array | None = None,
) -> Lists:
    """Rescore ever longer shortlists, until no item that was left out could enter the list.

    `shortlist(people, depth)` answers for some people, or for all given `None`. It returns their
    first `depth` items by a cheaper score, those items' final scores, and for each person a bound
    on the final score of every later item.
    """
    items, final, ceilings = shortlist(people, depth := min(depth, n_items))
    best, scores = best_of(items, final, n)
    (unfinished,) = (ceilings > scores[:, -1]).nonzero()
    if len(unfinished) and depth < n_items:
        for block in blocks(unfinished[items[unfinished, -1] >= 0], 4 * depth):
            is_all = len(block) == len(items)
            theirs = people if is_all else block if people is None else people[block]
            best[block], scores[block] = top_by_rescoring(shortlist, n_items, n, 4 * depth, theirs)
    return best, scores

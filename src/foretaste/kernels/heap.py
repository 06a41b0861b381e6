"""Each query's n best, kept in a heap whose root is the worst. Of two equals the earlier wins."""

import numpy as np

from foretaste.kernels.jit import Array, helper, kernel, unsigned
from foretaste.kernels.threads import even_spans, over_spans


def best_of(candidates: Array, values: Array, n: int) -> tuple[Array, Array]:
    """Each row's n best candidates and their float64 values, best first and filled up with −1.

    A candidate of −1 is passed over.
    """
    items, scores = np.empty((len(values), n), np.int32), np.empty((len(values), n))
    spans = even_spans(len(values), 5 * values.shape[1] + 50 * n)
    over_spans(_select, spans, candidates, values, items, scores)
    return items, scores


@helper
def clear_heap(places: Array, scores: Array, query: int) -> None:
    for at in range(places.shape[1]):
        places[query, at], scores[query, at] = -1, -np.inf


@helper
def sink(places: Array, scores: Array, query: int, size: int, place: int, score: float) -> None:
    """Put an entry in the place of the worst."""
    at, one = unsigned(0), unsigned(1)
    while at + at + one < size:
        child = at + at + one
        if child + one < size:
            left, right = scores[query, child], scores[query, child + one]
            later = places[query, child + one] > places[query, child]
            child += unsigned((right < left) | ((right == left) & later))
        below = scores[query, child]
        if below > score or (below == score and places[query, child] <= place):
            break
        places[query, at], scores[query, at] = places[query, child], below
        at = child
    places[query, at], scores[query, at] = place, score


@helper
def sort_heap(places: Array, scores: Array, query: int, items: Array) -> None:
    """Sort, and replace each place by the item there."""
    for size in range(places.shape[1] - 1, -1, -1):
        worst, its_score = places[query, 0], scores[query, 0]
        sink(places, scores, query, size, np.int64(places[query, size]), scores[query, size])
        places[query, size] = items[worst] if worst >= 0 else -1
        scores[query, size] = its_score


@kernel
def _select(
    first: int, last: int, candidates: Array, values: Array, places: Array, scores: Array
) -> None:
    for query in range(unsigned(first), unsigned(last)):
        clear_heap(places, scores, query)
        for place in range(values.shape[1]):
            if candidates[query, place] >= 0 and values[query, place] > scores[query, 0]:
                sink(places, scores, query, places.shape[1], place, values[query, place])
        sort_heap(places, scores, query, candidates[query])

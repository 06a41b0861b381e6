"""Maximal marginal relevance.

Carbonell and Goldstein, "The use of MMR, diversity-based reranking for reordering documents and
producing summaries" (1998).
"""

import numpy as np

from foretaste.kernels.jit import Array, f32, helper, kernel, unsigned
from foretaste.kernels.threads import even_spans, over_spans

# Each place is filled from this many of the best items left, so a longer list extends a shorter.
CHOICES = 100


def diversified(
    items: Array, scores: Array, vectors: Array, strength: float, n: int
) -> tuple[Array, Array]:
    """n of each row's items, which come best first and end at −1, with their own scores.

    Each place goes to the greatest (1 − strength) · relevance − strength · likeness. Relevance is
    the score, scaled to run from 0 to 1 over the first `CHOICES`. Likeness is the greatest product
    of the item's vector with that of an item above, or 0.
    """
    out = np.full((len(items), n), -1, np.int32), np.full((len(items), n), -np.inf)
    spans = even_spans(len(items), n * items.shape[1] * vectors.shape[1] / 4)
    over_spans(_choose, spans, items, scores, vectors, strength, *out)
    return out


@helper
def _product(vectors: Array, one: int, other: int) -> np.float32:
    """Four sums at once, so that each need not wait for the last."""
    a = b = c = d = f32(0)
    x, y = unsigned(one), unsigned(other)
    for quarter in range(unsigned(vectors.shape[1] // 4)):
        at = unsigned(4) * quarter
        a += vectors[x, at] * vectors[y, at]
        b += vectors[x, at + unsigned(1)] * vectors[y, at + unsigned(1)]
        c += vectors[x, at + unsigned(2)] * vectors[y, at + unsigned(2)]
        d += vectors[x, at + unsigned(3)] * vectors[y, at + unsigned(3)]
    return a + b + c + d


@kernel
def _choose(
    first: int,
    last: int,
    items: Array,
    scores: Array,
    vectors: Array,
    strength: float,
    chosen: Array,
    chosen_scores: Array,
) -> None:
    likeness, compared = np.empty(items.shape[1]), np.empty(items.shape[1], np.int64)
    for row in range(first, last):
        size = 0
        while size < items.shape[1] and items[row, size] >= 0:
            likeness[size], compared[size] = 0, 0
            size += 1
        span = scores[row, 0] - scores[row, max(min(size, CHOICES) - 1, 0)]
        unit = (1 - strength) / span if span > 0 else 0.0
        for place in range(min(size, chosen.shape[1])):
            best, most = -1, -np.inf
            for at in range(min(size, CHOICES + place)):
                if compared[at] < 0:  # chosen already
                    continue
                relevance = unit * (scores[row, at] - scores[row, 0])
                # Likeness only grows, so an item that is behind already needs no more products.
                while compared[at] < place and relevance - strength * likeness[at] > most:
                    above = chosen[row, compared[at]]
                    likeness[at] = max(likeness[at], _product(vectors, items[row, at], above))
                    compared[at] += 1
                if best < 0 or relevance - strength * likeness[at] > most:
                    best, most = at, relevance - strength * likeness[at]
            chosen[row, place], chosen_scores[row, place] = items[row, best], scores[row, best]
            compared[best] = -1

"""The n items with the largest β(i) + γ(u)·γ(i) for each user, exactly, with no score matrix."""

from typing import NamedTuple

import numpy as np

from foretaste.kernels.jit import Array, f32, helper, kernel, unsigned
from foretaste.kernels.layer import Layer
from foretaste.kernels.simd import (
    LANES,
    TILE,
    add_outer,
    lanes_above,
    load,
    load_tile,
    padded,
    store_tile,
    zeros,
)
from foretaste.kernels.threads import even_spans, over_spans

GROUP = 64  # users served by one pass over the items: one bit each in the marks of what is rated


class Shelf(NamedTuple):
    """Items laid out for scanning, LANES side by side. Of two equal scores the earlier wins."""

    items: Array
    factors: Array  # (chunks, factors, LANES)
    bias: Array  # minus infinity in the padding


def shelve(layer: Layer, factors: int, order: Array) -> Shelf:
    """Lay out the given items. Putting likely winners first makes the scan faster."""
    n = len(order)
    flat, bias = np.zeros((padded(n), factors), f32), np.full(padded(n), -np.inf, f32)
    flat[:n], bias[:n] = layer.factors[order, :factors], layer.bias[order]
    chunks = zeros(padded(n) // LANES, factors, LANES)
    chunks[:] = flat.reshape(len(chunks), LANES, factors).transpose(0, 2, 1)
    return Shelf(order.astype(np.int32), chunks, bias)


def top_items(
    shelf: Shelf, vectors: Array, users: Array, starts: Array, rated: Array, eligible: Array, n: int
) -> tuple[Array, Array]:
    """The best items and their scores, best first and filled up with −1.

    Query q has the vector `vectors[users[q]]` and passes over `rated[starts[q]:starts[q + 1]]`.
    """
    items, scores = np.empty((len(users), n), np.int32), np.empty((len(users), n), f32)
    arrays = *shelf, vectors, users, starts, rated, eligible, items, scores
    if len(users) <= GROUP:
        _scan(0, len(users), *arrays)
    else:
        over_spans(_scan, even_spans(len(users), shelf.factors.size / 32 + 100 * n), *arrays)
    return items, scores


@helper
def _sink(places: Array, scores: Array, query: int, size: int, place: int, score: float) -> None:
    """Put an entry in the place of the worst in a heap, whose root is the worst."""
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
def _sort_heap(places: Array, scores: Array, query: int, shelved: Array) -> None:
    for size in range(places.shape[1] - 1, -1, -1):
        worst, its_score = places[query, 0], scores[query, 0]
        _sink(places, scores, query, size, np.int64(places[query, size]), scores[query, size])
        places[query, size] = shelved[worst] if worst >= 0 else -1
        scores[query, size] = its_score


@kernel
def _scan(
    first: int,
    last: int,
    shelved: Array,
    chunks: Array,
    bias: Array,
    vectors: Array,
    users: Array,
    starts: Array,
    rated: Array,
    eligible: Array,
    places: Array,
    scores: Array,
) -> None:
    n, factors = places.shape[1], chunks.shape[1]
    marks = np.zeros(len(eligible), np.uint64)
    columns = np.zeros((GROUP // TILE, factors, TILE), f32)
    found = np.zeros((TILE, LANES), f32)
    for base in range(first, last, GROUP):
        size = min(GROUP, last - base)
        for seat in range(size):
            for factor in range(factors):
                columns[seat // TILE, factor, seat % TILE] = vectors[users[base + seat], factor]
            for entry in range(starts[base + seat], starts[base + seat + 1]):
                marks[rated[entry]] |= unsigned(1) << unsigned(seat)
            for at in range(n):
                places[base + seat, at], scores[base + seat, at] = -1, -np.inf
        for chunk in range(len(chunks)):
            for start in range(0, size, TILE):
                tile = load_tile(bias, chunk * LANES, 0)
                for factor in range(factors):
                    vector = load(chunks, (chunk * factors + factor) * LANES)
                    tile = add_outer(tile, columns, start * factors + factor * TILE, vector)
                store_tile(found, 0, LANES, tile)
                for row in range(unsigned(min(TILE, size - start))):
                    member = unsigned(start) + row
                    query = unsigned(base) + member
                    if not lanes_above(load(found, row * LANES), scores[query, 0]):
                        continue
                    for lane in range(LANES):
                        if found[row, lane] > scores[query, 0]:
                            place = chunk * LANES + lane
                            item = shelved[place]
                            if eligible[item] and not (marks[item] >> member) & unsigned(1):
                                _sink(places, scores, query, n, place, found[row, lane])
        for done in range(base, base + size):
            _sort_heap(places, scores, unsigned(done), shelved)
            for entry in range(starts[done], starts[done + 1]):
                marks[rated[entry]] = 0

"""Each user's n best items under a factor formula, exactly, with no score matrix.

The scan reads a copy of the items' factors that is rounded to bytes, and so stays in the cache.
An item gets its exact score only if that rough one, plus the most that rounding can have cost,
beats the worst of the n so far. A user is done once no later item is long enough to do that.
"""

from typing import NamedTuple

import numpy as np

from foretaste.kernels.answers import NO_NOISE, Noise, chance_above
from foretaste.kernels.csr import CSR
from foretaste.kernels.embeddings import Embeddings, Formula, score
from foretaste.kernels.heap import clear_heap, sink, sort_heap
from foretaste.kernels.jit import Array, f32, helper, kernel, unsigned
from foretaste.kernels.simd import (
    LANES,
    TILE,
    add_outer,
    add_scaled,
    lanes_above,
    load,
    load_tile,
    lowest_bit,
    store_tile,
)
from foretaste.kernels.threads import even_spans, over_spans

GROUP = 64  # users served by one pass over the items: one bit each in the marks of what is rated
CHECK_EVERY = 16  # chunks, a multiple of TILE
FAINTEST_PICK = 1e-9  # an estimate of a chance can be zero or less


class Shelf(NamedTuple):
    """Items laid out for scanning, LANES side by side. Of two equal scores the earlier wins."""

    items: Array
    factors: Array  # int8 (chunks, factors, LANES)
    units: Array  # what 1 stands for, in each factor
    bias: Array  # rounded up, and minus infinity in the padding
    ceilings: Array  # (chunks, 2): the greatest bias and the greatest length from each chunk on


class Liking(NamedTuple):
    """Multiplies a score, taken as the chance of a pick, by that of a rating above `high`."""

    formula: Formula
    noise: Noise
    users: Array  # each query's row in those two
    high: float


_NO_LIKING = tuple(NO_NOISE), np.empty(0, np.int32), 0.0


def shelve(layer: Embeddings, factors: int, order: Array) -> Shelf:
    """Lay out the given items. Putting likely winners first makes the scan faster."""
    n, room = len(order), -(-len(order) // (TILE * LANES)) * TILE * LANES
    vectors, bias = layer.factors[order, :factors], np.full(room, -np.inf, f32)
    units = np.maximum(np.maximum(vectors.max(axis=0), -vectors.min(axis=0)) / 127, f32(1e-30))
    lengths = np.zeros(room, f32)
    lengths[:n] = np.sqrt(np.einsum("rf,rf->r", vectors, vectors))
    vectors /= units
    flat = np.zeros((room, factors), np.int8)
    flat[:n] = np.rint(vectors, out=vectors)
    bias[:n] = layer.bias[order] + f32(1e-5) * np.abs(layer.bias[order])
    chunks = flat.reshape(room // LANES, LANES, factors).transpose(0, 2, 1)
    greatest = np.stack([each.reshape(-1, LANES).max(axis=1) for each in (bias, lengths)], axis=1)
    ceilings = np.maximum.accumulate(greatest[::-1])[::-1].copy()
    return Shelf(order.astype(np.int32), np.ascontiguousarray(chunks), units, bias, ceilings)


def top_items(
    shelf: Shelf,
    formula: Formula,
    users: Array,
    rated: CSR,
    eligible: Array,
    n: int,
    liking: Liking | None = None,
) -> tuple[Array, Array]:
    """The best items and their scores, best first and filled up with −1.

    Query q is row `users[q]` of the formula, and passes over row q of `rated`.
    """
    out = np.empty((len(users), n), np.int32), np.empty((len(users), n))
    plain = tuple(formula)
    weighing = (tuple(liking[0]), tuple(liking[1]), *liking[2:]) if liking else (plain, *_NO_LIKING)
    arguments = *shelf, plain, users, rated.indptr, rated.indices, eligible, *weighing, *out
    over_spans(_scan, even_spans(len(users), shelf.factors.size / 32 + 100 * n), *arguments)
    return out


@helper
def _seat(
    formula: tuple, user: int, units: Array, columns: Array, seat: int
) -> tuple[float, float]:
    """Put a user's factors among the columns. Returns the most that rounding costs, and ‖γ‖."""
    slack = squares = 0.0
    for factor in range(len(units)):
        columns[seat // TILE, factor, seat % TILE] = scaled = (
            formula[0][user, factor] * units[factor]
        )
        slack += 0.52 * abs(scaled)
        squares += formula[0][user, factor] ** 2
    return slack, np.sqrt(squares)


@helper
def _bar(worst: float, formula: tuple, user: int, slack: float, is_chance: bool) -> float:
    """The rough score that an item must beat to have a hope against the worst so far."""
    _, user_bias, _, _, mean, spread = formula
    if is_chance and worst < FAINTEST_PICK:
        return -np.inf
    return (worst - mean) / spread - user_bias[user] - slack


@kernel
def _scan(
    first: int,
    last: int,
    shelved: Array,
    chunks: Array,
    units: Array,
    bias: Array,
    ceilings: Array,
    formula: tuple,
    users: Array,
    starts: Array,
    rated: Array,
    eligible: Array,
    rating_formula: tuple,
    noise: tuple,
    raters: Array,
    high: float,
    places: Array,
    scores: Array,
) -> None:
    """A tile's rows are several users on one chunk of items or, for a lone user, several chunks."""
    n, factors, alone, is_chance = places.shape[1], len(units), last - first == 1, len(raters) > 0
    marks, found = np.zeros(len(eligible), np.uint64), np.empty((TILE, LANES), f32)
    columns = np.zeros((1 if alone else GROUP // TILE, factors, TILE), f32)
    slacks, lengths, bars = np.empty(GROUP), np.empty(GROUP), np.empty(GROUP, f32)
    for base in range(first, last, GROUP):
        size = min(GROUP, last - base)
        for seat in range(size):
            slacks[seat], lengths[seat] = _seat(formula, users[base + seat], units, columns, seat)
            bars[seat] = -np.inf
            clear_heap(places, scores, base + seat)
            for entry in range(starts[base + seat], starts[base + seat + 1]):
                marks[rated[entry]] |= unsigned(1) << unsigned(seat)
        hoping = -1  # a bit for each tile of users whose lists could still change
        for chunk in range(0, len(chunks), TILE if alone else 1):
            if chunk % CHECK_EVERY == 0:
                hoping = 0
                for seat in range(size):
                    most = ceilings[chunk, 0] + ceilings[chunk, 1] * lengths[seat]
                    hoping |= (most > bars[seat]) << (seat // TILE)
                if not hoping:
                    break
            for start in range(0, size, TILE):
                if not (hoping >> (start // TILE)) & 1:
                    continue
                tile, at = load_tile(bias, chunk * LANES, LANES * alone), chunk * factors * LANES
                if alone:
                    for factor in range(factors):
                        own, stride = columns[0, factor, 0], factors * LANES
                        tile = add_scaled(tile, chunks, at + factor * LANES, stride, own)
                else:
                    for factor in range(factors):
                        vector = load(chunks, at + factor * LANES)
                        tile = add_outer(tile, columns, start * factors + factor * TILE, vector)
                store_tile(found, 0, LANES, tile)
                for row in range(TILE if alone else min(TILE, size - start)):
                    member = unsigned(0 if alone else start + row)
                    hopeful = lanes_above(load(found, row * LANES), bars[member])
                    while hopeful:
                        place = (chunk + row * alone) * LANES + np.int64(lowest_bit(hopeful))
                        hopeful = np.uint32(hopeful & (hopeful - 1))
                        item, query = shelved[place], unsigned(base) + member
                        if not eligible[item] or (marks[item] >> member) & unsigned(1):
                            continue
                        value = score(users[query], item, formula)
                        if is_chance:
                            value = max(value, FAINTEST_PICK)
                        if is_chance and value > scores[query, 0]:
                            rating = score(raters[query], item, rating_formula)
                            value *= chance_above(raters[query], item, rating, noise, high)
                        if value > scores[query, 0]:
                            sink(places, scores, query, n, place, value)
                            worst, slack = scores[query, 0], slacks[member]
                            bars[member] = _bar(worst, formula, users[query], slack, is_chance)
        for done in range(base, base + size):
            sort_heap(places, scores, unsigned(done), shelved)
            for entry in range(starts[done], starts[done + 1]):
                marks[rated[entry]] = 0

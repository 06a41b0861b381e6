"""Each user's n best items under a factor formula, exactly, with no score matrix.

The scan reads a copy of the items' factors that is rounded to bytes, and so stays in the cache.
An item gets its exact score only if that rough one, plus the most that rounding can have cost,
beats the worst of the n so far. A user is done once no later item is long enough to do that:
the Cauchy–Schwarz pruning of Teflioudi, Gemulla and Mykytiuk, "LEMP" (2015).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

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

GROUP = 64  # users served by one pass over the items: one bit each in the marks of excluded items
CHECK_EVERY = 16  # chunks, a multiple of TILE


class InnerProductIndex(NamedTuple):
    """Items laid out for scanning, LANES side by side. Of two equal scores the earlier wins."""

    items: Array
    factors: Array  # int8 (chunks, factors, LANES)
    units: Array  # the quantisation step of each factor
    bias: Array  # rounded up, and minus infinity in the padding
    ceilings: Array  # (chunks, 2): the greatest bias and the greatest length from each chunk on


class Weighting(NamedTuple):
    """Lowers each score as the scan meets it. `scan` is a kernel that was built on `scanner`."""

    scan: Callable[..., None]
    arguments: tuple


def build_index(embeddings: Embeddings, factors: int, order: Array) -> InnerProductIndex:
    """Lay out the given items. Putting likely winners first makes the scan faster."""
    n, room = len(order), -(-len(order) // (TILE * LANES)) * TILE * LANES
    vectors, bias = embeddings.factors[order, :factors], np.full(room, -np.inf, f32)
    units = np.maximum(np.maximum(vectors.max(axis=0), -vectors.min(axis=0)) / 127, f32(1e-30))
    lengths = np.zeros(room, f32)
    lengths[:n] = np.sqrt(np.einsum("rf,rf->r", vectors, vectors))
    vectors /= units
    flat = np.zeros((room, factors), np.int8)
    flat[:n] = np.rint(vectors, out=vectors)
    bias[:n] = embeddings.bias[order] + f32(1e-5) * np.abs(embeddings.bias[order])
    chunks = flat.reshape(room // LANES, LANES, factors).transpose(0, 2, 1)
    greatest = np.stack([each.reshape(-1, LANES).max(axis=1) for each in (bias, lengths)], axis=1)
    ceilings = np.maximum.accumulate(greatest[::-1])[::-1].copy()
    return InnerProductIndex(
        order.astype(np.int32), np.ascontiguousarray(chunks), units, bias, ceilings
    )


def top_items(
    index: InnerProductIndex,
    formula: Formula,
    users: Array,
    excluded: CSR,
    eligible: Array,
    n: int,
    floor: float = -np.inf,
    weighting: Weighting | None = None,
) -> tuple[Array, Array]:
    """The best items and their scores, best first and filled up with −1.

    Query q is row `users[q]` of the formula, and passes over row q of `excluded`.
    A score below the floor counts as the floor.
    """
    out = np.empty((len(users), n), np.int32), np.empty((len(users), n))
    scan, weights = weighting or (_scan, None)
    task = *index, tuple(formula), users, excluded.indptr, excluded.indices, eligible, floor, *out
    over_spans(scan, even_spans(len(users), index.factors.size / 32 + 100 * n), task, weights)
    return out


@helper
def _load_user(
    formula: tuple, user: int, units: Array, columns: Array, slot: int
) -> tuple[float, float]:
    """Put a user's factors among the columns. Returns the most that rounding costs, and ‖γ‖."""
    slack = squares = 0.0
    for factor in range(len(units)):
        columns[slot // TILE, factor, slot % TILE] = scaled = (
            formula[0][user, factor] * units[factor]
        )
        slack += 0.52 * abs(scaled)
        squares += formula[0][user, factor] ** 2
    return slack, np.sqrt(squares)


@helper
def _threshold(worst: float, formula: tuple, user: int, slack: float, floor: float) -> float:
    """The rough score that an item must beat to have a chance of entering the list."""
    _, user_bias, _, _, mean, spread = formula
    if worst < floor:
        return -np.inf
    return (worst - mean) / spread - user_bias[user] - slack


@kernel
def make_workspace(first: int, last: int, task: tuple) -> tuple:
    units, eligible = task[2], task[9]
    marks, found = np.zeros(len(eligible), np.uint64), np.empty((TILE, LANES), f32)
    columns = np.zeros((1 if last - first == 1 else GROUP // TILE, len(units), TILE), f32)
    return marks, found, columns, np.empty(GROUP), np.empty(GROUP), np.empty(GROUP, f32)


def scanner(weigh: Any) -> Any:
    """The scan, as a helper. `weigh(score, query, item, weights)` must never raise a score."""

    @helper
    def offer(
        passing: Any, start: int, query: int, member: int, task: tuple, weights: Any, marks: Array
    ) -> None:
        """Score the items of one chunk whose bits are set, and put the winners in the heap."""
        indexed, _, _, _, _, formula, users, _, _, eligible, floor, places, scores = task
        while passing:
            place = start + np.int64(lowest_bit(passing))
            passing, item = np.uint32(passing & (passing - 1)), indexed[place]
            if not eligible[item] or (marks[item] >> member) & unsigned(1):
                continue
            value = max(score(users[query], item, formula), floor)
            if value > scores[query, 0]:
                value = weigh(value, query, item, weights)
            if value > scores[query, 0]:
                sink(places, scores, query, places.shape[1], place, value)

    @helper
    def scan(first: int, last: int, task: tuple, weights: Any, workspace: tuple) -> None:
        """A tile's rows are several users on one chunk or, for a lone user, several chunks."""
        indexed, chunks, units, bias, ceilings, formula, users, indptr, excluded = task[:9]
        _, floor, places, scores = task[9:]
        marks, found, columns, slacks, lengths, thresholds = workspace
        factors, alone = len(units), last - first == 1
        for base in range(first, last, GROUP):
            size = min(GROUP, last - base)
            for slot in range(size):
                slacks[slot], lengths[slot] = _load_user(
                    formula, users[base + slot], units, columns, slot
                )
                thresholds[slot] = -np.inf
                clear_heap(places, scores, base + slot)
                for entry in range(indptr[base + slot], indptr[base + slot + 1]):
                    marks[excluded[entry]] |= unsigned(1) << unsigned(slot)
            active = -1  # a bit for each tile of users whose lists could still change
            for chunk in range(0, len(chunks), TILE if alone else 1):
                if chunk % CHECK_EVERY == 0:
                    active = 0
                    for slot in range(size):
                        most = ceilings[chunk, 0] + ceilings[chunk, 1] * lengths[slot]
                        active |= (most > thresholds[slot]) << (slot // TILE)
                    if not active:
                        break
                for start in range(0, size, TILE):
                    if not (active >> (start // TILE)) & 1:
                        continue
                    tile = load_tile(bias, chunk * LANES, LANES * alone)
                    at = chunk * factors * LANES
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
                        passing = lanes_above(load(found, row * LANES), thresholds[member])
                        if passing:
                            at_place, query = (chunk + row * alone) * LANES, unsigned(base) + member
                            offer(passing, at_place, query, member, task, weights, marks)
                            worst, slack = scores[query, 0], slacks[member]
                            thresholds[member] = _threshold(
                                worst, formula, users[query], slack, floor
                            )
            for done in range(base, base + size):
                sort_heap(places, scores, unsigned(done), indexed)
                for entry in range(indptr[done], indptr[done + 1]):
                    marks[excluded[entry]] = 0

    return scan


@helper
def _unweighted(value: float, query: int, item: int, weights: None) -> float:
    return value


_plain_scan = scanner(_unweighted)


@kernel
def _scan(first: int, last: int, task: tuple, weights: None) -> None:
    _plain_scan(first, last, task, weights, make_workspace(first, last, task))

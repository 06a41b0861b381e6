"""Quick bounds on the neighbours' vote, for LANES targets at once, so that few need the exact one.

A few halvings find a band of similarity that holds the k-th neighbour. Those above it surely vote.
The remaining places go to neighbours in the band, whose votes could be the asker's least or most.
"""

from typing import Any

import numpy as np

from foretaste.kernels.jit import Array, f32, helper, kernel, unsigned
from foretaste.kernels.neighbours import NEGLIGIBLE, Ballot, Stored
from foretaste.kernels.simd import LANES, if_above, load, padded, splat, store
from foretaste.kernels.similarity import (
    SimilarityInputs,
    clear_row,
    fill_row,
    make_workspace,
    work_per_target,
)
from foretaste.kernels.threads import even_spans, over_spans

HALVINGS = 6


def vote_bounds(
    inputs: SimilarityInputs, ballot: Ballot, stored: Stored, targets: Array, askers: Array
) -> Array:
    """The lower and the upper bound, by asker and target, or NaN where nothing votes.

    Negative similarities take no part.
    """
    out = np.empty((2, len(askers), padded(len(targets))), f32)
    work = 10 * ballot.votes.counts[askers].sum() + LANES * work_per_target(inputs)
    spans = even_spans(out.shape[2] // LANES, work)
    over_spans(_bound, spans, inputs, ballot, stored, targets, askers, out)
    return out[:, :, : len(targets)]


@helper
def _count_above(panel: Array, items: Array, first: int, last: int, threshold: Any) -> Any:
    even = odd = splat(0)  # two chains of additions run twice as fast as one
    for entry in range(first, last):
        even, odd = odd + if_above(load(panel, items[entry] * LANES), threshold, 1, 0), even
    return even + odd


@helper
def _band(panel: Array, items: Array, first: int, last: int, k: int, top: Any) -> tuple[Any, Any]:
    """A similarity that at most k exceed, and 1 where more than k are usable at all."""
    low = splat(NEGLIGIBLE)
    if last - first <= k:
        return low, splat(0)
    crowded = if_above(_count_above(panel, items, first, last, low), k, 1, 0)
    high = if_above(crowded, 0, top, low)
    for _ in range(HALVINGS):
        middle = 0.5 * (low + high)
        count = _count_above(panel, items, first, last, middle)
        low, high = if_above(count, k, middle, low), if_above(count, k, high, middle)
    return high, crowded


@kernel
def _bound(
    first_chunk: int,
    last_chunk: int,
    inputs: SimilarityInputs,
    ballot: Ballot,
    stored: Stored,
    targets: Array,
    askers: Array,
    out: Array,
) -> None:
    indptr, items, votes = ballot.votes
    workspace, buffer = make_workspace(inputs), np.zeros(inputs.n, f32)
    panel = np.zeros((inputs.n, LANES), f32)
    for chunk in range(first_chunk, last_chunk):
        for lane in range(min(LANES, len(targets) - chunk * LANES)):
            target = targets[chunk * LANES + lane]
            slot = stored.slots[target] if len(stored.slots) else -1
            row = stored.rows[slot] if slot >= 0 else buffer
            if slot < 0:
                fill_row(inputs, target, workspace, row)
            for item in range(unsigned(inputs.n)):
                panel[item, lane] = row[item]
            if ballot.skip_target:
                panel[target, lane] = 0
            if slot < 0:
                clear_row(inputs, target, row)
        top = splat(NEGLIGIBLE)
        for item in range(inputs.n):
            top = if_above(load(panel, item * LANES), top, load(panel, item * LANES), top)
        for place in range(len(askers)):
            first, last = unsigned(indptr[askers[place]]), unsigned(indptr[askers[place] + 1])
            high, crowded = _band(panel, items, first, last, ballot.k, top)
            summed = weight = count = splat(0)
            least, most = f32(1e30), f32(-1e30)
            for entry in range(first, last):
                similarity, vote = load(panel, items[entry] * LANES), votes[entry]
                sure = if_above(similarity, high, 1, 0)
                count += sure
                weight += sure * similarity
                summed += sure * similarity * vote
                least, most = vote if vote < least else least, vote if vote > most else most
            unsure = crowded * (ballot.k - count) * high
            at = place * out.shape[2] + chunk * LANES
            store(out, at, (summed + unsure * least) / (weight + unsure))
            store(out, at + out.size // 2, (summed + unsure * most) / (weight + unsure))

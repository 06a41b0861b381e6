"""The weighted vote of the k most similar items that a user rated; for users, swap the words."""

from typing import NamedTuple

import numpy as np

from foretaste.kernels.csr import CSR, group
from foretaste.kernels.jit import Array, f32, helper, kernel, unsigned
from foretaste.kernels.simd import LANES, count_bits, lanes_above, load, splat, store
from foretaste.kernels.similarity import (
    SimilarityInputs,
    clear_row,
    fill_row,
    make_workspace,
    work_per_target,
)
from foretaste.kernels.threads import even_spans, over_spans

NEGLIGIBLE = 1e-6  # a smaller similarity is rounding noise around zero
TIE = 2e-7  # similarities this close are tied, and the lower row number wins


class Ballot(NamedTuple):
    votes: CSR  # each user's items, with the values that are averaged
    k: int
    negatives: bool
    skip_target: bool  # false when targets are not among the items, as for a new user


class Stored(NamedTuple):
    slots: Array  # each target's row below, or −1; may be empty when nothing is stored
    rows: Array


def weighted_votes(
    inputs: SimilarityInputs, ballot: Ballot, stored: Stored, targets: Array, askers: Array
) -> Array:
    """Σ s·vote / Σ |s| for each pair of int32 rows, or NaN where there is no usable neighbour."""
    n, n_targets = len(targets), inputs.targets.n_rows
    if n < n_targets // 8 + 100:
        order = np.argsort(targets).astype(np.uint32)
    else:
        order = group(targets, n_targets, askers, np.arange(n, dtype=np.uint32)).data
    out = np.empty(n)
    choosing = 100 + 3 * len(ballot.votes.indices) / ballot.votes.n_rows
    spans = even_spans(n, choosing + work_per_target(inputs) * min(n_targets / (n + 1), 1))
    over_spans(_vote, spans, inputs, ballot, stored, order, targets, askers, out)
    return out


@kernel
def chosen_neighbours(ballot: Ballot, row: Array, target: int, asker: int) -> tuple[Array, Array]:
    """The similarities of the neighbours that vote, and their entries in the ballot."""
    size = ballot.votes.indptr[asker + 1] - ballot.votes.indptr[asker] + LANES
    weights, entries = np.empty(size, f32), np.empty(size, np.uint32)
    n = _choose(ballot, row, target, asker, weights, entries)
    return weights[:n], entries[:n]


@helper
def _choose(
    ballot: Ballot, row: Array, target: int, asker: int, weights: Array, entries: Array
) -> np.int64:
    indptr, items, _ = ballot.votes
    low, high = f32(-1.001 if ballot.negatives else NEGLIGIBLE), f32(1.001)
    skipped, n = target if ballot.skip_target else -1, unsigned(0)
    for entry in range(unsigned(indptr[asker]), unsigned(indptr[asker + 1])):
        item = items[entry]
        weights[n], entries[n] = row[item], entry
        n += unsigned((row[item] > low) & (item != skipped))
    if ballot.negatives:
        for place in range(n):
            weights[place] *= abs(weights[place]) > NEGLIGIBLE
    if n <= ballot.k:
        return np.int64(n)
    # Bisect until k lie above `high`, or until the k-th is one of a tie between low and high.
    store(weights, n, splat(-2))
    above = 0
    while above < ballot.k and high - low > TIE:
        middle, count = f32(0.5) * (low + high), 0
        for at in range(0, np.int64(n), LANES):
            count += count_bits(lanes_above(load(weights, at), middle))
        enough = count > ballot.k
        low, high = middle if enough else low, high if enough else middle
        above = above if enough else count
    kept, spare = unsigned(0), ballot.k - above
    for place in range(n):
        weight = weights[place]
        weights[kept], entries[kept] = weight, entries[place]
        kept += unsigned(weight > high)
        if spare and low < weight <= high:
            kept, spare = kept + unsigned(1), spare - 1
    return np.int64(kept)


@kernel
def _vote(
    first: int,
    last: int,
    inputs: SimilarityInputs,
    ballot: Ballot,
    stored: Stored,
    order: Array,
    targets: Array,
    askers: Array,
    out: Array,
) -> None:
    """Pairs come grouped by target, so a row of similarities is built once and then let go."""
    workspace, buffer = make_workspace(inputs), np.zeros(inputs.n, f32)
    weights = np.empty(inputs.n + LANES, f32)
    entries = np.empty(inputs.n + LANES, np.uint32)
    while first < last:
        target = targets[order[first]]
        slot = stored.slots[target] if len(stored.slots) else -1
        row = stored.rows[slot] if slot >= 0 else buffer
        if slot < 0:
            fill_row(inputs, target, workspace, row)
        while first < last and targets[order[first]] == target:
            pair = order[first]
            summed = weight = 0.0
            for at in range(_choose(ballot, row, target, askers[pair], weights, entries)):
                summed += np.float64(weights[at]) * ballot.votes.data[entries[at]]
                weight += abs(weights[at])
            out[pair] = summed / weight if weight > 0 else np.nan
            first += 1
        if slot < 0:
            clear_row(inputs, target, row)

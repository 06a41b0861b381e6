"""Each item's ridge regression on its nearest items alone: small solves, LANES at a time.

The neighbours' Gram matrix is counted from their users. Where these are very many, the
correlations come from the first of them, so users must be numbered in a random order.
"""

import numpy as np

from foretaste.kernels.cholesky import backward, factorise, forward
from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array, f32, helper, kernel, unsigned
from foretaste.kernels.simd import LANES, load, load_strided, splat, store, zeros
from foretaste.kernels.threads import over_spans

ITEMS_PER_TASK = 16 * LANES  # fixed, since the systems solved together are padded to one size


def regress_on_neighbours(
    near: CSR, by_item: CSR, user_weights: Array, diagonal: Array, penalty: Array, budget: int
) -> Array:
    """The coefficient of each entry of `near`, whose data are entries of the Gram matrix.

    `diagonal` is that matrix's, and `budget` the most occurrences to read for one item.
    """
    out, size = np.zeros(len(near.indices), f32), int(near.counts.max(initial=0))
    order = np.argsort(near.counts, kind="stable")[np.count_nonzero(near.counts == 0) :]
    root_penalty = np.sqrt(penalty, dtype=f32)
    shared = *near, *by_item[:2], user_weights, diagonal.astype(f32), root_penalty, budget, out

    def solve(first: int, last: int) -> None:
        latest = np.full(len(user_weights), -1, np.int32)
        chain = np.empty((max(budget, size) * 2, 2), np.int32)
        systems = zeros(LANES, size * size + LANES), zeros(size + 3, size, LANES)
        _solve(order[first:last], *shared, latest, chain, *systems, *zeros(2, size, LANES))

    firsts = range(0, len(order), ITEMS_PER_TASK)
    over_spans(solve, [(first, first + ITEMS_PER_TASK) for first in reversed(firsts)])
    return out


@helper
def _count_pairs(
    near: Array,
    start: int,
    n: int,
    indptr: Array,
    users: Array,
    weights: Array,
    budget: int,
    latest: Array,
    chain: Array,
    grams: Array,
    lane: int,
    size: int,
) -> None:
    """Fill a lane's lower triangle. `chain` links each user's neighbours, from `latest` back."""
    occurrences = 0
    for a in range(n):
        occurrences += indptr[near[start + a] + 1] - indptr[near[start + a]]
    bound, used = len(latest) * budget / occurrences, 0
    for a in range(n):
        item, row, own = np.int64(near[start + a]), unsigned(a * size), f32(0)
        for b in range(a):
            grams[lane, a * size + b] = 0
        for entry in range(unsigned(indptr[item]), unsigned(indptr[item + 1])):
            user = users[entry]
            if user >= bound or used == len(chain):
                break
            link, weight = latest[user], weights[user]
            chain[unsigned(used), 0], chain[unsigned(used), 1], latest[user] = a, link, used
            used += 1
            own += weight
            while link >= 0:
                grams[unsigned(lane), row + unsigned(chain[unsigned(link), 0])] += weight
                link = chain[unsigned(link), 1]
        grams[lane, a * size + a] = own
    for a in range(n):
        item = np.int64(near[start + a])
        for entry in range(unsigned(indptr[item]), unsigned(indptr[item + 1])):
            if users[entry] >= bound:
                break
            latest[users[entry]] = -1


@kernel
def _solve(
    items: Array,
    near_indptr: Array,
    near: Array,
    cross: Array,
    indptr: Array,
    users: Array,
    weights: Array,
    diagonal: Array,
    root_penalty: Array,
    budget: int,
    out: Array,
    latest: Array,
    chain: Array,
    grams: Array,
    matrix: Array,
    target: Array,
    scale: Array,
) -> None:
    """Unknowns are scaled by the root of their penalty, which leaves (I + G) w = t."""
    size, shared = len(target), (indptr, users, weights, budget, latest, chain, grams)
    for first in range(0, len(items), LANES):
        lanes = min(LANES, len(items) - first)
        longest = near_indptr[items[first + lanes - 1] + 1] - near_indptr[items[first + lanes - 1]]
        for a in range(size):
            store(target, a * LANES, splat(0))
            store(scale, a * LANES, splat(0))
        for lane in range(lanes):
            start = near_indptr[items[first + lane]]
            n = near_indptr[items[first + lane] + 1] - start
            _count_pairs(near, start, n, *shared, lane, size)
            for a in range(n):
                item, counted = near[start + a], grams[lane, a * size + a]
                target[a, lane] = cross[start + a] / root_penalty[item]
                if counted == 0:
                    grams[lane, a * size + a] = counted = f32(1)
                scale[a, lane] = np.sqrt(diagonal[item] / counted) / root_penalty[item]
        for a in range(longest):
            for b in range(a + 1):
                entries = load_strided(grams, a * size + b, grams.shape[1])
                scales = load(scale, a * LANES) * load(scale, b * LANES)
                store(matrix, (a * size + b) * LANES, entries * scales)
        factorise(matrix, longest)
        forward(matrix, longest, target, 0.0)
        backward(matrix, longest, target)
        for lane in range(lanes):
            start = near_indptr[items[first + lane]]
            for a in range(near_indptr[items[first + lane] + 1] - start):
                out[start + a] = target[a, lane] / root_penalty[near[start + a]]

"""Slope One's dev(i,j): the mean of r(u,i) − r(u,j) over the users who rated both.

A row of deviations is NaN where two items have no rater in common. Rows that are not stored are
computed when needed, in the same way, so the answers do not depend on what is stored.
"""

from typing import NamedTuple

import numpy as np

from foretaste.kernels.csr import CSR, group, transpose
from foretaste.kernels.jit import Array, f32, helper, kernel, unsigned
from foretaste.kernels.threads import even_spans, over_spans, weighted_spans

SUMS_IN_CACHE = 32_000


class Deviations(NamedTuple):
    by_user: CSR  # float32 ratings
    by_item: CSR
    user_weights: Array  # float32, one for each entry of `by_user`; empty if all are 1
    item_weights: Array
    slots: Array  # int32: each item's row in `stored`, or −1
    stored: Array


class _Row(NamedTuple):
    """One item's deviations while they are in use."""

    values: Array
    sums: Array
    touched: Array


def deviation_rows(deviations: Deviations, items: Array) -> Array:
    out = np.empty((len(items), deviations.by_item.n_rows), f32)
    over_spans(_fill_rows, weighted_spans(_work(deviations, items)), deviations, items, out)
    return out


def mean_deviations(deviations: Deviations, histories: CSR, users: Array, items: Array) -> Array:
    """For each pair, the mean of dev(item, j) over the user's history, or NaN if none is known.

    The data of `histories` are float32 weights.
    """
    places, out = np.arange(len(users), dtype=np.uint32), np.empty(len(users))
    targets, numbers = np.unique(items, return_inverse=True)
    askers = group(numbers.astype(np.uint32), len(targets), users, places)
    work = _work(deviations, targets) + askers.counts * len(histories.data) / histories.n_rows * 2
    over_spans(_pair_means, weighted_spans(work), deviations, histories, targets, askers, out)
    return out


def all_mean_deviations(deviations: Deviations, histories: CSR) -> Array:
    """The same for every item, with a row for each history."""
    n_items = deviations.by_item.n_rows
    out = np.empty((histories.n_rows, n_items))
    # Rows that must be computed are shared among as many users as possible.
    is_stored = len(deviations.stored) == n_items
    step = max(SUMS_IN_CACHE // n_items, 1) if is_stored else max(len(out), 1)

    def fill(first: int, last: int) -> None:
        for start in range(first, last, step):
            users = np.arange(start, min(start + step, last))
            _all_means(
                deviations, transpose(histories.take(users), n_items), out[start : users[-1] + 1]
            )

    over_spans(fill, even_spans(len(out), n_items * len(histories.data) / max(len(out), 1) / 2))
    return out


def _work(deviations: Deviations, items: Array) -> Array:
    indptr, by_user = deviations.by_item.indptr, deviations.by_user
    raters = (indptr[items + 1] - indptr[items]) * (deviations.slots[items] < 0)
    return raters * (3 * len(by_user.data) / by_user.n_rows) + 100


@kernel
def _blank_row(deviations: Deviations) -> _Row:
    n = len(deviations.slots) * (len(deviations.stored) < len(deviations.slots))
    return _Row(np.full(n, np.nan, f32), np.zeros((n, 2)), np.empty(n + 1, np.uint32))


@helper
def _compute(deviations: Deviations, item: int, row: _Row) -> int:
    """Fill a blank row. Returns how many items, listed in `row.touched`, have a deviation."""
    (indptr, items, ratings), by_item = deviations.by_user, deviations.by_item
    values, sums, touched = row
    n, is_weighted = 0, len(deviations.user_weights) > 0
    for own in range(by_item.indptr[item], by_item.indptr[item + 1]):
        user, rating = by_item.indices[own], np.float64(by_item.data[own])
        own_weight = np.float64(deviations.item_weights[own]) if is_weighted else 1.0
        for entry in range(unsigned(indptr[user]), unsigned(indptr[user + 1])):
            other = items[entry]
            weight = own_weight * deviations.user_weights[entry] if is_weighted else 1.0
            touched[unsigned(n)] = other
            n += sums[other, 0] == 0
            sums[other, 0] += weight
            sums[other, 1] += weight * (rating - ratings[entry])
    for other in touched[:n]:
        values[other] = sums[other, 1] / sums[other, 0]
        sums[other, 0] = sums[other, 1] = 0
    return n


@helper
def _clear(row: _Row, n: int) -> None:
    for other in row.touched[:n]:
        row.values[other] = np.nan


@kernel
def _fill_rows(first: int, last: int, deviations: Deviations, items: Array, out: Array) -> None:
    row = _blank_row(deviations)
    for place in range(first, last):
        slot = deviations.slots[items[place]]
        n = _compute(deviations, items[place], row) if slot < 0 else 0
        values = row.values if slot < 0 else deviations.stored[slot]
        for other in range(len(values)):
            out[place, other] = values[other]
        _clear(row, n)


@kernel
def _pair_means(
    first: int,
    last: int,
    deviations: Deviations,
    histories: CSR,
    targets: Array,
    askers: CSR,
    out: Array,
) -> None:
    row, (indptr, items, weights) = _blank_row(deviations), histories
    for target in range(first, last):
        slot = deviations.slots[targets[target]]
        n = _compute(deviations, targets[target], row) if slot < 0 else 0
        values = row.values if slot < 0 else deviations.stored[slot]
        for pair in range(askers.indptr[target], askers.indptr[target + 1]):
            user, summed, count = askers.indices[pair], 0.0, 0.0
            for entry in range(unsigned(indptr[user]), unsigned(indptr[user + 1])):
                value, weight = np.float64(values[items[entry]]), np.float64(weights[entry])
                if value == value:
                    summed += weight * value
                    count += weight
            out[askers.data[pair]] = summed / count
        _clear(row, n)


@kernel
def _all_means(deviations: Deviations, raters: CSR, out: Array) -> None:
    """Since dev(i,j) = −dev(j,i), a rated item's row serves every target at once."""
    row, counts = _blank_row(deviations), np.zeros(out.shape)
    out.fill(0)
    for item in range(len(deviations.slots)):
        first, last, slot = raters.indptr[item], raters.indptr[item + 1], deviations.slots[item]
        n = _compute(deviations, item, row) if slot < 0 and last > first else 0
        for entry in range(first, last):
            user, weight = raters.indices[entry], np.float64(raters.data[entry])
            summed, count = out[user], counts[user]
            for other in row.touched[:n]:
                summed[other] -= weight * row.values[other]
                count[other] += weight
            if slot >= 0:
                values = deviations.stored[slot]
                for target in range(len(values)):
                    value = np.float64(values[target])
                    summed[target] -= weight * value if value == value else 0.0
                    count[target] += weight if value == value else 0.0
        _clear(row, n)
    for user in range(len(out)):
        for target in range(out.shape[1]):
            out[user, target] /= counts[user, target]

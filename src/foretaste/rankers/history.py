"""What rankers read from the entries of a history, beyond their items."""

from dataclasses import replace

import numpy as np

from foretaste.data.blocks import from_blocks
from foretaste.data.interactions import Interactions
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.threads import over_spans, weighted_spans

ENTRIES_PER_SORT = 30_000


def strength_of(weights: Array) -> Array:
    """One event counts 1, and each repeat adds less than the last."""
    return np.log2(1 + weights, dtype=f32)


def strengths(entries: Interactions) -> Array:
    return np.ones(len(entries), f32) if entries.weights is None else strength_of(entries.weights)


def lateness(times: Array) -> Array:
    """Each entry's share of the entries that came after it."""
    marks = np.sort(times[:: max(len(times) // 100_000, 1)])
    return from_blocks(
        len(times), f32, lambda block: 1 - marks.searchsorted(times[block], "right") / len(marks)
    )


def steps_back(entries: Interactions) -> Array:
    """How many entries of its user come after each one. Ties fall in a fixed, arbitrary order."""
    if entries.n_users == 1:
        return _steps_back(entries)
    work = entries.counts * (100_000_000 / ENTRIES_PER_SORT)
    spans = weighted_spans(work) if len(entries) > ENTRIES_PER_SORT else [(0, entries.n_users)]
    parts = over_spans(lambda a, b: _steps_back(entries.take(np.arange(a, b))), spans)
    return np.concatenate(parts)


def with_steps(entries: Interactions) -> Interactions:
    """With an `order` that alone gives the order of time, and has no ties."""
    return replace(entries, order=-steps_back(entries))


def _steps_back(entries: Interactions) -> Array:
    keys = [key for key in (entries.order, entries.times) if key is not None]
    users = entries.users()
    # Ties in the order of the items would make neighbouring ids seem to follow one another.
    salts = np.bincount(users, entries.indices).astype(np.uint64)[users]
    mixed = (entries.indices + salts * np.uint64(0x632BE5AB)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    order = np.lexsort([(mixed >> np.uint64(48)).astype(np.uint16), *keys, users])
    steps = np.empty(len(entries), np.int32)
    steps[order] = entries.indptr[1:][users] - 1 - np.arange(len(entries))
    return steps

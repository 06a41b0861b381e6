"""A blend's score for every item: each signal in turn, scaled to at most 1, weighed and added.

A person's result depends on nobody else, and the same operations make it in any batch.
"""

from typing import NamedTuple

import numpy as np

from foretaste.kernels.jit import Array, f32, helper, kernel, unsigned
from foretaste.kernels.simd import (
    LANES,
    TILE,
    add_scaled,
    count_bits,
    if_above,
    lanes_above,
    load,
    load_tile,
    lowest_bit,
    splat,
    store,
    store_tile,
    total,
)

# A signal is a sum of links from the history, a sum of links from the best items of the signal
# before it, the same for everyone, a product of vectors, or the square of their mean product.
LINKS, ONWARD, PRIOR, VECTORS, THEME = range(5)
ALIGNMENT = 8 * LANES  # rows hold a whole number of tiles on every processor
ONWARD_ITEMS, HALVINGS = 100, 6
# A signal f also enters as GAIN · f / (f + KNEE), which is close to a logarithm and far cheaper.
GAIN, KNEE = 3.0, 0.2
THEME_PRIOR = 0.5  # entries unlike anything, counted in each history
ABSENT = -1e30


class Program(NamedTuple):
    """The signals, and the tables that they read."""

    # A row for each signal: its kind, its profile, its first row and its number of rows in the
    # links or the codes, and its row in `dense`.
    steps: Array
    indptr: Array  # with the next two, all tables of links, one under another
    indices: Array
    data: Array
    codes: Array  # int8: a column is an item's vector, before scaling
    by_column: Array  # the same transposed, and padded by a vector, for summing over a history
    dense: Array  # row 0 is ABSENT in the padding; then priors, and pairs of scales for codes
    n_warm: int  # later columns have no links, and weights of their own


def concave(signal: Array) -> Array:
    positive = np.maximum(signal, 0)
    return f32(GAIN) * positive / (positive + f32(KNEE))


@helper
def _greatest(row: Array, n: int, sign: float, lanes: Array) -> float:
    """Of the first n elements and of `sign` times them."""
    even = odd = splat(ABSENT)
    for at in range(0, n, LANES):
        vector = load(row, at)
        vector = if_above(vector, sign * vector, vector, sign * vector)
        even, odd = if_above(vector, odd, vector, odd), even
    store(lanes, 0, if_above(even, odd, even, odd))
    greatest = lanes[0]
    for lane in range(LANES):
        greatest = lanes[lane] if lanes[lane] > greatest else greatest
    return greatest


@helper
def _swap(row: Array, columns: Array, start: int, stop: int, spare: Array) -> None:
    """Exchange the elements of a history's items with those of `spare`."""
    for entry in range(start, stop):
        if columns[entry] >= 0:
            at = unsigned(columns[entry])
            row[at], spare[unsigned(entry - start)] = spare[unsigned(entry - start)], row[at]


@helper
def _best_columns(row: Array, n: int, columns: Array, weights: Array) -> int:
    """List the elements above a level that few enough exceed, by how much they do."""
    low, high = f32(1e-3), f32(1)
    for _ in range(HALVINGS):
        middle, above = np.sqrt(low * high), np.int64(0)
        for at in range(0, n, LANES):
            above += np.int64(count_bits(lanes_above(load(row, at), middle)))
        low, high = (middle, high) if above > ONWARD_ITEMS else (low, middle)
    found = 0
    for at in range(0, n, LANES):
        lanes = lanes_above(load(row, at), high)
        while lanes:
            column = at + np.int64(lowest_bit(lanes))
            lanes = np.uint32(lanes & (lanes - 1))
            columns[found], weights[found] = column, row[column] - high
            found += 1
    return found


@kernel
def add_signals(
    history: Array,
    columns: Array,
    profiles: Array,
    weights: Array,
    steps: Array,
    indptr: Array,
    indices: Array,
    data: Array,
    codes: Array,
    by_column: Array,
    dense: Array,
    n_warm: int,
    row: Array,
    spare: Array,
    sources: Array,
    strengths: Array,
    lanes: Array,
    signals: Array,
    peaks: Array,
    out: Array,
) -> None:
    """Fill `out` with the logarithms of a softmax over the items outside each history.

    Person p's entries are `history[p]:history[p + 1]` of `columns`, where −1 is no column, and of
    each profile. `weights` are by person and signal: a linear and a concave one for warm columns,
    then for cold ones. `peaks` gets what each signal was divided by, and `signals`, unless it is
    empty, the signals themselves. The arrays from `row` to `lanes` are scratch.
    """
    width = out.shape[1]
    for person in range(len(out)):
        start, stop, base = history[person], history[person + 1], person * width
        for at in range(0, width, LANES):
            store(out, base + at, load(dense, at))
        for step in range(len(steps)):
            kind, profile, first = steps[step, 0], steps[step, 1], steps[step, 2]
            rank, own, n = steps[step, 3], steps[step, 4] * width, 0
            if kind == ONWARD:
                _swap(row, columns, start, stop, spare)  # which is still zero
                n = _best_columns(row, n_warm, sources, strengths)
            elif kind != PRIOR:
                for entry in range(start, stop):
                    sources[n], strengths[n] = columns[entry], profiles[profile, entry]
                    n += (sources[n] >= 0) & (strengths[n] != 0)
            for at in range(0, width, LANES):
                store(row, at, load(dense, own + at) if kind == PRIOR else splat(0))
            if kind >= VECTORS:
                for each in range(n):
                    strengths[each] *= dense[unsigned(steps[step, 4] + 1), unsigned(sources[each])]
                for factor in range(0, rank, LANES):
                    summed = splat(0)
                    for each in range(n):
                        place = np.int64(sources[each]) * by_column.shape[1] + first + factor
                        summed += strengths[each] * load(by_column, place)
                    store(spare, factor, summed)
                for at in range(0, width, TILE * LANES):
                    tile = load_tile(row, at, LANES)
                    for factor in range(rank):
                        place = (first + factor) * width + at
                        tile = add_scaled(tile, codes, place, LANES, spare[factor])
                    store_tile(row, at, LANES, tile)
                    for place in range(at, at + TILE * LANES, LANES):
                        store(row, place, load(row, place) * load(dense, own + place))
            else:
                for each in range(n):
                    if sources[each] < n_warm:
                        source, strength = first + sources[each], strengths[each]
                        for link in range(unsigned(indptr[source]), unsigned(indptr[source + 1])):
                            row[indices[link]] += strength * data[link]
            for entry in range(stop - start):
                spare[entry] = 0
            _swap(row, columns, start, stop, spare)
            peak = _greatest(row, n_warm, f32(-1), lanes)
            if kind == THEME:
                peak = f32(stop - start + THEME_PRIOR)
            peaks[person, step] = peak = peak if peak > f32(1e-20) else f32(1)
            _swap(row, columns, start, stop, spare)
            scale, kept = f32(1) / peak, (person * len(steps) + step) * width
            for part in range(2):
                linear = weights[person, step, 2 * part]
                curved = weights[person, step, 2 * part + 1] * f32(GAIN)
                for at in range(n_warm * part, width if part else n_warm, LANES):
                    f = load(row, at) * scale
                    f = if_above(f, 1, 1, if_above(-1, f, -1, f))
                    if kind == THEME:
                        f *= if_above(f, 0, f, 0)
                    positive = if_above(f, 0, f, 0)
                    gain = linear * f + curved * positive / (positive + KNEE)
                    store(out, base + at, load(out, base + at) + gain)
                    store(row, at, f)
                    if len(signals):
                        store(signals, kept + at, f)
        for at in range(0, width, LANES):
            store(row, at, load(out, base + at))
        for entry in range(stop - start):
            spare[entry] = ABSENT
        _swap(row, columns, start, stop, spare)
        top, mass = _greatest(row, width, f32(1), lanes), splat(0)
        for at in range(0, width, LANES):
            power = 1 + (load(row, at) - top) * (1 / 1024)  # eˣ is about (1 + x / 1024)¹⁰²⁴
            power = if_above(power, 0.95, power, 0)  # smaller ones would end as slow denormals
            for _ in range(10):
                power *= power
            mass += power
        shift = top + np.log(total(mass)) if top > f32(ABSENT / 2) else f32(0)
        for at in range(base, base + width, LANES):
            store(out, at, load(out, at) - shift)

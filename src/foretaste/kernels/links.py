"""Item-to-item tables: how often two items share a history, and each item's strongest links."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foretaste.kernels.csr import CSR, group, indptr_from
from foretaste.kernels.jit import Array, f32, kernel, unsigned
from foretaste.kernels.simd import (
    LANES,
    lanes_above,
    load,
    lowest_bit,
    padded,
    prefetch,
    splat,
    store,
    zeros,
)
from foretaste.kernels.threads import over_spans, weighted_spans

WHOLE_HISTORY = np.empty(0, f32)
BLOCK_ELEMENTS = 100_000  # dense rows made at a time; they stay in a core's cache
# Links are chosen by a histogram of their floats' leading bits, so to within 1 part in 128.
SHIFT, BINS = 16, 2048
AHEAD = 8  # occurrences by which a history is prefetched, since an item's lie far apart

# Takes the number of a block's first row, and the block, which it must leave all zero.
Visitor = Callable[[int, Array], None]


class Occurrences(NamedTuple):
    """Histories laid end to end, and where in them each item occurs."""

    indptr: Array
    items: Array
    by_item: CSR  # an item's users, with the position of each occurrence as its data

    @classmethod
    def of(cls, histories: CSR, n_items: int) -> Occurrences:
        positions = np.arange(len(histories.indices), dtype=np.uint32)
        by_item = group(histories.indices, n_items, histories.owners(), positions)
        return cls(histories.indptr, histories.indices, by_item)


class Pairs(NamedTuple):
    """The matrix whose entry (i, j) adds up the weights of the users who had both i and j.

    With `lags`, of odd length, j must lie within half that length of i in the history, and counts
    by the lag's weight: the first is for a j long before i, and the last for one long after.
    """

    occurrences: Occurrences
    user_weights: Array  # float32
    lags: Array = WHOLE_HISTORY

    @property
    def n_items(self) -> int:
        return self.occurrences.by_item.n_rows

    def dense(self, lower: bool = False) -> Array:
        """The matrix, square and padded. `lower` fills one triangle, from sorted histories."""
        out = zeros(padded(self.n_items), padded(self.n_items))
        spans = weighted_spans(self._work())
        over_spans(lambda first, last: self._add(first, out[first:last], lower), spans)
        return out

    def strongest(self, column_scale: Array, k: int) -> CSR:
        """Of the matrix with scaled columns, each row's k greatest entries off the diagonal."""
        return _pruned(self._visit, self._work(), column_scale, k)

    def by_blocks(self, visit: Visitor) -> None:
        """Show the matrix to `visit`, on the threads."""
        over_spans(self._visit, weighted_spans(self._work()), visit)

    def _visit(self, first: int, last: int, visit: Visitor) -> None:
        width = padded(self.n_items)
        block = zeros(min(max(BLOCK_ELEMENTS // width, 4), max(last - first, 1)), width)
        for start in range(first, last, len(block)):
            self._add(start, rows := block[: last - start], False)
            visit(start, rows)

    def _add(self, first: int, rows: Array, lower: bool) -> None:
        indptr, items, by_item = self.occurrences
        lags, earliest = self.lags, 0
        if len(used := lags.nonzero()[0]):
            lags, earliest = lags[used[0] : used[-1] + 1], int(used[0]) - len(lags) // 2
        _add_pairs(first, indptr, items, *by_item, self.user_weights, lags, earliest, lower, rows)

    def _work(self) -> Array:
        lengths = np.diff(self.occurrences.indptr).astype(float)
        reach = len(self.lags) or lengths @ lengths / max(lengths.sum(), 1)
        return self.occurrences.by_item.counts * (reach / 2 + 5) + self.n_items / 16


def strongest(matrix: Array, column_scale: Array, k: int) -> CSR:
    """Scale the columns, and keep each row's k entries off the diagonal that are furthest from 0.

    The matrix has padded rows, and is left all zero.
    """
    work = np.full(len(column_scale), 3 * len(column_scale))
    return _pruned(lambda a, b, keep: keep(a, matrix[a:b]), work, column_scale, k)


def _pruned(prune: Callable[..., None], work: Array, column_scale: Array, k: int) -> CSR:
    n, scale = len(column_scale), column_scale.astype(f32)

    def part(first: int, last: int) -> tuple[Array, Array]:
        # Only the pages that are written take up memory.
        indices, data = np.empty((last - first) * k, np.uint32), np.empty((last - first) * k, f32)
        found, sizes, used = np.empty(n + LANES, np.uint32), np.empty(n + LANES, f32), 0
        scratch = found, sizes, sizes.view(np.int32), np.empty(BINS, np.int32)

        def keep(start: int, rows: Array) -> None:
            nonlocal used
            used = _keep_strongest(start, rows, scale, k, *scratch, used, indices, data, counts)

        prune(first, last, keep)
        return indices[:used], data[:used]

    counts = np.zeros(n, np.int64)
    indices, data = zip(*over_spans(part, weighted_spans(work)), strict=True)
    return CSR(indptr_from(counts), np.concatenate(indices), np.concatenate(data))


@kernel
def _add_pairs(
    first: int,
    indptr: Array,
    items: Array,
    item_indptr: Array,
    users: Array,
    positions: Array,
    user_weights: Array,
    lags: Array,
    earliest: int,
    lower: bool,
    out: Array,
) -> None:
    """`earliest` is the lag of the first of `lags`."""
    for place in range(len(out)):
        row = unsigned(place)
        for entry in range(item_indptr[first + place], item_indptr[first + place + 1]):
            user, at = np.int64(users[entry]), np.int64(positions[entry])
            start, stop, weight = indptr[user], indptr[user + 1], user_weights[user]
            if len(lags):
                upcoming = np.int64(positions[min(entry + AHEAD, len(positions) - 1)]) + earliest
                for other in range(upcoming, upcoming + len(lags) + LANES, LANES):
                    prefetch(items, other)
                low, high = max(start, at + earliest), min(stop, at + earliest + len(lags))
                lag, position = unsigned(low - at - earliest), unsigned(low)
                for step in range(unsigned(max(high - low, 0))):
                    out[row, items[position + step]] += weight * lags[lag + step]
            else:
                for each in range(unsigned(start), unsigned(at + 1 if lower else stop)):
                    out[row, items[each]] += weight


@kernel
def _keep_strongest(
    first: int,
    rows: Array,
    scale: Array,
    k: int,
    found: Array,
    values: Array,
    bits: Array,
    histogram: Array,
    used: int,
    indices: Array,
    data: Array,
    counts: Array,
) -> int:
    """`bits` is a view of `values`. Returns the entries of `indices` and `data` now in use."""
    width = rows.shape[1]
    for row in range(len(rows)):
        rows[row, first + row] = 0
        n = top = 0
        for at in range(0, width, LANES):
            vector = load(rows, row * width + at)
            filled = lanes_above(vector * vector, 0)
            while filled:
                column = unsigned(at + np.int64(lowest_bit(np.uint32(filled))))
                filled = np.uint32(filled & (filled - 1))
                found[unsigned(n)] = column
                values[unsigned(n)] = rows[unsigned(row), column] * scale[column]
                top = max(top, (bits[unsigned(n)] & 0x7FFFFFFF) >> SHIFT)
                n += 1
            store(rows, row * width + at, splat(0))
        cut, room = BINS, k  # bins below the cut are kept whole, and `room` entries of the cut's
        if n > k:
            for each in range(BINS):
                histogram[each] = 0
            for place in range(unsigned(n)):
                histogram[unsigned(min(top - ((bits[place] & 0x7FFFFFFF) >> SHIFT), BINS - 1))] += 1
            cut = 0
            while histogram[cut] < room:
                room -= histogram[cut]
                cut += 1
        counts[first + row] = min(n, k)
        for place in range(unsigned(n)):
            depth = min(top - ((bits[place] & 0x7FFFFFFF) >> SHIFT), BINS - 1)
            if depth < cut or (depth == cut and room > 0):
                indices[unsigned(used)], data[unsigned(used)] = found[place], values[place]
                room -= depth == cut
                used += 1
    return used

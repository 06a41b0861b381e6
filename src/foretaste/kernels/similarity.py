"""One target's similarity to every item, written for items; for users, swap the two words."""

from typing import NamedTuple

import numpy as np

from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array, f32, helper, kernel, unsigned
from foretaste.kernels.threads import even_spans, over_spans

# Σxy of values that are already centred and scaled, or a measure over the common raters alone.
PRODUCT, PEARSON, COSINE, MSD = range(4)
COUNT, XY, X, Y, XX, YY = range(6)


class SimilarityInputs(NamedTuple):
    targets: CSR  # each target's raters, with the values that are compared
    by_rater: CSR  # each rater's items, likewise
    n: int  # the number of items
    measure: int
    shrinkage: float
    min_overlap: int


class Workspace(NamedTuple):
    sums: Array
    touched: Array


def similarity_rows(inputs: SimilarityInputs, targets: Array) -> Array:
    out = np.zeros((len(targets), inputs.n), f32)
    spans = even_spans(len(targets), work_per_target(inputs))
    over_spans(_fill_rows, spans, inputs, targets, out)
    return out


def work_per_target(inputs: SimilarityInputs) -> float:
    """A rough figure, good enough to size tasks."""
    ratings = len(inputs.by_rater.indices)
    return 2 * ratings**2 / (inputs.n * inputs.by_rater.n_rows)


@kernel
def make_workspace(inputs: SimilarityInputs) -> Workspace:
    n = inputs.n * _needs_sums(inputs)
    columns = 2 if inputs.measure == PRODUCT else 6
    return Workspace(np.zeros((n, columns)), np.empty(n + 1, np.uint32))


@helper
def _needs_sums(inputs: SimilarityInputs) -> bool:
    return inputs.measure != PRODUCT or inputs.shrinkage > 0 or inputs.min_overlap > 1


@helper
def fill_row(inputs: SimilarityInputs, target: int, workspace: Workspace, row: Array) -> None:
    """Write the target's similarities into a row of zeros."""
    indptr, items, values = inputs.by_rater
    sums, touched = workspace
    plain, overlap, n_touched = not _needs_sums(inputs), inputs.measure != PRODUCT, 0
    for rating in range(inputs.targets.indptr[target], inputs.targets.indptr[target + 1]):
        rater, x = inputs.targets.indices[rating], inputs.targets.data[rating]
        first, last = unsigned(indptr[rater]), unsigned(indptr[rater + 1])
        if plain:
            for entry in range(first, last):
                row[items[entry]] += x * values[entry]
            continue
        a = np.float64(x)
        for entry in range(first, last):
            item, b = items[entry], np.float64(values[entry])
            touched[unsigned(n_touched)] = item
            n_touched += sums[item, COUNT] == 0
            sums[item, COUNT] += 1
            sums[item, XY] += a * b
            if overlap:
                sums[item, X] += a
                sums[item, Y] += b
                sums[item, XX] += a * a
                sums[item, YY] += b * b
    for place in range(n_touched):
        item = touched[place]
        n = sums[item, COUNT]
        if n >= inputs.min_overlap:
            shrunk = (n - 1) / (n - 1 + inputs.shrinkage) if inputs.shrinkage else 1.0
            row[item] = _from_sums(inputs.measure, sums, item) * shrunk
        for column in range(sums.shape[1]):
            sums[item, column] = 0


@helper
def _from_sums(measure: int, sums: Array, item: int) -> float:
    n, xy = sums[item, COUNT], sums[item, XY]
    if measure == PRODUCT:
        return xy
    x, y, xx, yy = sums[item, X], sums[item, Y], sums[item, XX], sums[item, YY]
    if measure == MSD:
        return 1 / (1 + max(xx + yy - 2 * xy, 0) / n)
    if measure == PEARSON:
        # What rounding leaves of a constant's variance must not count as a spread.
        if xx - x * x / n <= 1e-12 * xx or yy - y * y / n <= 1e-12 * yy:
            return 0.0
        xy, xx, yy = xy - x * y / n, xx - x * x / n, yy - y * y / n
    return xy / np.sqrt(xx * yy) if xx * yy > 0 else 0.0


@helper
def clear_row(inputs: SimilarityInputs, target: int, row: Array) -> None:
    """Zero a filled row: entry by entry if few were written, else all at once."""
    indptr, items, _ = inputs.by_rater
    budget = inputs.n // 8
    for rating in range(inputs.targets.indptr[target], inputs.targets.indptr[target + 1]):
        rater = inputs.targets.indices[rating]
        budget -= indptr[rater + 1] - indptr[rater]
        if budget < 0:
            for item in range(unsigned(len(row))):
                row[item] = 0
            return
        for entry in range(unsigned(indptr[rater]), unsigned(indptr[rater + 1])):
            row[items[entry]] = 0


@kernel
def _fill_rows(first: int, last: int, inputs: SimilarityInputs, targets: Array, out: Array) -> None:
    workspace = make_workspace(inputs)
    for place in range(first, last):
        fill_row(inputs, targets[place], workspace, out[place])

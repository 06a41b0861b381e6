"""The sums that co-clustering needs."""

import numpy as np

from foretaste.kernels.csr import CSR
from foretaste.kernels.embeddings import row_spans
from foretaste.kernels.jit import Array, kernel, unsigned
from foretaste.kernels.threads import over_spans


def sums_by_cluster(
    rows: CSR, weights: Array | None, clusters: Array, n_clusters: int, offsets: Array
) -> Array:
    """Three weighted sums for each row and each cluster of its columns.

    They are those of 1, of the values and of the columns' offsets. `clusters` is uint32.
    """
    out = np.zeros((rows.n_rows, n_clusters, 3))
    weights = np.empty(0, np.float32) if weights is None else weights
    over_spans(_sums, row_spans(rows, 2), rows, weights, clusters, offsets, out)
    return out.transpose(2, 0, 1)


@kernel
def _sums(
    first: int, last: int, rows: CSR, weights: Array, clusters: Array, offsets: Array, out: Array
) -> None:
    indptr, indices, values = rows
    for row in range(unsigned(first), unsigned(last)):
        for entry in range(unsigned(indptr[row]), unsigned(indptr[row + unsigned(1)])):
            index, weight = indices[entry], np.float64(weights[entry]) if len(weights) else 1.0
            cluster = clusters[index]
            out[row, cluster, 0] += weight
            out[row, cluster, 1] += weight * values[entry]
            out[row, cluster, 2] += weight * offsets[index]

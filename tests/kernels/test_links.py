"""Item-to-item sums, pruning and the blocked inverse, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from foretaste.kernels import inverse
from foretaste.kernels.csr import CSR, indptr_from
from foretaste.kernels.links import Occurrences, Pairs

N = 37


@pytest.mark.parametrize("lags", [[], [1, 2, 3, 4, 5]], ids=["whole", "window"])
def test_pairs_and_their_strongest(lags):
    random = np.random.default_rng(0)
    histories = [random.permutation(N)[: random.integers(12)] for _ in range(60)]
    weights, expected = random.random(60, np.float32), np.zeros((N, N))
    for history, weight in zip(histories, weights, strict=True):
        for a, b in np.ndindex(len(history), len(history)):
            if not lags or abs(b - a) <= 2:
                expected[history[a], history[b]] += weight * (lags[b - a + 2] if lags else 1)
    items = np.concatenate(histories).astype(np.uint32)
    rows = CSR(indptr_from([*map(len, histories)]), items, items)
    pairs = Pairs(Occurrences.of(rows, N), weights, np.array(lags, np.float32))
    assert_allclose(pairs.dense()[:N, :N], expected, 1e-5)

    scale = random.normal(size=N)
    kept, expected = pairs.strongest(scale, 5), expected * scale * (1 - np.eye(N))
    assert_allclose(kept.data, expected[kept.owners(), kept.indices], 1e-5)
    assert_allclose(np.sort(abs(kept.data).reshape(N, 5)), np.sort(abs(expected))[:, -5:], 0.01)


@pytest.mark.parametrize("compiled_from", [0, 10_000], ids=["compiled", "by BLAS"])
def test_the_inverse_on_any_threads(compiled_from, threads, monkeypatch):
    monkeypatch.setattr(inverse, "COMPILED_FROM", compiled_from)
    root = np.random.default_rng(0).normal(size=(304, 400))
    matrix, results = root @ root.T + 10 * np.eye(304), []
    for n in 1, 3:
        threads(n)
        inverse.invert(result := np.tril(matrix).astype(np.float32))
        results.append(result)
    assert_array_equal(*results)
    assert_allclose(results[0] @ matrix, np.eye(304), atol=1e-4)


def test_a_matrix_that_is_not_positive_definite_is_refused():
    with pytest.raises(np.linalg.LinAlgError):
        inverse.invert(-np.eye(16, dtype=np.float32))

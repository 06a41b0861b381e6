import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from foretaste.kernels.csr import group, transpose
from foretaste.kernels.embeddings import Formula, score_pair, score_pairs, squared_errors
from foretaste.kernels.opinions import opinions
from foretaste.kernels.sums import column_sums, moments, row_sums, sum_vectors, sums_there_and_back
from tests.kernels.inputs import (
    dense,
    factor_counts,
    random_embeddings,
    randoms,
    sparse_rows,
    unknowns,
)

shapes = st.tuples(st.integers(1, 40), st.integers(1, 40))
LARGE = 2000, 1000  # enough entries to be shared among threads


@given(randoms, shapes)
@example(np.random.default_rng(0), LARGE)
def test_grouping_is_a_stable_sort(random, shape):
    rows = sparse_rows(random, *shape)
    mixed = random.permutation(len(rows.data))
    owners, indices, values = rows.owners()[mixed], rows.indices[mixed], rows.data[mixed]
    grouped, order = group(owners, shape[0], indices, values), np.argsort(owners, kind="stable")
    assert_array_equal(grouped.indptr, rows.indptr)
    assert_array_equal(grouped.indices, indices[order])
    assert_array_equal(grouped.data, values[order])


@given(randoms, shapes)
@example(np.random.default_rng(0), LARGE)
def test_transposing(random, shape):
    rows = sparse_rows(random, *shape)
    flipped, expected = transpose(rows, shape[1]), dense(rows, shape[1]).T
    assert_array_equal(dense(flipped, shape[0]), expected)
    assert_array_equal(flipped.indices, np.isfinite(expected).nonzero()[1])


@given(randoms, shapes)
def test_taking_rows(random, shape):
    rows, chosen = sparse_rows(random, *shape), random.integers(shape[0], size=7)
    assert_array_equal(dense(rows.take(chosen), shape[1]), dense(rows, shape[1])[chosen])


@given(randoms, shapes, factor_counts)
@example(np.random.default_rng(0), LARGE, 3)
def test_sums(random, shape, factors):
    rows = sparse_rows(random, *shape)
    centred = dense(rows, shape[1]) - 0.25
    present = np.isfinite(centred)
    by_row, by_column = random.standard_normal(shape[0]), random.standard_normal(shape[1])
    vectors = random_embeddings(random, shape[1], factors).factors
    assert_allclose(row_sums(rows, by_column), present @ by_column, atol=1e-9)
    assert_allclose(column_sums(rows, by_row, shape[1]), by_row @ present, atol=1e-9)
    back = (by_row * (present @ by_column)) @ present
    assert_allclose(sums_there_and_back(rows, by_column, by_row), back, atol=1e-7)
    assert_allclose(sum_vectors(rows, vectors), present @ vectors.astype(float), atol=1e-4)
    weighted = np.nan_to_num(centred + 0.25) @ vectors.astype(float)
    assert_allclose(sum_vectors(rows, vectors, rows.data.astype(np.float32)), weighted, atol=1e-3)
    expected = np.nansum(centred, 1), np.nansum(centred, 0), present.sum(0), np.nansum(centred**2)
    for found, twin in zip(moments(rows, shape[1], 0.25), expected, strict=True):
        assert_allclose(found, twin, atol=1e-9)


def test_opinions_on_a_worked_example():
    """Around a mean of 3, the deviations are −2.5 and 1 for one person, and −5 for the other."""
    interest, liking = opinions(np.array([0, 3, 3, 4]), np.array([2, np.nan, 3.4, 1]), 3.0, 0.4)
    assert_allclose(interest, [1 - 2 / 3, 1, 1, -1], rtol=1e-6)
    assert_allclose(liking, [-2.5 + 1.5 / 5, 0, 1 + 1.5 / 5, -5 + 5 / 4], rtol=1e-6)


@given(randoms, shapes, factor_counts)
def test_scores_and_errors(random, shape, factors):
    rows = sparse_rows(random, *shape)
    users, items = (random_embeddings(random, n, factors) for n in shape)
    left, right = unknowns(users, factors), unknowns(items, factors)
    scores = left[:, :-1] @ right[:, :-1].T + left[:, -1:] + right[:, -1]

    u, i = (random.integers(-1, n, 50, np.int32) for n in shape)
    found = score_pairs(u, i, Formula(*users, *items))
    assert_allclose(found, scores[u, i], atol=1e-5)
    assert score_pair(int(u[0]), int(i[0]), tuple(Formula(*users, *items))) == found[0]

    errors, residuals = dense(rows, shape[1]) - scores, np.empty(len(rows.data), np.float32)
    squares = squared_errors(rows, users, items, residuals)
    assert squares == pytest.approx(np.nansum(errors**2, axis=1), rel=1e-5, abs=1e-5)
    assert_allclose(residuals, errors[np.isfinite(errors)], atol=1e-5)

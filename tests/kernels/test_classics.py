import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear

from foretaste.kernels.csr import transpose
from foretaste.kernels.deviations import (
    Deviations,
    all_mean_deviations,
    deviation_rows,
    mean_deviations,
)
from foretaste.kernels.nonnegative import solve_nonnegative
from tests.kernels.inputs import (
    dense,
    random_embeddings,
    random_ridge,
    randoms,
    regression,
    sparse_rows,
    unknowns,
)


@given(randoms, st.sampled_from([1, 3, 16, 51]), st.booleans(), st.booleans())
def test_nonnegative_rows_are_scipys_bounded_least_squares(random, factors, biased, weighted):
    rows, other = sparse_rows(random, 6, 150), random_embeddings(random, 150, factors)
    ridge, own = random_ridge(random, 6, biased), random_embeddings(random, 6, factors, biased)
    weights = random.uniform(0.1, 4, len(rows.data)) if weighted else np.ones(len(rows.data))
    errors = solve_nonnegative(rows, other, ridge, factors, own, weights if weighted else None)
    for row, found in enumerate(unknowns(own, factors, biased)):
        design, targets, penalties = regression(rows, row, other, ridge, factors)
        roots = np.sqrt(weights[rows.indptr[row] : rows.indptr[row + 1]])
        design, targets = design * roots[:, None], targets * roots
        stacked = np.vstack([design, np.diag(penalties**0.5)]), np.append(targets, 0 * penalties)
        bounds = [0] * factors + [-np.inf] * biased, np.inf
        assert_allclose(found, lsq_linear(*stacked, bounds, "bvls").x, atol=2e-4)
        assert_allclose(errors[row], np.square(design @ found - targets).sum(), 1e-3, 1e-3)
    assert own.factors.min() >= 0 and not own.factors[:, factors:].any()


@given(randoms, st.integers(1, 20), st.integers(1, 20), st.sampled_from([0, 0.5, 1]), st.booleans())
def test_deviations_match_numpy_whatever_is_stored(random, n_users, n_items, share, weighted):
    rows = sparse_rows(random, n_users, n_items)
    weights = rows.with_data(random.uniform(1, 1 + 3 * weighted, len(rows.data)).astype(np.float32))
    ratings, counts = np.nan_to_num(dense(rows, n_items)), np.nan_to_num(dense(weights, n_items))
    with np.errstate(invalid="ignore"):
        sums = (counts * ratings).T @ counts
        expected = (sums - sums.T) / (counts.T @ counts)
        means = (counts @ np.nan_to_num(expected).T) / (counts @ ~np.isnan(expected))
    given = (
        each.data[: None if weighted else 0] for each in (weights, transpose(weights, n_items))
    )
    slots, nothing = np.full(n_items, -1, np.int32), np.empty((0, n_items), np.float32)
    deviations = Deviations(rows, transpose(rows, n_items), *given, slots, nothing)
    chosen = np.flatnonzero(random.random(n_items) < share).astype(np.int32)
    deviations = deviations._replace(stored=deviation_rows(deviations, chosen))
    slots[chosen] = np.arange(len(chosen))
    assert_allclose(
        deviation_rows(deviations, np.arange(n_items, dtype=np.int32)), expected, atol=1e-5
    )
    pairs = np.indices((n_users, n_items), np.int32).reshape(2, -1)
    by_pair = mean_deviations(deviations, weights, *pairs).reshape(n_users, n_items)
    assert_allclose(by_pair, means, atol=1e-5)
    assert_array_equal(all_mean_deviations(deviations, weights), by_pair)

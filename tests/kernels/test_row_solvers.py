import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from foretaste.kernels.conjugate import BIAS_SCALE, improve_rows
from foretaste.kernels.embeddings import Embeddings
from foretaste.kernels.exact import solve_exactly
from tests.kernels.inputs import (
    factor_counts,
    random_embeddings,
    random_ridge,
    randoms,
    regression,
    sparse_rows,
    unknowns,
)

PARTNERS = 150  # more than two of either solver's blocks


def problem(random, n_rows, factors, biased):
    rows, other = (
        sparse_rows(random, n_rows, PARTNERS),
        random_embeddings(random, PARTNERS, factors),
    )
    own = random_embeddings(random, n_rows, factors, biased)
    return rows, other, random_ridge(random, n_rows, biased), own


def normal_equations(rows, row, other, ridge, factors, weights, prior_mean):
    design, targets, penalties = regression(rows, row, other, ridge, factors)
    weighted = design.T * weights[rows.indices[rows.indptr[row] : rows.indptr[row + 1]]]
    return weighted @ design + np.diag(penalties), weighted @ targets + penalties * prior_mean


@given(randoms, st.integers(1, 70), factor_counts, st.booleans(), st.booleans())
def test_exact_solver_matches_numpy(random, n_rows, factors, biased, weighted):
    rows, other, ridge, own = problem(random, n_rows, factors, biased)
    weights = random.uniform(0.1, 4, PARTNERS) if weighted else np.ones(PARTNERS)
    expected = [
        np.linalg.solve(*normal_equations(rows, row, other, ridge, factors, weights, mean))
        for row, mean in enumerate(unknowns(own, factors, biased))
    ]
    solve_exactly(rows, other, ridge, factors, own, weights=weights if weighted else None)
    assert_allclose(unknowns(own, factors, biased), expected, atol=2e-4)
    assert not own.factors[:, factors:].any()
    assert biased or not own.bias.any()


@pytest.mark.parametrize("biased", [True, False])
@pytest.mark.parametrize("factors", [1, 7, 16, 21])
def test_noise_has_the_inverse_normal_matrix_as_covariance(factors, biased):
    random, size = np.random.default_rng(factors), factors + biased
    rows, other, ridge, start = problem(random, 80, factors, biased)
    assert (rows.counts < size).any() and (rows.counts >= size).any()  # dual and primal
    weights, columns = random.uniform(0.1, 4, PARTNERS), []
    quiet = start.take(np.arange(80))
    solve_exactly(rows, other, ridge, factors, quiet, weights=weights)
    for unit in np.eye(size, dtype=np.float32):
        own, noise = start.take(np.arange(80)), np.tile(unit, (80, 1))
        solve_exactly(rows, other, ridge, factors, own, weights=weights, noise=noise)
        assert_array_equal(own.factors, quiet.factors)
        columns.append(noise)
    for row, root in enumerate(np.stack(columns, axis=2)):
        matrix, _ = normal_equations(rows, row, other, ridge, factors, weights, 0)
        assert_allclose(root @ root.T, np.linalg.inv(matrix), atol=2e-5)


@given(randoms, st.integers(1, 40))
def test_exact_solver_with_a_bias_alone(random, n_rows):
    rows, other = sparse_rows(random, n_rows, PARTNERS), Embeddings.blank(PARTNERS, 0)
    other.bias[:] = random.standard_normal(PARTNERS)
    ridge, own = random_ridge(random, n_rows, True), Embeddings.blank(n_rows, 0)
    solve_exactly(rows, other, ridge, 0, own)
    sums = np.bincount(rows.owners(), rows.data - other.bias[rows.indices], n_rows)
    assert_allclose(own.bias, sums / (rows.counts + ridge.bias), atol=1e-5)


@given(randoms, factor_counts)
def test_a_row_is_solved_alike_in_any_company(random, factors):
    rows, other, ridge, together = problem(random, 40, factors, True)
    row = random.integers(40, size=1)
    alone = together.take(row)
    solve_exactly(rows, other, ridge, factors, together)
    solve_exactly(rows.take(row), other, ridge._make(part[row] for part in ridge), factors, alone)
    assert_array_equal(unknowns(alone, factors), unknowns(together, factors)[row])


def conjugate_gradients(matrix, right, start, scales, steps):
    solution, residual = start, right - matrix @ start
    way = scales * residual
    for _ in range(steps):
        size = residual @ (scales * residual)
        if size < 1e-12:
            break
        length = size / (way @ matrix @ way)
        solution, residual = solution + length * way, residual - length * matrix @ way
        way = scales * residual + residual @ (scales * residual) / size * way
    return solution


@given(randoms, st.integers(1, 30), factor_counts, st.booleans(), st.integers(1, 3))
def test_conjugate_gradients_match_numpy(random, n_rows, factors, biased, steps):
    rows, other, ridge, own = problem(random, n_rows, factors, biased)
    starts, scales = unknowns(own, factors, biased), np.array([1] * factors + [BIAS_SCALE] * biased)
    errors = improve_rows(rows, other, ridge, steps, own)
    for row, found in enumerate(unknowns(own, factors, biased)):
        system = normal_equations(rows, row, other, ridge, factors, np.ones(PARTNERS), 0)
        assert_allclose(found, conjugate_gradients(*system, starts[row], scales, steps), atol=1e-3)
        design, targets, _ = regression(rows, row, other, ridge, factors)
        squares = np.square(design @ found - targets).sum()
        assert errors[row] == pytest.approx(squares, rel=1e-4, abs=1e-3)
    assert not own.factors[:, factors:].any()


@given(randoms, factor_counts, st.booleans())
def test_many_conjugate_steps_reach_the_exact_solution(random, factors, biased):
    rows, other, ridge, iterated = problem(random, 12, factors, biased)
    exact = Embeddings.blank(12, factors)
    solve_exactly(rows, other, ridge, factors, exact)
    improve_rows(rows, other, ridge, 60, iterated)
    assert_allclose(unknowns(iterated, factors), unknowns(exact, factors), atol=2e-4)

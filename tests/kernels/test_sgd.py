import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from foretaste.kernels.embeddings import Ridge
from foretaste.kernels.sgd import AHEAD, Grid, make_grid, run_epoch
from tests.kernels.inputs import (
    entries,
    factor_counts,
    random_embeddings,
    randoms,
    sparse_rows,
    unknowns,
)

USERS, ITEMS = 14, 25
STEP, BIAS_STEP, OFFSET = 0.05, 0.02, 0.3


def visits(rows, grid):
    """Each user's ratings within each block, in the order of the grid's diagonals."""
    bands = len(grid.user_cuts) - 1
    for shift, band in np.ndindex(bands, bands):
        first, last = grid.item_cuts[(band + shift) % bands :][:2]
        for user in range(*grid.user_cuts[band : band + 2]):
            items, values = entries(rows, user)
            inside = (first <= items) & (items < last)
            yield user, list(zip(items[inside], values[inside], strict=True))


def epoch(rows, grid, users, items, decays):
    """Rows hold the factors and then the bias."""
    squares, steps = 0, np.append(np.full(users.shape[1] - 1, STEP), BIAS_STEP)

    def move(own, other, error, decay, row):
        penalty = np.append(np.full(len(own) - 1, decay.factors[row]), decay.bias[row])
        return (own + steps * error * np.append(other[:-1], 1)) / (1 + steps * penalty)

    for u, ratings in visits(rows, grid):
        for place, (i, value) in enumerate(ratings):
            if place % AHEAD == 0:
                earlier = users[u, :-1].copy()
            error = value - OFFSET - users[u, -1] - items[i, -1] - earlier @ items[i, :-1]
            users[u], items[i] = (
                move(users[u], items[i], error, decays[0], u),
                move(items[i], users[u], error, decays[1], i),
            )
            squares += error**2
    return squares


@given(randoms, factor_counts, st.integers(1, 4))
def test_an_epoch_matches_numpy(random, factors, bands):
    rows, sizes = sparse_rows(random, USERS, ITEMS), (USERS, ITEMS)
    sides = tuple(random_embeddings(random, n, factors) for n in sizes)
    decays = tuple(Ridge(*random.random((2, n), np.float32)) for n in sizes)
    grid = Grid(*([0, *np.sort(random.integers(0, n + 1, bands - 1)).tolist(), n] for n in sizes))
    expected = [unknowns(side, factors) for side in sides]
    squares = epoch(rows, grid, *expected, decays)
    found = run_epoch(rows, grid, sides, decays, STEP, BIAS_STEP, OFFSET)
    assert found == pytest.approx(squares, rel=1e-4)
    for side, twin in zip(sides, expected, strict=True):
        assert_allclose(unknowns(side, factors), twin, atol=1e-5)
        assert not side.factors[:, factors:].any()


@given(randoms, st.integers(1, 3000))
def test_the_grid_covers_every_row_once(random, most):
    counts = random.integers(1, most + 1, 2000)
    grid = make_grid(counts, counts[::-1], 64)
    assert len(grid.user_cuts) == len(grid.item_cuts)
    for cuts in grid:
        assert cuts[0] == 0 and cuts[-1] == 2000 and list(cuts) == sorted(cuts)

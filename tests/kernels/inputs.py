"""Random inputs for kernels, and the dense arrays that their NumPy twins work on."""

import numpy as np
from hypothesis import strategies as st

from foretaste.kernels.csr import CSR, indptr_from
from foretaste.kernels.embeddings import Embeddings, Ridge

randoms = st.integers(0, 2**32 - 1).map(np.random.default_rng)
# Some kernels are compiled once for each multiple of 16, so these keep to three of those.
factor_counts = st.sampled_from([1, 3, 8, 15, 16, 17, 29, 32, 51, 64])


def sparse_rows(random, n_rows, n_partners):
    """Rows of every length from empty to full, each sorted."""
    density = random.choice([0, 0.05, 0.3, 1], (n_rows, 1), p=[0.15, 0.3, 0.4, 0.15])
    present = random.random((n_rows, n_partners)) < density
    partners = present.nonzero()[1].astype(np.uint32)
    values = random.standard_normal(len(partners), np.float32)
    return CSR(indptr_from(present.sum(axis=1)), partners, values)


def entries(rows, row):
    span = slice(rows.indptr[row], rows.indptr[row + 1])
    return rows.indices[span], rows.data[span].astype(float)


def dense(rows, n_partners):
    """NaN marks the blanks."""
    matrix = np.full((rows.n_rows, n_partners), np.nan)
    for row in range(rows.n_rows):
        partners, values = entries(rows, row)
        matrix[row, partners] = values
    return matrix


def random_embeddings(random, n, factors, biased=True):
    side = Embeddings.blank(n, factors)
    side.factors[:, :factors] = random.normal(0, factors**-0.25 / 2, (n, factors))
    side.bias[:] = random.normal(0, 0.5, n) * biased
    return side


def random_ridge(random, n, biased):
    return Ridge(*(random.uniform(0.5, 20, size).astype(np.float32) for size in (n, n * biased)))


def unknowns(side, factors, biased=True):
    """Each row's factors, and then its bias, in double precision."""
    return np.column_stack([side.factors[:, :factors], side.bias])[:, : factors + biased] * np.ones(
        1
    )


def regression(rows, row, other, ridge, factors):
    """The design matrix, the targets and the penalties of one row's ridge regression."""
    partners, values = entries(rows, row)
    design = other.factors[partners, :factors].astype(float)
    penalties = np.full(factors, float(ridge.factors[row]))
    if len(ridge.bias):
        design = np.column_stack([design, np.ones(len(partners))])
        penalties = np.append(penalties, ridge.bias[row])
    return design, values - other.bias[partners], penalties

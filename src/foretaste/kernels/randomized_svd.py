"""The SVD of who rated what, whatever the ratings were.

Halko, Martinsson and Tropp, "Finding structure with randomness" (2011), algorithm 4.4.
"""

import numpy as np

from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.products import cross, product
from foretaste.kernels.simd import padded, zeros
from foretaste.kernels.sums import sum_vectors
from foretaste.kernels.threads import single_threaded_blas

EXTRA_RANK, ITERATIONS = 16, 4


def damping(counts: Array, power: float) -> Array:
    """Scaling by count^−power keeps the busiest users and items from dominating the SVD."""
    return (np.maximum(counts, 1) ** -power).astype(f32)[:, None]


@single_threaded_blas()
def leading_vectors(
    by_user: CSR, by_item: CSR, rank: int, user_power: float, item_power: float
) -> tuple[Array, Array]:
    """The items' leading singular vectors and the singular values, by subspace iteration."""
    user_scale = damping(by_user.counts, 2 * user_power)
    item_scale = damping(by_item.counts, item_power)
    basis = zeros(by_item.n_rows, padded(rank + EXTRA_RANK))
    np.random.default_rng(0).standard_normal(dtype=f32, out=basis)
    for _ in range(ITERATIONS):
        basis *= item_scale
        by_taste = sum_vectors(by_user, basis)
        by_taste *= user_scale
        image = sum_vectors(by_item, by_taste)
        image *= item_scale
        squares, turn = np.linalg.eigh(cross(image, image))
        # Below this, a direction is float32's rounding and not the data.
        real = squares > 1e-6 * squares[-1]
        basis = product(image, (turn * real / np.sqrt(np.where(real, squares, 1)))[:, ::-1])
    return np.ascontiguousarray(basis[:, :rank]), (squares * real)[::-1][:rank] ** 0.25

import numpy as np
from numpy.testing import assert_allclose

import foretaste as ft


def test_scores_are_the_projection_on_numpys_singular_vectors():
    random = np.random.default_rng(0)
    alike = random.integers(0, 3, (90, 1)) == random.integers(0, 3, 60)
    had = random.random(alike.shape) < np.where(alike, 0.6, 0.05)
    counts = had.sum(axis=0)
    scaled = had / np.sqrt(had.sum(axis=1, keepdims=True)) * counts**-0.25
    basis = np.linalg.svd(scaled)[2][:3].T
    expected = (had * counts**-0.25) @ basis @ basis.T * counts**0.25 + 0.01 * counts / counts.max()
    table = ft.PureSVD(factors=3).fit(np.argwhere(had).tolist()).recommend(n=60)
    assert_allclose(table["score"], expected[table["user"], table["item"]].clip(0), atol=2e-3)

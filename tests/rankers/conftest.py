import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def had():
    """Who had what, as a matrix: 90 users and 150 items, in three loose groups."""
    random = np.random.default_rng(0)
    alike = np.arange(90)[:, None] % 3 == np.arange(150) % 3
    matrix = random.random((90, 150)) < np.where(alike, 0.4, 0.05)
    assert matrix.any(axis=0).all()
    return matrix.astype(float)


@pytest.fixture(scope="session")
def events_of():
    def events_of(matrix):
        users, items = matrix.nonzero()
        return pl.DataFrame({"user": users, "item": items, "n": matrix[users, items]})

    return events_of


@pytest.fixture(scope="session")
def scores_of():
    def scores_of(ranker):
        """Every user's score for every item."""
        table = ranker.recommend(n=len(ranker.items_), seen=True).sort("user", "item")
        return table["score"].to_numpy().reshape(len(ranker.users_), -1)

    return scores_of

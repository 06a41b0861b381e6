"""The vote, on given similarities. The measures are tested with the kNN models."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from foretaste.kernels.csr import transpose
from foretaste.kernels.neighbours import Ballot, Stored, chosen_neighbours, weighted_votes
from foretaste.kernels.similarity import PRODUCT, SimilarityInputs, similarity_rows
from tests.kernels.inputs import dense, entries, randoms, sparse_rows

USERS = 12


@given(randoms, st.integers(1, 60))
def test_products_match_numpy(random, n):
    by_user = sparse_rows(random, USERS, n)
    inputs = SimilarityInputs(transpose(by_user, n), by_user, n, PRODUCT, 0.0, 1)
    matrix = np.nan_to_num(dense(by_user, n))
    found = similarity_rows(inputs, np.arange(n, dtype=np.int32))
    assert_allclose(found, matrix.T @ matrix, atol=1e-5)


@given(randoms, st.integers(1, 90), st.integers(1, 20), st.booleans(), st.sampled_from([2, 9, 999]))
def test_the_k_most_similar_vote_and_the_lower_row_wins_a_tie(random, n, k, negatives, levels):
    votes = sparse_rows(random, USERS, n)
    similarities = (random.integers(-levels, levels + 1, (n, n)) / levels).astype(np.float32)
    ballot, stored = (
        Ballot(votes, k, negatives, True),
        Stored(np.arange(n, dtype="i4"), similarities),
    )
    inputs = SimilarityInputs(transpose(votes, n), votes, n, PRODUCT, 0.0, 1)
    size = random.choice([20, 150])  # pairs are sorted in one of two ways
    targets, askers = (random.integers(0, most, size, np.int32) for most in (n, USERS))
    found = weighted_votes(inputs, ballot, stored, targets, askers)
    for target, asker, vote in zip(targets.tolist(), askers.tolist(), found, strict=True):
        row, rated = similarities[target], dict(zip(*entries(votes, asker), strict=True))
        usable = [item for item in rated if item != target and (negatives or row[item] > 0)]
        chosen = sorted(sorted(usable, key=(-row).__getitem__)[:k])
        assert votes.indices[chosen_neighbours(ballot, row, target, asker)[1]].tolist() == chosen
        weight = np.abs(row[chosen]).sum()
        expected = sum(row[item] * rated[item] for item in chosen) / weight if weight else np.nan
        assert_allclose(vote, expected, atol=1e-5)

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from foretaste.kernels.csr import CSR
from foretaste.kernels.embeddings import Embeddings, Formula
from foretaste.kernels.top import build_index, top_items
from tests.kernels.inputs import entries, factor_counts, randoms, sparse_rows


def coarse_side(random, n, factors):
    """Small whole numbers, so that sums are exact and ties are many."""
    side = Embeddings.blank(n, factors)
    side.factors[:, :factors] = random.integers(-1, 2, (n, factors))
    side.bias[:] = random.integers(-2, 3, n)
    return side


@given(randoms, st.integers(1, 150), st.integers(1, 90), factor_counts, st.integers(1, 40))
def test_top_items_match_a_stable_sort(random, n_queries, n_items, factors, n):
    items, people = coarse_side(random, n_items, factors), coarse_side(random, 9, factors)
    users, rated = (
        random.integers(-1, 9, n_queries, np.int32),
        sparse_rows(random, n_queries, n_items),
    )
    order, eligible = random.permutation(n_items), random.random(n_items) < 0.8
    index = build_index(items, factors, order)
    best, scores = top_items(index, Formula(*people, *items, 3.0, 2.0), users, rated, eligible, n)
    for query, user in enumerate(users):
        score = 3 + 2 * (items.factors @ people.factors[user] + items.bias + people.bias[user])
        seen = set(entries(rated, query)[0])
        unseen = [item for item in order if eligible[item] and item not in seen]
        expected = sorted(unseen, key=(-score).__getitem__)[:n]
        assert best[query].tolist() == expected + [-1] * (n - len(expected))
        assert scores[query, : len(expected)].tolist() == score[expected].tolist()


@given(randoms, st.sampled_from([1, 30]), factor_counts)
def test_rounding_the_index_loses_no_winner(random, n_users, factors):
    items, people = Embeddings.blank(500, factors), Embeddings.blank(n_users, factors)
    # Heavy tails leave most factors only a few steps of the byte.
    items.factors[:, :factors] = random.standard_cauchy((500, factors)).clip(-300, 300)
    people.factors[:, :factors] = random.standard_normal((n_users, factors))
    index, users = build_index(items, factors, np.arange(500)), np.arange(n_users, dtype=np.int32)
    nothing = CSR(np.zeros(n_users + 1, np.int64), np.empty(0, np.uint32), np.empty(0))
    _, scores = top_items(index, Formula(*people, *items), users, nothing, np.ones(500, bool), 250)
    assert_allclose(scores, -np.sort(-people.factors @ items.factors.T)[:, :250], atol=1e-3)

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from foretaste.kernels.layer import Layer
from foretaste.kernels.top import shelve, top_items
from tests.kernels.inputs import entries, factor_counts, randoms, sparse_rows


def coarse_layer(random, n, factors):
    """Small whole numbers, so that sums are exact and ties are many."""
    layer = Layer.blank(n, factors)
    layer.factors[:, :factors] = random.integers(-1, 2, (n, factors))
    layer.bias[:] = random.integers(-2, 3, n)
    return layer


@given(randoms, st.integers(1, 150), st.integers(1, 90), factor_counts, st.integers(1, 40))
def test_top_items_match_a_stable_sort(random, n_queries, n_items, factors, n):
    items, vectors = (
        coarse_layer(random, n_items, factors),
        coarse_layer(random, 9, factors).factors,
    )
    users, rated = (
        random.integers(-1, 9, n_queries, np.int32),
        sparse_rows(random, n_queries, n_items),
    )
    order, eligible = random.permutation(n_items), random.random(n_items) < 0.8
    shelf = shelve(items, factors, order)
    best, scores = top_items(shelf, vectors, users, *rated[:2], eligible, n)
    for query, user in enumerate(users):
        score, seen = items.factors @ vectors[user] + items.bias, set(entries(rated, query)[0])
        unseen = [item for item in order if eligible[item] and item not in seen]
        expected = sorted(unseen, key=(-score).__getitem__)[:n]
        assert best[query].tolist() == expected + [-1] * (n - len(expected))
        assert scores[query, : len(expected)].tolist() == score[expected].tolist()

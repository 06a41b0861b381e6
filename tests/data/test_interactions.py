"""Sparse rows against a plain dict."""

import numpy as np
import pytest

from foretaste.data.interactions import Interactions


def entries(rows):
    columns = [rows.ratings, rows.weights, rows.times]
    pairs = zip(rows.users().tolist(), rows.indices.tolist(), strict=True)
    return dict(
        zip(pairs, zip(*(np.nan_to_num(c, nan=-1) for c in columns), strict=True), strict=True)
    )


@pytest.fixture
def log():
    random = np.random.default_rng(0)
    users, items, times = random.integers(0, [[9], [7], [1000]], (3, 150))
    ratings = random.choice([np.nan, np.nan, 1, 2, 3], 150)
    rows = Interactions.from_pairs(users, items, (10, 7), ratings=ratings, times=times)
    expected = {}
    for user, item, rating, time in zip(users, items, ratings, times, strict=True):
        old, weight, latest = expected.get((user, item), (-1, 0, 0))
        expected[user, item] = old if np.isnan(rating) else rating, weight + 1, max(time, latest)
    return rows, expected


def test_repeats_fold_into_one_entry(log):
    rows, expected = log
    assert entries(rows) == expected
    assert list(entries(rows)) == sorted(expected)
    assert entries(rows.rated()) == {pair: v for pair, v in expected.items() if v[0] > 0}


@pytest.mark.parametrize("users", [[3], [-1], [2, 3, 4], [5, -1, 9, 5, 0], [-1, 0], []])
def test_rows_are_taken_in_the_given_order(log, users):
    rows, expected = log
    wanted = {
        (place, item): values
        for place, user in enumerate(users)
        for (owner, item), values in expected.items()
        if owner == user
    }
    assert entries(rows.take(np.array(users, np.int32))) == wanted


@pytest.mark.parametrize("item", [-1, 3])
def test_a_row_number_out_of_range_never_reaches_a_kernel(item):
    with pytest.raises(IndexError):
        Interactions.from_pairs(np.array([0]), np.array([item]), (1, 3))


@pytest.mark.parametrize("items", [[7], [299, 0], [*range(0, 300, 3)], []])
def test_the_entries_of_items_are_those_of_the_transpose(items):
    dense = np.random.default_rng(0).integers(0, 4, (20, 300)).astype(float)
    rows = Interactions.from_pairs(*dense.nonzero(), dense.shape, ratings=dense[dense > 0])
    found = rows.of_items(np.array(items, np.int64))
    assert np.array_equal(found.matrix(found.ratings).toarray(), dense.T[items])

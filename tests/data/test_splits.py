from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import foretaste as ft

KINDS = ["random", "user", "last", "time"]
seeds = st.integers(0, 1000)


def sample(seed):
    return ft.datasets.simulate(300, users=25, items=40, seed=seed, names=seed % 2 == 0)


def rows(ratings):
    return sorted(ratings.to_frame().rows())


def timed(*rows):
    return ft.read_ratings(pl.DataFrame(rows, ["user", "item", "rating", "time"], orient="row"))


@pytest.mark.parametrize("kind", KINDS)
@given(seed=seeds)
def test_parts_hold_every_rating_once_whatever_the_input_order(kind, seed):
    ratings = sample(seed)
    train, test = ratings.split(kind, test_size=0.2, seed=seed)
    assert sorted(rows(train) + rows(test)) == rows(ratings)
    assert train.scale == test.scale == ratings.scale
    assert test.n_users == test.to_frame()["user"].n_unique()
    shuffled = ft.read_ratings(ratings.to_frame().sample(fraction=1, shuffle=True, seed=seed))
    assert rows(shuffled.split(kind, test_size=0.2, seed=seed)[1]) == rows(test)


@pytest.mark.parametrize("kind", ["random", "user"])
def test_another_seed_gives_another_split(kind):
    assert rows(sample(0).split(kind, seed=1)[1]) != rows(sample(0).split(kind, seed=2)[1])


def test_random_split_has_the_size_asked_for():
    assert len(sample(0).split(test_size=0.25)[1]) == 75


@given(seed=seeds, share=st.floats(0.1, 0.95))
def test_user_split_takes_a_share_of_each_user_and_leaves_everyone_in_training(seed, share):
    ratings = sample(seed)
    train, test = ratings.split("user", test_size=share, seed=seed)
    held = Counter(test.to_frame()["user"])
    assert train.n_users == ratings.n_users
    for user, count in Counter(ratings.to_frame()["user"]).items():
        assert abs(held[user] - share * count) < 1


@given(seed=seeds, n=st.integers(1, 6))
def test_last_split_holds_out_each_users_latest(seed, n):
    ratings = sample(seed)
    train, test = (part.to_frame() for part in ratings.split("last", n=n))
    latest = dict(train.group_by("user").agg(pl.max("time")).rows())
    assert all(time >= latest[user] for user, time in test.select("user", "time").rows())
    held = Counter(test["user"])
    for user, count in Counter(ratings.to_frame()["user"]).items():
        assert held[user] == min(n, count - 1)


@given(seed=seeds)
def test_time_split_trains_on_the_past(seed):
    train, test = sample(seed).split("time", test_size=0.2)
    assert train.times.max() < test.times.min()
    assert len(test) == 60


def test_time_split_keeps_one_instant_together():
    ratings = timed(*[(user, 1, 3.0, 100 if user < 9 else 200) for user in range(10)])
    assert len(ratings.split("time", test_size=0.5)[1]) == 1


def test_time_split_at_a_date():
    ratings = timed((1, 1, 3.0, 1706659199), (1, 2, 4.0, 1706659200), (2, 1, 5.0, 1706659201))
    assert [len(part) for part in ratings.split("time", at="2024-01-31")] == [1, 2]


@given(seed=seeds, n=st.integers(2, 7))
def test_folds_test_every_rating_once(seed, n):
    ratings = sample(seed)
    folds = ratings.folds(n, seed=seed)
    assert sorted(row for _, test in folds for row in rows(test)) == rows(ratings)
    assert all(sorted(rows(train) + rows(test)) == rows(ratings) for train, test in folds)
    assert {len(test) for _, test in folds} <= {300 // n, 300 // n + 1}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ratings: ratings.split("time"), "needs the ratings' times"),
        (lambda ratings: ratings.split("last"), "time="),
        (lambda ratings: ratings.split("weekly"), "'random', 'user', 'last', 'time'"),
        (lambda ratings: ratings.split(test_size=10), "between 0 and 1"),
        (lambda ratings: ratings.split(n=2), "belongs to the 'last' split"),
        (lambda ratings: ratings.folds(35), "too few for 35 folds"),
        (lambda _: timed((1, 1, 3.0, 5), (2, 1, 4.0, 5)).split("time"), "nothing to train on"),
        (lambda _: timed((1, 1, 3.0, 5), (2, 1, 4.0, 6)).split("last"), "nothing to test on"),
    ],
)
def test_impossible_splits_are_refused(call, message):
    with pytest.raises(ft.ForetasteError, match=message):
        call(ft.datasets.example())

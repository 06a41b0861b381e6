from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mean_absolute_error, ndcg_score, root_mean_squared_error

import foretaste as ft
from foretaste.evaluation import metrics
from foretaste.evaluation.lists import accuracy

seeds = st.integers(0, 10_000)


@given(seed=seeds)
def test_rmse_and_mae_agree_with_scikit_learn(seed):
    train, test = ft.datasets.simulate(400, users=30, items=40, seed=seed).split(seed=seed)
    actual = test.to_frame()["rating"]
    predicted = ft.Bias().fit(train).predict_frame(test)["prediction"]
    row = ft.evaluate(ft.Bias(), train, test=test).row(0, named=True)
    assert row["rmse"] == pytest.approx(root_mean_squared_error(actual, predicted))
    assert row["mae"] == pytest.approx(mean_absolute_error(actual, predicted))


def test_rmse_is_over_ratings_and_not_over_users():
    train = [("a", "x", 2), ("b", "x", 2), ("c", "y", 2), ("c", "z", 2)]
    table = ft.evaluate("mean", train, test=[("a", "y", 2), ("a", "z", 2), ("b", "y", 5)])
    assert table["rmse"][0] == pytest.approx(1.732, abs=1e-3)
    assert table["rmse_low"][0] is None


@given(seed=seeds, k=st.integers(1, 25))
def test_ndcg_agrees_with_scikit_learn(seed, k):
    random = np.random.default_rng(seed)
    liked, scores = random.random((8, 20)) < 0.3, random.random((8, 20))
    liked[:, 0] = True
    users, places = np.take_along_axis(liked, np.argsort(-scores), 1)[:, :k].nonzero()
    ndcg = accuracy(users, places + 1, liked.sum(axis=1), k)[2]
    assert ndcg == pytest.approx(ndcg_score(liked, scores, k=k))


def test_an_empty_list_counts_against_precision():
    assert accuracy(np.array([0]), np.array([2]), np.array([1, 1]), 2)[:2] == (0.25, 0.5)


def test_a_perfect_order_has_ndcg_one_however_many_items_are_liked():
    assert accuracy(np.array([0, 0]), np.array([1, 2]), np.array([5]), 2)[2] == pytest.approx(1)


@pytest.mark.parametrize("k", [3, 500])
def test_list_metrics_agree_with_plain_loops(ratings, k):
    train, test = ratings.split("time", test_size=0.3)
    trained, liked = train.to_frame().select("user", "item").rows(), {}
    for user, item, rating, _ in test.to_frame().rows():
        if rating >= 4:
            liked.setdefault(user, set()).add(item)
    counts, rated, model = Counter(i for _, i in trained), set(trained), ft.Bias().fit(train)
    popular = sorted(counts, key=lambda item: (-counts[item], item))
    by_model = {user: model.recommend(user, k)["item"].to_list() for user in liked}
    by_count = {user: [i for i in popular if (user, i) not in rated][:k] for user in liked}

    table = ft.evaluate("bias", train, test=test, top=k, liked=4)
    assert table["model"].to_list() == ["bias", "popularity"]
    for row, lists in zip(table.to_dicts(), (by_model, by_count), strict=True):
        hits = {user: len(liked[user].intersection(lists[user])) for user in liked}
        gains = [
            sum((item in liked[u]) / np.log2(place + 2) for place, item in enumerate(lists[u]))
            / sum(1 / np.log2(place + 2) for place in range(min(k, len(liked[u]))))
            for u in liked
        ]
        assert row["precision"] == pytest.approx(np.mean([*hits.values()]) / k)
        assert row["recall"] == pytest.approx(np.mean([hits[u] / len(liked[u]) for u in liked]))
        assert row["ndcg"] == pytest.approx(np.mean(gains))
        assert row["catalogue_coverage"] == len(set().union(*lists.values())) / train.n_items


@pytest.mark.parametrize("n_users", [300, 3 * metrics.MOST_GROUPS])
def test_intervals_are_as_wide_as_theory_says_when_a_users_errors_are_alike(n_users):
    by_user = np.random.default_rng(0).normal(size=n_users)
    users = np.repeat(np.arange(n_users), 20)
    low, high = metrics.interval(metrics.bootstrap(users, [by_user[users]], 0).mae[0])
    assert high - low == pytest.approx(2 * 1.96 * np.abs(by_user).std() / n_users**0.5, rel=0.12)


def test_equally_good_models_are_rarely_called_different():
    random, users, alarms = np.random.default_rng(0), np.repeat(np.arange(100), 5), 0
    for seed in range(200):
        shared = random.normal(size=len(users))
        errors = [shared + random.normal(0, 0.3, 100)[users] for _ in range(2)]
        first, second = metrics.bootstrap(users, errors, seed).rmse
        low, high = metrics.interval(first - second)
        alarms += not low <= 0 <= high
    assert 2 <= alarms <= 20

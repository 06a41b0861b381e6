import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss, mean_absolute_error, root_mean_squared_error

import foretaste as ft
from foretaste.evaluation import metrics

seeds = st.integers(0, 10_000)


@given(seed=seeds)
def test_rmse_and_mae_agree_with_scikit_learn(seed):
    train, test = ft.datasets.simulate(400, users=30, items=40, seed=seed).split(seed=seed)
    actual = test.to_frame()["rating"]
    predicted = ft.Bias().fit(train).predict_frame(test)["prediction"]
    row = ft.evaluate(ft.Bias(), train, test=test).row(0, named=True)
    assert row["rmse"] == pytest.approx(root_mean_squared_error(actual, predicted))
    assert row["mae"] == pytest.approx(mean_absolute_error(actual, predicted))


def test_log_loss_agrees_with_scikit_learn(ratings):
    model, (train, test) = ft.BayesianFactors(factors=8, iterations=10), ratings.split()
    table, test = ft.evaluate([model, "bias"], ratings), test.to_frame()
    chances = model.fit(train).distribution(test.drop("time"))["probability"].to_numpy()
    expected = log_loss(test["rating"], chances.reshape(-1, 5))
    assert table["log_loss"].to_list() == [pytest.approx(expected), None]
    assert table["log_loss_low"][0] < expected < table["log_loss_high"][0] < np.log(5)


def test_a_continuous_scale_has_no_log_loss(ratings):
    noise = np.random.default_rng(0).random(len(ratings))
    smooth = ratings.to_frame().with_columns(pl.col("rating") + noise)
    row = ft.evaluate("bayes:factors=8,iterations=10", smooth).row(0, named=True)
    assert row["log_loss"] is None and row["interval_coverage"] > 0.8


def test_rmse_is_over_ratings_and_not_over_users():
    train = [("a", "x", 2), ("b", "x", 2), ("c", "y", 2), ("c", "z", 2)]
    table = ft.evaluate("mean", train, test=[("a", "y", 2), ("a", "z", 2), ("b", "y", 5)])
    assert table["rmse"][0] == pytest.approx(1.732, abs=1e-3)
    assert table["rmse_low"][0] is None


@pytest.mark.parametrize("n_users", [300, 3 * metrics.MOST_GROUPS])
def test_intervals_are_as_wide_as_theory_says_when_a_users_errors_are_alike(n_users):
    by_user = np.random.default_rng(0).normal(size=n_users)
    users = np.repeat(np.arange(n_users), 20)
    bootstrap = metrics.Bootstrap(pl.Series(users), 0)
    low, high = bootstrap.estimate(metrics.of_errors("mae", by_user[users])).interval
    assert high - low == pytest.approx(2 * 1.96 * np.abs(by_user).std() / n_users**0.5, rel=0.12)


def test_equally_good_models_are_rarely_called_different():
    random, users, alarms = np.random.default_rng(0), np.repeat(np.arange(100), 5), 0
    for seed in range(200):
        shared = random.normal(size=len(users))
        errors = [shared + random.normal(0, 0.3, 100)[users] for _ in range(2)]
        bootstrap = metrics.Bootstrap(pl.Series(users), seed)
        first, second = (bootstrap.estimate(metrics.of_errors("rmse", each)) for each in errors)
        low, high = (first - second).interval
        alarms += not low <= 0 <= high
    assert 2 <= alarms <= 20

"""What the solvers minimise, worked out afresh from the public attributes."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import foretaste as ft
from tests.models.cases import predictions, rmse

SOLVERS = ["als", "als-exact", "sgd"]


def cells(model, ratings):
    users, items, values = (column.to_numpy() for column in ratings.to_frame())
    return np.searchsorted(model.users_, users), np.searchsorted(model.items_, items), values


def objective(model, ratings):
    users, items, values = cells(model, ratings)
    products = (model.user_factors_[users] * model.item_factors_[items]).sum(axis=1)
    fit = model.mean_ + model.user_bias_[users] + model.item_bias_[items] + products
    user_sizes = model.user_bias_**2 + (model.user_factors_**2).sum(axis=1)
    item_sizes = model.item_bias_**2 + (model.item_factors_**2).sum(axis=1)
    if getattr(model, "penalty", None) == "count":
        user_sizes, item_sizes = user_sizes[users], item_sizes[items]
    return sum((fit - values) ** 2) + model.regularization * (user_sizes.sum() + item_sizes.sum())


@pytest.mark.parametrize("biases", [True, False])
@pytest.mark.parametrize(("penalty", "strength"), [("auto", 4), ("plain", 4), ("count", 0.15)])
@pytest.mark.parametrize("solver", SOLVERS)
def test_the_loss_history_ends_at_the_objective(train, solver, penalty, strength, biases):
    settings = {"factors": 7, "penalty": penalty, "biases": biases, "regularization": strength}
    for iterations in 1, 6:
        model = ft.LatentFactors(solver=solver, iterations=iterations, **settings).fit(train)
        assert len(model.loss_history_) == iterations
        assert model.loss_history_[-1] == pytest.approx(objective(model, train), rel=1e-4)
    assert biases or not (model.mean_ or model.user_bias_.any() or model.item_bias_.any())


@pytest.mark.parametrize(
    "model",
    [
        ft.Bias(regularization=2),
        ft.Bias(regularization=2, solver="gd"),
        ft.LatentFactors(factors=20, regularization=2),
        ft.LatentFactors(factors=20, regularization=2, solver="als-exact"),
        ft.LatentFactors(factors=20, regularization=0.1, penalty="count", solver="als-exact"),
        ft.LatentFactors(factors=20, regularization=2, biases=False, solver="als-exact"),
    ],
    ids=repr,
)
def test_every_iteration_records_the_objective_and_none_raises_it(train, model):
    losses = model.with_settings(iterations=40).fit(train).loss_history_
    assert (np.diff(losses) <= 1e-6 * losses[1:]).all()
    early = model.with_settings(iterations=3).fit(train)
    assert losses[2] == pytest.approx(objective(early, train), rel=1e-4)


@pytest.mark.parametrize("strength", [0.01, 3, 1000])
@pytest.mark.parametrize("solver", ["als", "gd"])
def test_both_bias_solvers_reach_the_least_squares_optimum(train, solver, strength):
    model = ft.Bias(regularization=strength, solver=solver).fit(train)
    users, items, values = cells(model, train)
    design = np.column_stack(
        [np.ones(len(values)), np.eye(train.n_users)[users], np.eye(train.n_items)[items]]
    )
    ridge = np.diag([0] + [strength] * (design.shape[1] - 1))
    optimum = np.linalg.solve(design.T @ design + ridge, design.T @ values)
    assert_allclose([model.mean_, *model.user_bias_, *model.item_bias_], optimum, atol=2e-4)


@pytest.mark.parametrize("biases", [True, False])
@pytest.mark.parametrize(("penalty", "strength"), [("plain", 4), ("count", 0.15)])
def test_run_long_the_factor_solvers_end_together(train, penalty, strength, biases):
    model = ft.LatentFactors(factors=8, regularization=strength, penalty=penalty, biases=biases)
    fits = [model.with_settings(solver=solver, iterations=300).fit(train) for solver in SOLVERS]
    ends = [objective(fit, train) for fit in fits]
    assert max(ends) < 1.02 * min(ends)


def test_the_chosen_bias_penalties_are_noise_over_variance():
    random = np.random.default_rng(0)
    users, items = (random.random((600, 600)) < 0.05).nonzero()
    values = random.normal(0, 0.5, 600)[users] + random.normal(0, 0.25, 600)[items]
    table = pl.DataFrame({"user": users, "item": items, "rating": random.normal(values, 1)})
    chosen = ft.Bias().fit(table).regularization_
    assert chosen == pytest.approx({"user_bias": 1 / 0.5**2, "item_bias": 1 / 0.25**2}, rel=0.2)


@pytest.mark.parametrize("rank", [3, 40, 200])
def test_the_svd_is_the_best_approximation_of_the_residuals(train, rank):
    model, bias = ft.TruncatedSVD(factors=rank).fit(train), ft.Bias().fit(train)
    users, items, values = cells(model, train)
    baseline = bias.mean_ + bias.user_bias_[:, None] + bias.item_bias_
    residuals = np.zeros_like(baseline)
    residuals[users, items] = values - baseline[users, items]
    left, strengths, right = np.linalg.svd(residuals, full_matrices=False)
    expected = baseline + left[:, :rank] * strengths[:rank] @ right[:rank]
    assert model.user_factors_.shape == (train.n_users, rank)
    assert_allclose(predictions(model), expected.clip(1, 5), atol=1e-3)


def test_sgd_finds_a_safe_step_on_a_wild_scale():
    ratings = ft.read_ratings([(u, i, 1 if (u + i) % 3 else 600) for u, i in np.ndindex(6, 6)])
    assert rmse(ft.Mean().fit(ratings), ratings) == pytest.approx(282.4, abs=0.05)
    assert rmse(ft.LatentFactors(solver="sgd").fit(ratings), ratings) < 200


def test_a_step_that_diverges_is_named(train):
    with pytest.raises(ft.ForetasteError, match=r"iteration \d+ with learning_rate=5\b"):
        ft.LatentFactors(factors=4, solver="sgd", learning_rate=5).fit(train)


@pytest.mark.parametrize("solver", SOLVERS)
def test_no_penalty_and_one_rating_stay_finite(train, solver):
    rows = [*train.to_frame().rows(), ("lone", train.items.values[0], 4.0)]
    model = ft.LatentFactors(factors=10, regularization=0, solver=solver).fit(rows)
    assert np.isfinite(model.user_factors_).all() and np.isfinite(predictions(model)).all()
    assert model.predict("lone", train.items.values[0]) == pytest.approx(4, abs=0.1)


@pytest.mark.parametrize("biases", [True, False])
def test_sgd_is_the_same_whether_or_not_epochs_return_to_python(train, biases, monkeypatch):
    model = ft.LatentFactors(factors=5, solver="sgd", iterations=9, regularization=2, biases=biases)
    together = model.with_settings().fit(train)
    monkeypatch.setattr("foretaste.models.factors.solvers.QUICK_FIT", 0)
    assert_allclose(model.fit(train).loss_history_, together.loss_history_, rtol=1e-5)
    assert_allclose(model.user_factors_, together.user_factors_, atol=1e-5)

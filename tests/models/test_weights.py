"""A rating of weight 2 counts as two observations."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import foretaste as ft
from foretaste.models.catalog import from_spec
from tests.models.cases import MODELS, predictions


@pytest.fixture(scope="module")
def table(train):
    return train.to_frame().with_columns(w=np.random.default_rng(0).integers(1, 5, len(train)))


def weighted(table):
    return ft.read_ratings(table, weight="w", scale=(1, 5))


def repeated(model, table):
    """User rows, item rows and ratings, with each rating as often as its weight."""
    users, items = (
        np.searchsorted(ids, table[name].to_numpy())
        for ids, name in ((model.users_, "user"), (model.items_, "item"))
    )
    return (np.repeat(each, table["w"]) for each in (users, items, table["rating"].to_numpy()))


@pytest.mark.parametrize("solver", ["als", "gd"])
def test_biases_are_the_ridge_regression_on_repeated_rows(table, solver):
    model = ft.Bias(regularization=3, solver=solver).fit(weighted(table))
    users, items, ratings = repeated(model, table)
    ones = np.eye(len(model.users_))[users], np.eye(len(model.items_))[items]
    design = np.column_stack([np.ones(len(users)), *ones])
    ridge = np.diag([0] + [3] * (design.shape[1] - 1))
    expected = np.linalg.solve(design.T @ design + ridge, design.T @ ratings)
    assert_allclose([model.mean_, *model.user_bias_, *model.item_bias_], expected, atol=1e-3)


@pytest.mark.parametrize("solver", ["als", "als-exact", "sgd"])
@pytest.mark.parametrize("penalty", ["plain", "count"])
def test_factors_minimise_the_objective_on_repeated_rows(table, solver, penalty):
    strength = 12 if penalty == "plain" else 0.15
    settings = {"factors": 3, "regularization": strength, "penalty": penalty}

    def objective(model):
        users, items, ratings = repeated(model, table)
        p, q, b, c = model.user_factors_, model.item_factors_, model.user_bias_, model.item_bias_
        errors = model.mean_ + b[users] + c[items] + (p[users] * q[items]).sum(axis=1) - ratings
        sizes = (p**2).sum(axis=1) + b**2, (q**2).sum(axis=1) + c**2
        if penalty == "count":
            sizes = sizes[0][users], sizes[1][items]
        return (errors**2).sum() + strength * sum(size.sum() for size in sizes)

    model = ft.LatentFactors(solver=solver, iterations=150, **settings).fit(weighted(table))
    best = ft.LatentFactors(solver="als-exact", iterations=150, **settings).fit(weighted(table))
    assert model.loss_history_[-1] == pytest.approx(objective(model), rel=1e-3)
    unweighted = ft.LatentFactors(**settings).fit(table.drop("w"))
    assert objective(model) < 1.02 * objective(best) < objective(unweighted)


def test_explain_update_and_the_file_keep_the_weights(table, reloaded):
    model = ft.LatentFactors(factors=3, regularization=9, solver="als-exact", iterations=80)
    model = reloaded(model.fit(weighted(table)))
    user, item = model.users_[0], model.items_[0]
    assert abs(model.explain(user, item).filter(term="remainder")["contribution"].item()) < 1e-3
    assert_allclose(predictions(model.update(weighted(table[:9]))), predictions(model), atol=1e-3)
    one = pl.DataFrame({"user": ["new"], "item": [item], "rating": [1]})
    light, heavy = (model.update(weighted(one.with_columns(w=w))) for w in (1, 1000))
    assert heavy.predict("new", item) < 1.1 < 2 < light.predict("new", item)


def test_auto_penalties_see_the_weights(table):
    """Doubling every weight doubles the evidence, so the biases are shrunk less."""
    for kind in ft.Bias, ft.LatentFactors:
        once, twice = (kind().fit(weighted(table.with_columns(w=w))) for w in (1, 2))
        assert twice.item_bias_.std() > 1.02 * once.item_bias_.std()


@pytest.mark.parametrize("name", [name for name in MODELS if not from_spec(name).uses_weights])
def test_other_models_refuse_weights(table, name):
    with pytest.raises(ft.ForetasteError, match="cannot weigh ratings"):
        from_spec(name).fit(weighted(table))
    model = from_spec(name).fit(weighted(table.with_columns(w=pl.col("w").sign())))
    with pytest.raises(ft.ForetasteError, match="cannot weigh ratings"):
        model.update(weighted(table[:9]))

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import foretaste as ft
from tests.models.cases import predictions, ratings_of


def test_a_newcomer_is_treated_like_a_user_with_the_same_ratings(model, train):
    before, user = predictions(model), model.users_[6]
    rated = ratings_of(train, user)
    unrated = [item for item in model.items_ if item not in rated]
    gaps = model.for_user(rated).predict(unrated) - model.predict(user, unrated)
    is_solved_exactly = model.name not in ("factors", "bayes") or "als-exact" in model.spec
    assert np.abs(gaps).max() < (2e-3 if is_solved_exactly else 0.25)
    assert_array_equal(predictions(model), before)


@pytest.mark.parametrize(("penalty", "strength"), [("plain", 3), ("count", 3 / 10)])
def test_a_newcomer_is_a_ridge_regression(train, penalty, strength):
    model = ft.LatentFactors(factors=6, regularization=strength, penalty=penalty).fit(train)
    stars = np.arange(10) % 5 + 1
    design = np.column_stack([model.item_factors_, np.ones(train.n_items)])
    rest = model.mean_ + model.item_bias_
    normal = design[:10].T @ design[:10] + 3 * np.eye(7)
    expected = rest + design @ np.linalg.solve(normal, design[:10].T @ (stars - rest[:10]))
    newcomer = model.for_user(dict(zip(model.items_[:10], stars, strict=True)))
    assert_allclose(newcomer.predict(model.items_), expected.clip(1, 5), atol=1e-4)


@pytest.mark.parametrize("by", ["rating", "relevance"])
def test_a_newcomer_gets_recommendations(model, by):
    newcomer = model.for_user(dict(zip(model.items_[:12], [5, 1, 4] * 4, strict=True)))
    every = newcomer.recommend(n=1000, by=by)
    assert sorted(every["item"]) == model.items_[12:].tolist()
    assert newcomer.recommend(n=3, by=by)["score"].equals(every["score"][:3])
    assert_allclose(every["prediction"], newcomer.predict(every["item"]), atol=1e-5)
    assert_array_equal(newcomer.predict_frame(every["item"])["basis"], every["basis"])


def test_with_no_ratings_a_newcomer_is_an_unknown_user(model):
    assert model.for_user({}).recommend()["item"].equals(model.recommend("nobody")["item"])


def test_ratings_of_a_newcomer_are_checked():
    model = ft.Bias().fit(ft.datasets.example())
    for wrong in 6, 0, "5", float("nan"), True:
        with pytest.raises(ft.ForetasteError, match="a number from 1 to 5"):
            model.for_user({"a": wrong})
    with pytest.raises(ft.ForetasteError, match="knows no item 'z'"):
        model.for_user({"z": 5})
    with pytest.warns(ft.ForetasteWarning, match="such as 'z'"):
        newcomer = model.for_user({"a": 5, "z": 5})
    assert newcomer.predict("b") == model.for_user({"a": 5}).predict("b")

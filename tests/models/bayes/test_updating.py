"""How an update moves rows that the sampler has drawn, against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import norm

import foretaste as ft


@pytest.fixture(scope="module")
def ratings():
    return ft.datasets.simulate(6000, users=120, items=100, names=False).to_frame().drop("time")


@pytest.fixture(scope="module")
def model(ratings):
    return ft.BayesianFactors(factors=7, iterations=20).fit(ratings, ranker=None)


def row_of(model, user):
    side = model.fitted.scorer.sides[0]
    return np.append(side.vectors[user], side.embeddings.bias[user]).astype(float)


def log_likelihood(model, user, row):
    link, items = model.fitted.scorer.link, model.fitted.scorer.sides[1]
    own = model.fitted.data.ratings.take(np.array([user]))
    scores = items.vectors[own.indices] @ row[:-1] + row[-1] + items.embeddings.bias[own.indices]
    cuts, stars = np.r_[-np.inf, link.knots[user], np.inf], own.ratings.astype(int)
    deviations = np.sqrt(link.item_totals[own.indices])
    low, high = (norm.cdf((cuts[stars + side] - scores) / deviations) for side in (-1, 0))
    return np.log(np.maximum(high - low, 1e-300)).sum()


def test_a_row_moves_to_the_mode_under_the_prior_that_explains_where_it_stood(model, ratings):
    user = int(model.fitted.counts[0].argmax())
    changed = ratings.filter(user=model.users_[user]).head(8).with_columns(rating=1.0)
    updated = model.update(changed)
    root, stored = model.fitted.scorer.priors[0].root.astype(float), row_of(model, user)
    ends = [
        [log_likelihood(model, user, stored + sign * 1e-4 * way) for way in root]
        for sign in (1, -1)
    ]
    gradient = np.subtract(*ends) / 2e-4

    def loss(step):
        return (
            step @ step / 2 + gradient @ step - log_likelihood(updated, user, stored + step @ root)
        )

    expected = stored + minimize(loss, np.zeros(len(root)), method="SLSQP", tol=1e-12).x @ root
    assert np.abs(expected - stored).max() > 0.05
    assert_allclose(row_of(updated, user), expected, atol=1e-3)


def test_ratings_that_it_has_already_move_nothing(model, ratings):
    pairs = ratings["user"], ratings["item"]
    assert_allclose(model.update(ratings[::3]).predict(*pairs), model.predict(*pairs), atol=1e-3)


def test_a_user_who_loses_most_of_their_ratings_keeps_nothing_of_them(model, ratings):
    user = model.users_[model.fitted.counts[0].argmax()]
    own = ratings.filter(user=user)
    smaller = model.forget(pairs=own[3:].select("user", "item"))
    newcomer = smaller.for_user(dict(own[:3]["item", "rating"].rows())).predict(smaller.items_)
    before, after = (
        np.abs(each.predict(user, smaller.items_) - newcomer).mean() for each in (model, smaller)
    )
    assert after < before / 2

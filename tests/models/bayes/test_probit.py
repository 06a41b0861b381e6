"""Chances, intervals, new users and explanations, against SciPy on the arrays of the file."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import load_file
from scipy.optimize import minimize
from scipy.stats import norm

import foretaste as ft
from tests.models.bayes.families import CUTS, table, tastes
from tests.models.cases import every_pair, pair_table

STARS = np.arange(1.0, 6)


@pytest.fixture(scope="module")
def model(fitted):
    return fitted("bayes")


def chances(scorer, users, items):
    link = scorer.link
    deviations = np.sqrt(
        link.variances[0].values[users] + link.variances[1].values[items] + link.noise[items]
    )
    latent = (scorer.score(users, items) - scorer.mean) / scorer.spread
    return np.diff(
        norm.cdf((link.knots[users] - latent[:, None]) / deviations[:, None]), prepend=0, append=1
    )


def test_every_answer_comes_from_one_distribution(model):
    rows = np.indices((len(model.users_), len(model.items_)), np.int32).reshape(2, -1)
    expected, pairs = chances(model.fitted.scorer, *rows), every_pair(model)
    found = model.distribution(pair_table(*pairs))
    assert_allclose(found["probability"], expected.ravel(), atol=1e-6)
    assert_allclose(model.probability(*pairs, at_least=3.2), expected[:, 3:].sum(1), atol=1e-6)
    predicted, mean = model.predict_frame(pair_table(*pairs), level=0.6), expected @ STARS
    assert_allclose(predicted["prediction"], mean, atol=1e-5)
    low, high = (STARS[(expected.cumsum(axis=1) < share).sum(axis=1)] for share in (0.2, 0.8))
    assert_allclose(predicted["low"], np.minimum(low, mean), atol=1e-5)
    assert_allclose(predicted["high"], np.maximum(high, mean), atol=1e-5)


def test_a_stray_value_changes_no_chance():
    ratings = table(
        *(drawn := tastes(np.random.default_rng(0)))[:2], 1 + np.digitize(drawn[2], CUTS)
    )
    stray = ratings.with_columns(
        ratings["rating"].clone().scatter(0, ratings["rating"].clip(1.2)[0] - 0.1)
    )
    models = [ft.BayesianFactors(iterations=10).fit(each) for each in (ratings, stray)]
    plain, found = (
        each.probability(ratings["user"], ratings["item"], at_least=4) for each in models
    )
    assert_allclose(found, plain, atol=0.01)


def test_each_user_has_their_own_use_of_the_scale():
    user, item, latent = tastes(np.random.default_rng(0), 60, users=150)
    halves = np.rint(2 * latent + 6).clip(2, 10) / 2
    ratings = table(user, item, np.where(user % 2, halves, np.rint(latent + 3).clip(1, 5)))
    model = ft.BayesianFactors().fit(ratings)
    found = model.distribution(ratings).filter(pl.col("rating") % 1 > 0)
    whole, both = (
        found.filter(pl.col("user") % 2 == odd)["probability"].mean() * 4 for odd in (0, 1)
    )
    assert whole < 0.05 and both > 0.4
    guest = model.for_user({each: 2 + each % 3 for each in range(40)}).distribution([50])
    assert guest.filter(pl.col("rating") % 1 > 0)["probability"].sum() < 0.1


@pytest.fixture(scope="module")
def guest(model):
    """A new user, and their negative log posterior with their cuts as fitted."""
    rows, stars = np.arange(0, 60, 5), np.array([5, 1, 4, 2, 5, 3, 5, 5, 4, 2, 3, 4])
    person = model.for_user(dict(zip(model.items_[rows], stars.tolist(), strict=True)))
    scorer, history = person.audience.raters.scorer, person.audience.history
    prior, items = scorer.priors[0], scorer.sides[1]
    cuts = np.array([-np.inf, *scorer.link.knots[0], np.inf])
    return SimpleNamespace(
        person=person,
        scorer=scorer,
        rows=rows,
        mean=prior.means(history, np.zeros(1, int))[0].astype(float),
        root=prior.root.astype(float),
        design=np.c_[items.vectors, np.ones(len(items.vectors))],
        offsets=items.embeddings.bias,
        bounds=(cuts[stars - 1], cuts[stars]),
        deviations=np.sqrt(scorer.link.noise + scorer.link.variances[1].values)[rows].astype(float),
    )


def log_likelihoods(guest, scores):
    low, high = (norm.cdf((bound - scores) / guest.deviations) for bound in guest.bounds)
    return np.log(high - low)


def mode(guest):
    def scores(white):
        return guest.design @ (guest.mean + white @ guest.root) + guest.offsets

    def loss(white):
        return white @ white / 2 - log_likelihoods(guest, scores(white)[guest.rows]).sum()

    white = minimize(loss, np.zeros(len(guest.root)), tol=1e-9).x
    return guest.mean + white @ guest.root, scores(white)


def test_a_new_user_is_at_their_posterior_mode(guest):
    scorer, items = guest.scorer, np.arange(90, dtype=np.int32)
    found = (scorer.score(np.zeros_like(items), items) - scorer.mean) / scorer.spread
    assert_allclose(found, mode(guest)[1][:90], atol=1e-3)


def test_attributions_are_those_of_an_independent_solve(model, guest):
    """At the mode each rating is a normal observation, and γ is a Gaussian process given β."""
    (row, scores), rows, target, step = mode(guest), guest.rows, 7, 1e-3
    below, at, above = (log_likelihoods(guest, scores[rows] + by) for by in (-step, 0, step))
    curvatures = (2 * at - below - above) / step**2
    observed = (
        scores[rows] + (above - below) / (2 * step) / curvatures - row[-1] - guest.offsets[rows]
    )
    covariance, factors = guest.root.T @ guest.root, guest.design[:, :-1]
    given_bias = covariance[:-1, :-1] - np.outer(*[covariance[:-1, -1]] * 2) / covariance[-1, -1]
    kernel = factors @ given_bias @ factors.T
    weights = np.linalg.solve(
        kernel[np.ix_(rows, rows)] + np.diag(1 / curvatures), kernel[rows, target]
    )

    parts = guest.person.explain(model.items_[target])
    found = dict(parts["term", "contribution"].rows())
    prediction = guest.person.predict(model.items_[target])
    slope = (prediction - found["mean"]) / scores[target]
    by_id = dict(parts.filter(term="rating")["id", "contribution"].rows())
    assert_allclose([by_id[id] for id in model.items_[rows]], slope * weights * observed, atol=1e-3)
    assert np.abs(slope * weights * observed).max() > 0.01 > 10 * abs(found["remainder"])
    assert found["user_bias"] == pytest.approx(slope * row[-1], abs=2e-3)
    assert parts["contribution"].sum() == pytest.approx(prediction, abs=1e-5)


def test_the_manuals_formula_gives_the_prediction(model, tmp_path):
    model.save(tmp_path / "model.ft")
    arrays = {name.removeprefix("form."): a for name, a in load_file(tmp_path / "model.ft").items()}
    score = arrays["users.factors"][3] @ arrays["items.factors"][5]
    score += arrays["users.bias"][3] + arrays["items.bias"][5]
    variance = arrays["users.variance"][3] + arrays["items.variance"][5] + arrays["items.noise"][5]
    knots, values = arrays["users.knots"][3], arrays["scale.values"]
    cuts = np.interp(arrays["scale.positions"], np.arange(len(knots)), knots)
    expected = values[0] + np.diff(values) @ norm.cdf((score - cuts) / np.sqrt(variance))
    assert model.predict(model.users_[3], model.items_[5]) == pytest.approx(expected, abs=1e-5)

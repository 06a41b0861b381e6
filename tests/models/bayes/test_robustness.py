"""Default settings on ratings that mislead a model."""

import numpy as np
import pytest

import foretaste as ft
from tests.models.bayes.families import FAMILIES
from tests.models.cases import rmse


@pytest.mark.parametrize("family", FAMILIES)
def test_it_is_never_worse_than_biases_and_its_intervals_hold(family):
    table = FAMILIES[family](np.random.default_rng(0))
    scale = table["rating"].min(), table["rating"].max()
    train, test = ft.read_ratings(table, scale=scale).split(test_size=0.4)
    model = ft.BayesianFactors().fit(train)
    assert rmse(model, test) <= 1.005 * rmse(ft.Bias().fit(train), test)
    predicted = model.predict_frame(test)
    assert test.to_frame()["rating"].is_between(predicted["low"], predicted["high"]).mean() >= 0.88

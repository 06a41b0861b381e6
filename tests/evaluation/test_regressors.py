"""Models from elsewhere, which have scikit-learn's `fit` and `predict`."""

import numpy as np
import polars as pl
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import foretaste as ft
from foretaste.evaluation import entrants
from foretaste.sklearn import RatingRegressor


class Answering:
    def __init__(self, answer):
        self.answer = answer

    def fit(self, X, y):
        self.columns = X.schema

    def predict(self, X):
        assert X.schema == self.columns
        return self.answer(X)


def test_a_pipeline_is_measured_as_scikit_learn_would_and_stays_unfitted(ratings):
    pipeline = make_pipeline(OneHotEncoder(handle_unknown="ignore"), Ridge(5))
    row = ft.evaluate({"ridge": pipeline, "mine": "bias"}, ratings).row(0, named=True)
    assert not hasattr(pipeline[-1], "coef_")
    train, test = (part.to_frame() for part in ratings.split())
    pipeline.fit(train.select("user", "item"), train["rating"])
    predicted = pipeline.predict(test.select("user", "item")).clip(*ratings.scale)
    assert row["rmse"] == pytest.approx(root_mean_squared_error(test["rating"], predicted))
    assert (row["model"], row["fallback_share"]) == ("ridge", None)


def test_a_regressors_lists_are_in_order_of_its_predictions(ratings, monkeypatch):
    monkeypatch.setattr(entrants, "PAIRS_AT_ONCE", 5000)
    model = ft.Bias(regularization=200)  # so that no prediction is clipped into a tie
    table = ft.evaluate([model, RatingRegressor(model)], ratings, top=5, by="rating")
    own, wrapped, _ = table.select("rmse", "ndcg", "map", "novelty").rows()
    assert wrapped == pytest.approx(own)


def test_a_regressor_gets_times_only_when_the_test_has_them(ratings):
    model = Answering(lambda X: np.full(len(X), X.width))
    mean = ratings.split()[1].to_frame()["rating"]
    for told, width in (False, 2), (True, 3):
        table = ft.evaluate(model, ratings, test_times=told, top=2)
        assert table["mae"][0] == pytest.approx((mean - width).abs().mean())


def test_weights_are_passed_on_or_refused(ratings):
    frame = ratings.to_frame().with_columns(w=pl.col("rating") ** 2)
    weighted = ft.read_ratings(frame, weight="w")
    train, test = (part.to_frame() for part in weighted.split())
    errors = test["rating"] - np.average(train["rating"], weights=train["weight"])
    assert ft.evaluate(DummyRegressor(), weighted)["mae"][0] == pytest.approx(errors.abs().mean())
    with pytest.raises(ft.ForetasteError, match="takes no sample_weight"):
        ft.evaluate(Answering(len), weighted)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda X: [3.0], "one number for each of the 600 rows"),
        (lambda X: ["good"] * len(X), "one number for each"),
        (lambda X: [3.0] * (len(X) - 1) + [np.nan], "NaN or infinity for 1 of 600"),
    ],
)
def test_bad_predictions_are_refused(ratings, answer, message):
    with pytest.raises(ft.ForetasteError, match=f"Answering .*{message}"):
        ft.evaluate(Answering(answer), ratings)

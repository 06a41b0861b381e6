"""An adapter for scikit-learn. Nothing else in foretaste imports this module, or scikit-learn."""

from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from foretaste.errors import ForetasteError
from foretaste.io.reading import read_pairs, read_ratings
from foretaste.kernels.jit import Array
from foretaste.models.base import Model


class RatingRegressor(RegressorMixin, BaseEstimator):
    """A model as a regressor: `X` has the columns user, item and perhaps time, and `y` the ratings.

    A search names the model's settings as `model__k` and so on. The fitted copy is `model_`.
    """

    def __init__(self, model: Model, scale: tuple[float, float] | None = None) -> None:
        self.model = model
        self.scale = scale

    def fit(self, X: Any, y: Any) -> Self:
        pairs, values = read_pairs(X), np.ravel(y)
        if len(pairs) != len(values):
            raise ForetasteError(f"X has {len(pairs):,} rows, but y has {len(values):,} ratings.")
        ratings = read_ratings(pairs.with_columns(pl.Series("rating", values)), scale=self.scale)
        self.model_ = self.model.with_settings().fit(ratings)
        validate_data(self, X, skip_check_array=True)  # sets n_features_in_ and feature_names_in_
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.model_.predict_frame(X)["prediction"].to_numpy(writable=True)

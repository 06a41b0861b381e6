import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

import foretaste as ft
from foretaste.evaluation.entrants import DEFAULT_MODELS
from foretaste.models.catalog import from_spec
from foretaste.sklearn import RatingRegressor

FOLDS = KFold(3, shuffle=True, random_state=0)
SCORING = "neg_root_mean_squared_error"


@pytest.fixture(scope="module")
def frame():
    return ft.datasets.simulate(3000, users=80, items=90, names=False).to_frame()


@pytest.mark.parametrize("spec", [*DEFAULT_MODELS, "item-knn:similarity=msd,shrinkage=2.5"])
def test_models_clone_and_pickle(spec):
    example = ft.datasets.example()
    model = from_spec(spec).fit(example)
    expected = model.predict_frame(example)
    assert clone(model).spec == model.spec and not hasattr(clone(model), "mean_")
    assert pickle.loads(pickle.dumps(model)).predict_frame(example).equals(expected)


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X,
        lambda X: X.to_pandas()[["item", "user"]],
        lambda X: X.to_numpy(),
        lambda X: X.to_numpy().astype(float),
        lambda X: X.to_numpy().astype(str),
        lambda X: X.rows(),
    ],
)
def test_cross_val_score_agrees_with_evaluate(frame, convert):
    X, y = convert(frame.select("user", "item")), frame["rating"].to_numpy()
    scores = cross_val_score(RatingRegressor(ft.Bias()), X, y, cv=FOLDS, scoring=SCORING)
    expected = [ft.evaluate("bias", frame[a], test=frame[b])["rmse"][0] for a, b in FOLDS.split(y)]
    assert list(-scores) == pytest.approx(expected)


def test_grid_search_sets_the_models_settings(frame):
    grid = {"model__k": [1, 30], "model__similarity": ["pearson", "msd"]}
    search = GridSearchCV(RatingRegressor(ft.ItemKNN()), grid, cv=FOLDS, scoring=SCORING)
    search.fit(frame.select("user", "item"), frame["rating"])
    assert len(np.unique(search.cv_results_["mean_test_score"])) == 4
    assert search.best_params_["model__k"] == search.best_estimator_.model_.k == 30


def test_misuse_is_refused(frame):
    regressor, X = RatingRegressor(ft.Mean()), frame.select("user", "item")
    with pytest.raises(NotFittedError):
        regressor.predict(X)
    with pytest.raises(ft.ForetasteError, match="3,000 rows, but y has 1"):
        regressor.fit(X, [3])


def test_evaluating_imports_no_optional_library():
    script = (
        f"import sys; sys.path[:] = {sys.path!r}; import foretaste as ft;"
        "ft.evaluate('mean', ft.datasets.example());"
        "print({'sklearn', 'optuna', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_regressor_says_which_columns_it_was_given(frame):
    regressor, X = RatingRegressor(ft.Mean()), frame.select("user", "item", "time")
    assert not hasattr(regressor, "n_features_in_")
    assert list(regressor.fit(X, frame["rating"]).feature_names_in_) == X.columns
    assert regressor.n_features_in_ == 3
    assert regressor.fit(X.drop("time").rows(), frame["rating"]).n_features_in_ == 2

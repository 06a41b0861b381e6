"""Predict ratings and recommend items."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foretaste import datasets
    from foretaste.data.events import Events
    from foretaste.data.ratings import Ratings
    from foretaste.errors import ForetasteError, ForetasteWarning
    from foretaste.evaluation.comparison import evaluate
    from foretaste.evaluation.tuning import tune
    from foretaste.fitted.ranking import FittedRanker
    from foretaste.fitted.scorer import Scorer
    from foretaste.io.attributes import read_attributes
    from foretaste.io.reading import read_events, read_ratings
    from foretaste.kernels.threads import set_threads
    from foretaste.models.base import Model
    from foretaste.models.bayes import BayesianFactors
    from foretaste.models.bias import Bias
    from foretaste.models.catalog import load
    from foretaste.models.co_clustering import CoClustering
    from foretaste.models.factors.model import LatentFactors
    from foretaste.models.factors.svd import TruncatedSVD
    from foretaste.models.knn.model import ItemKNN, UserKNN
    from foretaste.models.mean import Mean
    from foretaste.models.slope_one import SlopeOne
    from foretaste.rankers.base import Ranker
    from foretaste.rankers.blend import Blend
    from foretaste.rankers.ease import EASE
    from foretaste.rankers.implicit_als import ImplicitALS
    from foretaste.rankers.popular import Popular
    from foretaste.rankers.pure_svd import PureSVD

__version__ = "0.2.0"

__all__ = [
    "EASE",
    "BayesianFactors",
    "Bias",
    "Blend",
    "CoClustering",
    "Events",
    "FittedRanker",
    "ForetasteError",
    "ForetasteWarning",
    "ImplicitALS",
    "ItemKNN",
    "LatentFactors",
    "Mean",
    "Model",
    "Popular",
    "PureSVD",
    "Ranker",
    "Ratings",
    "Scorer",
    "SlopeOne",
    "TruncatedSVD",
    "UserKNN",
    "datasets",
    "evaluate",
    "load",
    "read_attributes",
    "read_events",
    "read_ratings",
    "set_threads",
    "tune",
]

# Names are imported on first use, so that `foretaste --help` loads neither Numba nor Polars.
_HOMES = {
    "BayesianFactors": "models.bayes",
    "Bias": "models.bias",
    "Blend": "rankers.blend",
    "CoClustering": "models.co_clustering",
    "EASE": "rankers.ease",
    "Events": "data.events",
    "FittedRanker": "fitted.ranking",
    "ForetasteError": "errors",
    "ForetasteWarning": "errors",
    "ImplicitALS": "rankers.implicit_als",
    "ItemKNN": "models.knn.model",
    "LatentFactors": "models.factors.model",
    "Mean": "models.mean",
    "Model": "models.base",
    "Popular": "rankers.popular",
    "PureSVD": "rankers.pure_svd",
    "Ranker": "rankers.base",
    "Ratings": "data.ratings",
    "Scorer": "fitted.scorer",
    "SlopeOne": "models.slope_one",
    "TruncatedSVD": "models.factors.svd",
    "UserKNN": "models.knn.model",
    "evaluate": "evaluation.comparison",
    "load": "models.catalog",
    "read_attributes": "io.attributes",
    "read_events": "io.reading",
    "read_ratings": "io.reading",
    "set_threads": "kernels.threads",
    "tune": "evaluation.tuning",
}


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module("foretaste.datasets")
    if name not in _HOMES:
        raise AttributeError(f"module 'foretaste' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"foretaste.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__

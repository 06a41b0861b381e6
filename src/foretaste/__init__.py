"""Predict ratings and recommend items."""

# Lazy, so that `foretaste --help` loads neither Numba nor Polars.
lazy from foretaste import datasets
lazy from foretaste.data.events import Events
lazy from foretaste.data.ratings import Ratings
lazy from foretaste.errors import ForetasteError, ForetasteWarning
lazy from foretaste.evaluation.comparison import evaluate
lazy from foretaste.evaluation.tuning import tune
lazy from foretaste.fitted.ranking import FittedRanker
lazy from foretaste.fitted.scorer import Scorer
lazy from foretaste.io.attributes import read_attributes
lazy from foretaste.io.reading import read_events, read_ratings
lazy from foretaste.kernels.threads import set_threads
lazy from foretaste.models.base import Model
lazy from foretaste.models.bayes import BayesianFactors
lazy from foretaste.models.bias import Bias
lazy from foretaste.models.catalog import load
lazy from foretaste.models.co_clustering import CoClustering
lazy from foretaste.models.factors.model import LatentFactors
lazy from foretaste.models.factors.svd import TruncatedSVD
lazy from foretaste.models.knn.model import ItemKNN, UserKNN
lazy from foretaste.models.mean import Mean
lazy from foretaste.models.slope_one import SlopeOne
lazy from foretaste.rankers.base import Ranker
lazy from foretaste.rankers.blend import Blend
lazy from foretaste.rankers.ease import EASE
lazy from foretaste.rankers.implicit_als import ImplicitALS
lazy from foretaste.rankers.popular import Popular
lazy from foretaste.rankers.pure_svd import PureSVD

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

"""A model fitted on a cluster. It comes back as an ordinary one."""

from dataclasses import replace
from typing import Any

from foretaste.cluster.blocks import SpreadRatings, read_ratings
from foretaste.cluster.training import ClusterTraining
from foretaste.errors import ForetasteError
from foretaste.fitted.labels import labels_of, read_described
from foretaste.fitted.scorer import ITEMS
from foretaste.fitted.state import Fitted
from foretaste.models.base import Model
from foretaste.models.bias import Bias
from foretaste.models.factors.model import LatentFactors
from foretaste.rankers.pure_svd import MOST_RATINGS, Relevance


def fit(model: Model, ratings: Any, *, items: Any = None, users: Any = None) -> Model:
    """A fitted copy of the model, from `read_ratings`' result or from any source that it takes.

    The copy holds the ratings only if they are few enough to fetch.
    """
    check_fittable(model)
    assert isinstance(model, Bias | LatentFactors)
    spread = ratings if isinstance(ratings, SpreadRatings) else read_ratings(ratings)
    ids = spread.users, spread.items
    labels = labels_of(read_described(ids, users, items))
    is_centred = isinstance(model, Bias) or model.biases
    training = ClusterTraining.of(spread, None if is_centred else 0.0)
    (form, learned), counts = model.learn(training), training.counts
    del training
    fitted = Fitted(ids, spread.scale, form, counts, None, learned, labels)
    if len(spread) <= MOST_RATINGS:
        return model.holding(replace(fitted, ratings=spread.sample(1)))
    every = -(-len(spread) // MOST_RATINGS)
    relevance = Relevance.learn(spread.sample(every), counts[ITEMS], form, every)
    return model.holding(replace(fitted, built_relevance=relevance))


def check_fittable(model: Model) -> None:
    if not (
        isinstance(model, Bias) or (isinstance(model, LatentFactors) and model.solver != "sgd")
    ):
        raise ForetasteError(
            f"{model.spec} runs on one machine. A cluster fits bias, and factors by ALS."
        )

"""A model fitted on a cluster. It comes back as an ordinary one."""

from dataclasses import replace
from typing import Any

from foretaste.cluster.blocks import SpreadRatings, read_ratings
from foretaste.cluster.implicit import fit_implicit
from foretaste.cluster.training import ClusterTraining
from foretaste.data.interactions import sampling_step
from foretaste.data.training import ITEMS, Counts, TrainingData
from foretaste.errors import ForetasteError
from foretaste.fitted.predictor import HighRating
from foretaste.models.base import Model, checked_ranker
from foretaste.models.bias import Bias
from foretaste.models.factors.model import LatentFactors
from foretaste.rankers.implicit_als import ImplicitALS
from foretaste.recommender import Recommender, read_described


def fit(
    model: Model | ImplicitALS,
    ratings: Any,
    *,
    items: Any = None,
    users: Any = None,
    events: Any = None,
    ranker: Any = "auto",
) -> Any:
    """A fitted copy of the model, from `read_ratings`' result or from any source that it takes.

    `ImplicitALS` takes events in the same ways. The copy holds the ratings or events only if they
    are few enough to fetch.
    """
    check_fittable(model)
    if isinstance(model, ImplicitALS):
        return fit_implicit(model, ratings, items, users)
    assert isinstance(model, Bias | LatentFactors)
    if events is not None:
        raise ForetasteError("A cluster fits ratings alone. Add the events afterwards, by update.")
    ranker = checked_ranker(ranker)
    spread = ratings if isinstance(ratings, SpreadRatings) else read_ratings(ratings)
    ids = spread.users, spread.items
    attributes = read_described(ids, users, items)
    is_centred = isinstance(model, Bias) or model.biases
    training = ClusterTraining.of(spread, None if is_centred else 0.0)
    (scorer, facts), counts = model.solve(training), training.counts
    del training
    every = sampling_step(len(spread))
    blank = TrainingData.blank(ids, spread.scale, attributes=attributes, facts=facts)
    data = replace(blank, ratings=spread.sample(every))
    fitted = model.fitted_from(data, scorer, ranker)
    if every > 1:
        high = HighRating.of(data.ratings, scorer, every)
        fitted = replace(fitted, rating_model=replace(fitted.predictor, known_high=high))
        if fitted.ranker is not None:
            sample = fitted.ranker_data()._replace(item_counts=counts[ITEMS])
            fitted.learned_ranking = fitted.ranker.learn(sample)
        fitted = fitted.without_entries(Counts(counts, counts))
    return model.holding(fitted)


def check_fittable(model: Recommender) -> None:
    if not (
        isinstance(model, Bias | ImplicitALS)
        or (isinstance(model, LatentFactors) and model.solver != "sgd")
    ):
        raise ForetasteError(
            f"{model.spec} runs on one machine. "
            "A cluster fits bias, factors by ALS, and implicit-als."
        )

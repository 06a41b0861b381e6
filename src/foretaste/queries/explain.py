"""A prediction as a table of parts that sum to it."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from foretaste.data.ids import UNKNOWN, plain_id
from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS, USERS
from foretaste.fitted.likelihood import Likelihood
from foretaste.fitted.predictor import expected
from foretaste.fitted.scorer import Term
from foretaste.fitted.state import Audience, Fitted
from foretaste.kernels.jit import Array, f32
from foretaste.queries.predict import warn_of_unknown

ORDER = "mean", "user_bias", "item_bias", "cluster", "rating", "prior", "remainder", "clipping"
SHORTEST_SECANT = 1e-3  # below this, rounding would decide the slope


def explanation(fitted: Fitted, audience: Audience, item: Any) -> pl.DataFrame:
    """Ids come as text, since the column holds those of users and of items."""
    predictor, scorer, users = audience.raters or fitted.predictor.raters(audience.rows)
    items = fitted.ids[ITEMS].rows([item])
    warn_of_unknown(users, items, stacklevel=4)
    history = audience.history
    if scorer is predictor.scorer and len(fitted.data.events):
        history = _with_weights_of_ratings(history, fitted.data.ratings.take(users))
    parts = scorer.terms(int(users[0]), int(items[0]), history)
    if scorer.likelihood is not None and not scorer.likelihood.is_identity:
        parts = _through_link(parts, scorer.likelihood, users, items)
    mean = expected(scorer, users, items, scorer.score_at(users, items, None)[0])
    if cut := float((predictor.clipped(mean) - mean)[0]):
        parts.append(Term("clipping", cut))
    parts.sort(key=lambda part: (ORDER.index(part.term), -abs(part.contribution)))

    def id_of(part: Term) -> str | None:
        if part.side is None:
            return None
        if part.term == "user_bias":
            return str(audience.ids.tolist()[0])
        return str(
            plain_id(item) if part.row == UNKNOWN else fitted.ids[part.side].values[part.row]
        )

    ids = [id_of(part) for part in parts]
    table = pl.DataFrame(
        [
            pl.Series("term", [part.term for part in parts]),
            pl.Series("id", ids, pl.String),
            pl.Series("rating", [part.rating for part in parts], pl.Float64),
            pl.Series("weight", [part.weight for part in parts], pl.Float64),
            pl.Series("contribution", [float(part.contribution) for part in parts], pl.Float64),
        ]
    )
    if fitted.labels == (None, None):
        return table
    text = np.full(len(parts), None)
    for side in USERS, ITEMS:
        if (labels := fitted.labels[side]) is not None:
            places = [place for place, part in enumerate(parts) if part.side == side]
            text[places] = labels.picks([ids[place] for place in places]).tolist()
    return table.with_columns(pl.Series("label", text.tolist(), pl.String))


def _through_link(
    terms: list[Term], likelihood: Likelihood, users: Array, items: Array
) -> list[Term]:
    """Terms of a latent score as terms of the expected rating.

    The mean becomes the rating expected at the mean. The others are scaled by the link's secant
    from there to the score, so they keep their signs and proportions.
    """
    base = sum(term.contribution for term in terms if term.term == "mean")
    others = [term for term in terms if term.term != "mean"]
    step = sum(term.contribution for term in others)
    step = step if abs(step) > SHORTEST_SECANT else SHORTEST_SECANT
    start, end = likelihood.mean(users.repeat(2), items.repeat(2), np.array([base, base + step]))
    slope = float(end - start) / step
    return [Term("mean", float(start))] + [
        term._replace(
            contribution=term.contribution * slope,
            weight=None if term.weight is None else term.weight * slope,
        )
        for term in others
    ]


def _with_weights_of_ratings(history: Interactions, ratings: Interactions) -> Interactions:
    """A history's weights count events too, and a scorer must see those of the ratings alone."""
    weights = np.ones(len(history), f32)
    if ratings.weights is not None:
        weights[np.searchsorted(history.indices, ratings.indices)] = ratings.weights
    return replace(history, weights=weights)

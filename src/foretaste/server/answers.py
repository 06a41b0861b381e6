"""What each route answers. The numbers all come from the model."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from fastapi import Depends, Request

from foretaste.data.ids import UNKNOWN
from foretaste.data.training import ITEMS, USERS
from foretaste.errors import ForetasteError
from foretaste.fitted.scorer import Scorer
from foretaste.fitted.state import Audience
from foretaste.io.columns.times import to_seconds
from foretaste.kernels.jit import Array
from foretaste.models.base import Model
from foretaste.queries.conditions import Range
from foretaste.queries.describe import attributes_of, filters
from foretaste.queries.explain import explanation
from foretaste.queries.ordering import Ordering
from foretaste.queries.panel import Panel
from foretaste.queries.predict import distribution_columns, pair_columns
from foretaste.queries.rank import ranked
from foretaste.queries.recommend import ListRequest, audience_of, recommendations
from foretaste.queries.search import found_rows, item_table
from foretaste.queries.similar import open_to, similar_items
from foretaste.recommender import Recommender
from foretaste.server import questions

Reply = dict[str, Any]


def current_model(request: Request) -> Recommender:
    return request.app.state.served.model


Current = Annotated[Recommender, Depends(current_model)]


def predict(model: Current, question: questions.Predict) -> Reply:
    """Predict the rating of each pair, in order. `basis` says if an id was unknown."""
    pairs = question.pairs
    if not pairs:
        return {"predictions": []}
    fitted, items = model.fitted, [pair["item"] for pair in pairs]
    scorer, rows, users, unknown = _raters(model, question)
    columns = pair_columns(fitted, scorer, rows, items, _times(pairs), question.level)
    return {"predictions": _rows(columns, user=users, item=items), **unknown}


def distribution(model: Current, question: questions.Distribution) -> Reply:
    """Give the chance of each level of the scale, for each pair in order."""
    fitted, items = model.fitted, [pair["item"] for pair in question.pairs]
    scorer, rows, users, unknown = _raters(model, question)
    places, columns = distribution_columns(fitted, scorer, rows, items, _times(question.pairs))
    ids = {"user": [users[at] for at in places], "item": [items[at] for at in places]}
    return {"distribution": _rows(columns, **ids), **unknown}


def recommend(model: Current, question: questions.Recommend) -> Reply:
    """List the best new items for a user, or for someone known only by their ratings."""
    fitted, q = model.fitted, question
    limits = q.allow, q.deny, q.min_ratings, _where(q)
    request = ListRequest.of(fitted, q.n, q.by, *limits, q.novelty, q.diversity, q.seen, q.reasons)
    audience, unknown = _audience(model, question, "Recommending")
    rows = _rows(recommendations(fitted, audience, request))
    if question.reasons:
        for row in rows:
            if (labels := fitted.labels[ITEMS]) is not None:
                row["because_labels"] = labels.picks(row["because"]).tolist()
            row["because"] = [f"{id}" for id in row["because"]]
    return {"recommendations": rows, **unknown}


def rank(model: Current, question: questions.Rank) -> Reply:
    """Put the given items in someone's order. None is dropped."""
    fitted, items = model.fitted, question.items
    ordering = Ordering.of(fitted, question.by, question.novelty)
    audience, unknown = _audience(model, question, "Ranking")
    table = ranked(fitted, audience, np.zeros(len(items), np.int32), items, ordering)
    return {"ranking": _rows(table), **unknown}


def explain(model: Current, question: questions.Explain) -> Reply:
    """Split a prediction into parts that sum to it."""
    audience, unknown = _audience(model, question, "Explaining")
    return {"explanation": explanation(model.fitted, audience, question.item).to_dicts(), **unknown}


def similar(model: Current, question: questions.Similar) -> Reply:
    """List the items most like one item, or like all of several."""
    fitted, audience, unknown = model.fitted, None, Reply()
    if question.user is not None or question.ratings is not None:
        audience, unknown = _audience(model, question, "Leaving out a user's own")
    eligible = open_to(fitted, audience, question.allow, question.deny, _where(question))
    return {"similar": _rows(similar_items(fitted, question.item, question.n, eligible)), **unknown}


def item_scores(model: Current, question: questions.ItemScores) -> Reply:
    """List the items by the mean rating that all users would give them, the best first."""
    return _page(_panel(model).item_scores(question.level), question)


def user_scores(model: Current, question: questions.UserScores) -> Reply:
    """List the users by their leniency, the most lenient first, with how erratic each is."""
    return _page(_panel(model).user_scores(), question)


def _panel(model: Recommender) -> Panel:
    if not isinstance(model, Model):
        raise ForetasteError("A ranker predicts no ratings, so it has no scores to give.")
    return model.panel


def _page(table: Mapping[str, Any], question: questions.UserScores) -> Reply:
    count = len(table["ratings"])
    rows = np.arange(question.offset, min(question.offset + question.n, count))
    return {"scores": _rows({name: c.take(rows) for name, c in table.items()}), "count": count}


def search(model: Current, question: questions.Search) -> Reply:
    """Find items by title or id, however loosely spelt: the best matches first."""
    rows = found_rows(model.fitted, question.text)
    shown = rows[question.offset :][: question.n]
    return {"items": _rows(item_table(model.fitted, shown)), "count": len(rows)}


def item(model: Current, question: questions.Item) -> Reply:
    """Describe one item by its title and attributes."""
    fitted = model.fitted
    row = fitted.known_row(ITEMS, question.item)
    [reply] = _rows(item_table(fitted, np.array([row])))
    reply |= {"count": int(fitted.counts[ITEMS][row]), "attributes": attributes_of(fitted, row)}
    if question.user is None:
        return reply
    items, values = _history(model, question.user)
    given = _or_null(values[items == row]).tolist()
    return reply | {"had": bool(given), "rating": given[0] if given else None}


def ratings(model: Current, question: questions.Rated) -> Reply:
    """List a user's own ratings, the highest first, and then what they had without rating it."""
    fitted = model.fitted
    items, values = _history(model, question.user)
    best = np.lexsort((-fitted.counts[ITEMS][items], -values))
    if question.text.strip():
        best = best[np.isin(items[best], found_rows(fitted, question.text))]
    shown = best[question.offset :][: question.n]
    table = item_table(fitted, items[shown]) | {"rating": _or_null(values[shown])}
    return {"ratings": _rows(table), "count": len(best)}


def _history(model: Recommender, user: Any) -> tuple[Array, Array]:
    """A user's item rows, and the ratings, which are NaN for events."""
    row = np.array([model.fitted.known_row(USERS, user)])
    history = model.fitted.histories(row, "Listing a user's ratings")
    values = np.full(len(history), np.nan) if history.ratings is None else history.ratings
    return history.indices, values


def _or_null(values: Array) -> Array:
    return np.where(np.isnan(values), np.array(None), values)


def summary(model: Recommender) -> Reply:
    fitted, data = model.fitted, model.fitted.data
    by_activity = np.argsort(fitted.counts[USERS], kind="stable")
    n_ratings, n_events = data.sizes
    likelihood = fitted.scorer.likelihood if fitted.rating_model else None
    return {
        "model": model.spec,
        "ranker": fitted.ranker and fitted.ranker.spec,
        "predicts": fitted.rating_model is not None,
        "ratings": n_ratings,
        "events": n_events,
        "users": len(model.users_),
        "items": len(model.items_),
        "scale": data.scale,
        "step": data.scale and _step(data.scale, data.ratings.ratings),
        "holds_ratings": data.is_held,
        "example_user": str(model.users_[by_activity[len(by_activity) // 2]]),
        "example_item": str(model.items_[fitted.counts[ITEMS].argmax()]),
        "levels": [] if likelihood is None else likelihood.levels.tolist(),
        "filters": filters(fitted),
    }


def _step(scale: tuple[float, float], ratings: Any) -> float | None:
    """A model without its ratings shows its step only by the ends of its scale."""
    sample = ratings[:: len(ratings) // 100_000 + 1]
    values = np.append(sample, scale)
    fitting = (step for step in (1.0, 0.5) if not (values % step).any())
    return next(fitting, None) if len(sample) or scale[1] - scale[0] > 1 else None


def _times(pairs: list[questions.Pair]) -> Any:
    times = [time for pair in pairs if (time := pair.get("time")) is not None]
    if not times:
        return None
    if len(times) < len(pairs):
        raise ForetasteError("Give a time with every pair, or with none.")
    if len(set(map(type, times))) > 1:
        raise ForetasteError("Give all times as numbers, or all as text.")
    return to_seconds(times)


def _where(question: questions.Filtered) -> dict[str, Any] | None:
    return question.where and {
        name: Range(wanted.low, wanted.high) if isinstance(wanted, questions.Between) else wanted
        for name, wanted in question.where.items()
    }


def _audience(
    model: Recommender, question: questions.AboutSomeone | questions.Similar, purpose: str
) -> tuple[Audience, Reply]:
    """Whom the question is about and, for a newcomer, which of their items are unknown."""
    if question.ratings is None:
        return audience_of(model.fitted, [question.user], purpose), {}
    return _newcomer(model, question.ratings)


def _newcomer(model: Recommender, ratings: Mapping[str, float | None]) -> tuple[Audience, Reply]:
    unknown = [item for item in ratings if model.fitted.ids[ITEMS].row(item) == UNKNOWN]
    return model.for_user(ratings).audience, {"unknown_items": unknown}


def _raters(
    model: Recommender, question: questions.AboutPairs
) -> tuple[Scorer, Array, list[Any], Reply]:
    """The scorer, each pair's row in it and user id, and a newcomer's unknown items."""
    fitted, n = model.fitted, len(question.pairs)
    if question.ratings is None:
        users = [pair["user"] for pair in question.pairs]
        return fitted.scorer, fitted.ids[USERS].rows(users), users, {}
    audience, unknown = _newcomer(model, question.ratings)
    raters = audience.raters or fitted.predictor.raters(audience.rows)
    return raters.scorer, raters.rows.repeat(n), audience.ids.tolist() * n, unknown


def _rows(table: Mapping[str, Any], **first: list[Any]) -> list[Reply]:
    """Ids become text, since JavaScript rounds integers beyond 2⁵³."""
    columns = first | {name: column.tolist() for name, column in table.items()}
    for name in "user", "item":
        if name in columns:
            columns[name] = [f"{id}" for id in columns[name]]
    # Filling columns into rows is quicker than zipping rows from columns.
    rows: list[Reply] = [{} for _ in next(iter(columns.values()))]
    for name, values in columns.items():
        for place, value in enumerate(values):
            rows[place][name] = value
    return rows

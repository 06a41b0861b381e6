"""What each route answers. The numbers all come from the model."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from fastapi import Depends, Request

from foretaste.data.ids import UNKNOWN
from foretaste.errors import ForetasteError
from foretaste.fitted.scorer import ITEMS, USERS
from foretaste.io.columns.times import to_seconds
from foretaste.models.base import Model
from foretaste.queries import recommend as ranking
from foretaste.queries import search as titles
from foretaste.queries.predict import pair_columns
from foretaste.queries.similar import most_similar
from foretaste.server import questions

Reply = dict[str, Any]


def current_model(request: Request) -> Model:
    return request.app.state.served.model


Current = Annotated[Model, Depends(current_model)]


def predict(model: Current, question: questions.Predict) -> Reply:
    """Predict the rating of each pair, in order. `basis` says if an id was unknown."""
    pairs = question.pairs
    if not pairs:
        return {"predictions": []}
    fitted = model.fitted
    users, items = [pair.user for pair in pairs], [pair.item for pair in pairs]
    columns = pair_columns(
        fitted, fitted.scorer, fitted.ids[USERS].rows(users), items, _times(pairs), question.level
    )
    return {"predictions": _rows(columns, user=users, item=items)}


def recommend(model: Current, question: questions.Recommend) -> Reply:
    """List the best unrated items for a user, or for someone known only by their ratings."""
    fitted, limits = model.fitted, (question.allow, question.deny, question.min_ratings)
    request = ranking.Request.of(fitted, question.n, question.by, *limits)
    if question.ratings is None:
        audience = ranking.audience_of(fitted, [question.user], "Recommending")
        return {"recommendations": _rows(ranking.recommendations(fitted, audience, request))}
    table = ranking.recommendations(fitted, model.for_user(question.ratings).audience, request)
    return {"recommendations": _rows(table), "unknown_items": _unknown(model, question.ratings)}


def explain(model: Current, question: questions.Explain) -> Reply:
    """Split a prediction into parts that sum to it."""
    if question.ratings is None:
        return {"explanation": model.explain(question.user, question.item).to_dicts()}
    table = model.for_user(question.ratings).explain(question.item)
    return {"explanation": table.to_dicts(), "unknown_items": _unknown(model, question.ratings)}


def similar(model: Current, question: questions.Similar) -> Reply:
    """List the items most like one item."""
    return {"similar": _rows(most_similar(model.fitted, ITEMS, question.item, question.n))}


def search(model: Current, question: questions.Search) -> Reply:
    """Find items by title or id: whole matches first, then the most rated."""
    if question.text.strip():
        return {"items": _rows(titles.search(model, question.text, question.n))}
    most_rated = np.argsort(-model.fitted.counts[ITEMS], kind="stable")[: question.n]
    return {"items": _rows(titles.item_table(model.fitted, most_rated))}


def ratings(model: Current, question: questions.Rated) -> Reply:
    """List a user's own ratings, the highest first."""
    fitted = model.fitted
    row = fitted.known_row(USERS, question.user)
    _, items, values = fitted.held_ratings("Listing a user's ratings").take(np.array([row]))
    best = np.lexsort((-fitted.counts[ITEMS][items], -values))[: question.n]
    table = titles.item_table(fitted, items[best]) | {"rating": values[best]}
    return {"ratings": _rows(table), "count": len(values)}


def summary(model: Model) -> Reply:
    fitted = model.fitted
    by_activity = np.argsort(fitted.counts[USERS], kind="stable")
    return {
        "model": model.spec,
        "ratings": int(fitted.counts[USERS].sum()),
        "users": len(model.users_),
        "items": len(model.items_),
        "scale": model.scale_,
        "step": _step(model),
        "holds_ratings": fitted.ratings is not None,
        "example_user": str(model.users_[by_activity[len(by_activity) // 2]]),
    }


def _step(model: Model) -> float | None:
    """A model without its ratings shows its step only by the ends of its scale."""
    (low, high), held = model.scale_, model.fitted.ratings
    sample = np.empty(0) if held is None else held.data[:: len(held.data) // 100_000 + 1]
    values = np.append(sample, [low, high])
    fitting = (step for step in (1.0, 0.5) if not (values % step).any())
    return next(fitting, None) if len(sample) or high - low > 1 else None


def _times(pairs: list[questions.Pair]) -> Any:
    times = [pair.time for pair in pairs if pair.time is not None]
    if not times:
        return None
    if len(times) < len(pairs):
        raise ForetasteError("Give a time with every pair, or with none.")
    if len(set(map(type, times))) > 1:
        raise ForetasteError("Give all times as numbers, or all as text.")
    return to_seconds(times)


def _unknown(model: Model, ratings: Mapping[str, float]) -> list[str]:
    return [item for item in ratings if model.fitted.ids[ITEMS].row(item) == UNKNOWN]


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

"""Predictions and recommendations in bulk, on a cluster."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from distributed import Future

from foretaste.checks import check_share
from foretaste.cluster.blocks import read_events, read_ratings, take_rows
from foretaste.cluster.parts import find_parts
from foretaste.cluster.workers import Workers
from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS, USERS
from foretaste.errors import ForetasteError, Setting
from foretaste.fitted.results import Picks, to_frame
from foretaste.io.formats.tables import SourcePart
from foretaste.io.reading import read_pairs
from foretaste.io.table import NoRowsError
from foretaste.models.base import Model
from foretaste.progress import track
from foretaste.queries.predict import DEFAULT_LEVEL
from foretaste.queries.recommend import ListRequest, recommendations
from foretaste.queries.search import find_items
from foretaste.recommender import Recommender


def predict(
    model: Model, pairs: Any, *, level: float = DEFAULT_LEVEL, **settings: Any
) -> Iterator[pl.DataFrame]:
    """`predict_frame`'s table for files or a Dask DataFrame, a part at a time and in order.

    `settings` say how to read the pairs.
    """
    check_share("level", level)
    workers = Workers()
    held, (_, parts) = _send(workers, model), find_parts(workers, pairs, "pairs")
    tasks = (workers.run(_predict, held, p, level, settings) for p in track(parts, "Predicting"))
    return _alike(table for table in workers.in_order(tasks) if table is not None)


def predict_lazily(model: Model, pairs: Any, level: float) -> Any:
    """A Dask DataFrame of predictions for one of pairs."""
    held, sample = _send(Workers(), model), pairs.head(1, npartitions=-1)
    like = model.predict_frame(sample).to_pandas().set_axis(sample.index)[:0]
    return pairs.map_partitions(_predict_partition, held, level, like, meta=like)


def recommend_all(
    model: Recommender,
    n: int = 10,
    *,
    ratings: Any = None,
    by: str = "relevance",
    allow: Any = None,
    deny: Any = None,
    min_ratings: int = 1,
    where: Any = None,
    novelty: float = 0,
    diversity: float = 0,
    seen: bool = False,
    reasons: int = 0,
    **settings: Any,
) -> Iterator[pl.DataFrame]:
    """`recommend`'s table for every user, in blocks and in order.

    `ratings` say who rated what, for a model that does not hold its own: files or a Dask
    DataFrame, to be read with `settings`.
    """
    workers, fitted = Workers(), model.fitted
    request = ListRequest.of(
        fitted, n, by, allow, deny, min_ratings, where, novelty, diversity, seen, reasons
    )
    held = _send(workers, model, ranks=by == "relevance")
    asked, size = workers.hold(request), request.users_at_once
    if ratings is None and not fitted.data.is_held:
        raise ForetasteError(
            "This model does not hold its ratings, and a list must leave out what the user has "
            "rated. Give them with ",
            Setting("ratings"),
            ".",
        )

    def tasks() -> Iterator[Future]:
        for at, first, last in track(spans, "Recommending"):
            users = np.arange(first, last, dtype=np.int32)
            if ratings is None:
                history: Any = fitted.histories(users, "Recommending")
            else:
                history = workers.run(
                    take_rows,
                    blocks[at],
                    times[at],
                    n_items,
                    users - cuts[at],
                    spread.column,
                    at=at,
                )
            yield workers.run(_recommend, held, asked, users, history)

    n_items = len(fitted.ids[ITEMS])
    cuts, blocks, times = [0, len(fitted.ids[USERS])], list[Future](), list[Future]()
    if ratings is not None:
        scale = settings.pop("scale", None) or fitted.data.scale
        if fitted.data.scale is None:
            spread = read_events(ratings, ids=fitted.ids, **settings)
        else:
            spread = read_ratings(ratings, ids=fitted.ids, scale=scale, **settings)
        (cuts, blocks), times = spread.by_user, spread.times
    spans = [
        (at, first, min(first + size, end))
        for at, (start, end) in enumerate(pairwise(cuts))
        for first in range(start, end, size)
    ]
    return workers.in_order(tasks())


def _send(workers: Workers, model: Recommender, ranks: bool = False) -> Future:
    if model.needs_ratings:
        raise ForetasteError(f"{model.spec} runs on one machine, since it needs all the ratings.")
    fitted = replace(model.fitted, learned_ranking=model.fitted.ranking if ranks else None)
    return workers.hold(model.holding(fitted.without_entries()))


def _predict(
    model: Model, part: SourcePart, level: float, settings: dict[str, Any]
) -> pl.DataFrame | None:
    try:
        pairs = read_pairs(part, **settings)
    except NoRowsError:
        return None
    return model.predict_frame(pairs.with_columns(find_items(model, pairs["item"])), level=level)


def _alike(tables: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """A part types its ids by itself, and the first one's types must hold the others' too."""
    schema = None
    for table in tables:
        schema = schema or table.schema
        if any(schema[name] != table.schema[name] == pl.String for name in ("user", "item")):
            raise ForetasteError(
                "The first part of the pairs has integer ids, and a later one has text. "
                "Put a part with text ids first, or predict them in separate runs."
            )
        yield table.cast(schema)


def _predict_partition(pairs: Any, model: Model, level: float, like: Any) -> Any:
    if not len(pairs):
        return like
    return model.predict_frame(pairs, level=level).to_pandas().set_axis(pairs.index)


def _recommend(
    model: Recommender, request: ListRequest, users: Any, history: Interactions
) -> pl.DataFrame:
    fitted = model.fitted
    audience = fitted.audience(Picks(fitted.ids[USERS], users), users, history)
    return to_frame(recommendations(fitted, audience, request))

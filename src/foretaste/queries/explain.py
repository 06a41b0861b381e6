"""A prediction as a table of parts that sum to it."""

from typing import Any

import numpy as np
import polars as pl

from foretaste.data.ids import UNKNOWN, plain_id
from foretaste.fitted.scorer import ITEMS, USERS, Part
from foretaste.fitted.state import Audience, Fitted
from foretaste.queries.predict import clipped, warn_of_unknown

ORDER = "mean", "user_bias", "item_bias", "rating", "prior", "remainder", "clipping"


def explanation(fitted: Fitted, audience: Audience, item: Any) -> pl.DataFrame:
    """Ids come as text, since the column holds those of users and of items."""
    users, items = audience.rows, fitted.ids[ITEMS].rows([item])
    warn_of_unknown(users, items, stacklevel=4)
    parts = audience.scorer.parts(int(users[0]), int(items[0]), audience.history)
    score = audience.scorer.score(users, items)[0]
    if cut := float((clipped(score, fitted.scale) - score)[0]):
        parts.append(Part("clipping", cut))
    parts.sort(key=lambda part: (ORDER.index(part.term), -abs(part.contribution)))

    def id_of(part: Part) -> str | None:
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

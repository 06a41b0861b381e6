"""The items most like some items, or the users most like a user."""

from typing import Any

import numpy as np

from foretaste.checks import check_whole, refuse
from foretaste.data.training import ITEMS, SIDE_NAMES, USERS
from foretaste.errors import ForetasteError
from foretaste.fitted import correlation
from foretaste.fitted.results import Columns, Picks
from foretaste.fitted.state import Audience, Fitted
from foretaste.fitted.top import blocks
from foretaste.kernels.heap import best_of
from foretaste.kernels.jit import Array
from foretaste.progress import track
from foretaste.queries.candidates import Candidates
from foretaste.queries.predict import is_one


def open_to(fitted: Fitted, audience: Audience | None, allow: Any, deny: Any, where: Any) -> Array:
    """A mask of the items that pass the filters, and that the audience of one has not had."""
    everything = np.ones(len(fitted.ids[ITEMS]), np.bool_)
    candidates = Candidates.of(fitted, everything, allow, deny, where)
    if audience is None:
        if not (candidates.allowed is candidates.denied is None):
            raise ForetasteError("Each user's own allow or deny needs a user.")
        return candidates.eligible
    excluded, is_open = candidates.excluded(audience, False), candidates.eligible.copy()
    if candidates.allowed is None:
        is_open[excluded.indices] = False
    else:
        is_open[:] = False
        is_open[candidates.own(audience, excluded).indices] = True
    return is_open


def similar_items(fitted: Fitted, item: Any, n: int, eligible: Array) -> Columns:
    """For one seed, for several by the mean of their similarities, or for each given `None`."""
    check_whole("n", n, 1)
    if item is None:
        return _for_every_item(fitted, n, eligible)
    seeds = {fitted.known_row(ITEMS, id) for id in ([item] if is_one(item) else item)}
    if not seeds:
        refuse("item", "an item, a list of items or None", item)
    return _like_all(fitted, ITEMS, sorted(seeds), n, eligible)


def similar_users(fitted: Fitted, user: Any, n: int) -> Columns:
    check_whole("n", n, 1)
    return _like_all(fitted, USERS, [fitted.known_row(USERS, user)], n, True)


def _like_all(
    fitted: Fitted, side: int, seeds: list[int], n: int, eligible: Array | bool
) -> Columns:
    scores = similarities(fitted, side, seeds[0]).astype(np.float64)
    for seed in seeds[1:]:
        scores += similarities(fitted, side, seed)
    scores[seeds] = 0
    best, values = _best(scores[None] / len(seeds), n, eligible)
    return _table(fitted, side, best[best >= 0], values[best >= 0])


def _for_every_item(fitted: Fitted, n: int, eligible: Array) -> Columns:
    pieces = []
    for seeds in track(blocks(np.arange(len(eligible)), 8 * len(eligible)), "Comparing items"):
        scores = np.array([similarities(fitted, ITEMS, seed) for seed in seeds.tolist()], float)
        scores[np.arange(len(seeds)), seeds] = 0
        best, values = _best(scores, n, eligible)
        found = best >= 0
        pieces.append((seeds.repeat(found.sum(axis=1)), best[found], values[found]))
    seeds, items, values = map(np.concatenate, zip(*pieces, strict=True))
    return {"seed": Picks(fitted.ids[ITEMS], seeds), **_table(fitted, ITEMS, items, values)}


def _best(scores: Array, n: int, eligible: Array | bool) -> tuple[Array, Array]:
    """A similarity of exactly 0 means that nothing links the two."""
    rows = np.arange(scores.shape[1], dtype=np.int32)
    return best_of(
        np.where(eligible & (scores != 0), rows, np.int32(-1)), scores, min(n, len(rows))
    )


def _table(fitted: Fitted, side: int, rows: Array, values: Array) -> Columns:
    ids = Picks(fitted.ids[side], rows)
    return {SIDE_NAMES[side]: ids, "similarity": values, **fitted.label_column(side, rows)}


def similarities(fitted: Fitted, side: int, row: int) -> Array:
    """A row's similarity to every row of its side.

    It is the scorer's own or else Pearson's. For a ranker, and for a row with no rating, it is the
    ranker's own or else the cosine of who had what.
    """
    model, counts = fitted.rating_model, fitted.data.counts.ratings[side]
    by_ratings = model is not None and (counts[row] > 0 or fitted.counts[side][row] == 0)
    if by_ratings:
        own = fitted.scorer.similarities(side, row, counts)
    else:
        ranking = fitted.ranking if side == ITEMS else None
        own = None if ranking is None else ranking.similarities(row)
    if own is not None:
        return own
    if (key := ("similar", side, by_ratings)) not in fitted.cache:
        data = fitted.held(f"Finding similar {SIDE_NAMES[side]}s")
        fitted.cache[key] = (
            correlation.pearson(data.ratings, side)
            if by_ratings
            else correlation.cosine(data.interactions, side)
        )
    return correlation.similarities_to(fitted.cache[key], np.array([row]))[0]

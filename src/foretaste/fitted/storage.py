"""What a model file holds, and the checks that it passes before any kernel sees it."""

import json
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
import polars as pl

from foretaste.data.attributes import Attributes
from foretaste.data.ids import Ids
from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS, USERS, BySide, Counts, TrainingData
from foretaste.errors import ForetasteError
from foretaste.fitted.archive import Archive, Damaged, require
from foretaste.fitted.predictor import HighRating, Predictor, ScorerLearner
from foretaste.fitted.ranking import RankerLearner
from foretaste.fitted.scorer import Scorer
from foretaste.fitted.state import Fitted
from foretaste.kernels.csr import indptr_from
from foretaste.kernels.jit import Array, f32

SIDES = "users", "items"
SCORER = "form"  # the section's name in the file


class RestoringModel(ScorerLearner, Protocol):
    def restore(self, archive: Archive, data: TrainingData) -> Scorer: ...


def store(fitted: Fitted, archive: Archive) -> None:
    archive.with_ratings &= fitted.data.is_held
    _store_data(fitted.data, archive)
    archive.put(learned=fitted.learned, ties_by_id=fitted.ties_by_id or None)
    if (model := fitted.rating_model) is not None:
        archive.section("high_rating").put(**model.high._asdict())
        model.scorer.store(archive.section(SCORER))
    if fitted.ranker is not None and fitted.ranking is not None:
        archive.put(ranker=fitted.ranker.name, ranker_settings=fitted.ranker.get_params())
        archive.put(unranked=fitted.unranked)
        fitted.ranking.store(archive.section("ranker"))


def restore(archive: Archive, model: RestoringModel | None, ranker: RankerLearner | None) -> Fitted:
    data, predictor = _data(archive), None
    if model is not None:
        require(data.scale is not None, "the scale is missing")
        section, high = archive.section("high_rating"), None
        if "threshold" in section:
            high = HighRating(section.number("threshold"), section.number("deviation", 1e-300))
        predictor = Predictor(model, model.restore(archive.section(SCORER), data), data, high)
    fitted = Fitted(
        data, predictor, ranker, None, _learned(archive), ties_by_id="ties_by_id" in archive
    )
    if ranker is not None:
        fitted.unranked = archive.fact("unranked", int)
        fitted.learned_ranking = ranker.restore(archive.section("ranker"), fitted.ranker_data())
    return fitted


def _store_data(data: TrainingData, archive: Archive) -> None:
    if data.scale is not None:
        archive.put(low=float(data.scale[0]), high=float(data.scale[1]))
    for side, name in enumerate(SIDES):
        section, (rated, had) = archive.section(name), (each[side] for each in data.counts)
        section.put(ids=_packed(data.ids[side].values), counts=rated)
        if not archive.with_ratings and (had != rated).any():
            section.put(interactions=had)
        if (table := data.attributes[side]) is not None:
            if side == USERS and not archive.with_ratings:
                table = replace(table, table=pl.DataFrame(), text=(), dates=())  # only for update
            store_attributes(table, section)
    if archive.with_ratings:
        _store_entries(data.ratings, archive.section("ratings"))
        if len(data.events):
            archive.section("events").put(counts=data.events.counts)
            _store_entries(data.events, archive.section("events"))


def store_attributes(attributes: Attributes, archive: Archive) -> None:
    facts, arrays = attributes.state()
    archive.put(attributes=facts)
    archive.section("attributes").put(**arrays)


def _store_entries(entries: Interactions, archive: Archive) -> None:
    items = entries.indices.astype(np.uint16) if entries.n_items <= 2**16 else entries.indices
    archive.put(items=items, values=entries.ratings, weights=entries.weights, order=entries.order)
    if (times := entries.times) is not None and len(times):
        first, offsets = int(times.min()), np.empty(len(times), np.uint32)
        if int(times.max()) - first < 2**32:
            times = np.subtract(times, first, out=offsets, casting="unsafe")
            archive.put(first_time=first)
        archive.put(times=times)


def _data(archive: Archive) -> TrainingData:
    sections = archive.section(SIDES[USERS]), archive.section(SIDES[ITEMS])
    ids = read_ids(sections[USERS], "ids"), read_ids(sections[ITEMS], "ids")
    scale = None
    if "low" in archive:
        scale = (low := archive.number("low")), archive.number("high", low)

    def counts(name: Callable[[Archive], str]) -> BySide:
        users, items = (
            _counts(section, name(section), len(own))
            for section, own in zip(sections, ids, strict=True)
        )
        return users, items

    rated = counts(lambda _: "counts")
    attributes = _attributes(sections[USERS]), _attributes(sections[ITEMS])
    data = TrainingData.blank(ids, scale, attributes=attributes)
    if "ratings.items" not in archive:
        had = counts(lambda section: "interactions" if "interactions" in section else "counts")
        return replace(data, kept_counts=Counts(rated, had))
    ratings = _entries(archive.section("ratings"), rated[USERS], len(ids[ITEMS]), scale or (0, 0))
    require((ratings.item_counts == rated[ITEMS]).all(), "items.counts does not match the ratings")
    events = data.events
    if "items" in (section := archive.section("events")):
        events = _entries(section, _counts(section, "counts", len(ids[USERS])), len(ids[ITEMS]))
    return replace(data, ratings=ratings, events=events)


def _counts(archive: Archive, name: str, n: int) -> Array:
    return archive.array(name, np.int64, n, least=0, below=2**32)


def _entries(
    archive: Archive, counts: Array, n_items: int, scale: tuple[float, float] | None = None
) -> Interactions:
    """Ratings on the given scale, or else events."""
    indptr, columns = indptr_from(counts), {}
    items = archive.array("items", (np.uint16, np.uint32), n := indptr[-1], below=n_items)
    # Kernels size their buffers on no user having an item twice.
    rising = np.ones(n, np.bool_)
    np.greater(items[1:], items[:-1], out=rising[:-1])
    rising[indptr[1:][counts > 0] - 1] = True
    require(rising.all(), "a user's items are out of order")
    if scale is not None:
        slack = 1e-6 * max(1, *map(abs, scale))  # ratings may have come as float32
        bounds = {"least": scale[0] - slack, "below": scale[1] + slack}
        columns["ratings"] = archive.array("values", (f32, np.float64), n, **bounds)
    if "weights" in archive:
        columns["weights"] = archive.array("weights", f32, n, least=0)
    if "order" in archive:
        columns["order"] = archive.array("order", np.float64, n)
    if "first_time" in archive:
        first = np.int64(archive.fact("first_time", int))
        columns["times"] = np.add(archive.array("times", np.uint32, n), first, dtype=np.int64)
    elif "times" in archive:
        columns["times"] = archive.array("times", np.int64, n)
    return Interactions(indptr, items.astype(np.uint32, copy=False), n_items, **columns)


def _attributes(archive: Archive) -> Attributes | None:
    if "attributes" not in archive:
        return None
    try:
        facts = archive.fact("attributes", dict)
        return Attributes.restore(facts, archive.section("attributes").all_arrays())
    except ForetasteError as error:
        raise Damaged(f"{archive.prefix}attributes cannot be read") from error


def _learned(archive: Archive) -> dict[str, Any]:
    learned = archive.fact("learned", dict)
    losses, chosen = learned.get("loss_history", []), learned.get("regularization", {})
    is_sound = type(losses) is list and {*map(type, losses)} <= {float} and type(chosen) is dict
    require(is_sound, "learned is of the wrong type")
    return learned


def _packed(values: Array) -> Array:
    """Integers as they are, and text as the bytes of a JSON list."""
    if values.dtype != object:
        return values
    return np.frombuffer(json.dumps(values.tolist(), separators=(",", ":")).encode(), np.uint8)


def read_text(archive: Archive, name: str) -> list[str]:
    try:
        text: Any = json.loads(archive.array(name, np.uint8, None).tobytes())
        "".join(text).encode()
    except ValueError, TypeError, RecursionError:
        text = None
    require(type(text) is list, f"{archive.prefix}{name} is not a list of text")
    return text


def read_ids(archive: Archive, name: str) -> Ids:
    values = archive.array(name, (np.int64, np.uint8), None)
    if values.dtype == np.int64:
        rising = bool((values[1:] > values[:-1]).all())
    else:
        text = read_text(archive, name)
        rising, values = all(a < b for a, b in pairwise(text)), np.array(text, object)
    require(rising and len(values), f"{archive.prefix}{name} is empty or out of order")
    return Ids(values)

"""What a model file holds, and the checks that it passes before any kernel sees it."""

import json
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from foretaste.data.ids import Ids
from foretaste.fitted.archive import Archive, require
from foretaste.fitted.labels import Labels
from foretaste.fitted.scorer import ITEMS, USERS, Scorer
from foretaste.fitted.state import Fitted
from foretaste.kernels.csr import CSR, count_keys, indptr_from
from foretaste.kernels.jit import Array
from foretaste.rankers.pure_svd import MOST_RANK, Relevance

SIDES = "users", "items"

RestoreScorer = Callable[[Archive, tuple[int, int], CSR | None], Scorer]


def store(fitted: Fitted, archive: Archive, with_ratings: bool) -> None:
    archive.put(low=float(fitted.scale[0]), high=float(fitted.scale[1]), learned=fitted.learned)
    for side, name in enumerate(SIDES):
        section = archive.section(name)
        section.put(ids=_packed(fitted.ids[side].values), counts=fitted.counts[side])
        if (labels := fitted.labels[side]) is not None:
            section.put(label_ids=_packed(labels.ids.values), labels=_packed(labels.text))
    if with_ratings and fitted.ratings is not None:
        _, items, values = fitted.ratings
        narrow = items.astype(np.uint16) if len(fitted.ids[ITEMS]) <= 2**16 else items
        archive.section("ratings").put(items=narrow, values=values)
    if fitted.relevance is not None:
        fitted.relevance.store(archive.section("relevance"))
    fitted.scorer.store(archive.section("form"))


def restore(archive: Archive, restore_scorer: RestoreScorer) -> Fitted:
    sections = [archive.section(name) for name in SIDES]
    users, items = (_ids(section, "ids") for section in sections)
    user_counts, item_counts = (
        section.array("counts", np.int64, len(own), least=0, below=2**32)
        for section, own in zip(sections, (users, items), strict=True)
    )
    low = archive.number("low")
    scale = low, archive.number("high", low)
    ratings = relevance = None
    if "ratings.items" in archive:
        ratings = _ratings(archive.section("ratings"), user_counts, item_counts, scale)
    if "relevance.basis" in archive:
        relevance = Relevance.restore(archive.section("relevance"), item_counts)
        require(0 < relevance.basis.shape[1] <= MOST_RANK, "relevance.basis has the wrong shape")
    return Fitted(
        ids=(users, items),
        scale=scale,
        scorer=restore_scorer(archive.section("form"), (len(users), len(items)), ratings),
        counts=(user_counts, item_counts),
        ratings=ratings,
        learned=_learned(archive),
        labels=(_labels(sections[USERS]), _labels(sections[ITEMS])),
        built_relevance=relevance,
    )


def _learned(archive: Archive) -> dict[str, Any]:
    learned = archive.fact("learned", dict)
    losses, chosen = learned.get("loss_history", []), learned.get("regularization", {})
    is_sound = type(losses) is list and {*map(type, losses)} <= {float} and type(chosen) is dict
    require(is_sound, "learned is of the wrong type")
    return learned


def _ratings(
    archive: Archive, user_counts: Array, item_counts: Array, scale: tuple[float, float]
) -> CSR:
    starts, n_items = indptr_from(user_counts), len(item_counts)
    slack = 1e-6 * max(1, *map(abs, scale))  # ratings may have come as float32
    items = archive.array("items", (np.uint16, np.uint32), starts[-1], below=n_items)
    values = archive.array(
        "values",
        (np.float32, np.float64),
        starts[-1],
        least=scale[0] - slack,
        below=scale[1] + slack,
    )
    # Kernels size their buffers on no user rating an item twice.
    rising = np.ones(len(items), np.bool_)
    np.greater(items[1:], items[:-1], out=rising[:-1])
    rising[starts[1:][user_counts > 0] - 1] = True
    require(rising.all(), "a user's ratings are out of order")
    items = items.astype(np.uint32, copy=False)
    counted = count_keys(items, n_items)
    require((counted == item_counts).all(), "items.counts does not match the ratings")
    return CSR(starts, items, values)


def _packed(values: Array) -> Array:
    """Integers as they are, and text as the bytes of a JSON list."""
    if values.dtype != object:
        return values
    return np.frombuffer(json.dumps(values.tolist(), separators=(",", ":")).encode(), np.uint8)


def _text(archive: Archive, name: str) -> list[str]:
    try:
        text: Any = json.loads(archive.array(name, np.uint8, None).tobytes())
        "".join(text).encode()
    except (ValueError, TypeError, RecursionError):
        text = None
    require(type(text) is list, f"{archive.prefix}{name} is not a list of text")
    return text


def _ids(archive: Archive, name: str) -> Ids:
    values = archive.array(name, (np.int64, np.uint8), None)
    if values.dtype == np.int64:
        rising = bool((values[1:] > values[:-1]).all())
    else:
        text = _text(archive, name)
        rising, values = all(a < b for a, b in pairwise(text)), np.array(text, object)
    require(rising and len(values), f"{archive.prefix}{name} is empty or out of order")
    return Ids(values)


def _labels(archive: Archive) -> Labels | None:
    if "labels" not in archive:
        return None
    ids, text = _ids(archive, "label_ids"), _text(archive, "labels")
    require(len(ids) == len(text), "labels and their ids differ in number")
    return Labels(ids, np.array(text, object))

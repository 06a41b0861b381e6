"""`Blend`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from foretaste.checks import check_seed
from foretaste.data.interactions import Interactions
from foretaste.fitted.archive import Archive
from foretaste.fitted.ranking import RankerData
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.signals import ALIGNMENT
from foretaste.progress import track
from foretaste.rankers.base import Ranker
from foretaste.rankers.blend.cold import described, with_cold_items
from foretaste.rankers.blend.content import Content
from foretaste.rankers.blend.fitted import FittedBlend
from foretaste.rankers.blend.holdout import hold_out, shortest_usual
from foretaste.rankers.blend.present import Present
from foretaste.rankers.blend.signals import RECENCY, SIGNALS, RatingMoments, Signal
from foretaste.rankers.blend.storage import restore_blend
from foretaste.rankers.blend.tables import (
    LINKED,
    Tables,
    Vectors,
    names_in,
    prior_names,
    rounded,
    stacked,
)
from foretaste.rankers.blend.weights import Weighed, Weights
from foretaste.rankers.catalogue import Catalogue
from foretaste.rankers.history import with_steps
lazy from foretaste.rankers.blend.learning import FINE_POWER, Learner, fine_rank, has_dense_head
lazy from foretaste.rankers.blend.weighing import weigh

FEWEST_TO_WEIGH = 2000  # entries; fewer would hardly move the weights from their defaults
# Updates keep the weights until the data has grown by this factor. On cuts of four training sets,
# that moved nDCG about as much as another seed does, and a factor of 1.25 cost 1 to 6% on three.
MOST_GROWTH = 1.1
# What a held-out entry counts for if it is not a high rating. A rating model goes on to favour
# high ratings by itself, so inside one the blend mostly learns what is picked at all.
LOW_GAIN, LOW_GAIN_INSIDE_A_MODEL, EVENT_GAIN = 0.1, 0.75, 0.25


@dataclass(kw_only=True, eq=False, repr=False)
class Blend(Ranker):
    """score(u, i) = softmax over i of Σₖ aₖ fₖ(u, i) + bₖ g(fₖ(u, i)), where g is concave.

    The signals fₖ are cheap rankers: item-to-item regressions, a random walk, an SVD, popularity
    and, where the data has them, order, recency, the ratings' values and attributes. The weights a
    and b depend on the history's length, and are learned on a slice of the training data that is
    held out to mimic the future.

    Args:
        seed: Chooses that slice.
    """

    name = "blend"
    uses_attributes = True

    seed: int = 0

    def _check(self) -> None:
        check_seed(self.seed)

    def learn(self, data: RankerData) -> FittedBlend:
        entries = _informative(data.interactions)
        catalogue = Catalogue.most_had(entries.item_counts).padded(ALIGNMENT)
        content = likeness = None
        if data.item_attributes is not None and data.item_table is not None:
            table = described(data.item_table, catalogue)
            if content := Content.learn(data.item_attributes, table):
                likeness = Vectors.of(content.describe(table)[0])
        signals = _signals_for(entries, content is not None)
        learn = partial(_tables, signals, catalogue, likeness, fine_rank(entries))
        weighed = data.carried
        if not _still_holds(weighed, signals, entries):
            low_gain = LOW_GAIN if data.preferences is None else LOW_GAIN_INSIDE_A_MODEL
            weighed = self._weighed(entries, signals, learn, low_gain)
        tables = learn(entries, "Learning what goes with what")
        if content is not None and data.item_table is not None:
            tables, content = with_cold_items(tables, content, data.item_table)
        return FittedBlend(tables, weighed, content, Present.of(entries), data)

    def restore(self, archive: Archive, data: RankerData) -> FittedBlend:
        return FittedBlend(*restore_blend(archive, data), data)

    def _weighed(
        self,
        entries: Interactions,
        signals: list[Signal],
        learn: Callable[[Interactions, str], Tables],
        low_gain: float,
    ) -> Weighed:
        typical = np.log(entries.counts[entries.counts > 0]).mean() if len(entries) else 0
        shortest = shortest_usual(entries)
        weights = Weights.assumed(signals, entries.order is not None, float(typical), shortest)
        if len(entries) < FEWEST_TO_WEIGH:
            return Weighed(weights, signals, 0, 0)
        holdout = hold_out(entries, shortest, np.random.default_rng(self.seed))
        gains = partial(_gains, high=_high_rating(entries), low_gain=low_gain)
        weights = weigh(learn(holdout.rest, "Weighing signals"), holdout, weights, gains)
        return Weighed(weights, signals, len(entries), len(holdout.usual.hits))


def _still_holds(weighed: Weighed | None, signals: list[Signal], entries: Interactions) -> bool:
    if weighed is None or weighed.signals != signals:
        return False
    return len(entries) <= MOST_GROWTH * weighed.entries


def _informative(entries: Interactions) -> Interactions:
    """Without the columns that tell no entries apart, and with the order of time resolved."""
    flat: dict[str, Any] = {
        name: None
        for name, column in entries.columns.items()
        if not len(column) or not np.fmin.reduce(column) < np.fmax.reduce(column)
    }
    entries = replace(entries, **flat)
    return entries if entries.times is None and entries.order is None else with_steps(entries)


def _signals_for(entries: Interactions, has_attributes: bool) -> list[Signal]:
    is_dense, is_ordered = has_dense_head(entries.item_counts), entries.order is not None
    has_ratings, has_weights = entries.ratings is not None, entries.weights is not None
    available = dict.fromkeys([*RECENCY, "next", "later", "earlier"], is_ordered) | {
        "ease": is_dense,
        "fine svd": fine_rank(entries) > 0,
        "sequence": is_dense,
        "weighted": has_weights,
        "repeated": has_weights,
        "liking": has_ratings,
        "well rated": has_ratings,
        "rated": entries.ratings is not None and np.isnan(entries.ratings).any(),
        "popular lately": entries.times is not None,
        "popular now": entries.times is not None,
        "attributes": has_attributes,
    }
    return [s for s in SIGNALS if available.get(s.table, True) and available.get(s.profile, True)]


def _tables(
    signals: list[Signal],
    catalogue: Catalogue,
    likeness: Vectors | None,
    fine_factors: int,
    entries: Interactions,
    description: str,
) -> Tables:
    learner = Learner(catalogue.narrowed(entries))
    links = [rounded(learner.links(name)) for name in track(names_in(signals, LINKED), description)]
    vectors = {"svd": learner.svd()}
    if fine_factors:
        vectors["fine svd"] = learner.svd(fine_factors, FINE_POWER)
    if likeness is not None:
        vectors["attributes"] = likeness
    priors = {name: learner.prior(name).astype(f32) for name in prior_names(signals)}
    ratings, moments = entries.rated().ratings, RatingMoments()
    if ratings is not None and len(ratings):
        moments = RatingMoments(float(ratings.mean(dtype=float)), float(ratings.std()) or 1.0)
    return Tables(signals, catalogue, len(catalogue), stacked(links), vectors, priors, moments)


def _high_rating(entries: Interactions) -> float:
    """Where the top quarter of the scale starts or, if few ratings reach that, of the ratings."""
    if entries.ratings is None:
        return 0.0
    low, upper, high = np.nanquantile(entries.ratings[:: len(entries) // 10**6 + 1], [0, 0.75, 1])
    return float(min(low + 0.75 * (high - low), max(upper, np.nextafter(low, high))))


def _gains(hits: Interactions, high: float, low_gain: float) -> Array:
    gains = np.ones(len(hits), f32) if hits.weights is None else hits.weights.copy()
    if hits.ratings is not None:
        gains[hits.ratings < high] *= low_gain
        gains[np.isnan(hits.ratings)] *= EVENT_GAIN
    return gains

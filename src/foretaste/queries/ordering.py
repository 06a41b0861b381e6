"""The score that orders a list: the best items by it, and its value for any pair."""

from typing import NamedTuple

import numpy as np

from foretaste.checks import check_choice, check_unit
from foretaste.data.ids import UNKNOWN
from foretaste.data.training import ITEMS
from foretaste.fitted.predictor import Raters, expected
from foretaste.fitted.ranking import FittedRanker, People
from foretaste.fitted.state import Audience, Fitted
from foretaste.fitted.top import Lists, top_by_rescoring
from foretaste.kernels.answers import scale_down
from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array

# Novelty divides a score by popularity to a power. The power 1 leaves how much likelier this person
# is to want the item than others are. Popularity levels off below the median count, or below the
# least here, where a lift is mostly chance. Both were chosen on ml-latest-small, so that full
# strength doubles the items reached and does not fill the lists with those that one user had.
NOVELTY_POWER, LEAST_TYPICAL_COUNT = 1.5, 6


class Ordering(NamedTuple):
    by: str
    scales: Array | None = None  # novelty: each item's factor, at most 1

    @classmethod
    def of(cls, fitted: Fitted, by: str, novelty: float) -> Ordering:
        check_choice("by", by, ("relevance", "rating"))
        check_unit("novelty", novelty)
        if not novelty:
            return cls(by)
        if "log popularity" not in fitted.cache:
            counts = fitted.counts[ITEMS]
            typical = max(np.median(counts[fitted.had_items]), LEAST_TYPICAL_COUNT)
            fitted.cache["log popularity"] = np.log(np.hypot(1, counts / typical))
        return cls(by, np.exp(-NOVELTY_POWER * float(novelty) * fitted.cache["log popularity"]))

    def ranking(self, fitted: Fitted) -> FittedRanker | None:
        """`None` if the order is by rating, as it is for a model with no ranker."""
        return fitted.ranking if self.by == "relevance" else None

    def top(
        self, fitted: Fitted, audience: Audience, eligible: Array, excluded: CSR, n: int
    ) -> Lists:
        raters, ranking = audience.raters, self.ranking(fitted)
        if ranking is None:
            return self._by_rating(fitted, _raters(fitted, audience), eligible, excluded, n)
        if raters is None or ranking.uses_preferences:
            return self._by_ranker(ranking, audience.people, eligible, excluded, n)
        return self._by_ranker_and_rating(ranking, audience.people, raters, eligible, excluded, n)

    def score(self, fitted: Fitted, audience: Audience, persons: Array, items: Array) -> Array:
        """What `top` would give int32 pairs, which come sorted by person. By rating, an item may
        be unknown."""
        raters, ranking = audience.raters, self.ranking(fitted)
        if ranking is None:
            _, scorer, rows = _raters(fitted, audience)
            scores = scorer.score_at(users := rows[persons], items, None)[0]
            return expected(scorer, users, items, scores) + self._shifts(fitted, items)
        scores = np.asarray(ranking.score(audience.people, persons, items), np.float64)
        if self.scales is not None:
            scores = _scaled(scores, self.scales[items])
        if raters is None or ranking.uses_preferences:
            return scores
        return _scaled(scores, raters.chance_high(persons, items))

    def _by_ranker(
        self, ranking: FittedRanker, people: People, eligible: Array, excluded: CSR, n: int
    ) -> Lists:
        if self.scales is None:
            return ranking.top(people, eligible, excluded, n)
        return ranking.top_scaled(people, eligible, excluded, n, self.scales)

    def _by_rating(
        self, fitted: Fitted, raters: Raters, eligible: Array, excluded: CSR, n: int
    ) -> Lists:
        """Of two items with one score, that with more ratings comes first."""
        (_, scorer, users), order = raters, fitted.tie_order
        if self.scales is None and (scorer.likelihood is None or scorer.likelihood.is_identity):
            return scorer.top(users, eligible, excluded, n, order)
        likelihood = scorer.likelihood or fitted.predictor.stand_in

        def shortlist(some: Array | None, depth: int) -> tuple[Array, Array, Array]:
            rows, barred = (users, excluded) if some is None else (users[some], excluded.take(some))
            items, scores = scorer.top(rows, eligible, barred, depth, order)
            scores[items == UNKNOWN] = 0
            ceilings = likelihood.mean_ceiling(rows, scores[:, -1].copy())
            means = likelihood.mean(rows.repeat(depth), items.ravel(), scores.ravel())
            return items, means.reshape(items.shape) + self._shifts(fitted, items), ceilings

        return top_by_rescoring(shortlist, len(eligible), n, _first_depth(n))

    def _shifts(self, fitted: Fitted, items: Array) -> Array | float:
        """Ratings have no natural zero, so novelty subtracts from them, in units of their error."""
        if self.scales is None:
            return 0.0
        shifts = np.log(self.scales[items]) * (items != UNKNOWN)
        return fitted.predictor.high.deviation / 4 * shifts

    def _by_ranker_and_rating(
        self,
        ranking: FittedRanker,
        people: People,
        raters: Raters,
        eligible: Array,
        excluded: CSR,
        n: int,
    ) -> Lists:
        """The ranker's score, scaled down by the chance of a high rating, bounds the result."""
        if ranking.scans and self.scales is None and (weighting := raters.weighting()):
            return ranking.top_weighted(people, eligible, excluded, n, weighting)

        def shortlist(some: Array | None, depth: int) -> tuple[Array, Array, Array]:
            if some is None:
                asked, rows, barred = people, raters.rows, excluded
            else:
                asked, rows, barred = people.take(some), raters.rows[some], excluded.take(some)
            items, scores = self._by_ranker(ranking, asked, eligible, barred, depth)
            chances = raters.chance_high_of_rows(rows.repeat(depth), items.ravel())
            return items, _scaled(scores.ravel(), chances).reshape(items.shape), scores[:, -1]

        depth = _first_depth(n)
        # A filter often leaves items that the person is unlikely to rate highly, which takes a
        # deeper shortlist. For one person, that costs less than asking the ranker again.
        if len(people.rows) == 1 and 2 * (n_open := np.count_nonzero(eligible)) < len(eligible):
            depth = max(min(16 * depth, int(n_open) + 1), n)
        return top_by_rescoring(shortlist, len(eligible), n, depth)


def places(fitted: Fitted, persons: Array, items: Array, scores: Array) -> tuple[Array, Array]:
    """The order of pairs by person, score and evidence, and each one's place from 0, in it."""
    evidence = np.where(items == UNKNOWN, -1, fitted.evidence[items])
    order = np.lexsort((items, -evidence, -scores, persons))
    firsts = np.searchsorted(persons[order], persons[order])
    return order, np.arange(len(order)) - firsts


def _raters(fitted: Fitted, audience: Audience) -> Raters:
    return audience.raters or fitted.predictor.raters(audience.rows)


def _scaled(scores: Array, factors: Array) -> Array:
    """In the place of the factors."""
    scale_down(scores, factors)
    return factors


def _first_depth(n: int) -> int:
    """This decides only the speed. It was the quickest on ml-1m under a blend."""
    return 6 * n + 10

"""The fitted form of both kNN models. It is written for items; for users, swap the two words."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from foretaste.fitted.archive import Archive
from foretaste.fitted.factor_scorer import FactorScorer
from foretaste.fitted.scorer import ITEMS, USERS, Part, Revision, Scorer
from foretaste.kernels import similarity as measures
from foretaste.kernels.csr import CSR, transpose
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.neighbours import (
    NEGLIGIBLE,
    Ballot,
    Stored,
    chosen_neighbours,
    weighted_votes,
)
from foretaste.kernels.screening import vote_bounds
from foretaste.kernels.similarity import Comparison, similarity_rows
from foretaste.progress import track

MEASURES = {
    "pearson": measures.PRODUCT,
    "pearson-overlap": measures.PEARSON,
    "cosine": measures.COSINE,
    "msd": measures.MSD,
}
NOTHING_STORED = Stored(np.empty(0, np.int32), np.empty((0, 0), f32))
# Measures over common raters give 1 to a pair with one or two. Lists of similar items shrink them.
LISTING_SHRINKAGE = 25.0
TARGETS_PER_STEP = 2000
FEWEST_TO_SCREEN = 16  # users; for fewer, laying out the similarities costs more than it saves


class Rules(NamedTuple):
    side: int
    k: int = 40
    similarity: str = "pearson"
    centering: str = "none"
    negatives: str = "drop"
    shrinkage: float = 0
    min_overlap: int = 1
    memory: int = 0


@dataclass(eq=False)
class KNNScorer(Scorer):
    rules: Rules
    baseline: FactorScorer
    ratings: CSR
    comparison: Comparison
    ballot: Ballot
    means: Array  # of the items that vote
    target_means: Array
    stored: Stored | None = None  # filled by a fit, or else once enough has been asked
    pairs_asked: int = 0

    @classmethod
    def of(cls, rules: Rules, baseline: FactorScorer, by_user: CSR) -> Self:
        n_items = len(baseline.sides[ITEMS].embeddings.bias) - 1
        compared, votes, means = _deviations(rules, baseline, by_user, n_items)
        if rules.side == ITEMS:
            targets, by_rater = transpose(compared, n_items), compared
        else:
            targets, by_rater = compared, transpose(compared, n_items)
            votes = transpose(votes, n_items)
        measure = MEASURES[rules.similarity]
        if measure == measures.PEARSON and rules.centering == "baseline":
            measure = measures.COSINE  # residuals are not centred again
        limits = float(rules.shrinkage), int(rules.min_overlap)
        comparison = Comparison(targets, by_rater, len(means), measure, *limits)
        ballot = Ballot(votes, int(rules.k), rules.negatives == "keep", True)
        return cls(rules, baseline, by_user, comparison, ballot, means, means)

    @property
    def form(self) -> FactorScorer:
        return self.baseline

    def store_similarities(self) -> Stored:
        """Keep as many rows as the budget holds, those of the most rated items first."""
        counts = self.comparison.targets.counts
        fitting = int(self.rules.memory // (4 * self.comparison.n))
        chosen = np.sort(np.argsort(-counts, kind="stable")[:fitting]).astype(np.int32)
        slots = np.full(len(counts), -1, np.int32)
        slots[chosen] = np.arange(len(chosen))
        self.stored = Stored(slots, similarity_rows(self.comparison, chosen))
        return self.stored

    def similarity_row(self, target: int, shrinkage: float = 0) -> Array:
        comparison = self.comparison._replace(shrinkage=max(self.comparison.shrinkage, shrinkage))
        return self.cleaned(similarity_rows(comparison, np.array([target], np.int32))[0])

    @staticmethod
    def cleaned(similarities: Array) -> Array:
        return np.where(np.abs(similarities) > NEGLIGIBLE, similarities.clip(-1, 1), f32(0))

    def score(self, users: Array, items: Array, times: Array | None = None) -> tuple[Array, Array]:
        scores = self.baseline.score(users, items)[0]
        known = np.flatnonzero((users >= 0) & (items >= 0))
        askers, targets = self._oriented(users[known], items[known])
        votes = self._votes(targets, askers)
        if self.rules.centering != "none":
            votes += (
                scores[known] if self.rules.centering == "baseline" else self.target_means[targets]
            )
        alone = np.isnan(votes)
        scores[known[~alone]] = votes[~alone]
        return scores, known[alone]

    def contenders(self, users: Array, is_open: Array, n: int) -> Array:
        """Narrow a mask of users by items to the pairs that may be among each user's n best."""
        n_items = is_open.shape[1]
        if len(users) < FEWEST_TO_SCREEN or self.ballot.negatives or users.min() < 0:
            return is_open
        askers, targets = self._oriented(users, np.arange(n_items, dtype=np.int32))
        stored = self._stored_for(is_open.size)
        bounds = vote_bounds(self.comparison, self.ballot, stored, targets, askers)
        bounds = bounds if self.rules.side == ITEMS else bounds.transpose(0, 2, 1)
        fallback = (self.baseline.mean + self.baseline.bias(USERS)[users, None]).astype(f32)
        fallback = fallback + self.baseline.bias(ITEMS)[:-1].astype(f32)
        if self.rules.centering == "baseline":
            bounds += fallback
        elif self.rules.centering == "mean":
            means = self.target_means[targets].astype(f32)
            bounds += means if self.rules.side == ITEMS else means[:, None]
        lower, upper = bounds
        np.copyto(bounds, fallback, where=np.isnan(lower))
        np.copyto(lower, -np.inf, where=~is_open)
        rounding = 1e-4 * (abs(self.baseline.mean) + 5 * self.baseline.spread)
        return is_open & (upper >= np.partition(lower, -n)[:, -n, None] - f32(rounding))

    def _stored_for(self, n_pairs: int) -> Stored:
        self.pairs_asked += n_pairs
        if self.stored is None and self.pairs_asked >= self.comparison.targets.n_rows:
            return self.store_similarities()
        return self.stored or NOTHING_STORED

    def _votes(self, targets: Array, askers: Array) -> Array:
        stored, n = self._stored_for(len(targets)), self.comparison.targets.n_rows
        steps = min(len(targets), n) // TARGETS_PER_STEP
        if steps < 4:
            return weighted_votes(self.comparison, self.ballot, stored, targets, askers)
        steps, votes = min(steps, 20), np.empty(len(targets))
        for step in track(range(steps), "Finding neighbours"):
            part = np.flatnonzero(targets % steps == step)
            votes[part] = weighted_votes(
                self.comparison, self.ballot, stored, targets[part], askers[part]
            )
        return votes

    def parts(self, user: int, item: int, history: CSR) -> list[Part]:
        parts = self.baseline.parts(user, item, history)
        if user < 0 or item < 0:
            return parts
        (asker, target), side = self._oriented(user, item), self.rules.side
        row = similarity_rows(self.comparison, np.array([target], np.int32))[0]
        weights, entries = chosen_neighbours(self.ballot, row, target, asker)
        weights, entries = weights[weights != 0].astype(np.float64), entries[weights != 0]
        if len(weights) == 0:
            return parts
        rows, votes = self.ballot.votes.indices[entries], self.ballot.votes.data[entries]
        if self.rules.centering == "none":
            parts = []
        elif self.rules.centering == "mean":
            own = parts[1 + side]._replace(
                contribution=self.target_means[target] - self.baseline.mean
            )
            parts = [parts[0], own]
        shares = weights * votes / np.abs(weights).sum()
        if side == ITEMS:
            given = history.data[np.searchsorted(history.indices, rows)]
        else:
            theirs = self.ratings.take(rows.astype(np.int64))
            given = theirs.data[theirs.indices == item]
        lines = zip(shares.tolist(), rows.tolist(), given.tolist(), weights.tolist(), strict=True)
        return parts + [Part("rating", share, side, *neighbour) for share, *neighbour in lines]

    def similarities(self, side: int, row: int, counts: Array) -> Array | None:
        if side != self.rules.side:
            return None
        return self.similarity_row(row, LISTING_SHRINKAGE * (self.rules.similarity != "pearson"))

    def newcomer(self, history: CSR) -> Self:
        baseline, n_items = self.baseline.newcomer(history), self.comparison.by_rater.n_rows
        if self.rules.side == ITEMS:
            votes = _centred(self.rules, baseline, history, self.means[history.indices])
            ballot = self.ballot._replace(votes=history.with_data(votes.astype(f32)))
            return replace(
                self, baseline=baseline, ballot=ballot, stored=self.stored or NOTHING_STORED
            )
        compared, _, means = _deviations(self.rules, baseline, history, n_items)
        return replace(
            self,
            baseline=baseline,
            comparison=self.comparison._replace(targets=compared),
            ballot=self.ballot._replace(skip_target=False),
            target_means=means,
            stored=None,
        )

    def revised(self, revision: Revision) -> Self:
        assert revision.after is not None
        return self.of(self.rules, self.baseline.revised(revision), revision.after)

    def store(self, archive: Archive) -> None:
        self.baseline.store(archive)

    def _oriented(self, users: Array | int, items: Array | int) -> tuple:
        """The askers and the targets."""
        return (users, items) if self.rules.side == ITEMS else (items, users)


def _deviations(
    rules: Rules, baseline: FactorScorer, by_user: CSR, n_items: int
) -> tuple[CSR, CSR, Array]:
    """By user: the values that are compared and those that vote. Then each target's mean."""
    targets = (by_user.owners() if rules.side == USERS else by_user.indices).astype(np.intp)
    n = by_user.n_rows if rules.side == USERS else n_items
    values = by_user.data.astype(np.float64)
    means = np.bincount(targets, values, n) / np.maximum(np.bincount(targets, minlength=n), 1)
    votes = _centred(rules, baseline, by_user, means[targets])
    compared = votes if rules.centering == "baseline" else values
    if rules.similarity == "pearson":
        if rules.centering != "baseline":
            compared = values - means[targets]
        norms = np.sqrt(np.bincount(targets, compared * compared, n))
        # What rounding leaves of a constant's deviations must not be scaled up.
        varies = norms > 1e-9 * (np.abs(means) + baseline.spread)
        compared = compared * np.divide(1, norms, out=np.zeros(n), where=varies)[targets]
    return by_user.with_data(compared.astype(f32)), by_user.with_data(votes.astype(f32)), means


def _centred(rules: Rules, baseline: FactorScorer, by_user: CSR, means: Array) -> Array:
    if rules.centering == "baseline":
        pairs = by_user.owners().view(np.int32), by_user.indices.view(np.int32)
        return by_user.data - baseline.score(*pairs)[0]
    return by_user.data - means if rules.centering == "mean" else by_user.data

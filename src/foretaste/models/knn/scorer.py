"""The scorer of both kNN models. It is written for items; for users, swap the two words."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS, USERS
from foretaste.fitted.archive import Archive
from foretaste.fitted.correlation import (
    means_of,
    oriented,
    similarities_to,
    targets_of,
    unit_length,
)
from foretaste.fitted.factor_scorer import FactorScorer
from foretaste.fitted.scorer import Revision, Scorer, Term
from foretaste.fitted.sql import Sql
from foretaste.fitted.top import blocks, open_items
from foretaste.kernels.csr import CSR, transpose
from foretaste.kernels.heap import best_of
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.neighbours import (
    Ballot,
    Stored,
    chosen_neighbours,
    weighted_votes,
)
from foretaste.kernels.similarity import (
    COSINE,
    MSD,
    PEARSON,
    PRODUCT,
    SimilarityInputs,
    similarity_rows,
)
from foretaste.kernels.vote_bounds import vote_bounds
from foretaste.models.knn.sql import knn_sql
from foretaste.progress import track

MEASURES = {
    "pearson": PRODUCT,
    "pearson-overlap": PEARSON,
    "cosine": COSINE,
    "msd": MSD,
}
NOTHING_STORED = Stored(np.empty(0, np.int32), np.empty((0, 0), f32))
# Measures over common raters give 1 to a pair with one or two. Lists of similar items shrink them.
LISTING_SHRINKAGE = 25.0
TARGETS_PER_STEP = 2000
MOST_REVERSED = 25_000_000  # similarities held at once for one asker
FEWEST_TO_PRUNE = 16  # users; for fewer, laying out the similarities costs more than it saves


class Rules(NamedTuple):
    side: int
    k: int
    similarity: str
    centering: str
    negatives: str
    shrinkage: float
    min_overlap: int
    memory: int


class Centres(NamedTuple):
    """Each item's mean, and the unit of its votes: its deviation for z-scores, and otherwise 1."""

    means: Array
    units: Array


@dataclass(eq=False)
class KNNScorer(Scorer):
    rules: Rules
    baseline: FactorScorer
    ratings: Interactions
    inputs: SimilarityInputs
    ballot: Ballot
    centres: Centres  # of the items that vote
    target_centres: Centres
    stored: Stored | None = None  # filled by a fit, or else once enough has been asked
    pairs_asked: int = 0

    @classmethod
    def of(cls, rules: Rules, baseline: FactorScorer, ratings: Interactions) -> Self:
        compared, votes, centres = _deviations(rules, baseline, ratings)
        if rules.side == USERS:
            votes = transpose(votes, ratings.n_items)
        measure = MEASURES[rules.similarity]
        if measure == PEARSON and rules.centering == "baseline":
            measure = COSINE  # residuals are not centred again
        inputs = oriented(compared, ratings.n_items, rules.side)._replace(
            measure=measure, shrinkage=float(rules.shrinkage), min_overlap=int(rules.min_overlap)
        )
        ballot = Ballot(votes, int(rules.k), rules.negatives == "keep", True)
        return cls(rules, baseline, ratings, inputs, ballot, centres, centres)

    @property
    def factorization(self) -> FactorScorer:
        return self.baseline

    def prepare(self) -> None:
        if self.stored is None:
            self.store_similarities()

    def store_similarities(self) -> Stored:
        """Keep as many rows as the budget holds, those of the most rated items first."""
        counts = self.inputs.targets.counts
        fitting = int(self.rules.memory // (4 * self.inputs.n))
        chosen = np.sort(np.argsort(-counts, kind="stable")[:fitting]).astype(np.int32)
        slots = np.full(len(counts), -1, np.int32)
        slots[chosen] = np.arange(len(chosen))
        self.stored = Stored(slots, similarity_rows(self.inputs, chosen))
        return self.stored

    def similarity_row(self, target: int, shrinkage: float = 0) -> Array:
        inputs = self.inputs._replace(shrinkage=max(self.inputs.shrinkage, shrinkage))
        return similarities_to(inputs, np.array([target]))[0]

    def score(self, users: Array, items: Array) -> Array:
        return self.score_at(users, items, None)[0]

    def score_at(self, users: Array, items: Array, times: Array | None) -> tuple[Array, Array]:
        scores = self.baseline.score(users, items)
        known = np.flatnonzero((users >= 0) & (items >= 0))
        askers, targets = self._oriented(users[known], items[known])
        votes = self._votes(targets, askers)
        if self.rules.centering == "baseline":
            votes += scores[known]
        elif self.rules.centering != "none":
            votes = self.target_centres.means[targets] + self.target_centres.units[targets] * votes
        alone = np.isnan(votes)
        scores[known[~alone]] = votes[~alone]
        return scores, known[alone]

    def top(
        self, users: Array, eligible: Array, excluded: CSR, n: int, order: Array
    ) -> tuple[Array, Array]:
        best, best_scores = np.empty((len(users), n), np.int32), np.empty((len(users), n))
        for block in blocks(np.arange(len(users)), len(eligible)):
            kept = self._pruned(users[block], open_items(eligible, excluded.take(block)), n)
            people, places = np.divmod(np.flatnonzero(kept.take(order, axis=1)), len(eligible))
            counts = np.bincount(people, minlength=len(block))
            filled = np.arange(counts.max()) < counts[:, None]
            candidates, scores = np.full(filled.shape, -1, np.int32), np.empty(filled.shape)
            candidates[filled] = order[places]
            scores[filled] = self.score(users[block][people], candidates[filled])
            best[block], best_scores[block] = best_of(candidates, scores, n)
        return best, best_scores

    def _pruned(self, users: Array, is_open: Array, n: int) -> Array:
        """Narrow a mask of users by items to the pairs that may be among each user's n best."""
        n_items = is_open.shape[1]
        if len(users) < FEWEST_TO_PRUNE or self.ballot.negatives or users.min() < 0:
            return is_open
        askers, targets = self._oriented(users, np.arange(n_items, dtype=np.int32))
        stored = self._stored_for(is_open.size)
        bounds = vote_bounds(self.inputs, self.ballot, stored, targets, askers)
        bounds = bounds if self.rules.side == ITEMS else bounds.transpose(0, 2, 1)
        fallback = (self.baseline.mean + self.baseline.bias(USERS)[users, None]).astype(f32)
        fallback = fallback + self.baseline.bias(ITEMS)[:-1].astype(f32)
        if self.rules.centering == "baseline":
            bounds += fallback
        elif self.rules.centering != "none":
            along = targets if self.rules.side == ITEMS else targets[:, None]
            if self.rules.centering == "z-score":
                bounds *= self.target_centres.units[along].astype(f32)
            bounds += self.target_centres.means[along].astype(f32)
        lower, upper = bounds
        np.copyto(bounds, fallback, where=np.isnan(lower))
        np.copyto(lower, -np.inf, where=~is_open)
        rounding = 1e-4 * (abs(self.baseline.mean) + 5 * self.baseline.spread)
        return is_open & (upper >= np.partition(lower, -n)[:, -n, None] - f32(rounding))

    def _stored_for(self, n_pairs: int) -> Stored:
        self.pairs_asked += n_pairs
        if self.stored is None and self.pairs_asked >= self.inputs.targets.n_rows:
            return self.store_similarities()
        return self.stored or NOTHING_STORED

    def _votes(self, targets: Array, askers: Array) -> Array:
        stored, n = self._stored_for(len(targets)), self.inputs.targets.n_rows
        if self._is_quicker_in_reverse(stored, targets, askers):
            return self._votes_in_reverse(stored, targets, int(askers[0]))
        steps = min(len(targets), n) // TARGETS_PER_STEP
        if steps < 4:
            return weighted_votes(self.inputs, self.ballot, stored, targets, askers)
        steps, votes = min(steps, 20), np.empty(len(targets))
        for step in track(range(steps), "Finding neighbours"):
            part = np.flatnonzero(targets % steps == step)
            votes[part] = weighted_votes(
                self.inputs, self.ballot, stored, targets[part], askers[part]
            )
        return votes

    def _is_quicker_in_reverse(self, stored: Stored, targets: Array, askers: Array) -> bool:
        """Whether one asker's own rows take less computing than those of the targets."""
        if len(targets) < 2 or not self.ballot.skip_target or (askers != askers[0]).any():
            return False
        own, work = self.ballot.votes.take(askers[:1]).indices, self.inputs.targets.counts
        if len(stored.slots):
            work *= stored.slots < 0
        fits = 0 < len(own) * self.inputs.n <= MOST_REVERSED
        return bool(fits and 2 * work[own].sum() < work[targets].sum())

    def _votes_in_reverse(self, stored: Stored, targets: Array, asker: int) -> Array:
        """Similarity is symmetric, so the rows of the asker's items hold all that is needed."""
        own = self.ballot.votes.take(np.array([asker]))
        items = own.indices.view(np.int32)
        slots = stored.slots[items] if len(stored.slots) else np.full(len(items), -1)
        rows = np.empty((len(items), self.inputs.n), f32)
        rows[slots < 0] = similarity_rows(self.inputs, items[slots < 0])
        if slots.max() >= 0:
            rows[slots >= 0] = stored.rows[slots[slots >= 0]]
        places = np.arange(len(items), dtype=np.uint32)
        rows[places, items] = -2  # below any similarity, so that no item is its own neighbour
        ballot = self.ballot._replace(votes=own._replace(indices=places), skip_target=False)
        by_target = Stored(np.arange(self.inputs.n, dtype=np.int32), np.ascontiguousarray(rows.T))
        return weighted_votes(self.inputs, ballot, by_target, targets, np.zeros_like(targets))

    def terms(self, user: int, item: int, history: Interactions) -> list[Term]:
        terms = self.baseline.terms(user, item, history)
        if user < 0 or item < 0:
            return terms
        (asker, target), side = self._oriented(user, item), self.rules.side
        row = similarity_rows(self.inputs, np.array([target], np.int32))[0]
        weights, entries = chosen_neighbours(self.ballot, row, target, asker)
        weights, entries = weights[weights != 0].astype(np.float64), entries[weights != 0]
        if len(weights) == 0:
            return terms
        rows, votes = self.ballot.votes.indices[entries], self.ballot.votes.data[entries]
        if self.rules.centering == "none":
            terms = []
        elif self.rules.centering != "baseline":
            own = terms[1 + side]._replace(
                contribution=self.target_centres.means[target] - self.baseline.mean
            )
            terms = [terms[0], own]
        shares = self.target_centres.units[target] * weights * votes / np.abs(weights).sum()
        theirs = history if side == ITEMS else self.ratings.take(rows.astype(np.int64))
        assert theirs.ratings is not None
        places = np.searchsorted(theirs.indices, rows) if side == ITEMS else theirs.indices == item
        given = theirs.ratings[places]
        lines = zip(shares.tolist(), rows.tolist(), given.tolist(), weights.tolist(), strict=True)
        return terms + [Term("rating", share, side, *neighbour) for share, *neighbour in lines]

    def similarities(self, side: int, row: int, counts: Array) -> Array | None:
        if side != self.rules.side:
            return None
        return self.similarity_row(row, LISTING_SHRINKAGE * (self.rules.similarity != "pearson"))

    def fold_in(self, history: Interactions) -> Self:
        baseline, rated = self.baseline.fold_in(history), history.rated()
        if self.rules.side == ITEMS:
            votes = _centred(self.rules, baseline, rated, self.centres, rated.indices)
            ballot = self.ballot._replace(votes=rated.csr(votes.astype(f32)))
            return replace(
                self, baseline=baseline, ballot=ballot, stored=self.stored or NOTHING_STORED
            )
        compared, _, centres = _deviations(self.rules, baseline, rated)
        return replace(
            self,
            baseline=baseline,
            inputs=self.inputs._replace(targets=compared),
            ballot=self.ballot._replace(skip_target=False),
            target_centres=centres,
            stored=None,
        )

    def revised(self, revision: Revision) -> Self:
        return self.of(self.rules, self.baseline.revised(revision), revision.after.ratings)

    def sql(self, shape: tuple[int, int]) -> Sql:
        rules, columns = self.rules, {"mean": np.append(self.centres.means, self.baseline.mean)}
        if rules.centering == "z-score":
            columns["deviation"] = np.append(self.centres.units, self.baseline.spread)
        baseline = self.baseline.sql(shape)
        return knn_sql(baseline, rules.side, rules.centering, self.inputs, self.ballot, columns)

    def store(self, archive: Archive) -> None:
        self.baseline.store(archive)

    def _oriented(self, users: Array | int, items: Array | int) -> tuple:
        """The askers and the targets."""
        return (users, items) if self.rules.side == ITEMS else (items, users)


def _deviations(
    rules: Rules, baseline: FactorScorer, ratings: Interactions
) -> tuple[CSR, CSR, Centres]:
    """By user: the values that are compared and those that vote. Then the targets' centres."""
    assert ratings.ratings is not None
    targets, values = targets_of(ratings.csr(), rules.side), ratings.ratings.astype(np.float64)
    means = means_of(targets, values, ratings.shape[rules.side])
    centres, noise = Centres(means, np.ones(len(means))), 1e-9 * (np.abs(means) + baseline.spread)
    if rules.centering == "z-score":
        own = np.sqrt(means_of(targets, (values - means[targets]) ** 2, len(means)))
        # Equal ratings have no deviation of their own, so they take that of all ratings.
        centres = Centres(means, np.where(own > noise, own, baseline.spread))
    votes = _centred(rules, baseline, ratings, centres, targets)
    compared = votes if rules.centering == "baseline" else values
    if rules.similarity == "pearson":
        if rules.centering != "baseline":
            compared = values - means[targets]
        compared = unit_length(targets, compared, noise)
    return ratings.csr(compared.astype(f32)), ratings.csr(votes.astype(f32)), centres


def _centred(
    rules: Rules, baseline: FactorScorer, rows: Interactions, centres: Centres, targets: Array
) -> Array:
    assert rows.ratings is not None
    if rules.centering == "baseline":
        return rows.ratings - baseline.score(
            rows.users().view(np.int32), rows.indices.view(np.int32)
        )
    if rules.centering == "none":
        return rows.ratings
    centred = rows.ratings - centres.means[targets]
    return centred / centres.units[targets] if rules.centering == "z-score" else centred

"""Rows of a fitted model that are solved after the fit: those of new users, and updated ones."""

from typing import NamedTuple

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS, USERS, TrainingData
from foretaste.fitted.factor_scorer import Side
from foretaste.fitted.scorer import Revision
from foretaste.kernels.embeddings import Embeddings, Formula, row_spans, score_pairs
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.modes import Censored, find_modes, sites
from foretaste.kernels.products import product
from foretaste.kernels.simd import pad
from foretaste.kernels.sums import sum_vectors
from foretaste.kernels.threads import over_spans
from foretaste.models.bayes.link import Kept, Link, RatedRows
from foretaste.models.bayes.prior import RowPrior


class ModeFinder:
    """Finds rows' modes, with their partners fixed. Whitened, the prior is a standard normal."""

    def __init__(
        self, prior: RowPrior, means: Array, starts: Array, rated: Interactions, other: Embeddings
    ) -> None:
        self.root, self.means, self._white, self.rated = prior.root, means, starts, rated
        self.scores, self.evidence = _scores(self.rows, rated, other), np.zeros(len(means), f32)
        if len(rated) > len(other.bias):
            partners, self._places = other.factors, rated.indices
        else:
            partners, self._places = other.factors[rated.indices], np.arange(len(rated), dtype="u4")
        self._design = product(partners[:, : len(prior.turn) - 1], prior.turn[:-1])
        self._design += prior.turn[-1]

    def solve(self, seen: Censored) -> None:
        """From where the last solve ended."""
        spans = row_spans(self.rated.csr(), 60 + 3 * len(self.root))
        problem = self.rated.indptr, self._places, self._design, seen
        over_spans(find_modes, spans, *problem, self._white, self.scores, self.evidence)

    @property
    def rows(self) -> Array:
        return self.means + self._white[:, : len(self.root)] @ self.root


class Editor(NamedTuple):
    """Changes, in place, the parts of a scorer that nobody has been given yet."""

    sides: tuple[Side, Side]
    link: Link
    priors: tuple[RowPrior, RowPrior]

    def reset(self, side: int, is_reset: Array, data: TrainingData) -> None:
        """Put the marked rows at their prior means."""
        if len(rows := np.flatnonzero(is_reset)):
            self._set(side, rows, self.priors[side].means(_of(data.interactions, side, rows), rows))

    def solve_touched(self, revision: Revision) -> None:
        """Users who start afresh are solved first too, since the items' solves rest on them."""
        users, items = (rows.astype(np.int32) for rows in revision.touched)
        by_user, by_item = self._kept(revision, USERS, users), self._kept(revision, ITEMS, items)
        if len(fresh := users[by_user.is_fresh]):
            nothing = Kept.nothing(len(fresh), self.priors[USERS].root)
            self.solve(*_problem(revision.after, USERS, fresh), nothing)
        self.solve(*_problem(revision.after, ITEMS, items), by_item)
        self.solve(*_problem(revision.after, USERS, users), by_user)

    def solve(self, rows: RatedRows, had: Interactions, kept: Kept) -> None:
        prior, other = self.priors[rows.side], self.sides[1 - rows.side].embeddings
        means = prior.means(had, rows.owners) + kept.offsets
        found = ModeFinder(prior, means, kept.starts, rows.ratings, other)
        found.solve(seen := self.link.observed(rows))
        # On cuts of five training sets, a second round of this gained nothing.
        if self.link.fit_cuts(rows, seen, found.scores, kept.is_fresh):
            found.solve(seen)
        self.link.note(rows, found.scores, found.evidence, kept)
        self._set(rows.side, rows.owners, found.rows)

    def _kept(self, revision: Revision, side: int, owners: Array) -> Kept:
        """A stored row is a mean over the sampler's draws, and knows more than its mode would.

        So its prior mean is shifted until the row is the mode of its old ratings, and only what has
        changed can move it. A row whose ratings double or halve is solved afresh, cuts and all.
        """
        own, prior, variance = self.sides[side], self.priors[side], self.link.variances[side]
        before, after = (d.counts.ratings[side][owners] for d in (revision.before, revision.after))
        kept = Kept.nothing(len(owners), prior.root)
        if not (moves := (after < 2 * before) & (before < 2 * after)).any():
            return kept
        rows, had = _problem(revision.before, side, owners[moves])
        rated, other = rows.ratings, self.sides[1 - side].embeddings
        stored = np.column_stack([own.vectors[rows.owners], own.embeddings.bias[rows.owners]])
        slopes, curvatures = sites(self.link.observed(rows), _scores(stored, rated, other))
        pull, evidence = (np.add.reduceat(each, rated.indptr[:-1]) for each in (slopes, curvatures))
        # At a mode, the whitened row equals the gradient of the log likelihood.
        gradients = sum_vectors(rated.csr(), other.factors, slopes)[:, : own.factors]
        kept.starts[moves] = starts = product(np.column_stack([gradients, pull]), prior.turn)
        implied = stored - starts[:, : len(prior.root)] @ prior.root
        kept.is_fresh[moves], kept.offsets[moves] = False, implied - prior.means(had, rows.owners)
        kept.ratios[moves] = variance.values[rows.owners] / variance.after(evidence).clip(1e-30)
        return kept

    def _set(self, side: int, owners: Array, rows: Array) -> None:
        own = self.sides[side]
        own.vectors[owners], own.embeddings.bias[owners] = rows[:, :-1], rows[:, -1]


def _scores(rows: Array, rated: Interactions, other: Embeddings) -> Array:
    """Of each rating, given its row's (γ, β)."""
    pairs = rated.users().view(np.int32), rated.indices.view(np.int32)
    return score_pairs(*pairs, Formula(pad(rows[:, :-1]), rows[:, -1].copy(), *other)).astype(f32)


def _of(entries: Interactions, side: int, rows: Array) -> Interactions:
    return entries.take(rows) if side == USERS else entries.of_items(rows)


def _problem(data: TrainingData, side: int, owners: Array) -> tuple[RatedRows, Interactions]:
    """The rows' ratings, and all their partners."""
    rated = _of(data.ratings, side, owners)
    had = _of(data.interactions, side, owners) if len(data.events) else rated
    return RatedRows(side, owners, rated), had

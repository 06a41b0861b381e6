"""Rows of a fitted model that are solved after the fit: those of new users, and updated ones."""

from typing import NamedTuple

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS, USERS, TrainingData
from foretaste.fitted.factor_scorer import Side
from foretaste.fitted.scorer import Revision
from foretaste.kernels.embeddings import Embeddings, Formula, row_spans, score_pairs
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.modes import Censored, find_modes
from foretaste.kernels.products import product
from foretaste.kernels.simd import pad, padded
from foretaste.kernels.threads import over_spans
from foretaste.models.bayes.link import Kept, Link, RatedRows
from foretaste.models.bayes.prior import RowPrior


class ModeFinder:
    """Finds rows' modes, with their partners fixed. Whitened, the prior is a standard normal."""

    def __init__(self, means: Array, root: Array, rated: Interactions, other: Embeddings) -> None:
        self.means, self.root, self.rated = means, root, rated
        pairs, size = (rated.users().view(np.int32), rated.indices.view(np.int32)), root.shape[1]
        own = pad(means[:, :-1]), means[:, -1].copy()
        self.scores = score_pairs(*pairs, Formula(*own, *other)).astype(f32)
        self.evidence = np.zeros(len(means), f32)
        if len(rated) > len(other.bias):
            partners, self._places = other.factors, rated.indices
        else:
            partners, self._places = other.factors[rated.indices], np.arange(len(rated), dtype="u4")
        turn = np.zeros((size, padded(len(root))), f32)
        turn[:, : len(root)] = root.T
        self._design = product(partners[:, : size - 1], turn[:-1])
        self._design += turn[-1]
        self._white = np.zeros((len(means), turn.shape[1]), f32)

    def solve(self, seen: Censored) -> None:
        """From where the last solve ended."""
        self.seen, spans = seen, row_spans(self.rated.csr(), 60 + 3 * len(self.root))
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
        problems = []
        for side, rows in enumerate(revision.touched):
            owners = rows.astype(np.int32)
            problems.append(
                (*_problem(revision.after, side, owners), self._kept(revision, side, owners))
            )
        for side in USERS, ITEMS, USERS:
            self.solve(*problems[side])

    def solve(self, rows: RatedRows, had: Interactions, kept: Kept) -> None:
        found = self._modes(rows, had)
        # On cuts of five training sets, a second round of this gained nothing.
        if self.link.fit_cuts(rows, found.seen, found.scores, kept.is_fresh):
            found.solve(self.link.observed(rows))
        self.link.note(rows, found.scores, found.evidence, kept)
        self._set(rows.side, rows.owners, kept.offsets + found.rows)

    def _kept(self, revision: Revision, side: int, owners: Array) -> Kept:
        """A row moves by as much as its solve does, so it keeps what the sampler knew beyond that.

        A row whose ratings at least double is solved afresh, cuts and all.
        """
        own, variance = self.sides[side], self.link.variances[side]
        before, after = revision.before.counts.ratings[side], revision.after.counts.ratings[side]
        kept, moves = Kept.nothing(len(owners), own.factors), after[owners] < 2 * before[owners]
        if len(rows := owners[moves]):
            found = self._modes(*_problem(revision.before, side, rows))
            stored = np.column_stack([own.vectors[rows], own.embeddings.bias[rows]])
            kept.is_fresh[moves], kept.offsets[moves] = False, stored - found.rows
            kept.ratios[moves] = variance.values[rows] / variance.after(found.evidence).clip(1e-30)
        return kept

    def _modes(self, rows: RatedRows, had: Interactions) -> ModeFinder:
        prior, other = self.priors[rows.side], self.sides[1 - rows.side].embeddings
        finder = ModeFinder(prior.means(had, rows.owners), prior.root, rows.ratings, other)
        finder.solve(self.link.observed(rows))
        return finder

    def _set(self, side: int, owners: Array, rows: Array) -> None:
        own = self.sides[side]
        own.vectors[owners], own.embeddings.bias[owners] = rows[:, :-1], rows[:, -1]


def _of(entries: Interactions, side: int, rows: Array) -> Interactions:
    return entries.take(rows) if side == USERS else entries.of_items(rows)


def _problem(data: TrainingData, side: int, owners: Array) -> tuple[RatedRows, Interactions]:
    """The rows' ratings, and all their partners."""
    rated = _of(data.ratings, side, owners)
    had = _of(data.interactions, side, owners) if len(data.events) else rated
    return RatedRows(side, owners, rated), had

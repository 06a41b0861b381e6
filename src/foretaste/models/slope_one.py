"""Slope One: the user's mean, moved by how the item compares with those that the user rated."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from foretaste.checks import check_number
from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS, USERS, TrainingData
from foretaste.errors import ForetasteError
from foretaste.fitted.archive import Archive, require
from foretaste.fitted.factor_scorer import FactorScorer
from foretaste.fitted.priors import RidgePrior
from foretaste.fitted.scorer import Revision, Scorer, Term
from foretaste.fitted.sql import Sql
from foretaste.fitted.top import blocks, top_by_matrix
from foretaste.kernels.csr import CSR, transpose
from foretaste.kernels.deviations import (
    Deviations,
    all_mean_deviations,
    deviation_rows,
    mean_deviations,
)
from foretaste.kernels.jit import Array, f32
from foretaste.memory import check_memory
from foretaste.models.base import Model
from foretaste.models.bias import Bias
from foretaste.models.training import LocalTraining
from foretaste.progress import track

MOST_EXPORTED_ITEMS = 100_000

STEPS = """ compared AS (
  SELECT p."user", p.item, SUM(r.weight * d.deviation) / SUM(r.weight) AS deviation
  FROM (SELECT DISTINCT "user", item FROM pairs) p
  JOIN rated r ON r."user" = p."user"
  JOIN deviations d ON d.item = p.item AND d.neighbor = r.item
  GROUP BY p."user", p.item
),"""


@dataclass(kw_only=True, eq=False, repr=False)
class SlopeOne(Model):
    """f(u,i) = μ(u) + the mean of dev(i,j), over the items j that u rated.

    μ(u) is the user's mean, and dev(i,j) the mean of r(v,i) − r(v,j) over those who rated both.
    Lemire and Maclachlan, "Slope One predictors for online rating-based collaborative
    filtering" (2005).

    Args:
        memory: Bytes for stored deviations. The rest are computed when needed.
    """

    name = "slope-one"
    uses_weights = True
    needs_ratings = True

    memory: int = 256 << 20

    def _check(self) -> None:
        check_number("memory", self.memory)

    def learn(self, data: TrainingData) -> SlopeOneScorer:
        stored = min(self.memory, 4 * data.shape[ITEMS] ** 2)
        check_memory(stored, f"Storing deviations with memory={self.memory:,}")
        baseline, facts = Bias().solve(LocalTraining.of(data.ratings))
        data.facts["regularization"] = facts["regularization"]
        scorer = SlopeOneScorer.of(baseline, data.ratings, self.memory)
        scorer.prepare()
        return scorer

    def restore(self, archive: Archive, data: TrainingData) -> SlopeOneScorer:
        require(data.is_held, "its ratings are missing")
        baseline = FactorScorer.restore(archive, data.shape, RidgePrior.restore)
        return SlopeOneScorer.of(baseline, data.ratings, self.memory)


class DeviationTable:
    """Deviations in units of the ratings' spread. They are stored once that would pay."""

    def __init__(self, by_user: CSR, weights: Array | None, n_items: int, memory: int) -> None:
        by_entry = np.empty(0, f32), np.empty(0, f32)
        if weights is not None:
            by_entry = weights, transpose(by_user.with_data(weights), n_items).data
        nothing = np.full(n_items, -1, np.int32), np.empty((0, n_items), f32)
        self.deviations = Deviations(by_user, transpose(by_user, n_items), *by_entry, *nothing)
        self.n_items, self.memory, self.rows_asked = n_items, memory, 0

    def asked_for(self, n_rows: int) -> Deviations:
        before, self.rows_asked = self.rows_asked, self.rows_asked + n_rows
        if before < self.n_items <= self.rows_asked:
            most_rated = np.argsort(-self.deviations.by_item.counts, kind="stable")
            chosen = most_rated[: int(self.memory // (4 * self.n_items))].astype(np.int32)
            slots = np.full(self.n_items, -1, np.int32)
            slots[chosen] = np.arange(len(chosen))
            stored = deviation_rows(self.deviations, chosen)
            self.deviations = self.deviations._replace(slots=slots, stored=stored)
        return self.deviations


@dataclass(frozen=True, eq=False)
class SlopeOneScorer(Scorer):
    baseline: FactorScorer  # answers where no deviation is known
    table: DeviationTable
    ratings: Interactions  # of the people who are asked about

    @classmethod
    def of(cls, baseline: FactorScorer, ratings: Interactions, memory: int) -> Self:
        by_user = baseline.standardised(ratings)
        return cls(
            baseline, DeviationTable(by_user, ratings.weights, ratings.n_items, memory), ratings
        )

    @property
    def factorization(self) -> FactorScorer:
        return self.baseline

    @cached_property
    def histories(self) -> CSR:
        weights = self.ratings.weights
        return self.ratings.csr(np.ones(len(self.ratings), f32) if weights is None else weights)

    @cached_property
    def means(self) -> Array:
        """Each user's mean, and then the model's for unknown users."""
        assert self.ratings.ratings is not None
        users, weights = self.ratings.users().astype(np.intp), self.histories.data
        centred = self.ratings.ratings.astype(np.float64) - self.baseline.mean
        sums, counts = (
            np.bincount(users, each, self.ratings.n_users + 1)
            for each in (weights * centred, weights)
        )
        return self.baseline.mean + sums / np.where(counts > 0, counts, 1)

    def prepare(self) -> None:
        self.table.asked_for(self.table.n_items)

    def score(self, users: Array, items: Array) -> Array:
        return self.score_at(users, items, None)[0]

    def score_at(self, users: Array, items: Array, times: Array | None) -> tuple[Array, Array]:
        scores = self.baseline.score(users, items)
        known = np.flatnonzero((users >= 0) & (items >= 0))
        deviations = self.table.asked_for(len(known))
        shifts = mean_deviations(deviations, self.histories, users[known], items[known])
        alone = np.isnan(shifts)
        scores[known[~alone]] = (self.means[users[known]] + self.baseline.spread * shifts)[~alone]
        return scores, known[alone]

    def top(
        self, users: Array, eligible: Array, excluded: CSR, n: int, order: Array
    ) -> tuple[Array, Array]:
        def scores(block: Array) -> Array:
            own = users[block]
            histories = replace(self, ratings=self.ratings.take(own)).histories
            shifts = all_mean_deviations(self.table.asked_for(len(histories.data)), histories)
            values = self.means[own, None] + self.baseline.spread * shifts
            people, items = np.nonzero(np.isnan(values))
            values[people, items] = self.baseline.score(own[people], items.astype(np.int32))
            return values

        return top_by_matrix(scores, eligible, excluded, n, order)

    def terms(self, user: int, item: int, history: Interactions) -> list[Term]:
        if user < 0 or item < 0:
            return self.baseline.terms(user, item, history)
        row = deviation_rows(self.table.deviations, np.array([item], np.int32))[0]
        own = self.ratings.take(np.array([user]))
        if not len(own := own.where(~np.isnan(row[own.indices]))):
            return self.baseline.terms(user, item, history)
        assert own.ratings is not None
        weights = np.ones(len(own)) if own.weights is None else own.weights.astype(np.float64)
        weights /= weights.sum()
        shares = self.baseline.spread * weights * row[own.indices]
        columns = (column.tolist() for column in (shares, own.indices, own.ratings, weights))
        return [
            Term("mean", self.baseline.mean),
            Term("user_bias", float(self.means[user] - self.baseline.mean), USERS, user),
            *(Term("rating", share, ITEMS, *rest) for share, *rest in zip(*columns, strict=True)),
        ]

    def fold_in(self, history: Interactions) -> Self:
        return replace(self, baseline=self.baseline.fold_in(history), ratings=history.rated())

    def revised(self, revision: Revision) -> Self:
        return self.of(self.baseline.revised(revision), revision.after.ratings, self.table.memory)

    def sql(self, shape: tuple[int, int]) -> Sql:
        if shape[ITEMS] > MOST_EXPORTED_ITEMS:
            raise ForetasteError(
                f"The deviations of {shape[ITEMS]:,} items are too many to export; the limit is "
                f"{MOST_EXPORTED_ITEMS:,}. Export a factor model instead."
            )
        fallback, (_, items, weights) = self.baseline.sql(shape), self.histories
        rated = {"user": self.ratings.users(), "item": items, "weight": weights.astype(np.float64)}
        return Sql(
            f"COALESCE(u.mean + c.deviation, {fallback.expression})",
            ({**fallback.columns[USERS], "mean": self.means}, fallback.columns[ITEMS]),
            fallback.constants,
            {"deviations": self._deviation_tables(), "rated": pl.DataFrame(rated)},
            STEPS,
            'LEFT JOIN compared c ON c."user" = p."user" AND c.item = p.item',
        )

    def _deviation_tables(self) -> Iterator[pl.DataFrame]:
        n = self.table.n_items
        for items in track(blocks(np.arange(n, dtype=np.int32), n), "Exporting deviations"):
            rows = deviation_rows(self.table.deviations, items)
            places, neighbours = np.nonzero(~np.isnan(rows))
            values = self.baseline.spread * rows[places, neighbours].astype(np.float64)
            yield pl.DataFrame({"item": items[places], "neighbor": neighbours, "deviation": values})

    def store(self, archive: Archive) -> None:
        self.baseline.store(archive)

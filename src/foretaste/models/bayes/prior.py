"""The chain's prior, restated for the averaged factors, so that rows can be solved later."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.fitted.archive import Archive, require
from foretaste.fitted.priors import Prior
from foretaste.kernels.csr import CSR
from foretaste.kernels.embeddings import Embeddings, Formula, Ridge, score_pairs
from foretaste.kernels.exact import solve_exactly
from foretaste.kernels.jit import Array, f32
from foretaste.models.bayes.company import Company

ROWS_TO_MATCH = 2000


@dataclass(frozen=True, eq=False)
class GaussianPrior(Prior):
    """(γ, β) ~ Normal(features · coefficients, root' root)."""

    company: Company
    coefficients: Array
    root: Array
    unknown: Array  # the row of someone with no ratings
    own_weights: Array  # a rating's precision is the product of two weights; the last is a new id's
    partner_weights: Array

    def solve(
        self,
        rows: CSR,
        owners: Array,
        other: Embeddings,
        factors: int,
        weights: Array | None = None,
    ) -> Embeddings:
        solved = self._means(rows)
        solved += self._departures(rows, owners, other, _as_layer(solved))
        return _as_layer(solved)

    def influence(
        self, history: Interactions, owner: int, bias: float, vectors: Array, target: Array
    ) -> tuple[Array, float]:
        partners, mean = history.indices, self._means(history.csr())[0]
        covariance = self.root.T.astype(np.float64) @ self.root
        slope = covariance[:-1, -1] / covariance[-1, -1]
        expected = mean[:-1] + slope * (bias - mean[-1])
        covariance = covariance[:-1, :-1] - np.outer(slope, covariance[:-1, -1])
        weighted = vectors * (self.own_weights[owner] * self.partner_weights[partners])[:, None]
        system = np.eye(len(target)) + covariance @ (vectors.T @ weighted)
        weights = weighted @ np.linalg.solve(system, covariance @ target)
        return weights, float(expected @ target - weights @ (vectors @ expected))

    def _means(self, rows: CSR) -> Array:
        means = self.company.features(rows) @ self.coefficients
        means[rows.counts == 0] = self.unknown
        return means

    def _departures(self, rows: CSR, owners: Array, other: Embeddings, means: Embeddings) -> Array:
        """The solved rows less their prior means. Whitening makes the prior a plain ridge."""
        rank, size = self.root.shape
        pairs = rows.owners().view(np.int32), rows.indices.view(np.int32)
        residuals = (rows.data - score_pairs(*pairs, Formula(*means, *other))).astype(f32)
        if len(residuals) == 0:
            return np.zeros((rows.n_rows, size), f32)
        used, partners = rows.indices, np.arange(len(residuals))
        if len(residuals) > len(other.bias):
            used, partners = np.arange(len(other.bias)), rows.indices
        design, white = Embeddings.blank(len(used), rank), Embeddings.blank(rows.n_rows, rank)
        design.factors[:, :rank] = (
            other.factors[used, : size - 1] @ self.root.T[:-1] + self.root.T[-1]
        )
        ridge = Ridge(1 / self.own_weights[owners], np.empty(0, f32))
        renumbered = CSR(rows.indptr, partners.astype(np.uint32, copy=False), residuals)
        solve_exactly(renumbered, design, ridge, rank, white, weights=self.partner_weights[used])
        return white.factors[:, :rank] @ self.root

    def take(self, own: Array, other: Array) -> Self:
        return replace(
            self,
            company=self.company.take(other),
            own_weights=self.own_weights[own],
            partner_weights=self.partner_weights[other],
        )

    def for_newcomers(self, n: int) -> Self:
        return replace(self, own_weights=self.own_weights[-1:].repeat(n + 1))

    def store(self, archive: Archive) -> None:
        self.company.store(archive.section("company"))
        archive.put(coefficients=self.coefficients, root=self.root, unknown=self.unknown)
        archive.put(own_weights=self.own_weights, partner_weights=self.partner_weights)

    @classmethod
    def restore(cls, archive: Archive, factors: int, n_rows: int, n_partners: int) -> Self:
        company, size = Company.restore(archive.section("company"), n_partners), factors + 1
        root = archive.array("root", f32, None, size)
        require(0 < len(root) <= size, "a prior is malformed")
        return cls(
            company,
            archive.array("coefficients", f32, 2 + len(company.centre), size),
            root,
            archive.array("unknown", f32, size),
            archive.array("own_weights", f32, n_rows + 1, least=1e-20),
            archive.array("partner_weights", f32, n_partners + 1, least=1e-20),
        )


def _as_layer(rows: Array) -> Embeddings:
    layer = Embeddings.blank(len(rows), rows.shape[1] - 1)
    layer.factors[:, : rows.shape[1] - 1], layer.bias[:] = rows[:, :-1], rows[:, -1]
    return layer


def covariance_root(departures: Array, partners: Array, evidence: Array) -> Array:
    """The root of the prior covariance under which solved rows spread as the stored ones do.

    `departures` is the covariance of the stored rows about their prior means, `partners` the second
    moment of a rating's (γ, 1), and `evidence` the total precision of each row's ratings. Along a
    direction with prior variance s, a solved row has variance s · es / (1 + es). The root's
    rows are in rising order of what ratings tell about them.
    """
    values, turn = np.linalg.eigh(departures)
    half = (turn * np.sqrt(np.maximum(values, 1e-12))) @ turn.T
    seen, directions = np.linalg.eigh(half @ partners @ half)
    seen = np.maximum(seen, 1e-10)
    sample, prior = evidence[:: len(evidence) // ROWS_TO_MATCH + 1, None], seen
    for _ in range(30):
        prior = np.sqrt(prior * seen / (sample * prior / (1 + sample * prior)).mean(axis=0))
    return (np.sqrt(prior / seen)[:, None] * directions.T @ half).astype(f32)

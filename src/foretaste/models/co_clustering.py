"""Co-clustering: users and items fall into clusters, and each pair of clusters has an effect.

It is a factor model in which an item's vector marks its cluster, and a user's vector holds the
effects between the user's cluster and each cluster of items.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foretaste.checks import check_seed, check_whole
from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS, USERS, BySide, TrainingData
from foretaste.fitted.archive import Archive, require
from foretaste.fitted.factor_scorer import FactorScorer, Side
from foretaste.fitted.priors import Prior
from foretaste.fitted.scorer import Term
from foretaste.kernels.clusters import sums_by_cluster
from foretaste.kernels.csr import CSR, transpose
from foretaste.kernels.embeddings import Embeddings
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.simd import pad
from foretaste.memory import check_memory
from foretaste.models.base import MOST_FACTORS, Model
from foretaste.models.training import LocalTraining
from foretaste.progress import track

POWER_ITERATIONS = 15


@dataclass(kw_only=True, eq=False, repr=False)
class CoClustering(Model):
    """f(u,i) = C(g,h) + (μ(u) − C(g)) + (μ(i) − C(h)), for u in cluster g and i in cluster h.

    Each μ and C is the mean rating of a row, of a cluster or of a pair of clusters. George and
    Merugu, "A scalable collaborative filtering framework based on co-clustering" (2005).

    Args:
        user_clusters: How many clusters the users fall into.
        item_clusters: How many the items fall into.
        iterations: The most times that each row is moved to the cluster that fits it best.
        seed: Starts the search for the singular vectors that give the first clusters.
    """

    name = "co-clustering"
    uses_weights = True

    user_clusters: int = 3
    item_clusters: int = 3
    iterations: int = 20
    seed: int = 0

    def _check(self) -> None:
        check_whole("user_clusters", self.user_clusters, 1, MOST_FACTORS)
        check_whole("item_clusters", self.item_clusters, 1, MOST_FACTORS)
        check_whole("iterations", self.iterations, 1)
        check_seed(self.seed)

    @property
    def user_clusters_(self) -> Array:
        """Each user's cluster, or −1 for one with no ratings."""
        return self._clusters(USERS)

    @property
    def item_clusters_(self) -> Array:
        """Each item's cluster, or −1 for one with no ratings."""
        return self._clusters(ITEMS)

    def learn(self, data: TrainingData) -> ClusterScorer:
        sizes = int(self.user_clusters), int(self.item_clusters)
        check_memory(48 * sum(data.shape) * max(sizes), f"Fitting {max(sizes):,} clusters")
        training = LocalTraining.of(data.ratings)
        fit = _ClusterFit(training, data.ratings.weights, sizes)
        fit.start(data.ratings, training.totals, self.seed)
        for _ in track(range(self.iterations), "Finding clusters"):
            if not any([fit.move(USERS), fit.move(ITEMS)]):
                break
        prototypes = (
            fit.effects(USERS, fit.sums(USERS)).astype(f32),
            np.eye(sizes[ITEMS], dtype=f32),
        )
        users, items = (
            Side.from_rows(vectors[clusters] * (counts > 0)[:, None], means, ClusterPrior(vectors))
            for vectors, clusters, counts, means in zip(
                prototypes, fit.clusters, training.counts, fit.means, strict=True
            )
        )
        return ClusterScorer(float(training.centre), float(training.spread), (users, items))

    def restore(self, archive: Archive, data: TrainingData) -> ClusterScorer:
        return ClusterScorer(
            **vars(FactorScorer.restore(archive, data.shape, ClusterPrior.restore))
        )

    def _clusters(self, side: int) -> Array:
        scorer = self.fitted.scorer
        assert isinstance(scorer, ClusterScorer)
        vectors, prior = scorer.sides[side].vectors[:-1], scorer.sides[side].prior
        assert isinstance(prior, ClusterPrior)
        clusters = np.full(len(vectors), -1)
        for number, prototype in enumerate(prior.prototypes):
            clusters[(vectors == prototype).all(axis=1)] = number
        return np.where(self.fitted.data.counts.ratings[side] > 0, clusters, -1)


class _ClusterFit:
    """The state of a fit, on standardised ratings."""

    def __init__(
        self, training: LocalTraining, weights: Array | None, sizes: tuple[int, int]
    ) -> None:
        self.rows, self.sizes = (training.by_user, training.by_item), sizes
        self.weights: tuple[Array | None, Array | None] = None, None
        if weights is not None:
            by_item = transpose(training.by_user.with_data(weights), training.by_item.n_rows)
            self.weights = weights, by_item.data
        self.clusters = [np.zeros(len(counts), np.uint32) for counts in training.counts]
        self.means: BySide = np.zeros(self.rows[USERS].n_rows), np.zeros(self.rows[ITEMS].n_rows)
        for side in USERS, ITEMS:
            counts, values, _ = self.sums(side)
            self.means[side][:] = _ratio(values.sum(axis=1), counts.sum(axis=1))

    def start(self, ratings: Interactions, totals: BySide, seed: int) -> None:
        """Cut the rows into equal clusters along the leading singular vectors of the residuals.

        Random clusters end in worse optima. Adding the mean count to each row's keeps thin rows
        from dominating (Qin and Rohe 2013).
        """
        (_, items, values), weights = self.rows[USERS], self.weights[USERS]
        residuals = values - self.means[USERS][ratings.users()] - self.means[ITEMS][items]
        matrix = ratings.matrix(residuals if weights is None else residuals * weights)
        rated = [np.flatnonzero(total) for total in totals]
        damping = [total + total[rows].mean() for total, rows in zip(totals, rated, strict=True)]
        by_item = np.zeros(ratings.n_items)
        by_item[rated[ITEMS]] = np.random.default_rng(seed).standard_normal(len(rated[ITEMS]))
        for _ in range(POWER_ITERATIONS):
            by_user = matrix @ by_item / damping[USERS]
            by_item = matrix.T @ by_user / damping[ITEMS]
            by_item /= np.abs(by_item).max() or 1
        for side, vector in (USERS, by_user), (ITEMS, by_item):
            rows = rated[side][np.argsort(vector[rated[side]], kind="stable")]
            self.clusters[side][rows] = np.arange(len(rows)) * self.sizes[side] // len(rows)

    def sums(self, side: int) -> Array:
        others = self.clusters[1 - side], self.sizes[1 - side], self.means[1 - side]
        return sums_by_cluster(self.rows[side], self.weights[side], *others)

    def effects(self, side: int, sums: Array) -> Array:
        """C(g,h) − C(g) − C(h), with a row for each of the side's clusters; 0 where none rated."""
        clusters, size = self.clusters[side].astype(np.intp), self.sizes[side]
        counts, values = (
            np.stack([np.bincount(clusters, column, size) for column in table.T], axis=1)
            for table in sums[:2]
        )
        own, other = (_ratio(values.sum(axis=axis), counts.sum(axis=axis)) for axis in (1, 0))
        return (_ratio(values, counts) - own[:, None] - other) * (counts > 0)

    def errors(self, side: int) -> Array:
        """Each row's squared error in each cluster, less what it would be with no effects."""
        counts, values, partner_means = sums = self.sums(side)
        effects = self.effects(side, sums)
        residuals = values - partner_means - counts * self.means[side][:, None]
        return np.einsum("rh,gh->rg", counts, effects**2) - np.einsum(
            "rh,gh->rg", residuals, 2 * effects
        )

    def move(self, side: int) -> bool:
        """Put each row in the cluster where its squared error is least. Returns if any moved."""
        before = self.clusters[side]
        self.clusters[side] = self.errors(side).argmin(axis=1).astype(np.uint32)
        return bool((before != self.clusters[side]).any())


@dataclass(frozen=True, eq=False)
class ClusterPrior(Prior):
    """A row's bias is its mean, and its vector is that of the cluster that fits it best."""

    prototypes: Array  # each cluster's vector

    def solve(
        self,
        rows: CSR,
        owners: Array,
        other: Embeddings,
        factors: int,
        weights: Array | None = None,
    ) -> Embeddings:
        entry_rows, solved = rows.owners().astype(np.intp), Embeddings.blank(rows.n_rows, factors)

        def summed(values: Array) -> Array:
            return np.bincount(
                entry_rows, values if weights is None else values * weights, rows.n_rows
            )

        means = _ratio(summed(rows.data), summed(np.ones(len(rows.data))))
        residuals = rows.data - means[entry_rows] - other.bias[rows.indices]
        vectors = other.factors[rows.indices, :factors]
        errors = [
            summed((residuals - np.einsum("ef,f->e", vectors, p)) ** 2) for p in self.prototypes
        ]
        solved.factors[:, :factors] = self.prototypes[np.argmin(errors, axis=0)]
        solved.factors[rows.counts == 0], solved.bias[:] = 0, means
        return solved

    def feasible(self, factors: Array) -> Array:
        prototypes = pad(self.prototypes)
        distances = [np.square(factors - prototype).sum(axis=1) for prototype in prototypes]
        return prototypes[np.argmin(distances, axis=0)]

    def store(self, archive: Archive) -> None:
        archive.put(prototypes=self.prototypes)

    @classmethod
    def restore(cls, archive: Archive, factors: int) -> Self:
        prototypes = archive.array("prototypes", f32, None, factors)
        require(prototypes.size, "it has no clusters")
        return cls(prototypes)


class ClusterScorer(FactorScorer):
    def terms(self, user: int, item: int, history: Interactions) -> list[Term]:
        users, items = self.sides
        effect = self.spread * float(users.vectors[user] @ items.vectors[item])
        return [*self.bias_terms(user, item), Term("cluster", effect)]

    def similarities(self, side: int, row: int, counts: Array) -> None:
        """All of a cluster's rows have one vector, so the vectors cannot order them."""


def _ratio(sums: Array, counts: Array) -> Array:
    return sums / np.where(counts > 0, counts, 1)

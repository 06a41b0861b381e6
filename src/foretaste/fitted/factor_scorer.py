"""The scorer that all factor models share, the mean and the biases included:

    f(u,i) = mean + spread · (β(u) + β(i) + γ(u)·γ(i))

Dividing out the ratings' spread keeps the rows of one size on any scale.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS, USERS, TrainingData
from foretaste.fitted.archive import Archive, require
from foretaste.fitted.correlation import shrunk
from foretaste.fitted.priors import Prior
from foretaste.fitted.scorer import Revision, Scorer, Term
from foretaste.fitted.sql import Sql, vector_columns
from foretaste.kernels.csr import CSR
from foretaste.kernels.embeddings import Embeddings, Formula, score_pair, score_pairs
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.simd import pad
from foretaste.kernels.top import InnerProductIndex, build_index, top_items


@dataclass(frozen=True, eq=False)
class Side:
    """The users' or the items' half. One extra row at the end stands in for unknown ids."""

    embeddings: Embeddings
    factors: int
    prior: Prior

    @classmethod
    def from_rows(
        cls, factors: Array, bias: Array, prior: Prior, unknown: Array | float = 0
    ) -> Self:
        embeddings = Embeddings.blank(len(bias) + 1, factors.shape[1])
        embeddings.factors[:-1, : factors.shape[1]], embeddings.bias[:-1] = factors, bias
        embeddings.factors[-1, : factors.shape[1]] = unknown
        return cls(embeddings, factors.shape[1], prior)

    @property
    def vectors(self) -> Array:
        """Every row's factors, without the padding."""
        return self.embeddings.factors[:, : self.factors]

    def index(self, order: Array) -> InnerProductIndex:
        """By falling bias, and then in the given order. The last one is kept."""
        kept = vars(self).get("_index")
        if kept is None or kept[0] is not order:
            by_bias = order[np.argsort(-self.embeddings.bias[order], kind="stable")]
            kept = vars(self)["_index"] = order, build_index(self.embeddings, self.factors, by_bias)
        return kept[1]

    @cached_property
    def lengths(self) -> Array:
        return np.sqrt(np.einsum("rf,rf->r", self.vectors, self.vectors))

    def __len__(self) -> int:
        return len(self.embeddings.bias) - 1

    def copy(self) -> Side:
        """With rows of its own, which may be changed."""
        return replace(
            self, embeddings=Embeddings(pad(self.embeddings.factors), self.embeddings.bias.copy())
        )

    def take(self, own: Array, other: Array) -> Side:
        own, other = np.append(own, -1), np.append(other, -1)
        return Side(self.embeddings.take(own), self.factors, self.prior.take(own, other))


@dataclass(frozen=True, eq=False)
class FactorScorer(Scorer):
    mean: float
    spread: float
    sides: tuple[Side, Side]

    is_quick = True

    @property
    def factorization(self) -> Self:
        return self

    @property
    def factors(self) -> int:
        return self.sides[USERS].factors

    def bias(self, side: int) -> Array:
        """In the ratings' units, like `vectors`, and with the row for unknown ids last."""
        return self.sides[side].embeddings.bias.astype(np.float64) * self.spread

    def vectors(self, side: int) -> Array:
        return self.sides[side].vectors.astype(np.float64) * np.sqrt(self.spread)

    def standardised(self, rows: Interactions) -> CSR:
        assert rows.ratings is not None
        return rows.csr(((rows.ratings.astype(np.float64) - self.mean) / self.spread).astype(f32))

    def score(self, users: Array, items: Array) -> Array:
        return score_pairs(users, items, self.formula)

    def score_one(self, user: int, item: int) -> float:
        return score_pair(user, item, self.plain_formula)

    @cached_property
    def formula(self) -> Formula:
        users, items = self.sides
        return Formula(*users.embeddings, *items.embeddings, float(self.mean), float(self.spread))

    @cached_property
    def plain_formula(self) -> tuple:
        return tuple(self.formula)

    def top(
        self, users: Array, eligible: Array, excluded: CSR, n: int, order: Array
    ) -> tuple[Array, Array]:
        return top_items(self.sides[ITEMS].index(order), self.formula, users, excluded, eligible, n)

    def bias_terms(self, user: int, item: int) -> list[Term]:
        users, items = (side.embeddings.bias for side in self.sides)
        return [
            Term("mean", self.mean),
            Term("user_bias", self.spread * float(users[user]), USERS, user),
            Term("item_bias", self.spread * float(items[item]), ITEMS, item),
        ]

    def terms(self, user: int, item: int, history: Interactions) -> list[Term]:
        terms, rated = self.bias_terms(user, item), history.rated()
        if self.factors == 0:
            return terms
        assert rated.ratings is not None
        target = self.sides[ITEMS].vectors[item].astype(np.float64)
        product = self.spread * float(self.sides[USERS].vectors[user] @ target)
        if len(rated) == 0:
            return [*terms, Term("prior", product)]
        weights, residuals, constant = self.influence(user, history, target)
        shares = self.spread * weights * residuals
        for row, rating, weight, share in zip(
            rated.indices, rated.ratings, weights, shares, strict=True
        ):
            terms.append(
                Term("rating", float(share), ITEMS, int(row), float(rating), float(weight))
            )
        if constant:
            terms.append(Term("prior", self.spread * constant))
        return [*terms, Term("remainder", product - shares.sum() - self.spread * constant)]

    def influence(
        self, user: int, history: Interactions, target: Array
    ) -> tuple[Array, Array, float]:
        """γ(u)·target as weights · residuals + a constant, with one of each for every rating."""
        (users, items), rated = self.sides, history.rated()
        bias = float(users.embeddings.bias[user])
        free = users.prior.free_factors(users.vectors[user])
        vectors = items.vectors[rated.indices].astype(np.float64) * free
        weights, constant = users.prior.influence(rated, user, bias, vectors, target * free)
        residuals = self.standardised(rated).data - bias - items.embeddings.bias[rated.indices]
        return weights, residuals, constant

    def similarities(self, side: int, row: int, counts: Array) -> Array | None:
        """The cosine of the factors, shrunk for rows that rest on few ratings."""
        if self.factors == 0:
            return None
        vectors, lengths = self.sides[side].vectors, self.sides[side].lengths
        products = np.einsum("rf,f->r", vectors[:-1], vectors[row]).astype(np.float64)
        cosines = (products / np.maximum(lengths[:-1] * lengths[row], 1e-30)).clip(-1, 1)
        return shrunk(cosines, counts)

    def fold_in(self, history: Interactions) -> Self:
        (user_side, item_side), rated, n = self.sides, history.rated(), history.n_users
        solved = self._solve(USERS, rated, np.full(n, -1))
        # People with no rating, and the row after the last, are as unknown users.
        rows, empty = Embeddings.blank(n + 1, self.factors), np.append(rated.counts == 0, True)
        for own, known, unknown in zip(rows, solved, user_side.embeddings, strict=True):
            own[:-1] = known
            own[empty] = unknown[-1]
        side = Side(rows, self.factors, user_side.prior.for_newcomers(n))
        return replace(self, sides=(side, item_side))

    def revised(self, revision: Revision) -> Self:
        """Each touched row moves by as much as its solve does, so it keeps what else it knew."""
        sides, counts = self.sides_after(revision), revision.after.counts.ratings
        revised = replace(self, sides=sides)
        touched = [rows[n[rows] > 0] for rows, n in zip(revision.touched, counts, strict=True)]
        if not (len(touched[USERS]) or len(touched[ITEMS])):
            return revised

        def touched_rows(data: TrainingData) -> tuple[Interactions, Interactions]:
            return data.ratings.take(touched[USERS]), data.ratings.of_items(touched[ITEMS])

        before, after, kept = touched_rows(revision.before), touched_rows(revision.after), []
        for side, rows in enumerate(touched):
            stored = sides[side].embeddings.take(rows)
            solved, was_rated = revised._solve(side, before[side], rows), before[side].counts > 0
            factors = (stored.factors - solved.factors) * was_rated[:, None]
            kept.append(Embeddings(factors, (stored.bias - solved.bias) * was_rated))
        for side in USERS, ITEMS, USERS:
            solved = revised._solve(side, after[side], touched[side])
            factors = sides[side].prior.feasible(kept[side].factors + solved.factors)
            sides[side].embeddings.factors[touched[side]] = factors
            sides[side].embeddings.bias[touched[side]] = kept[side].bias + solved.bias
        return revised

    def sides_after(self, revision: Revision) -> tuple[Side, Side]:
        """Copies of the sides in the revision's numbering, with no row solved yet."""
        (users, items), sources = self.sides, revision.sources
        if revision.keeps_rows(USERS, len(users)) and revision.keeps_rows(ITEMS, len(items)):
            return users.copy(), items.copy()
        return users.take(*sources), items.take(*sources[::-1])

    def _solve(self, side: int, rows: Interactions, owners: Array) -> Embeddings:
        prior, other = self.sides[side].prior, self.sides[1 - side].embeddings
        return prior.solve(self.standardised(rows), owners, other, self.factors, rows.weights)

    def sql(self, shape: tuple[int, int]) -> Sql:
        terms = ["m.mean + u.bias + i.bias", *(f"u.f{f} * i.f{f}" for f in range(self.factors))]
        # Nested in groups, since databases limit the depth of an expression.
        groups = [" + ".join(terms[first : first + 4]) for first in range(0, len(terms), 4)]
        users, items = (
            {"bias": self.bias(side), **vector_columns(self.vectors(side))}
            for side in (USERS, ITEMS)
        )
        return Sql("(" + ")\n    + (".join(groups) + ")", (users, items), {"mean": self.mean})

    def store(self, archive: Archive) -> None:
        archive.put(mean=self.mean, spread=self.spread)
        for name, side in zip(("users", "items"), self.sides, strict=True):
            archive.section(name).put(factors=side.vectors, bias=side.embeddings.bias)
            side.prior.store(archive.section(name).section("prior"))

    @staticmethod
    def restore(
        archive: Archive, shape: tuple[int, int], read_prior: Callable[[Archive, int], Prior]
    ) -> FactorScorer:
        sides: list[Side] = []
        for name, n in zip(("users", "items"), shape, strict=True):
            section = archive.section(name)
            vectors = section.array("factors", f32, n + 1, sides[0].factors if sides else None)
            embeddings = Embeddings(pad(vectors), section.array("bias", f32, n + 1))
            factors = vectors.shape[1]
            sides.append(Side(embeddings, factors, read_prior(section.section("prior"), factors)))
        require(archive.number("spread") > 0, "the spread is not positive")
        return FactorScorer(archive.number("mean"), archive.number("spread"), (sides[0], sides[1]))

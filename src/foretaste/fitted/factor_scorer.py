"""The fitted form that all factor models share, the mean and the biases included:

    f(u,i) = mean + spread · (β(u) + β(i) + γ(u)·γ(i))

Dividing out the ratings' spread keeps the rows of one size on any scale.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from foretaste.fitted.archive import Archive, require
from foretaste.fitted.priors import Prior
from foretaste.fitted.scorer import ITEMS, USERS, Part, Revision, Scorer
from foretaste.kernels.csr import CSR, transpose
from foretaste.kernels.embeddings import Embeddings, Formula, score_pair, score_pairs
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.simd import pad
from foretaste.kernels.top import Shelf, shelve

NOWHERE = np.empty(0, np.int64)
# A vector learned from this many ratings is trusted by half when looking for similar rows.
HALF_TRUSTED = 10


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
        layer = Embeddings.blank(len(bias) + 1, factors.shape[1])
        layer.factors[:-1, : factors.shape[1]], layer.bias[:-1] = factors, bias
        layer.factors[-1, : factors.shape[1]] = unknown
        return cls(layer, factors.shape[1], prior)

    @property
    def vectors(self) -> Array:
        """Every row's factors, without the padding."""
        return self.embeddings.factors[:, : self.factors]

    @cached_property
    def shelf(self) -> Shelf:
        return shelve(
            self.embeddings, self.factors, np.argsort(-self.embeddings.bias[:-1], kind="stable")
        )

    @cached_property
    def lengths(self) -> Array:
        return np.sqrt(np.einsum("rf,rf->r", self.vectors, self.vectors))

    def take(self, own: Array, other: Array) -> "Side":
        own, other = np.append(own, -1), np.append(other, -1)
        return Side(self.embeddings.take(own), self.factors, self.prior.take(own, other))


@dataclass(frozen=True, eq=False)
class FactorScorer(Scorer):
    mean: float
    spread: float
    sides: tuple[Side, Side]

    @property
    def form(self) -> "FactorScorer":
        return self

    @property
    def factors(self) -> int:
        return self.sides[USERS].factors

    def bias(self, side: int) -> Array:
        """In the ratings' units, like `vectors`, and with the row for unknown ids last."""
        return self.sides[side].embeddings.bias.astype(np.float64) * self.spread

    def vectors(self, side: int) -> Array:
        return self.sides[side].vectors.astype(np.float64) * np.sqrt(self.spread)

    def standardised(self, rows: CSR) -> CSR:
        values = (rows.data.astype(np.float64) - self.mean) / self.spread
        return rows.with_data(values.astype(f32))

    def score(self, users: Array, items: Array, times: Array | None = None) -> tuple[Array, Array]:
        return score_pairs(users, items, self.formula), NOWHERE

    def score_one(self, user: int, item: int) -> float:
        return score_pair(user, item, self._plain_formula)

    @cached_property
    def formula(self) -> Formula:
        users, items = self.sides
        return Formula(*users.embeddings, *items.embeddings, float(self.mean), float(self.spread))

    @cached_property
    def _plain_formula(self) -> tuple:
        return tuple(self.formula)

    def parts(self, user: int, item: int, history: CSR) -> list[Part]:
        user_side, item_side = self.sides
        user_bias = float(user_side.embeddings.bias[user])
        parts = [
            Part("mean", self.mean),
            Part("user_bias", self.spread * user_bias, USERS, user),
            Part("item_bias", self.spread * float(item_side.embeddings.bias[item]), ITEMS, item),
        ]
        if self.factors == 0:
            return parts
        rated, target = history.indices, item_side.vectors[item].astype(np.float64)
        product = self.spread * float(user_side.vectors[user] @ target)
        if len(rated) == 0:
            return [*parts, Part("prior", product)]
        vectors = item_side.vectors[rated].astype(np.float64)
        weights, constant = user_side.prior.influence(rated, user, user_bias, vectors, target)
        residuals = self.standardised(history).data - user_bias - item_side.embeddings.bias[rated]
        shares = self.spread * weights * residuals
        for row, rating, weight, share in zip(rated, history.data, weights, shares, strict=True):
            parts.append(
                Part("rating", float(share), ITEMS, int(row), float(rating), float(weight))
            )
        if constant:
            parts.append(Part("prior", self.spread * constant))
        return [*parts, Part("remainder", product - shares.sum() - self.spread * constant)]

    def similarities(self, side: int, row: int, counts: Array) -> Array | None:
        """The cosine of the factors, shrunk for rows that rest on few ratings."""
        if self.factors == 0:
            return None
        vectors, lengths = self.sides[side].vectors, self.sides[side].lengths
        products = np.einsum("rf,f->r", vectors[:-1], vectors[row]).astype(np.float64)
        cosines = (products / np.maximum(lengths[:-1] * lengths[row], 1e-30)).clip(-1, 1)
        return cosines * counts / (counts + HALF_TRUSTED) if counts.any() else cosines

    def newcomer(self, history: CSR) -> Self:
        user_side, item_side = self.sides
        solved = self._solve(USERS, self.standardised(history), np.array([-1]))
        own = Side(solved, self.factors, user_side.prior.for_newcomer())
        return replace(self, sides=(own, item_side))

    def revised(self, revision: Revision) -> Self:
        """Each touched row moves by as much as its solve does, so it keeps what else it knew."""
        sources, touched = revision.sources, revision.touched
        sides = self.sides[USERS].take(*sources), self.sides[ITEMS].take(*sources[::-1])
        revised = replace(self, sides=sides)
        if revision.before is None or revision.after is None or len(touched[USERS]) == 0:
            return revised

        def touched_rows(ratings: CSR) -> tuple[CSR, CSR]:
            by_user = self.standardised(ratings)
            by_item = transpose(by_user, len(sources[ITEMS]))
            return by_user.take(touched[USERS]), by_item.take(touched[ITEMS])

        before, after = touched_rows(revision.before), touched_rows(revision.after)
        kept = []
        for side, rows in enumerate(touched):
            stored, solved = (
                sides[side].embeddings.take(rows),
                revised._solve(side, before[side], rows),
            )
            was_known = sources[side][rows] >= 0
            factors = (stored.factors - solved.factors) * was_known[:, None]
            kept.append(Embeddings(factors, (stored.bias - solved.bias) * was_known))
        for side in USERS, ITEMS, USERS:
            solved = revised._solve(side, after[side], touched[side])
            sides[side].embeddings.factors[touched[side]] = kept[side].factors + solved.factors
            sides[side].embeddings.bias[touched[side]] = kept[side].bias + solved.bias
        return revised

    def _solve(self, side: int, rows: CSR, owners: Array) -> Embeddings:
        return self.sides[side].prior.solve(
            rows, owners, self.sides[1 - side].embeddings, self.factors
        )

    def store(self, archive: Archive) -> None:
        archive.put(mean=self.mean, spread=self.spread)
        for name, side in zip(("users", "items"), self.sides, strict=True):
            archive.section(name).put(factors=side.vectors, bias=side.embeddings.bias)
            side.prior.store(archive.section(name).section("prior"))

    @staticmethod
    def restore(
        archive: Archive, shape: tuple[int, int], read_prior: Callable[[Archive, int], Prior]
    ) -> "FactorScorer":
        sides: list[Side] = []
        for name, n in zip(("users", "items"), shape, strict=True):
            section = archive.section(name)
            vectors = section.array("factors", f32, n + 1, sides[0].factors if sides else None)
            layer, factors = (
                Embeddings(pad(vectors), section.array("bias", f32, n + 1)),
                vectors.shape[1],
            )
            sides.append(Side(layer, factors, read_prior(section.section("prior"), factors)))
        require(archive.number("spread") > 0, "the spread is not positive")
        return FactorScorer(archive.number("mean"), archive.number("spread"), (sides[0], sides[1]))

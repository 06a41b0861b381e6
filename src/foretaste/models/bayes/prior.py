"""The prior of a fitted side's rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.data.training import TrainingData
from foretaste.fitted.archive import Archive, require
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.products import cross
from foretaste.kernels.simd import pad
from foretaste.models.bayes.implicit import ImplicitFeatures
from foretaste.models.bayes.side_features import SideEffects


@dataclass(frozen=True, eq=False)
class RowPrior:
    """(γ, β) ~ Normal(implicit features · coefficients + the attributes' part, root' root)."""

    implicit: ImplicitFeatures
    coefficients: Array
    root: Array
    unknown: Array  # the row of an id of which nothing is known
    side_effects: SideEffects | None = None

    def means(self, had: Interactions, rows: Array) -> Array:
        """`had` holds the partners of the given rows, rated or not."""
        means, is_cold = self.implicit.of(had.csr()) @ self.coefficients, had.counts == 0
        means[is_cold] = self.unknown
        if self.side_effects is not None:
            self.side_effects.add_to(means, rows, is_cold)
        return means

    @cached_property
    def turn(self) -> Array:
        """root', padded. It takes a partner's (γ, 1) to the whitened row's coordinates."""
        return pad(self.root.T)

    def influence(
        self, mean: Array, bias: float, vectors: Array, precisions: Array, target: Array
    ) -> tuple[Array, float]:
        """Write γ·target, for the γ solved at this bias, as weights · residuals + a constant.

        `vectors` are the partners' factors, and a residual is a latent value less both biases.
        """
        covariance = self.root.T.astype(np.float64) @ self.root
        slope = covariance[:-1, -1] / max(covariance[-1, -1], 1e-30)
        expected = mean[:-1] + slope * (bias - mean[-1])
        covariance = covariance[:-1, :-1] - np.outer(slope, covariance[:-1, -1])
        weighted = vectors * precisions[:, None]
        system = np.eye(len(target)) + covariance @ (vectors.T @ weighted)
        weights = weighted @ np.linalg.solve(system, covariance @ target)
        return weights, float(expected @ target - weights @ (vectors @ expected))

    def take(self, partners: Array | None, data: TrainingData, side: int) -> Self:
        """For revised data. `partners` has each partner's old number, if any changed."""
        effects = self.side_effects and self.side_effects.of(data.attributes[side], data.ids[side])
        implicit = self.implicit if partners is None else self.implicit.take(partners)
        return replace(self, implicit=implicit, side_effects=effects)

    def with_features(self, implicit: ImplicitFeatures, features: Array, had: Interactions) -> Self:
        """The prior that gives the same means, as nearly as it can, from other features."""
        used = had.counts > 0
        gram, old = cross(features, features, used), self.implicit.of(had.csr())
        gram += 1e-4 * gram.diagonal().mean() * np.eye(len(gram))
        change = np.linalg.solve(gram, cross(features, old, used))
        return replace(
            self, implicit=implicit, coefficients=(change @ self.coefficients).astype(f32)
        )

    def store(self, archive: Archive) -> None:
        self.implicit.store(archive.section("implicit"))
        archive.put(coefficients=self.coefficients, root=self.root, unknown=self.unknown)
        if self.side_effects is not None:
            self.side_effects.store(archive.section("attributes"))

    @classmethod
    def restore(cls, archive: Archive, size: int, data: TrainingData, side: int) -> Self:
        implicit = ImplicitFeatures.restore(archive.section("implicit"), data.shape[1 - side])
        root, effects = archive.array("root", f32, None, size), None
        require(0 < len(root) <= size, "a prior is malformed")
        if "attributes.warm" in archive:
            described = data.attributes[side], data.ids[side]
            effects = SideEffects.restore(archive.section("attributes"), size, *described)
        coefficients = archive.array("coefficients", f32, implicit.size, size)
        return cls(implicit, coefficients, root, archive.array("unknown", f32, size), effects)

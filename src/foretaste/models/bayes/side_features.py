"""Attributes in the prior's mean: their regression in the sampler, and what is kept of it."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from foretaste.data.attributes import Attributes
from foretaste.data.features import FeatureEncoder
from foretaste.data.ids import UNKNOWN, Ids
from foretaste.errors import ForetasteError
from foretaste.fitted.archive import Archive, Damaged
from foretaste.kernels.csr import CSR, indptr_from, transpose
from foretaste.kernels.gibbs import draw_coefficients
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.simd import pad, zeros
from foretaste.kernels.sums import sum_vectors
from foretaste.models.bayes.hyperpriors import draw_precisions

FIRST_PRECISION = 10.0  # where the chain starts


class SideFeatures(NamedTuple):
    rows: CSR
    members: CSR  # the same by feature
    groups: Array  # for each feature, the group whose prior variance it shares

    @classmethod
    def of(cls, rows: CSR, groups: Array) -> Self:
        return cls(rows, transpose(rows, len(groups)), groups)


def encoded(encoder: FeatureEncoder, attributes: Attributes | None, ids: Array) -> CSR:
    """A row of features for each id. It is empty for one that the table lacks."""
    lines = np.full(len(ids), UNKNOWN) if attributes is None else attributes.ids.rows(ids)
    counts, known = np.zeros(len(ids), np.int64), lines != UNKNOWN
    if attributes is None or not (known.any() and attributes.table.width):
        return CSR(indptr_from(counts), np.empty(0, np.uint32), np.empty(0, f32))
    rows = encoder.encode(attributes.table[lines[known]])
    counts[known] = rows.counts
    return rows._replace(indptr=indptr_from(counts))


class SideRegression:
    """Each feature's vector ~ Normal(0, (κ Λ)⁻¹), with one κ for each group."""

    def __init__(self, features: SideFeatures, size: int) -> None:
        self.features = features
        self.vectors = np.zeros((len(features.groups), size))
        self.precisions = np.full(len(features.groups), FIRST_PRECISION)

    def draw(
        self,
        residuals: Array,
        weights: Array,
        root: Array,
        back: Array,
        random: np.random.Generator,
    ) -> None:
        """`residuals` are the rows less their prior mean, times `root`, where Λ = root root'.

        They are padded, and are kept in step. `back` is the inverse of `root`.
        """
        white = pad(self.vectors @ root)
        noise = zeros(*white.shape)
        noise[:, : len(root)] = random.standard_normal(self.vectors.shape, f32)
        self._pass(white, residuals, weights, noise)
        white = white[:, : len(root)].astype(np.float64)
        self.precisions = draw_precisions(self.features.groups, white, random)
        self.vectors = white @ back

    def improve(self, residuals: Array, weights: Array) -> None:
        """A Gauss–Seidel pass towards the posterior mean, which does not depend on Λ."""
        vectors = pad(self.vectors)
        self._pass(vectors, residuals, weights, zeros(*vectors.shape))
        self.vectors = vectors[:, : self.vectors.shape[1]].astype(np.float64)

    def offsets(self) -> Array:
        return _sums(self.features.rows, self.vectors)

    def scatter(self) -> Array:
        return (self.vectors.T * self.precisions) @ self.vectors

    def _pass(self, vectors: Array, residuals: Array, weights: Array, noise: Array) -> None:
        fixed = self.features.members, weights.astype(f32), self.precisions.astype(f32)
        draw_coefficients(*fixed, noise, vectors, residuals)


@dataclass(frozen=True, eq=False)
class SideEffects:
    """What attributes add to the prior mean of a fitted side's rows."""

    encoder: FeatureEncoder
    warm: Array  # each feature's vector, beside the implicit features
    cold: Array  # the same for a row without partners, and then a constant
    attributes: Attributes | None
    ids: Ids

    def add_to(self, means: Array, rows: Array, is_cold: Array) -> None:
        features = encoded(self.encoder, self.attributes, self.ids.values[rows])
        if not is_cold.all():
            means[~is_cold] += _sums(features, self.warm)[~is_cold]
        if (described := is_cold & (features.counts > 0)).any():
            means[described] = _sums(features, self.cold)[described] + self.cold[-1]

    def of(self, attributes: Attributes | None, ids: Ids) -> Self:
        return replace(self, attributes=attributes, ids=ids)

    def store(self, archive: Archive) -> None:
        facts, arrays = self.encoder.state()
        archive.put(warm=self.warm, cold=self.cold, encoder=facts)
        archive.section("encoder").put(**arrays)

    @classmethod
    def restore(cls, archive: Archive, size: int, attributes: Attributes | None, ids: Ids) -> Self:
        state = archive.fact("encoder", dict), archive.section("encoder").all_arrays()
        try:
            encoder = FeatureEncoder.restore(*state)
        except ForetasteError as error:
            raise Damaged("the encoding of the attributes is malformed") from error
        warm = archive.array("warm", f32, encoder.n_features, size)
        return cls(encoder, warm, archive.array("cold", f32, len(warm) + 1, size), attributes, ids)


def _sums(rows: CSR, vectors: Array) -> Array:
    """For each row, the weighted sum of its features' vectors."""
    return sum_vectors(rows, pad(vectors), rows.data)[:, : vectors.shape[1]]

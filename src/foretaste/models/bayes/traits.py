"""Attributes as sparse features, and the regression of rows on them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from foretaste.kernels.csr import CSR, group
from foretaste.kernels.gibbs import redraw_features
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.simd import pad, zeros

KNOTS = 8  # of the piecewise linear curve by which a number acts

Entries = tuple[Array, Array, Array]  # features, rows and values


class Traits(NamedTuple):
    members: CSR  # for each feature, the rows that have it
    kinds: Array  # for each feature, the group whose prior it shares

    @classmethod
    def of(cls, table: pl.DataFrame, rows: Array) -> "Traits | None":
        """`rows` has the row number for each line of the table, or −1 to leave the line out."""
        if not table.width:
            return None
        table, rows = table.filter(pl.Series(rows >= 0)), rows[rows >= 0]
        parts, kinds = [], list[int]()
        for features, lines, values in (part for column in table for part in _encode(column)):
            if len(features):
                used, features = np.unique(features, return_inverse=True)
                parts.append((features + len(kinds), rows[lines], values))
                kinds += [len(parts) - 1] * len(used)
        if not parts:
            return None
        features, owners, values = (np.concatenate(each) for each in zip(*parts, strict=True))
        members = group(
            features.astype(np.uint32), len(kinds), owners.astype(np.uint32), values.astype(f32)
        )
        return cls(members, np.array(kinds))

    def among(self, kept: Array) -> "Traits":
        """The same features on only the marked rows, renumbered."""
        starts, rows, values = self.members
        entries, numbers = np.flatnonzero(kept[rows]), (np.cumsum(kept) - 1).astype(np.uint32)
        members = CSR(np.searchsorted(entries, starts), numbers[rows[entries]], values[entries])
        return Traits(members, self.kinds)

    def apply(self, vectors: Array, n_rows: int) -> Array:
        """For each row, the sum of its features' vectors."""
        from scipy.sparse import csc_array

        starts, rows, values = self.members
        return csc_array((values, rows, starts), shape=(n_rows, len(vectors))) @ vectors.astype(f32)


def _encode(column: pl.Series) -> Iterator[Entries]:
    """Groups of features. A number acts through a straight line, and a curve around that."""
    frame = pl.DataFrame({"value": column}).with_row_index("line")
    if column.dtype.is_numeric():
        frame = frame.filter(pl.col("value").is_finite())
        lines, distinct = frame["line"].to_numpy(), frame["value"].n_unique()
        if distinct < 2:
            return
        # Ranks, so that skew and outliers don't matter.
        ranks = frame["value"].rank().to_numpy()
        ranks = (ranks - ranks.min()) / np.ptp(ranks)
        yield np.zeros(len(lines), int), lines, ranks - ranks.mean()
        if distinct > 2:
            place = ranks * (min(KNOTS, distinct) - 1)
            knot, beyond = np.floor(place), place % 1
            yield np.append(knot, knot + 1), np.tile(lines, 2), np.append(1 - beyond, beyond)
        return
    if isinstance(column.dtype, pl.List):
        frame = frame.explode("value")
    # A value that only one row has, such as an address, says nothing about any other.
    frame = frame.drop_nulls().unique().filter(pl.len().over("value") > 1).sort("line", "value")
    features, lines = frame["value"].rank("dense").to_numpy(), frame["line"].to_numpy()
    yield features, lines, np.bincount(lines)[lines] ** -0.5


class TraitRegression:
    """Feature vectors z with z(f) ~ Normal(0, (κ Λ)⁻¹), and one κ ~ Gamma for each group."""

    def __init__(self, traits: Traits, size: int) -> None:
        self.traits = traits
        self.vectors = np.zeros((len(traits.kinds), size))
        self.precisions = np.full(traits.kinds.max() + 1, 10.0)

    def redraw(self, residuals: Array, root: Array, random: np.random.Generator) -> None:
        """`residuals` are the rows less their prior mean, times `root`, where Λ = root root'."""
        kinds, size = self.traits.kinds, len(root)
        vectors = pad(self.vectors @ root)
        precisions = zeros(*vectors.shape)
        precisions[:] = self.precisions[kinds, None]
        noise = random.standard_normal(vectors.shape, f32)
        redraw_features(self.traits.members, precisions, noise, vectors, pad(residuals))
        white = vectors[:, :size].astype(np.float64)
        squares = np.bincount(kinds, np.square(white).sum(axis=1))
        self.precisions = random.gamma(1 + np.bincount(kinds) * size / 2) / (0.1 + squares / 2)
        self.vectors = white @ np.linalg.inv(root)

    def scatter(self) -> Array:
        return (self.vectors.T * self.precisions[self.traits.kinds]) @ self.vectors


def predict_rows(traits: Traits, rated: Array, rows: Array, random: np.random.Generator) -> Array:
    """What the attributes alone predict for each row that is not marked as rated.

    The chain's own vectors won't do: they only add to what a row's ratings already tell.
    """
    known, out = traits.among(rated), np.empty((np.count_nonzero(~rated), rows.shape[1]))
    # The bias and the strongest factors follow attributes most, so each band has its own κ.
    columns = np.arange(rows.shape[1])
    for band in filter(len, [*np.split(columns[:-1], [4, 16]), columns[-1:]]):
        target = rows[:, band].astype(np.float64)
        regression, explained = TraitRegression(known, len(band)), np.zeros_like(target)
        mean, vectors, burn, kept = 0.0, np.zeros_like(regression.vectors), 10, 30
        for sweep in range(burn + kept):
            residuals = target - explained
            centre = residuals.mean(axis=0)
            root = np.diag(1 / np.sqrt(residuals.var(axis=0) + 1e-3 * target.var(axis=0) + 1e-12))
            if sweep >= burn:
                mean, vectors = mean + centre / kept, vectors + regression.vectors / kept
            regression.redraw((residuals - centre) @ root, root, random)
            explained = known.apply(regression.vectors, len(target))
        out[:, band] = mean + traits.apply(vectors, len(rated))[~rated]
    return out

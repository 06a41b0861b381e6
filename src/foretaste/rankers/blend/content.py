"""What attributes say of items: which are alike, and who would have one that nobody has had."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foretaste.data.attributes import Attributes
from foretaste.data.features import FeatureEncoder
from foretaste.errors import ForetasteError
from foretaste.fitted.archive import Archive, Damaged, require
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.threads import single_threaded_blas
from foretaste.rankers.blend.tables import MOST_RANK
from foretaste.rankers.links import as_matrix

RANK, POWER_STEPS = 48, 2
MOST_FEATURE_ENTRIES = 4_000_000  # beyond this, the regressions read a sample of the items
NUMBER_SCALE = 0.5  # a number such as the year says less about likeness than a category does
# Each column's features have about unit length. Chosen on held-out films of MovieLens.
PENALTY, STEPS = 5.0, 25


@dataclass(frozen=True, eq=False)
class Content:
    """Two linear maps from an item's features. The last row of each is its intercept."""

    encoder: FeatureEncoder
    projection: Array  # to the features' principal components
    regression: Array  # to the item's SVD vector and its priors

    @classmethod
    @single_threaded_blas()
    def learn(cls, attributes: Attributes, table: pl.DataFrame) -> Content | None:
        """Without its regression. `table` has the rows of the items that someone had."""
        encoder = FeatureEncoder.fit(attributes)
        features = _features(encoder, table)
        features = features[_sample(features)]
        if features.shape[0] < 2 or not features.nnz:
            return None
        kinds = np.array([kind for _, kind in encoder.group_sources])[encoder.groups]
        scales = np.where(kinds == "number", NUMBER_SCALE, 1).astype(f32)[:, None]
        mean = features.mean(axis=0)
        size = min(RANK + 8, *features.shape)
        basis = np.random.default_rng(0).standard_normal((encoder.n_features, size), f32)
        for _ in range(POWER_STEPS + 1):
            basis *= scales
            image = scales * (features.T @ (features @ basis - mean @ basis))
            squares, turn = np.linalg.eigh(image.T.astype(float) @ image)
            real = squares > 1e-9 * squares[-1]
            basis = image @ (turn * real / np.sqrt(np.where(real, squares, 1)))[:, ::-1].astype(f32)
        return cls(
            encoder, _with_intercept(scales * basis[:, :RANK], mean, 0), np.empty((0, 0), f32)
        )

    @single_threaded_blas()
    def predicting(self, table: pl.DataFrame, targets: Array) -> Content:
        """With a regression from the table's rows to those of `targets`."""
        features = _features(self.encoder, table)
        rows = _sample(features)
        return Content(self.encoder, self.projection, _ridge(features[rows], targets[rows]))

    def describe(self, table: pl.DataFrame) -> tuple[Array, Array, Array]:
        """Each row's unit vector of likeness, its regression, and whether it has any features."""
        features = _features(self.encoder, table)
        is_described = np.diff(features.indptr) > 0
        vectors = features @ self.projection[:-1] + self.projection[-1]
        vectors *= (is_described / np.maximum(np.linalg.norm(vectors, axis=1), 1e-6))[:, None]
        if not self.regression.size:
            return vectors, vectors[:, :0], is_described
        return vectors, features @ self.regression[:-1] + self.regression[-1], is_described

    def store(self, archive: Archive) -> None:
        facts, arrays = self.encoder.state()
        archive.put(encoding=facts, projection=self.projection, regression=self.regression)
        archive.section("encoder").put(**arrays)

    @classmethod
    def restore(cls, archive: Archive, n_targets: int) -> Content:
        arrays = archive.section("encoder").all_arrays()
        try:
            encoder = FeatureEncoder.restore(archive.fact("encoding", dict), arrays)
        except ForetasteError as error:
            raise Damaged("the ranker's encoding of the attributes is wrong") from error
        rows = encoder.n_features + 1
        projection = archive.array("projection", f32, rows, None)
        require(0 < projection.shape[1] <= MOST_RANK, "the ranker's projection has the wrong shape")
        return cls(encoder, projection, archive.array("regression", f32, rows, n_targets))


def _features(encoder: FeatureEncoder, table: pl.DataFrame) -> Any:
    return as_matrix(encoder.encode(table), encoder.n_features)


def _sample(features: Any) -> Array:
    """Evenly spread rows that have features."""
    return np.flatnonzero(np.diff(features.indptr))[:: features.nnz // MOST_FEATURE_ENTRIES + 1]


def _with_intercept(weights: Array, feature_mean: Array, target_mean: Array | float) -> Array:
    return np.vstack([weights, target_mean - feature_mean @ weights], dtype=f32)


def _ridge(features: Any, targets: Array) -> Array:
    """Ridge regression with an intercept, by conjugate gradients on all targets at once."""
    mean, centre = features.mean(axis=0), targets.mean(axis=0)
    weights = np.zeros((features.shape[1], targets.shape[1]), f32)
    p = r = features.T @ (targets - centre).astype(f32)
    for _ in range(STEPS):
        image = features.T @ (features @ p - mean @ p) + f32(PENALTY) * p
        size = (r * r).sum(axis=0)
        alpha = size / np.maximum((p * image).sum(axis=0), f32(1e-30))
        weights, r = weights + alpha * p, r - alpha * image
        p = r + (r * r).sum(axis=0) / np.maximum(size, f32(1e-30)) * p
    return _with_intercept(weights, mean, centre)

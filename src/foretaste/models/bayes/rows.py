"""One side of the Gibbs sampler: its rows w = (γ, β), and their prior.

    w(row) ~ Normal( implicit features(row) · Z + side features(row) · A,  (ρ(row) Λ)⁻¹ )
    each row of Z and of A ~ Normal( 0, (κ Λ)⁻¹ ), with one κ for each group of features

This is Macau's prior (Simm et al. 2017), made Student's t by a multiple ρ for each row.
"""

import numpy as np

from foretaste.kernels.csr import CSR
from foretaste.kernels.embeddings import Embeddings, Ridge
from foretaste.kernels.exact import solve_exactly
from foretaste.kernels.gibbs import relax
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.normal import fill_normal
from foretaste.kernels.products import chunks, cross, product
from foretaste.kernels.simd import padded, zeros
from foretaste.kernels.threads import over_spans
from foretaste.models.bayes.hyperpriors import Multiples, Precision, draw_precisions, inverse_lower
from foretaste.models.bayes.implicit import feature_groups
from foretaste.models.bayes.side_features import SideFeatures, SideRegression

# Where the chain starts, on latent values of variance 1.
FIRST_FACTOR_DEVIATION, FIRST_BIAS_DEVIATION, FIRST_FEATURE_PRECISION = 0.18, 0.4, 10.0
FEWEST_DEGREES = 3  # the rows keep a finite variance


class RowSampler:
    def __init__(
        self,
        rows: CSR,
        weights: Array | None,
        features: Array,
        side_features: SideFeatures | None,
        size: int,
        random: np.random.Generator,
    ) -> None:
        n = rows.n_rows
        self.rows, self.weights, self.features, self.size = rows, weights, features, size
        self.counts, self.random = rows.counts, random
        self.drawn, self.means, self._noise = (zeros(n, padded(size)) for _ in range(3))
        is_bias = np.arange(size) == size - 1
        deviations = np.where(is_bias, FIRST_BIAS_DEVIATION, FIRST_FACTOR_DEVIATION)
        self.precision = Precision(deviations, is_bias.astype(int))
        self.multiples = Multiples(np.full(n, size), FEWEST_DEGREES)
        self.coefficients = np.zeros((features.shape[1], size))
        self.feature_precisions = np.full(features.shape[1], FIRST_FEATURE_PRECISION)
        self.regression = None if side_features is None else SideRegression(side_features, size)
        self._offsets: Array | None = None  # the side features' part of the prior mean
        self._order, self._chunks = np.argsort(self.counts), chunks(features)
        self.factorise_features()

    def draw_rows(
        self, other: RowSampler, own: Array, partners: Array | None, relaxation: float
    ) -> None:
        """Draw every row given the other side. Whitened, the prior is a plain ridge.

        A rating's precision is `own` of its row times `partners` of its partner. A draw lands on
        the far side of its mean from the last one, by the share `relaxation`. That keeps the same
        distribution and explores it faster (Adler 1981).
        """
        width, key = self.drawn.shape[1], int(self.random.integers(2**63))
        root, back = self._padded(self.precision.root), self._padded(self.precision.back)
        white = self.coefficients.astype(f32) @ root[: self.size]

        def prepare(first: int, last: int) -> None:
            np.matmul(self.features[first:last], white, out=self.means[first:last])
            if self._offsets is not None:
                self.means[first:last] += self._offsets[first:last] @ root[: self.size]
            fill_normal(first * width, last * width, key, self._noise.reshape(-1))

        over_spans(prepare, self._chunks)
        solve_exactly(
            self.rows,
            other.as_partner(back.T),
            Ridge((self.multiples.values / own).astype(f32), np.empty(0, f32)),
            self.size,
            Embeddings(self.means, np.empty(0, f32)),
            weights=partners,
            entry_weights=self.weights,
            noise=self._noise,
            order=self._order,
        )
        reach = np.sqrt((1 - relaxation**2) / own).astype(f32)

        def finish(first: int, last: int) -> None:
            span = slice(first, last)
            self.means[span] = self.means[span] @ back
            noise = self._noise[span] @ back
            relax(self.drawn[span], self.means[span], noise, reach[span], relaxation)

        over_spans(finish, self._chunks)

    def as_partner(self, basis: Array | None = None) -> Embeddings:
        """The other side multiplies (γ, 1) and adds β. `basis`, padded, turns the first part."""
        if basis is None:
            factors = zeros(*self.drawn.shape)
            factors[:] = self.drawn
            factors[:, self.size - 1] = 1
        else:
            turn = basis.copy()
            turn[self.size - 1] = 0
            factors = product(self.drawn, turn)
            factors += basis[self.size - 1]
        return Embeddings(factors, self.drawn[:, self.size - 1].copy())

    def draw_prior(self, in_full: bool) -> None:
        """Λ with Z integrated out, and then Z. In full, also A, ρ and κ, which cost more."""
        random, rows = self.random, self.drawn[:, : self.size]
        target = rows if self._offsets is None else rows - self._offsets
        weighted = target * self.multiples.values.astype(f32)[:, None]
        pull = self._whitener @ cross(self.features, weighted)
        n, scatter = len(rows), cross(target, weighted) - pull.T @ pull
        if self.regression is not None:
            n, scatter = n + len(self.regression.vectors), scatter + self.regression.scatter()
        self.precision.draw(n, scatter, random)
        root, back = self.precision.root, self.precision.back
        white = self._whitener.T @ (pull @ root + random.standard_normal(pull.shape))
        self.coefficients = white @ back
        if not in_full:
            return
        residuals = product(target, self._padded(root)[: self.size])
        residuals[:, : self.size] -= product(self.features, white)
        if self.regression is not None:
            self.regression.draw(residuals, self.multiples.values, root, back, random)
            self._offsets = self.regression.offsets()
        self.multiples.draw(np.einsum("rf,rf->r", residuals, residuals), random)
        self.feature_precisions = draw_precisions(feature_groups(len(white)), white, random)
        self.factorise_features()

    def factorise_features(self) -> None:
        """Z's posterior covariance is whitener' whitener ⊗ Λ⁻¹. It changes with ρ and κ."""
        self._whitener = inverse_lower(np.linalg.cholesky(self.feature_gram(self.multiples.values)))

    def feature_gram(self, weights: Array) -> Array:
        gram = cross(self.features, self.features, weights)
        # The last term outweighs float32's rounding, which could make the matrix indefinite.
        return gram + np.diag(self.feature_precisions + 1e-5 * gram.diagonal())

    def _padded(self, square: Array) -> Array:
        out = np.zeros((self.drawn.shape[1],) * 2, f32)
        out[: self.size, : self.size] = square
        return out

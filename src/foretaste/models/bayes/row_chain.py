"""One side of the Gibbs sampler: its rows w = (γ, β), their prior and their noise levels.

w(row) ~ Normal( features(row) · Z + Σ z(attribute),  Λ⁻¹ )
Z ~ Normal(0, (κ Λ)⁻¹),   Λ ~ Wishart,   κ ~ Gamma,   level(row) ~ Gamma(ν/2, ν/2)
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import gammaln

from foretaste.kernels.csr import CSR
from foretaste.kernels.embeddings import Embeddings, Ridge
from foretaste.kernels.exact import solve_exactly
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.products import chunks, cross, product
from foretaste.kernels.simd import padded, zeros
from foretaste.kernels.threads import over_spans, run_all
from foretaste.models.bayes.traits import TraitRegression, Traits

PRIOR_SCATTER, PRIOR_DEGREES = 0.6, 2
# A quiet row is trusted by this power of its level. Full trust suits the model, but real rows
# are also quiet because they sit at the end of the scale, and then they mislead their partners.
TRUST = 0.6
DEGREES = 2 ** np.arange(2, 10.5, 0.5)  # the candidates for ν
ROWS_TO_CHOOSE_DEGREES = 3000


class RowChain:
    def __init__(
        self,
        rows: CSR,
        features: Array,
        traits: Traits | None,
        size: int,
        seed: np.random.SeedSequence,
    ) -> None:
        n = rows.n_rows
        self.rows, self.features, self.size = rows, features, size
        self.counts = rows.counts
        self.random = np.random.default_rng(seed)
        self.drawn, self.means = zeros(n, padded(size)), zeros(n, padded(size))
        self.regression = None if traits is None else TraitRegression(traits, size)
        self.feature_precision = 10.0
        self.levels, self.noise, self.degrees = np.ones(n), np.ones(n), DEGREES[4]
        self._order = np.argsort(self.counts)
        self._chunks = chunks(self.drawn)
        self._streams = [
            np.random.Generator(np.random.SFC64(s)) for s in seed.spawn(len(self._chunks))
        ]
        self._normals = np.empty((n, size), f32)
        self._feature_squares, self._feature_turn = np.linalg.eigh(cross(features, features))
        self._coefficients = np.zeros((features.shape[1], size))
        self._explained: Array | None = None  # by the attributes
        self.root = np.diag([5.5] * (size - 1) + [2.5])  # Λ = root root'

    @property
    def weights(self) -> Array:
        return self.levels**TRUST

    def draw_rows(self, other: "RowChain", precision: float, overshoot: float) -> None:
        """Draw every row given the other side. In whitened terms the prior is a plain ridge.

        A draw lands on the far side of its mean from the last one, by the share `overshoot`. That
        keeps the same distribution (Adler's over-relaxation) and explores it faster.
        """
        size, back = self.size, np.linalg.inv(self.root)
        white = (self._coefficients @ self.root).astype(f32)

        def prepare(first: int, last: int, stream: np.random.Generator) -> None:
            self.means[first:last, :size] = self.features[first:last] @ white
            if self._explained is not None:
                self.means[first:last, :size] += self._explained[first:last] @ self.root.astype(f32)
            stream.standard_normal(dtype=f32, out=self._normals[first:last])

        run_all(prepare, [(*span, s) for span, s in zip(self._chunks, self._streams, strict=True)])
        ridge = (1 / (precision * self.weights)).astype(f32)
        solve_exactly(
            self.rows,
            other.as_partner(back.T),
            Ridge(ridge, np.empty(0, f32)),
            size,
            Embeddings(self.means, np.empty(0, f32)),
            weights=other.weights,
            noise=self._normals,
            order=self._order,
        )
        reach, back = np.sqrt(ridge * f32(1 - overshoot**2))[:, None], back.astype(f32)

        def finish(first: int, last: int) -> None:
            means, drawn = self.means[first:last, :size], self.drawn[first:last, :size]
            means[:] = means @ back
            drawn -= means
            drawn *= f32(-overshoot)
            drawn += means
            drawn += (self._normals[first:last] * reach[first:last]) @ back

        over_spans(finish, self._chunks)

    def as_partner(self, basis: Array | None = None) -> Embeddings:
        """The other side multiplies (γ, 1) and adds β. `basis` turns the first part."""
        size, width = self.size, self.drawn.shape[1]
        if basis is None:
            factors = zeros(*self.drawn.shape)
            factors[:] = self.drawn
            factors[:, size - 1] = 1
        else:
            turn = np.zeros((width, width), f32)
            turn[:size, :size] = basis
            constant = turn[size - 1].copy()
            turn[size - 1] = 0
            factors = product(self.drawn, turn)
            factors += constant
        return Embeddings(factors, self.drawn[:, size - 1].copy())

    def draw_prior(self) -> None:
        """Λ with Z integrated out, then Z, κ and the attributes' vectors."""
        size, random = self.size, self.random
        rows = self.drawn[:, :size]
        target = rows if self._explained is None else rows - self._explained
        certainty = (np.maximum(self._feature_squares, 0) + self.feature_precision)[:, None]
        pull = self._feature_turn.T @ cross(self.features, target)
        scatter = PRIOR_SCATTER * np.eye(size) + cross(target, target) - pull.T @ (pull / certainty)
        degrees = len(rows) + PRIOR_DEGREES * size
        if self.regression is not None:
            scatter += self.regression.scatter()
            degrees += len(self.regression.vectors)
        self.root = _wishart_root(degrees, scatter, random)
        white = pull @ self.root / certainty + random.standard_normal(pull.shape) / np.sqrt(
            certainty
        )
        self._coefficients = self._feature_turn @ white @ np.linalg.inv(self.root)
        self.feature_precision = random.gamma(1 + white.size / 2) / (1 + np.square(white).sum() / 2)
        if self.regression is not None:
            residuals = product(target - product(self.features, self._coefficients), self.root)
            self.regression.redraw(residuals, self.root, random)
            self._explained = self.regression.traits.apply(self.regression.vectors, len(rows))

    def draw_levels(
        self, squares: Array, choose_degrees: bool, random: np.random.Generator
    ) -> None:
        """`squares` are each row's squared residuals, over what its partners lead one to expect."""
        if choose_degrees:
            step = len(squares) // ROWS_TO_CHOOSE_DEGREES + 1
            n, sums, nu = self.counts[::step], squares[::step], DEGREES[:, None]
            evidence = gammaln((nu + n) / 2) - gammaln(nu / 2) + nu / 2 * np.log(nu)
            evidence -= (nu + n) / 2 * np.log(nu + sums)
            self.degrees = DEGREES[evidence.sum(axis=1).argmax()]
        shape, rate = (self.degrees + self.counts) / 2, (self.degrees + squares) / 2
        self.levels, self.noise = random.standard_gamma(shape) / rate, rate / (shape - 1)


def _wishart_root(degrees: int, scatter: Array, random: np.random.Generator) -> Array:
    """R such that RR' ~ Wishart(degrees, scatter⁻¹), by Bartlett's decomposition."""
    size = len(scatter)
    bartlett = np.tril(random.standard_normal((size, size)), -1)
    bartlett[np.diag_indices(size)] = np.sqrt(random.chisquare(degrees - np.arange(size)))
    lower = np.linalg.cholesky(scatter)
    return solve_triangular(lower, bartlett, lower=True, trans="T", check_finite=False)

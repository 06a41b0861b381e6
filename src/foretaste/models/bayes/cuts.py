"""The sampler's ordinal part: a latent value for each rating, and cuts for each user.

    rating = the level whose cuts enclose z,        z ~ Normal(score, 1 / precision(item))
    ln gaps(user) ~ Normal(μ, P⁻¹),                 μ ~ Normal(ln of the marginal's gaps, I)

Cuts for each user follow OrdRec (Koren and Sill 2011). P is full, so that one unused half star
tells of the others.
"""

from itertools import pairwise

import numpy as np

from foretaste.kernels.csr import CSR
from foretaste.kernels.embeddings import Embeddings
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.latent import GapPrior, draw_latent
from foretaste.kernels.products import cross
from foretaste.kernels.simd import width_of
from foretaste.kernels.threads import over_spans
from foretaste.models.bayes.hyperpriors import Precision
from foretaste.models.bayes.levels import Marginal

FIRST_DEVIATION = 0.2  # of the users' log gaps, where the chain starts
RATINGS_PER_PART, MOST_PARTS = 10_000, 8


class CutSampler:
    def __init__(self, by_user: CSR, marginal: Marginal, weights: Array | None) -> None:
        """`by_user` holds ratings. `latent` has their latent values, from the first draw on."""
        self.levels = marginal.levels.of(by_user.data)
        self.latent = by_user.with_data(np.zeros(len(self.levels), f32))
        self.weights = np.empty(0, f32) if weights is None else weights
        self.cells, n = marginal.levels.cells(), len(marginal.gaps)
        self.mean = self.marginal_mean = np.log(marginal.gaps, dtype=np.float64)
        self.log_gaps = np.tile(self.mean.astype(f32), (by_user.n_rows, 1))
        self.precision = Precision(np.full(n, FIRST_DEVIATION), np.arange(n))
        # The parts depend on the data alone, since each sums the items' squares by itself.
        parts = min(2 ** (len(self.levels) // RATINGS_PER_PART).bit_length() // 2, MOST_PARTS) or 1
        firsts = np.searchsorted(by_user.indptr, np.arange(parts) * len(self.levels) // parts)
        self._spans = list(pairwise([*firsts.tolist(), by_user.n_rows]))

    @property
    def prior(self) -> GapPrior:
        root = self.precision.root
        return GapPrior(self.mean.astype(f32), (root @ root.T).astype(f32))

    def draw(
        self,
        users: Array,
        items: Embeddings,
        precisions: Array,
        residuals: Array,
        random: np.random.Generator,
    ) -> Array:
        """Redraw the latent values and the gaps. Returns each item's sum of squared residuals."""
        ratings = self.latent, self.levels, self.weights
        model = users, items, width_of(users), precisions.astype(f32)
        state = self.cells, self.log_gaps, self.prior, int(random.integers(2**63)), residuals
        return np.sum(over_spans(draw_latent, self._spans, *ratings, *model, *state), 0, float)

    def draw_prior(self, random: np.random.Generator) -> None:
        n, size = self.log_gaps.shape
        if not size:
            return
        departures = self.log_gaps - self.mean.astype(f32)
        self.precision.draw(n, cross(departures, departures), random)
        precision = self.precision.root @ self.precision.root.T
        certainty = n * precision + np.eye(size)
        pull = precision @ self.log_gaps.sum(axis=0, dtype=np.float64) + self.marginal_mean
        noise = np.linalg.cholesky(certainty) @ random.standard_normal(size)
        self.mean = np.linalg.solve(certainty, pull + noise)

"""The Gibbs sampler: Bayesian matrix factorisation (Salakhutdinov and Mnih 2008) of latent values.

    z(u,i) ~ Normal( β(u) + β(i) + γ(u)·γ(i),  1 / (τ λ(i)) ),        τ ~ Exponential(mean 2)

`cuts` ties z to the ratings, and `rows` has the prior of γ and β. A user needs no multiple λ of
their own, since narrow gaps between their cuts make them noisy.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from foretaste.data.training import ITEMS, USERS
from foretaste.kernels.csr import CSR, transpose
from foretaste.kernels.gibbs import permute
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.threads import even_spans, over_spans, run_all
from foretaste.models.bayes.cuts import CutSampler
from foretaste.models.bayes.hyperpriors import Multiples
from foretaste.models.bayes.levels import Marginal
from foretaste.models.bayes.rows import RowSampler
from foretaste.models.bayes.side_features import SideFeatures
from foretaste.models.bayes.time_effects import WindowSampler

# These set how fast the chain mixes, and leave the posterior as it is.
RELAXATION = 0.7  # on cuts of four training sets, 0.9 was no better
PLAIN_SWEEPS = 4  # over-relaxation and most priors wait until the rows are roughly right
FULL_EVERY = 4  # sweeps; on cuts of four training sets, 2 was no better and cost more
RATINGS_FOR_THREADS = 20_000  # below this, the steps are mostly Python and cannot overlap

FEWEST_DEGREES = 4  # of λ, the least at which an unrated item's noise has a finite variance


class Chain:
    def __init__(
        self,
        by_user: CSR,
        marginal: Marginal,
        features: list[Array],
        side_features: list[SideFeatures | None],
        factors: int,
        seed: int,
        weights: Array | None = None,
        times: Array | None = None,
    ) -> None:
        """`by_user` holds the ratings. Every user and item has at least one."""
        *streams, self.random, self._time_stream = np.random.default_rng(seed).spawn(4)
        self.cuts = CutSampler(by_user, marginal, weights)
        entries = by_user.with_data(np.arange(len(by_user.data), dtype=np.uint32))
        by_item = transpose(entries, len(features[ITEMS]))
        self._by_item_order = by_item.data
        rows = self.cuts.latent, by_item.with_data(np.empty(len(by_item.data), f32))
        weighted = weights, None if weights is None else weights[by_item.data]
        self.sides = [
            RowSampler(rows[s], weighted[s], features[s], side_features[s], factors + 1, streams[s])
            for s in (USERS, ITEMS)
        ]
        users, items = self.sides
        items.drawn[:, factors] = items.coefficients[0, factors] = marginal.mean
        start = self.random.standard_normal((by_user.n_rows, factors), f32)
        users.drawn[:, :factors] = 0.1 * start
        counts = by_item.counts if weights is None else np.bincount(by_user.indices, weights)
        self.precision, self.multiples, self.sweeps = 1.0, Multiples(counts, FEWEST_DEGREES), 0
        self.windows = WindowSampler.for_times(by_user, times)
        # Of the latent values, and what the effects of all windows explain of that.
        self._residuals, self._effects = np.zeros((2, len(by_user.data) * bool(self.windows)), f32)
        self._draw_latent(False)

    def sweep(self) -> float:
        """Returns the sum of the latent values' squared residuals."""
        is_settled = self.sweeps >= PLAIN_SWEEPS
        self.draw_rows(RELAXATION * is_settled)
        in_full = is_settled and self.sweeps % FULL_EVERY == 0
        steps: list[tuple[Callable[[bool], Any], bool]] = [
            (self._draw_latent, is_settled),
            *((s.draw_prior, in_full) for s in self.sides),
        ]
        if len(self._by_item_order) < RATINGS_FOR_THREADS:
            results = [draw(given) for draw, given in steps]
        else:
            results = run_all(lambda draw, given: draw(given), steps)
        self.sweeps += 1
        return float(results[0])

    def draw_rows(self, relaxation: float) -> None:
        users, items = self.sides
        spans = even_spans(len(items.rows.data), 2)
        over_spans(permute, spans, users.rows.data, self._by_item_order, items.rows.data)
        multiples = self.multiples.values
        items.draw_rows(users, self.precision * multiples, None, relaxation)
        users.draw_rows(items, np.full(len(users.drawn), self.precision), multiples, relaxation)

    def draw_time_effects(self) -> None:
        """Time effects are fitted to the residuals, and do not affect the rest of the chain.

        So times cannot change a prediction that is given no time, or a time not seen before.
        """
        precisions, rows = self.precision * self.multiples.values, self.cuts.latent
        for window in self.windows:
            window.draw(rows, self._residuals, self._effects, precisions, self._time_stream)

    def _draw_latent(self, is_settled: bool) -> float:
        """The latent values and the cuts, and then the noise that they leave."""
        (users, items), random = self.sides, self.random
        precisions = self.precision * self.multiples.values
        squares = self.cuts.draw(
            users.drawn, items.as_partner(), precisions, self._residuals, random
        )
        if is_settled:
            self.multiples.draw(self.precision * squares, random)
        if is_settled and self.sweeps % 2:
            self.cuts.draw_prior(random)
        shape = 1 + self.multiples.counts.sum() / 2
        self.precision = random.gamma(shape) / (0.5 + squares @ self.multiples.values / 2)
        return squares.sum()

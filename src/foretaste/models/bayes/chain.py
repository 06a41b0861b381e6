"""The Gibbs sampler, on standardised ratings.

r(u,i) ~ Normal( β(u) + β(i) + γ(u)·γ(i),  1 / (τ level(u) level(i)) )
"""

import numpy as np

from foretaste.fitted.scorer import ITEMS, USERS
from foretaste.kernels.embeddings import Embeddings, squared_errors
from foretaste.kernels.gibbs import weighted_squares
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.threads import run_all
from foretaste.models.bayes.company import Company
from foretaste.models.bayes.occasions import WindowChain
from foretaste.models.bayes.row_chain import RowChain
from foretaste.models.bayes.traits import Traits
from foretaste.models.training import LocalTraining

OVERSHOOT = 0.7
PLAIN_SWEEPS = 4  # overshooting and noise levels wait until the rows are roughly right
MOST_PATTERN_RANK = 128


class Chain:
    def __init__(
        self,
        training: LocalTraining,
        times: Array | None,
        traits: list[Traits | None],
        factors: int,
        seed: int,
    ) -> None:
        self.by_user = training.by_user
        n_users, n_items = map(len, training.counts)
        self.windows = WindowChain.for_times(self.by_user, times)
        rows, size = (self.by_user, training.by_item), factors + 1
        rank = max(min(2 * size, MOST_PATTERN_RANK, min(n_users, n_items) // 2), 1)
        companies = Company.learn(*rows, rank)
        self.companies = [company for company, _ in companies]
        *seeds, own_seed, time_seed = np.random.SeedSequence(seed).spawn(4)
        self.sides = [
            RowChain(rows[side], companies[side][1], traits[side], size, seeds[side])
            for side in (USERS, ITEMS)
        ]
        self.random = np.random.default_rng(own_seed)
        self.sides[USERS].drawn[:, :factors] = 0.1 * self.random.standard_normal(
            (n_users, factors), f32
        )
        self.precision, self.sweeps = 1.3, 0
        self.residuals = np.empty(training.n, f32)
        self._effects = np.zeros(training.n if self.windows else 0, f32)  # of all windows together
        self._time_stream = np.random.default_rng(time_seed)

    def sweep(self) -> float:
        """Redraw everything once. Returns the sum of squared residuals that the new rows left."""
        users, items = self.sides
        settled = self.sweeps >= PLAIN_SWEEPS
        items.draw_rows(users, self.precision, OVERSHOOT * settled)
        users.draw_rows(items, self.precision, OVERSHOOT * settled)
        own = Embeddings(users.drawn, np.zeros(len(users.drawn), f32))
        error = squared_errors(self.by_user, own, items.as_partner(), self.residuals).sum()
        run_all(
            lambda draw: draw(), [(self._draw_noise,), (users.draw_prior,), (items.draw_prior,)]
        )
        self.sweeps += 1
        return float(error)

    def draw_effects(self) -> None:
        """Effects of time explain what the rows leave, and the rows never hear of them.

        So times cannot change a prediction that is given no time, or a time not seen before.
        """
        users, items = self.sides
        weights = [self.precision * users.weights, items.weights]
        for window in self.windows:
            window.redraw(self.by_user, self.residuals, self._effects, weights, self._time_stream)

    def _draw_noise(self) -> None:
        """τ, then one side's levels: the other's squares would be out of date after that."""
        users, items = self.sides
        turn = self.sweeps % 2
        squares = weighted_squares(self.by_user, self.residuals, users.levels, items.levels)[turn]
        weighted = (squares * self.sides[turn].levels).sum()
        self.precision = self.random.gamma(1 + len(self.residuals) / 2) / (0.5 + weighted / 2)
        if self.sweeps >= PLAIN_SWEEPS:
            often = self.sweeps < 16 or self.sweeps % 16 < 2
            self.sides[turn].draw_levels(self.precision * squares, often, self.random)

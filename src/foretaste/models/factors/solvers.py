"""The loops that fit latent factors, by ALS or by SGD, and the search for their penalty."""

from collections.abc import Callable
from functools import cache

import numpy as np

from foretaste.data.training import ITEMS, USERS
from foretaste.fitted.priors import NonnegativePrior, RidgePrior
from foretaste.kernels.biases import recentre
from foretaste.kernels.embeddings import Embeddings, Ridge, penalty
from foretaste.kernels.jit import f32
from foretaste.kernels.sgd import make_grid, run_epoch, run_epochs
from foretaste.models.training import LocalTraining, RowSolver, Training
from foretaste.progress import track

Priors = tuple[RidgePrior, RidgePrior]

MOST_ALS_ITERATIONS = 200
QUICK_FIT = 2_500_000  # ratings times epochs; so few need no progress bar
# For non-negative rows. On the training parts of ml-100k and douban, twice as many sweeps lowered
# the objective by under 0.2%.
SWEEPS = 5
SETTLED = 1e-3  # the share by which an iteration must still lower the objective

FEWEST_TO_CHECK, FEWEST_TO_SEARCH = 20, 500
# Between those counts one holdout is mostly noise, and the usual penalty shrinks every factor to 0.
# So several holdouts are pooled, to test only whether one much lighter penalty is clearly better.
LIGHT_STRENGTH, CHECKS, CLEARLY_BETTER = 0.3, 8, 0.7
HELD_OUT_SHARE, MOST_HELD_OUT = 0.1, 500_000
SEARCH_RATIO, SEARCH_STEPS, SEARCH_ITERATIONS = 1.4, 10, 8


class FactorFit:
    """The state of a fit, on standardised ratings."""

    def __init__(self, training: Training, priors: Priors, factors: int, seed: int) -> None:
        self.training, self.factors, self.seed = training, factors, seed
        self.biased = priors[USERS].bias is not None
        self.nonnegative = isinstance(priors[USERS], NonnegativePrior)
        self.ridges = [prior.ridge(n) for prior, n in zip(priors, training.totals, strict=True)]
        self.embeddings = [Embeddings.blank(len(n), factors) for n in training.counts]
        self.offset = 0.0
        self.losses: list[float] = []

    def alternate(self, iterations: int | None, exact: bool, description: str) -> None:
        """ALS, for so many iterations or else until the objective settles."""
        self._initialise([USERS], 0.1)
        # Without biases, one direction carries the mean and needs a further step of its own.
        steps = None if exact else 2 if self.biased else 3
        if self.nonnegative:
            steps = None if exact else SWEEPS
            np.abs(self.embeddings[USERS].factors, out=self.embeddings[USERS].factors)
        for _ in track(range(iterations or MOST_ALS_ITERATIONS), description):
            penalties = 0.0
            for side in ITEMS, USERS:
                own, other, ridge = self.embeddings[side], self.shifted(1 - side), self.ridges[side]
                solver = RowSolver(steps, self.nonnegative, measures=side == USERS)
                error, on_factors = self.training.solve(
                    side, own, other, ridge, self.factors, solver
                )
                self._recentre(side)
                penalties += on_factors + self._bias_penalty(side)
            self.losses.append(max(error, 0) + penalties)
            if not np.isfinite(self.losses[-1]) or (iterations is None and self._settled()):
                break
        for side in USERS, ITEMS:
            self.training.fetch(side, self.embeddings[side])

    def descend(self, steps: list[tuple[float, float]], start: float) -> None:
        """SGD, an epoch for each pair of steps (for factors and biases), unless it diverges."""
        assert isinstance(self.training, LocalTraining)
        self._initialise([USERS, ITEMS], start)
        users, items = self.embeddings
        counts = [np.maximum(n, 1) for n in self.training.counts]
        user_decay, item_decay = (
            Ridge((factors / n).astype(f32), ((bias if self.biased else 0) / n).astype(f32))
            for (factors, bias), n in zip(self.ridges, counts, strict=True)
        )
        grid = make_grid(self.training.counts[USERS], self.training.counts[ITEMS], self.factors)
        weights = self.training.weights
        shared = self.training.by_user, grid, (users, items)
        if len(grid.user_cuts) == 2 and 1 < len(steps) < QUICK_FIT / self.training.n:
            # All but the last epoch, which measures the exact error.
            rates = np.array(steps[:-1]) * (1, self.biased)
            sides = (users, items), (user_decay, item_decay), (self.ridges[0], self.ridges[1])
            losses, self.offset = run_epochs(
                self.training.by_user, *sides, rates, self.offset, weights
            )
            for loss in losses.tolist():
                self.losses.append(loss)
                if self.diverged:
                    return
        for epoch in track(range(len(self.losses), len(steps)), "Fitting factors"):
            step, bias_step = steps[epoch][0], steps[epoch][1] * self.biased
            error = run_epoch(
                *shared, (user_decay, item_decay), step, bias_step, self.offset, weights
            )
            for side in USERS, ITEMS:
                self._recentre(side)
            if epoch == len(steps) - 1:
                with np.errstate(all="ignore"):
                    error = self.training.squared_error(users, self.shifted(ITEMS))
            self.losses.append(error + sum(map(penalty, self.embeddings, self.ridges, strict=True)))
            if self.diverged:
                return

    @property
    def diverged(self) -> bool:
        return (
            not self.losses[-1]
            < 100 * max(self.losses[0], self.training.weight)
            < 1e8 * self.training.weight
        )

    def shifted(self, side: int) -> Embeddings:
        """The side with α added to its biases, which is how kernels take α into account."""
        return Embeddings(
            self.embeddings[side].factors, self.embeddings[side].bias + f32(self.offset)
        )

    def _initialise(self, sides: list[int], deviation: float) -> None:
        random = np.random.default_rng(self.seed)
        for side in sides:
            counts = self.training.counts[side]
            start = random.random((len(counts), self.factors), f32)
            start -= f32(0.5)
            start *= (deviation * np.sqrt(12) * (counts > 0)).astype(f32)[:, None]
            self.embeddings[side].factors[:, : self.factors] = start

    def _recentre(self, side: int) -> None:
        if self.biased:
            self.offset += recentre(self.embeddings[side].bias, self.ridges[side].bias)

    def _bias_penalty(self, side: int) -> float:
        bias = self.embeddings[side].bias
        return penalty(Embeddings(np.empty((len(bias), 0), f32), bias), self.ridges[side])

    def _settled(self) -> bool:
        enough = len(self.losses) >= SEARCH_ITERATIONS
        return enough and self.losses[-2] - self.losses[-1] <= SETTLED * self.losses[-1]


def search_strength(
    training: Training, priors_at: Callable[[float], Priors], factors: int, seed: int
) -> float:
    """The multiple of the usual penalty that best predicts a held-out part of the training data."""
    if training.n < FEWEST_TO_CHECK:
        return 1.0
    is_tiny, share = training.n < FEWEST_TO_SEARCH, min(HELD_OUT_SHARE, MOST_HELD_OUT / training.n)
    holdouts = [training.holdout(share, seed ^ turn) for turn in range(CHECKS if is_tiny else 1)]

    def error_at(strength: float) -> float:
        squares = 0.0
        for rest, held in holdouts:
            fit = FactorFit(rest, priors_at(strength), factors, seed)
            fit.alternate(SEARCH_ITERATIONS, False, "Choosing the penalty")
            squares += held.squared_error(fit.embeddings[USERS], fit.shifted(ITEMS))
        return squares

    if is_tiny:
        return LIGHT_STRENGTH if error_at(LIGHT_STRENGTH) < CLEARLY_BETTER * error_at(1) else 1.0
    error = cache(lambda power: error_at(SEARCH_RATIO**power))

    power, direction = 0, 1 if error(1) < error(0) else -1
    while abs(power) < SEARCH_STEPS and error(power + direction) < error(power) * (1 - 1e-4):
        power += direction
    below, best, above = error(power - 1), error(power), error(power + 1)
    curvature = below - 2 * best + above
    between = np.clip((below - above) / (2 * curvature), -0.5, 0.5) if curvature > 0 else 0
    return float(SEARCH_RATIO ** (power + between))

"""The bias model: a mean, and how far each user and each item lies from it."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from foretaste.checks import check_choice, check_number, check_whole, is_auto
from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS, USERS, TrainingData
from foretaste.fitted.archive import Archive
from foretaste.fitted.factor_scorer import FactorScorer, Side
from foretaste.fitted.predictor import Predictor
from foretaste.fitted.priors import Penalty, RidgePrior
from foretaste.kernels.biases import bias_terms, move_biases, recentre
from foretaste.kernels.jit import Array
from foretaste.models.base import Model
from foretaste.models.training import LocalTraining, Training
from foretaste.progress import track
from foretaste.queries.panel import Uncertainty

MOST_ITERATIONS = 1000
FEWEST_FOR_CONJUGATE = 1000  # ratings; with fewer, its calls to NumPy cost more than it saves
SETTLED = 1e-5  # in standard deviations of the ratings
# Scaled by each coordinate's curvature the Hessian is at most 2, so steps below 1 are safe.
GRADIENT_STEP = 0.8
# `auto` adds one pseudo-row whose bias has this variance, which steadies it on little data.
USUAL_VARIANCE = 0.15


@dataclass(kw_only=True, eq=False, repr=False)
class Bias(Model):
    """f(u,i) = α + β(u) + β(i), minimising Σ (f − r)² + λ (Σ β(u)² + Σ β(i)²).

    Koren, "Factorization meets the neighborhood" (2008), section 2.1.

    Args:
        regularization: λ, or "auto" to estimate one for the users and one for the items.
        solver: "als" solves each side in turn; "gd" is gradient descent.
        iterations: How many to run, or "auto" to go on until the biases settle.
    """

    name = "bias"
    uses_weights = True

    regularization: float | str = "auto"
    solver: str = "als"
    iterations: int | str = "auto"

    def _check(self) -> None:
        check_number("regularization", self.regularization, auto=True)
        check_choice("solver", self.solver, ("als", "gd"))
        check_whole("iterations", self.iterations, 1, auto=True)

    def learn(self, data: TrainingData) -> FactorScorer:
        scorer, facts = self.solve(LocalTraining.of(data.ratings))
        data.facts.update(facts)
        return scorer

    def restore(self, archive: Archive, data: TrainingData) -> FactorScorer:
        return FactorScorer.restore(archive, data.shape, RidgePrior.restore)

    def uncertainty(self, predictor: Predictor) -> Uncertainty:
        """Read as a Bayesian model, a bias has the variance noise / (λ + n)."""
        ratings, scorer = predictor.data.ratings, predictor.scorer
        assert isinstance(scorer, FactorScorer) and ratings.ratings is not None
        pairs = ratings.users().view(np.int32), ratings.indices.view(np.int32)
        weights = np.ones(len(ratings)) if ratings.weights is None else ratings.weights
        totals = [np.bincount(pairs[s], weights, ratings.shape[s]) for s in (USERS, ITEMS)]
        penalties = [cast(RidgePrior, side.prior).bias or Penalty() for side in scorer.sides]
        users, items = (1 / (n + each.at(n)) for n, each in zip(totals, penalties, strict=True))
        squares = _dot(weights, (ratings.ratings - scorer.score(*pairs)) ** 2)
        free = weights.sum() - _dot(totals[USERS], users) - _dot(totals[ITEMS], items)
        noise = (squares + scorer.spread**2) / (max(free, 0) + 1)
        # Part of each rating is spent on learning its user's bias.
        spent = (weights * users[pairs[USERS]]).clip(max=1)
        evidence = np.bincount(pairs[ITEMS], weights * (1 - spent), len(items))
        variances = noise / (penalties[ITEMS].at(totals[ITEMS]) + evidence)
        variances += _selection_errors(ratings, penalties, noise, variances)
        return Uncertainty(variances, (users, items))

    def solve(self, training: Training) -> tuple[FactorScorer, dict[str, Any]]:
        """Fit on ratings here or on a cluster. Returns the scorer, and facts about the fit."""
        if is_auto(self.regularization):
            penalties = estimate_penalties(training)
        else:
            penalties = (Penalty(float(self.regularization)),) * 2
        state, settle = _Biases(training, penalties), is_auto(self.iterations)
        if settle and self.solver == "als" and training.n >= FEWEST_FOR_CONJUGATE:
            losses = state.solve()
        else:
            losses = state.iterate(self.solver, None if settle else int(self.iterations))
        users, items = (
            Side.from_rows(np.empty((len(bias), 0)), bias, RidgePrior(Penalty(), penalty))
            for bias, penalty in zip(state.bias, penalties, strict=True)
        )
        mean = training.centre + training.spread * state.offset
        chosen = {"user_bias": penalties[USERS].shown(), "item_bias": penalties[ITEMS].shown()}
        history = [loss * training.spread**2 for loss in losses]
        learned = {"loss_history": history, "regularization": chosen}
        return FactorScorer(mean, training.spread, (users, items)), learned


def estimate_penalties(training: Training) -> tuple[Penalty, Penalty]:
    """Empirical Bayes: each side's λ is the noise's variance over its biases' variance."""
    penalties = [1 / USUAL_VARIANCE] * 2
    state = _Biases(training, (Penalty(penalties[0]), Penalty(penalties[1])))
    for _ in range(50):
        state.alternate()
        # How many of a side's biases the data determine, as in MacKay's evidence framework.
        free = [
            (n / (n + ridge)).sum() for n, ridge in zip(training.totals, state.ridge, strict=True)
        ]
        noise = (state.loss()[0] + 1) / (max(training.weight - sum(free), 0) + 1)
        before = penalties
        penalties = [
            float(noise * (used + 1) / (np.square(bias).sum() + USUAL_VARIANCE))
            for used, bias in zip(free, state.bias, strict=True)
        ]
        state.ridge = [
            Penalty(lam).at(n) for lam, n in zip(penalties, training.totals, strict=True)
        ]
        if np.allclose(before, penalties, rtol=0.01):
            break
    return Penalty(penalties[USERS]), Penalty(penalties[ITEMS])


def _selection_errors(
    ratings: Interactions, penalties: list[Penalty], noise: float, variances: Array
) -> Array:
    """The items' squared errors from harsh raters picking some items, and generous ones others.

    Penalising a user's bias assumes that they do not. So the items' biases are compared with those
    that an almost free user bias gives, as in Hausman's test (1978). Only as much of the gap counts
    as exceeds that in ratings drawn from the model itself.
    """
    if min(each.constant for each in penalties) < 0.1:  # such a penalty assumes next to nothing
        return np.zeros(len(variances))

    def squared_gaps(values: Interactions) -> Array:
        training, biases = LocalTraining.of(values), []
        for share in 1, 0.05:
            state = _Biases(training, (penalties[USERS].times(share), penalties[ITEMS]))
            state.solve()
            biases.append(state.bias[ITEMS] * training.spread)
        return (biases[1] - biases[0]) ** 2

    random = np.random.default_rng(0)
    drawn = random.normal(size=len(ratings)) / (
        1 if ratings.weights is None else ratings.weights**0.5
    )
    for each, n, rows in zip(
        penalties, ratings.shape, (ratings.users(), ratings.indices), strict=True
    ):
        drawn += random.normal(0, each.constant**-0.5, n)[rows]
    gaps = squared_gaps(ratings)
    by_chance = squared_gaps(replace(ratings, ratings=drawn * np.sqrt(noise)))
    return gaps * max(1 - (by_chance / variances).sum() / ((gaps / variances).sum() or 1), 0)


class _Biases:
    """The state of a fit. It needs only sums of the other side's biases, not the ratings."""

    def __init__(self, training: Training, penalties: tuple[Penalty, ...]) -> None:
        self.training, self.offset = training, 0.0
        self.ridge = [penalty.at(n) for penalty, n in zip(penalties, training.totals, strict=True)]
        self.bias = [np.zeros(len(n)) for n in training.totals]
        self.other_sums = [np.zeros(len(n)) for n in training.totals]
        self.given = list(zip(training.totals, training.sums, strict=True))
        self.is_stale = False  # whether the items' sums predate the users' last move

    def solve(self) -> list[float]:
        """Find x = α + β of the side with fewer rows, with the other side's biases eliminated.

        These are preconditioned conjugate gradients. A step costs at most as much as an iteration
        of ALS, and on sparse data a third as many are needed. Returns the objective at each step.
        """
        training, losses = self.training, list[float]()
        other, side = sorted((USERS, ITEMS), key=lambda side: -len(self.bias[side]))
        ridge, inverse = self.ridge[side], 1 / (training.totals[other] + self.ridge[other])
        diagonal, shares = training.totals[side] + ridge, ridge / ridge.sum()
        others_alone = inverse * training.sums[other]
        loss = training.squares - _dot(others_alone, training.sums[other])
        r = training.sums[side] - training.product(side, others_alone)
        x, p = self.bias[side], r / diagonal
        z, rz = p, _dot(r, p)
        while np.abs(z).max() > SETTLED and len(losses) < MOST_ITERATIONS:
            hp = diagonal * p - ridge * _dot(shares, p) - training.round_trip(side, p, inverse)
            alpha = rz / _dot(p, hp)
            x += alpha * p
            r -= alpha * hp
            losses.append(max(loss := loss - alpha * rz, 0.0))
            z = r / diagonal
            before, rz = rz, _dot(r, z)
            p = z + rz / before * p
        self.bias[other] = others_alone - inverse * training.product(other, x)
        self.offset = recentre(x, ridge)
        return losses or [loss]

    def iterate(self, solver: str, iterations: int | None) -> list[float]:
        """So many iterations, or as many as it takes to settle. Returns the objective at each."""
        losses, settled = [], SETTLED / (1 if solver == "als" else 10)
        for _ in track(range(iterations or MOST_ITERATIONS), "Fitting biases"):
            moved = self.alternate() if solver == "als" else self.descend()
            losses.append(sum(self.loss()))
            if iterations is None and moved < settled:
                break
        return losses

    def alternate(self) -> float:
        """One ALS iteration. Returns the largest change."""
        moved = self._move(ITEMS, 1.0)
        self._propagate(ITEMS)
        moved = max(moved, self._move(USERS, 1.0))
        self._propagate(USERS)
        return moved

    def descend(self) -> float:
        """One gradient step on all biases at once. Returns the largest change."""
        moved = max(self._move(side, GRADIENT_STEP) for side in (USERS, ITEMS))
        for side in USERS, ITEMS:
            self._propagate(side)
        return moved

    def loss(self) -> tuple[float, float]:
        """The squared error and the penalty. The users' terms hold α and the cross products."""
        users = bias_terms(*self._arrays(USERS), self.offset, 1.0)
        items = bias_terms(*self._arrays(ITEMS), 0.0, 0.0)
        return max(self.training.squares + users[0] + items[0], 0.0), users[1] + items[1]

    def _move(self, side: int, share: float) -> float:
        if self.is_stale:
            self.other_sums[ITEMS] = self.training.product(ITEMS, self.bias[USERS])
            self.is_stale = False
        return move_biases(*self._arrays(side), self.offset, share)

    def _propagate(self, side: int) -> None:
        """Only a further move reads the items' sums, so the last iteration is spared them."""
        self.offset += recentre(self.bias[side], self.ridge[side])
        if side == USERS:
            self.is_stale = True
        else:
            self.other_sums[USERS] = self.training.product(USERS, self.bias[ITEMS])

    def _arrays(self, side: int) -> tuple[Array, ...]:
        return self.bias[side], self.other_sums[side], *self.given[side], self.ridge[side]


def _dot(a: Array, b: Array) -> float:
    """BLAS would sum in an order that depends on its threads."""
    return float(np.einsum("i,i", a, b))

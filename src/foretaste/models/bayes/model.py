"""The settings of BayesianFactors, how `auto` fills them in, and the run of its chain."""

from dataclasses import dataclass

import numpy as np

from foretaste.checks import check_seed, check_whole, is_auto
from foretaste.data.features import FeatureEncoder
from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS, USERS, TrainingData, rows_among
from foretaste.fitted.archive import Archive
from foretaste.fitted.predictor import Predictor
from foretaste.kernels.jit import Array
from foretaste.kernels.simd import padded
from foretaste.kernels.threads import single_threaded_blas
from foretaste.memory import check_memory
from foretaste.models.base import Model
from foretaste.models.bayes.implicit import ImplicitFeatures
from foretaste.models.bayes.levels import Marginal
from foretaste.models.bayes.posterior import Posterior, restore_posterior
from foretaste.models.bayes.side_features import SideFeatures, encoded
from foretaste.progress import track
from foretaste.queries.panel import Uncertainty
lazy from foretaste.models.bayes.average import Average
lazy from foretaste.models.bayes.chain import Chain
lazy from foretaste.models.bayes.summary import summarise
lazy from foretaste.models.bayes.uncertainty import uncertainty_of

MOST_FACTORS = 255
BLOCK = 5  # sweeps over which rows are averaged; on cuts of four training sets, 10 was no better

# These trade time and memory against accuracy.
FEWEST_SWEEPS, USUAL_SWEEPS, MOST_SWEEPS = 50, 100, 300
WORK = 2.2e10  # the most that `auto` spends past the fewest, in the units of `_work_per_sweep`
# From the usual number on, `auto` stops once further sweeps could lower the squared error by only
# this share. Before that, it must be less than estimating so many more numbers would cost.
SETTLED, NUMBERS = 0.0025, 6
# On cuts of three sparse training sets, 31 factors gained 0.1 to 0.3% on 15 for about twice the
# time. Past these sizes that time, and the memory, count for more.
MANY_ROWS, MANY_UNKNOWNS = 30_000, 30_000_000
MOST_IMPLICIT_RANK, MOST_IMPLICIT_VALUES = 128, 50_000_000


@dataclass(kw_only=True, eq=False, repr=False)
class BayesianFactors(Model):
    """An ordered probit on α + β(u) + β(i) + γ(u)·γ(i), averaged over the posterior.

    Nothing needs tuning, each rating gets a chance, and attributes, events and times are used.

    Args:
        factors: The length of γ in the chain, or "auto". The average is kept with twice as many.
        iterations: Sweeps of the sampler, or "auto".
        seed: Decides the random draws.
    """

    name = "bayes"
    uses_attributes = True
    uses_weights = True

    factors: int | str = "auto"
    iterations: int | str = "auto"
    seed: int = 0

    def _check(self) -> None:
        check_whole("factors", self.factors, 1, MOST_FACTORS, auto=True)
        check_whole("iterations", self.iterations, 1, auto=True)
        check_seed(self.seed)

    @single_threaded_blas()
    def learn(self, data: TrainingData) -> Posterior:
        assert data.scale is not None and data.ratings.ratings is not None
        rated = [counts > 0 for counts in data.counts.ratings]
        ratings = _without_empty_rows(data.ratings, rated)
        factors = _usual_factors(ratings) if is_auto(self.factors) else int(self.factors)
        rows = sum(data.shape)
        needed = 80 * rows * padded(factors + 1) + 32 * len(data.interactions)
        check_memory(needed, f"Sampling {factors} factors for {rows:,} users and items")
        marginal = Marginal.of(data.ratings.ratings, data.scale)
        implicit, features = _implicit_features(data, rated, factors)
        encoders, side_features = zip(
            *(_side_features(data, side, rated[side]) for side in (USERS, ITEMS)), strict=True
        )
        by_user, columns = ratings.csr(ratings.ratings), (ratings.weights, ratings.times)
        chain = Chain(by_user, marginal, features, [*side_features], factors, self.seed, *columns)
        average, losses = self._run(chain, ratings)
        posterior = summarise(average, data, marginal.levels, implicit, [*encoders])
        data.facts.update(
            factors=factors,
            iterations=chain.sweeps,
            levels=len(marginal.levels.values) if marginal.levels.is_discrete else "continuous",
            noise=float(np.sqrt(average.shares[ITEMS] @ average.noise) * posterior.spread),
            loss_history=[loss * posterior.spread**2 for loss in losses],
        )
        return posterior

    def _run(self, chain: Chain, ratings: Interactions) -> tuple[Average, list[float]]:
        settle = is_auto(self.iterations)
        affordable = WORK / _work_per_sweep(ratings, chain.sides[USERS].size)
        sweeps = int(np.clip(affordable, FEWEST_SWEEPS, MOST_SWEEPS) if settle else self.iterations)
        # Few sweeps are left out: the early ones' variety helps more than their bias hurts.
        burn, average, losses = min(sweeps // 4, 5 + sweeps // 40), Average(chain), []
        for sweep in track(range(1, sweeps + 1), "Sampling"):
            losses.append(chain.sweep())
            if sweep > burn:
                average.add_sweep()
                if (sweep - burn) % BLOCK == 0 or sweep == sweeps:
                    average.close_block()
                    enough = max(NUMBERS / len(ratings), SETTLED * (sweep >= USUAL_SWEEPS))
                    if settle and sweep >= FEWEST_SWEEPS and average.sampling_error() < enough:
                        break
        return average, losses

    def uncertainty(self, predictor: Predictor) -> Uncertainty:
        assert isinstance(predictor.scorer, Posterior)
        return uncertainty_of(predictor.scorer, predictor.data)

    def restore(self, archive: Archive, data: TrainingData) -> Posterior:
        return restore_posterior(archive, data)


def _without_empty_rows(ratings: Interactions, rated: list[Array]) -> Interactions:
    """A row without ratings would only slow the chain down. It gets its prior mean afterwards."""
    if rated[USERS].all() and rated[ITEMS].all():
        return ratings
    users, items = map(rows_among, rated)
    return ratings.renumbered(users, items, (int(users.max()) + 1, int(items.max()) + 1))


def _implicit_features(
    data: TrainingData, rated: list[Array], factors: int
) -> tuple[list[ImplicitFeatures], list[Array]]:
    """Each side's tables, and the features of its rated rows.

    On cuts of four training sets a rank of four times the factors beat twice, and tied with eight.
    """
    rank = min(4 * padded(factors), MOST_IMPLICIT_RANK)
    while rank > 32 and rank * sum(data.shape) > MOST_IMPLICIT_VALUES:
        rank //= 2
    sides = ImplicitFeatures.learn(data.interactions, rank)
    return [tables for tables, _ in sides], [
        features if kept.all() else features[kept]
        for (_, features), kept in zip(sides, rated, strict=True)
    ]


def _side_features(
    data: TrainingData, side: int, rated: Array
) -> tuple[FeatureEncoder | None, SideFeatures | None]:
    attributes = data.attributes[side]
    if attributes is None or not (encoder := FeatureEncoder.fit(attributes)).n_features:
        return None, None
    rows = encoded(encoder, attributes, data.ids[side].values[rated])
    return encoder, SideFeatures.of(rows, encoder.groups)


def _usual_factors(ratings: Interactions) -> int:
    """More where rows have more ratings. With the bias they fill whole vectors."""
    rows = sum(ratings.shape)
    per_row = len(ratings) / rows
    size = 16 if per_row < 6 and rows > MANY_ROWS else 32 if per_row < 50 else 64
    if size > per_row and size * rows > MANY_UNKNOWNS:
        size //= 2  # more unknowns than ratings gain little, and here they would cost gigabytes
    return min(max(size, 16), padded(max(min(ratings.shape) // 4, 1))) - 1


def _work_per_sweep(ratings: Interactions, size: int) -> float:
    size = padded(size)
    return len(ratings) * (size * size / 30 + 40) + sum(ratings.shape) * size * 45

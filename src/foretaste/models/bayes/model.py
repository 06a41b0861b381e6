"""The settings of BayesianFactors, how `auto` fills them in, and the run of its chain."""

from dataclasses import dataclass

import numpy as np

from foretaste.checks import check_seed, check_whole, is_auto
from foretaste.data.ratings import Ratings
from foretaste.data.training import TrainingData
from foretaste.fitted.archive import Archive
from foretaste.fitted.scorer import ITEMS, USERS, Revision
from foretaste.kernels.jit import Array
from foretaste.kernels.simd import padded
from foretaste.kernels.threads import single_threaded_blas
from foretaste.memory import check_memory
from foretaste.models.base import Model
from foretaste.models.bayes.average import Average
from foretaste.models.bayes.chain import Chain
from foretaste.models.bayes.posterior import Posterior, restore_posterior
from foretaste.models.bayes.strangers import EXTRA_FACTORS
from foretaste.models.bayes.summary import summarise
from foretaste.models.bayes.traits import Traits, predict_rows
from foretaste.models.training import LocalTraining
from foretaste.progress import track

MOST_FACTORS = 255
FEWEST_SWEEPS, MOST_SWEEPS = 50, 300
WORK = 2.2e10  # what `auto` spends between those two, in the units of `_work_per_sweep`
BLOCK = 5
MANY_UNKNOWNS = 30_000_000
# `auto` stops once further sweeps could lower the squared error by only about this share.
SETTLED = 2e-4


@dataclass(kw_only=True, eq=False, repr=False)
class BayesianFactors(Model):
    """f(u,i) = α + β(u) + β(i) + γ(u)·γ(i), averaged over the posterior by Gibbs sampling.

    Nothing needs tuning, predictions come with intervals, and attributes and times are used.

    Args:
        factors: The length of γ in the chain, or "auto". The average is kept with twice as many.
        iterations: Sweeps of the sampler, or "auto".
        seed: Decides the random draws.
    """

    name = "bayes"
    uses_attributes = True

    factors: int | str = "auto"
    iterations: int | str = "auto"
    seed: int = 0

    def _check(self) -> None:
        check_whole("factors", self.factors, 1, MOST_FACTORS, auto=True)
        check_whole("iterations", self.iterations, 1, auto=True)
        check_seed(self.seed)

    @single_threaded_blas()
    def learn(self, data: TrainingData) -> Posterior:
        assert data.scale is not None
        rated, given = [counts > 0 for counts in data.counts.ratings], data.ratings
        ratings = Ratings(*data.ids, given.csr(given.ratings), data.scale, given.times)
        if not (is_whole := all(kept.all() for kept in rated)):
            ratings = ratings.subset(np.ones(len(ratings), np.bool_))
        factors = _usual_factors(ratings) if is_auto(self.factors) else int(self.factors)
        rows = ratings.n_users + ratings.n_items
        needed = 80 * rows * padded(factors + 1) + 32 * len(ratings)
        check_memory(needed, f"Sampling {factors} factors for {rows:,} users and items")
        # Ids that have attributes but no ratings join after the chain has run.
        traits = [
            Traits.of(table.table, ids.rows(table.ids.values)) if table else None
            for ids, table in zip(data.ids, data.attributes, strict=True)
        ]
        training = LocalTraining(ratings.by_user, ratings.n_items)
        of_rated = [
            each.among(kept) if each else None for each, kept in zip(traits, rated, strict=True)
        ]
        chain = Chain(training, ratings.times, of_rated, factors, self.seed)
        average, losses = self._run(chain, _work_per_sweep(ratings, factors))
        form = summarise(average, training, ratings)
        if not is_whole:
            form = _with_unrated(form, data, traits, rated, chain.random)
        learned = {
            "factors": factors,
            "iterations": chain.sweeps,
            "noise": float(np.sqrt(form.noise) * form.spread),
            "loss_history": [loss * training.spread**2 for loss in losses],
        }
        data.facts.update(learned)
        return form

    def _run(self, chain: Chain, work: float) -> tuple[Average, list[float]]:
        settle = is_auto(self.iterations)
        sweeps = int(
            np.clip(WORK / work, FEWEST_SWEEPS, MOST_SWEEPS) if settle else self.iterations
        )
        # Few sweeps are left out: the early ones' variety helps more than their bias hurts.
        burn, average, losses = min(sweeps // 4, 5 + sweeps // 40), Average(chain), []
        for sweep in track(range(1, sweeps + 1), "Sampling"):
            losses.append(chain.sweep())
            if sweep > burn:
                average.add_sweep()
                if (sweep - burn) % BLOCK == 0 or sweep == sweeps:
                    average.close_block()
                    if settle and sweep >= FEWEST_SWEEPS and average.sampling_error() < SETTLED:
                        break
        return average, losses

    def restore(self, archive: Archive, data: TrainingData) -> Posterior:
        return restore_posterior(archive, data.shape)


def _usual_factors(ratings: Ratings) -> int:
    """More where rows have more ratings. With the bias they fill whole vectors."""
    per_row = len(ratings) / (ratings.n_users + ratings.n_items)
    size = 16 if per_row < 6 else 32 if per_row < 50 else 64
    if size > per_row and size * (ratings.n_users + ratings.n_items) > MANY_UNKNOWNS:
        size //= 2  # more unknowns than ratings gain little, and here they would cost gigabytes
    size = max(size, 16)
    return min(size, padded(max(min(ratings.n_users, ratings.n_items) // 4, 1))) - 1


def _work_per_sweep(ratings: Ratings, factors: int) -> float:
    size, rows = padded(factors + 1), ratings.n_users + ratings.n_items
    return len(ratings) * (size * size / 30 + 40) + rows * size * 45


def _with_unrated(
    form: Posterior,
    data: TrainingData,
    traits: list[Traits | None],
    rated: list[Array],
    random: np.random.Generator,
) -> Posterior:
    user_sources, item_sources = (np.where(kept, np.cumsum(kept) - 1, -1) for kept in rated)
    nothing = np.empty(0, np.int64)
    grown = form.revised(Revision((user_sources, item_sources), (nothing, nothing), data, data))
    for side in USERS, ITEMS:
        if (described := traits[side]) is not None and not rated[side].all():
            own, places = form.sides[side], np.flatnonzero(~rated[side])
            known = np.column_stack([own.vectors[:-1, :-EXTRA_FACTORS], own.embeddings.bias[:-1]])
            rows = predict_rows(described, rated[side], known, random)
            grown.sides[side].vectors[places, :-EXTRA_FACTORS] = rows[:, :-1]
            grown.sides[side].embeddings.bias[places] = rows[:, -1]
    return grown

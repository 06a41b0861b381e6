"""Latent factors with a penalty, fitted by alternating least squares or by gradient descent."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from foretaste.checks import check_choice, check_number, check_seed, check_whole, is_auto
from foretaste.data.training import ITEMS, SIDE_NAMES, TrainingData
from foretaste.errors import ForetasteError
from foretaste.fitted.archive import Archive
from foretaste.fitted.factor_scorer import FactorScorer, Side
from foretaste.fitted.predictor import Predictor
from foretaste.fitted.priors import NonnegativePrior, Penalty, RidgePrior
from foretaste.fitted.state import Fitted
from foretaste.kernels.simd import padded
from foretaste.memory import check_memory
from foretaste.models.base import MOST_FACTORS, Model
from foretaste.models.bias import estimate_penalties
from foretaste.models.factors.given import from_vectors
from foretaste.models.factors.solvers import FactorFit, Priors, search_strength
from foretaste.models.training import LocalTraining, Training

# Where the search for a penalty starts, on standardised ratings.
USUAL_PENALTY = {
    "auto": Penalty(constant=3.0, per_root=1.1),
    "plain": Penalty(constant=15.0),
    "count": Penalty(per_rating=0.08),
}
FIRST_STEP = 0.03  # of SGD on standardised ratings; it falls to zero over the run


@dataclass(kw_only=True, eq=False, repr=False)
class LatentFactors(Model):
    """f(u,i) = α + β(u) + β(i) + γ(u)·γ(i), minimising Σ (f − r)² + λ Σ (β² + ‖γ‖²).

    Koren, Bell and Volinsky, "Matrix factorization techniques for recommender systems" (2009).

    Args:
        factors: The length of γ.
        regularization: λ, on the ratings as given, or "auto" to choose from the training data.
        penalty: "plain" gives every row the same λ, and "count" multiplies it by the row's number
            of ratings n. "auto" is "plain" for a given λ, and grows as √n for a chosen one.
        biases: With False, f(u,i) = γ(u)·γ(i) alone.
        nonnegative: With True, no entry of γ is below 0. Rows are solved by coordinate descent.
        solver: "als" (conjugate gradients), "als-exact" (Cholesky) or "sgd".
        iterations: How many to run, or "auto".
        learning_rate: A fixed step for "sgd", or "auto" for a safe, falling one.
        seed: Decides the starting values and the ratings that "auto" holds out.
    """

    name = "factors"
    uses_weights = True

    factors: int = 64
    regularization: float | str = "auto"
    penalty: str = "auto"
    biases: bool = True
    nonnegative: bool = False
    solver: str = "als"
    iterations: int | str = "auto"
    learning_rate: float | str = "auto"
    seed: int = 0

    def _check(self) -> None:
        check_whole("factors", self.factors, 1, MOST_FACTORS)
        check_number("regularization", self.regularization, auto=True)
        check_choice("penalty", self.penalty, USUAL_PENALTY)
        check_choice("biases", self.biases, (True, False))
        check_choice("nonnegative", self.nonnegative, (True, False))
        check_choice("solver", self.solver, ("als", "als-exact", "sgd"))
        check_whole("iterations", self.iterations, 1, auto=True)
        check_number("learning_rate", self.learning_rate, positive=True, auto=True)
        check_seed(self.seed)
        if self.solver == "sgd" and self.nonnegative:
            raise ForetasteError("Non-negative factors need solver='als' or 'als-exact'.")
        if self.solver != "sgd" and not is_auto(self.learning_rate):
            raise ForetasteError(
                f"learning_rate is for solver='sgd'; {self.solver!r} has no use for it."
            )

    @classmethod
    def from_factors(
        cls,
        user_factors: Any,
        item_factors: Any,
        *,
        scale: tuple[float, float],
        mean: float = 0,
        user_bias: Mapping[Any, float] | None = None,
        item_bias: Mapping[Any, float] | None = None,
    ) -> Self:
        """A ready model from `{id: vector}` mappings, or from frames with `id` and `features`."""
        data, scorer = from_vectors(
            (user_factors, item_factors), (user_bias, item_bias), scale, mean
        )
        biased = user_bias is not None or item_bias is not None
        model = cls(factors=scorer.factors, biases=biased)
        return model.holding(Fitted(data, Predictor(model, scorer, data), None))

    def learn(self, data: TrainingData) -> FactorScorer:
        if self.nonnegative and not self.biases and data.scale and data.scale[0] < 0:
            raise ForetasteError(
                "Non-negative factors alone cannot predict ratings below 0. Leave biases on."
            )
        rows = sum(data.shape)
        needed = 12 * rows * padded(self.factors) + 20 * len(data.ratings)
        check_memory(needed, f"Fitting {self.factors} factors for {rows:,} users and items")
        scorer, facts = self.solve(LocalTraining.of(data.ratings, None if self.biases else 0.0))
        data.facts.update(facts)
        return scorer

    def restore(self, archive: Archive, data: TrainingData) -> FactorScorer:
        return FactorScorer.restore(archive, data.shape, self._prior.restore)

    @property
    def _prior(self) -> type[RidgePrior]:
        return NonnegativePrior if self.nonnegative else RidgePrior

    def solve(self, training: Training) -> tuple[FactorScorer, dict[str, Any]]:
        """Fit on ratings here or on a cluster. Returns the scorer, and facts about the fit."""
        priors = self._priors(training)
        if self.solver == "sgd":
            fit = self._descend(training, priors)
        else:
            fit = FactorFit(training, priors, self.factors, self.seed)
            iterations = None if is_auto(self.iterations) else int(self.iterations)
            fit.alternate(iterations, self.solver == "als-exact", "Fitting factors")
            if not np.isfinite(fit.losses[-1]):
                raise ForetasteError(
                    f"The ratings do not determine {self.factors} factors at regularization="
                    f"{self.regularization!r}. Raise it, or use fewer factors."
                )
        sides, chosen = [], {}
        for name, rows, prior, counts in zip(
            SIDE_NAMES, fit.embeddings, priors, training.counts, strict=True
        ):
            vectors, is_rated = rows.factors[:, : self.factors], counts > 0
            # Only with biases and both signs is the typical vector 0. Otherwise use the average.
            unknown = (
                0
                if self.biases and not self.nonnegative
                else vectors[is_rated].mean(axis=0, dtype=np.float64)
            )
            vectors[~is_rated], rows.bias[~is_rated] = unknown, 0
            sides.append(Side.from_rows(vectors, rows.bias, prior, unknown))
            chosen["factors"] = prior.factors.times(training.spread).shown()
            if prior.bias is not None:
                chosen[f"{name}_bias"] = prior.bias.shown()
        mean = training.centre + training.spread * fit.offset
        losses = [loss * training.spread**2 for loss in fit.losses]
        learned = {"loss_history": losses, "regularization": chosen}
        return FactorScorer(mean, training.spread, (sides[0], sides[1])), learned

    def _priors(self, training: Training) -> Priors:
        if not is_auto(self.regularization):
            value = float(self.regularization)
            given = Penalty(per_rating=value) if self.penalty == "count" else Penalty(value)
            # Standardising shrinks biases by the spread, but factors only by its root.
            prior = self._prior(given.times(1 / training.spread), given if self.biases else None)
            return prior, prior
        user_bias, item_bias = estimate_penalties(training) if self.biases else (None, None)
        mean = training.sums[ITEMS].sum() / training.weight
        usual = USUAL_PENALTY[self.penalty].times(np.sqrt(max(1 - mean**2, 1e-4)))

        def priors_at(strength: float) -> Priors:
            penalty = usual.times(strength)
            return self._prior(penalty, user_bias), self._prior(penalty, item_bias)

        return priors_at(search_strength(training, priors_at, self.factors, self.seed))

    def _descend(self, training: Training, priors: Priors) -> FactorFit:
        small_data_epochs = min(2_000_000 // training.n, 500)
        epochs = max(20, small_data_epochs) if is_auto(self.iterations) else int(self.iterations)
        if not is_auto(self.learning_rate):
            rate = float(self.learning_rate)
            fit = FactorFit(training, priors, self.factors, self.seed)
            fit.descend(
                [(rate * training.spread, rate)] * epochs,
                start=0.1 / np.sqrt(max(training.spread, 1)),
            )
            if fit.diverged:
                raise ForetasteError(
                    f"SGD diverged in iteration {len(fit.losses)} with learning_rate={rate:g}. "
                    "Use a smaller one, or leave it at 'auto'."
                )
            return fit
        # A rating's step grows with its weight, so the heavy ones set the rate.
        weights = training.weights if isinstance(training, LocalTraining) else None
        falling = (
            FIRST_STEP
            / (1 if weights is None else np.quantile(weights, 0.9))
            * (1 - np.arange(epochs) / epochs)
        )
        while True:
            fit = FactorFit(training, priors, self.factors, self.seed)
            fit.descend([(step, step / 2) for step in falling], start=0.25 / np.sqrt(self.factors))
            if not fit.diverged:
                return fit
            falling /= 3

"""Trials of one model's settings on a validation part, steered by Optuna."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foretaste.data.ratings import Ratings
from foretaste.errors import ForetasteError
from foretaste.evaluation import metrics
from foretaste.evaluation.holdout import rows_in
from foretaste.evaluation.runs import timed
from foretaste.evaluation.spaces import Draw
from foretaste.extras import import_extra
from foretaste.kernels.jit import Array
from foretaste.models.base import Model
from foretaste.models.bias import Bias
from foretaste.models.factors.model import LatentFactors
from foretaste.models.training import LocalTraining

MOST_REPEATS = 100  # of settings already tried, in a row; then the space counts as exhausted


class Trial(NamedTuple):
    model: Model
    rmse: float  # infinite if the settings could not be fitted
    seconds: float


class Search:
    """The ratings are indexed once for all trials, of which `start` is the first."""

    def __init__(
        self, start: Model, train: Ratings, held: Ratings, attributes: dict[str, Any], seed: int
    ) -> None:
        self.start, self.train, self.held = start, train, held
        self.attributes, self.seed = attributes, seed
        self.rows = rows_in(train, held)
        self.training = cache(partial(LocalTraining, train.by_user, train.n_items))
        self.trials: dict[str, Trial] = {}  # by spec

    def run(self, choose: Callable[[Draw], None], fixed: set[str], budget: Iterator[Any]) -> Model:
        """Try one new set of settings for each step of the budget, and return the winner."""
        optuna = import_extra("optuna")
        study = _quiet_study(optuna)
        guided = optuna.samplers.TPESampler(seed=self.seed)
        blind = optuna.samplers.RandomSampler(self.seed)
        next(budget, None)
        self._best = self.start
        self._best_errors = start_errors = self._measure(self.start)
        for _ in budget:
            for repeats in range(MOST_REPEATS):
                # The guided sampler returns to its favourites, so after a repeat chance takes over.
                study.sampler = blind if repeats else guided
                draw = Draw(study.ask(), self.start, fixed, self.training(None).spread)
                choose(draw)
                model = self.start.with_settings(**draw.settings)
                if is_new := model.spec not in self.trials:
                    self._try(model)
                study.tell(draw.trial, self.trials[model.spec].rmse)
                if is_new:
                    break
            else:
                break
        # The best of many trials is partly the luckiest, so it has to lead by more than chance.
        users = self.held.by_user.owners()
        start, best = metrics.bootstrap(users, [start_errors, self._best_errors], self.seed).rmse
        return self.start if metrics.interval(start - best)[0] <= 0 else self._best

    def table(self, winner: Model) -> pl.DataFrame:
        trials = self.trials.values()
        return pl.DataFrame(
            {
                "trial": range(1, len(trials) + 1),
                "model": list(self.trials),
                "rmse": [trial.rmse if np.isfinite(trial.rmse) else None for trial in trials],
                "seconds": [trial.seconds for trial in trials],
                "winner": [trial.model is winner for trial in trials],
            }
        ).fill_nan(None)

    def _try(self, model: Model) -> None:
        try:
            errors = self._measure(model)
        except ForetasteError:  # such as a step that diverges
            self.trials[model.spec] = Trial(model, np.inf, np.nan)
            return
        if self.trials[model.spec].rmse < self.trials[self._best.spec].rmse:
            self._best, self._best_errors = model, errors

    def _measure(self, model: Model) -> Array:
        scores, seconds = timed(lambda: self._predict(model))
        errors = scores - self.held.by_user.data
        self.trials[model.spec] = Trial(model, metrics.rmse(errors), seconds)
        return errors

    def _predict(self, model: Model) -> Array:
        if isinstance(model, Bias | LatentFactors):
            training = self.training(None if getattr(model, "biases", True) else 0.0)
            return model.solve(training)[0].score(*self.rows).clip(*self.train.scale)
        return (
            model.with_settings()
            .fit(self.train, **self.attributes)
            .fitted.predictor.predict(*self.rows)
        )


def _quiet_study(optuna: Any) -> Any:
    theirs = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study()
    finally:
        optuna.logging.set_verbosity(theirs)

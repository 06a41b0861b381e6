"""Trials of one model's settings on a validation part, steered by Optuna."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foretaste.data.ratings import Ratings
from foretaste.errors import ForetasteError
from foretaste.evaluation import metrics
from foretaste.evaluation.entrants import entrant_of
from foretaste.evaluation.metrics import RATING_METRICS, Bootstrap, Observations
from foretaste.evaluation.pairs import rows_in
from foretaste.evaluation.runs import Fold, timed
from foretaste.evaluation.spaces import TrialSettings
from foretaste.extras import import_extra
from foretaste.models.bias import Bias
from foretaste.models.factors.model import LatentFactors
from foretaste.models.training import LocalTraining

MOST_REPEATS = 100  # of settings already tried, in a row; then the space counts as exhausted


class Trial(NamedTuple):
    model: Any
    value: float | None  # of the metric; None if the settings could not be fitted
    seconds: float | None


class SettingsSearch:
    """`start`, a model or a ranker, is the first trial."""

    def __init__(self, start: Any, fold: Fold, metric: str, seed: int) -> None:
        self.start, self.fold, self.metric, self.seed = start, fold, metric, seed
        self.trials: dict[str, Trial] = {}  # by spec
        self._sign = 1 if metric in RATING_METRICS else -1
        self._rows = rows_in(fold.train, fold.test)
        self._training = cache(partial(LocalTraining, fold.train.by_user, fold.train.n_items))

    def run(
        self, choose: Callable[[TrialSettings], None], fixed: set[str], budget: Iterator[Any]
    ) -> Any:
        """Try one new set of settings for each step of the budget, and return the winner."""
        optuna = import_extra("optuna")
        study = _quiet_study(optuna)
        guided = optuna.samplers.TPESampler(seed=self.seed)
        blind = optuna.samplers.RandomSampler(self.seed)
        spread = float(self.fold.train.by_user.data.std(dtype=np.float64)) or 1.0
        next(budget, None)
        self._best = self.start
        self._best_observed = start_observed = self._measure(self.start)
        for _ in budget:
            for repeats in range(MOST_REPEATS):
                # The guided sampler returns to its favourites, so after a repeat chance takes over.
                study.sampler = blind if repeats else guided
                drawn = TrialSettings(study.ask(), self.start, fixed, spread)
                choose(drawn)
                model = self.start.with_settings(**drawn.settings)
                if is_new := model.spec not in self.trials:
                    self._try(model)
                study.tell(drawn.trial, self._loss(model))
                if is_new:
                    break
            else:
                break
        return self._best if self._is_real_lead_over(start_observed) else self.start

    def table(self, winner: Any) -> pl.DataFrame:
        trials = self.trials.values()
        return pl.DataFrame(
            {
                "trial": range(1, len(trials) + 1),
                "model": list(self.trials),
                self.metric: [trial.value for trial in trials],
                "seconds": [trial.seconds for trial in trials],
                "winner": [trial.model is winner for trial in trials],
            }
        )

    def _is_real_lead_over(self, start: Observations) -> bool:
        """The best of many trials is partly the luckiest, so it has to lead by more than chance."""
        judge = self.fold.judge
        bootstrap = Bootstrap(judge.users if judge else self.fold.pairs["user"], self.seed)
        first, best = map(bootstrap.estimate, (start, self._best_observed))
        lead = first - best if self._sign > 0 else best - first
        return lead.is_above_zero or lead.interval is None

    def _loss(self, model: Any) -> float:
        value = self.trials[model.spec].value
        return np.inf if value is None else self._sign * value

    def _try(self, model: Any) -> None:
        try:
            observed = self._measure(model)
        except ForetasteError:  # such as a step that diverges
            self.trials[model.spec] = Trial(model, None, None)
            return
        if self._loss(model) < self._loss(self._best):
            self._best, self._best_observed = model, observed

    def _measure(self, model: Any) -> Observations:
        observed, seconds = timed(lambda: self._observe(model))
        value = observed.metric
        self.trials[model.spec] = Trial(model, value if np.isfinite(value) else None, seconds)
        return observed

    def _observe(self, model: Any) -> Observations:
        fold, metric = self.fold, self.metric
        if fold.judge:
            (lists,) = fold.run(entrant_of(model), predict=False).lists.values()
            return Observations(lists.by_user[metric])
        train, actual = fold.train, fold.test.by_user.data
        assert isinstance(train, Ratings)
        is_plain = train.weights is None and train.unrated is None
        if type(model) in (Bias, LatentFactors) and is_plain and metric != "log_loss":
            # These fit so fast that indexing the ratings once for all trials matters.
            training = self._training(None if getattr(model, "biases", True) else 0.0)
            scores = model.solve(training)[0].score(*self._rows)
            return metrics.of_errors(metric, scores.clip(*train.scale) - actual)
        predicted = fold.run(entrant_of(model)).predicted
        assert predicted is not None
        if metric != "log_loss":
            return metrics.of_errors(metric, predicted.predictions - actual)
        if predicted.probabilities is None:
            raise ForetasteError(
                f"{model.spec} gives no probability for each of these ratings, so it has no log "
                "loss. Choose another metric."
            )
        return metrics.log_loss(predicted.probabilities)


def _quiet_study(optuna: Any) -> Any:
    theirs = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study()
    finally:
        optuna.logging.set_verbosity(theirs)

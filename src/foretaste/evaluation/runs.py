"""One model fitted on a training part and asked about the test part, with the time that took."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from time import perf_counter
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numba.core import event

from foretaste.datasets.worked_example import example
from foretaste.errors import ForetasteError
from foretaste.evaluation.lists import ListJudge, ListMetrics
from foretaste.kernels.jit import Array
from foretaste.models.base import Model
from foretaste.queries.predict import DEFAULT_LEVEL

Result = TypeVar("Result")


class Run(NamedTuple):
    predictions: Array
    fallbacks: int
    covered: dict[float, int]  # ratings inside the interval of each level; empty if there is none
    losses: Array
    lists: ListMetrics | None
    fit_seconds: float
    predict_seconds: float


class Exam(NamedTuple):
    """What every model is asked."""

    pairs: pl.DataFrame
    answers: Array
    levels: Sequence[float]
    judge: ListJudge | None

    def run(self, model: Model, train: Any, **attributes: Any) -> Run:
        """Fit a copy of the model, and keep nothing of it but its results."""
        fitted, fit_seconds = timed(lambda: model.with_settings().fit(train, **attributes))
        table, predict_seconds = timed(lambda: fitted.predict_frame(self.pairs))
        covered = {}
        for level in self.levels if "low" in table.columns else ():
            ends = (
                table if level == DEFAULT_LEVEL else fitted.predict_frame(self.pairs, level=level)
            )
            low, high = ends["low"].to_numpy(), ends["high"].to_numpy()
            covered[level] = int(np.count_nonzero((low <= self.answers) & (self.answers <= high)))
        return Run(
            table["prediction"].to_numpy(),
            int((table["basis"] != "model").sum()),
            covered,
            fitted.loss_history_,
            self.judge.of_model(fitted) if self.judge else None,
            fit_seconds,
            predict_seconds,
        )


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    """The result and its seconds, less those that Numba spent compiling or loading its cache."""
    compiling: list[float] = []
    with event.install_timer("numba:compiler_lock", compiling.append):
        started = perf_counter()
        result = work()
        seconds = perf_counter() - started
    return result, seconds - sum(compiling)


def rehearse(model: Model) -> None:
    """Fit on a tiny table, so that the libraries a model imports don't count as its time."""
    with suppress(ForetasteError):  # its settings may suit only the real ratings
        model.with_settings().fit(example())

"""Where a search looks: built-in ranges for each model, or the user's own."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
lazy from optuna import Trial

from foretaste.checks import is_auto, is_number, refuse
from foretaste.errors import ForetasteError, Setting
from foretaste.settings import Settings

Span = list[Any] | tuple[float, float]  # choices, or the ends of a range

# Kernels are compiled for each multiple of 16 factors, so few widths are tried.
WIDTHS = [8, 16, 32, 64, 128]
# λ for ratings with a standard deviation of 1.
PENALTIES = {"plain": (3.0, 100.0), "count": (0.02, 0.6)}


class TrialSettings:
    """The settings of one trial, chosen one by one, so that a range may depend on those before."""

    def __init__(self, trial: Trial, model: Settings, fixed: set[str], spread: float) -> None:
        self.trial, self.fixed, self.spread = trial, fixed, spread
        self.settings = model.get_params()
        self.fractional = {field.name for field in fields(model) if "float" in str(field.type)}

    def choose(self, name: str, span: Span, variant: str = "") -> Any:
        """The setting's value. Each `variant` of a setting is learned about separately."""
        if name in self.fixed:
            return self.settings[name]
        if isinstance(span, list):
            value = span[self.trial.suggest_categorical(name + variant, range(len(span)))]
        else:
            low, high = span
            log = 0 < 5 * low <= high
            if name in self.fractional:
                value = self.trial.suggest_float(name + variant, low, high, log=log)
                value = min(max(float(f"{value:.3g}"), low), high)
            else:
                value = self.trial.suggest_int(name + variant, int(low), int(high), log=log)
        self.settings[name] = value
        return value


def _bias(trial: TrialSettings) -> None:
    trial.choose("regularization", (0.1, 100.0))


def _neighbours(trial: TrialSettings) -> None:
    trial.choose("k", (5, 300))
    trial.choose("similarity", ["pearson", "pearson-overlap", "cosine", "msd"])
    trial.choose("centering", ["none", "mean", "z-score", "baseline"])
    trial.choose("shrinkage", [0, 10, 25, 50, 100, 200, 400])


def _svd(trial: TrialSettings) -> None:
    trial.choose("factors", (1, 64))


def _factors(trial: TrialSettings) -> None:
    trial.choose("factors", WIDTHS)
    if not is_auto(trial.settings["learning_rate"]):
        trial.choose("iterations", (5, 100))
    if "regularization" in trial.fixed:
        return
    if (penalty := trial.choose("penalty", ["auto", *PENALTIES])) in PENALTIES:
        low, high = (float(f"{end * trial.spread:.3g}") for end in PENALTIES[penalty])
        trial.choose("regularization", (low, high), f" if {penalty}")


def _co_clustering(trial: TrialSettings) -> None:
    trial.choose("user_clusters", (1, 12))
    trial.choose("item_clusters", (1, 12))


def _bayes(trial: TrialSettings) -> None:
    trial.choose("factors", WIDTHS[:-1])


def _pure_svd(trial: TrialSettings) -> None:
    trial.choose("factors", [4, *WIDTHS, 256])


def _popular(trial: TrialSettings) -> None:
    trial.choose("lately", [True, False])


def _implicit_als(trial: TrialSettings) -> None:
    trial.choose("factors", [*WIDTHS[1:], 256])
    # The confidence in what users had is 1 + α, and a useful penalty grows with it.
    alpha = trial.choose("alpha", (0.3, 100.0))
    confidence = 1 + (0 if is_auto(alpha) else alpha)
    trial.choose("regularization", (round(confidence), round(50 * confidence)))


def _ease(trial: TrialSettings) -> None:
    trial.choose("regularization", (3.0, 30_000.0))


BUILT_IN = {
    "bias": _bias,
    "item-knn": _neighbours,
    "user-knn": _neighbours,
    "svd": _svd,
    "factors": _factors,
    "co-clustering": _co_clustering,
    "bayes": _bayes,
    "popular": _popular,
    "pure-svd": _pure_svd,
    "implicit-als": _implicit_als,
    "ease": _ease,
}


def space_for(model: Settings, own: Any) -> Callable[[TrialSettings], None]:
    """What chooses a trial's settings."""
    if own is None:
        return _built_in(model)
    if not isinstance(own, Mapping) or not own:
        refuse("space", "ranges or choices by setting, such as {'k': (10, 100)}", own)
    spans = {name: _checked(name, span) for name, span in own.items()}
    _check_values(model, spans)

    def choose_all(trial: TrialSettings) -> None:
        for name, span in spans.items():
            trial.choose(name, span)

    return choose_all


def _built_in(model: Settings) -> Callable[[TrialSettings], None]:
    is_ours = type(model).__module__.startswith("foretaste.")
    if is_ours and model.name in BUILT_IN:
        return BUILT_IN[model.name]
    if is_ours or not model.get_params():
        raise ForetasteError(f"{model.name} has no settings to tune. Choose another model.")
    raise ForetasteError(
        f"{model.name} has no built-in ranges. Give some for {', '.join(model.get_params())} as ",
        Setting("space"),
        ".",
    )


def _checked(name: str, span: Any) -> Span:
    is_range = isinstance(span, tuple) and len(span) == 2 and all(map(is_number, span))
    is_many = isinstance(span, list | tuple | range | np.ndarray) and len(span) > 0
    if not is_many or (is_range and span[0] > span[1]):
        refuse(f"The space of {name}", "a list of choices, or a range as (low, high)", span)
    values = [each.item() if isinstance(each, np.generic) else each for each in span]
    return (values[0], values[1]) if is_range else values


def _check_values(model: Settings, spans: dict[str, Span]) -> None:
    """Refuse an invalid value now, not in whichever trial first draws it."""
    first = {name: span[0] for name, span in spans.items()}
    for name, span in spans.items():
        for value in span:
            model.with_settings(**first | {name: value})

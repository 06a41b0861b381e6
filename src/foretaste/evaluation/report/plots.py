"""The report's plots. Each function returns one pair of axes, or None if there is too little."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from foretaste.data.ratings import Ratings
from foretaste.evaluation.metrics import Estimate
from foretaste.evaluation.report.drawing import LEAD, LINE, MUTED, PAGE, SERIES, panel, wrapped
from foretaste.evaluation.results import Evaluation
from foretaste.io.columns.scales import tally
from foretaste.io.report import MOST_BARS, rating_facts
from foretaste.kernels.jit import Array

COUNT_BINS, FEWEST_IN_BIN = 6, 20
MOST_TICKS = 14
NAME_WIDTH, LEGEND_WIDTH, AXIS_WIDTH = 20, 38, 38  # in characters


def estimates(names: list[str], values: list[Estimate], leading: list[bool], *, gaps: bool) -> Any:
    """A row for each model, as high as its name needs."""
    labels = [wrapped(name, NAME_WIDTH) for name in names]
    heights = np.array([label.count("\n") + 1.6 for label in labels])
    places = np.cumsum(heights) - heights / 2
    axes = panel(0.35 + LINE * heights.sum())
    for place, estimate, leads in zip(places, values, leading, strict=True):
        colour = LEAD if leads else MUTED
        if ends := estimate.interval:
            axes.hlines(place, *ends, colour, linewidth=1.6)
        face = colour if leads else PAGE
        axes.plot(estimate.value, place, "o", color=colour, markerfacecolor=face, markersize=5)
    axes.set_yticks(places, labels)
    axes.set_ylim(heights.sum(), 0)
    if gaps:
        axes.axvline(0, color=LEAD, linewidth=0.8, linestyle=":")
    return axes


def error_by_count(evaluation: Evaluation, side: str) -> Any:
    bins, names = count_bins(evaluation.cases[f"{side}_ratings"].to_numpy())
    if len(names) < 2:
        return None
    sizes, models = np.bincount(bins), _featured(evaluation)
    axes = _panel_with_legend(0.55 + len(names) * max(0.4, 0.09 * len(models)), evaluation, models)
    # Each model has a lane of its own in each row, so that equal errors hide nothing.
    lanes = (np.arange(len(models)) - (len(models) - 1) / 2) * 0.16
    for place, model in enumerate(models):
        rmse = np.sqrt(np.bincount(bins, np.square(evaluation.errors(model))) / sizes)
        _series(axes, rmse, np.arange(len(names)) + lanes[place], place, evaluation.names[model])
    labels = [f"{name}\n({size:,})" for name, size in zip(names, sizes, strict=True)]
    axes.set_yticks(range(len(names)), labels)
    axes.set(xlabel="RMSE", ylim=(len(names) - 0.5, -0.5))
    axes.figure.legend(loc="outside lower left")
    return axes


def count_bins(counts: Array) -> tuple[Array, list[str]]:
    """Each count's bin, and the bins' names. They are even on a log scale, but none is small."""
    least, end = counts.min(where=counts > 0, initial=counts.max() + 1), counts.max() + 1
    edges = np.unique([0, 1, *np.geomspace(least, end, COUNT_BINS + 1).round().astype(int)])
    sizes = np.histogram(counts, edges)[0]
    while len(sizes) > 1 and sizes.min() < FEWEST_IN_BIN:
        small = int(sizes.argmin())
        joins_next = small == 0 or (small < len(sizes) - 1 and sizes[small + 1] < sizes[small - 1])
        edges = np.delete(edges, small + joins_next)
        sizes = np.histogram(counts, edges)[0]
    edges[0] = counts.min()
    names = [
        f"{low:,}–{end - 1:,}" if end > low + 1 else f"{low:,}" for low, end in pairwise(edges)
    ]
    return np.digitize(counts, edges[1:]), names


def predictions_by_rating(predicted: Array, actual: Array, ratings: Ratings) -> Any:
    if len(actual) < FEWEST_IN_BIN:
        return None
    axes = panel(2.9)
    for group in _groups(actual, MOST_BARS):
        least, lower, median, upper, most = np.percentile(predicted[group], [5, 25, 50, 75, 95])
        place = actual[group].mean()
        axes.vlines([place, place], [least, lower], [most, upper], LEAD, linewidth=[1, 7])
        axes.plot(place, median, "o", color=PAGE, markeredgecolor=LEAD, markersize=4.5)
    axes.set(xlabel="actual", ylabel="predicted")
    _on_the_scale(axes, ratings)
    return axes


def ratings_by_prediction(predicted: Array, actual: Array, ratings: Ratings) -> Any:
    if (n_groups := min(len(actual) // FEWEST_IN_BIN, 20)) < 2:
        return None
    axes = panel(2.9)
    points = [
        (predicted[each].mean(), actual[each].mean()) for each in _groups(predicted, n_groups)
    ]
    axes.plot(*zip(*points, strict=True), "o", color=LEAD, markersize=4)
    axes.set(xlabel="predicted", ylabel="mean of the actual ratings")
    _on_the_scale(axes, ratings)
    return axes


def calibration(evaluation: Evaluation) -> Any:
    models = [model for model in evaluation.by_rmse if evaluation.coverage(model)][: len(SERIES)]
    if not models or len(evaluation.cases) < FEWEST_IN_BIN:
        return None
    axes = _panel_with_legend(2.8, evaluation, models)
    for place, model in enumerate(models):
        actual, expected = zip(*evaluation.coverage(model).values(), strict=True)
        _series(axes, expected, actual, place, evaluation.names[model])
        # The curves nearly coincide, so their markers take turns.
        axes.lines[-1].set_markevery((place, len(models)))
    _diagonal(axes, (0, 1))
    axes.set(xlabel="expected inside the interval", ylabel="test ratings inside it")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.figure.legend(loc="outside lower left")
    return axes


def losses(history: Array) -> Any:
    axes = panel(2.0)
    axes.plot(np.arange(1, len(history) + 1), history, ".-", color=MUTED, markersize=4)
    axes.set(xlabel="iteration")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.ticklabel_format(axis="y", style="plain")
    return axes


def rating_values(ratings: Ratings) -> Any:
    axes, bars = panel(2.2), rating_facts(ratings)["spread"]
    middles = np.array([(bar["low"] + bar["high"]) / 2 for bar in bars])
    width = 0.8 * np.diff(middles).min() if len(bars) > 1 else 0.8
    axes.bar(middles, [bar["count"] for bar in bars], width, color=MUTED)
    _tick_ratings(axes.xaxis, ratings)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    return axes


def long_tail(counts: Array, side: str) -> Any:
    axes = panel(2.2)
    ranks = np.unique(np.geomspace(1, len(counts), 300).round().astype(int))
    axes.loglog(ranks, np.sort(counts)[-ranks], color=MUTED)
    axes.set(xlabel=f"{side}s, from the most down", ylim=(0.8, max(1.3 * counts.max(), 12)))
    axes.minorticks_off()
    powers = 10 ** np.arange(len(str(len(counts))))
    axes.set_xticks(powers[:: 1 + (len(powers) > 5)])
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter("{x:,.0f}")
    return axes


def _featured(evaluation: Evaluation) -> list[int]:
    """The best few models and the baselines, since more lines could not be told apart."""
    ranked = evaluation.by_rmse
    baselines = [model for model in ranked[1:] if evaluation.names[model] in ("bias", "mean")][:2]
    best = [model for model in ranked if model not in baselines][: len(SERIES) - len(baselines)]
    return [model for model in ranked if model in best + baselines]


def _panel_with_legend(height: float, evaluation: Evaluation, models: list[int]) -> Any:
    lines = sum(wrapped(evaluation.names[m], LEGEND_WIDTH).count("\n") + 1.2 for m in models)
    return panel(height + LINE * lines)


def _series(axes: Any, x: Sequence[float] | Array, y: Any, place: int, name: str) -> None:
    """The leader, in place 0, is filled, heavier and on top."""
    look = {"linewidth": 0.9, "markerfacecolor": PAGE} if place else {"linewidth": 1.7}
    # Matplotlib leaves a label that starts with an underscore out of the legend.
    label = wrapped(name.lstrip("_"), LEGEND_WIDTH)
    axes.plot(x, y, **SERIES[place], **look, markersize=4.5, zorder=10 - place, label=label)


def _groups(values: Array, most: int) -> list[Array]:
    """The places of each distinct value or, if there are more than `most`, of equal shares."""
    distinct = np.unique(values)
    if len(distinct) <= most:
        return [np.flatnonzero(values == value) for value in distinct]
    return np.array_split(np.argsort(values), most)


def _diagonal(axes: Any, ends: tuple[float, float]) -> None:
    axes.plot(ends, ends, color=MUTED, linewidth=0.6, zorder=1)


def _on_the_scale(axes: Any, ratings: Ratings) -> None:
    _diagonal(axes, ratings.scale)
    for axis in axes.xaxis, axes.yaxis:
        _tick_ratings(axis, ratings)


def _tick_ratings(axis: Any, ratings: Ratings) -> None:
    """Tick only ratings that exist, unless they are many, and no more of them than fit."""
    if len(values := tally(ratings.by_user.data)[0]) > MOST_BARS:
        return
    low, high = axis.get_view_interval()
    room = (high - low) * (max(len(f"{value:g}") for value in values) + 0.5) / AXIS_WIDTH
    ticks = [values[-1]]
    for value in values[-2::-1]:
        if ticks[-1] - value >= max(room, (high - low) / MOST_TICKS):
            ticks.append(value)
    axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])

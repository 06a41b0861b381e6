"""The report's figures."""

from itertools import pairwise
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from foretaste.data.ratings import Ratings
from foretaste.evaluation.wording import ranked
from foretaste.io.report import MOST_BARS, facts
from foretaste.kernels.jit import Array

if TYPE_CHECKING:
    from foretaste.evaluation.comparison import Comparison

LEAD, OTHER, FAINT = "#c2410c", "#475569", "#cbd5e1"
COLOURS = LEAD, "#2563eb", "#059669", "#9333ea", OTHER, "#94a3b8"
STYLE = {
    "axes.edgecolor": FAINT,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.family": "sans-serif",
    "font.size": 9,
    "grid.color": "#eef2f6",
    "legend.frameon": False,
    "svg.hashsalt": "foretaste",
    "xtick.color": OTHER,
    "ytick.color": OTHER,
}
WIDTH = 9.6
COUNT_BINS, FEWEST_IN_BIN = 6, 20
MOST_LOSSES = 6


def models(comparison: "Comparison") -> Figure:
    rows = ranked(comparison)
    figure, panels = _panels(2, 0.9 + 0.27 * len(rows), sharey=True)
    for axes, name, title in zip(
        panels, ("rmse", "gap"), ("RMSE", "Gap to the leader"), strict=True
    ):
        for place, row in enumerate(rows):
            colour = OTHER if place else LEAD
            if row[f"{name}_low"] is not None:
                axes.hlines(place, row[f"{name}_low"], row[f"{name}_high"], colour, linewidth=1.6)
            axes.plot(row[name], place, "o", color=colour, markersize=4.5)
        axes.set(title=title, ylim=(len(rows) - 0.5, -0.5))
    panels[0].set_yticks(range(len(rows)), [_wrapped(row["model"]) for row in rows])
    panels[1].axvline(0, color=LEAD, linewidth=0.8, linestyle=":")
    return figure


def error_by_count(comparison: "Comparison") -> Figure:
    figure, panels = _panels(2, 3.2, sharey=True)
    for axes, side in zip(panels, ("user", "item"), strict=True):
        bins, names = _count_bins(comparison.cases[f"{side}_ratings"].to_numpy())
        sizes = np.bincount(bins)
        shown = np.flatnonzero(sizes >= min(FEWEST_IN_BIN, sizes.max()))
        for model, colour in zip(_featured(comparison), COLOURS, strict=False):
            squares = np.bincount(bins, np.square(comparison.errors(model)))
            label = _wrapped(comparison.specs[model]) if side == "user" else None
            rmse = np.sqrt(squares[shown] / sizes[shown])
            axes.plot(rmse, "o-", color=colour, markersize=3.5, linewidth=1.3, label=label)
        axes.set_xticks(range(len(shown)), [f"{names[b]}\n({sizes[b]:,})" for b in shown], size=7)
        axes.set(title=f"RMSE by the {side}'s training ratings")
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def predicted_against_actual(comparison: "Comparison") -> Figure:
    figure, (spread, means) = _panels(2, 3.2)
    predicted = comparison.predictions(comparison.ranking[0])
    actual = comparison.cases["rating"].to_numpy()
    for group in _groups(actual, MOST_BARS):
        least, lower, median, upper, most = np.percentile(predicted[group], [5, 25, 50, 75, 95])
        place = actual[group].mean()
        spread.vlines([place, place], [least, lower], [most, upper], LEAD, linewidth=[1, 7])
        spread.plot(place, median, "o", color="white", markeredgecolor=LEAD, markersize=4.5)
    spread.set(title="Predictions for each rating", xlabel="actual", ylabel="predicted")
    points = [(predicted[group].mean(), actual[group].mean()) for group in _groups(predicted, 20)]
    means.plot(*zip(*points, strict=True), "o", color=LEAD, markersize=4)
    means.set(title="Mean rating for each prediction", xlabel="predicted", ylabel="actual")
    for axes in spread, means:
        _diagonal(axes, comparison.ratings.scale)
    return figure


def calibration(comparison: "Comparison") -> Figure | None:
    with_intervals = [model for model in comparison.ranking if comparison.coverage(model)]
    if not with_intervals:
        return None
    figure, (axes,) = _panels(1, 3.0)
    for model, colour in zip(with_intervals, COLOURS, strict=False):
        coverage, label = comparison.coverage(model), _wrapped(comparison.specs[model])
        axes.plot([*coverage], [*coverage.values()], "o-", color=colour, markersize=4, label=label)
    _diagonal(axes, (0, 1))
    axes.set(xlabel="the interval's level", ylabel="test ratings inside it")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend()
    return figure


def losses(comparison: "Comparison") -> Figure | None:
    histories = [(comparison.specs[m], comparison.runs[m][0].losses) for m in comparison.ranking]
    histories = [(spec, history) for spec, history in histories if len(history)][:MOST_LOSSES]
    if not histories:
        return None
    figure, panels = _panels(len(histories), 2.6)
    for axes, (spec, history) in zip(panels, histories, strict=True):
        axes.plot(np.arange(1, len(history) + 1), history, ".-", color=OTHER, markersize=4)
        axes.set(title=_wrapped(spec, 120 // len(histories)), xlabel="iteration")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.ticklabel_format(axis="y", useOffset=False, style="plain")
    return figure


def shape(ratings: Ratings) -> Figure:
    figure, (values, *sides) = _panels(3, 2.6)
    bars = facts(ratings)["spread"]
    middles = np.array([(bar["low"] + bar["high"]) / 2 for bar in bars])
    width = 0.8 * np.diff(middles).min() if len(bars) > 1 else 0.8
    values.bar(middles, [bar["count"] for bar in bars], width, color=OTHER)
    values.set(title="Ratings of each value")
    counts = ratings.by_user.counts, ratings.item_counts
    for axes, side, each in zip(sides, ("user", "item"), counts, strict=True):
        ranks = np.unique(np.geomspace(1, len(each), 300).round().astype(int))
        axes.loglog(ranks, np.sort(each)[-ranks], color=OTHER)
        axes.set(title=f"Ratings for each {side}", xlabel=f"{side}s, from the most ratings down")
        axes.set_ylim(bottom=0.8)
        axes.minorticks_off()
        axes.xaxis.set_major_formatter("{x:,.0f}")
    for axes in values, *sides:
        axes.yaxis.set_major_formatter("{x:,.0f}")
    return figure


def _panels(n: int, height: float, **options: Any) -> tuple[Figure, Any]:
    figure = Figure((WIDTH, height), layout="constrained")
    return figure, figure.subplots(1, n, squeeze=False, **options)[0]


def _featured(comparison: "Comparison") -> list[int]:
    """The best few models and the baselines, since more lines could not be told apart."""
    best, rest = comparison.ranking[:4], comparison.ranking[4:]
    return best + [model for model in rest if comparison.specs[model] in ("bias", "mean")]


def _groups(values: Array, most: int) -> list[Array]:
    """The places of each distinct value or, if there are more than `most`, of equal shares."""
    distinct = np.unique(values)
    if len(distinct) <= most:
        return [np.flatnonzero(values == value) for value in distinct]
    return np.array_split(np.argsort(values), most)


def _diagonal(axes: Any, ends: tuple[float, float]) -> None:
    axes.plot(ends, ends, color=FAINT, linestyle="--", linewidth=1, zorder=1)


def _count_bins(counts: Array) -> tuple[Array, list[str]]:
    """Each count's bin, and the bins' names: one for 0, and the others even on a log scale."""
    least, most = counts.min(where=counts > 0, initial=counts.max() + 1), counts.max() + 1
    edges = np.unique([0, 1, *np.geomspace(least, most, COUNT_BINS + 1).round().astype(int)])
    names = [f"{low}–{end - 1}" if end > low + 1 else str(low) for low, end in pairwise(edges)]
    return np.digitize(counts, edges[1:]), names


def _wrapped(spec: str, width: int = 44) -> str:
    return fill(spec.replace(",", ", "), width, break_on_hyphens=False)

"""A comparison as tables of rounded figures, for the terminal and the report alike."""

from typing import Any, NamedTuple

from foretaste.data.ratings import Ratings
from foretaste.errors import counted
from foretaste.evaluation.lists import LIST_METRICS
from foretaste.evaluation.metrics import Estimate
from foretaste.evaluation.procedure import least_hit
from foretaste.evaluation.results import Evaluation
from foretaste.queries.predict import DEFAULT_LEVEL

COVERAGE = f"in {DEFAULT_LEVEL:.0%}"


class Standings(NamedTuple):
    """Models from the best down. A column with nothing to say is left out."""

    caption: str
    cells: dict[str, list[str]]  # by column
    leading: list[bool]  # for each row: it is the best, or within chance of it


def basis(evaluation: Evaluation) -> str:
    return (
        f"Tested on {counted(len(evaluation.cases), evaluation.data.noun)}: {evaluation.holdout}."
    )


def of_ratings(evaluation: Evaluation) -> Standings:
    rows: list[dict[str, str]] = []
    gaps = []
    for model in evaluation.by_rmse:
        row = evaluation.table.row(model, named=True)
        gaps.append(evaluation.lead("rmse", evaluation.by_rmse[0], model))
        rows.append(
            {"model": row["model"]}
            | _main_cells("rmse", evaluation.estimate("rmse", model), gaps[-1] if rows else None)
            | {
                "mae": _cell(row["mae"], ".4f"),
                "log loss": _cell(row["log_loss"], ".4f"),
                "fallbacks": _cell(row["fallback_share"], ".1%"),
                COVERAGE: _cell(row["interval_coverage"], ".1%"),
                "fit s": _cell(row["fit_seconds"], ".3f"),
                "predict s": _cell(row["predict_seconds"], ".3f"),
            }
        )
    return _standings(basis(evaluation), rows, gaps)


def of_lists(evaluation: Evaluation, k: int) -> Standings:
    main, column = evaluation.procedure.list_metric, evaluation.procedure.column
    ranked = evaluation.ranked_by(main, k)
    rows: list[dict[str, str]] = []
    gaps = []
    for model in ranked:
        row = evaluation.table.row(model, named=True)
        gaps.append(evaluation.lead(main, ranked[0], model, k))
        others = (metric for metric in LIST_METRICS if metric != main)
        rows.append(
            {"model": row["model"]}
            | _main_cells(main, evaluation.estimate(main, model, k), gaps[-1] if rows else None)
            | {_heading(metric): _cell(row[column(metric, k)], ".4f") for metric in others}
            | {
                "novelty": _cell(row[column("novelty", k)], ".2f"),
                "catalogue": _cell(row[column("catalogue_coverage", k)], ".1%"),
                "fit s": _cell(
                    None if evaluation.entrants[model].predicts else row["fit_seconds"], ".3f"
                ),
            }
        )
    return _standings(_list_basis(evaluation, k), rows, gaps)


def _list_basis(evaluation: Evaluation, k: int) -> str:
    data, liked = evaluation.data, evaluation.procedure.liked
    hit = "a test event whose item is new to the user"
    if isinstance(data, Ratings) and liked is not None:
        least = least_hit(liked, data.by_user.data, evaluation.cases["rating"].to_numpy())
        hit = f"a test rating of {least:g}{' or more' * (least < data.scale[1])}"
    order = ", by predicted rating" * (evaluation.procedure.by == "rating")
    users = counted(evaluation.n_listed_users, "user")
    has_clock = data.times is not None or data.order is not None
    hidden = has_clock and evaluation.procedure.hide_times_from_rankers and not order
    note = " As the test is random, rankers were not told what came when." * hidden
    return f"Top {k} lists for {users}{order}, where a hit is {hit}.{note}"


def _main_cells(metric: str, estimate: Estimate, gap: Estimate | None) -> dict[str, str]:
    """The metric that ranks the rows. The leader has no `gap`."""
    ends = estimate.interval
    return {
        _heading(metric): f"{estimate.value:.4f}",
        "±": f"{(ends[1] - ends[0]) / 2:.4f}" if ends else "",
        "gap": f"{gap.value:.4f}" if gap else "",
        "real": ("yes" if gap.is_above_zero else "no") if gap and ends else "",
    }


def _standings(caption: str, rows: list[dict[str, str]], gaps: list[Estimate]) -> Standings:
    cells = {name: cells for name in rows[0] if any(cells := [row[name] for row in rows])}
    return Standings(caption, cells, [not gap.is_above_zero for gap in gaps])


def _heading(metric: str) -> str:
    return metric.replace("_", " ")


def _cell(value: Any, spec: str) -> str:
    return "" if value is None else format(value, spec)

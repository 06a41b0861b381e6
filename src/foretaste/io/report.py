"""What the reader did, for telling the user."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from foretaste.io.columns.scales import tally
from foretaste.io.table import quoted

if TYPE_CHECKING:
    from foretaste.data.ratings import Ratings

MOST_BARS = 12


@dataclass(frozen=True)
class Report:
    source: str
    columns: dict[str, str]  # the name of each role's column
    by_position: bool  # no header said which column is which
    first_pair: tuple[int | str, int | str]
    not_rated: int  # rows skipped
    merged: int  # rows that repeated a pair
    duplicates: str


def summary(ratings: Any) -> str:
    """One line on what was read: `Ratings`, or their counterpart on a cluster."""
    low, high = ratings.scale
    line = (
        f"{_count(len(ratings), 'rating')}, {_count(len(ratings.users), 'user')}, "
        f"{_count(len(ratings.items), 'item')}, scale {low:g} to {high:g}"
    )
    if (report := ratings.report) is None:
        return f"{line}."
    notes = [f"Read {report.source}: {line}"]
    if report.not_rated:
        notes.append(f"{_count(report.not_rated, 'row')} skipped as not rated")
    if report.merged:
        rule = (
            "mean"
            if report.duplicates == "mean"
            else "latest"
            if "time" in report.columns
            else "last"
        )
        notes.append(f"{_count(report.merged, 'repeated row')} merged, keeping the {rule}")
    if report.by_position:
        user, item = map(quoted, report.first_pair)
        notes.append(f"columns taken by position, so the first row is user {user}, item {item}")
    return "; ".join(notes) + "."


def facts(ratings: "Ratings") -> dict[str, Any]:
    """The ratings described in values that JSON can hold."""
    distinct, counts = tally(ratings.by_user.data)
    mean = float(distinct @ counts / len(ratings))
    report, times = ratings.report, ratings.times
    return {
        "ratings": len(ratings),
        "users": ratings.n_users,
        "items": ratings.n_items,
        "mean": mean,
        "std": float(np.sqrt((distinct - mean) ** 2 @ counts / len(ratings))),
        "scale": list(ratings.scale),
        "density": len(ratings) / (ratings.n_users * ratings.n_items),
        "columns": dict(report.columns) if report else {},
        "by_position": report.by_position if report else False,
        "not_rated": report.not_rated if report else 0,
        "merged": report.merged if report else 0,
        "times": None
        if times is None
        else [f"{np.datetime64(int(t), 's')}Z" for t in (times.min(), times.max())],
        "spread": _spread(distinct, counts),
        "ratings_per_user": _sizes(ratings.by_user.counts),
        "ratings_per_item": _sizes(ratings.item_counts),
    }


def _spread(distinct: NDArray[Any], counts: NDArray[Any]) -> list[dict[str, Any]]:
    """A count for each rating (`low` equals `high`), or for ten ranges if there are many."""
    lows = highs = distinct
    if len(distinct) > MOST_BARS:
        counts, edges = np.histogram(distinct, 10, weights=counts)
        lows, highs = edges[:-1], edges[1:]
    bars = zip(lows.tolist(), highs.tolist(), counts.tolist(), strict=True)
    return [{"low": low, "high": high, "count": count} for low, high, count in bars]


def _sizes(counts: NDArray[Any]) -> dict[str, float]:
    return {
        "min": int(counts.min()),
        "median": float(np.median(counts)),
        "mean": float(counts.mean()),
        "max": int(counts.max()),
    }


def _count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"

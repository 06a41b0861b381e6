"""What the reader did, for telling the user."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foretaste.data.entries import Entries
from foretaste.data.events import Events
from foretaste.data.ratings import Ratings
from foretaste.errors import counted, quoted
from foretaste.io.columns.scales import tally

MOST_BARS = 12


def summary(ratings: Any) -> str:
    """One line on what was read: `Events`, `Ratings`, or their counterpart on a cluster."""
    noun = "event" if getattr(ratings, "scale", None) is None else "rating"
    counts = (len(ratings), noun), (len(ratings.users), "user"), (len(ratings.items), "item")
    line = ", ".join(counted(*count) for count in counts)
    if noun == "rating":
        line += ", scale {:g} to {:g}".format(*ratings.scale)
    if (report := ratings.report) is None:
        return f"{line}."
    notes = [f"Read {report.source}: {line}"]
    if report.not_rated:
        notes.append(f"{counted(report.not_rated, 'row')} skipped as not rated")
    if unrated := getattr(ratings, "unrated", None):
        notes.append(f"{counted(len(unrated), 'unrated row')} kept as events")
    if report.merged:
        last = "latest" if "time" in report.columns else "last"
        rule = "mean" if report.duplicates == "mean" else last
        notes.append(f"{counted(report.merged, 'repeated row')} merged, keeping the {rule}")
    if report.by_position:
        user, item = map(quoted, report.first_pair)
        notes.append(f"columns taken by position, so the first row is user {user}, item {item}")
    return "; ".join(notes) + "."


def rating_facts(ratings: Ratings) -> dict[str, Any]:
    """The ratings described in values that JSON can hold."""
    distinct, counts = tally(ratings.by_user.data)
    mean = float(distinct @ counts / len(ratings))
    report = ratings.report
    return {
        "ratings": len(ratings),
        "users": ratings.n_users,
        "items": ratings.n_items,
        "mean": mean,
        "std": float(np.sqrt((distinct - mean) ** 2 @ counts / len(ratings))),
        "scale": list(ratings.scale),
        "density": len(ratings) / (ratings.n_users * ratings.n_items),
        **_columns(ratings),
        "not_rated": report.not_rated if report else 0,
        "merged": report.merged if report else 0,
        "times": _first_and_last(ratings.times),
        "spread": _spread(distinct, counts),
        "ratings_per_user": _sizes(ratings.by_user.counts),
        "ratings_per_item": _sizes(ratings.item_counts),
    }


def event_facts(events: Events) -> dict[str, Any]:
    return {
        "events": len(events),
        "users": events.n_users,
        "items": events.n_items,
        **_columns(events),
        "times": _first_and_last(events.times),
        "events_per_user": _sizes(events.by_user.counts),
        "events_per_item": _sizes(events.item_counts),
    }


def _columns(entries: Entries) -> dict[str, Any]:
    report = entries.report
    return {
        "columns": dict(report.columns) if report else {},
        "by_position": report.by_position if report else False,
    }


def _first_and_last(times: NDArray[np.int64] | None) -> list[str] | None:
    if times is None:
        return None
    return [f"{np.datetime64(int(time), 's')}Z" for time in (times.min(), times.max())]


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

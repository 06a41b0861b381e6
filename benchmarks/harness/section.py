"""What a suite returns, and how figures are written in it."""

from dataclasses import dataclass, field
from typing import NamedTuple

TARGET_COLUMNS = "Target", "Result"


class Table(NamedTuple):
    """Rows of finished text, keyed by column. A row may leave columns out."""

    caption: str
    rows: list[dict[str, str]]
    is_turned: bool = False  # shown with a column for each row


class Point(NamedTuple):
    """One fit on ml-1m, for the chart of RMSE against time."""

    job: str
    library: str
    seconds: float
    rmse: float


@dataclass
class Section:
    """A suite's part of the page. `method` is Markdown.

    `details` are printed and recorded, and left off the page, as are the columns of `target`.
    """

    title: str
    method: str
    tables: list[Table]
    points: list[Point] = field(default_factory=list)
    details: list[Table] = field(default_factory=list)


def duration(seconds: float) -> str:
    for unit, size in (("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{_three_digits(seconds / size)} {unit}"
    return f"{_three_digits(seconds)} s"


def megabytes(count: float) -> str:
    return f"{_three_digits(count / 1e6)} MB"


def times(ratio: float) -> str:
    return f"{_three_digits(ratio)}×"


def target(text: str, met: bool) -> dict[str, str]:
    """The last two cells of a row that has a target."""
    return dict(zip(TARGET_COLUMNS, (text, "met" if met else "**missed**"), strict=True))


def _three_digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

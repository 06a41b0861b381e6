"""The range of the ratings, and values that are probably something else."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foretaste.checks import is_number, refuse
from foretaste.data.blocks import each_block
from foretaste.errors import ForetasteError, Phrase, Setting, quoted
from foretaste.io.table import Column

FEWEST_ROWS = 20  # below this, nothing is suspected
FEWEST_VALUES = 5  # nor is a marker, among fewer distinct values
LARGEST_RATING = 1e15  # its square must fit in float32

ANY_SCALE = -LARGEST_RATING, LARGEST_RATING

USUAL_MARKERS = (0, 9, 99, 999, -1, -9, -99, -999)


def checked_scale(scale: Any) -> tuple[float, float]:
    ends = list(scale) if hasattr(scale, "__len__") and not isinstance(scale, str) else []
    if len(ends) != 2 or not all(map(is_number, ends)) or ends[0] > ends[1]:
        refuse("scale", "the lowest and the highest rating, such as (1, 5)", scale)
    return float(ends[0]), float(ends[1])


def find_scale(
    values: NDArray[Any], column: Column, source: str, scale: tuple[float, float] | None
) -> tuple[float, float]:
    """The given scale once every rating is inside it, or else the ratings' own range."""
    low, high = scale or ANY_SCALE
    least, most = values.min(), values.max()
    if least < low or most > high:  # compared in the values' own precision
        row = int(np.argmax((values < low) | (values > high)))
        advice: tuple[Phrase, ...] = ()
        if scale:
            advice = " If it is a rating, fit with a wider ", Setting("scale"), "."
        if not 0 < values[row] < 2 * high or values[row] in USUAL_MARKERS:
            advice += " If it means not rated, list it in ", Setting("missing"), "."
        problem = f"the rating {values[row]:g} is outside the scale, {low:g} to {high:g}."
        column.refuse(row, problem, *advice)
    if scale is None and len(values) >= FEWEST_ROWS:
        _check_plausible(values, column, source)
    return scale or (float(least), float(most))


def tally(values: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The distinct values in rising order, and how often each occurs."""
    if _are_continuous(values):  # so blocks would not shrink
        distinct, counts = np.unique(values, return_counts=True)
        return distinct.astype(np.float64, copy=False), counts
    parts = each_block(len(values), lambda block: np.unique(values[block], return_counts=True))
    distinct, rows = np.unique(np.concatenate([part[0] for part in parts]), return_inverse=True)
    sums = np.bincount(rows, np.concatenate([part[1] for part in parts]))
    return distinct.astype(np.float64), sums.astype(np.int64)


def _are_continuous(values: NDArray[Any]) -> bool:
    return len(np.unique(values[:1000])) > 990


def _check_plausible(values: NDArray[Any], column: Column, source: str) -> None:
    if _are_continuous(values):  # a sample with both extremes is enough to clear them
        sample = np.append(values[:: 1 + len(values) // 100_000], [values.min(), values.max()])
        distinct, counts = tally(sample)
        if not _unlike_ratings(distinct, len(sample)) and _marker(distinct, counts) is None:
            return
    scale_of_tally(
        *tally(values),
        column.name,
        source,
        lambda value: column.place(int(np.argmax(values == value))),
    )


def scale_of_tally(
    distinct: NDArray[np.float64],
    counts: NDArray[np.int64],
    column: str,
    source: str,
    place_of: Callable[[float], str] | None = None,
) -> tuple[float, float]:
    """The range of the values, unless they look like something other than ratings."""
    n = int(counts.sum())
    if n >= FEWEST_ROWS and (problem := _unlike_ratings(distinct, n)):
        raise ForetasteError(
            f"{source}: the values in {quoted(column)} don't look like ratings: {problem}. "
            f"Choose another column with ",
            Setting("rating"),
            ", or if they are ratings, give the lowest and highest with ",
            Setting("scale"),
            ".",
        )
    is_enough = n >= FEWEST_ROWS and len(distinct) >= FEWEST_VALUES
    if is_enough and (marker := _marker(distinct, counts)) is not None:
        rest = distinct[distinct < marker] if marker > distinct[1] else distinct[1:]
        count = counts[distinct == marker][0]
        raise ForetasteError(
            f"{place_of(marker) if place_of else source}: "
            f"the rating {marker:g} is ambiguous. It is in {count:,} of {n:,} rows and "
            f"stands apart from the others, which run from {rest[0]:g} to {rest[-1]:g}. "
            f"Correct it if it is a slip. If it means not rated, set ",
            Setting("missing", int(marker) if marker % 1 == 0 else marker),
            ". If it is a rating, give the lowest and highest with ",
            Setting("scale"),
            ".",
        )
    return float(distinct[0]), float(distinct[-1])


def _unlike_ratings(distinct: NDArray[np.float64], n_rows: int) -> str | None:
    n, low, high = len(distinct), distinct[0], distinct[-1]
    if n == 1:
        return f"every one is {low:g}, as in a log of clicks or purchases"
    are_counting_numbers = low >= 0 and (distinct % 1 == 0).all()
    if are_counting_numbers and distinct[-2] > 100 and n > min(102, n_rows / 2):
        return f"they are {n:,} whole numbers from {low:.0f} to {high:.0f}, like ids or counts"
    return None


def _marker(distinct: NDArray[np.float64], counts: NDArray[np.int64]) -> float | None:
    """A value that may stand for "not rated"."""
    n, gaps = len(distinct), np.diff(distinct)
    # One or two values at an end, further from the rest than the rest are wide.
    for below, above in ((0, 1), (1, 0), (0, 2), (2, 0), (1, 1)):
        if n - below - above < FEWEST_VALUES - 1:
            continue
        width = distinct[n - 1 - above] - distinct[below]
        ends = [(distinct[-1], gaps[-above])] * bool(above) + [
            (distinct[0], gaps[below - 1])
        ] * bool(below)
        if all(gap > 2 * width or (gap >= width and end in USUAL_MARKERS) for end, gap in ends):
            return float(ends[0][0])
    # Typing slips, such as 33 and 55: a few values above a short scale, and far from it or far
    # rarer than its top. Real scales are often thin at the bottom, but not at the top.
    beyond = counts.sum() - np.cumsum(counts)
    for top in range(max(2, n - 21), min(n - 1, 101)):
        is_far = gaps[top] >= distinct[top] - distinct[0] and 20 * beyond[top] <= counts.sum()
        if is_far or (top <= 20 and 200 * beyond[top] <= counts[top]):
            return float(distinct[top + 1])
    low, second, high = distinct[0], distinct[1], distinct[-1]
    stands_off = gaps[0] > 1.5 * np.median(gaps) or (low == -1 and second == 0 and high >= 4)
    if low < 0 <= second and low % 1 == 0 and stands_off:  # the one negative value
        return float(low)
    many = 0.5 if n == FEWEST_VALUES else 0.3  # 0 to 4 may well be five stars
    if low == 0 and counts[0] >= many * counts.sum():  # many zeros, yet few low ratings
        low_ratings = counts[1:][distinct[1:] <= max(second, high / 5)].sum()
        if counts[0] > 4 * low_ratings:
            return 0.0
    return None

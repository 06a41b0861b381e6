"""Times in any usual form, as Unix seconds. A time without a zone is UTC."""

import re
from collections.abc import Callable, Iterator
from datetime import date, datetime
from typing import Any, NoReturn

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretaste.data.blocks import from_blocks, streamed
from foretaste.errors import ForetasteError, Setting, quoted

NO_TIME = Setting("time", False)

_LARGEST_SECONDS = 10**11  # the year 5138; anything larger is in a finer unit
_YEAR_100 = -59_011_459_200
SPREADSHEET_EPOCH = 25_569  # 1970 as a spreadsheet's day number
_DAY_AND_MONTH = r"^([0-9]{1,2})([-/.]) ?([0-9]{1,2})[-/.] ?([0-9]{4}|[0-9]{2})\b"
_DATES = {
    r"\d{4}-\d\d?-\d\d?": "%Y-%m-%d",
    r"\d{4}/\d\d?/\d\d?": "%Y/%m/%d",
    r"\d{4}\. ?\d\d?\. ?\d\d?": "%Y. %m. %d",
    r"\d{4}\. ?\d\d?\. ?\d\d?\.": "%Y. %m. %d.",
    r"\d\d-\d\d?-\d\d?": "%y-%m-%d",
    r"\d\d? [a-z]+ \d{4}": "%d %B %Y",
    r"\d\d? [a-z]+ \d\d": "%d %B %y",
    r"\d\d?-[a-z]+-\d{4}": "%d-%B-%Y",
    r"\d\d?-[a-z]+-\d\d": "%d-%B-%y",
    r"[a-z]+ \d\d?, \d{4}": "%B %d, %Y",
    r"[a-z]+ \d\d? \d{4}": "%B %d %Y",
    r"[a-z]+, \d\d? [a-z]+ \d{4}": "%A, %d %B %Y",
    r"[a-z]+, [a-z]+ \d\d?, \d{4}": "%A, %B %d, %Y",
    r"\d\d? \d\d?, \d{4}": "%m %d, %Y",  # Amazon's reviews
}
# Abbreviations with one common meaning. CST, IST and BST each have several.
_ZONES = {"UTC": 0, "GMT": 0, "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8}
_ZONES |= {"PDT": -7, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9}
_ZONE_NAME = r" ([A-Z]{3,4})\b"
_FRACTIONS = {0: "", 4: "%.3f", 7: "%.6f", 10: "%.9f"}  # fixed widths parse far faster
_CLOCK = re.compile(
    r"(?P<gap>T|,? +)\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?P<half> ?[ap]m)?"
    r"(?P<named> ?(Z|UTC|GMT))?(?P<offset> ?[-+]\d\d(:?\d\d)?)?",
    re.IGNORECASE,
)


Refuse = Callable[..., NoReturn]  # takes a row, and the phrases that say what is wrong with it


class AmbiguousDatesError(ForetasteError):
    """No date tells whether the day or the month comes first."""


def instant(time: Any) -> int:
    """One time, as a number, a date or text."""
    if (seconds := plain_seconds([time])) is not None:
        return int(seconds[0])

    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise ForetasteError(f"{quoted(time)} is no clear time. Write it as in 2024-01-31.")

    return parse_times(pl.Series([str(time)]), "", refuse, None)[0]


def plain_seconds(times: Any) -> NDArray[np.int64] | None:
    """Numbers, dates and ISO text, read without Polars, whose threads hang in a forked process."""
    array = np.asarray(times)
    if array.ndim != 1:
        raise ForetasteError(f"Times must come as one column, not in shape {array.shape}.")
    if array.dtype.kind == "M" and not np.isnat(array).any():
        return array.astype("datetime64[s]").astype(np.int64)
    if array.dtype.kind in "iuf" and (np.abs(array) < 2**63).all():
        return from_numbers(array)
    return _from_iso(array.tolist()) if array.dtype.kind in "OU" else None


def is_date(text: str) -> bool:
    return bool(re.match(_DAY_AND_MONTH, text)) or any(_formats(text))


def parse_times(cells: pl.Series, name: str, refuse: Refuse, time_format: str | None) -> pl.Series:
    """Unix seconds, null where a cell is null."""
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.epoch("s")
    if not cells.dtype.is_numeric() and cells.dtype not in (
        pl.String,
        pl.Categorical,
        pl.Enum,
        pl.Null,
    ):
        _unreadable(cells, name, refuse, 0)
    text = cells.cast(pl.String)
    if time_format is None and re.match(r"\d{4}-", first := str(text.first())):  # the usual case
        for form in _formats(first):
            if not (seconds := _parse(text, form)).has_nulls():
                return seconds
    text = text.str.strip_chars()
    if time_format is None or "%Z" in time_format:  # Polars would ignore the zone's name
        text, time_format = _with_offsets(text), time_format and time_format.replace("%Z", "%#z")
    seconds = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    waiting = text.is_not_null().arg_true()
    if time_format is None and len(waiting):
        digits = text.gather(waiting)
        if re.fullmatch(r"\d{1,3}([,.\s]\d{3}){3,}", digits[0]):  # as a spreadsheet groups them
            digits = digits.str.replace_all(r"[,.\s]", "")
        numbers = digits.cast(pl.Float64, strict=False)
        numeric = (numbers.abs() < 2.0**63).fill_null(False)
        if numeric.any():
            found = from_numbers(numbers.filter(numeric).to_numpy(), name)
            seconds = seconds.scatter(waiting.filter(numeric), found)
            waiting = waiting.filter(~numeric)
        if len(waiting):
            text = _year_first(text, refuse)
    while len(waiting):  # each pass reads every time written like the first one left
        for form in [time_format] if time_format else _formats(text[waiting[0]]):
            parsed = _parse(text.gather(waiting), form)
            if parsed[0] is not None:
                break
        else:
            _unreadable(cells, name, refuse, waiting[0])
        seconds, waiting = seconds.scatter(waiting, parsed), waiting.filter(parsed.is_null())
    return seconds


def _unreadable(cells: pl.Series, name: str, refuse: Refuse, row: int) -> NoReturn:
    refuse(
        row,
        f"{quoted(cells[row])} in {quoted(name)} cannot be read as a time. ",
        "Write its zone as an offset, like -0600. "
        * bool(re.search(f":.*{_ZONE_NAME}", str(cells[row]))),
        "Give its form with ",
        Setting("time_format"),
        ", such as '%d/%m/%Y %H:%M', or set ",
        NO_TIME,
        ".",
    )


def _parse(text: pl.Series, form: str) -> pl.Series:
    moments = pl.first().str.to_datetime(form, time_unit="ms", strict=False, cache=False)
    seconds = moments.dt.epoch("s")
    if "%Y" in form:  # which would take `24` for the year 24
        seconds = pl.when(seconds > _YEAR_100).then(seconds)
    try:
        return streamed(text, seconds)
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise ForetasteError(Setting("time_format"), f" cannot be {form!r}: {reason}") from None


def _with_offsets(text: pl.Series) -> pl.Series:
    """Zones such as EST or GMT+9 as offsets."""
    if not text.str.contains(_ZONE_NAME).any():
        return text
    text = text.str.replace(r"(GMT|UTC)([-+])(\d)\b", "${2}0${3}").str.replace(
        r"(GMT|UTC)([-+])", "$2"
    )
    for zone in {*text.str.extract(f":.*?{_ZONE_NAME}").unique()} & _ZONES.keys():
        text = text.str.replace(rf" {zone}\b", f" {_ZONES[zone]:+03}00")
    return text


def _formats(text: str) -> Iterator[str]:
    """The formats that fit the shape of one time."""
    for shape, form in _DATES.items():
        if day := re.match(shape, text, re.IGNORECASE):
            if day.end() == len(text):
                yield form
            elif clock := _CLOCK.fullmatch(text, day.end()):
                yield "".join(
                    [
                        form + clock["gap"] + ("%I:%M" if clock["half"] else "%H:%M"),
                        ":%S" * bool(clock["seconds"]),
                        _FRACTIONS.get(len(clock["fraction"] or ""), "%.f"),
                        " %p" * bool(clock["half"]),
                        (clock["named"] or "") + " %#z" * bool(clock["offset"]),
                    ]
                )


def _year_first(text: pl.Series, refuse: Refuse) -> pl.Series:
    """Rewrite dates like 31/01/2024. The whole column decides whether the day is first."""
    affected = text.str.contains(_DAY_AND_MONTH)
    if not affected.any():
        return text
    dates = text.filter(affected).str.extract(_DAY_AND_MONTH, 0).unique()
    parts = dates.str.extract_groups(_DAY_AND_MONTH).struct.unnest()
    first, second = parts["1"].cast(pl.Int8), parts["3"].cast(pl.Int8)
    if (first > 12).any() or (second > 12).any():
        day_first = (first > 12).sum() >= (second > 12).sum()
    elif (parts["2"] == ".").all() or (first == second).all():
        day_first = True
    else:
        row = affected.arg_true()[0]
        form = parts["2"][0].join(["%{}", "%{}", "%Y" if len(parts["4"][0]) == 4 else "%y"])
        refuse(
            row,
            f"the date {quoted(text[row])} is ambiguous, and so are the others: the day or the "
            f"month could be first. Set ",
            Setting("time_format"),
            f" to '{form.format('d', 'm')}' or "
            f"'{form.format('m', 'd')}', with any time of day after it, or set ",
            NO_TIME,
            ".",
            error=AmbiguousDatesError,
        )
    return text.str.replace(_DAY_AND_MONTH, "${4}-${3}-${1}" if day_first else "${4}-${1}-${3}")


def from_numbers(numbers: NDArray[Any], name: str = "") -> NDArray[np.int64]:
    """Unix time in any unit, digits such as 20240131, or a spreadsheet's day numbers."""
    if not len(numbers):
        return np.empty(0, np.int64)
    low, high = numbers.min().item(), numbers.max().item()
    is_named_date = re.search("date|day|^column ", name, re.IGNORECASE)
    first_day, last_day = (10_000, 80_000) if is_named_date else (32_874, 54_789)  # 1990 to 2050
    if name and low >= first_day and high < last_day:
        return np.rint((numbers - SPREADSHEET_EPOCH) * 86_400.0).astype(np.int64)
    for form, first in (("%Y%m%d", 1900 * 10**4), ("%Y%m%d%H%M%S", 1900 * 10**10)):
        if first <= low and high < first * 1.11:
            digits, rows = np.unique(numbers.astype(np.int64), return_inverse=True)
            try:
                days = [datetime.strptime(str(number), form) for number in digits]
            except ValueError:
                break
            return np.array(days, "datetime64[s]").astype(np.int64)[rows]
    if max(-low, high) < _LARGEST_SECONDS:
        return numbers.astype(np.int64, copy=False)

    def in_seconds(block: slice) -> NDArray[np.int64]:
        times = numbers[block].astype(np.int64)
        while (finer := np.abs(times) >= _LARGEST_SECONDS).any():
            times = np.where(finer, times // 1000, times)
        return times

    return from_blocks(len(numbers), np.int64, in_seconds)


def _from_iso(times: list[Any]) -> NDArray[np.int64] | None:
    seconds = []
    for time in times:
        if not isinstance(time, date) and not re.match(r"\d{4}-\d\d-\d\d", str(time)):
            return None
        try:
            moment = datetime.fromisoformat(str(time))
        except ValueError:
            return None
        since = moment.replace(tzinfo=None) - datetime(1970, 1, 1)
        seconds.append(
            (since - offset if (offset := moment.utcoffset()) else since).total_seconds()
        )
    return np.floor(seconds).astype(np.int64)

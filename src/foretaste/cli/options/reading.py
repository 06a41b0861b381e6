"""The flags that say how to read ratings, pairs, and tables about items and users."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, Literal
from warnings import catch_warnings

lazy import polars as pl

from foretaste.cli.options.flags import Argument, Flags, Option, split_at_commas
from foretaste.cli.options.paths import is_model_file
from foretaste.cli.output import terminal
from foretaste.errors import ForetasteError, Setting
lazy from foretaste.data.attributes import Attributes
lazy from foretaste.data.events import Events
lazy from foretaste.data.ratings import Ratings
lazy from foretaste.datasets import is_movielens, movielens, movielens_attributes
lazy from foretaste.io.attributes import LeftOutWarning, read_attributes
lazy from foretaste.io.reading import read_events, read_pairs, read_ratings
lazy from foretaste.io.report import summary

RatingsFiles = Annotated[
    list[str] | None,
    Argument(
        metavar="RATINGS...",
        help="Files of ratings (text, Parquet, Excel, zipped or not), a folder, - for standard "
        "input, or a MovieLens name such as ml-100k.",
    ),
]

_ORDER = "A column of numbers that give each user's order, where there are no times."
_WEIGHT = "A column of weights, 0 or more."


def _flag(help: str, metavar: str | None = None, *names: str) -> Any:
    heading = "Reading (a COLUMN is a name, or a position from 0)"
    return Option(*names, metavar=metavar, help=help, heading=heading, show_default=False)


@dataclass(frozen=True)
class PairReading(Flags):
    user_column: Annotated[str | None, _flag("The column of users.", "COLUMN")] = None
    item_column: Annotated[str | None, _flag("The column of items.", "COLUMN")] = None
    time_column: Annotated[str | None, _flag("The column of times.", "COLUMN")] = None
    no_time: Annotated[bool, _flag("Ignore times.", None, "--no-time")] = False
    time_format: Annotated[str | None, _flag("How dates look, as in %d/%m/%Y.", "PATTERN")] = None
    layout: Annotated[
        Literal["long", "users-by-items", "items-by-users", "netflix"],
        _flag("long (a row for each rating), users-by-items, items-by-users or netflix.", "NAME"),
    ] = "long"
    query: Annotated[str | None, _flag("Run this on the file or URL, a database.", "SQL")] = None
    missing: Annotated[
        list[str] | None, _flag("Values that mean not rated, as in 0 or -1,99.", "VALUES")
    ] = None
    header: Annotated[bool | None, _flag("Whether the first row names the columns.")] = None
    skip_columns: Annotated[list[str] | None, _flag("Columns to leave out.", "COLUMNS")] = None
    sheet: Annotated[str | None, _flag("A spreadsheet's sheet, by name or position.", "SHEET")] = (
        None
    )
    separator: Annotated[str | None, _flag("What parts the fields: any text, or tab.", "TEXT")] = (
        None
    )
    encoding: Annotated[str | None, _flag("If not UTF-8: latin-1, cp949, ...", "NAME")] = None

    def pairs(self, source: str) -> pl.DataFrame:
        pairs = read_pairs(source, **self.pair_settings())
        users, items = (pairs[side].n_unique() for side in ("user", "item"))
        counts = (len(pairs), "pair"), (users, "user"), (items, "item")
        summary = ", ".join(terminal.counted(*count) for count in counts)
        terminal.notice(f"Read {_name(source)}: {summary}{', with times' * ('time' in pairs)}.")
        return pairs

    def pair_settings(self) -> dict[str, Any]:
        if self.no_time and self.time_column is not None:
            raise ForetasteError("Give --time-column or --no-time, not both.")
        return {
            "user": self.user_column,
            "item": self.item_column,
            "time": False if self.no_time else self.time_column,
            "layout": self.layout,
            **_file_settings(self),
        }


@dataclass(frozen=True)
class Reading(PairReading):
    rating_column: Annotated[str | None, _flag("The column of ratings.", "COLUMN")] = None
    scale: Annotated[
        tuple[float, float] | None, _flag("The lowest and highest possible rating.", "LOW HIGH")
    ] = None
    duplicates: Annotated[
        Literal["last", "mean", "error"],
        _flag("For a pair rated twice: last (the default), mean or error.", "RULE"),
    ] = "last"
    values: Annotated[
        list[str] | None, _flag("Ratings given as words, as in dislike=0,like=1.", "WORD=N,...")
    ] = None
    order_column: Annotated[str | None, _flag(_ORDER, "COLUMN")] = None
    weight_column: Annotated[str | None, _flag(_WEIGHT, "COLUMN")] = None
    unrated: Annotated[
        Literal["skip", "event"],
        _flag("For a row that is not rated: skip (the default), or keep it as an event.", "RULE"),
    ] = "skip"

    def event_settings(self) -> dict[str, Any]:
        return self.pair_settings() | {"order": self.order_column, "weight": self.weight_column}

    def settings(self) -> dict[str, Any]:
        own = {"rating": self.rating_column, "scale": self.scale, "duplicates": self.duplicates}
        return (
            self.event_settings() | own | {"unrated": self.unrated, "values": _words(self.values)}
        )

    def ratings(
        self, sources: str | Sequence[str], scale: tuple[float, float] | None = None
    ) -> Ratings:
        """Read, and say what was read. `scale` stands in where --scale was not given."""
        sources = [sources] if isinstance(sources, str) else list(sources)
        if model := next(filter(is_model_file, sources), None):
            raise ForetasteError(f"{model} is a model file, and ratings are needed here.")
        settings: dict[str, Any] = self.settings() | {"scale": self.scale or scale}
        if len(sources) == 1 and is_movielens(sources[0]):
            ratings = movielens(sources[0], **settings)
        else:
            ratings = read_ratings(sources, **settings)
        skipped = ratings.report and ratings.report.not_rated and self.layout == "long"
        hint = " If the skipped rows are views or purchases, keep them with --unrated event."
        terminal.notice(summary(ratings) + hint * bool(skipped))
        return ratings


def _event_flag(help: str, metavar: str | None = None, *names: str) -> Any:
    heading = "Reading --events beside RATINGS (alone, they take the flags for reading)"
    return Option(*names, metavar=metavar, help=help, heading=heading, show_default=False)


@dataclass(frozen=True)
class EventFile(Flags):
    prefix = "events"
    file: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Who had what, without ratings: views, plays, purchases."),
    ] = None
    user_column: Annotated[str | None, _event_flag("The column of users.", "COLUMN")] = None
    item_column: Annotated[str | None, _event_flag("The column of items.", "COLUMN")] = None
    time_column: Annotated[str | None, _event_flag("The column of times.", "COLUMN")] = None
    no_time: Annotated[bool, _event_flag("Ignore times.", None, "--no-events-time")] = False
    order_column: Annotated[str | None, _event_flag(_ORDER, "COLUMN")] = None
    weight_column: Annotated[str | None, _event_flag(_WEIGHT, "COLUMN")] = None
    time_format: Annotated[str | None, _event_flag("How dates look.", "PATTERN")] = None
    query: Annotated[str | None, _event_flag("Run this on the database.", "SQL")] = None
    layout: Annotated[str | None, _event_flag("As --layout.", "NAME")] = None
    header: Annotated[bool | None, _event_flag("Whether the first row names the columns.")] = None
    skip_columns: Annotated[list[str] | None, _event_flag("Columns to leave out.", "COLUMNS")] = (
        None
    )
    sheet: Annotated[str | None, _event_flag("A spreadsheet's sheet.", "SHEET")] = None
    separator: Annotated[str | None, _event_flag("What parts the fields.", "TEXT")] = None
    encoding: Annotated[str | None, _event_flag("By default that of --encoding.", "NAME")] = None

    def settings(self, reading: Reading) -> dict[str, Any]:
        """`read_events`' settings: these flags, and otherwise the given ones."""
        return replace(reading, **_details(self)).event_settings()

    def read(self, reading: Reading, alone: bool) -> Events | None:
        """Read, and say what was read. `alone`, with no ratings, the usual flags apply here."""
        _details(self)  # refuses flags that have no file
        if not self.file:
            return None
        if model := next(filter(is_model_file, self.file), None):
            raise ForetasteError(f"{model} is a model file, and events are needed here.")
        flags = reading if alone else Reading(encoding=reading.encoding, no_time=reading.no_time)
        is_named = len(self.file) == 1 and is_movielens(self.file[0])
        with _about("" if alone else self.prefix):
            source = movielens(self.file[0]) if is_named else self.file
            events = read_events(source, **self.settings(flags))
        terminal.notice(summary(events))
        return events


def _detail(help: str, metavar: str | None = None) -> Any:
    heading = "Reading the tables of --items and --users"
    return Option(metavar=metavar, help=help, heading=heading, show_default=False)


@dataclass(frozen=True)
class _Table(Flags):
    file: str | None = None
    id: Annotated[str | None, _detail("The column of ids.", "COLUMN")] = None
    label: Annotated[str | None, _detail("The column of titles or names.", "COLUMN")] = None
    columns: Annotated[
        list[str] | None, _detail("The only columns to learn from, or none.", "COLUMNS")
    ] = None
    text: Annotated[list[str] | None, _detail("Columns of free text.", "COLUMNS")] = None
    skip_columns: Annotated[list[str] | None, _detail("Columns to leave out.", "COLUMNS")] = None
    query: Annotated[str | None, _detail("Run this on the database.", "SQL")] = None
    missing: Annotated[list[str] | None, _detail("Values that mean unknown.", "VALUES")] = None
    time_format: Annotated[str | None, _detail("How dates look.", "PATTERN")] = None
    header: Annotated[bool | None, _detail("Whether the first row names the columns.")] = None
    sheet: Annotated[str | None, _detail("A spreadsheet's sheet.", "SHEET")] = None
    separator: Annotated[str | None, _detail("What parts the fields.", "TEXT")] = None
    encoding: Annotated[str | None, _detail("By default that of --encoding.", "NAME")] = None

    def read(
        self, encoding: str | None = None, like: Attributes | None = None
    ) -> Attributes | None:
        """Read, and say what was read. `encoding` is the ratings', `like` the model's table."""
        details = _details(self)
        if self.file is None:
            return None
        if not is_movielens(self.file):
            table = self._read_file(self.file, self.encoding or encoding, like)
        elif not details:
            table = movielens_attributes(self.file, self.prefix)
        else:
            raise ForetasteError(f"--{self.prefix} {self.file} takes no flags on how to read it.")
        terminal.notice(f"Read {_name(self.file)}: {table.described(self.prefix[:-1])}.")
        return table

    def _read_file(self, file: str, encoding: str | None, like: Attributes | None) -> Attributes:
        columns = [] if self.columns == ["none"] else split_at_commas(self.columns)
        settings = _file_settings(self)
        settings.update(
            encoding=encoding, columns=columns, text=split_at_commas(self.text), like=like
        )
        with _about(self.prefix), catch_warnings(action="ignore", category=LeftOutWarning):
            return read_attributes(
                file, id=self.id, label=self.label, about=self.prefix, **settings
            )


@dataclass(frozen=True)
class ItemTable(_Table):
    prefix = "items"
    file: Annotated[
        str | None, Option(metavar="FILE", help="A table about items: titles, genres, years...")
    ] = None


@dataclass(frozen=True)
class UserTable(_Table):
    prefix = "users"
    file: Annotated[
        str | None, Option(metavar="FILE", help="A table about users: ages, occupations...")
    ] = None


def _details(flags: EventFile | _Table) -> dict[str, Any]:
    """The flags given on how to read a table, which must then be given too."""
    unset = asdict(type(flags)())
    given = {name: value for name, value in asdict(flags).items() if value not in (unset[name], [])}
    if given and given.pop("file", None) is None:
        flag = f"--{flags.prefix}-{next(iter(given)).replace('_', '-')}"
        raise ForetasteError(f"{flag} describes the table of --{flags.prefix}. Give that too.")
    return given


@contextmanager
def _about(table: str) -> Iterator[None]:
    """A table beside the ratings has flags of its own, and errors must name those."""
    try:
        yield
    except ForetasteError as error:
        error.args = tuple(
            p._replace(table=table) if isinstance(p, Setting) else p for p in error.args
        )
        raise


def _file_settings(flags: PairReading | _Table) -> dict[str, Any]:
    return {
        "missing": split_at_commas(flags.missing),
        "query": flags.query,
        "time_format": flags.time_format,
        "header": flags.header,
        "skip_columns": split_at_commas(flags.skip_columns),
        "sheet": flags.sheet,
        "separator": flags.separator,
        "encoding": flags.encoding,
    }


def _words(values: list[str] | None) -> dict[str, float] | None:
    """A word may itself hold commas, as in `No, never=1,Yes=2`."""
    pair = r"([^=]+)=\s*([-+]?[0-9]*\.?[0-9]+)\s*,"
    text = "".join(f"{each}," for each in values or ())
    if rest := re.sub(pair, "", text):
        raise ForetasteError(f"--values takes WORD=NUMBER, not {rest[:-1]!r}.")
    return {word: float(number) for word, number in re.findall(pair, text)} or None


def _name(source: str) -> str:
    return "standard input" if source == "-" else source

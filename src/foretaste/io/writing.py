"""Result tables as CSV, JSON or Parquet."""

from collections.abc import Iterable, Iterator
from itertools import chain
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import polars as pl

from foretaste.checks import check_choice
from foretaste.errors import ForetasteError
from foretaste.files import replacing
from foretaste.io.columns.cells import guarded

FORMATS = ("csv", "json", "parquet")

_SUFFIXES = {".csv": "csv", ".json": "json", ".parquet": "parquet", ".pq": "parquet"}


def format_of(path: str | PathLike[str]) -> str:
    """The format that a file's name asks for."""
    if (format := _SUFFIXES.get(Path(path).suffix.lower())) is None:
        raise ForetasteError(f"End the name {str(path)!r} in .csv, .json or .parquet.")
    return format


def write_table(
    table: pl.DataFrame | Iterable[pl.DataFrame],
    target: str | PathLike[str] | IO[bytes],
    format: str | None = None,
) -> None:
    """Write a frame, or frames with the same columns one at a time, to a path or a binary stream.

    The format is by default that of the path's suffix, or CSV for a stream. A file appears whole
    or not at all.
    """
    if isinstance(target, str | PathLike):
        format = format or format_of(target)
        with replacing(target) as temporary, Path(temporary).open("wb") as stream:
            write_table(table, stream, format)
        return
    check_choice("format", format := format or "csv", FORMATS)
    frames = iter([table] if isinstance(table, pl.DataFrame) else table)
    first = next(frames, pl.DataFrame())
    if format == "parquet":
        _write_parquet(first, frames, target)
    else:
        write = _csv_pieces if format == "csv" else _json_pieces
        slices = (part for frame in chain([first], frames) for part in frame.iter_slices(200_000))
        for piece in write(first.clear(), slices):
            target.write(piece.encode())


def _csv_pieces(empty: pl.DataFrame, frames: Iterator[pl.DataFrame]) -> Iterator[str]:
    text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    lists = pl.selectors.list().cast(pl.List(pl.String)).list.join("|")
    names = pl.DataFrame([pl.Series(name, [name]) for name in empty.columns])
    for frame in chain([names], frames):
        cells = frame.with_columns(lists).with_columns(guarded(text).name.keep())
        yield cells.write_csv(include_header=False)


def _json_pieces(_: pl.DataFrame, frames: Iterator[pl.DataFrame]) -> Iterator[str]:
    yield "["
    for n, frame in enumerate(frames):
        yield "," * (n > 0) + frame.write_json()[1:-1]
    yield "]\n"


def _write_parquet(first: pl.DataFrame, rest: Iterator[pl.DataFrame], target: IO[bytes]) -> None:
    """Frames wait on disk, so that memory holds one at a time."""
    if (second := next(rest, None)) is None:
        _sink(first.lazy(), target)
        return
    with TemporaryDirectory(prefix="foretaste-") as folder:
        parts = []
        for n, frame in enumerate(chain([first, second], rest)):
            parts.append(Path(folder, f"{n}.arrow"))
            frame.write_ipc(parts[-1], compression="lz4")
        _sink(pl.scan_ipc(parts, glob=False), target)


def _sink(table: pl.LazyFrame, target: IO[bytes]) -> None:
    try:
        table.sink_parquet(target)
    except pl.exceptions.ComputeError as error:  # which is how Polars reports a failed write
        raise OSError(f"the disk may be full ({error})") from error

"""The input as parts that workers read one by one, and what the parts hold together."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from foretaste.cluster.workers import Workers
from foretaste.data.report import Report
from foretaste.data.times import NO_TIME
from foretaste.errors import ForetasteError
from foretaste.io.columns.scales import tally
from foretaste.io.formats.tables import SourcePart, parts_of
from foretaste.io.reading import read_events, read_ratings
from foretaste.io.table import NoRowsError
from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array

ROWS_PER_PART = 4_000_000
MOST_TALLIED = 10_000  # distinct values; of more, a sample says the same


class Read(NamedTuple):
    """One part's ratings, repeats included, numbered by its own ids."""

    users: pl.Series
    items: pl.Series
    by_user: CSR
    times: Array | None
    report: Report


class Census(NamedTuple):
    """Each table has the columns `value` and `count`."""

    users: pl.DataFrame
    items: pl.DataFrame
    ratings: pl.DataFrame
    report: Report


def find_parts(workers: Workers, source: Any, subject: str) -> tuple[str, list[Any]]:
    """A name for the source, and its parts: a Dask frame's partitions, or else files."""
    if hasattr(source, "to_delayed"):
        partitions = workers.client.compute(source.to_delayed())
        return "the Dask frame", [workers.run(SourcePart, partition) for partition in partitions]
    names = source if isinstance(source, list | tuple) else [source]
    if not names or not all(isinstance(name, str | os.PathLike) and name != "-" for name in names):
        raise ForetasteError("Workers read a Dask DataFrame, or files that all of them can reach.")
    paths = [str(Path(name).expanduser().absolute()) for name in names]
    [parts] = workers.results([workers.run(parts_of, paths, subject, ROWS_PER_PART)])
    return str(names[0]) + f" and {len(names) - 1:,} more" * (len(names) > 1), parts


def read_part(part: SourcePart, subject: str, settings: dict[str, Any]) -> Read | None:
    try:
        ratings = (read_events if subject == "events" else read_ratings)(part, **settings)
    except NoRowsError:
        return None
    assert ratings.report is not None
    ids = ratings.users.series("value"), ratings.items.series("value")
    return Read(*ids, ratings.by_user, ratings.times, ratings.report)


def take_census(read: Read | None) -> Census | None:
    if read is None:
        return None
    values, counts = tally(read.by_user.data)
    kept = np.unique(np.linspace(0, len(values) - 1, MOST_TALLIED).astype(np.int64))
    return Census(
        read.users.to_frame().with_columns(count=read.by_user.counts),
        read.items.to_frame().with_columns(count=np.bincount(read.by_user.indices)),
        pl.DataFrame({"value": values[kept], "count": counts[kept]}),
        read.report,
    )


def add_up(censuses: list[Census | None]) -> Census | None:
    present = [census for census in censuses if census is not None]
    if not present:
        return None
    first = present[0].report
    for report in (census.report for census in present):
        if report.columns.keys() != first.columns.keys():
            raise ForetasteError(
                f"Of {first.source} and {report.source}, only one has times. Set ",
                NO_TIME,
                " to read them together.",
            )
    # Integer ids become text if another part has text, as they would in one file.
    users, items, ratings = (
        pl.concat(tables, how="vertical_relaxed").group_by("value").sum()
        for tables in zip(*(census[:3] for census in present), strict=True)
    )
    not_rated = sum(census.report.not_rated for census in present)
    return Census(users, items, ratings, replace(first, not_rated=not_rated))

"""The folder of an export. A new export replaces the last as a whole, and touches nothing else."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path

import polars as pl
from pyarrow import parquet

from foretaste.errors import ForetasteError
from foretaste.files import PathLike, locked, replacing
from foretaste.fitted.sql import ExportTable

QUERY_FILE = "predict.sql"
QUERY_HEADING = '-- Predicts a rating for each row of a table pairs("user", item) that you supply.'
# Each table's metadata has its name under this key, so a copy under another name is not ours.
MARK = "foretaste.table"
# Release 0.1 marked nothing. Its tables lie beside its query, and each has this column.
UNMARKED = {
    "model": "low",
    "users": "bias",
    "items": "bias",
    "neighbors": "neighbor",
    "votes": "vote",
}


def write_export(
    folder: PathLike, tables: Mapping[str, ExportTable], query: str | None, mode: int
) -> None:
    target = Path(folder).expanduser()
    try:
        target.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ForetasteError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    files = {name: target / f"{name}.parquet" for name in tables}
    new = {*files.values(), *([target / QUERY_FILE] if query else [])}
    with locked(target / QUERY_FILE):
        old = _last_export(target)
        if in_the_way := sorted(file for file in new - old if file.exists()):
            raise ForetasteError(
                f"Exporting would overwrite {in_the_way[0]}, which is not from an earlier export. "
                "Move it, or choose another folder."
            )
        with ExitStack() as drafts:  # none takes its place until all are written
            for name, file in files.items():
                _write_marked(name, tables[name], drafts.enter_context(replacing(file, mode)))
            if query:
                drafts.enter_context(replacing(target / QUERY_FILE, mode)).write_text(query)
            for file in old - new:
                file.unlink()


def _write_marked(name: str, table: ExportTable, file: Path) -> None:
    """With Arrow, since Polars calls its support for metadata experimental."""
    parts = (frame.to_arrow() for frame in ([table] if isinstance(table, pl.DataFrame) else table))
    schema = (first := next(parts)).schema.with_metadata({MARK: name})
    with (
        file.open("wb") as stream,
        parquet.ParquetWriter(stream, schema, compression="zstd") as out,
    ):
        for part in chain([first], parts):
            out.write_table(part)


def _last_export(folder: Path) -> set[Path]:
    own, query = set(), folder / QUERY_FILE
    with suppress(OSError):
        if query.read_bytes().startswith(QUERY_HEADING.encode()):
            own.add(query)
    for file in filter(Path.is_file, folder.glob("*.parquet")):
        with suppress(OSError, ValueError):  # not Parquet, so not ours
            schema = parquet.read_schema(file)
            is_marked = (schema.metadata or {}).get(MARK.encode()) == file.stem.encode()
            if is_marked or (query in own and UNMARKED.get(file.stem) in schema.names):
                own.add(file)
    return own

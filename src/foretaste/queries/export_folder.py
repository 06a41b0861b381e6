"""The folder of an export. A new export replaces the last as a whole, and touches nothing else."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import polars as pl

from foretaste.errors import ForetasteError
from foretaste.files import PathLike, locked, replacing
from foretaste.fitted.sql import ExportTable
from foretaste.io.writing import write_table

QUERY_FILE = "predict.sql"
QUERY_HEADING = '-- Predicts a rating for each row of a table pairs("user", item) that you supply.'
MANIFEST = ".foretaste-export"  # the names of the export's files, one on each line
# Release 0.1 wrote no manifest. Its tables lie beside its query, and each has this column.
UNLISTED = {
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
                with drafts.enter_context(replacing(file, mode)).open("wb") as stream:
                    write_table(tables[name], stream, "parquet")
            if query:
                drafts.enter_context(replacing(target / QUERY_FILE, mode)).write_text(query)
            names = "".join(sorted(f"{file.name}\n" for file in new))
            drafts.enter_context(replacing(target / MANIFEST, mode)).write_text(names, "utf-8")
            for file in old - new:
                file.unlink()


def _last_export(folder: Path) -> set[Path]:
    with suppress(OSError):
        names = (folder / MANIFEST).read_text("utf-8", "replace").splitlines()
        return {file for file in folder.iterdir() if file.name in names}
    query = folder / QUERY_FILE
    if not (query.is_file() and query.read_bytes().startswith(QUERY_HEADING.encode())):
        return set()
    own = {query}
    for name, column in UNLISTED.items():
        with (
            suppress(OSError, pl.exceptions.PolarsError),
            (file := folder / f"{name}.parquet").open("rb") as stream,
        ):
            if column in pl.read_parquet_schema(stream):
                own.add(file)
    return own

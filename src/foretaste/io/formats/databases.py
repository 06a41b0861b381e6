"""The result of a query, through the user's own driver."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from foretaste.errors import ForetasteError, Setting, password_pieces, without_password
from foretaste.io.formats.frames import table_of
from foretaste.io.table import RawTable

_BATCH_ROWS = 200_000  # a driver's rows take ten times the memory of Polars'


def file_driver(start: bytes) -> str | None:
    """The module that opens a database file that starts so."""
    if start.startswith(b"SQLite format 3\0"):
        return "sqlite3"
    return "duckdb" if start[8:12] == b"DUCK" else None


def read_query(source: Any, query: str) -> RawTable:
    if isinstance(source, list | tuple) and len(source) == 1:
        source = source[0]
    address = os.fsdecode(source) if isinstance(source, str | os.PathLike) else ""
    name = (
        without_password(address.replace(" ", "%20") if "://" in address else address)
        or "the database"
    )
    try:
        with _connected(address) if address else _kept_open(source) as connection:
            return table_of(name, _result(connection, query))
    except ForetasteError, MemoryError:
        raise
    except Exception as error:  # each driver has errors of its own
        reason = str(error).partition("\n")[0]
    # Raised out here, so that the driver's error, which may quote the URL, is not attached.
    for piece in password_pieces(address):
        reason = reason.replace(piece, "***")
    raise ForetasteError(f"Cannot run the query on {name}: {reason.rstrip('.')}.")


def _result(connection: Any, query: str) -> pl.DataFrame:
    if "duckdb" in type(connection).__module__:  # `read_database` would need pyarrow
        return pl.DataFrame(connection.sql(query))
    batches = list(
        pl.read_database(
            query, connection, iter_batches=True, batch_size=_BATCH_ROWS, infer_schema_length=None
        )
    )
    if not batches:
        return pl.read_database(query, connection)
    return pl.concat(batches, how="vertical_relaxed")


@contextmanager
def _kept_open(connection: Any) -> Iterator[Any]:
    if not any(hasattr(connection, method) for method in ("cursor", "execute", "connect")):
        raise ForetasteError(Setting("query"), " needs one database file, URL or open connection.")
    yield connection


def _connected(address: str) -> Any:
    """Files are opened read-only, and nothing is ever committed."""
    scheme, is_url, rest = address.partition("://")
    if not is_url or scheme in ("sqlite", "duckdb"):
        path = Path(rest.removeprefix("/") if is_url else address).expanduser()
        with path.open("rb") as stream:
            driver = file_driver(stream.read(16))
        if driver is None:
            raise ForetasteError(
                f"{path} is no SQLite or DuckDB file. Leave out ", Setting("query"), "."
            )
        if driver == "duckdb":
            return closing(_installed(driver).connect(path, read_only=True))
        return closing(_installed(driver).connect(f"{path.resolve().as_uri()}?mode=ro", uri=True))
    if scheme in ("postgres", "postgresql"):
        return closing(_installed("psycopg", "psycopg2").connect(address))
    sqlalchemy = _installed("sqlalchemy")
    return sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool).connect()


def _installed(*drivers: str) -> Any:
    if driver := next(filter(find_spec, drivers), None):
        return import_module(driver)
    raise ForetasteError(
        f"Reading this database needs {drivers[0]}. Install it: pip install {drivers[0]}"
    )

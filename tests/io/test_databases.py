"""Queries on real SQLite, DuckDB and PostgreSQL databases."""

import sqlite3
import traceback
from contextlib import closing
from urllib.parse import urlsplit

import duckdb
import psycopg
import pytest
import sqlalchemy

import foretaste as ft
from foretaste.cli import main
from foretaste.io.formats import databases
from foretaste.io.table import NoRowsError

SETUP = [
    "create table opinions (film text, customer bigint, stars numeric(2, 1), rated_at timestamp)",
    """insert into opinions values ('007', 9007199254740993, null, '2024-01-30 00:00:00'),
    ('Up', 9007199254740993, 3.5, '2024-01-31 00:00:00'), ('007', 2, 4, '2024-01-31 00:00:01')""",
]
QUERY = "select * from opinions"
EXPECTED = [(9007199254740993, "Up", 3.5, 1706659200), (2, "007", 4, 1706659201)]


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgresql"])
def database(request, tmp_path_factory):
    """The database's address, and a way to connect."""
    address = str(tmp_path_factory.mktemp("db") / "shop #1.db")
    if request.param == "postgresql":
        address = request.getfixturevalue("postgres")
    connect = {"sqlite": sqlite3, "duckdb": duckdb, "postgresql": psycopg}[request.param].connect
    with closing(connect(address)) as connection:
        for statement in SETUP:
            connection.execute(statement)
        connection.commit()
    return address, connect


def rows(source, query=QUERY):
    return ft.read_ratings(source, query=query).to_frame().rows()


def test_addresses_and_open_connections(database, monkeypatch):
    monkeypatch.setattr(databases, "_BATCH_ROWS", 1)
    address, connect = database
    assert rows(address) == EXPECTED
    with closing(connect(address)) as connection:
        assert rows(connection) == rows(connection) == EXPECTED
        assert len(ft.read_events(connection, query=QUERY)) == 3
        films = "select film, max(stars) as top from opinions where film like '%p' group by film"
        assert ft.read_attributes(connection, query=films).table.rows() == [(3.5,)]


def test_bad_and_empty_queries(database, refusal, tmp_path):
    address, _ = database
    with pytest.raises(ft.ForetasteError, match=r"Cannot run the query.*nowhere"):
        rows(address, "select * from nowhere")
    with pytest.raises(NoRowsError):
        rows(address, f"{QUERY} where stars > 9")
    with pytest.raises(ft.ForetasteError, match=r"is a database.*query="):
        ft.read_ratings(address)
    with pytest.raises(ft.ForetasteError):
        rows(address, "delete from opinions")
    assert rows(address) == EXPECTED


def test_sqlite_through_urls_and_engines(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "a.db")) as connection:
        connection.executescript(
            "create table r (user, item, rating); insert into r values (7, 1, 2), ('ana', 1, 2.5)"
        )
    url = f"sqlite:///{path}"
    for source in (url, url.replace("sqlite", "sqlite+pysqlite", 1), sqlalchemy.create_engine(url)):
        assert rows(source, "select * from r") == [("7", 1, 2), ("ana", 1, 2.5)]
    with source.connect() as connection:
        result = connection.execute(sqlalchemy.text("select item, user, rating from r"))
        assert rows(result, None)[0] == ("7", 1, 2)
    with pytest.raises(ft.ForetasteError, match="No such file"):
        rows(tmp_path / "absent.db")
    assert not (tmp_path / "absent.db").exists()


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_password_is_never_shown_or_saved(database, tmp_path, capsys):
    url, _ = database
    password, model = urlsplit(url).password, tmp_path / "m.ft"
    fit = ["--model", "mean", "--ranker", "none", "-o", str(model)]
    assert main(["fit", url, "--query", QUERY, *fit]) == 0
    assert main(["inspect", url, "--query", QUERY, "--format", "json"]) == 0
    assert main(["fit", url, *fit]) == main(["fit", url, "--query", "nonsense", *fit]) == 2
    shown = "".join(capsys.readouterr())
    assert "tester:***@" in shown and password not in shown
    assert password.encode() not in model.read_bytes()
    in_query = url.replace(f":{password}", "") + f"?password={password}"
    assert password not in ft.read_ratings(in_query, query=QUERY).report.source
    for wrong in (url.replace(password, f"{password}%zz"), url.replace(password, f"{password}x")):
        for address in (wrong, wrong.replace("postgresql", "postgresql+psycopg")):
            with pytest.raises(ft.ForetasteError) as caught:
                rows(address)
            assert password not in "".join(traceback.format_exception(caught.value))
            assert caught.value.__context__ is None

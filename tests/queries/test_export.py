import sqlite3
from contextlib import closing

import duckdb
import polars as pl
import psycopg
import pytest

import foretaste as ft
from foretaste.models.catalog import from_spec
from tests.models.cases import every_pair, pair_table


def on_sqlite(tables, query):
    with closing(sqlite3.connect(":memory:")) as database:
        for name, table in tables.items():
            table.to_pandas(use_pyarrow_extension_array=True).to_sql(name, database, index=False)
        return database.execute(query).fetchall()


def on_duckdb(tables, query):
    with duckdb.connect(config={"threads": 1}) as database:
        for name, table in tables.items():
            database.register(name, table.to_arrow())
        return database.execute(query).fetchall()


@pytest.fixture
def on_postgres(postgres):
    def run(tables, query):
        with psycopg.connect(postgres) as database:
            for name, table in tables.items():
                kinds = [
                    "float8" if kind.is_float() else "bigint" if kind.is_integer() else "text"
                    for kind in table.dtypes
                ]
                columns = ", ".join(map('"{}" {}'.format, table.columns, kinds, strict=True))
                database.execute(f"CREATE TEMPORARY TABLE {name} ({columns})")
                with database.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv)") as copy:
                    copy.write(table.write_csv(include_header=False))
                database.execute(f"ANALYZE {name}")
            return database.execute(query).fetchall()

    return run


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def database(request):
    local = {"sqlite": on_sqlite, "duckdb": on_duckdb}
    return local.get(request.param) or request.getfixturevalue("on_postgres")


def exported(model, folder, pairs):
    model.export(folder)
    tables = {file.stem: pl.read_parquet(file) for file in folder.glob("*.parquet")}
    return tables | {"pairs": pairs}, (folder / "predict.sql").read_text()


def assert_sql_agrees(database, model, folder, pairs):
    found = sorted(database(*exported(model, folder, pairs)))
    expected = sorted(model.predict_frame(pairs)[:, :3].rows())
    assert found == [(user, item, pytest.approx(value, abs=1e-4)) for user, item, value in expected]


def test_the_sql_predicts_as_the_model_does(database, model, tmp_path):
    known = pair_table(*every_pair(model))[::23]
    unknown = pair_table(["nobody", model.users_[1], "nobody"], [model.items_[1], *["nothing"] * 2])
    assert_sql_agrees(
        database, model, tmp_path / "new" / "folder", pl.concat([known, known[:1], unknown])
    )


@pytest.mark.parametrize(
    "name", ["factors:factors=3", "item-knn:k=2,similarity=cosine", "user-knn:k=2,similarity=msd"]
)
def test_integer_ids_labels_and_ties(database, name, tmp_path):
    ratings = ft.datasets.simulate(300, users=30, items=25, names=False)
    model = from_spec(name).fit(ratings, items=pl.DataFrame({"item": [1], "title": ["First"]}))
    assert_sql_agrees(database, model, tmp_path, pair_table(*every_pair(model)))
    assert pl.read_parquet(tmp_path / "items.parquet")["item", "label"].row(0) == (1, "First")


def test_a_file_in_the_way_is_named(fitted, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(ft.ForetasteError, match="Cannot make the folder"):
        fitted("bias").export(tmp_path / "taken")


def test_a_null_id_is_an_unknown_one(database, fitted, tmp_path):
    model = fitted("bias")
    pairs = pair_table([None, "nobody"], [model.items_[0]] * 2)
    [(*_, null), (*_, unknown)] = database(*exported(model, tmp_path, pairs))
    assert null == unknown


@pytest.mark.parametrize("name", ["bias", "item-knn"])
def test_postgres_never_compares_every_pair_with_every_row(on_postgres, fitted, name, tmp_path):
    model = fitted(name)
    tables, query = exported(model, tmp_path, pair_table(*every_pair(model))[::3])
    [([plan],)] = on_postgres(tables, f"EXPLAIN (ANALYZE, FORMAT JSON) {query}")

    def wasted(step):
        own = step.get("Rows Removed by Join Filter", 0) * step["Actual Loops"]
        return own + sum(map(wasted, step.get("Plans", [])))

    assert wasted(plan["Plan"]) <= len(tables["pairs"])


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("from_release_0_1", [False, True])
def test_an_export_replaces_the_last_and_touches_nothing_else(fitted, tmp_path, from_release_0_1):
    used, fresh, model = tmp_path / "used", tmp_path / "fresh", fitted("bias")
    fitted("item-knn").export(used)
    if from_release_0_1:
        for file in *used.glob("ranker_*"), *used.glob(".*"):
            file.unlink()
    theirs = {"copy.parquet": (used / "votes.parquet").read_bytes(), "junk.parquet": b"?"}
    for name, content in theirs.items():
        (used / name).write_bytes(content)
    for folder in used, fresh:
        model.export(folder)
    assert contents(used) == contents(fresh) | theirs


def test_a_table_that_is_not_ours_is_not_overwritten(fitted, tmp_path):
    pl.DataFrame({"user": ["ana"], "bias": ["none"]}).write_parquet(tmp_path / "users.parquet")
    before = contents(tmp_path)
    with pytest.raises(ft.ForetasteError, match=r"users\.parquet.*another folder"):
        fitted("bias").export(tmp_path)
    assert contents(tmp_path) == before


def test_a_failed_export_leaves_the_last_one_whole(fitted, tmp_path):
    resource = pytest.importorskip("resource")
    fitted("item-knn").export(used := tmp_path / "used")
    fitted("factors").export(tmp_path)
    before, limits = contents(used), resource.getrlimit(resource.RLIMIT_FSIZE)
    room_for_users = (tmp_path / "users.parquet").stat().st_size  # the items are more
    resource.setrlimit(resource.RLIMIT_FSIZE, (room_for_users, limits[1]))
    try:
        with pytest.raises(ft.ForetasteError, match="Cannot write"):
            fitted("factors").export(used)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(used) == before

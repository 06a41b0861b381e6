import sqlite3
from contextlib import closing

import polars as pl
import pytest

import foretaste as ft
from foretaste.models.catalog import from_spec
from tests.models.cases import every_pair, pair_table


def assert_sqlite_agrees(model, folder, pairs):
    model.export(folder)
    tables = {file.stem: pl.read_parquet(file) for file in folder.glob("*.parquet")}
    with closing(sqlite3.connect(":memory:")) as database:
        for name, table in (tables | {"pairs": pairs}).items():
            table.to_pandas(use_pyarrow_extension_array=True).to_sql(name, database, index=False)
        found = sorted(database.execute((folder / "predict.sql").read_text()))
    expected = sorted(model.predict_frame(pairs)[:, :3].rows())
    assert found == [(user, item, pytest.approx(value, abs=1e-4)) for user, item, value in expected]


def test_the_sql_predicts_as_the_model_does(model, tmp_path):
    known = pair_table(*every_pair(model))[::23]
    unknown = pair_table(["nobody", model.users_[1], "nobody"], [model.items_[1], *["nothing"] * 2])
    assert_sqlite_agrees(model, tmp_path / "new" / "folder", pl.concat([known, known[:1], unknown]))


@pytest.mark.parametrize(
    "name", ["factors:factors=3", "item-knn:k=2,similarity=cosine", "user-knn:k=2,similarity=msd"]
)
def test_integer_ids_labels_and_ties(name, tmp_path):
    ratings = ft.datasets.simulate(300, users=30, items=25, names=False)
    model = from_spec(name).fit(ratings, items=pl.DataFrame({"item": [1], "title": ["First"]}))
    assert_sqlite_agrees(model, tmp_path, pair_table(*every_pair(model)))
    assert pl.read_parquet(tmp_path / "items.parquet")["item", "label"].row(0) == (1, "First")


def test_a_file_in_the_way_is_named(fitted, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(ft.ForetasteError, match="Cannot make the folder"):
        fitted("bias").export(tmp_path / "taken")

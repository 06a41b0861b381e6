import pandas as pd
import polars as pl
import pytest

import foretaste as ft

pytestmark = pytest.mark.filterwarnings("ignore:Nothing is learned")

FILMS = """movieId,title,genres,studio,minutes,released
2,"Heat, The",Crime|Drama,NA,170,1995-07-02
1,Up,Animation,Pixar,n/a,
"""


def test_columns_become_labels_and_typed_features(saved):
    films = ft.read_attributes(saved(FILMS))
    assert list(films.ids.values) == [1, 2]
    assert list(films.labels) == ["Up", "Heat, The"]
    assert films.table.dtypes == [pl.List(pl.String), pl.String, pl.Float64, pl.Float64]
    assert films.table.rows() == [
        (["Animation"], "Pixar", None, None),
        (["Crime", "Drama"], "NA", 170, pytest.approx(1995.5, abs=0.01)),
    ]
    assert ft.read_attributes(films) is films


def test_columns_can_be_chosen(saved):
    films = ft.read_attributes(saved(FILMS), id="title", label="studio", columns=["minutes"])
    assert list(films.ids.values) == ["Heat, The", "Up"]
    assert list(films.labels) == ["NA", "Pixar"]
    assert films.table.rows() == [(170,), (None,)]
    assert ft.read_attributes(saved(FILMS), label=False).labels is None


@pytest.mark.parametrize(
    "cells",
    [
        ["a, b", "b", "a"],
        ["a;b", "b", "a"],
        ["['a', 'b']", "['b']", "['a']"],
        [["a", "b"], ["b"], ["a"]],
    ],
)
def test_lists_in_any_form(cells):
    table = ft.read_attributes({"item": [1, 2, 3], "tags": cells}).table
    assert table["tags"].to_list() == [["a", "b"], ["b"], ["a"]]


def test_codes_are_categories_and_distinct_short_text_is_left_out(saved):
    rows = "".join(f"{n},0{n % 2}1,{n % 3},Plot {n},\n" for n in range(30))
    table = ft.read_attributes(saved("id,area,shop_id,plot,empty\n" + rows)).table
    assert table.schema == {"area": pl.String, "shop_id": pl.String}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$15", "$1,200.25", ""], [15, 1200.25, None]),
        (["90 min", "101 min", "n/a"], [90, 101, None]),
        (["1.200,5", "3", "1 500"], [1200.5, 3, 1500]),
        (["TRUE", "false", "True"], [1, 0, 1]),
        (["Drama", "DRAMA.", "Drama"], ["Drama"] * 3),
        (["a|Bo", "Ｂｏ", "Bo"], [["a", "Bo"], ["Bo"], ["Bo"]]),
        (["1 star", "2 rooms", "3D"], ["1 star", "2 rooms", "3D"]),
    ],
)
def test_cells_as_spreadsheets_and_people_write_them(saved, cells, expected):
    content = "item\tx\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(cells))
    assert ft.read_attributes(saved(content)).table["x"].to_list() == expected


def test_a_spreadsheets_day_numbers_are_dates(saved):
    table = ft.read_attributes(saved("item,released,pages\n1,45292,45292\n")).table
    assert table.rows() == [(2024, 45292)]


def test_a_pandas_index_holds_the_ids():
    frame = pd.DataFrame({"age": [30, 40]}, index=["bo", "ana"])
    assert list(ft.read_attributes(frame).ids.values) == ["ana", "bo"]
    frame.index = [9, 7]
    for source in (frame, frame.rename_axis("who")):
        assert ft.read_attributes(source).table.rows() == [(40,), (30,)]


def test_faults_name_the_line(refusal, saved):
    years = "item,year\n" + "".join(f"{n},199{n}\n" for n in range(9))
    assert "line 11" in refusal(years + "9,#DIV/0!\n", ft.read_attributes)
    assert "line 11: the id '3' comes again" in refusal(years + "3,2000\n", ft.read_attributes)
    assert "line 11" in refusal(years + "Total,17946\n", ft.read_attributes)
    assert "line 11" in refusal(years + "Source: a survey\n", ft.read_attributes)
    assert len(ft.read_attributes(saved(years + "3,1993\n")).ids) == 9
    assert ft.read_attributes(saved(years + "9,?\n"), missing="?").table["year"][9] is None


def test_movielens_tables(real_data):
    files = real_data / "files"
    for name, n in (("ml-latest-small/movies.csv", 9742), ("movietweetings/movies.dat", 10_506)):
        films = ft.read_attributes(files / name)
        assert len(films.ids) == len(films.labels) == n
        assert films.table.dtypes == [pl.List(pl.String)]
    films = ft.read_attributes(files / "ml-100k/u.item", encoding="latin-1")
    assert films.labels[0] == "Toy Story (1995)"
    assert films.table.dtypes == [pl.Float64] * 20
    assert films.table[0, 0] == pytest.approx(1995, abs=0.01)
    people = ft.read_attributes(files / "ml-100k", about="users")
    assert people.labels is None
    assert people.table.row(0) == (24, "M", "technician", "85711")

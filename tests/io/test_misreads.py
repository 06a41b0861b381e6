"""Inputs that could pass for something else: each is read rightly, or refused for its cause."""

import io
import pickle
import random
import sqlite3
import warnings
from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
import scipy.sparse

import foretaste as ft
from foretaste.io.formats.tables import parts_of

_draw = random.Random(3)
_PAIRS = sorted(_draw.sample([(u, i) for u in range(1, 10) for i in range(21, 28)], 36))
ROWS = [(user, item, _draw.randint(1, 5)) for user, item in _PAIRS]
FRAME = pd.DataFrame(ROWS, columns=["user", "item", "rating"])
PIVOT = FRAME.pivot(index="user", columns="item", values="rating")
MATRIX = {"layout": "users-by-items"}
DAY = 1706659200  # 31 January 2024


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def found(source, **options):
    return sorted(ft.read_ratings(source, **options).to_frame().rows())


SWAPPED = [(item, user, rating) for user, item, rating in ROWS]


@pytest.mark.parametrize(
    "content",
    [
        "# user item rating\n" + lines(ROWS, " "),
        "# item, user, rating\n" + lines(SWAPPED, "\t"),
        "// item user rating\n" + lines(SWAPPED, " "),
        "#item,user,rating\n" + lines(SWAPPED),
        "% made in March\n% 1 2 3\n" + lines(ROWS, " "),
        "# a note\n" * 150 + lines(ROWS),
        lines(ROWS[:9]) + '#1,99,5\n# "odd, long, note, here\n#end\n' + lines(ROWS[9:]),
        "%%MatrixMarket matrix coordinate real general\n%\n9 27 36\n" + lines(ROWS, " "),
        "% Weka\n@relation r\n@attribute 'item' numeric\n@ATTRIBUTE user numeric\n"
        "@attribute rating {1,2,3,4,5}\n@data\n" + lines(SWAPPED),
    ],
    ids=range(9),
)
def test_lines_that_are_not_data_are_no_ratings_but_may_give_names(saved, content):
    assert found(saved(content)) == ROWS


def test_a_mark_may_start_an_id_or_a_line_of_text(saved, read):
    assert read("#1001,Up,4\n#1002,Up,2\n")[1] == ("#1002", "Up", 2)
    assert len(read("item,user,rating\nUp,1,4\n#Alive,1,2\nHeat,2,3\n")) == 3
    table = ft.read_attributes(saved('item,plot\n1,"One\n# Two"\n# note\n'), text="plot").table
    assert table.rows() == [("One\n# Two",)]


def test_ratings_in_the_first_column_without_a_header(saved, refusal):
    rows = [(user, item, 1 + (user + item) % 5) for user in range(30) for item in range(20)]
    content = lines((rating, user, item) for user, item, rating in rows)
    assert "the users run only from 1 to 5" in refusal(content)
    assert found(saved(content), rating=0, user=1, item=2) == rows
    judged = [(judge, wine, (7 * wine + judge) % 101) for judge in range(5) for wine in range(99)]
    assert found(saved(lines(judged))) == judged


def test_a_numbered_header(saved, refusal):
    named = [(f"u{user}", item, rating) for user, item, rating in ROWS]
    assert found(saved(pd.DataFrame(named).to_csv(index=False))) == named
    content = pd.DataFrame(ROWS).to_csv(index=False)
    assert "header=True" in refusal(content)
    assert found(saved(content), header=True) == ROWS
    assert len(found(saved(content), header=False)) == len(ROWS) + 1


def test_a_first_row_unlike_the_rest(saved, refusal):
    content = "9 27 36\n" + lines(ROWS, " ")
    assert "counts the other rows" in refusal(content)
    assert found(saved(content), header=True) == ROWS
    assert "the first row is 1, 2, 3" in refusal("1,2,3\n" + lines(ROWS))
    views = "wer,was\n" + lines((f"u{user}", f"i{item}") for user, item, _ in ROWS)
    assert "shares no id" in refusal(views, ft.read_events)
    assert len(ft.read_events(saved(views), header=True, user=0, item=1)) == len(ROWS)


def test_the_names_of_cursors_and_rows_count():
    database = sqlite3.connect(":memory:")
    FRAME.to_sql("r", database)
    query = "select item as movieId, user as userId, rating from r"
    assert found(database.execute(query)) == ROWS
    assert found(database.execute("select user a, item b, rating c from r")) == ROWS
    database.row_factory = sqlite3.Row
    assert found(database.execute(query).fetchall()) == ROWS
    assert found([*map(namedtuple("Row", "item user stars")._make, SWAPPED)]) == ROWS
    assert found([("item", "user", "rating"), *SWAPPED]) == ROWS


def test_typed_names_give_labels_lists_and_vectors(saved):
    content = (
        "item_id:token\tbook_title:token_seq\tshelf:token_seq\tv:float_seq\n"
        "1\tLow Tide\tsea\t0.5 1\n2\tTin\tsea war\t2 3\n"
    )
    books = ft.read_attributes(saved(content))
    assert books.labels.tolist() == ["Low Tide", "Tin"]
    assert books.table.to_dict(as_series=False) == {
        "shelf": [["sea"], ["sea", "war"]],
        "v": [[0.5, 1], [2, 3]],
    }


def test_row_numbers_do_not_pass_for_users(saved, refusal):
    numbered = [(n, *row) for n, row in enumerate(ROWS)]
    for source in (lines(numbered), numbered, lines(numbered[:8])):
        assert "count the rows and the times are near zero" in refusal(source)
    assert "near zero" in refusal(lines(numbered[::-1]))
    assert "count the rows" in refusal(lines(numbered), time=False)
    assert found(saved(lines(numbered)), skip_columns=0) == ROWS
    assert len(found(saved(lines(numbered)), user=0, time=False, scale=(0, 30))) == len(ROWS)


def test_a_side_with_one_id(saved, refusal):
    content = lines((2024, n, 1 + n % 5) for n in range(30))
    assert "taken for the user holds only one id" in refusal(content)
    assert len(found(saved(content), user=0)) == len(found(saved(content), scale=(1, 5))) == 30


def test_an_author_is_no_user(refusal):
    message = refusal("Book Id,Title,Author,My Rating\n1,Tin,Orla,4\n2,Salt,Pim,3\n")
    assert "no column is named for the user" in message and "--rated" in message
    assert "user=" in refusal("Book Id,Author Id,My Rating\n1,7,4\n")


@pytest.mark.parametrize(
    "content",
    [
        FRAME.pivot(index="user", columns="item").to_csv(),
        PIVOT.reset_index().to_csv(),
        PIVOT.reset_index().reset_index().to_csv(index=False),
    ],
    ids=["two header rows", "index", "named index"],
)
def test_matrices_as_pandas_saves_them(saved, content):
    assert found(saved(content), **MATRIX) == ROWS


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (PIVOT.rename(columns={22: 21}), "'21' labels more than one item"),
        (PIVOT.rename(index={2: 1}), "'1' labels more than one user"),
        (PIVOT.assign(Summe=PIVOT.sum(axis=1)), "'Summe' holds totals"),
        (PIVOT.assign(All=PIVOT.mean(axis=1).round(1)), "'All' holds totals"),
        (PIVOT.assign(n=PIVOT.count(axis=1)), "'n' holds totals"),
        (pd.concat([PIVOT, PIVOT.mean().to_frame("All").T]), "this row holds totals"),
        (PIVOT.rename_axis("wer").reset_index(), "'wer' holds totals, counts or ids"),
        ((PIVOT % 3 + 1).fillna(0), "missing=0"),
        ((PIVOT % 3 + 1).fillna(-1), "missing=-1"),
    ],
    ids=range(9),
)
def test_what_is_no_rating_in_a_matrix_is_refused(refusal, table, cause):
    assert cause in refusal(table.to_csv(), **MATRIX)


def test_a_zero_filled_matrix_reads_with_missing(saved):
    assert found(saved(PIVOT.fillna(0).to_csv()), missing=0, **MATRIX) == ROWS


def npz():
    scipy.sparse.save_npz(out := io.BytesIO(), scipy.sparse.eye_array(3, format="csr"))
    return out.getvalue()


@pytest.mark.parametrize("reader", [ft.read_ratings, ft.read_events, ft.read_attributes])
@pytest.mark.parametrize(
    ("content", "start"),
    [
        ("\n<!doctype html>\n<html\n lang=en\n dir=ltr\n>\n", "<!doctype"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12\n", "version"),
        (b"%PDF-1.7\n1 0 obj\n2 0 obj\n", "%PDF"),
        (b"\x04\x22\x4d\x18\x64\x40\xa7\0\0user,item,rating\n", '\\x04"M'),  # LZ4
        (pickle.dumps(ROWS), "\\x80"),
        (npz(), "PK"),
    ],
    ids=range(6),
)
def test_other_files_get_no_wrong_advice(refusal, reader, content, start):
    message = refusal(content, reader)
    assert f"no table that foretaste reads. It begins '{start}" in message
    assert "separator=" not in message and "encoding=" not in message


def test_an_arrow_stream(saved):
    assert (
        found(saved(pl.DataFrame(FRAME.to_dict("list")).write_ipc_stream(None).getvalue())) == ROWS
    )


def test_a_rating_past_the_scale_of_a_fit_asks_for_a_wider_one():
    model = ft.Mean().fit([("a", "x", 4), ("b", "x", 5)])
    with pytest.raises(ft.ForetasteError, match="fit with a wider scale=") as caught:
        model.update([("c", "x", 2)])
    assert "missing" not in str(caught.value)


@pytest.mark.parametrize("form", [None, "%Y/%m/%d %I:%M:%S %p %Z"])
def test_named_zones(read, refusal, form):
    for time in (
        "2024/01/30 7:00:00 PM EST",
        "2024/01/31 9:00:00 AM GMT+9",
        "2024/01/31 12:00:00 AM UTC",
    ):
        assert read(f"1,2,3,{time}\n", time_format=form) == [(1, 2, 3, DAY)]
    assert "zone as an offset" in refusal("1,2,3,2024/01/30 6:00:00 PM CST\n", time_format=form)


def test_pandas_periods(tmp_path, refusal):
    frame = FRAME.assign(date=pd.Period("2024-01-31"))
    assert found(frame) == [(*row, DAY) for row in ROWS]
    frame.to_parquet(tmp_path / "r.parquet")
    assert "time=False" in refusal(tmp_path / "r.parquet")


@pytest.mark.parametrize("keys", [["region"], ["region", "rating"], ["user"]])
def test_a_partitioned_folder(tmp_path, keys):
    FRAME.assign(region=["eu", "far east"] * 18).to_parquet(tmp_path / "r", partition_cols=keys)
    assert found(tmp_path / "r") == ROWS


def test_parts_that_spell_ids_differently(saved):
    parts = saved("7,1,3\n8,1,4\n", "a/1.csv"), saved("7.0,2,3\n8.0,2,4\n", "a/2.csv")
    assert ft.read_ratings(parts).users.values.tolist() == [7, 8]


def test_another_part_settles_dates_as_on_one_machine(saved, refusal):
    first = saved("user,item,rating,date\n1,1,3,01/02/2024\n", "a/1.csv")
    assert "ambiguous" in refusal(parts_of([str(first.parent)], "ratings", 10)[0])
    saved("1,2,3,31/01/2024\n", "a/2.csv")
    parts = parts_of([str(first.parent)], "ratings", 10)
    assert [found(part)[0][3] for part in parts] == [DAY + 86_400, DAY]


@pytest.mark.parametrize("slips", [[33, 44, 55], [11], [6], [45, 45, 54]])
def test_typing_slips_do_not_widen_the_scale(refusal, slips):
    values = np.random.default_rng(0).integers(1, 6, 3000).tolist() + slips
    rows = [(n // 50, n % 50, value) for n, value in enumerate(values)]
    assert any(f"the rating {slip} is ambiguous" in refusal(rows) for slip in slips)
    assert ft.read_ratings(rows, scale=(1, 55)).scale == (1, 55)


def test_a_rare_spelling_is_noticed_and_kept():
    rows = [(n, "kettle", 3) for n in range(5)] + [(9, "Kettle", 4)]
    with pytest.warns(ft.ForetasteWarning, match=r"'Kettle' \(1 row\) and 'kettle' \(5\)"):
        assert ft.read_ratings(rows).n_items == 2
    with warnings.catch_warnings(action="error"):
        ft.read_ratings([(1, "aB", 3), (1, "Ab", 4)])


def test_ratings_as_words(read, refusal, saved):
    content = "user,item,verdict\n1,a,LIKE\n1,b, Dislike\n2,a,\n2,b,none\n"
    values = {"dislike": 0, "Like": 1, "none": 0.5, "love": 2}
    assert read(content, values=values) == [(1, "a", 1), (1, "b", 0), (2, "b", 0.5)]
    assert ft.read_ratings(saved(content), values=values).scale == (0, 2)
    message = refusal(content, rating="verdict")
    assert "line 2: the rating 'LIKE'" in message and "values=" in message
    assert "' Dislike'" in refusal(content, values={"like": 1})
    survey = "name,Tea,Mug\nana,Strongly  agree,Disagree\nbo,,Disagree\n"
    likert = {"strongly agree": 5, "disagree": 2}
    expected = [("ana", "Tea", 5), ("ana", "Mug", 2), ("bo", "Mug", 2)]
    assert read(survey, values=likert, **MATRIX) == expected
    assert found([(1, 1, True), (1, 2, False)], values={True: 5, False: 1}) == [
        (1, 1, 5),
        (1, 2, 1),
    ]
    assert "values must be" in refusal(content, values={"like": "good"})

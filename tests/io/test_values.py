"""Ids, ratings, markers, repeats and times."""

import json
import unicodedata
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest

import foretaste as ft
from foretaste.data.ids import Ids
from foretaste.io.columns.times import to_seconds
from foretaste.io.report import rating_facts, summary

DAY = 1706659200  # 31 January 2024


def rated(values):
    return [(n, n % 3, value) for n, value in enumerate(values)]


@pytest.mark.parametrize(
    "ids",
    [
        [16777216, 16777217, 9007199254740992, 9007199254740993, -(2**63), 2**63 - 1],
        ["0123", "123", "NA", "null", "김아현", "123e4567-e89b-12d3-a456-426614174000"],
        ["7", "7.0", "1.10", "1.1"],
    ],
)
def test_ids_stay_distinct_and_unchanged(read, ids):
    assert [row[0] for row in read("".join(f"{id},x,3\n" for id in ids))] == ids


def test_a_number_finds_its_id_in_any_spelling():
    for ids in ([7, 8], ["7", "ana"]):
        users = ft.read_ratings([(id, 1, 3) for id in ids]).users
        assert users.rows([7, "7", 7.0, "007"]).tolist() == [0, 0, 0, -1]


def test_scattered_integer_ids_are_found_and_strangers_are_not():
    ids = np.unique(np.random.default_rng(0).integers(-(2**63), 2**63 - 1, 5_000))
    known = Ids(ids[::2].copy())
    assert np.array_equal(known.rows(ids[::2]), np.arange(2_500))
    assert (known.rows(ids[1::2]) == -1).all()


def test_an_accent_is_the_same_however_it_is_stored(saved):
    apart = unicodedata.normalize("NFD", "José")
    users = ft.read_ratings(saved(f"José,1,3\n{apart},2,4\n")).users
    assert list(users.values) == ["José"]
    assert users.row(apart) == 0
    assert users.rows(pl.Series([apart, "Zoë", "José"])).tolist() == [0, -1, 0]


@pytest.mark.parametrize("blank", ["", "NaN", "NA", "n/a", "null"])
def test_an_empty_rating_is_skipped_and_counted(saved, blank):
    ratings = ft.read_ratings(saved(f"1,10,2\n2,10,{blank}\n3,10,1\n"))
    assert ratings.to_frame().rows() == [(1, 10, 2), (3, 10, 1)]
    assert "1 row skipped as not rated" in summary(ratings)


def test_repeats(read, refusal, saved):
    content = "a,x,5,2\na,x,1,1\nb,x,3,1\n"
    assert read(content) == [("a", "x", 5, 2), ("b", "x", 3, 1)]
    assert read(content, time=False) == [("a", "x", 1), ("b", "x", 3)]
    assert read(content, duplicates="mean") == [("a", "x", 3, 2), ("b", "x", 3, 1)]
    assert "1 repeated row merged, keeping the latest" in summary(ft.read_ratings(saved(content)))
    message = refusal(content, duplicates="error")
    assert all(part in message for part in ("line 2", "line 1", "'a'", "duplicates="))


@pytest.mark.parametrize(
    "values",
    [
        [0, 0, 3, 5],
        [-1, 1] * 20,
        [-2, -1, 0, 1, 2] * 8,
        [-1, 0, 1, 2, 3] * 8,
        [*range(1, 11)] * 3,
        [*range(101)],
        [*range(-10, 11)],
        [n / 40 for n in range(41)],
        [1000, 2000, 3000, 4000, 5000] * 8,
        [0, 0, *range(1, 11), *[7, 8] * 20],
        [1, *[7, 8, 9, 10] * 6],
        [1, 600] * 18,
        [1, 2, 3, 4, 999],
    ],
)
def test_real_scales_read_as_they_are(values):
    ratings = ft.read_ratings(rated(values))
    assert ratings.to_frame()["rating"].to_list() == values
    assert ratings.scale == (min(values), max(values))


@pytest.mark.parametrize(
    ("values", "marker", "count"),
    [
        ([*range(1, 11)] * 3, -1, 4),
        ([*range(6)] * 5, -1, 4),
        ([*range(-10, 11)], 99, 9),
        ([1, 2, 3, 4, 5] * 6, 999, 1),
        ([1, 2, 3, 4, 5] * 6, 9, 3),
        ([n / 300 for n in range(-1500, 1500)], 99, 1),
        ([1, 2, *[5, 6, 7, 8, 9, 10] * 5], 0, 60),
    ],
)
def test_a_suspect_marker_is_refused_until_settled(refusal, values, marker, count):
    rows = rated(values + [marker] * count)
    message = refusal(rows)
    assert all(part in message for part in (f"missing={marker}", "scale=", "ambiguous"))
    for missing in (marker, [str(marker)]):
        ratings = ft.read_ratings(rows, missing=missing)
        assert (len(ratings), ratings.report.not_rated) == (len(values), count)
    assert len(ft.read_ratings(rows, scale=(-10, 999))) == len(rows)


@pytest.mark.parametrize("values", [[1] * 20, range(1000, 1030), [n % 500 for n in range(2000)]])
def test_what_is_not_ratings_is_refused(refusal, values):
    assert "don't look like ratings" in refusal(rated(values))


def test_a_given_scale_is_enforced(refusal):
    assert ft.read_ratings([("ana", "Up", 4)], scale=(1, 5)).scale == (1, 5)
    assert "line 2: the rating 6 is outside the scale" in refusal("1,1,5\n1,2,6\n", scale=(1, 5))
    assert "outside the scale" in refusal(ft.datasets.example(), scale=(1, 4))
    assert "scale must be" in refusal("1,1,5\n", scale=(5, 1))
    narrow = pl.DataFrame({"user": [1], "item": [1], "rating": np.array([0.3], np.float32)})
    assert ft.read_ratings(narrow, scale=(0, 0.3)).scale == (0, 0.3)


@pytest.mark.parametrize(
    "time",
    [
        *[DAY, DAY * 1000, DAY * 10**9, f"{DAY}.0", 20240131, 20240131000000, 45322],
        *["2024-01-31", "2024/1/31", "2024-01-31 00:00", "2024-01-31T00:00:00.250Z"],
        *["2024-01-31T09:00:00+09:00", "2024-01-30 19:00:00 -0500", "2024-01-31 00:00:00 UTC"],
        *["31.01.2024", "31/01/2024", "1/31/2024", "1/31/24 12:00 AM", "31-01-2024 00:00:00"],
        *["31 Jan 2024", "31-Jan-24", "January 31, 2024", "Wed, 31 Jan 2024 00:00:00 GMT"],
        *["2024. 1. 31.", "2024.01.31", "01 31, 2024", "1,706,659,200"],
    ],
)
def test_times_in_every_form_are_the_same_instant(read, time):
    assert read(f"date\tfilm\tcustomer\tstars\n{time}\t10\t1\t3\n") == [(1, 10, 3, DAY)]


def test_one_column_may_mix_forms(read):
    times = [
        "2024-01-31T00:00:00.123456",
        "2024-01-31T00:00:00.5",
        "2024-01-31",
        "31 Jan 2024",
        DAY,
    ]
    rows = read("".join(f"{n},1,3,{time}\n" for n, time in enumerate(times)))
    assert [row[3] for row in rows] == [DAY] * 5


def test_the_column_decides_whether_the_day_is_first(read, refusal):
    assert read("1,1,3,01/02/2024\n1,2,3,31/01/2024\n")[0][3] == DAY + 86_400
    assert read("1,1,3,02/01/2024\n1,2,3,01/31/2024\n")[0][3] == DAY + 86_400
    ambiguous = "1,1,3,01/02/2024\n1,2,3,03/04/2024\n"
    assert "ambiguous" in refusal(ambiguous)
    assert "time_format=" in refusal(ambiguous)
    assert read(ambiguous, time_format="%d/%m/%Y")[0][3] == DAY + 86_400
    assert "line 2" in refusal("1,1,3,31/01/2024\n1,2,3,01/31/2024\n")


@pytest.mark.parametrize("time", ["", "soon", "2024-02-30", "inf"])
def test_a_bad_time_is_refused_unless_times_are_ignored(read, refusal, time):
    content = f"1,1,3,2024-01-31\n1,2,3,{time}\n"
    assert "line 2" in refusal(content)
    assert "time=False" in refusal(content)
    assert read(content, time=False) == [(1, 1, 3), (1, 2, 3)]


@pytest.mark.parametrize(
    "time",
    [
        *[DAY, DAY * 1000.0, "2024-01-31", "31 Jan 2024", date(2024, 1, 31), datetime(2024, 1, 31)],
        datetime(2024, 1, 31, 9, tzinfo=timezone(timedelta(hours=9))),
        datetime(2024, 1, 31, tzinfo=UTC),
        np.datetime64("2024-01-31"),
        pd.Timestamp("2024-01-31 09:00", tz="Asia/Seoul"),
    ],
)
def test_times_in_python(time):
    assert to_seconds(time).tolist() == [DAY]
    assert (
        to_seconds([time, time]).tolist()
        == to_seconds(pd.Series([time, time])).tolist()
        == [DAY] * 2
    )
    assert ft.read_ratings([(1, 1, 3, time)]).times.tolist() == [DAY]


@pytest.mark.parametrize("time", ["soon", float("nan"), [DAY, None], [[DAY]], object()])
def test_bad_times_in_python(time):
    with pytest.raises(ft.ForetasteError):
        to_seconds(time)


def test_the_summary_shows_columns_taken_by_position(saved):
    path = saved("bo,Up,4\nana,Up,2\n")
    assert summary(ft.read_ratings(path)) == (
        f"Read {path}: 2 ratings, 2 users, 1 item, scale 2 to 4; "
        "columns taken by position, so the first row is user 'bo', item 'Up'."
    )


def test_facts(saved):
    found = rating_facts(ft.read_ratings(saved("film,customer,stars\nUp,1,4\nHeat,1,4\nUp,2,1\n")))
    assert json.loads(json.dumps(found)) == found
    assert [found[key] for key in ("ratings", "users", "items", "mean", "density")] == [
        3,
        2,
        2,
        3,
        0.75,
    ]
    assert found["columns"] == {"user": "customer", "item": "film", "rating": "stars"}
    assert found["spread"] == [{"low": 1, "high": 1, "count": 1}, {"low": 4, "high": 4, "count": 2}]
    assert found["ratings_per_user"] == {"min": 1, "median": 1.5, "mean": 1.5, "max": 2}

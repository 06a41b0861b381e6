from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foretaste as ft

ITEMS = """item,title,genres,year
a,Alien,Horror|Sci-Fi,1979
b,Aliens,Action|Sci-Fi,1986
c,Matrix,Action|Sci-Fi,1999
d,Amelie,Comedy,2001
e,Hamlet,Drama,1990
f,Scream,Horror|Comedy,1996
"""


@pytest.fixture
def model(shell):
    Path("films.csv").write_text(ITEMS)
    shell("fit ratings.csv --items films.csv --model bias -o m.ft")
    return ft.load("m.ft")


def test_conditions(shell, model):
    for conditions, items in {
        "genres=Horror": "af",
        "genres=Drama,comedy": "def",
        "genres=Sci-Fi genres!=Horror": "bc",
        "year>=1996 year<2001": "cf",
        "year=1986..1990": "be",
        "year=..1986": "ab",
        "title=Scream": "f",
    }.items():
        flags = "".join(f" --where {each}" for each in conditions.split())
        assert sorted(shell(f"recommend m.ft nobody --format csv{flags}").csv["item"]) == [*items]
    assert "Quote one" in shell.error("recommend m.ft nobody --where year")
    assert "'genres'" in shell.error("recommend m.ft nobody --where genre=Drama")


def test_the_flags_reach_the_model(shell, model):
    user, flags = str(model.users_[0]), "--seen --novelty 0.5 --diversity 0.3 --reasons 2"
    expected = model.recommend(user, seen=True, novelty=0.5, diversity=0.3, reasons=2)
    assert shell(f"recommend m.ft {user} {flags} --format json").json == expected.to_dicts()
    because = shell(f"recommend m.ft {user} {flags} --format csv").csv["because"]
    assert because.fill_null("").to_list() == expected["because"].list.join("|").to_list()
    titles = dict(pl.read_csv("films.csv")["item", "title"].rows())
    for line, ids in zip(
        shell(f"recommend m.ft {user} {flags}").out.splitlines()[1:],
        expected["because"],
        strict=True,
    ):
        assert line.endswith("; ".join(titles[id] for id in ids))


def test_a_file_of_pairs_is_ranked_allowed_and_forgotten(shell, model):
    user, item = ft.read_ratings("ratings.csv").to_frame()["user", "item"].row(0)
    Path("pairs.csv").write_text(f"user,item\nnobody,Scream\n{user},{item}\nnobody,b\n")
    ranked = shell("rank m.ft --pairs pairs.csv --format json").json
    assert ranked == model.rank({"nobody": ["f", "b"], user: item}).to_dicts()
    assert (
        shell(f"recommend m.ft nobody {user} --seen --allow pairs.csv --format json").json == ranked
    )
    assert "nothing was forgotten" in shell.error("forget m.ft --pairs pairs.csv -o m.ft")
    Path("pairs.csv").write_text(f"user,item\n{user},{item}\n")
    shell("forget m.ft --pairs pairs.csv -o m.ft")
    assert item in ft.load("m.ft").recommend(user)["item"]


def test_similar_and_scores(shell, model):
    for command, expected in {
        "similar m.ft Alien Matrix --where year>1980": model.similar_items(["a", "c"]),
        "similar m.ft --all -n 2": model.similar_items(n=2),
        "scores m.ft --level 0.5 -n 3": model.item_scores(0.5)[:3],
        "scores m.ft --users": model.user_scores(),
    }.items():
        shell(f"{command} -o out.parquet")
        assert_frame_equal(pl.read_parquet("out.parquet"), expected)


def test_a_night_with_a_new_item_and_no_ratings(shell, model):
    Path("today.csv").write_text("user,item,rating\n")
    assert "nothing to add" in shell("update m.ft today.csv -o same.ft").err
    assert ft.load("same.ft").recommend().equals(model.recommend())
    Path("new.csv").write_text("item,title,genres,year\ng,Prometheus,Sci-Fi,2012\n")
    assert "1 new item" in shell("update m.ft today.csv --items new.csv -o m.ft").err
    found = shell("recommend m.ft nobody --where year>2010 --min-ratings 0 --format csv").csv
    assert found["label"].to_list() == ["Prometheus"]

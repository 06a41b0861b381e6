"""Each command gives the worked example's values, or those of the library."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foretaste as ft
from foretaste.models.catalog import MODELS


@pytest.mark.parametrize("name", [name for name in MODELS if name != "bayes"])
def test_every_command_on_every_model(shell, name):
    fitted = shell(f"fit ratings.csv --items films.csv --model {name} -o m.ft")
    assert fitted.out == "" and f"Fitted {name}" in fitted.err and "Wrote m.ft" in fitted.err
    model = ft.load("m.ft")
    newcomer = model.for_user({"a": 5, "c": 2.5})
    for words, expected in {
        "predict m.ft H aliens": model.predict_frame([("H", "b")]),
        "predict m.ft b --rated alien=5 c=2.5": newcomer.predict_frame("b"),
        "recommend m.ft H G -n 2 --by rating": model.recommend(["H", "G"], 2, by="rating"),
        "recommend m.ft --all --min-ratings 6": model.recommend(min_ratings=6),
        "recommend m.ft --rated a=5 --rated matrix=2,5": newcomer.recommend(),
        "similar m.ft aliens -n 3": model.similar_items("b", 3),
        "similar m.ft --user H": model.similar_users("H"),
        "explain m.ft H b": model.explain("H", "b"),
        "explain m.ft --rated a=5 c=2.5 b": newcomer.explain("b"),
    }.items():
        assert shell(f"{words} --format json").json == expected.to_dicts(), words
        readable = shell(words)
        assert readable.out and readable.err.startswith(f"Read m.ft: {name} model of 34 ratings")
    assert name in shell("inspect m.ft").out


def test_fit_takes_settings_and_a_seed(shell):
    shell("fit ratings.csv --model factors:factors=3 --seed 7 -o m.ft")
    assert ft.load("m.ft").spec == "factors:factors=3,seed=7"
    assert "factors 3" in shell("fit ratings.csv --model factors:factors=3,seed=2 -o m.ft").err
    assert ft.load("m.ft").seed == 2
    assert "no setting 'kk'" in shell.error("fit ratings.csv --model item-knn:kk=2 -o m.ft")
    assert "'factors'" in shell.error("fit ratings.csv --model als -o m.ft")


def test_fit_without_ratings(shell):
    assert "no ratings" in shell("fit ratings.csv --model bias --no-ratings -o m.ft").err
    assert not ft.load("m.ft").fitted.data.is_held
    assert "saved without them" in shell.error("recommend m.ft H")
    assert len(shell("recommend m.ft --rated a=5 --format json").json) == 5
    assert "--no-ratings" in shell.error("fit nowhere.csv --model item-knn --no-ratings -o m.ft")


def test_predict_one(shell, knn):
    assert shell("predict knn.ft H b").out.splitlines() == [
        "user  item  label          prediction  basis",
        "H     b     Aliens (1986)      4.1208  model",
    ]


def test_predict_flags_what_it_does_not_know(shell, knn):
    result = shell("predict knn.ft nobody b --format json")
    assert result.json[0]["basis"] == "unknown_user" and "unknown user" in result.err
    assert shell("predict knn.ft H zzz --format json").json[0]["basis"] == "unknown_item"
    assert "no intervals" in shell("predict knn.ft H b --level 0.5").err
    assert "level must be" in shell.error("predict knn.ft H b --level 90")


def test_predict_pairs(shell, knn):
    Path("pairs.csv").write_text("film;who\nb;H\nAliens;B\nb;nobody\nb;H\n")
    result = shell("predict knn.ft --pairs pairs.csv --user-column who --format csv")
    assert result.csv["user"].to_list() == ["H", "B", "nobody", "H"]
    assert result.csv["prediction"].round(4).gather([0, 1, 3]).to_list() == [4.1208, 2.8792, 4.1208]
    assert "Read pairs.csv: 4 pairs" in result.err and "1 of 4 pairs got a fallback" in result.err


def test_pairs_that_match_nothing(shell, knn):
    Path("swapped.csv").write_text("b,H\nc,G\n")
    assert "--user-column" in shell.error("predict knn.ft --pairs swapped.csv -o out.csv")
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("when", ["2024-01-31", "1706659200", "31 Jan 2024"])
def test_time_reaches_the_scorer(shell, knn, monkeypatch, when):
    scorer, seen = type(knn.fitted.scorer), []
    score = scorer.score_at
    monkeypatch.setattr(scorer, "score_at", lambda *args: seen.extend(args[3]) or score(*args))
    shell("predict knn.ft H b --time", when)
    assert seen == [1_706_659_200]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("predict knn.ft", "--pairs"),
        ("predict ~no-such-person/m.ft H b", "home folder"),
        ("similar knn.ft The Matrix", "Quote a title"),
        ("predict knn.ft H", "a USER and an ITEM"),
        ("predict knn.ft H The Matrix", "Quote a title"),
        ("predict knn.ft H b --pairs ratings.csv", "either"),
        ("predict knn.ft H b --time soon", "2024-01-31"),
        ("predict knn.ft H hamlet", "Hamlet (1990) [id e]; Hamlet (1996) [id f]"),
        ("recommend knn.ft", "--all"),
        ("recommend knn.ft H --all", "one of"),
        ("recommend knn.ft H -n 0", "n must be"),
        ("recommend knn.ft --rated alien", "ITEM=RATING"),
        ("recommend knn.ft --rated The Matrix=5", "Quote a title"),
        ("recommend knn.ft --rated a=9", "from 1 to 5"),
        ("recommend knn.ft --rated a=5 alien=1", "twice"),
        ("recommend knn.ft --rated zzz=5", "zzz"),
        ("similar knn.ft", "ITEM"),
        ("similar knn.ft zzz", "id or title 'zzz'"),
        ("forget knn.ft -o m.ft", "--user"),
        ("forget knn.ft --user nobody -o m.ft", "no user 'nobody'"),
        ("forget knn.ft --item matr -o m.ft", "whole title"),
        ("update knn.ft ratings.csv --scale 0 10 -o m.ft", "keeps the model's scale"),
    ],
)
def test_refusals(shell, knn, words, expected):
    assert expected in shell.error(words)


def test_recommend_to_an_unknown_user(shell, knn):
    result = shell("recommend knn.ft nobody")
    assert "unknown_user" in result.out and "no user 'nobody'" in result.err


def test_unknown_rated_items_are_one_notice(shell, knn):
    notes = shell("recommend knn.ft --rated a=5 zzz=1").err.splitlines()[1:]
    assert len(notes) == 1 and notes[0].startswith("Note: ") and "zzz" in notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "c\nd\n",
        "item\r\nc\r\n\r\nd",
        "c\nd\nzzz\n",
        "Matrix, The (1999)\nAmelie\n",
        "The Matrix\nd\n",
        "title,item\nx,c\ny,d\n",
    ],
)
def test_allow_and_deny(shell, knn, text):
    Path("list.txt").write_text(text)
    for flag, expected in ("--allow", {"c", "d"}), ("--deny", {"b", "f"}):
        rows = shell(f"recommend knn.ft G {flag} list.txt --format json").json
        assert {row["item"] for row in rows} == expected


def test_lists_that_name_nothing(shell, knn):
    Path("wrong.txt").write_text("17\n18\n")
    Path("empty.txt").touch()
    assert "No item in wrong.txt" in shell.error("recommend knn.ft G --deny wrong.txt")
    assert len(shell("recommend knn.ft G --deny empty.txt --format json").json) == 4
    assert shell("recommend knn.ft G --allow empty.txt --format json").json == []


@pytest.mark.parametrize("suffix", ["csv", "parquet", "json"])
def test_recommend_all_streams(shell, knn, monkeypatch, suffix):
    expected = knn.recommend(n=2)
    monkeypatch.setattr("foretaste.queries.recommend.PAIRS_AT_ONCE", 64)
    monkeypatch.delattr("foretaste.recommender.Recommender.recommend")
    assert len(list(knn.recommend_in_blocks(n=2))) > 1
    assert f"{len(expected)} rows" in shell(f"recommend knn.ft --all -n 2 -o all.{suffix}").err
    assert_frame_equal(getattr(pl, f"read_{suffix}")(f"all.{suffix}"), expected)
    assert len(shell("recommend knn.ft --all -n 2").out.splitlines()) == 1 + len(expected)


def test_explain_neighbours(shell, knn):
    assert shell("explain knn.ft H b -n 1").out.splitlines() == [
        "User H would rate Aliens (1986) [id b] about 4.12.",
        "",
        "   +2.80  user H gave 5 to Amélie (Fabuleux destin d'Amélie Poulain, Le) (2001) "
        "(similarity 0.14)",
        "   +1.32  1 other rating",
        "    4.12  in total",
    ]


@pytest.mark.parametrize("pair", ["H b", "nobody b", "H zzz"])
def test_the_account_adds_up(shell, pair):
    shell("fit ratings.csv --model factors:factors=2,regularization=0.1 -o m.ft")
    result = shell(f"explain m.ft {pair} -n 2")
    *parts, total = (float(line.split()[0]) for line in result.out.splitlines()[2:])
    assert sum(parts) == pytest.approx(total, abs=0.005 * (len(parts) + 1))
    assert "predict_frame" not in result.err


def test_update_in_place(shell, knn):
    Path("new.csv").write_text("user,item,rating\nH,d,1\nZ,b,1\nZ,d,1\n")
    said = shell("update knn.ft new.csv -o knn.ft").err
    assert "Added 2 ratings and replaced 1, with 1 new user and 0 new items" in said
    assert_frame_equal(ft.load("knn.ft").recommend(), knn.update("new.csv").recommend())
    Path("new.csv").write_text("H,d,9\n")
    assert "new.csv, line 1" in shell.error("update knn.ft new.csv -o knn.ft")


def test_forget_in_place(shell, knn):
    shell("forget knn.ft --user H --user A --item aliens -o knn.ft")
    model = ft.load("knn.ft")
    assert not {"H", "A"} & set(model.users_) and "b" not in model.items_
    assert b"Aliens" not in Path("knn.ft").read_bytes()


def test_export(shell, knn):
    shell("export knn.ft -o new/tables")
    assert {"predict.sql", "neighbors.parquet"} <= {
        file.name for file in Path("new/tables").iterdir()
    }


def test_demo(shell):
    before = sorted(Path().iterdir())
    text = " ".join(shell("demo").out.split())
    for part in "Ha-Myung Park", "-0.1101", "d and f", "= 4.1208", "simulated", "rmse", "in total":
        assert part in text
    assert sorted(Path().iterdir()) == before


def test_demo_saves_samples_but_not_over_anything(shell):
    shell("demo --save sample")
    assert "labels like" in shell("fit sample --items sample --model bias -o m.ft").err
    assert "exists already" in shell.error("demo --save .")

"""Events, rankers and distributions in the shell."""

import polars as pl
import pytest

import foretaste as ft
from foretaste.models.catalog import DEFAULT_RANKER


@pytest.fixture
def shop(shell):
    ft.datasets.example().to_frame().drop("rating").write_csv("views.csv")
    pl.DataFrame({"user": ["H", "Zoe"], "item": ["b", "a"]}).write_csv("today.csv")
    assert (
        f"Fitted {DEFAULT_RANKER}"
        in shell("fit --events views.csv --items films.csv -o shop.ft").err
    )
    return ft.load("shop.ft")


def test_a_rankers_file_answers_as_python_does(shell, shop):
    for command, expected in {
        "recommend shop.ft H": shop.recommend("H"),
        "recommend shop.ft --had Aliens --had c": shop.for_user(["b", "c"]).recommend(),
        "similar shop.ft Aliens": shop.similar_items("b"),
    }.items():
        found = shell(f"{command} --format csv").csv
        assert found.columns == expected.columns and found["item"].equals(expected["item"])
    assert "Aliens" in shell("recommend shop.ft H").out
    facts = shell("inspect shop.ft --format json").json
    assert (facts["model"], facts["ratings"], facts["events"]) == (DEFAULT_RANKER, 0, 34)
    assert DEFAULT_RANKER in shell("inspect shop.ft").out
    for command in "predict shop.ft H b", "explain shop.ft H b", "recommend shop.ft H --by rating":
        assert "predicts no ratings" in shell.error(command)


def test_a_ranker_is_updated_shrunk_and_exported(shell, shop, tmp_path):
    assert (
        "Added 2 events, with 1 new user"
        in shell("update shop.ft --events today.csv -o shop.ft").err
    )
    assert ft.load("shop.ft").recommend("H")["item"].to_list() == ["a"]
    assert "--events" in shell.error("update shop.ft ratings.csv -o shop.ft")
    shell("forget shop.ft --user Zoe -o shop.ft")
    assert "Zoe" not in ft.load("shop.ft").users_
    shell("fit --events views.csv --ranker pure-svd:factors=2 -o svd.ft")
    shell("export svd.ft -o tables")
    assert pl.read_parquet("tables/items.parquet").columns == ["item", "f0", "f1", "f2"]


def test_events_and_a_ranker_beside_ratings(shell, shop):
    result = shell("fit ratings.csv --events today.csv --model bias --ranker pure-svd -o m.ft")
    assert "Fitted the ranker pure-svd" in result.err
    assert ft.load("m.ft").recommend("H")["item"].to_list() == ["a"]
    shell("fit ratings.csv --model bias --ranker none -o m.ft")
    assert shell("inspect m.ft --format json").json["ranker"] is None
    assert "--events" in shell.error("fit -o m.ft") and "--events" in shell.error(
        "fit views.csv -o m.ft"
    )
    assert "needs RATINGS" in shell.error("fit --events views.csv --model bias -o m.ft")
    assert "ranker must be" in shell.error("fit ratings.csv --ranker bias -o m.ft")


def test_update_says_which_ratings_were_too_old(shell):
    table = ft.datasets.example().to_frame()
    table.with_columns(time=1_700_000_000).write_csv("now.csv")
    table[:2].with_columns(time=pl.Series([1_600_000_000, 1_800_000_000])).write_csv("mixed.csv")
    shell("fit now.csv --model bias -o m.ft")
    said = shell("update m.ft mixed.csv -o m.ft").err
    assert "Left out 1 rating" in said and "Added 0 ratings and replaced 1," in said


def test_predict_gives_the_distribution(shell, knn):
    shell("fit ratings.csv -o m.ft")
    model = ft.load("m.ft")
    for words, expected in {
        "H b": model.distribution([("H", "b")]),
        "--pairs ratings.csv": model.distribution("ratings.csv"),
        "b --rated a=5": model.for_user({"a": 5}).distribution("b"),
    }.items():
        found = shell(f"predict m.ft {words} --distribution --format csv").csv
        assert found["probability"].to_list() == pytest.approx(
            expected["probability"].to_list(), abs=1e-6
        )
    assert "no uncertainty" in shell.error("predict knn.ft H b --distribution")


def test_events_are_inspected_as_the_error_for_a_missing_rating_advises(shell):
    pl.DataFrame({"sku": ["mug", "mug", "pot"], "customer": ["ana"] * 3}).write_csv("sales.csv")
    assert "--events" in shell.error("inspect sales.csv")
    facts = shell("inspect --events sales.csv --format json").json
    assert (facts["events"], facts["users"], facts["items"]) == (3, 1, 2)
    assert facts["events_per_item"] == {"min": 1, "median": 1.5, "mean": 1.5, "max": 2}
    assert "user = customer, item = sku" in shell("inspect --events sales.csv").out
    assert "one thing" in shell.error("inspect ratings.csv --events sales.csv")

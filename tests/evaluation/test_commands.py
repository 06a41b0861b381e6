import json
import shlex
from pathlib import Path

import polars as pl
import pytest

import foretaste as ft
from foretaste.cli import main
from foretaste.cli.options.reading import EventFile
from foretaste.cli.output.standings import fit_command


@pytest.fixture
def run(ratings, tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that holds ratings.csv, and returns what it prints."""
    monkeypatch.chdir(tmp_path)
    ratings.to_frame().write_csv("ratings.csv")

    def run(line, status=0):
        assert main(shlex.split(line)) == status
        return capsys.readouterr()

    return run


def test_json_has_the_python_columns_and_figures(run, ratings):
    train, test = ratings.split()
    train.to_frame().write_csv("train.csv", separator=";")
    test.to_frame().write_csv("test.csv", separator=";")
    printed = run("evaluate train.csv --test test.csv --model mean --model bias --format json")
    expected, rows = ft.evaluate(["mean", "bias"], ratings), json.loads(printed.out)
    assert list(rows[0]) == expected.columns
    assert [row["rmse"] for row in rows] == expected["rmse"].to_list()
    assert "Read test.csv: 600 ratings" in printed.err


def test_the_table_is_ranked_and_its_last_line_fits_the_winner(run, ratings):
    frame = ratings.to_frame().select("item", "user", "rating")
    unrated = pl.DataFrame([("x", "y", -1.0)], frame.columns, orient="row")
    pl.concat([frame, unrated]).write_csv("my ratings.csv", include_header=False)
    flags = "--user-column 1 --item-column 0 --no-header --missing -1 --scale 0 6"
    lines = run(f"evaluate 'my ratings.csv' {flags} --model mean --model bias --top 3").out
    names = [line.split()[0] for line in lines.splitlines() if line]
    assert names[1:4] == ["model", "bias", "mean"] and "popularity" in names
    run(lines.splitlines()[-1].partition(": foretaste ")[2])
    model = ft.load("model.ft")
    assert (model.spec, model.scale_, len(model.users_)) == ("bias", (0, 6), ratings.n_users)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--folds 3", "6,000 ratings: 3 random folds"),
        ("--split last --last 2", "ratings: each user's last 2"),
        ("--split time --test-size 0.2", "1,200 ratings: the latest 20%"),
    ],
)
def test_flags_choose_the_test_ratings(run, flags, expected):
    assert expected in run(f"evaluate ratings.csv --model mean {flags}").out


def test_the_report_and_the_table_can_both_be_written(run):
    assert run("evaluate ratings.csv --model bias --report out.html -o out.csv").out == ""
    assert "foretaste fit ratings.csv --model bias" in Path("out.html").read_text("utf-8")
    assert pl.read_csv("out.csv")["model"].to_list() == ["bias"]


def test_events_alone_end_with_the_command_that_fits_the_best_ranker(run, ratings):
    frame = ratings.to_frame().select(who="user", what="item")
    frame.write_csv("views.csv")
    flags = "--events views.csv --user-column who --item-column what"
    lines = run(f"evaluate {flags} --model pure-svd:factors=4 --top 10,3 --report r.html").out
    assert "600 events" in lines and "Top 3 lists" in lines and "rmse" not in lines
    assert "Events for each user" in Path("r.html").read_text("utf-8")
    run(lines.splitlines()[-1].partition(": foretaste ")[2])
    assert ft.load("model.ft").spec == "pure-svd:factors=4"


def test_unrated_rows_stay_out_of_the_lists_and_the_test(run, ratings):
    frame = ratings.to_frame()
    bestseller = frame.unique("user").with_columns(item=pl.lit("had by all"), rating=None)
    pl.concat([frame, bestseller]).write_csv("mixed.csv")
    line = "evaluate mixed.csv --model mean --top 1 --format json"
    skipped, kept = (json.loads(run(f"{line} --unrated {u}").out) for u in ("skip", "event"))
    assert kept[0]["rmse"] == skipped[0]["rmse"] and kept[1]["ndcg"] == skipped[1]["ndcg"]
    n = ratings.n_items
    assert kept[1]["catalogue_coverage"] == pytest.approx(
        skipped[1]["catalogue_coverage"] * n / (n + 1)
    )


def test_the_fit_command_holds_no_password():
    events = EventFile(file=["mysql://ana:two words@db/shop"])
    command = fit_command(["postgresql://ana:hunter2@db/shop"], "bias", "auto", events)
    assert command.count("@db/shop") == 2 and "hunter2" not in command and "words" not in command


def test_folds_can_be_shown_one_by_one(run):
    line = "evaluate ratings.csv --model mean --folds 2 --per-fold"
    assert [row["fold"] for row in json.loads(run(f"{line} --format json").out)] == [1, 2]
    assert "Fold 2:" in run(line).out


def test_a_narrow_terminal_gets_every_column_in_several_tables(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setenv("NO_COLOR", "1")
    line = "evaluate ratings.csv --model mean --top 3"
    whole = [row for row in run(line).out.splitlines() if row.startswith("model")]
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    parts = [row for row in run(line).out.splitlines() if row.startswith("model")]
    assert max(map(len, parts)) <= 60 < max(map(len, whole))
    assert set(" ".join(parts).split()) == set(" ".join(whole).split())


def test_tune_saves_the_winner(run):
    line = "tune ratings.csv --model user-knn --search k=20..22 --search centering=none,baseline"
    trials = json.loads(run(f"{line} --format json").out)
    (winner,) = (trial["model"] for trial in trials if trial["winner"])
    assert len(trials) == 7 and "baseline" in winner
    assert f"The winner is {winner}." in run(f"{line} -o best.ft").out
    assert ft.load("best.ft").spec == winner


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate ratings.csv --report ratings.csv", "ending in .html"),
        ("evaluate ratings.csv --report absent/out.html", "no folder"),
        ("evaluate ratings.csv -o ratings.csv", "overwrite the input"),
        ("evaluate ratings.csv --model forest", "one of 'mean'"),
        ("evaluate ratings.csv --test ratings.csv", "nothing to learn from"),
        ("evaluate ratings.csv --last 2", "--split last"),
        ("evaluate ratings.csv --folds 3 --split time", "Give only one"),
        ("evaluate", "Give RATINGS, or --events"),
        ("evaluate ratings.csv --top ten", "whole numbers"),
        ("evaluate ratings.csv --per-fold", "--per-fold needs a number of --folds"),
        ("evaluate --events ratings.csv -o ratings.csv", "overwrite the input"),
        ("tune ratings.csv --model pure-svd --metric mae", "Use --metric ndcg"),
        ("tune ratings.csv --model bias -o ratings.csv", "overwrite the input"),
        ("tune ratings.csv --model bias --search regularization", "name=low..high"),
        ("tune ratings.csv --model bias --search k=1..5", "no setting 'k'"),
    ],
)
def test_bad_input_gets_one_message(run, line, message):
    printed = run(line, status=2)
    assert printed.out == "" and message in printed.err.splitlines()[-1]

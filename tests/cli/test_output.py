"""Results stay text, and never land on an input."""

import os
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest

from foretaste.cli.output.tables import print_table
from foretaste.cli.output.terminal import visible

ODD = ["[red]x[/]", "\x1b[2Jx", "=1+1", "-7", "-x", "김아현", "a\u202eb", "x\x9by", "007"]


@pytest.fixture
def odd(shell):
    """m.ft, whose users, items and titles are all awkward."""
    pairs = [(u, i) for u in range(len(ODD)) for i in range(len(ODD)) if u != i]
    rows = [(ODD[u], ODD[i], 1 + (u * i + i) % 5) for u, i in pairs]
    pl.DataFrame(rows, ["user", "item", "rating"], orient="row").write_parquet("odd.parquet")
    pl.DataFrame({"item": ODD, "title": [f"Film\n{id}" for id in ODD]}).write_parquet("t.parquet")
    shell("fit odd.parquet --items t.parquet --model item-knn -o m.ft")


def is_safe(text):
    return not set(text) & set("\x1b\u202e\x9b")


def test_ids_and_titles_stay_text(shell, odd):
    for id in ODD:
        for words, ids in ("predict", 2), ("explain", 2), ("recommend", 1):
            result = shell(f"{words} m.ft --", *[id] * ids)
            assert is_safe(result.out + result.err) and f"Film\\n{visible(id)}" in result.out
        assert shell("predict m.ft --format json --", id, id).json[0]["user"] == id
    assert "[red]x[/]" in shell("recommend m.ft --all").out
    assert "\n'=1+1," in shell("recommend m.ft --all --format csv").out


def test_errors_stay_text(shell, odd):
    for words in ["similar m.ft", "film"], ["inspect", "\x1b[2J"], ["fit", "--\x1b"], ["\x1b[2J"]:
        assert is_safe(shell.error("", *words[0].split(), *words[1:]))
    assert "UTF-8" in shell.error("predict m.ft", "\udcff", "-7")


@pytest.mark.parametrize("format", ["csv", "json"])
def test_csv_and_json_are_exact_except_on_a_terminal(shell, odd, monkeypatch, format):
    assert "x\x9by" in shell(f"recommend m.ft --all --format {format}").out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert is_safe(shell(f"recommend m.ft --all --format {format}").out)


def test_ids_that_start_with_a_dash(shell, odd):
    assert shell("predict m.ft -7 -7 --format json").json[0]["item"] == "-7"
    assert "then --" in shell.error("predict m.ft -x -7")
    assert shell("recommend m.ft --rated -x=5 -7=1 --format json").json
    assert "Removed 1 user" in shell("forget m.ft --user -x -o m.ft").err


def test_wide_characters_line_up(capsys):
    print_table(pl.DataFrame({"user": ["김아현", "ana", None], "n": [1.5, None, -20.0]}), {"n": 1})
    assert capsys.readouterr().out == "user        n\n김아현    1.5\nana\n        -20.0\n"


def test_any_number_is_shown(capsys):
    print_table(pl.DataFrame({"x": [0.99996, float("nan"), 1e300, -1e-9]}))
    assert capsys.readouterr().out.split() == ["x", "1.0000", "NaN", "1e+300", "0.0000"]


def test_only_a_terminal_shortens_titles(capsys, monkeypatch):
    table = pl.DataFrame({"item": [12345], "prediction": [4.0], "label": ["long " * 20 + "end"]})
    monkeypatch.setenv("COLUMNS", "50")
    print_table(table)
    assert "end" in capsys.readouterr().out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_table(table)
    row = capsys.readouterr().out.splitlines()[1]
    assert len(row) == 50 and row.startswith("12345") and row.endswith("…      4.0000")


def test_a_long_table_is_printed_whole(capsys):
    print_table(pl.DataFrame({"n": range(250_000)}))
    assert capsys.readouterr().out.split() == ["n", *map(str, range(250_000))]


@pytest.mark.parametrize(
    "words",
    [
        "fit ratings.csv -o ratings.csv",
        "fit ratings.csv -o ./data/../ratings.csv",
        "fit rat*.csv -o ratings.csv",
        "fit ratings.csv -o soft.csv",
        "fit soft.csv -o ratings.csv",
        "fit ratings.csv -o hard.csv",
        "fit ratings.csv --items films.csv -o films.csv",
        "fit data -o data/ratings.csv",
        "fit all.zip/ratings.csv -o all.zip",
        "inspect ratings.csv -o ratings.csv",
        "predict knn.ft H b -o knn.ft",
        "predict knn.ft --pairs ratings.csv -o ratings.csv",
        "recommend knn.ft H --allow films.csv -o films.csv",
        "recommend knn.ft H --deny films.csv -o films.csv",
        "similar knn.ft b --format csv -o knn.ft",
        "explain knn.ft H b --format csv -o knn.ft",
        "update knn.ft ratings.csv -o ratings.csv",
        "export data/model.parquet -o data",
    ],
)
def test_inputs_are_not_overwritten(shell, knn, words):
    Path("data").mkdir()
    Path("data/ratings.csv").write_bytes(Path("ratings.csv").read_bytes())
    knn.save("data/model.parquet")
    Path("soft.csv").symlink_to("ratings.csv")
    os.link("ratings.csv", "hard.csv")
    with zipfile.ZipFile("all.zip", "w") as archive:
        archive.write("ratings.csv")
    before = {file: file.read_bytes() for file in Path().rglob("*.*")}
    assert "would overwrite the input" in shell.error(words)
    assert {file: file.read_bytes() for file in Path().rglob("*.*")} == before


def test_standard_input_is_an_input(shell, monkeypatch):
    with Path("ratings.csv").open() as stream:
        monkeypatch.setattr("sys.stdin", stream)
        assert "would overwrite" in shell.error("fit - -o ratings.csv")


def test_a_model_may_be_refitted_beside_its_ratings(shell):
    for _ in range(2):
        assert "Wrote" in shell("fit . --model bias -o m.ft").err


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("fit ratings.csv -o nowhere/m.ft", "no folder"),
        ("fit ratings.csv -o .", "folder"),
        ("fit ratings.csv -o new/", "folder"),
        ("fit ratings.csv -o films.csv/m.ft", "Cannot write"),
        ("recommend knn.ft --all -o lists.txt", ".csv"),
        ("recommend knn.ft --all -o lists.parquet --format csv", "does not fit"),
        ("export knn.ft -o films.csv/tables", "is a file"),
    ],
)
def test_a_bad_output_is_refused_before_anything_is_read(shell, knn, words, expected):
    result = shell.attempt(words)
    assert result.status == 2 and result.err.startswith("Error: ") and expected in result.err


def test_format_names_what_a_suffix_does_not(shell, knn):
    shell("predict knn.ft H b --format csv -o out.txt")
    assert pl.read_csv("out.txt")["prediction"][0] == knn.predict("H", "b")

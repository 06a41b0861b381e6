"""Every flag reaches the reader, and `inspect` reports what it did."""

import inspect
import io
import json
import shutil
import zipfile
from dataclasses import fields
from pathlib import Path

import polars as pl
import pytest

import foretaste as ft
from foretaste.cli.options.reading import Reading
from foretaste.io.options import FileSettings


def counts(result):
    return [result.json[name] for name in ("ratings", "users", "items", "mean")]


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("x,y,z\ni,a,1\ni,b,3", "--user-column y --item-column x --rating-column z", [2, 2, 1, 2]),
        ("i,a,1\ni,b,3", "--user-column 1 --item-column 0", [2, 2, 1, 2]),
        ("user,item,rating,z\na,i,5,2000\na,i,1,1000", "--time-column z", [1, 1, 1, 5]),
        ("user,item,rating,time\na,i,5,2000\na,i,1,1000", "--no-time", [1, 1, 1, 1]),
        ("a,i,5,03/04/2024\na,i,1,04/03/2024", "--time-format %d/%m/%Y", [1, 1, 1, 5]),
        ("a,i,5,03/04/2024\na,i,1,04/03/2024", "--time-format %m/%d/%Y", [1, 1, 1, 1]),
        ("user,i,j,k\na,1,,2\nb,,3,", "--layout users-by-items", [3, 2, 3, 2]),
        ("item,a,b,c\ni,1,,2\nj,,3,", "--layout items-by-users", [3, 3, 2, 2]),
        ("1:\n7,3,2005-01-02\n8,5,2005-01-03", "--layout netflix", [2, 2, 1, 4]),
        ("a,i,-1\nb,i,99\nc,i,4", "--missing -1 --missing 99", [1, 1, 1, 4]),
        ("a,i,-1\nb,i,99\nc,i,4", "--missing -1,99", [1, 1, 1, 4]),
        ("a,i,5\na,i,1", "--duplicates mean", [1, 1, 1, 3]),
        ("user,item,1\nb,i,3", "--no-header", [2, 2, 2, 2]),
        ("u,i,7\nb,j,3", "--header --rating-column 2", [1, 1, 1, 3]),
        ("0,x,a,i,1\n1,y,b,i,3", "--skip-columns 0,1", [2, 2, 1, 2]),
        ("a~i~1\nb~i~3", "--separator ~", [2, 2, 1, 2]),
        ("a,b\ti\t1\nb,c\ti\t3", r"--separator \t", [2, 2, 1, 2]),
    ],
)
def test_flag(shell, text, flags, expected):
    Path("odd.txt").write_text(text + "\n")
    assert counts(shell(f"inspect odd.txt --format json {flags}")) == expected


def test_every_setting_of_the_reader_is_a_flag():
    flags = {field.name.removesuffix("_column") for field in fields(Reading)}
    settings = {*inspect.signature(ft.read_ratings).parameters, *FileSettings.__annotations__}
    assert flags - {"no_time"} == settings - {"source", "settings"}


def test_words_as_ratings(shell):
    Path("poll.csv").write_text('user,item,rating\na,x,"No, never"\nb,x,YES\n')
    assert "--values" in shell.error("inspect poll.csv")
    for flags in (["no, never=-1,yes=2"], ["yes=2", "--values", "No, never=-1"]):
        assert shell("inspect poll.csv --format json --values", *flags).json["mean"] == 0.5
    assert "WORD=NUMBER" in shell.error("inspect poll.csv --values yes")


def test_events_beside_ratings_have_flags_of_their_own(shell):
    Path("views.csv").write_text("who,what\n1,2\n")
    assert "--events" in shell.error("fit views.csv --user-column who --item-column what -o m.ft")
    fit = "fit ratings.csv --model bias --ranker pure-svd --events views.csv -o m.ft"
    assert "--events-user-column" in shell.error(fit)
    assert "1 event," in shell(f"{fit} --events-user-column who --events-item-column what").err


def test_scale(shell):
    assert shell("inspect --scale -10 10 ratings.csv --format json").json["scale"] == [-10, 10]
    assert "line" in shell.error("inspect ratings.csv --scale 1 4")


def test_sheet(shell):
    import xlsxwriter

    with xlsxwriter.Workbook("book.xlsx") as book:
        for name, stars in ("old", 1), ("new", 5):
            pl.DataFrame({"user": "a", "item": "i", "rating": stars}).write_excel(book, name)
    for sheet in "new", "1":
        assert shell("inspect book.xlsx --format json --sheet", sheet).json["mean"] == 5


def test_encoding_and_messages_in_the_shells_terms(shell):
    Path("korean.csv").write_bytes("김아현,i,1\nb,i,3\n".encode("cp949"))
    message = shell.error("inspect korean.csv")
    assert "with --encoding" in message and "encoding=" not in message
    assert "김아현" in shell("inspect korean.csv --encoding cp949").err


def test_one_line_says_what_was_read(shell):
    Path("messy.csv").write_text("user,item,rating\na,i,5\na,i,1\nb,i,\nb,j,2\n")
    (line,) = shell("inspect messy.csv").err.splitlines()
    assert "2 ratings, 2 users, 2 items" in line and "1 row skipped" in line and "merged" in line


def test_several_files_and_standard_input(shell, monkeypatch):
    Path("p1.csv").write_text("a,i,1\n")
    Path("p2.csv").write_text("b,i,3\n")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a,i,1\nb,i,3\n")))
    for source in "p1.csv p2.csv", "p*.csv", "-":
        assert counts(shell(f"inspect {source} --format json")) == [2, 2, 1, 2]


def test_movielens_by_name(shell, monkeypatch, tmp_path):
    monkeypatch.setenv("FORETASTE_DATA", str(tmp_path))  # already in the cache: nothing is fetched
    with zipfile.ZipFile("ml-latest-small.zip", "w") as archive:
        archive.write("ratings.csv", "ml-latest-small/ratings.csv")
        archive.write("films.csv", "ml-latest-small/movies.csv")
    shell("fit ml-latest-small --items ml-latest-small --model bias -o m.ft")
    assert "Aliens (1986)" in shell("predict m.ft H b").out


def test_inspect_ratings(shell):
    text = shell("inspect ratings.csv").out
    assert all(part in text for part in ("3.2647", "47.2%", "user = user", "ratings per item"))
    assert shell("inspect ratings.csv --format csv").csv["ratings"].to_list() == [34]
    shell("inspect ratings.csv -o facts.json")
    assert json.loads(Path("facts.json").read_text())["items"] == 6


def test_inspect_knows_a_model_by_its_bytes(shell, knn):
    shutil.copy("knn.ft", "nameless")
    facts = shell("inspect nameless --format json").json
    assert (facts["model"], facts["settings"]["k"], facts["ratings"]) == ("item-knn", 40, 34)
    assert "item-knn" in shell("inspect nameless").out
    assert "is a model file" in shell.error("fit nameless --model bias -o m.ft")
    assert "not a foretaste model" in shell.error("predict ratings.csv H b")


def test_flags_of_attribute_tables(shell):
    Path("odd.txt").write_bytes("x~code~nom\n1~a~Élan\n2~b~Été\n".encode("latin-1"))
    fit = "fit ratings.csv --model bias -o m.ft --items odd.txt"
    assert "--items-encoding" in shell.error(fit)
    flags = "--items-separator ~ --items-header --items-id code --items-label nom"
    for encoding in "--items-encoding", "--encoding":
        assert "1 attribute (x: number)" in shell(f"{fit} {flags} {encoding} latin-1").err
        assert shell("predict m.ft H b --format json").json[0]["label"] == "Été"
    flags += " --encoding latin-1"
    assert "0 attributes" in shell(f"{fit} {flags} --items-columns none").err
    assert "for --items-columns" in shell.error(f"{fit} {flags} --items-columns nothing")
    assert "--users" in shell.error(f"{fit} {flags} --users-id 0")


def test_names_of_users(shell):
    Path("people.csv").write_text("user,name\nC,Cleo\nJ,Jun\n")
    shell("fit ratings.csv --users people.csv --model user-knn:k=2 -o m.ft")
    assert "Cleo gave it 2" in shell("explain m.ft L b").out


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("ml-100k/u.data", [100_000, 943, 1_682, 3.5299]),
        ("ml-latest-small/ratings.csv", [100_836, 610, 9_724, 3.5016]),
        ("movietweetings/ratings.dat", [100_000, 16_554, 10_506, 7.3248]),
        ("filmtrust.txt", [35_494, 1_508, 2_071, 3.0027]),
        ("bookcrossing.csv --encoding latin-1 --missing 0", [15_111, 3_149, 12_580, 7.5773]),
        ("amazon-magazines.csv --user-column 1 --item-column 0", [546, 535, 22, 3.9396]),
        (
            "jester-500.csv --layout users-by-items --missing 99 --skip-columns 0",
            [35_861, 500, 100, 0.9313],
        ),
    ],
)
def test_real_files(shell, real_data, words, expected):
    name, *flags = words.split()
    result = shell("inspect --format json", real_data / "files" / name, *flags)
    assert counts(result) == pytest.approx(expected, abs=5e-5)


def test_movielens_tables(shell, real_data):
    folder = real_data / "files" / "ml-100k"
    tables = "--items", folder / "u.item", "--users", folder / "u.user"
    shell("fit --model bias -o m.ft --items-encoding latin-1", folder / "u.data", *tables)
    (row,) = shell("predict m.ft 1 --format json", "miserables").json
    assert (row["item"], row["label"]) == (543, "Misérables, Les (1995)")

"""--rated with one person's export from another site."""

from pathlib import Path

import pytest

import foretaste as ft

FILMS = {
    1: "Low Tide, The (1994)",
    2: "Low Tide, The (2011)",
    3: "Élan (a.k.a. Tin Orchard) (2001)",
    4: "Salt Ledger (1999)",
    5: "Slow Comet (2005)",
    6: "Ninth Kite (2020)",
}
LETTERBOXD = """Date,Name,Year,Letterboxd URI,Rating
2024-01-03,The Low Tide,2011,x,4.5
2024-01-01,Tin Orchard,2001,x,2
2024-01-02,Salt Ledger,2000,x,5
2024-01-02,Slow Comets,2005,x,5
2023-05-05,The Low Tide,2011,x,1
"""
IMDB = """Const,Your Rating,Date Rated,Title,Original Title,IMDb Rating,Year
tt1,9,2024-01-03,The Low Tide,The Low Tide,6.1,2011
tt2,4,2024-01-01,Zest,ELAN,7.0,2001
tt3,8,2024-01-01,Ninth Kite,Ninth Kite,7.0,1950
"""
GOODREADS = """\
Book Id,Title,Author,My Rating,Year Published,Original Publication Year,Exclusive Shelf
7,"Elan (Orchards, #1)",Orla,2,2015,2001,read
8,Salt Ledger,Pim,0,1999,1999,to-read
9,Slow Comet,Pim,0,2005,,read
10,The Low Tide,Ivo,3,,,read
"""


@pytest.fixture(params=["title", "column"])
def model(shell, request):
    """A model whose years are in its titles, or in a column."""
    films = {"item": [*FILMS], "title": [*FILMS.values()]}
    if request.param == "column":
        films["year"] = [int(title[-5:-1]) for title in FILMS.values()]
        films["title"] = [title[:-7] for title in FILMS.values()]
    rows = [
        (user, item, 1 + user * item % 5) for user in range(9) for item in FILMS if item != user
    ]
    model = ft.Bias().fit(ft.read_ratings(rows, scale=(0.5, 5)), items=films)
    model.save("films.ft")
    return model


@pytest.mark.parametrize(
    ("content", "ratings", "notice"),
    [
        (LETTERBOXD, {3: 2, 2: 4.5}, "matched 3 of 5 titles; could not match 2"),
        (IMDB, {3: 2, 2: 4.5}, "IMDb's 1 to 10 on the model's 0.5 to 5"),
        (GOODREADS, {3: 2, 5: None}, "could not match 1, such as 'The Low Tide'"),
    ],
    ids=["Letterboxd", "IMDb", "Goodreads"],
)
def test_titles_match_exactly_by_title_and_year(shell, model, content, ratings, notice):
    Path("mine.csv").write_text(content, "utf-8")
    result = shell("recommend films.ft --rated mine.csv --format json")
    expected = model.for_user(ratings).recommend()
    assert notice in result.err
    assert [row["item"] for row in result.json] == expected["item"].to_list()
    assert [row["prediction"] for row in result.json] == pytest.approx(expected["prediction"])


def test_files_that_name_nothing(shell, model):
    Path("mine.csv").write_text("Name,Year,Rating\nNinth,2020,4\n")
    assert "No title and year" in shell.error("recommend films.ft --rated mine.csv")
    Path("mine.csv").write_text("a,b\n1,2\n")
    assert "no column of titles" in shell.error("recommend films.ft --rated mine.csv")

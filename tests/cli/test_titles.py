import polars as pl
import pytest

import foretaste as ft
from foretaste.cli.options import naming
from foretaste.queries.search import find_item, find_items, found_rows

FILMS = {
    1: "Alien (1979)",
    2: "Aliens (1986)",
    3: "Heat (1995)",
    4: "Heat, The (2013)",
    5: "Hamlet (1990)",
    6: "Hamlet (1996)",
    7: "Matrix, The (1999)",
    8: "Matrix Reloaded, The (2003)",
    9: "Amélie (Fabuleux destin d'Amélie Poulain, Le) (2001)",
    10: "2 (2007)",
    11: "300 (2007)",
    12: "2001: A Space Odyssey (1968)",
    13: "기생충 (2019)",
    14: "Schindler's List (1993)",
    15: "(500) Days of Summer (2009)",
    16: "C++ [for] *you*",
    17: "WALL·E (2008)",
    18: "Walled In (2009)",
    19: "Spider-Man (2002)",
    20: "Spider-Man 2 (2004)",
    21: "Forrest Gump (1994)",
    22: "Harry Potter and the Prisoner of Azkaban (2004)",
    23: "Harry Potter and the Goblet of Fire (2005)",
    99: "Space (1985)",  # nobody rated it
}
LOOSE = {
    "the matirx": 7,
    "forest gump": 21,
    "harry potter azkaban": 22,
    "azkaban poter": 22,
    "spiderman": 19,
    "spiderman 2": 20,
    "spidermn": 19,
    "walle": 17,
}


@pytest.fixture(scope="module")
def model():
    """The higher an id, the more ratings."""
    ratings = [(user, item, 1 + user % 5) for item in range(1, 24) for user in range(item)]
    films = pl.DataFrame({"item": list(FILMS), "title": list(FILMS.values())})
    return ft.Mean().fit(ratings, items=films)


@pytest.mark.parametrize(
    ("text", "item"),
    [
        ("ALIEN", 1),
        ("aliens (1986)", 2),
        ("Heat", 3),
        ("the heat", 4),
        ("hamlet 1996", 6),
        ("Matrix", 7),
        ("The Matrix", 7),
        ("matrix, the", 7),
        ("reload", 8),
        ("amelie", 9),
        ("300", 11),
        ("odyssey", 12),
        ("생충", 13),
        ("schindlers list", 14),
        ("500 days", 15),
        ("c++", 16),
        ("space", 99),
    ],
)
def test_titles(model, text, item):
    assert find_item(model, text) == item


@pytest.mark.parametrize(("text", "item"), LOOSE.items())
def test_a_loose_spelling_finds_the_film_but_never_forgets_it(model, text, item):
    assert find_item(model, text) == found(model, text)[0] == item
    with pytest.raises(ft.ForetasteError, match="Give the whole title"):
        find_item(model, text, partial=False)


@pytest.mark.parametrize(
    "text", ["2", "99", "2001", "lien", "zzz", "", "(", ".*", "\\", "amelie 2", "forrest fires"]
)
def test_ids_and_what_names_nothing_come_back_unchanged(model, text):
    assert find_item(model, text) == text


def test_candidates_are_listed_most_rated_first(model):
    with pytest.raises(ft.ForetasteError, match=r"Hamlet \(1996\) \[id 6\]; Hamlet \(1990\)"):
        find_item(model, "hamlet")
    with pytest.raises(ft.ForetasteError, match=r"Aliens .*; Alien "):
        find_item(model, "alie")
    with pytest.raises(ft.ForetasteError, match="whole title"):
        find_item(model, "odyssey", partial=False)


def test_a_column_takes_only_whole_titles(model):
    items = pl.Series(["heat", "2", "300", "odyssey", "The Heat", "heat"])
    assert find_items(model, items).to_list() == ["3", "2", "300", "odyssey", "4", "3"]
    with pytest.raises(ft.ForetasteError, match="could be"):
        find_items(model, pl.Series(["Hamlet"]))


def found(model, text):
    return model.items_[found_rows(model.fitted, text)].tolist()


def test_search_puts_whole_titles_first_then_an_id_then_the_most_rated(model):
    assert found(model, "alien") == [1, 2]
    assert found(model, "alie") == [2, 1]
    assert found(model, " 2 ")[:3] == [10, 2, 20]
    assert found(model, "harry potter") == [23, 22]
    assert found(model, "the matirx") == [7, 8]
    assert found(model, "space") == [12]
    assert found(model, "zzzzzz") == found(model, "?") == []
    assert found(model, "")[:2] == [23, 22]


def test_the_shell_says_what_it_took_and_what_is_near(model, capsys):
    assert naming.item_named(model, "2") == "2"
    assert "as Aliens (1986) [id 2], not as 2 (2007) [id 10]" in capsys.readouterr().err
    with pytest.raises(ft.ForetasteError, match=r"The nearest: Forrest Gump \(1994\)"):
        naming.known_item_named(model, "forrest gump 3")


def test_ids_are_titles_only_if_they_are_words():
    worded = ft.Mean().fit([("u", "Toy Story (1995)", 1), ("u", "Heat", 2)])
    coded = ft.Mean().fit([("u", "i10", 1), ("u", "b", 2)])
    assert find_item(worded, "toy") == "Toy Story (1995)"
    assert [find_item(coded, text) for text in ("i1", "B")] == ["i1", "B"]
    assert found(coded, "b") == ["b"]

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foretaste as ft

KINDS = "bayes:iterations=20", "item-knn", "blend", "ease"
BOOKS = pl.DataFrame(
    {
        "book_id": range(24),
        "title": [f"Book {n}" for n in range(24)],
        "tags": ["Crime|Noir", "Crime", "Poetry", None] * 6,
        "shelf": [f"S-{n}" for n in range(24)],
        "price": [None, *range(1, 24)],
        "in_stock": [True, False] * 12,
        "published": [date(2000 + n // 2, 1 + 11 * (n % 2), 31) for n in range(24)],
    }
)
ODD = {*range(1, 24, 2)}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """After a trip through a file, which must keep every column."""
    with pytest.warns(ft.ForetasteWarning, match="Nothing is learned from 'shelf'"):
        ranker = ft.Popular().fit([(f"u{n % 5}", n) for n in range(24)], items=BOOKS)
    ranker.save(file := tmp_path_factory.mktemp("shop") / "shop.ft")
    return ft.load(file)


def first(table, n):
    rank = pl.int_range(1, pl.len() + 1).over("user")
    return table.with_columns(rank=rank).filter(pl.col("rank") <= n)


@pytest.mark.parametrize(
    ("where", "books"),
    [
        ({"tags": "Noir"}, {0, 4, 8, 12, 16, 20}),
        ({"tags": ["noir", "Poetry"], "price": (None, 5)}, {2, 4}),
        ({"tags": None, "price": [3, 4, 11]}, {3, 11}),
        ({"price": (22, 23)}, {22, 23}),
        ({"price": [22, None]}, {22, 23}),
        ({"in_stock": False}, ODD),
        ({"shelf": "S-7"}, {7}),
        ({"title": "Book 3", "book_id": [3, 4]}, {3}),
        ({"published": 2003}, {6, 7}),
        ({"published": (2001, 2002)}, {2, 3, 4, 5}),
        ({"published": ("2001-12-31", date(2002, 1, 31))}, {3, 4}),
        (pl.col("published") == date(2004, 12, 31), {9}),
        (~pl.col("in_stock") & (pl.col("price") > 0), ODD),
        (pl.col("tags").list.contains("Poetry") & (pl.col("price") < 7), {2, 6}),
        (pl.col("tags").str.contains("e.N") & pl.col("title").str.ends_with("0"), {0, 20}),
        ([{"tags": "Crime"}, {"tags": "Noir"}, pl.col("price") > 15], {16, 20}),
    ],
)
def test_conditions_by_hand(shop, where, books):
    assert {*shop.recommend("someone new", 100, where=where)["item"]} == books


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": {"genre": "Crime"}}, "no column 'genre'.*'tags'"),
        ({"where": pl.col("cost") > 1}, "no column 'cost'"),
        ({"where": pl.col("price") + 1}, "true or false"),
        ({"where": pl.col("price").str.contains("x")}, "fails on the item table"),
        ({"where": {"price": "cheap"}}, "holds numbers"),
        ({"where": {"price": (9, 2)}}, "from 9 down to 2"),
        ({"where": {"tags": ("A", None)}}, "has no range"),
        ({"where": "tags=Crime"}, "where must be"),
        ({"allow": "Crime"}, "names no item.*use where"),
        ({"allow": {"u1": ["Crime"]}}, "names no item"),
        ({"deny": ["Book 3"]}, "its id is 3"),
        ({"deny": BOOKS.select("book_id", "title")}, "deny"),
        ({"novelty": 2}, "from 0 to 1"),
        ({"diversity": -1}, "from 0 to 1"),
        ({"reasons": True}, "whole number"),
    ],
)
def test_a_mistake_is_named(shop, options, message):
    with pytest.raises(ft.ForetasteError, match=message):
        shop.recommend("u1", **options)


def test_a_value_that_no_item_has_gives_a_warning(shop):
    with pytest.warns(ft.ForetasteWarning, match="No item has 'Crim'"):
        assert shop.recommend("u1", where={"tags": "Crim"}).is_empty()


@pytest.mark.parametrize("novelty", [0, 0.7])
@pytest.mark.parametrize("kind", KINDS)
def test_a_filtered_list_is_the_whole_list_filtered(described, films, kind, novelty):
    model = described(kind)
    wanted = films.filter(pl.col("genres").str.contains("Drama"), pl.col("year") >= 1980)
    for by in ["relevance"] + ["rating"] * isinstance(model, ft.Model):
        whole = model.recommend(n=100, by=by, novelty=novelty)
        where = {"genres": "Drama", "year": (1980, None)}
        found = model.recommend(n=4, by=by, novelty=novelty, where=where)
        assert len(found) > 200
        assert_frame_equal(found, first(whole.filter(pl.col("item").is_in([*wanted["item"]])), 4))


@pytest.mark.parametrize("kind", KINDS)
def test_each_user_has_their_own_candidates(described, kind):
    model = described(kind)
    (a, b, c), items = model.users_[:3], model.items_.tolist()
    own = {a: items[:40], b: [*items[30:], "unknown"], "a stranger": items[5]}
    pairs = [(user, item) for user in (a, b) for item in own[user]] + [("a stranger", items[5])]
    table = pl.DataFrame(pairs, ["user", "item"], orient="row")
    users = [b, "a stranger", c, a]
    whole = model.recommend(users, 100)
    for given in own, table, table.to_pandas():
        for name, how in ("allow", "semi"), ("deny", "anti"):
            expected = whole.join(table, on=["user", "item"], how=how, maintain_order="left")
            assert_frame_equal(model.recommend(users, 5, **{name: given}), first(expected, 5))
    assert model.recommend(users, allow=own, deny=own).is_empty()


@pytest.mark.parametrize("kind", KINDS)
def test_rank_drops_nothing_and_agrees_with_the_lists(described, kind):
    model = described(kind)
    a, b, items = *model.users_[:2], model.items_.tolist()
    for options in [{}, {"novelty": 0.5}] + [{"by": "rating"}] * isinstance(model, ft.Model):
        whole = model.recommend([b, a], 100, seen=True, min_ratings=0, **options)
        assert len(whole) == 2 * len(items)
        mixed = [(user, item) for item in items[::-1] for user in (b, a)]
        assert_frame_equal(model.rank(mixed, **options), whole)
    odd = model.rank({a: ["unknown", items[0], items[0]], "a stranger": items[1]})
    assert odd["item"].to_list() == [items[0], items[0], "unknown", items[1]]
    assert odd["rank"].to_list() == [1, 2, 3, 1] and odd["score"].is_finite().all()
    guest = model.for_user({items[3]: 5})
    assert_frame_equal(guest.rank(items), guest.recommend(100, seen=True, min_ratings=0))
    assert model.rank({}).columns == odd.columns


@pytest.mark.parametrize("spec", ["item-knn", "mean", "slope-one"])
def test_of_equal_ratings_that_with_more_evidence_comes_first(spec):
    rows = [("me", "seen", 5)]
    for n in range(6):
        rows += [(f"u{n}", "seen", 5 - n % 2), (f"u{n}", "other", 1)]
        rows += [
            (f"u{n}", item, 5 - n % 2) for item, most in [("a", 2), ("b", 6), ("c", 4)] if n < most
        ]
    model = ft.models.catalog.from_spec(spec).fit(rows)
    table = model.recommend("me", 2, by="rating", deny="other")
    assert table["item"].to_list() == ["b", "c"] and table["score"].n_unique() == 1


@pytest.mark.parametrize("kind", KINDS)
def test_similar_items_for_several_seeds_for_all_and_filtered(described, films, train, kind):
    model = described(kind)
    (a, b), user = model.items_[:2], model.users_[0]
    alone = [dict(model.similar_items(seed, 100)["item", "similarity"].rows()) for seed in (a, b)]
    both = model.similar_items([a, b], 100)
    assert both["similarity"].is_sorted(descending=True) and not {a, b} & {*both["item"]}
    means = [sum(each.get(item, 0) for each in alone) / 2 for item in both["item"]]
    assert both["similarity"].to_list() == pytest.approx(means)
    had = train.to_frame().filter(user=user)["item"]
    kept = {*films.filter(pl.col("year") >= 1980)["item"]} - {*had}
    filtered = model.similar_items([a, b], 3, user=user, where={"year": (1980, None)})
    assert filtered.equals(both.filter(pl.col("item").is_in(kept)).head(3))
    every = model.similar_items(n=3)
    assert every.columns == ["seed", "item", "similarity", "label"]
    assert_frame_equal(every.filter(seed=b).drop("seed"), model.similar_items(b, 3))

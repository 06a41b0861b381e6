"""`update` with attributes or with nothing, and `forget` with pairs."""

import polars as pl
import pytest
from numpy.testing import assert_allclose

import foretaste as ft
from tests.models.cases import ratings_of

WORDS = {"space": "a starship crew meets aliens", "love": "two strangers marry in the spring"}
FILMS = [(f"{kind}{n}", f"{WORDS[kind]} in part {n}") for kind in WORDS for n in range(12)]
RATINGS = [
    (f"{taste} fan {user}", film, 5 if film.startswith(taste) else 2)
    for taste in WORDS
    for user in range(20)
    for n, (film, _) in enumerate(FILMS)
    if (user + n) % (4 if film.startswith(taste) else 5) < (3 if film.startswith(taste) else 1)
]
SEQUELS = pl.DataFrame(
    {"item": ["s", "l"], "title": ["Sequel", "Wedding"], "plot": ["aliens", "they marry"]}
)


@pytest.mark.parametrize("model", [ft.BayesianFactors(iterations=30), ft.Bias()], ids=repr)
def test_a_new_item_reaches_those_who_would_like_it(model, reloaded):
    old = model.fit(RATINGS, items=pl.DataFrame(FILMS, ["item", "plot"], orient="row"))
    fans, before = ["space fan 0", "love fan 0"], old.recommend(n=2)
    new = reloaded(old.update(items=SEQUELS))
    lists = new.recommend(fans, 1, allow=["s", "l"], min_ratings=0)
    assert lists["label"].to_list() == ["Sequel", "Wedding"]
    assert new.recommend(n=2)["item"].equals(before["item"]) and "s" not in old.items_
    if model.uses_attributes:
        assert new.predict(fans[0], "s") > new.predict(fans[1], "s") + 0.3
    with pytest.warns(ft.ForetasteWarning, match="min_ratings=0"):
        assert new.recommend(fans, allow=["s"]).is_empty()


def test_later_cells_replace_earlier_ones(described, films):
    model, film = described("blend"), films["item"][0]
    new = model.update(items=pl.DataFrame({"item": [film], "year": [2099], "sale": ["on"]}))
    where = {"year": 2099, "sale": "on", "genres": films["genres"][0].split("|")[0]}
    assert new.recommend("someone", where=where)["label"].to_list() == [films["title"][0]]


def test_titles_are_not_taken_for_new_ids():
    model = ft.Bias().fit([(1, 1, 5), (2, 2, 3), (1, 2, 4)])
    with pytest.raises(ft.ForetasteError, match="which column holds the id"):
        model.update(items=pl.DataFrame({"name": ["Alien"], "year": [1979]}))


def test_a_users_unused_columns_stay_out_of_the_file(train, tmp_path):
    users = (
        train.to_frame().select(pl.col("user").unique()).with_columns(mail=pl.col("user") + "@x")
    )
    with pytest.warns(ft.ForetasteWarning, match="mail"):
        ft.Bias().fit(train, users=users, ranker=None).save(tmp_path / "model.ft")
    assert b"@x" not in (tmp_path / "model.ft").read_bytes()


@pytest.mark.parametrize("content", ["", "user,item,rating\n"])
@pytest.mark.parametrize("kind", ["item-knn", "blend"])
def test_an_empty_file_adds_nothing(described, tmp_path, kind, content):
    (file := tmp_path / "today.csv").write_text(content)
    model = described(kind)
    for new in model.update(file), model.update([], events=file, items=file):
        assert new is not model and new.recommend(n=2).equals(model.recommend(n=2))


def test_a_forgotten_rating_no_longer_counts(model, train):
    user = model.users_[5]
    own = ratings_of(train, user)
    worst = min(own, key=own.get)
    new = model.forget(pairs=[(user, worst)])
    assert new.fitted.data.sizes == (len(train) - 1, 0)
    assert {*new.recommend(user, 100)["item"]} == {*model.recommend(user, 100)["item"], worst}
    if model.name in ("bias", "bayes", "factors"):
        assert new.predict(user, worst) > model.predict(user, worst)
    with pytest.raises(ft.ForetasteError, match="nothing was forgotten"):
        new.forget(pairs={user: worst})


def test_forgetting_what_an_update_added_undoes_it(fitted):
    old = fitted("item-knn")
    user, item = old.recommend(old.users_[0], 1)["user", "item"].row(0)
    new = old.update([(user, item, 1), ("zoe", item, 5)], events=[(user, item), (user, "new")])
    back = new.forget(users="zoe", pairs={user: [item, "new"]})
    assert [*back.users_] == [*old.users_] and [*back.items_] == [*old.items_]
    assert_allclose(back.predict(user, old.items_), old.predict(user, old.items_), atol=0.02)


def test_what_is_fitted_says_so(fitted):
    model = fitted("bias")
    assert repr(model) == "Bias()  # fitted: 2,000 ratings, 70 users, 90 items, ranker pure-svd"
    a, b = model.items_[:2]
    assert repr(model.for_user({a: 5, b: None})) == "<Newcomer: 1 rating, 1 event>"

"""Events, times and rankers inside a rating model."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import load_file

import foretaste as ft
from foretaste.models.catalog import from_spec
from tests.models.cases import MODELS, every_pair, predictions

DAY = 1_700_000_000


def timed(*rows):
    return pl.DataFrame(rows, ["user", "item", "rating", "time"], orient="row").with_columns(
        pl.col("time") + DAY
    )


@pytest.mark.parametrize("name", MODELS)
def test_an_event_keeps_its_item_out_of_that_users_list(name, train, fitted, reloaded):
    user, other = train.users.values[:2]
    first = fitted(name).recommend(user)["item"][0]
    events = [(user, first), (user, "Only viewed"), ("Only views", first), ("Only views", first)]
    model = reloaded(from_spec(name).fit(train, events=events, ranker="pure-svd"))
    for by in "relevance", "rating":
        assert {first, "Only viewed"}.isdisjoint(model.recommend(user, 1000, by=by)["item"])
        assert first not in model.recommend("Only views", 1000, by=by)["item"]
        assert "Only viewed" in model.recommend(other, 1000, by=by)["item"]
    assert len(model.similar_items("Only viewed")) > 0
    parts = model.explain(user, "Only viewed")
    assert parts["contribution"].sum() == pytest.approx(
        model.predict(user, "Only viewed"), abs=1e-4
    )
    if not model.uses_attributes:
        table = model.predict_frame([(user, "Only viewed"), ("Only views", first)])
        assert table["basis"].to_list() == ["unknown_item", "unknown_user"]


@pytest.mark.parametrize("name", ["bias", "item-knn", "svd"])
def test_events_are_no_ratings(name, train, fitted):
    model = from_spec(name).fit(
        train, events=train.to_frame()[::3].with_columns(pl.col("item").reverse())
    )
    assert_allclose(
        model.predict(*every_pair(fitted(name))), predictions(fitted(name)).ravel(), atol=1e-5
    )
    rated = dict.fromkeys(model.items_[:3], 5)
    with_event, without = (
        model.for_user(given) for given in (rated | {model.items_[9]: None}, rated)
    )
    assert_allclose(with_event.predict(model.items_), without.predict(model.items_))
    assert model.items_[9] not in with_event.recommend(1000)["item"]


def test_unrated_rows_are_events():
    rows = pl.DataFrame({"user": [*"aabb"], "item": [*"xyyz"], "rating": [5, None, 1, 3]})
    assert ft.Bias().fit(rows).recommend("a")["item"].sort().to_list() == ["y", "z"]
    assert ft.Bias().fit(ft.read_ratings(rows, unrated="event")).recommend("a")[
        "item"
    ].to_list() == ["z"]


def test_repeats_weights_and_times_of_events_add_up_across_updates(reloaded):
    def views(*rows):
        return ft.read_events(timed(*rows).rename({"rating": "w"}), weight="w")

    model = ft.Bias().fit(
        timed(("a", "x", 5, 3), ("b", "y", 1, 4)), events=views(("a", "y", 2, 9), ("a", "y", 3, 7))
    )
    had = reloaded(
        model.update(events=views(("a", "y", 4, 8), ("a", "x", 2, 6)))
    ).fitted.data.interactions
    assert had.weights.tolist() == [3, 9, 1] and (had.times - DAY).tolist() == [6, 9, 4]
    assert np.array_equal(had.ratings, [5, np.nan, 1], equal_nan=True)


def test_update_keeps_the_latest_rating_as_fit_does(reloaded):
    old = timed(("a", "x", 5, 10), ("a", "y", 5, 10), ("a", "z", 5, 10), ("b", "x", 1, 10))
    new = timed(("a", "x", 1, 9), ("a", "y", 2, 10), ("a", "z", 3, 11))
    model = reloaded(ft.Bias().fit(old, events=timed(("a", "z", 0, 99)).drop("rating")))
    for each in model.update(new), ft.Bias().fit(pl.concat([old, new])):
        assert each.fitted.data.ratings.ratings.tolist() == [5, 2, 3, 1]
    assert model.update(new.drop("time")).fitted.data.ratings.ratings.tolist() == [1, 2, 3, 1]


def test_the_ranker_is_chosen_by_object_spec_or_not_at_all(train, reloaded):
    by_object, by_spec, without = (
        reloaded(ft.Bias().fit(train, ranker=ranker))
        for ranker in (ft.PureSVD(factors=2), "pure-svd:factors=2", None)
    )
    assert by_object.recommend().equals(by_spec.recommend())
    assert without.recommend().equals(by_spec.recommend(by="rating"))
    for wrong in "bias", ft.Bias(), 3:
        with pytest.raises(ft.ForetasteError, match="ranker must be"):
            ft.Bias().fit(train, ranker=wrong)


@pytest.mark.parametrize("name", MODELS)
def test_a_file_without_ratings_holds_no_times_and_no_user_attributes(name, tmp_path):
    if (model := from_spec(name)).needs_ratings:
        return
    ratings = ft.datasets.simulate(1500, users=50, items=60).to_frame()
    users = ratings.select(pl.col("user").unique()).with_columns(town=pl.int_range(pl.len()) % 2)
    users = users.with_columns(pl.format("Hushed town {}", "town").alias("town"))
    for held in True, False:
        model.fit(ratings, users=users, ranker="pure-svd").save(tmp_path / "model.ft", ratings=held)
        assert any("time" in key for key in load_file(tmp_path / "model.ft")) == held
        assert (ft.load(tmp_path / "model.ft").fitted.data.table(0) is not None) == held


@pytest.mark.parametrize("name", MODELS)
def test_an_item_that_only_the_forgotten_rated_looks_like_one_never_rated(name, train, reloaded):
    user, rated = train.users.values[0], train.items.values.tolist()
    items = pl.DataFrame({"item": [*rated, "Theirs", "Never rated"], "kind": "film"})
    items = items.with_columns(
        title=pl.format("Film {}", "item"), year=pl.int_range(pl.len()).clip(0, 9)
    )
    model = from_spec(name).fit([*train.to_frame().rows(), (user, "Theirs", 5)], items=items)
    smaller = reloaded(model.forget(users=user))
    assert smaller.items_.tolist() == sorted(items["item"])
    table = smaller.predict_frame([(smaller.users_[0], item) for item in ("Theirs", "Never rated")])
    assert table["label"].to_list() == ["Film Theirs", "Film Never rated"]
    assert table.drop("item", "label").row(0) == pytest.approx(table.drop("item", "label").row(1))
    assert "Theirs" not in smaller.recommend(n=1000)["item"]

"""`update` and `forget`."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import foretaste as ft
from foretaste.models.catalog import from_spec
from tests.models.cases import MODELS, every_pair, pair_table, predictions, random_ratings, rmse


def held_ratings(model):
    held = model.fitted.data.ratings
    return ft.Ratings(*model.fitted.ids, held.csr(held.ratings), model.scale_).to_frame().rows()


def test_update_adds_and_replaces_and_leaves_the_old_model(model, train, reloaded):
    before, ((user, item, _), *rest) = predictions(model), train.to_frame().rows()
    new = [(user, item, 2.1), ("A new user", item, 2), (user, "A new item", 5)]
    updated = reloaded(model.update(new))
    assert held_ratings(updated) == sorted(new + rest)
    assert "A new item" not in updated.recommend(user, 1000)["item"]
    assert "A new item" in updated.recommend("A new user", 1000)["item"]
    assert updated.get_params() == model.get_params()
    assert_array_equal(predictions(model), before)
    if not model.needs_ratings:
        others = model.users_[model.users_ != user][0], model.items_[model.items_ != item]
        assert_array_equal(updated.predict(*others), model.predict(*others))


def test_update_with_nothing_new_changes_nothing(model, train):
    updated = model.update(train.to_frame()[::50])
    assert_allclose(predictions(updated), predictions(model), atol=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_late_users_are_served_nearly_as_by_a_refit(name):
    ratings = ft.read_ratings(ft.datasets.simulate(10_000, users=200, items=100), time=False)
    train, test = ratings.split("random", test_size=0.3)
    table, late = train.to_frame(), pl.col("user").is_in(train.users.values[::8].tolist())
    stale, refit = from_spec(name).fit(table.filter(~late)), from_spec(name).fit(table)
    updated, theirs = (
        stale.update(table.filter(late)),
        ft.read_ratings(test.to_frame().filter(late)),
    )
    assert rmse(updated, theirs) < rmse(refit, theirs) + 0.02


@pytest.mark.parametrize("kind", [ft.ItemKNN, ft.UserKNN])
def test_revised_neighbours_are_those_of_a_refit(train, kind):
    table, gone = train.to_frame(), train.users.values[0]
    revised = kind().fit(table[::2]).update(table[1::2]).forget(users=gone)
    refit = kind().fit(table.filter(pl.col("user") != gone))
    pairs = pair_table(*every_pair(refit))
    found, expected = (each.predict_frame(pairs).filter(basis="model") for each in (revised, refit))
    assert len(found) > len(pairs) / 2 and found.equals(expected)


@pytest.mark.parametrize("name", MODELS)
def test_integer_ids_become_text_when_they_must(name, reloaded):
    ratings = random_ratings(np.random.default_rng(0), 14, 13, 0.6)
    model = from_spec(name).fit(ratings, items=pl.DataFrame({"item": [10], "title": ["Ten"]}))
    assert model.update([("99", "99", 3)]).users_.tolist() == [*range(14), 99]
    text = reloaded(model.update([("guest", "extra", 3)]))
    assert text.users_.tolist() == sorted([*map(str, range(14)), "guest"])
    kept = [(str(user), str(item), rating) for user, item, rating in ratings.to_frame().rows()]
    assert held_ratings(text) == sorted([*kept, ("guest", "extra", 3)])
    assert_allclose(text.predict(*every_pair(model)), predictions(model).ravel(), atol=1e-5)
    assert text.predict_frame([(2, 10)])["label"].item() == "Ten"


def test_update_keeps_to_the_scale(fitted):
    for outside in [("a", "b", 6)], ft.read_ratings([("a", "b", 6)]):
        with pytest.raises(ft.ForetasteError, match="1 to 5"):
            fitted("bias").update(outside)


def test_forget_removes_ids_and_their_ratings(model, train):
    user, item = model.users_[3], model.items_[4]
    smaller = model.forget(users=[user], items=item)
    rest = train.to_frame().filter(pl.col("user") != user, pl.col("item") != item)
    assert held_ratings(smaller) == rest.rows()
    assert smaller.predict_frame([(user, item)])["basis"].item() == "unknown_both"
    assert item not in smaller.recommend(n=1000)["item"] and user in model.users_
    if not model.needs_ratings:
        assert_array_equal(predictions(smaller).ravel(), model.predict(*every_pair(smaller)))


@pytest.mark.parametrize("name", MODELS)
def test_the_file_keeps_no_trace_of_the_forgotten(name, train, tmp_path):
    user, other, item = *train.users.values[3:5], train.items.values[0]
    rows = [*train.to_frame().rows(), (user, "Hushed film", 5)]
    names = pl.DataFrame({"user": [user, other], "name": ["Hushed name", "Other name"]})
    titles = pl.DataFrame({"item": [item], "title": ["Hushed title"]})
    model = from_spec(name).fit(rows, users=names, items=titles)
    traces = [f'"{user}"'.encode(), f'"{item}"'.encode(), b"Hushed"]
    if name != "mean":
        traces.append(model.fitted.scorer.factorization.sides[0].embeddings.bias[3].tobytes())
    model.save(tmp_path / "before.ft")
    model.forget(users=user, items=item).save(tmp_path / "after.ft")
    before, after = ((tmp_path / file).read_bytes() for file in ("before.ft", "after.ft"))
    assert [trace for trace in traces if trace in before and trace not in after] == traces
    assert b"Other name" in after


def test_someone_known_only_by_name_can_be_forgotten(reloaded, tmp_path):
    names = pl.DataFrame({"user": ["A", "never rated"], "name": ["Ann", "Hushed name"]})
    reloaded(ft.Bias().fit(ft.datasets.example(), users=names).forget(users="never rated"))
    assert b"Hushed" not in (tmp_path / "reloaded.ft").read_bytes()


def test_forget_refuses_strangers_and_everyone(fitted):
    model = fitted("bias")
    with pytest.raises(ft.ForetasteError, match="knows no user 'stranger'"):
        model.forget(users="stranger")
    with pytest.raises(ft.ForetasteError, match="every rating"):
        model.forget(items=model.items_)

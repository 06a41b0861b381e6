"""What holds for every model."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import foretaste as ft
from foretaste.models.catalog import from_spec
from tests.models.cases import MODELS, every_pair, pair_table, predictions, rmse

pytestmark = pytest.mark.filterwarnings("error")


def test_settings_survive_a_spec_a_repr_and_a_clone(spec):
    model = from_spec(spec)
    for same in (
        from_spec(model.spec),
        eval(repr(model), {type(model).__name__: type(model)}),
        clone(model),
    ):
        assert type(same) is type(model) and same.get_params() == model.get_params()


@pytest.mark.parametrize("name", MODELS)
def test_unknown_and_invalid_settings_are_named(name):
    model = from_spec(name)
    with pytest.raises(ft.ForetasteError, match="no setting 'factor'"):
        model.with_settings(factor=3)
    for setting in model.get_params():
        for value in -1, "wrong", float("nan"), [1]:
            with pytest.raises(ft.ForetasteError, match=f"{setting} must be"):
                model.with_settings(**{setting: value})


def test_an_unfitted_model_says_so(spec):
    model = from_spec(spec)
    assert not hasattr(model, "mean_")
    for call in model.predict, model.explain, model.recommend, model.similar_items:
        with pytest.raises(ft.ForetasteError, match="not fitted"):
            call("a", 1)


def test_changing_a_setting_drops_the_fit(train):
    """Or a file would hold one k, and the model in memory answer with another."""
    model = ft.ItemKNN().fit(train)
    model.k = 2
    assert not hasattr(model, "users_")
    assert not hasattr(model.fit(train).set_params(k=3), "users_")


def test_learned_values_give_the_predictions(model, train):
    assert model.users_.tolist() == sorted(set(train.to_frame()["user"]))
    assert model.items_.tolist() == sorted(set(train.to_frame()["item"]))
    if not model.needs_ratings and hasattr(model, "mean_"):
        biases = model.mean_ + model.user_bias_[:, None] + model.item_bias_
        expected = biases + model.user_factors_ @ model.item_factors_.T
        if (likelihood := model.fitted.scorer.likelihood) is not None:
            rows = np.indices(expected.shape, np.int32).reshape(2, -1)
            expected = likelihood.mean(*rows, expected.ravel()).reshape(expected.shape)
        assert_allclose(predictions(model), expected.clip(1, 5), atol=1e-5)


def test_every_way_to_ask_gives_the_same_number(model):
    users, items = (ids[::97] for ids in every_pair(model))
    expected = model.predict(users, items)
    assert ((expected >= 1) & (expected <= 5)).all()
    singly = [model.predict(*pair) for pair in zip(users, items, strict=True)]
    assert singly == expected.tolist() and type(singly[0]) is float
    for kind in list, tuple, pl.Series, pd.Series, pd.Categorical:
        assert_array_equal(model.predict(kind(users), kind(items)), expected)
    assert model.predict(users[0], items)[0] == model.predict(users, items[0])[0] == expected[0]
    table = model.predict_frame(pair_table(users, items).reverse())
    assert table.columns[:4] == ["user", "item", "prediction", "basis"]
    assert table[:, :3].rows() == list(zip(users, items, expected, strict=True))[::-1]
    assert model.predict([], []).shape == (0,)
    with pytest.raises(ft.ForetasteError, match="2 users and 3 items"):
        model.predict(users[:2], items[:3])


def test_unknown_ids_get_a_flagged_fallback(model):
    user, item = model.users_[3], model.items_[5]
    users, items = ["nobody", user, "nobody", user], [item, "nothing", "nothing", item]
    table = model.predict_frame(pair_table(users, items))
    assert table["basis"].to_list()[:3] == ["unknown_user", "unknown_item", "unknown_both"]
    with pytest.warns(ft.ForetasteWarning, match="3 of 4 pairs"):
        assert_array_equal(model.predict(users, items), table["prediction"])
    with pytest.warns(ft.ForetasteWarning, match="1 of 1 pairs"):
        assert model.predict("nobody", item) == table["prediction"][0]
    if getattr(model, "biases", hasattr(model, "mean_")) and "low" not in table.columns:
        biases = np.array([model.item_bias_[5], model.user_bias_[3], 0])
        assert_allclose(table["prediction"][:3], model.mean_ + biases)


def test_it_beats_the_mean_on_unseen_ratings(spec):
    train, test = ft.datasets.simulate(6000, users=120, items=100).split("random", test_size=0.2)
    ratio = rmse(from_spec(spec).fit(train), test) / rmse(ft.Mean().fit(train), test)
    assert ratio == 1 if spec == "mean" else ratio < 0.97


@pytest.mark.parametrize("scale", [(1, 10), (0, 100), (-10, 10), (0, 1)])
@pytest.mark.parametrize("name", [*MODELS, "factors:solver=sgd", "bias:solver=gd"])
def test_shifting_and_stretching_the_ratings_does_so_to_the_predictions(fitted, train, name, scale):
    stretch = (scale[1] - scale[0]) / 4
    moved = train.to_frame().with_columns((pl.col("rating") - 1) * stretch + scale[0])
    found = (predictions(from_spec(name).fit(moved)) - scale[0]) / stretch + 1
    assert_allclose(found, predictions(fitted(name)), atol=2e-3)


DEGENERATE = {
    "zeros": [("a", "x", 0), ("a", "y", 0), ("b", "x", 3), ("b", "y", 5)],
    "one": [("a", "x", 4)],
    "all zero": [("a", "x", 0), ("b", "y", 0)],
    "constant": [("a", "x", 2.7), ("a", "y", 2.7), ("b", "x", 2.7)],
    "one user": [("a", "x", 1), ("a", "y", 2), ("a", "z", 5)],
    "one item": [("a", "x", 1), ("b", "x", 2), ("c", "x", 5)],
    "huge": [("a", "x", -1e12), ("a", "y", 1e12), ("b", "x", 1e12), ("c", "y", 0)],
}


@pytest.mark.parametrize("rows", DEGENERATE.values(), ids=DEGENERATE)
def test_degenerate_ratings_give_finite_answers(spec, rows, reloaded):
    model = reloaded(from_spec(spec).fit(rows))
    values, found = [row[2] for row in rows], predictions(model)
    assert min(values) <= found.min() <= found.max() <= max(values)
    assert np.isfinite(model.recommend()["score"].to_numpy()).all()
    assert np.isfinite(model.similar_items("x")["similarity"].to_numpy()).all()
    parts = model.explain("a", "x")["contribution"]
    assert parts.sum() == pytest.approx(found[0, 0], abs=1e-4 * max(1, *values))
    assert min(values) <= model.for_user({"x": values[0]}).predict("x") <= max(values)


@pytest.mark.parametrize("name", MODELS)
def test_numbers_and_their_text_are_one_id(name):
    model = from_spec(name).fit([(1, "7", 5), (1, "x", 1), (2, "7", 4), (2, "x", 2), (3, "007", 3)])
    assert len({model.predict(user, item) for user in (1, "1", 1.0) for item in (7, "7", 7.0)}) == 1
    assert model.items_.tolist() == ["007", "7", "x"]


def test_a_copy_answers_alike(model):
    for same in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert_array_equal(predictions(same), predictions(model))


@pytest.mark.parametrize("name", MODELS)
def test_labels_reach_every_table(name, reloaded):
    example, labels = ft.datasets.example(), {id: f"Film {id}" for id in "abcde"}
    titles = pl.DataFrame({"item": [*labels], "title": [*labels.values()]})
    model = reloaded(from_spec(name).fit(example, items=titles))
    for table in model.predict_frame(example), model.recommend(), model.similar_items("b"):
        assert table["label"].to_list() == [labels.get(item) for item in table["item"]]
    parts = model.explain("H", "b")
    assert parts["label"].to_list() == [labels.get(id) for id in parts["id"]]


def test_a_table_about_other_items_is_refused():
    with pytest.raises(ft.ForetasteError, match="No id in the table of items"):
        ft.Mean().fit(ft.datasets.example(), items=pl.DataFrame({"item": [1], "title": ["One"]}))


@pytest.mark.parametrize(
    "name", ["factors:factors=1024", "svd:factors=1024", "user-knn:memory=1e12"]
)
def test_a_fit_beyond_the_memory_is_refused(name, monkeypatch):
    monkeypatch.setattr("foretaste.memory.memory_limit", lambda: 2**28)
    ids = np.arange(30_000)
    with pytest.raises(ft.ForetasteError, match=r"needs about [\d.]+ GiB"):
        from_spec(name).fit(pair_table(ids, ids).with_columns(rating=ids % 2))

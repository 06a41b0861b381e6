"""The 6 × 12 table of docs/concepts.md, whose values can be checked by hand."""

import polars as pl
import pytest

import foretaste as ft

EXAMPLE = ft.datasets.example()


def near(value):
    return pytest.approx(value, abs=6e-5)


def test_the_means():
    means = EXAMPLE.to_frame().group_by("item").agg(pl.mean("rating")).sort("item")
    assert (len(EXAMPLE), EXAMPLE.n_users, EXAMPLE.n_items) == (34, 12, 6)
    assert means["rating"].to_list() == near([3.6, 3.6, 3.0, 3.4, 3.5, 2.6])
    assert ft.Mean().fit(EXAMPLE).predict("H", "b") == pytest.approx(3.264706, abs=1e-6)


def test_the_similarities():
    model = ft.ItemKNN().fit(EXAMPLE)
    found = [model.similarity("b", item) for item in "abcdef"]
    assert found == near([-0.1101, 1, -0.1013, 0.1373, -0.0748, 0.1077])


@pytest.mark.parametrize("k", [2, 40])
@pytest.mark.parametrize(("user", "prediction"), [("H", 4.1208), ("B", 2.8792)])
def test_item_neighbours(k, user, prediction):
    model = ft.ItemKNN(k=k).fit(EXAMPLE)
    assert model.predict(user, "b") == near(prediction)
    assert sorted(model.explain(user, "b")["id"]) == ["d", "f"]


def test_negative_neighbours_drag_the_prediction_down():
    assert ft.ItemKNN(negatives="keep").fit(EXAMPLE).predict("H", "b") == near(1.2059)


def test_user_neighbours():
    model = ft.UserKNN(k=2).fit(EXAMPLE)
    assert model.predict("L", "b") == near(3.2102)
    assert sorted(model.explain("L", "b")["id"]) == ["C", "J"]
    assert model.predict_frame([("G", "b")])["basis"].item() == "no_neighbors"
    assert model.predict("G", "b") == ft.Bias().fit(EXAMPLE).predict("G", "b")


@pytest.mark.parametrize("solver", ["als", "gd"])
def test_biases(solver):
    model = ft.Bias(regularization=1, solver=solver).fit(EXAMPLE)
    assert model.mean_ == near(3.2352)
    assert model.user_bias_[list(model.users_).index("H")] == near(0.3263)
    assert model.item_bias_[list(model.items_).index("b")] == near(0.3254)
    assert model.predict("H", "b") == near(3.8869)
    assert model.loss_history_[-1] == near(33.4244)


def test_a_dot_product():
    users, items = {"D": (0.1, 0.6, 0.7)}, {"c": (0.4, 0.2, 0.8)}
    assert ft.LatentFactors.from_factors(users, items, scale=(0, 5)).predict("D", "c") == near(0.72)


def test_small_vectors_are_steadier():
    users = {"small": (0.5, 0.5, 0.5), "large": (1, 0, 0.5)}
    items = {"before": (0.2, 0.2, 0.2), "after": (0.3, 0.2, 0.2)}
    model = ft.LatentFactors.from_factors(users, items, scale=(0, 5))
    assert model.predict("small", ["before", "after"]) == near([0.30, 0.35])
    assert model.predict("large", ["before", "after"]) == near([0.30, 0.40])

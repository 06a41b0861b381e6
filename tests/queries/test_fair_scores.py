import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import foretaste as ft
from benchmarks.fairness import judged, planted_auc
from benchmarks.harness.panels import Design


@pytest.mark.parametrize("spec", ["bayes:iterations=20", "bias"])
def test_scores_are_means_over_the_same_panel(fitted, train, spec):
    model, ratings = fitted(spec), train.to_frame()
    grid = np.array([model.predict(user, model.items_) for user in model.users_])
    items, users = model.item_scores(), model.user_scores()
    assert items.columns == ["item", "ratings", "mean", "score", "low", "high"]
    assert users.columns == ["user", "ratings", "mean", "leniency", "noise"]
    assert items["score"].is_sorted(descending=True)
    assert_allclose(items.sort("item")["score"], grid.mean(axis=0))
    assert_allclose(users.sort("user")["leniency"], grid.mean(axis=1) - grid.mean(), atol=1e-9)
    for side, table in ("item", items), ("user", users):
        raw = ratings.group_by(side).agg(pl.len(), pl.mean("rating")).sort(side)
        assert_allclose(table.sort(side)["ratings", "mean"], raw.drop(side), rtol=1e-6)
    half = model.item_scores(level=0.5)
    for lower, upper in (items["low"], half["low"]), (half["low"], items["score"]):
        assert (lower < upper).all()
    assert np.corrcoef(items["high"] - items["low"], items["ratings"])[0, 1] < -0.5


def test_a_sample_stands_for_a_large_panel(monkeypatch):
    ratings = ft.datasets.simulate(8000, users=600, items=60)
    whole = ft.Bias().fit(ratings).item_scores().sort("item")
    monkeypatch.setattr("foretaste.queries.panel.MOST_PAIRS", 1)
    assert_allclose(
        ft.Bias().fit(ratings).item_scores().sort("item")["score"], whole["score"], atol=0.01
    )


@pytest.mark.parametrize("model", [ft.BayesianFactors, ft.Bias])
def test_bars_hold_the_truth_when_harsh_raters_pick_their_items(model):
    runs = [judged(model, Design(40, 300, 60), seed) for seed in range(3)]
    held, ours, raw = np.mean(runs, axis=0)
    assert 0.87 <= held <= 0.93 and ours > raw + 0.1


def test_noise_is_each_users_own_deviation():
    random = np.random.default_rng(0)
    deviations, users, items = np.linspace(0.2, 1.5, 30), *np.divmod(np.arange(6000), 200)
    values = random.normal(size=200)[items] + random.normal(0, deviations[users])
    model = ft.Bias().fit(pl.DataFrame({"user": users, "item": items, "rating": values}))
    assert_allclose(model.user_scores().sort("user")["noise"], deviations, atol=0.17)


def test_random_raters_are_found_among_real_ones(real_data):
    ratings = ft.read_ratings(
        real_data / "files/ml-latest-small/ratings.csv", time=False
    ).to_frame()
    assert planted_auc(ft.Bias, ratings, np.arange(1, 11) / 2) >= 0.95


def test_other_models_leave_it_to_a_bias_model(fitted, train, reloaded):
    assert fitted("item-knn").item_scores().equals(fitted("bias").item_scores())
    with pytest.raises(ft.ForetasteError, match="is a ranker"):
        ft.Popular().fit(train).item_scores()
    with pytest.raises(ft.ForetasteError, match="saved without"):
        reloaded(fitted("bias"), ratings=False).user_scores()


@pytest.mark.parametrize("model", [ft.BayesianFactors(iterations=10), ft.Bias()], ids=repr)
@pytest.mark.parametrize("rows", [[("a", "x", 4)], [("a", "x", 4), ("b", "y", 4), ("b", "x", 4)]])
def test_next_to_no_data_gives_numbers(model, rows):
    model.fit(ft.read_ratings(rows, scale=(1, 5)))
    for table in model.item_scores(), model.user_scores():
        assert np.isfinite(table[:, 1:].to_numpy()).all()

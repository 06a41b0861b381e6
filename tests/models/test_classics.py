"""Slope One, co-clustering and non-negative factors, against their formulas in NumPy."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import foretaste as ft
from tests.models.cases import every_pair, pair_table, predictions, ratings_of, rmse, tables


def as_matrices(ratings, weighted):
    """The ratings again, perhaps with weights; then both as matrices with 0 for a blank."""
    table = ratings.to_frame()
    table = table.with_columns(w=1 + weighted * (pl.int_range(pl.len()) % 3))
    cells = tuple(table[side].rank("dense").to_numpy() - 1 for side in ("user", "item"))
    values, weights = np.zeros((2, ratings.n_users, ratings.n_items))
    values[cells], weights[cells] = table["rating"], table["w"]
    return ft.read_ratings(table, weight="w" if weighted else None, scale=(1, 5)), values, weights


def test_slope_one_on_the_papers_example():
    """Figure 1 of Lemire and Maclachlan (2005)."""
    model = ft.SlopeOne().fit(
        ft.read_ratings([("A", "i", 1), ("A", "j", 1.5), ("B", "i", 2)], scale=(1, 5))
    )
    assert model.predict("B", "j") == pytest.approx(2.5)


@given(tables, st.booleans(), st.sampled_from([0, 200, 10**6]))
def test_slope_one_matches_brute_force(ratings, weighted, memory):
    ratings, r, w = as_matrices(ratings, weighted)
    model, expected = ft.SlopeOne(memory=memory).fit(ratings), predictions(ft.Bias().fit(ratings))
    alone = np.ones(r.shape, bool)
    for u, i in np.ndindex(r.shape):
        if rated := [j for j in np.flatnonzero(w[u]) if w[:, i] @ w[:, j]]:
            deviations = [np.average(r[:, i] - r[:, j], weights=w[:, i] * w[:, j]) for j in rated]
            shift = np.average(deviations, weights=w[u, rated])
            expected[u, i], alone[u, i] = np.average(r[u], weights=w[u]) + shift, False
    table = model.predict_frame(pair_table(*every_pair(model)))
    assert_allclose(table["prediction"], expected.clip(1, 5).ravel(), atol=1e-4)
    assert_array_equal(table["basis"] == "no_neighbors", alone.ravel())


@given(tables, st.booleans(), st.integers(1, 4), st.integers(1, 4))
def test_co_clustering_predicts_from_its_clusters_means(ratings, weighted, n_users, n_items):
    ratings, r, w = as_matrices(ratings, weighted)
    model = ft.CoClustering(user_clusters=n_users, item_clusters=n_items).fit(ratings)
    found, every = predictions(model), slice(None)

    def mean(users, items):
        return np.average(r[users][:, items], weights=w[users][:, items])

    for u, i in np.ndindex(r.shape):
        g, h = (
            model.user_clusters_ == model.user_clusters_[u],
            model.item_clusters_ == model.item_clusters_[i],
        )
        expected = mean([u], every) + mean(every, [i]) - mean(every, every)
        if w[g][:, h].any():
            expected += mean(g, h) - mean(g, every) - mean(every, h) + mean(every, every)
        assert found[u, i] == pytest.approx(np.clip(expected, 1, 5), abs=1e-4)


def test_co_clustering_finds_planted_clusters_and_places_newcomers():
    random = np.random.default_rng(0)
    users, items = np.nonzero(random.random((60, 50)) < 0.6)
    stars = np.where(users % 2 == items % 2, 4.5, 1.5) + random.normal(0, 0.1, len(users))
    ratings = ft.read_ratings(pl.DataFrame({"user": users, "item": items, "rating": stars}))
    model = ft.CoClustering(user_clusters=2, item_clusters=2).fit(ratings)
    for clusters in model.user_clusters_, model.item_clusters_:
        assert len({*clusters[::2]}) == len({*clusters[1::2]}) == 1 and clusters[0] != clusters[1]
    assert_allclose(
        model.for_user(ratings_of(ratings, 7)).predict(model.items_),
        predictions(model)[7],
        atol=1e-5,
    )
    updated = model.update([(99, 0, 1.5), (99, 1, 4.5)])
    assert updated.user_clusters_[-1] == model.user_clusters_[1]


@pytest.mark.parametrize("biases", [True, False])
@pytest.mark.parametrize("solver", ["als", "als-exact"])
def test_nonnegative_factors_meet_the_conditions_of_an_optimum(train, biases, solver, reloaded):
    """Karush, Kuhn and Tucker's: the gradient is 0 at a free entry, and not negative at a bound."""
    settings = {"factors": 4, "regularization": 2, "biases": biases, "solver": solver}
    model = ft.LatentFactors(nonnegative=True, iterations=500, **settings).fit(train)
    _, r, w = as_matrices(train, False)
    p, q, b, c = model.user_factors_, model.item_factors_, model.user_bias_, model.item_bias_
    errors = w * (model.mean_ + b[:, None] + c + p @ q.T - r)
    for factors, gradient in (p, errors @ q + 2 * p), (q, errors.T @ p + 2 * q):
        assert (
            factors.min() == 0
            and gradient.min() > -0.02
            and abs(gradient[factors > 0]).max() < 0.02
        )
    objective = (errors**2).sum() + 2 * sum((each**2).sum() for each in (p, q, b, c))
    assert model.loss_history_[-1] == pytest.approx(objective, rel=1e-4)
    parts = model.explain(model.users_[0], model.items_[0])
    assert abs(parts.filter(term="remainder")["contribution"].sum()) < 1e-3
    harsh = train.to_frame()[::7].with_columns(rating=6 - pl.col("rating"))
    updated = reloaded(model).update(harsh)
    assert min(updated.user_factors_.min(), updated.item_factors_.min()) == 0
    assert rmse(updated, ft.read_ratings(harsh)) < rmse(model, ft.read_ratings(harsh))


def test_what_nonnegative_factors_cannot_do_is_refused():
    with pytest.raises(ft.ForetasteError, match="need solver='als'"):
        ft.LatentFactors(nonnegative=True, solver="sgd")
    with pytest.raises(ft.ForetasteError, match="below 0"):
        ft.LatentFactors(nonnegative=True, biases=False).fit([("a", "x", -2), ("b", "x", 2)])

"""Each ranker against its paper's formula in plain NumPy."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import foretaste as ft
from foretaste.rankers import auto, implicit_als


@pytest.mark.parametrize("n_users", [90, 40], ids=["through items", "through users"])
def test_ease_is_stecks_closed_form(had, events_of, scores_of, n_users):
    had = had[:n_users, had[:n_users].any(axis=0)]
    inverse = np.linalg.inv(had.T @ had + 20 * np.eye(had.shape[1]))
    weights = np.eye(had.shape[1]) - inverse / inverse.diagonal()
    ranker = ft.EASE(regularization=20).fit(events_of(had).drop("n"))
    assert_allclose(scores_of(ranker), had @ weights, atol=2e-5)


def test_sparse_ease_with_every_neighbour_is_dense_ease(had, events_of, scores_of):
    had = np.vstack([had[:, :40], np.ones(40)])  # so that every pair of items has a user
    events = events_of(had).drop("n")
    dense, sparse = (ft.EASE(regularization=20, dense_items=n).fit(events) for n in (40, 39))
    assert sparse.fitted.ranking.facts()["form"] == "sparse"
    assert_allclose(scores_of(sparse), scores_of(dense), atol=2e-5)


def test_sparse_ease_regresses_each_item_on_its_neighbours(had, events_of, tmp_path):
    ft.EASE(regularization=5, dense_items=0, neighbors=8).fit(events_of(had)).export(tmp_path)
    gram = had.T @ had
    for (item,), links in pl.read_parquet(tmp_path / "weights.parquet").group_by("neighbor"):
        near = links["item"].to_numpy()
        cosines = gram[item] / np.sqrt(gram.diagonal())
        assert len(near) == 8
        assert cosines[near].min() > 0.99 * np.delete(cosines, [item, *near]).max()
        solved = np.linalg.solve(gram[np.ix_(near, near)] + 5 * np.eye(8), gram[near, item])
        assert_allclose(links["weight"], solved, atol=1e-5)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_implicit_als_is_hu_koren_and_volinskys(
    had, events_of, scores_of, is_weighted, monkeypatch
):
    counts = had * (np.random.default_rng(1).integers(1, 9, had.shape) if is_weighted else 1)
    confidence, alpha, penalty, rank = 1 + 3 * np.log2(1 + counts), 3, 4, 5

    def solved(other, confidence, had):
        systems = np.einsum("ri,if,ig->rfg", confidence, other, other) + penalty * np.eye(rank)
        return np.linalg.solve(systems, ((confidence * had) @ other)[..., None])[..., 0]

    items = np.random.default_rng(0).random((had.shape[1], rank), np.float32) - 0.5
    for _ in range(4):
        items = solved(solved(items, confidence, had), confidence.T, had.T)
    expected = solved(items, confidence, had) @ items.T

    monkeypatch.setattr(implicit_als, "STEPS", 2 * rank)  # enough to solve each row exactly
    ranker = ft.ImplicitALS(factors=rank, iterations=4, alpha=alpha, regularization=penalty)
    ranker.fit(ft.read_events(events_of(counts), weight="n"))
    assert_allclose(scores_of(ranker), expected, atol=2e-3)


def test_popular_counts_repeats_less_and_less():
    events = [("a", "x"), ("b", "x"), ("c", "x"), *[("a", "y")] * 3, ("b", "z")]
    table = ft.Popular().fit(events).recommend("nobody")
    assert table["item"].to_list() == ["x", "y", "z"]
    assert_allclose(table["score"], [3 / 6, 2 / 6, 1 / 6], 1e-6)


def test_popular_follows_a_fashion():
    step = np.arange(3000)
    items = np.where(step % 2, step % 7, np.where(step < 2700, 100, 200))
    events = pl.DataFrame({"user": step, "item": items, "time": 1_700_000_000 + 60 * step})
    best = [ft.Popular(lately=on).fit(events).recommend(-1, 1)["item"][0] for on in (True, False)]
    assert best == [200, 100]


@pytest.mark.parametrize("ranker", [ft.EASE(), ft.EASE(dense_items=0), ft.ImplicitALS(factors=5)])
def test_contributions_add_up_to_the_score(ranker, had, events_of, scores_of):
    fitted, items = ranker.fit(events_of(had)).fitted, np.arange(20, dtype=np.int32)
    parts = fitted.ranking.contributions(fitted.histories(np.array([3]), ""), items)
    assert_allclose(parts.sum(axis=1), scores_of(ranker)[3, :20], atol=1e-4)


def test_auto_is_a_blend_until_size_forbids_and_then_says_so(monkeypatch):
    ratings = ft.datasets.example()
    assert ft.Bias().fit(ratings).fitted.ranker.name == "blend"
    monkeypatch.setattr(auto, "MOST_FOR_BLEND", 10)
    with pytest.warns(ft.ForetasteWarning, match="ordered by pure-svd"):
        assert ft.Bias().fit(ratings).fitted.ranker.name == "pure-svd"

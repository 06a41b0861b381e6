"""Novelty, diversity and reasons."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import foretaste as ft
from foretaste.fitted.ranking import FittedRanker
from foretaste.kernels.diversity import CHOICES, diversified
from foretaste.kernels.simd import pad

# Everyone in a camp has most of its items, and the first of each is the most had.
CAMPS = [
    (f"{camp}{user}", f"{camp}-{item}")
    for camp, size in (("rock", 30), ("jazz", 20))
    for user in range(size)
    for item in range(8)
    if item == 0 or (user + item) % 4
]


@pytest.mark.parametrize("kind", ["bayes:iterations=20", "blend", "ease", "pure-svd"])
def test_novelty_lists_less_popular_items(described, train, kind):
    counts = dict(train.to_frame()["item"].value_counts().rows())
    lists = (described(kind).recommend(n=5, novelty=x) for x in (0, 0.5, 1))
    plain, half, full = (np.mean([counts[item] for item in each["item"]]) for each in lists)
    assert plain > half > full


@pytest.mark.parametrize("ranker", [ft.EASE, ft.Blend, ft.PureSVD, ft.ImplicitALS])
def test_diversity_serves_both_of_a_persons_tastes(ranker):
    guest = ranker().fit(CAMPS).for_user(["jazz-0", "rock-0", "rock-1", "rock-2"])
    plain, varied = guest.recommend(6), guest.recommend(6, diversity=0.9)
    assert plain["item"][0] == varied["item"][0]
    assert {item[:4] for item in varied["item"][:2]} == {"rock", "jazz"}
    assert guest.recommend(3, diversity=0.9).equals(varied[:3])
    assert len(guest.recommend(100, diversity=1)) == 12


@pytest.mark.parametrize("strength", [0.3, 1.0])
def test_the_kernel_is_maximal_marginal_relevance(strength):
    random, n = np.random.default_rng(0), 20
    vectors = pad(random.normal(size=(300, 5)).astype(np.float32) / 3)
    items = random.permutation(300)[None, : n + CHOICES - 1].astype(np.int32)
    scores = -np.sort(-random.random(items.shape))
    relevance, left, chosen = scores[0] / np.ptp(scores[0, :CHOICES]), [*range(items.size)], []
    for _ in range(n):
        products = vectors[items[0]] @ vectors[items[0, chosen]].T
        values = (1 - strength) * relevance - strength * products.max(axis=1, initial=0)
        chosen.append(max(left[:CHOICES], key=values.__getitem__))
        left.remove(chosen[-1])
    found = diversified(items, scores, vectors, strength, n)
    assert (found[0] == items[:, chosen]).all() and (found[1] == scores[:, chosen]).all()


@pytest.mark.parametrize(
    ("kind", "by"),
    [
        ("bayes:iterations=20", "relevance"),
        ("bayes:iterations=20", "rating"),
        ("item-knn", "rating"),
    ],
)
def test_reasons_are_the_users_own_and_liked(described, train, kind, by):
    model, ratings = described(kind), train.to_frame()
    table = model.recommend(model.users_[:20], 3, by=by, reasons=2)
    assert table.drop("because").equals(model.recommend(model.users_[:20], 3, by=by))
    sizes = table["because"].list.len()
    assert sizes.max() == 2 and (sizes > 0).mean() > 0.8
    named = table.filter(sizes > 0).select("user", item="because").explode("item")
    ratings = ratings.with_columns(usual=pl.mean("rating").over("user"))
    given = named.join(ratings, on=["user", "item"])
    assert len(given) == len(named) and given["rating"].min() > 3
    assert given.select((pl.col("rating") >= pl.col("usual").clip(upper_bound=4)).all()).item()


def test_a_disliked_item_is_no_reason_and_an_unrated_one_is(described):
    model = described("bayes:iterations=20")
    hated, had = model.items_[np.argsort(-model.fitted.counts[1])[:2]]
    table = model.for_user({hated: 1, had: None}).recommend(reasons=5)
    assert {*table["because"].explode().drop_nulls()} == {had}
    assert model.recommend("a stranger", 2, reasons=1)["because"].to_list() == [[], []]


@pytest.mark.parametrize("kind", ["ease", "pure-svd", "blend"])
def test_the_first_reason_is_the_item_whose_loss_costs_most(described, kind):
    model = described(kind)
    own = model.items_[::9].tolist()
    for item, because in model.for_user(own).recommend(3, reasons=1)["item", "because"].rows():
        left = [model.for_user({*own} - {gone}).rank(item)["score"][0] for gone in own]
        assert because == [own[np.argmin(left)]]


def test_leaving_out_gives_a_linear_rankers_own_contributions(described):
    fitted = described("ease").fitted
    history, items = fitted.histories(np.array([3]), ""), np.arange(9, dtype=np.int32)
    default = FittedRanker.contributions(fitted.ranking, history, items)
    assert_allclose(default, fitted.ranking.contributions(history, items), atol=1e-5)

"""Every setting of the kNN models, against a brute-force twin."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import foretaste as ft
from foretaste.models.knn import scorer
from tests.models.cases import every_pair, pair_table, predictions, tables

SIMILARITIES = ["pearson", "pearson-overlap", "cosine", "msd"]


def cosine(x, y, norms=None):
    norms = norms or (np.linalg.norm(x), np.linalg.norm(y))
    return x @ y / (norms[0] * norms[1]) if min(norms) > 1e-9 else 0


def similarity(a, b, model):
    """Of two columns with NaN for blanks: of ratings, or with `baseline` of residuals."""
    both, residuals = np.isfinite(a + b), model.centering == "baseline"
    x, y, n = a[both], b[both], both.sum()
    if n < model.min_overlap:
        return 0
    if model.similarity == "pearson":
        a, b = (a, b) if residuals else (a - np.nanmean(a), b - np.nanmean(b))
        value = cosine(a[both], b[both], (np.nansum(a * a) ** 0.5, np.nansum(b * b) ** 0.5))
    elif model.similarity == "pearson-overlap" and not residuals:
        value = cosine(x - x.mean(), y - y.mean())
    else:
        value = 1 / (1 + np.mean((x - y) ** 2)) if model.similarity == "msd" else cosine(x, y)
    return value * (n - 1) / (n - 1 + model.shrinkage) if model.shrinkage else value


def brute_force(model, ratings):
    """The similarities, the predictions, and where there was no neighbour."""
    table, bias = ratings.to_frame(), ft.Bias().fit(ratings)
    matrix = np.full((ratings.n_users, ratings.n_items), np.nan)
    cells = np.searchsorted(bias.users_, table["user"]), np.searchsorted(bias.items_, table["item"])
    matrix[cells] = table["rating"]
    baseline = bias.mean_ + bias.user_bias_[:, None] + bias.item_bias_
    turn = np.transpose if isinstance(model, ft.UserKNN) else np.asarray
    matrix, baseline = turn(matrix), turn(baseline)
    centres = {"none": 0, "baseline": baseline}.get(model.centering, np.nanmean(matrix, axis=0))
    units = np.ones(matrix.shape[1])
    if model.centering == "z-score":
        units = np.nanstd(matrix, axis=0)
        units[units < 1e-9] = np.nanstd(matrix) or 1
    centres = np.broadcast_to(centres, matrix.shape)
    columns = (matrix - baseline if model.centering == "baseline" else matrix).T
    s = np.array([[similarity(a, b, model) for b in columns] for a in columns], float).round(10)
    expected, alone = baseline.copy(), np.ones(matrix.shape, bool)
    for u, i in np.ndindex(matrix.shape):
        rated = [j for j in np.flatnonzero(np.isfinite(matrix[u])) if j != i]
        usable = [j for j in rated if s[i, j] > 0 or model.negatives == "keep"]
        near = sorted(usable, key=(-s[i]).__getitem__)[: model.k]
        if weight := np.abs(s[i, near]).sum():
            expected[u, i] = (
                centres[u, i]
                + units[i] * s[i, near] @ ((matrix - centres) / units)[u, near] / weight
            )
            alone[u, i] = False
    return s, turn(expected).clip(*ratings.scale), turn(alone)


@pytest.mark.parametrize("centering", ["none", "mean", "z-score", "baseline"])
@pytest.mark.parametrize("measure", SIMILARITIES)
@settings(max_examples=20)
@given(
    ratings=tables,
    whole_stars=st.booleans(),
    kind=st.sampled_from([ft.ItemKNN, ft.UserKNN]),
    others=st.fixed_dictionaries(
        {
            "k": st.sampled_from([3, 1, 40]),
            "negatives": st.sampled_from(["drop", "keep"]),
            "shrinkage": st.sampled_from([0, 2.5]),
            "min_overlap": st.sampled_from([1, 3]),
        }
    ),
)
def test_every_setting_matches_brute_force(measure, centering, ratings, whole_stars, kind, others):
    if whole_stars:  # which makes for many ties
        rounded = ratings.to_frame().with_columns(pl.col("rating").round())
        ratings = ft.read_ratings(rounded, scale=(1, 5))
    model = kind(similarity=measure, centering=centering, **others).fit(ratings)
    similarities, expected, alone = brute_force(model, ratings)
    ids = model.users_ if kind is ft.UserKNN else model.items_
    assert_allclose([model.similarity(ids[0], other) for other in ids], similarities[0], atol=1e-5)
    table = model.predict_frame(pair_table(*every_pair(model)))
    assert_allclose(table["prediction"], expected.ravel(), atol=1e-3)
    assert_array_equal(table["basis"], np.where(alone.ravel(), "no_neighbors", "model"))


def rows(items, **users):
    return [(user, *pair) for user, row in users.items() for pair in zip(items, row, strict=True)]


def test_of_tied_neighbours_the_first_id_wins():
    ratings = rows("tzyx", p=[1] * 4, q=[5] * 4) + rows("zyx", u=[5, 4, 2])
    model = ft.ItemKNN(k=2, similarity="pearson-overlap").fit(ratings)
    assert {model.similarity("t", item) for item in "xyz"} == {1}
    assert model.predict("u", "t") == 3


@pytest.mark.parametrize("kind", [ft.ItemKNN, ft.UserKNN])
@pytest.mark.parametrize("measure", SIMILARITIES)
def test_any_budget_gives_the_same_answers(train, kind, measure):
    lazy = predictions(kind(k=5, similarity=measure, memory=0).fit(train))
    for memory in 300, 5000, 10**6:
        model = kind(k=5, similarity=measure, memory=memory).fit(train)
        assert model.fitted.scorer.stored.rows.nbytes <= memory
        assert_array_equal(predictions(model), lazy)


def test_sparse_ratings_leave_nothing_behind_in_the_lazy_buffer():
    ratings = ft.datasets.simulate(3000, users=900, items=1500, names=False)
    users, items = ratings.to_frame().select("user", pl.col("item").shuffle(0))
    lazy, stored = (ft.UserKNN(memory=memory).fit(ratings) for memory in (0, 10**8))
    assert_array_equal(lazy.predict(users, items), stored.predict(users, items))


@pytest.mark.parametrize("measure", ["pearson", "pearson-overlap"])
def test_a_constant_is_similar_to_nothing(measure):
    model = ft.UserKNN(similarity=measure).fit(rows("xyz", a=[2.7] * 3, b=[2.7] * 3, c=[1, 2, 4]))
    assert [model.similarity(*pair) for pair in ("ab", "ac", "cb")] == [0, 0, 0]


def test_mean_centring_by_hand():
    ratings = rows("xyz", a=[1, 3, 5], c=[2, 3, 4]) + rows("xyzt", b=[1, 3, 5, 4], d=[5, 3, 1, 2])
    model = ft.UserKNN(similarity="pearson-overlap", centering="mean").fit(ratings)
    assert model.predict("a", "t") == 3.75


@pytest.mark.parametrize(("measure", "value"), [("pearson", 0.19286), ("pearson-overlap", 0.98198)])
def test_the_two_pearsons_by_hand(measure, value):
    ratings = rows("wxyz", p=[1, 2, 3, 5]) + rows("wxyv", q=[2, 3, 5, 1])
    found = ft.UserKNN(similarity=measure).fit(ratings).similarity("p", "q")
    assert found == pytest.approx(value, abs=1e-5)


@pytest.mark.parametrize("kind", [ft.ItemKNN, ft.UserKNN])
def test_without_common_raters_there_are_no_neighbours(kind):
    model = kind().fit([("a", "x", 1), ("b", "y", 3), ("c", "z", 5)])
    assert model.similar_items("x").is_empty() and model.similar_users("a").is_empty()
    assert set(model.predict_frame([("a", "y"), ("a", "x")])["basis"]) == {"no_neighbors"}


@pytest.mark.parametrize("memory", [0, 20_000])
@pytest.mark.parametrize(
    "settings", [{}, {"similarity": "msd", "centering": "mean"}, {"negatives": "keep"}], ids=str
)
def test_one_users_many_pairs_need_only_the_rows_of_their_own_items(settings, memory, monkeypatch):
    ratings = ft.datasets.simulate(4000, users=200, items=150, names=False)
    whole, model = (ft.ItemKNN(k=5, memory=m, **settings).fit(ratings) for m in (2**20, memory))
    user = model.users_[ratings.by_user.counts.argsort()[100]]
    expected, computed = whole.predict(user, model.items_), []

    def counting(inputs, targets, compute=scorer.similarity_rows):
        computed.extend(targets)
        return compute(inputs, targets)

    monkeypatch.setattr(scorer, "similarity_rows", counting)
    np.testing.assert_allclose(model.predict(user, model.items_), expected, atol=1e-6)
    assert 0 < len(computed) <= np.median(ratings.by_user.counts) + 1

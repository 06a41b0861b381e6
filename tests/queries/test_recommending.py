import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import ndtr

import foretaste as ft
from foretaste.models.catalog import from_spec
from tests.models.cases import MODELS, ratings_of

item_lists = st.none() | st.lists(st.integers(0, 89), max_size=60)


def all_scores(model, by, user, rated):
    """A score for each item, with no search: the plain formula on the model's stored parts."""
    row, items = model.users_.tolist().index(user), np.arange(len(model.items_), dtype=np.int32)
    users, scorer = np.full(len(items), row, np.int32), model.fitted.scorer
    unclipped = scorer.score(users, items)
    if by == "rating":
        return scorer.likelihood.mean(users, items, unclipped) if scorer.likelihood else unclipped
    relevance = model.fitted.ranking
    basis, scale = relevance.vectors.astype(float), relevance.counts**-0.25
    pick = basis @ (basis.T @ (np.isin(model.items_, rated) * scale)) / scale
    pick += 0.01 * relevance.counts / relevance.counts.max()
    threshold, deviation = model.fitted.predictor.high
    if scorer.likelihood is not None:
        chances = model.probability(user, model.items_, at_least=threshold)
        return np.maximum(pick, 1e-9) * chances
    return np.maximum(pick, 1e-9) * ndtr((unclipped - threshold) / deviation)


@pytest.mark.parametrize("by", ["rating", "relevance"])
@settings(max_examples=10)
@given(
    rows=st.lists(st.integers(0, 69), min_size=1, max_size=4, unique=True),
    n=st.sampled_from([3, 1, 10, 200]),
    lists=st.tuples(item_lists, item_lists),
    min_ratings=st.sampled_from([1, 0, 20]),
)
def test_the_top_equals_a_brute_force_sort(model, train, by, rows, n, lists, min_ratings):
    allow, deny = (None if rows is None else model.items_.take(rows, mode="wrap") for rows in lists)
    users, counts = model.users_[rows], dict(train.to_frame()["item"].value_counts().rows())
    table = model.recommend(users, n, by=by, allow=allow, deny=deny, min_ratings=min_ratings)
    for user in users:
        rated, found = [*ratings_of(train, user)], table.filter(user=user)
        scores = {
            item: score
            for item, score in zip(model.items_, all_scores(model, by, user, rated), strict=True)
            if item not in rated
            and counts[item] >= min_ratings
            and (allow is None or item in allow)
            and (deny is None or item not in deny)
        }
        best = sorted(scores.values(), reverse=True)[:n]
        assert_allclose([scores[item] for item in found["item"]], best, atol=1e-5)
        assert_allclose(found["score"], best, atol=1e-5)
        assert found["rank"].to_list() == [*range(1, len(best) + 1)]
        assert found["item"].is_unique().all()
    assert_allclose(table["prediction"], model.predict(table["user"], table["item"]), atol=1e-5)


@pytest.mark.parametrize("by", ["rating", "relevance"])
def test_one_user_many_and_all_in_blocks_agree(model, by, monkeypatch):
    whole = model.recommend(n=4, by=by)
    assert whole.columns[:6] == ["user", "rank", "item", "prediction", "score", "basis"]
    assert whole["user"].to_list() == np.repeat(model.users_, 4).tolist()
    assert model.recommend(model.users_[2], 4, by=by).equals(whole[8:12])
    assert model.recommend([], by=by).schema == whole.schema
    monkeypatch.setattr("foretaste.queries.recommend.PAIRS_AT_ONCE", 500)
    blocks = list(model.recommend_in_blocks(n=4, by=by))
    assert len(blocks) > 1 and pl.concat(blocks).equals(whole)


def test_pruning_for_many_users_changes_no_list(model):
    """kNN models bound the votes of a large block, and score every pair of a small one."""
    few_at_a_time = [
        model.recommend(users, 7, by="rating") for users in np.array_split(model.users_, 8)
    ]
    assert model.recommend(n=7, by="rating").equals(pl.concat(few_at_a_time))


def test_an_unknown_user_gets_popular_and_well_liked_items(model, train):
    table = model.recommend(["nobody", model.users_[0]], n=5)
    assert table[:5].select("user", "basis").unique().rows() == [("nobody", "unknown_user")]
    assert table[5:].equals(model.recommend(model.users_[0], n=5))
    theirs = train.to_frame().filter(pl.col("item").is_in(table["item"][:5].to_list()))
    assert len(theirs) / 5 > 1.5 * len(train) / train.n_items
    assert model.name == "mean" or theirs["rating"].mean() > train.to_frame()["rating"].mean()


@pytest.mark.parametrize("by", ["rating", "relevance"])
@pytest.mark.parametrize("name", MODELS)
def test_as_many_as_exist_and_as_many_as_asked(name, by):
    rows = [("a", "v", 5), ("a", "w", 1), *(("b", item, n + 1) for n, item in enumerate("vwxyz"))]
    model = from_spec(name).fit(rows)
    every = model.recommend("a", 10, by=by)["item"].to_list()
    assert sorted(every) == ["x", "y", "z"]
    assert model.recommend("a", 1, by=by, deny=every[0])["item"].to_list() == every[1:2]
    assert model.recommend("b", by=by).is_empty()


@pytest.mark.parametrize("wrong", [{"n": 0}, {"n": 2.5}, {"by": "stars"}, {"min_ratings": -1}])
def test_a_wrong_request_is_named(fitted, wrong):
    with pytest.raises(ft.ForetasteError, match=f"{next(iter(wrong))} must be"):
        fitted("bias").recommend(**wrong)


def test_similar_lists_are_sorted_and_leave_out_the_subject(model):
    for similar, ids in (model.similar_items, model.items_), (model.similar_users, model.users_):
        every = similar(ids[4], n=1000)
        assert ids[4] not in every[:, 0] and every["similarity"].is_sorted(descending=True)
        assert len(every) > 3 and similar(ids[4], n=3).equals(every[:3])
        with pytest.raises(ft.ForetasteError, match="knows no"):
            similar("stranger")


def test_models_without_a_similarity_use_pearson():
    found = ft.Bias().fit(ft.datasets.example()).similar_items("b", n=2)
    assert dict(found.rows()) == pytest.approx({"d": 0.1373, "f": 0.1077}, abs=1e-4)


def test_factor_similarity_is_the_cosine_shrunk_for_few_ratings(fitted, train):
    model, counts = fitted("factors"), dict(train.to_frame()["item"].value_counts().rows())
    units = model.item_factors_ / np.linalg.norm(model.item_factors_, axis=1, keepdims=True)
    cosines = dict(zip(model.items_, units @ units[0], strict=True))
    for item, similarity in model.similar_items(model.items_[0]).rows():
        trust = counts[item] / (counts[item] + 10)
        assert similarity == pytest.approx(cosines[item] * trust, abs=1e-5)

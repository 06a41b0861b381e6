import re
from collections import Counter
from math import log2

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import label_ranking_average_precision_score, ndcg_score

import foretaste as ft
from foretaste.evaluation import readable, verdict
from foretaste.evaluation.lists import ListJudge, accuracy
from tests.evaluation.conftest import REHEARSED, evaluation_of


def events(**items_by_user):
    rows = [(user, item) for user, items in items_by_user.items() for item in items]
    return ft.read_events(pl.DataFrame(rows, ["user", "item"], orient="row"))


@pytest.fixture(scope="module")
def worked():
    """Lists of three. Ana finds two of her four items, Ben his one, and Cy gets no list.

    Of the four training users, all had p, two had a, and one each had b, c, d and e.
    """
    train = events(ana="pp", ben="pa", cy="pa", di="pbcde")
    test = events(ana="acdzp", ben="cc", cy="b", di="e")
    lists = {"user": ["ana"] * 3 + ["ben"] * 2, "rank": [1, 2, 3, 1, 2], "item": [*"abc", *"bc"]}
    return ListJudge(train, test), pl.DataFrame(lists)


@pytest.mark.parametrize(
    ("metric", "ana", "ben"),
    [
        ("precision", 2 / 3, 1 / 3),
        ("recall", 2 / 4, 1),
        ("hit_rate", 1, 1),
        ("ndcg", 0.70392, 0.63093),  # (1 + 1/2) / (1 + 1/log₂3 + 1/2), and 1/log₂3
        ("map", (1 / 1 + 2 / 3) / 4, 1 / 2),
        ("mrr", 1, 1 / 2),
        ("novelty", (1 + 2 + 2) / 3, 2),
    ],
)
def test_the_worked_example(worked, metric, ana, ben):
    judge, lists = worked
    assert judge.users.to_list() == ["ana", "ben", "cy"]
    assert judge.judge(lists.reverse(), 3).by_user[metric] == pytest.approx([ana, ben, 0], abs=1e-5)


def test_the_worked_example_at_a_shorter_cutoff(worked):
    judge, lists = worked
    first = judge.judge(lists, 1)
    assert first.by_user["ndcg"].tolist() == first.by_user["hit_rate"].tolist() == [1, 0, 0]
    assert (first.catalogue_coverage, judge.judge(lists, 3).catalogue_coverage) == (2 / 6, 3 / 6)


@given(seed=st.integers(0, 10_000), k=st.integers(1, 25))
def test_ndcg_and_map_agree_with_scikit_learn(seed, k):
    random = np.random.default_rng(seed)
    liked, scores = random.random((8, 20)) < 0.3, random.random((8, 20))
    liked[:, 0] = True

    def ours(metric, k):
        users, places = np.take_along_axis(liked, np.argsort(-scores), 1)[:, :k].nonzero()
        return accuracy(users, places + 1, liked.sum(axis=1), k)[metric].mean()

    assert ours("ndcg", k) == pytest.approx(ndcg_score(liked, scores, k=k))
    assert ours("map", 20) == pytest.approx(label_ranking_average_precision_score(liked, scores))


@pytest.mark.parametrize("by", ["relevance", "rating"])
def test_the_table_agrees_with_plain_loops(ratings, by):
    train, test = ratings.split("time", test_size=0.3)
    trained, liked = train.to_frame().select("user", "item").rows(), {}
    for user, item, rating, _ in test.to_frame().rows():
        if rating >= 4:
            liked.setdefault(user, set()).add(item)
    counts, rated, model = Counter(i for _, i in trained), set(trained), ft.Bias().fit(train)
    popular = sorted(counts, key=lambda item: (-counts[item], item))
    by_model = {user: model.recommend(user, 500, by=by)["item"].to_list() for user in liked}
    by_count = {user: [i for i in popular if (user, i) not in rated] for user in liked}

    table = ft.evaluate("bias", train, test=test, top=[3, 500], liked=4, by=by)
    assert table["model"].to_list() == ["bias", "popularity"]
    for row, whole in zip(table.to_dicts(), (by_model, by_count), strict=True):
        for k in 3, 500:
            lists = {user: items[:k] for user, items in whole.items()}
            ranks = {u: [r for r, i in enumerate(lists[u], 1) if i in liked[u]] for u in liked}
            expected = {
                "precision": [len(ranks[u]) / k for u in liked],
                "recall": [len(ranks[u]) / len(liked[u]) for u in liked],
                "mrr": [1 / ranks[u][0] if ranks[u] else 0 for u in liked],
                "ndcg": [
                    sum(1 / log2(rank + 1) for rank in ranks[u])
                    / sum(1 / log2(place + 2) for place in range(min(k, len(liked[u]))))
                    for u in liked
                ],
            }
            for metric, values in expected.items():
                assert row[f"{metric}@{k}"] == pytest.approx(np.mean(values))
            listed = set().union(*lists.values())
            assert row[f"catalogue_coverage@{k}"] == len(listed) / train.n_items


def test_the_ranker_inside_can_be_chosen(ratings):
    plain, none, svd = (
        ft.evaluate("bias", ratings, top=5, **how)["ndcg"][0]
        for how in ({"by": "rating"}, {"ranker": None}, {"ranker": "pure-svd"})
    )
    assert plain == none != svd


def test_intervals_are_over_users_and_gaps_are_paired(ratings):
    evaluation = evaluation_of(
        ["bias", "bias:regularization=8"], ratings, top=10, ranker="pure-svd"
    )
    values, rows = evaluation.observations("ndcg", 0).values, evaluation.table.to_dicts()
    width = rows[0]["ndcg_high"] - rows[0]["ndcg_low"]
    assert width == pytest.approx(2 * 1.96 * values.std() / len(values) ** 0.5, rel=0.12)
    best = max(row["ndcg"] for row in rows)
    assert [row["ndcg_gap"] for row in rows] == pytest.approx([best - row["ndcg"] for row in rows])
    assert max(row["ndcg_gap_high"] - row["ndcg_gap_low"] for row in rows[:2]) < width / 2


class Knowing:
    """Predicts `sign` times the test ratings, and so has the best or the worst possible lists."""

    def __init__(self, test, sign=1):
        self.known, self.sign = test.to_frame().drop("time"), sign

    def fit(self, X, y):
        pass

    def predict(self, X):
        found = X.join(self.known, ["user", "item"], "left", maintain_order="left")
        return self.sign * found["rating"].fill_null(0) - 10


@pytest.mark.parametrize(
    ("signs", "expected"),
    [
        ((1, -1), r"highest nDCG@10 .* 1\.0000 .*lead is real: Knowing 2 .*which is \S+ behind"),
        ((1, 1), r"lead over Knowing 2 may be chance"),
        ((-1,), r"reaches nDCG@10 0\.0000 .*Popularity reaches \S+ and so beats every model"),
    ],
)
def test_the_verdict_on_lists(ratings, signs, expected):
    test = ratings.split()[1]
    n_users = test.to_frame().filter(pl.col("rating") >= 4)["user"].n_unique()
    evaluation = evaluation_of([Knowing(test, sign) for sign in signs], ratings, top=10)
    said = " ".join(verdict.on_lists(evaluation))
    assert re.search(expected, said) and f"lists of {n_users} users" in said


def test_another_model_is_advised_for_lists_only_if_its_lead_is_real(ratings):
    test = ratings.split()[1]

    def advised(sign):
        return verdict.winners(evaluation_of(["bias", Knowing(test, sign)], ratings, top=10))

    assert advised(1) == {"for predictions": "bias", "for lists": "Knowing"}
    assert advised(-1) == {"for both predictions and lists": "bias"}


def test_a_hit_is_named_by_a_rating_that_exists(ratings):
    halves = ratings.to_frame().with_columns(pl.col("rating") - 0.5 * (pl.row_index() % 2))
    evaluation = evaluation_of("mean", ft.read_ratings(halves), top=3)
    assert evaluation.procedure.liked == 3.875
    assert readable.of_lists(evaluation, 3).caption.count("a test rating of 4 or more.")


def test_models_share_one_ranker_and_get_the_lists_that_they_would_alone(ratings, monkeypatch):
    specs, sizes, learn = ["mean", "bias", "item-knn"], [], ft.Blend.learn

    def recording(self, data):
        sizes.append(len(data.interactions))
        return learn(self, data)

    monkeypatch.setattr(ft.Blend, "learn", recording)
    together = ft.evaluate(specs, ratings, top=10)["ndcg"][:3].to_list()
    assert sum(size > REHEARSED for size in sizes) == 1
    assert together == [ft.evaluate(spec, ratings, top=10)["ndcg"][0] for spec in specs]

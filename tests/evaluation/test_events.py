"""Rankers, and events with and without ratings."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

import foretaste as ft
from foretaste.models.catalog import RANKERS


@pytest.fixture(scope="module")
def views(ratings):
    """Each rated pair, and a second, later view of every third."""
    frame = ratings.to_frame().drop("rating")
    return pl.concat([frame, frame.gather_every(3).with_columns(pl.col("time") + 60)])


@pytest.fixture
def spy():
    """An own ranker that lists by popularity, its training tables, and which had times."""
    seen, timed = [], []

    class Counts(ft.FittedRanker):
        def __init__(self, counts):
            self.counts = counts

        def scores(self, people):
            return np.tile(self.counts, (len(people.rows), 1))

    @dataclass(kw_only=True, eq=False, repr=False)
    class Spy(ft.Ranker):
        sign: int = 1

        def fit(self, events, **tables):
            seen.append(ft.read_events(events).to_frame())
            return super().fit(events, **tables)

        def learn(self, data):
            timed.append(data.interactions.times is not None)
            return Counts(
                self.sign * (data.item_counts - np.linspace(0, 0.5, len(data.item_counts)))
            )

    return Spy, seen, timed


def test_events_alone_compare_the_rankers(views):
    table = ft.evaluate(None, events=views)
    assert table["model"].to_list() == [*RANKERS, "popularity"] and "rmse" not in table
    assert table["ndcg"].max() > table["ndcg"][-1] > 0


def test_a_ranker_reads_a_source_without_ratings_as_events(views):
    ways = {"ratings": views}, {"events": views}, {"ratings": ft.read_events(views)}
    assert len({ft.evaluate("pure-svd", **way)["ndcg"][0] for way in ways}) == 1


def test_an_own_ranker_that_lists_by_popularity_equals_the_baseline(views, spy):
    own, baseline = ft.evaluate(spy[0](), events=views, top=5).drop("^.*_seconds$").rows()
    assert own[0] == "Spy" and own[1:] == baseline[1:]


def test_an_own_ranker_can_be_tuned(views, spy):
    tuned = ft.tune(spy[0](sign=-1), events=views, space={"sign": [-1, 1]})
    assert tuned.model.sign == 1 and len(spy[1][-1]) == len(views)
    with pytest.raises(ft.ForetasteError, match=r"no built-in ranges.*sign"):
        ft.tune(spy[0](), events=views)


def test_an_own_model_is_judged_beside_a_ranker(ratings):
    class Three(ft.Scorer):
        def score(self, users, items):
            return np.full(len(users), 3.0)

    class Constant(ft.Model):
        def learn(self, data):
            return Three()

    table, test = ft.evaluate([Constant(), "pure-svd"], ratings), ratings.split()[1].to_frame()
    assert table["mae"].to_list() == [pytest.approx((test["rating"] - 3).abs().mean()), None, None]
    assert table["ndcg"].min() > 0


@pytest.mark.filterwarnings("ignore:This split by time", "ignore:.*before their user")
@pytest.mark.parametrize("how", ["random", "folds", "given", "time"])
def test_no_event_gives_away_a_test_pair_or_the_future(ratings, views, spy, how):
    extra = views.with_columns(pl.col("item") + " extra")
    options, test = {
        "random": ({}, ratings.split()[1]),
        "folds": ({"folds": 2}, ratings.folds(2)[0][1]),
        "given": ({"test": ratings.split()[1]}, ratings.split()[1]),
        "time": ({"split": "time"}, ratings.split("time")[1]),
    }[how]
    data = ratings.split()[0] if how == "given" else ratings
    ft.evaluate(spy[0](), data, events=pl.concat([views, extra]), **options)
    trained = spy[1][0]
    assert trained.join(test.to_frame(), ["user", "item"]).is_empty()
    n_extra = trained["item"].str.ends_with(" extra").sum()
    if how == "time":
        assert trained["time"].max() < test.times.min() and 0 < n_extra < len(extra)
    else:
        assert n_extra == len(extra)


@pytest.mark.parametrize(("split", "told"), [("random", False), ("user", False), ("last", True)])
def test_rankers_know_times_only_if_the_test_is_later(ratings, views, spy, split, told):
    extra = views.with_columns(pl.col("item") + " extra")
    ft.evaluate([spy[0](), "mean"], ratings, events=extra, split=split, ranker=spy[0]())
    assert spy[2][-2:] == [told, told]
    ft.tune(spy[0](), ratings, split=split, space={"sign": [1]})
    assert spy[2][-3:] == [told, told, True]  # in validation, in the test and in the last fit


def test_judging_lists_takes_no_times_from_the_predictions(ratings):
    model, asked = "bayes:factors=8,iterations=5", {"test_times": True}
    with_lists = ft.evaluate(model, ratings, top=3, ranker="popular", **asked)
    assert with_lists["rmse"][0] == ft.evaluate(model, ratings, **asked)["rmse"][0]


@pytest.mark.filterwarnings("error")
def test_a_given_test_set_that_is_not_later_is_pointed_out(ratings):
    train, test = ratings.split()
    with pytest.warns(ft.ForetasteWarning, match="before their user's last.* time=False"):
        ft.evaluate("popular", train, test=test)
    train, test = ratings.split("last")
    ft.evaluate("popular", train, test=test)


def test_a_repeat_in_given_test_events_stays_in_training_and_is_no_hit(spy):
    def events(*pairs):
        return pl.DataFrame([*map(tuple, pairs)], ["user", "item"], orient="row")

    with pytest.warns(ft.ForetasteWarning, match="1 test event"):
        table = ft.evaluate(spy[0](), events=events("Aa", "Ba", "Bb"), test=events("Aa", "Ab"))
    assert table["recall"][0] == table["mrr"][0] == 1 and len(spy[1][0]) == 3


def test_weighted_ratings_compare_the_models_that_take_weights():
    frame = ft.datasets.example().to_frame().with_columns(w=1 + pl.row_index() % 2)
    names = ft.evaluate(None, ft.read_ratings(frame, weight="w"))["model"].to_list()
    assert {"bias", "factors"} <= set(names) and "item-knn" not in names


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("bias", {}, "bias learns from ratings"),
        ("pure-svd", {"liked": 4}, "liked= needs ratings"),
        ("pure-svd", {"by": "rating"}, "by= needs ratings"),
        ("pure-svd", {"events": None}, "nothing to evaluate on"),
    ],
)
def test_bad_requests_are_refused(views, model, options, message):
    with pytest.raises(ft.ForetasteError, match=message):
        ft.evaluate(model, **{"events": views} | options)

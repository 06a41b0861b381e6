import re
import time

import numba
import numpy as np
import polars as pl
import pytest

import foretaste as ft
from benchmarks.evaluating import surprise_table
from foretaste.evaluation import verdict
from foretaste.evaluation.entrants import DEFAULT_MODELS
from foretaste.evaluation.runs import timed
from tests.evaluation.conftest import evaluation_of


def pairs(ratings):
    return set(ratings.to_frame().select("user", "item").rows())


def figures(table):
    return table.drop("^.*_seconds$").rows()


def test_the_default_comparison_climbs_the_ladder(ratings):
    table = ft.evaluate(None, ratings)
    rmse = dict(table.select("model", "rmse").rows())
    assert list(rmse) == list(DEFAULT_MODELS)
    assert rmse["factors"] < rmse["bias"] < rmse["mean"]
    assert (table["rmse_low"] < table["rmse"]).all() and (table["mae"] < table["mae_high"]).all()
    assert table["gap"].to_list() == pytest.approx(table["rmse"] - table["rmse"].min())
    assert table["fit_seconds"].min() > 0 < table["predict_seconds"].min()


def test_models_passed_in_stay_as_they_were(ratings):
    fresh, fitted = ft.ItemKNN(k=5), ft.Bias().fit(ft.datasets.example())
    ft.evaluate([fresh, fitted], ratings)
    assert not hasattr(fresh, "mean_")
    assert len(fitted.users_) == 12


def test_a_spec_and_a_frame_give_what_a_model_and_ratings_do(ratings):
    shuffled = ratings.to_frame().sample(fraction=1, shuffle=True, seed=0)
    expected = figures(ft.evaluate([ft.ItemKNN(k=5)], ratings, seed=3))
    assert figures(ft.evaluate("item-knn:k=5", shuffled, seed=3)) == expected
    assert figures(ft.evaluate("item-knn:k=5", ratings, seed=4)) != expected


@pytest.mark.filterwarnings("ignore:This split by time")
@pytest.mark.parametrize(
    "how", [{"split": "user", "test_size": 0.3}, {"split": "last", "n": 2}, {"split": "time"}]
)
def test_models_see_only_the_training_part(ratings, fits, how):
    ft.evaluate("bias", ratings, seed=2, **how)
    options = {name: value for name, value in how.items() if name != "split"}
    assert fits == [pairs(ratings.split(how["split"], seed=2, **options)[0])]


def test_folds_pool_the_errors_of_every_rating(ratings, fits):
    rmse = ft.evaluate("bias", ratings, folds=3)["rmse"][0]
    assert fits == [pairs(train) for train, _ in ratings.folds(3)]
    squares = [len(b) * ft.evaluate("bias", a, test=b)["rmse"][0] ** 2 for a, b in ratings.folds(3)]
    assert rmse == pytest.approx(np.sqrt(sum(squares) / len(ratings)))


def test_a_row_for_each_fold_is_what_that_fold_gives_alone(ratings):
    table = ft.evaluate(["mean", "bias"], ratings, folds=2, per_fold=True, top=5, by="rating")
    assert table.columns[:2] == ["model", "fold"] and table["fold"].to_list() == [1] * 3 + [2] * 3
    for number, (train, test) in enumerate(ratings.folds(2), 1):
        alone = ft.evaluate(["mean", "bias"], train, test=test, top=5, by="rating")
        assert figures(table.filter(fold=number).drop("fold")) == figures(alone)
    pooled = ft.evaluate("bias", ratings, folds=2, top=5, by="rating")
    assert pooled["ndcg"][0] == pytest.approx(table.filter(model="bias")["ndcg"].mean())


def test_one_folder_gives_both_tables_of_attributes(ratings, tmp_path):
    for side, ids in ("item", ratings.items), ("user", ratings.users):
        table = ids.series(side).to_frame().with_columns(group=pl.row_index() % 3)
        table.write_csv(tmp_path / f"{side}s.csv")
    model = ft.BayesianFactors(factors=8, iterations=10)
    files = {side: tmp_path / f"{side}.csv" for side in ("items", "users")}
    from_folder = ft.evaluate(model, ratings, items=tmp_path, users=tmp_path)
    assert figures(from_folder) == figures(ft.evaluate(model, ratings, **files))
    assert from_folder["rmse"][0] != ft.evaluate(model, ratings)["rmse"][0]


@pytest.mark.filterwarnings("error")
def test_a_split_by_time_says_when_it_leaves_few_known_users():
    def visits(time_of):
        rows = [(u, i, 1 + (u + i) % 5, time_of(u, i)) for u in range(50) for i in range(20)]
        return pl.DataFrame(rows, ["user", "item", "rating", "time"], orient="row")

    one_after_another = visits(lambda user, item: 10**9 + 20 * user + item)
    expected = "1 known user among 6 in the test, and 91% .* Try split='last'"
    with pytest.warns(ft.ForetasteWarning, match=expected):
        ft.evaluate("bias", one_after_another, split="time", test_size=0.11)
    ft.evaluate("bias", visits(lambda user, item: 10**9 + 50 * item + user), split="time")


def test_pairs_of_a_given_test_set_are_not_learned_from(ratings):
    train, test = ratings.split()
    with pytest.warns(ft.ForetasteWarning, match="600 test pairs were also in the training"):
        table = ft.evaluate("item-knn", ratings, test=test)
    assert figures(table) == figures(ft.evaluate("item-knn", train, test=test))


def test_unknown_ids_are_counted_and_kept_in_the_error():
    train = [(1, 1, 1), (1, 2, 5), (2, 1, 3)]
    test = [("2", "2", 3), ("new", "1", 5), ("2", "other", 3), ("new", "other", 3)]
    assert ft.evaluate("mean", train, test=test).select("rmse", "fallback_share").row(0) == (
        1,
        0.75,
    )


def test_a_test_set_of_only_new_users_is_pointed_out(ratings):
    test = ratings.to_frame().with_columns(pl.col("user") + " junior")
    with pytest.warns(ft.ForetasteWarning, match="No test user"):
        assert ft.evaluate("bias", ratings, test=test)["fallback_share"][0] == 1


def test_a_test_set_may_hold_only_top_ratings(ratings):
    train, test = ratings.split()
    tops = test.to_frame().filter(pl.col("rating") == 5)
    mean = train.to_frame()["rating"].mean()
    assert ft.evaluate("mean", train, test=tops)["mae"][0] == pytest.approx(5 - mean)


@pytest.mark.parametrize(
    "change", [pl.col("rating") * 2, pl.when(pl.row_index() == 7).then(99).otherwise("rating")]
)
def test_test_ratings_on_another_scale_or_with_a_marker_are_refused(ratings, change):
    train, test = ratings.split()
    with pytest.raises(ft.ForetasteError, match=r"test ratings hold (10|99)\."):
        ft.evaluate("mean", train, test=test.to_frame().with_columns(rating=change))


@pytest.mark.parametrize("told", [False, True])
def test_test_times_are_hidden_unless_asked_for(ratings, monkeypatch, told):
    from foretaste.fitted.factor_scorer import FactorScorer

    asked, score = [], FactorScorer.score_at

    def recording(self, users, items, times=None):
        asked.append(times)
        return score(self, users, items, times)

    monkeypatch.setattr(FactorScorer, "score_at", recording)
    ft.evaluate("bias", ratings, test_times=told)
    assert np.array_equal(asked[-1], ratings.split()[1].times if told else None)


def test_interval_coverage_counts_the_ratings_between_low_and_high(ratings, monkeypatch):
    monkeypatch.setattr("foretaste.evaluation.runs.DISTRIBUTIONS_AT_ONCE", 250)
    model, (train, test) = ft.BayesianFactors(factors=8, iterations=20), ratings.split()
    comparison = evaluation_of([model, "bias"], ratings, calibrate=True)
    model.fit(train)
    for level in 0.5, 0.9:
        ends = model.predict_frame(test.to_frame().drop("time"), level=level)
        inside = test.to_frame()["rating"].is_between(ends["low"], ends["high"]).mean()
        chances = model.distribution(ends).join(ends, ["user", "item"])
        expected = chances.filter(pl.col("rating").is_between("low", "high"))["probability"].sum()
        assert comparison.coverage(0)[level] == pytest.approx((inside, expected / len(test)))
    assert comparison.table["interval_coverage"].to_list() == [pytest.approx(inside), None]


def test_times_leave_out_compilation():
    @numba.njit
    def never_compiled(n):
        return np.arange(n).sum()

    started = time.perf_counter()
    result, seconds = timed(lambda: never_compiled(4))
    assert result == 6
    assert 0 < seconds < (time.perf_counter() - started) / 2


@pytest.mark.parametrize(
    ("models", "expected"),
    [
        (["mean", "bias"], r"bias has the lowest.*lead is real: mean is.*% below mean"),
        (["bias", "bias:solver=gd", "mean"], r"lead over bias\S* may be chance"),
        (["mean"], r"^mean has an RMSE of \S+ \(95% interval \S+ to \S+\)\.$"),
    ],
)
def test_the_verdict_says_whether_the_lead_is_real(ratings, models, expected):
    assert re.search(expected, " ".join(verdict.on_ratings(evaluation_of(models, ratings))))


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([], {}, "no models"),
        (ft.Bias, {}, "an instance such as Bias"),
        ("bias", {"test": [("nobody", "nothing", 3)]}, "No id of the test ratings"),
        ("bias", {"test": ft.datasets.example()}, "nothing to learn from"),
        ("bias", {"test": [("A", "a", 3)], "folds": 3}, "Give only one"),
        ("bias", {"split": "user", "folds": 3}, "Give only one"),
        ("bias", {"split": "last", "test_size": 0.5}, "does not apply"),
        ("bias", {"folds": 1}, "folds must be"),
        ("bias", {"top": 0}, "top must be"),
        ("bias", {"top": []}, "top must be"),
        ("bias", {"top": [5, 2.5]}, "top must be"),
        ("bias", {"by": "rating"}, "Give their length"),
        ("bias", {"top": 3, "by": "luck"}, "by must be"),
        ("bias", {"per_fold": True}, "needs a number of folds"),
        ("bias", {"liked": 4}, "Give their length"),
        ("bias", {"top": 3, "liked": 6}, "no list can have a hit"),
        ("bias", {"test_times": True}, "needs times"),
        ("bias", {"items": pl.DataFrame({"item": ["zz"], "title": ["Z"]})}, "table of items"),
    ],
)
def test_bad_requests_are_refused(models, options, message):
    with pytest.raises(ft.ForetasteError, match=message):
        ft.evaluate(models, ft.datasets.example(), **options)


@pytest.mark.parametrize("name", ["BaselineOnly", "KNNBasic", "KNNWithMeans", "KNNBaseline", "SVD"])
def test_the_documented_settings_reproduce_surprises_table(real_data, name):
    spec, published = surprise_table()[name]
    table = ft.evaluate(spec, real_data / "files" / "ml-100k" / "u.data", folds=5)
    assert table["rmse"][0] == pytest.approx(published, abs=0.005)

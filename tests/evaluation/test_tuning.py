import sys
from itertools import count

import optuna
import polars as pl
import pytest
from optuna.samplers import RandomSampler

import foretaste as ft
from foretaste.evaluation import tuning
from foretaste.evaluation.spaces import BUILT_IN, TrialSettings, space_for
from foretaste.models.catalog import from_spec


def tried(tuned, setting):
    return [from_spec(spec).get_params()[setting] for spec in tuned.trials["model"]]


def test_a_search_improves_plain_neighbours_and_refits_on_everything(ratings, capfd):
    start = ft.UserKNN()
    tuned = ft.tune(start, ratings, trials=12)
    model, trials = tuned
    assert trials["model"].n_unique() == 12 and trials["model"][0] == "user-knn"
    assert model.spec == trials.sort("rmse")["model"][0] == trials.filter("winner")["model"].item()
    assert tuned.test["rmse"][1] < tuned.test["rmse"][0]
    assert trials["test_rmse"].drop_nulls().to_list() == tuned.test["rmse"].to_list()
    assert tuned.test["rmse"][1] == ft.evaluate(model, ratings)["rmse"][0]
    assert model.fitted.counts[0].sum() == len(ratings)
    assert not hasattr(start, "mean_")
    assert capfd.readouterr() == ("", "")


def test_the_test_part_has_no_say_in_the_search(ratings):
    train, test = ratings.split()
    reversed_test = test.to_frame().with_columns(rating=pl.col("rating").reverse())
    first, second = (ft.tune("item-knn", train, test=t, trials=6) for t in (test, reversed_test))
    assert first.trials.select("model", "rmse").equals(second.trials.select("model", "rmse"))
    assert first.test["rmse"][0] < second.test["rmse"][0]


@pytest.mark.parametrize("spec", ["bias", "svd", "factors:factors=8,biases=false", "item-knn"])
def test_a_trial_measures_what_an_ordinary_fit_would(ratings, spec):
    trials = ft.tune(spec, ratings, trials=3).trials
    expected = ft.evaluate(trials["model"], ratings.split()[0])["rmse"]
    assert trials["rmse"].to_list() == pytest.approx(expected.to_list())


@pytest.mark.parametrize(
    ("spec", "metric", "options"),
    [
        ("bias", "mae", {}),
        ("bayes:iterations=5", "log_loss", {}),
        ("bias", "recall", {"top": 5, "liked": 5, "by": "rating"}),
        ("pure-svd", None, {"top": 10}),
    ],
)
def test_a_trial_measures_the_metric_asked_for(ratings, spec, metric, options):
    space = {"factors": [4, 8]} if spec != "bias" else None
    tuned = ft.tune(spec, ratings, metric=metric, space=space, trials=2, **options)
    metric, trials = metric or "ndcg", tuned.trials
    expected = ft.evaluate(trials["model"], ratings.split()[0], **options)[metric][:2]
    assert trials[metric].to_list() == pytest.approx(expected.to_list())
    assert trials[f"test_{metric}"][0] == tuned.test[metric][0]


@pytest.mark.parametrize("name", [*BUILT_IN, "factors:nonnegative=true"])
def test_every_built_in_range_holds_valid_settings(name):
    start, study = from_spec(name), optuna.create_study(sampler=RandomSampler(0))
    choose, specs = space_for(start, None), set()
    for _ in range(10):
        choose(drawn := TrialSettings(study.ask(), start, set(), 1.0))
        specs.add(start.with_settings(**drawn.settings).spec)
    assert len(specs) > 1


def test_ratings_are_indexed_as_often_for_many_trials_as_for_few(ratings, monkeypatch):
    from foretaste.models import training

    calls, moments = [], training.moments
    monkeypatch.setattr(training, "moments", lambda *args: calls.append(1) or moments(*args))

    def indexings(trials):
        calls.clear()
        ft.tune("bias", ratings, trials=trials, space={"regularization": (500, 900)})
        return len(calls)

    assert indexings(2) == indexings(20)


def test_a_lead_that_may_be_chance_does_not_displace_the_start(ratings):
    tuned = ft.tune("bias", ratings, trials=30)
    assert tuned.trials["rmse"].min() < tuned.trials["rmse"][0]
    assert tuned.model.spec == "bias" and len(tuned.test) == 1


def test_given_settings_stay_fixed_even_at_their_default(ratings):
    tuned = ft.tune("item-knn:k=40,centering=mean", ratings, trials=6)
    assert set(tried(tuned, "k")) == {40} and set(tried(tuned, "centering")) == {"mean"}


def test_an_own_range_is_continuous_where_the_setting_is(ratings):
    values = tried(
        ft.tune("bias", ratings, space={"regularization": (0, 1)}, trials=6), "regularization"
    )
    assert values[0] == "auto" and len(values) == 6 and all(0 < v < 1 for v in values[1:])


def test_a_small_space_is_tried_once_and_the_search_ends(ratings):
    tuned = ft.tune("item-knn", ratings, space={"k": (2, 4), "centering": ["none", "mean"]})
    assert sorted(tried(tuned, "k")) == [2, 2, 3, 3, 4, 4, 40]


def test_a_trial_that_diverges_is_recorded_and_loses(ratings):
    model = ft.LatentFactors(factors=8, solver="sgd", regularization=5, iterations=5)
    trials = ft.tune(model, ratings, space={"learning_rate": [0.01, 50.0]}).trials
    assert trials.filter(pl.col("rmse").is_null())["model"].item().endswith("learning_rate=50.0")


def test_no_trial_starts_after_the_time_is_up(ratings, monkeypatch):
    ticks = count()
    monkeypatch.setattr(tuning, "monotonic", lambda: next(ticks))
    assert tuning.DEFAULT_TRIALS < len(ft.tune("bias", ratings, seconds=170).trials) < 170
    assert len(ft.tune("bias", ratings, seconds=0.5).trials) == 1
    assert len(ft.tune("bias", ratings, seconds=1e6, trials=4).trials) == 4


@pytest.mark.filterwarnings("ignore:This split by time")
def test_a_split_by_time_is_validated_by_time(ratings):
    trials = ft.tune("bias", ratings, split="time", trials=1).trials
    expected = ft.evaluate("bias", ratings.split("time")[0], split="time")["rmse"][0]
    assert trials["rmse"][0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("mean", {}, "no settings to tune"),
        ("bias", {"metric": "novelty"}, "metric must be"),
        ("bias", {"metric": "log_loss"}, "has no log loss"),
        ("pure-svd", {"metric": "rmse"}, "is a ranker"),
        ("bias", {"trials": 0}, "trials must be"),
        ("bias", {"seconds": -1}, "seconds must be"),
        ("bias", {"space": {"k": [1]}}, "no setting 'k'"),
        ("item-knn", {"space": {"k": (9, 3)}}, "a range as"),
        ("item-knn", {"space": {"k": (1.5, 9)}}, "whole number"),
        ("item-knn", {"space": {"centering": "mean"}}, "a list of choices"),
        ("item-knn", {"space": {"centering": ["mean", "median"]}}, "'median'"),
    ],
)
def test_bad_requests_are_refused(ratings, model, options, message):
    with pytest.raises(ft.ForetasteError, match=message):
        ft.tune(model, ratings, **options)


def test_without_optuna_the_message_says_how_to_get_it(ratings, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(ft.ForetasteError, match=r"pip install '\.\[tune\]'"):
        ft.tune("bias", ratings)

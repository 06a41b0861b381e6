"""Someone's own model. It is also among the `SPECS`, so the shared tests run on it."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import foretaste as ft
from tests.models.own import DampedMeans, Offsets, Together


def test_it_is_evaluated_beside_the_others(train):
    table = ft.evaluate([DampedMeans(), "mean", Together()], train, top=5)
    rmse = dict(table["model", "rmse"].rows())
    assert rmse["damped-means"] < rmse["mean"] and table["ndcg"].min() > 0


class Plain(ft.Model):
    def learn(self, data):
        scorer = DampedMeans().learn(data)
        return Offsets(scorer.users, scorer.items)


def test_a_scorer_that_only_scores_is_refitted_for_every_change(train, reloaded):
    table, user = train.to_frame(), train.users.values[0]
    own, rest = table.filter(user=user), table.filter(pl.col("user") != user)
    whole, without = reloaded(Plain().fit(table)), Plain().fit(rest)
    assert without.update(own).predict_frame(table).equals(whole.predict_frame(table))
    assert whole.forget(users=user).predict_frame(rest).equals(without.predict_frame(rest))
    newcomer = without.for_user(dict(own["item", "rating"].rows()))
    assert newcomer.predict(whole.items_) == pytest.approx(whole.predict(user, whole.items_))
    with pytest.raises(ft.ForetasteError, match="saved without them"):
        reloaded(whole, ratings=False).for_user({whole.items_[0]: 5})


def test_a_program_without_the_class_is_told_so(train, tmp_path):
    DampedMeans().fit(train, ranker=None).save(tmp_path / "own.ft")
    command = sys.executable, "-m", "foretaste", "inspect", tmp_path / "own.ft"
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2 and "Import its class first" in " ".join(result.stderr.split())


def test_mistakes_are_named(train, tmp_path):
    class Bare(ft.Model):
        def learn(self, data):
            return np.zeros(3)

    class Unsavable(ft.Model):
        def learn(self, data):
            scorer = Offsets(*(np.zeros(n + 1) for n in data.shape))
            scorer.notes = {"a": object()}
            return scorer

    with pytest.raises(ft.ForetasteError, match="must be a Scorer"):
        Bare().fit(train)
    with pytest.raises(ft.ForetasteError, match=r"Offsets\.notes cannot be saved"):
        Unsavable().fit(train, ranker=None).save(tmp_path / "own.ft")

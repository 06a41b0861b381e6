"""Every query under a likelihood, with and without a link."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom, norm

import foretaste as ft
from foretaste.fitted.likelihood import Likelihood, Normal
from foretaste.fitted.scorer import Term
from foretaste.fitted.sql import Sql
from foretaste.kernels.noise import NO_NOISE
from tests.models.cases import every_pair, pair_table


@dataclass
class Binomial(Likelihood):
    """A rating is 1 + Binomial(4, p), and an item's own slope takes the score to p."""

    slopes: np.ndarray
    is_identity, levels = False, np.arange(1.0, 6)

    def chances(self, scores, slopes):
        return (1 + scores * slopes / (1 + abs(scores * slopes))) / 2

    def mean(self, users, items, scores):
        return 1 + 4 * self.chances(scores, self.slopes[items])

    def mean_ceiling(self, users, scores):
        return 1 + 4 * self.chances(
            scores, np.where(scores > 0, self.slopes.max(), self.slopes.min())
        )

    def at_least(self, users, items, scores, rating):
        return binom.sf(np.ceil(rating) - 2, 4, self.chances(scores, self.slopes[items]))

    def interval(self, users, items, scores, coverage):
        return 1 + np.array(binom.interval(coverage, 4, self.chances(scores, self.slopes[items])))

    def sql(self):
        scaled = "p.score * i.slope"
        return Sql(f"3 + 2 * {scaled} / (1 + ABS({scaled}))", ({}, {"slope": self.slopes}))


@dataclass
class Latent(ft.Scorer):
    users: np.ndarray
    items: np.ndarray
    slopes: np.ndarray

    def score(self, users, items):
        return 0.1 + self.users[users] + self.items[items]

    def terms(self, user, item, history):
        biases = (
            Term("user_bias", self.users[user], 0, user),
            Term("item_bias", self.items[item], 1, item),
        )
        return [Term("mean", 0.1), *biases]

    @property
    def likelihood(self):
        return Binomial(self.slopes)


class Linked(ft.Model):
    def learn(self, data):
        random = np.random.default_rng(0)
        users, items = (random.standard_normal(n + 1) for n in data.shape)
        return Latent(users, items, np.exp(2 * random.standard_normal(len(items))))


@pytest.fixture(scope="module")
def linked(train):
    return Linked().fit(train, ranker="pure-svd")


@pytest.fixture(scope="module")
def pairs(linked):
    return pair_table(*every_pair(linked))


def test_the_prediction_is_the_mean_of_the_distribution(linked, pairs):
    table, some = linked.distribution(pairs[::50]), pairs[::50]
    assert table.columns == ["user", "item", "rating", "probability"]
    assert table["user", "item"][::5].equals(some) and table["rating"][:5].to_list() == [
        1,
        2,
        3,
        4,
        5,
    ]
    chances = table["probability"].to_numpy().reshape(-1, 5)
    assert_allclose(chances.sum(axis=1), 1)
    assert_allclose(chances @ np.arange(1, 6), linked.predict(*some))
    assert_allclose(chances[:, 3:].sum(axis=1), linked.probability(*some, at_least=3.5))
    assert [linked.predict(*pair) for pair in some.rows()] == linked.predict(*some).tolist()


def test_lists_by_rating_are_exact_though_the_link_reorders(linked, pairs, train):
    table = linked.predict_frame(pairs.join(train.to_frame(), on=["user", "item"], how="anti"))
    best = (
        table.sort("user", "prediction", descending=[False, True])
        .group_by("user", maintain_order=True)
        .head(2)
    )
    found = linked.recommend(n=2, by="rating")
    assert found["user", "item"].equals(best["user", "item"])
    assert_allclose(found["score"], best["prediction"])


def test_an_explanation_sums_to_the_prediction_and_keeps_its_proportions(linked):
    scorer = linked.fitted.scorer
    for row in range(5):
        user, item = linked.users_[row], linked.items_[row]
        parts = dict(linked.explain(user, item)["term", "contribution"].rows())
        assert sum(parts.values()) == pytest.approx(linked.predict(user, item))
        assert parts["user_bias"] / parts["item_bias"] == pytest.approx(
            scorer.users[row] / scorer.items[row]
        )


def test_the_sql_applies_the_link(linked, pairs, tmp_path):
    linked.export(tmp_path)
    some = pl.concat([pairs[::97], pair_table(["nobody"], ["nothing"])])
    tables = {file.stem: pl.read_parquet(file) for file in tmp_path.glob("*.parquet")}
    with closing(sqlite3.connect(":memory:")) as database:
        for name, table in (tables | {"pairs": some}).items():
            table.to_pandas(use_pyarrow_extension_array=True).to_sql(name, database, index=False)
        found = sorted(database.execute((tmp_path / "predict.sql").read_text()))
    expected = sorted(linked.predict_frame(some)[:, :3].rows())
    assert found == [(user, item, pytest.approx(value)) for user, item, value in expected]


def test_a_newcomer_has_a_distribution(fitted):
    model = fitted("bayes")
    liked, item = model.items_[:2]
    fan, critic = (model.for_user({liked: rating}) for rating in (5, 1))
    table = fan.distribution(item)
    assert table["user", "item"].unique().rows() == [("new", item)]
    assert table["probability"].sum() == pytest.approx(1)
    high = table.filter(pl.col("rating") >= 4)["probability"].sum()
    assert high == pytest.approx(fan.probability(item, at_least=4), abs=1e-6)
    assert high > critic.probability(item, at_least=4)


def test_a_normal_rating_is_rounded_to_the_nearest_level():
    likelihood, rows = (
        Normal(NO_NOISE._replace(spread=0.8), np.array([1.0, 2, 4])),
        np.zeros(1, np.int32),
    )
    expected = np.diff(norm.cdf([-np.inf, 1.5, 3, np.inf], 2.2, 0.8))
    assert_allclose(likelihood.distribution(rows, rows, np.array([2.2])), [expected])
    assert_allclose(
        likelihood.interval(rows, rows, np.array([2.2]), 0.9).ravel(), norm.interval(0.9, 2.2, 0.8)
    )


def test_a_model_without_one_has_no_distribution(fitted):
    with pytest.raises(ft.ForetasteError, match="no uncertainty"):
        fitted("bias").distribution([("a", "b")])

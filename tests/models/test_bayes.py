"""The sampler against data drawn from its own model, and what only this model does."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import foretaste as ft
from foretaste.kernels.csr import CSR
from foretaste.models.bayes.row_chain import RowChain, _wishart_root
from foretaste.models.bayes.strangers import HALF_TRUSTED, stranger_shifts
from tests.models.cases import every_pair, rmse

NOISE, DAY = 0.5, 86_400


def drawn_from_the_model(seed, users=400, items=200, density=0.25):
    random = np.random.default_rng(seed)
    truth = random.normal(0, 0.6, (users, 4)) @ random.normal(0, 0.6, (4, items))
    truth += random.normal(0, 0.4, (users, 1)) + random.normal(0, 0.4, items)
    user, item = (random.random(truth.shape) < density).nonzero()
    rating = truth[user, item] + random.normal(0, NOISE, len(user))
    return pl.DataFrame({"user": user, "item": item, "rating": rating})


@pytest.fixture(scope="module")
def drawn():
    train, test = ft.read_ratings(drawn_from_the_model(0), scale=(-20, 20)).split(test_size=0.25)
    return ft.BayesianFactors(factors=7, iterations=150).fit(train), test.to_frame()


def test_it_recovers_the_noise_level(drawn):
    assert drawn[0].fitted.learned["noise"] == pytest.approx(NOISE, rel=0.04)


@pytest.mark.parametrize("level", [0.5, 0.8, 0.9, 0.99])
def test_intervals_are_calibrated(drawn, level):
    model, test = drawn
    table = model.predict_frame(test, level=level)
    assert test["rating"].is_between(table["low"], table["high"]).mean() == pytest.approx(
        level, abs=0.025
    )


def test_probabilities_are_calibrated(drawn):
    model, test = drawn
    chances = model.probability(test["user"], test["item"], at_least=0.3)
    happened = test["rating"].to_numpy() >= 0.3
    for part in np.array_split(np.argsort(chances), 5):
        assert happened[part].mean() == pytest.approx(chances[part].mean(), abs=0.04)


def test_an_unknown_id_widens_the_interval(drawn):
    table = drawn[0].predict_frame([(1, 1), (-5, 1), (-5, -5)])
    assert (np.diff(table["high"] - table["low"]) > 0.1).all()


def test_chances_of_stars_fall_from_one_to_nothing(fitted):
    model = fitted("bayes")
    pair = model.users_[0], model.items_[0]
    chances = [model.probability(*pair, at_least=stars) for stars in (1, 2, 3, 3.5, 4, 5, 6)]
    assert (chances[0], chances[-1]) == (1, 0) and chances == sorted(chances, reverse=True)
    assert chances[3] == chances[4]  # no rating lies between 3 and 4


@pytest.mark.parametrize("overshoot", [0, 0.7])
@pytest.mark.parametrize("n_ratings", [2, 12])  # the dual form, and the primal
def test_a_rows_draws_match_the_exact_gaussian(n_ratings, overshoot):
    random, copies, size, precision = np.random.default_rng(0), 20_000, 4, 2.0
    values, seeds = random.normal(size=n_ratings).astype("f4"), np.random.SeedSequence(0).spawn(2)
    partners = np.tile(np.arange(n_ratings, dtype="u4"), copies)
    rows = CSR(np.arange(copies + 1) * n_ratings, partners, np.tile(values, copies))
    own = RowChain(rows, np.ones((copies, 1), "f4"), None, size, seeds[0])
    unused = CSR(np.zeros(n_ratings + 1, int), partners[:0], values[:0])
    other = RowChain(unused, np.ones((n_ratings, 1), "f4"), None, size, seeds[1])
    other.drawn[:, :size] = random.normal(size=(n_ratings, size))
    other.levels = random.uniform(0.5, 2, n_ratings)
    own.root = np.tril(random.normal(0, 0.3, (size, size))) + np.eye(size)
    own._coefficients = random.normal(size=(1, size))
    for _ in range(20):
        own.draw_rows(other, precision, overshoot)

    design = np.column_stack([other.drawn[:, : size - 1], np.ones(n_ratings)])
    prior, weighted = own.root @ own.root.T, design.T * precision * other.weights
    covariance = np.linalg.inv(prior + weighted @ design)
    pull = prior @ own._coefficients[0] + weighted @ (values - other.drawn[:, size - 1])
    assert_allclose(own.means[0, :size], covariance @ pull, atol=1e-4)
    assert_allclose(own.drawn[:, :size].mean(axis=0), covariance @ pull, atol=0.03)
    assert_allclose(np.cov(own.drawn[:, :size].T), covariance, atol=0.04 * covariance.max())


def test_wishart_draws_have_the_right_mean():
    random, scatter = np.random.default_rng(0), np.array([[2, 0.5], [0.5, 1]])
    roots = [_wishart_root(7, scatter, random) for _ in range(4000)]
    mean = np.mean([root @ root.T for root in roots], axis=0)
    assert_allclose(mean, 7 * np.linalg.inv(scatter), rtol=0.06)


def test_a_strangers_shift_is_the_weighted_mean_over_partners():
    random = np.random.default_rng(0)
    own, partners = (random.normal(size=(n, 4)).astype("f4") for n in (1, 6))
    counts, chosen = random.integers(1, 9, 6), np.array([0, 2, 5], "u4")
    scores, weights = partners[:, :-1] @ own[0, :-1] + partners[:, -1], 1 / counts[chosen]
    effective = weights.sum() ** 2 / (weights**2).sum()
    expected = np.average(scores[chosen], weights=weights) - scores.mean()
    found = stranger_shifts(CSR(np.array([0, 3]), chosen, chosen), own, partners, counts)
    assert found == pytest.approx(expected * effective / (effective + HALF_TRUSTED), abs=1e-5)


def test_times_help_on_days_seen_and_change_nothing_else():
    table, random = drawn_from_the_model(1, users=150), np.random.default_rng(1)
    days, moods = random.integers(0, 4, len(table)), random.normal(0, 0.6, (150, 4))
    table = table.with_columns(
        rating=table["rating"] + moods[table["user"], days], time=(19_000 + days) * DAY
    )
    train, test = ft.read_ratings(table, scale=(-20, 20)).split()
    model = ft.BayesianFactors(factors=7, iterations=40).fit(train)
    untimed = model.with_settings().fit(ft.read_ratings(train, time=False))
    assert rmse(model, test) < 0.92 * rmse(untimed, test)
    pairs = every_pair(model)
    assert (model.predict(*pairs) == untimed.predict(*pairs)).all()
    assert (model.predict(*pairs, time="2040-01-01") == untimed.predict(*pairs)).all()


@pytest.mark.parametrize("side", ["item", "user"])
@pytest.mark.parametrize("kind", ["category", "several", "number"])
def test_an_id_known_only_by_its_attributes_is_predicted_from_them(side, kind, reloaded):
    table, ids = drawn_from_the_model(2, users=200), np.arange(200)
    table = table.with_columns(pl.col("rating") + 2.0 * (pl.col(side) % 2))
    cells = {
        "category": np.array(["even", "odd"])[ids % 2],
        "several": [f"{'Drama' if id % 2 else 'Action'}|{'ABC'[id % 3]}" for id in ids],
        "number": 1950 + 40 * (ids % 2) + ids % 7,
    }
    attributes = {f"{side}s": pl.DataFrame({side: ids, "kind": cells[kind]})}
    train = ft.read_ratings(table.filter(pl.col(side) >= 30), scale=(-20, 20))
    test = ft.read_ratings(table.filter(pl.col(side) < 30), scale=(-20, 20))
    plain = ft.BayesianFactors(factors=7, iterations=30).fit(train)
    informed = reloaded(plain.with_settings().fit(train, **attributes))
    assert rmse(informed, test) < 0.8 * rmse(plain, test)
    assert (informed.predict_frame(test)["basis"] == "model").all()


def test_a_newcomers_ratings_explain_all_of_their_factors(fitted):
    model = fitted("bayes")
    guest = model.for_user(dict(zip(model.items_[:6], [5, 1, 4, 2, 5, 3], strict=True)))
    remainder = guest.explain(model.items_[9]).filter(term="remainder")["contribution"]
    assert abs(remainder.item()) < 1e-4


def test_titles_are_labels_and_not_features(fitted, train):
    titles = pl.DataFrame({"item": train.items.values, "title": "The same title"})
    model, pairs = ft.BayesianFactors().fit(train, items=titles), every_pair(fitted("bayes"))
    assert (model.predict(*pairs) == fitted("bayes").predict(*pairs)).all()
    assert model.recommend(model.users_[0])["label"][0] == "The same title"


def test_it_beats_the_best_peer_on_real_ratings(real_data):
    train, test = (real_data / "splits" / "ml-100k-u1" / f"{p}.parquet" for p in ("train", "test"))
    model = ft.BayesianFactors().fit(train)
    assert rmse(model, ft.read_ratings(test, time=False)) <= 0.882

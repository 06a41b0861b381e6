"""Fits of continuous ratings whose truth is known, and what only this model uses."""

import numpy as np
import polars as pl
import pytest

import foretaste as ft
from foretaste.kernels.csr import CSR
from foretaste.models.bayes.cold_start import HALF_TRUSTED, cold_start_offsets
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


def test_a_cold_start_offset_is_the_weighted_mean_over_partners():
    random = np.random.default_rng(0)
    own, partners = (random.normal(size=(n, 4)).astype("f4") for n in (1, 6))
    counts, chosen = random.integers(1, 9, 6), np.array([0, 2, 5], "u4")
    scores, weights = partners[:, :-1] @ own[0, :-1] + partners[:, -1], counts[chosen] ** -0.5
    effective = weights.sum() ** 2 / (weights**2).sum()
    expected = np.average(scores[chosen], weights=weights) - scores.mean()
    found = cold_start_offsets(CSR(np.array([0, 3]), chosen, chosen), own, partners, counts)
    assert found == pytest.approx(expected * effective / (effective + HALF_TRUSTED), abs=1e-5)


def test_times_help_on_days_seen_and_change_nothing_else(monkeypatch):
    monkeypatch.setattr("foretaste.data.interactions.ENTRIES_AT_ONCE", 1000)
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


def test_a_cold_items_guess_yields_to_its_ratings():
    """The attribute is right for the rated items, and wrong for those that come later."""
    table, ids = drawn_from_the_model(3, users=200), np.arange(200)
    is_new = pl.col("item") < 20
    table = table.with_columns(pl.col("rating") + 2.0 * ((pl.col("item") + is_new) % 2))
    items = pl.DataFrame({"item": ids, "kind": np.array(["even", "odd"])[ids % 2]})
    old, new = (ft.read_ratings(table.filter(rows), scale=(-20, 20)) for rows in (~is_new, is_new))
    added, test = new.split(test_size=0.3)
    model = ft.BayesianFactors(factors=7, iterations=40).fit(old, items=items)
    both = ft.read_ratings(pl.concat([old.to_frame(), added.to_frame()]), scale=(-20, 20))
    refit = model.with_settings().fit(both, items=items)
    assert rmse(model, test) > 1.5 and rmse(model.update(added), test) < 1.15 * rmse(refit, test)


def test_a_weight_counts_as_that_many_observations():
    table = drawn_from_the_model(4, users=150, density=0.6).with_row_index()
    test, train = table.filter(pl.col("index") % 5 == 0), table.filter(pl.col("index") % 5 > 0)
    is_junk = pl.col("index") % 2 == 0
    train = train.with_columns(
        rating=pl.when(is_junk).then(pl.col("rating").shuffle(0)).otherwise("rating"),
        trust=pl.when(is_junk).then(0.01).otherwise(1),
    )
    plain, weighted, clean = (
        rmse(ft.BayesianFactors(factors=7, iterations=40).fit(ratings), ft.read_ratings(test))
        for ratings in (train, ft.read_ratings(train, weight="trust"), train.filter(~is_junk))
    )
    assert weighted < 1.04 * clean < 0.95 * plain


def test_events_tell_of_users_without_ratings():
    """Users choose the items of their own kind, and rate those higher."""
    random = np.random.default_rng(0)
    is_alike = np.add.outer(np.arange(200), np.arange(60)) % 2 == 0
    user, item = (random.random(is_alike.shape) < np.where(is_alike, 0.4, 0.1)).nonzero()
    rating = np.rint(2 + 2 * is_alike[user, item] + random.normal(0, 0.6, len(user))).clip(1, 5)
    table = pl.DataFrame({"user": user, "item": item, "rating": rating})
    rated, viewed = table.filter(pl.col("user") >= 20), table.filter(pl.col("user") < 20)
    model = ft.BayesianFactors(iterations=30).fit(rated, events=viewed.drop("rating"))
    assert rmse(model, ft.read_ratings(viewed)) < 0.8 * viewed["rating"].std()


def test_titles_are_labels_and_not_features(fitted, train):
    titles = pl.DataFrame({"item": train.items.values, "title": "The same title"})
    model, pairs = ft.BayesianFactors().fit(train, items=titles), every_pair(fitted("bayes"))
    assert (model.predict(*pairs) == fitted("bayes").predict(*pairs)).all()
    assert model.recommend(model.users_[0])["label"][0] == "The same title"


def test_it_beats_the_best_peer_on_real_ratings(real_data):
    train, test = (real_data / "splits" / "ml-100k-u1" / f"{p}.parquet" for p in ("train", "test"))
    model = ft.BayesianFactors().fit(train)
    assert rmse(model, ft.read_ratings(test, time=False)) <= 0.88

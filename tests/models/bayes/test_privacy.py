"""What a file tells of who rated what, to someone who reads its arrays."""

import numpy as np
import polars as pl
import pytest
from safetensors.numpy import load_file

import foretaste as ft

USERS, ITEMS, RARE = 100, 150, 200


@pytest.fixture(scope="module")
def ratings():
    """Each rare item has one rater, and they are numbered from ITEMS on."""
    common = ft.datasets.simulate(3000, users=USERS, items=ITEMS, names=False).to_frame()
    common = common.with_columns(pl.col("user", "item").rank("dense").cast(int) - 1)
    random = np.random.default_rng(0)
    rare = {"user": random.choice(common["user"].unique().sort(), RARE), "rating": 4.0}
    rare = pl.DataFrame(rare).with_columns(item=ITEMS + pl.int_range(RARE))
    table = pl.concat([common.select(rare.columns), rare])
    return table.with_columns(time=1_700_000_000 + 20 * pl.int_range(len(table)))


@pytest.fixture(scope="module")
def model(ratings):
    return ft.BayesianFactors(iterations=20).fit(ratings, ranker=None)


def arrays_of(model, path, **settings):
    model.save(path, **settings)
    return {name.removeprefix("form."): array for name, array in load_file(path).items()}


def unit(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def named(arrays, raters):
    """The share of rare items whose rater is nearest, by the best of three comparisons."""
    users = arrays["items.prior.implicit.vectors"][:-1]
    through_prior = users @ arrays["items.prior.coefficients"][4:, :-1]
    factors = arrays["items.factors"][-RARE - 1 : -1]
    pairs = [
        (arrays["users.prior.implicit.vectors"][-RARE - 1 : -1], users),
        (factors - factors.mean(axis=0), through_prior),
        (factors - factors.mean(axis=0), arrays["users.factors"][:-1]),
    ]
    return max(((unit(a) @ unit(b).T).argmax(axis=1) == raters).mean() for a, b in pairs)


def test_a_file_without_ratings_names_no_rater_and_no_time(model, ratings, tmp_path):
    whole, bare = (arrays_of(model, tmp_path / "m.ft", ratings=held) for held in (True, False))
    raters = np.searchsorted(model.users_, ratings["user"][-RARE:])
    by_counts = np.bincount(raters).max() / RARE
    assert named(whole, raters) > 0.8 and named(bare, raters) <= by_counts
    assert any("time" in name for name in whole) and not any("time" in name for name in bare)


def test_the_tables_of_who_had_what_are_those_of_a_fit_without_the_forgotten(
    model, ratings, tmp_path
):
    user = int(model.users_[7])
    refit = model.with_settings().fit(ratings.filter(pl.col("user") != user), ranker=None)
    found, expected = (arrays_of(m, tmp_path / "m.ft") for m in (model.forget(users=user), refit))
    names = [name for name in found if ".implicit." in name]
    assert len(names) == 8
    for name in names:
        np.testing.assert_allclose(found[name], expected[name], atol=1e-5)


def test_a_forgotten_rating_leaves_no_time(ratings, tmp_path):
    (user, item), lone_day = ratings["user", "item"].row(0), 10_000
    dated = ratings.with_columns(ratings["time"].clone().scatter(0, lone_day * 86_400))
    model = ft.BayesianFactors(iterations=4).fit(dated, ranker=None)
    for each, is_there in (model, True), (model.forget(pairs=[(user, item)]), False):
        days = arrays_of(each, tmp_path / "m.ft")["time_effects.86400.keys"] % 2**31
        assert (lone_day in days) == is_there

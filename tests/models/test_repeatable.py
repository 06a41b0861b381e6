"""Neither threads, nor the order of the rows, nor a fork changes a number."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import foretaste as ft
from foretaste.models.catalog import from_spec
from tests.models.cases import MODELS, every_pair, predictions

SHORT_RUNS = {
    "factors": "factors:factors=8,iterations=2",
    "svd": "svd:factors=2",
    "bayes": "bayes:factors=8,iterations=3",
}
SPECS = [
    *(SHORT_RUNS.get(name, name) for name in MODELS),
    "bias:solver=gd,iterations=5",
    "item-knn:centering=baseline,memory=4000000",
    "factors:factors=20,iterations=2,regularization=9,solver=als-exact",
    "factors:factors=20,iterations=2,regularization=9,solver=sgd",
]


@pytest.fixture(scope="module")
def large():
    """Enough ratings for every kernel to split its work, as they are and shuffled."""
    table = ft.datasets.simulate(450_000, users=3000, items=1500, names=False).to_frame()
    shuffled = table.sample(fraction=1, shuffle=True, seed=0)
    pairs = shuffled[:20_000].select("user", pl.col("item").shuffle(0))
    return ft.read_ratings(table), ft.read_ratings(shuffled), pairs


@pytest.mark.parametrize("spec", SPECS)
def test_threads_and_row_order_change_nothing(large, threads, spec):
    ratings, shuffled, pairs = large

    def answers(n_threads, source):
        threads(n_threads)
        # The default ranker is the same code inside every model, and slow to learn 45 times.
        model = from_spec(spec).fit(source, ranker="auto" if "bayes" in spec else "pure-svd")
        tables = model.predict_frame(pairs), model.recommend(model.users_[:200], n=3)
        return model.loss_history_.tolist(), [table.hash_rows().sum() for table in tables]

    assert answers(1, ratings) == answers(2, shuffled) == answers(4, ratings)


def test_the_seed_decides_the_start(train):
    first, again, other = (
        ft.LatentFactors(factors=4, seed=seed).fit(train).user_factors_ for seed in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_eight_threads_share_a_model(model, reloaded):
    def answers(model):
        return predictions(model).tolist(), model.recommend(n=2).rows()

    fresh = reloaded(model)  # with nothing computed on demand yet
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(answers, [fresh] * 8)) == [answers(model)] * 8


@pytest.mark.parametrize("name", MODELS)
def test_read_only_arrays(name):
    columns = {"user": [0, 0, 1, 1, 2], "item": [0, 1, 0, 2, 2], "rating": [1.0, 2, 4, 5, 3]}
    frozen = {column: np.array(values) for column, values in columns.items()}
    for array in frozen.values():
        array.flags.writeable = False
    found = from_spec(name).fit(pl.DataFrame(frozen)).predict(frozen["user"], frozen["item"])
    plain = from_spec(name).fit(list(zip(*columns.values(), strict=True)))
    assert_array_equal(found, plain.predict(columns["user"], columns["item"]))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("name", MODELS)
def test_predict_works_in_a_forked_child(fitted, threads, name):
    threads(2)
    model = fitted(name)
    users, items = (np.tile(ids, 20) for ids in every_pair(model))  # enough to need the pool
    expected = model.predict(users, items)

    def child():
        assert_array_equal(model.predict(users, items), expected)
        assert model.predict(users[0], items[0]) == expected[0]
        assert 1 <= model.predict(users[0], items[0], time=1_700_000_000) <= 5

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(20)
    process.kill()
    assert process.exitcode == 0

"""What holds for every ranker, alone and inside a rating model."""

import pickle
from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from safetensors.numpy import load_file

import foretaste as ft
from foretaste.models.catalog import RANKERS, from_spec
from tests.models.own import Together

pytestmark = pytest.mark.filterwarnings("error")

every_ranker = pytest.mark.parametrize("name", RANKERS)


@pytest.fixture(scope="module")
def ratings():
    return ft.datasets.simulate(3000, users=100, items=120).to_frame()


@pytest.fixture(scope="module")
def events(ratings):
    """With times, and some pairs twice."""
    return pl.concat([ratings, ratings[::9]]).drop("rating")


@pytest.fixture(scope="module")
def made(ratings, events):
    @cache
    def make(name, is_inside=False):
        if is_inside:
            return ft.Bias().fit(ratings[::2], events=events, ranker=name)
        return from_spec(name).fit(events)

    return make


@pytest.fixture(scope="module", params=[*RANKERS, Together.name])
def name(request):
    return request.param


@pytest.fixture(scope="module", params=["alone", "inside"])
def ranker(made, name, request):
    return made(name, request.param == "inside")


def had_by(events, user):
    return events.filter(user=user).sort("time")["item"].to_list()


def answers(ranker):
    user, items = ranker.users_[0], ranker.items_[:3].tolist()
    return [
        ranker.recommend(n=5).rows(),
        ranker.for_user(items).recommend().rows(),
        ranker.similar_items(items[0]).rows(),
        ranker.update(events=[(user, items[1]), ("new", items[2])]).recommend(["new", user]).rows(),
    ]


def test_lists_are_sorted_full_and_hold_nothing_that_was_had(ranker, events):
    table = ranker.recommend(n=1000)
    assert not len(table.join(events, on=["user", "item"]))
    assert len(table) + len(events["user", "item"].unique()) == len(ranker.users_) * len(
        ranker.items_
    )
    assert table["score"].is_finite().all() and not table["user", "item"].is_duplicated().any()
    assert table.select((pl.col("score").diff().over("user") <= 0).all()).item()


def test_a_short_or_filtered_list_is_the_top_of_the_whole(ranker):
    users, allow = ranker.users_[:6], ranker.items_[::3].tolist()
    whole = ranker.recommend(users, 1000)
    for found, kept in (
        (ranker.recommend(users, 4), whole),
        (ranker.recommend(users, 4, allow=allow), whole.filter(pl.col("item").is_in(allow))),
        (ranker.recommend(users, 4, deny=allow), whole.filter(~pl.col("item").is_in(allow))),
    ):
        best = kept.group_by("user", maintain_order=True).head(4)
        assert_allclose(found["score"], best["score"], rtol=1e-4, atol=1e-6)
        own = found.join(whole, on=["user", "item"], maintain_order="left")["score_right"]
        assert_allclose(found["score"], own, rtol=1e-4, atol=1e-6)


def test_one_user_gets_the_list_that_they_get_among_all(ranker):
    user = ranker.users_[7]
    assert_frame_equal(ranker.recommend(user), ranker.recommend().filter(user=user), rel_tol=1e-4)


def test_the_scores_of_pairs_are_those_of_the_lists(made, name):
    fitted = made(name).fitted
    rows = np.arange(5, dtype=np.int32)
    people = fitted.audience(None, rows, fitted.histories(rows, "")).people
    items, scores = fitted.ranking.top(people, fitted.had_items, people.history.csr(), 8)
    assert_allclose(
        fitted.ranking.score(people, rows.repeat(8), items.ravel()), scores.ravel(), 1e-4, 1e-6
    )
    assert_allclose(np.take_along_axis(fitted.ranking.scores(people), items, 1), scores, 1e-4, 1e-6)


def test_it_finds_what_was_held_out_better_than_chance(name):
    train, test = ft.read_events(ft.datasets.simulate(4000, users=150, items=300)).split(
        "user", test_size=0.2
    )
    hits = from_spec(name).fit(train).recommend().join(test.to_frame(), on=["user", "item"])
    assert len(hits) > 2 * 10 * len(test) / train.n_items


def test_alone_it_predicts_nothing(made, name):
    ranker = made(name)
    assert ranker.recommend(ranker.users_[0]).columns == ["user", "rank", "item", "score"]
    newcomer = ranker.for_user([ranker.items_[0]])
    for call in (
        lambda: ranker.predict("a", "b"),
        lambda: ranker.recommend(by="rating"),
        lambda: newcomer.predict("b"),
        lambda: newcomer.explain("b"),
    ):
        with pytest.raises(ft.ForetasteError, match="predicts no ratings"):
            call()


def test_new_and_unknown_users(ranker, events):
    had = had_by(events, ranker.users_[3])[:5]
    table = ranker.for_user(had).recommend(1000)
    assert sorted([*table["item"], *set(had)]) == ranker.items_.tolist()
    if len(set(had)) == len(had):
        assert ranker.for_user(dict.fromkeys(had)).recommend(1000).equals(table)
    nobody = ranker.recommend("nobody")
    assert nobody.drop("user").equals(ranker.for_user([]).recommend().drop("user"))
    assert events["item"].is_in(nobody["item"].to_list()).mean() > 1.3 * 10 / len(ranker.items_)


def test_similar_items(made, name):
    ranker = made(name)
    table = ranker.similar_items(item := ranker.items_[4], 5)
    assert len(table) == 5 and item not in table["item"]
    assert table["similarity"].is_sorted(descending=True)


def test_a_small_update_shows_at_once(ranker):
    user, before = ranker.users_[0], ranker.recommend()
    first = before["item"][0]
    updated = ranker.update(events=[(user, first), (user, "New item"), ("New user", first)])
    table = updated.recommend([user, "New user"], 1000)
    assert first not in table["item"] and table["score"].is_finite().all()
    assert table.filter(item="New item")["user"].to_list() == ["New user"]
    assert ranker.recommend().equals(before)


def test_a_large_update_is_a_refit(made, name, events):
    updated = from_spec(name).fit(events[::2]).update(events[1::2])
    assert_frame_equal(updated.recommend(), made(name).recommend(), rel_tol=1e-4)


def test_forgetting_leaves_the_file_of_a_refit(made, name, events, tmp_path):
    user, item = made(name).users_[2], made(name).items_[5]
    made(name).forget(users=user, items=item).save(tmp_path / "forgot.ft")
    rest = events.filter(pl.col("user") != user, pl.col("item") != item)
    from_spec(name).fit(rest).save(tmp_path / "refit.ft")
    forgot, refit = (load_file(tmp_path / file) for file in ("forgot.ft", "refit.ft"))
    assert forgot.keys() == refit.keys()
    assert not [key for key in refit if not np.array_equal(forgot[key], refit[key])]


def test_a_loaded_or_copied_ranker_answers_alike(ranker, reloaded):
    expected = answers(ranker)
    assert answers(reloaded(ranker)) == expected
    assert answers(pickle.loads(pickle.dumps(ranker))) == expected


def test_neither_threads_nor_row_order_change_a_result(made, name, events, threads):
    for n in 1, 3:
        threads(n)
        shuffled = events.sample(fraction=1, shuffle=True, seed=n)
        assert from_spec(name).fit(shuffled).recommend().equals(made(name).recommend())


@every_ranker
def test_a_file_without_the_events_does_not_tell_who_had_a_rare_item(name, events, tmp_path):
    """If the item's row followed its one user's taste, these two would lead to different lists."""
    rare = events.unique("user", maintain_order=True)[:2].with_columns(
        item=pl.Series(["Rare 1", "Rare 2"]), time=events["time"].max()
    )
    ranker = from_spec(name).fit(pl.concat([events, rare], how="vertical_relaxed"))
    ranker.save(file := tmp_path / "bare.ft", ratings=False)
    assert not [
        key for key in load_file(file) if key.startswith(("events", "ratings")) or "times" in key
    ]
    bare, items = ft.load(file), rare["item"].to_list()
    assert_frame_equal(
        *(bare.for_user([item]).recommend(deny=items) for item in items), rel_tol=1e-3
    )


@every_ranker
def test_a_file_without_the_events_serves_newcomers(name, made, reloaded):
    bare = reloaded(made(name), ratings=False)
    user, items = bare.users_[0], bare.items_[:3].tolist()
    found, expected = (each.for_user(items).recommend()["item"] for each in (bare, made(name)))
    assert len({*found} & {*expected}) >= 8
    smaller = reloaded(bare.forget(users=user, items=found[0]))
    assert found[0] not in smaller.for_user(items).recommend(1000)["item"]
    with pytest.raises(ft.ForetasteError, match="saved without them"):
        bare.recommend(user)


@pytest.mark.parametrize("name", [name for name in ("pure-svd", "implicit-als") if name in RANKERS])
def test_exported_vectors_give_the_lists(name, made, tmp_path):
    made(name).export(tmp_path)
    users, items = (pl.read_parquet(tmp_path / f"{side}.parquet") for side in ("users", "items"))
    vectors = [table.select(r"^f\d+$").to_numpy() for table in (users, items)]
    products = pl.DataFrame({"product": (vectors[0] @ vectors[1].T).ravel()})
    pairs = users.select("user").join(items.select("item"), how="cross").hstack(products)
    table = made(name).recommend().join(pairs, on=["user", "item"])
    assert len(table) == 10 * len(users)
    assert_allclose(table["score"], table["product"], atol=1e-5)


def test_every_ranker_exports_its_tables_or_else_its_lists(made, name, tmp_path):
    made(name).export(tmp_path)
    tables = {file.stem: pl.read_parquet(file) for file in tmp_path.glob("*.parquet")}
    assert any(
        "item" in table and table["item"][0] in made(name).items_ for table in tables.values()
    )
    if "lists" in tables:
        assert tables["lists"].equals(made(name).recommend(n=100))


TINY = {
    "one": [("a", "x")],
    "one user": [("a", "x"), ("a", "y")],
    "one item": [("a", "x"), ("b", "x")],
    "apart": [("a", "x"), ("b", "y")],
    "full": [("a", "x"), ("a", "y"), ("b", "x"), ("b", "y")],
}


@pytest.mark.parametrize("pairs", TINY.values(), ids=TINY)
def test_degenerate_events_give_finite_answers(name, pairs, reloaded):
    ranker = reloaded(from_spec(name).fit(pairs))
    table = ranker.recommend([*ranker.users_, "nobody"])
    assert len(table) == (len(ranker.users_) + 1) * len(ranker.items_) - len(pairs)
    assert table["score"].is_finite().all()
    assert ranker.similar_items("x")["similarity"].is_finite().all()


@every_ranker
def test_invalid_settings_are_named(name):
    for setting in from_spec(name).get_params():
        for value in -1, "wrong", float("nan"):
            with pytest.raises(ft.ForetasteError, match=f"{setting} must be"):
                from_spec(name).with_settings(**{setting: value})

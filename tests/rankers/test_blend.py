"""The blend: its formula, and what it learns from data with a planted pattern."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

import foretaste as ft
from foretaste.rankers.blend import Blend, learning
from foretaste.rankers.blend.weights import PRIOR_PRECISION, Choices, fit_softmax
from foretaste.rankers.links import as_matrix


@pytest.fixture(scope="module")
def films():
    return ft.datasets.simulate_items(12_000, users=300, items=400, names=False)


@pytest.fixture(scope="module")
def ratings():
    return ft.datasets.simulate(12_000, users=300, items=400, names=False).to_frame()


@pytest.fixture(scope="module")
def blend(ratings, films):
    return ft.Blend().fit(ft.read_ratings(ratings), items=films)


def test_the_score_is_a_softmax_of_weighted_signals(had, events_of, scores_of):
    ranker = ft.Blend().fit(events_of(had))
    ranking, n = ranker.fitted.ranking, had.shape[1]
    tables, svd = ranking.parts, ranking.parts.vectors["svd"]
    matrices = {
        name: as_matrix(tables.links_of(name), tables.n_warm).toarray() for name in tables.linked
    } | {"svd": (svd.codes * svd.scales[1]).T @ svd.scored.T}
    weights = ranking.weights.by_length(tables.signals)[had.sum(axis=1).astype(int)]
    logits, f = 0, None
    for step, (table, profile, *_) in enumerate(tables.signals):
        if profile == "onward":
            levels = 1e-3 ** (np.arange(63, -1, -1) / 64)
            f = f * (1 - had)
            enough = (f[:, :, None] > levels).sum(axis=1) <= 100
            history = np.maximum(f - levels[enough.argmax(axis=1), None], 0)
        else:
            history = had / np.sqrt(had.sum(axis=0)) if profile == "rare" else had
        f = history @ matrices[table][:n, :n] if profile else np.sqrt(had.sum(axis=0)) + 0 * had
        f = (f / abs(f * (1 - had)).max(axis=1, keepdims=True)).clip(-1, 1)
        g = 3 * f.clip(0) / (f.clip(0) + 0.2)
        logits = logits + weights[:, step, :1] * f + weights[:, step, 1:2] * g
    expected = softmax(np.where(had, -np.inf, logits), axis=1)
    assert_allclose(scores_of(ranker) * (1 - had), expected, rtol=0.02)


def test_the_softmax_regression_finds_the_optimum():
    random = np.random.default_rng(0)
    features, contexts = random.normal(size=(300, 4, 12)), random.normal(size=(300, 2))
    prior = random.normal(size=(2, 4)) / 4

    def logits(weights):
        return np.einsum("ec,cf,efk->ek", contexts, weights.reshape(2, 4), features)

    noisy = logits(random.normal(size=8)) + random.gumbel(size=(300, 12))
    gains = noisy == noisy.max(axis=1, keepdims=True)

    def loss(weights):
        penalty = PRIOR_PRECISION / 2 * np.square(weights - prior.ravel()).sum()
        return penalty - log_softmax(logits(weights), axis=1)[gains].sum()

    choices = Choices(*(each.astype("f4") for each in (features, gains, 0 * gains, contexts)))
    assert loss(fit_softmax(choices, prior).ravel()) < minimize(loss, prior.ravel()).fun + 1


@pytest.mark.parametrize("most_dense", [4096, 50], ids=["dense", "sparse"])
def test_it_learns_what_follows_what(most_dense, monkeypatch):
    """Each user walks a stretch of one ring, so only the order tells which end to go on from."""
    monkeypatch.setattr(learning, "MOST_DENSE", most_dense)
    ring = np.random.default_rng(0).permutation(120)
    user, step = np.divmod(np.arange(400 * 8), 8)
    events = pl.DataFrame({"user": user, "item": ring[(7 * user + step) % 120], "step": step})
    following = ring[(7 * np.arange(400) + 8) % 120]

    def hit_rate(**settings):
        ranker = ft.Blend().fit(ft.read_events(events, **settings))
        return np.mean(ranker.recommend(n=1)["item"].to_numpy() == following)

    assert hit_rate(order="step") > 0.95 > 0.7 > hit_rate()


def test_someone_active_lately_gets_what_is_popular_lately(tmp_path):
    """Each user visits once, and the last fifth of them begin with a new item."""
    random = np.random.default_rng(0)
    visits = np.array([random.choice(100, 8, replace=False) for _ in range(400)])
    visits[320:-1, 0], visits[-1] = 100, visits[0]
    user, step = np.divmod(np.arange(visits.size), 8)
    times = 1_700_000_000 + 86_400 * user + 60 * step
    ranker = ft.Blend().fit(pl.DataFrame({"user": user, "item": visits.ravel(), "time": times}))
    long_ago, lately = ranker.rank({0: [100], 399: [100]})["score"]
    assert lately > 5 * long_ago
    assert ranker.recommend(399, 1)["item"][0] == 100
    ranker.save(tmp_path / "m.ft")
    assert ft.load(tmp_path / "m.ft").recommend().equals(ranker.recommend())


def test_ties_in_time_do_not_make_neighbouring_ids_follow_one_another(had, events_of):
    events = events_of(had).with_columns(time=1_700_000_000 + 86_400 * pl.col("user"))
    links = ft.Blend().fit(events).fitted.ranking.parts.links_of("next")
    gaps = abs(links.indices.astype(int) - links.owners())
    assert np.average(gaps, weights=links.data) > 40  # two random items are 50 apart


def test_loving_and_hating_an_item_give_different_lists(blend, ratings):
    def shared(item):
        loved, hated = (blend.for_user({item: rating}).recommend()["item"] for rating in (5, 1))
        return len({*loved} & {*hated})

    best_known = ratings["item"].value_counts().sort("count", "item")["item"][-20:]
    assert np.mean([shared(item) for item in best_known]) < 5


def test_three_films_of_a_genre_bring_more_of_it(blend, films):
    horror = films.filter(pl.col("genres").str.contains("Horror"))["item"].to_list()
    found = blend.for_user(dict.fromkeys(horror[:3], 5)).recommend()["item"]
    assert found.is_in(horror).mean() >= 0.5 > 2 * len(horror) / len(films)


def test_a_new_item_reaches_those_who_have_had_its_kind(had, events_of, reloaded, monkeypatch):
    kinds = pl.DataFrame({"item": range(153), "kind": ["red", "green", "blue"] * 51})
    ranker = ft.Blend().fit(events_of(had), items=kinds[:150])
    monkeypatch.setattr(Blend, "learn", None)
    table = reloaded(ranker).update(items=kinds[150:]).recommend(n=200, min_ratings=0)
    new = table.filter(pl.col("item") >= 150)
    ranks = new.group_by(pl.col("item") % 3 == pl.col("user") % 3).agg(pl.col("rank").mean())
    assert ranks.filter("item")["rank"][0] < 40 < ranks.filter(~pl.col("item"))["rank"][0]


def test_a_small_update_does_not_learn_again(blend, monkeypatch):
    monkeypatch.setattr(Blend, "learn", None)
    monkeypatch.setattr("foretaste.rankers.blend.fitted.with_cold_items", None)
    before = blend.recommend(1)["item"].to_list()
    after = blend.update([(1, before[0], 5.0)]).recommend(1)["item"].to_list()
    assert before[0] not in after and len(after) == 10


def test_the_weights_outlive_updates_until_the_data_has_grown(ratings, reloaded):
    def weights(model):
        return model.fitted.ranking.weights.values

    table = ratings.drop("time").sample(fraction=1, shuffle=True, seed=0)
    first = reloaded(ft.Blend().fit(ft.read_ratings(table[:10_000])))
    second = first.update(table[10_000:10_300]).update(table[10_300:10_600])
    refit = ft.Blend().fit(ft.read_ratings(table[:10_600]))
    assert (weights(second) == weights(first)).all() and (weights(refit) != weights(first)).any()
    assert (second.fitted.ranking.parts.links.data == refit.fitted.ranking.parts.links.data).all()
    whole = ft.Blend().fit(ft.read_ratings(table))
    assert (weights(reloaded(second).update(table[10_600:])) == weights(whole)).all()
    assert (weights(first.forget(users=1)) != weights(first)).any()


def test_what_is_bought_again_and_again_comes_first(had, events_of):
    counts = had.copy()
    counts[0, item := had[0].argmax()] = 9
    ranker = ft.Blend().fit(ft.read_events(events_of(counts), weight="n"))
    assert ranker.recommend(0, seen=True)["item"][0] == item


def test_items_beyond_the_tables_fill_a_list_by_their_counts(had, events_of, monkeypatch):
    monkeypatch.setattr("foretaste.rankers.catalogue.MOST_COLUMNS", 100)
    table = ft.Blend().fit(events_of(had)).recommend(0, 1000)
    assert sorted(table["item"]) == np.flatnonzero(had[0] == 0).tolist()
    assert table["score"].is_sorted(descending=True)
    last = had.sum(axis=0)[table.filter(pl.col("score") < 1e-26)["item"]]
    assert len(last) > 20 and (np.diff(last) <= 0).all()


@pytest.mark.parametrize("ranker", [ft.Blend(), ft.EASE(dense_items=0), ft.EASE()])
def test_a_file_without_the_events_has_no_link_that_few_users_made(
    ranker, had, events_of, reloaded
):
    ranker.fit(events_of(had))

    def supports(each):
        ranking = each.fitted.ranking
        links = ranking.parts.links if ranker.name == "blend" else ranking.weights
        if isinstance(links, np.ndarray):
            return (had.T @ had)[links.nonzero()]
        return (had.T @ had)[links.owners() % 256, links.indices]

    assert supports(ranker).min() < 5 <= supports(reloaded(ranker, ratings=False)).min()


def test_a_file_without_the_ratings_has_no_vector_of_a_rare_item(ratings, films, reloaded):
    blend = ft.Blend().fit(ratings[::8], items=films)
    ranking = reloaded(blend, ratings=False).fitted.ranking
    counts, tables = ranking.data.item_counts, ranking.parts
    lengths = tables.catalogue.by_item(abs(tables.vectors["svd"].scored).sum(axis=1), 0)
    assert (counts < 5).any() and ((lengths > 0) == (counts >= 5))[counts > 0].all()
    assert not np.array_equal(ranking.content.regression, blend.fitted.ranking.content.regression)


def test_threads_do_not_change_a_fit_that_uses_them(blend, ratings, films, threads):
    threads(3)
    again = ft.Blend().fit(ft.read_ratings(ratings), items=films)
    threads(1)
    assert again.recommend().equals(blend.recommend())
    assert blend.fitted.ranking.facts()["held_out_entries"] > 500

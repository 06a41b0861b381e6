import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import foretaste as ft
from foretaste.models.catalog import from_spec
from tests.models.cases import ratings_of, tables

TERMS = {"mean", "user_bias", "item_bias", "cluster", "rating", "prior", "remainder", "clipping"}


@pytest.mark.filterwarnings("ignore::foretaste.ForetasteWarning")
@settings(max_examples=8)
@given(ratings=tables, pairs=st.lists(st.tuples(*[st.integers(0, 14)] * 2), min_size=5, max_size=5))
def test_the_parts_sum_to_the_prediction(spec, ratings, pairs):
    model = from_spec(spec).fit(ratings)
    newcomer = model.for_user(ratings_of(ratings, 0))
    for user, item in pairs:  # of which some are unknown
        for parts, prediction in (
            (model.explain(user, item), model.predict(user, item)),
            (newcomer.explain(item), newcomer.predict(item)),
        ):
            assert parts.columns == ["term", "id", "rating", "weight", "contribution"]
            assert set(parts["term"]) <= TERMS
            assert parts["contribution"].sum() == pytest.approx(prediction, abs=1e-4)


def test_the_ratings_shown_are_the_ones_given(model, train):
    given = {(user, item): rating for user, item, rating in train.to_frame().rows()}
    user, item = model.recommend(model.users_[1])["user", "item"].row(0)
    parts, by_users = model.explain(user, item), model.name == "user-knn"
    assert parts["contribution"].sum() == pytest.approx(model.predict(user, item), abs=1e-4)
    shown = parts.filter(term="rating")
    assert shown.is_empty() == (model.name in ("mean", "bias", "co-clustering", "damped-means"))
    for _, id, rating, weight, _ in shown.rows():
        assert rating == given[(id, item) if by_users else (user, id)]
        if model.name.endswith("knn"):
            assert weight == pytest.approx(model.similarity(user if by_users else item, id))


@pytest.mark.parametrize("name", ["svd", "factors:factors=5,solver=als-exact"])
def test_exact_rows_leave_next_to_no_remainder(fitted, name):
    model = fitted(name)
    parts = pl.concat(map(model.explain, model.users_[:20], model.items_, strict=False))
    assert parts.filter(term="remainder")["contribution"].abs().max() < 1e-3


def test_a_weight_is_what_one_more_star_would_add(train):
    model = ft.LatentFactors(factors=6, biases=False).fit(ft.read_ratings(train, scale=(-20, 20)))
    rated, target = dict.fromkeys(model.items_[:8], 3), model.items_[20]
    before = model.for_user(rated)
    for item, weight in before.explain(target).filter(term="rating")["id", "weight"].rows():
        after = model.for_user(rated | {item: 4})
        assert after.predict(target) - before.predict(target) == pytest.approx(weight, abs=1e-4)


def test_clipping_is_a_part_of_its_own():
    model = ft.LatentFactors.from_factors({"u": [2]}, {"i": [2]}, scale=(1, 5), mean=3)
    parts = dict(model.explain("u", "i")["term", "contribution"].rows())
    assert parts["clipping"] == -2 and sum(parts.values()) == 5

"""Random sequences of changes, with ids in mixed spellings, against a plain dict."""

import tempfile
from pathlib import Path

import polars as pl
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import foretaste as ft
from foretaste.models.catalog import MODELS, from_spec

NUMBERS = [1, 2, 7, 10, -3]
WORDS = ["zoe", "007", "é"]
ids = st.sampled_from(NUMBERS * 2 + WORDS)
rows = st.lists(st.tuples(ids, ids, st.integers(1, 5), st.booleans()), min_size=1, max_size=5)
SPECS = [name + ":iterations=4" * (name == "bayes") for name in MODELS]


class Changes(RuleBasedStateMachine):
    """`held` maps a pair of ids, as text, to its rating and time, and `had` holds the events."""

    @initialize(spec=st.sampled_from(SPECS), ranker=st.sampled_from(["pure-svd", "auto", None]))
    def fit(self, spec, ranker):
        first = [(1, 1, 5, 50), (1, 2, 1, 50), (2, 1, 4, 50), (7, 7, 2, 50), (10, 2, 3, 50)]
        self.held = {(str(user), str(item)): (rating, time) for user, item, rating, time in first}
        self.had, self.clock = set(), 100
        self.model = from_spec(spec).fit(self.table(first), ranker=ranker)

    def table(self, rows):
        table = pl.DataFrame(rows, ["user", "item", "rating", "time"], orient="row")
        return table.with_columns(pl.col("time") + 1_700_000_000)

    def spelled(self, id, known, as_float):
        """While a side's ids are integers, `7.0` is another spelling of a 7 that it has."""
        return f"{id}.0" if as_float and known.dtype != object and id in known.tolist() else str(id)

    def typed(self, user, item, as_float):
        sides = (user, self.model.users_), (item, self.model.items_)
        return [self.spelled(id, known, as_float) for id, known in sides]

    @rule(new=rows, is_old=st.booleans())
    def update(self, new, is_old):
        typed = []
        for user, item, rating, as_float in new:
            self.clock += 1
            time, pair = -self.clock if is_old else self.clock, (str(user), str(item))
            typed.append((*self.typed(user, item, as_float), rating, time))
            if time > self.held.get(pair, (0, -(10**9)))[1]:
                self.held[pair] = rating, time
        self.model = self.model.update(self.table(typed))

    @rule(new=rows)
    def add_events(self, new):
        typed = [self.typed(user, item, as_float) for user, item, _, as_float in new]
        self.model = self.model.update(events=pl.DataFrame(typed, ["user", "item"], orient="row"))
        self.had |= {(str(user), str(item)) for user, item, *_ in new}

    @rule(id=ids, side=st.sampled_from([0, 1]))
    def forget(self, id, side):
        held = {pair: value for pair, value in self.held.items() if pair[side] != str(id)}
        had = {pair for pair in self.had if pair[side] != str(id)}
        if not held or (held, had) == (self.held, self.had):
            with pytest.raises(ft.ForetasteError, match=r"knows no|every rating"):
                self.model.forget(**{("users", "items")[side]: id})
        else:
            self.model = self.model.forget(**{("users", "items")[side]: id})
            self.held, self.had = held, had

    @rule()
    def save_and_load(self):
        with tempfile.TemporaryDirectory() as folder:
            self.model.save(Path(folder, "model.ft"))
            self.model = ft.load(Path(folder, "model.ft"))

    @invariant()
    def it_holds_the_dict_and_recommends_the_rest(self):
        users, items = ([*map(str, own)] for own in (self.model.users_, self.model.items_))
        rows, pairs = self.model.fitted.data.ratings, {*self.held, *self.had}
        entries = zip(rows.users(), rows.indices, rows.ratings, strict=True)
        assert {(users[u], items[i]): r for u, i, r in entries} == {
            pair: rating for pair, (rating, _) in self.held.items()
        }
        assert (sorted(users), sorted(items)) == tuple(
            sorted({*side}) for side in zip(*pairs, strict=True)
        )
        table = self.model.recommend(n=20)
        listed = [(str(user), str(item)) for user, item in table["user", "item"].rows()]
        assert sorted(listed) == sorted({(u, i) for u in users for i in items} - pairs)
        assert table["score"].is_finite().all() and table["prediction"].is_between(1, 5).all()


TestChanges = Changes.TestCase
TestChanges.settings = settings(max_examples=30, stateful_step_count=8)


@pytest.mark.parametrize(
    "new", [[("7", "1.0", 1), ("8", "new", 3)], [("7.0", "1", 1), ("zoe", "1", 3)]]
)
def test_a_number_with_a_point_beside_text(new):
    model = ft.Bias().fit([(7, 1, 5), (7, 2, 4), (9, 1, 1)]).update(new)
    assert model.explain(7, 1)["contribution"].sum() == pytest.approx(model.predict("7", "1"))
    assert sum(model.fitted.data.sizes) == 4 and len(model.users_) == 3

"""A search for a model's best settings, judged on ratings that the search never saw."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from time import monotonic
from typing import Any

import polars as pl

from foretaste.checks import check_number, check_seed, check_whole
from foretaste.evaluation.comparison import Comparison, as_model, compare, read_sides
from foretaste.evaluation.holdout import Holdout
from foretaste.evaluation.search import Search
from foretaste.evaluation.spaces import space_for
from foretaste.extras import import_extra
from foretaste.io.reading import read_ratings
from foretaste.models.base import Model
from foretaste.progress import track

DEFAULT_TRIALS = 50
VALIDATION_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Tuned:
    """What `tune` found. It unpacks as `model, trials`."""

    model: Model  # the winner, fitted on all ratings
    trials: pl.DataFrame  # in the order tried, with each one's RMSE on the validation part
    comparison: Comparison

    @property
    def test(self) -> pl.DataFrame:
        """`evaluate`'s table on the test part: the starting model, then the winner if another."""
        return self.comparison.table

    def __iter__(self) -> Iterator[Any]:
        return iter((self.model, self.trials))

    def __repr__(self) -> str:
        rmse = self.test["rmse"]
        return (
            f"<Tuned: {self.model!r} after {len(self.trials):,} trials, "
            f"test RMSE {rmse[-1]:.4f} against {rmse[0]:.4f} at the start>"
        )


def tune(
    model: Any,
    ratings: Any,
    *,
    space: Any = None,
    trials: int | None = None,
    seconds: float | None = None,
    test: Any = None,
    split: str = "random",
    test_size: float = 0.1,
    seed: int = 0,
    n: int | None = None,
    at: Any = None,
    items: Any = None,
    users: Any = None,
) -> Tuned:
    """Search for the settings with the lowest RMSE, and fit the winner on all of `ratings`.

    The test part is set aside first. Trials are judged on a validation part of the rest, and
    the settings given stay the winner unless a trial beats them there by more than chance.

    Args:
        model: A model or a spec. It is the first trial, and the built-in ranges leave the
            settings that it was given alone.
        space: Search only these, each a list of choices or a range `(low, high)`.
        trials: The most settings to try: 50, or no limit if `seconds` is given.
        seconds: Start no trial after this long.
        test, split, test_size, n, at, items, users: As in `evaluate`.
        seed: Decides the parts and the search.
    """
    start = as_model(model)
    choose = space_for(start, space)
    budget = _budget(trials, seconds)
    check_seed(seed)
    import_extra("optuna")
    holdout = Holdout(test, split, test_size, None, seed, n, at)
    ratings, attributes = read_ratings(ratings), read_sides(items=items, users=users)
    ((train, test),) = holdout.parts(ratings)
    parts = train.split(split, test_size=VALIDATION_SHARE, seed=seed, n=n)
    # A spec may name a setting at its default value, which a model can't show.
    fixed = _named_in(model if isinstance(model, str) else start.spec) if space is None else set()
    search = Search(start, *parts, attributes, seed)
    winner = search.run(choose, fixed, budget)
    finalists = [start] if winner is start else [start, winner]
    comparison = compare(finalists, ratings, holdout, parts=[(train, test)], **attributes)
    tested = comparison.table.select("model", test_rmse="rmse")
    table = search.table(winner).join(tested, "model", "left", maintain_order="left")
    return Tuned(winner.with_settings().fit(ratings, **attributes), table, comparison)


def _budget(trials: int | None, seconds: float | None) -> Iterator[Any]:
    """Yields once for each trial that may start. The clock runs from the first."""
    if trials is not None:
        check_whole("trials", trials, 1, 2**31)
    if seconds is None:
        return track(range(trials or DEFAULT_TRIALS), "Tuning")
    check_number("seconds", seconds, positive=True)
    return islice(_while_time_lasts(seconds), trials)


def _while_time_lasts(seconds: float) -> Iterator[None]:
    started = monotonic()
    for percent in track(range(1, 101), "Tuning"):
        while monotonic() - started < seconds * percent / 100:
            yield


def _named_in(spec: str) -> set[str]:
    return set(re.findall(r"(\w+)\s*=", spec.replace("-", "_")))

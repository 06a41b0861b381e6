"""Several models judged on the same held-out ratings or events."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from foretaste.data.events import Events
from foretaste.data.ratings import Ratings
from foretaste.errors import ForetasteError, Setting
from foretaste.evaluation.entrants import POPULARITY, Entrant, default_entrants, entrants_of
from foretaste.evaluation.holdout import Holdout, warn_if_not_later
from foretaste.evaluation.procedure import Procedure
from foretaste.evaluation.results import Evaluation, FoldResult
from foretaste.evaluation.runs import Fold
from foretaste.extras import import_extra
from foretaste.fitted.archive import PathLike
from foretaste.io.reading import read_events, read_ratings
from foretaste.io.table import NoRatingsError
from foretaste.models.catalog import RANKERS
from foretaste.progress import track


def evaluate(
    models: Any,
    ratings: Any = None,
    *,
    events: Any = None,
    test: Any = None,
    split: str = "random",
    test_size: float = 0.1,
    folds: int | None = None,
    per_fold: bool = False,
    seed: int = 0,
    n: int | None = None,
    at: Any = None,
    test_times: bool = False,
    top: int | Sequence[int] | None = None,
    liked: float | None = None,
    by: str = "relevance",
    ranker: Any = "auto",
    items: Any = None,
    users: Any = None,
    report: PathLike | None = None,
) -> pl.DataFrame:
    """Fit a copy of each model and measure it on ratings or events that it has not seen.

    Args:
        models: A model, a ranker, a spec such as `"item-knn:k=20"`, or an object with
            scikit-learn's `fit` and `predict`. Or a list of them, a dict that names them, or
            `None` for the default comparison.
        ratings: `Ratings` or any source of them. For rankers it may be events.
        events: Unrated events to learn from too. Without `ratings`, rankers are tested on them.
        test: The test ratings or events. By default they are held out.
        split, test_size, n, at: How they are held out, as in `Ratings.split`.
        folds: Test every pair once instead, in this many random folds.
        per_fold: Return a row for each model in each fold.
        seed: Decides the split and the bootstrap. Models have their own.
        test_times: Tell the models when each test rating was given.
        top: Also judge lists of this length, or of each of these lengths, beside the most popular
            items. With a ranker among the models it is 10 by default.
        liked: The least rating that is a hit in a list. By default, the scale's top quarter is.
        by: How rating models order their lists, as in `recommend`.
        ranker: The ranker inside each rating model, as in `fit`.
        items, users: Tables of attributes, as in `fit`.
        report: Also write a page with plots to this HTML file.

    Returns:
        A row for each model, in the order given.
    """
    if report is not None:
        import_extra("matplotlib")
    check_per_fold(per_fold, folds)
    entrants = None if models is None else entrants_of(models)
    holdout = Holdout(test, split, test_size, folds, seed, n, at)
    procedure = Procedure(test_times, top, liked, by, ranker, items, users, report is not None)
    evaluation = compare(entrants, read_data(ratings, events, entrants), holdout, procedure)
    if report is not None:
        from foretaste.evaluation.report.page import write_report

        write_report(evaluation, report)
    return evaluation.table_by_fold if per_fold else evaluation.table


def compare(
    entrants: list[Entrant] | None,
    data: Ratings | Events,
    holdout: Holdout,
    procedure: Procedure,
    parts: Iterable[tuple[Any, Any]] | None = None,
) -> Evaluation:
    """`evaluate`, keeping every prediction. `parts` are the holdout's, if they are already made."""
    entrants = entrants or default_entrants(data)
    check_suited(entrants, data)
    if not all(entrant.predicts for entrant in entrants):
        procedure = procedure.with_lists()
    procedure = replace(procedure.for_data(data), hide_times_from_rankers=holdout.is_random)
    entrants = [*entrants, POPULARITY] if procedure.cutoffs else entrants
    for entrant in entrants:
        entrant.rehearse(procedure)
    results = []
    for number, (train, test) in enumerate(parts or holdout.parts(data), 1):
        if holdout.test is not None and procedure.cutoffs and procedure.by == "relevance":
            warn_if_not_later(train, test)
        fold = Fold(train, test, procedure)
        description = "Comparing models" + (f", fold {number}" if holdout.folds else "")
        results.append(FoldResult.of(fold, [*map(fold.run, track(entrants, description))]))
    return Evaluation(data, holdout, procedure, entrants, results)


def read_data(ratings: Any, events: Any, entrants: list[Entrant] | None = None) -> Ratings | Events:
    """What is to be split. Events beside ratings become their `unrated`, which a split respects."""
    if ratings is None and events is None:
        raise ForetasteError("There is nothing to evaluate on. Give ratings, events or both.")
    tables = [] if events is None else [read_events(events)]
    if ratings is None or isinstance(ratings, Events):
        return Events.joined(tables if ratings is None else [ratings, *tables])
    try:
        rated = read_ratings(ratings)
    except NoRatingsError:
        if not entrants or any(entrant.predicts for entrant in entrants):
            raise
        return Events.joined([read_events(ratings), *tables])
    return rated.with_events(*tables)


def check_per_fold(per_fold: bool, folds: int | None) -> None:
    if per_fold and folds is None:
        raise ForetasteError(
            Setting("per_fold", True), " needs a number of ", Setting("folds"), "."
        )


def check_suited(entrants: list[Entrant], data: Ratings | Events) -> None:
    for entrant in entrants:
        if entrant.predicts and isinstance(data, Events):
            raise ForetasteError(
                f"{entrant.name} learns from ratings, and there are only events. Give ratings "
                f"too, or choose among the rankers: {', '.join(RANKERS)}."
            )

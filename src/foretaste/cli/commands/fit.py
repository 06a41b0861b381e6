"""`foretaste fit`."""

import time
from dataclasses import replace
from typing import Annotated, Any

from foretaste.cli.commands.inspect import described, learned_facts
from foretaste.cli.options.cluster import Cluster, on_cluster
from foretaste.cli.options.flags import Option
from foretaste.cli.options.models import (
    RANKER_HELP,
    SPEC_HELP,
    NewModelFile,
    Seed,
    model_from,
    save_model,
)
from foretaste.cli.options.paths import check_output
from foretaste.cli.options.reading import (
    EventFile,
    ItemTable,
    RatingsFiles,
    Reading,
    UserTable,
)
from foretaste.cli.output import terminal
from foretaste.errors import ForetasteError
lazy from foretaste.io.report import summary
lazy from foretaste.models.base import checked_ranker
lazy from foretaste.models.catalog import DEFAULT_RANKER
lazy from foretaste.rankers.base import Ranker

LONGEST_FACT = 80  # characters in the notice of a fit; `inspect` shows the longer ones


def fit(
    sources: RatingsFiles = None,
    *,
    output: NewModelFile,
    spec: Annotated[
        str | None,
        Option(
            "--model",
            metavar="SPEC",
            help=f"{SPEC_HELP}  [default: bayes, or factors on a cluster]",
        ),
    ] = None,
    ranker: Annotated[
        str,
        Option(
            metavar="SPEC",
            help=f"What orders the lists: {RANKER_HELP}; auto; or none, for the predicted rating. "
            "With --events alone, it is all that is fitted.",
        ),
    ] = "auto",
    reading: Reading,
    events: EventFile,
    items: ItemTable,
    users: UserTable,
    no_ratings: Annotated[
        bool,
        Option(
            "--no-ratings",
            help="Keep the ratings out of the file. It can then predict, and recommend with "
            "--rated, but not recommend to its own users, explain or update.",
        ),
    ] = False,
    cluster: Cluster = None,
    seed: Seed = 0,
) -> None:
    """Learn from ratings, events or both, and save the model.

    \b
    foretaste fit ratings.csv --items films.csv -o films.ft
    foretaste fit ratings.csv --model item-knn:k=20 -o knn.ft
    foretaste fit --events views.csv -o shop.ft
    """
    if not (sources or events.file):
        raise ForetasteError("Give RATINGS, or --events FILE, or both.")
    check_output(output, [*(sources or []), *(events.file or []), items.file, users.file])
    model, inner = _chosen(spec, ranker, bool(sources), cluster is not None, seed)
    if no_ratings and model.needs_ratings:
        raise ForetasteError(f"{model.name} predicts from the ratings, so leave out --no-ratings.")
    if cluster is not None and events.file and sources:
        raise ForetasteError("A cluster fits ratings alone. Add the events afterwards, by update.")
    with on_cluster(cluster, fitting=model) as remote:
        if remote and sources:
            terminal.notice(summary(ratings := remote.read_ratings(sources, **reading.settings())))
        elif remote:
            ratings = remote.read_events(events.file, **events.settings(reading))
            terminal.notice(summary(ratings))
        else:
            # The input order is of no use to a fit, and takes memory.
            ratings = replace(reading.ratings(sources), positions=None) if sources else None
        had = None if remote else events.read(reading, alone=not sources)
        tables = {"items": items.read(reading.encoding), "users": users.read(reading.encoding)}
        started = time.perf_counter()
        if remote:
            model = remote.fit(model, ratings, ranker=inner, **tables)
        elif isinstance(model, Ranker):
            model.fit(had if ratings is None else ratings.with_events(had), **tables)
        else:
            model.fit(ratings, events=had, ranker=inner, **tables)
        del ratings, had
    _report(model.spec, started, learned_facts(model))
    if (fitted := model.fitted).rating_model is not None and fitted.ranker is not None:
        started = time.perf_counter()
        facts = fitted.ranking.facts()
        _report(f"the ranker {fitted.ranker.spec}", started, facts)
    save_model(model, output, ratings=not no_ratings)


def _chosen(
    spec: str | None, ranker: str, has_ratings: bool, is_remote: bool, seed: int
) -> tuple[Any, Any]:
    """What to fit and, for a rating model, its ranker."""
    inner: Any = None if ranker == "none" else checked_ranker(ranker)
    if isinstance(inner, Ranker):
        inner = model_from(ranker, seed)
    if spec is None and not has_ratings:
        if inner is None:
            raise ForetasteError("With --events alone and --ranker none, there is nothing to fit.")
        usual = "implicit-als" if is_remote else DEFAULT_RANKER
        return model_from(usual, seed) if inner == "auto" else inner, None
    model = model_from(spec or ("factors" if is_remote else "bayes"), seed)
    if isinstance(model, Ranker) and ranker != "auto":
        raise ForetasteError(f"{model.name} is itself a ranker, so leave out --ranker.")
    if not (isinstance(model, Ranker) or has_ratings):
        raise ForetasteError(
            f"{model.name} predicts ratings, so it needs RATINGS. For events alone, choose a "
            "ranker with --ranker, or leave out --model."
        )
    return model, inner


def _report(what: str, started: float, facts: dict[str, Any]) -> None:
    seconds = time.perf_counter() - started
    shown = [f"{name.replace('_', ' ')} {described(value)}" for name, value in facts.items()]
    choices = "; ".join(fact for fact in shown if len(fact) <= LONGEST_FACT)
    terminal.notice(f"Fitted {what} in {seconds:.2f} s{choices and ': ' + choices}.")

"""`foretaste fit`."""

import time
from typing import TYPE_CHECKING, Annotated

from typer import Option

from foretaste.cli.options.cluster import Cluster, on_cluster
from foretaste.cli.options.models import SPEC_HELP, NewModelFile, Seed, model_from, save_model
from foretaste.cli.options.paths import check_output
from foretaste.cli.options.reading import ItemTable, RatingsFiles, Reading, UserTable
from foretaste.cli.output import terminal
from foretaste.errors import ForetasteError

if TYPE_CHECKING:
    from foretaste.models.base import Model


def fit(
    sources: RatingsFiles,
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
    reading: Reading,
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
    """Learn from ratings and save the model.

    \b
    foretaste fit ratings.csv --items films.csv -o films.ft
    foretaste fit ratings.csv --model item-knn:k=20 -o knn.ft
    """
    from foretaste.io.report import summary

    check_output(output, [*sources, items.file, users.file])
    model = model_from(spec or ("bayes" if cluster is None else "factors"), seed)
    if no_ratings and model.needs_ratings:
        raise ForetasteError(f"{model.name} predicts from the ratings, so leave out --no-ratings.")
    with on_cluster(cluster, fitting=model) as remote:
        if remote:
            terminal.notice(summary(ratings := remote.read_ratings(sources, **reading.settings())))
        else:
            ratings = model.what_it_uses(reading.ratings(sources))
        tables = {"items": items.read(reading.encoding), "users": users.read(reading.encoding)}
        started = time.perf_counter()
        model = remote.fit(model, ratings, **tables) if remote else model.fit(ratings, **tables)
        del ratings
    terminal.notice(
        f"Fitted {model.spec} in {time.perf_counter() - started:.2f} s{_choices(model)}."
    )
    save_model(model, output, ratings=not no_ratings)


def _choices(model: "Model") -> str:
    from foretaste.cli.commands.inspect import described, learned_facts

    facts = [f"{name.replace('_', ' ')} {described(v)}" for name, v in learned_facts(model).items()]
    return ": " + "; ".join(facts) if facts else ""

"""`foretaste recommend`."""

from dataclasses import asdict
from functools import partial
from typing import Annotated, Any

lazy import polars as pl

from foretaste.cli.options import naming
from foretaste.cli.options.cluster import Cluster, on_cluster
from foretaste.cli.options.flags import Argument, Option
from foretaste.cli.options.lists import Filters, Order
from foretaste.cli.options.models import ModelFile, load_model
from foretaste.cli.options.reading import Reading
from foretaste.cli.output import terminal
from foretaste.cli.output.results import Output
from foretaste.errors import ForetasteError, listed
lazy from foretaste.data.ids import UNKNOWN
lazy from foretaste.data.training import ITEMS, USERS
lazy from foretaste.models.base import Model

STARS = {"prediction": 2, "low": 2, "high": 2}


def recommend(
    model_file: ModelFile,
    users: Annotated[list[str] | None, Argument(metavar="USER...", help="Users' ids.")] = None,
    *,
    everyone: Annotated[bool, Option("--all", help="In place of a USER: every user.")] = False,
    rated: naming.Rated = None,
    had: Annotated[
        list[str] | None,
        Option(
            metavar="ITEM",
            help="In place of a USER: someone new, who had this item. Repeat it, the latest last.",
        ),
    ] = None,
    n: Annotated[int, Option("-n", metavar="N", help="How many items for each user.")] = 10,
    order: Order,
    diversity: Annotated[
        float, Option(metavar="X", help="From 0 to 1: favour items unlike those above them.")
    ] = 0,
    filters: Filters,
    min_ratings: Annotated[
        int, Option(metavar="N", help="Leave out items with fewer ratings. 0 lets new items in.")
    ] = 1,
    seen: Annotated[bool, Option("--seen", help="Allow items that the user has had.")] = False,
    reasons: Annotated[
        int, Option(metavar="K", help="Name up to K of the user's own items behind each.")
    ] = 0,
    cluster: Cluster = None,
    ratings: Annotated[
        list[str] | None,
        Option(metavar="FILES", help="With --cluster, for a model that does not hold its ratings."),
    ] = None,
    output: Output,
    reading: Reading,
) -> None:
    """List the best items that a user has not rated or had.

    \b
    foretaste recommend films.ft ana
    foretaste recommend films.ft ana --where genres=Horror --reasons 2
    foretaste recommend films.ft --rated Alien=5 'Toy Story=2'
    foretaste recommend shop.ft --had kettle --had mug
    foretaste recommend films.ft --all -o lists.parquet
    """
    users, rated = naming.split_rated(users, rated)
    if rated and users:
        raise ForetasteError(
            f"--rated takes ITEM=RATING, not {users[0]!r}, and no USER goes with it. "
            "Quote a title with spaces, as in --rated 'Toy Story=5'."
        )
    if bool(users) + everyone + bool(rated or had) != 1:
        raise ForetasteError(
            "Say for whom, with one of: a USER, --all, or --rated ITEM=RATING and --had ITEM."
        )
    if (cluster is not None and not everyone) or (ratings and cluster is None):
        raise ForetasteError("--cluster goes with --all, and --ratings with --cluster.")
    output.check(model_file, filters.allow, filters.deny, *ratings or [])
    model = load_model(model_file)
    settings: dict[str, Any] = {
        "n": n,
        "min_ratings": min_ratings,
        "diversity": diversity,
        "seen": seen,
        "reasons": reasons,
        **asdict(order),
        **filters.settings(model, reading.encoding),
    }
    worded = partial(_with_titles, model) if reasons and output.is_readable else lambda table: table
    if cluster is not None:
        with on_cluster(cluster) as remote:
            lists = remote.recommend_all(
                model, ratings=ratings or None, **settings, **reading.settings()
            )
            output.show(map(worded, lists), STARS)
        return
    if everyone:
        output.show(map(worded, model.recommend_in_blocks(**settings)), STARS)
        return
    if rated or had:
        table = naming.newcomer(model, rated, had or []).recommend(**settings)
    else:
        table = model.recommend(users, **settings)
        _warn_of_unknown(model, users)
    if not len(table):
        terminal.warn("No unrated item is left to recommend.")
    table = worded(table)
    output.show(trimmed(table) if output.is_readable and len(users) < 2 else table, STARS)


def trimmed(table: pl.DataFrame) -> pl.DataFrame:
    """One person's list without the columns that say nothing, to leave room for titles."""
    is_plain = "basis" in table and (table["basis"] == "model").all()
    return table.drop("user", *["basis"] * is_plain)


def _with_titles(model: Model, table: pl.DataFrame) -> pl.DataFrame:
    """The reasons as one text, by title where there is one."""
    labels, texts = model.fitted.labels[ITEMS], []
    for ids in table["because"].to_list():
        titles = labels.picks(ids).tolist() if labels else ids
        texts.append("; ".join(str(title or id) for title, id in zip(titles, ids, strict=True)))
    return table.with_columns(because=pl.Series(texts, dtype=pl.String))


def _warn_of_unknown(model: Model, users: list[str]) -> None:
    if unknown := [user for user in users if model.fitted.ids[USERS].row(user) == UNKNOWN]:
        terminal.warn(
            f"The model knows no user {listed(unknown)}, so it lists items that most people like. "
            f"Its ids look like {model.users_[:1].item()!r}."
        )

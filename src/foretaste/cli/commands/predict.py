"""`foretaste predict`."""

import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any

lazy import polars as pl

from foretaste.cli.options import naming
from foretaste.cli.options.cluster import Cluster, on_cluster
from foretaste.cli.options.flags import Argument, Option
from foretaste.cli.options.models import ModelFile, load_model
from foretaste.cli.options.reading import PairReading
from foretaste.cli.output import terminal
from foretaste.cli.output.results import Output
from foretaste.errors import ForetasteError, ForetasteWarning
lazy from foretaste.data.ids import UNKNOWN
lazy from foretaste.fitted.results import to_frame
lazy from foretaste.io.columns.times import to_seconds
lazy from foretaste.models.base import Model
lazy from foretaste.queries.predict import id_column
lazy from foretaste.queries.search import find_items

UserAndItem = Annotated[
    list[str] | None, Argument(metavar="USER ITEM", help="A user's id, and an item's id or title.")
]

_ADVICE = "Check the file, or choose its columns with --user-column and --item-column."
_FALLBACKS = {
    "unknown_user": "an unknown user",
    "unknown_item": "an unknown item",
    "unknown_both": "an unknown user and item",
    "no_neighbors": "no neighbours",
}


def predict(
    model_file: ModelFile,
    words: UserAndItem = None,
    *,
    pairs: Annotated[
        str | None,
        Option(metavar="FILE", help="In place of USER ITEM: a table of users and items."),
    ] = None,
    rated: naming.Rated = None,
    time: Annotated[
        str | None,
        Option(metavar="WHEN", help="When the rating is given: a date, or Unix seconds."),
    ] = None,
    level: Annotated[
        float | None,
        Option(
            metavar="CHANCE", help="How often the rating lies from low to high.  [default: 0.9]"
        ),
    ] = None,
    distribution: Annotated[
        bool, Option("--distribution", help="Give the chance of each level of the scale instead.")
    ] = False,
    cluster: Cluster = None,
    output: Output,
    reading: PairReading,
) -> None:
    """Predict a user's rating of an item, or many from a file.

    \b
    foretaste predict films.ft ana Alien
    foretaste predict films.ft ana Alien --distribution
    foretaste predict films.ft --pairs pairs.csv -o predictions.csv
    """
    words, rated = naming.split_rated(words, rated)
    if (pairs is not None) == bool(words or rated):
        raise ForetasteError("Give either a USER and an ITEM, or --pairs FILE.")
    if rated and time is not None:
        raise ForetasteError("--time is for the model's own users, so it cannot go with --rated.")
    if cluster is not None and (pairs is None or time is not None):
        raise ForetasteError("--cluster goes with --pairs, and without --time.")
    if distribution and (cluster is not None or level is not None):
        raise ForetasteError("--distribution goes without --cluster and --level.")
    user, item = naming.user_and_item(words, rated) if pairs is None else (None, "")
    output.check(model_file, pairs)
    model = load_model(model_file)
    settings = {} if level is None else {"level": level}
    if cluster is not None:
        with on_cluster(cluster) as remote:
            output.show(
                _checked(remote.predict(model, pairs, **settings, **reading.pair_settings()))
            )
        return
    asker = model
    if rated:
        asker, asked = naming.newcomer(model, rated), naming.item_named(model, item)
    elif pairs is None:
        asked = _at(
            one_pair(model, user, naming.item_named(model, item)), time, reading.time_format
        )
    else:
        asked = _at(known_pairs(model, reading.pairs(pairs), pairs), time, reading.time_format)
    table = asker.predict_frame(asked, **settings)
    if level is not None and "low" not in table.columns:
        terminal.warn(f"--level changes nothing, since {model.name} has no intervals. bayes has.")
    warn_of_fallbacks(table)
    if distribution:
        with warnings.catch_warnings(action="ignore", category=ForetasteWarning):  # told above
            table = asker.distribution(asked)
    output.show(table)


def one_pair(model: Model, user: Any, item: Any) -> pl.DataFrame:
    """A table of one pair, with the ids as the model spells them."""
    fitted = model.fitted
    users, items = (
        id_column(fitted, side, [id], fitted.ids[side].rows([id]))
        for side, id in enumerate((user, item))
    )
    return to_frame({"user": users, "item": items})


def warn_of_fallbacks(table: pl.DataFrame) -> None:
    _warn(_bases(table))


def _bases(table: pl.DataFrame) -> Counter[str]:
    return Counter(dict(table["basis"].value_counts().iter_rows()))


def _warn(counts: Counter[str]) -> None:
    found = {cause: counts[basis] for basis, cause in _FALLBACKS.items() if basis in counts}
    if found and counts.total() == 1:
        terminal.warn(f"This pair has {next(iter(found))}, so the prediction is a fallback.")
    elif found:
        causes = ", ".join(f"{n:,} with {cause}" for cause, n in found.items())
        fallbacks = sum(found.values())
        terminal.warn(f"{fallbacks:,} of {counts.total():,} pairs got a fallback: {causes}.")


def _checked(tables: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    counts = Counter[str]()
    for table in tables:
        counts += _bases(table)
        yield table
    if counts["unknown_both"] == counts.total():
        raise ForetasteError(f"No user or item in the pairs is known to the model. {_ADVICE}")
    _warn(counts)


def known_pairs(model: Model, pairs: pl.DataFrame, source: str) -> pl.DataFrame:
    """Pairs of which the model knows nothing come from the wrong file or the wrong columns."""
    pairs = pairs.with_columns(find_items(model, pairs["item"]))
    sides = zip(model.fitted.ids, ("user", "item"), strict=True)
    if len(pairs) and all((ids.rows(pairs[name]) == UNKNOWN).all() for ids, name in sides):
        raise ForetasteError(
            f"No user or item in {source} is known to the model: the first pair is "
            f"{pairs.row(0)[:2]}, and the model's ids look like "
            f"{(model.users_[:1].item(), model.items_[:1].item())}. {_ADVICE}"
        )
    return pairs


def _at(pairs: pl.DataFrame, time: str | None, time_format: str | None) -> pl.DataFrame:
    if time is None:
        return pairs
    try:
        seconds = int(to_seconds(time, time_format)[0])
    except ForetasteError:
        raise ForetasteError(
            f"--time takes a date such as 2024-01-31, or Unix seconds, not {time!r}."
        ) from None
    return pairs.with_columns(time=pl.from_epoch(pl.lit(seconds, pl.Int64)))

"""`foretaste explain`."""

import warnings
from typing import Annotated, Any

lazy import polars as pl

from foretaste.checks import check_whole
from foretaste.cli.commands.predict import UserAndItem, one_pair, warn_of_fallbacks
from foretaste.cli.options import naming
from foretaste.cli.options.flags import Option
from foretaste.cli.options.models import ModelFile, load_model
from foretaste.cli.output import terminal
from foretaste.cli.output.results import Output
from foretaste.errors import ForetasteWarning
lazy from foretaste.models.base import Model

_REASONS = {
    "mean": "the starting point for everyone",
    "user_bias": "how {who} in general",
    "item_bias": "how this item is rated in general",
    "cluster": "how such users rate such items",
    "prior": "what is expected before any stars are counted",
    "remainder": "the rest, which no one rating accounts for",
    "clipping": "to stay on the scale",
}


def explain(
    model_file: ModelFile,
    words: UserAndItem = None,
    *,
    rated: naming.Rated = None,
    n: Annotated[
        int,
        Option("-n", metavar="N", help="How many ratings to name. CSV and JSON have all."),
    ] = 5,
    output: Output,
) -> None:
    """Show the parts that add up to a prediction.

    \b
    foretaste explain films.ft ana Alien
    foretaste explain films.ft Aliens --rated Alien=5 'Toy Story=2'
    """
    check_whole("n", n, 0)
    words, rated = naming.split_rated(words, rated)
    user, text = naming.user_and_item(words, rated)
    output.check(model_file)
    model = load_model(model_file)
    item = naming.item_named(model, text)
    person = naming.newcomer(model, rated) if rated else None
    with warnings.catch_warnings(action="ignore", category=ForetasteWarning):  # told below
        if person is None:
            parts, pair = model.explain(user, item), one_pair(model, user, item)
            prediction = model.predict_frame(pair)
        else:
            parts, prediction = person.explain(item), person.predict_frame(item)
    warn_of_fallbacks(prediction)
    if output.is_readable:
        print_account(model, prediction, parts, n, is_new=person is not None)
    else:
        output.show(parts)


def print_account(
    model: Model, prediction: pl.DataFrame, parts: pl.DataFrame, n: int, is_new: bool = False
) -> None:
    """The parts in words, with the `n` weightiest ratings named and the others summed."""
    row = prediction.row(0, named=True)
    who = "you" if is_new else f"user {row['user']}"
    ends = dict.fromkeys(f"{row[end]:.1f}" for end in ("low", "high") if end in row)
    likely = f", probably {' to '.join(ends)}" if ends else ""
    terminal.say(
        f"{who[0].upper()}{who[1:]} would rate {naming.title(model, row['item'])} "
        f"about {row['prediction']:.2f}{likely}.",
        bold=True,
    )
    terminal.say()
    ratings = parts.filter(term="rating")
    named, others = ratings.head(n), ratings.slice(n)
    lines = []
    for term in parts["term"].unique(maintain_order=True):
        if term != "rating":
            reason = _REASONS[term].format(who=f"{who} rate{'s' * (not is_new)}")
            lines.append((parts.filter(term=term)["contribution"].sum(), reason))
            continue
        lines += [(p["contribution"], _rating_reason(model, who, p)) for p in named.to_dicts()]
        if len(others):
            rest = terminal.counted(len(others), "other rating" if len(named) else "rating")
            lines.append((others["contribution"].sum(), rest))
    for amount, reason in lines:
        if f"{amount:z.2f}" != "0.00" or reason != _REASONS["remainder"]:
            terminal.say(f"{amount:+z8.2f}  {reason}")
    terminal.say(f"{row['prediction']:8.2f}  in total", bold=True)


def _rating_reason(model: Model, who: str, part: dict[str, Any]) -> str:
    stars, label = f"{part['rating']:g}", part.get("label")
    if model.name == "user-knn":
        reason = f"{label or 'user ' + part['id']} gave it {stars}"
    else:
        reason = f"{who} gave {stars} to {label or naming.title(model, part['id'])}"
    return reason + f" (similarity {part['weight']:.2f})" * model.name.endswith("knn")

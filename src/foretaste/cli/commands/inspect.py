"""`foretaste inspect`."""

from typing import Annotated, Any

lazy import polars as pl

from foretaste.cli.options.flags import Argument, Option
from foretaste.cli.options.models import load_model
from foretaste.cli.options.paths import is_model_file
from foretaste.cli.options.reading import EventFile, Reading
from foretaste.cli.output import terminal
from foretaste.cli.output.results import Output
from foretaste.errors import ForetasteError
lazy from foretaste.cli.output.tables import print_table
lazy from foretaste.io.report import event_facts, rating_facts
lazy from foretaste.recommender import Recommender

LONGEST_BAR = 40


def inspect(
    sources: Annotated[
        list[str] | None,
        Argument(metavar="RATINGS|MODEL", help="Ratings, as `fit` takes them, or a model file."),
    ] = None,
    *,
    events: Annotated[
        list[str] | None, Option(metavar="FILE", help="Describe these events instead.")
    ] = None,
    output: Output,
    reading: Reading,
) -> None:
    """Describe a file of ratings or events, or a model.

    Use it to check that a file is read as you mean it, before you fit.
    """
    if bool(sources) == bool(events):
        raise ForetasteError("Give one thing to describe: RATINGS, a MODEL or --events FILE.")
    sources = sources or []
    output.check(*sources, *(events or []))
    if (had := EventFile(events).read(reading, alone=True)) is not None:
        facts = event_facts(had)
    elif len(sources) == 1 and (is_model_file(sources[0]) or sources[0].endswith(".ft")):
        facts = _model_facts(load_model(sources[0]))
    else:
        facts = rating_facts(reading.ratings(sources))
    if output.is_readable:
        _print_facts(facts)
    else:
        output.show_object(facts)


def learned_facts(model: Recommender) -> dict[str, Any]:
    """What the fit chose by itself or found out."""
    fitted = model.fitted
    if fitted.rating_model is None:
        return fitted.ranking.facts() if fitted.ranking else {}
    facts, factorization = dict(fitted.learned), fitted.scorer.factorization
    if history := facts.pop("loss_history", None):
        facts.setdefault("iterations", len(history))
    factors = factorization and factorization.vectors(1).shape[1]
    return ({"factors": factors} if factors else {}) | facts


def described(value: Any) -> str:
    """A JSON value in a few words."""
    if isinstance(value, dict):
        return ", ".join(f"{key.replace('_', ' ')} {described(v)}" for key, v in value.items())
    if isinstance(value, list):
        return (" to " if len(value) == 2 else ", ").join(map(described, value))
    if value is None or isinstance(value, bool):
        return {None: "none", True: "yes", False: "no"}[value]
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:,.5g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _model_facts(model: Recommender) -> dict[str, Any]:
    fitted = model.fitted
    user_labels, item_labels = (len(labels.ids) if labels else 0 for labels in fitted.labels)
    (n_ratings, n_events), scale = fitted.data.sizes, fitted.data.scale
    facts: dict[str, Any] = {
        "model": model.name,
        "settings": model.get_params(),
        "learned": learned_facts(model),
    }
    scorer = fitted.rating_model and fitted.scorer
    if scorer:
        facts["ranker"] = fitted.ranker and fitted.ranker.spec
        facts["ranker_learned"] = fitted.ranking.facts() if fitted.ranking else {}
    facts |= {
        "ratings": n_ratings,
        "events": n_events,
        "users": len(model.users_),
        "items": len(model.items_),
    }
    if scorer:
        facts["mean"] = _mean(fitted.predictor)
    return facts | {
        "scale": scale and list(scale),
        "labels": {"users": user_labels, "items": item_labels},
        "intervals": bool(scorer and scorer.likelihood),
        "holds_ratings": fitted.data.is_held,
    }


def _mean(predictor: Any) -> float:
    """α if the model has one in the ratings' units, and else the mean of the training ratings."""
    factorization, likelihood = predictor.scorer.factorization, predictor.scorer.likelihood
    is_plain = factorization and (likelihood is None or likelihood.is_identity)
    return float(factorization.mean if is_plain else predictor.high.threshold)


def _print_facts(facts: dict[str, Any]) -> None:
    facts = dict(facts)
    spread = facts.pop("spread", [])
    if "columns" in facts:
        columns = ", ".join(f"{role} = {name}" for role, name in facts["columns"].items())
        facts["columns"] = columns + " (by position)" * facts.pop("by_position")
    if "density" in facts:
        facts["density"] = f"{100 * facts['density']:.3g}% of all pairs are rated"
    width = max(map(len, facts))
    for name, value in facts.items():
        terminal.say(f"{name.replace('_', ' '):{width}}  {described(value) or 'none'}")
    if spread:
        terminal.say()
        _print_spread(spread)


def _print_spread(bars: list[dict[str, Any]]) -> None:
    def span(low: float, high: float) -> str:
        return f"{low:g}" if low == high else f"{low:.3g} to {high:.3g}"

    counts = pl.Series("count", [int(bar["count"]) for bar in bars])
    lengths = (LONGEST_BAR * counts / counts.max()).ceil().cast(int)
    table = {
        "rating": [span(bar["low"], bar["high"]) for bar in bars],
        "count": counts,
        "%": 100 * counts / counts.sum(),
        " ": ["█" * length for length in lengths],
    }
    print_table(pl.DataFrame(table), {"%": 1})

"""Models as the shell names, loads and saves them."""

from typing import Annotated, Any

lazy from rich.filesize import decimal

from foretaste.checks import check_seed
from foretaste.cli.options.flags import Argument, Option
from foretaste.cli.options.paths import expanded
from foretaste.cli.output import terminal
lazy from foretaste.models.catalog import from_spec, load
lazy from foretaste.recommender import Recommender

SPEC_HELP = (
    "bayes, factors, item-knn, user-knn, slope-one, co-clustering, svd, bias or mean. "
    "Settings may follow, as in factors:factors=32,solver=sgd."
)

RANKER_HELP = "blend, ease, implicit-als, pure-svd or popular, with any settings"

ModelFile = Annotated[str, Argument(metavar="MODEL", help="A file that `foretaste fit` wrote.")]
NewModelFile = Annotated[
    str, Option("--output", "-o", metavar="MODEL", help="The model file to write.")
]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same result.")]


def model_from(spec: str, seed: int = 0) -> Any:
    """An unfitted model or ranker. It takes the seed if it uses one and its spec gives none."""
    check_seed(seed)
    model = from_spec(spec)
    takes_seed = "seed" in model.get_params() and "seed" not in spec
    return model.with_settings(seed=seed) if takes_seed else model


def load_model(path: str) -> Any:
    """Load, and say what was read."""
    model = load(expanded(path))
    terminal.notice(f"Read {path}: {_summary(model)}.")
    return model


def save_model(model: Recommender, path: str, *, ratings: bool = True) -> None:
    """Save, and say what was written."""
    model.save(path, ratings=ratings)
    size = decimal(expanded(path).stat().st_size)
    what = "ratings" if model.fitted.data.scale else "events"
    held = f"holds the {what}" if ratings and model.fitted.data.is_held else f"no {what}"
    terminal.notice(f"Wrote {path} ({size}, {held}): {_summary(model)}.")


def _summary(model: Recommender) -> str:
    scale, (n_ratings, n_events) = model.fitted.data.scale, model.fitted.data.sizes
    counts = [(n_ratings, "rating")] * bool(scale) + [(n_events, "unrated pair")] * bool(n_events)
    counts += [(len(model.users_), "user"), (len(model.items_), "item")]
    sizes = ", ".join(terminal.counted(*count) for count in counts)
    kind = "ranker" if model.fitted.rating_model is None else "model"
    return f"{model.spec} {kind} of {sizes}" + (
        f", scale {scale[0]:g} to {scale[1]:g}" if scale else ""
    )

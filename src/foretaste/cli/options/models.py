"""Models as the shell names, loads and saves them."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from foretaste.cli.options.paths import expanded
from foretaste.cli.output import terminal

if TYPE_CHECKING:
    from foretaste.models.base import Model

SPEC_HELP = (
    "bayes, factors, item-knn, user-knn, svd, bias or mean. Settings may follow, as in "
    "factors:factors=32,solver=sgd."
)

ModelFile = Annotated[str, Argument(metavar="MODEL", help="A file that `foretaste fit` wrote.")]
NewModelFile = Annotated[
    str, Option("--output", "-o", metavar="MODEL", help="The model file to write.")
]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same result.")]


def model_from(spec: str, seed: int = 0) -> "Model":
    """An unfitted model. It takes the seed if it uses one and its spec gives none."""
    from foretaste.checks import check_seed
    from foretaste.models.catalog import from_spec

    check_seed(seed)
    model = from_spec(spec)
    takes_seed = "seed" in model.get_params() and "seed" not in spec
    return model.with_settings(seed=seed) if takes_seed else model


def load_model(path: str) -> "Model":
    """Load, and say what was read."""
    from foretaste.models.catalog import load

    model = load(expanded(path))
    terminal.notice(f"Read {path}: {_summary(model)}.")
    return model


def save_model(model: "Model", path: str, *, ratings: bool = True) -> None:
    """Save, and say what was written."""
    from rich.filesize import decimal

    model.save(path, ratings=ratings)
    size = decimal(expanded(path).stat().st_size)
    held = "holds the ratings" if ratings and model.fitted.ratings is not None else "no ratings"
    terminal.notice(f"Wrote {path} ({size}, {held}): {_summary(model)}.")


def n_ratings(model: "Model") -> int:
    return int(model.fitted.counts[0].sum())


def _summary(model: "Model") -> str:
    low, high = model.scale_
    counts = (n_ratings(model), "rating"), (len(model.users_), "user"), (len(model.items_), "item")
    sizes = ", ".join(terminal.counted(*count) for count in counts)
    return f"{model.spec} model of {sizes}, scale {low:g} to {high:g}"

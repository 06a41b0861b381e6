"""`foretaste demo`."""

import shutil
import textwrap
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

lazy import polars as pl

import foretaste as ft
from foretaste.checks import check_seed
from foretaste.cli.commands.explain import print_account
from foretaste.cli.commands.predict import one_pair
from foretaste.cli.commands.recommend import STARS, trimmed
from foretaste.cli.commands.serve import LOOPBACK, Port, require_server, run_server
from foretaste.cli.options.flags import Option
from foretaste.cli.options.models import Seed, model_from
from foretaste.cli.options.paths import check_output_folder, expanded
from foretaste.cli.output import terminal
from foretaste.cli.output.results import Output
from foretaste.cli.precompiling import precompiling
from foretaste.errors import ForetasteError
lazy from foretaste.kernels.cache import saved
lazy from foretaste.kernels.threads import thread_count
lazy from foretaste.models.training import LocalTraining

USER, ITEM, NEIGHBOURS = "H", "b", 2


def demo(
    save: Annotated[
        str | None,
        Option(metavar="FOLDER", help="Skip the tour, and write simulated files to practise on."),
    ] = None,
    serve: Annotated[
        bool, Option("--serve", help="Skip the tour, and open a page for trying a model.")
    ] = False,
    port: Port = 8000,
    seed: Seed = 0,
) -> None:
    """Take a short tour. It needs no files and no network."""
    check_seed(seed)
    if save is not None and serve:
        raise ForetasteError("Give --save or --serve, not both.")
    if save is not None:
        _save_samples(expanded(save), seed)
        return
    if serve:
        _serve_samples(port, seed)
        return
    is_cold = _can_share_compiling()
    with ExitStack() as later:
        with precompiling(_compile_default_model if is_cold else None):
            _worked_example()
            if is_cold:
                ft.evaluate(["item-knn", "factors"], ft.datasets.example())
                later.enter_context(precompiling(_compile_lists))
        ratings, films = ft.datasets.simulate(seed=seed), ft.datasets.simulate_items(seed=seed)
        best = _comparison(ratings, seed)
    _recommendations(best, ratings, films, seed)
    _lists_from_events(ratings, films, seed)
    _heading("Now with your own ratings")
    terminal.say("foretaste evaluate ratings.csv")
    terminal.say("foretaste fit ratings.csv -o films.ft")
    terminal.say("foretaste recommend films.ft USER")
    terminal.say("foretaste fit --events views.csv -o shop.ft")
    terminal.say()
    _tell("If you have none at hand, `foretaste demo --save sample` writes simulated ones.")


def _can_share_compiling() -> bool:
    """Whether the cache of kernels is empty but writable, and there is a CPU to spare."""
    before = len(saved)
    LocalTraining(ft.datasets.example().by_user, ft.datasets.example().n_items)  # runs one kernel
    return len(saved) > before and thread_count() > 1


def _compile_default_model() -> None:
    ft.evaluate(ft.BayesianFactors(iterations=10), ft.datasets.simulate())


def _compile_lists() -> None:
    model = ft.Blend().fit(ft.datasets.simulate(), items=ft.datasets.simulate_items())
    model.recommend(model.users_[0])


def _save_samples(folder: Path, seed: int) -> None:
    ratings, films, views = (folder / f"{name}.csv" for name in ("ratings", "films", "views"))
    check_output_folder(str(folder))
    if taken := next(filter(Path.exists, (ratings, films, views)), None):
        raise ForetasteError(f"{taken} exists already. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    table = ft.datasets.simulate(seed=seed, names=False).to_frame()
    Output(path=str(ratings)).show(table)
    Output(path=str(views)).show(table.drop("rating"))
    Output(path=str(films)).show(ft.datasets.simulate_items(seed=seed, names=False))


def _serve_samples(port: int, seed: int) -> None:
    require_server()
    terminal.notice("Fitting the default model to simulated ratings of made-up films.")
    ratings, films = ft.datasets.simulate(seed=seed), ft.datasets.simulate_items(seed=seed)
    run_server(ft.BayesianFactors(seed=seed).fit(ratings, items=films), LOOPBACK, port, browse=True)


def _worked_example() -> None:
    ratings = ft.datasets.example()
    model = ft.ItemKNN(k=NEIGHBOURS).fit(ratings)
    frame = ratings.to_frame().sort("user")
    _heading("1. One prediction, by hand", first=True)
    _tell(
        f"Twelve users rated six items. What would {USER} give item {ITEM}? The table comes from "
        "Ha-Myung Park's recommender systems lectures at Kookmin University."
    )
    stars = frame.with_columns(pl.col("rating").cast(int).cast(str))
    grid = stars.pivot("user", index="item", values="rating").sort("item").fill_null(".")
    _show(grid.with_columns(pl.when(item=ITEM).then(pl.lit("?")).otherwise(USER).alias(USER)))

    _tell(
        f"First, how alike are {ITEM} and each other item? Pearson similarity is positive when the "
        "same users rate both above their means, or both below."
    )
    chosen = model.explain(USER, ITEM).filter(term="rating")
    own = dict(stars.filter(user=USER).select("item", "rating").iter_rows())
    others = [item for item in model.items_ if item != ITEM]
    similarities = {
        "item": others,
        f"similarity to {ITEM}": [model.similarity(ITEM, item) for item in others],
        f"{USER}'s rating": [own.get(item, ".") for item in others],
        "neighbour": ["yes" * (item in chosen["id"]) for item in others],
    }
    _show(pl.DataFrame(similarities))

    _tell(
        f"The neighbours are the {NEIGHBOURS} most similar items that {USER} has rated: "
        f"{' and '.join(chosen['id'])}. The prediction is the average of those ratings, weighted "
        "by similarity."
    )
    terms = chosen.select("weight", "rating").rows()
    above = " + ".join(f"{weight:.4f} x {rating:g}" for weight, rating in terms)
    below = " + ".join(f"{weight:.4f}" for weight, _ in terms)
    terminal.say(f"({above}) / ({below}) = {model.predict(USER, ITEM):.4f}", bold=True)


def _comparison(ratings: ft.Ratings, seed: int) -> str:
    """Compare the models, and return the best one's spec."""
    _heading("2. The models compared, on simulated ratings")
    _tell(
        f"Here are {len(ratings):,} simulated ratings of {ratings.n_items:,} made-up films by "
        f"{ratings.n_users:,} made-up users. Each model learns from nine tenths and predicts the "
        "rest. rmse and mae are its errors in stars, so lower is better."
    )
    table = ft.evaluate(None, ratings, seed=seed).sort("rmse")
    seconds = {"fit_seconds": 3, "predict_seconds": 3}
    Output().show(table.select("model", "rmse", "mae", *seconds), seconds)
    return table["model"][0]


def _recommendations(spec: str, ratings: ft.Ratings, films: pl.DataFrame, seed: int) -> None:
    _heading("3. Recommendations, and why")
    model = model_from(spec, seed).fit(ratings, items=films)
    by_activity = ratings.by_user.counts.argsort(kind="stable")
    user = model.users_[by_activity[len(by_activity) // 2]]
    own = ratings.to_frame().filter(user=user).join(films, on="item").sort("rating", "item")
    _tell(f"The simulated user {user} rated {len(own)} films. Among the favourites:")
    _show(own.tail(3).reverse().select("title", "genres", pl.col("rating").cast(int)))

    _tell(f"The best model above, {spec}, suggests these next:")
    best = trimmed(model.recommend(user, n=5))
    shown = ["rank", "title", "genres", *(name for name in STARS if name in best.columns)]
    _show(best.join(films, on="item", maintain_order="left").select(shown), STARS)

    item = best["item"][0]
    print_account(
        model, model.predict_frame(one_pair(model, user, item)), model.explain(user, item), n=3
    )


def _lists_from_events(ratings: ft.Ratings, films: pl.DataFrame, seed: int) -> None:
    _heading("4. Lists without ratings")
    events = ratings.to_frame().select("user", "item")
    ranker = ft.Blend(seed=seed).fit(events, items=films)
    busiest = events["item"].value_counts().sort("count", "item", descending=True)
    horror = busiest.join(films, on="item", maintain_order="left").filter(genres="Horror")
    seen = horror.head(2)
    _tell(
        "Views, plays or purchases are enough. This ranker was told only who watched what. For a "
        f"new visitor who has watched {' and '.join(seen['title'])}, it suggests:"
    )
    best = ranker.for_user(seen["item"].to_list()).recommend(n=3)
    Output().show(
        best.join(films, on="item", maintain_order="left").select("rank", "title", "genres")
    )


def _heading(text: str, first: bool = False) -> None:
    if not first:
        terminal.say()
    terminal.say(text, bold=True, fg="cyan")
    terminal.say()


def _tell(paragraph: str) -> None:
    for line in [*textwrap.wrap(paragraph, min(shutil.get_terminal_size().columns - 1, 88)), ""]:
        terminal.say(line)


def _show(table: pl.DataFrame, decimals: dict[str, int] | None = None) -> None:
    Output().show(table, decimals)
    terminal.say()

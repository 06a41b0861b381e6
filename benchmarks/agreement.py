"""Our kNN predictions against Surprise's own."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np

from benchmarks.contenders.surprise import trainset
from benchmarks.harness import splits
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.section import Section, Table, target

ORDER = 62

SPLIT = "ml-100k-u1"
K = 40
TIE = 1e-6
TOLERANCE = 1e-4

METHOD = f"""
    The 20,000 test pairs of {SPLIT}, with k = {K}, three similarities and three centrings. A
    pair is left out if Surprise finds no neighbour for it, or if its last neighbour and the next
    tie to within {TIE:.6f}. For baseline centring Surprise is given our biases; it then needs two
    common raters, so we set `min_overlap=2`.
"""

THEIR_SIMILARITY = {"cosine": "cosine", "msd": "msd", "pearson-overlap": "pearson"}
SETTINGS = [
    {"similarity": similarity, "centering": centering}
    for centering, similarity in product(("none", "mean"), THEIR_SIMILARITY)
] + [
    {"similarity": similarity, "centering": "baseline", "shrinkage": shrinkage, "min_overlap": 2}
    for similarity, shrinkage in (("pearson-overlap", 0), ("pearson-overlap", 100), ("cosine", 100))
]
CASES = list(product(("ItemKNN", "UserKNN"), SETTINGS))


def run(bench: Bench) -> Section:
    rows = []
    if not bench.only:
        ours = bench.ours(our_predictions)
        theirs = bench.peer("scikit-surprise", partial(their_predictions, ours["biases"]))
        rows = list(map(_row, CASES, ours["predictions"], theirs["predictions"]))
    return Section("Agreement with Surprise", METHOD, [summary(rows)], details=[Table("", rows)])


def summary(rows: list[dict[str, str]]) -> Table:
    def line(model: str) -> dict[str, str]:
        own = [row for row in rows if row["Model"] == model]
        return {
            "Model": model,
            "Settings tried": str(len(own)),
            "Fewest compared": min((row["Compared"] for row in own), key=lambda t: float(t[:-1])),
            "Largest difference": max((row["Largest difference"] for row in own), key=float),
        }

    return Table("", list(map(line, dict.fromkeys(row["Model"] for row in rows))))


def our_predictions() -> Result:
    import foretaste as ft

    train, test = (frame.drop("time") for frame in splits.polars_frames(SPLIT))
    test = test.sort("user", "item")
    bias = ft.Bias().fit(train)
    models = (getattr(ft, name)(k=K, **settings).fit(train) for name, settings in CASES)
    return {
        "predictions": [model.predict(test["user"], test["item"]).tolist() for model in models],
        "biases": {
            "mean": float(bias.mean_),
            "users": [np.asarray(part).tolist() for part in (bias.users_, bias.user_bias_)],
            "items": [np.asarray(part).tolist() for part in (bias.items_, bias.item_bias_)],
        },
    }


def their_predictions(biases: dict[str, Any]) -> Result:
    """For each case and pair, Surprise's prediction, or NaN for a tie or a fallback."""
    from surprise import KNNBaseline, KNNBasic, KNNWithMeans

    train, test = trainset(SPLIT)
    train._global_mean = biases["mean"]  # Surprise has no public way to set it
    baselines = (
        _in_their_order(*biases["users"], train.to_inner_uid),
        _in_their_order(*biases["items"], train.to_inner_iid),
    )
    classes = {"none": KNNBasic, "mean": KNNWithMeans, "baseline": KNNBaseline}
    predictions = []
    for name, settings in CASES:
        options = {
            "name": THEIR_SIMILARITY[settings["similarity"]],
            "user_based": name == "UserKNN",
        }
        if settings["centering"] == "baseline":
            options |= {"name": "pearson_baseline", "shrinkage": settings["shrinkage"]}
        model = classes[settings["centering"]](k=K, sim_options=options, verbose=False)
        model.compute_baselines = lambda: baselines
        model.fit(train)
        predictions.append([unless_arbitrary(model, user, item) for user, item, _ in sorted(test)])
    return {"predictions": predictions}


def _in_their_order(ids: list[int], values: list[float], inner_id: Any) -> Any:
    return np.array(values)[np.argsort(list(map(inner_id, ids)))]


def unless_arbitrary(model: Any, user: int, item: int) -> float:
    prediction = model.predict(user, item)
    if not prediction.details.get("actual_k"):
        return np.nan
    own, other = model.switch(model.trainset.to_inner_uid(user), model.trainset.to_inner_iid(item))
    ranked = np.sort(model.sim[own, [neighbor for neighbor, _ in model.yr[other]]])[::-1]
    tied = len(ranked) > K and ranked[K] > 0 and ranked[K - 1] - ranked[K] < TIE
    return np.nan if tied else float(prediction.est)


def _row(
    case: tuple[str, dict[str, Any]], ours: list[float], theirs: list[float]
) -> dict[str, str]:
    name, settings = case
    compared = ~np.isnan(theirs)
    largest = np.abs(np.subtract(ours, theirs))[compared].max()
    return {
        "Model": f"`{name}`",
        "Similarity": settings["similarity"],
        "Centring": settings["centering"],
        "Shrinkage": str(settings.get("shrinkage", 0)),
        "Compared": f"{compared.mean():.1%}",
        "Largest difference": f"{largest:.1e}",
    } | target(f"≤ {TOLERANCE}", largest <= TOLERANCE)

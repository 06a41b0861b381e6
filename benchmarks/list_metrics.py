"""Our list metrics against those of RecTools, on the same lists."""

from functools import partial
from typing import Any

from benchmarks.harness import splits
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.section import Section, Table, target

ORDER = 63

CUTOFFS = [1, 5, 10, 50]
TOLERANCE = 1e-9
LIKED = 4
MODELS = {
    "splits/ml-small": "bias",
    "lists/ml-100k-last": "pure-svd",
    "lists/ml-1m-next": "pure-svd",
}
THEIRS: dict[str, tuple[str, dict[str, bool]]] = {
    "ndcg": ("NDCG", {"divide_by_achievable": True}),
    "precision": ("Precision", {}),
    "recall": ("Recall", {}),
    "hit_rate": ("HitRate", {}),
    "map": ("MAP", {}),
    "mrr": ("MRR", {}),
    "novelty": ("MeanInvUserFreq", {}),
    "catalogue_coverage": ("CatalogCoverage", {"normalize": True}),
}

METHOD = f"""
    `evaluate` judges `bias` on ml-small, and `pure-svd` on ml-100k-last and on the events of
    ml-1m-next, at the cut-offs {", ".join(map(str, CUTOFFS))}. RecTools is given the same lists,
    training pairs and hits, and its `NDCG` has `divide_by_achievable=True`.
"""
EACH = "The figures for ml-small at 10, and the largest difference anywhere:"


def run(bench: Bench) -> Section:
    rows = []
    if not bench.only:
        results = []
        for folder in MODELS:
            ours = bench.ours(partial(our_metrics, folder))
            theirs = bench.peer("rectools", partial(their_metrics, ours["tables"]))
            results.append((ours["metrics"], theirs["metrics"]))
        rows = [_row(metric, results) for metric in THEIRS]
    worst = [max((row["Largest difference"] for row in rows), key=float)] if rows else []
    names = ", ".join(f"`{metric}`" for metric in THEIRS)
    summary = Table("", [{"Metrics": names, "Largest difference": each} for each in worst])
    return Section("Agreement with RecTools", METHOD, [summary], details=[Table(EACH, rows)])


def our_metrics(folder: str) -> Result:
    import polars as pl

    import foretaste as ft
    from foretaste.models.catalog import from_spec

    train, test = (
        pl.read_parquet(splits.DATA / folder / f"{p}.parquet") for p in ("train", "test")
    )
    train, has_ratings = train.drop("time", strict=False), "rating" in train
    read = ft.read_ratings if has_ratings else ft.read_events
    model, data = from_spec(MODELS[folder]), read(train)
    table = ft.evaluate(model, data, test=test, top=CUTOFFS, liked=LIKED if has_ratings else None)
    hits = test.filter(pl.col("rating") >= LIKED) if has_ratings else test
    lists = model.fit(data).recommend(hits["user"].unique(), max(CUTOFFS))
    frames = {"reco": lists, "interactions": hits, "prev_interactions": train}
    tables = {
        name: frame.select("^rank$", user_id="user", item_id="item").to_dict(as_series=False)
        for name, frame in frames.items()
    }
    return {"metrics": table.row(0, named=True), "tables": tables}


def their_metrics(tables: dict[str, Any]) -> Result:
    import pandas as pd
    from rectools import metrics

    frames = {name: pd.DataFrame(columns) for name, columns in tables.items()}
    asked = {
        f"{metric}@{k}": getattr(metrics, name)(k=k, **options)
        for metric, (name, options) in THEIRS.items()
        for k in CUTOFFS
    }
    catalogue = frames["prev_interactions"]["item_id"].unique()
    return {"metrics": metrics.calc_metrics(asked, catalog=catalogue, **frames)}


def _row(metric: str, results: list[tuple[Result, Result]]) -> dict[str, str]:
    name, options = THEIRS[metric]
    columns = [f"{metric}@{k}" for k in CUTOFFS]
    differences = [abs(ours[c] - theirs[c]) for ours, theirs in results for c in columns]
    arguments = ", ".join(f"{option}={value}" for option, value in options.items())
    return {
        "Metric": f"`{metric}`",
        "In RecTools": f"`{name}({arguments})`",
        "foretaste": f"{results[0][0][f'{metric}@10']:.6f}",
        "RecTools": f"{results[0][1][f'{metric}@10']:.6f}",
        "Largest difference": f"{max(differences):.1e}",
    } | target(f"≤ {TOLERANCE}", all(difference <= TOLERANCE for difference in differences))

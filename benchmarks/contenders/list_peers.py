"""irspack's and implicit's rankers, from a CSR matrix. Their lists go to a file, to be judged."""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness.list_sets import indexed, list_length
from benchmarks.harness.timing import best_of, threads, timed


def irspack_als(name: str, out: Path) -> dict[str, float]:
    from irspack import IALSRecommender

    settings = {"n_components": 64, "alpha0": 0.1, "reg": 0.01, "train_epochs": 10}
    return _irspack(lambda had: IALSRecommender(had, n_threads=threads(), **settings), name, out)


def irspack_ease(name: str, out: Path) -> dict[str, float]:
    from irspack import DenseSLIMRecommender

    return _irspack(lambda had: DenseSLIMRecommender(had, reg=500), name, out)


def implicit_als(name: str, out: Path) -> dict[str, float]:
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    had, *ids = indexed(name)

    def fit() -> Any:
        settings = {"factors": 64, "iterations": 10, "regularization": 10, "random_state": 0}
        model = AlternatingLeastSquares(num_threads=threads(), **settings)
        model.fit(had, show_progress=False)
        return model

    with threadpool_limits(1, "blas"):
        seconds, model = best_of(fit)
        listing, (best, _) = timed(model.recommend, np.arange(had.shape[0]), had, list_length(name))
    _write(best, *ids, out)
    return {"seconds": seconds, "lists": listing}


def _irspack(make: Any, name: str, out: Path) -> dict[str, float]:
    (had, *ids), n, best = indexed(name), list_length(name), []
    seconds, model = best_of(lambda: make(had).learn())
    for rows in np.array_split(np.arange(had.shape[0]), had.shape[0] // 200):
        scores = model.get_score_remove_seen(rows)
        top = np.argpartition(scores, -n, axis=1)[:, -n:]
        best.append(np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, 1)), 1))
    _write(np.concatenate(best), *ids, out)
    return {"seconds": seconds}


def _write(best: Any, users: Any, items: Any, out: Path) -> None:
    import pandas as pd

    ranks = np.tile(np.arange(1, best.shape[1] + 1), len(best))
    table = {"user": users.repeat(best.shape[1]), "rank": ranks, "item": items[best.ravel()]}
    pd.DataFrame(table).to_parquet(out)

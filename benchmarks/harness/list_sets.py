"""The sets on which lists are judged, and the protocol. Only `Split.read` needs foretaste."""

from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness.splits import DATA


def folder(name: str) -> Path:
    return DATA / ("splits" if (DATA / "splits" / name).is_dir() else "lists") / name


def list_length(name: str) -> int:
    return 20 if name == "gowalla" else 10


def indexed(name: str) -> tuple[Any, Any, Any]:
    """For the peers: the training part as a matrix of ones, and its users' and items' ids."""
    import numpy as np
    import pandas as pd
    from scipy.sparse import csr_matrix

    table = pd.read_parquet(folder(name) / "train.parquet")
    (users, rows), (items, columns) = (
        np.unique(table[side], return_inverse=True) for side in ("user", "item")
    )
    return csr_matrix((np.ones(len(table), np.float32), (rows, columns))), users, items


class Split(NamedTuple):
    table: Any  # the training part, without its times if the split is random
    train: Any
    judge: Any
    n: int

    @classmethod
    def read(cls, name: str) -> "Split":
        import polars as pl

        import foretaste as ft
        from foretaste.evaluation.lists import ListJudge

        table, test = (pl.read_parquet(folder(name) / f"{p}.parquet") for p in ("train", "test"))
        if not name.endswith(("-future", "-last")):
            table = table.drop("time", strict=False)
        test = test.join(table, on="user", how="semi")
        if "rating" not in table:
            train = ft.read_events(table, order="position" if "position" in table else None)
            judge = ListJudge(train, ft.read_events(test.select("user", "item")))
        else:
            train = ft.read_ratings(table, unrated="event")
            low, high = train.by_user.data.min(), train.by_user.data.max()
            judge = ListJudge(train, ft.read_ratings(test), low + 0.75 * (high - low))
        return cls(table, train, judge, list_length(name))

    def quality(self, lists: Any) -> dict[str, float]:
        by_user = self.judge.judge(lists, self.n).by_user
        return {metric: float(by_user[metric].mean()) for metric in ("ndcg", "recall")}

    def quality_of(self, model: Any) -> dict[str, float]:
        return self.quality(model.recommend(self.judge.users, self.n))

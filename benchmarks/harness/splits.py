"""The real and the generated ratings, in forms that either environment can read."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from benchmarks import ROOT
from benchmarks.harness.generated import SETS

DATA = Path(os.environ.get("FORETASTE_BENCH_DATA") or ROOT.parent / "shared" / "data")
CSV_FILES = ROOT / "build" / "train.csv", ROOT / "build" / "test.csv"

TIMED_SPLIT = "ml-1m"
SINGLE_CALLS = 2000
LIKED = 4


class Indexed(NamedTuple):
    """Ratings with ids replaced by row numbers, which are -1 for ids unseen in training."""

    users: NDArray[np.int32]
    items: NDArray[np.int32]
    ratings: NDArray[np.float32]

    def matrix(self) -> Any:
        from scipy.sparse import coo_matrix

        return coo_matrix((self.ratings, (self.users, self.items)))

    def sample_pairs(self) -> list[tuple[int, int]]:
        """Known pairs, for timing single calls."""
        known = (self.users >= 0) & (self.items >= 0)
        return sample_pairs(self.users[known], self.items[known])


def sample_pairs(users: NDArray[Any], items: NDArray[Any]) -> list[tuple[Any, Any]]:
    chosen = np.random.default_rng(0).choice(len(users), SINGLE_CALLS, replace=False)
    return list(zip(users[chosen].tolist(), items[chosen].tolist(), strict=True))


def polars_frames(split: str = TIMED_SPLIT) -> list[Any]:
    """The training and test parts."""
    import polars as pl

    return [pl.read_parquet(path) for path in paths(split)]


def pandas_frames(split: str = TIMED_SPLIT) -> list[Any]:
    """The training and test parts, sorted by user, which is the order that peers like best."""
    import pandas as pd

    frames = [pd.read_parquet(path, columns=["user", "item", "rating"]) for path in paths(split)]
    return [frame.sort_values("user", kind="stable", ignore_index=True) for frame in frames]


def indexed(split: str = TIMED_SPLIT) -> list[Indexed]:
    """The training and test parts, numbered by the sorted training ids."""
    import pandas as pd

    train, test = pandas_frames(split)
    users, items = (pd.Index(train[side].unique()).sort_values() for side in ("user", "item"))
    return [
        Indexed(
            users.get_indexer(part["user"]).astype(np.int32),
            items.get_indexer(part["item"]).astype(np.int32),
            part["rating"].to_numpy(np.float32, copy=True),
        )
        for part in (train, test)
    ]


def write_csv_files() -> None:
    """Save the timed split as `CSV_FILES`, sorted by user."""
    for frame, path in zip(polars_frames(), CSV_FILES, strict=True):
        path.parent.mkdir(exist_ok=True)
        frame.sort("user", maintain_order=True).write_csv(path)


def rmse(predictions: ArrayLike, ratings: ArrayLike) -> float:
    errors = np.asarray(predictions, np.float64) - np.asarray(ratings, np.float64)
    return float(np.sqrt(np.mean(errors**2)))


def peer_rmse(predictions: ArrayLike, ratings: ArrayLike, train: NDArray[Any]) -> float:
    """RMSE after filling blanks and clipping to the scale, which some peers leave to the caller."""
    return rmse(
        np.nan_to_num(predictions, nan=train.mean()).clip(train.min(), train.max()), ratings
    )


def ndcg(lists: dict[Any, list[Any]], users: Any, items: Any, ratings: Any) -> float:
    """nDCG@10 of each user's list, over the users with a test rating of `LIKED` or more."""
    liked: dict[Any, set[Any]] = {}
    for user, item, rating in zip(users.tolist(), items.tolist(), ratings.tolist(), strict=True):
        if rating >= LIKED:
            liked.setdefault(user, set()).add(item)
    gains = 1 / np.log2(np.arange(2, 12))

    def one(user: Any, hits: set[Any]) -> float:
        places = [place for place, item in enumerate(lists.get(user, [])[:10]) if item in hits]
        return gains[places].sum() / gains[: len(hits)].sum()

    return float(np.mean([one(*pair) for pair in liked.items()]))


def paths(split: str) -> list[Path]:
    if generated := SETS.get(split):
        return [generated.train, generated.test]
    return [DATA / "splits" / split / f"{part}.parquet" for part in ("train", "test")]

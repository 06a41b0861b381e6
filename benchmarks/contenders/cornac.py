"""Cornac, from its `Dataset`. It is asked by row number, which spares it the lookup of ids."""

from typing import Any

import numpy as np

from benchmarks.harness import splits
from benchmarks.harness.timing import best_of, per_call, threads


def sgd(split: str = splits.TIMED_SPLIT, factors: int = 64) -> dict[str, float]:
    dataset, test = _dataset(split)
    seconds, model = best_of(lambda: _factors(factors).fit(dataset))
    return {"seconds": seconds, "rmse": splits.rmse(_predict(model, test), test.ratings)}


def knn(name: str, split: str = splits.TIMED_SPLIT) -> dict[str, float]:
    from cornac import models

    dataset, test = _dataset(split)
    settings = {"k": 40, "similarity": "pearson", "num_threads": threads(), "verbose": False}

    def work() -> list[float]:
        model = getattr(models, name)(**settings)
        return _predict(model.fit(dataset), test)

    seconds, predictions = best_of(work)
    return {"seconds": seconds, "rmse": splits.rmse(predictions, test.ratings)}


def predict_one() -> dict[str, float]:
    dataset, test = _dataset()
    return {"seconds": per_call(_factors().fit(dataset).rate, test.sample_pairs())}


def top_ten_one() -> dict[str, float]:
    dataset, test = _dataset()
    calls = [(user, None, 10) for user, _ in test.sample_pairs()]
    return {"seconds": per_call(_factors().fit(dataset).rank, calls)}


def top_ten_all() -> dict[str, float]:
    dataset, _ = _dataset()
    model, users = _factors().fit(dataset), range(dataset.num_users)
    return {
        "seconds": best_of(lambda: [model.rank(user, k=10)[0][:10].copy() for user in users])[0]
    }


def _factors(factors: int = 64) -> Any:
    from cornac.models import MF

    # No seed, because a seed holds Cornac to one thread.
    return MF(k=factors, max_iter=20, learning_rate=0.01, lambda_reg=0.05, num_threads=threads())


def _dataset(split: str = splits.TIMED_SPLIT) -> tuple[Any, splits.Indexed]:
    from cornac.data import Dataset

    train, test = splits.indexed(split)
    users, items = ({row: row for row in range(side.max() + 1)} for side in train[:2])
    columns = train.users.astype(int), train.items.astype(int), train.ratings.astype(np.float64)
    return Dataset(len(users), len(items), users, items, columns), test


def _predict(model: Any, test: splits.Indexed) -> list[float]:
    return list(map(model.rate, test.users.tolist(), test.items.tolist()))

"""Surprise, from its `Trainset`."""

import sys
from typing import Any

from benchmarks.harness import splits
from benchmarks.harness.timing import best_of, best_of_command


def sgd() -> dict[str, float]:
    from surprise import SVD, accuracy

    train, test = trainset()
    model = SVD(n_factors=64, n_epochs=20, lr_all=0.01, reg_all=0.05, random_state=0)
    seconds, _ = best_of(lambda: model.fit(train))
    return {"seconds": seconds, "rmse": accuracy.rmse(model.test(test), verbose=False)}


def knn(name: str) -> dict[str, float]:
    from surprise import KNNBaseline, accuracy

    train, test = trainset()
    options = {"name": "pearson_baseline", "user_based": name == "UserKNN"}
    model = KNNBaseline(k=40, sim_options=options, verbose=False)
    seconds, predictions = best_of(lambda: model.fit(train).test(test))
    return {"seconds": seconds, "rmse": accuracy.rmse(predictions, verbose=False)}


def whole_process() -> dict[str, float]:
    script = f"{__package__}.surprise_script"
    seconds, printed = best_of_command(sys.executable, "-m", script, *splits.CSV_FILES)
    return {"seconds": seconds, "rmse": float(printed)}


def trainset(split: str = splits.TIMED_SPLIT) -> tuple[Any, list[tuple[int, int, float]]]:
    """The training part in Surprise's form, and the test part as its list of triples."""
    from surprise import Dataset, Reader

    train, test = splits.pandas_frames(split)
    dataset = Dataset.load_from_df(train, Reader(rating_scale=(1, 5)))
    return dataset.build_full_trainset(), list(test.itertuples(index=False, name=None))

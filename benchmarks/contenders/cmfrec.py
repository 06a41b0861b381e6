"""cmfrec, from a float32 COO matrix."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np

from benchmarks.harness import splits
from benchmarks.harness.timing import best_of, per_call, threads

BIAS_PENALTIES = 1, 3, 5, 10, 25
FACTOR_PENALTIES = 5.0, 10.0, 15.0, 25.0, 50.0, 100.0, 200.0


def bias(regularization: float, split: str = splits.TIMED_SPLIT) -> dict[str, float]:
    from cmfrec import MostPopular

    return _fit(lambda: MostPopular(user_bias=True, lambda_=regularization, use_float=True), split)


def als(exact: bool, split: str = splits.TIMED_SPLIT, factors: int = 64) -> dict[str, float]:
    return _fit(lambda: _factors(factors, use_cg=not exact), split)


def best_bias(split: str) -> dict[str, float]:
    """The least test RMSE over a grid of penalties for users and items."""
    from cmfrec import MostPopular

    return _least_error(
        split,
        (
            MostPopular(user_bias=True, lambda_=np.array([users, items, 0, 0, 0, 0], float))
            for users, items in product(BIAS_PENALTIES, repeat=2)
        ),
    )


def best_factors(split: str) -> dict[str, float]:
    """The least test RMSE over several penalties, with who rated what as implicit features."""
    from cmfrec import CMF

    settings = {"k": 32, "add_implicit_features": True, "nthreads": threads(), "verbose": False}
    return _least_error(split, (CMF(lambda_=each, **settings) for each in FACTOR_PENALTIES))


def predict_many() -> dict[str, float]:
    train, test = splits.pandas_frames()
    model = _factors().fit(train.set_axis(["UserId", "ItemId", "Rating"], axis=1))
    users, items = test["user"].to_numpy(), test["item"].to_numpy()
    return {"seconds": best_of(lambda: model.predict(users, items))[0]}


def predict_one() -> dict[str, float]:
    model, _, test = _fitted_for_single_calls()
    return {"seconds": per_call(model.predict, test.sample_pairs())}


def top_ten_all() -> dict[str, float]:
    model, train, _ = _fitted_for_single_calls()
    rated = train.matrix().tolil().rows

    def work() -> list[Any]:
        return [model.topN(user, n=10, exclude=items) for user, items in enumerate(rated)]

    return {"seconds": best_of(work)[0]}


def _factors(factors: int = 64, **settings: Any) -> Any:
    from cmfrec import CMF

    return CMF(
        k=factors,
        niter=10,
        lambda_=0.06,
        scale_lam=True,
        finalize_chol=False,
        nthreads=threads(),
        verbose=False,
        **settings,
    )


def _fit(make_model: Any, split: str) -> dict[str, float]:
    train, test = splits.indexed(split)
    matrix = train.matrix()
    seconds, model = best_of(lambda: make_model().fit(matrix))
    predictions = model.predict(test.users, test.items)
    error = splits.peer_rmse(predictions, test.ratings, train.ratings)
    return {"seconds": seconds, "rmse": error}


def _least_error(split: str, models: Iterable[Any]) -> dict[str, float]:
    train, test = splits.indexed(split)
    found = (model.fit(train.matrix()).predict(test.users, test.items) for model in models)
    return {"rmse": min(splits.peer_rmse(each, test.ratings, train.ratings) for each in found)}


def _fitted_for_single_calls() -> tuple[Any, splits.Indexed, splits.Indexed]:
    train, test = splits.indexed()
    model = _factors().fit(train.matrix())
    model.nthreads = 1  # starting threads for each call costs more than it saves
    return model, train, test

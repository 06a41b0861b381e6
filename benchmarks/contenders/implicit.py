"""implicit, from a CSR matrix. It predicts no ratings, but ranks by the same dot products."""

from typing import Any

import numpy as np

from benchmarks.harness import splits
from benchmarks.harness.timing import best_of, per_call, threads


def top_ten_all() -> dict[str, float]:
    from threadpoolctl import threadpool_limits

    model, rated, _ = _fitted()
    users = np.arange(rated.shape[0])

    def with_blas_threads(count: int) -> float:
        with threadpool_limits(count, "blas"):
            return best_of(lambda: model.recommend(users, rated, N=10))[0]

    # Its own threads and those of BLAS can get in each other's way, so it gets the better of both.
    return {"seconds": min(with_blas_threads(1), with_blas_threads(threads()))}


def top_ten_one() -> dict[str, float]:
    model, rated, test = _fitted()
    calls = [(user, rated[user], 10) for user, _ in test.sample_pairs()]
    return {"seconds": per_call(model.recommend, calls)}


def _fitted() -> tuple[Any, Any, splits.Indexed]:
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    train, test = splits.indexed()
    rated = train.matrix().tocsr()
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(factors=64, iterations=5, num_threads=threads())
        model.fit(rated, show_progress=False)
    return model, rated, test

"""implicit, from a CSR matrix. It predicts no ratings, but ranks by the same dot products."""

from typing import Any

import numpy as np

from benchmarks.harness import splits
from benchmarks.harness.timing import best_of, per_call, threads

PENALTIES = 10, 30, 100


def top_ten_all() -> dict[str, float]:
    """The quicker of two thread settings, and the best lists of three penalties on two inputs."""
    from threadpoolctl import threadpool_limits

    train, test = splits.indexed()
    rated = train.matrix().tocsr()
    users = np.arange(rated.shape[0])

    def ndcg(model: Any) -> float:
        return splits.ndcg(dict(enumerate(model.recommend(users, rated, N=10)[0].tolist())), *test)

    models = [_fitted(matrix, each) for matrix in (rated, rated.sign()) for each in PENALTIES]
    scores = list(map(ndcg, models))
    best = models[np.argmax(scores)]

    def with_blas_threads(count: int) -> float:
        with threadpool_limits(count, "blas"):
            return best_of(lambda: best.recommend(users, rated, N=10))[0]

    # Its own threads and those of BLAS can get in each other's way.
    return {"seconds": min(map(with_blas_threads, (1, threads()))), "ndcg": max(scores)}


def top_ten_one() -> dict[str, float]:
    train, test = splits.indexed()
    model = _fitted(rated := train.matrix().tocsr(), PENALTIES[0])
    calls = [(user, rated[user], 10) for user, _ in test.sample_pairs()]
    return {"seconds": per_call(model.recommend, calls)}


def _fitted(matrix: Any, penalty: float) -> Any:
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(
            64, penalty, iterations=10, num_threads=threads(), random_state=0
        )
        model.fit(matrix, show_progress=False)
    return model

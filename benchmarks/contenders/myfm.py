"""myFM, from relation blocks that tell it who rated what, on both sides."""

from typing import Any

import numpy as np

from benchmarks.harness import splits
from benchmarks.harness.timing import timed

BURN_IN = 5


def gibbs(
    rank: int, sweeps: int, split: str = splits.TIMED_SPLIT, ordinal: bool = False
) -> dict[str, float]:
    from myfm import MyFMOrderedProbit, MyFMRegressor, RelationBlock

    train, test = splits.indexed(split)
    rated = train.matrix().tocsr().sign().astype(np.float64)
    features = _features(rated), _features(rated.T.tocsr())

    def blocks(part: splits.Indexed) -> list[Any]:
        # An unseen id, numbered -1, wraps around to the empty last row.
        sides = zip((part.users, part.items), features, strict=True)
        return [RelationBlock(rows % table.shape[0], table) for rows, table in sides]

    train_blocks, ratings = blocks(train), train.ratings.astype(np.float64)
    levels, codes = np.unique(ratings, return_inverse=True)
    seconds, model = timed(
        lambda: (MyFMOrderedProbit if ordinal else MyFMRegressor)(rank=rank).fit(
            None,
            codes if ordinal else ratings,
            X_rel=train_blocks,
            n_iter=sweeps,
            n_kept_samples=sweeps - BURN_IN,
            group_shapes=[*rated.shape, *rated.shape[::-1]],
        )
    )
    found = {"seconds": seconds}
    if ordinal:
        chances = model.predict_proba(None, blocks(test))
        of_truth = chances[np.arange(len(chances)), levels.searchsorted(test.ratings)]
        predictions, found["log_loss"] = chances @ levels, float(-np.log(of_truth).mean())
    else:
        predictions = model.predict(None, blocks(test))
    return found | {"rmse": splits.peer_rmse(predictions, test.ratings, ratings)}


def _features(rated: Any) -> Any:
    """Each row's own id beside its partners, weighted by 1/√n, and then one empty row."""
    from scipy import sparse

    weights = sparse.diags(np.diff(rated.indptr) ** -0.5)
    table = sparse.hstack([sparse.identity(rated.shape[0]), weights @ rated], format="csr")
    table.resize(table.shape[0] + 1, table.shape[1])
    return table

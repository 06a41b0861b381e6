"""How sure a fitted model is of an item's mean score over all users."""

import numpy as np

from foretaste.data.training import ITEMS, USERS, TrainingData
from foretaste.kernels.jit import f32
from foretaste.kernels.modes import sites
from foretaste.models.bayes.link import RatedRows
from foretaste.models.bayes.posterior import Posterior
from foretaste.queries.panel import MOST_LEVERAGE, Uncertainty


def uncertainty_of(posterior: Posterior, data: TrainingData) -> Uncertainty:
    """The mean score is the item's row times the mean of x = (γ(u), 1).

    Each row's posterior is taken as normal, with the prior's precision plus its ratings' summed
    precision times the mean of x x' over all ratings. One eigendecomposition then serves all rows.
    """
    evidence, weight = np.zeros(data.shape[ITEMS]), 0.0
    for owners, ratings in data.ratings.in_blocks():
        rows = RatedRows(USERS, owners, ratings)
        scores = (posterior.score(*(pairs := rows.pairs())) - posterior.mean) / posterior.spread
        precisions = sites(posterior.link.observed(rows), scores.astype(f32))[1]
        # The user's variance there is what is left after this rating, which overstates its worth.
        spent = precisions / rows.weights() * posterior.link.variances[USERS].values[pairs[USERS]]
        precisions *= 1 - (spent / (1 - spent.clip(max=0.5))).clip(max=MOST_LEVERAGE) ** 2
        evidence += np.bincount(pairs[ITEMS], precisions, len(evidence))
        weight += rows.weights().sum(dtype=float)
    counts, root = data.counts.ratings[USERS], posterior.priors[ITEMS].root.astype(np.float64)
    raters = np.flatnonzero(counts)
    whitened = posterior.sides[USERS].vectors[raters] @ root[:, :-1].T + root[:, -1]
    moments = whitened.T @ (whitened * (counts[raters] / counts.sum())[:, None])
    spectrum, turn = np.linalg.eigh(moments)
    variances = np.zeros(len(evidence))
    for share, value in zip((whitened.mean(axis=0) @ turn) ** 2, spectrum.clip(0), strict=True):
        variances += share / (1 + evidence * value)
    users, items = (v.values[:-1] * (evidence.sum() / weight) for v in posterior.link.variances)
    gain = posterior.link.variances[ITEMS].gain
    return Uncertainty(gain * posterior.spread**2 * variances, (users, items))

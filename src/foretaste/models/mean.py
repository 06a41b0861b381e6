"""The simplest baseline: one number for everything."""

from dataclasses import dataclass

import numpy as np

from foretaste.data.training import TrainingData
from foretaste.fitted.archive import Archive
from foretaste.fitted.factor_scorer import FactorScorer, Side
from foretaste.fitted.priors import FixedPrior
from foretaste.models.base import Model


@dataclass(kw_only=True, eq=False, repr=False)
class Mean(Model):
    """Predicts the mean rating: f(u,i) = α."""

    name = "mean"

    def learn(self, data: TrainingData) -> FactorScorer:
        assert data.ratings.ratings is not None
        users, items = (
            Side.from_rows(np.empty((n, 0)), np.zeros(n), FixedPrior()) for n in data.shape
        )
        return FactorScorer(float(data.ratings.ratings.mean(dtype=np.float64)), 1.0, (users, items))

    def restore(self, archive: Archive, data: TrainingData) -> FactorScorer:
        return FactorScorer.restore(archive, data.shape, FixedPrior.restore)

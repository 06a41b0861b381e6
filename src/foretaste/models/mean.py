"""The first rung: one number for everything."""

from dataclasses import dataclass

import numpy as np

from foretaste.data.ratings import Ratings
from foretaste.fitted.archive import Archive
from foretaste.fitted.factor_scorer import FactorScorer, Side
from foretaste.fitted.priors import FixedPrior
from foretaste.fitted.state import Fitted
from foretaste.kernels.csr import CSR
from foretaste.models.base import Model


@dataclass(kw_only=True, eq=False, repr=False)
class Mean(Model):
    """Predicts the mean rating: f(u,i) = α."""

    name = "mean"

    def _fit(self, ratings: Ratings) -> Fitted:
        users, items = (
            Side.from_rows(np.empty((n, 0)), np.zeros(n), FixedPrior())
            for n in (ratings.n_users, ratings.n_items)
        )
        mean = float(ratings.by_user.data.mean(dtype=np.float64))
        return Fitted.of(ratings, FactorScorer(mean, 1.0, (users, items)))

    def _restore(self, archive: Archive, shape: tuple[int, int], _: CSR | None) -> FactorScorer:
        return FactorScorer.restore(archive, shape, FixedPrior.restore)

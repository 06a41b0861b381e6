"""The first rung: one number for everything."""

from dataclasses import dataclass

import numpy as np

from foretaste.data.ratings import Ratings
from foretaste.kernels.grouping import Rows
from foretaste.models.archive import Archive
from foretaste.models.base import Model
from foretaste.models.factor_form import FactorForm, Side
from foretaste.models.fitted import Fitted
from foretaste.models.priors import FixedPrior


@dataclass(kw_only=True, eq=False, repr=False)
class Mean(Model):
    """Predicts the mean rating: f(u,i) = α."""

    name = "mean"

    def _fit(self, ratings: Ratings) -> Fitted:
        users, items = (
            Side.from_rows(np.empty((n, 0)), np.zeros(n), FixedPrior())
            for n in (ratings.n_users, ratings.n_items)
        )
        mean = float(ratings.by_user.values.mean(dtype=np.float64))
        return Fitted.of(ratings, FactorForm(mean, 1.0, (users, items)))

    def _restore(self, archive: Archive, shape: tuple[int, int], _: Rows | None) -> FactorForm:
        return FactorForm.restore(archive, shape, FixedPrior.restore)

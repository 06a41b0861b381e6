"""What a model has learned, as attributes that end in an underscore."""

from typing import Any

import numpy as np

from foretaste.data.training import ITEMS, USERS
from foretaste.errors import ForetasteError
from foretaste.fitted.scorer import Factorization
from foretaste.kernels.jit import Array
from foretaste.recommender import Recommender


class NoFactorsError(ForetasteError, AttributeError):
    pass


class Learned(Recommender):
    """Values are in the ratings' own units, with rows in the order of `users_` or `items_`."""

    @property
    def scale_(self) -> tuple[float, float]:
        """The lowest and the highest rating."""
        return self.fitted.scale

    @property
    def mean_(self) -> float:
        """α. For kNN models this and the biases are those of the bias model behind them."""
        return self._factorization.mean

    @property
    def user_bias_(self) -> Array:
        """β(u)."""
        return self._factorization.bias(USERS)[:-1]

    @property
    def item_bias_(self) -> Array:
        """β(i)."""
        return self._factorization.bias(ITEMS)[:-1]

    @property
    def user_factors_(self) -> Array:
        """γ(u)."""
        return self._factorization.vectors(USERS)[:-1]

    @property
    def item_factors_(self) -> Array:
        """γ(i)."""
        return self._factorization.vectors(ITEMS)[:-1]

    @property
    def loss_history_(self) -> Array:
        """The objective after each iteration. Empty for models that have no iterations."""
        return np.array(self.fitted.learned.get("loss_history", []), np.float64)

    @property
    def regularization_(self) -> dict[str, Any]:
        """The penalty on each kind of term, as a number or as a formula in the row's count n."""
        return dict(self.fitted.learned.get("regularization", {}))

    @property
    def _factorization(self) -> Factorization:
        if (factorization := self.fitted.scorer.factorization) is None:
            raise NoFactorsError(f"{type(self).__name__} has no mean, biases or factors.")
        return factorization

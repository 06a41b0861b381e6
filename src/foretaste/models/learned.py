"""What a model has learned, as attributes that end in an underscore."""

from typing import Any

import numpy as np

from foretaste.errors import ForetasteError
from foretaste.fitted.scorer import ITEMS, USERS
from foretaste.fitted.state import Fitted
from foretaste.kernels.jit import Array


class NotFittedError(ForetasteError, AttributeError):
    pass


class Learned:
    """Values are in the ratings' own units, with rows in the order of `users_` or `items_`."""

    _fitted: Fitted | None = None

    @property
    def fitted(self) -> Fitted:
        if self._fitted is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit first.")
        return self._fitted

    @property
    def users_(self) -> Array:
        """The users' ids, sorted."""
        return self.fitted.ids[USERS].values

    @property
    def items_(self) -> Array:
        """The items' ids, sorted."""
        return self.fitted.ids[ITEMS].values

    @property
    def scale_(self) -> tuple[float, float]:
        """The lowest and the highest rating."""
        return self.fitted.scale

    @property
    def mean_(self) -> float:
        """α. For kNN models this and the biases are those of the bias model behind them."""
        return self.fitted.scorer.form.mean

    @property
    def user_bias_(self) -> Array:
        """β(u)."""
        return self.fitted.scorer.form.bias(USERS)[:-1]

    @property
    def item_bias_(self) -> Array:
        """β(i)."""
        return self.fitted.scorer.form.bias(ITEMS)[:-1]

    @property
    def user_factors_(self) -> Array:
        """γ(u)."""
        return self.fitted.scorer.form.vectors(USERS)[:-1]

    @property
    def item_factors_(self) -> Array:
        """γ(i)."""
        return self.fitted.scorer.form.vectors(ITEMS)[:-1]

    @property
    def loss_history_(self) -> Array:
        """The objective after each iteration. Empty for models that have no iterations."""
        return np.array(self.fitted.learned.get("loss_history", []), np.float64)

    @property
    def regularization_(self) -> dict[str, Any]:
        """The penalty on each kind of term, as a number or as a formula in the row's count n."""
        return dict(self.fitted.learned.get("regularization", {}))

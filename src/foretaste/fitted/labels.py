"""The titles and names in the tables about items and users."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from foretaste.data.attributes import Attributes
from foretaste.data.ids import Ids, Vocabulary
from foretaste.fitted.results import Picks
from foretaste.kernels.jit import Array


@dataclass(frozen=True, eq=False)
class Labels:
    """They have ids of their own, since an item may get its first rating after the fit."""

    ids: Ids
    text: Array  # of str

    @classmethod
    def of(cls, attributes: Attributes | None) -> Labels | None:
        if attributes is None or attributes.labels is None:
            return None
        present = np.array([label is not None for label in attributes.labels], np.bool_)
        return (
            cls(attributes.ids.take(present), attributes.labels[present]) if present.any() else None
        )

    def picks(self, ids: Any) -> Picks:
        """The label of each id, or `None`."""
        return Picks(self._vocabulary, self.ids.rows(ids))

    def for_ids(self, ids: Any) -> pl.Series:
        return self._vocabulary.series("label", self.ids.rows(ids))

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(np.append(self.text, np.array([None])))  # row −1 has no label

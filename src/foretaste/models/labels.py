"""Titles and names that go with ids."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foretaste.data.attributes import Attributes
from foretaste.data.ids import UNKNOWN, Ids
from foretaste.kernels.jit import Array


@dataclass(frozen=True, eq=False)
class Labels:
    """They have ids of their own, since an item may get its first rating after the fit."""

    ids: Ids
    text: Array  # of str

    @classmethod
    def of(cls, attributes: Attributes | None) -> "Labels | None":
        if attributes is None or attributes.labels is None:
            return None
        present = np.array([label is not None for label in attributes.labels], np.bool_)
        return cls(attributes.ids, attributes.labels)._kept(present)

    def for_ids(self, ids: Any) -> pl.Series:
        rows = self.ids.rows(ids)
        text = self.text[rows]
        text[rows == UNKNOWN] = None
        return pl.Series("label", text.tolist(), pl.String)

    def without(self, ids: Any) -> "Labels | None":
        return self._kept(~np.isin(np.arange(len(self.ids)), self.ids.rows(ids)))

    def _kept(self, kept: Array) -> "Labels | None":
        return Labels(self.ids.take(kept), self.text[kept]) if kept.any() else None

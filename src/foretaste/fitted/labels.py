"""Tables about users and items, and the titles and names in them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from foretaste.data.attributes import Attributes
from foretaste.data.ids import UNKNOWN, Ids, Vocabulary
from foretaste.errors import ForetasteError
from foretaste.fitted.results import Picks
from foretaste.io.attributes import read_attributes
from foretaste.kernels.jit import Array

Described = tuple[Attributes | None, Attributes | None]  # the users, and the items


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

    def picks(self, ids: Any) -> Picks:
        """The label of each id, or `None`."""
        return Picks(self._vocabulary, self.ids.rows(ids))

    def for_ids(self, ids: Any) -> pl.Series:
        return self._vocabulary.series("label", self.ids.rows(ids))

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(np.append(self.text, np.array([None])))  # row −1 has no label

    def without(self, ids: Any) -> "Labels | None":
        return self._kept(~np.isin(np.arange(len(self.ids)), self.ids.rows(ids)))

    def _kept(self, kept: Array) -> "Labels | None":
        return Labels(self.ids.take(kept), self.text[kept]) if kept.any() else None


def labels_of(tables: Described) -> tuple[Labels | None, Labels | None]:
    return Labels.of(tables[0]), Labels.of(tables[1])


def read_described(rated: tuple[Ids, Ids], users: Any, items: Any) -> Described:
    return _read(users, "user", rated[0]), _read(items, "item", rated[1])


def _read(source: Any, name: str, rated: Ids) -> Attributes | None:
    if source is None:
        return None
    attributes = read_attributes(source, about=f"{name}s")
    if (rated.rows(attributes.ids.values) == UNKNOWN).all():
        raise ForetasteError(
            f"No id in the table of {name}s is among the rated {name}s: the table has ids like "
            f"{attributes.ids.values[:1].item()!r}, and the ratings like "
            f"{rated.values[:1].item()!r}. Check which column holds the id."
        )
    return attributes

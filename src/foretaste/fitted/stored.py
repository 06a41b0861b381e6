"""How the fitted state of someone's own model or ranker is saved without any code for it."""

from typing import Any, Self

import numpy as np

from foretaste.errors import ForetasteError
from foretaste.fitted.archive import Archive, Damaged

# A file can only name a class that the program has defined itself. Nothing is imported for it.
_CLASSES: dict[str, type[Storable]] = {}


class Storable:
    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith("foretaste."):
            _CLASSES[cls.__qualname__] = cls

    def store(self, archive: Archive) -> None:
        """Write what the model's `restore` reads. By default, the attributes.

        Unless `archive.with_ratings`, write no times, and nothing that tells who had what.
        """
        archive.put(type=type(self).__qualname__, names=list(vars(self)))
        for name, value in vars(self).items():
            if not _is_plain(value):
                raise ForetasteError(
                    f"{type(self).__name__}.{name} cannot be saved: it is no array of numbers, "
                    "number or text. Give the class a store method, and its model a restore."
                )
            archive.section("state").put(**{name: value})

    @classmethod
    def from_attributes(cls, archive: Archive) -> Self:
        """Read what the default `store` wrote."""
        kind, state = _CLASSES.get(archive.fact("type", str)), archive.section("state")
        if kind is None or not issubclass(kind, cls):
            raise Damaged(f"it holds a {archive.fact('type', str)}, and no such class is defined")
        restored = object.__new__(kind)
        vars(restored).update({name: state.get(str(name)) for name in archive.fact("names", list)})
        return restored


def _is_plain(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biuf"
    return value is None or isinstance(value, int | float | str)

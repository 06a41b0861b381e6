"""The container of a model file: arrays and JSON in one safetensors file, with a checksum."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from foretaste.checks import is_number
from foretaste.errors import ForetasteError
from foretaste.files import locked, replacing, resolved
from foretaste.kernels.jit import Array

FORMAT_VERSION = 2

PathLike = str | os.PathLike[str]

# An AttributeError is how safetensors reports a type that NumPy lacks.
_FOREIGN = SafetensorError, AttributeError, KeyError, TypeError, ValueError, RecursionError


class Damaged(Exception):
    """Something in a file that no release would have written."""


def require(condition: Any, what: str) -> None:
    if not condition:
        raise Damaged(what)


class Origin(NamedTuple):
    """The file that a model was loaded from, as it was then."""

    path: Path
    checksum: str
    mode: int  # copies of a private file are private

    def check_unchanged(self) -> None:
        found = None
        with suppress(OSError, *_FOREIGN), safe_open(self.path, "numpy", backend="pread") as opened:
            found = opened.metadata()["sha256"]
        if found != self.checksum and self.path.is_file():
            raise ForetasteError(
                f"{self.path} has changed since this model was loaded from it, and saving would "
                "undo that change. Load it again and repeat your own, or save under another name."
            )


@dataclass
class Archive:
    """Arrays and JSON values under dotted names. Whatever is read from it is checked first."""

    arrays: dict[str, Array] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)
    prefix: str = ""
    with_ratings: bool = True  # if false, nothing stored may tell who had what, or when
    origin: Origin | None = None  # set by `read`

    def section(self, name: str) -> Archive:
        return Archive(self.arrays, self.facts, f"{self.prefix}{name}.", self.with_ratings)

    def put(self, **values: Any) -> None:
        for name, value in values.items():
            if isinstance(value, np.ndarray):
                # safetensors writes raw memory, whatever the strides say.
                self.arrays[self.prefix + name] = np.ascontiguousarray(value)
            elif value is not None:
                self.facts[self.prefix + name] = value

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.arrays or self.prefix + name in self.facts

    def get(self, name: str) -> Any:
        """An array or a JSON value as it is, unchecked, or `None`."""
        name = self.prefix + name
        return self.arrays[name].copy() if name in self.arrays else self.facts.get(name)

    def all_arrays(self) -> dict[str, Array]:
        """This section's arrays by name, unchecked."""
        own = (name for name in self.arrays if name.startswith(self.prefix))
        return {name.removeprefix(self.prefix): self.arrays[name] for name in own}

    def fact(self, name: str, kind: type) -> Any:
        value = self.facts.get(self.prefix + name)
        require(type(value) is kind, f"{self.prefix}{name} is missing or of the wrong type")
        return value

    def number(self, name: str, least: float = -np.inf) -> float:
        value: Any = self.facts.get(self.prefix + name)
        require(is_number(value) and value >= least, f"{self.prefix}{name} is out of range")
        return float(value)

    def array(
        self,
        name: str,
        dtype: Any,
        *shape: int | None,
        least: float = -np.inf,
        below: float = np.inf,
    ) -> Array:
        """A finite array of this shape (`None` is any length) and dtype (or one of a tuple).

        Half precision comes back as single.
        """
        name = self.prefix + name
        require(name in self.arrays, f"{name} is missing")
        array = self.arrays[name]
        require(array.dtype in np.atleast_1d(dtype).tolist(), f"{name} has the wrong type")
        fits = array.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
        )
        require(fits, f"{name} has the wrong shape")
        if array.dtype == np.float16:  # which NumPy compares twenty times as slowly
            array = array.astype(np.float32)
        if array.size:
            low, high = float(array.min()), float(array.max())
            require(-np.inf < low >= least and high < below, f"{name} is out of range")
        return np.require(array, requirements=["ALIGNED", "WRITEABLE"])

    def write(self, path: PathLike, origin: Origin | None = None) -> Origin | None:
        """Write a model that was loaded from `origin`, and return what its origin is now."""
        header = json.dumps({"format": FORMAT_VERSION, **self.facts}, default=np.generic.item)
        metadata = {"foretaste": header, "sha256": _checksum(header, self.arrays)}
        with locked(path):
            if origin and resolved(origin.path) == resolved(path):
                origin.check_unchanged()
                origin = origin._replace(checksum=metadata["sha256"])
            with replacing(path, origin.mode if origin else 0o666) as draft:
                _write_safetensors(draft, self.arrays, metadata)
        return origin

    @classmethod
    def read(cls, path: PathLike) -> Archive:
        file = Path(path).expanduser()
        if not file.is_file():
            raise ForetasteError(f"There is no model file at {path}.")
        try:
            mode = file.stat().st_mode
            # Not mapped: a mapped file that is overwritten while it is read kills the process.
            with safe_open(file, "numpy", backend="pread") as opened:
                metadata = opened.metadata() or {}
                facts = json.loads(header := metadata["foretaste"])
                version = facts["format"]
                arrays = opened.get_tensors() if version in range(1, FORMAT_VERSION + 1) else {}
        except OSError as error:
            raise ForetasteError(f"Cannot read {path}: {error}.") from error
        except _FOREIGN as error:
            raise ForetasteError(
                f"{path} is not a foretaste model file, or it is damaged or cut short."
            ) from error
        if type(version) is int and version > FORMAT_VERSION:
            raise ForetasteError(
                f"{path} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade foretaste to open it."
            )
        require(metadata.get("sha256") == _checksum(header, arrays), "its checksum does not match")
        return cls(arrays, facts, origin=Origin(file.absolute(), metadata["sha256"], mode))


def _write_safetensors(file: Path, arrays: dict[str, Array], metadata: dict[str, str]) -> None:
    """The library's writers go through a second file, or hold a second copy in memory."""
    names = sorted(arrays, key=lambda name: (-arrays[name].itemsize, name))  # keeps each aligned
    entries: dict[str, Any] = {"__metadata__": metadata}
    end = 0
    for name in names:
        array, start = arrays[name], end
        end += array.nbytes
        kind = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        entries[name] = {"dtype": kind, "shape": array.shape, "data_offsets": (start, end)}
    header = json.dumps(entries, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    with file.open("wb") as stream:
        stream.write(len(header).to_bytes(8, "little") + header)
        stream.writelines(arrays[name].reshape(-1).view(np.uint8).data for name in names)


def _checksum(header: str, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(header.encode())
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()

"""The disk cache of compiled kernels.

Numba's own cache is keyed on one file's path and time, and keeps an index that two writers can
corrupt. Here each compiled signature is one file, named after everything that its code depends
on and put in place whole. There is no index, and an entry that cannot be read is compiled again.
"""

import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba import types
from numba.core import compiler, config, serialize, sigutils
from numba.core.caching import NullCache
from numba.core.runtime import rtsys

from foretaste.errors import ForetasteError
from foretaste.files import replacing

_IMPORT = re.compile(
    r"^ *(?:from|import) (foretaste\.kernels[\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE
)
_CHECKSUM_BYTES = 32

saved: list[str] = []  # the entries that this process has added


class KernelCache(NullCache):
    """What a Numba dispatcher asks before it compiles, and tells afterwards."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if function.__closure__:
            raise TypeError("A kernel is cached by its name, so it cannot be a closure.")
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        # Read now: by the time of the first call, the files may no longer be the ones imported.
        self._sources = _source_digest(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._file_name(signature, context)
        for folder in _folders():
            with suppress(OSError):
                entry = (folder / name).read_bytes()
                checksum, payload = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
                if checksum == hashlib.sha256(payload).digest():
                    _prepare(context, payload)
                    return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that only this process has
            return
        name = self._file_name(signature, compiled.target_context)
        *parts, environments = compiled._reduce()
        # Loading an environment imports its module. One with no constants is never used.
        payload = serialize.dumps((*parts, tuple(each for each in environments if each.consts)))
        for folder in filter(_is_writable, _folders()):
            with suppress(ForetasteError), replacing(folder / name) as draft:
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                saved.append(name)

    def _file_name(self, signature: Any, context: Any) -> str:
        arguments, _ = sigutils.normalize_signature(signature)
        key = (
            self._sources,
            [_describe(kind) for kind in arguments],
            (sys.implementation.cache_tag, getattr(sys, "abiflags", "")),
            (numba.__version__, llvmlite.__version__, bool(config.BOUNDSCHECK), int(config.OPT)),
            context.codegen().magic_tuple(),  # the processor that is compiled for
        )
        return f"{self._name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.nbc"


def _prepare(context: Any, payload: bytes) -> None:
    """Define the symbols that compiled code links to.

    Numba would import its whole compiler and SciPy here, which takes longer than most commands.
    """
    rtsys.initialize(context)
    if b"_numba_hashsecret" in payload:  # the one symbol that an import defines
        context.refresh()


def _describe(kind: Any) -> Any:
    """A Numba type's name, with what that leaves out: a named tuple's home and its fields."""
    if not isinstance(kind, types.BaseTuple):
        return str(kind)
    members = [_describe(member) for member in kind]
    if isinstance(kind, types.BaseNamedTuple):
        return kind.instance_class.__module__, kind.name, kind.fields, members
    return members


@cache
def _source_digest(module: str) -> str:
    """A digest of a module and of the kernel modules that it imports, directly or not."""
    found, waiting = set(), {module}
    while waiting:
        found |= waiting
        # This module has no part in the compiled code.
        waiting = {name for each in waiting for name in _imports(each)} - found - {__name__}
    return hashlib.sha256("\0".join(map(_source, sorted(found))).encode()).hexdigest()


def _imports(module: str) -> Iterator[str]:
    for parent, names in _IMPORT.findall(_source(module)):
        if _source(parent):
            yield parent
        else:  # a package, so the names are modules
            yield from (f"{parent}.{name}" for name in re.findall(r"\w+", names))


@cache
def _source(module: str) -> str:
    file = files("foretaste").joinpath(f"{module.partition('.')[2].replace('.', '/')}.py")
    return file.read_text("utf-8") if file.is_file() else ""


@cache
def _folders() -> list[Path]:
    """The first folder that can be written to, and the read-only ones, which may be warm."""
    beside = Path(__file__).parent / "__pycache__"
    roots = config.CACHE_DIR, platformdirs.user_cache_dir("foretaste"), beside
    folders: list[Path] = []
    for folder in (Path(root, "kernels") for root in roots if root):
        if not any(map(_is_writable, folders)):
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
            folders.append(folder)
        elif not _is_writable(folder):
            folders.append(folder)
    return folders


def _is_writable(folder: Path) -> bool:
    return os.access(folder, os.W_OK)

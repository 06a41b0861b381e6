"""Checks on an output's path, made before any long work."""

import glob
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from foretaste.errors import ForetasteError


def expanded(path: str) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise ForetasteError(f"{path} starts with ~, but names nobody's home folder.") from None


def check_output(path: str, inputs: Iterable[str | None] = ()) -> None:
    """Refuse a file that cannot be written, or that is one of the command's inputs."""
    target = Path(os.path.realpath(expanded(path)))
    if path == "-":
        raise ForetasteError("-o takes a file's name. Without it, tables go to standard output.")
    try:
        if path.endswith(("/", os.sep)) or (target.exists() and not target.is_file()):
            raise ForetasteError(f"Cannot write {path!r}: it is a folder or a device, not a file.")
        if target.exists():
            _check_not_input(path, target, inputs)
            target.open("rb+").close()
        TemporaryFile(dir=target.parent).close()
    except FileNotFoundError:
        raise ForetasteError(f"Cannot write {path}: there is no folder {target.parent}.") from None
    except OSError as error:
        raise ForetasteError(f"Cannot write {path}: {error.strerror}.") from None


def check_output_folder(
    path: str, patterns: Iterable[str] = (), inputs: Iterable[str] = ()
) -> None:
    """The same for a folder, which need not exist yet, and the files that may be replaced in it."""
    folder = Path(os.path.realpath(expanded(path)))
    try:
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        if not nearest.is_dir():
            raise ForetasteError(f"Cannot make the folder {path}: {nearest} is a file.")
        TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise ForetasteError(f"Cannot write to {path}: {error.strerror}.") from None
    for file in (file for pattern in patterns for file in folder.glob(pattern) if file.is_file()):
        _check_not_input(str(file), file, inputs)


def is_model_file(path: str | Path) -> bool:
    """Whether a file starts as a model file does. Only loading it tells whether it is whole."""
    with suppress(OSError):
        if (file := expanded(str(path))).is_file():
            with file.open("rb") as stream:
                return stream.read(23)[8:] == b'{"__metadata__"'
    return False


def _check_not_input(path: str, target: Path, inputs: Iterable[str | None]) -> None:
    written = target.stat()
    for source in filter(None, inputs):
        if any(os.path.samestat(written, read) for read in _files_behind(source)):
            raise ForetasteError(
                f"Writing {path} would overwrite the input {source}. Choose another name."
            )


def _files_behind(source: str) -> Iterator[os.stat_result]:
    """Every file that reading a source might open."""
    with suppress(OSError):  # reading it will say what is wrong
        path = expanded(source)
        if source == "-":
            yield os.fstat(sys.stdin.fileno())
        elif path.is_dir():
            inside = (file for file in path.rglob("*") if file.is_file())
            yield from (file.stat() for file in inside if not is_model_file(file))
        else:
            matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
            # One of the parents may be a zip file.
            yield from (file.stat() for file in (path, *path.parents, *matches) if file.is_file())

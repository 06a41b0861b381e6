"""Writing a file so that it is never left half done."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from foretaste.errors import ForetasteError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write to. It takes the place of `path` only once it is whole."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        if target.exists() and not target.is_file():
            raise ForetasteError(f"Cannot write {path}: it is a folder or a device, not a file.")
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)  # a private file stays private
        mode = draft.stat().st_mode
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.chmod(mode)
        draft.replace(target)
    except OSError as error:
        raise ForetasteError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()

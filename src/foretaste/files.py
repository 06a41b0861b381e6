"""Writing files so that none is left half done, and so that writers take turns."""

import os
import shutil
import stat
import uuid
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

lazy from filelock import FileLock, Timeout

from foretaste.errors import ForetasteError
from foretaste.progress import announce

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike, mode: int = 0o666) -> Iterator[Path]:
    """Yield a temporary path to open and write. It takes the place of `path` once it is whole.

    A file that is replaced keeps its permissions and owner. A new one gets `mode`, less the umask.
    """
    target = resolved(path)
    draft = target.with_name(f"{_hidden_name(target)}.{uuid.uuid4().hex}.part")
    with _explained(path), ExitStack() as stack:
        old = target.stat() if target.exists() else None
        if old and not stat.S_ISREG(old.st_mode):
            raise ForetasteError(f"Cannot write {path}: it is a folder or a device, not a file.")
        stack.callback(draft.unlink, missing_ok=True)
        descriptor, writable = _create(draft, 0o600 if old else mode & 0o666 | 0o600)
        try:
            yield writable
            if old:
                _inherit(writable, old)
            os.fsync(descriptor)
            if writable != draft:
                _name(descriptor, writable, draft)
        finally:
            os.close(descriptor)
        draft.replace(target)


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Wait for any other writer of this path. A thread may take the lock more than once."""
    target = resolved(path)
    name = _hidden_name(target)
    file = target.with_name(f"{name}.lock")
    with _explained(path):
        target.parent.stat()  # filelock would make a missing folder
        lock = FileLock(file, mode=0o666, is_singleton=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            announce(f"Waiting for another process to finish writing {path}.")
            lock.acquire()
    try:
        if lock.lock_counter == 1:
            for left_by_a_kill in target.parent.glob(f"{name}.*.part"):
                with suppress(OSError):
                    left_by_a_kill.unlink()
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):  # a waiter notices that its file is gone, and makes another
                file.unlink()
        lock.release()


def resolved(path: PathLike) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


def _hidden_name(target: Path) -> str:
    """Short, since the target's own name may be as long as a name can be."""
    return f".foretaste-{zlib.crc32(os.fsencode(target.name)):08x}"


def _create(draft: Path, mode: int) -> tuple[int, Path]:
    """A new file's descriptor and path. On Linux it has no name yet, so a kill leaves nothing."""
    descriptors = Path("/proc/self/fd")
    if hasattr(os, "O_TMPFILE") and descriptors.is_dir():
        with suppress(OSError):  # not every file system can
            descriptor = os.open(draft.parent, os.O_TMPFILE | os.O_RDWR, mode)
            return descriptor, descriptors / str(descriptor)
    return os.open(draft, os.O_CREAT | os.O_EXCL | os.O_RDWR, mode), draft


def _name(descriptor: int, nameless: Path, draft: Path) -> None:
    try:
        # Only when given a descriptor does Python ask the system to follow the path in /proc.
        os.link(nameless, draft, src_dir_fd=descriptor)
    except OSError:  # a sandbox may forbid links
        draft.touch(0o600)
        shutil.copyfile(nameless, draft)
        _inherit(draft, nameless.stat())


def _inherit(file: Path, old: os.stat_result) -> None:
    if hasattr(os, "chown"):
        with suppress(OSError):  # any member may set the group, but only root the owner
            os.chown(file, -1, old.st_gid)
            os.chown(file, old.st_uid, -1)
    file.chmod(stat.S_IMODE(old.st_mode))


@contextmanager
def _explained(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ForetasteError(f"Cannot write {path}: {error.strerror or error}.") from error

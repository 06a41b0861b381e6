"""From paths, globs, folders, archives and standard input to the bytes of each file."""

import glob
import io
import mmap
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from compression import bz2, gzip, lzma, zstd
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from foretaste.errors import ForetasteError, Setting, listed
from foretaste.io.limits import LONGEST_LINE, check_unpacked
from foretaste.io.options import ReadOptions

_PACKERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip,
    b"\xfd7zXZ\0": lzma,
    b"BZh91AY": bz2,
    b"\x28\xb5\x2f\xfd": zstd,
}
_MAPPED_FROM = 2**26  # a mapped file stays open, and a source may have thousands of small parts
_NOT_DATA = re.compile(
    r"(^|/)([._]|~\$|readme|licen[cs]e|checksums)|\.(md|html?|pdf|sh|pl|py|png|jpg|npy|xml|rels|pkl)$",
    re.IGNORECASE,
)
_ITEM_FILES = r"(movies|films|items|books|products)\..*|.*\.item"
_USER_FILES = r"users\..*|.*\.user"
_USUAL_FILES = {
    "ratings": r".*ratings?[^a-z].*|u\.data|.*\.inter",
    "events": r".*(event|view|click|play|purchase|interaction)s?[^a-z].*|.*\.inter",
    "items": _ITEM_FILES,
    "users": _USER_FILES,
    "attributes": f"{_ITEM_FILES}|{_USER_FILES}",
}


@dataclass(frozen=True)
class File:
    name: str
    data: bytes | mmap.mmap
    path: Path | None = None  # set while the data is that of a file on disk, for Polars to map
    encoding: str | None = None  # if not UTF-8

    def holding(self, data: bytes) -> File:
        return File(self.name, data)

    def starts_with(self, *marks: bytes) -> bool:
        return self.data[:8].startswith(marks)

    def line_at(self, offset: int) -> int:
        return self.data[:offset].count(b"\n") + 1

    def text(self, end: int | None = None) -> str:
        encoding = self.encoding or "utf-8"
        try:
            return self.data[:end].decode(encoding).removeprefix("\ufeff")
        except UnicodeError as error:
            raise ForetasteError(
                f"{self.name}, line {self.line_at(getattr(error, 'start', 0))}: this is not "
                f"{encoding.upper()} text. Give its encoding with ",
                Setting("encoding"),
                ", such as latin-1, cp949 or utf-16.",
            ) from None
        except LookupError, TypeError:
            raise ForetasteError(Setting("encoding"), f": {encoding!r} is no encoding.") from None

    def head(self) -> str:
        """The first lines: about 64 KiB of them, and at least a few."""
        if self.encoding:  # whose line ends cannot be found among the bytes
            return File(self.name, self.text()[:LONGEST_LINE].encode(errors="replace")).head()
        end = 0
        for line in range(6):
            end = self.data.find(b"\n", end if line < 5 else max(end, 2**16)) + 1 or len(self.data)
        return self.text(end)


def not_a_table(file: File) -> ForetasteError:
    start = repr(file.data[:200].strip()[:40])[1:]
    return ForetasteError(f"{file.name} is no table that foretaste reads. It begins {start}.")


def files(source: Any, options: ReadOptions) -> Iterator[File]:
    """The files behind one path, pattern or open stream, unpacked."""
    if hasattr(source, "read"):
        name, data = str(getattr(source, "name", "the stream")), source.read()
        if isinstance(data, str):
            data = data.encode(options.encoding or "utf-8", "replace")
        yield from _unpacked(File(name, data), options)
    elif str(source) == "-":
        yield from _unpacked(File("standard input", sys.stdin.buffer.read()), options)
    else:
        with _explained(str(source)):
            yield from _files_at(os.fsdecode(source), options)


def paths(name: str, options: ReadOptions) -> list[Path]:
    """What a path, folder or pattern names, in order. One may lead into a zip file."""
    path = Path(name).expanduser()
    if name and path.is_dir():
        inside = [p.relative_to(path).as_posix() for p in path.rglob("*") if p.is_file()]
        return [path / member for member in _pick(name, inside, options)]
    if (name and path.exists()) or _archive_above(path):
        return [path]
    if matches := [m for m in glob.glob(str(path), recursive=True) if Path(m).is_file()]:  # noqa: PTH207
        return [*map(Path, sorted(matches, key=_natural))]
    if re.match(r"(?!https?|ftp|s3|gs)[\w+]{2,}://", name):
        raise ForetasteError(
            f"{name} is a database. Give the SQL to run as ", Setting("query"), "."
        )
    hint = " Download it first." if "://" in name else ""
    raise ForetasteError(f"There is no such file: {name!r}.{hint}")


def _files_at(name: str, options: ReadOptions) -> Iterator[File]:
    for path in paths(name, options):
        if not path.exists() and (archive := _archive_above(path)):
            yield from _members(_open(archive), options, path.relative_to(archive).as_posix())
        else:
            yield from _unpacked(_open(path), options)


def _archive_above(path: Path) -> Path | None:
    return next((parent for parent in path.parents if zipfile.is_zipfile(parent)), None)


def _open(path: Path) -> File:
    with path.open("rb") as stream:
        if (size := os.fstat(stream.fileno()).st_size) < _MAPPED_FROM:  # pipes have no size
            data = stream.read()
            return File(str(path), data, path if size and data.startswith(b"PAR1") else None)
        return File(str(path), mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ), path)


def _unpacked(file: File, options: ReadOptions) -> Iterator[File]:
    if file.starts_with(b"PK\3\4", b"PK\5\6"):
        yield from _members(file, options)
    else:
        yield _decompressed(file)


def _decompressed(file: File) -> File:
    mark = re.sub(rb"^BZh[1-9]", b"BZh9", file.data[:8])
    packer = next((p for start, p in _PACKERS.items() if mark.startswith(start)), None)
    if packer is None:
        return file
    out = io.BytesIO()
    with _explained(file.name), packer.open(file.path or io.BytesIO(file.data)) as stream:
        while out.write(stream.read(2**24)):
            check_unpacked(file.name, len(file.data), out.tell())
    return file.holding(out.getvalue())


def _members(file: File, options: ReadOptions, wanted: str | None = None) -> Iterator[File]:
    with _explained(file.name), zipfile.ZipFile(file.path or io.BytesIO(file.data)) as archive:
        sizes = {info.filename: info.file_size for info in archive.infolist() if not info.is_dir()}
        is_workbook = (
            "xl/workbook.xml" in sizes or "xl/workbook.bin" in sizes or "mimetype" in sizes
        )
        if is_workbook:
            chosen = list(sizes)
        elif wanted is None:
            if all(map(_NOT_DATA.search, sizes)):
                raise not_a_table(file)
            chosen = _pick(file.name, list(sizes), options)
        elif not (chosen := [name for name in sizes if f"/{name}".endswith(f"/{wanted}")]):
            raise ForetasteError(f"{file.name} holds no {wanted}, only {listed(list(sizes))}.")
        check_unpacked(file.name, len(file.data), sum(sizes[name] for name in chosen))
        if is_workbook:
            yield file
            return
        for name in chosen:
            yield _decompressed(File(f"{file.name}/{name}", archive.read(name)))


def _pick(container: str, names: Sequence[str], options: ReadOptions) -> list[str]:
    """The file of a folder or archive that holds what is wanted, or all parts of it."""
    names = sorted((name for name in names if not _NOT_DATA.search(name)), key=_natural)
    if not names:
        raise ForetasteError(f"{container} holds no data files.")
    chosen = _matching(names, options.subject)
    if not chosen and options.subject in ("events", "pairs", "ids"):
        chosen = _matching(names, "ratings")
    chosen = chosen or names
    # What differs between the parts of one table: numbers, hashes, and folders like `region=eu`.
    stems = {
        re.sub(r"(?<=part-)[^/]*|(?<==)[^/]*(?=/)|[0-9a-f-]{8,}|[0-9]+", "", n) for n in chosen
    }
    if len(stems) > 1:
        raise ForetasteError(
            f"{container} holds several files: {listed(chosen)}. Name the one with the "
            f"{options.subject}, as in {container}/{chosen[0]}."
        )
    return chosen


def _matching(names: list[str], subject: str) -> list[str]:
    usual = re.compile(_USUAL_FILES.get(subject, ""), re.IGNORECASE)
    return [name for name in names if usual.fullmatch(PurePosixPath(name).name)]


def _natural(name: str) -> list[Any]:
    """An order with part 2 before part 10."""
    return [int(piece) if n % 2 else piece for n, piece in enumerate(re.split(r"([0-9]+)", name))]


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        zstd.ZstdError,
    ) as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise ForetasteError(f"Cannot read {name}: {reason}.") from None

"""MovieLens, fetched from GroupLens once and kept in the user's cache."""

import os
import sys
import warnings
import zipfile
from pathlib import Path
from typing import Any

import platformdirs
lazy import pooch

from foretaste.checks import check_choice
from foretaste.data.attributes import Attributes
from foretaste.data.ratings import Ratings
from foretaste.errors import ForetasteError
from foretaste.io.attributes import LeftOutWarning, read_attributes
from foretaste.io.reading import read_ratings

ADDRESS = "https://files.grouplens.org/datasets/movielens/"
TERMS = "https://grouplens.org/datasets/movielens/"
# Each set's MD5, as GroupLens publishes it. The latest sets change, so they have none.
MD5 = {
    "ml-100k": "0e33842e24a9c977be4e0107933c0723",
    "ml-1m": "c4d9eecfca2ab87c1945afe126590906",
    "ml-10m": "ce571fd55effeba0271552578f2648bd",
    "ml-20m": "cd245b17a1ae2cc31bb14903e1204af3",
    "ml-25m": "6b51fb2759a8657d3bfcbfc42b592ada",
    "ml-32m": "d472be332d4daa821edc399621853b57",
    "ml-latest-small": None,
    "ml-latest": None,
}
MOVIELENS = tuple(MD5)

# The two oldest sets are the only ones that describe users, and the only ones not in UTF-8.
_OLDEST = ("ml-100k", "ml-1m")


def movielens(name: str = "ml-100k", **options: Any) -> Ratings:
    """A MovieLens set's ratings. `options` are those of `read_ratings`.

    The data is GroupLens' (Harper and Konstan 2015), and their terms apply:
    https://grouplens.org/datasets/movielens/
    """
    return read_ratings(_archive(name), **options)


def movielens_attributes(name: str = "ml-100k", about: str = "items") -> Attributes:
    """A MovieLens set's table about `"items"` or `"users"`."""
    check_choice("name", name, MOVIELENS)
    if about == "users" and name not in _OLDEST:
        raise ForetasteError(f"{name} says nothing about its users. Only ml-100k and ml-1m do.")
    encoding = "latin-1" if name in _OLDEST else None
    with warnings.catch_warnings(action="ignore", category=LeftOutWarning):  # ml-100k's links
        return read_attributes(_archive(name), about=about, encoding=encoding)


def is_movielens(source: Any) -> bool:
    """Whether something typed in the shell names a MovieLens set. A file of that name wins."""
    return str(source) in MOVIELENS and not Path(source).exists()


def _archive(name: str) -> Path:
    check_choice("name", name, MOVIELENS)
    folder = Path(
        os.environ.get("FORETASTE_DATA") or platformdirs.user_cache_path("foretaste") / "data"
    )
    path = folder / f"{name}.zip"
    if path.exists():
        return path
    url = f"{os.environ.get('FORETASTE_MOVIELENS_URL', ADDRESS).rstrip('/')}/{path.name}"

    def download(url: str, temporary: str, owner: Any) -> None:
        pooch.HTTPDownloader(timeout=30, chunk_size=2**16)(url, temporary, owner)
        if not zipfile.is_zipfile(temporary):  # such as a network's sign-in page
            raise OSError("the answer was not a zip file")
        if MD5[name] and pooch.file_hash(temporary, "md5") != MD5[name]:
            raise OSError("the file is not the one that GroupLens published")

    print(f"Fetching {name} from GroupLens. Its terms of use: {TERMS}", file=sys.stderr)
    logger = pooch.get_logger()
    was_disabled, logger.disabled = logger.disabled, True
    try:
        pooch.retrieve(url, None, path.name, folder, downloader=download)
    except (OSError, ValueError) as error:
        raise ForetasteError(
            f"Could not fetch {url} ({_reason(error)}). If you are offline, get that file "
            f"elsewhere and save it as {path}, or try the simulated ratings of `foretaste demo`."
        ) from None
    finally:
        logger.disabled = was_disabled
    return path


def _reason(error: Exception) -> str:
    return "no connection" if type(error).__name__ == "ConnectionError" else str(error)

"""Libraries that only some installations have."""

from importlib import import_module
from typing import Any

from foretaste.errors import ForetasteError

# What each library is needed for, and the extra that installs it.
EXTRAS = {
    "optuna": ("Tuning", "tune"),
    "matplotlib": ("The report", "report"),
    "fastapi": ("Serving", "serve"),
    "fastapi_offline": ("Serving", "serve"),
    "orjson": ("Serving", "serve"),
    "uvicorn": ("Serving", "serve"),
    "distributed": ("A cluster", "cluster"),
}


def import_extra(library: str) -> Any:
    try:
        return import_module(library)
    except ModuleNotFoundError as error:
        purpose, extra = EXTRAS[library]
        raise ForetasteError(
            f"{purpose} needs {error.name}, which is not installed. "
            f"In your clone of foretaste, run: pip install '.[{extra}]'"
        ) from error

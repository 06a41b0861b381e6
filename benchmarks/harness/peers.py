"""The peers' own environment, which keeps them from becoming dependencies."""

import shutil
import subprocess
import sys
from functools import cache

from benchmarks import ROOT

ENVIRONMENT = ROOT / ".venv-peers"
REQUIREMENTS = ROOT / "benchmarks" / "peers.txt"
OLDEST_PYTHON = (3, 12, 5)


@cache
def python(base: str) -> str:
    """The environment's interpreter, after making it from `base` and installing what it lacks."""
    interpreter = ENVIRONMENT / "bin" / "python"
    if not interpreter.exists():
        _check(base)
        print("Installing the peers into .venv-peers. They take several GB.", file=sys.stderr)
        subprocess.run([base, "-m", "venv", ENVIRONMENT], check=True)
    pip = interpreter, "-m", "pip", "--disable-pip-version-check"
    listed = subprocess.check_output([*pip, "list", "--format=freeze"], text=True)
    missing = sorted(set(_pins()).difference(listed.lower().replace("_", "-").split()))
    if missing and subprocess.run([*pip, "install", "--quiet", *missing], check=False).returncode:
        sys.exit(f"Could not install the peers into {ENVIRONMENT}; pip says why above.")
    return str(interpreter)


@cache
def python_version(interpreter: str) -> str:
    script = "import sys; print(*sys.version_info[:3], sep='.')"
    return subprocess.check_output([interpreter, "-c", script], text=True).strip()


def pinned_version(package: str) -> str:
    return dict(pin.split("==") for pin in _pins())[package]


def _pins() -> list[str]:
    return [line for line in REQUIREMENTS.read_text().splitlines() if "==" in line]


def _check(base: str) -> None:
    found = python_version(base) if shutil.which(base) else None
    if found is None or tuple(map(int, found.split("."))) < OLDEST_PYTHON:
        sys.exit(
            f"LensKit needs Python {'.'.join(map(str, OLDEST_PYTHON))} or later, but {base} is "
            f"{found or 'not there'}. Name another with --peer-python, or pass --only ours."
        )

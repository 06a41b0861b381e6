"""The peers' own environments, which keep them from becoming dependencies."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks import ROOT


@dataclass(frozen=True)
class Environment:
    folder: Path
    requirements: Path
    need: str
    oldest_python: tuple[int, ...] = (3, 11)
    too_new_python: tuple[int, ...] = (4,)

    def pins(self) -> dict[str, str]:
        lines = self.requirements.read_text().splitlines()
        return dict(line.split("==") for line in lines if "==" in line)


ENVIRONMENTS = [
    Environment(
        ROOT / ".venv-peers",
        ROOT / "benchmarks" / "peers.txt",
        "The peers need a Python from 3.12.5 to 3.14",
        oldest_python=(3, 12, 5),
        too_new_python=(3, 15),
    ),
    Environment(
        ROOT / ".venv-peers-rectools",
        ROOT / "benchmarks" / "peers-rectools.txt",
        "RecTools is pinned for Python 3.11 or 3.12",
        too_new_python=(3, 13),
    ),
    Environment(
        ROOT / ".venv-encoder",
        ROOT / "benchmarks" / "encoder.txt",
        "The encoder needs Python 3.11 or later",
    ),
]


def home_of(package: str) -> Environment:
    return next(environment for environment in ENVIRONMENTS if package in environment.pins())


@cache
def python(environment: Environment, preferred: str) -> str:
    """The environment's interpreter, after making it and installing whatever it lacks."""
    interpreter = environment.folder / "bin" / "python"
    if not interpreter.exists():
        base = _base_python(environment, preferred)
        subprocess.run([base, "-m", "venv", environment.folder], check=True)

    pip = interpreter, "-m", "pip", "--disable-pip-version-check"
    listed = subprocess.check_output([*pip, "list", "--format=freeze"], text=True).lower().split()
    pins = (f"{package}=={version}" for package, version in environment.pins().items())
    if missing := [pin for pin in pins if pin not in listed]:
        print(f"Installing {', '.join(missing)} into {environment.folder.name}", file=sys.stderr)
        subprocess.run([*pip, "install", "--quiet", *missing], check=True)
    return str(interpreter)


@cache
def python_version(interpreter: str) -> str:
    script = "import sys; print(*sys.version_info[:3], sep='.')"
    return subprocess.check_output([interpreter, "-c", script], text=True).strip()


def _base_python(environment: Environment, preferred: str) -> str:
    for base in filter(shutil.which, (preferred, sys.executable)):
        version = tuple(map(int, python_version(base).split(".")))
        if environment.oldest_python <= version < environment.too_new_python:
            return base
    sys.exit(f"{environment.need}. Name one with --peer-python, or pass --only ours.")

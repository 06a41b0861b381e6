"""Runs each measurement in a fresh process, in our environment or in the peers'."""

import io
import json
import os
import pickle
import platform
import subprocess
import sys
import tarfile
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import ROOT
from benchmarks.harness import peers

Result = dict[str, Any]

RELEASE = "7e6d26a"
THREAD_VARIABLES = (
    "FORETASTE_THREADS",
    "LK_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "POLARS_MAX_THREADS",
)
# Each of these would slow a library down for no fault of its own.
HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")


@dataclass
class Bench:
    """One run of one suite: the options given, and the versions of what it has used.

    A measurement is a module-level function, or a `partial` of one, that returns a dict of JSON
    values. The result gains `peak_bytes`.
    """

    threads: int = 2
    seeds: int = 3
    only: str | None = None  # "ours" or "peers"
    all_peers: bool = False
    jobs: frozenset[str] = frozenset()  # one, or none for a suite without jobs
    peer_python: str = sys.executable
    versions: dict[str, str] = field(default_factory=dict)

    @property
    def job(self) -> str:
        """The job that a suite with `JOBS` is to run."""
        (job,) = self.jobs
        return job

    def ours(self, measurement: Callable[[], Result], **variables: str) -> Result:
        """Run a measurement of foretaste, with any further environment variables."""
        from foretaste import __version__  # here, since the peers import this module too

        self.versions |= {name: version(name) for name in ("numba", "numpy", "polars")}
        self.versions |= {"foretaste": __version__, "Python": platform.python_version()}
        return self._run(sys.executable, measurement, variables)

    def released(self, measurement: Callable[[], Result], **variables: str) -> Result:
        """Run a measurement of release 0.1, taken from this repository's history."""
        folder = ROOT / "build" / RELEASE
        if not (folder / "src").is_dir():
            archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=ROOT)
            with tarfile.open(fileobj=io.BytesIO(archive)) as files:
                files.extractall(folder, filter="data")
        return self.ours(measurement, PYTHONPATH=str(folder / "src"), **variables)

    def peer(self, package: str, measurement: Callable[[], Result]) -> Result:
        """Run a measurement among the peers. Its module must import without foretaste or Polars."""
        environment = peers.home_of(package)
        python = peers.python(environment, self.peer_python)
        self.versions[package] = environment.pins()[package]
        self.versions["peers' Python"] = peers.python_version(python)
        return self._run(python, measurement, {})

    def _run(self, python: str, measurement: Callable[[], Result], extra: dict[str, str]) -> Result:
        variables = {name: value for name, value in os.environ.items() if name not in HANDICAPS}
        variables |= dict.fromkeys(THREAD_VARIABLES, str(self.threads)) | extra
        with TemporaryDirectory() as folder:
            result = Path(folder, "result.json")
            subprocess.run(
                [python, "-m", "benchmarks.harness.worker", result],
                input=pickle.dumps(measurement),
                stdout=sys.stderr,
                cwd=ROOT,
                env=variables,
                check=True,
            )
            return json.loads(result.read_text())

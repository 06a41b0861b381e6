"""The cache of compiled code, seen from new processes that use a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import foretaste as ft

MODULES = {
    "inner": "STEP = 1",
    "middle": """
from foretaste.kernels import inner
from foretaste.kernels.jit import helper
@helper
def step(x):
    return x + inner.STEP
""",
    "outer": """
from foretaste.kernels.jit import kernel
from foretaste.kernels.middle import step
@kernel
def stepped(x):
    return step(x)
""",
    "apart": """
from foretaste.kernels.jit import kernel
@kernel
def doubled(x):
    return 2 * x
""",
}
CALLS = """
from foretaste.kernels.apart import doubled
from foretaste.kernels.outer import stepped
for kernel in stepped, doubled:
    print(kernel(10), "cached" if kernel.stats.cache_hits else "compiled")
"""
COLD, WARM = ["11 compiled", "20 compiled"], ["11 cached", "20 cached"]


class Site:
    """An installed copy that can hold no cache itself, and a home folder."""

    def __init__(self, folder):
        self.packages, self.home = folder / "site", folder / "home"
        self.kernels = self.packages / "foretaste" / "kernels"

    def start(self, script=CALLS, **settings):
        environment = {name: value for name, value in os.environ.items() if "CACHE_" not in name}
        environment |= {"PYTHONPATH": str(self.packages), "HOME": str(self.home), **settings}
        command = [sys.executable, "-c", script]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    def run(self, script=CALLS, **settings):
        with self.start(script, **settings) as process:
            lines = process.stdout.read().splitlines()
        assert process.returncode == 0
        return lines

    def entries(self):
        return [file for file in self.home.rglob("*") if file.is_file()]


@pytest.fixture(scope="module")
def first_site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("first"))
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(ft.__file__).parent, site.kernels.parent, ignore=ignored)
    (site.kernels / "__pycache__").touch()  # permissions alone would not stop root
    for name, source in MODULES.items():
        (site.kernels / f"{name}.py").write_text(source)
    assert site.run() == COLD
    return site


@pytest.fixture
def site(first_site, tmp_path):
    """A warm site at another path, where every file has a new time."""
    shutil.copytree(first_site.home.parent, tmp_path / "copy", copy_function=shutil.copy)
    return Site(tmp_path / "copy")


def test_a_moved_package_compiles_only_what_depends_on_an_edit(site):
    (site.kernels / "inner.py").write_text("STEP = 5")
    assert site.run() == ["15 compiled", "20 cached"]


def test_a_read_only_cache_is_used(site):
    for folder in filter(Path.is_dir, site.home.rglob("*")):
        folder.chmod(0o555)
    as_any_user = "import os; os.access = lambda *_, **__: False"  # root may write anywhere
    assert site.run(as_any_user + CALLS) == WARM


def test_damaged_entries_are_replaced(site):
    assert site.run() == WARM
    for number, entry in enumerate(site.entries()):
        entry.write_bytes(entry.read_bytes()[:-9] + bytes(9) if number else b"")
    assert site.run() == COLD
    assert site.run() == WARM


def test_kernels_run_when_the_cache_cannot_be_written(site):
    shutil.rmtree(site.home)
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert site.run(full_disk + CALLS, PYTHONDONTWRITEBYTECODE="1") == COLD
    assert not site.entries()


def test_kernels_run_with_nowhere_to_cache(site):
    assert site.run(HOME=str(site.kernels / "__pycache__")) == COLD


def test_two_processes_compile_different_types_at_once(site):
    """Each waits, just before it puts its first file in place, until the other is there too."""
    meet = f"""
import os, pathlib, time
from foretaste.kernels.apart import doubled
meeting, replace = pathlib.Path({str(site.home)!r}), os.replace
def wait_and_replace(*paths):
    (meeting / f"ready-{{os.getpid()}}").touch()
    deadline = time.time() + 60
    while len(list(meeting.glob("ready-*"))) < 2 and time.time() < deadline:
        time.sleep(0.01)
    replace(*paths)
os.replace = wait_and_replace
"""
    for process in [site.start(f"{meet}doubled({value})") for value in ("1.5", "1j")]:
        process.communicate()
        assert process.returncode == 0
    check = "print(doubled(1.5), doubled(1j), len(doubled.stats.cache_hits))"
    assert site.run(f"from foretaste.kernels.apart import doubled; {check}") == ["3.0 2j 2"]


def test_generic_code_owes_nothing_to_the_host(site):
    on_avx512 = """
from numba.core import codegen
codegen.get_host_cpu_features = lambda: "+avx2,+avx512f"
from foretaste.kernels.simd import TILE
print(TILE)
"""
    assert site.run(on_avx512 + CALLS, NUMBA_CPU_NAME="generic") == ["4", *COLD]

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import foretaste as ft
from foretaste.kernels.threads import even_spans, run_all, thread_count, weighted_spans
from tests.kernels.inputs import randoms

CACHE_HITS = """
import numpy as np
from foretaste.kernels.csr import _count
assert _count(np.array([1, 1, 0], np.uint32), 2).tolist() == [1, 2]
print(sum(_count.stats.cache_hits.values()))
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the package that can hold no cache. Permissions alone would not stop root."""
    copy = tmp_path / "site" / "foretaste"
    shutil.copytree(Path(ft.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for module in copy.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    return copy


def cache_hits(package, home):
    environment = {name: value for name, value in os.environ.items() if "CACHE_" not in name}
    environment |= {"PYTHONPATH": str(package.parent), "HOME": str(home)}
    command = [sys.executable, "-c", CACHE_HITS]
    return int(subprocess.check_output(command, env=environment, cwd=package.parent))


def test_a_read_only_package_caches_until_any_kernel_changes(package, tmp_path):
    assert cache_hits(package, tmp_path) == 0
    assert cache_hits(package, tmp_path) == 1
    with (package / "kernels" / "simd.py").open("a") as another_file:
        another_file.write("# changed\n")
    assert cache_hits(package, tmp_path) == 0


def test_kernels_run_with_nowhere_to_cache(package):
    assert cache_hits(package, home=package / "__pycache__") == 0


@given(randoms, st.integers(0, 500), st.sampled_from([1, 1e4, 1e8]))
def test_spans_cover_every_row_once(random, n, work):
    for spans in even_spans(n, work), weighted_spans(random.pareto(1, n) * work):
        assert [row for span in spans for row in range(*span)] == list(range(n))


def test_jobs_run_side_by_side_and_keep_their_order(threads):
    threads(4)
    together = threading.Barrier(4, timeout=30)

    def job(number):
        together.wait()
        return sum(run_all(np.square, [(number,), (1,)]))

    assert run_all(job, [(number,) for number in range(8)]) == [n * n + 1 for n in range(8)]


def test_a_failing_job_raises_in_the_caller(threads):
    threads(4)
    with pytest.raises(ZeroDivisionError):
        run_all(lambda number: 1 / number, [(number,) for number in range(-20, 20)])


def test_the_cap_on_threads(threads, monkeypatch):
    monkeypatch.setenv("FORETASTE_THREADS", "3")
    threads(None)
    assert thread_count() == 3
    threads(5)
    assert thread_count() == 5
    with pytest.raises(ft.ForetasteError, match="threads must be a whole number"):
        threads(0)
    monkeypatch.setenv("FORETASTE_THREADS", "many")
    threads(None)
    with pytest.raises(ft.ForetasteError, match=r"FORETASTE_THREADS must be .* not 'many'"):
        thread_count()

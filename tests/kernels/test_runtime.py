import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import foretaste as ft
from foretaste.kernels.threads import even_spans, run_all, thread_count, weighted_spans
from tests.kernels.inputs import randoms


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

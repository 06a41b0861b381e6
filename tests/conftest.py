from pathlib import Path

import pytest
from hypothesis import settings

import foretaste as ft

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real_data():
    """The folder of real ratings, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("real ratings not found in ../shared/data")
    return DATA


@pytest.fixture
def threads():
    """`set_threads`, undone after the test."""
    yield ft.set_threads
    ft.set_threads(None)

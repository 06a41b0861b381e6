from functools import cache

import pytest

import foretaste as ft
from foretaste.models.catalog import from_spec


@pytest.fixture(scope="session")
def films():
    return ft.datasets.simulate_items(2000, users=70, items=90)


@pytest.fixture(scope="session")
def described(train, films):
    """The model or ranker of a spec with the table of films, fitted once."""
    return cache(lambda spec: from_spec(spec).fit(train, items=films))

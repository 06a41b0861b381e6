from functools import cache

import pytest

import foretaste as ft
from foretaste.models.catalog import from_spec
from tests.models.cases import SPECS


@pytest.fixture(scope="session")
def train():
    """Text ids, and no times."""
    return ft.read_ratings(ft.datasets.simulate(2000, users=70, items=90), time=False)


@pytest.fixture(scope="session")
def fitted(train):
    """The model of a spec, fitted once. Tests must leave it as it is."""
    return cache(lambda spec: from_spec(spec).fit(train, ranker="pure-svd"))


@pytest.fixture(scope="module", params=SPECS)
def spec(request):
    return request.param


@pytest.fixture(scope="module")
def model(fitted, spec):
    return fitted(spec)


@pytest.fixture
def reloaded(tmp_path):
    def save_and_load(model, **options):
        model.save(tmp_path / "reloaded.ft", **options)
        return ft.load(tmp_path / "reloaded.ft")

    return save_and_load

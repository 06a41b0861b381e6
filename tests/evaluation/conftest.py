import pytest

import foretaste as ft
from foretaste.evaluation.comparison import compare
from foretaste.evaluation.entrants import entrants_of
from foretaste.evaluation.holdout import Holdout
from foretaste.evaluation.procedure import Procedure

REHEARSED = 800  # the ratings of the run that loads the kernels, off the clock


def evaluation_of(models, data, test=None, **asked):
    return compare(entrants_of(models), data, Holdout(test), Procedure(**asked))


@pytest.fixture(scope="session")
def ratings():
    return ft.datasets.simulate(6000, users=150, items=120, seed=1)


@pytest.fixture
def fits(monkeypatch):
    """The ratings that each `Bias` model was fitted on, as sets of pairs."""
    seen, fit = [], ft.Bias.fit

    def recording(self, ratings, **tables):
        if len(ratings) > REHEARSED:
            seen.append(set(ratings.to_frame().select("user", "item").rows()))
        return fit(self, ratings, **tables)

    monkeypatch.setattr(ft.Bias, "fit", recording)
    return seen

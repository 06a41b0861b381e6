"""Which levels a scale is found to have."""

import numpy as np
import pytest

from foretaste.models.bayes.levels import Marginal

STARS = np.repeat([1.0, 2, 3, 4, 5], [50, 100, 250, 350, 250])


@pytest.mark.parametrize(
    ("ratings", "scale", "expected"),
    [
        (STARS, (1, 5), [1, 2, 3, 4, 5]),
        ([*STARS, 3.9, 2.5, 4.5, 4.25], (1, 5), [1, 2, 3, 4, 5]),
        ([*STARS, *[3.5] * 15], (1, 5), np.arange(2, 11) / 2),
        ([*[5] * 900, *[1] * 90, *[3] * 10], (1, 5), [1, 3, 5]),
        ([4, 5, 5, 4], (1, 5), [1, 2, 3, 4, 5]),
        ([*[0] * 980, *[1] * 20], (0, 1), [0, 1]),
        ([*[0] * 999, 1], (0, 1), [0, 1]),
        ([0.1, 0.3, 0.7, 0.2, 0.3], (0.1, 0.7), [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]),
        (np.repeat([0, 0.33, 0.67, 1], 30), (0, 1), [0, 0.33, 0.67, 1]),
        (np.arange(1010) % 101, (0, 100), range(101)),
        (STARS * 1e9 + 7, (1e9 + 7, 5e9 + 7), np.arange(1, 6) * 1e9 + 7),
        ([3, 3, 3], (3, 3), [3]),
    ],
)
def test_a_discrete_scale(ratings, scale, expected):
    levels = Marginal.of(np.array(ratings, float), scale).levels
    assert levels.is_discrete and levels.values.tolist() == list(expected)


def test_a_stray_counts_as_the_nearest_level():
    levels = Marginal.of(np.append(STARS, [3.9, 1.2]), (1, 5)).levels
    assert levels.values[levels.of(np.array([3.9, 1.2]))].tolist() == [4, 1]


def test_a_continuous_scale_keeps_its_mean_and_its_ties():
    ratings = np.append(np.random.default_rng(0).pareto(1.5, 5000), [0.25] * 500)
    levels = Marginal.of(ratings, (0, ratings.max())).levels
    assert not levels.is_discrete and len(levels.values) < 100
    assert levels.values[levels.of(ratings)].mean() == pytest.approx(ratings.mean())
    assert levels.ranges[levels.of(np.array([0.25]))].tolist() == [[0.25, 0.25]]

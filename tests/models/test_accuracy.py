"""Default settings on real ratings."""

import pytest

import foretaste as ft
from tests.models.cases import rmse

# The test RMSE of a bias model whose two penalties were picked on the test part itself.
BEST_BIAS = {
    "ml-100k-u1": 0.9528,
    "ml-100k-future": 1.0161,
    "ml-1m": 0.9055,
    "ml-small": 0.8561,
    "douban": 0.7333,
    "filmtrust": 0.8110,
    "jester": 4.3378,
    "epinions": 1.0235,
    "tweetings-future": 1.6461,
}
TARGETS = {"ml-1m": 0.847, "ml-100k-u1": 0.925}


@pytest.mark.parametrize("split", BEST_BIAS)
def test_latent_factors_need_no_tuning(real_data, split):
    train = ft.read_ratings(real_data / "splits" / split / "train.parquet")
    test = ft.read_ratings(real_data / "splits" / split / "test.parquet", scale=train.scale)
    assert rmse(ft.LatentFactors().fit(train), test) <= TARGETS.get(split, 1.01 * BEST_BIAS[split])

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import foretaste as ft
from tests.models.cases import predictions


def test_given_factors_make_a_whole_model(reloaded):
    users, items = {10: [1, 0], 2: [0, 1]}, {"x": [1, 0], "y": [0, -1], "z": [0.5, 0.5]}
    biases = {"user_bias": {2: 0.25}, "item_bias": {"z": -0.5}}
    model = reloaded(ft.LatentFactors.from_factors(users, items, scale=(1, 5), mean=3, **biases))
    assert predictions(model).tolist() == [[3.25, 2.25, 3.25], [4, 3, 3]]
    assert model.recommend(10, n=1)["item"].item() == "x"
    assert model.similar_items("x").rows() == [("z", pytest.approx(0.5**0.5))]
    assert model.for_user({"x": 5}).predict("z") > model.for_user({"x": 1}).predict("z")
    assert model.forget(items="y").items_.tolist() == ["x", "z"]
    with pytest.raises(ft.ForetasteError, match="made from vectors"):
        model.update([(2, "x", 4)])


@pytest.mark.parametrize(
    "wrong",
    [
        {"user_factors": {}},
        {"user_factors": {"u": []}, "item_factors": {"i": []}},
        {"user_factors": {"u": [1, 2]}},
        {"user_factors": {"u": [1], "v": [1, 2]}},
        {"user_factors": {"u": [np.nan]}},
        {"user_factors": {7: [1], "7": [2]}},
        {"user_bias": {"stranger": 1}},
        {"user_bias": [1]},
        {"user_bias": np.ones(2)},
        {"scale": (5, 1)},
        {"scale": (1, (2, 3))},
        {"mean": "3"},
    ],
    ids=str,
)
def test_wrong_given_factors_are_refused(wrong):
    right = {"user_factors": {"u": [1]}, "item_factors": {"i": [1]}, "scale": (1, 5)}
    with pytest.raises(ft.ForetasteError):
        ft.LatentFactors.from_factors(**right | wrong)


class SparkFrame:
    """As much of Spark's DataFrame as is used. Its rows can be indexed by name."""

    def __init__(self, columns):
        self.columns, self.toLocalIterator = list(columns), pl.DataFrame(columns).to_dicts


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame, pa.table, SparkFrame])
def test_sparks_frames_are_taken(frame):
    users = frame({"id": [10, 2], "features": [[1.0, 2.0], [3.0, 0.0]]})
    items = frame({"features": [[1.0, 1.5]], "id": [7]})
    model = ft.LatentFactors.from_factors(users, items, scale=(1, 5))
    assert model.predict([10, 2], [7, 7]).tolist() == [4, 3]
    for wrong in {"id": [1, 1], "features": [[1.0, 1.0]] * 2}, {"id": [1], "f0": [1.0]}:
        with pytest.raises(ft.ForetasteError, match=r"twice|columns id and features"):
            ft.LatentFactors.from_factors(frame(wrong), items, scale=(1, 5))

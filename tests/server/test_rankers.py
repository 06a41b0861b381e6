"""Rankers, events, distributions and someone's own model over HTTP."""

import os
from pathlib import Path

import pytest

import foretaste as ft
from tests.models.own import DampedMeans

ROOT = Path(__file__).parents[2]


def test_a_distribution_is_that_of_python(server, model):
    pairs = [(2, 3), (4, 5)]
    found = server.ask("distribution", pairs=[{"user": user, "item": item} for user, item in pairs])
    expected = model.distribution(pairs).cast({"user": str, "item": str})
    assert found["distribution"] == expected.to_dicts()
    assert server.ask("distribution", pairs=[]) == {"distribution": []}


def test_a_ranker_is_served(start):
    ranker = ft.PureSVD().fit(ft.datasets.example().to_frame().drop("rating"))
    server = start(ranker)
    assert server.ask("recommend", user="H")["recommendations"] == ranker.recommend("H").to_dicts()
    found = server.ask("recommend", ratings={"a": None, "c": None})["recommendations"]
    assert found == ranker.for_user(["a", "c"]).recommend().to_dicts()
    assert server.ask("similar", item="b")["similar"] == ranker.similar_items("b").to_dicts()
    assert [row["rating"] for row in server.ask("ratings", user="H")["ratings"]] == [None] * 4
    refused = server.post("predict", pairs=[{"user": "H", "item": "b"}])
    assert refused.status_code == 422 and "predicts no ratings" in refused.json()["detail"]
    summary = server.client.get("/v1/model").json()
    assert (summary["predicts"], summary["scale"], summary["events"]) == (False, None, 34)


def test_a_model_from_an_installed_package_is_served(start, tmp_path):
    (package := tmp_path / "own-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: own\nVersion: 1\n")
    (package / "entry_points.txt").write_text(
        "[foretaste.models]\ndamped-means = tests.models.own:DampedMeans\n"
    )
    model = DampedMeans().fit(ft.datasets.example())
    server = start(model, PYTHONPATH=os.pathsep.join(map(str, [ROOT / "src", ROOT, tmp_path])))
    [found] = server.ask("predict", pairs=[{"user": "H", "item": "b"}])["predictions"]
    assert found["prediction"] == pytest.approx(model.predict("H", "b"))
    listed = server.ask("recommend", ratings={"a": 5})["recommendations"]
    assert listed == model.for_user({"a": 5}).recommend().to_dicts()

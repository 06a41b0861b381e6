import subprocess
import sys

import polars as pl
import pytest

import foretaste as ft
from foretaste.server.questions import MOST_BYTES, MOST_ENTRIES, MOST_ROWS
from tests.server.conftest import BIG, MARKUP, SIZES


def as_json(table):
    return table.with_columns(pl.col("^(user|item)$").cast(pl.String)).to_dicts()


def test_health(server):
    assert server.client.get("/health").json() == {"status": "ok"}


def test_predictions_are_those_of_python(server, model):
    pairs = [{"user": user, "item": item} for user in (2, BIG, BIG - 1) for item in (3, BIG, -1)]
    expected = as_json(model.predict_frame(pairs, level=0.5))
    assert expected[4]["basis"] == "model" and expected[7]["basis"] == "unknown_user"
    assert server.ask("predict", pairs=pairs, level=0.5) == {"predictions": expected}
    as_text = [{name: str(id) for name, id in pair.items()} for pair in pairs]
    assert server.ask("predict", pairs=as_text, level=0.5) == {"predictions": expected}
    assert server.ask("predict", pairs=[]) == {"predictions": []}


@pytest.mark.filterwarnings("ignore:2 of 2 pairs")
@pytest.mark.parametrize("ratings", [{}, {"7": 1, "8": None, str(BIG): 5}])
def test_a_newcomer_gets_predictions_and_chances(server, model, ratings):
    question, person = {"pairs": [{"item": 3}, {"item": 4}]}, model.for_user(ratings)
    found = server.ask("predict", **question, ratings=ratings)
    assert found == {"predictions": as_json(person.predict_frame([3, 4])), "unknown_items": []}
    found = server.ask("distribution", **question, ratings=ratings)
    assert found["distribution"] == as_json(person.distribution([3, 4]))


def test_a_time_reaches_the_model(server, model):
    keys = next(iter(model.fitted.scorer.time_effects.windows.values()))[0]
    time = int(keys[0] % 2**32 - 2**31) * 86_400
    [row] = server.ask("predict", pairs=[{"user": 2, "item": 3, "time": time}])["predictions"]
    assert row["prediction"] == model.predict(2, 3, time=time) != model.predict(2, 3)


@pytest.mark.parametrize(
    "settings", [{}, {"by": "rating", "n": 200, "deny": [5], "min_ratings": 3}]
)
def test_lists_are_those_of_python(server, model, settings):
    for user in BIG, "nobody":
        found = server.ask("recommend", user=str(user), **settings)["recommendations"]
        assert found == as_json(model.recommend(user, **settings))
    found = server.ask("recommend", ratings={str(BIG): 5, "7": 1, "?": 3}, **settings)
    expected = model.for_user({BIG: 5, 7: 1}).recommend(**settings)
    assert found == {"recommendations": as_json(expected), "unknown_items": ["?"]}


def test_similar_explain_search_and_ratings(server, model):
    assert server.ask("similar", item=3, n=4)["similar"] == as_json(model.similar_items(3, 4))
    assert server.ask("explain", user=2, item=3)["explanation"] == model.explain(2, 3).to_dicts()
    found = server.ask("explain", ratings={"7": 1}, item=3)["explanation"]
    assert found == model.for_user({7: 1}).explain(3).to_dicts()
    assert server.ask("search", text=MARKUP)["items"][0] == {"item": str(BIG), "label": MARKUP}
    own = server.ask("ratings", user=2, n=1000)
    assert len(own["ratings"]) == own["count"] == model.fitted.counts[0][0]


@pytest.mark.parametrize(
    ("route", "rows", "body"), [("search", "items", {}), ("ratings", "ratings", {"user": 2})]
)
def test_long_lists_come_in_pages(server, route, rows, body):
    whole = server.ask(route, **body, text="the", n=1000)
    page = server.ask(route, **body, text="the", n=3, offset=2)
    assert page == {rows: whole[rows][2:5], "count": len(whole[rows])} and len(page[rows]) == 3
    assert all("The" in row["label"] for row in whole[rows])


def test_an_item_and_the_filters_are_those_of_the_item_table(server):
    films = ft.datasets.simulate_items(**SIZES)
    rated = server.ask("ratings", user=2, text="the")["ratings"][0]
    film = films.filter(item=int(rated["item"])).row(0, named=True)
    found = server.ask("item", item=film["item"], user=2)
    assert found["attributes"] == {"genres": film["genres"].split("|"), "year": film["year"]}
    assert (found["label"], found["had"], found["rating"]) == (film["title"], True, rated["rating"])
    unseen = server.ask("recommend", user=2)["recommendations"][0]["item"]
    assert not server.ask("item", item=unseen, user=2)["had"]
    genres, year = server.client.get("/v1/model").json()["filters"]
    assert genres["values"] == sorted({*"|".join(films["genres"]).split("|")})
    assert year == {"name": "year", "low": films["year"].min(), "high": films["year"].max()}


def test_the_examples_in_the_docs_work_on_this_model(server):
    schema = server.client.get("/openapi.json").json()
    for path, methods in schema["paths"].items():
        if "post" in methods:
            name = methods["post"]["requestBody"]["content"]["application/json"]["schema"]["$ref"]
            [example] = schema["components"]["schemas"][name.split("/")[-1]]["examples"]
            reply = server.client.post(path, json=example)
            assert reply.status_code == 200 and "unknown_user" not in reply.text, (path, example)
            assert next(iter(reply.json().values())), (path, example)


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("predict", {"pairs": [{"user": 1, "item": 1}] * (MOST_ENTRIES + 1)}, "10000"),
        ("predict", {"pairs": [{"user": 1.5, "item": 1}]}, "pairs.0.user"),
        ("predict", {"pairs": [{"item": 1}]}, "either ratings or a user"),
        ("distribution", {"pairs": [{"user": 2, "item": 3}], "ratings": {}}, "either ratings"),
        ("predict", {"pairs": [{"item": 3, "time": 0}], "ratings": {}}, "A time needs a user"),
        ("predict", {"pears": []}, "pears"),
        ("recommend", {"user": 2, "n": MOST_ROWS + 1}, "1000"),
        ("recommend", {"user": 2, "ratings": {}}, "either user or ratings"),
        ("recommend", {"ratings": {"3": 9}}, "from 1 to 5"),
        ("similar", {"item": "nothing"}, "knows no item"),
    ],
)
def test_a_wrong_request_is_told_why(server, route, body, cause):
    response = server.post(route, **body)
    assert response.status_code == 422 and cause in response.json()["detail"]


@pytest.mark.parametrize("stated", [True, False])
def test_a_body_over_the_limit_is_refused(server, stated):
    body = b" " * (MOST_BYTES + 1)
    response = server.client.post("/v1/predict", content=body if stated else iter([body]))
    assert response.status_code == 413 and f"{MOST_BYTES:,}" in response.json()["detail"]


def test_the_docs_load_nothing_from_other_hosts(server):
    page = server.client.get("/docs")
    assert page.status_code == 200 and "://" not in page.text


def test_schemathesis_finds_no_server_error(server, tmp_path):
    checks = "not_a_server_error,response_schema_conformance"
    options = "--checks", checks, "--max-examples", "25", "--seed", "0"
    run = "from schemathesis.cli import schemathesis; schemathesis()"
    result = subprocess.run(
        [sys.executable, "-c", run, "run", f"{server.url}/openapi.json", *options],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Traceback" not in server.log.read_text()

import polars as pl
import pytest


def rows(table):
    ids = [name for name in ("user", "item") if name in table]
    return table.with_columns(pl.col(ids).cast(pl.String)).to_dicts()


def test_a_shaped_list_is_pythons(server, model):
    options = {"n": 4, "novelty": 0.4, "diversity": 0.3, "seen": True, "reasons": 2}
    table = model.recommend(2, where={"genres": ["Drama"], "year": (1980, None)}, **options)
    where = {"genres": ["Drama"], "year": {"low": 1980}}
    found = server.ask("recommend", user=2, where=where, **options)["recommendations"]
    assert [len(row.pop("because_labels")) for row in found] == [*table["because"].list.len()]
    assert len(found) == 4 and found == rows(table.cast({"because": pl.List(pl.String)}))


def test_rank_and_similar(server, model):
    found = server.ask("rank", ratings={"2": 5}, items=[3, "none", 4])["ranking"]
    assert found == rows(model.for_user({2: 5}).rank([3, "none", 4]))
    found = server.ask("similar", item=[2, 3], user=2, where={"genres": "Drama"})["similar"]
    assert found == rows(model.similar_items([2, 3], user=2, where={"genres": "Drama"}))


def test_scores_come_in_pages(server, model):
    reply = server.ask("item_scores", n=3, offset=2, level=0.5)
    assert reply == {"scores": rows((table := model.item_scores(0.5))[2:5]), "count": len(table)}
    assert server.ask("user_scores", n=2)["scores"] == rows(model.user_scores()[:2])
    assert server.ask("user_scores", offset=1000)["scores"] == []


@pytest.mark.parametrize(
    "body",
    [
        {"where": {"colour": "red"}},
        {"where": {"year": "old"}},
        {"where": {"year": 10**400}},
        {"where": {"year": {"from": 1}}},
        {"where": {"genres": {"low": 1}}},
        {"allow": ["Horror"]},
        {"novelty": 1.5},
        {"reasons": 11},
    ],
    ids=lambda body: str(body)[:40],
)
def test_a_wrong_list_is_refused(server, body):
    assert server.post("recommend", user=2, **body).status_code == 422

"""Events, and ratings with weights, order and unrated rows."""

import pickle
import random

import numpy as np
import pytest
from scipy.sparse import coo_array

import foretaste as ft
from foretaste.cli.output.terminal import flag
from foretaste.errors import Setting

VIEWS = [(2, "b", 1_600_000_300), (1, "a", 1_600_000_200), (1, "a", 1_600_000_100)]
MIXED = "user,item,rating,w,step\n1,a,4,2,3\n1,b,,,1\n2,a,0,3,1\n2,b,5,0,2\n3,c,1,0.5,9\n"


@pytest.mark.parametrize(
    "content",
    [
        "".join(f"{u},{i},{t}\n" for u, i, t in VIEWS),
        "".join(f"{u}\t{i}\t5\t{t}\n" for u, i, t in VIEWS),
        "timestamp;sku;visitor_id\n" + "".join(f"{t};{i};{u}\n" for u, i, t in VIEWS),
    ],
)
def test_repeats_are_kept_in_input_order(saved, content):
    events = ft.read_events(saved(content))
    assert events.to_frame().rows() == VIEWS
    assert events.times.tolist() == sorted(time for *_, time in VIEWS)
    assert repr(events) == "<Events: 3 events, 2 users, 2 items>"


def test_weight_and_order_count_only_when_named(saved):
    path = saved("user,item,weight,order\n1,a,2,7\n1,a,0,5\n")
    assert ft.read_events(path).to_frame().columns == ["user", "item"]
    events = ft.read_events(path, weight="weight", order="order")
    assert events.to_frame().rows() == [(1, "a", 7, 2), (1, "a", 5, 0)]
    assert events.order.tolist() == [5, 7]


def test_zeros_of_a_matrix_are_no_events(saved):
    path = saved("user,a,b\nx,1,0\ny,0,3\n")
    assert ft.read_events(path, layout="users-by-items").to_frame().rows() == [
        ("x", "a"),
        ("y", "b"),
    ]
    matrix = coo_array(([2, 0], ([0, 1], [1, 0])))
    assert ft.read_events(matrix, weight=2).to_frame().rows() == [(0, 1, 2)]


@pytest.mark.parametrize("weight", ["-1", "", "heavy", "inf"])
def test_a_bad_weight_is_refused_with_its_line(refusal, weight):
    message = refusal(f"user,item,rating,w\n1,a,4,1\n1,b,3,{weight}\n", weight="w")
    assert "line 3" in message and "weight" in message


def test_numbers_as_a_spreadsheet_shows_them(saved, refusal):
    content = "user;item;timestamp;n\n1;1.207;45322.5;1 500\n1;12;45322;2\n"
    rows = ft.read_events(saved(content), weight="n").to_frame().rows()
    assert rows == [(1, 1207, 1706702400, 1500), (1, 12, 1706659200, 2)]
    message = refusal(content.replace("1 500", "1.500"), ft.read_events, weight="n")
    assert "decimals or thousands" in message


def test_unrated_rows_and_weight_zero_become_events(saved):
    settings = {"missing": 0, "weight": "w", "order": "step"}
    ratings = ft.read_ratings(saved(MIXED), unrated="event", **settings)
    assert ratings.to_frame().rows() == [(1, "a", 4, 3, 2), (3, "c", 1, 9, 0.5)]
    assert ratings.unrated.to_frame().rows() == [(1, "b", 1, 1), (2, "a", 1, 3), (2, "b", 2, 1)]
    assert ft.read_events(ratings).to_frame()["weight"].to_list() == [2, 1, 3, 1, 0.5]
    skipping = ft.read_ratings(saved(MIXED), **settings)
    assert skipping.unrated.to_frame().rows() == [(2, "b", 2, 1)]
    assert skipping.report.not_rated == 2


def test_repeated_ratings_follow_order_and_weights(read):
    content = "user,item,rating,w,step\n1,a,5,3,2\n1,a,1,1,1\n"
    assert read(content, order="step") == [(1, "a", 5, 2)]
    assert read(content, weight="w", duplicates="mean") == [(1, "a", 4, 2)]


def test_a_file_without_ratings_is_pointed_to_events(refusal):
    for content in ("user,item\n1,a\n", "1,2\n3,4\n", "user,item,rating\n1,a,\n"):
        assert "events=" in refusal(content)


def log(n=400):
    draw = random.Random(0)
    return [(draw.randrange(12), draw.randrange(15), 10**9 + t) for t in range(n)]


def pairs(part):
    return set(part.to_frame().select("user", "item").rows())


@pytest.mark.parametrize("kind", ["random", "user", "folds"])
def test_repeats_of_a_pair_are_held_out_together(kind):
    events = ft.read_events(log())
    for train, test in events.folds(3) if kind == "folds" else [events.split(kind, test_size=0.3)]:
        assert not pairs(train) & pairs(test)
        assert sorted(train.to_frame().rows() + test.to_frame().rows()) == sorted(log())


def test_the_last_split_follows_order():
    rows = [(user, item, -time) for user, item, time in log()]
    _, test = ft.read_events(rows, order=2).split("last")
    assert {u: i for u, i, _ in test.to_frame().rows()} == {u: i for u, i, _ in reversed(rows)}


@pytest.mark.parametrize("kind", ["random", "last", "time"])
def test_unrated_events_give_no_test_rating_away(kind):
    rows = [(u, i, t % 5 if t % 3 else None, t, 1 + t % 4) for u, i, t in log()]
    ratings = ft.read_ratings(rows, weight=4, unrated="event", scale=(0, 4))
    train, test = ratings.split(kind)
    assert len(train.unrated) + len(test.unrated) == len(ratings.unrated)
    assert not pairs(train.unrated) & pairs(test)
    assert np.array_equal(test.weights, 1 + test.times % 4)
    if kind == "time":
        assert train.unrated.times.max() < test.times.min()
    if kind == "last":
        last = dict(test.to_frame().select("user", "time").rows())
        assert all(time <= last[user] for user, _, time, _ in train.unrated.to_frame().rows())


def test_an_error_carries_its_settings(saved):
    with pytest.raises(ft.ForetasteError) as caught:
        ft.read_ratings(saved("user,item,rating,time\n1,a,3,soon\n"))
    error = pickle.loads(pickle.dumps(caught.value))
    assert [flag(setting) for setting in error.settings] == ["--time-format", "--no-time"]
    assert "time_format=" in str(error) and "--" not in str(error)
    assert flag(Setting("header", False, "items")) == "--no-items-header"
    assert flag(Setting("user", table="events")) == "--events-user-column"

"""Predictions and top-10 lists from a fitted model, beside the peers."""

from functools import partial

from benchmarks.contenders import cmfrec, cornac, implicit, lenskit, ours
from benchmarks.harness.bench import Bench
from benchmarks.harness.jobs import Job, Ours, chosen, compare
from benchmarks.harness.section import Section, Table

ORDER = 40

METHOD = """
    Models of ml-1m (6,040 users, about 3,700 items), with 64 factors or, for item kNN, 40
    mean-centred neighbours. A single call is the mean over 2,000 test pairs.

    We take raw ids, leave out rated items and return a frame. The factor peers take row numbers,
    except for the 100,000 predictions, and return bare arrays; Cornac leaves rated items in.
    Ranking by relevance builds an index on its first call, which is not timed. Item kNN starts
    each run from a fresh fit, so any similarities that it put off computing are timed.
"""

JOBS = {
    "top-10": Job(
        "Top 10, all users",
        [
            Ours(partial(ours.top_ten_all, "rating"), {"implicit": 4}, variant="by rating"),
            Ours(partial(ours.top_ten_all, "relevance"), {"implicit": 1.5}, variant="by relevance"),
        ],
        {
            "implicit": implicit.top_ten_all,
            "Cornac": cornac.top_ten_all,
            "cmfrec": cmfrec.top_ten_all,
        },
    ),
    "knn-top-10": Job(
        "Item kNN top 10, all users",
        [Ours(ours.knn_top_ten_all, {"LensKit": 20})],
        {"LensKit": lenskit.knn_top_ten_all},
    ),
    "predictions": Job(
        "100,000 predictions",
        [Ours(ours.predict_many, {"cmfrec": 2})],
        {"cmfrec": cmfrec.predict_many},
    ),
    "one-prediction": Job(
        "One prediction",
        [Ours(ours.predict_one, {"Cornac": 1})],
        {"Cornac": cornac.predict_one, "cmfrec": cmfrec.predict_one},
    ),
    "one-top-10": Job(
        "One top 10 by rating",
        [Ours(ours.top_ten_one, {"Cornac": 1 / 1.5})],
        {"Cornac": cornac.top_ten_one, "implicit": implicit.top_ten_one},
    ),
}


def run(bench: Bench) -> Section:
    rows, _ = compare(bench, chosen(bench, JOBS))
    return Section("Predicting and recommending", METHOD, [Table("", rows)])

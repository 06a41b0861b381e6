"""Every feature of every model and ranker, through Python, the shell and HTTP."""

import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import foretaste as ft
from benchmarks.contenders.ours import COMMAND
from benchmarks.harness import splits
from benchmarks.harness.bench import Bench, Result
from benchmarks.harness.generated import SETS
from benchmarks.harness.section import Section, Table, duration
from benchmarks.harness.timing import timed
from benchmarks.serving import serving
from benchmarks.shapes import INPUTS
from foretaste.models.catalog import EVERY, from_spec

ORDER = 90

LISTED, UPDATED = 200, 1000

DEFAULT = "bayes"
JOBS = {f"{name}-on-{split}": (name, split) for split in INPUTS for name in EVERY}

METHOD = f"""
    The default model on the inputs of "Other shapes of data". The command also prints every other
    model and ranker. The ranker learns at the first list. Pairs are up to 100,000 of the test part,
    lists are top 10s for {LISTED} users, `for_user` includes a top 10, and an update adds up to
    {UPDATED:,} ratings. Single questions are about a user of median activity and the most rated
    item.
"""
CAPTIONS = {
    "python": "In Python:",
    "shell": "In the shell, as whole processes that load the model file:",
    "http": "Over HTTP, one request at a time:",
}


def run(bench: Bench) -> Section:
    name, split = JOBS[bench.job]
    if split in SETS:
        bench.ours(SETS[split].write)
    print(bench.job, file=sys.stderr)
    result = bench.ours(partial(everything, name, split))
    heading = {"Input": split} | ({} if name == DEFAULT else {"Model": f"`{name}`"})
    tables = [
        Table(caption, [heading | {each: duration(time) for each, time in result[way].items()}])
        for way, caption in CAPTIONS.items()
        if way in result
    ]
    shown, details = (tables, []) if name == DEFAULT else ([], tables)
    return Section("Every feature", METHOD, shown, details=details)


def everything(name: str, split: str) -> Result:
    train, test = splits.polars_frames(split)
    ratings, pairs, new = ft.read_ratings(train), test.head(100_000), test.head(UPDATED)
    from_spec(name).fit(ft.read_ratings(train.head(2000))).recommend(train["user"][0])  # warms up
    fit_seconds, model = timed(from_spec(name).fit, ratings)
    user = model.users_.tolist()[ratings.by_user.counts.argsort()[ratings.n_users // 2]]
    item = model.items_.tolist()[ratings.item_counts.argmax()]
    history = dict(train.filter(user=user).select("item", "rating").rows())
    once = {"Fit": fit_seconds, "First list": timed(model.recommend, user)[0]}
    with TemporaryDirectory() as folder:
        file = Path(folder, "model.ft")
        features = {
            "Pairs": lambda: model.predict_frame(pairs),
            "Lists": lambda: model.recommend(model.users_[:LISTED]),
            "One list": lambda: model.recommend(user),
            "Similar": lambda: model.similar_items(item),
            "Explain": lambda: model.explain(user, item),
            "`for_user`": lambda: model.for_user(history).recommend(),
            "Update": lambda: model.update(new),
            "Forget": lambda: model.forget(users=user),
            "Save": lambda: model.save(file),
            "Load": lambda: ft.load(file),
        }
        if isinstance(model, ft.Ranker):
            del features["Pairs"], features["Explain"]
        result = {"python": once | _times(features)}
        if name in ("item-knn", DEFAULT):
            result["shell"] = _shell(file, str(user), str(item))
            result["http"] = _http(file, user, item, history)
    return result


def _shell(file: Path, user: str, item: str) -> Result:
    def command(verb: str, *words: str) -> float:
        whole = [*COMMAND, verb, file, *words]
        return min(timed(subprocess.check_output, whole)[0] for _ in range(2))

    words = {
        "predict": (user, item),
        "recommend": (user,),
        "similar": (item,),
        "explain": (user, item),
    }
    return {f"`{verb}`": command(verb, *rest) for verb, rest in words.items()}


def _http(file: Path, user: Any, item: Any, history: dict[Any, float]) -> Result:
    def ask(route: str, **body: Any) -> None:
        connection.request("POST", f"/v1/{route}", json.dumps(body).encode())
        response = connection.getresponse()
        assert response.read() and response.status == 200

    with serving(file) as (_, url):
        connection = HTTPConnection(url.removeprefix("http://"))
        return _times(
            {
                "One pair": partial(ask, "predict", pairs=[{"user": user, "item": item}]),
                "10,000 pairs": partial(
                    ask, "predict", pairs=[{"user": user, "item": item}] * 10_000
                ),
                "List": partial(ask, "recommend", user=user),
                "List from ratings": partial(ask, "recommend", ratings=history),
                "Similar": partial(ask, "similar", item=item),
                "Explain": partial(ask, "explain", user=user, item=item),
                "Search": partial(ask, "search", text=str(item)),
            }
        )


def _times(features: dict[str, Callable[[], Any]]) -> Result:
    def quickest(work: Callable[[], Any]) -> float:
        first = timed(work)[0]
        return first if first > 3 else min(timed(work)[0] for _ in range(2))

    return {name: quickest(work) for name, work in features.items()}

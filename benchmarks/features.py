"""Every feature of every model and ranker, through Python, the shell and HTTP."""

import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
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
from foretaste.models.catalog import EVERY, from_spec

ORDER = 55

LISTED, UPDATED = 200, 1000
INPUTS = "tiny", "ml-1m", "epinions", "10m-text"

DEFAULT = "bayes"
# The model, the input, and how the run differs from the usual one.
JOBS = {f"{name}-on-{split}": (name, split, "") for split in INPUTS for name in EVERY} | {
    "one-thread": (DEFAULT, "ml-1m", "one thread"),
    "cold": (DEFAULT, "tiny", "cold"),
}

METHOD = f"""
    The default model, on ml-1m and on inputs of "Other shapes of data". The ranker learns at the
    first list. Pairs are up to 100,000 of the test part, lists are top 10s for {LISTED} users, a
    shaped list has `novelty`, `diversity` and `reasons`, and an update gives {UPDATED:,} ratings at
    most. Single questions are about a user of median activity and the most rated item. Shell times
    are whole processes that load the model, and those that change it also save it. HTTP requests
    come one at a time. "Cold" starts with no compiled code and times each call once, in this order.
    The command also prints every other model and ranker.
"""
OTHERS = "The other models, which list by their own predictions here, and the rankers:"


def run(bench: Bench) -> Section:
    name, split, how = JOBS[bench.job]
    if split in SETS:
        bench.ours(SETS[split].write)
    print(bench.job, file=sys.stderr)
    runner = replace(bench, threads=1) if how == "one thread" else bench
    with TemporaryDirectory() as empty:
        variables = {"NUMBA_CACHE_DIR": empty} if how == "cold" else {}
        result = runner.ours(partial(everything, name, split, how == "cold"), **variables)
    cells = {each: duration(seconds) for each, seconds in result["times"].items()}
    if name != DEFAULT:
        row = {"Input": split, "Model": f"`{name}`"} | cells
        return Section("Every feature", METHOD, [], details=[Table(OTHERS, [row])])
    row = {"": f"{split}, {how}" if how else split} | cells
    return Section("Every feature", METHOD, [Table("", [row], is_turned=True)])


def everything(name: str, split: str, is_cold: bool) -> Result:
    train, test = splits.polars_frames(split)
    pairs, new = test.head(100_000), test.head(UPDATED)
    times = partial(_times, once=is_cold)
    is_ranker = isinstance(from_spec(name), ft.Ranker)
    options = {} if is_ranker or name == DEFAULT else {"ranker": None}
    if not is_cold:
        sample = ft.read_ratings(train.head(2000))
        from_spec(name).fit(sample, **options).recommend(train["user"][0])
    found = times({"Read": lambda: ft.read_ratings(train)})
    ratings = ft.read_ratings(train)
    found["Fit"], model = timed(lambda: from_spec(name).fit(ratings, **options))
    user = model.users_.tolist()[ratings.by_user.counts.argsort()[ratings.n_users // 2]]
    item = model.items_.tolist()[ratings.item_counts.argmax()]
    history = dict(train.filter(user=user).select("item", "rating").rows())
    found["First list"] = timed(model.recommend, user)[0]
    with TemporaryDirectory() as folder:
        file = Path(folder, "model.ft")
        features = {
            "Pairs": lambda: model.predict_frame(pairs),
            "Their `distribution`": lambda: model.distribution(pairs),
            "Lists": lambda: model.recommend(model.users_[:LISTED]),
            "One list": lambda: model.recommend(user),
            "A shaped list": lambda: model.recommend(user, novelty=0.5, diversity=0.5, reasons=2),
            "`rank`": lambda: model.rank({user: model.items_[:100]}),
            "`similar_items`": lambda: model.similar_items(item),
            "`explain`": lambda: model.explain(user, item),
            "`for_user`, and a list": lambda: model.for_user(history).recommend(),
            "`update`": lambda: model.update(new),
            "`forget`": lambda: model.forget(users=user),
            "`save`": lambda: model.save(file),
            "`load`": lambda: ft.load(file),
        }
        if is_ranker:
            del features["Pairs"], features["`explain`"]
        if name != DEFAULT:
            del features["Their `distribution`"]
        found |= times(features)
        if not is_ranker:
            found["`item_scores`"] = timed(model.item_scores)[0]  # a second call finds it kept
        if name == DEFAULT:
            found |= times({"`export`": lambda: model.export(Path(folder, "tables"))})
            new.write_parquet(recent := Path(folder, "new.parquet"))
            found |= times(_commands(file, recent, str(user), str(item)))
            found |= _http(file, user, item, history, times)
    return {"times": found}


def _commands(file: Path, recent: Path, user: str, item: str) -> dict[str, Callable[[], Any]]:
    output = "-o", file.with_name("changed.ft")
    words = {
        "predict": (user, item),
        "recommend": (user,),
        "similar": (item,),
        "explain": (user, item),
        "update": (recent, *output),
        "forget": ("--user", user, *output),
    }
    return {
        f"`foretaste {verb}`": partial(subprocess.check_output, [*COMMAND, verb, file, *rest])
        for verb, rest in words.items()
    }


def _http(file: Path, user: Any, item: Any, history: dict[Any, float], times: Any) -> Result:
    def ask(route: str, **body: Any) -> None:
        connection.request("POST", f"/v1/{route}", json.dumps(body).encode())
        response = connection.getresponse()
        assert response.read() and response.status == 200

    with serving(file) as (_, url):
        connection = HTTPConnection(url.removeprefix("http://"))
        pair = {"user": user, "item": item}
        return times(
            {
                "HTTP: one pair": partial(ask, "predict", pairs=[pair]),
                "HTTP: 10,000 pairs": partial(ask, "predict", pairs=[pair] * 10_000),
                "HTTP: a list": partial(ask, "recommend", user=user),
                "HTTP: a list from ratings": partial(ask, "recommend", ratings=history),
                "HTTP: similar": partial(ask, "similar", item=item),
                "HTTP: explain": partial(ask, "explain", **pair),
                "HTTP: search": partial(ask, "search", text=str(item)),
            }
        )


def _times(features: dict[str, Callable[[], Any]], once: bool) -> Result:
    def quickest(work: Callable[[], Any]) -> float:
        first = timed(work)[0]
        return first if once or first > 5 else min(timed(work)[0] for _ in range(2))

    return {name: quickest(work) for name, work in features.items()}

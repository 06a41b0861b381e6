"""A real cluster of two local processes, against one machine."""

import os
import signal
import socket
from types import SimpleNamespace

import dask
import dask.dataframe as dd
import numpy as np
import polars as pl
import psutil
import pytest
from distributed import Client
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import foretaste as ft
from foretaste import cluster
from foretaste.cli import main
from foretaste.cluster.training import ClusterTraining
from foretaste.cluster.workers import local_cluster
from foretaste.models.catalog import from_spec

ALS = "factors:factors=8,regularization=0.1,penalty=count,iterations=4"


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as workers, Client(workers) as client:
        yield client


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch, tmp_path):
    monkeypatch.setattr("foretaste.cluster.blocks.RATINGS_PER_BLOCK", 1500)
    monkeypatch.setattr("foretaste.cluster.blocks.FAN_IN", 2)
    monkeypatch.setattr("foretaste.cluster.parts.ROWS_PER_PART", 1200)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def table():
    """Shuffled, with some pairs rated twice."""
    table = ft.datasets.simulate(5000).to_frame()
    again = table[:300].with_columns(rating=6 - pl.col("rating"), time=pl.col("time").reverse())
    return pl.concat([table, again]).sample(fraction=1, shuffle=True, seed=0)


@pytest.fixture
def parts(table):
    for number, part in enumerate([*table.iter_slices(2000), table.clear()]):
        part.write_parquet(f"part-{number}.parquet")
    return "part-*.parquet"


def assert_same_predictions(one, other, pairs):
    found, expected = (model.predict_frame(pairs)["prediction"] for model in (one, other))
    assert_allclose(found, expected, atol=1e-3)


def test_implicit_als_gives_the_lists_of_one_machine(client, table, parts, monkeypatch):
    events, ranker = table.drop("rating"), ft.ImplicitALS(factors=8, iterations=3)
    expected = ranker.with_settings().fit(events).recommend(n=3)
    frame = dd.from_pandas(events.to_pandas(), npartitions=3)
    assert_frame_equal(ranker.fit(frame).recommend(n=3), expected, rel_tol=1e-2)
    monkeypatch.setattr("foretaste.cluster.implicit.sampling_step", lambda _: 2)
    bare = cluster.fit(ranker, parts)
    assert not bare.fitted.data.is_held
    found = pl.concat(cluster.recommend_all(bare, 3, ratings=parts))
    assert_frame_equal(found, expected, rel_tol=1e-2)


@pytest.mark.parametrize(
    "spec", ["bias", "factors:factors=8", f"{ALS},solver=als-exact", f"{ALS},biases=false"]
)
def test_it_fits_what_one_machine_fits(client, table, spec):
    frame = dd.from_pandas(table.to_pandas(), npartitions=3)
    model, expected = from_spec(spec).fit(frame), from_spec(spec).fit(table)
    assert_same_predictions(model, expected, table)
    assert_allclose(model.loss_history_, expected.loss_history_, rtol=1e-4)


@pytest.mark.parametrize("settings", [{}, {"time": False}, {"duplicates": "mean", "missing": [1]}])
def test_workers_read_what_one_machine_reads(client, parts, table, settings):
    spread, expected = cluster.read_ratings(parts, **settings), ft.read_ratings(table, **settings)
    rows = spread.sample(1)
    assert np.array_equal(rows.times, expected.times)
    for found, wanted in zip(rows.csr(rows.ratings), expected.by_user, strict=True):
        assert np.array_equal(found, wanted)
    assert spread.scale == expected.scale and len(spread.by_user.blocks) == 4
    assert spread.report.merged == expected.report.merged > 0
    assert spread.report.not_rated == expected.report.not_rated


def test_parts_share_one_header_and_one_type_of_id(client, tmp_path):
    (tmp_path / "1.csv").write_text("item,user,rating\n10,7,4\n9,8,2\n")
    (tmp_path / "2.csv").write_text("x,7,5\n")
    spread = cluster.read_ratings("*.csv")
    assert (spread.users.values.tolist(), spread.items.values.tolist()) == (
        [7, 8],
        ["10", "9", "x"],
    )
    rows = spread.sample(1)
    assert [array.tolist() for array in rows.csr(rows.ratings)] == [[0, 2, 3], [0, 2, 1], [4, 5, 2]]


def test_what_workers_would_ignore_is_refused(client, parts):
    for settings in {"weight": "time"}, {"order": "time"}, {"unrated": "event"}:
        with pytest.raises(ft.ForetasteError, match=f"Leave out {next(iter(settings))}="):
            cluster.read_ratings(parts, **settings)


def test_bad_input_is_named(client, parts, table):
    with pytest.raises(ft.ForetasteError, match=r"again\. Repeated rows: 300"):
        cluster.read_ratings(parts, duplicates="error")
    with pytest.raises(ft.ForetasteError, match="no such file"):
        cluster.read_ratings("absent-*.parquet")
    table[:1].with_columns(rating=99.0).write_parquet("part-9.parquet")
    with pytest.raises(ft.ForetasteError, match="rating 99 is ambiguous"):
        cluster.read_ratings(parts)
    row = pl.int_range(pl.len())
    table.with_columns(user=pl.when(row != 4000).then("user")).write_parquet("long.parquet")
    with pytest.raises(ft.ForetasteError, match=r"long\.parquet, row 4001: the user is missing"):
        cluster.read_ratings("long.parquet")


@pytest.mark.parametrize("spec", ["bayes", "item-knn", "factors:solver=sgd"])
def test_other_models_say_that_they_run_on_one_machine(table, spec):
    with pytest.raises(ft.ForetasteError, match="runs on one machine"):
        from_spec(spec).fit(dd.from_pandas(table.to_pandas(), npartitions=2))


def test_predictions_keep_their_order(client, table):
    model, pairs = from_spec(ALS).fit(table[:3000]), table.to_pandas()
    found = model.predict_frame(dd.from_pandas(pairs, npartitions=3)).compute()
    assert found.index.equals(pairs.index)
    assert_frame_equal(pl.from_pandas(found), model.predict_frame(table))


def test_the_shell_with_too_many_ratings_to_store(client, parts, table, monkeypatch, capsys):
    monkeypatch.setattr("foretaste.data.interactions.MOST_ENTRIES", 2000)
    monkeypatch.setattr("foretaste.rankers.vectors.FEWEST_TO_HIDE_AMONG", 0)
    # The shell connects by address, which needs this cluster's certificates.
    monkeypatch.setattr("foretaste.cluster.workers.Client", lambda *_, **__: Client(client.cluster))
    monkeypatch.setattr("foretaste.cluster.workers.Security", lambda: client.security)

    def shell(words):
        return main([*words.split(), "--cluster", client.scheduler.address])

    assert shell(f"fit {parts} --model {ALS} --ranker pure-svd -o model.ft") == 0
    model, expected = ft.load("model.ft"), from_spec(ALS).fit(table, ranker="pure-svd")
    assert not model.fitted.data.is_held and "no ratings" in capsys.readouterr().err
    assert shell(f"predict model.ft --pairs {parts} -o predictions.parquet") == 0
    assert_frame_equal(pl.read_parquet("predictions.parquet"), model.predict_frame(table))
    assert shell("recommend model.ft --all") == 2 and "--ratings" in capsys.readouterr().err
    assert shell(f"recommend model.ft --all -n 3 --ratings {parts} -o lists.parquet") == 0
    assert_frame_equal(pl.read_parquet("lists.parquet"), expected.recommend(n=3), abs_tol=1e-3)


def test_lists_from_the_models_own_ratings(client, table, monkeypatch):
    monkeypatch.setattr("foretaste.queries.recommend.PAIRS_AT_ONCE", 1000)
    model = from_spec(ALS).fit(table)
    blocks = list(cluster.recommend_all(model, 4, by="rating", min_ratings=5))
    assert len(blocks) > 4 and pl.concat(blocks).equals(
        model.recommend(n=4, by="rating", min_ratings=5)
    )


def test_a_worker_killed_mid_fit_changes_nothing(client, parts, monkeypatch):
    calm, solve, steps = cluster.fit(from_spec(ALS), parts), ClusterTraining.solve, []

    def solve_and_kill(*arguments):
        steps.append(None)
        if len(steps) == 4:
            os.kill(next(iter(client.cluster.workers.values())).pid, signal.SIGKILL)
        return solve(*arguments)

    monkeypatch.setattr(ClusterTraining, "solve", solve_and_kill)
    troubled = cluster.fit(from_spec(ALS), parts)
    assert len(steps) == 8 and np.array_equal(troubled.user_factors_, calm.user_factors_)


def test_the_shell_starts_workers_of_its_own(parts, table, threads):
    assert main(["fit", parts, "--cluster", "local", "--threads", "1", "-o", "model.ft"]) == 0
    assert_same_predictions(ft.load("model.ft"), ft.LatentFactors().fit(table), table)


def test_local_workers_share_all_the_memory(monkeypatch):
    monkeypatch.setattr("foretaste.cluster.workers.LocalCluster", lambda **settings: settings)
    one, three = (local_cluster(n)["memory_limit"] for n in (1, 3))
    assert three == one // 3 and psutil.Process().memory_info().rss < one


@pytest.mark.parametrize(("authority", "cause"), [(None, "none are set"), ("absent", "be read")])
def test_tls_without_certificates_is_explained(authority, cause, parts, capsys):
    settings = {f"distributed.comm.tls.{name}": authority for name in ("ca-file", "client.cert")}
    with (
        socket.create_server(("127.0.0.1", 0)) as own,
        dask.config.set(settings),
    ):
        address = f"tls://127.0.0.1:{own.getsockname()[1]}"
        assert main(["fit", parts, "--cluster", address, "-o", "model.ft"]) == 2
    assert cause in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize(
    ("stand_in", "found"),
    [(None, "no foretaste"), (SimpleNamespace(__version__="0.0.1"), "foretaste 0.0.1")],
)
def test_workers_need_the_same_foretaste(client, parts, stand_in, found):
    def swap(module):
        import sys

        sys.modules["kept"] = sys.modules.get("foretaste")
        sys.modules["foretaste"] = module

    client.run(exec, "import foretaste")
    client.run(swap, stand_in)
    try:
        with client.as_current(), pytest.raises(ft.ForetasteError, match=f"worker .* has {found}"):
            cluster.read_ratings(parts)
    finally:
        client.run(exec, "import sys; sys.modules['foretaste'] = sys.modules.pop('kept')")

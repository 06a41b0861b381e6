import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import polars as pl
import pytest

import foretaste as ft
from foretaste.datasets import movielens, movielens_attributes, simulate, simulate_items
from foretaste.datasets.grouplens import MD5


def test_the_example():
    ratings = ft.datasets.example()
    assert (len(ratings), ratings.n_users, ratings.n_items) == (34, 12, 6)
    assert ratings.to_frame()["rating"].mean() == pytest.approx(3.264706)


@pytest.mark.parametrize(
    ("n", "users", "items"), [(1, None, None), (60, 6, 10), (500, 400, 300), (600_000, None, 900)]
)
def test_simulated_pairs_are_distinct_sorted_and_as_many_as_asked(n, users, items):
    ratings = simulate(n, users=users, items=items)
    frame = ratings.to_frame()
    assert frame.select("user", "item").n_unique() == len(ratings) == n
    assert frame.equals(frame.sort("user", "item"))
    assert (frame["user"].n_unique(), frame["item"].n_unique()) == (
        ratings.n_users,
        ratings.n_items,
    )
    assert set(frame["rating"]) <= {1, 2, 3, 4, 5}


def test_a_simulation_repeats_by_seed_with_or_without_names():
    named, numbered = simulate(2_000, seed=3), simulate(2_000, seed=3, names=False)
    assert named.to_frame().equals(simulate(2_000, seed=3).to_frame())
    assert not named.to_frame().equals(simulate(2_000, seed=4).to_frame())
    assert not numbered.users.is_text


def test_people_watch_more_of_the_genres_that_they_rate_higher():
    films = simulate_items().select("item", comedy=pl.col("genres").str.contains("Comedy"))
    frame = simulate().to_frame().join(films, on="item")
    assert len(frame) == 100_000
    comedy, rating = pl.col("comedy"), pl.col("rating")
    tastes = frame.group_by("user").agg(
        share=comedy.mean(), liking=rating.filter(comedy).mean() - rating.mean()
    )
    assert np.corrcoef(tastes.drop("user").drop_nulls().to_numpy().T)[0, 1] > 0.3


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A server on loopback that stands in for GroupLens."""
    (site := tmp_path / "site").mkdir()
    with zipfile.ZipFile(site / "ml-1m.zip", "w") as archive:
        archive.writestr("ml-1m/README", "Terms")
        archive.writestr("ml-1m/ratings.dat", "1::10::5::978300760\n2::10::3::978302109\n")
        archive.writestr("ml-1m/movies.dat", "10::Léon (1994)::Crime|Drama\n".encode("latin-1"))
        archive.writestr("ml-1m/users.dat", "1::F::1::10::48067\n2::M::56::16::07072\n")
    published = (site / "ml-1m.zip").read_bytes()
    monkeypatch.setitem(MD5, "ml-1m", hashlib.md5(published).hexdigest())
    (site / "ml-20m.zip").write_bytes(published)
    (site / "ml-10m.zip").write_text("<html>Sign in</html>")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("FORETASTE_MOVIELENS_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("FORETASTE_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.shutdown()
    server.server_close()


def test_movielens_is_fetched_once(mirror, capsys):
    assert movielens("ml-1m").to_frame().row(0) == (1, 10, 5, 978300760)
    assert "terms of use" in capsys.readouterr().err
    assert list(movielens_attributes("ml-1m").labels) == ["Léon (1994)"]
    assert movielens_attributes("ml-1m", "users").table.row(1) == ("M", 56, 16, "07072")
    assert capsys.readouterr().err == ""  # the server logs every request


@pytest.mark.parametrize(
    ("name", "reason"), [("ml-100k", "404"), ("ml-10m", "not a zip"), ("ml-20m", "not the one")]
)
def test_a_failed_download_says_what_to_do_and_caches_nothing(mirror, tmp_path, name, reason):
    with pytest.raises(ft.ForetasteError, match=f"{reason}.*offline.*save it as .*{name}.zip"):
        movielens(name)
    assert not list((tmp_path / "cache").iterdir())


def test_an_unknown_name_lists_the_known(mirror):
    with pytest.raises(ft.ForetasteError, match="'ml-100k', 'ml-1m'"):
        movielens("../ml-1m")

"""Saving and loading sound files."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from polars.testing import assert_frame_equal
from safetensors.numpy import load_file

import foretaste as ft
from foretaste.fitted.archive import FORMAT_VERSION
from foretaste.fitted.ranking import FEWEST_TO_HIDE_AMONG
from foretaste.models.catalog import EVERY
from tests.fixtures.make_model_files import lists_of
from tests.models.cases import SPECS, pair_table, predictions

FIXTURES = Path(__file__).parents[1] / "fixtures"

ANSWER = """
import json, sys
import foretaste as ft
import tests.models.own
models = map(ft.load, sys.argv[1:])
print(json.dumps([model.predict(model.users_[0], model.items_).tolist() for model in models]))
"""

# The system kills this process in the middle of its write, when the file passes the limit.
DIE_WHILE_SAVING = """
import resource, signal, sys
import foretaste as ft
model = ft.load(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
model.save(sys.argv[2])
"""


def answers(model):
    user, item = model.users_[0], model.items_[1]
    tables = [
        model.recommend(n=3),
        model.recommend(n=3, by="rating"),
        model.explain(user, item),
        model.similar_items(item),
        model.similar_users(user),
        model.for_user({item: 5, model.items_[2]: 1}).recommend(),
        model.update([(user, item, 2), ("new", item, 4)]).recommend(["new", user]),
    ]
    facts = repr(model), model.scale_, model.loss_history_.tolist(), model.regularization_
    return predictions(model).tolist(), [table.rows() for table in tables], facts


def test_a_loaded_model_answers_exactly_alike(model, reloaded):
    assert answers(reloaded(model)) == answers(model)


def numpy_scalars(value, path="scorer"):
    if isinstance(value, np.generic):
        yield path
    elif isinstance(value, tuple | list):
        for place, part in enumerate(value):
            yield from numpy_scalars(part, f"{path}[{place}]")
    elif type(value).__module__.startswith("foretaste."):
        for name, part in getattr(value, "__dict__", {}).items():
            yield from numpy_scalars(part, f"{path}.{name}")


def test_a_fit_holds_its_numbers_in_the_types_that_a_file_gives_back(model):
    """Times a float32 array, NumPy's float64 gives float64 and Python's float gives float32."""
    assert not list(numpy_scalars(model.fitted.scorer))


def test_a_loaded_model_answers_alike_in_a_new_process(fitted, tmp_path):
    models = {tmp_path / f"{n}.ft": fitted(spec) for n, spec in enumerate(SPECS)}
    for file, model in models.items():
        model.save(file)
    found = json.loads(
        subprocess.check_output([sys.executable, "-c", ANSWER, *models], cwd=FIXTURES.parents[1])
    )
    assert found == [predictions(model)[0].tolist() for model in models.values()]


@pytest.mark.parametrize(
    "file", sorted(FIXTURES.glob("format-*/*.ft")), ids=lambda f: f"{f.parent.name}-{f.stem}"
)
def test_files_of_every_format_still_load(file, reloaded):
    """The tables beside each file were written by the release that wrote it."""
    lists = pl.read_csv(file.with_suffix(".lists.csv"))
    for model in ft.load(file), reloaded(ft.load(file)):
        if isinstance(model, ft.Model):
            expected = pl.read_csv(file.with_suffix(".csv"))
            found = model.predict_frame(expected["user", "item"])
            assert_frame_equal(found, expected, abs_tol=1e-5)
        assert_frame_equal(lists_of(model), lists, abs_tol=1e-5)
        updated = model.update([("H", "b", 5)], events=[("G", "b")]).forget(users="A")
        assert updated.recommend("H")["label"].to_list() == ["Amber"]


def test_every_model_and_ranker_has_a_file_of_the_current_format():
    assert {file.stem for file in FIXTURES.glob(f"format-{FORMAT_VERSION}/*.ft")} == set(EVERY)


ODD_IDS = {
    "integers": [-(2**63), 16777216, 16777217, 9007199254740992, 9007199254740993, 2**63 - 1],
    "text": ["0123", "123", "NA", "null", "김아현", "3f2b8c1e-0000-4000-8000-5d6e7f809a1b"],
    "markup": ["=1+1", "<b>x</b>", "\x1b[31m", 'a"b\\', "a\nb", "a\0b", "🎬"],
}


@pytest.mark.parametrize("ids", ODD_IDS.values(), ids=ODD_IDS)
def test_odd_ids_survive(ids, reloaded):
    table = pair_table(ids, ids[::-1]).with_columns(rating=np.arange(len(ids)))
    model = ft.Bias(regularization=1).fit(table)
    loaded = reloaded(model)
    assert loaded.users_.tolist() == loaded.items_.tolist() == sorted(ids)
    assert_array_equal(loaded.predict(ids, ids[::-1]), model.predict(ids, ids[::-1]))
    assert (np.diff(loaded.predict_frame(table)["prediction"]) > 0).all()


def test_more_items_than_sixteen_bits_hold(reloaded):
    items = np.arange(2**16 + 1)
    model = ft.Mean().fit(pair_table(items // 2**16, items).with_columns(rating=items % 2))
    assert reloaded(model).recommend(0)["item"].to_list() == [2**16]


def test_numpy_numbers_as_settings(reloaded):
    model = ft.ItemKNN(k=np.int64(2), shrinkage=np.float32(0.5)).fit(ft.datasets.example())
    assert reloaded(model).spec == "item-knn:k=2,shrinkage=0.5"


def test_a_file_without_ratings(model, reloaded, tmp_path):
    if model.needs_ratings:
        with pytest.raises(ft.ForetasteError, match="must hold them"):
            reloaded(model, ratings=False)
        return
    bare, user, item = reloaded(reloaded(model, ratings=False)), model.users_[0], model.items_[0]
    assert not [name for name in load_file(tmp_path / "reloaded.ft") if "ratings" in name]
    # The Bayesian model hides the factors of ids with few ratings, and keeps their biases.
    fewest = FEWEST_TO_HIDE_AMONG * (model.name == "bayes")
    users, items = (counts >= fewest for counts in model.fitted.counts)
    assert_array_equal(*(predictions(each)[users][:, items] for each in (bare, model)))
    lists = [
        each.for_user({item: 5}).recommend(allow=model.items_[items]) for each in (bare, model)
    ]
    assert lists[0].equals(lists[1])
    smaller = reloaded(bare.forget(users=user, items=item))
    assert_array_equal(predictions(smaller), predictions(bare)[1:, 1:])
    assert item not in smaller.recommend("nobody", n=1000)["item"]
    calls = (bare.recommend, user), (bare.explain, user, item), (bare.update, [(user, item, 3)])
    for call, *arguments in calls:
        with pytest.raises(ft.ForetasteError, match="saved without them"):
            call(*arguments)


@pytest.fixture
def old_file(tmp_path):
    ft.Mean().fit([("a", "x", 2)]).save(file := tmp_path / "old.ft")
    return file


def test_a_full_disk_leaves_the_old_file_whole(fitted, old_file):
    resource = pytest.importorskip("resource")
    model, limits = fitted("factors"), resource.getrlimit(resource.RLIMIT_FSIZE)
    model.recommend()  # whatever must be compiled and cached is so before the disk fills
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        with pytest.raises(ft.ForetasteError, match=r"Cannot write .*old\.ft"):
            model.save(old_file)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert ft.load(old_file).mean_ == 2
    assert list(old_file.parent.iterdir()) == [old_file]


def test_a_kill_leaves_the_old_file_whole(fitted, old_file):
    pytest.importorskip("resource")
    fitted("factors").save(new := old_file.with_name("new.ft"))
    killed = subprocess.run([sys.executable, "-B", "-c", DIE_WHILE_SAVING, new, old_file])
    assert killed.returncode == -signal.SIGXFSZ
    assert ft.load(old_file).mean_ == 2


def test_saving_keeps_a_file_private_and_a_link_a_link(fitted, old_file):
    old_file.chmod(0o600)
    (link := old_file.with_name("link.ft")).symlink_to(old_file)
    fitted("bias").save(link)
    assert link.is_symlink() and ft.load(old_file).name == "bias"
    assert old_file.stat().st_mode & 0o777 == 0o600


def test_a_place_that_cannot_hold_a_file(fitted, tmp_path):
    for path in tmp_path, tmp_path / "missing" / "model.ft":
        with pytest.raises(ft.ForetasteError, match="Cannot write"):
            fitted("bias").save(path)
        with pytest.raises(ft.ForetasteError, match="no model file"):
            ft.load(path)
